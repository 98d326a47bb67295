"""Unrolling short inner loops, so that the loop around them is the pipeline."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import RESOLUTION, Cost
from ...ir import marks
from ...ir.dialects import channel, memref
from ..analysis.independence import obstacle
from ..analysis.queries import (
    Counted,
    Loop,
    accesses_in,
    ancestors,
    by_memory,
    defined_in,
    dimensions_of,
    fixed_word,
    is_innermost,
    settings_of,
)
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.unroll import unroll
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import promote
from ..simplify.raise_affine import RaiseToAffine
from . import registers
from .ordering import OrderLoops, factor_at, has_own_factor, nests
from .short_loops import copies_of, only_moves, outermost, promises, short_loops
from .trials import Trial, is_better
from .windowing import SlideWindows


@dataclass(frozen=True)
class UnrollLoops(CostedPass, NormalFormPass):
    """Short inner loops are unrolled within the factor, and small arrays become registers, where that pays.

    affine.for %n = 0 to 1024 {                       affine.for %n = 0 to 1024 iter_args(%z0, %z1, %z2) {
      affine.for %k = 0 to 2 {                          %x = affine.load %xs[%n]
        %z[2 - %k] = %z[1 - %k]                 ->      ...
      }                                                 affine.yield %x, %z0, %z1
      %z[0] = %xs[%n] ...                             }

    A loop that only moves values is wiring, and takes nothing of the factor.
    """

    name = "unroll-loops"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        changed, held = False, list[SSAValue]()
        for nest in list(nests(function)):
            if (
                small := registers.crowded(nest, self.model)
                if _has_interval(nest)
                else registers.chased(nest)
            ):
                registers.hold([nest], small, [m for m in small if not registers.is_read_beyond(m, [nest])])
                held, changed = [*held, *small], True
        for nest in [nest for nest in nests(function) if not has_own_factor(nest)]:
            factor = factor_at(nest, self.factor)
            unread = {m for m in by_memory(accesses_in(nest)) if not registers.is_read_beyond(m, [nest])}
            if budget := self._best_budget(nest, factor, unread):
                held += self._apply(nest, budget, factor, unread)
                changed = True
        if changed:
            _dissolve(function, held)
            RaiseToAffine().run(function)

    def _best_budget(self, nest: Operation, factor: int, unread: Collection[SSAValue]) -> int:
        """How many copies of a body to allow; 0 to leave the nest as it is."""
        wiring, short = (list(short_loops(nest, budget)) for budget in (1, factor))
        if any(_slides_over_stream(loop) for loop in short if loop not in wiring):
            return factor
        budgets = [factor] if short != wiring and promises(nest, short) else []
        budgets += [1] if wiring or registers.crowded(nest, self.model) else []

        @cache
        def cost(budget: int) -> Cost:
            trial = Trial([nest])
            if budget:
                self._apply(trial.ops[0], budget, factor, {trial.values[memory] for memory in unread})
                RaiseToAffine().run(trial.function)
            OrderLoops(factor, clock=self.clock, device=self.device).run(trial.function)
            traded = SlideWindows(factor, clock=self.clock, device=self.device).slide(trial.function)
            whole = trial.cost(factor, self.model)
            return Cost(whole.cycles / traded, whole.area)  # Cycles that a window has paid for do not count.

        best = 0
        for budget in reversed(budgets):
            # Lanes over a whole loop of registers are no more than its unrolling, which leaves more to do.
            is_level = best and cost(budget).score() <= cost(best).score() * RESOLUTION
            best = budget if is_level or is_better(cost(budget), cost(best)) else best
        return best

    def _apply(
        self, nest: Operation, budget: int, factor: int, unread: Collection[SSAValue]
    ) -> list[SSAValue]:
        """Gives the arrays that the nest then has in registers."""
        copies: dict[Operation, int] = {}
        for loop in list(short_loops(nest, budget)):
            holder = next(op for op in ancestors(loop) if isinstance(op, Loop))
            copies[holder] = max(copies.get(holder, 1), copies_of(loop, budget) or 1)
            unroll(loop)
        if held := registers.crowded(nest, self.model):
            registers.hold([nest], held, unread)
        # Copies outside an inner loop only multiply with the lanes of the loops around them.
        counted = (count for loop, count in copies.items() if is_innermost(loop) or _may_get_lanes(loop))
        if (used := max(counted, default=1)) > 1:
            marks.mark(nest, marks.NEST_FACTOR, factor // used)
        return held


def _slides_over_stream(loop: Operation) -> bool:
    """Whether it goes through a window of an array from another task. Unrolled, it can have line buffers."""
    loads = (a for a in accesses_in(loop) if not a.writes and channel.SHARED in settings_of(a.memory))
    places = ({defined_in(x, loop) for x in index.values()} for load in loads for index in load.indices)
    return any(len(sides) > 1 for sides in places)


def _has_interval(nest: Operation) -> bool:
    """Its loops stay as they were written, but a small array's ports must not limit the interval."""
    return any(marks.PIPELINE in op.attributes for op in nest.walk())


def _may_get_lanes(loop: Operation) -> bool:
    return any(isinstance(op, Counted) and not obstacle(op) for op in (loop, *ancestors(loop)))


def _dissolve(function: FuncOp, held: Iterable[SSAValue]) -> None:
    """A local array that only small loops of moves still index, as to clear it, needs no memory at all."""
    simplify(function)
    arrays = [m for m in dict.fromkeys(held) if isinstance(m.owner, memref.Allocation) and m.owner.parent]
    for memory in arrays:
        loops = {outermost(use.operation): None for use in memory.uses if fixed_word(use.operation) is None}
        if all(_is_short_move(loop, prod(dimensions_of(memory))) for loop in loops):
            for loop in loops:
                unroll(loop, quietly=True)
    promote(*arrays)


def _is_short_move(op: Operation, words: int) -> bool:
    if not isinstance(op, Counted) or not only_moves(op) or has_own_factor(op):
        return False
    return bool(copies_of(op, words))
