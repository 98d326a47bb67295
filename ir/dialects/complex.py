"""The part of the `complex` dialect that tepal reads."""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import ComplexType, IntegerType
from xdsl.dialects.complex import (
    AbsOp,
    AddOp,
    ConjOp,
    ConstantOp,
    CreateOp,
    DivOp,
    EqualOp,
    ExpOp,
    ImOp,
    MulOp,
    NegOp,
    NotEqualOp,
    ReOp,
    SubOp,
)
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from . import syntax
from .arith import STRICT, FastMathFlagsAttr


@irdl_op_definition
class PowiOp(IRDLOperation):
    name = "complex.powi"
    T: ClassVar = VarConstraint("T", base(ComplexType))

    lhs = operand_def(T)
    rhs = operand_def(IntegerType)
    result = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)

    traits = traits_def(Pure())
    assembly_format = "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result) `,` type($rhs)"


DIALECT = syntax.dialect("complex", globals())
