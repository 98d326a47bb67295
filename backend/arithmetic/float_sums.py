"""Correctly rounded sums and products."""

from __future__ import annotations

from ..graph import Node
from .bits import invert_if, leading_zeros, magnitude, maximum, minimum, shift_out
from .formats import Float, Real
from .products import significand_product
from .rounding import Specials, pack, round_normalised, round_unnormalised

_GUARD = 2  # bits kept below a sum's last place, above the sticky bit


def _add_aligned(fixed: Node, moving: Node, distance: Node, subtract: Node) -> Node:
    """`fixed` plus or minus `moving >> distance`, with the guard bits and the sticky bit below."""
    kept, lost = shift_out(moving << _GUARD, distance)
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
    return round_unnormalised(
        form, Real(sign, exponent + (1 - form.bias), total, width), Specials(nan, special)
    )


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
    subnormal = a.is_tiny.mux(a.fraction, b.fraction)
    zeros = (a.is_tiny | b.is_tiny).mux(leading_zeros(subnormal, precision), 0)
    room = a.exponent + b.exponent - form.bias
    left = minimum(zeros, room)
    kept, lost = shift_out(exact << 2, precision - left)
    kept = kept.wrap(precision + 2)
    stay = kept[precision + 1] | (room <= zeros)
    exponent = room - zeros - form.bias
    significand = stay.mux(kept, kept << 1).wrap(precision + 2)
    value = Real(a.sign ^ b.sign, stay.mux(exponent + 1, exponent), significand, precision + 2)
    return pack(form, value, Specials(*_product_specials(a, b)), lost)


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
    form, real = a.format, a.real
    if power == 0:
        return a.bits
    value = Real(a.sign, real.exponent + power, real.significand, real.width)
    specials = Specials(a.is_nan, a.is_special)
    if power < 0:
        return round_normalised(form, value, specials)
    return pack(form, value.nearly_normalised(power), specials)
