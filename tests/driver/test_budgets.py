"""Designs for a budget of cycles or of resources."""

import json
import re

import numpy as np
import pytest

import tepal
from tepal import Settings, TepalError, f32, i8, i16, i32


@tepal.kernel
def quartic(x: f32[32], y: f32[32]):
    for i in range(32):
        y[i] = (((f32(0.3) * x[i] + f32(0.7)) * x[i] + f32(1.1)) * x[i] + f32(0.9)) * x[i] + f32(0.2)


@tepal.kernel
def fir(x: i16[287], taps: i16[32], y: i32[256]):
    for n in range(256):
        total = i32(0)
        for k in range(32):
            total += i32(x[n + k]) * taps[k]
        y[n] = total


@tepal.kernel
def shares(x: i32[16, 64], y: i32[16, 64]):
    for i in range(16):
        total = i32(1)
        for j in range(64):
            total += x[i, j] & 255
        share = 1000000 // total
        for j in range(64):
            y[i, j] = x[i, j] ^ share


@tepal.kernel
def both_ways(a: f32[48, 48], x: f32[48], rows: f32[48], columns: f32[48]):
    for i in range(48):
        for j in range(48):
            rows[i] += a[i, j] * x[j]
    for i in range(48):
        for j in range(48):
            columns[j] += a[i, j] * rows[i]


@tepal.kernel
def running(x: f32[64]) -> f32:
    total = f32(0)
    for i in range(64):
        total += x[i]
    return total


@tepal.kernel
def prefix(x: i16[64], n: i32):
    for i in range(n):
        x[i] = x[i] + i16(1)


def layer(x, weights):
    y = np.empty(len(weights), np.int8)
    for o in range(len(weights)):
        total = i32(0)
        for k in range(len(x)):
            total += i32(x[k]) * i32(weights[o, k])
        y[o] = i8(total >> 8)
    return y


@tepal.kernel
def network(x: i8[50], first: i8[30, 50], second: i8[6, 30], out: i8[6]):
    y = layer(layer(x, first), second)
    for o in range(6):
        out[o] = y[o]


def cycles(design):
    return design.estimate.cycles.total


def test_time_to_spare_folds_a_loop_onto_one_unit_of_each_kind():
    design = tepal.compile(quartic, cycles=200)
    assert design.report.units == {"mul_f32": 1, "add_f32": 1}
    assert [(loop.interval, loop.limit) for loop in design.report.loops] == [(4, "folding")]
    run = design.simulate()
    assert run.mismatch is None and run.cycles == cycles(design) <= 200


@pytest.mark.parametrize(("each", "multipliers"), [(32, 1), (4, 8), (3, 11)])
def test_a_filter_has_the_multipliers_that_its_rate_calls_for(each, multipliers):
    design = tepal.compile(fir, cycles=256 * each + 20)
    assert cycles(design) <= 256 * each + 20
    assert design.estimate.area["ecp5"].dsp == multipliers


@pytest.mark.parametrize(("limits", "multipliers"), [({}, 8), ({"dsp": 0}, 0)])
def test_constant_taps_become_adders_only_if_multipliers_are_short(limits, multipliers):
    taps = np.round(9001 * np.hamming(32) * np.sinc((np.arange(32) - 15.3) / 4)).astype(np.int16)

    @tepal.kernel
    def smooth(x: i16[256], y: i16[256]):
        line = np.zeros(32, np.int16)
        for n in range(256):
            for k in range(31, 0, -1):
                line[k] = line[k - 1]
            line[0] = x[n]
            total = i32(0)
            for k in range(32):
                total += i32(line[k]) * taps[k]
            y[n] = i16(total >> 16)

    assert tepal.compile(smooth, cycles=256 * 4 + 20, limits=limits).estimate.area["ecp5"].dsp == multipliers


def test_a_divider_that_is_seldom_used_is_iterative():
    design = tepal.compile(shares, cycles=3000)
    (divider,) = design.report.units
    assert divider.endswith("iterative") and cycles(design) <= 3000


def test_ordered_sums_along_both_sides_of_an_array_share_few_banks():
    design = tepal.compile(both_ways, limits={"dsp": 18}, clock=30)
    (banks,) = (array.banks for array in design.report.arrays if array.name == "a")
    assert banks == (3, 3) and cycles(design) < 2 * 48 * 48 / 8
    assert design.simulate().mismatch is None


def test_limits_give_each_nest_its_own_lanes_and_the_report_tells_the_calls_apart():
    design = tepal.compile(network, limits={"dsp": 15})
    area, first, second = design.estimate.area["ecp5"], *design.report.loops[:2]
    assert area.dsp == first.lanes == 15 and cycles(design) < 150
    assert (first.place, first.turn, second.turn) == (second.place, 1, 2)
    assert f"loop at line {second.place.line} #2, writes {second.writes[0]}" in str(design.report)
    parts = design.estimate.shares
    assert {part.kind for part in parts} == {"loop", "array", "unit", "control"}
    assert sum(part.area.dsp for part in parts if part.kind == "unit") == area.dsp
    assert sum(part.area.lut for part in parts) == pytest.approx(area.lut, abs=len(parts))


def test_the_least_period_comes_with_its_cause_and_can_be_had():
    with pytest.raises(TepalError, match=r"interval is \d+ \(recurrence through total\)") as error:
        tepal.compile(running, cycles=100)
    least = int(re.search(r"the least period is (\d+)", error.value.message)[1])
    assert error.value.place.line == running.__wrapped__.__code__.co_firstlineno + 3
    assert cycles(tepal.compile(running, cycles=least)) == least
    with pytest.raises(TepalError, match=f"the least period is {least}"):
        tepal.compile(running, cycles=least - 1)


def test_a_factor_bounds_the_lanes_and_limits_bound_the_area():
    with pytest.raises(TepalError, match="least period is 2,0"):
        tepal.compile(fir, cycles=1100, factor=4)
    assert tepal.compile(fir, cycles=256 * 16 + 20, factor=64).report.loops[0].lanes == 2
    with pytest.raises(TepalError, match="the smallest needs 1 DSP of 0"):
        tepal.compile(fir, limits={"dsp": 0})


def test_cycles_that_the_inputs_decide_are_promised_only_for_given_inputs():
    with pytest.raises(TepalError, match="give the slowest inputs"):
        tepal.compile(prefix, cycles=40)
    data = {"x": np.zeros(64, np.int16), "n": 60}
    assert tepal.compile(prefix, cycles=40, data=data).simulate(data).cycles <= 40


def test_the_flag_overrides_the_key(cli, gemm, tmp_path):
    (tmp_path / "s.yaml").write_text("cycles: 9\n")
    report = json.loads(
        cli("build", gemm, "--config", "s.yaml", "--cycles", 2100, "-o", "out", "--json").stdout
    )
    assert report["aim"] == "at most 2,100 cycles" and report["loops"][0]["lanes"] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("cycles: 0", "at least 1"), ("limits: {dps: 3}", "did you mean 'dsp'"), ("limits: 3", "name: value")],
)
def test_a_wrong_budget_is_an_error_at_its_line(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(f"clock: 50\n{text}\n")
    with pytest.raises(TepalError, match=message) as error:
        Settings.of(tmp_path / "s.yaml")
    assert error.value.place.line == 2


def test_the_report_says_when_a_design_fits_no_part():
    @tepal.kernel
    def frame(x: i32[40000]):
        for i in range(40000):
            x[i] = x[i] + 1

    assert re.search(
        r"fits no ice40 part: on the \S+ it needs \d+ BRAM of 30",
        str(tepal.compile(frame, device="ice40").report),
    )
