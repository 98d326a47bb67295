"""Functions with values in [-1, 1]: tanh, erf, sine and cosine.

Near a zero each is its distance from that zero times a smooth factor, which keeps the relative error
small. The tables of tanh and erf come from the host's double precision, so those stop at f32.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from itertools import count, takewhile

from ...graph import Node
from ..bits import invert_if, shift_right
from ..products import product, scaled_product
from .conversions import fixed_point
from .formats import Float, Real
from .polynomial import approximate
from .rounding import Specials, round_normalised

WIDEST = 32
_PI_BITS = 160
_GUARD = 5  # bits beyond the precision of the result


def _times_factor(value: Real, factor: Node, point: int) -> Real:
    """A normalised value times a fixed-point factor from 1/2 to 4, normalised."""
    drop = value.width - 1
    significand = scaled_product(value.significand, factor.wrap(point + 2), drop).wrap(point + 3)
    return Real(value.sign, value.exponent + 2, significand, point + 3).nearly_normalised(3)


def _sigmoid(a: Float, function: Callable[[float], float]) -> Node:
    """An odd function that reaches 1 by 16. Half the table is for [0, 1), and an eighth for each binade."""
    form, x = a.format, a.real.normalised()
    point = form.precision + _GUARD

    def factor(t: Decimal) -> Decimal:
        binade, fraction = divmod(8 * float(t) - 4, 1)
        u = 2 * float(t)
        return Decimal(function(u) / u if binade < 0 else function(2**binade * (1 + fraction)))

    small, large = a.field < form.bias, a.field >= form.bias + 4
    by_binade = (a.field - form.bias).wrap(2).append(a.fraction, form.fraction_bits) << (_GUARD - 1)
    argument = (~small).append(small.mux(fixed_point(a.real, 0, point)[0], by_binade | -large), point)
    one = 1 << form.fraction_bits
    multiplier = Real(a.sign, small.mux(x.exponent, 0), small.mux(x.significand, one), x.width)
    value = _times_factor(multiplier, *approximate(factor, argument, point + 1, form.precision + 2))
    return round_normalised(form, value, Specials(a.is_nan))


def tanh(a: Float) -> Node:
    return _sigmoid(a, math.tanh)


def erf(a: Float) -> Node:
    return _sigmoid(a, math.erf)


@cache
def _inverse_pi(point: int) -> int:
    """2 ** `point` / pi, by Machin's formula."""
    one = 1 << (point + 16)

    def arccotangent(n: int) -> int:
        terms = takewhile(bool, (one // (k * n**k) for k in count(1, 2)))
        return sum(term * (-1) ** at for at, term in enumerate(terms))

    return (one << point) // (16 * arccotangent(5) - 4 * arccotangent(239))


def _sine_factor(t: Decimal) -> Decimal:
    """sin(pi t / 2) / (t / 2), by Taylor's series."""
    term = total = pi = (1 << _PI_BITS) / Decimal(_inverse_pi(_PI_BITS))
    for n in count(2, 2):
        term *= -((pi * t / 2) ** 2) / (n * (n + 1))
        if total == (total := total + term):
            break
    return total


def _sine(a: Float, quarter_turns: int) -> Node:
    """sin(|a| + `quarter_turns` * pi / 2), times the sign of `a` if there are none.

    |a| / pi modulo 2 needs only the bits of 1 / pi that the exponent selects (Payne and Hanek, 1983), and
    enough of them for the float that is nearest to a multiple of pi.
    """
    form, graph = a.format, a.bits.graph
    point = 2 * form.precision + form.exponent_bits + _GUARD
    places = point + form.precision
    digits = graph.node(_inverse_pi(places + form.top_field - form.bias - form.fraction_bits))
    window = shift_right(digits, a.field ^ form.top_field).wrap(places + 1)
    turns = (product(a.significand, window, places + 1) >> form.precision) + (quarter_turns << (point - 1))
    distance = invert_if(turns[point - 1], turns).wrap(point - 1)
    sign = turns[point] if quarter_turns else turns[point] ^ a.sign
    kept = form.precision + _GUARD
    multiplier = Real(sign, graph.node(-2), distance, point - 1).normalised().truncated(kept)

    value = _times_factor(
        multiplier, *approximate(_sine_factor, distance >> (point - 1 - kept), kept, form.precision + 1)
    )
    return round_normalised(form, value, Specials(a.is_special))


def sin(a: Float) -> Node:
    is_own_sine = a.field < a.format.bias - a.format.precision // 2 - 1
    return is_own_sine.mux(a.bits, _sine(a, 0))


def cos(a: Float) -> Node:
    return _sine(a, 1)
