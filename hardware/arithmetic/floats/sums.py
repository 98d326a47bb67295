"""Correctly rounded sums."""

from __future__ import annotations

from functools import reduce

from ...graph import Kind, Node, gate, wrapped
from ..bits import invert_if, magnitude, maximum, one_of, shift_by_digit, shift_out
from .formats import Float, Real
from .products import product_specials, significand_product
from .rounding import Specials, finished, pack, round_normalised, round_unnormalised, rounds_up

_EITHER = (Kind.MUX, 0, 2, (Kind.MUX, 1, 3, 4))  # of two bits, a word for each, and one for neither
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
    near &= ~(a.is_flushed | b.is_flushed)
    return near.mux(gap.wrap(width + 1).append(borrow, 1).lookup(halves), most)


def _aligned(a: Float, b: Float, swap: Node) -> tuple[Node, Node]:
    """The lesser significand in its place, with guard bits; and whether a set bit was lost."""
    words = [x.significand << guard for x in (b, a) for guard in (_GUARD, _GUARD - 1)]
    value, lost = one_of(swap.append(a.exponent[0] ^ b.exponent[0], 1), words), swap.graph.node(0)
    halves = _halved_gap(a, b, (value.width + 1).bit_length() - 1)
    for at in range(0, halves.width, 2):
        value, more = shift_by_digit(value, halves[at : at + 2], 2 << at, value.width)
        lost |= more
    return value, lost


def _nearly_normalised(value: Node, width: int, limit: Node, cleared: Node) -> tuple[Node, Node, Node]:
    """Shifts left by twos until one of the top two of `width` bits is set, but by `limit` twos at most.

    Gives all but the last bit, the twos, and whether they reach the limit. Each level of multiplexers finds
    its own digit of them, so no leading zeros are counted. A `cleared` value is shifted out altogether.
    """
    graph, most = value.graph, -(-width // 2)
    reach, twos, kept = most.bit_length(), graph.node(0), width - 1
    is_bound = (limit >> reach).eq(0)
    for at in reversed(range(0, reach, 2)):
        stride, bound, count = 2 << at, limit[at : at + 2], min((most >> at) + 1, 4)
        stops = [
            value[max(width - (n + 1) * stride, 0) : width - n * stride].ne(0) | (is_bound & bound.eq(n))
            for n in range(count - 1)
        ]
        digit, left = _first_of(stops, cleared), min(kept + stride - 2, width)
        value = one_of(digit, [(value << n * stride)[width - left : width] for n in range(count)])
        twos, is_bound, width = twos.append(digit, 2), is_bound & bound.eq(digit), left
    return value, twos, is_bound


def _first_of(flags: list[Node], ignored: Node) -> Node:
    """The position of the first that is set; or else, or if they are `ignored`, their number."""
    if len(flags) == 1:
        return ignored | ~flags[0]
    index = reduce(lambda high, flag: high.append(flag, 1), reversed(flags), ignored)
    firsts = [(n & -n).bit_length() - 1 if 0 < n < 1 << len(flags) else len(flags) for n in range(16)]
    return index.lookup(firsts)


def add(a: Float, b: Float) -> Node:
    form, places = a.format, a.format.fraction_bits
    swap, subtract = a.magnitude < b.magnitude, a.sign ^ b.sign
    exponent, fraction = swap.mux(b.exponent, a.exponent), swap.mux(b.fraction, a.fraction)
    larger = (a.significand[places] | b.significand[places]).append(fraction, places)
    width = form.precision + _GUARD + 2
    total = _sum(larger, *_aligned(a, b, swap), subtract & ~(a.is_flushed | b.is_flushed)).wrap(width)
    huge, carry = (exponent >> 1).eq(form.top_field >> 1), total[width - 1]
    special, infinite = huge & exponent[0], huge & (exponent[0] | carry)
    nan = special & (fraction.ne(0) | (subtract & a.is_special & b.is_special))

    # A sum that cancels by more than a bit is exact, so rounding need not wait for the normalising shift.
    high, middle, low = (rounds_up(total, _GUARD + extra, 0) for extra in (2, 1, 0))
    up = carry.mux(high, total[width - 2].mux(middle, low)) & ~infinite
    value, twos, is_bound = _nearly_normalised(total >> 2, width - 2, exponent >> 1, infinite)
    field = ((exponent >> 1) - twos).append(exponent[0], 1)
    stays, moves = value[places + 1], ~is_bound | exponent[0]
    if form.flushes:
        words = value[1 : places + 1], value.wrap(places), a.bits.graph.node(0)
        fraction = gate(_EITHER, stays, moves & value[places], *words)
    else:
        fraction = (stays | ~moves).mux(value >> 1, value).wrap(places)
    normal = stays | (moves & value[places])
    field = normal.mux(field.wrap(form.exponent_bits), infinite.wrap(1, signed=True).wrap(form.exponent_bits))
    cancels = total.eq(0) | (a.is_flushed & b.is_flushed)
    sign = swap.mux(b.sign, a.sign) & ~(subtract & cancels)
    return finished(form, sign, field, fraction, stays.append(up, places), nan)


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
