"""Operands that are hard for float units, and each unit's error against NumPy, mpmath or exact fractions."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np

from tepal.hardware.arithmetic.floats.formats import Format
from tepal.hardware.arithmetic.floats.units import ROUNDED

Rows = Sequence[tuple[int, ...]]


def _fma(form: Format, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return a * b + c
    return form.round_exact(Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(c) else c


IN_DOUBLES: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "mul": np.multiply,
    "div": np.divide,
    "sqrt": np.sqrt,
    "rem": np.fmod,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "powf": np.power,
    "erf": np.vectorize(math.erf),
    **{name: getattr(np, name) for name in ("exp", "exp2", "log", "log2", "tanh", "sin", "cos")},
}
BEYOND_DOUBLES: dict[str, Callable[..., mpmath.mpf]] = {
    "exp": mpmath.exp,
    "exp2": lambda a: mpmath.power(2, a),
    "log": mpmath.log,
    "log2": lambda a: mpmath.log(a, 2),
    "rsqrt": lambda a: 1 / mpmath.sqrt(a),
    "powf": mpmath.power,
    "sin": mpmath.sin,
    "cos": mpmath.cos,
}


def edges(form: Format) -> list[int]:
    """Zeros, infinities, NaNs, small whole numbers, and the ends of the subnormal and normal ranges."""
    normal, infinity = 1 << form.fraction_bits, form.to_bits(math.inf)
    sizes = [0, 1, normal - 1, normal, form.one - 1, form.one + 1, infinity - 1, infinity, infinity + 1]
    sizes += [form.to_bits(x) for x in (0.5, 1.0, 1.5, 2.0, 3.0, math.nan)]
    return [sign << (form.width - 1) | size for sign in (0, 1) for size in sizes]


def random_float(form: Format, rng: random.Random) -> int:
    """Any exponent, or one near 1 or an end; any fraction, or one with long runs, which makes ties."""
    middle = form.bias + rng.randint(-form.precision - 2, form.exponent_bits + 2)
    field = rng.choice((rng.randrange(form.top_field), middle, middle, rng.randrange(3), form.top_field - 1))
    fraction, cut = rng.getrandbits(form.fraction_bits), rng.randrange(form.precision)
    ones = (1 << form.fraction_bits) - 1
    fraction = rng.choice(
        (fraction, fraction, fraction >> cut, fraction >> cut << cut, ones ^ fraction >> cut)
    )
    return (rng.getrandbits(1) << form.exponent_bits | field) << form.fraction_bits | fraction


def _aimed(name: str, form: Format, row: list[int], rng: random.Random) -> float:
    """A last operand that cancels, or puts the result where it is hard to get."""
    a, *others = (np.float64(form.from_bits(x)) for x in row)
    tiny = np.ldexp(rng.uniform(1, 2), rng.randint(-form.precision - 2, 1) - form.bias)
    power = rng.uniform(-form.bias - form.precision - 1, form.bias + 2)
    aims = {
        "add": lambda: np.ldexp(-a, rng.choice((0, 0, 1, rng.randint(0, form.precision + 3)))),
        "mul": lambda: tiny / a,
        "div": lambda: a / tiny,
        "fma": lambda: -a * others[0],
        "rem": lambda: a / rng.randint(1, 1000),
        "sqrt": lambda: a * a,
        "powf": lambda: rng.choice((float, np.rint))(power / np.log2(abs(a))),
        "exp": lambda: power * math.log(2),
        "exp2": lambda: power,
        "log": lambda: 1 + np.ldexp(rng.uniform(-1, 1), -rng.randrange(form.precision)),
        "sin": lambda: rng.getrandbits(rng.randint(1, 30)) * math.pi / 2,
    }
    return float(aims.get({"log2": "log", "cos": "sin"}.get(name, name), lambda: rng.uniform(0, 6))())


def operands(name: str, form: Format, arity: int, count: int) -> Rows:
    """Every operand of a unary 16-bit unit. Otherwise all tuples of edges, and `count` seeded ones."""
    if arity * form.width == 16:
        return [(x,) for x in range(1 << 16)]
    rng, rows = random.Random(f"{name} {form.name}"), list(product(edges(form), repeat=arity))
    with np.errstate(all="ignore"):
        for _ in range(count):
            row = [random_float(form, rng) for _ in range(arity)]
            if rng.random() < 0.4:
                near = form.to_bits(form.round(_aimed(name, form, row, rng))) + rng.choice((-1, 0, 0, 1))
                row[-1] = near % (1 << form.width)
            rows.append(tuple(row))
    return rows


def distance(form: Format, got: float, true: float | mpmath.mpf, *, rounded: bool) -> float:
    """In units in the last place. Infinite if a result that must be exact, or correctly `rounded`, is not."""
    nearest = form.round(float(true))
    if rounded or nearest == true or math.isnan(nearest):
        return 0 if repr(got) == repr(nearest) else math.inf
    if math.isnan(got) or math.copysign(1, got) != math.copysign(1, nearest):
        return math.inf
    beyond = mpmath.ldexp(1, form.bias + 1) if form.width == 64 else 2.0 ** (form.bias + 1)
    got, true = min(abs(got), beyond), min(abs(true), beyond)
    exponent = math.frexp(min(float(true), 1.7e308))[1] - 1 if float(true) else -form.bias
    return float(abs(true - got) / 2.0 ** (max(exponent, 1 - form.bias) - form.fraction_bits))


def errors(name: str, form: Format, rows: Rows, results: Sequence[int]) -> list[float]:
    """The `distance` of each result."""
    read = form.flushed if form.flushes else float
    values = [[read(form.from_bits(x)) for x in row] for row in rows]
    if name == "fma":
        truths = [_fma(form, *row) for row in values]
    else:
        with np.errstate(all="ignore"):
            truths = IN_DOUBLES[name](*(np.array(values).T * 1.0)).tolist()  # the product quietens NaNs
    if form.flushes:
        truths = [form.flushed(form.round(true)) for true in truths]
    with mpmath.workprec(100):
        if form.width == 64 and name in BEYOND_DOUBLES:
            truths = [
                BEYOND_DOUBLES[name](*row) if all(x and math.isfinite(x) for x in (true, *row)) else true
                for true, row in zip(truths, values, strict=True)
            ]
        pairs = zip(map(form.from_bits, results), truths, strict=True)
        return [distance(form, got, true, rounded=name in ROUNDED) for got, true in pairs]
