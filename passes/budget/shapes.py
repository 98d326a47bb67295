"""The shapes of a function that are worth pricing for a goal, and the passes that follow a plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.dialects import memref
from ...ir.functions import clone, top_function
from ...ir.limits import MAX_LANES
from .. import pipeline
from ..analysis.queries import Loop, children, holds_loop, is_innermost, walk
from ..loops.fusion import FuseLoops
from ..loops.melding import MeldLoops
from ..loops.ordering import factor_at, nests
from ..loops.short_loops import copies_of, short_loops
from ..loops.unrolling import UnrollLoops
from ..parallelise.lane_costs import is_foreseeable
from ..parallelise.lanes import ChooseLanes
from ..parallelise.recurrences import UnrollRecurrences
from ..unparallelize import Unparallelize
from .choosing import Chooser, Goal

_FOLD = 32  # an unrolled nest is folded by at most this much; beyond, its multiplexers outweigh its units
_FEW_OPS = 200  # it is tried as a matter of course if the copies have no more
_LEAP = 8  # between the factors that a function is shaped for, if it stays too slow


def _passes(factor: int, model: CostModel) -> tuple[Sequence[ModulePass], ...]:
    """Those before the unrolling, those from there to the choice of lanes, and those after that."""
    passes = pipeline.back(factor, model.fabric.clock, model.fabric.family.name)
    kinds = [*map(type, passes)]
    first, last = kinds.index(UnrollLoops), kinds.index(ChooseLanes)
    tables = replace(passes[kinds.index(UnrollRecurrences)], factor=1)
    return passes[:first], [*passes[first:last], tables], passes[last + 1 :]


def finish(module: ModuleOp, model: CostModel) -> ModuleOp:
    """Takes a module that a plan has marked to lanes and banks. Gives a copy from just before those."""
    passes = _passes(1, model)[-1]
    split = [*map(type, passes)].index(Unparallelize)
    pipeline.run(module, passes[:split])
    shaped = clone(module)
    pipeline.run(module, passes[split:])
    return shaped


class Shapes:
    """Copies of a function in normal form, each ready for a `Chooser`. No two are the same.

    No nest gets more than `most` lanes, or more than its own factor.
    """

    def __init__(self, source: ModuleOp, goal: Goal, model: CostModel, most: int = MAX_LANES) -> None:
        self._source, self._model, self._most, self._seen = clone(source), model, most, set[str]()
        for op in self._source.walk():
            if factor := marks.number(op, marks.NEST_FACTOR):
                marks.mark(op, marks.CAPPED, factor)
        pipeline.run(plain := clone(self._source), _passes(1, model)[0])
        self.factor = min(_factor(plain, goal, model), most)
        self.is_foreseeable = is_foreseeable(top_function(plain))

    def by_factor(self, factor: int) -> ModuleOp | None:
        """As that factor alone shapes it and chooses its lanes: it needs no plan."""
        if factor > self._most:
            return None
        passes = pipeline.back(factor, self._model.fabric.clock, self._model.fabric.family.name)
        pipeline.run(
            module := clone(self._source), passes[: [*map(type, passes)].index(UnrollRecurrences) + 1]
        )
        return module

    def likely(self) -> Iterator[ModuleOp]:
        """Rolled, and unrolled as far as the goal calls for."""
        base = self._base(self.factor)
        return self._shaped(base, self.factor, sorted({1, _copies(base, self.factor)[0]}))

    def folded(self) -> Iterator[ModuleOp]:
        """Unrolled further, if that is little, to be folded."""
        base = self._base(self.factor)
        wide, ops = _copies(base, min(self.factor * _FOLD, self._most))
        return self._shaped(base, self.factor, [wide] if wide > self.factor and ops <= _FEW_OPS else [])

    def wider(self) -> Iterator[Iterator[ModuleOp]]:
        """For when those are too slow: shaped for ever more lanes."""
        factor, copies = self.factor, 1
        while factor < self._most:
            base = self._base(factor := min(factor * _LEAP, self._most))
            budget = _copies(base, factor)[0]
            yield self._shaped(base, factor, [1, budget][: 1 + (budget > copies)])
            copies = budget

    def _base(self, factor: int) -> ModuleOp:
        pipeline.run(base := clone(self._source), _passes(factor, self._model)[0])
        return base

    def _shaped(self, base: ModuleOp, factor: int, budgets: Sequence[int]) -> Iterator[ModuleOp]:
        """Each also with its loops apart, which can then share units and choose their lanes freely."""
        unrolling, *others = _passes(factor, self._model)[1]
        at, end = [*map(type, others)].index(FuseLoops), [*map(type, others)].index(MeldLoops) + 1
        for budget in budgets:
            pipeline.run(unrolled := clone(base), [replace(unrolling, factor=budget)])
            if not self._is_new(f"{factor} {_text(unrolled)}"):
                continue
            self._cap(unrolled, budget)
            pipeline.run(ordered := clone(unrolled), others[:at])
            pipeline.run(fused := clone(ordered), others[at:end])
            if self._has_outer_units(ordered):
                for nest in filter(self._has_outer_units, nests(top_function(unrolled))):
                    marks.mark(nest, marks.APART, 1)
                pipeline.run(ordered := unrolled, others[:at])
            for module in [fused, ordered][: 1 + (_text(fused) != _text(ordered))]:
                pipeline.run(module, others[end:])
                yield from [module] * self._is_new(_text(module))

    def _cap(self, module: ModuleOp, budget: int) -> None:
        """The copies that unrolling has made within `budget` count against a nest's lanes."""
        for nest in nests(top_function(module)):
            left = factor_at(nest, budget)
            if marks.CAPPED in nest.attributes:
                marks.mark(nest, marks.CAPPED, left)
            elif self._most < MAX_LANES:
                marks.mark(nest, marks.CAPPED, max(self._most // max(budget // left, 1), 1))

    def _has_outer_units(self, scope: Operation) -> bool:
        """Whether some unit is called around an inner loop, where it would idle for most of the time."""
        outer = (loop for loop in scope.walk() if isinstance(loop, Loop) and not is_innermost(loop))
        around = (op for loop in outer for op in children(loop) if not holds_loop(op))
        return any(unit for op in walk(list(around)) for unit in self._model.logic(op))

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._seen
        self._seen.add(text)
        return is_new


def _text(module: ModuleOp) -> str:
    """The same for modules that differ in no more than their marks."""
    numbers: dict[object, int] = {}
    ops = (op for op in module.walk() if not isinstance(op, memref.GlobalOp))
    return repr(
        [(op.name, op.properties, [numbers.setdefault(x, len(numbers)) for x in op.operands]) for op in ops]
    )


def _factor(module: ModuleOp, goal: Goal, model: CostModel) -> int:
    """About how many lanes the goal calls for, if all steps took a cycle. Loops are ordered for so many."""
    chooser = Chooser(top_function(module), model)
    if goal.cycles is not None:
        return min(max(ceil(sum(nest.steps for nest in chooser.nests) / goal.cycles), 1), MAX_LANES)
    return int(min(max(chooser.room(goal.limits), 1), MAX_LANES)) if goal.limits else MAX_LANES


def _copies(module: ModuleOp, budget: int) -> tuple[int, int]:
    """How much of a budget of copies the short loops take, and about how many ops they then are."""
    loops = [loop for nest in nests(top_function(module)) for loop in short_loops(nest, budget)]
    copies = [copies_of(loop, budget) or 1 for loop in loops]
    return max(copies, default=1), sum(n * len(list(x.walk())) for x, n in zip(loops, copies, strict=True))
