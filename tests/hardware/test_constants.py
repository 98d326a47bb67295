"""Products with constants become shared adders, and keep their values."""

import random

import numpy as np
import pytest

import tepal
from tepal import i8, i16, i32, u32
from tepal.hardware.arithmetic import multiply
from tepal.hardware.arithmetic.subexpressions import shared
from tepal.hardware.graph import MEANING, Graph, Kind, Span, reachable, wrapped
from tepal.hardware.rewrites.constants import share_products
from tepal.targets import ECP5


def outputs(graph, inputs):
    values = dict(inputs)

    def value(node):
        if node not in values:
            operands = [*map(value, node.operands)]
            call = node.kind is Kind.CALL
            exact = (
                node.parameter.evaluate(*operands) if call else MEANING[node.kind](node.parameter, *operands)
            )
            values[node] = wrapped(exact, node.width, node.span.signed)
        return values[node]

    return [value(effect.operands[0]) for effect in graph.effects]


def random_graph(rng):
    """Sums of products that are cut, widened, shifted and multiplied again."""
    graph = Graph()
    nodes = [
        graph.input(f"x{at}", Span.bits(rng.choice((1, 5, 8, 16, 32)), rng.random() < 0.6)) for at in range(4)
    ]
    inputs = nodes[:]
    for at in range(5):
        total, width = graph.node(rng.choice((0, 0, -77))), rng.choice((8, 16, 32, 64))
        for _ in range(rng.randint(1, 5)):
            weight = rng.choice((1, -1)) * rng.getrandbits(rng.choice((1, 3, 8, 8, 12, 30)))
            term = multiply(rng.choice(nodes), weight, rng.choice((width, width, 12)))
            term = rng.choice((term, term, term, term << 3, term >> 1, term.wrap(20), rng.choice(nodes)))
            total = total + term if rng.random() < 0.7 else total - term
            total = total.wrap(width, rng.random() < 0.8) if rng.random() < 0.5 else total
            nodes += [total, term] * (rng.random() < 0.15)
        graph.effect(Kind.OUTPUT, (total,), f"y{at}")
    return graph, inputs


def test_random_sums_keep_their_values():
    changed = 0
    for seed in range(150):
        graph, inputs = random_graph(rng := random.Random(seed))
        rows = [{x: rng.choice((*x.span, rng.randint(*x.span))) for x in inputs} for _ in range(8)]
        before = [outputs(graph, row) for row in rows]
        changed += bool(share_products(graph, ECP5, 1))
        assert [outputs(graph, row) for row in rows] == before, seed
    assert changed > 120


@pytest.mark.parametrize(("rows", "columns", "most"), [(16, 16, 390), (2, 300, 1000), (1, 1, 3)])
def test_a_network_has_its_matrix_s_weights_in_few_adders(rows, columns, most):
    matrix = np.random.default_rng(0).integers(-128, 128, (rows, columns))
    pairs, sums = shared((8,) * columns, tuple(tuple(enumerate(row)) for row in matrix.tolist()))
    values = list(np.eye(columns, dtype=int))
    for low, high, shift, negative in pairs:
        values.append(values[low] + (-1) ** negative * (values[high] << shift))
    built = [
        sum((-1) ** negative * (values[value] << shift) for value, shift, negative in row) for row in sums
    ]
    assert (np.array(built) == matrix).all()
    assert len(pairs) + sum(len(row) - 1 for row in sums) <= most


def test_products_that_share_a_multiplier_keep_it():
    graph = Graph()
    for at in range(16):
        x = graph.input(f"x{at}", Span.bits(16, signed=True))
        graph.effect(Kind.OUTPUT, (multiply(x, 0x2A01 + 8 * at, 32),), f"y{at}")
    assert not share_products(graph, ECP5, 16)
    assert share_products(graph, ECP5, 1)
    assert Kind.CALL not in {node.kind for node in reachable(graph.effects)}


WEIGHTS = np.random.default_rng(1).integers(-128, 128, (6, 5)).astype(np.int8)


@tepal.kernel
def layer(x: i8[20, 6], out: i32[20, 5]):
    for n in range(20):
        for j in range(5):
            total = i32(0)
            for i in range(6):
                total += i32(x[n, i]) * WEIGHTS[i, j]
            out[n, j] = total


@pytest.mark.parametrize("settings", [{"factor": 30}, {"cycles": 36}])
def test_a_constant_matrix_takes_no_multiplier(settings):
    design = tepal.compile(layer, **settings)
    assert not design.schedule.units
    x = np.random.default_rng(2).integers(-128, 128, (20, 6)).astype(np.int8)
    run = design.simulate({"x": x, "out": np.zeros((20, 5), np.int32)})
    assert (run.outputs["arg1"] == x.astype(int) @ WEIGHTS.astype(int)).all()


@tepal.kernel
def generator(x: i16[64], out: u32[64], scaled: i32[64]):
    state = u32(1)
    for i in range(64):
        state = state * u32(0x5AB5AD6B) ^ u32(x[i])
        out[i], scaled[i] = state, i32(x[i]) * 11579


def test_a_recurrence_is_not_slowed(monkeypatch):
    design = tepal.compile(generator)
    design.simulate()
    monkeypatch.setattr("tepal.hardware.rewrites.search.share_products", lambda *_: 0)
    plain = tepal.compile(generator)
    assert design.report.loops[0].interval <= plain.report.loops[0].interval
    assert len(design.schedule.units) < len(plain.schedule.units)
