"""From an exact result to a float: to nearest, ties to even, with gradual underflow."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...graph import Node, Operand
from ..bits import shift_out
from .formats import Float, Format, Real

# By the last bit kept, the first bit dropped, and two bits that say whether any later one was set.
_ROUNDS_UP = [int(n & 0b0100 > 0 and n != 0b0100) for n in range(16)]


@dataclass(frozen=True)
class Specials:
    """When the result is not the computed number. An earlier case wins over a later."""

    nan: Operand = 0
    infinite: Operand = 0
    zero: Operand = 0


def rounds_up(bits: Node, below: int, sticky: Operand) -> Node:
    """Whether to add 1 on dropping the low `below` bits. `sticky` says that more, not all 0, were lost."""
    rest = bits.wrap(below - 1).ne(0).append(sticky, 1)
    return bits[below - 1 : below + 1].append(rest, 2).lookup(_ROUNDS_UP)


def finished(form: Format, sign: Node, field: Node, fraction: Node, added: Node, nan: Node) -> Node:
    """The float of these fields, with `added` to its magnitude. A NaN comes as an infinity."""
    quiet = form.fraction_bits - 1
    magnitude = field.append(fraction[quiet] | nan, 1).append(fraction, quiet) + added
    return (sign & ~nan).append(magnitude, form.width - 1)


def assemble(form: Format, value: Real, up: Node, specials: Specials) -> Node:
    """The float whose significand is that of `value`, plus `up`. The exponent is already biased."""
    normal = value.significand[form.fraction_bits]
    low, high = value.exponent.wrap(form.exponent_bits), value.exponent >> form.exponent_bits
    rounded = (normal.mux(low, 0).append(value.significand, form.fraction_bits) + up).wrap(form.width - 1)

    nan, infinite, zero = map(up.graph.node, (specials.nan, specials.infinite, specials.zero))
    top = (nan | infinite) | ((normal & ~zero) & (high.ne(0) | low.eq(form.top_field)))
    special = top.mux(form.top_field, 0).append(nan, 1) << (form.fraction_bits - 1)
    return (value.sign & ~nan).append((top | zero).mux(special, rounded), form.width - 1)


def pack(form: Format, value: Real, specials: Specials, sticky: Operand = 0) -> Node:
    """Round a value with a biased exponent that is normalised, or else zero or at the least exponent."""
    below = max(value.width - form.precision, 1)
    bits = value.significand << (form.precision + below - value.width)
    kept = Real(value.sign, value.exponent, bits >> below, form.precision)
    return assemble(form, kept, rounds_up(bits, below, sticky), specials)


def round_normalised(form: Format, value: Real, specials: Specials, sticky: Operand = 0) -> Node:
    """Round a normalised value of any exponent."""
    shortfall = (1 - form.bias) - value.exponent
    value = value.scaled(form.bias)
    if shortfall.span.high <= 0:
        return pack(form, value, specials, sticky)
    below = max(value.width - form.precision - 1, 0)
    bits = value.significand << (form.precision + 1 + below - value.width)
    if form.flushes:  # Only a value that is one place short can still round up to a normal number.
        distance, specials = shortfall.eq(1), replace(specials, zero=(shortfall > 1) | specials.zero)
    else:
        distance = (shortfall < 0).mux(0, shortfall.wrap(shortfall.span.high.bit_length()))
    kept, lost = shift_out(bits >> below, distance, form.precision + 1)
    shifted = Real(value.sign, value.exponent, kept, form.precision + 1)
    return Float(form, pack(form, shifted, specials, lost | (bits.wrap(below).ne(0) | sticky))).flushed.bits


def round_unnormalised(form: Format, value: Real, specials: Specials) -> Node:
    """Round a value with any number of leading zeros, whose exponent is at least the format's least."""
    room = value.exponent + (form.bias - 1)
    limit = None if room.span.low >= value.width else room.wrap(room.span.high.bit_length())
    return pack(form, value.scaled(form.bias).normalised(limit), specials)
