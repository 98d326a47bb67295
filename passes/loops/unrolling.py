"""Unrolling short inner loops, so that the loop around them is the pipeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import cast

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import RESOLUTION, Cost
from ...ir import marks
from ...ir.dialects import affine, memref
from ...ir.errors import TepalError
from ...ir.limits import MAX_COPIES
from ...ir.remarks import remark
from ..analysis.evaluation import Evaluation, table_of
from ..analysis.independence import obstacle
from ..analysis.linear import Linear
from ..analysis.queries import (
    Counted,
    Loop,
    access_of,
    accesses_in,
    ancestors,
    body_of,
    by_memory,
    chain,
    counters_of,
    dimensions_of,
    fixed_word,
    is_innermost,
    yielded,
)
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.unroll import unroll
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import MAX_WORDS, promote
from ..simplify.raise_affine import RaiseToAffine
from . import registers
from .ordering import OrderLoops, factor_at, has_own_factor, nests
from .trials import Trial

_MAX_OPS = 30_000  # of a loop that is unrolled unasked
_SMALLER = 1.25  # how much smaller a design must be that is no faster

_MOVES = Counted | affine.LoadOp | affine.StoreOp | affine.ApplyOp | affine.IfOp | affine.YieldOp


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
        changed = self._obey(function)
        for nest in [nest for nest in nests(function) if not has_own_factor(nest)]:
            factor = factor_at(nest, self.factor)
            unread = {m for m in by_memory(accesses_in(nest)) if not registers.is_read_beyond(m, [nest])}
            if budget := self._best_budget(nest, factor, unread):
                self._apply(nest, budget, factor, unread)
                changed = True
        if changed:
            _dissolve_locals(function)
            RaiseToAffine().run(function)

    def _best_budget(self, nest: Operation, factor: int, unread: Collection[SSAValue]) -> int:
        """How many copies of a body to allow; 0 to leave the nest as it is."""
        wiring, short = (list(_unrollable(nest, budget)) for budget in (1, factor))
        budgets = [factor] if short != wiring and _promises(nest, short) else []
        budgets += [1] if wiring or registers.crowded(nest, self.model) else []

        @cache
        def cost(budget: int) -> Cost:
            trial = Trial([nest])
            if budget:
                self._apply(trial.ops[0], budget, factor, {trial.values[memory] for memory in unread})
                RaiseToAffine().run(trial.function)
            OrderLoops(factor, clock=self.clock, device=self.device).run(trial.function)
            return trial.cost(factor, self.model)

        best = 0
        for budget in reversed(budgets):
            best = budget if _is_better(cost(budget), cost(best)) else best
        return best

    def _apply(self, nest: Operation, budget: int, factor: int, unread: Collection[SSAValue]) -> None:
        copies: dict[Operation, int] = {}
        for loop in list(_unrollable(nest, budget)):
            holder = next(op for op in ancestors(loop) if isinstance(op, Loop))
            copies[holder] = max(copies.get(holder, 1), _copies(loop, budget) or 1)
            _flatten(loop)
        if held := registers.crowded(nest, self.model):
            _note_registers(held, nest)
            registers.hold([nest], held, unread)
        # Copies outside an inner loop only multiply with the lanes of the loops around them.
        counted = (count for loop, count in copies.items() if is_innermost(loop) or _may_get_lanes(loop))
        if (used := max(counted, default=1)) > 1:
            marks.mark(nest, marks.NEST_FACTOR, factor // used)

    def _obey(self, function: FuncOp) -> bool:
        """Does what the attributes ask, and says whether there were any."""
        copies: Counter[Operation] = Counter()
        asked = [op for op in function.walk() if isinstance(op, Loop) and marks.number(op, marks.UNROLL)]
        for loop in asked:
            if not any(outer in asked for outer in ancestors(loop)):
                root = [loop, *(op for op in ancestors(loop) if isinstance(op, Loop))][-1]
                copies[root] = max(copies[root], _flatten(loop, asked=True))
        for root, count in copies.items():
            if root.parent:
                marks.mark(root, marks.NEST_FACTOR, max(factor_at(root, self.factor) // count, 1))
        groups = by_memory(accesses_in(function))
        held = [
            m for m in groups if registers.settings_of(m).get(marks.STORAGE) == StringAttr(marks.REGISTERS)
        ]
        for memory in held:
            name, words = _name(memory), prod(dimensions_of(memory))
            if words > MAX_WORDS:
                message = f"{name} has {words} words, and at most {MAX_WORDS} can be registers; use LUT RAM"
                raise TepalError(message, groups[memory][0].op)
            if not registers.can_hold(groups[memory]):
                message = f"a parallel loop with a factor cannot write {name} in registers; unroll it instead"
                raise TepalError(message, next(access.op for access in groups[memory] if access.writes))
        if held:
            used = {
                op
                for memory in held
                for access in groups[memory]
                for op in (access.op, *ancestors(access.op))
            }
            body = [op for op in body_of(function.body.block) if op in used]
            ops = body_of(function.body.block)
            ops = ops[ops.index(body[0]) : ops.index(body[-1]) + 1]
            _note_registers(held, function)
            registers.hold(ops, held, {m for m in held if not registers.is_read_beyond(m, ops)})
        return bool(asked or held)


def _is_better(new: Cost, old: Cost) -> bool:
    faster = new.cycles * RESOLUTION < old.cycles and new.score(lanes=True) < old.score(lanes=True)
    return faster or (new.cycles <= old.cycles * 1.01 and new.area * _SMALLER < old.area)


def _may_get_lanes(loop: Operation) -> bool:
    return any(isinstance(op, Counted) and not obstacle(op) for op in (loop, *ancestors(loop)))


def _unrollable(parent: Operation, budget: int) -> Iterator[Counted]:
    """The outermost loops inside `parent` that need at most `budget` copies of any body."""
    for loop in nests(parent):
        if isinstance(loop, Counted) and _copies(loop, budget):
            yield loop
        else:
            yield from _unrollable(loop, budget)


def _copies(root: Counted, budget: int) -> int | None:
    """The most that unrolling `root` and all in it makes of one body, unless that is over `budget`."""
    counts: Counter[Operation] = Counter()
    is_wiring = cache(_is_wiring)

    def count(loop: Operation, known: Evaluation) -> bool:
        if not isinstance(loop, Counted) or marks.number(loop, marks.UNROLL) == 0:
            return False
        if (iterations := known.iterations(loop)) is None or iterations[max(budget, MAX_WORDS) :]:
            return False
        counts[loop] += len(iterations)
        if counts[loop] > (max(budget, MAX_WORDS) if is_wiring(loop) else budget):
            return False
        counter, inner = counters_of(loop)[0], list(nests(loop))
        return all(
            count(each, Evaluation({**known.counters, counter: at})) for at in iterations for each in inner
        )

    if not count(root, Evaluation()):
        return None
    size = sum(trips * sum(1 for _ in loop.walk()) for loop, trips in counts.items() if is_innermost(loop))
    return max([1, *(n for loop, n in counts.items() if not is_wiring(loop))]) if size <= _MAX_OPS else None


def _only_moves(loop: Operation) -> bool:
    return all(isinstance(op, _MOVES) for op in loop.walk())


def _is_wiring(loop: Operation) -> bool:
    """Whether it moves values within an array or among small ones, as a part of some other work.

    A plain copy of a large array is no wiring: it needs a bank for each word that moves at once.
    """
    root = [loop, *(op for op in ancestors(loop) if isinstance(op, Loop))][-1]
    if not _only_moves(loop) or _only_moves(root):
        return False
    groups = by_memory(accesses_in(loop))
    shifted = (len({access.writes for access in own}) > 1 for own in groups.values())
    return all(own or registers.is_small(m) or table_of(m) for m, own in zip(groups, shifted, strict=True))


def _promises(nest: Operation, loops: Sequence[Counted]) -> bool:
    """Whether unrolling could give what lanes and the order of the loops cannot. A trial takes time."""
    if not all(_is_dense(inner) for loop in loops for inner in loop.walk() if isinstance(inner, Counted)):
        return True
    state = any(access.writes and registers.is_small(access.memory) for access in accesses_in(nest))
    recurs = not isinstance(nest, Counted) or bool(nest.results) or (state and bool(obstacle(nest)))
    return recurs and (chain(nest) is None or bool(nest.results))


def _is_dense(loop: Counted) -> bool:
    """Whether its counter is only ever a whole subscript of an array, and it carries only running totals."""
    counter, *carried = loop.body.block.args
    for use in counter.uses:
        if (access := access_of(use.operation)) is None or table_of(access.memory):
            return False
        if any(counter in index.values() and index != Linear.of(counter) for index in access.indices):
            return False
    users = (value.get_user_of_unique_use() for value in carried)
    return all(user is new.owner for user, new in zip(users, yielded(loop.body.block), strict=True))


def _flatten(loop: Operation, *, asked: bool = False) -> int:
    """Unrolls `loop` and the loops in it; if `asked`, those so marked. Gives the copies of a body."""
    bounds = bounds_of(counters_of(loop)[0]) if isinstance(loop, Counted) else None
    if bounds and (iterations := Evaluation().iterations(cast(Counted, loop))) is not None:
        trips, first, step = iterations[: MAX_COPIES + 1].__len__(), Linear(iterations.start), iterations.step
    elif bounds and bounds.trips is not None and len(bounds.lowers) == 1:
        trips, first, step = bounds.trips, bounds.lowers[0], bounds.step.offset
    else:
        raise TepalError(
            "only a `for` loop of a constant trip count, and with no factor, can be unrolled;"
            " loop to the largest count, and put an `if` around the body",
            loop,
        )
    name, previous, following = counters_of(loop)[0].name_hint, loop.prev_op, cast(Operation, loop.next_op)
    if trips > MAX_COPIES:
        raise TepalError(f"unrolling makes more than {MAX_COPIES:,} copies of this loop's body", loop)
    remark(loop, f"{f'loop {name}' if name else 'the loop'} is unrolled")
    origin, block = loop, following.parent
    unroll(cast(Counted, loop), (first + at * step for at in range(trips)))
    op, inner = previous.next_op if previous else block and block.first_op, Counter[object]()
    pending: list[Operation] = []
    while op and op is not following:
        pending += [op] if isinstance(op, Loop) else nests(op)
        op = op.next_op
    while pending:
        if not asked or marks.number(pending[-1], marks.UNROLL):
            inner[pending[-1].location] += _flatten(pending.pop(), asked=asked)
            if max(inner.values()) > MAX_COPIES:
                raise TepalError(f"unrolling makes more than {MAX_COPIES:,} copies of a body", origin)
        else:
            pending += nests(pending.pop())
    return max([trips, 1, *inner.values()])


def _name(memory: SSAValue) -> str:
    return memory.name_hint or "an array"


def _note_registers(memories: Sequence[SSAValue], at: Operation) -> None:
    for memory in memories:
        remark(
            memory.owner if isinstance(memory.owner, Operation) else at, f"{_name(memory)} is in registers"
        )


def _dissolve_locals(function: FuncOp) -> None:
    """A local array that only loops of moves still index, as those that clear it, needs no memory at all."""
    simplify(function)
    arrays = [op.memref for op in function.walk() if isinstance(op, memref.Allocation)]
    for memory in filter(registers.is_small, arrays):
        users = [use.operation for use in memory.uses]
        moving = [[user, *ancestors(user)][-3] for user in users if fixed_word(user) is None]
        if len(moving) < len(users) and all(_is_short_move(loop) for loop in moving):
            for loop in dict.fromkeys(moving):
                _flatten(loop)
    promote(*filter(registers.is_small, arrays))


def _is_short_move(op: Operation) -> bool:
    return (
        isinstance(op, Counted)
        and _only_moves(op)
        and not has_own_factor(op)
        and bool(_copies(op, MAX_WORDS))
    )
