"""Kernels whose iterations wait for each other: right against plain Python, and near a step a cycle."""

import math

import numpy as np
import pytest

import tepal
from tepal import f32, i32, u8
from tepal.sim.answers import cycle_estimates

RANDOM = np.random.default_rng(11)


def cycles_of(kernel, inputs, **settings):
    """Also checks the hardware against the function itself, and the estimate against the hardware."""
    design = tepal.compile(kernel, **settings)
    result = design.simulate(inputs)
    arrays = [array.copy() for array in inputs.values()]
    kernel.function(*arrays)
    assert all((result.outputs[f"arg{at}"] == array).all() for at, array in enumerate(arrays))
    assert design.estimate.cycles.from_data or design.estimate.cycles.total == result.cycles
    return result.cycles


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def integers(*shape, high=99):
    return RANDOM.integers(1, high, shape, dtype=np.int32)


@tepal.kernel
def smooth(x: f32[24, 10]):
    for row in range(24):
        last = before = f32(0)
        for at in range(10):
            last, before = x[row, at] + f32(0.7) * last + before, last
            x[row, at] = last


def test_rows_of_a_second_order_filter_are_interleaved():
    assert cycles_of(smooth, {"x": floats(24, 10)}) < 240 * 1.15
    assert "iterations of row are interleaved" in tepal.compile(smooth).summary.loops[0].note


@tepal.kernel
def triangle(a: f32[13, 13], sums: f32[13]):
    for i in range(13):
        total = f32(0)
        for j in range(1, i):
            total += a[i, j]
        sums[i] = total


@pytest.mark.parametrize("factor", [1, 2])
def test_threads_may_have_rows_of_any_length(factor):
    assert cycles_of(triangle, {"a": floats(13, 13), "sums": floats(13)}, factor=factor) < 66 * 2


@tepal.kernel
def divisors(a: u8[48], b: u8[48]):
    for i in range(48):
        x, y = a[i], b[i]
        while y != 0:
            x, y = y, x % y
        a[i] = x


def test_while_loops_are_interleaved_on_one_divider():
    a, b = (integers(48, high=256).astype(np.uint8) for _ in range(2))
    assert cycles_of(divisors, {"a": a, "b": b}) < 48 * math.log(256) * 1.5
    assert list(tepal.compile(divisors).summary.units.values()) == [1]


@tepal.kernel
def common_subsequence(s: i32[16], t: i32[24], table: i32[17, 25]):
    for i in range(1, 17):
        for j in range(1, 25):
            if s[i - 1] == t[j - 1]:
                table[i, j] = table[i - 1, j - 1] + 1
            else:
                table[i, j] = max(table[i - 1, j], table[i, j - 1])


@pytest.mark.parametrize(("factor", "most"), [(1, 16 * 25 + 8), (4, 200)])
def test_a_table_is_filled_at_full_rate(factor, most):
    inputs = {"s": integers(16, high=4), "t": integers(24, high=4), "table": np.zeros((17, 25), np.int32)}
    assert cycles_of(common_subsequence, inputs, factor=factor) <= most


@tepal.kernel
def shortest_paths(d: i32[20, 20]):
    for k in range(20):
        for i in range(20):
            for j in range(20):
                d[i, j] = min(d[i, j], d[i, k] + d[k, j])


def test_a_buffered_row_and_column_follow_the_stores_to_them():
    d = integers(20, 20)
    d[3, 3] = d[11, 11] = -2  # so that the pivot's row and column do change
    assert cycles_of(shortest_paths, {"d": d}) < 20**3 * 1.4


@tepal.kernel
def knapsack(weights: u8[12], values: i32[12], best: i32[12, 48]):
    for i in range(1, 12):
        for room in range(48):
            weight = int(weights[i])
            if weight <= room:
                best[i, room] = max(best[i - 1, room], best[i - 1, room - weight] + values[i])
            else:
                best[i, room] = best[i - 1, room]


def test_a_line_buffer_gives_a_table_its_third_port():
    inputs = {"weights": integers(12, high=30), "values": integers(12), "best": integers(12, 48)}
    assert cycles_of(knapsack, inputs) < 12 * 48 * 1.1


@tepal.kernel
def shift_in(line: i32[33]):
    for k in range(32, 0, -1):
        line[k] = line[k - 1]


def test_lanes_may_overwrite_what_earlier_ones_have_read():
    assert cycles_of(shift_in, {"line": integers(33)}, factor=4) < 32 / 4 + 8


@tepal.kernel
def bubble_sort(a: i32[64]):
    for i in range(63):
        for j in range(63 - i):
            if a[j] > a[j + 1]:
                a[j], a[j + 1] = a[j + 1], a[j]


def test_a_factor_that_would_make_a_wavefront_drain_gets_fewer_lanes():
    inputs = {"a": integers(64)}
    assert cycles_of(bubble_sort, inputs, factor=3) < cycles_of(bubble_sort, inputs) * 0.7


@tepal.kernel
def torus(a: i32[8, 16], out: i32[8, 16]):
    for i in range(8):
        for j in range(16):
            around = a[(i + 1) % 8, j] + a[(i - 1) % 8, j] + a[i, (j + 1) % 16] + a[i, (j - 1) % 16]
            out[i, j] = a[i, j] if around > 150 else 0


@pytest.mark.parametrize("factor", [1, 4])
def test_a_stencil_that_wraps_round_and_reads_on_a_condition_has_ports_enough(factor):
    assert cycles_of(torus, {"a": integers(8, 16), "out": integers(8, 16)}, factor=factor) < 128 / factor + 12


@tepal.kernel
def count_down(x: tepal.u64[128], modulus: tepal.u64):
    for i in range(128):
        left, steps = x[i], tepal.u64(0)
        while left != 0:
            left, steps = (left - 1) % modulus, steps + 1
        x[i] = steps


def test_one_thread_that_runs_long_after_the_others_is_not_taken_for_a_hang():
    x = np.zeros(128, np.uint64)
    x[0] = 9000
    summary = tepal.compile(count_down).summary
    _, limit = cycle_estimates(summary, tepal.run(count_down, {"x": x, "modulus": 1_000_003}))
    assert limit > 9000 * summary.loops[0].ways > 9000 * 40
