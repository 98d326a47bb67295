"""Random chains and diamonds of stages, with a different frame in each run."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import tepal
from tepal import f32, i16, u8

from . import frames

pytestmark = pytest.mark.usefixtures("icarus")


@pytest.fixture
def icarus(tool):
    tool("iverilog")


def test_stages_are_right_under_stalls_and_keep_the_estimated_times():
    kinds = Counter()
    for seed in (50, 52, 53):
        design, seen = frames.check_stages(seed)
        timing = design.schedule.timing
        kinds.update(link.kind for link in design.schedule.channels)
        kinds["decided by data"] += not timing.exact
        if timing.exact:
            assert (seen.period, seen.cycles) == pytest.approx((timing.period, timing.cycles), rel=0.02)
    assert min(kinds[kind] for kind in ("fifo", "buffer", "ping-pong", "decided by data")) > 0


def test_tasks_behind_host_ports_take_the_estimated_cycles():
    design, _ = frames.check_native(12)
    assert design.schedule.timing.exact and design.schedule.channels


@tepal.kernel
def smooth(x: i16[16, 10], out: i16[14, 10]):
    for i in range(14):
        for j in range(10):
            total = i16(0)
            for k in range(3):
                total += x[i + k, j]
            out[i, j] = total


@tepal.kernel
def centre(x: i16[100], out: i16[100]):
    total = i16(0)
    for i in range(100):
        total += x[i]
    for i in range(100):
        out[i] = x[i] - total


def with_deepest(design, change):
    deepest = max(design.schedule.channels, key=lambda link: link.words)
    links = (change(link) if link is deepest else link for link in design.schedule.channels)
    return replace(design.schedule, channels=tuple(links))


def test_a_fifo_that_is_too_short_deadlocks():
    design = tepal.compile(centre, interface="axi-stream")
    given = frames.random_frames(design, 4, 0)
    assert max(link.pieces for link in design.schedule.channels) == (128,)
    frames.check(design, given)
    with pytest.raises(AssertionError, match="deadlock"):
        frames.check(design, given, with_deepest(design, lambda link: replace(link, pieces=(64,))))


def test_a_ring_with_more_slabs_than_room_is_overwritten():
    design = tepal.compile(smooth, interface="axi-stream")
    given = frames.random_frames(design, 4, 0)
    frames.check(design, given)
    with pytest.raises(AssertionError, match="is wrong"):
        frames.check(design, given, with_deepest(design, lambda link: replace(link, depth=link.depth + 8)))


@tepal.kernel
def tally(bins: u8[40], weights: f32[40], out: f32[40]):
    sums = np.zeros(128, np.float32)
    for i in range(40):
        at = bins[39 - i] & 67
        sums[at] += weights[i]
        out[i] = sums[at]


def test_a_replay_neither_repeats_nor_drops_an_item():
    design = tepal.compile(tally, interface="axi-stream")
    (replaying,) = (each for each in design.schedule.pipelines if each.replays)
    assert {node.kind.name for node in replaying.transfers} == {"POP", "PUSH"}
    noise = np.random.default_rng(0)
    given = [
        {"bins": noise.integers(0, 256, 40), "weights": noise.random(40), "out": np.zeros(40)}
        for _ in range(3)
    ]
    frames.check(design, given)
