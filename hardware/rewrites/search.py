"""Which rewrites a graph gets. One that could cost time is kept only if the scheduler finds no loss."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from ...targets.family import Fabric
from ..graph import Graph, Kind, Node
from ..scheduling.problem import Problem
from .constants import share_products
from .editing import restore, saved
from .gates import join_gates
from .pairs import pair_products
from .parities import flatten
from .sums import conditional_chains, rebalance, share_adders

# What the rewrites of a recurrence can save.
REWRITTEN = (Kind.ADD, Kind.SUB, Kind.AND, Kind.OR, Kind.XOR, Kind.MUX)

_ADDERS_IN_A_STAGE = 4  # sharing so many is worth one more stage
_LARGEST = 3000  # nodes of a recurrence that is rewritten; the time goes with its square
_FURTHEST = 4  # iterations that a path round a recurrence is followed for


class Scheduler(Protocol):
    def pose(self) -> Problem:
        """Of the graph as it now is."""
        ...

    def length(self, problem: Problem) -> tuple[int, int]:
        """The interval and the latency of its schedule."""
        ...

    def interval(self, problem: Problem) -> int:
        """The least that its ports and recurrences allow."""
        ...

    def is_quicker(self, problem: Problem, other: Problem) -> bool:
        """Whether its recurrences allow a shorter interval, or keep a margin that the other lacks."""
        ...

    def slow(self, problem: Problem) -> list[list[Node]]:
        """The recurrences that do not fit, with a margin, in the interval that the ports allow.

        There are none if the slowest spends its time in units and memories.
        """
        ...


def improve(graph: Graph, fabric: Fabric, scheduler: Scheduler) -> Problem:
    flatten(graph, fabric)
    problem = _without_multipliers(graph, fabric, scheduler, scheduler.pose())
    problem = _paired(graph, fabric, scheduler, problem)
    problem = _counted(graph, fabric, scheduler, problem)
    problem = _shortened(graph, fabric, scheduler, problem)
    before = saved(graph)
    if shared := share_adders(graph):
        interval, latency = scheduler.length(problem)
        if scheduler.length(smaller := scheduler.pose()) <= (
            interval,
            latency + (shared >= _ADDERS_IN_A_STAGE),
        ):
            return smaller
        restore(before)
    return problem


def _without_multipliers(graph: Graph, fabric: Fabric, scheduler: Scheduler, problem: Problem) -> Problem:
    """Turns products with constants into adders; if that slows a recurrence, only the other products."""
    before, calls = saved(graph), [node for node in problem.nodes if node.kind is Kind.CALL]
    sharing = _sharing(scheduler, problem, before)
    for kept in dict.fromkeys([(), tuple(filter(_parts(problem.recurrences).__contains__, calls))]):
        if not share_products(graph, fabric.family, sharing, set(kept)):
            break
        if not scheduler.is_quicker(problem, smaller := scheduler.pose()):
            return smaller
        restore(before)
    return problem


def _sharing(scheduler: Scheduler, problem: Problem, nodes: Iterable[Node]) -> int:
    """How many calls can share a unit. Straight code has no links, and one unit of each kind."""
    return scheduler.interval(problem) if any(x.kind is Kind.LINK for x in nodes) else len(problem.nodes)


def _paired(graph: Graph, fabric: Fabric, scheduler: Scheduler, problem: Problem) -> Problem:
    """Puts two products in one block, unless that ties them into a slower recurrence."""
    before = saved(graph)
    if pair_products(graph, fabric.family, problem, _sharing(scheduler, problem, before)):
        if not scheduler.is_quicker(problem, smaller := scheduler.pose()):
            return smaller
        restore(before)
    return problem


def _counted(graph: Graph, fabric: Fabric, scheduler: Scheduler, problem: Problem) -> Problem:
    """Turns chains of conditional additions into trees of adders."""
    if not (chains := conditional_chains(graph)):
        return problem
    before = saved(graph)
    share_adders(graph, chains)
    chained = scheduler.pose()
    parts, arrivals = _parts(chained.recurrences), _arrivals(chained)

    def times_for(root: Node) -> Mapping[Node, float]:
        return _times_round(chained, parts, root) if root in parts else arrivals

    rebalance(graph, fabric.family, {node for node in chained.nodes if node not in before}, times_for)
    if scheduler.length(balanced := scheduler.pose()) <= scheduler.length(problem):
        return balanced
    restore(before)
    return problem


def _shortened(graph: Graph, fabric: Fabric, scheduler: Scheduler, problem: Problem) -> Problem:
    """Tries the rewrites of slow recurrences on top of each other, cheapest first, and keeps what helps."""
    if not (slow := {node for part in scheduler.slow(problem) for node in part}):
        return problem

    def sums(among: Collection[Node], copying: bool = False, compressing: bool = False) -> int:
        times = partial(_times_round, problem, parts)
        return rebalance(graph, fabric.family, among, times, copying=copying, compressing=compressing)

    steps: list[Callable[[Collection[Node]], int]] = [
        partial(flatten, graph, fabric),
        partial(join_gates, graph),
        sums,
        partial(sums, copying=True),
        partial(sums, copying=True, compressing=True),
        partial(share_adders, graph),
        partial(sums, copying=True),
    ]
    best, kept = problem, saved(graph)
    for step in steps:
        parts = _parts(
            part for part in problem.recurrences if len(part) <= _LARGEST and not slow.isdisjoint(part)
        )
        if not step(parts):
            continue
        known, problem = problem.timing, scheduler.pose()
        slow.update(node for node in problem.nodes if node not in known)
        if scheduler.is_quicker(problem, best):
            best, kept = problem, saved(graph)
            if not (slow := {node for part in scheduler.slow(problem) for node in part}):
                break
    restore(kept)
    return best


def _parts(recurrences: Iterable[Sequence[Node]]) -> dict[Node, Sequence[Node]]:
    return {node: part for part in recurrences for node in part}


def _took(problem: Problem, node: Node) -> float:
    own = problem.timing[node]
    return own.latency * problem.budget + own.arrival if own.latency else own.delay


def _arrivals(problem: Problem) -> dict[Node, float]:
    """The nanoseconds from the start of an iteration to each node's value, if nothing waited for a clock."""
    times: dict[Node, float] = {}
    for node in problem.nodes:
        starts = (times[source] for source, distance in problem.sources[node] if not distance)
        times[node] = max(starts, default=0) + _took(problem, node)
    return times


def _times_round(problem: Problem, parts: Mapping[Node, Sequence[Node]], root: Node) -> dict[Node, float]:
    """The nanoseconds from `root` to each node of its recurrence, less a cycle for each iteration between.

    Only the paths that cross the fewest iterations count: those leave the least time.
    """
    reached: dict[Node, tuple[int, float]] = {root: (0, 0)}
    for distance in range(_FURTHEST + 1):
        for node in (node for node in parts[root] if node not in reached):
            orders = ((order.before, order.distance) for order in problem.follows.get(node, ()))
            starts = [
                reached[source][1]
                for source, back in (*problem.sources[node], *orders)
                if source in reached and reached[source][0] + back == distance
            ]
            if starts:
                reached[node] = distance, max(starts) + _took(problem, node)
    return {node: time - distance * problem.budget for node, (distance, time) in reached.items()}
