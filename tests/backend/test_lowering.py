"""Kernels as simulated hardware: right against NumPy, and as fast as their loops allow."""

import numpy as np
import pytest

import tepal

RANDOM = np.random.default_rng(5)


@pytest.fixture(scope="module")
def kernels(root):
    return root / "benchmarks" / "kernels"


def integers(*shape, low=-99, high=99):
    return RANDOM.integers(low, high, shape, dtype=np.int32)


def simulate(source, inputs, **settings):
    design = tepal.compile(source, **settings)
    result = design.simulate(inputs)
    assert result.match, result.mismatch
    return design.summary, result


@pytest.mark.parametrize(("factor", "cycles"), [(1, 4104), (3, 1545), (8, 521)])
def test_a_whole_nest_takes_a_cycle_a_step_on_each_lane(gemm, factor, cycles):
    a, b, c = (integers(16, 16) for _ in range(3))
    summary, result = simulate(gemm, {"A": a, "B": b, "C": c}, factor=factor)
    assert (result.outputs["arg2"] == c + a @ b).all()
    assert [(loop.lanes, loop.interval) for loop in summary.loops] == [(factor, 1)]
    assert list(summary.units.values()) == [factor]
    assert result.cycles == cycles


TRIANGLE = """
func.func @f(%a: memref<12x12xi32>, %sums: memref<12xi32>, %rows: index) {
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to %rows {
    %sum = affine.for %j = 1 to affine_map<(d0) -> (d0)>(%i) iter_args(%s = %zero) -> i32 {
      %x = affine.load %a[%i, %j] : memref<12x12xi32>
      %t = arith.addi %s, %x : i32
      affine.yield %t : i32
    }
    affine.store %sum, %sums[%i] : memref<12xi32>
  }
  return
}"""


def test_triangular_and_run_time_bounds_leave_no_bubble():
    a, design = integers(12, 12), tepal.compile(TRIANGLE)
    runs = {rows: design.simulate({"a": a, "sums": np.zeros(12, int), "rows": rows}) for rows in (3, 12)}
    assert runs[12].outputs["arg1"].tolist() == [a[i, 1:i].sum() for i in range(12)]
    assert runs[12].cycles - runs[3].cycles == sum(i - 1 for i in range(3, 12))


SCATTER = """
func.func @f(%at: memref<200xi8>, %terms: memref<200xTYPE>, %bins: memref<256xTYPE>) {
  affine.for %i = 0 to 200 {
    %byte = affine.load %at[%i] : memref<200xi8>
    %bin = arith.index_castui %byte : i8 to index
    %term = affine.load %terms[%i] : memref<200xTYPE>
    %old = memref.load %bins[%bin] : memref<256xTYPE>
    %new = ADD %old, %term : TYPE
    memref.store %new, %bins[%bin] : memref<256xTYPE>
  }
  return
}"""


def scatter(element, add, dtype, at):
    terms, bins = (integers(200) / 7).astype(dtype), np.zeros(256, dtype)
    source = SCATTER.replace("TYPE", element).replace("ADD", add)
    summary, result = simulate(source, {"at": at, "terms": terms, "bins": bins})
    np.add.at(bins, at, terms)
    assert (result.outputs["arg2"] == bins).all()
    return summary.loops[0].note, result.cycles


def test_forwarding_keeps_full_rate_whatever_the_addresses():
    note, cycles = scatter("i32", "arith.addi", np.int32, integers(200, low=0, high=3))
    assert "forwards" in note and cycles < 210


def test_replay_costs_time_only_on_real_conflicts():
    note, apart = scatter("f32", "arith.addf", np.float32, np.arange(200) % 100)
    _, close = scatter("f32", "arith.addf", np.float32, integers(200, low=0, high=8))
    assert "replays" in note and apart < 220 < 400 < close


ROW_SUMS = """
func.func @f(%a: memref<ROWSx40xf32>, %sums: memref<ROWSxf32>) {
  affine.for %i = 0 to ROWS {
    affine.for %j = 0 to 40 {
      %s = affine.load %sums[%i] : memref<ROWSxf32>
      %x = affine.load %a[%i, %j] : memref<ROWSx40xf32>
      %t = arith.addf %s, %x FLAGS : f32
      affine.store %t, %sums[%i] : memref<ROWSxf32>
    }
  }
  return
}"""


