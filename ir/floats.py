"""The IEEE 754 formats, on Python floats.

A Python float holds every value of every format. A NaN keeps its sign and payload at the top of the
double's fraction, so bit patterns survive the trip in and out.
"""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

_DOUBLE = struct.Struct("<d")


@dataclass(frozen=True)
class FloatFormat:
    name: str
    exponent_bits: int
    fraction_bits: int

    @property
    def width(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @cached_property
    def least_normal(self) -> float:
        return math.ldexp(1, 1 - self.bias)

    def round(self, value: float) -> float:
        """The nearest value of this format, ties to even."""
        if not math.isfinite(value):
            return value
        unit = self._unit(math.frexp(value)[1] - 1)
        return math.copysign(self._scaled(round(math.ldexp(abs(value), -unit)), unit), value)

    def round_exact(self, value: Fraction | int) -> float:
        """As `round`, for a number that a double may not hold: it is rounded only once."""
        size = abs(Fraction(value))
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        unit = self._unit(exponent - (size < Fraction(2) ** exponent))
        rounded = self._scaled(round(size / Fraction(2) ** unit), unit)
        return -rounded if value < 0 else rounded

    def flushed(self, value: float) -> float:
        """A zero of the same sign in place of a subnormal number."""
        return math.copysign(0, value) if abs(value) < self.least_normal else value

    def from_bits(self, bits: int) -> float:
        fraction = bits & (1 << self.fraction_bits) - 1
        negative, exponent = divmod(bits >> self.fraction_bits, 1 << self.exponent_bits)
        if exponent == 2 * self.bias + 1:
            double = negative << 63 | 0x7FF << 52 | fraction << 52 - self.fraction_bits
            return _DOUBLE.unpack(double.to_bytes(8, "little"))[0]
        size = math.ldexp(fraction | bool(exponent) << self.fraction_bits, self._unit(exponent - self.bias))
        return -size if negative else size

    def to_bits(self, value: float) -> int:
        """The bit pattern of `value`, which must be a value of this format."""
        double = int.from_bytes(_DOUBLE.pack(value), "little")
        sign = double >> 63 << self.width - 1
        if not math.isfinite(value):
            payload = (double & (1 << 52) - 1) >> 52 - self.fraction_bits
            quiet = (math.isnan(value) and not payload) << self.fraction_bits - 1
            return sign | 2 * self.bias + 1 << self.fraction_bits | payload | quiet
        if value == 0:
            return sign
        unit = self._unit(math.frexp(value)[1] - 1)
        exponent = unit - self._unit(-self.bias)
        return sign | (exponent << self.fraction_bits) + int(math.ldexp(abs(value), -unit))

    def _unit(self, exponent: int) -> int:
        """The exponent of the last place, for a number whose leading bit has `exponent`."""
        return max(exponent, 1 - self.bias) - self.fraction_bits

    def _scaled(self, significand: int, unit: int) -> float:
        return math.inf if significand.bit_length() + unit > self.bias + 1 else math.ldexp(significand, unit)


F16 = FloatFormat("f16", 5, 10)
BF16 = FloatFormat("bf16", 8, 7)
F32 = FloatFormat("f32", 8, 23)
F64 = FloatFormat("f64", 11, 52)
