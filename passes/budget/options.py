"""The ways to build one pipeline, each with a forecast of its cycles and its hardware."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from math import ceil, inf, prod

from xdsl.ir import Operation, SSAValue

from ...hardware.cost import DRAIN, CostModel
from ...hardware.graph import Unit
from ...ir import marks
from ...ir.dialects import scf
from ...ir.limits import MAX_LANES
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import Counted, ancestors, counters_of
from ..analysis.tracing import bounds_of
from ..loops.ordering import has_own_factor
from ..loops.short_loops import outermost
from ..loops.sketch import carried_interval
from ..parallelise.lane_costs import Lanes, Pattern
from ..parallelise.recurrences import most_copies, unroll_by
from .counts import Counts, ladder, steps_of
from .nests import BudgetNest
from .prices import Prices, Uses, Vector, vector

_FOLDED_LANES = 4  # a few lanes are folded too, for the rates between whole intervals
_PATIENCE = 8  # so many times the lanes must gain something, for still more to be tried
_GAIN = 1.02
_COPIES_GAIN = 1.15  # that twice the copies of a recurrence must bring, for more to be tried
_SURPRISE = 1.25  # a ratio of real cycles to their forecast


@dataclass(frozen=True)
class Choice:
    lanes: Counts
    fold: int = 1  # the least interval
    copies: int = 1  # of a recurrence's body, in a row

    @property
    def kind(self) -> object:
        return tuple(count > 1 for count in self.lanes), self.copies > 1


@dataclass(frozen=True, eq=False)
class Option:
    choice: Choice
    cycles: float  # of one run
    logic: Vector
    units: Mapping[Unit, int]
    memories: Mapping[SSAValue, Uses]


class NestOptions:
    """Of a chain of loops that runs `runs` times. Nothing is chosen for one that its author has shaped."""

    def __init__(self, loops: Sequence[Operation], runs: int, prices: Prices) -> None:
        self.loops, self.runs, self._prices = loops, runs, prices
        self._is_given = has_own_factor(outermost(loops[0]))
        self._is_plain = all(isinstance(loop, Counted | scf.WhileOp) for loop in loops)
        self._option = cache(self._forecast)
        self._measured: dict[Choice, float] = {}
        self._scale, self._scales = 1.0, dict[object, float]()  # for all options, and for those of a kind

    @cached_property
    def _nest(self) -> BudgetNest:
        return BudgetNest(self.loops, self._prices.model)

    @cached_property
    def plainest(self) -> Option:
        given = (prod(marks.integers(x.attributes.get(marks.FACTOR), marks.FACTOR, x)) for x in self.loops)
        choice = Choice(tuple(given), marks.number(self.loops[-1], marks.PIPELINE) or 1)
        if self._is_plain:
            return self._option(choice)
        steps = prod(typical_trips(self.loops)) / prod(choice.lanes)
        logic = self._prices.logic(dict.fromkeys(self.loops[0].walk(), prod(choice.lanes)))
        return Option(choice, steps * choice.fold + DRAIN, logic.own, logic.calls, {})

    @property
    def chainable(self) -> list[Operation]:
        """The loops whose lanes would each wait for the one before."""
        return [] if self._is_given else self._nest.chainable

    @property
    def steps(self) -> int:
        return self.runs * prod(typical_trips(self.loops))

    def cycles(self, option: Option) -> float:
        """Of all its runs."""
        scale = self._scales.get(option.choice.kind, self._scale)
        return self._measured.get(option.choice, self.runs * option.cycles * scale)

    def learn(self, option: Option, cycles: int) -> None:
        """Takes an option's real cycles, and presumes that the forecasts of the others are off by as much.

        A large error is put down to the loops that have the lanes, if any have.
        """
        self._measured[option.choice] = cycles
        if self.runs and option.cycles and cycles:
            scale = cycles / (self.runs * option.cycles)
            if option.choice == self.plainest.choice or 1 / _SURPRISE < scale / self._scale < _SURPRISE:
                self._scale = scale
                self._scales.pop(option.choice.kind, None)
            else:
                self._scales[option.choice.kind] = scale

    def options(
        self, most: float, enough: float, fits: Callable[[Option], bool], *, constant: bool = False
    ) -> list[Option]:
        """Those that take at most `most` cycles and fit. Once some take only `enough`, none is wider.

        With `constant`, the search starts again where lanes make weights constants, which need no multiplier.
        """
        found = self._climbed(self._rungs(most), most, enough, fits)
        if constant and not self._is_given:
            fixed = (
                [c for c in rung if self._nest.fixes_weights(self._lanes(Choice(c)))] for rung in self._ladder
            )
            rungs = ([self._option(Choice(each)) for each in rung] for rung in fixed if rung)
            found += self._climbed(rungs, most, enough, fits)
        return [*dict.fromkeys(found)]

    def _climbed(
        self, rungs: Iterable[list[Option]], most: float, enough: float, fits: Callable[[Option], bool]
    ) -> list[Option]:
        found, best, gained = list[Option](), inf, 0
        for rung in rungs:
            lanes = prod(rung[0].choice.lanes) * rung[0].choice.copies
            fitting = list(filter(fits, rung))
            found += (each for each in fitting if self.cycles(each) <= most)
            if (least := min(map(self.cycles, fitting), default=inf)) * _GAIN < best:
                best, gained = least, (lanes > 1) * lanes
            gained = gained or (lanes > 1) * lanes
            if best <= enough or lanes > max(gained, 1) * (_PATIENCE if fitting else 2):
                break
        return found

    def _rungs(self, most: float) -> Iterator[list[Option]]:
        if self._is_given:
            yield [self.plainest]
            return
        yield [self.plainest, *self._folded(self.plainest)]
        pace = self.runs * min(self._scale, 1)
        for counts in self._ladder:
            # The trips of a triangle are only typical, hence the margin.
            quick = (c for c in counts if steps_of(self._nest.trips, c) * pace <= most * _SURPRISE)
            rung = [self._option(Choice(each)) for each in quick]
            narrow = (x for x in rung if prod(x.choice.lanes) == max(x.choice.lanes) <= _FOLDED_LANES)
            if rung:
                yield [*rung, *(folded for each in narrow for folded in self._folded(each))]
        last = self.plainest
        while not self._ladder and (copies := 2 * last.choice.copies) <= self._most_copies:
            yield [option := self._option(Choice(self.plainest.choice.lanes, copies=copies))]
            if copies > 2 and option.cycles * _COPIES_GAIN > last.cycles:
                return
            last = option

    @cached_property
    def _cap(self) -> int:
        caps = (marks.number(op, marks.CAPPED) for op in (self.loops[0], *ancestors(self.loops[0])))
        return next(filter(None, caps), MAX_LANES)

    @cached_property
    def _most_copies(self) -> int:
        return most_copies(loop, self._cap) if isinstance(loop := self.loops[-1], Counted) else 1

    @cached_property
    def _ladder(self) -> list[list[Counts]]:
        nest, loops = self._nest, self.loops
        if isinstance(loops[-1], scf.WhileOp):
            return []
        free = {at: nest.freedoms[x].most for at, x in enumerate(loops) if nest.freedoms[x].most > 1}
        # Chained lanes make a recurrence longer, which only the other iterations of a free loop can hide.
        chained = {
            loops.index(loop): min(nest.most_chained(loop), self._cap) for loop in self.chainable if free
        }
        trips = [bounds_of(counters_of(x)[0]).trips or n for x, n in zip(loops, nest.trips, strict=True)]
        most = {at: int(min(limit, trips[at])) for at, limit in (free | chained).items()}

        def can_share(levels: Sequence[int]) -> bool:
            pairs = (nest.can_pair(loops[a], loops[b]) for a, b in combinations(levels, 2))
            return all(pairs) and sum(at in chained for at in levels) <= (len(levels) == 2)

        return ladder(nest.trips, most, self._cap, can_share)

    def _folded(self, option: Option) -> Iterator[Option]:
        """At each interval that saves a unit, or gives an iterative one the time."""
        calls = self._prices.logic(self._nest.hardware(self._lanes(option.choice))[0]).calls
        intervals = set[int]()
        for unit, count in calls.items():
            waits = [1, *([twin.wait] if (twin := self._prices.iterative(unit)) else [])]
            intervals |= {ceil(count / left) * wait for left in range(1, count + 1) for wait in waits}
        self._nest.fold = 1
        least = self._nest.interval(self._lanes(option.choice))
        folds = (fold for fold in sorted(intervals) if least < fold <= marks.MAX_INTERVAL)
        return (self._option(Choice(option.choice.lanes, fold)) for fold in folds)

    def _lanes(self, choice: Choice) -> Lanes:
        return {loop: count for loop, count in zip(self.loops, choice.lanes, strict=True) if count > 1}

    def _forecast(self, choice: Choice) -> Option:
        nest, lanes = self._nest, self._lanes(choice)
        nest.fold = choice.fold
        cycles, interval = nest.cycles(lanes), nest.interval(lanes)
        if choice.copies > 1:
            loop = self.loops[-1]
            assert isinstance(loop, Counted)
            lanes, single = {self.loops[-1]: choice.copies}, interval
            interval = carried_interval(loop, self._prices.model.fabric, copies=choice.copies)
            interval = max(interval, nest.port_interval(lanes))
            rounds, rest = divmod(nest.trips[-1], choice.copies)
            saved = nest.trips[-1] * single - rounds * interval - (rest and rest * single + 2 * DRAIN)
            cycles -= prod(nest.trips[:-1]) * saved
        copies, weighted = nest.hardware(lanes)
        logic = self._prices.logic(copies)
        own = sum((vector(area) * count for area, count in weighted), logic.own)
        run = nest.trips[-1] // choice.lanes[-1] * int(interval)
        units = dict(self._instances(*each, int(interval), run) for each in logic.calls.items())
        return Option(choice, cycles, own, units, _by_memory(nest.patterns(lanes, copies), int(interval)))

    def _instances(self, unit: Unit, calls: int, interval: int, run: int) -> tuple[Unit, int]:
        """A divider is iterative if it has time: an interval, or outside the innermost loop a `run`."""
        twin = self._prices.iterative(unit)
        if twin and interval >= twin.wait:
            return twin, ceil(calls / (interval // twin.wait))
        if twin and run >= twin.wait and unit not in self._innermost_units:
            return twin, calls
        return unit, ceil(calls / interval)

    @cached_property
    def _innermost_units(self) -> set[Unit]:
        return set(self._prices.logic(dict.fromkeys(self.loops[-1].walk(), 1)).calls)

    def cause(self, choice: Choice) -> str:
        """Why the nest is no faster than it is with `choice`."""
        if self._is_given:
            return "its lanes are set by hand"
        if prod(choice.lanes) * choice.copies * 2 > self._cap:
            return (
                f"{'the factor' if self._cap < MAX_LANES else 'tepal'} allows it at most {self._cap:,} lanes"
            )
        if isinstance(self.loops[-1], scf.WhileOp):
            return "a while loop takes no lanes"
        self._nest.fold, lanes = 1, self._lanes(choice)
        if self._nest.port_interval({**lanes, self.loops[-1]: 2 * choice.lanes[-1]}) > 1:
            return "more lanes would only wait for memory ports"
        reasons = [each.reason for each in self._nest.freedoms.values() if each.reason]
        return reasons[-1] if reasons else "more lanes would gain nothing"


def _by_memory(patterns: Counter[Pattern], interval: int) -> dict[SSAValue, Uses]:
    groups: dict[SSAValue, list[tuple[Pattern, int]]] = {}
    for pattern, count in patterns.items():
        groups.setdefault(pattern.memory, []).append((pattern, count))
    return {memory: Uses(frozenset(uses), interval) for memory, uses in groups.items()}


def carry_out(loops: Sequence[Operation], choice: Choice, model: CostModel) -> None:
    """Marks a chain of loops for the passes that follow `choose-lanes`."""
    marks.mark(loops[0], marks.NEST_FACTOR, 1)
    if choice.fold > 1:
        marks.mark(loops[-1], marks.FOLD, choice.fold)
    if choice.copies > 1:
        assert isinstance(loops[-1], Counted)
        unroll_by(loops[-1], choice.copies)
        return
    nest = BudgetNest(loops, model)
    nest.fold = choice.fold
    nest.lanes = {loop: count for loop, count in zip(loops, choice.lanes, strict=True) if count > 1}
    nest.mark()
    nest.pad()
