"""Interval arithmetic on exact integers, for the front ends, the passes and the hardware alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import product, starmap
from typing import NamedTuple


class Span(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @staticmethod
    def of(*numbers: int) -> Span:
        return Span(min(numbers), max(numbers))

    @staticmethod
    def bits(width: int, signed: bool = False) -> Span:
        half = (1 << width >> 1) * signed
        return Span(-half, (1 << width) - 1 - half)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def width(self) -> int:
        """How many bits hold it, with a sign bit only if it needs one."""
        return signed_width(*self) if self.signed else max(self.high.bit_length(), 1)

    def holds(self, other: Span) -> bool:
        return self.low <= other.low and other.high <= self.high

    def __or__(self, other: Span) -> Span:
        """The least span that holds both."""
        return Span(min(self.low, other.low), max(self.high, other.high))

    def __and__(self, other: Span) -> Span:
        """What both hold. If that is nothing, `low` exceeds `high`."""
        return Span(max(self.low, other.low), min(self.high, other.high))

    def wrap(self, width: int, signed: bool = False) -> Span:
        """Of the low `width` bits, read as an unsigned or a two's complement number."""
        whole = Span.bits(width, signed)
        return self if whole.holds(self) else whole


def signed_width(*numbers: int) -> int:
    """How many bits of two's complement hold them all."""
    return max(~min(numbers), *numbers).bit_length() + 1


def hull(spans: Iterable[Span]) -> Span:
    return Span.of(*(end for span in spans for end in span))


def monotone(function: Callable[..., int], *operands: Span) -> Span:
    """Of a function that only rises or only falls with each operand, while the others hold still."""
    ends = list(starmap(function, product(*operands)))
    return Span(min(ends), max(ends))


def linear_span(offset: int, terms: Iterable[tuple[Span, int]]) -> Span:
    """Of `offset` plus the sum of (span, factor) terms."""
    low = high = offset
    for span, factor in terms:
        low, high = low + factor * span[factor < 0], high + factor * span[factor > 0]
    return Span(low, high)


def bitwise_span(a: Span, b: Span) -> Span:
    """Of `a | b` and `a ^ b`."""
    both = a | b
    return Span.bits(both.width, both.signed)


def masked_span(a: Span, b: Span) -> Span:
    """Of `a & b`."""
    highs = [each.high for each in (a, b) if not each.signed]
    return Span(0, min(highs)) if highs else bitwise_span(a, b)


def wrapped(value: int, width: int, signed: bool = False) -> int:
    """The low `width` bits of `value`, read as an unsigned or a two's complement number."""
    half = (1 << width >> 1) * signed
    return ((value + half) & ((1 << width) - 1)) - half


def fitting(span: Span, width: int) -> Span:
    """Of the same values modulo 2 ** `width`, in at most so many bits: signed, unless only unsigned fits."""
    for signed in (width > 1, False):
        shift = wrapped(span.low, width, signed) - span.low
        if Span.bits(width, signed).holds(moved := Span(span.low + shift, span.high + shift)):
            return moved
    return Span.bits(width, signed=width > 1)


def common(a: Span, b: Span, width: int) -> Span:
    """Of a value that both hold modulo 2 ** `width`. One may read it as signed, and the other not."""
    both = a & b
    if (a | b).width <= width and both.low <= both.high:
        return both
    return min(a, b, key=lambda span: span.high - span.low)
