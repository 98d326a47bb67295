"""Each float unit, with its operands and the judge of its results."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import cast

import mpmath
import numpy as np
from unit_accuracy import Rows, distance, edges, errors, operands, random_float

from tepal.hardware.arithmetic.floats import units
from tepal.hardware.arithmetic.floats.formats import FORMATS, Format
from tepal.hardware.arithmetic.recurrences import Iterative, Stepped
from tepal.hardware.graph import Span, Unit, wrapped

BY_NAME = {form.name: form for form in FORMATS.values()}
WIDE = (BY_NAME["f32"], BY_NAME["f64"])


@dataclass(frozen=True)
class Trial:
    name: str  # the unit's
    make: Callable[..., Unit]
    operands: Callable[[int], Rows]  # given how many random ones are wanted
    errors: Callable[[Rows, Sequence[int]], list[float]]  # in ulp
    follows_family: bool = False  # whether `make` takes the shapes of a `Graph`


def trials() -> Iterator[Trial]:
    """Every operator in every format; and for the others, their most used types."""
    for form in sorted(FORMATS.values(), key=lambda form: form not in WIDE):
        for name in units.ROUNDED | units.ELEMENTARY:
            if units.has_unit(name, form):
                yield _operator(name, form)
    for name in ("add", "mul", "fma", "div", "sqrt"):
        yield _operator(name, replace(BY_NAME["f32"], flushes=True))
    yield from (_iterative(_operator(name, BY_NAME["f32"])) for name in ("div", "sqrt"))
    yield from map(_power, WIDE)
    for other in ("f64", "f16", "bf16"):
        yield from (_conversion(BY_NAME["f32"], BY_NAME[other]), _conversion(BY_NAME[other], BY_NAME["f32"]))
    for form, signed in product(WIDE, (True, False)):
        span = Span.bits(form.width, signed)
        yield from (_from_integer(span, form), _to_integer(form, span))


def _operator(name: str, form: Format) -> Trial:
    arity, _ = (units.ROUNDED | units.ELEMENTARY)[name]
    return Trial(
        f"{name}_{form.name}" + "_flushing" * form.flushes,
        partial(units.float_unit, name, form),
        partial(operands, name, form, arity),
        partial(errors, name, form),
        follows_family=name in ("add", "mul"),
    )


def _iterative(trial: Trial) -> Trial:
    """With a cycle for each step. Its last operand starts it."""
    return Trial(
        f"{trial.name}_iterative",
        lambda: Iterative(cast(Stepped, trial.make()), 1),
        lambda count: [(*row, 1) for row in trial.operands(count)],
        lambda rows, results: trial.errors([row[:-1] for row in rows], results),
    )


def _trial(
    make: Callable[[], Unit],
    fixed: Rows,
    draw: Callable[[random.Random], tuple[int, ...]] | None,
    error: Callable[..., float],
) -> Trial:
    """`error` takes a result and then its operands."""

    def rows(count: int) -> Rows:
        rng = random.Random(make().name)
        return [*fixed, *(draw(rng) for _ in range(count) if draw)]

    return Trial(
        make().name, make, rows, lambda rows, got: [error(x, *row) for x, row in zip(got, rows, strict=True)]
    )


def _conversion(source: Format, to: Format) -> Trial:
    def draw(rng: random.Random) -> tuple[int]:
        """Half are next to a tie between two values of `to`."""
        low = random_float(to, rng)
        tie = source.round(to.from_bits(low) / 2 + to.from_bits(low + 1) / 2)
        near = (source.to_bits(tie) + rng.randint(-1, 1)) % (1 << source.width)
        return (rng.choice((near, random_float(source, rng))),)

    def error(got: int, a: int) -> float:
        return distance(to, to.from_bits(got), source.from_bits(a), rounded=True)

    every = source.width == 16
    fixed = [(a,) for a in (range(1 << 16) if every else edges(source))]
    return _trial(partial(units.conversion_unit, source, to), fixed, None if every else draw, error)


def _from_integer(source: Span, to: Format) -> Trial:
    def draw(rng: random.Random) -> tuple[int]:
        """Of any length, and often with a run of zeros that makes a tie."""
        cut = rng.choice((0, rng.randrange(source.width)))
        bits = rng.randint(source.low, source.high) >> rng.randrange(source.width) >> cut << cut
        return (wrapped(bits + rng.randint(-1, 1), source.width, source.signed),)

    def error(got: int, a: int) -> float:
        return distance(to, to.from_bits(got), to.round_exact(a), rounded=True)

    fixed = [(a,) for a in (source.low, 0, 1, source.high)]
    return _trial(partial(units.from_integer_unit, source, to), fixed, draw, error)


def _to_integer(source: Format, to: Span) -> Trial:
    def draw(rng: random.Random) -> tuple[int]:
        within = source.round(math.ldexp(rng.uniform(-1, 1), rng.randint(0, to.width + 1)))
        return (rng.choice((source.to_bits(within), random_float(source, rng))),)

    def error(got: int, a: int) -> float:
        value = source.from_bits(a)
        true = 0 if math.isnan(value) else int(min(max(value, to.low), to.high))
        return 0 if wrapped(got, to.width, to.signed) == true else math.inf

    return _trial(partial(units.to_integer_unit, source, to), [(a,) for a in edges(source)], draw, error)


def _power(form: Format) -> Trial:
    def draw(rng: random.Random) -> tuple[int, int]:
        """Half have a base that keeps the power in range, however large the exponent."""
        n = wrapped(rng.getrandbits(32), 32, True) >> rng.randrange(32) or 1
        base = form.round(rng.choice((-1, 1)) * 2.0 ** (rng.uniform(-form.bias, form.bias) / n))
        return rng.choice((form.to_bits(base), random_float(form, rng))), n % (1 << 32)

    def error(got: int, a: int, bits: int) -> float:
        base, n = form.from_bits(a), wrapped(bits, 32, True)
        with np.errstate(all="ignore"), mpmath.workprec(120):
            true = float(np.power(base * 1.0, float(n)))
            exact = mpmath.mpf(base) ** n if all(x and math.isfinite(x) for x in (true, base)) else true
            return distance(form, form.from_bits(got), exact, rounded=False)

    fixed = list(product(edges(form), (0, 1, 2, 3, (1 << 31) - 1, 1 << 31, (1 << 32) - 2, (1 << 32) - 1)))
    return _trial(partial(units.integer_power_unit, form, 32), fixed, draw, error)
