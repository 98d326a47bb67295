"""The cost model's predictions against the final schedule, and the choices that area decides."""

from itertools import takewhile

import pytest

import tepal
from tepal import f32, i32
from tepal.driver import flow
from tepal.hardware.cost import cost_model
from tepal.ir.functions import kernel_of
from tepal.passes import pipeline
from tepal.passes.parallelise.lanes import ChooseLanes, LanePlan


def predicted(kernel):
    """As the lanes are chosen: before there are banks, a dataflow graph or a schedule."""
    module = flow.normalised(kernel)
    pipeline.run(module, takewhile(lambda each: not isinstance(each, ChooseLanes), flow.back(kernel)))
    return LanePlan(kernel_of(module), kernel.settings.factor, cost_model(kernel.settings.fabric)).cost()


@pytest.mark.parametrize(
    ("name", "factor", "device", "error"),
    [
        ("gemm32", 8, "ecp5", 0.02),
        ("conv2d", 3, "xilinx", 0.02),
        ("atax_f32", 1, "ecp5", 0.02),
        ("filter_rows_f32", 4, "xilinx", 0.02),
        ("jacobi_2d_i32", 4, "ecp5", 0.02),
        ("histogram", 1, "ecp5", 0.02),
        ("max_pool", 8, "ecp5", 0.02),
        # Triangular nests are judged by their middle rows, and replays are not foreseen.
        ("syrk_f32", 2, "ecp5", 0.1),
        ("lu_f32", 1, "ecp5", 0.35),
    ],
)
def test_the_prediction_is_close_to_the_final_schedule(root, name, factor, device, error):
    design = tepal.compile(root / "benchmarks" / "kernels" / f"{name}.mlir", factor=factor, device=device)
    cost, area = predicted(design.kernel), design.estimate.area[device]
    assert cost.cycles == pytest.approx(design.estimate.cycles.total, rel=error)
    chip = [*design.schedule.fabric.family.parts.values()][-1]
    real = area.lut + chip.lut * (area.ff / chip.ff / 2 + area.dsp / chip.dsp + area.bram / chip.bram)
    assert real / 2.5 < cost.area < real * 2  # the banks are only guessed at


@tepal.kernel
def from_the_row_above(a: f32[480, 644], taps: f32[5]):
    for y in range(1, 480):
        for x in range(640):
            total = f32(0)
            for k in range(5):
                total += a[y - 1, x + k] * taps[k]
            a[y, x] = total


def test_an_accumulator_does_not_become_a_frame():
    design = tepal.compile(from_the_row_above)
    frame = 480 * 644 * 2 // 1024  # a block holds 1,024 half words
    assert design.estimate.area["ecp5"].bram < frame + 16
    assert design.estimate.cycles.total < 479 * 640 * 5 * 1.05


def scale_then_walk(steps, **nests):
    @tepal.kernel
    def kernel(a: f32[64], links: i32[64]) -> i32:
        for i in range(64):
            a[i] = a[i] / 3
        at = i32(0)
        for _ in range(steps):
            at = links[at & 63]
        return at

    return tepal.compile(kernel, config=tepal.Settings(factor=8, nests=nests)).summary.loops[0]


def test_lanes_that_gain_little_of_the_whole_for_much_area_are_left_out():
    short, long = scale_then_walk(10), scale_then_walk(10_000)
    assert (short.lanes, long.lanes) == (8, 1) and "too little for their area" in long.note
    assert scale_then_walk(10_000, i=8).lanes == 8
