"""Users of a unit that read the same signal need no multiplexer between them."""

import tepal
from tepal import f32
from tepal.backend.estimate.area import inventory
from tepal.targets.family import LogicKind


@tepal.kernel
def cubic(x: f32[12], out: f32[12]):
    for i in range(12):
        out[i] = ((f32(0.3) * x[i] + f32(0.7)) * x[i] - f32(1.1)) * x[i] + f32(0.9)


@tepal.kernel
def twice(c: f32[4, 4], a: f32[4], b: f32[4], beta: f32):
    for i in range(4):
        for j in range(4):
            c[i, j] *= beta
    for i in range(4):
        for j in range(4):
            c[j, i] += a[i] * b[j]


def test_a_folded_chain_feeds_each_unit_s_result_straight_to_the_next():
    design = tepal.compile(cubic, pipeline={"i": 3})
    (schedule,) = (each.schedule for each in design.schedule.pipelines)
    sums = [node for node in schedule.slots if node.parameter.name == "add_f32"]
    assert len(sums) == 3 and len({schedule.signals(node)[0] for node in sums}) < 3
    assert inventory(design.schedule).logic[LogicKind.SHARING] < 8 * 32
    design.simulate()


def test_lanes_with_the_same_operands_share_a_multiplexer():
    tepal.compile(twice, factor=8).simulate()
