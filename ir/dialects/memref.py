"""The `memref` dialect: xDSL's ops, with those replaced that lack their usual syntax."""

from __future__ import annotations

from typing import ClassVar, Self

from xdsl.dialects import memref as upstream
from xdsl.dialects.builtin import (
    AnyDenseElement,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    SymbolNameConstraint,
    TensorType,
    UnitAttr,
)
from xdsl.dialects.memref import (
    AllocaOp,
    AllocaScopeOp,
    AllocaScopeReturnOp,
    AllocOp,
    AssumeAlignmentOp,
    CollapseShapeOp,
    DeallocOp,
    DimOp,
    ExpandShapeOp,
    ExtractStridedMetaDataOp,
    GetGlobalOp,
    LoadOp,
    ReinterpretCastOp,
    StoreOp,
    SubviewOp,
)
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
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, NoMemoryEffect, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..constants import parse_resource_name, print_dense
from ..errors import TepalError
from ..reductions import KINDS, kind_attribute, parse_kind, verify_kind
from ..types import element_type, shape_of
from . import syntax

Allocation = AllocOp | AllocaOp


def _verify_compatible(a: Attribute, b: Attribute) -> None:
    sizes, others = shape_of(a), shape_of(b)
    clash = any(None not in pair and pair[0] != pair[1] for pair in zip(sizes, others, strict=False))
    if clash or len(sizes) != len(others) or element_type(a) != element_type(b):
        raise VerifyException(f"{a} and {b} differ in shape or element type")


class _Cast(IRDLOperation):
    source = operand_def(MemRefType)
    dest = result_def(MemRefType)

    traits = traits_def(NoMemoryEffect())
    assembly_format = "$source attr-dict `:` type($source) `to` type($dest)"

    def verify_(self) -> None:
        _verify_compatible(self.source.type, self.dest.type)


@irdl_op_definition
class CastOp(_Cast):
    name = "memref.cast"


@irdl_op_definition
class MemorySpaceCastOp(_Cast):
    name = "memref.memory_space_cast"


@irdl_op_definition
class CopyOp(IRDLOperation):
    name = "memref.copy"

    source = operand_def(MemRefType)
    destination = operand_def(MemRefType)

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = "$source `,` $destination attr-dict `:` type($source) `to` type($destination)"

    def __init__(self, source: SSAValue | Operation, destination: SSAValue | Operation) -> None:
        super().__init__(operands=[source, destination])

    def verify_(self) -> None:
        _verify_compatible(self.source.type, self.destination.type)


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    """The elements of `source` in row-major order, with the sizes that the array `shape` holds."""

    name = "memref.reshape"
    T: ClassVar = VarConstraint("T", AnyAttr())

    source = operand_def(MemRefType.constr(T))
    shape = operand_def(MemRefType)
    result = result_def(MemRefType.constr(T))

    traits = traits_def(MemoryReadEffect())
    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if shape_of(self.shape.type) != (len(shape_of(self.result.type)),):
            raise VerifyException("the shape must hold one size for each dimension of the result")


@irdl_op_definition
class RankOp(IRDLOperation):
    name = "memref.rank"

    source = operand_def(MemRefType)
    rank = result_def(IndexType)

    traits = traits_def(NoMemoryEffect())
    assembly_format = "$source attr-dict `:` type($source)"


class AtomicRMWOp(upstream.AtomicRMWOp):
    """Combines `value` into an element, and gives what the element held before."""

    @property
    def kind_name(self) -> str:
        """A key of `reductions.COMBINERS`."""
        return KINDS[self.kind.value.data]

    def verify_(self) -> None:
        super().verify_()
        verify_kind(self.kind, self.value.type)
        if len(self.indices) != len(shape_of(self.memref.type)):
            raise VerifyException("expected an index for each dimension")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind, value = parse_kind(parser), parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        memref = parser.parse_unresolved_operand()
        indices = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: syntax.parse_index(parser)
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, type = parser.pos, parser.parse_function_type()
        return cls.create(
            operands=[*parser.resolve_operands([value, memref], type.inputs.data, start), *indices],
            result_types=type.outputs.data,
            properties={"kind": kind_attribute(kind)},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind_name} ")
        printer.print_list([self.value, self.memref], printer.print_operand)
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_operand)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_function_type([self.value.type, self.memref.type], self.result_types)


