"""Speeding up a loop that a recurrence denies lanes: tables in logic, and several iterations in one."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import DRAIN
from ...ir import marks
from ..analysis.dependence import conflicts_in
from ..analysis.evaluation import table_of
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import (
    Counted,
    accesses_in,
    by_memory,
    counters_of,
    dimensions_of,
    inits_of,
    settings_of,
)
from ..analysis.reduction import reductions_of
from ..analysis.tracing import bounds_of
from ..loops import registers
from ..loops.ordering import chains, factor_at
from ..loops.sketch import carried_interval
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.unroll import iteration
from ..simplify.canonical import simplify
from .lane_costs import NestForecast

_GAIN = 0.5  # as an exponent: twice the copies must be 41% faster, as they do little for their area otherwise
_MAX_OPS = 4000  # in the copies of a body


@dataclass(frozen=True)
class UnrollRecurrences(CostedPass, NormalFormPass):
    """Where a recurrence has time to spare, one iteration does several of the source's, within the factor.

    affine.for %i = 0 to 64 iter_args(%crc) {         affine.for %i = 0 to 32 iter_args(%crc) {
      %next = step(%crc, %data[%i])             ->      %half = step(%crc, %data[%i * 2])
    }                                                   %next = step(%half, %data[%i * 2 + 1])

    Where a recurrence waits for a small constant table, that table becomes logic.
    """

    name = "unroll-recurrences"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        for loops in list(chains(function)):
            if isinstance(loop := loops[-1], Counted) and None in reductions_of(loop):
                self._tables_to_logic(loops, loop)
                if (copies := self._best_copies(loops, loop)) > 1:
                    unroll_by(loop, copies)
                    simplify(function)

    def _interval(self, loop: Counted, copies: int = 1, in_logic: tuple[SSAValue, ...] = ()) -> int:
        return carried_interval(loop, self.fabric, copies=copies, in_logic=in_logic)

    def _tables_to_logic(self, loops: list[Operation], loop: Counted) -> None:
        tables = [
            m for m in by_memory(accesses_in(loop)) if table_of(m) and marks.STORAGE not in settings_of(m)
        ]
        tables = [m for m in tables if prod(dimensions_of(m)) <= registers.MAX_ENTRIES]
        now = NestForecast(loops, self.model).interval({}) if tables else 1
        if now < 2 or (best := self._interval(loop, in_logic=tuple(tables))) >= min(
            now, self._interval(loop)
        ):
            return
        for table in list(tables):
            if self._interval(loop, in_logic=tuple(m for m in tables if m is not table)) == best:
                tables.remove(table)
        registers.hold([loop], tables, ())
        simplify(loop.parent_op() or loop)

    def _best_copies(self, loops: list[Operation], loop: Counted) -> int:
        bounds, most = bounds_of(counters_of(loop)[0]), most_copies(loop, factor_at(loops[0], self.factor))
        if most < 2:
            return 1
        forecast = NestForecast(loops, self.model)
        trips, best = forecast.trips[-1], 1
        least = trips * forecast.interval({})
        for copies in sorted({most >> halvings for halvings in range(most.bit_length() - 1)}):
            interval = max(self._interval(loop, copies), forecast.port_interval({loop: copies}))
            cycles = trips // copies * interval
            if bounds.trips is None or trips % copies:  # The rest are a loop of their own.
                cycles += (trips % copies if bounds.trips else copies / 2) * self._interval(loop) + 2 * DRAIN
            if cycles * copies**_GAIN < least:
                best, least = copies, cycles * copies**_GAIN
            elif interval >= copies * forecast.interval({}) and copies >= 4:
                break
        return best


def most_copies(loop: Counted, factor: int) -> int:
    """How many iterations of a recurrence one may do."""
    bounds, size = bounds_of(counters_of(loop)[0]), len(list(loop.walk()))
    most = min(factor, _MAX_OPS // size, (bounds.trips or _MAX_OPS) // 2)
    if most < 2 or marks.number(loop, marks.UNROLL) == 0 or len(bounds.forms()) != 3:
        return 1
    return 1 if bounds.step.constant != 1 or any(conflicts_in(loop)) else most


def unroll_by(loop: Counted, copies: int) -> None:
    emitter, bounds = Emitter.before(loop), bounds_of(counters_of(loop)[0])
    (lower,), (upper,) = bounds.lowers, bounds.uppers
    rounds = (upper - lower) // copies
    main = emitter.loop(Bounds((Linear(),), (rounds,), Linear(1)), inits_of(loop))
    adopt(main, loop)
    main.attributes.pop(marks.NOTE, None)
    inner, (counter, *carried) = emitter.inside(main.body.block), main.body.block.args
    for at in range(copies):
        carried = iteration(loop, lower + Linear.of(counter) * copies + at, carried, inner)
    inner.finish(carried)
    marks.remark(loop, f"each iteration does {copies} of the source's")
    rest = emitter.loop(Bounds((lower + rounds * copies, lower), (upper,), Linear(1)), main.results)
    adopt(rest, loop)
    copier = Copier()
    copier.bind(loop.body.block.args, rest.body.block.args)
    replace(loop, emitter.fill(rest, [copier.filling(loop.body.block)]))
