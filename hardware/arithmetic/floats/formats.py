"""IEEE 754 binary formats, and the fields of a value in one."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

from ....ir.floats import FloatFormat
from ....ir.types import FLOAT_FORMATS
from ...graph import Node, Span
from ..bits import normalise


@dataclass(frozen=True)
class Format(FloatFormat):
    """A format, with the bit patterns that hardware needs. If it `flushes`, subnormals count as zeros."""

    flushes: bool = False

    @property
    def precision(self) -> int:
        return self.fraction_bits + 1

    @property
    def span(self) -> Span:
        return Span.bits(self.width)

    @property
    def top_field(self) -> int:
        """The exponent field of infinities and NaNs."""
        return (1 << self.exponent_bits) - 1

    @property
    def one(self) -> int:
        return self.bias << self.fraction_bits


FORMATS = {type: Format(*astuple(form)) for type, form in FLOAT_FORMATS.items()}


@dataclass(frozen=True)
class Real:
    """A finite number in any precision. Bit `width` - 1 of its significand is worth 2 ** `exponent`."""

    sign: Node
    exponent: Node
    significand: Node
    width: int

    def normalised(self, limit: Node | None = None) -> Real:
        """The same number with that bit set, unless it is zero or the shift would be more than `limit`."""
        significand, distance = normalise(self.significand, self.width, limit)
        return Real(self.sign, self.exponent - distance, significand, self.width)

    def nearly_normalised(self, most: int) -> Real:
        return self.normalised(self.sign.graph.node(most))

    def scaled(self, power: int) -> Real:
        return replace(self, exponent=self.exponent + power)

    def truncated(self, width: int) -> Real:
        drop = max(self.width - width, 0)
        return Real(self.sign, self.exponent, self.significand >> drop, self.width - drop)


@dataclass(frozen=True)
class Float:
    """A bit pattern, read in a format."""

    format: Format
    bits: Node

    @property
    def sign(self) -> Node:
        return self.bits[self.format.width - 1]

    @property
    def magnitude(self) -> Node:
        return self.bits.wrap(self.format.width - 1)

    @property
    def field(self) -> Node:
        return self.bits[self.format.fraction_bits : self.format.width - 1]

    @property
    def fraction(self) -> Node:
        return self.bits.wrap(self.format.fraction_bits)

    @property
    def is_tiny(self) -> Node:
        """Zero or subnormal."""
        return self.field.eq(0)

    @property
    def is_flushed(self) -> Node:
        """Whether it counts as zero, whatever its `exponent` and `significand` say."""
        return self.is_tiny & int(self.format.flushes)

    @property
    def is_zero(self) -> Node:
        return self.is_tiny if self.format.flushes else self.is_tiny & self.fraction.eq(0)

    @property
    def is_special(self) -> Node:
        """Infinite or NaN."""
        return self.field.eq(self.format.top_field)

    @property
    def is_nan(self) -> Node:
        return self.is_special & self.fraction.ne(0)

    @property
    def is_negative(self) -> Node:
        """Signed and not zero."""
        return self.sign & ~self.is_zero

    @property
    def exponent(self) -> Node:
        """Biased. A subnormal has that of the least normal number."""
        if self.format.flushes:
            return self.field
        field = self.field
        return (field >> 1).append(field[0] | self.is_tiny, 1).within(1, self.format.top_field)

    @property
    def significand(self) -> Node:
        return (~self.is_tiny | int(self.format.flushes)).append(self.fraction, self.format.fraction_bits)

    @property
    def real(self) -> Real:
        return Real(self.sign, self.exponent - self.format.bias, self.significand, self.format.precision)

    @property
    def normalised(self) -> Real:
        """With its leading bit set, unless it counts as zero."""
        return self.real if self.format.flushes else self.real.normalised()

    @property
    def flushed(self) -> Float:
        """The same value, in a format that flushes nothing."""
        if not self.format.flushes:
            return self
        fraction = self.is_tiny.mux(0, self.fraction)
        places = self.format.fraction_bits
        return Float(replace(self.format, flushes=False), (self.bits >> places).append(fraction, places))

    def with_sign(self, sign: Node) -> Node:
        return sign.append(self.magnitude, self.format.width - 1)
