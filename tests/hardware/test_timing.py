"""What the delay model must let into one cycle at 100 MHz, and what it must not."""

import pytest

from tepal.hardware.arithmetic.bits import add, maximum
from tepal.hardware.graph import Graph, Span, reachable
from tepal.hardware.scheduling import timing
from tepal.targets import ECP5
from tepal.targets.family import Fabric

BUDGET = Fabric(ECP5, 100).budget


def longest_path(result):
    arrival = {}
    for node in reachable([result]):
        arrival[node] = max((arrival[x] for x in node.operands), default=0) + timing.delay(node, ECP5)
    return arrival[result]


def inputs(*widths):
    graph = Graph()
    return [graph.input(f"x{at}", Span.bits(width)) for at, width in enumerate(widths)]


@pytest.mark.parametrize(("combine", "width"), [(add, 32), (add, 64), (maximum, 32)])
def test_an_accumulator_and_two_multiplexers_fit_a_cycle(combine, width):
    first, valid, total, start, value = inputs(1, 1, width, width, width)
    assert longest_path(valid.mux(combine(first.mux(start, total), value).wrap(width), total)) <= BUDGET


def test_a_loop_counter_and_its_test_fit_a_cycle():
    first, wraps, a, b, c, counter, start, end = inputs(1, 1, 1, 1, 1, 6, 6, 6)
    following = wraps.mux(start, (first.mux(start, counter) + 1).wrap(6))
    assert longest_path(((following < end) & a | b) & c) <= BUDGET


def test_a_dsp_block_and_an_adder_do_not_fit_a_cycle():
    a, b, c = inputs(17, 17, 32)
    assert longest_path(a * b) <= BUDGET < longest_path(a * b + c)


def test_a_very_wide_sum_is_made_of_parts_that_each_fit_a_cycle():
    assert max(timing.delay(node, ECP5) for node in reachable([add(*inputs(1000, 1000))])) <= BUDGET
