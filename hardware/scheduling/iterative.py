"""Schedules in which dividers and roots are iterative, and so are busy for several cycles after each call."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import pairwise

from ...targets.family import Fabric
from ..arithmetic.recurrences import Iterative, Stepped
from ..graph import ALWAYS, Graph, Kind, Node, Unit, reachable
from .problem import Order, Problem, Schedule
from .schedule import at_interval, schedule_unit, straight, timing_of

_SLOWEST = 6  # cycles a step


@cache
def iterative_for(unit: Unit, fabric: Fabric) -> Iterative | None:
    """The quickest whose step fits the clock, if the unit has a recurrence."""
    twins = (Iterative(unit, pace) for pace in range(1, _SLOWEST + 1)) if isinstance(unit, Stepped) else ()
    return next((twin for twin in twins if schedule_unit(twin, fabric).interval == 1), None)


def iterated(schedule: Schedule, unit: Iterative, fabric: Fabric, *, once: bool) -> Schedule | None:
    """With `unit` in place of its pipelined twin, if the interval leaves time. `once` is for straight code.

    The calls take turns on as few instances as the interval allows. If that is too short for one call, each
    must be needed seldom enough, and has an instance to itself.
    """
    old, graph = schedule.problem, schedule.nodes[0].graph
    calls = sorted((x for x in old.nodes if x.parameter is unit.pipelined), key=schedule.stages.__getitem__)
    turns = len(calls) if once else schedule.interval // unit.wait
    if not turns and any(graph.needs[call].apart * schedule.interval < unit.wait for call in calls):
        return None
    copy, copies = _copied(graph)
    needs = {call: ALWAYS if turns else copy.needs[copies[call]] for call in calls}
    started = [_start(copies[call], unit, need.bit) for call, need in needs.items()]
    orders = [replace(order, before=copies[order.before], after=copies[order.after]) for order in old.orders]
    instances = {copies[node]: slot for node, slot in old.instances.items()}
    count = -(-len(calls) // max(turns, 1))
    for slot in range(count):
        users = started[slot::count]
        instances |= dict.fromkeys(users, slot)
        orders += [Order(before, after, 0, unit.wait) for before, after in pairwise(users)]
        orders += [Order(users[-1], users[0], 1, unit.wait)] * (len(users) > 1 and not once)
    problem = Problem(copy, orders, fabric, lambda node: timing_of(node, fabric), old.margin, instances)
    return straight(problem) if once else at_interval(problem, schedule.interval)


def _copied(graph: Graph) -> tuple[Graph, dict[Node, Node]]:
    """A graph like this one, which may be changed, and the copy of each node."""
    copy, copies = Graph(*graph.shapes), {}
    for node in reachable([*graph.effects, *(x.bit for x in graph.needs.values() if x.bit is not None)]):
        copies[node] = Node(copy, node.kind, (), node.span, node.parameter).named(node.name)
    for node, new in copies.items():
        new.operands = tuple(copies[operand] for operand in node.operands)
        if need := graph.needs.get(node):
            copy.needs[new] = need._replace(bit=copies.get(need.bit))
    copy.effects, copy.least_interval = [copies[effect] for effect in graph.effects], graph.least_interval
    return copy, copies


def _start(node: Node, unit: Iterative, bit: Node | None) -> Node:
    """Turns a call into one of `unit`. If it starts only on `bit`, its result is kept until the next."""
    graph = node.graph
    if bit is None:
        node.operands, node.parameter = (*node.operands, graph.node(1)), unit
        return node
    started = Node(graph, Kind.CALL, (*node.operands, bit), node.span, unit).named(node.name)
    held = graph.link(node.span, 1)
    node.kind, node.operands, node.parameter = Kind.MUX, (bit, started, held), None
    held.connect(node)
    return started
