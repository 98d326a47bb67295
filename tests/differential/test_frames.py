"""Random chains and diamonds of stages, with a different frame in each run."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import tepal
from tepal import i16

from . import frames

pytestmark = pytest.mark.usefixtures("icarus")


@pytest.fixture
def icarus(tool):
    tool("iverilog")


def test_stages_are_right_under_stalls_and_keep_the_estimated_times():
    kinds = Counter()
    for seed in (1, 4, 5, 9, 10, 15, 19, 25):
        design, seen = frames.check_stages(seed)
        timing = design.schedule.timing
        kinds.update(link.kind for link in design.schedule.channels)
        kinds["decided by data"] += not timing.exact
        if timing.exact:
            assert (seen.period, seen.cycles) == pytest.approx((timing.period, timing.cycles), rel=0.02)
    assert min(kinds[kind] for kind in ("fifo", "buffer", "ping-pong", "decided by data")) > 0


@pytest.mark.parametrize("seed", [1, 12])
def test_tasks_behind_host_ports_take_the_estimated_cycles(seed):
    design, _ = frames.check_native(seed)
    assert design.schedule.timing.exact and design.schedule.channels


@pytest.mark.parametrize("seed", [3, 8])
def test_any_kernel_can_be_streamed(seed):
    assert frames.check_any(seed)[0].schedule.tasks


@tepal.kernel
def sharpen(x: i16[8, 20], out: i16[6, 20]):
    soft = np.empty((6, 20), np.int16)
    for i in range(6):
        for j in range(20):
            soft[i, j] = x[i, j] + x[i + 1, j] + x[i + 2, j]
    for i in range(6):
        for j in range(20):
            out[i, j] = x[i, j] - soft[i, j]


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
    design = tepal.compile(sharpen, interface="axi-stream")
    given = frames.random_frames(design, 4, 0)
    frames.check(design, given)
    with pytest.raises(AssertionError, match="is wrong"):
        frames.check(design, given, with_deepest(design, lambda link: replace(link, depth=link.depth + 8)))
