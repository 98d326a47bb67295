"""The passes that restate arithmetic give the values that its definition does."""

import math
from fractions import Fraction
from random import Random

import mpmath
import numpy as np
import pytest

import tepal
from tepal.frontend.mlir.reader import parse
from tepal.ir.types import FLOAT_FORMATS
from tepal.passes import pipeline
from tepal.passes.algebraic import MathAlgebraicSimplification
from tepal.passes.binomial import LowerBinomialProgress
from tepal.passes.lower_mod import LowerMod
from tepal.passes.split_results import SplitMultiResults
from tepal.sim.data.arrays import from_bits, to_bits
from tepal.sim.reference import execute

DIVISIONS = ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]


def table(kind, size, rows, second=None):
    """Row n of the last argument gets `rows[n]` of %x and %y, with its %r and %k numbered."""
    column, out = f"memref<{size}x{kind}>", f"memref<{len(rows)}x{size}x{kind}>"
    other = f"memref<{size}x{second or kind}>"
    body = "\n".join(
        f"{row.replace('%r', f'%r{n}').replace('%k', f'%k{n}')}\naffine.store %r{n}, %out[{n}, %i] : {out}"
        for n, row in enumerate(rows)
    )
    return f"""func.func @f(%xs: {column}, %ys: {other}, %out: {out}) {{
      affine.for %i = 0 to {size} {{
        %x = affine.load %xs[%i] : {column}
        %y = affine.load %ys[%i] : {other}
        {body}
      }}
      return
    }}"""


def inputs(xs, rows, ys=None):
    xs = np.asarray(xs)
    return {
        "arg0": xs,
        "arg1": xs if ys is None else np.asarray(ys),
        "arg2": np.zeros((len(rows), len(xs)), xs.dtype),
    }


def outputs(text, given):
    return execute(parse(text, "kernel.mlir"), given).outputs["arg2"]


