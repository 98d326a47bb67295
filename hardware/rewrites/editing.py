"""Replacing the nodes of a graph in place, so that its loads, stores and links stay the nodes they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

from ..graph import MEANING, Graph, Kind, Node, reachable

Operands = Mapping[Node, tuple[Node, ...]]


class Editor:
    """One pass over the live nodes of a graph. `nodes` has each after its operands, links apart."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.users: dict[Node, list[Node]] = defaultdict(list)
        live = reachable(graph.effects)
        for node in live:
            for operand in dict.fromkeys(node.operands):
                self.users[operand].append(node)
        self.nodes = _in_order(live)

    def replace(self, rule: Callable[[Node], Node | None]) -> int:
        """Gives the users of each node what `rule` builds for it, if anything, and counts those nodes.

        The new node need only agree with the old one in as many bits as that has. When `rule` sees a node,
        its operands have been replaced already.
        """
        # Only nodes that have been seen may be reused: a later one could be a user of the node in hand.
        self.graph.forget()
        replaced: dict[Node, Node] = {}
        for node in self.nodes:
            node.operands = tuple(replaced.get(operand, operand) for operand in node.operands)
            if (node.kind in MEANING or node.kind is Kind.CALL) and node.operands:
                if (built := rule(node)) is None:
                    self.graph.remember(node)
                    continue
                new = replaced[node] = built.wrap(node.width, node.span.signed).within(*node.span)
                self.users[new] += self.users[node]
                if new.kind is not Kind.CONST:
                    new.named(node.name)
        for link in (node for node in self.nodes if node.kind is Kind.LINK):
            link.operands = tuple(replaced.get(operand, operand) for operand in link.operands)
        return len(replaced)

    def is_private(self, node: Node) -> bool:
        """Whether at most one node reads it."""
        return len(self.users[node]) <= 1


def uncut(node: Node, width: int) -> Node | None:
    """The operand of a cut that keeps at least `width` bits."""
    return node.operands[0] if node.kind is Kind.WRAP and node.parameter[0] >= width else None


def saved(graph: Graph) -> Operands:
    return {node: node.operands for node in reachable(graph.effects)}


def restore(state: Operands) -> None:
    for node, operands in state.items():
        node.operands = operands


def _in_order(live: list[Node]) -> list[Node]:
    done: dict[Node, None] = {}
    for root in live:
        stack = [root]
        while stack:
            operands = () if stack[-1].kind is Kind.LINK else stack[-1].operands
            if missing := [operand for operand in operands if operand not in done]:
                stack += missing
            else:
                done[stack.pop()] = None
    return list(done)
