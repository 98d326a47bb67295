"""One iteration's pops and pushes, and its accesses to the banks that another task shares.

A pop or a push happens only in an iteration that commits, so a replay neither repeats nor drops an item.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product

from xdsl.ir import SSAValue

from ...hardware.channels import Channel, End, Ring
from ...hardware.components import closure
from ...hardware.graph import BIT, Graph, Kind, Node, Span, reachable
from ...hardware.scheduling.problem import Order
from ...hardware.storage import Bank
from ...ir.dialects import channel
from .guards import Guard


@dataclass(frozen=True)
class SharedBank:
    """What a bank of a shared array really is."""

    memory: Bank
    ring: Ring | None = None
    semaphores: tuple[Channel, ...] = ()


@dataclass(frozen=True)
class Wiring:
    """What a task has in common with the others."""

    channels: Mapping[SSAValue, Channel] = field(default_factory=dict[SSAValue, Channel])
    banks: Mapping[Bank, SharedBank] = field(default_factory=dict[Bank, SharedBank])
    scarce: frozenset[Channel] = frozenset()  # the semaphores whose counts were not chosen for the schedule


class Transfers:
    def __init__(self, graph: Graph, wiring: Wiring) -> None:
        self._graph, self._wiring = graph, wiring
        self._commit = graph.link(BIT)
        self._nodes: dict[Channel, list[Node]] = {}  # in program order
        self._guards: dict[Node, list[Guard]] = {}

    def add(self, op: channel.Transfer, guard: Guard, item: Node | None = None) -> Node:
        """Those that follow each other and exclude each other are one, which takes one cycle."""
        graph, own = self._graph, self._wiring.channels[op.channel]
        wanted, earlier = self._commit & guard.bit(graph), self._nodes.setdefault(own, [])
        kind = Kind.POP if isinstance(op, channel.Taking) else Kind.PUSH
        operands = (
            [wanted]
            if kind is Kind.POP
            else [wanted, graph.node(0 if item is None else item).wrap(own.width)]
        )
        if earlier and earlier[-1].kind is kind and self._can_join(node := earlier[-1], guard, wanted):
            items = [wanted.mux(*pair) for pair in zip(operands[1:], node.operands[1:], strict=True)]
            node.operands = (wanted | node.operands[0], *items)
            node.parameter = End(own, (*node.parameter.origins, op))
        else:
            earlier.append(node := graph.effect(kind, operands, End(own, (op,))))
            node.span = Span.bits(own.width if kind is Kind.POP else 0)
        self._guards.setdefault(node, []).append(guard)
        return node

    def _can_join(self, node: Node, guard: Guard, wanted: Node) -> bool:
        """Whether it is wanted must not depend on the item, as it may through a load that came since."""
        cone = closure([wanted], lambda each: () if each.serial < node.serial else each.operands)
        is_late = any(x is node or (x.kind is Kind.LINK and x.serial > node.serial) for x in cone)
        return all(map(guard.excludes, self._guards[node])) and not (node.kind is Kind.POP and is_late)

    def connect(self, commit: Node) -> list[Order]:
        """Once the graph is complete. Items keep their order, and accesses stay between wait and signal."""
        self._commit.connect(commit)
        orders = [order for nodes in self._nodes.values() for order in _in_turn(nodes)]
        # A stall would hold back a signal that is still in the pipeline, which the other task may need.
        turns = [node for own, nodes in self._nodes.items() if own in self._wiring.scarce for node in nodes]
        orders += [
            Order(a, b, 1) for a, b in product(turns, turns) if (a.kind, b.kind) == (Kind.PUSH, Kind.POP)
        ]
        stores: dict[Bank, list[Node]] = {}
        for node in reachable(self._graph.effects) if self._wiring.banks else ():
            if node.kind not in (Kind.LOAD, Kind.STORE) or not (
                bank := self._wiring.banks.get(node.parameter)
            ):
                continue
            address, *rest = node.operands
            node.parameter = bank.memory
            node.operands = (bank.ring.address(address) if bank.ring else address, *rest)
            for turn in (turn for semaphore in bank.semaphores for turn in self._nodes.get(semaphore, ())):
                orders.append(Order(turn, node, 0) if turn.kind is Kind.POP else Order(node, turn, 0))
            stores.setdefault(bank.memory, []).extend([node] * (node.kind is Kind.STORE))
        # The reader has the bank's other port.
        return orders + [order for nodes in stores.values() for order in _in_turn(nodes)]


def _in_turn(nodes: Sequence[Node]) -> list[Order]:
    """One a cycle, and all before the next iteration's."""
    orders = [Order(before, after, 0) for before, after in pairwise(nodes)]
    return [*orders, Order(nodes[-1], nodes[0], 1)] if orders else []