@irdl_op_definition
class GlobalOp(IRDLOperation):
    """`initial_value` is dense data, a unit attribute for `uninitialized`, or absent for a declaration.

    The front end turns `dense_resource` data into dense data.
    """

    name = "memref.global"

    sym_name = prop_def(SymbolNameConstraint())
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(MemRefType)
    initial_value = opt_prop_def(UnitAttr | DenseIntOrFPElementsAttr)
    constant = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntegerAttr)

    traits = traits_def(SymbolOpInterface())

    @classmethod
    def get(
        cls,
        sym_name: StringAttr,
        sym_type: Attribute,
        initial_value: Attribute | None,
        sym_visibility: StringAttr | None = StringAttr("private"),  # noqa: B008 (attributes are immutable)
        constant: UnitAttr | None = None,
    ) -> Self:
        names = ("sym_name", "type", "initial_value", "sym_visibility", "constant")
        values = (sym_name, sym_type, initial_value, sym_visibility, constant)
        return cls(properties=dict(zip(names, values, strict=True)))

    def verify_(self) -> None:
        if None in shape_of(self.type):
            raise VerifyException("a global cannot have a `?` size")
        data = self.initial_value
        if isa(data, DenseIntOrFPElementsAttr):
            _verify_compatible(self.type, MemRefType(data.get_element_type(), data.get_shape()))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        visibility = parser.parse_optional_str_literal()
        constant = UnitAttr() if parser.parse_optional_keyword("constant") else None
        name = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        start, type = parser.pos, parser.parse_type()
        if not isa(type, MemRefType) or None in shape_of(type):
            parser.raise_error(f"expected a memref type with fixed sizes, not {type}", start)
        value = _parse_contents(parser, type) if parser.parse_optional_punctuation("=") else None
        op = cls.get(name, type, value, StringAttr(visibility) if visibility else None, constant)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        if self.sym_visibility:
            printer.print_string(" ")
            printer.print_attribute(self.sym_visibility)
        printer.print_string(" constant " if self.constant else " ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
        if isinstance(self.initial_value, UnitAttr):
            printer.print_string(" = uninitialized")
        elif self.initial_value is not None:
            printer.print_string(" = ")
            print_dense(printer, self.initial_value)
        alignment = {} if self.alignment is None else {"alignment": self.alignment}
        printer.print_op_attributes({**alignment, **self.attributes})


def slices_of(op: SubviewOp | ReinterpretCastOp) -> list[syntax.Mixed]:
    """Its offsets, its sizes and its strides."""
    lists = (op.static_offsets, op.offsets), (op.static_sizes, op.sizes), (op.static_strides, op.strides)
    return [syntax.join_mixed(*each) for each in lists]


def kept_dimensions(op: SubviewOp) -> list[int]:
    """The dimensions of its source that a subview's result has. Those it drops have size 1."""
    sizes, wanted = op.static_sizes.get_values(), op.result.type.get_shape()
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(wanted) and size == wanted[len(kept)]:
            kept.append(axis)
        elif size != 1:
            raise TepalError(f"the sizes of this subview do not give a {op.result.type}", op)
    counts = {len(sizes), len(op.static_offsets), len(op.static_strides), len(shape_of(op.source.type))}
    if len(kept) < len(wanted) or len(counts) > 1:
        raise TepalError(
            f"a subview needs an offset, a size and a stride for each dimension of {op.source.type}", op
        )
    return kept


def _parse_contents(parser: Parser, type: MemRefType) -> Attribute:
    if parser.parse_optional_keyword("uninitialized"):
        return UnitAttr()
    tensor = TensorType(type.element_type, type.get_shape())
    if parser.parse_optional_keyword("dense_resource"):
        with parser.in_angle_brackets():
            return DenseResourceAttr.from_params(parse_resource_name(parser), tensor)
    if not isa(tensor, TensorType[AnyDenseElement]):
        parser.raise_error(f"dense data holds numbers, not {type.element_type}")
    parser.parse_keyword("dense")
    return DenseIntOrFPElementsAttr.parse_with_type(parser, tensor)


DIALECT = syntax.dialect("memref", globals())
