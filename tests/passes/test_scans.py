"""Lanes for selections, scans and scatters, held to CPython."""

import numpy as np
import pytest

import tepal
from tepal import f32, i16, i32, u8, u16, u32
from tepal.sim.reference import execute

N = 29


@tepal.kernel
def first_maximum(x: i16[N], out: i32[2]):
    best, where = x[0], 0
    for i in range(1, N):
        if x[i] > best:
            best, where = x[i], i
    out[0], out[1] = best, where


@tepal.kernel
def last_minimum_with_a_payload(x: u8[N], tags: i16[N], out: i32[2]):
    best, tag = u8(255), i16(-1)
    for i in range(N):
        if tags[i] != 0 and x[i] <= best:
            best, tag = x[i], tags[i]
    out[0], out[1] = best, tag


@tepal.kernel
def pivot(x: f32[N], out: i32[1], start: u8):
    p = int(start & 3)
    for i in range(p + 1, N):
        if abs(x[i]) > abs(x[p]):
            p = i
    out[0] = p


@tepal.kernel
def unordered_maximum(x: f32[N], top: f32[N], out: i32[N]):
    best, where = x[0], 0
    for i in range(N):
        if not best > x[i]:
            best, where = x[i], i
        top[i], out[i] = best, where


@tepal.kernel
def brightest_pixel(x: u8[3, N], out: i32[2]):
    row, column = 0, 0
    for r in range(3):
        for c in range(N):
            if x[r, c] > x[row, column]:
                row, column = r, c
    out[0], out[1] = row, column


@tepal.kernel
def first_and_last_match(x: i16[N], out: i32[2], n: u8):
    first, last = -1, -1
    for i in range(min(N, 20 + n % 16)):
        if x[i] == 2:
            last = i
            if first < 0:
                first = i
    out[0], out[1] = first, last


@tepal.kernel
def two_greatest(x: i16[N], out: i16[2]):
    first, second = i16(-100), i16(-100)
    for i in range(N):
        if x[i] > first:
            first, second = x[i], first
        elif x[i] > second:
            second = x[i]
    out[0], out[1] = first, second


@tepal.kernel
def nearest_in_memory(x: i16[N], least: i16[1], label: u8[1]):
    for i in range(N):
        if x[i] < least[0]:
            least[0], label[0] = x[i], i


@tepal.kernel
def sums_of_sums(x: i16[N], out: i32[N]) -> i32:
    a, b = i32(1), i32(0)
    for i in range(N):
        out[i] = a
        a -= x[i]
        b += a
    return b


@tepal.kernel
def running_sum_in_place(x: i32[N]):
    for i in range(1, N):
        x[i] += x[i - 1]


@tepal.kernel
def run_lengths(x: u8[N], out: u8[N]):
    length, previous = u8(0), u8(0)
    for i in range(N):
        length = length + 1 if x[i] & 1 == previous else u8(1)
        previous = x[i] & 1
        out[i] = length


@tepal.kernel
def polynomial_hash(x: u8[N]) -> u32:
    h = u32(5381)
    for i in range(N):
        h = (h << 5) + h - x[i]
    return h


@tepal.kernel
def far_recurrence(x: i32[3 * N]):
    for i in range(3 * N - 9):
        x[i + 9] = x[i] ^ x[i + 9]


@tepal.kernel
def weighted_histogram(x: u8[4, 64], weights: i32[4, 64], out: u16[5]):
    for r in range(4):
        for c in range(64):
            if weights[r, c] > 0:
                out[x[r, c] & 3] = u16(out[x[r, c] & 3] + weights[r, c])


@tepal.kernel
def greatest_of_each_class(x: u8[256], values: i16[256], out: i16[3, 4], row: u8):
    for i in range(256):
        if values[i] > out[row % 3, x[i] & 3]:
            out[row % 3, x[i] & 3] = values[i]


SCANS = [
    first_maximum,
    last_minimum_with_a_payload,
    pivot,
    unordered_maximum,
    brightest_pixel,
    first_and_last_match,
    two_greatest,
    nearest_in_memory,
    sums_of_sums,
    running_sum_in_place,
    run_lengths,
    polynomial_hash,
    far_recurrence,
    weighted_histogram,
    greatest_of_each_class,
]


def tied_inputs(design, seed):
    """Few distinct values, so that ties, NaNs and zeros of both signs all occur."""
    rng, inputs = np.random.default_rng(seed), {}
    for key, array in design.kernel.inputs().items():
        floats = [0.0, -0.0, 1.0, -1.0, 2.0, -np.inf, np.nan]
        words = (
            rng.choice(floats, array.shape) if array.dtype.kind == "f" else rng.integers(-4, 5, array.shape)
        )
        inputs[key] = np.asarray(words).astype(array.dtype)
    return inputs


def assert_agrees_with_cpython(kernel, design, inputs):
    arguments = [array.copy() if array.ndim else array[()] for array in inputs.values()]
    with np.errstate(all="ignore"):
        returned = kernel.__wrapped__(*arguments)
    expected = {**dict(zip(inputs, arguments, strict=True)), "result0": returned}
    for key, got in execute(design.optimised, inputs).outputs.items():
        assert got.tobytes() == np.asarray(expected[key]).tobytes(), (key, got, expected[key], inputs)


@pytest.mark.parametrize("factor", [3, 8])
@pytest.mark.parametrize("kernel", SCANS, ids=lambda kernel: kernel.__name__)
def test_lanes_change_no_bit(kernel, factor):
    design = tepal.compile(kernel, factor=factor)
    assert max(loop.lanes for loop in design.report.loops) == factor, design.report
    for seed in range(12):
        assert_agrees_with_cpython(kernel, design, tied_inputs(design, seed))


def test_a_key_that_is_reloaded_is_carried_at_any_factor():
    design = tepal.compile(brightest_pixel)
    assert [loop.interval for loop in design.report.loops] == [1]
    assert_agrees_with_cpython(brightest_pixel, design, tied_inputs(design, 0))


def test_a_recurrence_passes_one_step_for_all_lanes():
    for kernel in (first_maximum, sums_of_sums):
        assert [(loop.lanes, loop.interval) for loop in tepal.compile(kernel, factor=8).report.loops] == [
            (8, 1)
        ]


def test_the_report_shows_the_private_copies():
    design = tepal.compile(weighted_histogram, factor=4)
    assert [(a.shape, a.banks) for a in design.report.arrays if a.name == "out_copies"] == [((4, 5), (4, 1))]
    assert design.simulate(tied_inputs(design, 1), runs=2, simulator="amaranth").match


def test_copies_that_take_longer_to_merge_than_they_save_are_not_made():
    @tepal.kernel
    def sparse(x: u8[64], out: u16[256]):
        for i in range(64):
            out[x[i]] += 1

    assert [array.name for array in tepal.compile(sparse, factor=4).report.arrays] == ["x", "out"]


def test_counts_that_are_read_as_they_grow_get_no_copies():
    @tepal.kernel
    def ranks(x: u8[256], counts: u16[4], out: u16[256]):
        for i in range(256):
            out[i] = counts[x[i] & 3]
            counts[x[i] & 3] += 1

    (loop,) = tepal.compile(ranks, factor=4).report.loops
    assert loop.lanes == 1 and "may conflict" in loop.note
