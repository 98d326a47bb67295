"""What a pipeline will cost, judged by the cost model before there is a schedule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil, prod
from typing import Any

from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...hardware.cost import DRAIN, FORWARDING, MULTIPLEXER, ROUND_TRIP, CostModel, recurrence_cycles
from ...hardware.graph import Unit
from ...targets.family import Ports
from ..analysis.dependence import carried_at, flatten, meetings, rivals, typical_gap
from ..analysis.parting import listed_interval
from ..analysis.polyhedra import Polyhedra, Touch, isl
from ..analysis.queries import Access, access_of, by_memory, counters_of, derives, walk
from .cslow import OuterLoop, best_cslow


def arrivals(
    sources: Iterable[SSAValue], ops: Sequence[Operation], cycles: Callable[[Operation], float]
) -> dict[SSAValue, float]:
    """How long after `sources` each value of `ops` that depends on them is ready."""
    ready = dict.fromkeys(sources, 0.0)
    for op in walk(ops):
        if op.has_trait(IsTerminator) and (parent := op.parent_op()):
            for value, result in zip(reversed(op.operands), reversed(parent.results), strict=False):
                if value in ready:
                    ready[result] = max(ready.get(result, 0), ready[value] + MULTIPLEXER)
        elif times := [ready[value] for value in op.operands if value in ready]:
            ready |= dict.fromkeys(op.results, max(times) + (0 if op.regions else cycles(op)))
    return ready


def longest_path(ops: Sequence[Operation], model: CostModel) -> float:
    """The cycles from the loads among `ops` to the last result that depends on them."""
    loaded = [value for op in walk(ops) if access_of(op) for value in op.results]
    return max(arrivals(loaded, ops, model.cycles).values(), default=0)


def depth(ops: Sequence[Operation], model: CostModel) -> float:
    """What each run of a pipeline of `ops` takes beside its iterations."""
    return DRAIN + longest_path(ops, model)


def logic(copies: Mapping[Operation, float], model: CostModel) -> dict[Unit | None, float]:
    """The area of so many copies of each op."""
    areas: dict[Unit | None, float] = {}
    for op, count in copies.items():
        for unit, area in model.logic(op).items():
            areas[unit] = areas.get(unit, 0) + count * area
    return areas


@dataclass(frozen=True)
class Feedback:
    """A value that is stored, loaded in a later iteration, and used for that iteration's same store."""

    pairs: Any  # of iterations
    latency: int


def in_order(pairs: Any, levels: int) -> Any:
    """The pairs whose second comes later, going by their first `levels` dimensions."""
    nothing = isl.Map.empty(pairs.get_space())
    return reduce(isl.Map.union, (carried_at(pairs, level) for level in range(levels)), nothing)


def feedbacks(
    ops: Sequence[Operation],
    accesses: Sequence[Access],
    polyhedra: Polyhedra,
    model: CostModel,
    iterations: Any = None,
) -> list[Feedback]:
    """`iterations` are given if the ops will run in more than they do now."""
    counters, found = polyhedra.counters(ops[0]), []

    def touch(access: Access) -> Touch:
        own = polyhedra.touch(access, counters)
        if iterations is None:
            return own
        return replace(own, text=str(own.map.gist_domain(own.map.domain()).intersect_domain(iterations)))

    ready: dict[Operation, dict[SSAValue, float]] = {}
    for store, load in rivals(accesses):
        if store.stored is None or load.writes:
            continue
        if load.op not in ready:
            ready[load.op] = arrivals(load.op.results, ops, model.cycles)
        if store.stored in ready[load.op] and polyhedra.knows(*store.indices, *load.indices):
            pairs = in_order(meetings(touch(store), touch(load)), len(counters))
            if not pairs.is_empty():
                found.append(Feedback(pairs, recurrence_cycles(ready[load.op][store.stored])))
    return found


@dataclass(frozen=True)
class Recurrence:
    gap: tuple[int, ...]  # from a typical iteration's source to it, in each loop
    latency: int

    def distance(self, trips: Sequence[int], lanes: Sequence[int]) -> float:
        gap = [step / count for step, count in zip(self.gap, lanes, strict=True)]
        return flatten(gap, [ceil(trip / count) for trip, count in zip(trips, lanes, strict=True)])


def recurrences(found: Iterable[Feedback], iterations: Any) -> list[Recurrence]:
    gaps = ((typical_gap(flow.pairs, iterations), flow.latency) for flow in found)
    return [Recurrence(gap[0], latency) for gap, latency in gaps if gap]


def recurrence_interval(found: Sequence[Recurrence], trips: Sequence[int], lanes: Sequence[int]) -> float:
    """With a surcharge where a slow recurrence is too near to go through memory."""
    timed = [(each.latency, each.distance(trips, lanes)) for each in found]
    # One that an outer loop carries need not round up: idle iterations can make up the difference.
    exact = [latency / distance for latency, distance in timed]
    rounded = (ratio if any(each.gap[:-1]) else ceil(ratio) for each, ratio in zip(found, exact, strict=True))
    interval = max([1, *rounded])
    near = any(latency > 1 and distance * interval < latency + ROUND_TRIP for latency, distance in timed)
    return interval * (FORWARDING if near else 1)


def mean_interval(
    found: Sequence[Recurrence],
    trips: Sequence[int],
    lanes: Sequence[int],
    outer: Iterable[OuterLoop],
    ports: int,
) -> float:
    """Cycles an iteration, with the best of the `outer` loops C-slowed. Ports alone would need `ports`."""
    interval = recurrence_interval(found, trips, lanes)
    left = (replace(loop, trips=ceil(loop.trips / lanes[loop.level])) for loop in outer)
    cslow = best_cslow(left, interval, ports)
    return cslow.interval_for(interval, ports) if cslow else max(interval, ports)


def bank_loads(accesses: Iterable[Access], lanes: Mapping[Operation, int]) -> Counter[SSAValue]:
    """The most that one bank of each memory is used in an iteration, under the best banking.

    Banks can part accesses whose indices differ by constants, but no others.
    """
    words: dict[tuple[SSAValue, object], dict[object, set[bool]]] = {}
    copies: dict[tuple[SSAValue, object], int] = {}
    for access in accesses:
        stream = (access.memory, tuple(index.varying for index in access.indices))
        words.setdefault(stream, {}).setdefault(access.indices, set()).add(access.writes)
        copies[stream] = prod(count for loop, count in lanes.items() if _scatters(access, loop))
        if access.writes and copies[stream] > 1:  # They may meet, so all lanes' stores keep their order.
            copies[stream] = prod(lanes.values())
    uses: Counter[SSAValue] = Counter()
    for stream, kinds in words.items():
        uses[stream[0]] += copies[stream] * max(map(len, kinds.values()))
    return uses


def _scatters(access: Access, loop: Operation) -> bool:
    """Whether the lanes of `loop` would have addresses that nothing keeps apart."""
    counter = counters_of(loop)[0]
    plain = [
        i for i in access.indices if not any(v is not counter and derives(v, counter) for v in i.values())
    ]
    return len(plain) < len(access.indices) and not any(counter in index.terms for index in plain)


def port_interval(accesses: Sequence[Access], lanes: Mapping[Operation, int], ports: Ports) -> int:
    reads, writes = (bank_loads((a for a in accesses if a.writes == kind), lanes) for kind in (False, True))
    uses, worst = bank_loads(accesses, lanes), 1
    for memory, own in by_memory(accesses).items():
        if (cyclic := ports.interval(reads[memory], writes[memory], uses[memory])) > worst:
            worst = max(worst, int(min(cyclic, listed_interval(own, lanes, ports))))
    return worst
