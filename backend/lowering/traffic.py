"""One iteration's loads and stores, reduced to the fewest uses of each bank's ports.

A load of a word that was just read or written reuses the value, a store replaces an earlier one to the
same word, and accesses that exclude each other take turns on one port.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.views import Access, are_apart
from ..graph import Graph, Kind, Node, Span
from ..storage import Bank
from .guards import Guard


@dataclass(eq=False)
class Request:
    """A load or a store, standing for all the `accesses` that were folded into it."""

    accesses: list[Access]
    address: Node
    guard: Guard  # holds whenever it is needed
    needed: Node  # set exactly when it is
    data: Node  # a store's operand; for a load, a link that stands for what the bank gives
    value: Node | None = None  # what a load's users get, earlier stores included
    bypassed: list[Request] = field(default_factory=list["Request"])  # the stores that `value` includes

    @property
    def writes(self) -> bool:
        return self.accesses[0].writes

    def repeats(self, other: Request) -> bool:
        """Lanes that rotate over the banks stay apart: joined, they would not exclude the others."""
        alike = self.address is other.address and self.writes == other.writes
        return alike and not self.guard.switches_from(other.guard)

    def happens_under(self, guard: Guard) -> bool:
        return guard.implies(self.guard) and self.needed is self.guard.bit(self.needed.graph)

    def absorb(self, other: Request) -> None:
        if not self.happens_under(other.guard):
            self.needed = other.needed if other.happens_under(self.guard) else self.needed | other.needed
        self.accesses += other.accesses
        self.guard = self.guard.common([other.guard])


@dataclass(eq=False)
class Turn:
    """One use of a port in each iteration, by whichever of `requests` is needed."""

    bank: Bank
    requests: list[Request]
    after: list[Turn] = field(default_factory=list["Turn"])  # those it must follow within the iteration

    @property
    def writes(self) -> bool:
        return self.requests[0].writes

    @cached_property
    def address(self) -> Node:
        return self._choose([request.address for request in self.requests])

    @cached_property
    def data(self) -> Node:
        return self._choose([request.data for request in self.requests])

    @cached_property
    def needed(self) -> Node:
        return self.address.graph.any(request.needed for request in self.requests)

    def _choose(self, values: list[Node]) -> Node:
        graph, guards = values[0].graph, [request.guard for request in self.requests]
        known = guards[0].common(guards)
        return graph.choose([(g.beyond(known).bit(graph), v) for g, v in zip(guards, values, strict=True)])


class Traffic:
    def __init__(self, graph: Graph, dependences: NestDependences | None) -> None:
        self.graph = graph
        self._dependences = dependences
        self._requests: dict[Bank, list[Request]] = {}
        self._program: dict[Request, Bank] = {}  # in program order

    def load(self, access: Access, bank: Bank, address: Node, guard: Guard) -> Node:
        needed = guard.bit(self.graph)
        data = self.graph.link(Span.bits(bank.width))
        request = Request([access], address, guard.for_loading(), needed, data)
        value, reused = data, False
        for earlier in self._rivals(bank, request):
            if earlier.address is not address:
                if earlier.writes:
                    break
            elif not earlier.writes:
                assert earlier.value is not None
                earlier.absorb(request)
                value, reused = earlier.value, True
                break
            elif earlier.happens_under(guard):
                value, reused = earlier.data, True
                break
            else:
                request.bypassed.append(earlier)
        for store in reversed(request.bypassed):
            value = store.needed.mux(store.data, value)
        if not reused:
            request.value = value
            self._add(bank, request)
        return value

    def store(self, access: Access, bank: Bank, address: Node, data: Node, guard: Guard) -> None:
        request = Request([access], address, guard, guard.bit(self.graph), data.wrap(bank.width))
        requests = self._requests.get(bank, [])
        at = next((at for at, r in reversed(list(enumerate(requests))) if r.repeats(request)), None)
        if at is not None:
            earlier, between = requests[at], requests[at + 1 :]
            if all(earlier in other.bypassed or not self._collide(earlier, other) for other in between):
                if not request.happens_under(earlier.guard):
                    request.data = request.needed.mux(request.data, earlier.data)
                request.absorb(earlier)
                del requests[at], self._program[earlier]
        self._add(bank, request)

    def _add(self, bank: Bank, request: Request) -> None:
        self._requests.setdefault(bank, []).append(request)
        self._program[request] = bank

    def _rivals(self, bank: Bank, request: Request) -> Iterator[Request]:
        """The earlier requests that may be for the same word, latest first."""
        for earlier in reversed(self._requests.get(bank, ())):
            if earlier.repeats(request) or self._collide(earlier, request):
                yield earlier

    def _collide(self, first: Request, second: Request) -> bool:
        if not (first.writes or second.writes) or first.guard.excludes(second.guard):
            return False
        if first.address is second.address:
            return True
        if are_apart(first.accesses[0].indices, second.accesses[0].indices):
            return False
        if self._dependences is None:
            return True
        return any(self._dependences.together(a, b) for a in first.accesses for b in second.accesses)

    def turns(self) -> list[Turn]:
        """Each after those that it depends on."""
        follows = {
            request: [e for e in requests[:at] if e not in request.bypassed and self._collide(e, request)]
            for requests in self._requests.values()
            for at, request in enumerate(requests)
        }
        levels = self._levels(follows)
        turn_of: dict[Request, Turn] = {}
        peers: dict[tuple[Bank, int, bool], list[Turn]] = {}
        for request, bank in sorted(self._program.items(), key=lambda item: levels[item[0]]):
            # Requests of one level do not depend on each other, so joining them makes no cycle.
            turns = peers.setdefault((bank, levels[request], request.writes), [])
            free = (turn for turn in turns if all(request.guard.excludes(r.guard) for r in turn.requests))
            if (turn := next(free, None)) is None:
                turns.append(turn := Turn(bank, []))
            turn.requests.append(request)
            turn.after += [turn_of[earlier] for earlier in follows[request]]
            turn_of[request] = turn
        return list(dict.fromkeys(turn_of.values()))

    def _levels(self, follows: dict[Request, list[Request]]) -> dict[Request, int]:
        """The length of the longest chain of requests that leads to each."""
        depths: dict[Node, int] = {}
        levels: dict[Request, int] = {}

        def inputs(request: Request) -> list[Node]:
            return [
                request.address,
                request.guard.bit(self.graph),
                *[request.data, request.needed] * request.writes,
            ]

        for request in self._program:
            stack = inputs(request)
            while stack:
                operands = () if stack[-1].kind is Kind.LINK else stack[-1].operands
                if unknown := [node for node in operands if node not in depths]:
                    stack += unknown
                else:
                    depths.setdefault(stack.pop(), max((depths[node] for node in operands), default=0))
            waits = [*(depths[node] for node in inputs(request)), *(levels[e] + 1 for e in follows[request])]
            levels[request] = max(waits)
            if not request.writes:
                depths[request.data] = levels[request] + 1
        return levels
