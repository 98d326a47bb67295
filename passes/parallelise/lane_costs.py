"""What a function will cost with some choice of lanes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from math import ceil, gcd, lcm, prod

from xdsl.ir import Operation, SSAValue

from ...hardware.cost import DRAIN, Areas, CostModel, run_cycles
from ...hardware.storage import bank_shape
from ...ir.dialects import affine
from ...ir.types import bit_width, element_type
from ...targets.family import Area
from ..analysis.diagonals import rotator_inputs
from ..analysis.independence import Freedom, freedom_of
from ..analysis.linear import Linear
from ..analysis.lookups import lookup_tables
from ..analysis.polyhedra import Polyhedra, typical_trips
from ..analysis.queries import (
    Access,
    Counted,
    Loop,
    accesses_in,
    body_of,
    by_memory,
    counters_of,
    dimensions_of,
    holds_loop,
    walk,
)
from ..analysis.reduction import reductions_of
from ..analysis.scatters import Scatter
from ..analysis.tracing import bounds_of, is_counter
from ..analysis.weights import Weighting, weightings
from ..loops import forecast
from ..loops.cslow import OuterLoop, best_cslow, interleavable
from ..loops.ordering import has_own_factor
from ..loops.sketch import carried_interval

Lanes = Mapping[Operation, int]  # of some loops of a nest


@dataclass(frozen=True)
class Pattern:
    """How an access moves through its memory, for each dimension."""

    memory: SSAValue
    banks: tuple[int, ...]  # that its lanes need
    strides: tuple[int, ...]  # from one iteration to another, its index changes by a multiple of this
    writes: bool


@dataclass(frozen=True)
class Demand:
    """The hardware that one pipeline needs."""

    logic: Areas
    accesses: Counter[Pattern]


class NestForecast:
    """A chain of loops as one pipeline."""

    def __init__(self, loops: Sequence[Operation], model: CostModel) -> None:
        self.loops, self.trips, self._model = loops, typical_trips(loops), model
        self._accesses, self._tables = accesses_in(loops[-1]), lookup_tables(loops)
        self._all_accesses, self._varying = accesses_in(loops[0]), cache(_varying)

    @cached_property
    def recurrences(self) -> list[forecast.Recurrence]:
        return [*self._through_memory, *self._in_registers]

    @cached_property
    def _through_memory(self) -> list[forecast.Recurrence]:
        innermost, polyhedra = self.loops[-1], Polyhedra(self.loops[0])
        if not isinstance(innermost, Counted) or not (ops := body_of(innermost.body.block)):
            return []
        feedbacks = forecast.feedbacks(ops, self._accesses, polyhedra, self._model)
        return forecast.recurrences(feedbacks, polyhedra.domain(ops[0]))

    @cached_property
    def _in_registers(self) -> list[forecast.Recurrence]:
        innermost = self.loops[-1]
        if not (isinstance(innermost, Counted) and None in reductions_of(innermost)):
            return []
        interval = carried_interval(innermost, self._model.fabric)
        return [forecast.Recurrence((*[0] * (len(self.loops) - 1), 1), interval)]

    @property
    def has_outer_recurrence(self) -> bool:
        return any(not each.gap[-1] for each in self.recurrences)

    @cached_property
    def _outer_loops(self) -> list[OuterLoop]:
        return interleavable(self.loops, self.trips) if self.recurrences else []

    @cached_property
    def _depth(self) -> float:
        return forecast.depth(self.loops[:1], self._model)

    def counts(self, lanes: Lanes) -> list[int]:
        return [lanes.get(loop, 1) for loop in self.loops]

    def port_interval(self, lanes: Lanes) -> int:
        ports, private = self._model.ports, {each.memory for each in self._scatters(lanes)}
        ported = [access for access in self._accesses if access.memory not in self._tables]
        shared, own = ([a for a in ported if (a.memory in private) == side] for side in (False, True))
        intervals = [forecast.port_interval(shared, lanes, ports), forecast.port_interval(own, {}, ports)]
        # Nothing keeps apart the lanes' indices where they come from a scan.
        for group in by_memory(a for a in shared if a in self._scanned).values():
            count, writes = lanes.get(self.loops[-1], 1), sum(access.writes for access in group)
            intervals += [ports.interval((len(group) - writes) * count, writes * count)] * (count > 1)
        return max(intervals)

    @cached_property
    def freedoms(self) -> dict[Operation, Freedom]:
        return {loop: freedom_of(loop) for loop in self.loops if isinstance(loop, Counted)}

    def _scatters(self, lanes: Lanes) -> Sequence[Scatter]:
        is_split = isinstance(loop := self.loops[-1], Counted) and loop in lanes
        return self.freedoms[loop].scatters if is_split else ()

    @cached_property
    def _scanned(self) -> set[Access]:
        """The accesses of the innermost loop whose indices follow from its carried values."""
        if not isinstance(loop := self.loops[-1], Counted) or not loop.results:
            return set()
        moved = forecast.arrivals(loop.body.block.args[1:], body_of(loop.body.block), lambda _: 0)
        return {a for a in self._accesses if any(v in moved for index in a.indices for v in index.values())}

    def _copying(self, lanes: Lanes) -> float:
        """The cycles in which the lanes' private copies are cleared and merged."""
        cycles = 0.0
        for scatter in self._scatters(lanes):
            outer = [
                n
                for loop, n in zip(self.loops, self.trips, strict=True)
                if not scatter.scope.is_ancestor(loop)
            ]
            cycles += prod(outer) * (2 * (prod(scatter.shape) + DRAIN) + bool(outer) * self._depth)
        return cycles

    def recurrences_with(self, lanes: Lanes) -> list[forecast.Recurrence]:
        counts = self.counts(lanes)
        return [_in_whole_steps(each, counts) for each in self.recurrences]

    def interval(self, lanes: Lanes) -> float:
        found = self.recurrences_with(lanes)
        counts, ports = self.counts(lanes), self.port_interval(lanes)
        if self._in_registers and not self._through_memory:  # Nothing is forwarded, so there is no surcharge.
            latency = max(each.latency for each in found)
            left = (replace(x, trips=ceil(x.trips / counts[x.level])) for x in self._outer_loops)
            cslow = best_cslow(left, latency, ports)
            return cslow.interval_for(latency, ports) if cslow else max(latency, ports)
        return forecast.mean_interval(found, self.trips, counts, self._outer_loops, ports)

    def cycles(self, lanes: Lanes) -> float:
        """Of one run."""
        steps, runs = 1.0, 1.0
        for loop, trips, count in zip(self.loops, self.trips, self.counts(lanes), strict=True):
            lower, upper = (_counters_in(side) for side in _ends(loop))
            # An odd number of banks hides which words a moving start meets, so each run waits for the last.
            if lower and count & (count - 1) and self.has_outer_recurrence:
                runs = steps
            # At an end that moves, half the lanes are idle; lanes of a loop that it moves with stretch it.
            trips += sum(lanes.get(_loop_of(counter), 1) - 1 for counter in (*lower, *upper)) / 2
            ends = bool(lower) + bool(upper)
            steps *= (trips + ends * (count - 1) / 2) / count if ends else ceil(trips / count)
        own = runs * run_cycles(steps / (runs or 1), self.interval(lanes), self._depth)
        return own + self._copying(lanes)

    def copies(self, lanes: Lanes) -> dict[Operation, int]:
        """Of each op. Lanes share what does not depend on their loop's counter."""
        copies = dict.fromkeys(self.loops[0].walk(), 1)
        for loop, count in lanes.items():
            for op in self._varying(loop):
                copies[op] *= count
        return copies

    @cached_property
    def _weightings(self) -> list[Weighting]:
        return weightings([*self.loops[-1].walk()])

    def hardware(self, lanes: Lanes) -> tuple[dict[Operation, int], list[tuple[Area, int]]]:
        """The `copies`, less the products whose weights become constants; and their areas and counts."""
        copies, fixed = self.copies(lanes), (each for each in self._weightings if each.is_fixed(lanes))
        return copies, [
            (self._model.weighting(x.operand_bits, x.weight_bits), copies.pop(x.op)) for x in fixed
        ]

    def patterns(self, lanes: Lanes, copies: Mapping[Operation, int]) -> Counter[Pattern]:
        accesses: Counter[Pattern] = Counter()
        for access in self._all_accesses:
            accesses[_pattern(access, lanes)] += copies[access.op]
        return accesses

    def demand(self, lanes: Lanes) -> Demand:
        """A long interval shares units."""
        copies, weighted = self.hardware(lanes)
        sharing = min(int(self.interval(lanes)), prod(lanes.values()))
        areas = forecast.logic(copies, self._model)
        areas[None] = areas.get(None, 0) + sum(self._model.weigh(area) * count for area, count in weighted)
        for scatter in self._scatters(lanes):
            width = bit_width(element_type(scatter.memory.type))
            areas[None] = areas.get(None, 0) + lanes[self.loops[-1]] * self._model.memory(
                prod(scatter.shape), width
            )
        shared = {unit: area / (sharing if unit else 1) for unit, area in areas.items()}
        return Demand(shared, self.patterns(lanes, copies))


