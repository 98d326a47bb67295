"""The command line, as a user meets it."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest

LONG = """\
func.func @f(%x: memref<4xi32>, %v: i32) {
  affine.for %i = 0 to 600000 {
    %a = affine.load %x[%i mod 4] : memref<4xi32>
    %b = arith.muli %a, %v : i32
    affine.store %b, %x[%i mod 4] : memref<4xi32>
  }
  return
}
"""
POWER = """\
func.func @f(%x: i32) -> i32 {
  %e = arith.constant 4 : i32
  %y = math.ipowi %x, %e : i32
  return %y : i32
}
"""


@pytest.fixture
def matrices(tmp_path):
    a, b, c = np.random.default_rng(0).integers(-99, 99, (3, 16, 16), dtype=np.int32)
    np.savez(tmp_path / "in put.npz", A=a, B=b, arg2=c)
    return c + a @ b


def test_run_saves_what_numpy_computes(cli, gemm, matrices, tmp_path):
    done = cli("run", gemm, "--data", "in put.npz", "--save", "new folder/out.npz", "--json")
    assert json.loads(done.stdout)["steps"] == 16**3
    assert np.array_equal(np.load(tmp_path / "new folder" / "out.npz")["arg2"], matrices)


def test_sim_saves_what_numpy_computes(cli, gemm, matrices, tmp_path):
    done = cli(
        "sim", gemm, "--factor", 4, "--data", "in put.npz", "--save", "out.npz", "--vcd", "a b.vcd", "--json"
    )
    facts = json.loads(done.stdout)
    assert facts["match"] is True and 1024 < facts["cycles"] < 1100
    assert np.array_equal(np.load(tmp_path / "out.npz")["arg2"], matrices)
    assert "C_rdata" in (tmp_path / "a b.vcd").read_text()


def test_build_writes_the_same_bytes_each_time(cli, gemm, tmp_path):
    (tmp_path / "settings.yaml").write_text("factor: 2\nclock: 50\n")
    for folder in "12":
        options = ["--config", "settings.yaml", "--factor", 4, "--emit", "verilog,rtlil"]
        done = cli("build", gemm, "-o", folder, *options, env={"PYTHONHASHSEED": folder})
    first, second = ({path.name: path.read_bytes() for path in (tmp_path / f).iterdir()} for f in "12")
    assert first == second and set(first) == {"gemm.v", "gemm.il", "report.json", "report.html"}
    report = json.loads(first["report.json"])
    assert (report["format"], report["factor"], report["clock_mhz"]) == (1, 4, 50)
    assert [(loop["lanes"], loop["interval"]) for loop in report["loops"]] == [(4, 1)]
    assert "gemm: factor 4, 50 MHz" in done.stdout


def test_a_failed_build_leaves_earlier_outputs_whole(cli, gemm, tmp_path):
    (tmp_path / "out" / "report.json").mkdir(parents=True)
    (tmp_path / "out" / "gemm.v").write_text("earlier")
    assert "cannot write" in cli("build", gemm, "-o", "out", status=1).stderr
    assert (tmp_path / "out" / "gemm.v").read_text() == "earlier"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["gemm.v", "report.json"]


def test_opt_reads_standard_input_and_takes_options(cli):
    passes = "math-algebraic-simplification{exponent-threshold=%d}"
    assert "ipowi" in cli("opt", "-", "-p", passes % 3, stdin=POWER).stdout
    done = cli("opt", "-", "-p", passes % 4 + ", lower-mod", "--print-after-all", stdin=POWER)
    assert "ipowi" not in done.stdout and done.stderr.count("IR Dump After") == 2


def test_the_default_flow_prints_ir_that_means_the_same(cli, gemm, matrices, tmp_path):
    split = cli("opt", gemm, "-p", "default", "--factor", 4).stdout
    assert split.count("arith.muli") == 4
    cli("run", "-", "--data", "in put.npz", "--save", "out.npz", stdin=split)
    assert np.array_equal(np.load(tmp_path / "out.npz")["arg2"], matrices)


def test_opt_lists_its_passes(cli):
    assert "math-algebraic-simplification{exponent-threshold=8}" in cli("opt", "--list-passes").stdout


def test_an_error_shows_its_line_even_from_standard_input(cli):
    source = "\ufeff" + POWER.replace("%x, %e", "%x, %z").replace("\n", "\r\n")
    done = cli("run", "-", "--json", stdin=source, status=1)
    message, line, caret = done.stderr.splitlines()
    assert message.startswith("<stdin>:3:") and line == "  %y = math.ipowi %x, %z : i32"
    assert len(caret) == int(message.split(":")[2]) and done.stdout == ""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "absent.mlir"], 1, "cannot read absent.mlir"),
        (["run", "-", "--save", "out.txt"], 2, ".npz"),
        (["sim", "-", "--factor", "100000"], 1, "a factor from 1 to 1024"),
        (["sim", "-", "--factor", "0"], 2, "--factor"),
        (["opt", "-", "-p", "lower-mud"], 2, "did you mean 'lower-mod'?"),
        (["opt", "-", "-p", "lower-mod{"], 2, "pass pipeline"),
        (["build", "-", "-o", "out", "--emit", "vhdl"], 2, "'vhdl' is not one of"),
    ],
)
def test_bad_input_gives_1_and_bad_usage_2(cli, arguments, status, message):
    assert message in cli(*arguments, stdin=POWER, status=status).stderr


def test_an_internal_fault_is_one_message_unless_the_trace_is_asked_for(gemm):
    script = "import tepal.driver.cli as c, tepal.driver.kernel as k; k.execute = None; c.main()"
    plain, traced = (
        subprocess.run(
            [sys.executable, "-c", script, "run", gemm],
            env={**os.environ, "TEPAL_TRACEBACK": wanted},
            capture_output=True,
            text=True,
        )
        for wanted in ("", "1")
    )
    assert plain.returncode == 1 and "internal error" in plain.stderr and "Traceback" not in plain.stderr
    assert "Traceback" in traced.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_simulation_leaves_nothing_behind(tool, tmp_path, number):
    tool("iverilog")
    (tmp_path / "long.mlir").write_text(LONG)
    command = [
        sys.executable,
        "-m",
        "tepal",
        "sim",
        "long.mlir",
        "--simulator",
        "icarus",
        "--vcd",
        "waves.vcd",
    ]
    with psutil.Popen(
        command, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE
    ) as run:
        while not list(tmp_path.glob("tepal-*/waves.vcd")):
            assert run.poll() is None
            time.sleep(0.02)
        children = run.children(recursive=True)
        run.send_signal(number)
        assert run.stderr.read() == b"" and run.wait() == 128 + number
    assert children and not any(child.is_running() for child in children)
    assert [path.name for path in tmp_path.iterdir()] == ["long.mlir"]


def test_progress_goes_to_a_terminal_and_leaves_the_json_alone(gemm):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "tepal", "sim", gemm, "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    ) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(reader, 4096):
                shown += chunk
        os.close(reader)
        assert json.loads(run.stdout.read())["match"] and b"compiling" in shown
