"""What an iteration asks of a bank, and the uses of its ports that this comes to."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ...hardware.graph import Kind, Node
from ...hardware.storage import Bank
from ...passes.analysis.dependence import Site
from ...passes.analysis.queries import Access, are_apart
from .guards import Guard


@dataclass(eq=False)
class Request:
    """A load or a store, standing for all that were folded into it."""

    access: Access
    sites: dict[Site, None]  # empty outside loops
    address: Node
    guard: Guard  # holds whenever it is needed
    needed: Node  # set exactly when it is
    data: Node  # a store's operand; for a load, a link that stands for what the bank gives
    serial: int
    value: Node | None = None  # what a load's users get, earlier stores included
    bypassed: list[Request] = field(default_factory=list["Request"])  # the stores that `value` includes
    is_fence: bool = False  # whether it is a store that no other request to its bank may pass

    @property
    def writes(self) -> bool:
        return self.access.writes

    @cached_property
    def _displacement(self) -> tuple[Node, int, int]:
        """A base and an offset whose sum has the same low bits as the address, and how many bits."""
        node, offset, bits = self.address, 0, self.address.width
        while True:
            if node.kind is Kind.WRAP:
                bits = min(bits, node.parameter[0])
            elif node.kind is Kind.ADD and node.operands[1].constant is not None:
                offset += node.operands[1].parameter
            else:
                return node, offset, bits
            node = node.operands[0]

    def is_apart_from(self, other: Request) -> bool:
        """Whether the addresses differ by a constant, even where they wrap round."""
        (base, offset, bits), (other_base, other_offset, other_bits) = self._displacement, other._displacement
        wrapped_gap = base is other_base and (offset - other_offset) % (1 << min(bits, other_bits))
        return bool(wrapped_gap) or are_apart(self.access.indices, other.access.indices)

    def repeats(self, other: Request) -> bool:
        """Lanes that rotate over the banks stay apart: joined, they would not exclude the others."""
        alike = self.address is other.address and self.writes == other.writes
        return alike and not self.guard.switches_from(other.guard)

    def happens_under(self, guard: Guard) -> bool:
        return guard.implies(self.guard) and self.needed is self.guard.bit(self.needed.graph)

    def absorb(self, other: Request) -> None:
        if not self.happens_under(other.guard):
            self.needed = other.needed if other.happens_under(self.guard) else self.needed | other.needed
        self.sites |= other.sites
        self.guard = self.guard.common([other.guard])


@dataclass(eq=False)
class PortUse:
    """One use of a port in each iteration, by whichever of `requests` is needed."""

    bank: Bank
    requests: list[Request]
    after: list[PortUse] = field(default_factory=list["PortUse"])  # those it must follow within the iteration

    @property
    def writes(self) -> bool:
        return self.requests[0].writes

    @cached_property
    def sites(self) -> list[Site]:
        return list(dict.fromkeys(site for request in self.requests for site in request.sites))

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
