"""Integer powers modulo 2 ** width.

Squaring and multiplying takes two multipliers for each bit of the exponent. For a wide exponent, an odd
base's power is instead exp(exponent * log base) in the 2-adic numbers, where both functions are shifts and
adds (Fit-Florea, Matula and Thornton, Electronics Letters 41, 2005).
"""

from __future__ import annotations

from functools import cache

from ..graph import Node, Span, Unit
from .bits import fit, negate_if, saturate, shift_left, shift_right, trailing_zeros
from .products import multiply, product

_FEW_BITS = 3  # an exponent this narrow is cheaper by squaring


def _log_of_factor(position: int, width: int) -> int:
    """The 2-adic logarithm of 1 + 2 ** `position`: the limit of (x ** n - 1) / n as n doubles."""
    return (pow(1 + (1 << position), 1 << width, 1 << 2 * width) - 1) >> width


def _times_factor(value: Node, position: int, taken: Node, width: int) -> Node:
    """`value`, times 1 + 2 ** `position` if taken."""
    rest = width - position
    return ((value >> position) + taken.mux(value.wrap(rest), 0)).wrap(rest).append(value, position)


def _odd_power(base: Node, exponent: Node, width: int) -> Node:
    """For a base of the form 4k + 1. From half the width on, log(1 + x) is x."""
    half = max(width // 2 + 1, 2)
    logs: list[Node] = []
    for at in range(2, half):
        logs.append(base[at].mux(-_log_of_factor(at, width) % (1 << width), 0))
        base = _times_factor((base >> at).append(1, at), at, base[at], width)
    log = base.graph.sum([*logs, base >> half << half]).wrap(width)
    log = product(log >> 2, exponent, width).wrap(max(width - 2, 0))
    result = base.graph.node(1)
    for at in range(2, half):
        result = _times_factor(result, at, log[0], width)
        log = (log - log[0].mux(_log_of_factor(at, width) >> at, 0))[1 : width - at]
    return result + (product(result, log, max(width - half, 1)) << half)


@cache
def power_unit(width: int) -> Unit:
    """An unsigned base to an unsigned exponent."""

    def build(base: Node, exponent: Node) -> Node:
        twos = trailing_zeros(base, width)
        odd = shift_right(base, twos)
        power = _odd_power(negate_if(odd[1], odd).wrap(width), exponent, width).wrap(width)
        power = negate_if(odd[1] & exponent[0], power).wrap(width)
        return shift_left(power, product(twos, saturate(exponent, width.bit_length())), width)

    return Unit(f"pow_i{width}", (Span.bits(width),) * 2, build)


def integer_power(base: Node, exponent: Node, width: int) -> Node:
    """Of signed operands. With a negative exponent the result is 0, unless the base is 1 or -1."""
    size = exponent.wrap(max(exponent.span.high, 0).bit_length())
    if size.width <= _FEW_BITS or (size.constant is not None and size.width <= 2 * _FEW_BITS):
        power = base.graph.node(1)
        for at in reversed(range(size.width)):
            power = multiply(power, power, width)
            power = multiply(power, size[at].mux(base, 1), width)
    else:
        power = base.graph.call(power_unit(width), base, size)
    inverse = (base.eq(1) | base.eq(-1)).mux(exponent[0].mux(base.wrap(2, signed=True), 1), 0)
    return (exponent < 0).mux(inverse, fit(power, width))
