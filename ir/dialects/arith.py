"""The `arith` dialect: xDSL's ops, with those replaced that lack vectors, flags or purity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.arith import (
    CMPF_COMPARISON_OPERATIONS,
    CMPI_COMPARISON_OPERATIONS,
    AddfOp,
    AddiOp,
    AddUIExtendedOp,
    AndIOp,
    BitcastOp,
    CeilDivSIOp,
    CeilDivUIOp,
    ConstantOp,
    DivfOp,
    FastMathFlagsAttr,
    FloatingPointLikeBinaryOperation,
    FloorDivSIOp,
    IntegerOverflowAttr,
    MaximumfOp,
    MaxnumfOp,
    MaxSIOp,
    MaxUIOp,
    MinimumfOp,
    MinnumfOp,
    MinSIOp,
    MinUIOp,
    MulfOp,
    MuliOp,
    MulSIExtendedOp,
    MulUIExtendedOp,
    NegfOp,
    OrIOp,
    RemSIOp,
    ShLIOp,
    SignlessIntegerBinaryOperation,
    SubfOp,
    SubiOp,
    XOrIOp,
    boolLike,
    floatingPointLike,
    signlessIntegerLike,
)
from xdsl.dialects.builtin import IndexType, IntegerAttr, UnitAttr, i1, i64
from xdsl.dialects.utils import FastMathFlag as FastMathFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ..types import bit_width, element_type, is_float, is_integer, shape_of, with_element
from . import syntax

STRICT = FastMathFlagsAttr("none")


class _MayBeExact(SignlessIntegerBinaryOperation):
    isExact = opt_prop_def(UnitAttr)
    traits = traits_def(NoMemoryEffect())
    assembly_format = "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)"


@irdl_op_definition
class DivSIOp(_MayBeExact):
    name = "arith.divsi"


@irdl_op_definition
class DivUIOp(_MayBeExact):
    name = "arith.divui"


@irdl_op_definition
class ShRSIOp(_MayBeExact):
    name = "arith.shrsi"


@irdl_op_definition
class ShRUIOp(_MayBeExact):
    name = "arith.shrui"


@irdl_op_definition
class RemUIOp(SignlessIntegerBinaryOperation):
    name = "arith.remui"
    traits = traits_def(NoMemoryEffect())


@irdl_op_definition
class RemfOp(FloatingPointLikeBinaryOperation):
    name = "arith.remf"
    traits = traits_def(Pure())


class _Comparison(IRDLOperation):
    PREDICATES: ClassVar[Sequence[str]]

    predicate = prop_def(IntegerAttr)
    result = result_def(boolLike)

    traits = traits_def(Pure())

    def __init__(
        self,
        lhs: SSAValue | Operation,
        rhs: SSAValue | Operation,
        arg: int | str,
        fastmath: Attribute | None = None,
    ) -> None:
        predicate = IntegerAttr(self.PREDICATES.index(arg) if isinstance(arg, str) else arg, i64)
        super().__init__(
            operands=[lhs, rhs],
            result_types=[with_element(SSAValue.get(lhs).type, i1)],
            properties={"predicate": predicate, "fastmath": fastmath},
        )

    @property
    def mnemonic(self) -> str:
        """The predicate as it is written, such as "slt"."""
        return self.PREDICATES[self.predicate.value.data]

    def verify_(self) -> None:
        if not 0 <= self.predicate.value.data < len(self.PREDICATES):
            raise VerifyException(f"{self.predicate.value.data} is not a predicate")
        if self.result.type != with_element(self.operands[0].type, i1):
            raise VerifyException("the result must have the shape of the operands")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, predicate = parser.pos, parser.parse_optional_identifier_or_str_literal()
        if predicate is None or predicate not in cls.PREDICATES:
            parser.raise_error(f"expected a predicate: one of {', '.join(cls.PREDICATES)}", start)
        parser.parse_punctuation(",")
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        flags = (
            FastMathFlagsAttr.parse_parameter(parser) if parser.parse_optional_keyword("fastmath") else None
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        lhs, rhs = parser.resolve_operands(operands, [parser.parse_type()] * 2, start)
        op = cls(lhs, rhs, predicate, FastMathFlagsAttr(flags) if flags else None)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.mnemonic}, ")
        printer.print_list(self.operands, printer.print_operand)
        if isinstance(self, CmpfOp) and self.fastmath != STRICT:
            printer.print_string(" fastmath")
            self.fastmath.print_parameter(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.operands[0].type)


@irdl_op_definition
class CmpiOp(_Comparison):
    name = "arith.cmpi"
    PREDICATES: ClassVar[Sequence[str]] = CMPI_COMPARISON_OPERATIONS
    T: ClassVar = VarConstraint("T", signlessIntegerLike)

    lhs = operand_def(T)
    rhs = operand_def(T)


@irdl_op_definition
class CmpfOp(_Comparison):
    name = "arith.cmpf"
    PREDICATES: ClassVar[Sequence[str]] = CMPF_COMPARISON_OPERATIONS
    T: ClassVar = VarConstraint("T", floatingPointLike)

    lhs = operand_def(T)
    rhs = operand_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "arith.select"
    T: ClassVar = VarConstraint("T", AnyAttr())

    cond = operand_def(boolLike)
    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)

    traits = traits_def(Pure())

    def __init__(
        self, cond: SSAValue | Operation, lhs: SSAValue | Operation, rhs: SSAValue | Operation
    ) -> None:
        super().__init__(operands=[cond, lhs, rhs], result_types=[SSAValue.get(lhs).type])

    def verify_(self) -> None:
        if self.cond.type not in (i1, with_element(self.result.type, i1)):
            raise VerifyException("the condition must be i1, or have the shape of the result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        *condition, type = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        op = cls(*parser.resolve_operands(operands, [*(condition or [i1]), type, type], start))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        types = [self.result.type] if self.cond.type == i1 else [self.cond.type, self.result.type]
        printer.print_list(types, printer.print_attribute)


def _kind(type: Attribute) -> str:
    if is_integer(type):
        return "index" if type == IndexType() else "integer"
    return "float" if is_float(type) else ""


# What each cast converts, and the sign of its change in width where that is fixed.
_CASTS = {
    **dict.fromkeys(("extsi", "extui"), (["integer to integer"], 1)),
    **dict.fromkeys(("index_cast", "index_castui"), (["integer to index", "index to integer"], 0)),
    **dict.fromkeys(("sitofp", "uitofp"), (["integer to float"], 0)),
    **dict.fromkeys(("fptosi", "fptoui"), (["float to integer"], 0)),
    "trunci": (["integer to integer"], -1),
    "extf": (["float to float"], 1),
    "truncf": (["float to float"], -1),
}


class _Cast(IRDLOperation):
    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        source, target = element_type(self.input.type), element_type(self.result.type)
        kinds, growth = _CASTS[self.name.removeprefix("arith.")]
        if (
            shape_of(self.input.type) != shape_of(self.result.type)
            or f"{_kind(source)} to {_kind(target)}" not in kinds
            or (growth and growth * (bit_width(target) - bit_width(source)) <= 0)
        ):
            raise VerifyException(f"it cannot convert {self.input.type} to {self.result.type}")


@irdl_op_definition
class ExtSIOp(_Cast):
    name = "arith.extsi"


@irdl_op_definition
class ExtUIOp(_Cast):
    name = "arith.extui"


@irdl_op_definition
class TruncIOp(_Cast):
    name = "arith.trunci"

    overflow_flags = prop_def(
        IntegerOverflowAttr, default_value=IntegerOverflowAttr("none"), prop_name="overflowFlags"
    )
    assembly_format = "$input (`overflow` `` $overflowFlags^)? attr-dict `:` type($input) `to` type($result)"


@irdl_op_definition
class ExtFOp(_Cast):
    name = "arith.extf"

    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    assembly_format = "$input (`fastmath` `` $fastmath^)? attr-dict `:` type($input) `to` type($result)"


@irdl_op_definition
class TruncFOp(_Cast):
    name = "arith.truncf"

    fastmath = prop_def(FastMathFlagsAttr, default_value=STRICT)
    assembly_format = ExtFOp.assembly_format

    def verify_(self) -> None:
        super().verify_()
        mode = self.attributes.get("roundingmode")
        if isinstance(mode, IntegerAttr) and mode.value.data != 0:
            raise VerifyException("the only rounding mode supported is to_nearest_even")


@irdl_op_definition
class IndexCastOp(_Cast):
    name = "arith.index_cast"


@irdl_op_definition
class IndexCastUIOp(_Cast):
    name = "arith.index_castui"


@irdl_op_definition
class SIToFPOp(_Cast):
    name = "arith.sitofp"


@irdl_op_definition
class UIToFPOp(_Cast):
    name = "arith.uitofp"


@irdl_op_definition
class FPToSIOp(_Cast):
    name = "arith.fptosi"


@irdl_op_definition
class FPToUIOp(_Cast):
    name = "arith.fptoui"


DIALECT = syntax.dialect("arith", globals(), FastMathFlagsAttr, IntegerOverflowAttr)
