"""The part of DAPHNE's dialect that a remainder of matrices needs."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    ArrayAttr,
    FloatAttr,
    IntAttr,
    IntegerAttr,
    IntegerType,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    attr_def,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException


@irdl_attr_definition
class MatrixType(ParametrizedAttribute, TypeAttribute):
    """`!daphne.Matrix<3x4xsi64>`"""

    name = "daphne.Matrix"

    shape: ArrayAttr[IntAttr]
    element_type: IntegerType | AnyFloat

    def get_shape(self) -> tuple[int, ...]:
        return tuple(size.data for size in self.shape)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            if len(shape) != 2:
                parser.raise_error(f"a matrix has two sizes, not {len(shape)}")
        return ArrayAttr(map(IntAttr, shape)), element

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_dimension_list(self.get_shape())
            printer.print_string(f"x{self.element_type}")


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "daphne.constant"

    value = attr_def(IntegerAttr | FloatAttr)
    result = result_def()

    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.value.type != self.result.type:
            raise VerifyException(f"the value has type {self.value.type}, but the result {self.result.type}")


@irdl_op_definition
class EwModOp(IRDLOperation):
    """The remainder of each element of `lhs`, by a scalar or by the same element of another matrix."""

    name = "daphne.ewMod"

    lhs = operand_def(MatrixType)
    rhs = operand_def()
    result = result_def(MatrixType)

    traits = traits_def(NoMemoryEffect())

    def verify_(self) -> None:
        matrix = self.result.type
        for type in self.operand_types:
            if isinstance(type, MatrixType):
                sizes = zip(type.get_shape(), matrix.get_shape(), strict=True)
                fits = type.element_type == matrix.element_type
                fits &= all(a == b or DYNAMIC_INDEX in (a, b) for a, b in sizes)
            else:
                fits = type == matrix.element_type
            if not fits:
                raise VerifyException(f"an operand of type {type} does not suit a result of type {matrix}")


DIALECT = Dialect("daphne", [ConstantOp, EwModOp], [MatrixType])
