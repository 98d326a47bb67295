"""Division by a constant as masks, shifts and one multiplication (Granlund and Montgomery, PLDI 1994).

The steps are the same for the ops of the IR and for the nodes of a graph. A subclass builds them as either.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import count
from operator import add, and_, ne, rshift, sub, xor
from typing import Any, Generic, TypeVar

from ...ir.spans import Span

V = TypeVar("V")


class ConstantDivision(ABC, Generic[V]):
    """`dividend`, which lies in `span`, over a positive `divisor`."""

    def __init__(self, dividend: V, span: Span, divisor: int) -> None:
        self.dividend, self.span, self.divisor = dividend, span, divisor
        self.shift = divisor.bit_length() - 1 if divisor.bit_count() == 1 else None
        # Where the floor is this or one less, a comparison tells which.
        self.upper = span.high // divisor if span.high // divisor - span.low // divisor <= 1 else None

    @abstractmethod
    def apply(self, function: Callable[..., Any], a: V | int, b: V | int) -> V:
        """One of the operators that this module imports."""

    @abstractmethod
    def sign(self) -> V:
        """All ones for a negative dividend, and otherwise 0."""

    @abstractmethod
    def if_below(self, bound: int, then: V | int, otherwise: V | int) -> V:
        """A choice by whether the dividend is less than `bound`."""

    @abstractmethod
    def scaled(self, value: V, span: Span, factor: int, shift: int) -> V:
        """`value * factor >> shift`, with no overflow, for a value in `span`."""

    @abstractmethod
    def left_by(self, quotient: V, span: Span) -> V:
        """The dividend less `quotient` divisors, which lies in `span`."""

    def result(self, kind: str, *, negative: bool) -> V:
        """Of `arith`'s "div", "rem", "floordiv" or "ceildiv"; if `negative`, by minus the divisor."""
        if kind == "rem":
            return self._remainder()
        if kind == "div":
            quotient = self._truncated()
        elif (kind == "floordiv") != negative:
            quotient = self.floor
        else:
            quotient = self.apply(add, self.floor, self.apply(ne, self.modulo(), 0))
        return self.apply(sub, 0, quotient) if negative else quotient

    @cached_property
    def floor(self) -> V:
        if self.shift is not None:
            return self.apply(rshift, self.dividend, self.shift)
        if self.upper is not None:
            return self.if_below(max(self.upper * self.divisor, self.span.low), self.upper - 1, self.upper)
        if not self.span.signed:
            return self.by_reciprocal(self.dividend, self.span)
        # For negative x, floor(x / d) is ~(~x / d).
        sign, natural = self.sign(), Span(0, max(~self.span.low, self.span.high))
        return self.apply(xor, self.by_reciprocal(self.apply(xor, self.dividend, sign), natural), sign)

    def modulo(self) -> V:
        """What `floor` leaves: never negative."""
        if self.shift is not None:
            return self.apply(and_, self.dividend, self.divisor - 1)
        if self.upper is not None:
            step = self.upper * self.divisor
            rests = (self.apply(sub, self.dividend, n) for n in (step - self.divisor, step))
            return self.if_below(max(step, self.span.low), *rests)
        return self.left_by(self.floor, Span(0, self.divisor - 1))

    def by_reciprocal(self, value: V, span: Span) -> V:
        """The floor of a natural number's quotient; one less than a negative number's truncated quotient."""
        largest = max(-span.low, span.high)
        shift = next(k for k in count() if largest * (-(1 << k) % self.divisor) < 1 << k)
        return self.scaled(value, span, (1 << shift) // self.divisor + 1, shift)

    def _biased(self) -> tuple[V, V]:
        """The dividend plus what makes a shift round towards zero, and that bias."""
        bias = self.apply(and_, self.sign(), self.divisor - 1)
        return self.apply(add, self.dividend, bias), bias

    def _truncated(self) -> V:
        """The quotient rounded towards zero."""
        if not self.span.signed:
            return self.floor
        if self.shift is not None:
            return self.apply(rshift, self._biased()[0], self.shift)
        return self.apply(sub, self.by_reciprocal(self.dividend, self.span), self.sign())

    def _remainder(self) -> V:
        """What `_truncated` leaves: it has the dividend's sign."""
        if not self.span.signed:
            return self.modulo()
        if self.shift is None:
            return self.left_by(self._truncated(), Span(1 - self.divisor, self.divisor - 1))
        biased, bias = self._biased()
        return self.apply(sub, self.apply(and_, biased, self.divisor - 1), bias)