def _varying(loop: Operation) -> list[Operation]:
    """The ops that differ between the lanes of `loop`."""
    ops, scanned = body_of(loop.regions[0].block), isinstance(loop, Counted) and None in reductions_of(loop)
    values = forecast.arrivals(loop.regions[0].block.args[: None if scanned else 1], ops, lambda _: 0)
    return [op for op in walk(ops) if any(value in values for value in (*op.operands, *op.results))]


def _in_whole_steps(recurrence: forecast.Recurrence, counts: Sequence[int]) -> forecast.Recurrence:
    """Where the lanes of the loop that carries it do not divide its gap, some are a step nearer."""
    gap = list(recurrence.gap)
    at = next((at for at, step in enumerate(gap) if step), 0)
    gap[at] -= gap[at] % counts[at] if gap[at] > counts[at] else 0
    return replace(recurrence, gap=tuple(gap))


def is_foreseeable(function: Operation) -> bool:
    """Whether the data has no say in which loops run, or how long, and no nest has lanes from its author."""
    holders = [op for op in function.walk() if op is not function and holds_loop(op)]
    values = (value for op in holders for side in _ends(op) for form in side for value in form.values())
    plain = all(isinstance(op, Counted | affine.IfOp) for op in holders) and not has_own_factor(function)
    return plain and all(map(is_counter, values))


