"""One iteration's loads and stores, reduced to the fewest uses of each bank's ports.

A load of a word that was just read or written reuses the value, a store replaces an earlier one to the
same word, and accesses that exclude each other share one port.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from heapq import merge
from itertools import count, islice, takewhile

from ...hardware.graph import Graph, Kind, Node, Span
from ...hardware.storage import Bank
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.queries import Access
from .arrays import Crossbar
from .crossbars import spread
from .guards import Guard
from .requests import PortUse, Request

# A bank with more writes than this in an iteration is ordered coarsely, by fences. Exact orders, and
# forwarding, take time and area in the square of their number.
_FENCE_AFTER = 32
_MAX_RIVALS = 256  # how far back a load looks for a value to reuse


class _Sharing:
    """Requests in groups that could each share a port."""

    def __init__(self) -> None:
        self.groups: list[list[Request]] = []
        self._taken: dict[Guard, int] = {}  # how many of the groups are known to have no room for a guard

    def join(self, request: Request) -> list[Request]:
        """Adds it to the first group that it excludes all of, or to a new one."""
        guard, groups = request.guard, self.groups
        untried = range(self._taken.get(guard, 0), len(groups))
        at = next((at for at in untried if all(guard.excludes(r.guard) for r in groups[at])), len(groups))
        if at == len(groups):
            groups.append([])
        groups[at].append(request)
        self._taken[guard] = at
        return groups[at]


class Traffic:
    def __init__(self, graph: Graph, dependences: NestDependences | None) -> None:
        self.graph = graph
        self._dependences = dependences
        # All in program order.
        self._program: dict[Request, Bank] = {}
        self._requests: dict[Bank, list[Request]] = defaultdict(list)
        self._stores: dict[Bank, list[Request]] = defaultdict(list)
        self._by_address: dict[tuple[Bank, Node, bool], list[Request]] = defaultdict(list)
        self._serials = count()

    def load(self, access: Access, bank: Bank, address: Node, guard: Guard) -> Node:
        needed = guard.bit(self.graph)
        data = self.graph.link(Span.bits(bank.width))
        request = self._request(access, address, guard.for_loading(), needed, data)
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
        request = self._request(access, address, guard, guard.bit(self.graph), data.wrap(bank.width))
        if earlier := next(
            (r for r in reversed(self._by_address[bank, address, True]) if r.repeats(request)), None
        ):
            between = takewhile(lambda other: other is not earlier, reversed(self._requests[bank]))
            if all(earlier in other.bypassed or not self._collide(earlier, other) for other in between):
                if not request.happens_under(earlier.guard):
                    request.data = request.needed.mux(request.data, earlier.data)
                request.absorb(earlier)
                del self._program[earlier]
                for requests in self._lists(bank, earlier):
                    requests.remove(earlier)
        self._add(bank, request)

    def _request(self, access: Access, address: Node, guard: Guard, needed: Node, data: Node) -> Request:
        sites = {self._dependences.site(access): None} if self._dependences else {}
        return Request(access, sites, address, guard, needed, data, next(self._serials))

    def _lists(self, bank: Bank, request: Request) -> list[list[Request]]:
        alike = self._by_address[bank, request.address, request.writes]
        return [self._requests[bank], alike, *[self._stores[bank]] * request.writes]

    def _add(self, bank: Bank, request: Request) -> None:
        self._program[request] = bank
        for requests in self._lists(bank, request):
            requests.append(request)

    def _rivals(self, bank: Bank, load: Request) -> Iterator[Request]:
        """The earlier requests that may be for the same word, latest first."""
        loads, stores = reversed(self._by_address[bank, load.address, False]), reversed(self._stores[bank])
        for earlier in islice(merge(loads, stores, key=lambda request: -request.serial), _MAX_RIVALS):
            if earlier.repeats(load) or self._collide(earlier, load):
                yield earlier

    def _collide(self, first: Request, second: Request) -> bool:
        if not (first.writes or second.writes) or first.guard.excludes(second.guard):
            return False
        if first.address is second.address:
            return True
        if first.is_apart_from(second):
            return False
        if self._dependences is None:
            return True
        return any(self._dependences.together(a, b) for a in first.sites for b in second.sites)

    def port_uses(self) -> list[PortUse]:
        """Each after those that it depends on."""
        follows = dict(pair for bank in self._requests for pair in self._follows(bank))
        levels = self._levels(follows)
        use_of: dict[Request, PortUse] = {}
        peers: dict[tuple[Bank, int, bool], _Sharing] = defaultdict(_Sharing)
        for request, bank in sorted(self._program.items(), key=lambda item: levels[item[0]]):
            # Requests of one level do not depend on each other, so joining them makes no cycle.
            group = peers[bank, levels[request], request.writes].join(request)
            use = use_of[request] = use_of.get(group[0]) or PortUse(bank, group)
            use.after += [use_of[earlier] for earlier in follows[request]]
        return spread({use: levels[request] for request, use in use_of.items()}, self._dependences)

    def _follows(self, bank: Bank) -> Iterator[tuple[Request, list[Request]]]:
        """Each request to a bank with the earlier ones that it must follow, but for those before a fence."""
        fence: list[Request] = []
        since: list[Request] = []
        stores: list[Request] = []
        writes = _Sharing()
        most = _FENCE_AFTER + (len(bank.banks) * 2 if isinstance(bank, Crossbar) else 0)
        for request in self._requests[bank]:
            if request.writes:
                writes.join(request)
            if len(writes.groups) > most:
                request.is_fence = True
                yield request, fence + since
                fence, since, stores, writes = [request], [], [], _Sharing()
                continue
            rivals = since if request.writes else stores
            yield (
                request,
                fence + [e for e in rivals if e not in request.bypassed and self._collide(e, request)],
            )
            since.append(request)
            stores += [request] * request.writes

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
