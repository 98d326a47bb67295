"""The scalar ops against NumPy, mpmath and exact arithmetic."""

import math
import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from xdsl.dialects.builtin import IntegerAttr, IntegerType, bf16, f16, f32, f64, i1, i8, i32, i64

from tepal.frontend.mlir.reader import parse
from tepal.ir.constants import constant_from_bits
from tepal.ir.floats import BF16, F16, F32, F64
from tepal.ir.functions import top_function
from tepal.ir.semantics import Scalar, constant_bits, fold
from tepal.ir.semantics.functions import binomial_progress

NUMPY = {f16: np.float16, f32: np.float32, f64: np.float64}
PRECISIONS = {f16: 11, bf16: 8, f32: 24, f64: 53}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -3.5, 3.0, math.inf, -math.inf, math.nan]


def meaning(name, type, arity=2):
    return Scalar.uniform(name, type, arity).function()


def convert(name, source, target, value):
    return Scalar(name, (source,), (target,)).function()(value)


def samples(dtype, count, seed):
    """Special values, the edges of the format, and random bit patterns."""
    info, size = np.finfo(dtype), np.dtype(dtype).itemsize
    edges = np.array([*SPECIAL, info.max, -info.max, info.tiny, info.smallest_subnormal], dtype)
    return np.concatenate([edges, np.frombuffer(random.Random(seed).randbytes(count * size), dtype)])


def same(got, want):
    return list(map(repr, got)) == list(map(repr, want))  # tells -0 from 0, and takes any NaN


@pytest.mark.parametrize(("format", "dtype"), [(F16, np.float16), (F32, np.float32), (F64, np.float64)])
def test_bit_patterns_survive_and_mean_what_numpy_says(format, dtype):
    values = samples(dtype, 3000, 0)
    patterns = values.view(f"u{values.itemsize}").tolist()
    assert same([format.from_bits(bits) for bits in patterns], values.tolist())
    assert [format.to_bits(format.from_bits(bits)) for bits in patterns] == patterns


def test_bf16_is_the_top_half_of_f32():
    patterns = np.arange(0, 1 << 16, 7, dtype=np.uint32)
    assert same(map(BF16.from_bits, patterns.tolist()), (patterns << 16).view(np.float32).tolist())


BINARY = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide, "remf": np.fmod}
UNARY = {"sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "roundeven": np.rint}


@pytest.mark.parametrize("type", NUMPY, ids=str)
@np.errstate(all="ignore")
def test_float_arithmetic_is_correctly_rounded(type):
    a, b = (grid.ravel() for grid in np.meshgrid(samples(NUMPY[type], 30, 1), samples(NUMPY[type], 30, 2)))
    for name, expected in BINARY.items():
        assert same(map(meaning(f"arith.{name}", type), a.tolist(), b.tolist()), expected(a, b).tolist()), (
            name
        )
    for name, expected in UNARY.items():
        assert same(map(meaning(f"math.{name}", type, 1), a.tolist()), expected(a).tolist()), name


@pytest.mark.parametrize("type", PRECISIONS, ids=str)
def test_fma_rounds_once(type):
    rng, bits = random.Random(3), PRECISIONS[type]
    for _ in range(200):
        a, b = (math.ldexp(rng.getrandbits(bits) | 1 << bits - 1, 2 - bits) for _ in range(2))
        c = rng.choice([-meaning("arith.mulf", type)(a, b), a, 2.0**-12])
        with mpmath.workprec(bits):
            expected = float(mpmath.fadd(mpmath.fmul(a, b, exact=True), c))
        assert meaning("math.fma", type, 3)(a, b, c) == expected


def test_conversions_round_once():
    assert convert("arith.sitofp", i64, f32, 2**60 + 2**36 + 1) == 2**60 + 2**37  # a tie, if by way of f64
    assert convert("arith.truncf", f64, bf16, 1 + 2**-8 + 2**-40) == 1 + 2**-7  # a tie, if by way of f32
    assert convert("arith.uitofp", i64, f32, -1) == 2**64
    assert convert("arith.sitofp", i32, f16, 65520) == math.inf
    assert F32.round_exact(Fraction(3, 2**150)) == 2**-148


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        **{
            name: getattr(np, name)
            for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt")
        },
        **{
            name: getattr(np, name)
            for name in ("sin", "tan", "asin", "sinh", "cosh", "tanh", "acosh", "atanh")
        },
    }.items(),
)
@np.errstate(all="ignore")
def test_elementary_functions_have_their_special_values(name, expected):
    values = [*SPECIAL, 1e300, -1e300]
    got = list(map(meaning(f"math.{name}", f64, 1), values))
    np.testing.assert_allclose(got, expected(values), rtol=1e-15)


@np.errstate(all="ignore")
def test_powers_have_their_special_values():
    a, b = (grid.ravel() for grid in np.meshgrid(SPECIAL, [*SPECIAL, 1e9, 1e9 + 1]))
    np.testing.assert_allclose(
        list(map(meaning("math.powf", f64), a.tolist(), b.tolist())), np.power(a, b), 1e-15
    )


