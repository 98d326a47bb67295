"""A rewritten graph gives what the graph gave, and the rewrites reach the figures of direct RTL."""

import operator
from random import Random

import pytest

from tepal.hardware.graph import BIT, MEANING, Graph, Kind, Span, reachable
from tepal.hardware.rewrites.gates import join_gates
from tepal.hardware.rewrites.parities import flatten
from tepal.hardware.rewrites.sums import rebalance, share_adders
from tepal.hardware.scheduling.problem import Problem
from tepal.hardware.scheduling.schedule import pipeline, pose, timing_of
from tepal.targets import ECP5
from tepal.targets.family import Fabric

FABRIC = Fabric(ECP5, 100)
SPANS = (Span(0, 255), Span(-128, 127), Span(0, 65535), Span(-20, 11), Span(3, 200), BIT)


def checksum(value, taps, steps):
    for _ in range(steps):
        value = (value & 1).ne(0).mux((value >> 1) ^ taps, value >> 1)
    return value


def rotated(value, by, width):
    return (value >> by) | (value << width - by).wrap(width)


def step(random, values):
    a, (b, c) = random.choice(values[-3:]), random.choices(values, k=2)
    bit, width, constant = c[random.randrange(3)], random.randint(2, 16), random.randint(-300, 300)
    sums, gates = (operator.add, operator.sub), (operator.and_, operator.or_, operator.xor, operator.xor)
    choices = (
        lambda: random.choice(sums)(random.choice(sums)(a, b), random.choice((c, constant))),
        lambda: random.choice(gates)(random.choice(gates)(a, b), random.choice((c, constant))),
        lambda: (a << random.randrange(4)) ^ (b >> random.randrange(6)),
        lambda: a.wrap(width, random.random() < 0.5),
        lambda: bit.mux(a, b),
        lambda: bit.mux(*(random.choice(sums)(a, random.choice((b, b, c, 0, constant))) for _ in range(2))),
        lambda: bit.mux((a + b).wrap(width), (a - b).wrap(width)),
        lambda: checksum(a, constant, random.randint(1, 6)),
        lambda: (a << 1) ^ (-bit & constant),
        lambda: rotated(a.wrap(width), width // 2, width),
    )
    return random.choice(choices)().wrap(24, signed=True)


def random_graph(seed):
    """It has two values that each iteration hands to the next."""
    random, graph = Random(seed), Graph()
    links = [graph.link(Span.bits(random.choice((8, 16)), signed), 1) for signed in (False, True)]
    values = [*(graph.input(f"x{at}", span) for at, span in enumerate(SPANS)), *links]
    for _ in range(random.randint(2, 9)):
        values.append(step(random, values))
    for link in links:
        following = random.choice([value for value in values[-4:] if value not in links] or values[:1])
        link.connect(following.wrap(link.width, link.span.signed))
    for at, value in enumerate([*links, values[-1]]):
        graph.effect(Kind.OUTPUT, (value,), f"y{at}")
    return graph


def plain(graph, fabric=FABRIC):
    return Problem(graph, (), fabric, lambda node: timing_of(node, fabric))


def outputs(graph, seed):
    """Of some iterations, each node by its plain meaning. No node may leave its span."""
    random, problem, before, found = Random(seed), plain(graph), {}, []
    for iteration in range(8):
        given = {f"x{at}": random.choice((*span, random.randint(*span))) for at, span in enumerate(SPANS)}
        now = {}
        for node in problem.nodes:
            sources = problem.sources[node]
            operands = [
                (iteration >= back and (before[x, iteration - back] if back else now[x])) + 0
                for x, back in sources
            ]
            if node.kind is Kind.OUTPUT:
                found.append((iteration, node.parameter, *operands))
            else:
                value = (
                    given[node.parameter]
                    if node.kind is Kind.INPUT
                    else MEANING[node.kind](node.parameter, *operands)
                )
                assert node.span.low <= value <= node.span.high, node
                now[node] = before[node, iteration] = value
    return sorted(found)


def with_random_times(**options):
    def rewrite(graph):
        random, nodes = Random(0), reachable(graph.effects)
        times = {node: random.uniform(0, 9) for node in nodes if random.random() < 0.8}
        return rebalance(graph, ECP5, set(nodes), lambda _: times, **options)

    return rewrite


def whole_search(graph):
    before = reachable(graph.effects)
    pipeline(pose(graph, (), Fabric(ECP5, 150)))
    return before != reachable(graph.effects)


REWRITES = {
    "flatten": lambda graph: flatten(graph, FABRIC, set(reachable(graph.effects))),
    "flatten in parts": lambda graph: flatten(graph, Fabric(ECP5, 400), set(reachable(graph.effects))),
    "join gates": lambda graph: join_gates(graph, set(reachable(graph.effects))),
    "share adders": lambda graph: share_adders(graph, set(reachable(graph.effects))),
    "rebalance": with_random_times(),
    "compress": with_random_times(copying=True, compressing=True),
    "search": whole_search,
}


@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
def test_a_rewrite_changes_no_output_of_a_random_graph(rewrite, seeds=range(120)):
    changed = 0
    for seed in seeds:
        expected = outputs(graph := random_graph(seed), seed)
        changed += bool(rewrite(graph))
        assert outputs(graph, seed) == expected, seed
    assert changed > len(seeds) / 5


def recurrence(build, inputs=1, states=1, clock=100):
    """The schedule of 32-bit values that `build` takes from one iteration to the next."""
    graph, word = Graph(), Span.bits(32)
    start, links = graph.input("start", BIT), [graph.link(word, 1) for _ in range(states)]
    given = [graph.input(f"x{at}", word) for at in range(inputs)]
    for link, value in zip(links, build(*(start.mux(0, link) for link in links), *given), strict=True):
        link.connect(value.wrap(32))
    graph.effect(Kind.OUTPUT, (links[0],), "y")
    return pipeline(pose(graph, (), Fabric(ECP5, clock))).schedule


def adders(schedule):
    return sum(node.kind in (Kind.ADD, Kind.SUB) for node in schedule.nodes)


@pytest.mark.parametrize(("steps", "clock"), [(8, 100), (32, 100), (8, 200)])
def test_the_steps_of_a_checksum_fit_one_cycle(steps, clock):
    schedule = recurrence(lambda crc, x: [checksum(crc ^ x.wrap(steps), 0xEDB88320, steps)], clock=clock)
    assert schedule.interval == 1


def test_a_rotation_is_only_wires():
    schedule = recurrence(lambda state, x: [rotated(state, 7, 32) + x])
    assert not any(node.kind is Kind.OR for node in schedule.nodes)


def test_a_choice_between_a_sum_and_a_difference_takes_one_adder():
    assert adders(recurrence(lambda total, x: [x[31].mux(total + x, total - x)])) == 1


def test_a_recurrence_passes_one_adder_though_its_partial_sums_are_read():
    def running(total, *terms):
        seen = 0
        for term in terms:
            total = (total + term).wrap(32)
            seen ^= total
        return [seen, total]

    assert recurrence(lambda _, *rest: running(*rest), inputs=8, states=2).interval == 1


def test_terms_that_come_round_together_are_compressed():
    def mixed(state, x):
        return [
            state + rotated(state, 3, 32) + rotated(state, 9, 32) + rotated(state, 20, 32) + (state >> 5) + x
        ]

    assert recurrence(mixed).interval == 1


def test_a_count_of_conditions_is_a_tree():
    def agreeing(_, x):
        count = x.graph.node(0)
        for at in range(32):
            count = x[at].mux(count + 1, count)
        return [count]

    assert recurrence(agreeing).latency <= 2
