"""Choosing between banks and a window, for the loads of a stencil."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import Cost, CostModel, run_cycles
from ...ir import marks
from ...ir.dialects import affine
from ...ir.types import bit_width, element_type, is_integer
from ..analysis.banks import Banking, choose_banks
from ..analysis.independence import obstacle
from ..analysis.linear import Linear
from ..analysis.memories import has_own_banks
from ..analysis.queries import (
    Access,
    Counted,
    Loop,
    accesses_in,
    ancestors,
    by_memory,
    chain,
    defined_in,
    dimensions_of,
    holds_loop,
    is_innermost,
)
from ..analysis.tracing import is_counter
from ..analysis.windows import Window, trips_of, windows_of
from ..normalise.normal_form import NormalFormPass
from ..parallelise.lane_costs import Lanes, NestForecast
from ..rewriting.base import CostedPass
from . import forecast
from .cslow import interleavable
from .ordering import factor_at
from .sliding import Sliding, line_widths, shifts_of
from .trials import is_better

_MAX_WORDS = 1024  # in the registers of a window
_SELECTS_IN_CROSSBAR = 4
_REGISTER = 0.5  # its area, in inputs of a multiplexer


@dataclass(frozen=True)
class SlideWindows(CostedPass, NormalFormPass):
    """Loads that slide over an array together take their words from line buffers and registers.

    affine.for %x = 0 to 64 {                         affine.for %x = 0 to 65 iter_args(%here, %left) {
      memref.load %a[max(%x - 1, 0)]                    %right = affine.load %a[%x], if %x < 64
      affine.load %a[%x]                      ->        ... with %here for %left if %x == 1, if %x >= 1
      memref.load %a[min(%x + 1, 63)]                   affine.yield %right, %here
    }                                                 }
    """

    name = "slide-windows"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        for loop in [op for op in function.walk() if isinstance(op, Counted) and is_innermost(op)]:
            around, factor = [loop, *ancestors(loop)], factor_at(loop, self.factor)
            # Lanes that the author asked for would race for the line buffers.
            if not any(map(_has_lanes, around)) and (sliding := _best(loop, factor, self.model)):
                for window in sliding.windows:
                    marks.remark(window.taps[0].op, _described(window))
                root = [op for op in around if isinstance(op, Loop) and chain(op)][-1]
                marks.mark(root, marks.NEST_FACTOR, factor // sliding.lanes)
                sliding.build(function)


def _has_lanes(op: Operation) -> bool:
    return isinstance(op, affine.ParallelOp) or (
        isinstance(op, Counted) and prod(marks.given_factors(op, 1)) > 1
    )


def _best(loop: Counted, factor: int, model: CostModel) -> Sliding | None:
    """Windows along the loop, or along it and the one around it, if they are worth more than banks."""
    crowded = {
        memory: own
        for memory, own in by_memory(accesses_in(loop)).items()
        if len({access.indices for access in own}) > model.ports.reads and not has_own_banks(memory)
    }
    banking = cache(lambda memory: choose_banks(memory, crowded[memory], model))
    scores: list[tuple[float, Sliding]] = []
    for loops in _nests(loop) if crowded else ():
        written = {access.memory for access in accesses_in(loops[0]) if access.writes}
        loads = [access for memory, own in crowded.items() if memory not in written for access in own]
        # Lanes with cyclic banks of their own need no crossbar, so a window would save them little.
        is_affine = all(_is_affine(load, loops[0]) for load in loads)
        if not loads or not (trips := trips_of(loops)) or (is_affine and factor > 1):
            continue
        nest = NestForecast(loops, model)
        for lanes in _lanes(loop, trips[-1], factor):
            if not (windows := [*filter(_saves_loads, windows_of(loops, loads, lanes))]):
                continue
            sliding = Sliding(loops, (*trips[:-1], trips[-1] // lanes), lanes, windows)
            bankings = [*map(banking, dict.fromkeys(window.memory for window in windows))]
            banked, slid = _costs(sliding, bankings, nest, model)
            # With edges, only the rows that fill the window are lost. Without, so is part of every row.
            has_edges = not is_affine or any(load.op.parent_op() is not loop for load in loads)
            if slid.score() < banked.score() if has_edges else is_better(slid, banked):
                scores.append((slid.score(lanes=factor > 1), sliding))
    return min(scores, key=lambda pair: pair[0])[1] if scores else None


def _nests(loop: Counted) -> Iterator[list[Counted]]:
    yield [loop]
    if isinstance(outer := loop.parent_op(), Counted) and sum(map(holds_loop, outer.body.block.ops)) == 1:
        yield [outer, loop]


def _lanes(loop: Counted, trips: int, factor: int) -> list[int]:
    """The counts to try: the two greatest that divide the trips, and 1."""
    if (
        factor == 1
        or marks.FACTOR in loop.attributes
        or obstacle(loop)
        or not all(map(is_integer, loop.result_types))
    ):
        return [1]
    counts = [count for count in range(min(factor, trips // 2), 0, -1) if trips % count == 0]
    return [*counts[:-1][:2], 1]


def _is_affine(access: Access, root: Operation) -> bool:
    """Whether it moves by multiples of the counters, with no edge."""
    atoms = (atom for index in access.indices for atom in index.terms)
    moving = (atom for atom in atoms if any(defined_in(value, root) for value in Linear.of(atom).values()))
    return all(isinstance(atom, SSAValue) and is_counter(atom) for atom in moving)


def _saves_loads(window: Window) -> bool:
    fetched = prod(len(axis.ages) for axis in window.axes)
    return (
        fetched < len({tap.pieces for tap in window.taps}) and sum(shifts_of(window).values()) <= _MAX_WORDS
    )


def _described(window: Window) -> str:
    size = " x ".join(str(max(axis.offsets) - min(axis.offsets) + 1) for axis in window.axes)
    lines = sum(window.axes[0].ages.values()) if len(window.axes) > 1 else 0
    buffers = f", behind {lines} line buffer{'s' * (lines > 1)}" if lines else ""
    return f"{window.memory.name_hint or 'this array'} is read through a window of {size}{buffers}"


def _costs(
    sliding: Sliding, bankings: Sequence[Banking], nest: NestForecast, model: CostModel
) -> tuple[Cost, Cost]:
    """Of one run of the loops: with these banks for the windows' arrays, and with the windows."""
    loop, fetches = sliding.loops[-1], Counter(window.memory for window in sliding.windows)
    tapped = {tap.op for window in sliding.windows for tap in window.taps}
    others = [access for access in accesses_in(loop) if access.op not in tapped]
    lanes: Lanes = {loop: sliding.lanes}
    depth, logic = forecast.depth(sliding.loops[:1], model), sum(nest.demand({}).logic.values())
    rest = sum(_memory(memory, 1, model) for memory in by_memory(others) if memory not in fetches)

    ports = max(forecast.port_interval(others, {}, model.ports), *(ceil(each.interval) for each in bankings))
    outer = interleavable(sliding.loops, nest.trips) if nest.recurrences else []
    interval = forecast.mean_interval(nest.recurrences, nest.trips, nest.counts({}), outer, ports)
    area = logic + rest + sum(each.area for each in bankings)
    banked = Cost(run_cycles(prod(nest.trips), interval, depth), area)

    reads = (count + forecast.bank_loads(others, lanes)[memory] for memory, count in fetches.items())
    ports = max(forecast.port_interval(others, lanes, model.ports), model.ports.interval(max(reads), 0))
    interval = max(ports, forecast.recurrence_interval(nest.recurrences, nest.trips, nest.counts(lanes)))
    area = logic * sliding.lanes + rest + sum(_area(each, sliding.period, model) for each in sliding.windows)
    area += sum(_memory(memory, 1, model) for memory in fetches)
    return banked, Cost(run_cycles(sliding.iterations, interval, depth), area)


def _area(window: Window, period: int, model: CostModel) -> float:
    """Of its line buffers, registers and multiplexers, and of the banks that a block takes."""
    kind, shifts, (*outer, columns) = element_type(window.memory.type), shifts_of(window), window.axes
    widths = (bits for rows in outer for count in rows.ages.values() for bits in line_widths(kind, count))
    lines = len(columns.ages) * sum(model.memory(period, bits) for bits in widths)
    choices = [*(rows for rows, _ in shifts), *(each[-1] for each in {tap.pieces for tap in window.taps})]
    inputs = sum(max(len(pieces) - 1, 0) for pieces in choices) + sum(shifts.values()) * _REGISTER
    banks = _memory(window.memory, prod(axis.stride for axis in window.axes), model)
    logic = inputs * model.crossbar(bit_width(kind)) / _SELECTS_IN_CROSSBAR
    return lines + logic + banks - _memory(window.memory, 1, model)


def _memory(memory: SSAValue, banks: int, model: CostModel) -> float:
    return model.memory(-(-prod(dimensions_of(memory)) // banks), bit_width(element_type(memory.type)), banks)
