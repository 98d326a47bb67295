"""Correctly rounded products."""

from __future__ import annotations

from ...graph import Node
from ..bits import at_least, shift_by_digit, weighted_sum
from ..products import product, shifted_copies
from .formats import Float
from .rounding import finished, rounds_up

_SHORT_LIMB = 7  # the product of two such is small enough for logic
_GROUP = 3  # bits; a product's leading one then has four places, which one level of multiplexers can reach


def significand_product(a: Node, b: Node) -> Node:
    """Of unsigned numbers of one width. 24 bits take two DSP blocks; square ones, by Karatsuba's identity."""
    limb = a.graph.limb
    if not limb + 1 < a.width <= max(limb + _SHORT_LIMB, a.graph.wide_limb):
        return product(a, b)
    if a.width <= a.graph.wide_limb:
        return weighted_sum([(0, a * b.wrap(limb)), (limb, a * (b >> limb))]).wrap(a.width + b.width)
    (a_low, a_high), (b_low, b_high) = ((x.wrap(limb), x >> limb) for x in (a, b))
    low, high = a_low * b_low, weighted_sum(shifted_copies(a_high, b_high))
    width = a.width + b.width - limb
    middle = (low >> limb) + high
    early = middle.append(low, limb).wrap(width) + middle
    crossed = (a_low - a_high) * (b_low - b_high)
    return (early.wrap(width) - crossed.wrap(width)).wrap(width).append(low, limb)


def product_specials(a: Float, b: Float) -> tuple[Node, Node]:
    """Whether a product is NaN, and whether it is NaN or infinite."""
    special = a.is_special | b.is_special
    return a.is_nan | b.is_nan | (special & (a.is_zero | b.is_zero)), special


def multiply(a: Float, b: Float) -> Node:
    return _flushing(a, b) if a.format.flushes else _gradual(a, b)


def _flushing(a: Float, b: Float) -> Node:
    """A product just below the least normal number may still round up to it."""
    form, places = a.format, a.format.fraction_bits
    exact = significand_product(a.significand, b.significand)
    nan, special = product_specials(a, b)
    zero, carry = a.is_zero | b.is_zero, exact[2 * places + 1]
    total = (a.field.append(1, 1) + b.field.append(1, 1)) >> 1  # the result's field, plus `bias` + 1

    def reaches(field: int) -> Node:
        least = field + form.bias + 1
        return at_least(total, least) | (total.eq(least - 1) & carry)

    full = exact[places : 2 * places].eq((1 << places) - 1)
    barely = total.eq(form.bias + 1) & full & ~carry
    infinite = special | reaches(form.top_field)
    fixed = infinite | zero | ~(reaches(1) | barely)
    fraction = carry.mux(exact[places + 1 : 2 * places + 1], exact[places : 2 * places])
    sticky = exact.wrap(places - 1).ne(0)
    up = carry.mux(*(rounds_up(exact >> (places - 1), below, sticky) for below in (2, 1)))
    field = ((total ^ (form.bias + 1)).wrap(form.exponent_bits) + carry).wrap(form.exponent_bits)
    field = fixed.mux(infinite.mux(form.top_field, 0), field)
    return finished(form, a.sign ^ b.sign, field, fixed.mux(0, fraction), (up | barely) & ~fixed, nan)


def _leading_group(a: Float, b: Float) -> list[Node]:
    """For each group of bits, whether it holds the leading one of the operand that may be subnormal.

    Only one operand counts, since the product of two subnormals rounds to zero.
    """
    starts = reversed(range(0, a.format.precision, _GROUP))
    flags = [a.is_tiny.mux(*(x.significand[at : at + _GROUP].ne(0) for x in (a, b))) for at in starts]
    return [flag & ~flag.graph.any(flags[:at]) for at, flag in enumerate(flags)][::-1]


def _encoded(one_hot: list[Node], values: list[int]) -> Node:
    """The value whose bit is set, or else 0."""
    graph = one_hot[0].graph
    word = graph.node(0)
    for at in reversed(range(max(values).bit_length())):
        word = word.append(graph.any(bit for bit, x in zip(one_hot, values, strict=True) if x >> at & 1), 1)
    return word


def _gradual(a: Float, b: Float) -> Node:
    """One shift to the right both normalises the product and makes it subnormal.

    Its whole groups follow from the operands, while they are multiplied, and the last 0 to 3 bits from the
    product.
    """
    form, precision = a.format, a.format.precision
    exact = significand_product(a.significand, b.significand)
    nan, special = product_specials(a, b)
    total = a.exponent + b.exponent
    origin, most = precision + form.bias, (2 * precision - 1) // _GROUP
    infinite = special | at_least(total, form.bias + form.top_field)
    infinite |= total.eq(form.bias + form.top_field - 1) & exact[2 * precision - 1]
    zero = a.is_zero | b.is_zero | ~at_least(total, max(origin - 2 * precision, 0))
    fixed = infinite | zero

    # A subnormal result is shifted by `origin - total`. The tables need only the low bits of that.
    index = total.wrap((2 * precision).bit_length())
    shifts = [min((origin - n) % (1 << index.width), 2 * precision) for n in range(1 << index.width)]
    least_groups = index.lookup([min(n // _GROUP, most) for n in shifts])
    least_bits = index.lookup([n - _GROUP * min(n // _GROUP, most) for n in shifts])
    leading = _leading_group(a, b)
    modulus = 1 << (form.exponent_bits + 2)
    offset = _encoded(leading, [(_GROUP * n - origin) % modulus for n in range(len(leading))])
    field = (total + offset).wrap(form.exponent_bits + 2)
    subnormal = field[form.exponent_bits + 1]
    groups = subnormal.mux(least_groups, _encoded(leading, [*range(len(leading))]))
    limit = subnormal.mux(least_bits, 0)

    value, sticky = exact << 1, exact.graph.node(0)
    for at in reversed(range(0, groups.width, 2)):
        digit = groups[at : at + 2].within(0, most >> at)
        value, lost = shift_by_digit(value, digit, _GROUP << at, precision + 1 + (_GROUP << at))
        sticky |= lost
    # The four places of the leading one decide the last shift, and what the exponent gains.
    ahead = value[precision : precision + 1 + _GROUP].append(limit, 2)
    bits = ahead.lookup([max((n >> 2).bit_length() - 1, n % 4) for n in range(64)])
    gain = ahead.lookup([max((n >> 2).bit_length() - n % 4, 0) for n in range(64)])
    value, lost = shift_by_digit(value, bits, 1, precision)
    up = rounds_up(value, 1, sticky | lost) & ~fixed
    field = (fixed | subnormal).mux(infinite.mux(form.top_field, 0), field.wrap(form.exponent_bits))
    return finished(
        form,
        a.sign ^ b.sign,
        field,
        fixed.mux(0, value >> 1),
        fixed.mux(0, gain).append(up, form.fraction_bits),
        nan,
    )
