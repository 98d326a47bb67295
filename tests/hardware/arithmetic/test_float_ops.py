"""Float ops as the lowering builds them, against the reference."""

import math
import random
from itertools import permutations, product

import mpmath
import pytest
from unit_accuracy import distance, edges, operands, random_float

from tepal.hardware.arithmetic import software
from tepal.hardware.arithmetic.floats.formats import FORMATS
from tepal.hardware.graph import Span
from tepal.ir.dialects.arith import CmpfOp
from tepal.ir.errors import TepalError

each_format = pytest.mark.parametrize("form", FORMATS.values(), ids=lambda form: form.name)


def samples(form, count=600):
    """Edges, random floats, and numbers at and around halves and powers of two."""
    rng = random.Random(form.name)
    halves = [rng.getrandbits(rng.randint(1, form.precision + 1)) / 2 for _ in range(count // 6)]
    marks = [
        form.to_bits(form.round(s * x)) for x in (*halves, *(2.0**n for n in range(66))) for s in (1, -1)
    ]
    near = [(mark + step) % (1 << form.width) for mark in marks for step in (-1, 0, 1)]
    return [(x,) for x in (*edges(form), *near, *(random_float(form, rng) for _ in range(count)))]


@each_format
def test_comparisons_minima_and_signs_match_the_reference(lowered, form):
    rows = operands("add", form, 2, 200)
    names = [f"arith.cmpf {predicate}," for predicate in CmpfOp.PREDICATES]
    names += ["arith.minimumf", "arith.maximumf", "arith.minnumf", "arith.maxnumf", "math.copysign"]
    for name in names:
        lowered(f"{name} %a, %b : {form.name}", [form.name] * 2).check(rows)


@each_format
def test_each_rounded_op_reaches_the_right_unit(lowered, form):
    rows = operands("add", form, 2, 50)[::7]
    for name in ("addf", "subf", "mulf", "divf", "remf"):
        lowered(f"arith.{name} %a, %b : {form.name}", [form.name] * 2).check(rows)
    lowered(f"math.fma %a, %b, %c : {form.name}", [form.name] * 3).check([(a, b, a) for a, b in rows])
    lowered(f"math.sqrt %a : {form.name}", [form.name]).check([row[:1] for row in rows])


@each_format
def test_rounding_to_whole_numbers_matches_the_reference(lowered, form):
    names = [f"math.{name}" for name in ("floor", "ceil", "trunc", "round", "roundeven", "absf")]
    for name in (*names, "arith.negf"):
        lowered(f"{name} %a : {form.name}", [form.name]).check(samples(form))


def test_conversions_between_formats_round_once(lowered):
    for source, to in permutations(FORMATS.values(), 2):
        if source.width < to.width:
            lowered(f"arith.extf %a : {source.name} to {to.name}", [source.name]).check(samples(source))
        elif source.width > to.width:
            pairs = [(to.from_bits(x), to.from_bits(x ^ 1)) for (x,) in samples(to, 200)]
            ties = [source.to_bits(source.round((a + b) / 2)) for a, b in pairs]
            rows = samples(source) + [
                ((tie + step) % (1 << source.width),) for tie in ties for step in (-1, 0, 1)
            ]
            lowered(f"arith.truncf %a : {source.name} to {to.name}", [source.name]).check(rows)


@each_format
@pytest.mark.parametrize("width", [1, 8, 13, 32, 64])
def test_conversions_to_and_from_integers_match_the_reference(lowered, form, width):
    rng = random.Random(width)
    sparse = (rng.getrandbits(rng.randint(1, form.precision + 2)) << rng.randrange(width) for _ in range(300))
    integers = [
        ((sign * n + step) % (1 << width),) for n in sparse for sign, step in ((1, 0), (-1, 0), (1, 1))
    ]
    for sign in "su":
        lowered(f"arith.fpto{sign}i %a : {form.name} to i{width}", [form.name]).check(samples(form, 200))
        lowered(f"arith.{sign}itofp %a : i{width} to {form.name}", [f"i{width}"]).check(integers)


def test_a_narrow_integer_gets_a_narrow_converter(lowered):
    converted = lowered("arith.sitofp %a : i64 to f32", ["i64"], [Span(0, 200)])
    assert [unit.name for unit in converted.units] == ["u8_to_f32"]
    converted.check([(n,) for n in range(201)])


@each_format
def test_scaling_by_a_power_of_two_is_exact_and_needs_no_unit(lowered, form):
    powers = (0, 1, -1, 2, -3, 9, form.bias, -form.bias, 1 - form.bias - form.fraction_bits)
    for power, name in product(powers, ("mulf", "divf")):
        constant = form.to_bits(math.ldexp((-1) ** power, power))
        scaled = lowered(f"arith.{name} %a, %b : {form.name}", [form.name] * 2, [None, constant])
        assert not scaled.units
        scaled.check(
            [(x, constant) for (x,) in samples(form, 300)[-400:]] + [(x, constant) for x in edges(form)]
        )


@each_format
def test_other_constant_operands_give_the_same_results(lowered, form):
    for constant, name in product(edges(form)[::2], ("mulf", "divf", "maximumf", "cmpf olt,")):
        text = f"arith.{name} %a, %b : {form.name}"
        lowered(text, [form.name] * 2, [constant, None]).check([(constant, x) for x in edges(form)])
        lowered(text, [form.name] * 2, [None, constant]).check([(x, constant) for x in edges(form)])


def test_sums_and_differences_share_an_adder(lowered):
    add, subtract = (lowered(f"arith.{name} %a, %b : f32", ["f32"] * 2).units for name in ("addf", "subf"))
    assert add == subtract and len(add) == 1


@each_format
@pytest.mark.parametrize("width", [8, 32, 64])
def test_integer_powers_are_within_an_ulp(lowered, form, width):
    rng, half = random.Random(width), 1 << width - 1
    cases = [*product(edges(form), (0, 1, -1, 2, -2, 3, -7, half - 1, -half))]
    for _ in range(150):
        n = rng.getrandbits(rng.randrange(1, width)) + 1
        base = form.round(2 ** (rng.uniform(-form.bias, form.bias) / n) * rng.choice((1, -1)))
        cases.append((form.to_bits(base), rng.choice((n - 1, -n))))
    power = lowered(f"math.fpowi %a, %b : {form.name}, i{width}", [form.name, f"i{width}"])
    (results,) = power.run([(a, n % (2 * half)) for a, n in cases])
    with mpmath.workprec(200):
        for (a, n), got in zip(cases, results, strict=True):
            base = form.from_bits(a)
            if base and math.isfinite(base):
                true = mpmath.mpf(base) ** n
            else:
                size = 1.0 if n == 0 else abs(base) if n > 0 else 1 / abs(base) if base else math.inf
                true = math.copysign(size, base) if n % 2 else size
            assert distance(form, got, true, rounded=False) < 1, (base, n)


def test_the_software_run_gives_the_hardware_s_bits(lowered):
    form = next(form for form in FORMATS.values() if form.name == "f32")
    rows = operands("exp", form, 1, 200)
    exp = lowered("math.exp %a : f32", ["f32"])
    (results,) = exp.run(rows)
    assert [software(exp.op)(*row) for row in rows] == [form.to_bits(x) for x in results]
    assert software(lowered("math.sqrt %a : f32", ["f32"]).op) is None


@pytest.mark.parametrize(("name", "type"), [("math.atan", "f32"), ("math.tanh", "f64")])
def test_an_op_without_hardware_is_refused_at_its_line(lowered, name, type):
    with pytest.raises(TepalError, match=rf"op.mlir:2:\d+: error: there is no hardware for {name}"):
        lowered(f"{name} %a : {type}", [type])
