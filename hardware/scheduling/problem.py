"""The scheduling problem, apart from how it is solved, and a verifier for any solution."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from heapq import heapify, heappop, heappush

from ...targets.family import Fabric
from ..components import components
from ..graph import Graph, Kind, Node, reachable
from ..names import identifier
from .timing import MARGIN

SLACK = 1e-6  # for sums of delays in floating point
USERS = (Kind.CALL, Kind.LOAD, Kind.STORE)  # these take a unit or a port, named by their parameter
TRANSFERS = (Kind.POP, Kind.PUSH)  # the whole task stalls after one that its channel is not ready for
EFFECTS = (Kind.STORE, *TRANSFERS)  # these happen no later than the last stage
EXITS = (Kind.WRITE, Kind.OUTPUT)  # these all happen in the last stage


@dataclass(frozen=True)
class Timing:
    """A node takes `delay` ns of its stage. Its result is there `latency` cycles on, `arrival` ns in."""

    delay: float
    latency: int = 0
    arrival: float = 0


@dataclass(frozen=True)
class Order:
    """`after`, `distance` iterations on, must be at least `gap` cycles later than `before`."""

    before: Node
    after: Node
    distance: int
    gap: int = 1


class Circular(Exception):
    """A value depends on itself within one iteration."""


def source_of(operand: Node) -> tuple[Node, int]:
    """The node behind any links, and how many iterations earlier it is taken."""
    distance = 0
    while operand.kind is Kind.LINK:
        operand, distance = operand.operands[0], distance + operand.parameter
    return operand, distance


class Problem:
    """The live nodes of a graph, in an order that puts each after what it needs of its own iteration."""

    def __init__(
        self,
        graph: Graph,
        orders: Sequence[Order],
        fabric: Fabric,
        timing: Callable[[Node], Timing],
        margin: float = MARGIN,
        instances: Mapping[Node, int] | None = None,
    ) -> None:
        self.instances = instances or {}  # of the calls of iterative units, which `orders` keep apart
        live = [node for node in reachable(graph.effects) if node.kind is not Kind.LINK]
        self.ports, self.margin = fabric.family.rams.ports, margin
        self.least_interval = graph.least_interval
        self.budget = max(fabric.budget, SLACK)
        self.timing = {node: timing(node) for node in live}
        self.sources = {node: [source_of(operand) for operand in node.operands] for node in live}
        self.orders = [
            order for order in orders if order.before in self.timing and order.after in self.timing
        ]
        self.nodes = self._sorted(live)

    def _sorted(self, live: list[Node]) -> list[Node]:
        edges = [(source, node) for node in live for source, distance in self.sources[node] if not distance]
        edges += [(order.before, order.after) for order in self.orders if not order.distance]
        waiting = Counter(after for _, after in edges)
        followers: dict[Node, list[Node]] = {}
        for before, after in edges:
            followers.setdefault(before, []).append(after)
        ready, nodes = [(node.serial, node) for node in live if not waiting[node]], []
        heapify(ready)
        while ready:
            nodes.append(heappop(ready)[1])
            for follower in followers.get(nodes[-1], ()):
                waiting[follower] -= 1
                if not waiting[follower]:
                    heappush(ready, (follower.serial, follower))
        if len(nodes) < len(live):
            raise Circular
        return nodes

    @cached_property
    def invariant(self) -> set[Node]:
        """The nodes that have one value for a whole run, and so need no delay line."""
        invariant: set[Node] = set()
        for node in self.nodes:
            varies = node.kind in (Kind.INPUT, Kind.LOAD, Kind.POP)
            if not varies and all(
                source in invariant and not distance for source, distance in self.sources[node]
            ):
                invariant.add(node)
        return invariant

    @cached_property
    def recurrences(self) -> list[list[Node]]:
        """The groups of nodes that depend on each other, each in the order of `nodes`."""
        needs = {node: [source for source, _ in sources] for node, sources in self.sources.items()}
        for order in self.orders:
            needs[order.after].append(order.before)
        place = {node: at for at, node in enumerate(self.nodes)}
        parts = (part for part in components(needs) if len(part) > 1 or part[0] in needs[part[0]])
        return [sorted(part, key=place.__getitem__) for part in parts]

    @cached_property
    def masks(self) -> set[Node]:
        """The choices between a word and a constant."""
        muxes = (node for node in self.nodes if node.kind is Kind.MUX)
        return {
            node for node in muxes if any(source.kind is Kind.CONST for source, _ in self.sources[node][1:])
        }

    @cached_property
    def follows(self) -> dict[Node, list[Order]]:
        follows: dict[Node, list[Order]] = {}
        for order in self.orders:
            follows.setdefault(order.after, []).append(order)
        return follows

    @cached_property
    def uses(self) -> Counter[tuple[Kind, Hashable]]:
        """The calls of each unit, and the loads and the stores of each bank."""
        return Counter((node.kind, node.parameter) for node in self.nodes if node.kind in USERS)

    def accesses(self, bank: Hashable) -> tuple[int, int]:
        """Its loads and its stores."""
        return self.uses[Kind.LOAD, bank], self.uses[Kind.STORE, bank]

    def has_port(self, node: Node, slot: int) -> bool:
        """Reads have the first ports of a bank, and writes the last. A unit has any number of instances."""
        if node.kind is Kind.STORE:
            return self.ports.total - self.ports.writes <= slot < self.ports.total
        return node.kind is Kind.CALL or slot < self.ports.reads

    @cached_property
    def names(self) -> dict[Node, str]:
        """A distinct identifier for each node. One with no name of its own is named after a node it feeds."""
        stems: dict[Node, str] = {}
        for node in reversed(self.nodes):
            stem = stems[node] = node.name or stems.get(node, "")
            for source, _ in self.sources[node]:
                stems[source] = stem or stems.get(source, "")
        return {
            node: f"{identifier(node.name or f'{stems[node]}_{node.kind.name.lower()}')}_{at}"
            for at, node in enumerate(self.nodes)
        }

    def finish(self, node: Node, stage: int, offset: float) -> tuple[int, float]:
        """When the result is there, for a node that starts `offset` ns into `stage`."""
        timing = self.timing[node]
        return (stage + timing.latency, timing.arrival) if timing.latency else (stage, offset + timing.delay)

    def fits(self, node: Node, offset: float, margin: float = 0) -> bool:
        """Whether the node may start at `offset`. One slower than the clock gets a cycle to itself."""
        delay = self.timing[node].delay
        return not offset or not delay or offset + delay <= self.budget * (1 - margin) + SLACK

    def resets(self, node: Node, offset: float, select: float) -> bool:
        """Whether a choice between a word and a constant can be left to the reset of the register after it.

        The word then has until the end of the cycle. It comes at `offset`, and the choosing bit at `select`.
        """
        return node in self.masks and offset <= self.budget + SLACK and self.fits(node, select)


@dataclass(frozen=True)
class Tap:
    """An operand: `source`'s value after it has passed `registers` registers of its delay line."""

    source: Node
    registers: int


