"""Two narrow products in one DSP block."""

from itertools import product

import numpy as np
import pytest

import tepal
from tepal import i8, i16, i32, u8
from tepal.hardware.arithmetic.products import multiply
from tepal.hardware.graph import MEANING, Graph, Kind, Span, wrapped
from tepal.hardware.scheduling.schedule import pose
from tepal.targets import FAMILIES
from tepal.targets.family import Fabric


def value(node, inputs):
    if node.kind is Kind.INPUT:
        return inputs[node.parameter]
    operands = [value(operand, inputs) for operand in node.operands]
    if node.kind is Kind.CALL:
        return node.parameter.evaluate(*operands)
    return wrapped(MEANING[node.kind](node.parameter, *operands), node.width, node.span.signed)


@pytest.mark.parametrize("device", ["xilinx", "ultrascale"])
def test_both_products_are_exact_at_the_ends_of_any_spans(device):
    family, paired = FAMILIES[device], set()
    kinds = [(4, True), (8, False), (8, True), (9, True), (12, False)]
    for chosen in product(kinds, repeat=3):
        graph, spans = (
            Graph.on(family),
            dict(zip("abc", (Span.bits(*x) for x in chosen), strict=True)),
        )
        a, b, c = (graph.input(name, span) for name, span in spans.items())
        exits = [graph.effect(Kind.OUTPUT, (multiply(x, c, 32),), x.name) for x in (a, b)]
        graph.effect(Kind.OUTPUT, (a.earlier(1),), "loop")
        if sum(pose(graph, (), Fabric(family, 100)).uses.values()) == 1:
            paired.add(chosen)
        for row in product(*({span.low, max(span.low, -1), 0, 1, span.high} for span in spans.values())):
            inputs = dict(zip("abc", row, strict=True))
            assert [value(each.operands[0], inputs) for each in exits] == [row[0] * row[2], row[1] * row[2]]
    assert set(product([(8, False), (8, True)], repeat=3)) <= paired and ((12, False),) * 3 not in paired


def layer(weight):
    @tepal.kernel
    def dense(x: u8[4, 6], w: weight[6, 8], out: i32[4, 8]):
        for n in range(4):
            for k in range(6):
                for j in range(8):
                    out[n, j] += i32(x[n, k]) * w[k, j]

    return dense


@pytest.mark.parametrize(
    ("device", "weight", "blocks"),
    [("xilinx", i8, 2), ("ultrascale", i8, 2), ("xilinx", i16, 4), ("ecp5", i8, 4)],
)
def test_lanes_that_share_a_byte_share_a_block(device, weight, blocks):
    design = tepal.compile(layer(weight), device=device, config=tepal.Settings(loops={"j": 4}))
    random = np.random.default_rng(0)
    x, w = random.integers(0, 256, (4, 6)), random.integers(-128, 128, (6, 8))
    run = design.simulate({"x": x, "w": w, "out": np.zeros((4, 8))}, simulator="amaranth")
    assert (run.outputs["arg2"] == x @ w).all() and design.estimate.area[device].dsp == blocks


@tepal.kernel
def chained(x: i8[16], scale: i8[16], out: i32[16]):
    for i in range(16):
        once = i8(i32(x[i]) * scale[i] >> 8)
        out[i] = i32(once) * scale[i]


def test_a_product_is_not_paired_with_one_that_waits_for_it():
    design = tepal.compile(chained, device="xilinx")
    x, scale = np.random.default_rng(1).integers(-128, 128, (2, 16))
    run = design.simulate({"x": x, "scale": scale, "out": np.zeros(16)}, simulator="amaranth")
    assert (run.outputs["arg2"] == (x * scale >> 8) * scale).all() and design.estimate.area["xilinx"].dsp == 2
