"""From the blocks and variables that the translation makes to loops, conditions and values."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.constants import integer_of
from ...ir.dialects import arith, cf, memref, scf
from ...ir.types import shape_of
from ...passes.analysis.effects import is_speculatable
from ...passes.analysis.queries import blocks_of, body_of
from ...passes.normalise.affine_rules import legalise
from ...passes.normalise.control.raise_loops import raise_counted
from ...passes.normalise.control.structure import structure
from ...passes.rewriting.edits import replace
from ...passes.rewriting.emit import Emitter
from ...passes.simplify.promote_scalars import promote
from ..names import give_name


def tidy(function: FuncOp, choices: Sequence[Operation]) -> None:
    """Nothing is simplified, so that the reference run is of the source as it was written."""
    structure(function)
    scalars = [
        x.memref for x in function.walk() if isinstance(x, memref.Allocation) and not shape_of(x.memref.type)
    ]
    promote(*(each for each in scalars if not _drop_if_unread(each)))
    for op in choices:
        if op.parent and function.is_ancestor(op):
            _flatten(op)
    for op in list(function.walk()):
        if isinstance(op, cf.AssertOp) and integer_of(op.arg):
            Rewriter.erase_op(op)
    for loop in [op for op in function.walk() if isinstance(op, scf.WhileOp)]:
        # With an assertion in its test it would get an iteration more, which the hardware does not need.
        if not any(isinstance(op, cf.AssertOp) for op in loop.before_region.walk()):
            raise_counted(loop)
    for op in list(function.walk(reverse=True)):
        if is_speculatable(op) and not any(result.first_use for result in op.results):
            Rewriter.erase_op(op)
        elif isinstance(op, scf.ForOp):
            _name_by_label(op)
    legalise(function)


def _drop_if_unread(variable: SSAValue) -> bool:
    users = [use.operation for use in variable.uses]
    if any(op.results for op in users):
        return False
    for op in (*users, variable.owner):
        assert isinstance(op, Operation)
        Rewriter.erase_op(op)
    return True


def _flatten(choice: Operation) -> None:
    """`a && b` and `c ? a : b` become logic, where both arms only compute."""
    blocks = blocks_of(choice)
    if not all(is_speculatable(op) for block in blocks for op in body_of(block)):
        return
    emitter, condition = Emitter.before(choice), choice.operands[0]

    def either(chosen: SSAValue, otherwise: SSAValue) -> SSAValue:
        if chosen.type == i1 and integer_of(otherwise) == 0:
            return emitter.op(arith.AndIOp, condition, chosen)
        if chosen.type == i1 and integer_of(chosen):
            return emitter.op(arith.OrIOp, condition, otherwise)
        return emitter.select(condition, chosen, otherwise)

    replace(
        choice, [either(*pair) for pair in zip(*[emitter.absorb(block) for block in blocks], strict=True)]
    )


def _name_by_label(loop: scf.ForOp) -> None:
    """Reports name a loop after its counter. The settings then know it by its variable too."""
    counter = loop.body.block.args[0]
    if isinstance(label := loop.attributes.get(marks.LABEL), StringAttr):
        marks.mark(loop, marks.LABEL, f"{label.data} {counter.name_hint or ''}".strip())
        counter.name_hint = None
        give_name(counter, label.data)
