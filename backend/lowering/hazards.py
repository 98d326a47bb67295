"""Keeping memory right while iterations overlap.

A load that may read what an earlier iteration stores normally waits for that store, which can force a long
initiation interval. Two remedies hide the stores of the last few iterations from the scheduler:

- Forwarding compares the load's address with theirs, and takes the newest matching data.
- Replay lets the pipeline run on, and on a real conflict drops the iteration and those behind it, and
  starts again from it. Both are plain dataflow: nothing ever stalls.

Where an outer loop carries the dependence, idle iterations can keep it far enough apart: see `padding.py`.

A bank with so many stores that it has fences gets neither: each iteration waits for the one before.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

from ...hardware.graph import BIT, Graph, Kind, Node, Span
from ...hardware.scheduling.problem import Order
from ...hardware.storage import Bank
from ...passes.analysis.dependence import Distance, NestDependences, Site
from ...passes.loops.cslow import CSlow
from .padding import Padding, Spacing
from .traffic import PortUse


@dataclass(frozen=True)
class Remedy:
    window: int = 0  # the stores of this many iterations may still be in flight
    replay: int = 0  # a conflict is acted on this many iterations later; 0 to forward only
    cslow: CSlow | None = None  # never with replay
    padding: Padding = field(default_factory=Padding)  # with neither of those
    spacing: Spacing | None = None  # gives the distances with that padding

    @property
    def threads(self) -> int:
        return self.cslow.threads if self.cslow else 1


@dataclass(frozen=True)
class Hazard:
    """A load that may need what a store of an earlier iteration wrote."""

    store: Node
    load: Node
    distance: Distance

    @property
    def rare(self) -> bool:
        return self.distance.typical() > self.distance.least


@dataclass(frozen=True)
class Connections:
    """What connecting an iteration's accesses to the banks gave."""

    commit: Node  # whether the iteration takes effect
    orders: list[Order]  # all but the hazards
    hazards: list[Hazard]
    forwarded: set[Bank]
    replayed: dict[Bank, float]  # with the typical distance of the nearest conflict
    # The same accesses, as they would depend on each other with another remedy's padding.
    padded: Callable[[Remedy], Connections]

    def also(self, orders: Sequence[Order]) -> Connections:
        padded = self.padded
        return replace(
            self, orders=[*self.orders, *orders], padded=lambda remedy: padded(remedy).also(orders)
        )

    def waiting(self, window: int) -> list[Order]:
        return self.orders + [Order(h.store, h.load, max(h.distance.least, window + 1)) for h in self.hazards]


