"""Integer quotients and remainders: by a multiplication for a constant, else by long division."""

from __future__ import annotations

from functools import cache
from itertools import count

from ..graph import Node, Span, Unit
from .bits import invert_if, magnitude, negate_if, subtract
from .products import multiply

_TABLE_BITS = 6  # a function of so few bits is a small table
_NARROW_BITS = 20  # addresses: their products with a reciprocal are adders, not DSP blocks


def _is_power_of_two(value: int) -> bool:
    return value & (value - 1) == 0


def floor_divide(value: Node, divisor: int) -> Node:
    """`value // divisor` for a positive constant (Granlund and Montgomery, PLDI 1994)."""
    low, high = value.span.low, value.span.high
    if low // divisor == high // divisor:
        return value.graph.node(low // divisor)
    if _is_power_of_two(divisor):
        return value >> (divisor.bit_length() - 1)
    if low < 0:
        folded = invert_if(value < 0, value).within(0, max(~low, high))
        quotient = invert_if(value < 0, floor_divide(folded, divisor))
    elif value.width <= _TABLE_BITS:
        quotient = value.lookup([n // divisor for n in range(high + 1)])
    elif high // divisor == low // divisor + 1:
        quotient = (value < high - high % divisor).mux(low // divisor, high // divisor)
    else:
        shift = next(s for s in count() if -(1 << s) % divisor * high < 1 << s)
        reciprocal = -(-(1 << shift) // divisor)
        if value.width <= _NARROW_BITS:
            quotient = value * reciprocal >> shift
        else:
            quotient = multiply(value, reciprocal, (high * reciprocal).bit_length()) >> shift
    return quotient.within(low // divisor, high // divisor)


def floor_modulo(value: Node, divisor: int) -> Node:
    """`value % divisor` for a positive constant."""
    width = (divisor - 1).bit_length()
    if _is_power_of_two(divisor):
        return value.wrap(width)
    if value.width <= _TABLE_BITS and not value.span.signed:
        return value.lookup([n % divisor for n in range(value.span.high + 1)])
    quotient = floor_divide(value, divisor).wrap(width)
    whole = quotient * divisor if width <= _NARROW_BITS else multiply(quotient, divisor, width)
    return (value.wrap(width) - whole.wrap(width)).wrap(width).within(0, divisor - 1)


def division_step(rest: Node, divisor: Node) -> tuple[Node, Node]:
    """Take the divisor from `rest` if it goes: whether it did, and what is left. Both are unsigned."""
    too_wide = (divisor >> rest.width).ne(0)
    trial = subtract(rest, too_wide.append(divisor, rest.width))
    goes = trial >= 0
    width = min(rest.width, divisor.width)
    return goes, goes.mux(trial.wrap(width), rest.wrap(width))


def long_division(dividend: Node, divisor: Node) -> tuple[Node, Node]:
    """The quotient and remainder of unsigned numbers, a bit at a time."""
    quotient = rest = dividend.graph.node(0)
    for at in reversed(range(dividend.width)):
        goes, rest = division_step(rest.append(dividend[at], 1), divisor)
        quotient = quotient.append(goes, 1)
    return quotient, rest


@cache
def divider(a_width: int, b_width: int) -> Unit:
    """The unsigned quotient, above `b_width` bits of remainder."""

    def build(a: Node, b: Node) -> Node:
        quotient, rest = long_division(a, b)
        return quotient.append(rest, b_width)

    return Unit(f"div_{a_width}by{b_width}", (Span.bits(a_width), Span.bits(b_width)), build)


def truncating_division(a: Node, b: Node) -> tuple[Node, Node]:
    """The quotient rounded towards zero, and the remainder, which has the sign of `a`."""
    if b.constant:
        size = abs(b.parameter)
        bias = (a < 0).mux(size - 1, 0)
        quotient = floor_divide(a + bias, size)
        return quotient if b.parameter > 0 else -quotient, floor_modulo(a + bias, size) - bias
    x, y = magnitude(a), magnitude(b)
    a_width, b_width = (-(-v.width // 4) * 4 for v in (x, y))
    both = a.graph.call(divider(a_width, b_width), x, y)
    quotient, rest = (both >> b_width).wrap(x.width), both.wrap(min(x.width, y.width))
    return negate_if((a < 0) ^ (b < 0), quotient), negate_if(a < 0, rest)


def floor_division(a: Node, b: Node) -> Node:
    if b.constant:
        return floor_divide(a if b.parameter > 0 else -a, abs(b.parameter))
    quotient, rest = truncating_division(a, b)
    return quotient - (rest.ne(0) & ((a < 0) ^ (b < 0)))


def ceiling_division(a: Node, b: Node) -> Node:
    if b.constant:
        return floor_division(a + (b.parameter - (1 if b.parameter > 0 else -1)), b)
    quotient, rest = truncating_division(a, b)
    return quotient + (rest.ne(0) & (a < 0).eq(b < 0))
