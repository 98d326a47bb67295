"""Dividers and roots are iterative where that costs next to no time, and give the same results."""

import numpy as np
import pytest

import tepal
from tepal import f16, f32, i32, u8, u16
from tepal.backend.lowering import lower
from tepal.driver import flow


def names(schedule):
    return {
        unit.name: count
        for unit, count in schedule.units.items()
        if "div" in unit.name or "sqrt" in unit.name
    }


@tepal.kernel
def between(x: u8[40, 64], out: u16[2]):
    low, high = u8(255), u8(0)
    for y in range(40):
        for at in range(64):
            low, high = min(low, x[y, at]), max(high, x[y, at])
    out[0] = u16(65280) // (u16(high - low) + 1)
    out[1] = u16(60000) % (u16(high) + 3)


@tepal.kernel
def beside(x: i32[90, 40], d: i32[90], out: i32[90, 40], r: f32[90]):
    for i in range(90):
        gain, total = i32(100000) // (d[i] | 1), i32(0)
        for j in range(40):
            out[i, j] = x[i, j] ^ gain
            total += x[i, j]
        r[i] = np.sqrt(f32(total >> 1 & 0xFFFFFF)) / f32(d[i] | 1)


@tepal.kernel
def each(a: f16[200], b: f16[200], out: f16[200, 2]):
    for i in range(200):
        out[i, 0] = a[i] / b[i]
        out[i, 1] = np.sqrt(b[i]) / a[i]


def test_straight_code_takes_turns_on_one_iterative_divider():
    design = tepal.compile(between)
    assert [*names(design.schedule).items()] == [("div_16by12_iterative", 1)]
    design.simulate()


@pytest.mark.parametrize("backend", ["amaranth", "calyx"])
def test_code_beside_an_inner_loop_keeps_the_interval(tool, backend):
    tool("iverilog", *["calyx"] * (backend == "calyx"))
    design = tepal.compile(beside)
    assert (
        all(name.endswith("_iterative") for name in names(design.schedule))
        and len(names(design.schedule)) == 3
    )
    assert [loop.interval for loop in design.report.loops if loop.interval] == [1]
    design.simulate(backend=backend)


@pytest.mark.parametrize(("clock", "interval"), [(100, 28), (250, 120)])
def test_a_long_interval_leaves_time(clock, interval):
    design = tepal.compile(each, clock=clock, pipeline={"i": interval})
    assert names(design.schedule) == {"div_f16_iterative": 1, "sqrt_f16_iterative": 1}
    bits = np.random.default_rng(interval).integers(0, 1 << 16, (2, 200), np.uint16)
    bits[:, :60] &= 0x83FF  # subnormals
    design.simulate(
        {"a": bits[0].view(np.float16), "b": np.roll(bits[1], 30).view(np.float16), "out": np.zeros((200, 2))}
    )


def test_a_unit_that_is_needed_every_cycle_stays_pipelined():
    assert names(tepal.compile(each).schedule) == {"div_f16": 2, "sqrt_f16": 1}


def test_two_iterative_units_do_not_replace_one_that_is_smaller_than_both():
    assert names(tepal.compile(each, pipeline={"i": 14}).schedule) == {"div_f16": 1, "sqrt_f16_iterative": 1}


def test_no_more_than_the_spare_cycles_are_spent():
    kernel = tepal.load(between)
    _, module = flow.compiled(kernel)
    assert names(lower(module, kernel.settings.fabric, 0)) == {"div_16by12": 1}
