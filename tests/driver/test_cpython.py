"""`sim` holds a Python kernel to CPython, so that a fault of the front end shows."""

import json

import numpy as np

import tepal
from tepal import f32, i16, i32, u8
from tepal.driver import cpython
from tepal.frontend.python.scalars import mixed


@tepal.kernel
def clamp(x: u8):
    return 255 if x > 128 else x


@tepal.kernel
def brighten(a: u8[8], out: i32[8], x: f32[8]):
    for i in range(8):
        out[i] = clamp(a[i]) * 4
        x[i] = np.exp(x[i]) * (min(a[i], 200) + 100) - np.exp(x[i])


def test_the_output_names_the_standards(cli, root):
    file = root / "examples" / "histogram.py"
    assert json.loads(cli("sim", file, "--json").stdout)["standards"] == ["reference", "cpython"]
    assert "standards: reference, cpython" in cli("sim", file).stdout


def test_numpys_own_last_bits_raise_no_alarm():
    result = tepal.compile(brighten).simulate()
    assert result.match and "cpython" in result.standards


def test_a_misread_kernel_is_a_mismatch(monkeypatch):
    monkeypatch.setattr(mixed, "_is_moot", lambda *_: True)
    result = tepal.compile(brighten).simulate({"a": [250] * 8, "out": [0] * 8, "x": [0.5] * 8})
    assert not result.match and "out (arg1) at [0] is 252 in tepal, but 1020 in CPython" in result.mismatch


def test_a_misreading_behind_an_elementary_function_is_a_mismatch(monkeypatch):
    @tepal.kernel
    def weigh(a: u8, x: f32):
        return np.exp(x) + f32(min(a, 200) + 100) * 1e-6

    monkeypatch.setattr(mixed, "_is_moot", lambda *_: True)
    assert "in CPython" in tepal.compile(weigh).simulate({"a": 250, "x": 0.5}).mismatch


def test_widths_that_numpy_lacks_wrap_in_cpython_too():
    @tepal.kernel
    def wrap(a: tepal.u5[8], b: tepal.i12, wide: tepal.u100[2]):
        for i in range(8):
            a[i] = (a[i] + 7) // 3 + tepal.u5(b * b >> 2)
        wide[0] = wide[0] * wide[1] >> 70

    result = tepal.compile(wrap).simulate()
    assert result.match and "cpython" in result.standards


def test_what_numpy_leaves_unset_is_not_compared():
    @tepal.kernel
    def sparse(x: i32):
        made = np.empty(4, np.int32)
        made[1] = x
        return made

    np.full(4, 77, np.int32)  # which NumPy's allocator hands out again
    assert tepal.compile(sparse).simulate({"x": 5}).match


def test_the_output_says_why_cpython_was_not_used(monkeypatch):
    gains = [2]

    @tepal.kernel
    def narrow(x: i32, out: i16[1]):
        out[0] = x * gains[0]

    design = tepal.compile(narrow)
    assert "not cpython: CPython raises OverflowError" in str(design.simulate({"x": 70_000, "out": [0]}))
    gains[0] = 3
    changed = design.simulate({"x": 7, "out": [0]})
    assert changed.match and "constants have changed" in str(changed)

    gains[0] = 2

    def endless(*_):
        while True:
            pass

    monkeypatch.setattr(cpython, "SECONDS", 0.1)
    monkeypatch.setattr(cpython, "call", endless)
    assert design.simulate({"x": 7, "out": [0]}).unused == {"cpython": "it would take more than 0.1 s"}
