"""The cycles that some statements will take as one pipeline, with their loops in some order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, prod
from statistics import fmean

from xdsl.ir import SSAValue

from ...hardware.cost import DRAIN, RESOLUTION, ROUND_TRIP, Cost, CostModel
from ..analysis.polyhedra import Polyhedra, isl, run_lengths, sample
from ..analysis.queries import Access, walk
from . import forecast
from .cslow import OuterLoop
from .statements import Row, Statement, timing


@dataclass(frozen=True)
class Shape:
    """A pipeline inside the sequential loops `outer`. All loops are given as those of `main`."""

    main: Statement
    others: Mapping[Statement, Sequence[SSAValue]]  # around the inner loops; each with its counters here
    outer: Sequence[Row]
    rows: Sequence[Row]
    parallel: Sequence[int]  # the rows that can have lanes
    free: Sequence[int]  # those whose iterations can be interleaved
    chained: Sequence[Statement]  # the others through which each innermost run waits for the one before
    late: bool  # whether it waits for the end of that run


class PlanCosts:
    def __init__(self, polyhedra: Polyhedra, factor: int, model: CostModel) -> None:
        self._factor, self._model = factor, model
        self._feedbacks = cache(
            lambda s: forecast.feedbacks(s.ops, s.accesses, polyhedra, model, s.domain if s.parts else None)
        )
        self._logic = cache(lambda s: forecast.logic(dict.fromkeys(walk(s.ops), 1), model))
        self._path = cache(lambda s: forecast.longest_path(s.ops, model))

    def cycles(self, shape: Shape) -> float:
        main, rows, outer = shape.main, shape.rows, len(shape.outer)
        order = timing(main, [*shape.outer, *rows])
        iterations = main.domain.apply(order)
        if (typical := sample(iterations)) is None:
            return 0
        trips = typical.trips[outer:]
        moved = (
            replace(flow, pairs=flow.pairs.apply_domain(order).apply_range(order))
            for flow in self._feedbacks(main)
        )
        found = [
            replace(r, gap=r.gap[outer:])
            for r in forecast.recurrences(moved, iterations)
            if not any(r.gap[:outer])
        ]
        even = bool(shape.free and found) and iterations.is_box() and not iterations.dim(isl.dim_type.param)
        held = [a for a in main.accesses if rows and _accumulates(a, main, rows[-1])]
        moving = [a for a in main.accesses if a not in held]
        drains = self._are_crowded(shape)
        ports, hoisted, copying = (
            (self._port_interval(moving), [], 0) if drains else self._ports(shape, trips, moving, held)
        )
        step = self._step(shape, trips, found, [OuterLoop(at, trips[at], even) for at in shape.free], ports)

        around = [*held, *hoisted, *(access for other in shape.others for access in other.accesses)]
        inside = [access for access in moving if access not in hoisted]
        crowded = self._port_interval([*inside, *around]) > self._port_interval(inside) or hoisted
        between = step if crowded and around else 0  # the cycles that each innermost run takes beside its own
        depth = DRAIN + sum(map(self._path, (main, *shape.others)))
        varies = bool(found or shape.chained) and not iterations.is_box()
        lengths = run_lengths(iterations) if varies else trips[-1:]
        # Forwarding spares runs of one length the way through memory. In a box, C-slowing does so for less.
        detour = 0 if varies and len(set(lengths)) == 1 else ROUND_TRIP
        waits = [
            r.latency + detour
            for r in found
            if r.latency > 1 and not shape.free and r.gap[-2:-1] == (1,) and not any(r.gap[:-2])
        ]
        waits += [sum(map(self._path, (main, *shape.chained))) + ROUND_TRIP] if shape.chained else []
        if drains:
            between = depth
        elif shape.late:
            between = max(between, waits[-1])
        elif max(waits, default=0) > 1:  # Short runs are padded.
            between = fmean(max(between, max(waits) - length * step) for length in lengths)
        if shape.free and any(each.latency > 1 for each in found):
            # Statements that share a pipeline do not share units, as they would if they ran apart.
            own = {unit: area for unit, area in self._logic(main).items() if unit}
            beside = sum(a for other in shape.others for unit, a in self._logic(other).items() if unit in own)
            step = Cost(step, 1 + beside / (sum(own.values()) or 1)).score()
        extra = prod(typical.trips[:-1]) * (between + copying) if trips else 0
        return main.work * step + extra + prod(typical.trips[:outer]) * depth

    def _step(
        self,
        shape: Shape,
        trips: Sequence[int],
        found: Sequence[forecast.Recurrence],
        outer_loops: Sequence[OuterLoop],
        ports: int,
    ) -> float:
        """The cycles for each instance of the main statement, with the best lanes."""

        def with_lanes(first: int | None) -> float:
            """What the first loop is too short for goes to the others, from the innermost out."""
            lanes = [1] * len(trips)
            for at in dict.fromkeys([first, *reversed(shape.parallel)]) if first is not None else ():
                lanes[at] = min(self._factor // prod(lanes), trips[at])
            used = prod(count / ceil(count / own) for count, own in zip(trips, lanes, strict=True))
            # Where slow sums are C-slowed anyway, lanes on the innermost loop share the most operands.
            outside = prod(lanes[:-1]) > 1 and any(each.latency > 1 for each in found)
            interval = forecast.mean_interval(found, trips, lanes, outer_loops, ports)
            return interval / used * RESOLUTION ** (2 * outside)

        return min(map(with_lanes, [None, *shape.parallel]))

    def _port_interval(self, accesses: Sequence[Access]) -> int:
        return forecast.port_interval(accesses, {}, self._model.ports)

    def _are_crowded(self, shape: Shape) -> bool:
        """Whether the other statements have too few ports, so that each innermost run must be on its own."""
        moving = [
            access
            for other, counters in shape.others.items()
            for access in other.accesses
            if access.writes or any(value in counters for index in access.indices for value in index.values())
        ]
        return bool(shape.rows) and self._port_interval(moving) > 1

    def _ports(
        self, shape: Shape, trips: Sequence[int], moving: Sequence[Access], held: Sequence[Access]
    ) -> tuple[int, list[Access], float]:
        """The interval that the ports allow once `buffer-reads` has relieved them.

        Also the loads that it takes out of the innermost loop, and its copies' cycles for each innermost run.
        """
        plain = self._port_interval(moving)
        if len(shape.rows) < 2 or any(sum(map(abs, row)) != 1 for row in shape.rows):
            return plain, [], 0
        # A store after the loop can share a port with one inside it, but not with a load.
        written = {access.memory for access in moving if access.writes}
        left = [*moving, *(access for access in held if access.writes and access.memory not in written)]
        counters = [_counter(shape.main, row) for row in shape.rows]
        options: list[tuple[float, Access]] = []
        for load in (access for access in moving if not access.writes):
            used = [any(counter in index.values() for index in load.indices) for counter in counters]
            reuse = prod(trips[max((at + 1 for at, uses in enumerate(used[:-1]) if uses), default=0) : -1])
            if not used[-1]:
                options.append((0, load))
            elif reuse > 1:
                options.append(((trips[-1] / self._factor + 2 * DRAIN) / reuse, load))
        hoisted, copying = [], 0.0
        for cost, load in sorted(options, key=lambda option: option[0]):
            if self._port_interval([access for access in left if access.memory is load.memory]) > 1:
                left.remove(load)
                hoisted += [load] * (not cost)
                copying += cost
        if self._port_interval(left) > 1 or copying * self._factor > trips[-1]:
            return plain, [], 0
        return 1, hoisted, copying


def _counter(statement: Statement, row: Row) -> SSAValue:
    """The one that a loop steps."""
    return statement.counters[[*map(abs, row)].index(1)]


def _accumulates(access: Access, statement: Statement, innermost: Row) -> bool:
    """Whether the access is to a word that will stay in a register while the innermost loop runs."""
    counter = _counter(statement, innermost)
    fixed = all(counter not in index.values() for index in access.indices)
    return fixed and any(
        a.writes and (a.memory, a.indices) == (access.memory, access.indices) for a in statement.accesses
    )
