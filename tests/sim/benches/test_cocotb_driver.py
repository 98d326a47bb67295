"""The public driver in a user's own cocotb test, with cocotb's clock and runner."""

from cocotb_tools.runner import get_results, get_runner

import tepal

SOURCE = """\
func.func @offset(%x: memref<5xi8>, %by: i8) -> i8 {
  affine.for %i = 0 to 5 {
    %v = affine.load %x[%i] : memref<5xi8>
    %w = arith.addi %v, %by : i8
    affine.store %w, %x[%i] : memref<5xi8>
  }
  %last = affine.load %x[4] : memref<5xi8>
  return %last : i8
}
"""
BENCH = """\
import cocotb
import tepal
from cocotb.clock import Clock

@cocotb.test()
async def twice_without_a_reset(dut):
    Clock(dut.clk, 7, "ns").start()
    driver = tepal.Driver(dut, tepal.compile("offset.mlir").interface)
    await driver.reset()
    await driver.write({"x": [1, 2, 3, 4, -5]})
    assert await driver.run({"by": 10}, max_cycles=100) == %d
    assert await driver.run({"by": -1}, max_cycles=100) == %d
    assert await driver.read("x") == {"x": [10, 11, 12, 13, 4]}
    assert driver.result("result0") == 4
"""


def test_a_users_bench_runs_the_design_twice(tool, tmp_path, monkeypatch):
    tool("iverilog")
    design = tepal.compile(SOURCE)
    cycles = design.simulate(simulator="amaranth").cycles
    (tmp_path / "offset.mlir").write_text(SOURCE)
    (tmp_path / "bench.py").write_text(BENCH % (cycles, cycles))
    monkeypatch.syspath_prepend(tmp_path)
    runner = get_runner("icarus")
    sources = design.write(tmp_path)[:1]
    runner.build(sources=sources, hdl_toplevel="offset", build_dir=tmp_path, timescale=("1ns", "1ps"))
    assert get_results(runner.test(test_module="bench", hdl_toplevel="offset")) == (1, 0)
