"""Choosing which loops of each pipeline share out a factor's lanes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import ceil, prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.dialects import scf
from ..analysis.independence import obstacle
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra, typical_trips
from ..analysis.queries import Constraint, Counted, accesses_in, body_of, counters_of, walk, yielded
from ..analysis.reduction import reductions_of
from ..analysis.tracing import bounds_of, is_counter
from ..costed import CostedPass
from ..loops import forecast as forecast
from ..loops.cslow import OuterLoop, interleavable, interleaved_interval
from ..loops.ordering import chains, factor_at
from ..normalise.normal_form import normal_function
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.emit import Emitter

Choice = Mapping[Operation, int]
Banked = dict[
    SSAValue, set[tuple[int, int]]
]  # the dimensions that lanes split so far, and into how many banks

# Area decides between choices of about the same speed. Each point of it counts as this much time.
_POINT = 0.0005
_SECOND_LOOP = 16  # points for lanes from two loops, whose banks suit other nests less often
_ROTATION = 24  # for an access whose lanes move from bank to bank
_OTHER_BANKS = 64  # for one that needs its memory banked otherwise than an earlier nest does
_STRIDE = 4
_STAGE = 10  # for each cycle that a lane's op takes
_SHORT = 64  # steps of an innermost loop; no recurrence outlasts a longer one
_WORTHWHILE = 1.12  # lanes must gain this much to be built


@dataclass(frozen=True)
class ChooseLanes(CostedPass):
    """Finds the independent loops and the reductions, and gives the best of them `unparallelize.factor`.

    The longest nests choose first; the rest fit their banks.
    """

    name = "choose-lanes"

    factor: int = 1

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = normal_function(op, self)
        found = [_Chain(loops, factor_at(loops[0], self.factor), self.model) for loops in chains(function)]
        banked: Banked = {}
        for each in sorted(found, key=lambda each: -prod(each.trips)):
            each.pad(each.choose(banked))


class _Chain:
    def __init__(self, loops: Sequence[Operation], factor: int, model: CostModel) -> None:
        self.trips = typical_trips(loops)
        self._loops, self._factor, self._model = loops, factor, model
        self._accesses = accesses_in(loops[-1])

    def choose(self, banked: Banked) -> Choice:
        innermost = self._loops[-1]
        if self._factor == 1:
            return {}
        if isinstance(innermost, scf.WhileOp):
            marks.mark(innermost, marks.NOTE, "no lanes: each would leave the while loop at its own time")
            return {}
        obstacles: dict[Operation, str | None] = {
            loop: obstacle(loop) for loop in self._loops if isinstance(loop, Counted)
        }
        free = [loop for loop, reason in obstacles.items() if reason is None]
        found = self._recurrences if free else []
        costs = [(self._time(choice, found), choice) for choice in self._choices(free)]
        alone = self._time({}, found)
        useful = [
            (time * (1 + _POINT * self._area(c, banked)), c)
            for time, c in costs
            if time * _WORTHWHILE < alone
        ]
        _, best = min(useful, key=lambda pair: pair[0], default=(0, {}))
        for loop, count in best.items():
            marks.mark(loop, marks.FACTOR, count)
            for access in accesses_in(loop):
                banked.setdefault(access.memory, set()).update(
                    (d, count) for d in _dimensions(access.indices, loop)
                )
        if (lanes := prod(best.values())) < self._factor:
            reason = self._limit(free, found) if free else obstacles[innermost]
            marks.mark(innermost, marks.NOTE, f"{f'only {lanes}' if lanes > 1 else 'no'} lanes: {reason}")
        return best

    def pad(self, choice: Choice) -> None:
        """Lengthens a short innermost loop with idle iterations, until the sums in it are ready."""
        loop, lanes = self._loops[-1], self._lanes(choice)
        if len(self._loops) < 2 or not isinstance(loop, Counted) or loop.results:
            return
        counter = counters_of(loop)[0]
        bounds = bounds_of(counter)
        if not bounds.trips or bounds.step.constant != 1 or any(form.terms for form in bounds.forms()):
            return
        steps = ceil(bounds.trips / lanes[-1])
        if steps > _SHORT or forecast.port_interval(self._accesses, choice, self._model.ports) > 1:
            return
        ratios = [(each.latency / each.distance(self.trips, lanes), each) for each in self._recurrences]
        ratio = max((ratio for ratio, _ in ratios), default=1)
        if any(each.gap[-1] and own > 1 for own, each in ratios) or not steps < ceil(
            steps * ratio
        ) < steps * ceil(ratio):
            return
        if self._interval(choice, ratio, 1) < ratio:
            return
        builder, copier = Emitter.before(loop), Copier()
        longer = builder.loop(replace(bounds, uppers=(bounds.lowers[0] + ceil(steps * ratio) * lanes[-1],)))
        adopt(longer, loop)
        position = copier.forms[counter] = Linear.of(counters_of(longer)[0])
        inner, real = (
            builder.inside(longer.body.block),
            [Constraint(upper - position - 1) for upper in bounds.uppers],
        )
        inner.finish(when(inner, real, (), copier.filling(loop.body.block), None))
        Rewriter.erase_op(loop)

    def _limit(self, free: Sequence[Operation], found: Sequence[forecast.Recurrence]) -> str:
        widest = max(free, key=lambda loop: self.trips[self._loops.index(loop)])
        if forecast.port_interval(self._accesses, {widest: self._factor}, self._model.ports) > 1:
            return "more would only wait for memory ports"
        if forecast.recurrence_interval(found, self.trips, self._lanes({widest: self._factor})) >= 2:
            return "more would only wait for a recurrence"
        return "the independent loops are too short for more"

    def _choices(self, free: Sequence[Operation]) -> Iterator[Choice]:
        divisors = [count for count in range(self._factor, 1, -1) if self._factor % count == 0]

        def capped(loop: Operation, count: int) -> int:
            return min(count, bounds_of(counters_of(loop)[0]).trips or count)

        for loop in reversed(free):
            yield from ({loop: capped(loop, count)} for count in divisors)
        for outer, inner in combinations(free, 2):
            counter = counters_of(outer)[0]
            if not any(counter in form.values() for form in bounds_of(counters_of(inner)[0]).forms()):
                for count in divisors[1:]:
                    yield {outer: capped(outer, self._factor // count), inner: capped(inner, count)}
                if 1 < (whole := capped(inner, self._factor)) <= self._factor // 2:
                    yield {outer: capped(outer, self._factor // whole), inner: whole}

    def _lanes(self, choice: Choice) -> list[int]:
        return [choice.get(loop, 1) for loop in self._loops]

    @cached_property
    def _recurrences(self) -> list[forecast.Recurrence]:
        innermost, polyhedra = self._loops[-1], Polyhedra(self._loops[0])
        assert isinstance(innermost, Counted)
        block = innermost.body.block
        if not (ops := body_of(block)):
            return []
        found = forecast.recurrences(
            forecast.feedbacks(ops, self._accesses, polyhedra, self._model), polyhedra.domain(ops[0])
        )
        for argument, following, kind in zip(
            block.args[1:], yielded(block), reductions_of(innermost), strict=True
        ):
            if kind is None and (
                time := forecast.arrivals([argument], ops, self._model.cycles).get(following)
            ):
                found.append(
                    forecast.Recurrence((*[0] * (len(self._loops) - 1), 1), forecast.whole_cycles(time))
                )
        return found

    def _time(self, choice: Choice, found: Sequence[forecast.Recurrence]) -> float:
        steps = 1.0
        for loop, trips in zip(self._loops, self.trips, strict=True):
            bounds, lanes = bounds_of(counters_of(loop)[0]), choice.get(loop, 1)
            ends = [
                side
                for side in (bounds.lowers, bounds.uppers)
                if any(is_counter(v) for form in side for v in form.values())
            ]
            # At an end that moves, half the lanes are idle; lanes of a loop that it moves with stretch it.
            moved = [
                choice.get(value.owner.parent_op() or loop, 1) for side in ends for value in side[0].values()
            ]
            trips += sum(count - 1 for count in moved) / 2
            steps *= (trips + len(ends) * (lanes - 1) / 2) / lanes if ends else ceil(trips / lanes)
        ports = forecast.port_interval(self._accesses, choice, self._model.ports)
        return steps * self._interval(
            choice, forecast.recurrence_interval(found, self.trips, self._lanes(choice)), ports
        )

    @cached_property
    def _outer_loops(self) -> list[OuterLoop]:
        return interleavable(self._loops, self.trips)

    def _interval(self, choice: Choice, interval: float, ports: int) -> float:
        lanes = self._lanes(choice)
        sources = self._outer_loops if interval > ports else ()
        left = [replace(each, trips=ceil(each.trips / lanes[each.level])) for each in sources]
        return interleaved_interval(left, interval, ports)

    def _area(self, choice: Choice, banked: Banked) -> float:
        """For each lane. Lanes share what does not depend on their loop's counter."""
        copies: dict[Operation, int] = {}
        points = _SECOND_LOOP * (len(choice) - 1)
        for loop, count in choice.items():
            ops = body_of(loop.regions[0].block)
            varying = forecast.arrivals(counters_of(loop), ops, lambda _: 0)
            reducing = set(self._loops[self._loops.index(loop) + 1 :]) if loop.results else set()
            for op in walk(ops):
                if any(value in varying for value in (*op.operands, *op.results)) or op in reducing:
                    copies[op] = copies.get(op, 1) * count
            for access in accesses_in(loop):
                for dimension in _dimensions(access.indices, loop):
                    terms = access.indices[dimension].terms
                    points += _ROTATION * (len(terms) > 1) + _STRIDE * (
                        abs(terms.get(counters_of(loop)[0], 0)) != 1
                    )
                    points += _OTHER_BANKS * bool(
                        banked.get(access.memory) and (dimension, count) not in banked[access.memory]
                    )
        size = sum(
            count * (1 + (0 if op.regions else _STAGE * self._model.cycles(op)))
            for op, count in copies.items()
        )
        return points + size / self._factor


def _dimensions(indices: Sequence[Linear], loop: Operation) -> list[int]:
    """The one dimension that the lanes of `loop` would be banked on, if they differ at all."""
    return [at for at, index in enumerate(indices) if counters_of(loop)[0] in index.values()][-1:]
