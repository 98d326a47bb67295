"""The `cf` dialect."""

from collections.abc import Sequence

from xdsl.dialects.cf import AssertOp, BranchOp, ConditionalBranchOp, SwitchOp
from xdsl.ir import Block, Dialect, Operation, SSAValue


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
