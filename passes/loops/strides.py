"""Counting a `while` loop whose step is no constant, as in C's `for (i = 0; i < N; i += length)`."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region, SSAValue

from ...ir import marks
from ...ir.dialects import arith, scf
from ...ir.types import INDEX, bit_width
from ..analysis.enumeration import Enumeration
from ..analysis.queries import body_of, defined_in, yielded
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

_ROOM = 32  # bits; the counter stays below this or its own width


def count_strided(function: FuncOp) -> bool:
    """Makes each an `scf.for`, if every run has a step above 0 and a counter that does not wrap."""
    changed = False
    for loop in [op for op in function.walk() if isinstance(op, scf.WhileOp)]:
        if (found := _stride_of(loop)) and _is_safe(loop, *found):
            _count(loop, *found)
            changed = True
    return changed


def _stride_of(loop: scf.WhileOp) -> tuple[int, arith.CmpiOp, SSAValue] | None:
    """Which value counts, the test of it, and its step; if the loop's test does nothing else."""
    before, after = loop.before_region.block, loop.after_region.block
    (condition, *relayed), test = yielded(before), before.first_op
    if not isinstance(test, arith.CmpiOp) or body_of(before) != [test] or relayed != list(before.args):
        return None
    if condition is not test.result or test.mnemonic[1:] not in ("lt", "le") or test.lhs not in relayed:
        return None
    at = relayed.index(test.lhs)
    add = yielded(after)[at].owner
    if not isinstance(add, arith.AddiOp) or after.args[at] not in add.operands or loop.results[at].first_use:
        return None
    step = add.rhs if add.lhs is after.args[at] else add.lhs
    return None if defined_in(step, loop) or defined_in(test.rhs, loop) else (at, test, step)


def _is_safe(loop: scf.WhileOp, at: int, test: arith.CmpiOp, step: SSAValue) -> bool:
    enumeration, limit = Enumeration(), 1 << min(bit_width(step.type), _ROOM) - 1
    starts, ends, steps = (enumeration.seen(value, loop) for value in (loop.operands[at], test.rhs, step))
    if starts is None or ends is None or steps is None:
        return False
    return bool(((starts >= 0) & (ends >= 0) & (steps > 0) & (steps < limit) & (ends < limit - steps)).all())


def _count(loop: scf.WhileOp, at: int, test: arith.CmpiOp, step: SSAValue) -> None:
    emitter, after = Emitter.before(loop), loop.after_region.block
    lower, upper, by = (emitter.resize(v, INDEX, is_signed=True) for v in (loop.operands[at], test.rhs, step))
    upper = emitter.op(arith.AddiOp, upper, int(test.mnemonic.endswith("le")))
    body = Block(arg_types=[INDEX, *loop.result_types])
    new = emitter.insert(scf.ForOp(lower, upper, by, loop.operands, Region(body)))
    new.attributes |= marks.settings_of(loop)
    inner, (counter, *carried) = emitter.inside(body), list[SSAValue](body.args)
    counter.name_hint, carried[at] = (
        after.args[at].name_hint,
        inner.resize(counter, step.type, is_signed=True),
    )
    inner.finish(inner.absorb(after, carried))
    replace(loop, new.results)
