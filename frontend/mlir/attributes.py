"""xDSL's parser, extended for attributes and types: exact constants, resources, locations and limits."""

from __future__ import annotations

import re
from collections.abc import Generator
from contextlib import contextmanager, suppress
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyDenseElement,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    LocationAttr,
    RankedStructure,
    UnknownLoc,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.ir.affine import AffineMap, AffineSet
from xdsl.parser import Parser, ParserState
from xdsl.utils.exceptions import ParseError
from xdsl.utils.hints import isa
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, StringLiteral
from xdsl.utils.mlir_lexer import MLIRTokenKind as Token

from ...ir.constants import (
    MAX_DENSE_WIDTH,
    constant_from_bits,
    dense_from_bytes,
    pack_bits,
    parse_resource_name,
    part_type,
)
from ...ir.dialects.affine_syntax import ExpressionParser
from ...ir.limits import (
    MAX_INTEGER_WIDTH,
    MAX_LITERAL_LENGTH,
    MAX_MEMORY_WORDS,
    MAX_NESTING,
    MAX_RANK,
    MAX_SOURCE_BYTES,
)
from ...ir.types import FLOAT_FORMATS, bit_width, is_float, is_integer, is_unsigned

_Number = tuple[int | float, bool]  # a literal's value, and whether it is written in hexadecimal
_BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_MARKS = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*|->|<=|[][(){}<>,\n"]')


class LimitError(ParseError):
    """The text is past a limit that holds even for what tepal ignores."""


class _Lexer(MLIRLexer):
    # xDSL's pattern backtracks, for a time exponential in the length of a string that is never closed.
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def lex(self) -> MLIRToken:
        try:
            token = super().lex()
        except ParseError as error:
            found = error.span.text
            if error.msg.startswith("Unexpected character"):
                raise ParseError(error.span, f"unexpected character {found!a}") from None
            if error.msg.startswith("Expected suffix"):
                raise ParseError(error.span, f"expected a name after '{found}'") from None
            raise
        if token.kind is Token.INTEGER_LIT and token.span.len > MAX_LITERAL_LENGTH:
            raise ParseError(token.span, f"this number has more than {MAX_LITERAL_LENGTH:,} digits")
        return token

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        """MLIR prints text that is not ASCII as escapes, which xDSL would take for binary data."""
        token = super()._lex_string_literal(start_pos)
        if token.kind is Token.BYTES_LIT and isinstance(token.span, StringLiteral):
            with suppress(UnicodeDecodeError):
                token.span.bytes_contents.decode()
                token.kind = Token.STRING_LIT
        return token


class AttributeParser(Parser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, "", name)
        self._resume_from(ParserState(_Lexer(Input(text, name))))
        self._depth = self._deepest = 0
        self._expanded = 0  # the characters that aliases and splats have stood for
        self._alias_costs: dict[str, tuple[int, int]] = {}  # the length and depth of each, written out
        self._blobs: dict[str, str] = {}

    @contextmanager
    def nested(self, levels: int = 1) -> Generator[None]:
        self._depth += levels
        self._deepest = max(self._deepest, self._depth)
        if self._depth > MAX_NESTING:
            raise LimitError(self._current_token.span, f"this is nested more than {MAX_NESTING} deep")
        yield
        self._depth -= levels

    def _expand(self, size: int) -> None:
        self._expanded += size
        if self._expanded > 4 * MAX_SOURCE_BYTES:
            message = f"aliases and repeated constants expand to more than {MAX_SOURCE_BYTES >> 18} MiB"
            raise LimitError(self._current_token.span, message)

    @contextmanager
    def alias(self, name: str) -> Generator[None]:
        """Measures the definition of an alias."""
        start, expanded, self._deepest = self.pos, self._expanded, 0
        yield
        self._alias_costs[name] = (self.pos - start + self._expanded - expanded, self._deepest)

    def use_alias(self) -> None:
        """Counts the next token towards the limits, if it is an alias."""
        if cost := self._alias_costs.get(self._current_token.text):
            with self.nested(cost[1]):
                self._expand(cost[0])

    def parse_optional_type(self) -> TypeAttribute | None:
        self.use_alias()
        with self.nested():
            return super().parse_optional_type()

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        """Checks the width at once: xDSL works out the range of a type for any constant that has it."""
        name = self._current_token.text
        integer = re.match(r"[su]?i(\d{1,20})", name)
        if integer and not 0 < int(integer[1]) <= MAX_INTEGER_WIDTH:
            reason = f"integers have 1 to {MAX_INTEGER_WIDTH} bits"
            self.raise_error(f"the type {integer[0]} is not supported: {reason}")
        return super()._parse_optional_integer_or_float_type()

    def parse_optional_attribute(self) -> Attribute | None:
        self.use_alias()
        with self.nested():
            return self.parse_optional_location() or super().parse_optional_attribute()

    def parse_affine_map(self) -> AffineMap:
        return ExpressionParser(self).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return ExpressionParser(self).parse_affine_set()

    def parse_optional_location(self) -> LocationAttr | None:
        """Skips the location: messages point into the file that tepal was given."""
        if not self.parse_optional_keyword("loc"):
            return None
        start = self.pos + 1
        self.parse_punctuation("(")
        if (end := end_of(self.lexer.input.content, start, ")")) is None:
            self.raise_error("this location is never closed", start)
        self._resume_from(end + 1)
        return UnknownLoc()

    def parse_optional_builtin_int_or_float_attr(self) -> IntegerAttr | FloatAttr | None:
        """Keeps every bit of a NaN."""
        start, literal = self.pos, self._current_token.text
        attribute = super().parse_optional_builtin_int_or_float_attr()
        if isa(attribute, FloatAttr) and not is_float(attribute.type):
            formats = ", ".join(map(str, FLOAT_FORMATS))
            self.raise_error(f"the type {attribute.type} is not supported: floats are {formats}", start)
        if isa(attribute, FloatAttr) and literal.startswith("0x"):
            return constant_from_bits(int(literal, 16), attribute.type)
        return attribute

    def parse_dense_int_or_fp_elements_attr(
        self, type: RankedStructure[AnyDenseElement] | None
    ) -> DenseIntOrFPElementsAttr:
        start, numbers, shape = self.pos, list[_Number](), [0]
        with self.in_angle_brackets():
            text = self.parse_optional_str_literal()
            if text is None and self._current_token.kind is not Token.GREATER:
                shape = self._parse_elements(numbers)
        if type is None:
            self.parse_punctuation(":")
            type = self._parse_dense_literal_type()
        part, count = self._dense_layout(type, start)
        if text is not None:
            data = _unpack(self._hexadecimal(text, start), part, count, packed=True)
        elif shape in ([], list(type.get_shape())) or count == len(numbers) == 0:
            data = pack_bits((self._bits(number, part, start) for number in numbers), part)
        else:
            self.raise_error(f"the data has shape {shape}, but its type is {type}", start)
        return self._dense(type, data, count, start)

    def _hexadecimal(self, text: str, start: int) -> bytes:
        try:
            return bytes.fromhex(text.removeprefix("0x"))
        except ValueError:
            self.raise_error('expected data as pairs of hexadecimal digits, as in "0x01FF"', start)

    def _dense_layout(self, type: RankedStructure[AnyDenseElement], start: int) -> tuple[Attribute, int]:
        """The scalar type of dense data, and the number of its elements."""
        part, count = part_type(type.get_element_type()), prod(type.get_shape())
        if not (is_float(part) or (is_integer(part) and bit_width(part) <= MAX_DENSE_WIDTH)):
            self.raise_error(
                f"dense data holds floats, or integers of up to {MAX_DENSE_WIDTH} bits, not {part}", start
            )
        if count > MAX_MEMORY_WORDS or type.get_num_dims() > MAX_RANK:
            self.raise_error(
                f"{type} is past the limits of {MAX_MEMORY_WORDS:,} words and {MAX_RANK} dimensions", start
            )
        return part, count

    def _dense(
        self, type: RankedStructure[AnyDenseElement], data: bytes, count: int, start: int
    ) -> DenseIntOrFPElementsAttr:
        size = type.get_element_type().compile_time_size
        if len(data) == size:
            self._expand(size * count)
            data *= count
        if len(data) != size * count:
            self.raise_error(f"the data does not have the {count} elements of {type}", start)
        return dense_from_bytes(type, data)

    def _parse_elements(self, numbers: list[_Number]) -> list[int]:
        """Add the numbers of a nested list to `numbers`, and give its shape."""
        if self._current_token.kind is Token.L_SQUARE:
            with self.nested():
                rows = self.parse_comma_separated_list(
                    self.Delimiter.SQUARE, lambda: self._parse_elements(numbers)
                )
            if any(row != rows[0] for row in rows):
                self.raise_error("the rows of this data differ in shape")
            return [len(rows), *(rows[0] if rows else [])]
        halves = self.parse_optional_comma_separated_list(self.Delimiter.PAREN, self._parse_literal)
        numbers += halves or [self._parse_literal()]
        return []

    def _parse_literal(self) -> _Number:
        if (truth := self.parse_optional_boolean()) is not None:
            return truth, False
        hexadecimal = self._current_token.text.startswith("0x")
        return self.parse_number(), hexadecimal

    def _bits(self, number: _Number, type: Attribute, start: int) -> int:
        (value, hexadecimal), width = number, bit_width(type)
        if isinstance(value, bool) and is_float(type):
            self.raise_error(f"{str(value).lower()} is not a value of type {type}", start)
        if (format := FLOAT_FORMATS.get(type)) and not hexadecimal:
            return format.to_bits(format.round(value))
        least = 0 if is_unsigned(type) else -(1 << width - 1)
        if isinstance(value, float) or not least <= value < 1 << width:
            self.raise_error(f"{value} is not a value of type {type}", start)
        return value & (1 << width) - 1

    def _parse_builtin_dense_resource_attr(self) -> DenseResourceAttr:
        with self.in_angle_brackets():
            name = parse_resource_name(self)
        self.parse_punctuation(":")
        return DenseResourceAttr.from_params(name, self._parse_dense_literal_type())

    def _parse_file_metadata_dictionary(self) -> None:
        self.parse_comma_separated_list(self.Delimiter.METADATA_TOKEN, self._parse_metadata_entry)

    def _parse_metadata_entry(self) -> None:
        name = parse_resource_name(self)
        self.parse_punctuation(":")
        if (blob := self.parse_optional_str_literal()) is not None:
            self._blobs[name] = blob
        elif self.parse_optional_boolean() is None:
            with self.nested():
                self.parse_comma_separated_list(self.Delimiter.BRACES, self._parse_metadata_entry)

    def resource_data(self, resource: DenseResourceAttr, start: int) -> DenseIntOrFPElementsAttr:
        """The data that `resource` names. It comes at the end of the file."""
        name, type = resource.resource_handle.data, resource.type
        if name not in self._blobs:
            self.raise_error(
                f"the file has no data for dense_resource<{name}>; print it without eliding", start
            )
        assert isa(type, RankedStructure[AnyDenseElement])
        part, count = self._dense_layout(type, start)
        blob = self._hexadecimal(self._blobs[name], start)[4:]  # after its alignment
        return self._dense(type, _unpack(blob, part, count, packed=False), count, start)


def end_of(text: str, start: int, ends: str) -> int | None:
    """Where the first of `ends` lies outside all brackets; None if they do not match."""
    unclosed: list[str] = []
    for mark in _MARKS.finditer(text, start):
        found = mark[0]
        if not unclosed and found in tuple(ends):
            return mark.start()
        if found in _BRACKETS:
            unclosed.append(_BRACKETS[found])
        elif unclosed[-1:] == [found]:
            unclosed.pop()
        elif found in (")", "]", "}", '"'):
            return None
    return None


def _unpack(raw: bytes, part: Attribute, count: int, *, packed: bool) -> bytes:
    """MLIR's raw data in xDSL's layout. MLIR pads each element to whole bytes, but for `packed` bits."""
    width = bit_width(part)
    if width in (8, 16, 32, 64):
        return raw
    if width == 1 and packed and len(raw) == (count + 7) // 8:
        return pack_bits((raw[at // 8] >> at % 8 & 1 for at in range(count)), part)
    size, mask = (width + 7) // 8, (1 << width) - 1
    return pack_bits(
        (int.from_bytes(raw[at : at + size], "little") & mask for at in range(0, len(raw), size)), part
    )
