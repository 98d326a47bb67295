"""Python kernels as functions, as files on the command line, and in notebooks."""

import json
import subprocess
import sys

import numpy as np
import pytest

import tepal
from tepal import u8, u16
from tepal.ir.printing import to_text

SEVERAL = """
import tepal
from tepal import u8
from sizes import N
print("loading")

@tepal.kernel
def halve(x: u8) -> u8:
    return x // 2

@tepal.kernel
def dim(pixels: u8[N]):
    for column in range(N):
        pixels[column] = halve(pixels[column]) + 128
"""


@tepal.kernel
def shift(source: u8[3], target: u16[3], by: u8 = 1) -> u16:
    for i in range(3):
        target[i] = u16(source[i]) << by
    return target[-1]


@pytest.fixture
def several(tmp_path):
    (tmp_path / "sizes.py").write_text("N = 4")
    (tmp_path / "several.py").write_text(SEVERAL)
    return tmp_path / "several.py"


def test_a_call_changes_arrays_in_place_and_returns_numpy_values():
    target = np.zeros(6, np.uint16)
    last = shift([1, 2, 255], target=target[::2], by=8)
    assert type(last) is np.uint16 and last == 0xFF00
    assert target.tolist() == [256, 0, 512, 0, 0xFF00, 0]


def test_a_call_refuses_an_array_that_cannot_take_the_answer():
    both = np.uint16([1, 2, 3])
    for target, message in [
        ([0] * 3, "writable"),
        (np.zeros(3, np.uint8), "hold uint16"),
        (both, "overlaps"),
    ]:
        with pytest.raises(tepal.TepalError, match=message):
            shift(both, target)
    assert both.tolist() == [1, 2, 3]


def test_outer_names_are_read_at_each_call():
    table = np.int32([1, 2])

    @tepal.kernel
    def look_up(at: u8):
        return table[at]

    assert look_up(1) == 2
    table[1] = 7
    assert look_up(1) == 7


def test_a_file_is_simulated_with_unsigned_data(cli, several, tmp_path):
    (tmp_path / "in.json").write_text('{"pixels": [0, 2, 200, 255]}')
    done = cli("sim", several, "--data", "in.json", "--save", "out.npz", "--json")
    assert json.loads(done.stdout)["match"]
    saved = np.load(tmp_path / "out.npz")["arg0"]
    np.testing.assert_array_equal(saved, np.uint8([128, 129, 228, 255]), strict=True)


def test_reports_settings_and_signals_have_python_names(several, root):
    design = tepal.compile(several, config=tepal.Settings(loops={"column": 2}))
    (loop,) = design.report.loops
    assert (loop.place.file, loop.place.line, loop.lanes) == (str(several), 13, 2)
    assert "column" in loop.variable and "column" in design.verilog and "pixels_wdata" in design.verilog
    assert "@W1" in to_text(tepal.load(root / "examples" / "network.py").module)


def test_top_chooses_among_kernels(several):
    assert tepal.run(several, {"x": 9}, top="halve").outputs["result0"] == 4
    with pytest.raises(tepal.TepalError, match="did you mean 'halve'"):
        tepal.run(several, top="half")
    several.write_text(SEVERAL.replace("halve(pixels[column])", "1"))
    with pytest.raises(tepal.TepalError, match=r"any of halve, dim .* --top"):
        tepal.run(several)


def test_a_file_with_a_mark_crlf_and_wide_letters(tmp_path):
    path = tmp_path / "Kernel.PY"
    text = "from __future__ import annotations\nimport tepal\n"
    text += "@tepal.kernel\ndef größe(π: tepal.u8):\n\treturn π + 1"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert tepal.compile(path).simulate({"u3c0": 255}).outputs["result0"] == 0


def test_an_error_shows_the_python_line(cli, several):
    several.write_text(SEVERAL.replace("x // 2", "x // two"))
    lines = cli("run", "several.py", status=1).stderr.splitlines()
    assert lines[1:] == [
        "several.py:9:17: error: 'two' is not defined",
        "    return x // two",
        " " * 16 + "^",
    ]


@pytest.mark.parametrize("name", ["histogram", "network"])
def test_mlir_accepts_the_ir(root, tool, name):
    text = to_text(tepal.load(root / "examples" / f"{name}.py").module)
    subprocess.run([tool("mlir-opt-22")], input=text, text=True, check=True, stdout=subprocess.DEVNULL)


def test_a_notebook_shows_the_report_with_names_as_text(tmp_path):
    path = tmp_path / "<b>.py"
    path.write_text("import tepal\n@tepal.kernel\ndef f(a: tepal.u8[99]):\n for i in range(9): a[a[i]] += 1")
    shown = tepal.compile(path)._repr_html_()  # a note names the file
    assert "&lt;b&gt;.py:4" in shown and "<b>" not in shown


def test_max_steps_gives_a_run_up(cli, gemm):
    assert "100 " in cli("run", gemm, "--max-steps", 100, status=1).stderr


@pytest.mark.parametrize("name", ["unparallelize.factor", "tepal.factor"])
def test_a_factor_below_one_is_refused_without_any_pass(name):
    with pytest.raises(tepal.TepalError, match=f":2:1: error: {name} must be at least 1"):
        tepal.run(f"func.func @f() {{\naffine.for %i = 0 to 8 {{}} {{{name} = 0}}\nreturn\n}}")


def test_a_call_refuses_memory_that_python_would_share():
    table = np.uint8([1, 2])

    def first():
        return table[0]

    @tepal.kernel
    def peek(a: u8[2], b: u8[2]):
        a[0] += 1
        seen = b[0] + first()
        a[0] -= 1
        return seen

    both = np.uint8([1, 2])
    for arguments in ((both, both), (both, both[::-1]), (table, both)):
        with pytest.raises(tepal.TepalError, match="writes 'a', which overlaps"):
            peek(*arguments)
    assert peek(both, table) == 2


def test_a_call_does_not_wrap_an_argument():
    @tepal.kernel
    def same(n: int):
        return n

    with pytest.raises(tepal.TepalError, match="out of bounds for int"):
        same(2**63)


def test_a_helper_may_import_a_sibling_in_its_body(tmp_path):
    (tmp_path / "gains.py").write_text("GAIN = 3\ndef twice(x):\n    return x + x\n")
    (tmp_path / "k.py").write_text(
        "import tepal\n"
        "def gain():\n    import gains\n    return gains.GAIN\n"
        "def scaled(x):\n    from gains import twice\n    return twice(x) * gain()\n"
        "def noise():\n    import random\n    return random.randrange(9)\n"
        "@tepal.kernel\ndef f(x: tepal.i32):\n    return scaled(x)\n"
        "@tepal.kernel\ndef g(x: tepal.i32):\n    return x + noise()\n"
    )
    result = tepal.compile(tmp_path / "k.py", top="f").simulate({"x": 7}, simulator="amaranth")
    assert result.outputs["result0"] == 42 and result.match and "cpython" in result.standards
    assert "gains" not in sys.modules
    with pytest.raises(tepal.TepalError):
        tepal.run(tmp_path / "k.py", top="g")
