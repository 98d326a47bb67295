"""The `cf` dialect."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I32, DenseArrayBase, i1
from xdsl.dialects.cf import AssertOp, BranchOp, SwitchOp
from xdsl.ir import Block, Dialect, Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    successor_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsTerminator


@irdl_op_definition
class ConditionalBranchOp(IRDLOperation):
    """xDSL's has no weights."""

    name = "cf.cond_br"

    cond = operand_def(i1)
    then_arguments = var_operand_def()
    else_arguments = var_operand_def()
    branch_weights = opt_prop_def(DenseArrayBase[I32])
    then_block = successor_def()
    else_block = successor_def()

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(IsTerminator())

    assembly_format = """
    $cond (`weights` `(` $branch_weights^ `)`)? `,`
    $then_block (`(` $then_arguments^ `:` type($then_arguments) `)`)? `,`
    $else_block (`(` $else_arguments^ `:` type($else_arguments) `)`)?
    attr-dict
    """


def edges(op: Operation) -> list[tuple[Block, Sequence[SSAValue]]]:
    """Each block that `op` may branch to, with the values it passes. A switch gives its default first."""
    if isinstance(op, BranchOp):
        return [(op.successor, op.arguments)]
    if isinstance(op, ConditionalBranchOp):
        return [(op.then_block, op.then_arguments), (op.else_block, op.else_arguments)]
    if isinstance(op, SwitchOp):
        return [(op.default_block, op.default_operands), *zip(op.case_blocks, op.case_operand, strict=True)]
    return []


DIALECT = Dialect("cf", [AssertOp, BranchOp, ConditionalBranchOp, SwitchOp])
