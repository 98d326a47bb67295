"""The Verilog as people and simulators meet it."""

import re
import subprocess

import numpy as np
import pytest
from amaranth.sim import Simulator

import tepal
from tepal import i8, i32
from tepal.backend.rtl import Task

NET = re.compile(r"^ +(input |output )?(?:wire|reg) (?:\[\d+:0\] )?(\w+)", re.MULTILINE)
# The words of the ports' protocol.
ROLES = set(re.findall(r"\w+", "clk rst start busy done launch idle phases en we addr wdata rdata rvalid"))
# A unit's nets are named after its ports, and after the variables and functions that build it.
UNIT_PORT = re.compile(r"(\w+_)?(a|b|result)(_s\d+)?|[ab]_\w+")

OFFSET = """func.func @offset(%enable: i8, %x: memref<4xi8>) -> i8 {
  %sum = affine.for %i = 0 to 4 iter_args(%s = %enable) -> i8 {
    %v = affine.load %x[%i] : memref<4xi8>
    %next = arith.addi %s, %enable : i8
    affine.store %v, %x[3 - %i] : memref<4xi8>
    affine.yield %next : i8
  }
  return %sum : i8
}"""


@pytest.mark.parametrize(("kernel", "factor"), [("gemm", 2), ("atax_f32", 1), ("histogram", 1)])
def test_few_nets_and_no_ports_are_anonymous(root, kernel, factor):
    path = root / "benchmarks" / "kernels" / f"{kernel}.mlir"
    known = ROLES | {word for name in re.findall(r"%(\w+)", path.read_text()) for word in name.split("_")}

    code = "".join(each.read_text() for each in (root / "hardware" / "arithmetic").rglob("*.py"))
    builders = set(re.findall(r"[a-z]\w+", code)) - {"result"}

    def anonymous(name):
        """Made up by the printer, or with no source line, source name, port or part of a unit in it."""
        words = {re.sub(r"(?<=[a-z]{2})\d$", "", word) for word in name.split("_")}
        stem = re.sub(r"(_(low|sh[lr])?\d+)*_s\d+$", "", name)
        is_named = re.search(r"_l\d+", name) or words & known or UNIT_PORT.fullmatch(name) or stem in builders
        return "term" in words or not is_named

    nets = NET.findall(tepal.compile(path, factor=factor).verilog)
    assert len(nets) > 150 and not [name for port, name in nets if port and anonymous(name)]
    assert sum(anonymous(name) for _, name in nets) < len(nets) / 10


def test_a_waveform_shows_each_write_under_its_array_and_stage(gemm, tool, tmp_path):
    tool("iverilog")
    design = tepal.compile(gemm, factor=2)
    design.simulate(simulator="icarus", vcd=tmp_path / "waves.vcd")
    waves, [pipeline] = (tmp_path / "waves.vcd").read_text(), design.schedule.pipelines
    [code] = re.findall(rf"\$var wire 1 (\S+) C_we1_s{pipeline.schedule.latency} ", waves)
    assert waves.splitlines().count(f"1{code}") == 16 * 16


def test_each_module_starts_with_its_source_line(gemm):
    design = tepal.compile(gemm)
    verilog, [loop] = design.verilog, design.summary.loops
    comments = re.findall(r"((?:^//.*\n)*)^module ", verilog, re.MULTILINE)
    assert len(comments) > 5 and all(re.search(r" gemm\.mlir:\d", comment) for comment in comments)
    assert all(re.search(r"interval \d+, depth \d+", comment) for comment in comments)
    assert f"from gemm.mlir:3: interval {loop.interval}, depth {loop.depth}.\nmodule " in verilog
    assert str(gemm.parent) not in verilog


def test_names_of_files_and_kernels_stay_text(tool, tmp_path):
    path = tmp_path / "verilator é `define\nendmodule synthesis translate_off \\.mlir"
    path.write_text(OFFSET.replace("offset", "verilator"))
    (tmp_path / "k.v").write_text(tepal.compile(path).verilog, encoding="ascii")
    assert "translate_off" in (text := (tmp_path / "k.v").read_text()) and " translate_off" not in text
    subprocess.run([tool("verilator"), "--lint-only", "k.v"], cwd=tmp_path, check=True)


def test_a_build_runs_no_other_program(gemm, tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert len(tepal.connect(tepal.compile(gemm), "axi-stream").write(tmp_path, ["verilog", "rtlil"])) == 4


def test_a_component_that_is_stalled_takes_as_many_enabled_cycles():
    design = tepal.compile(OFFSET)
    task, cycles = Task(design.schedule, stalls=True), design.estimate.cycles.total
    assert task.signature.members.keys() - {wire.name for wire in design.interface.wires()} == {"enable_1"}

    async def bench(context):
        context.set(task.enable, 7)
        for cycle in range(cycles):
            assert not context.get(task.done)
            context.set(task.start, cycle == 0)
            for enable in [0] * (cycle % 3) + [1]:
                context.set(task.enable_1, enable)
                await context.tick()
        assert (context.get(task.done), context.get(task.result0)) == (1, 35)

    simulator = Simulator(task)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


WEIGHTS = np.random.default_rng(0).integers(-127, 128, (6, 5, 5)).astype(np.int8)


def test_a_clamped_convolution_is_right_on_verilator(tool, tmp_path):
    """Verilator 5.052 miscompiles this if one-bit wires are assigned from wider shifts."""
    tool("verilator")

    @tepal.kernel
    def convolve(x: i8[8, 8], y: i8[6, 4, 4]):
        for o in range(6):
            for r in range(4):
                for c in range(4):
                    total = i32(0)
                    for i in range(5):
                        for j in range(5):
                            total += i32(x[r + i, c + j]) * i32(WEIGHTS[o, i, j])
                    y[o, r, c] = min(max(total >> 9, 0), 127)

    (config := tmp_path / "lanes.yaml").write_text("loops: {i: 5, j: 5}")
    design = tepal.compile(convolve, config=config)
    assert design.simulate(simulator="verilator").match