class Overlap:
    """The state that one iteration hands the next, and the loads and stores of overlapping iterations."""

    def __init__(
        self,
        graph: Graph,
        remedy: Remedy,
        dependences: NestDependences | None,
        peeled: int = 0,
        *,
        prologue: bool = False,
    ) -> None:
        """Each run of the innermost loop has `peeled` extra iterations, of which one may be a `prologue`."""
        self._graph, self._remedy, self._dependences = graph, remedy, dependences
        self._prologue, self._peeled = prologue, peeled
        self._distance = cache(self._find_distance)
        self._conflict = graph.link(BIT)

    def state(self, span: Span) -> tuple[Node, Node]:
        """A value from the same thread's iteration before, and the link to connect to this iteration's."""
        previous = self._graph.link(span, self._remedy.threads)
        if not (distance := self._remedy.replay):
            return previous, previous
        before = self._graph.link(span, distance)
        before.connect(self._conflict.earlier(distance).mux(before, previous))
        return before.operands[0], previous

    def padding(self, goes_on: Node, continuing: Node, active: Node) -> tuple[Node, Node]:
        """Whether this iteration of the innermost loop is a real one, and whether its run goes on after it.

        `goes_on` says whether a real one is followed by another.
        """
        padding = self._remedy.padding
        (idle, next_idle), (early, next_early) = self.state(BIT), self.state(BIT)
        counting, last = (idle, padding.gap) if padding.gap else (continuing, padding.pace - 1)
        count, next_count = self.state(Span.bits(last.bit_length()))
        count, early = counting.mux(count, 0).named("padding"), early | ~counting
        next_count.connect((count + 1).wrap(next_count.width))
        next_early.connect(early & count.ne(last - 1))
        goes_on &= ~idle
        next_idle.connect(active & early & ~goes_on)
        return ~idle, goes_on | (active & early)

    def connect(self, uses: Sequence[PortUse], live: Node) -> Connections:
        graph, remedy = self._graph, self._remedy
        committed = graph.link(BIT)
        commit = committed if remedy.replay else live
        nodes = {use: self._access(use, commit) for use in uses}
        by_bank: dict[Bank, list[PortUse]] = {}
        for use in uses:
            by_bank.setdefault(use.bank, []).append(use)
        orders, clashes = [], []
        pairs: list[tuple[PortUse, PortUse]] = []  # a second may wait for an earlier iteration's first
        forwarded: set[Bank] = set()
        replayed: dict[Bank, float] = {}
        stores = {bank: [use for use in own if use.writes] for bank, own in by_bank.items()}
        crowded = dict.fromkeys(use.bank for use in uses if any(r.is_fence for r in use.requests))
        for bank in crowded if self._dependences else ():
            orders += _in_sequence([nodes[use] for use in by_bank[bank]], remedy.threads)
        for use in uses:
            rivals = () if use.bank in crowded else (by_bank if use.writes else stores)[use.bank]
            carried = [
                (other, distance) for other in rivals if (distance := self._distance(other, use, remedy))
            ]
            pairs += [(other, use) for other, _ in carried]
            follows = list(use.after)
            if not use.writes:
                mine = [Hazard(nodes[other], nodes[use], distance) for other, distance in carried]
                bypasses: list[tuple[int, Node]] = []
                for back, hazard in product(range(remedy.window, 0, -1), mine):
                    if back < hazard.distance.least or back % remedy.threads:
                        continue
                    if remedy.replay and hazard.rare:
                        clashes.append(use.needed & _overwrites(hazard.store, back, use.address))
                        replayed[use.bank] = min(
                            hazard.distance.typical(), replayed.get(use.bank, float("inf"))
                        )
                    else:
                        bypasses.append((back, hazard.store))
                if bypasses:
                    # This iteration's own stores are newer than any forwarded, so they are forwarded too.
                    own = [other for other in stores[use.bank] if other in follows]
                    bypasses += [(0, nodes[other]) for other in own]
                    follows = []
                    forwarded.add(use.bank)
                value = nodes[use]
                for back, store in bypasses:
                    value = _overwrites(store, back, use.address).mux(store.operands[1].earlier(back), value)
                for request in use.requests:
                    request.data.connect(value)
            orders += [Order(nodes[other], nodes[use], 0) for other in follows]
        if remedy.replay:
            alive = live & ~graph.any(self._conflict.earlier(back) for back in range(1, remedy.replay))
            clash = graph.any(clashes)
            self._conflict.connect(alive & clash)
            committed.connect(alive & ~clash)

        def connections(remedy: Remedy) -> Connections:
            apart = [(a, b, distance) for a, b in pairs if (distance := self._distance(a, b, remedy))]
            stores = [Order(nodes[a], nodes[b], distance.least) for a, b, distance in apart if b.writes]
            hazards = [Hazard(nodes[a], nodes[b], distance) for a, b, distance in apart if not b.writes]
            return Connections(commit, orders + stores, hazards, forwarded, replayed, connections)

        return connections(remedy)

    def _access(self, use: PortUse, commit: Node) -> Node:
        if use.writes:
            return self._graph.effect(Kind.STORE, (use.address, use.data, commit & use.needed), use.bank)
        load = Node(self._graph, Kind.LOAD, (use.address,), Span.bits(use.bank.width), use.bank)
        return load.named(use.requests[0].data.name)

    def _find_distance(self, first: PortUse, second: PortUse, remedy: Remedy) -> Distance | None:
        """How soon after `first` a later iteration's `second` may touch the same word."""
        if self._dependences is None:
            return None
        found: list[Distance] = []
        for a, b in product(first.sites, second.sites):
            found += self._carried(self._dependences, a, b, remedy)
            found += [Distance(1)] * self._dependences.staggered(a, b)
        if not found:
            return None
        threads = remedy.threads
        typical = cache(lambda: min(distance.typical() for distance in found) * threads)
        return Distance(min(distance.least for distance in found) * threads, typical)

    def _carried(
        self, dependences: NestDependences, first: Site, second: Site, remedy: Remedy
    ) -> list[Distance]:
        padding, spacing = remedy.padding, remedy.spacing
        if spacing is None or not spacing.is_padded(first):
            return dependences.carried(first, second, self._peeled)
        if spacing.is_innermost(first) and spacing.is_innermost(second):
            found = dependences.carried(first, second, self._peeled + padding.gap)
        else:
            found = [each.later(padding.gap) for each in dependences.carried(first, second, self._peeled)]
        paced = (
            spacing.paced(first, second, padding.pace, self._prologue) if found and padding.pace > 1 else 1
        )
        return [each.later(max(paced - each.least, 0)) for each in found]


def _in_sequence(accesses: Sequence[Node], distance: int) -> list[Order]:
    """No access passes a store of the iteration `distance` before, and no store any access of it."""
    first, *_, last = (at for at, node in enumerate(accesses) if node.kind is Kind.STORE)
    return [
        *(Order(node, accesses[last], 0) for node in accesses[:last]),
        *(Order(accesses[last], node, distance) for node in accesses),
        *(Order(node, accesses[first], distance) for node in accesses[last + 1 :]),
        *(Order(accesses[first], node, 0) for node in accesses[first + 1 : last] if node.kind is Kind.STORE),
    ]


def _overwrites(store: Node, back: int, address: Node) -> Node:
    """Whether `store` wrote to `address` in the iteration `back` before this one."""
    place, _, enable = store.operands
    return enable.earlier(back) & place.earlier(back).eq(address)
