"""The scheduler, on graphs whose best schedule is known, and the verifier, on schedules that are wrong."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tepal.hardware.arithmetic.products import multiplier
from tepal.hardware.graph import BIT, Graph, Kind, Node, Span
from tepal.hardware.scheduling.problem import Circular, Order
from tepal.hardware.scheduling.schedule import pipeline, pose, schedule_unit, straight
from tepal.hardware.storage import Bank
from tepal.targets import ECP5
from tepal.targets.family import Fabric

WORD = Span.bits(32)
FABRIC = Fabric(ECP5, 100)


def load(graph, bank, address):
    return Node(graph, Kind.LOAD, (graph.node(address),), WORD, bank)


def solve(graph, result, orders=(), fabric=FABRIC):
    graph.effect(Kind.OUTPUT, (result,), "result")
    return pipeline(pose(graph, orders, fabric))


def chain(graph, length):
    value = graph.input("a", WORD)
    for step in range(length):
        value = (value + graph.input(f"b{step}", WORD)).wrap(32)
    return value


def test_a_slower_clock_chains_more_in_a_stage():
    graphs = Graph(), Graph()
    fast, slow = (
        solve(g, chain(g, 6), fabric=Fabric(ECP5, 1000 / p)).schedule
        for g, p in zip(graphs, (5, 40), strict=True)
    )
    assert (fast.latency, slow.latency) == (5, 0)


@pytest.mark.parametrize(("reads", "interval"), [(2, 1), (3, 2), (7, 4)])
def test_a_bank_serves_two_accesses_a_cycle(reads, interval):
    graph, bank = Graph(), Bank("m", "m", 16, 32)
    solution = solve(graph, graph.sum(load(graph, bank, at) for at in range(reads)))
    assert solution.schedule.interval == interval
    assert solution.crowded is (bank if interval > 1 else None)


@pytest.mark.parametrize("distance", [1, 2, 3])
def test_a_recurrence_is_shared_out_over_its_distance(distance):
    graph, unit = Graph(), multiplier(32, 32, 32, ECP5.limb)
    earlier = graph.link(unit.result.span, distance)
    product = graph.call(unit, earlier, graph.input("a", WORD))
    earlier.connect(product)
    solution, latency = solve(graph, product), schedule_unit(unit, FABRIC).latency
    assert solution.schedule.interval == -(-latency // distance)
    assert (product in solution.recurrence) == (latency > distance)


def test_code_that_runs_once_shares_one_unit():
    graph, unit = Graph(), multiplier(32, 32, 32, ECP5.limb)
    products = [graph.call(unit, graph.input(f"a{at}", WORD), graph.input(f"b{at}", WORD)) for at in range(3)]
    graph.effect(Kind.OUTPUT, (graph.sum(products),), "result")
    schedule = straight(pose(graph, (), FABRIC))
    assert {schedule.slots[product] for product in products} == {0}
    assert len({schedule.stages[product] for product in products}) == 3


def test_a_value_cannot_depend_on_itself_in_one_iteration():
    graph = Graph()
    link = graph.link(BIT)
    link.connect(link & graph.input("a", BIT))
    with pytest.raises(Circular):
        solve(graph, link)


@given(st.data())
def test_any_graph_gets_a_schedule_that_the_verifier_accepts(data):
    graph, banks = Graph(), [Bank(name, name, 16, 32) for name in "mn"]
    links = [graph.link(WORD, data.draw(st.integers(1, 3))) for _ in range(2)]
    values, accesses = [graph.input("a", WORD), *links], []
    for kind in data.draw(st.lists(st.sampled_from(["add", "multiply", "load", "store"]), max_size=20)):
        a, b = (data.draw(st.sampled_from(values)) for _ in range(2))
        bank = data.draw(st.sampled_from(banks))
        if kind == "store":
            accesses.append(graph.effect(Kind.STORE, (a[:4], b, graph.node(1)), bank))
        elif kind == "load":
            accesses.append(load(graph, bank, a[:4]))
            values.append(accesses[-1])
        else:
            values.append(
                (a + b if kind == "add" else graph.call(multiplier(32, 32, 32, ECP5.limb), a, b)).wrap(32)
            )
    for link in links:
        link.connect(values[-1] ^ values[0])
    rivals = [(a, b) for a in accesses for b in accesses if a.parameter is b.parameter and a.kind != b.kind]
    orders = [Order(a, b, int(a.serial > b.serial)) for a, b in rivals]
    schedule = solve(
        graph, values[-1], orders, Fabric(ECP5, data.draw(st.sampled_from([250, 100, 40])))
    ).schedule
    live = [(order.before, order.after, order.distance) for order in schedule.problem.orders]
    assert all(schedule.stages[a] < schedule.stages[b] + d * schedule.interval for a, b, d in live)


@pytest.fixture
def update():
    """The schedule of `m[0] = m[0] + m[1] + a + b + c`, and its nodes."""
    graph, bank = Graph(), Bank("m", "m", 16, 32)
    loads = load(graph, bank, 0), load(graph, bank, 1)
    total = loads[0] + loads[1]
    for name in "abc":
        total += graph.input(name, WORD)
    store = graph.effect(Kind.STORE, (graph.node(0), total, graph.node(1)), bank)
    return solve(graph, graph.node(0), [Order(store, loads[0], 1)]).schedule, loads, store.operands[1]


def test_the_verifier_finds_a_late_operand(update):
    schedule, _, total = update
    with pytest.raises(AssertionError, match="operand is late"):
        replace(schedule, stages={**schedule.stages, total: 0}).verify()


def test_the_verifier_finds_a_load_that_overtakes_a_store(update):
    schedule, *_ = update
    with pytest.raises(AssertionError, match=r"out of order|two users"):
        replace(schedule, interval=schedule.interval - 1).verify()


def test_the_verifier_finds_a_port_with_two_users(update):
    schedule, loads, _ = update
    together = {**schedule.stages, **dict.fromkeys(loads, 0)}
    with pytest.raises(AssertionError, match="two users"):
        replace(schedule, stages=together, slots=dict.fromkeys(schedule.slots, 0)).verify()


def test_the_verifier_finds_a_chain_that_misses_the_clock():
    graph = Graph()
    schedule = solve(graph, chain(graph, 6)).schedule
    with pytest.raises(AssertionError, match="longer than the clock"):
        replace(schedule, stages=dict.fromkeys(schedule.stages, 0)).verify()
