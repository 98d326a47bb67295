"""Constant attributes, to and from bit patterns, exactly: NaN payloads and signed zeros included."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from math import prod
from typing import cast

from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    FloatData,
    IndexType,
    IntegerAttr,
    IntegerType,
    VectorType,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from .types import (
    FLOAT_FORMATS,
    bit_width,
    element_type,
    is_float,
    is_integer,
    is_unsigned,
    signed,
    vector_shape,
)

MAX_DENSE_WIDTH = 64  # xDSL packs dense integers into machine words
_LONGEST_LIST = 100  # longer data prints in hexadecimal, as in MLIR


def constant_bits(attribute: Attribute) -> int:
    """The bit pattern of an integer or float constant, as an unsigned number."""
    if isa(attribute, FloatAttr):
        return FLOAT_FORMATS[attribute.type].to_bits(attribute.value.data)
    assert isa(attribute, IntegerAttr), attribute
    return attribute.value.data & (1 << bit_width(attribute.type)) - 1


def constant_from_bits(bits: int, type: Attribute) -> IntegerAttr | FloatAttr:
    """The inverse of `constant_bits`."""
    if isa(type, IntegerType | IndexType):
        return IntegerAttr(bits if is_unsigned(type) else signed(bits, bit_width(type)), type)
    return FloatAttr.new([FloatData(FLOAT_FORMATS[type].from_bits(bits)), type])


def part_type(type: Attribute) -> Attribute:
    """The type of each half of a complex number; any other type is its own part."""
    return type.element_type if isa(type, ComplexType) else type


def _storage_bytes(part: Attribute) -> int:
    return 1 << ((bit_width(part) - 1) // 8).bit_length()


def dense_bits(dense: DenseIntOrFPElementsAttr) -> list[int]:
    """The bit pattern of each element, in row-major order. A complex element gives two."""
    part = part_type(dense.get_element_type())
    mask = (1 << bit_width(part)) - 1
    words = struct.iter_unpack({1: "<B", 2: "<H", 4: "<I", 8: "<Q"}[_storage_bytes(part)], dense.data.data)
    return [word & mask for (word,) in words]


def pack_bits(patterns: Iterable[int], part: Attribute) -> bytes:
    """Bit patterns as xDSL stores them: in whole words, signed integers extended."""
    size, width = _storage_bytes(part), bit_width(part)
    if is_unsigned(part):
        return b"".join(bits.to_bytes(size, "little") for bits in patterns)
    return b"".join(signed(bits, width).to_bytes(size, "little", signed=True) for bits in patterns)


def dense_from_bytes(type: Attribute, data: bytes) -> DenseIntOrFPElementsAttr:
    return DenseIntOrFPElementsAttr.new([type, BytesAttr(data)])


def parse_resource_name(parser: AttrParser) -> str:
    return parser.expect(parser.parse_optional_identifier_or_str_literal, "expected the name of a resource")


def print_dense(printer: Printer, dense: DenseIntOrFPElementsAttr) -> None:
    """`dense<...>`, without the type."""
    element, data, count = dense.get_element_type(), dense.data.data, len(dense)
    part = part_type(element)

    def print_part(bits: int) -> None:
        constant_from_bits(bits, part).print_without_type(printer)

    def print_nested(patterns: Sequence[int], shape: Sequence[int]) -> None:
        if shape:
            size = len(patterns) // shape[0]
            with printer.in_square_brackets():
                rows = range(0, len(patterns), size)
                printer.print_list(rows, lambda at: print_nested(patterns[at : at + size], shape[1:]))
        else:
            with printer.delimited(*(("", "") if part == element else ("(", ")"))):
                printer.print_list(patterns, print_part)

    with printer.delimited("dense<", ">"):
        if count == 0:
            return
        if data == (first := data[: len(data) // count]) * count:
            print_nested(dense_bits(dense_from_bytes(dense.type, first)), ())
        elif count > _LONGEST_LIST and (is_float(part) or bit_width(part) == 8 * _storage_bytes(part)):
            printer.print_string(f'"0x{data.hex().upper()}"')
        else:
            print_nested(dense_bits(dense), dense.get_shape())


def constant_of(value: SSAValue) -> Attribute | None:
    op = value.owner
    return op.value if isinstance(op, ConstantOp) else None


def integer_of(value: SSAValue) -> int | None:
    """A constant integer, read as signed."""
    attribute = constant_of(value)
    return signed(attribute.value.data, bit_width(value.type)) if isinstance(attribute, IntegerAttr) else None


def literal(number: float, kind: Attribute) -> Attribute:
    """`number` as a scalar constant, wrapped to the type's width, or as a splat."""
    if isinstance(kind, VectorType):
        element = element_type(kind)
        data = pack_bits([constant_bits(literal(number, element))], element)
        return dense_from_bytes(kind, data * prod(vector_shape(kind)))
    if is_integer(kind):
        return constant_from_bits(int(number), kind)
    return FloatAttr(float(number), cast(AnyFloat, kind))
