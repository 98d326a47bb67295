"""Finding the sums of products with constants in a graph."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ..arithmetic.products import Multiplier
from ..components import closure
from ..graph import Kind, Node, Span
from .editing import Editor


class _Multiple(NamedTuple):
    """A node is `weight` times `base`; if not exactly, then in as many bits as it has."""

    base: Node
    weight: int
    is_exact: bool = True


@dataclass(eq=False)
class WeightedSum:
    """In as many bits as it has, `root` is the sum of `weights` and `others`."""

    root: Node
    weights: dict[Node, int] = field(default_factory=dict[Node, int])  # of the values that are multiplied
    others: dict[Node, int] = field(default_factory=dict[Node, int])  # of the rest
    inside: list[Node] = field(default_factory=list[Node])  # the nodes that it is made of now


def _parts(node: Node) -> list[tuple[Node, int]]:
    """What a node is exactly the weighted sum of, if anything."""
    match node.kind:
        case Kind.ADD | Kind.SUB:
            return [(node.operands[0], 1), (node.operands[1], -1 if node.kind is Kind.SUB else 1)]
        case Kind.CAT:
            return [(node.operands[0], 1 << node.parameter), (node.operands[1], 1)]
        case Kind.SHIFT if node.parameter > 0:
            return [(node.operands[0], 1 << node.parameter)]
        case _:
            return []


class Finder:
    """The calls among the `kept` nodes do not count as products with constants."""

    def __init__(self, editor: Editor, kept: Collection[Node]) -> None:
        self._editor, self._kept = editor, kept
        self._multiples: dict[Node, _Multiple] = {}
        self._holders: set[Node] = set()  # the products, and the sums that have one
        for node in editor.nodes:
            if multiple := self._multiple(node):
                self._multiples[node] = multiple
            inner = node.operands if _parts(node) or node.kind is Kind.WRAP else ()
            if (multiple and node.kind not in (Kind.SHIFT, Kind.WRAP)) or any(map(self._opens, inner)):
                self._holders.add(node)
        self._bases = {each.base for node, each in self._multiples.items() if node in self._holders}

    def groups(self) -> list[list[WeightedSum]]:
        """The largest sums, with those together that multiply some of the same values."""
        needed = {*self._editor.graph.effects}
        needed.update(x for node in self._editor.nodes if node.kind is Kind.LINK for x in node.operands)
        sums: list[WeightedSum] = []
        for node in (node for node in reversed(self._editor.nodes) if node in needed):
            if node in self._holders and (found := self._expanded(node)).weights:
                sums.append(found)
                needed.update(found.weights, found.others)
            else:
                needed.update(node.operands)
        users: dict[Node, list[WeightedSum]] = {}
        for each in reversed(sums):
            for base in each.weights:
                users.setdefault(base, []).append(each)
        groups, unseen = list[list[WeightedSum]](), users.copy()
        for base in users:
            if first := unseen.pop(base, None):
                groups.append(closure(first, lambda s: [x for b in s.weights for x in unseen.pop(b, ())]))
        return groups

    def _opens(self, node: Node) -> bool:
        """Whether a sum reaches through it. Sums that others use too are kept, unlike products."""
        return node in self._holders and (node in self._multiples or self._editor.is_private(node))

    def _made_of(self, multiple: Node) -> list[Node]:
        base = self._multiples[multiple].base
        return closure(
            [multiple], lambda x: [y for y in x.operands if y in self._multiples and y is not base]
        )

    def _multiple(self, node: Node) -> _Multiple | None:
        if node.kind is Kind.CALL and isinstance(node.parameter, Multiplier) and node not in self._kept:
            base, weight = sorted(node.operands, key=lambda x: x.kind is Kind.CONST)
            return _cut(node, base, weight.parameter) if weight.kind is Kind.CONST else None
        if node.kind is Kind.WRAP and (whole := self._multiples.get(node.operands[0])):
            is_known = whole.is_exact or node.operands[0].width >= node.width
            return _cut(node, whole.base, whole.weight) if is_known else None
        bases, weight = set[Node](), 0
        for part, factor in _parts(node):
            if part.constant != 0:
                inner = self._multiples.get(part)
                inner = inner if inner and inner.is_exact else _Multiple(part, 1)
                bases.add(inner.base)
                weight += inner.weight * factor
        return _Multiple(bases.pop(), weight) if len(bases) == 1 else None

    def _expanded(self, root: Node) -> WeightedSum:
        found, pending = WeightedSum(root), [(root, 1)]
        while pending:
            node, factor = pending.pop()
            is_wide = (factor << node.width) % (1 << root.width) == 0  # its lost bits do not show in the root
            multiple, opens = self._multiples.get(node), node is root or self._opens(node)
            if opens and multiple and (multiple.is_exact or is_wide):
                found.weights[multiple.base] = found.weights.get(multiple.base, 0) + multiple.weight * factor
                found.inside += self._made_of(node)
            elif opens and not multiple and (node.kind is not Kind.WRAP or is_wide):
                pending += [(part, by * factor) for part, by in _parts(node) or [(node.operands[0], 1)]]
                found.inside.append(node)
            else:
                found.others[node] = found.others.get(node, 0) + factor
        for node in list(found.others):  # Those with a weight that is a power of two can be paired too.
            base, weight, is_exact = self._multiples.get(node, _Multiple(node, 1))
            if is_exact and base in self._bases:
                found.weights[base] = found.weights.get(base, 0) + weight * found.others.pop(node)
        return found


def _cut(node: Node, base: Node, weight: int) -> _Multiple:
    whole = Span.of(base.span.low * weight, base.span.high * weight)
    return _Multiple(base, weight, Span.bits(node.width, node.span.signed).holds(whole))
