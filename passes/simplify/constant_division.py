"""Division by a constant as masks, shifts and one multiplication (Granlund and Montgomery, PLDI 1994)."""

from __future__ import annotations

from functools import cached_property
from itertools import count

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from ...ir.dialects import arith
from ...ir.spans import Span
from ...ir.types import bit_width
from ..rewriting.emit import Emitter


class ConstantDivision:
    """`dividend`, within `ends`, over a positive `divisor`. Ends past the signed range mean unsigned."""

    def __init__(self, emitter: Emitter, dividend: SSAValue, ends: Span, divisor: int) -> None:
        self.emitter, self.dividend, self.divisor = emitter, dividend, divisor
        self.low, self.high = ends
        self.shift = divisor.bit_length() - 1 if divisor & (divisor - 1) == 0 else None

    @cached_property
    def _sign(self) -> SSAValue:
        """All ones for a negative dividend, and otherwise 0."""
        return self.emitter.op(arith.ShRSIOp, self.dividend, bit_width(self.dividend.type) - 1)

    @cached_property
    def _bias(self) -> SSAValue:
        """What makes a shift round towards zero."""
        return self.emitter.op(arith.AndIOp, self._sign, self.divisor - 1)

    @cached_property
    def floor(self) -> SSAValue:
        op = self.emitter.op
        if self.shift is not None:
            return op(arith.ShRSIOp if self.low < 0 else arith.ShRUIOp, self.dividend, self.shift)
        if self.low >= 0:
            return self._scaled(self.dividend, self.high, is_signed=False)
        # For negative x, floor(x / d) is ~(~x / d).
        natural = op(arith.XOrIOp, self.dividend, self._sign)
        return op(arith.XOrIOp, self._scaled(natural, max(~self.low, self.high), is_signed=False), self._sign)

    @cached_property
    def modulo(self) -> SSAValue:
        """What `floor` leaves: never negative. The mask shows how narrow it is."""
        rest = self.dividend if self.shift is not None else self._left_by(self.floor)
        return self.emitter.op(arith.AndIOp, rest, (1 << (self.divisor - 1).bit_length()) - 1)

    @cached_property
    def ceiling(self) -> SSAValue:
        inexact = self.emitter.compare("ne", self.modulo, 0)
        return self.emitter.op(
            arith.AddiOp, self.floor, self.emitter.resize(inexact, self.floor.type, is_signed=False)
        )

    @cached_property
    def quotient(self) -> SSAValue:
        """Rounded towards zero."""
        op = self.emitter.op
        if self.low >= 0:
            return self.floor
        if self.shift is not None:
            return op(arith.ShRSIOp, op(arith.AddiOp, self.dividend, self._bias), self.shift)
        return op(
            arith.SubiOp, self._scaled(self.dividend, max(-self.low, self.high), is_signed=True), self._sign
        )

    @cached_property
    def remainder(self) -> SSAValue:
        """What `quotient` leaves: it has the dividend's sign."""
        op = self.emitter.op
        if self.low >= 0:
            return self.modulo
        if self.shift is None:
            return self._left_by(self.quotient)
        masked = op(arith.AndIOp, op(arith.AddiOp, self.dividend, self._bias), self.divisor - 1)
        return op(arith.SubiOp, masked, self._bias)

    def _left_by(self, quotient: SSAValue) -> SSAValue:
        return self.emitter.op(
            arith.SubiOp, self.dividend, self.emitter.op(arith.MuliOp, quotient, self.divisor)
        )

    def _scaled(self, value: SSAValue, largest: int, *, is_signed: bool) -> SSAValue:
        """`value` times the shortest reciprocal, rounded up, that is exact for magnitudes to `largest`."""
        shift = next(k for k in count() if largest * (-(1 << k) % self.divisor) < 1 << k)
        factor = (1 << shift) // self.divisor + 1
        wide = IntegerType(max((largest * factor).bit_length(), shift) + 1)
        product = self.emitter.op(arith.MuliOp, self.emitter.resize(value, wide, is_signed=is_signed), factor)
        scaled = self.emitter.op(arith.ShRSIOp if is_signed else arith.ShRUIOp, product, shift)
        return self.emitter.resize(scaled, value.type, is_signed=is_signed)