def _ends(loop: Operation) -> tuple[Sequence[Linear], Sequence[Linear]]:
    bounds = bounds_of(counters_of(loop)[0]) if counters_of(loop) else None
    return (bounds.lowers, bounds.uppers) if bounds else ((), ())


def _counters_in(forms: Iterable[Linear]) -> set[SSAValue]:
    return {value for form in forms for value in form.values() if is_counter(value)}


def _loop_of(counter: SSAValue) -> Operation:
    loop = counter.owner.parent_op()
    assert loop is not None
    return loop


def _pattern(access: Access, lanes: Lanes) -> Pattern:
    """Lanes are banked on the last dimension that they differ in. A stride doubles the banks."""
    counts: dict[object, int] = {}
    indices = access.indices
    banks = [1] * len(indices)
    for loop, count in lanes.items():
        counts[counter := counters_of(loop)[0]] = count
        for at in [at for at, index in enumerate(indices) if counter in index.values()][-1:]:
            banks[at] *= count if abs(indices[at].terms.get(counter, 0)) == 1 else 2 * count
    strides = (gcd(*(by * counts.get(atom, 1) for atom, by in index.terms.items())) for index in indices)
    return Pattern(access.memory, tuple(banks), tuple(strides), access.writes)


def area_of(demands: Sequence[Demand], model: CostModel) -> float:
    """Pipelines share units and banks. An access that can meet several banks needs a crossbar."""
    area = sum(demand.logic.get(None, 0) for demand in demands)
    for unit in dict.fromkeys(unit for demand in demands for unit in demand.logic if unit):
        area += max(demand.logic.get(unit, 0) for demand in demands)
    memories: dict[SSAValue, Counter[Pattern]] = {}
    for demand in demands:
        for pattern, count in demand.accesses.items():
            memories.setdefault(pattern.memory, Counter())[pattern] += count
    for memory, patterns in memories.items():
        area += _banks_area(memory, patterns, model)
    return area


def _banks_area(memory: SSAValue, patterns: Counter[Pattern], model: CostModel) -> float:
    """Cyclic ones, or diagonal ones if the lanes go along rows here and along columns there."""
    shape, width = dimensions_of(memory), bit_width(element_type(memory.type))
    factors = tuple(lcm(*(pattern.banks[at] for pattern in patterns)) for at in range(len(shape)))
    area = model.memory(prod(bank_shape(shape, factors)), width, prod(factors))
    for pattern, count in patterns.items():
        reach = prod(f // gcd(f, stride) for f, stride in zip(factors, pattern.strides, strict=True))
        area += count * (reach - 1) * model.crossbar(width)
    lanes = [prod(pattern.banks) for pattern in patterns]
    if max(lanes) == 1 or any(prod(each.banks) not in each.banks[-2:] for each in patterns):
        return area
    banks = max(lanes)
    rotators = sum(
        n / own * rotator_inputs(own, banks) for n, own in zip(patterns.values(), lanes, strict=True)
    )
    return min(area, model.memory(-(-prod(shape) // banks), width, banks) + rotators * model.crossbar(width))


def runs_of(
    op: Operation, nests: Iterable[Operation], model: CostModel
) -> tuple[dict[Operation, int], float]:
    """How often each of the nests runs as `op` runs once, and the cycles of all that is between them."""
    runs = dict.fromkeys(nests, 0)

    def visit(op: Operation, count: int) -> float:
        if op in runs:
            runs[op] = count
            return 0
        count *= typical_trips([op])[0] if isinstance(op, Loop) else 1
        cycles = 0.0
        for block in (block for region in op.regions for block in region.blocks):
            for holds, group in groupby(body_of(block), holds_loop):
                ops = list(group)
                cycles += (
                    sum(visit(each, count) for each in ops)
                    if holds
                    else count * forecast.longest_path(ops, model)
                )
        return cycles

    return runs, visit(op, 1)
