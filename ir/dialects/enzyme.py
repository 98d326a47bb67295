"""The checkpointing op of Enzyme's dialect."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects.arith import signlessIntegerLike
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import IRDLOperation, VarConstraint, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.traits import Pure


@irdl_op_definition
class BinomialProgressOp(IRDLOperation):
    """How far Revolve checkpointing advances with `num_steps` steps left and `budget` checkpoints.

    It prints in generic syntax, which tools without Enzyme can read.
    """

    name = "enzyme.binomial_progress"
    T: ClassVar = VarConstraint("T", signlessIntegerLike)

    num_steps = operand_def(T)
    budget = operand_def(T)
    result = result_def(T)

    traits = traits_def(Pure())

    def __init__(self, num_steps: SSAValue, budget: SSAValue) -> None:
        super().__init__(operands=[num_steps, budget], result_types=[num_steps.type])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls(*parser.resolve_operands(operands, [parser.parse_type()] * 2, start))
        op.attributes |= attributes
        return op


DIALECT = Dialect("enzyme", [BinomialProgressOp])
