"""Choosing which loops of each pipeline share out a factor's lanes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import ceil, prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ...hardware.cost import Cost, CostModel
from ...ir import marks
from ...ir.dialects import scf
from ..analysis.linear import Linear
from ..analysis.queries import Constraint, Counted, counters_of
from ..analysis.tracing import bounds_of
from ..loops.forecast import recurrence_interval
from ..loops.ordering import chains, factor_at
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.emit import Emitter
from .lane_costs import Demand, Lanes, NestForecast, Pattern, area_of, is_foreseeable, runs_of

_SHORT = 64  # steps of an innermost loop; no recurrence outlasts a longer one
_SECOND_LOOP = 1.008  # what lanes from two loops must gain, unless they make the whole function smaller
_SMALLER = 1.15  # by so much, since each outer lane's own accumulator and selects are not foreseen
_TOO_LITTLE = "would gain too little for their area"


@dataclass(frozen=True)
class ChooseLanes(CostedPass, NormalFormPass):
    """Finds the independent loops and the reductions, and gives the best of them `unparallelize.factor`."""

    name = "choose-lanes"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        for nest in LanePlan(function, self.factor, self.model).nests:
            nest.mark()
            nest.pad()


class LanePlan:
    """The longest nests choose first, and the rest fit their banks. Then lanes that gain too little go."""

    def __init__(self, function: FuncOp, factor: int, model: CostModel) -> None:
        self._function, self._model = function, model
        nests = (LaneNest(loops, factor_at(loops[0], factor), model) for loops in chains(function))
        self.nests = sorted(nests, key=lambda nest: -prod(nest.trips))
        # The banks of two loops suit other nests less often, which a nest cannot see as it chooses.
        bold, wary = self._choose(1), self._choose(_SECOND_LOOP)
        if bold != wary:
            wary_cost = self.cost()
            self._choose(1)
            if (cost := self.cost()).cycles > wary_cost.cycles or cost.area * _SMALLER > wary_cost.area:
                self._choose(_SECOND_LOOP)
        for nest in reversed(self.nests) if any(wary) and is_foreseeable(function) else ():
            if not nest.lanes or factor_at(nest.loops[0], 0):  # A nest's own factor is taken as meant.
                continue
            if self.cost(without=nest).score(lanes=True) < self.cost().score(lanes=True):
                nest.give_up()

    def _choose(self, second_loop: float) -> list[Lanes]:
        banked: Counter[Pattern] = Counter()
        for nest in self.nests:
            nest.choose(banked, second_loop)
            banked += nest.cost[1].accesses if nest.lanes else Counter()
        return [nest.lanes for nest in self.nests]

    @cached_property
    def _runs(self) -> tuple[dict[Operation, int], float]:
        return runs_of(self._function, (nest.loops[0] for nest in self.nests), self._model)

    def cost(self, without: LaneNest | None = None) -> Cost:
        """Of the whole function, if the nest `without` had no lanes."""
        (runs, between), costs = self._runs, {n: n.plain if n is without else n.cost for n in self.nests}
        cycles = between + sum(runs[nest.loops[0]] * own for nest, (own, _) in costs.items())
        return Cost(cycles, area_of([demand for _, demand in costs.values()], self._model))


class LaneNest(NestForecast):
    """A pipeline, with the lanes that are chosen for it."""

    def __init__(self, loops: Sequence[Operation], factor: int, model: CostModel) -> None:
        super().__init__(loops, model)
        self.lanes: Lanes = {}
        self._factor, self._reason = factor, ""  # why it has fewer lanes than the factor
        self._costs: dict[object, tuple[float, Demand]] = {}

    def _cost_of(self, lanes: Lanes) -> tuple[float, Demand]:
        if (key := tuple(lanes.items())) not in self._costs:
            self._costs[key] = self.cycles(lanes), self.demand(lanes)
        return self._costs[key]

    @property
    def plain(self) -> tuple[float, Demand]:
        return self._cost_of({})

    @property
    def cost(self) -> tuple[float, Demand]:
        return self._cost_of(self.lanes)

    def choose(self, banked: Counter[Pattern], second_loop: float) -> None:
        """`banked` has the accesses of the nests with lanes so far. Two loops must gain `second_loop`."""
        if self._factor == 1:
            return
        if isinstance(self.loops[-1], scf.WhileOp):
            self._reason = "each would leave the while loop at its own time"
            return
        if not (free := [loop for loop, freedom in self.freedoms.items() if freedom.most > 1]):
            self._reason = [*self.freedoms.values()][-1].reason
            return
        memories = {pattern.memory for pattern in self.plain[1].accesses}
        others = Demand({}, Counter({each: n for each, n in banked.items() if each.memory in memories}))

        def score(lanes: Lanes) -> float:
            cycles, demand = self._cost_of(lanes)
            cost = Cost(cycles, area_of([demand, others], self._model))
            return cost.score(lanes=True) * second_loop ** (len(lanes) > 1)

        self.lanes = min([{}, *self._choices(free)], key=score)
        self._reason = self._limit(free) if prod(self.lanes.values()) < self._factor else ""

    def give_up(self) -> None:
        self.lanes, self._reason = {}, f"they {_TOO_LITTLE}"

    def mark(self) -> None:
        for loop, count in self.lanes.items():
            marks.mark(loop, marks.FACTOR, count)
        if self._reason:
            count = f"only {prod(self.lanes.values())}" if self.lanes else "no"
            marks.mark(self.loops[-1], marks.NOTE, f"{count} lanes: {self._reason}")

    def pad(self) -> None:
        """Lengthens a short innermost loop with idle iterations, until the sums in it are ready."""
        loop, lanes = self.loops[-1], self.counts(self.lanes)
        if len(self.loops) < 2 or not isinstance(loop, Counted) or loop.results:
            return
        counter = counters_of(loop)[0]
        bounds = bounds_of(counter)
        if not bounds.trips or bounds.step.constant != 1 or any(form.terms for form in bounds.forms()):
            return
        steps = ceil(bounds.trips / lanes[-1])
        if steps > _SHORT or self.port_interval(self.lanes) > 1:
            return
        ratios = [
            (each.latency / each.distance(self.trips, lanes), each)
            for each in self.recurrences_with(self.lanes)
        ]
        ratio = max((ratio for ratio, _ in ratios), default=1)
        padded = ceil(steps * ratio)
        if any(each.gap[-1] and own > 1 for own, each in ratios) or not steps < padded < steps * ceil(ratio):
            return
        if self.interval(self.lanes) < ratio:  # C-slowing does better.
            return
        builder, copier = Emitter.before(loop), Copier()
        longer = builder.loop(replace(bounds, uppers=(bounds.lowers[0] + padded * lanes[-1],)))
        adopt(longer, loop)
        position = copier.forms[counter] = Linear.of(counters_of(longer)[0])
        inner = builder.inside(longer.body.block)
        real = [Constraint(upper - position - 1) for upper in bounds.uppers]
        inner.finish(when(inner, real, (), copier.filling(loop.body.block), None))
        Rewriter.erase_op(loop)

    def _limit(self, free: Sequence[Operation]) -> str:
        widest = {max(free, key=lambda loop: self.trips[self.loops.index(loop)]): self._factor}
        if all(self.freedoms[loop].most < self._factor for loop in free):
            return self.freedoms[free[-1]].reason
        if self.port_interval(widest) > 1:
            return "more would only wait for memory ports"
        if recurrence_interval(self.recurrences, self.trips, self.counts(widest)) >= 2:
            return "more would only wait for a recurrence"
        if min(map(self.cycles, self._choices(free))) < self.cycles(self.lanes):
            return f"more {_TOO_LITTLE}"
        return "the independent loops are too short for more"

    def can_pair(self, outer: Operation, inner: Operation) -> bool:
        """Whether both can have lanes. Each outer lane would round a start that moves in its own way."""
        counter = counters_of(outer)[0]
        moves = any(counter in form.values() for form in bounds_of(counters_of(inner)[0]).lowers)
        return not moves and not self.freedoms[inner].scatters

    def _choices(self, free: Sequence[Operation]) -> Iterator[Lanes]:
        divisors = [count for count in range(self._factor, 1, -1) if self._factor % count == 0]
        # Under a recurrence of an outer loop, an odd count can make each run drain: see `cycles`.
        power = 1 << (self._factor.bit_length() - 1) if self.has_outer_recurrence else self._factor

        def capped(loop: Operation, count: int) -> int:
            return int(min(count, bounds_of(counters_of(loop)[0]).trips or count, self.freedoms[loop].most))

        for loop in reversed(free):
            yield from ({loop: capped(loop, count)} for count in dict.fromkeys([*divisors, power]))
        for outer, inner in combinations(free, 2):
            if self.can_pair(outer, inner):
                for count in divisors[1:]:
                    yield {outer: capped(outer, self._factor // count), inner: capped(inner, count)}
                if 1 < (whole := capped(inner, self._factor)) <= self._factor // 2:
                    yield {outer: capped(outer, self._factor // whole), inner: whole}
