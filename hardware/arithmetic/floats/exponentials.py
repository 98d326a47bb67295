"""Exponentials, logarithms and powers.

Each is within half a unit in the last place before it is rounded, so a result that the format can hold
comes out exactly, and any other within one unit.
"""

from __future__ import annotations

from decimal import Decimal

from ...graph import Node
from ..bits import invert_if
from ..products import product, scaled_product
from .conversions import fixed_point, fraction_mask, integer_as_real, is_odd
from .formats import Float, Format, Real
from .polynomial import PRECISE, Function, approximate
from .rounding import Specials, round_normalised

_LN2 = PRECISE.ln(2)
_GUARD = 4  # bits of an exponential's argument beyond the precision of its result


def _fixed(value: Decimal, point: int) -> int:
    return round(PRECISE.multiply(value, 1 << point))


def _from_one_to_two(function: Function, x: Node, width: int, form: Format) -> tuple[Node, int]:
    """A significand from a function whose values lie in [1, 2], and its width."""
    value, point = approximate(lambda t: function(t) - 1, x, width, form.precision + 1)
    outside = (value >> point).ne(0)
    fraction = outside.mux((value >= 0).wrap(1, signed=True), value)
    return x.graph.node(1).append(fraction, point), point + 1


def _argument_bits(form: Format) -> int:
    """The precision that the argument of `_two_to` needs."""
    return form.exponent_bits + form.precision + _GUARD


def _times(a: Real, b: Real, width: int) -> Real:
    a, b = a.truncated(width), b.truncated(width)
    drop = max(a.width + b.width - width - 2, 0)
    significand = scaled_product(a.significand, b.significand, drop).wrap(a.width + b.width - drop)
    return Real(a.sign ^ b.sign, a.exponent + b.exponent + 1, significand, a.width + b.width - drop)


def _two_to(form: Format, power: Real, endless: Node, nan: Node, sign: Node) -> Node:
    """Plus or minus 2 ** `power`. The power has one leading zero at most, unless it is tiny or `endless`."""
    point = form.precision + _GUARD
    size, large = fixed_point(power, form.exponent_bits + 1, point)
    fixed = invert_if(power.sign, size)
    significand, width = _from_one_to_two(lambda t: (t * _LN2).exp(), fixed.wrap(point), point, form)
    large = large | endless
    specials = Specials(nan, large & ~power.sign, large)
    return round_normalised(form, Real(sign, fixed >> point, significand, width), specials)


def exp2(a: Float) -> Node:
    return _two_to(a.format, a.real, a.is_special, a.is_nan, a.bits.graph.node(0))


def exp(a: Float) -> Node:
    node, width = a.bits.graph.node, _argument_bits(a.format) - 1
    log2_e = Real(node(0), node(0), node(_fixed(PRECISE.divide(1, _LN2), width - 1)), width)
    return _two_to(a.format, _times(a.real, log2_e, width), a.is_special, a.is_nan, node(0))


def _logarithm(a: Float, unit: Decimal, accuracy: int) -> Real:
    """ln |a| / `unit`, normalised, with a relative error of about 2 ** -`accuracy`.

    With |a| = 2 ** e * (1 + z) and z in [-1/4, 1/2), ln(1 + z) is z times a function that is near 1.
    """
    form, x = a.format, a.real.normalised()
    fraction = x.significand.wrap(form.fraction_bits)
    halved = fraction[form.fraction_bits - 1]

    def slope(t: Decimal) -> Decimal:
        z = t if 2 * t < 1 else (t - 1) / 2
        return (1 + z).ln() / z / unit

    factor, point = approximate(slope, fraction, form.fraction_bits, accuracy)
    z = halved.mux(a.bits.graph.node(-1).append(fraction, form.fraction_bits), fraction << 1)
    whole = product(x.exponent + halved, _fixed(PRECISE.divide(_LN2, unit), point))
    total = (whole << form.precision) + product(z, factor)
    size = invert_if(total < 0, total).wrap(total.width - 1)
    exponent = a.bits.graph.node(size.width - 1 - point - form.precision)
    return Real(total < 0, exponent, size, size.width).normalised().truncated(accuracy + 3)


def _log(a: Float, unit: Decimal) -> Node:
    value = _logarithm(a, unit, a.format.precision + 2)
    return round_normalised(a.format, value, Specials(a.is_nan | a.is_negative, a.is_special | a.is_zero))


def log(a: Float) -> Node:
    return _log(a, Decimal(1))


def log2(a: Float) -> Node:
    return _log(a, _LN2)


def _power(a: Float, y: Real, *, odd: Node, zero: Node, infinite: Node, nan: Node) -> Node:
    """The special cases are those of C's `pow`; the flags describe `y`."""
    form = a.format
    width = _argument_bits(form)
    logarithm = _logarithm(a, _LN2, width - 2)
    power = _times(logarithm, y.normalised(), width).nearly_normalised(1)
    unit = zero | a.magnitude.eq(form.one)
    endless = ~unit & (infinite | a.is_special | a.is_zero)
    nan = ~zero & a.bits.ne(form.one) & (nan | a.is_nan)
    power = Real(power.sign, unit.mux(-width, power.exponent), power.significand, power.width)
    return _two_to(form, power, endless, nan, a.sign & odd)


def power(a: Float, b: Float) -> Node:
    whole = (b.significand & fraction_mask(b)).eq(0)
    nan = b.is_nan | (a.is_negative & ~a.is_special & ~whole)
    return _power(a, b.real, odd=whole & is_odd(b), zero=b.is_zero, infinite=b.is_special, nan=nan)


def integer_power(a: Float, n: Node) -> Node:
    never = n.graph.node(0)
    return _power(a, integer_as_real(n), odd=n[0], zero=n.eq(0), infinite=never, nan=never)


def reciprocal_root(a: Float) -> Node:
    form, x = a.format, a.real.normalised()

    def doubled(t: Decimal) -> Decimal:
        return 2 / (1 + 2 * t if 2 * t < 1 else 4 * t).sqrt()

    argument = x.exponent[0].append(x.significand, form.fraction_bits)
    significand, width = _from_one_to_two(doubled, argument, form.precision, form)
    specials = Specials(a.is_nan | a.is_negative, a.is_zero, a.is_special)
    return round_normalised(form, Real(a.sign, (x.exponent >> 1) ^ -1, significand, width), specials)