@pytest.mark.parametrize("name", DIVISIONS)
@pytest.mark.parametrize("kind, width", [("i5", 5), ("i32", 32), ("index", 64)])
def test_division_by_a_constant_needs_no_divider(name, kind, width, transform, same_results):
    half, random = 1 << width - 1, Random(width)
    divisors = xs = list(range(-16, 16))
    if width > 5:
        divisors = [1, -1, 2, 3, 7, -7, -8, 10, 641, half - 1, -half, 1 - half, random.randrange(half)]
        near = [sign * (half // abs(d) * abs(d) - by) for d in divisors for sign in (1, -1) for by in (1, 2)]
        xs = [0, 1, -1, half - 1, -half, *near, *(random.randrange(-half, half) for _ in range(20))]
    rows = [f"%k = arith.constant {d} : {kind}\n%r = arith.{name} %x, %k : {kind}" for d in divisors if d]
    text = table(kind, len(xs), rows)
    result = transform(text, [LowerMod()])
    assert not any(f"arith.{each}" in result for each in DIVISIONS)
    same_results(text, result, [inputs(xs, rows)])


@pytest.mark.parametrize("seed", range(15))
def test_affine_divisions_of_induction_variables_keep_their_values(seed, transform, same_results):
    random = Random(seed)

    def division(of):
        return f"({of}) {random.choice(['mod', 'mod', 'floordiv', 'ceildiv'])} {random.randint(1, 9)}"

    def term():
        return division(
            f"d0 * {random.randint(-4, 4)} + d1 * {random.randint(-2, 2)} + s0 + {random.randint(-9, 9)}"
        )

    lower, step = division("d0"), random.randint(1, 3)
    text = f"""func.func @f(%n: index) -> index {{
      %prime = arith.constant 31 : index
      %r = affine.for %i = -3 to 4 iter_args(%outer = %n) -> index {{
        %s = affine.for %j = max affine_map<(d0) -> ({lower}, -2)>(%i) to 12 step {step}
            iter_args(%sum = %outer) -> index {{
          %v = affine.apply affine_map<(d0, d1)[s0] -> ({term()} + {division(term())})>(%j, %i)[%n]
          %scaled = arith.muli %sum, %prime : index
          %next = arith.addi %scaled, %v : index
          affine.yield %next : index
        }}
        affine.yield %s : index
      }}
      return %r : index
    }}"""
    result = transform(text, [LowerMod()])
    assert not any(word in result for word in (" mod ", "floordiv", "ceildiv", "arith.rem", "arith.div"))
    same_results(text, result, [{"arg0": n} for n in (-1000, -1, 0, 7)])


def revolve(n, s):
    if n <= 1 or s <= 1:
        return n
    t, beta = 0, 1
    while beta < n:
        t += 1
        beta = beta * (s + t) // t
    low, high = max(n - beta * s // (s + t), 1), min(beta * t // (s + t), n - 1)
    return max(min((low + high) // 2, n - (s - 1)), 1)


@pytest.mark.parametrize("width", [2, 6, 16, 64])
def test_binomial_progress_is_exact_over_the_whole_type(width, transform):
    half, random = 1 << width - 1, Random(width)
    pairs = [(n, s) for n in range(-half, half) for s in range(-half, half)] if width < 8 else []
    if not pairs:
        pairs = [
            (9, 3),
            (40, 1),
            (1, 4),
            (400, 4),
            (118, 3),
            (35, 2),
            (half - 1, half - 1),
            (half - 1, half - 2),
        ]
        pairs += [
            (random.randrange(half), random.randrange(8, 1 << random.randint(4, width - 1)))
            for _ in range(200)
        ]
    rows = [f"%r = enzyme.binomial_progress %x, %y : i{width}"]
    result = transform(table(f"i{width}", len(pairs), rows), [LowerBinomialProgress()])
    assert "enzyme" not in result
    ns, ss = zip(*pairs, strict=True)
    assert outputs(result, inputs(ns, rows, ss))[0].tolist() == [revolve(*pair) for pair in pairs]


def test_integer_powers_do_not_change(transform, same_results):
    rows = [f"%k = arith.constant {e} : i8\n%r = math.ipowi %x, %k : i8" for e in (-128, -127, *range(-9, 9))]
    xs = [x for x in range(-128, 128) if x]
    text = table("i8", len(xs), rows)
    result = transform(text, [MathAlgebraicSimplification()])
    assert "ipowi" not in result and "div" not in result
    same_results(text, result, [inputs(xs, rows)])


POWERS = [
    *(("powf", e, 2) for e in (1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 0.75)),
    *(("fpowi", e, abs(e) + 1) for e in range(-8, 9)),
]


def bases(form, exponent):
    """From all over the range, and crowded where the power leaves the normal numbers."""
    random, least = Random(1), 1 - form.bias - form.fraction_bits
    logs = [random.uniform(least, form.bias) for _ in range(40)]
    for low, high in ((least - 2, 3 - form.bias), (form.bias - 2, form.bias + 2)):
        logs += [random.uniform(low, high) / (exponent or 1) for _ in range(40)]
    return [form.round(2**log) * random.choice((1, 1, -1)) for log in logs if least <= log < form.bias + 1]


@pytest.mark.parametrize("kind, form", FLOAT_FORMATS.items(), ids=str)
def test_float_powers_stay_within_their_bounds_over_the_whole_range(kind, form, transform):
    specials = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0]
    for op, exponent, bound in POWERS:
        types = (kind, kind) if op == "powf" else ("i32", f"{kind}, i32")
        rows = [f"%k = arith.constant {exponent} : {types[0]}\n%r = math.{op} %x, %k : {types[1]}"]
        xs = [*specials, *bases(form, exponent)]
        result = transform(table(kind, len(xs), rows), [MathAlgebraicSimplification()])
        assert f"math.{op}" not in result or (form.name, exponent) == ("f16", -8)
        array = from_bits([*map(form.to_bits, xs)], kind, [len(xs)])
        for x, bits in zip(xs, to_bits(outputs(result, inputs(array, rows)), kind), strict=True):
            if x in specials or (x < 0 and exponent % 1):
                with np.errstate(all="ignore"):
                    true, allowed = float(np.power([x], [float(exponent)])[0]), 0
            else:
                with mpmath.workprec(200):
                    mantissa, power = (mpmath.mpf(abs(x)) ** exponent).man_exp
                size, allowed = form.round_exact(mantissa * Fraction(2) ** power), bound
                true = math.copysign(size, x if exponent % 2 else 1)
            if math.isnan(true):
                assert math.isnan(form.from_bits(bits)), (x, exponent)
            else:
                assert abs(bits - form.to_bits(true)) <= allowed, (x, exponent)


def test_a_negative_power_is_scaled_unless_it_may_be_approximate():
    text = """func.func @k(%x: f32) -> f32 {{
      %e = arith.constant -2 : i32
      %r = math.fpowi %x, %e {} : f32, i32
      return %r : f32
    }}"""
    for flags, power in (("", 2.5e-39), ("fastmath<afn>", 0)):
        got = tepal.compile(text.format(flags)).simulate({"x": 2e19}).outputs["result0"]
        assert got == pytest.approx(power, rel=1e-5, abs=0)


def test_complex_powers_match_the_reference_for_any_exponent(transform, same_results):
    kind, exponents = "complex<f32>", list(range(-10, 11))
    rows = [f"%k = arith.constant {e} : i32\n%r = complex.powi %x, %k : {kind}, i32" for e in exponents]
    rows.append(f"%r = complex.powi %x, %y : {kind}, i32")
    xs = np.array([complex(math.inf, 1), *(complex(0.3 * e, 1.1) for e in exponents[1:])], np.complex64)
    text = table(kind, len(xs), rows, "i32")
    same_results(text, transform(text, pipeline.front()), [inputs(xs, rows, exponents)])


def test_a_complex_power_with_afn_matches_the_reference_where_its_product_overflows():
    text = """func.func @f(%z: complex<f32>) -> complex<f32> {
      %e = arith.constant -2 : i32
      %r = complex.powi %z, %e fastmath<afn> : complex<f32>, i32
      return %r : complex<f32>
    }"""
    result = tepal.compile(text).simulate({"z": np.complex64(2e19 + 0j)})
    assert result.match, result.mismatch
    assert result.outputs["result0"] == pytest.approx(2.5e-39, rel=1e-5, abs=0)


@pytest.mark.parametrize("exponent", [-2, -3, -8, -11])
def test_negative_complex_powers_do_not_overflow_on_the_way(exponent, transform):
    kind, random = "complex<f32>", Random(exponent)
    logs = [random.uniform(*ends) for ends in ((-170, -120), (120, 127.9)) for _ in range(30)]
    xs = np.array([2 ** (log / exponent) * np.exp(1j * random.uniform(0, 7)) for log in logs], np.complex64)
    rows = [f"%k = arith.constant {exponent} : i32\n%r = complex.powi %x, %k : {kind}, i32"]
    rows.append(f"%r = complex.powi %x, %y : {kind}, i32")
    text, given = table(kind, len(xs), rows, "i32"), inputs(xs, rows, np.full(len(xs), exponent, np.int32))
    split = {key: a.view(np.float32).reshape(*a.shape, 2) for key, a in given.items() if key != "arg1"}
    built = outputs(transform(text, pipeline.front()), given | split).view(np.complex64)[..., 0]
    for row in (*outputs(text, given), *built):
        for x, got in zip(xs, row, strict=True):
            true = mpmath.mpc(complex(x)) ** exponent
            assert abs(complex(got) - true) <= 2 * -exponent * max(abs(true) * 2**-23, 2**-149), x


@pytest.mark.parametrize("seed", range(20))
def test_split_conditions_keep_their_results_and_build_no_op_twice(seed, transform, same_results):
    random = Random(seed)

    def branch(divides):
        values, lines = ["%x", "%y"], []
        for n in range(6):
            name = random.choice(["addi", "muli", "xori", *(["divui"] if divides else [])])
            right = "%y" if name == "divui" else random.choice(values)
            lines.append(f"%v{n} = arith.{name} {random.choice(values)}, {right} : i32")
            values.append(f"%v{n}")
            if random.random() < 0.2:
                lines.append(f"memref.store %v{n}, %log[] : memref<i32>")
        return "\n".join([*lines, f"scf.yield {', '.join(random.choices(values, k=3))} : i32, i32, i32"])

    text = f"""func.func @f(%x: i32, %y: i32, %log: memref<i32>) -> (i32, i32, i32) {{
      %zero = arith.constant 0 : i32
      %c = arith.cmpi ne, %y, %zero : i32
      %r:3 = scf.if %c -> (i32, i32, i32) {{ {branch(True)} }} else {{ {branch(False)} }}
      return %r#0, %r#1, %r#2 : i32, i32, i32
    }}"""
    result = transform(text, [SplitMultiResults()])
    assert "-> (i32, i32, i32) {\n" not in result.split("\n", 2)[2]
    assert all(result.count(name) <= text.count(name) for name in ("addi", "muli", "xori", "divui"))
    assert result.count("memref.store") == text.count("memref.store")
    same_results(text, result, [{"arg0": 1234567, "arg1": y, "arg2": 0} for y in (0, 7)])
