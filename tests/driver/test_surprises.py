"""The report points out a costly unit that may not be meant, and its advice takes the unit away."""

import json

import pytest

import tepal

KERNEL = """\
import math
import numpy as np
from tepal import f32, f64, i32, kernel, u64
W = np.hanning(8)
@kernel
def f(a: f32[8], b: i32[8], u: u64[8], n: int, m: i32):
    for i in range(8):
        {}
"""


@pytest.fixture
def compiled(tmp_path):
    def compile(line):
        (path := tmp_path / f"k{len([*tmp_path.iterdir()])}.py").write_text(KERNEL.format(line))
        return tepal.compile(path)

    return compile


@pytest.mark.parametrize(
    ("costly", "unit", "advice", "mended"),
    [
        ("a[i] /= np.sqrt(32)", "div_f64", "write f32(...) around it", "a[i] /= f32(np.sqrt(32))"),
        ("a[i] *= W[i]", "mul_f64", "W holds f64", "a[i] *= f32(W[i])"),
        ("a[i] = b[i] * 0.3", "mul_f64", "f32(...) around the i32", "a[i] = f32(b[i]) * 0.3"),
        ("b[i] = int(b[i]) * n >> 40 & 9", "mul_", "n is a plain int", "b[i] = int(b[i]) * int(m) >> 40 & 9"),
        ("b[i] //= m", "div_", "make it a constant", "b[i] //= 7"),
    ],
)
def test_a_surprise_is_pointed_out_at_its_line(compiled, costly, unit, advice, mended):
    design = compiled(costly)
    (warning,) = json.loads(design.report.as_json())["warnings"]
    assert warning["place"]["line"] == 8 and unit in warning["text"] and advice in warning["text"]
    assert f"warning: {warning['text']}" in str(design.report) and "warning: this line" in design.html
    assert not compiled(mended).report.warnings


@pytest.mark.parametrize(
    "line",
    [
        "a[i] = f32(math.sqrt(a[i])) * 0.1",
        "a[i] = f64(a[i]) * a[0]",
        "u[i] = int(u[i]) * int(u[0]) >> 64",
        "b[i] = b[i] // b[0] + (i * n & 255)",
    ],
)
def test_what_is_meant_or_cheap_is_not(compiled, line):
    assert not compiled(line).report.warnings
