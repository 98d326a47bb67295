"""From an exact result to a float: to nearest, ties to even, with gradual underflow."""

from __future__ import annotations

from dataclasses import dataclass

from ..graph import Node, Operand
from .bits import shift_out
from .formats import Format, Real


@dataclass(frozen=True)
class Specials:
    """When the result is not the computed number. An earlier case wins over a later."""

    nan: Operand = 0
    infinite: Operand = 0
    zero: Operand = 0


def pack(form: Format, value: Real, specials: Specials, sticky: Operand = 0) -> Node:
    """Round a value that is normalised, or else zero or at the least exponent.

    `sticky` says that the true value is a little more than the significand.
    """
    graph = value.sign.graph
    below = max(value.width - form.precision, 1)
    bits = value.significand << (form.precision + below - value.width)
    up = bits[below - 1] & (bits[below] | (bits.wrap(below - 1).ne(0) | sticky))
    normal = bits[below + form.fraction_bits]
    field = normal.mux((value.exponent + form.bias).wrap(form.exponent_bits), 0)
    rounded = (field.append(bits >> below, form.fraction_bits) + up).wrap(form.width - 1)

    nan, infinite, zero = map(graph.node, (specials.nan, specials.infinite, specials.zero))
    top = nan | infinite | (~zero & normal & (value.exponent > form.bias))
    special = top.mux(form.top_field, 0).append(nan, 1) << (form.fraction_bits - 1)
    return (value.sign & ~nan).append((top | zero).mux(special, rounded), form.width - 1)


def round_normalised(form: Format, value: Real, specials: Specials, sticky: Operand = 0) -> Node:
    """Round a normalised value of any exponent."""
    shortfall = (1 - form.bias) - value.exponent
    if shortfall.span.high <= 0:
        return pack(form, value, specials, sticky)
    below = max(value.width - form.precision - 1, 0)
    bits = value.significand << (form.precision + 1 + below - value.width)
    distance = (shortfall < 0).mux(0, shortfall.wrap(shortfall.span.high.bit_length()))
    kept, lost = shift_out(bits >> below, distance)
    shifted = Real(value.sign, value.exponent, kept, form.precision + 1)
    return pack(form, shifted, specials, lost | (bits.wrap(below).ne(0) | sticky))


def round_unnormalised(form: Format, value: Real, specials: Specials) -> Node:
    """Round a value with any number of leading zeros, whose exponent is at least the format's least."""
    room = value.exponent + (form.bias - 1)
    limit = None if room.span.low >= value.width else room.wrap(room.span.high.bit_length())
    return pack(form, value.normalised(limit), specials)
