"""The ports of an array whose banks follow a scheme.

An iteration's accesses are first folded as if the array were one memory. Those that the scheme always parts
then share a port of every bank, and a crossbar takes each to its own.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby, product
from operator import or_

from ...hardware.graph import Node, Span
from ...hardware.storage import Bank
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.parting import gathered
from .arrays import Crossbar, pick
from .guards import Fact, Guard
from .requests import PortUse, Request


def spread(levels: Mapping[PortUse, int], dependences: NestDependences | None) -> list[PortUse]:
    """The uses, by rising level, with those of each crossbar's banks in place of its own."""
    found: list[PortUse] = []
    shares: dict[PortUse, dict[Bank, PortUse]] = {}
    for _, level in groupby(levels, levels.__getitem__):
        peers: dict[tuple[Crossbar, bool], list[PortUse]] = {}
        for use in level:
            if isinstance(use.bank, Crossbar):
                peers.setdefault((use.bank, use.writes), []).append(use)
            else:
                found.append(use)
        for (crossbar, _), uses in peers.items():
            for group in _groups(crossbar, uses, dependences):
                own: dict[Bank, PortUse] = {}
                for use in group:
                    shares[use] = {}
                    for bank, request in _requests(crossbar, use, dependences).items():
                        share = shares[use][bank] = own.setdefault(bank, PortUse(bank, []))
                        share.requests.append(request)
                        before = (shares[other][bank] for other in use.after if bank in shares[other])
                        share.after = list(dict.fromkeys([*share.after, *before]))
                found += own.values()
    return found


def _groups(
    crossbar: Crossbar, uses: Sequence[PortUse], dependences: NestDependences | None
) -> list[list[PortUse]]:
    def parts(first: PortUse, second: PortUse) -> bool:
        pairs = product(first.sites, second.sites)
        return dependences is not None and all(
            dependences.parted(a, b, crossbar.scheme, writes=first.writes) for a, b in pairs
        )

    return gathered(uses, parts)


def _requests(crossbar: Crossbar, use: PortUse, dependences: NestDependences | None) -> dict[Bank, Request]:
    """What `use` asks of each bank that it may meet."""
    numbers: Collection[int] = range(len(crossbar.banks))
    if dependences:
        numbers = {
            n for site in use.sites for n in dependences.reached(site, crossbar.scheme, writes=use.writes)
        }
    number, address = crossbar.locate(use.address)
    graph, first = address.graph, use.requests[0]
    sites, is_fence = dict.fromkeys(use.sites), any(request.is_fence for request in use.requests)
    requests: dict[int, Request] = {}
    for at in sorted(numbers):
        here = _is(number, at, numbers)
        data = use.data if use.writes else graph.link(Span.bits(crossbar.width)).named(first.data.name)
        guard = Guard((*[Fact.that(use.needed)] * use.writes, Fact.that(here)))
        requests[at] = replace(
            first,
            sites=sites,
            address=address,
            guard=guard,
            needed=use.needed & here,
            data=data,
            is_fence=is_fence,
        )
    for request in () if use.writes else use.requests:
        request.data.connect(pick(number, {at: each.data for at, each in requests.items()}))
    return {crossbar.banks[at]: request for at, request in requests.items()}


def _is(number: Node, value: int, possible: Collection[int]) -> Node:
    """Whether `number`, which is one of the `possible`, has this value. Only bits that differ are tested."""
    differing = reduce(or_, (each ^ value for each in possible))
    return (number & differing).eq(value & differing)