@pytest.mark.parametrize(("rows", "most"), [(12, 12 * 40 + 15), (4, 5 * 40 + 15)])
def test_float_sums_take_turns_and_keep_their_order(rows, most):
    a = RANDOM.standard_normal((rows, 40), np.float32)
    source = ROW_SUMS.replace("ROWS", str(rows)).replace("FLAGS", "")
    _, result = simulate(source, {"a": a, "sums": np.zeros(rows, np.float32)})
    assert (result.outputs["arg1"] == np.add.accumulate(a, axis=1)[:, -1]).all()
    assert result.cycles <= most


def test_a_lone_float_sum_is_only_fast_if_it_may_be_reordered():
    sources = (ROW_SUMS.replace("ROWS", "1").replace("FLAGS", flags) for flags in ("", "fastmath<reassoc>"))
    inputs = {"a": integers(1, 40).astype(np.float32), "sums": np.zeros(1, np.float32)}
    (strict, _), (relaxed, result) = (simulate(source, inputs) for source in sources)
    assert strict.loops[0].interval > 1 and "recurrence" in strict.loops[0].limit
    assert relaxed.loops[0].interval == 1
    assert result.outputs["arg1"][0] == inputs["a"].sum()


def test_a_stencil_gets_the_banks_it_needs_for_full_rate(kernels):
    summary = tepal.compile(kernels / "jacobi_2d_i32.mlir", factor=4).summary
    assert [(loop.lanes, loop.interval) for loop in summary.loops if loop.interval] == [(4, 1)] * 2


def test_a_wavefront_gives_the_edit_distance(kernels):
    s, t = (np.frombuffer(word.ljust(64), np.int8) for word in (b"kitten", b"sitting"))
    table = np.add.outer(np.arange(65), np.arange(65))
    _, result = simulate(kernels / "edit_distance.mlir", {"s": s, "t": t, "d": table})
    assert result.outputs["arg2"][6, 7] == 3
    assert result.cycles < 64 * 64 * 1.1


def test_a_deep_bank_is_read_through_all_its_pieces():
    source = """
    func.func @f(%a: memref<5000xi8>, %b: memref<31xi8>) {
      affine.for %i = 0 to 31 {
        %x = affine.load %a[%i * 166] : memref<5000xi8>
        affine.store %x, %b[%i] : memref<31xi8>
      }
      return
    }"""
    a = integers(5000)
    assert (simulate(source, {"a": a, "b": np.zeros(31, int)})[1].outputs["arg1"] == a[::166]).all()


def test_loops_that_run_in_turn_share_their_multipliers(kernels):
    assert list(tepal.compile(kernels / "three_mm_i32.mlir", factor=4).summary.units.values()) == [4]


def test_lanes_of_two_loops_share_what_they_both_compute(kernels):
    summary = tepal.compile(kernels / "gemm_medium.mlir", factor=88).summary
    assert summary.units["add_f32"] == 88 and summary.units["mul_f32"] <= 96


def test_lanes_that_cannot_help_are_not_built(kernels):
    source = (kernels / "histogram.mlir").read_text().replace("arith.addi %2, %3", "arith.shrui %3, %2")
    (loop,) = tepal.compile(source, factor=8).summary.loops
    assert loop.lanes == 1 and "may conflict" in loop.note


def test_the_report_names_the_bank_that_is_short_of_ports():
    source = """
    func.func @f(%a: memref<99xi32>) {
      affine.for %i = 0 to 33 {
        %x = affine.load %a[%i * 2] : memref<99xi32>
        %y = affine.load %a[%i * 3] : memref<99xi32>
        %z = arith.addi %x, %y : i32
        affine.store %z, %a[%i] : memref<99xi32>
      }
      return
    }"""
    assert tepal.compile(source).summary.loops[0].limit == "3 accesses to the ports of a"


def test_a_slower_clock_gives_fewer_stages(kernels):
    slow, fast = (tepal.compile(kernels / "atax_f32.mlir", clock=clock).summary for clock in (50, 100))
    assert slow.loops[-1].depth < fast.loops[-1].depth


def test_hardware_and_reference_agree_on_the_bits_of_a_computed_nan():
    source = """
    func.func @f(%x: f32) -> i32 {
      %nan = arith.subf %x, %x : f32
      %bits = arith.bitcast %nan : f32 to i32
      return %bits : i32
    }"""
    assert simulate(source, {"x": np.inf})[1].outputs["result0"] == 0x7FC00000