def test_minimum_and_maximum_order_the_zeros_and_differ_on_nan():
    pairs = [(-0.0, 0.0), (0.0, -0.0), (math.nan, 1.0), (1.0, math.nan)]
    for name, expected in {
        "maximumf": [0.0, 0.0, math.nan, math.nan],
        "minimumf": [-0.0, -0.0, math.nan, math.nan],
        "maxnumf": [0.0, 0.0, 1.0, 1.0],
        "minnumf": [-0.0, -0.0, 1.0, 1.0],
    }.items():
        assert same([meaning(f"arith.{name}", f32)(*pair) for pair in pairs], expected)


def test_each_float_predicate_accepts_its_relations():
    relations = {"eq": (1.0, 1.0), "gt": (2.0, 1.0), "lt": (1.0, 2.0), "un": (math.nan, 1.0)}
    ordered = {"eq": "eq", "gt": "gt", "ge": "gt eq", "lt": "lt", "le": "lt eq", "ne": "lt gt"}
    table = {"ord": "eq gt lt", "uno": "un", "true": "eq gt lt un", "false": ""}
    for name, accepted in ordered.items():
        table |= {f"o{name}": accepted, f"u{name}": f"{accepted} un"}
    for predicate, accepted in table.items():
        test = Scalar("arith.cmpf", (f32, f32), (i1,), predicate).function()
        assert {name for name, pair in relations.items() if test(*pair)} == set(accepted.split()), predicate


INTEGER = {
    "addi": lambda a, b, u, v: a + b,
    "subi": lambda a, b, u, v: a - b,
    "muli": lambda a, b, u, v: a * b,
    "divsi": lambda a, b, u, v: math.trunc(Fraction(a, b)),
    "divui": lambda a, b, u, v: math.floor(Fraction(u, v)),
    "floordivsi": lambda a, b, u, v: math.floor(Fraction(a, b)),
    "ceildivsi": lambda a, b, u, v: math.ceil(Fraction(a, b)),
    "ceildivui": lambda a, b, u, v: math.ceil(Fraction(u, v)),
    "remsi": lambda a, b, u, v: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "remui": lambda a, b, u, v: u % v,
    "maxui": lambda a, b, u, v: max(u, v),
    "minsi": lambda a, b, u, v: min(a, b),
}


@pytest.mark.parametrize("width", [1, 3, 32, 64, 129])
def test_integer_arithmetic_wraps_at_any_width(width):
    half, rng = 1 << width - 1, random.Random(width)
    values = {
        -half,
        -1,
        0,
        half - 1,
        *(rng.randrange(-half, half) >> rng.randrange(width) for _ in range(12)),
    }
    for name, expected in INTEGER.items():
        function = meaning(f"arith.{name}", IntegerType(width))
        for a, b in ((a, b) for a in values for b in values - {0}):
            got = function(a, b)
            assert (
                -half <= got < half
                and (got - expected(a, b, a % (2 * half), b % (2 * half))) % (2 * half) == 0
            )


def test_poison_has_the_documented_values():
    assert [
        meaning(f"arith.{name}", i8)(-5, by) for name in ("shli", "shrui", "shrsi") for by in (8, -1)
    ] == [0, 0, 0, 0, -1, -1]
    assert meaning("arith.divsi", i8)(-128, -1) == -128
    floats = [1e9, -math.inf, math.nan, -0.9, 127.9]
    assert [convert("arith.fptosi", f32, i8, x) for x in floats] == [127, -128, 0, 0, 127]
    assert [convert("arith.fptoui", f32, i8, x) & 255 for x in floats] == [255, 0, 0, 0, 127]


def test_binomial_progress_has_its_known_values():
    known = {(9, 3): 3, (40, 1): 40, (1, 4): 1, (400, 4): 282, (118, 3): 83, (35, 2): 27}
    assert {pair: binomial_progress(*pair) for pair in known} == known
    assert 1 <= binomial_progress(2**63 - 1, 2) < 2**63 - 1


def only_op(signature, line):
    return top_function(
        parse(f"func.func @f({signature}) {{ {line}  return }}", "k.mlir")
    ).body.block.first_op


def test_folding_gives_every_result():
    op = only_op("%a: i8", "%low, %high = arith.mului_extended %a, %a : i8")
    assert list(map(constant_bits, fold(op, [IntegerAttr(255, i8)] * 2))) == [1, 254]


def test_folding_keeps_the_payload_of_a_signalling_nan():
    op = only_op("%a: i32", "%x = arith.bitcast %a : i32 to f32")
    assert constant_bits(fold(op, [constant_from_bits(0xFFA00001, i32)])[0]) == 0xFFA00001


def test_a_division_by_zero_does_not_fold():
    op = only_op("%a: i8", "%q = arith.divsi %a, %a : i8")
    assert fold(op, [IntegerAttr(1, i8), IntegerAttr(0, i8)]) is None
