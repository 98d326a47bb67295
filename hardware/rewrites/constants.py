"""Products with constants as networks of shifts and adders, which all the sums of a graph share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from math import prod
from typing import NamedTuple

from ...ir.spans import linear_span, wrapped
from ...targets.family import Family, LogicKind
from ..arithmetic.bits import add, fit, subtract
from ..arithmetic.subexpressions import shared
from ..graph import Graph, Kind, Node, Unit, reachable
from .editing import Editor
from .weighted import Finder, WeightedSum

_LEAST_GAIN = 24  # LUTs; less is not worth disturbing address arithmetic for


def share_products(graph: Graph, family: Family, interval: int, kept: Collection[Node] = ()) -> int:
    """Replaces the groups of sums that then take less area, given that `interval` calls can share a unit.

    The `kept` calls stay.
    """
    editor = Editor(graph)
    groups = Finder(editor, kept).groups()
    calls = Counter(node.parameter for node in editor.nodes if node.kind is Kind.CALL)
    inside = {node for group in groups for each in group for node in each.inside}
    gone = Counter(node.parameter for node in inside if node.kind is Kind.CALL)
    freed = {unit: -(-calls[unit] // interval) + (n - calls[unit]) // interval for unit, n in gone.items()}
    worth = {unit: freed[unit] * _area(reachable([unit.result]), family, {}) / n for unit, n in gone.items()}

    networks: dict[Node, _Network] = {}
    latest: dict[Node, Node] = {}  # what has replaced each root so far
    for group in groups:
        old = _area({node for each in group for node in each.inside}, family, worth)
        if old > _LEAST_GAIN and _trial_area(group, family) + _LEAST_GAIN < old:
            networks |= dict.fromkeys((each.root for each in group), _Network(group, latest))

    def rule(root: Node) -> Node | None:
        if root not in networks:
            return None
        latest[root] = networks[root].total(root).wrap(root.width, root.span.signed).within(*root.span)
        return latest[root]

    return editor.replace(rule) if networks else 0


def _area(nodes: Iterable[Node], family: Family, worth: Mapping[Unit, float]) -> float:
    """In LUTs, of adders and multipliers. A DSP block counts as half the logic of its product."""
    area = 0.0
    for node in nodes:
        if node.kind in (Kind.ADD, Kind.SUB):
            passed = max(x.parameter if x.kind is Kind.SHIFT else 0 for x in node.operands)
            area += (node.width - max(passed, 0)) * family.prices[LogicKind.ADDER][0]
        elif node.kind is Kind.MUL:
            area += prod(family.dsp) / 2
        elif node.kind is Kind.CALL:
            area += worth[node.parameter]
    return area


def _trial_area(group: Sequence[WeightedSum], family: Family) -> float:
    """Of the network, built apart from the graph."""
    graph = Graph()
    operands = (node for each in group for node in (*each.weights, *each.others))
    inputs = {node: graph.input(str(node.serial), node.span) for node in operands}
    network = _Network(group, inputs)
    return _area(reachable([network.total(each.root) for each in group]), family, {})


class _Term(NamedTuple):
    """`node << shift`, or minus that. Before any cut, `node` is the sum of the inputs with `weights`."""

    depth: int
    node: Node
    weights: Mapping[Node, int]
    shift: int = 0
    negative: bool = False


class _Network:
    """Builds a group's sums one by one, from the nodes that `latest` then has in place of their operands."""

    def __init__(self, group: Sequence[WeightedSum], latest: Mapping[Node, Node]) -> None:
        self._latest, self._width = latest, max(each.root.width for each in group)
        self._bases = sorted({base for each in group for base in each.weights}, key=lambda base: base.serial)
        numbers = {base: at for at, base in enumerate(self._bases)}
        weights = (
            tuple((numbers[base], _least(by, each.root.width)) for base, by in each.weights.items())
            for each in group
        )
        self._pairs, rows = shared(tuple(base.width for base in self._bases), tuple(weights))
        self._sums = {each.root: (each, row) for each, row in zip(group, rows, strict=True)}
        self._values: dict[int, _Term] = {}

    def total(self, root: Node) -> Node:
        """Other terms are added last, since one of them may be what a recurrence waits for."""
        weighted, row = self._sums[root]
        terms = [self._value(value)._replace(shift=shift, negative=sign) for value, shift, sign in row]
        graph = self._input(next(iter(weighted.weights))).node.graph
        others = [(self._input(node).node * abs(by), by < 0) for node, by in weighted.others.items()]
        plus, minus = (graph.sum(node for node, sign in others if sign == side) for side in (False, True))
        rest = subtract(plus, minus)
        if not terms:
            return rest
        whole = self._tree(terms)
        return (subtract if whole.negative else add)(fit(rest, root.width), whole.node << whole.shift)

    def _input(self, node: Node) -> _Term:
        return _Term(0, self._latest.get(node, node), {node: 1})

    def _value(self, number: int) -> _Term:
        if number < len(self._bases):
            return self._input(self._bases[number])
        if number not in self._values:
            low, high, shift, negative = self._pairs[number - len(self._bases)]
            moved = self._value(high)._replace(shift=shift, negative=negative)
            self._values[number] = self._joined(self._value(low), moved)
        return self._values[number]

    def _tree(self, terms: Sequence[_Term]) -> _Term:
        """Always joins the earliest, and of those the least: their sum is the narrowest."""
        serials = count()

        def entry(term: _Term) -> tuple[int, int, int, _Term]:
            return term.depth, term.shift + term.node.width, next(serials), term

        heap, positive = [*map(entry, terms)], sum(not term.negative for term in terms)
        heapify(heap)
        while len(heap) > 1:
            pair = sorted((heappop(heap)[-1], heappop(heap)[-1]), key=lambda x: (x.shift, x.negative))
            positive -= sum(not term.negative for term in pair)
            # Low bits go round the adder only if they keep their sign; but one term should stay positive.
            joined = self._joined(*(pair if positive else sorted(pair, key=lambda x: x.negative)))
            positive += not joined.negative
            heappush(heap, entry(joined))
        return heap[0][-1]

    def _joined(self, first: _Term, second: _Term) -> _Term:
        """Their sum, with the sign of the first."""
        shift, subtracts = min(first.shift, second.shift), first.negative != second.negative
        left, right = first.shift - shift, second.shift - shift
        weights = {base: by << left for base, by in first.weights.items()}
        for base, by in second.weights.items():
            weights[base] = weights.get(base, 0) + ((-by if subtracts else by) << right)
        span = linear_span(0, ((base.span, by) for base, by in weights.items()))
        # Low bits go round the adder. Synthesis then keeps it, and builds no larger one of three inputs.
        high = (subtract if subtracts else add)((first.node << left) >> right, second.node)
        node = high.append(first.node, right)
        if span.width > self._width or max(first.node.width, second.node.width) >= self._width:
            node = fit(node, self._width)
        elif span.width < node.width:
            node = node.within(*span)
        return _Term(max(first.depth, second.depth) + 1, node, weights, shift, first.negative)


def _least(weight: int, width: int) -> int:
    """A weight with the same low `width` bits and no more of them."""
    return weight if abs(weight) < 1 << width else wrapped(weight, width, True)
