"""Designs on AXI4-Stream: under cocotbext-axi, and in `sim`."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

import tepal
from tepal import TepalError, u8, u12
from tepal.backend.buses import framing

from . import streaming


@tepal.kernel
def copy(x: u12[3, 5]):
    return x.copy()


@tepal.kernel
def level(x: u8[4, 5], out: u8[3, 5], by: u8) -> u8:
    raised, top = np.empty((4, 5), np.uint8), u8(0)
    for i in range(4):
        for j in range(5):
            raised[i, j] = x[i, j] + by
    for i in range(3):
        for j in range(5):
            out[i, j] = raised[i, j] - raised[i + 1, j] // 2
            top = max(top, out[i, j])
    return top


@tepal.kernel
def halves(x: u8[40], out: u8[20]):
    for i in range(20):
        out[i] = x[2 * i] - x[2 * i + 1]


def streamed(kernel, **settings):
    return tepal.compile(kernel, interface="axi-stream", **settings)


def test_different_frames_are_right_under_stalls_and_resets(bench):
    settings = {"framing": "video", "beat": {"x": 2}}
    noise = np.random.default_rng(0)
    frames = [{"x": noise.integers(0, 256, (4, 5)), "out": np.ones((3, 5)), "by": by} for by in (3, 200, 0)]
    bench(streamed(level, **settings), "bench_streams", ["frames_under_stalls_and_resets"], frames)


@pytest.mark.parametrize(("framing", "beat"), [("packet", 1), ("video", 2)])
def test_a_short_or_long_packet_is_flagged_and_the_next_frame_is_right(framing, beat, bench):
    bench(
        streamed(copy, framing=framing, beat=beat), "bench_streams", ["damaged_frames_are_flagged_and_mended"]
    )


def test_with_no_framing_an_input_is_cut_by_count(bench):
    bench(streamed(copy, framing="none"), "bench_streams", ["frames_by_count_alone"])


def test_a_beat_for_an_unknown_array_is_refused():
    with pytest.raises(TepalError, match="there is no stream 'oot'; did you mean 'out'"):
        _ = streamed(level, beat={"oot": 2}).interface


def test_two_designs_connect_as_amaranth_streams():
    design, top, got = streamed(copy), Module(), []
    top.submodules.first, top.submodules.second = first, second = design.component(), design.component()
    wiring.connect(top, first.m_axis_result0, second.s_axis_x)
    top.d.comb += [first.start.eq(1), second.start.eq(1), second.m_axis_result0_tready.eq(1)]

    async def source(context):
        context.set(first.s_axis_x.valid, 1)
        for word in range(15):
            context.set(first.s_axis_x.payload, {"data": word * 100, "last": word == 14})
            await context.tick().until(first.s_axis_x.ready)
        context.set(first.s_axis_x.valid, 0)

    async def sink(context):
        for _ in range(300):
            *_, valid, beat = await context.tick().sample(
                second.m_axis_result0.valid, second.m_axis_result0.payload
            )
            got.extend([(beat.data, beat.last)] * valid)

    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(source)
    simulator.add_testbench(sink)
    simulator.run()
    assert got == [(word * 100, word == 14) for word in range(15)]


@pytest.mark.parametrize("interface", ["axi-stream", "axi-lite"])
def test_stalls_slow_a_simulation_and_change_no_output(interface):
    design = tepal.compile(copy, interface=interface, beat=2)
    free, held = (design.simulate(runs=2, stalls=share, simulator="amaranth") for share in (0, 0.9))
    assert free.match and held.match and held.cycles + held.period > free.cycles + free.period


def test_a_lite_run_takes_the_cycles_of_a_native_one_and_so_does_one_on_banks():
    runs = [tepal.compile(halves, interface=x).simulate() for x in ("native", "axi-lite", "banks")]
    assert all(run.match and run.cycles == runs[0].cycles for run in runs)
    with pytest.raises(TepalError, match="no handshake to stall"):
        tepal.compile(level).simulate(stalls=0.5)


def test_sim_finds_a_misplaced_tlast(monkeypatch):
    mark = framing.Mark.__init__
    monkeypatch.setattr(
        framing.Mark, "__init__", lambda self, port: mark(self, replace(port, framing="video"))
    )
    assert "m_axis_result0 has tlast" in streamed(copy).simulate(simulator="amaranth").mismatch


@pytest.mark.parametrize("settings", [{}, {"beat": 4}], ids=str)
def test_the_estimate_has_the_simulated_cycles_and_period(settings):
    design = streamed(halves, **settings)
    run, estimate = design.simulate(runs=3), design.estimate.cycles
    assert (estimate.total, estimate.period) == (run.cycles, run.period)
    assert [share.area.lut > 50 for share in design.estimate.shares if share.kind == "bus"] == [True]


def test_run_length_coding_is_right_under_stalls_and_resets(bench):
    packets = [{"x": streaming.runs(seed)} for seed in range(3)]
    bench(
        streamed(streaming.round_trip, beat={"x": 3}),
        "bench_streams",
        ["frames_under_stalls_and_resets"],
        packets,
    )


@pytest.mark.parametrize(("port", "settings"), [(0x102, {"framing": "none"}), (7, {"beat": 2})], ids=str)
def test_a_filter_passes_a_packet_or_sends_nothing(port, settings):
    data = {"packet": [1, 2, *range(9)], "port": port}
    run = streamed(streaming.keep_port, **settings).simulate(data, runs=3, stalls=0.4)
    assert run.match and "cpython" in run.standards
    assert (len(run.outputs["arg1"]), run.outputs["result0"]) == ((0, 3) if port == 7 else (11, 0))


def test_state_lasts_from_packet_to_packet_at_an_item_a_cycle():
    run = tepal.compile(streaming.differences).simulate({"x": range(5, 105)}, runs=2)
    assert run.match and run.outputs["arg1"].tolist() == [-99, *[1] * 99] and run.period <= 107


def test_a_deadlock_names_its_tasks_and_channels():
    assert tepal.compile(streaming.fork_and_join(128)).simulate().match
    with pytest.raises(TepalError) as caught:
        tepal.compile(streaming.fork_and_join(4)).simulate()
    waits = re.findall(r"task_l\d+ waits to (\w+) \w+ '(\w+)'", caught.value.message)
    assert sorted(waits) == [("get", "slow"), ("get", "sums"), ("put", "direct")]
    assert caught.value.message.endswith("Make 'direct' deeper")


def test_the_report_and_the_page_show_tasks_channels_and_the_bottleneck():
    design = streamed(level)
    report, page = (
        design.report.as_dict(),
        ElementTree.fromstring(re.search("<svg.*</svg>", design.html, re.S)[0]),
    )
    [slowest] = (task for task in report["tasks"] if task["bottleneck"])
    assert slowest["period"] == design.estimate.cycles.period
    assert len(page.findall("g")) == len(report["tasks"]) + 2
    assert len(page.findall("polyline")) == len(report["channels"])
    assert slowest["name"] in "".join(page.find("g[@class='bottleneck']").itertext())