@dataclass(frozen=True, eq=False)
class Schedule:
    """A new iteration starts every `interval` cycles, and runs each node `stages[node]` cycles later.

    A node's delay line shifts once an iteration, at the end of the cycle in which the node's result is
    ready. `slots` gives each user its unit instance or its port.
    """

    problem: Problem
    interval: int
    stages: Mapping[Node, int]
    slots: Mapping[Node, int]

    @property
    def nodes(self) -> Sequence[Node]:
        return self.problem.nodes

    @cached_property
    def latency(self) -> int:
        """The last stage."""
        return max((self.stages[node] for node in self.nodes if node.kind in EXITS), default=0)

    def ready(self, node: Node) -> int:
        return self.stages[node] + self.problem.timing[node].latency

    def waits(self, node: Node) -> list[tuple[Node, int]]:
        """The source of each operand, and the cycles from its result to its use."""
        return [
            (source, self.stages[node] + distance * self.interval - self.ready(source))
            for source, distance in self.problem.sources[node]
        ]

    def taps(self, node: Node) -> list[Tap]:
        taps = []
        for source, wait in self.waits(node):
            registers = -(-wait // self.interval)
            if source in self.problem.invariant:
                registers = min(registers, source not in self._wired)
            taps.append(Tap(source, registers))
        return taps

    @cached_property
    def passing(self) -> set[Node]:
        """The results of units and banks whose delay lines may shift in every cycle: nothing waits there."""
        results = (node for node in self.slots if node.width > 1 and node not in self.problem.invariant)
        held = (source for node in self.nodes for source, wait in self.waits(node) if wait > 1)
        return set(results).difference(held if self.interval > 1 else ())

    def signals(self, node: Node) -> list[Hashable]:
        """For each operand, a key that is the same for operands that are always equal, in any schedule."""
        return [
            (source.kind, source.parameter, self.slots[source], wait) if source in self.passing else tap
            for (source, wait), tap in zip(self.waits(node), self.taps(node), strict=True)
        ]

    @cached_property
    def _wired(self) -> set[Node]:
        """Constants, registers and slices of them: right at any stage."""
        wired: set[Node] = set()
        for node in self.nodes:
            free = node in self.problem.invariant and not self.problem.timing[node].delay
            if free and all(source in wired for source, _ in self.problem.sources[node]):
                wired.add(node)
        return wired

    @cached_property
    def finishes(self) -> dict[Node, float]:
        """How far into its cycle each node's logic settles."""
        chained = {node: [s for s, wait in self.waits(node) if not wait] for node in self.nodes}
        timing, settled = self.problem.timing, {}
        within = {node: [s for s in sources if not timing[s].latency] for node, sources in chained.items()}
        for node in TopologicalSorter(within).static_order():
            arrivals = (timing[s].arrival if timing[s].latency else settled[s] for s in chained[node])
            settled[node] = max(arrivals, default=0) + timing[node].delay
        return settled

    def _first(self, node: Node) -> float:
        """How far into the node's cycle its first operand comes."""
        source, wait = self.waits(node)[0]
        timing = self.problem.timing[source]
        return 0 if wait else timing.arrival if timing.latency else self.finishes[source]

    def verify(self) -> None:
        """Raise AssertionError unless every dependence, the clock and every port limit is kept."""
        problem, stages = self.problem, self.stages
        taken = set()
        for node in self.nodes:
            _require(
                stages[node] >= 0 and all(wait >= 0 for _, wait in self.waits(node)),
                "an operand is late",
                node,
            )
            _require(node.kind is not Kind.INPUT or stages[node] == 0, "an input is not at stage 0", node)
            _require(node.kind not in EXITS or stages[node] == self.latency, "an exit is early", node)
            _require(
                node.kind not in EFFECTS or stages[node] <= self.latency, "an effect is after the end", node
            )
            if node.kind in USERS:
                booking = (node.parameter, self.slots[node], stages[node] % self.interval)
                _require(booking not in taken, "a unit or port has two users in one cycle", node)
                _require(problem.has_port(node, self.slots[node]), "a bank has no such port", node)
                taken.add(booking)
        for node, finish in self.finishes.items():
            offset = finish - problem.timing[node].delay
            fits = (
                offset < SLACK
                or problem.fits(node, offset)
                or problem.resets(node, offset, self._first(node))
            )
            _require(fits, "a chain is longer than the clock period", node)
        for order in problem.orders:
            gap = stages[order.after] + order.distance * self.interval - stages[order.before]
            _require(gap >= order.gap, "accesses are out of order, or a unit is still busy", order.after)


def _require(holds: bool, fault: str, node: Node) -> None:
    if not holds:
        raise AssertionError(f"invalid schedule: {fault}: {node}")
