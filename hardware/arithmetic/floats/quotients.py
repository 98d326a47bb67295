"""Correctly rounded quotients, square roots and remainders."""

from __future__ import annotations

from itertools import count

from ...graph import Node
from ..products import product, scaled_product
from ..recurrences import Recurrence, Steps, division_step
from .formats import Float, Real
from .rounding import Specials, round_normalised


def _quotient_bits(steps: Steps, dividend: Node, divisor: Node, bits: int) -> tuple[Node, Node]:
    """The first bits of a quotient below 2, and the remainder."""
    zero, kept = (
        dividend.graph.node(0),
        _with_leading_one(steps.kept(divisor.wrap(divisor.width - 1)), divisor.width),
    )
    return steps.run(
        Recurrence(
            count=bits, rest=dividend >> 1, digits=zero, source=dividend[0], width=1, divisor=lambda _: kept
        )
    )


def _with_leading_one(significand: Node, width: int) -> Node:
    """A normalised significand, with its first bit as a constant."""
    return significand.graph.node(1).append(significand, width - 1)


def _kept(steps: Steps, *specials: Node) -> Specials:
    return Specials(*map(steps.kept, specials))


def divide(steps: Steps, a: Float, b: Float) -> Node:
    x, y, precision = a.normalised, b.normalised, a.format.precision
    dividend, divisor = (_with_leading_one(each.significand, precision) for each in (x, y))
    quotient, rest = _quotient_bits(steps, dividend, divisor, precision + 2)
    sign, exponent = steps.kept(a.sign ^ b.sign), steps.kept(x.exponent - y.exponent)
    value = Real(sign, exponent, quotient, precision + 2).nearly_normalised(1)
    nan = a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_special & b.is_special)
    specials = _kept(steps, nan, a.is_special | b.is_zero, a.is_zero | b.is_special)
    return round_normalised(a.format, value, specials, rest.ne(0))


def square_root(steps: Steps, a: Float) -> Node:
    """A bit at a time. No root lies halfway between two floats, so the remainder is not needed."""
    x, precision = a.normalised, a.format.precision
    radicand = _with_leading_one(x.significand, precision) << x.exponent[0]
    root, _ = steps.run(
        Recurrence(
            count=precision,
            rest=(radicand >> (precision - 1)) - 1,
            digits=a.bits.graph.node(1),
            source=radicand,
            width=precision - 1,
            taken=2,
            divisor=lambda root: root.append(1, 2),
        )
    )
    value = Real(steps.kept(a.sign), steps.kept(x.exponent >> 1), root, precision + 1)
    specials = _kept(steps, a.is_nan | a.is_negative, a.is_special, a.is_zero)
    return round_normalised(a.format, value, specials, sticky=1)


def remainder(a: Float, b: Float) -> Node:
    """C's `fmod`. Two to the gap between the exponents comes by squaring, modulo the divisor's significand.

    Each step is Barrett's reduction, which leaves a residue below twice the modulus.
    """
    form, precision, graph = a.format, a.format.precision, a.bits.graph
    x, y = a.real, b.real.normalised()
    modulus = _with_leading_one(y.significand, precision)
    inverse, _ = _quotient_bits(Steps(), graph.node(1 << form.fraction_bits), modulus, precision + 7)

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
