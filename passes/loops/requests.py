"""Unrolling the loops, and making registers of the arrays, whose author asks for that."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...ir import marks
from ...ir.errors import TepalError
from ..analysis.evaluation import table_of
from ..analysis.queries import Loop, accesses_in, ancestors, body_of, by_memory, dimensions_of, settings_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.unroll import unroll
from ..simplify.promote_scalars import MAX_WORDS
from ..simplify.raise_affine import RaiseToAffine
from . import registers
from .ordering import factor_at
from .short_loops import outermost


@dataclass(frozen=True)
class UnrollAsAsked(NormalFormPass):
    """Honours `tepal.unroll = 1` and `tepal.storage = "registers"`, whatever they cost.

    The copies of a body count against the factor of their nest.
    """

    name = "unroll-as-asked"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        if self._unroll(function) | _hold(function):
            RaiseToAffine().run(function)

    def _unroll(self, function: FuncOp) -> bool:
        copies: Counter[Operation] = Counter()
        for loop in [
            op for op in function.walk() if _is_asked(op) and not any(map(_is_asked, ancestors(op)))
        ]:
            root = outermost(loop)
            copies[root] = max(copies[root], unroll(loop, _is_asked))
        for root, count in copies.items():
            if root.parent:
                marks.mark(root, marks.NEST_FACTOR, max(factor_at(root, self.factor) // count, 1))
        return bool(copies)


def _is_asked(op: Operation) -> bool:
    return isinstance(op, Loop) and bool(marks.number(op, marks.UNROLL))


def _hold(function: FuncOp) -> bool:
    """An array is in registers from the first op of the function that uses it to the last."""
    asked = StringAttr(marks.REGISTERS)
    memories = [m for m in by_memory(accesses_in(function)) if settings_of(m).get(marks.STORAGE) == asked]
    for memory in memories:
        accesses = by_memory(accesses_in(function))[memory]
        name, words = memory.name_hint or "this array", prod(dimensions_of(memory))
        if words > (most := registers.MAX_ENTRIES if table_of(memory) else MAX_WORDS):
            message = f"{name} has {words} words, and at most {most} can be registers; put it in LUT RAM"
            raise TepalError(message, accesses[0].op)
        if not registers.can_hold(accesses):
            message = (
                f"a parallel loop with a factor cannot write {name} in registers; unroll the loop instead"
            )
            raise TepalError(message, next(access.op for access in accesses if access.writes))
        ops = body_of(function.body.block)
        first, last = (
            next(at for at, op in enumerate(ops) if op.is_ancestor(accesses[i].op)) for i in (0, -1)
        )
        ops = ops[first : last + 1]
        registers.hold(ops, [memory], [] if registers.is_read_beyond(memory, ops) else [memory])
    return bool(memories)
