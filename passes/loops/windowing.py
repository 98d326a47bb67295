"""Choosing between banks and a window, for the loads of a stencil."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil, prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import Cost, CostModel, run_cycles
from ...ir import marks
from ...ir.dialects import affine
from ...ir.types import bit_width, element_type, is_integer
from ..analysis.banks import choose_banks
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
    counters_of,
    dimensions_of,
    holds_loop,
    is_innermost,
)
from ..analysis.tracing import is_counter
from ..analysis.windows import Window, trips_of, windows_of
from ..normalise.normal_form import NormalFormPass
from ..parallelise.lane_costs import NestForecast
from ..rewriting.base import CostedPass
from . import forecast
from .cslow import interleavable
from .ordering import factor_at
from .short_loops import outermost
from .sliding import Sliding

_MAX_AXES = 4
_MAX_WORDS = 1024  # in the registers of a window
_SELECTS_IN_CROSSBAR = 4  # by area
# Filling a window takes cycles that banks do not. Up to the first of these ratios, it may save as much area
# as it adds time. Past the second, it is not tried where banks can keep every lane busy.
_NEAR, _FAR = 1.1, 1.25
_WORTH = 1000  # LUTs; no cycle is given up for less

_Option = tuple[Cost, Sliding | None]  # None stands for banks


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
        self.slide(function)

    def slide(self, function: FuncOp) -> float:
        """Gives the most by which a window made its nest slower, as a ratio, for the area that it saves."""
        traded = 1.0
        for loop in [op for op in function.walk() if isinstance(op, Counted) and is_innermost(op)]:
            factor = factor_at(loop, self.factor)
            if found := _Stencil(loop, factor, self.model).best():
                sliding, ratio = found
                root = [op for op in (loop, *ancestors(loop)) if isinstance(op, Loop) and chain(op)][-1]
                marks.mark(root, marks.NEST_FACTOR, factor // sliding.lanes)
                _build(sliding, function)
                traded = max(traded, ratio)
        return traded


def read_in_order(loop: Counted, memories: Collection[SSAValue], function: FuncOp, model: CostModel) -> bool:
    """Leaves an innermost loop with one load of each memory, through windows. False if it cannot.

    The loops that those span then read the box around the old loads once, in row-major order.
    """
    loads = [access for access in accesses_in(loop) if access.memory in memories]
    for loops in reversed(list(_nests(loop))):
        windows = windows_of(loops, _unwritten(loads, loops[0]), 1)
        paces = {tuple(axis.stride for axis in window.axes) for window in windows}
        is_whole = len(windows) == len(memories) and sum(len(each.taps) for each in windows) == len(loads)
        if is_whole and len(paces) == 1 and all(map(_is_row_major, windows)):
            _build(Sliding(loops, [each.word_by_word() for each in windows], model, 1, *paces), function)
            return True
    return False


def _is_row_major(window: Window) -> bool:
    dimensions = [axis.direction.dimension for axis in window.axes]
    return dimensions == sorted(dimensions) and not any(axis.wraps for axis in window.axes)


def _build(sliding: Sliding, function: FuncOp) -> None:
    for window in sliding.windows:
        size = " x ".join(str(max(axis.offsets) - min(axis.offsets) + 1) for axis in window.axes)
        marks.remark(
            window.taps[0].op, f"{window.memory.name_hint or 'this array'} is read through a window of {size}"
        )
    sliding.build(function)


def _nests(loop: Counted) -> Iterator[list[Counted]]:
    """The loop, with ever more of those around it. Lanes that the author asked for would race for delays."""
    loops = [loop]
    if any(map(_has_lanes, (loop, *ancestors(loop)))):
        return
    while trips_of(loops) and len(loops) <= _MAX_AXES:
        yield loops
        outer = loops[0].parent_op()
        if not isinstance(outer, Counted) or sum(map(holds_loop, outer.body.block.ops)) > 1:
            return
        loops = [outer, *loops]


def _has_lanes(op: Operation) -> bool:
    return isinstance(op, affine.ParallelOp) or (
        isinstance(op, Counted) and prod(marks.given_factors(op, 1)) > 1
    )


def _unwritten(accesses: Sequence[Access], root: Operation) -> list[Access]:
    written = {access.memory for access in accesses_in(root) if access.writes}
    return [access for access in accesses if access.memory not in written]


def _is_affine(accesses: Sequence[Access]) -> bool:
    return all(
        is_counter(value) for access in accesses for index in access.indices for value in index.values()
    )


def _saves_loads(window: Window) -> bool:
    return len(window.ages[0]) < len(window.ages[-1]) and sum(window.ages[-2].values()) <= _MAX_WORDS


class _Stencil:
    """An innermost loop, and what it would cost with banks or with windows."""

    def __init__(self, loop: Counted, factor: int, model: CostModel) -> None:
        self._loop, self._factor, self._model = loop, factor, model
        self._accesses = accesses_in(loop)
        self._crowded = {
            memory: own for memory, own in by_memory(self._accesses).items() if self._is_crowded(own)
        }
        self._nests = list(_nests(loop)) if self._crowded else []
        self._banked = cache(self._banked)

    def _is_crowded(self, accesses: Sequence[Access]) -> bool:
        """Whether these are loads, and more than one bank, or one for each lane, can serve."""
        room = self._model.ports.reads if self._factor == 1 or _is_affine(accesses) else 1
        is_free = not has_own_banks(accesses[0].memory) and not any(access.writes for access in accesses)
        return len({access.indices for access in accesses}) > room and is_free

    def best(self) -> tuple[Sliding, float] | None:
        """With the ratio of its cycles to those of banks. None if those are better."""
        leanest: list[_Option] = []
        for lanes in self._lane_counts() if self._nests else ():
            options = [(self._slid(sliding), sliding) for sliding in self._slidings(lanes)]
            leanest += [self._leanest(self._banked(lanes), options)] if options else []
        if not leanest:
            return None
        cost, sliding = min(leanest, key=lambda option: option[0].score(lanes=True))
        return (sliding, cost.cycles / self._banked(sliding.lanes).cycles) if sliding else None

    def _leanest(self, banked: Cost, slid: Sequence[_Option]) -> _Option:
        """Of designs that were given the same lanes."""

        def is_worth_its_cycles(cost: Cost) -> bool:
            return cost.cycles <= banked.cycles or (cost.area + _WORTH <= banked.area and self._saves_banks)

        options: list[_Option] = [(banked, None), *(each for each in slid if is_worth_its_cycles(each[0]))]
        limit = min(cost.cycles for cost, _ in options) * _NEAR
        near = min((o for o in options if o[0].cycles <= limit), key=lambda o: o[0].cycles * o[0].area)
        return min([near, *(o for o in options if o[0].cycles > limit)], key=lambda o: o[0].score())

    @cached_property
    def _saves_banks(self) -> bool:
        """An array that a loop around keeps writing, as in steps of time, may need them for that."""
        loads = [access for own in self._crowded.values() for access in own]
        return _unwritten(loads, outermost(self._loop)) == loads

    def _lane_counts(self) -> list[int]:
        """The most, the greatest power of two, the most that leave none idle, and 1."""
        loop, (trips,) = self._loop, trips_of([self._loop]) or (0,)
        most = min(self._factor, trips // 2)
        if most < 2 or marks.FACTOR in loop.attributes or not all(map(is_integer, loop.result_types)):
            return [1]
        even = next(count for count in range(most, 0, -1) if trips % count == 0)
        return sorted({most, 1 << most.bit_length() - 1, even, 1}, reverse=True)

    def _slidings(self, lanes: int) -> Iterator[Sliding]:
        for loops in self._nests:
            loads = _unwritten([access for own in self._crowded.values() for access in own], loops[0])
            # Banks can keep all the lanes busy, and so be far quicker.
            has_banks = _is_affine(loads)
            if not loads or (has_banks and lanes * _FAR < self._factor):
                continue
            if windows := [*filter(_saves_loads, windows_of(loops, loads, lanes))]:
                sliding = Sliding(loops, windows, self._model, lanes)
                is_far = prod(sliding.periods) * self._factor > prod(trips_of(loops) or ()) * _FAR
                if not (has_banks and is_far) and (lanes == 1 or not obstacle(self._loop, lanes)):
                    yield sliding

    @cached_property
    def _nest(self) -> NestForecast:
        return NestForecast(self._nests[-1], self._model)

    def _banked(self, lanes: int) -> Cost:
        """Cyclic banks cannot serve lanes whose indices are not affine."""
        nest, lanes = self._nest, lanes if all(map(_is_affine, self._crowded.values())) else 1
        ports, area = self._memories(self._accesses, [], lanes)
        outer = interleavable(nest.loops, nest.trips) if nest.recurrences else []
        counts = nest.counts({self._loop: lanes})
        interval = forecast.mean_interval(nest.recurrences, nest.trips, counts, outer, ports)
        return self._cost(prod(nest.trips) / lanes, interval, lanes, area)

    def _slid(self, sliding: Sliding) -> Cost:
        nest, model, lanes = self._nest, self._model, sliding.lanes
        counters = [Linear.of(counters_of(loop)[0]) for loop in sliding.loops]
        fetches, delays, inputs = list[Access](), 0.0, 0
        for window in sliding.windows:
            for _, words in window.ages[0]:
                steps = zip(counters, window.axes, words, strict=True)
                indices = window.indices([counter * axis.stride + word for counter, axis, word in steps])
                fetches.append(Access(window.taps[0].op, window.memory, indices, None))
            delays += sum(delay.area(model) for delay in sliding.delays(window))
            choices = sum(len(pieces[-1]) - 1 for signals in window.ages[1:] for pieces, _ in signals)
            inputs += choices * bit_width(element_type(window.memory.type))
        tapped = {tap.op for window in sliding.windows for tap in window.taps}
        ports, area = self._memories([a for a in self._accesses if a.op not in tapped], fetches, lanes)
        waits = forecast.recurrence_interval(nest.recurrences, nest.trips, nest.counts({self._loop: lanes}))
        iterations = prod(nest.trips[: -len(sliding.loops)]) * prod(sliding.periods)
        area += delays + model.crossbar(inputs) / _SELECTS_IN_CROSSBAR
        return self._cost(iterations, max(ports, waits), lanes, area)

    def _cost(self, iterations: float, interval: float, lanes: int, area: float) -> Cost:
        depth, logic = self._body
        return Cost(run_cycles(iterations, interval, depth), logic * lanes + area)

    @cached_property
    def _body(self) -> tuple[float, float]:
        """The depth of the pipeline, and the area of a lane."""
        logic = forecast.logic(dict.fromkeys(self._loop.walk(), 1), self._model)
        return forecast.depth([self._loop], self._model), sum(logic.values())

    def _memories(
        self, accesses: Sequence[Access], fetches: Sequence[Access], lanes: int
    ) -> tuple[int, float]:
        """The interval and area of the arrays, for each lane's `accesses` and for the `fetches`."""
        model, counter, interval, area = self._model, counters_of(self._loop)[0], 1, 0.0
        for memory in by_memory(self._accesses):
            own, fetched = ([a for a in each if a.memory is memory] for each in (accesses, fetches))
            if memory in self._crowded and _is_affine([*own, *fetched]):
                places = [{counter: Linear.of(counter) * lanes + lane} for lane in range(lanes)]
                spread = (
                    replace(a, indices=tuple(i.given(p) for i in a.indices)) for a in own for p in places
                )
                banking = choose_banks(memory, [*spread, *fetched], model)
                interval, area = max(interval, ceil(banking.interval)), area + banking.area
                continue
            streams = forecast.bank_loads(fetched, {})[memory]
            reads = streams + forecast.bank_loads(own, {self._loop: lanes})[memory]
            interval = max(interval, model.ports.interval(reads, 0))
            words, width = prod(dimensions_of(memory)), bit_width(element_type(memory.type))
            area += model.memory(-(-words // lanes), width, lanes)
        return interval, area
