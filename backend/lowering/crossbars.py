"""The ports of an array whose banks follow a scheme.

An iteration's accesses are first folded as if the array were one memory. Those that the scheme always parts
then share a port of every bank. A crossbar takes each to its own, or a rotator if they all move in step.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import groupby, product
from operator import or_

from ...hardware.graph import Node, Span
from ...hardware.schemes import SchemeKind
from ...hardware.selection import rotated, selected
from ...hardware.storage import Bank
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.diagonals import turn_of
from ...passes.analysis.linear import Linear
from ...passes.analysis.parting import gathered
from .arrays import Crossbar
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
            network = _Network(crossbar, dependences)
            for group in gathered(uses, network.parts):
                shares |= network.connect(group)
                for use in group:
                    for bank, share in shares[use].items():
                        before = (shares[other][bank] for other in use.after if bank in shares[other])
                        share.after = list(dict.fromkeys([*share.after, *before]))
                found += dict.fromkeys(share for use in group for share in shares[use].values())
    return found


class _Network:
    """Between uses of one kind and the banks."""

    def __init__(self, crossbar: Crossbar, dependences: NestDependences | None) -> None:
        self._crossbar, self._scheme, self._dependences = crossbar, crossbar.scheme, dependences
        self._turn = cache(self._turn)

    def _turn(self, use: PortUse) -> tuple[Linear | PortUse, int]:
        """Uses with the same first part are always in banks that are their constants apart."""
        if self._scheme.kind is SchemeKind.DIAGONAL:
            turns = {
                turn_of(each.access.indices, self._crossbar.shape, self._scheme) for each in use.requests
            }
            if len(turns) == 1:
                return turns.pop()
        return use, 0

    def parts(self, first: PortUse, second: PortUse) -> bool:
        (rotation, offset), (other_rotation, other_offset) = self._turn(first), self._turn(second)
        if rotation == other_rotation:
            return offset != other_offset
        dependences, pairs = self._dependences, product(first.sites, second.sites)
        return dependences is not None and all(
            dependences.parted(a, b, self._scheme, writes=first.writes) for a, b in pairs
        )

    def connect(self, group: Sequence[PortUse]) -> dict[PortUse, dict[Bank, PortUse]]:
        """For each of the group, the use of each bank that it may meet."""
        if self._scheme.kind is SchemeKind.DIAGONAL and len({self._turn(use)[0] for use in group}) == 1:
            return dict.fromkeys(group, self._rotator(group))
        shares: dict[Bank, PortUse] = {}
        found: dict[PortUse, dict[Bank, PortUse]] = {use: {} for use in group}
        for use in group:
            for bank, request in self._crossing(use).items():
                found[use][bank] = shares.setdefault(bank, PortUse(bank, []))
                shares[bank].requests.append(request)
        return found

    def _rotator(self, group: Sequence[PortUse]) -> dict[Bank, PortUse]:
        crossbar, first, count = self._crossbar, group[0], len(self._crossbar.banks)
        slots = {(self._turn(use)[1] - self._turn(first)[1]) % count: use for use in group}
        amount, joint = crossbar.locate(first.address)[0], _joined(group)
        addresses = rotated({at: crossbar.locate(use.address)[1] for at, use in slots.items()}, amount, count)
        idle = dict.fromkeys(range(count), amount.graph.node(0))
        needed = rotated(idle | {at: use.needed for at, use in slots.items()}, amount, count)
        if first.writes:
            data = rotated({at: use.data for at, use in slots.items()}, amount, count)
        else:
            data = {at: self._arriving(first) for at in addresses}
            words = rotated(data, amount, count, back=True)
            for at, use in slots.items():
                for request in use.requests:
                    request.data.connect(words[at])
        requests = {
            crossbar.banks[at]: replace(joint, address=addresses[at], needed=needed[at], data=data[at])
            for at in sorted(addresses)
        }
        return {bank: PortUse(bank, [request]) for bank, request in requests.items()}

    def _crossing(self, use: PortUse) -> dict[Bank, Request]:
        """What `use` asks of each bank that it may meet."""
        numbers: Collection[int] = range(len(self._crossbar.banks))
        if dependences := self._dependences:
            numbers = {
                n for at in use.sites for n in dependences.reached(at, self._scheme, writes=use.writes)
            }
        (number, address), joint = self._crossbar.locate(use.address), _joined([use])
        requests: dict[int, Request] = {}
        for at in sorted(numbers):
            here, data = _is(number, at, numbers), use.data if use.writes else self._arriving(use)
            guard = Guard((*[Fact.that(use.needed)] * use.writes, Fact.that(here)))
            requests[at] = replace(joint, address=address, guard=guard, needed=use.needed & here, data=data)
        for request in () if use.writes else use.requests:
            request.data.connect(selected(number, {at: each.data for at, each in requests.items()}))
        return {self._crossbar.banks[at]: request for at, request in requests.items()}

    def _arriving(self, load: PortUse) -> Node:
        """A link that stands for what a bank gives."""
        return load.address.graph.link(Span.bits(self._crossbar.width)).named(load.requests[0].data.name)


def _joined(uses: Sequence[PortUse]) -> Request:
    """A request that stands for all of theirs, as far as hazards go."""
    requests = [request for use in uses for request in use.requests]
    sites = {site: None for request in requests for site in request.sites}
    return replace(requests[0], sites=sites, guard=Guard(), is_fence=any(each.is_fence for each in requests))


def _is(number: Node, value: int, possible: Collection[int]) -> Node:
    """Whether `number`, which is one of the `possible`, has this value. Only bits that differ are tested."""
    differing = reduce(or_, (each ^ value for each in possible))
    return (number & differing).eq(value & differing)
