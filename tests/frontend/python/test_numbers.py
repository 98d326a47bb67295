"""A number whose type depends on the path, and an `int` of any size, are what they are in Python."""

import math
import random
import textwrap

import numpy as np
import pytest

import tepal

SIGNATURE = "@kernel\ndef f(a: u8[16], w: u64[16], x: f32[16], out: i32[16], real: f32[16]):\n"


def with_body(body):
    return SIGNATURE + textwrap.indent(textwrap.dedent(body), "    ")


def inputs():
    draw = np.random.default_rng(0)
    a, w = draw.integers(0, 256, 16, np.uint8), draw.integers(0, 2**64, 16, np.uint64)
    return a, w, draw.normal(size=16).astype("f4"), np.zeros(16, "i4"), np.zeros(16, "f4")


BODIES = {
    "a Python number on one path": """
        for i in range(16):
            out[i] = (255 if a[i] > 128 else a[i]) * 4
            out[i] += (min(a[i], 200) + 100) // 3
            real[i] = (x[i] if a[i] & 1 else 0.1) * 3 - (a[i] & 2 and x[i])
        """,
    "a type that changes in a loop": """
        best, seen = -1, False
        for i in range(16):
            out[i] = best * 2 + ~seen
            if a[i] > best:
                best, seen = a[i], x[i] > 0
        return best, seen + seen
        """,
    "a sum past 64 bits": """
        total = 0
        for i in range(4):
            for j in range(4):
                if a[4 * i + j] > 9:
                    total += int(w[4 * i + j])
        return total, total >> 64
        """,
    "a masked recurrence": """
        state = 1
        for i in range(16):
            state = (state * 0x2360ED051FC65DA44385DF649FCCF645 + int(a[i])) % 2**96
            out[i] = state >> 70
        """,
    "growth by a factor": """
        packed, p, q = 0, 0, 1
        for byte in a:
            packed = packed << 8 | int(byte)
        for _ in range(100):
            p, q = q, p + q
        return packed, p
        """,
}


@pytest.mark.parametrize("name", BODIES)
def test_in_software_and_in_hardware(define, agree, name):
    kernel = define(with_body(BODIES[name]))
    agree(kernel, *inputs())
    result = tepal.compile(kernel).simulate(dict(zip(kernel.parameters, inputs(), strict=True)))
    assert result.match and "cpython" in result.standards


@pytest.mark.parametrize(
    ("body", "types"),
    [
        ("t = {}\nfor v in a:\n    t += v\nout[0] = t", ["u8(0)", "0"]),
        ("t = {}\nfor v in x:\n    if v > 0:\n        t += v\nreal[0] = np.sqrt(t) * 2", ["f32(0)", "0"]),
        (
            "t, n = {}, 0\nfor v in x:\n  if v > 0:\n    t += v\n    n += 1\nreal[0] = t / n",
            ["f32(0)", "0.0"],
        ),
        ("t = {}\nfor v in x:\n    t = min(t, v)\nreal[0] = t", ["f32(1e30)", "1e30"]),
        ("for i in range(16):\n    real[i] = min(max(x[i], -{0}), {0})", ["f32(0.3)", "0.3"]),
        ("for i in range(16):\n    a[i] = max(min(out[i] >> 3, {0}(255)), {0}(0))", ["i32", "int"]),
        ("for i in range(16):\n    out[i] = min(a[i], {}) >> 1", ["u8(200)", "200"]),
    ],
)
def test_sums_and_clamps_cost_no_more_than_with_casts(define, body, types):
    cast, plain = (tepal.compile(define(with_body(body.format(each))), factor=2).estimate for each in types)
    assert plain == cast


def test_ints_divide_and_compare_exactly(define, agree):
    kernel = define(
        "@kernel\ndef f(a: int, b: int, c: float):\n    return a / b, a * a / b, a > c, c >= a, a == c"
    )
    draw, loaded = random.Random(0), tepal.load(kernel)
    for _ in range(300):
        a, b = (draw.getrandbits(draw.randint(0, 63)) * draw.choice([1, -1]) for _ in range(2))
        given = {"a": a, "b": b or 3, "c": draw.choice([float(a), float(a), math.nan, 2.0**63, 0.5])}
        assert repr([x.item() for x in loaded.run(given).outputs.values()]) == repr(
            [*kernel.function(**given)]
        )


def test_an_int_that_grows_without_a_known_end_stops_the_run(define):
    kernel = define(
        "@kernel\ndef f(n: int):\n    h = 1\n    while n:\n        h, n = h * 31, n - 1\n    return h"
    )
    assert kernel(12) == 31**12
    with pytest.raises(tepal.TepalError, match=r":5:5: .*'h' needs more than 64 bits"):
        kernel(13)


@pytest.mark.parametrize(
    ("type", "value"),
    [
        ("u8", "n + 250"),
        ("i32", "n / 4"),
        ("f16", "n * 999"),
        ("f64", "0.5 if n < 5 else u64(n) << 55 | 1"),
    ],
)
def test_a_result_that_its_type_would_change_stops_the_run(define, type, value):
    kernel = define(f"@kernel\ndef f(n: i32) -> {type}:\n    return {value}")
    assert kernel(0) == kernel.function(np.int32(0))
    with pytest.raises(tepal.TepalError, match=rf":4:5: .*write {type}\(\.\.\.\)"):
        kernel(9)


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(16):\n    v = min(max(x[i], -1.0), 1.0)\n    real[i] = v - v * v * v / 3",
        "for i in range(16):\n    v = min(max(x[i], -1), 1)\n    real[i] = v * v * 0.3",
        "for i in range(16):\n    real[i] = max(x[i], 0) * x[0] + np.sqrt(max(x[i], 0.0))",
        "t, n = 0.0, int(out[0]) - 1\nfor i in range(n):\n    t += x[i]\nreal[0] = t / n",
    ],
)
def test_the_python_floats_of_a_clamp_or_an_empty_sum_need_no_wide_units(define, agree, body):
    kernel = define(with_body(body))
    agree(kernel, *inputs())
    assert not [name for name in tepal.compile(kernel).report.units if "f64" in name]


def test_a_check_that_random_inputs_pass_does_not_narrow_them(define):
    kernel = define(
        "@kernel\ndef f(x: f32[16], out: i32[16]):\n  for i in range(16):\n    out[i] = x[i] * 1000"
    )
    assert tepal.load(kernel).inputs()["arg0"].min() < 0
