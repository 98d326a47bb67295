"""Expressions give the value and the type that CPython and NumPy give."""

import itertools
import math
import random
import warnings

import numpy as np
import pytest

import tepal
from tepal.frontend.python import types

NUMPY = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NUMPY += [np.float16, np.float32, np.float64, np.bool_]
TYPES = [*NUMPY, int, float, bool]

BINARY = ["+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "<", "<=", "==", "!=", ">", ">="]
FORMS = [f"({{}} {symbol} {{}})" for symbol in BINARY]
FORMS += ["(-{})", "(~{})", "(not {})", "abs({})", "np.abs({})", "bool({})", "float({})", "({} ** 2)"]
FORMS += ["np.sqrt({})", "np.floor({})", "math.isnan({})", "math.copysign({}, {})"]
FORMS += ["i8({})", "u16({})", "i64({})", "f32({})"]
LITERALS = ["0", "1", "2", "3", "7", "8", "(-1)", "(-5)", "100", "255", "70000", "0.5", "(-2.75)", "True"]


def spelling(type):
    return f"np.{type.__name__}" if type in NUMPY else type.__name__


def sample(draw, type):
    if type in (bool, np.bool_):
        return type(draw.random() < 0.5)
    if type is int:
        return draw.choice([draw.randint(-9, 9), draw.randint(-300, 300)])
    if issubclass(type, np.integer):
        low, high = np.iinfo(type).min, np.iinfo(type).max
        return type(draw.choice([low, high, draw.randint(low, high), draw.randint(max(low, -9), 9)]))
    special = draw.choice([0.0, -0.0, math.inf, -math.inf, math.nan])
    return type(draw.choice([special, draw.randint(-9, 9), draw.uniform(-9, 9), draw.uniform(-6e4, 6e4)]))


def expression(draw, depth):
    if depth == 0:
        return draw.choice(["a", "b", "c", "a", "b", draw.choice(LITERALS)])
    form = draw.choice(FORMS)
    return form.format(*(expression(draw, draw.randrange(depth)) for _ in range(form.count("{}"))))


def in_cpython(function, arguments):
    """None where Python raises, or where NumPy only warns of a division of integers by zero."""
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            value = function(*arguments)
        except (ArithmeticError, TypeError, ValueError):
            return None
    return None if any("divide by zero" in str(each.message) for each in seen) else value


@pytest.mark.parametrize("seed", range(4))
def test_generated_expressions_of_mixed_types(define, seed):
    draw, compared = random.Random(seed), 0
    for _ in range(120):
        chosen = draw.choices(TYPES, k=3)
        parameters = ", ".join(f"{name}: {spelling(type)}" for name, type in zip("abc", chosen, strict=True))
        text = expression(draw, 3)
        kernel, loaded = define(f"@kernel\ndef f({parameters}):\n    return {text}"), None
        for _ in range(5):
            arguments = [sample(draw, type) for type in chosen]
            if (expected := in_cpython(kernel.function, arguments)) is None:
                continue
            try:
                loaded = loaded or tepal.load(kernel)
                got = loaded.run(dict(zip("abc", arguments, strict=True))).outputs["result0"]
            except tepal.TepalError as error:  # Python's integers have no limit
                assert "64 bits" in error.message or "shifted left" in error.message, (text, arguments)
                continue
            assert type(expected) is int or got.dtype == np.asarray(expected).dtype, (text, arguments)
            np.testing.assert_equal(got[()], expected, err_msg=f"{text} of {arguments}")
            compared += 1
    assert compared > 300


def test_promotion_is_numpys():
    for a, b in itertools.product(NUMPY, TYPES):
        ours = types.promote(types.named_by(a), types.named_by(b))
        assert ours.dtype == np.result_type(a(1), b(1)), (a, b)


@pytest.mark.parametrize("symbol", ["//", "%"])
@pytest.mark.parametrize("divisor", ["b", "1", "3", "8", "-3", "-8"])
@pytest.mark.parametrize("dividend", ["a", "i - 20"])
def test_division_floors(define, agree, dividend, symbol, divisor):
    kernel = define(f"""
        @kernel
        def f(values: i8[40], b: i8, out: i8[40]):
            for i, a in enumerate(values):
                out[i] = ({dividend}) {symbol} {divisor}
        """)
    for b in (-7, 5):
        agree(kernel, np.int8([-128, 127, *range(-19, 19)]), np.int8(b), np.zeros(40, np.int8))


@pytest.mark.parametrize(
    "text",
    [
        "min(a, b), max(a, b), max(a, b, x), np.minimum(a, b), np.maximum(a, x)",
        "math.floor(a), math.ceil(a), round(a), round(b), int(b), np.rint(a)",
        "math.sqrt(abs(a)), math.exp(a), math.log2(abs(b)), math.atan2(a, b), math.fmod(a, b)",
        "math.sqrt(abs(a)) * b, f32(math.tanh(a)), 1 / (1 + math.exp(-a)), math.pow(a, 3)",
        "a if a > b else b, a or b, a and b, a < b <= x, 0 < a < 1 or not x, divmod(a, b)[1]",
        "math.isinf(a), math.isfinite(b), np.isnan(x), math.pi * a, math.comb(5, 2) + a",
    ],
)
def test_functions_and_logic(define, agree, text):
    kernel = define(f"@kernel\ndef f(a: f32, b: f32, x: f32):\n    return {text}")
    for arguments in ([2.5, -3.5, 0], [0, 0.25, 7], [-1.75, 1e3, -0.0], [0.5, 1.5, 1.5]):
        agree(kernel, *np.float32(arguments))


def test_min_and_max_keep_the_first_unless_it_is_beaten(define, agree):
    kernel = define("@kernel\ndef f(a: f32, b: f32):\n    return min(a, b), max(a, b)")
    for arguments in itertools.permutations(np.float32([math.nan, 0.0, -0.0, 1]), 2):
        agree(kernel, *arguments)


def test_powers_of_integers(define, agree):
    kernel = define("@kernel\ndef f(a: u8, b: u8, n: int):\n    return a ** b, 2 ** n, n ** 5, pow(a, 3)")
    agree(kernel, np.uint8(3), np.uint8(201), 40)


def test_integers_of_any_width_wrap_at_that_width(define):
    kernel = define("""
        @kernel
        def f(a: tepal.u5, b: tepal.i12, c: tepal.unsigned(100)):
            return a + 7, b * b, a + b, c * c, tepal.i3(a), c > -1
        """)
    got = kernel(30, -100, 2**60 + 1)
    assert got == (5, 10_000 - 2 * 4096, -70, 2**61 + 1, -2, True)
    assert [np.asarray(each).dtype for each in got[:2]] == [np.uint8, np.int16]


def test_casts_wrap_integers_and_saturate_floats_inside_and_outside_a_kernel(define):
    kernel = define("@kernel\ndef f(a: i32, x: f32):\n    return u8(a), u8(-1), i8(x), u8(-x), tepal.i5(a)")
    for function in (kernel, kernel.function):
        assert function(np.int32(274), np.float32(1e3)) == (18, 255, 127, 0, -14)


@pytest.mark.parametrize(
    ("text", "n", "message"),
    [
        ("a + n", 256, "out of bounds for u8"),
        ("a + (1 << n)", 64, "0 to 63 places"),
        ("int(2.0**n)", 63, "out of bounds for a 64-bit int"),
        ("1 / n", 0, "divides by zero"),
        ("math.sqrt(n)", -1, "Python has no float"),
        ("math.exp(n)", 999, "Python has no float"),
        ("np.uint8(n / 2)", 600, "out of bounds for u8"),
        ("5 >> n", -1, "negative"),
        ("a // n", 0, "zero"),
        ("table[n]", 4, "out of bounds"),
        ("table[n]", -5, "out of bounds"),
    ],
)
def test_the_run_stops_at_the_line_where_there_is_no_right_answer(define, text, n, message):
    kernel = define(f"table = [1, 2, 3, 4]\n@kernel\ndef f(a: u8, n: int):\n    return {text}")
    with pytest.raises(tepal.TepalError, match=message) as caught:
        kernel(1, n)
    assert caught.value.place.line == 5
