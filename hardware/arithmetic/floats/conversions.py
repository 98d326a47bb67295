"""Between formats, between floats and integers, and to whole numbers."""

from __future__ import annotations

from collections.abc import Callable

from ...graph import Node, Span
from ..bits import low_mask, magnitude, negate_if, shift_right
from .formats import Float, Format, Real
from .rounding import Specials, round_normalised, round_unnormalised


def convert(a: Float, to: Format) -> Node:
    specials = Specials(a.is_nan, a.is_special)
    if to.exponent_bits > a.format.exponent_bits:
        return round_unnormalised(to, a.real, specials)
    return round_normalised(to, a.real, specials)


def integer_as_real(value: Node) -> Real:
    size = magnitude(value)
    return Real(value < 0, value.graph.node(size.width - 1), size, size.width)


def from_integer(value: Node, to: Format) -> Node:
    return round_unnormalised(to, integer_as_real(value), Specials())


def fixed_point(value: Real, whole_bits: int, fraction_bits: int) -> tuple[Node, Node]:
    """The magnitude cut to fixed point, and whether the exponent is too large for that."""
    width = whole_bits + fraction_bits
    cut = value.truncated(width)
    distance = (whole_bits - 1) - value.exponent
    amount = distance.wrap(max(distance.span.high, 0).bit_length())
    return shift_right(cut.significand << (width - cut.width), amount), distance < 0


def to_integer(a: Float, to: Span) -> Node:
    """Rounds towards zero. What is out of range saturates, and NaN gives 0."""
    size, large = fixed_point(a.real, to.high.bit_length(), 0)
    value = negate_if(a.sign, size) if to.signed else a.sign.mux(0, size)
    limit = a.is_nan.mux(0, a.sign.mux(to.low, to.high))
    return (large | a.is_special).mux(limit, value).wrap(to.width, to.signed)


# Whether to round away from zero, given: negative, odd, at least half, and not a multiple of a half.
DIRECTIONS: dict[str, Callable[[Node, Node, Node, Node], Node]] = {
    "floor": lambda negative, odd, half, rest: negative & (half | rest),
    "ceil": lambda negative, odd, half, rest: ~negative & (half | rest),
    "trunc": lambda negative, odd, half, rest: negative & 0,
    "round": lambda negative, odd, half, rest: half,
    "roundeven": lambda negative, odd, half, rest: half & (odd | rest),
}


def fraction_mask(a: Float) -> Node:
    """The bits of the significand that are worth less than 1."""
    form = a.format
    places = (form.bias + form.fraction_bits) - a.field
    return (places < 0).mux(0, low_mask(places.wrap(places.width - 1), form.precision))


def is_odd(a: Float) -> Node:
    """Whether the whole part is odd."""
    mask = fraction_mask(a)
    return (a.significand & (mask.append(1, 1) ^ mask)).ne(0) & (
        a.field <= a.format.bias + a.format.fraction_bits
    )


def to_whole(a: Float, direction: str) -> Node:
    form, mask = a.format, fraction_mask(a)
    small = a.field < form.bias
    half = small.mux(a.field.eq(form.bias - 1), (a.significand & (mask ^ (mask >> 1))).ne(0))
    rest = (a.significand & (mask >> 1)).ne(0) | (~a.is_tiny & (a.field < form.bias - 1))
    away = DIRECTIONS[direction](a.sign, is_odd(a), half, rest)
    whole = away.mux((a.magnitude | mask) + 1, a.magnitude & (mask ^ -1)).wrap(form.width - 1)
    return a.sign.append(small.mux(away.mux(form.one, 0), whole), form.width - 1)
