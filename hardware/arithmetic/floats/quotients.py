"""Correctly rounded quotients, square roots and remainders."""

from __future__ import annotations

from itertools import count

from ...graph import Node
from ..products import product, scaled_product
from ..quotients import division_step
from .formats import Float, Real
from .rounding import Specials, round_normalised


def _quotient_bits(rest: Node, divisor: Node, bits: int) -> tuple[Node, Node]:
    """The first bits of a quotient below 2, and the remainder."""
    quotient = rest.graph.node(0)
    for at in range(bits):
        goes, rest = division_step(rest << min(at, 1), divisor)
        quotient = quotient.append(goes, 1)
    return quotient, rest


def _with_leading_one(value: Real) -> Node:
    """A normalised significand, with its first bit as a constant."""
    return value.sign.graph.node(1).append(value.significand, value.width - 1)


def divide(a: Float, b: Float) -> Node:
    x, y = a.real.normalised(), b.real.normalised()
    width = a.format.precision + 2
    quotient, rest = _quotient_bits(_with_leading_one(x), _with_leading_one(y), width)
    value = Real(a.sign ^ b.sign, x.exponent - y.exponent, quotient, width).nearly_normalised(1)
    nan = a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_special & b.is_special)
    specials = Specials(nan, a.is_special | b.is_zero, a.is_zero | b.is_special)
    return round_normalised(a.format, value, specials, rest.ne(0))


def square_root(a: Float) -> Node:
    """A bit at a time. No root lies halfway between two floats, so the remainder is not needed."""
    x = a.real.normalised()
    width = a.format.precision + 1
    radicand = _with_leading_one(x) << x.exponent[0] << width
    root, rest = a.bits.graph.node(1), (radicand >> (2 * width - 2)) - 1
    for at in reversed(range(0, 2 * width - 2, 2)):
        goes, rest = division_step(rest.append(radicand >> at, 2), root.append(1, 2))
        root = root.append(goes, 1)
    specials = Specials(a.is_nan | a.is_negative, a.is_special, a.is_zero)
    return round_normalised(a.format, Real(a.sign, x.exponent >> 1, root, width), specials, sticky=1)


def remainder(a: Float, b: Float) -> Node:
    """C's `fmod`. Two to the gap between the exponents comes by squaring, modulo the divisor's significand.

    Each step is Barrett's reduction, which leaves a residue below twice the modulus.
    """
    form, precision, graph = a.format, a.format.precision, a.bits.graph
    x, y = a.real, b.real.normalised()
    modulus = _with_leading_one(y)
    inverse, _ = _quotient_bits(graph.node(1 << form.fraction_bits), modulus, precision + 7)

    def reduce(value: Node) -> Node:
        """Of a value below 2 ** (2 * precision + 3). The quotient is estimated to three more bits."""
        quotient = scaled_product(value >> (precision - 3), inverse, precision + 5) >> 3
        whole = product(quotient, modulus, precision + 1)
        return (value.wrap(precision + 1) - whole).wrap(precision + 1)

    signed_gap = x.exponent - y.exponent
    widest = signed_gap.span.high
    gap = signed_gap.wrap(widest.bit_length())
    squarings = next(n for n in count() if widest >> n <= 2 * precision + 2)
    power = reduce((gap >> squarings).lookup([1 << n for n in range((widest >> squarings) + 1)]))
    for at in reversed(range(squarings)):
        power = reduce(product(power, power) << gap[at])
    _, rest = division_step(reduce(product(power, x.significand)), modulus)

    unchanged = (signed_gap < 0) | b.is_special
    value = Real(a.sign, unchanged.mux(x.exponent, y.exponent), unchanged.mux(x.significand, rest), precision)
    return round_normalised(form, value.normalised(), Specials(a.is_special | b.is_nan | b.is_zero))
