"""A run that is stopped leaves no process, no litter and no cached model, and earlier outputs whole."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from textwrap import indent

import psutil
import pytest

LONG = """\
func.func @f(%x: memref<4xi32>, %v: i32) {
  affine.for %i = 0 to 300000 {
    %a = affine.load %x[%i mod 4] : memref<4xi32>
    %b = arith.muli %a, %v : i32
    affine.store %b, %x[%i mod 4] : memref<4xi32>
  }
  return
}
"""
ENDLESS = "open('started', 'w').close()\nwhile True:\n    pass\n"
EARLIER = ("out.npz", "waves.vcd", "f.v", "report.json", "explore.json", "best.yaml")
SIM = ("sim", "k.mlir", "--save", "out/out.npz", "--vcd", "out/waves.vcd")


def processes(folder):
    """All that were started for the run in `folder`, even those that have lost their parent."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TEPAL_CACHE") == str(folder / "cache"):
                found.append(process)
    return found


def running(word):
    def condition(folder):
        with suppress(psutil.Error):
            return any(word in " ".join(process.cmdline()[:3]) for process in processes(folder))

    return condition


def made(pattern):
    def condition(folder):
        with suppress(FileNotFoundError):
            return any(folder.glob(pattern))

    return condition


def interrupt(folder, arguments, condition, number, *, group=False, insist=False):
    for name in ("out", "scratch", "cache"):
        (folder / name).mkdir()
    for name in EARLIER:
        (folder / "out" / name).write_text("earlier")
    (folder / "k.mlir").write_text(LONG)
    env = {**os.environ, "TMPDIR": str(folder / "scratch"), "TEPAL_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "tepal", *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=env, stderr=subprocess.PIPE, start_new_session=True
    ) as run:
        while not condition(folder):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.005)
        (os.killpg if group else os.kill)(run.pid, number)
        while insist and made("scratch/*")(folder) and run.poll() is None:
            run.send_signal(number)
        assert run.stderr.read() == b"" and run.wait() == 128 + number
    assert [process.cmdline() for process in processes(folder)] == []
    assert list((folder / "scratch").iterdir()) == []
    assert [path for path in (folder / "cache").rglob("*") if path.name != "models"] == []
    left = {
        path.name: path.is_file() and path.read_text()
        for path in (folder / "out").iterdir()
        if path.name != "points"
    }
    assert left == dict.fromkeys(EARLIER, "earlier")


MOMENTS = {
    "verilator compiles": ((*SIM, "--simulator", "verilator"), running("cc1plus"), "verilator"),
    "cxxrtl compiles": ((*SIM, "--simulator", "cxxrtl"), running("cc1plus"), "g++"),
    "amaranth runs": ((*SIM, "--simulator", "amaranth"), made("scratch/*/waves.vcd"), None),
    "yosys runs": (("synth", "k.mlir"), made("scratch/*/design.v"), "yosys"),
    "explore simulates": (
        ("explore", "k.mlir", "-o", "out", "--factors", "1"),
        made("scratch/*/*/*"),
        "yosys",
    ),
}


SIGNALS = pytest.mark.parametrize(
    ("number", "group"), [(signal.SIGINT, True), (signal.SIGTERM, False)], ids=["ctrl-c", "kill"]
)


@SIGNALS
@pytest.mark.parametrize(("arguments", "condition", "program"), MOMENTS.values(), ids=MOMENTS)
def test_an_interrupted_run_leaves_nothing(tmp_path, tool, arguments, condition, program, number, group):
    if program:
        tool(program)
    interrupt(tmp_path, arguments, condition, number, group=group)


@SIGNALS
def test_an_interrupted_build_leaves_nothing(tmp_path, number, group):
    """Writing is too quick to catch, so the kernel's file makes it stall once the files are ready."""
    stall = f"def stall(*_):\n{indent(ENDLESS, '    ')}os.replace = stall\n"
    kernel = "@tepal.kernel\ndef f(x: tepal.i8):\n    return x\n"
    (tmp_path / "k.py").write_text(f"import os, tepal\n{stall}{kernel}")
    interrupt(tmp_path, ("build", "k.py", "-o", "scratch"), made("started"), number, group=group)


def test_more_signals_do_not_cut_the_cleaning_short(tmp_path, tool):
    tool("verilator")
    interrupt(tmp_path, (*SIM, "--simulator", "verilator"), running("cc1plus"), signal.SIGINT, insist=True)


def test_a_signal_that_comes_during_a_finaliser_is_not_lost(tmp_path):
    slow = "class Slow:\n    def __del__(self):\n" + indent(ENDLESS, " " * 8)
    (tmp_path / "k.py").write_text(f"{slow}Slow()\nimport time\ntime.sleep(60)\n")
    interrupt(tmp_path, ("build", "k.py", "-o", "out"), made("started"), signal.SIGTERM)


def test_a_signal_is_not_taken_for_an_error_in_a_python_file(tmp_path):
    (tmp_path / "k.py").write_text(ENDLESS)
    interrupt(tmp_path, ("build", "k.py", "-o", "out"), made("started"), signal.SIGTERM)
