"""Rounded operators on every operand of tiny formats, and around the least normal number of real ones."""

import math
import random
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from unit_accuracy import operands

from tepal.hardware.arithmetic.floats.formats import FORMATS, Float, Format
from tepal.hardware.arithmetic.floats.sums import scale
from tepal.hardware.arithmetic.floats.units import float_unit
from tepal.hardware.graph import Unit

MEANINGS = {
    "add": np.add,
    "mul": np.multiply,
    "div": np.divide,
    "sqrt": np.sqrt,
    "fma": lambda a, b, c: a * b + c,
}
each_mode = pytest.mark.parametrize("flushes", [False, True], ids=["ieee", "flushing"])


def check(unit, form, meaning, rows):
    """A double is exact enough for these formats; an f64 sum, product, quotient or root is NumPy's own."""

    def read(value):
        return (
            math.copysign(0, value) if form.flushes and abs(value) < Fraction(2) ** (1 - form.bias) else value
        )

    columns = list(zip(*rows, strict=True))
    values = {bits: read(form.from_bits(bits)) for column in columns for bits in set(column)}
    with np.errstate(all="ignore"):
        exact = meaning(*(np.array([values[bits] for bits in column]) for column in columns)).tolist()
    rounded = {x.hex(): form.to_bits(read(form.round(x)) if x == x else math.nan) for x in exact}
    wrong = (
        row
        for row, x, got in zip(rows, exact, unit.evaluate_all(*columns), strict=True)
        if got != rounded[x.hex()]
    )
    assert next(wrong, None) is None


@each_mode
@pytest.mark.parametrize(
    ("name", "exponent", "fraction"),
    [
        ("add", 4, 2),
        ("add", 3, 3),
        ("mul", 4, 2),
        ("mul", 3, 3),
        ("div", 3, 2),
        ("sqrt", 5, 6),
        ("fma", 2, 2),
    ],
)
def test_every_operand_of_a_tiny_format(name, exponent, fraction, flushes):
    form = Format("tiny", exponent, fraction, flushes)
    unit = float_unit(name, form)
    rows = list(product(range(1 << form.width), repeat=len(unit.inputs)))
    check(unit, form, MEANINGS[name], rows[:: 1 + 6 * (name == "fma")])


@each_mode
@pytest.mark.parametrize("power", [-9, -2, -1, 1, 3])
def test_scaling_every_operand_of_a_tiny_format(power, flushes):
    form = Format("tiny", 4, 3, flushes)
    unit = Unit("scale", [form.span], lambda a: scale(Float(form, a), power))
    rows = [(bits,) for bits in range(1 << form.width)]
    check(unit, form, lambda a: a * 2.0**power, rows)


@pytest.mark.parametrize("form", FORMATS.values(), ids=lambda form: form.name)
@pytest.mark.parametrize(("name", "flushes"), [("add", True), ("mul", True), ("div", True), ("mul", False)])
def test_real_formats_on_wide_blocks(form, name, flushes):
    rng, least = random.Random(0), form.to_bits(form.least_normal)
    steps = [(rng.randint(-4, 4), rng.randint(-4, 4)) for _ in range(100)]
    rows = [*operands(name, form, 2, 300), *((least + a, form.one + b) for a, b in steps)]
    form = replace(form, flushes=flushes)
    check(float_unit(name, form, 17, 24), form, MEANINGS[name], rows)
