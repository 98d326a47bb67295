"""The `affine` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects import affine as upstream
from xdsl.dialects.affine import YieldOp
from xdsl.dialects.builtin import AffineMapAttr, DenseArrayBase, IndexType, MemRefType, UnitAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ..types import element_type, shape_of
from . import syntax
from .affine_loops import ForOp, IfOp, ParallelOp, split_map, verify_operand_count
from .affine_syntax import InlineMap, parse_map_operands, print_inline, print_map_operands


class MapOp(IRDLOperation):
    """An index computed from the results of a map."""

    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)

    traits = traits_def(Pure())

    def __init__(self, map_operands: Sequence[SSAValue | Operation], affine_map: AffineMapAttr) -> None:
        super().__init__(operands=[map_operands], properties={"map": affine_map}, result_types=[IndexType()])

    def verify_(self) -> None:
        verify_operand_count(self.operands, self.map.data)
        count = len(self.map.data.results)
        if count == 0 or (count > 1 and isinstance(self, ApplyOp)):
            raise VerifyException(f"its map cannot have {count} results")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, map = parser.pos, parser.parse_attribute()
        if not isinstance(map, AffineMapAttr):
            parser.raise_error("expected an affine map", start)
        op = cls(parse_map_operands(parser, map.data), map)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.map)
        print_map_operands(printer, self.map.data, self.operands)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class ApplyOp(MapOp):
    name = "affine.apply"
    mapOperands = var_operand_def(IndexType)


@irdl_op_definition
class MinOp(MapOp):
    name = "affine.min"
    arguments = var_operand_def(IndexType)


@irdl_op_definition
class MaxOp(MapOp):
    name = "affine.max"
    arguments = var_operand_def(IndexType)


class _Access(IRDLOperation):
    """The syntax of loads and stores: `[%value,] %memref[%i + symbol(%n)] : memref-type [, vector-type]`."""

    @classmethod
    def parse(cls, parser: Parser) -> Any:  # xDSL's four classes each name themselves here, not Self
        stored = None
        if cls.has_trait(MemoryWriteEffect):
            stored = parser.parse_unresolved_operand()
            parser.parse_punctuation(",")
        memref, inline = parser.parse_unresolved_operand(), InlineMap(parser)
        map = inline.map(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, inline.parse_expression))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, type = parser.pos, parser.parse_type()
        if not isinstance(type, MemRefType):
            parser.raise_error(f"expected a memref type, not {type}", start)
        moved = parser.parse_type() if parser.parse_optional_punctuation(",") else element_type(type)
        value = [parser.resolve_operand(stored, moved)] if stored else []
        return cls.create(
            operands=[*value, parser.resolve_operand(memref, type), *inline.operands],
            result_types=[] if stored else [moved],
            properties={"map": AffineMapAttr(map)},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        assert isinstance(self, AccessOp)
        printer.print_string(" ")
        printer.print_list(self.operands[: len(self.operands) - len(self.indices)], printer.print_operand)
        with printer.in_square_brackets():
            print_inline(printer, self.map.data, self.indices)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        types: list[Attribute] = [self.memref.type]
        if isinstance(self, VectorLoadOp | VectorStoreOp):
            types.append((self.results or self.operands)[0].type)
        printer.print_list(types, printer.print_attribute)

    def verify_(self) -> None:
        super().verify_()
        assert isinstance(self, AccessOp)
        verify_operand_count(self.indices, self.map.data)
        rank, count = len(shape_of(self.memref.type)), len(self.map.data.results)
        if count != rank:
            raise VerifyException(f"{self.memref.type} takes {rank} indices, not {count}")


class LoadOp(_Access, upstream.LoadOp):
    traits = traits_def(MemoryReadEffect())


class StoreOp(_Access, upstream.StoreOp):
    traits = traits_def(MemoryWriteEffect())


class VectorLoadOp(_Access, upstream.VectorLoadOp):
    traits = traits_def(MemoryReadEffect())


class VectorStoreOp(_Access, upstream.VectorStoreOp):
    traits = traits_def(MemoryWriteEffect())


AccessOp = LoadOp | StoreOp | VectorLoadOp | VectorStoreOp


class _BasisOp(IRDLOperation):
    """Converts between one index and several, as digits. The size of the outermost digit is optional."""

    static_basis = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(Pure())

    def _radices(self, dynamic: Sequence[SSAValue], digits: int) -> syntax.Mixed:
        basis = syntax.join_mixed(self.static_basis, dynamic)
        if digits == 0 or len(basis) not in (digits, digits - 1):
            raise VerifyException(f"a basis of {len(basis)} sizes does not suit {digits} indices")
        if any(isinstance(size, int) and size < 1 for size in basis):
            raise VerifyException("the sizes of the basis must be positive")
        return basis[len(basis) - digits + 1 :]

    @staticmethod
    def _parse_basis(
        parser: Parser,
    ) -> tuple[Attribute, list[SSAValue], dict[str, Attribute], Sequence[Attribute]]:
        static, dynamic = syntax.split_mixed(syntax.parse_mixed(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return static, dynamic, attributes, types

    def _print_basis(self, printer: Printer, dynamic: Sequence[SSAValue]) -> None:
        syntax.print_mixed(printer, syntax.join_mixed(self.static_basis, dynamic))
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)


@irdl_op_definition
class DelinearizeIndexOp(_BasisOp):
    name = "affine.delinearize_index"

    linear_index = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    multi_index = var_result_def(IndexType)

    def radices(self) -> syntax.Mixed:
        """The size of every result but the first."""
        return self._radices(self.dynamic_basis, len(self.multi_index))

    def verify_(self) -> None:
        self.radices()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        index = syntax.parse_index(parser)
        parser.parse_keyword("into")
        static, dynamic, attributes, types = cls._parse_basis(parser)
        properties = {"static_basis": static}
        return cls(
            operands=[index, dynamic], result_types=[types], properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        with printer.delimited(" ", " into "):
            printer.print_operand(self.linear_index)
        self._print_basis(printer, self.dynamic_basis)


@irdl_op_definition
class LinearizeIndexOp(_BasisOp):
    name = "affine.linearize_index"

    multi_index = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    linear_index = result_def(IndexType)
    disjoint = opt_prop_def(UnitAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def radices(self) -> syntax.Mixed:
        """The size of every index but the first."""
        return self._radices(self.dynamic_basis, len(self.multi_index))

    def verify_(self) -> None:
        self.radices()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = UnitAttr() if parser.parse_optional_keyword("disjoint") else None
        indices = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: syntax.parse_index(parser)
        )
        parser.parse_keyword("by")
        static, dynamic, attributes, types = cls._parse_basis(parser)
        properties = {"static_basis": static, "disjoint": disjoint}
        return cls(
            operands=[indices, dynamic], result_types=types, properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        with printer.delimited(" disjoint [" if self.disjoint else " [", "] by "):
            printer.print_list(self.multi_index, printer.print_operand)
        self._print_basis(printer, self.dynamic_basis)


DIALECT = syntax.dialect("affine", globals())
