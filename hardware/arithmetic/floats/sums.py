"""Correctly rounded sums and products."""

from __future__ import annotations

from ...graph import Node
from ..bits import invert_if, magnitude, maximum, saturate, shift_out, zeros_above
from ..products import significand_product
from .formats import Float, Real
from .rounding import Specials, assemble, pack, round_normalised, round_unnormalised, rounds_up

_GUARD = 2  # bits kept below a sum's last place, above the sticky bit


def _add_aligned(fixed: Node, moving: Node, distance: Node, subtract: Node) -> Node:
    """`fixed` plus or minus `moving >> distance`, with the guard bits and the sticky bit below."""
    kept, lost = shift_out(moving << _GUARD, distance, moving.width + _GUARD)
    # Subtracting adds the complement and 1, and that 1 carries past the sticky bit only if nothing was lost.
    total = (fixed << _GUARD).append(1, 1) + invert_if(subtract, kept).append(subtract & ~lost, 1)
    return (total >> 1).append(lost, 1)


def add(a: Float, b: Float) -> Node:
    form = a.format
    swap, subtract = a.magnitude < b.magnitude, a.sign ^ b.sign
    exponent = swap.mux(b.exponent, a.exponent)
    distance = swap.mux(b.exponent - a.exponent, a.exponent - b.exponent).wrap(form.exponent_bits)
    larger, smaller = swap.mux(b.significand, a.significand), swap.mux(a.significand, b.significand)
    width = form.precision + _GUARD + 2
    total = _add_aligned(larger, smaller, distance, subtract).wrap(width)
    sign = swap.mux(b.sign, a.sign) & ~(subtract & total.eq(0))
    special = exponent.eq(form.top_field)
    nan = special & (larger.wrap(form.fraction_bits).ne(0) | (subtract & distance.eq(0)))
    # A sum that cancels by more than a bit is exact, so rounding need not wait for the normalising shift.
    high, middle, low = (rounds_up(total, _GUARD + extra, 0) for extra in (2, 1, 0))
    up = total[width - 1].mux(high, total[width - 2].mux(middle, low))
    value = Real(sign, exponent + 1, total, width).normalised(exponent)
    return assemble(form, value.truncated(form.precision), up, Specials(nan, special))


def _product_specials(a: Float, b: Float) -> tuple[Node, Node]:
    """Whether a product is NaN, and whether it is NaN or infinite."""
    special = a.is_special | b.is_special
    return a.is_nan | b.is_nan | (special & (a.is_zero | b.is_zero)), special


def multiply(a: Float, b: Float) -> Node:
    """One shift both normalises the product and makes it subnormal; its distance is found meanwhile.

    Only one operand's leading zeros count, since the product of two subnormals rounds to zero.
    """
    form, precision = a.format, a.format.precision
    exact = significand_product(a.significand, b.significand)
    zeros = zeros_above(a.is_tiny.mux(a.fraction, b.significand), precision)
    room = a.exponent + b.exponent - form.bias
    underflows = room <= zeros
    distance = underflows.mux(precision - room, precision - zeros)
    distance = saturate(distance.within(0, distance.span.high), (2 * precision + 1).bit_length())
    kept, lost = shift_out(exact << 2, distance, precision + 2)
    stay = kept[precision + 1] | underflows
    exponent = room - zeros
    significand = stay.mux(kept >> 2, kept[1 : precision + 1])
    value = Real(a.sign ^ b.sign, stay.mux(exponent + 1, exponent), significand, precision)
    up = stay.mux(rounds_up(kept, 2, lost), rounds_up(kept, 1, lost))
    return assemble(form, value, up, Specials(*_product_specials(a, b)))


def fused_multiply_add(a: Float, b: Float, c: Float) -> Node:
    """The addend starts wholly above the product, and moves right to its place."""
    form, precision = a.format, a.format.precision
    lead = 2 * precision + _GUARD
    sign = a.sign ^ b.sign
    subtract = sign ^ c.sign
    gap = a.exponent + b.exponent - c.exponent + (lead - form.fraction_bits - form.bias)
    distance = (a.is_zero | b.is_zero).mux(0, maximum(gap, 0))
    exact = significand_product(a.significand, b.significand)
    total = _add_aligned(exact, c.significand << lead, distance, subtract)
    width = lead + precision + _GUARD + 2
    result_sign = total.eq(0).mux(sign & c.sign, sign ^ (total < 0))
    nan, special = _product_specials(a, b)
    value = Real(
        c.is_special.mux(c.sign, special.mux(sign, result_sign)),
        c.exponent + distance + (1 - form.bias),
        magnitude(total).wrap(width),
        width,
    )
    nan = nan | c.is_nan | (special & c.is_special & subtract)
    return round_unnormalised(form, value, Specials(nan, special | c.is_special))


def scale(a: Float, power: int) -> Node:
    """`a` times 2 ** `power`."""
    if power == 0:
        return a.bits
    form, value = a.format, a.real.scaled(power)
    specials = Specials(a.is_nan, a.is_special)
    if power < 0:
        return round_normalised(form, value, specials)
    return pack(form, value.scaled(form.bias).nearly_normalised(power), specials)
