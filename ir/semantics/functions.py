"""The parts of the scalar ops' meanings that take more than an expression."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction

from ..floats import FloatFormat


def quotient(a: int, b: int) -> int:
    """Rounds towards zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def integer_power(base: int, exponent: int, width: int) -> int:
    if exponent >= 0:
        return pow(base, exponent, 1 << width)
    return base ** (exponent & 1) if abs(base) == 1 else 0


def binomial_progress(steps: int, checkpoints: int) -> int:
    """Griewank and Walther's Revolve: how far to advance before the next checkpoint."""
    n, s = steps, checkpoints
    if n <= 1 or s <= 1:
        return n
    low, high = 0, 1
    while math.comb(s + high, high) < n:
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if math.comb(s + middle, middle) < n else (low, middle)
    t, beta = high, math.comb(s + high, high)
    least, most = max(n - beta * s // (s + t), 1), min(beta * t // (s + t), n - 1)
    return max(min((least + most) // 2, n - (s - 1)), 1)


def saturate(value: float, low: int, high: int) -> int:
    return 0 if math.isnan(value) else low if value <= low else high if value >= high else int(value)


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def remainder(a: float, b: float) -> float:
    return math.fmod(a, b) if b and math.isfinite(a) else math.nan


def fused_multiply_add(a: float, b: float, c: float, format: FloatFormat) -> float:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    return format.round_exact(Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(c) else c


def maximum(a: float, b: float) -> float:
    """NaN if either is; -0 is less than +0."""
    if a == b:
        return b if math.copysign(1, a) < 0 else a
    return a if a > b or math.isnan(a) else b


def minimum(a: float, b: float) -> float:
    return -maximum(-a, -b)


def to_integral(rounding: Callable[[float], int], value: float) -> float:
    return math.copysign(rounding(value), value) if math.isfinite(value) else value


def half_away(value: float) -> int:
    """The nearest integer, ties away from zero."""
    fraction, whole = math.modf(value)
    return int(whole) + int(2 * fraction)


def elementary(function: Callable[[float], float], value: float) -> float:
    """A function of the `math` module, giving IEEE 754's results where that raises an exception."""
    try:
        return function(value)
    except OverflowError:
        return math.copysign(math.inf, value) if function is math.sinh else math.inf
    except ValueError:
        return _POLES.get((function, value), math.nan)


_POLES: dict[tuple[Callable[[float], float], float], float] = {
    (math.log, 0): -math.inf,
    (math.log2, 0): -math.inf,
    (math.log10, 0): -math.inf,
    (math.log1p, -1): -math.inf,
    (math.atanh, -1): -math.inf,
    (math.atanh, 1): math.inf,
}


def cube_root(value: float) -> float:
    """The C library's result is up to four ulp out; one exact Newton step mends it."""
    if not (value and math.isfinite(value)):
        return value
    root = Fraction(math.cbrt(value))
    return float((2 * root + Fraction(value) / root**2) / 3)


def power(base: float, exponent: float) -> float:
    """IEEE 754's pow. An integer exponent keeps its parity, however large."""
    odd = exponent % 2 == 1
    if -math.inf < base < 0 and not math.isinf(exponent) and exponent % 1:
        return math.nan
    try:
        size = math.pow(abs(base), exponent)
    except (OverflowError, ValueError):
        size = math.inf
    return math.copysign(size, base) if odd else size
