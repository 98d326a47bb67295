"""Programs go through the real Calyx compiler, with its default optimisations."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tepal
from tepal.backend.calyx import syntax
from tepal.sim import tools

KERNELS = Path(__file__).with_name("kernels.mlir")
BENCH = """
module bench;
  reg clk = 0, reset = 1, go = 0;
  wire done;
  main main(.clk(clk), .reset(reset), .go(go), .done(done));
  always #5 clk = !clk;
  initial begin #20 reset = 0; go = 1; #100000 $fatal; end
  always @(posedge clk) if (done) $finish;
endmodule
"""


@pytest.fixture
def simulate(tool):
    tool("calyx"), tool("iverilog")

    def run(top, data, factor=1, **options):
        result = tepal.compile(KERNELS, top=top, factor=factor).simulate(
            data, **{"backend": "calyx"} | options
        )
        assert result.match, result.mismatch
        return result

    return run


@pytest.mark.parametrize(
    ("simulator", "programs"),
    [("icarus", [("iverilog",)]), ("cxxrtl", [tools.YOSYS, ("c++",)]), ("verilator", [("verilator",)])],
)
def test_a_banked_product_is_right_and_as_quick_as_amaranths(gemm, tool, simulator, programs):
    for names in [("calyx",), *programs]:
        tool(*names)
    a, b, c = np.random.default_rng(1).integers(-(2**31), 2**31, (3, 16, 16), np.int32)
    design, data = tepal.compile(gemm, factor=4), {"A": a, "B": b, "C": c}
    result = design.simulate(data, backend="calyx", simulator=simulator)
    assert np.array_equal(result.outputs["arg2"], c + a @ b)
    assert result.cycles <= design.simulate(data).cycles + 4


def test_an_iteration_takes_its_interval_and_no_more(simulate):
    (loop,) = tepal.compile(KERNELS, top="horner").summary.loops
    none, few, many = (simulate("horner", {"x": [1] * 32, "n": n, "k": 2}) for n in (0, 5, 25))
    assert loop.interval > 1 and many.cycles - few.cycles == 20 * loop.interval
    assert [run.outputs["result0"] for run in (none, few, many)] == [0, 2**5 - 1, 2**25 - 1]
    assert few.outputs["arg0"].tolist() == [1, 3, 7, 15, 31, *[1] * 27]


@pytest.mark.parametrize("factor", [1, 4])
def test_branches_and_loops_keep_their_values(simulate, factor):
    outputs = simulate("rounds", {"x": range(6), "start": 4}, factor).outputs
    assert outputs["arg0"].tolist() == [6, 7, 8, 9, 10, 11]
    assert (outputs["result0"], outputs["result1"]) == ((15 + 6 * 4) + (15 + 6 * 6), 4)


def test_wide_words_tables_and_returned_arrays(simulate):
    x = [2**90 + at for at in range(5)]
    outputs = simulate("wide", {"x": np.array(x, object)}, factor=2).outputs
    assert outputs["result0"].tolist() == [~value + at * at for at, value in enumerate(x)]


def test_tables_survive_the_compilers_optimisations(simulate):
    assert ">= 4'd" in tepal.compile(KERNELS, top="thirds").calyx.files["thirds.futil"]
    outputs = simulate("thirds", dict.fromkeys("xyz", (0, 0, 0))).outputs
    assert [array.tolist() for array in outputs.values()] == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]


def test_a_deep_bank(simulate):
    assert simulate("deep", {"x": range(2500)}).outputs["arg0"].tolist() == [*range(1, 2500), 2499]


def test_any_name_stays_a_name(simulate):
    data = {"refs": [1, 2, 3], "fsm_out": [0] * 3, "DATA": 1, "refs_addr0": 8, "with": 3}
    assert simulate("main", data).outputs["arg1"].tolist() == [7, 8, 9]


def test_a_kernel_that_does_nothing_finishes(simulate):
    assert simulate("nothing", {}).outputs == {}


def test_the_guards_of_a_long_file_change_nothing(simulate, monkeypatch):
    data = {"x": range(6), "start": 5}
    plain = simulate("rounds", data)
    monkeypatch.setattr(syntax, "_LONG_LINES", 0)
    assert "!1'd0 ?" in tepal.compile(KERNELS, top="rounds").calyx.files["rounds.futil"]
    assert simulate("rounds", data).cycles == plain.cycles


def test_the_built_files_run_in_calyxs_own_way(cli, tool, tmp_path):
    """As fud does it: a .dat file for each entry of the data file, and a .out file back."""
    (tmp_path / "in.json").write_text(json.dumps({"x": [1, 2, 3, 4, 5, -6], "start": 2}))
    cli("build", KERNELS, "--top", "rounds", "--factor", 2, "--data", "in.json", "--emit", "calyx", "-o", ".")
    for name, entry in json.loads((tmp_path / "rounds.data.json").read_text()).items():
        (tmp_path / f"{name}.dat").write_text("".join(f"{word:x}\n" for word in entry["data"]))

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    verilog = run(tool("calyx"), "rounds.futil", "-b", "verilog", "--disable-verify")
    (tmp_path / "all.sv").write_text(verilog + BENCH)
    run(tool("iverilog"), "-g2012", "-s", "bench", "all.sv")
    run(tool("vvp"), "-n", "a.out", "+DATA=.")

    def words(name):
        lines = (tmp_path / f"{name}.out").read_text().splitlines()
        return [int(line, 16) for line in lines if not line.startswith("//")]

    assert [words(name) for name in ("x_0", "x_1", "result0")] == [[3, 5, 7], [4, 6, 2**16 - 4], [21]]


def test_emitting_needs_no_calyx_and_simulating_says_how_to_get_it(gemm, tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "find", lambda *_: None)
    design = tepal.compile(gemm)
    written = design.write(tmp_path, ["calyx"])
    assert [path.name for path in written] == ["gemm.futil", "gemm_externs.sv", "report.json", "report.html"]
    with pytest.raises(tepal.TepalError, match=r"calyx is not on PATH.*cargo install calyx"):
        design.simulate(backend="calyx")


def test_the_same_kernel_gives_the_same_bytes(cli, gemm, tmp_path):
    for seed in "12":
        cli("build", gemm, "--factor", 2, "--emit", "calyx", "-o", seed, env={"PYTHONHASHSEED": seed})
    assert (tmp_path / "1" / "gemm.futil").read_text() == (tmp_path / "2" / "gemm.futil").read_text()


def test_amaranths_simulator_is_refused(simulate):
    with pytest.raises(tepal.TepalError, match="cannot run Verilog"):
        simulate("nothing", {}, simulator="amaranth")
