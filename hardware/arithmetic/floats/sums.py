"""Correctly rounded sums."""

from __future__ import annotations

from ...graph import Node, wrapped
from ..bits import invert_if, magnitude, maximum, one_of, shift_by_digit, shift_out
from .formats import Float, Real
from .products import product_specials, significand_product
from .rounding import Specials, pack, round_normalised, round_unnormalised, rounds_up

_GUARD = 2  # bits kept below a sum's last place, above the sticky bit


def _sum(fixed: Node, kept: Node, lost: Node, subtract: Node) -> Node:
    """`fixed` plus or minus `kept`, which has guard bits, with the sticky bit below."""
    # Subtracting adds the complement and 1, and that 1 carries past the sticky bit only if nothing was lost.
    total = (fixed << _GUARD).append(1, 1) + invert_if(subtract, kept).append(subtract & ~lost, 1)
    return (total >> 1).append(lost, 1)


def _halved_gap(a: Float, b: Float, width: int) -> Node:
    """Half the gap between the exponents, rounded down, in `width` bits; all ones if it does not fit.

    Their last bits come late, as they depend on whether a number is subnormal, and so only correct it.
    """
    gap, first, second = (a.field >> 1) - (b.field >> 1), a.exponent[0], b.exponent[0]
    borrow, most = (gap < 0).mux(first & ~second, second & ~first), (1 << width) - 1
    halves = [min(max(abs(wrapped(n >> 1, width + 1, True)) - n % 2, 0), most) for n in range(4 << width)]
    near = (gap >> width).eq(0) | (gap >> width).eq(-1)
    near &= ~((a.is_tiny | b.is_tiny) & int(a.format.flushes))
    return near.mux(gap.wrap(width + 1).append(borrow, 1).lookup(halves), most)


def _aligned(a: Float, b: Float, swap: Node) -> tuple[Node, Node]:
    """The lesser significand in its place, with guard bits; and whether a set bit was lost."""
    words = [x.significand << guard for x in (b, a) for guard in (_GUARD, _GUARD - 1)]
    value, lost = one_of(swap.append(a.exponent[0] ^ b.exponent[0], 1), words), swap.graph.node(0)
    halves = _halved_gap(a, b, (value.width + 1).bit_length() - 1)
    for at in range(0, halves.width, 2):
        value, more = shift_by_digit(value, halves[at : at + 2], 2 << at, value.width)
        lost |= more
    return value, lost & ~((a.is_tiny | b.is_tiny) & int(a.format.flushes))


def _normalised(value: Node, width: int, limit: Node, kept: int) -> tuple[Node, Node]:
    """Shift left until bit `width` - 1 is set, but by `limit` at most: the top `kept` bits, and the distance.

    Each level of multiplexers finds its own digit of the distance, so no leading zeros are counted.
    """
    graph, reach = value.graph, (width - 1).bit_length()
    distance, is_bound = graph.node(0), (limit >> reach).eq(0)
    for top in range(reach, 0, -2):
        at = max(top - 2, 0)
        stride, bound = 1 << at, limit[at:top]
        count = min(1 << top - at, -(-width // stride))
        stops = graph.node(1)
        for n in reversed(range(count - 1)):
            occupied = value[max(width - (n + 1) * stride, 0) : width - n * stride].ne(0)
            stops = stops.append(occupied | (is_bound & bound.eq(n)), 1)
        firsts = [(n & -n).bit_length() - 1 if n else count - 1 for n in range(1 << count - 1)]
        digit = stops.wrap(count - 1).lookup(firsts) if count > 2 else ~stops[0]
        left = min(kept + stride - 1, width)
        value = one_of(digit, [(value << n * stride)[width - left : width] for n in range(count)])
        distance, is_bound, width = distance.append(digit, top - at), is_bound & bound.eq(digit), left
    return value, distance


def add(a: Float, b: Float) -> Node:
    form, places = a.format, a.format.fraction_bits
    swap, subtract = a.magnitude < b.magnitude, a.sign ^ b.sign
    exponent = swap.mux(b.exponent, a.exponent) if not form.flushes else swap.mux(b.field, a.field)
    larger = (~(a.is_tiny & b.is_tiny)).append(swap.mux(b.fraction, a.fraction), places)
    kept, lost = _aligned(a, b, swap)
    width = form.precision + _GUARD + 2
    total = _sum(larger, kept, lost, subtract).wrap(width)

    # A sum that cancels by more than a bit is exact, so rounding need not wait for the normalising shift.
    carry = total[width - 1]
    high, middle, low = (rounds_up(total, _GUARD + extra, 0) for extra in (2, 1, 0))
    up = carry.mux(high, total[width - 2].mux(middle, low))
    significand, shift = _normalised(total >> 2, width - 2, exponent, form.precision)
    normal, special = significand[places], a.is_special | b.is_special
    infinite = special | (exponent.eq(form.top_field - 1) & carry)
    nan = special & (larger.wrap(places).ne(0) | (subtract & a.is_special & b.is_special))
    field = (exponent - shift).wrap(form.exponent_bits)
    field = (infinite | ~normal).mux(infinite.wrap(1, signed=True).wrap(form.exponent_bits), field)
    cleared = infinite | (~normal & int(form.flushes))
    fraction = cleared.mux(nan << (places - 1), significand.wrap(places))
    rounded = (field.append(fraction, places) + (normal & ~infinite).append(up & ~cleared, places)).wrap(
        form.width - 1
    )
    cancels = total.eq(0) | (a.is_tiny & b.is_tiny & int(form.flushes))
    sign = swap.mux(b.sign, a.sign) & ~(subtract & cancels) & ~nan
    return sign.append(rounded, form.width - 1)


def fused_multiply_add(a: Float, b: Float, c: Float) -> Node:
    """The addend starts wholly above the product, and moves right to its place."""
    form, precision, a, b, c = a.format, a.format.precision, a.flushed, b.flushed, c.flushed
    lead = 2 * precision + _GUARD
    sign = a.sign ^ b.sign
    subtract = sign ^ c.sign
    gap = a.exponent + b.exponent - c.exponent + (lead - form.fraction_bits - form.bias)
    distance = (a.is_zero | b.is_zero).mux(0, maximum(gap, 0))
    exact = significand_product(a.significand, b.significand)
    total = _sum(
        exact, *shift_out(c.significand << (lead + _GUARD), distance, lead + precision + _GUARD), subtract
    )
    width = lead + precision + _GUARD + 2
    result_sign = total.eq(0).mux(sign & c.sign, sign ^ (total < 0))
    nan, special = product_specials(a, b)
    value = Real(
        c.is_special.mux(c.sign, special.mux(sign, result_sign)),
        c.exponent + distance + (1 - form.bias),
        magnitude(total).wrap(width),
        width,
    )
    nan = nan | c.is_nan | (special & c.is_special & subtract)
    return Float(form, round_unnormalised(form, value, Specials(nan, special | c.is_special))).flushed.bits


def scale(a: Float, power: int) -> Node:
    """`a` times 2 ** `power`."""
    if power == 0:
        return a.flushed.bits
    if a.format.flushes:
        return round_normalised(
            a.format, a.normalised.scaled(power), Specials(a.is_nan, a.is_special, a.is_zero)
        )
    form, value = a.format, a.real.scaled(power)
    specials = Specials(a.is_nan, a.is_special)
    if power < 0:
        return round_normalised(form, value, specials)
    return pack(form, value.scaled(form.bias).nearly_normalised(power), specials)
