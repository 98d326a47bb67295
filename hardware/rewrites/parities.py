"""Logic that is linear over GF(2): each bit is the parity of some bits further back, or its inverse.

Steps of a checksum or of a feedback shift register become one tree of exclusive ors for each bit. Where each
bit is one other bit, as in a rotation or in the or of disjoint fields, only wires are left.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from operator import or_

from ...targets.family import Fabric
from ..graph import MEANING, Graph, Kind, Node, Span, parity_luts, wrapped
from ..scheduling import timing
from .editing import Editor

# A form is a set of bits whose parity it stands for. Its bit 0 is the constant 1.
Forms = Sequence[int]  # of a node's bits, from the lowest

_WIRING = (Kind.SHIFT, Kind.WRAP, Kind.CAT)
_MOST_BITS = 1 << 14  # that forms are made of; each form takes so many bits to store
_WIDEST = 1 << 10
_GATES_IN_A_LUT = 2  # as synthesis packs them


def flatten(graph: Graph, fabric: Fabric, urgent: Collection[Node] = ()) -> int:
    """Flattens what then takes less time and no more area; the `urgent` nodes, whatever their area."""
    editor = Editor(graph)
    if not any(node.kind in (Kind.XOR, Kind.OR) and node.width > 1 for node in editor.nodes):
        return 0
    network = _Network(editor.nodes, fabric)

    def rule(node: Node) -> Node | None:
        if not network.delays.get(node) or not network.is_data(node):
            return None
        forms = network.forms(node)
        weights = [(form >> 1).bit_count() for form in forms]
        if max(weights) <= 1:
            return None if node.kind in _WIRING else network.wired(forms)
        if all(user in network.delays for user in editor.users[node]):
            return None
        if (
            timing.parity_delay(max(weights), fabric.family) + fabric.family.delays.gate
            >= network.delays[node]
        ):
            return None
        is_smaller = _GATES_IN_A_LUT * sum(map(parity_luts, weights)) <= network.gates(node)
        return network.built(forms) if is_smaller or node in urgent else None

    return editor.replace(rule)


class _Network:
    """The linear nodes of a graph, which are the keys of `delays`. The bits of all others are unknowns."""

    def __init__(self, nodes: Sequence[Node], fabric: Fabric) -> None:
        self._fabric, self._graph = fabric, nodes[0].graph
        self._forms: dict[Node, Forms] = {}
        self._unknowns: list[tuple[Node, int]] = [(self._graph.node(1), 0)]
        self._operands = {node: node.operands for node in nodes}
        self._own_gates: dict[Node, int] = {}
        self.delays: dict[Node, float] = {}  # from the unknowns
        for node in _near_gates(nodes):
            if len(self._unknowns) < _MOST_BITS and (forms := self._linear(node)):
                self._forms[node] = forms
                before = max(self.delays.get(operand, 0) for operand in node.operands)
                self.delays[node] = before + timing.delay(node, fabric.family)
                passed = {0, 1, *(form | 1 for operand in node.operands for form in self.forms(operand))}
                self._own_gates[node] = sum(form | 1 not in passed for form in forms)

    def forms(self, node: Node, width: int | None = None) -> Forms:
        if node not in self._forms:
            if node.kind is Kind.CONST:
                self._forms[node] = [node.parameter >> at & 1 for at in range(node.width)]
            else:
                self._forms[node] = [1 << len(self._unknowns) + at for at in range(node.width)]
                self._unknowns += [(node, at) for at in range(node.width)]
        forms, width = self._forms[node], node.width if width is None else width
        return [*forms[:width], *[forms[-1] * node.span.signed] * (width - len(forms))]

    def is_data(self, node: Node) -> bool:
        """A single bit may steer the pipeline, and then must start at 0, as only single bits do."""
        read = [self._unknowns[at][0] for at in _members(self.forms(node)[0])]
        return node.width > 1 or (bool(read) and all(source.width > 1 for source in read))

    def gates(self, node: Node) -> int:
        """How many of two inputs it takes as it is written."""
        cone, pending = {node}, [node]
        while pending:
            pending += (fresh := {x for x in self._operands[pending.pop()] if x in self.delays} - cone)
            cone |= fresh
        return sum(map(self._own_gates.__getitem__, cone))

    def _linear(self, node: Node) -> Forms | None:
        width, kind, by = node.width, node.kind, node.parameter
        if kind is Kind.SHIFT:
            return ([0] * by + [*self.forms(node.operands[0], width + max(-by, 0))])[max(-by, 0) :][:width]
        if kind is Kind.WRAP:
            return self.forms(node.operands[0], width)
        if kind is Kind.CAT:
            return [*self.forms(node.operands[1], by), *self.forms(node.operands[0], width)][:width]
        if kind in (Kind.XOR, Kind.AND, Kind.OR, Kind.ADD, Kind.MUX):
            *select, a, b = (self.forms(operand, width) for operand in node.operands)
            forms = [_bit(kind, x, y, select[0][0] if select else 0) for x, y in zip(a, b, strict=True)]
            if None not in forms:
                return [form or 0 for form in forms]
        return self._of_one_bit(node)

    def _of_one_bit(self, node: Node) -> Forms | None:
        """Any function of a single form is linear in it."""
        operands = [self.forms(operand) for operand in node.operands]
        varying = {form & ~1 for forms in operands for form in forms} - {0}
        if len(varying) > 1 or node.kind is Kind.SHL:
            return None

        def value(bit: int) -> int:
            words = (_number([(form > 1) & bit ^ form & 1 for form in forms]) for forms in operands)
            given = (
                wrapped(word, x.width, x.span.signed) for word, x in zip(words, node.operands, strict=True)
            )
            return MEANING[node.kind](node.parameter, *given)

        clear, changed, form = value(0), value(0) ^ value(1), min(varying, default=0)
        return [form * (changed >> at & 1) ^ clear >> at & 1 for at in range(node.width)]

    def wired(self, forms: Forms) -> Node:
        """Of forms that have one unknown at most."""
        bits = [self._unknowns[form.bit_length() - 1] if form > 1 else None for form in forms]
        return _gathered(self._graph, bits) ^ _number([form & 1 for form in forms])

    def built(self, forms: Forms) -> Node:
        """Unknowns that are always met together, as a checksum's and its data's are, are joined first."""
        together: dict[int, list[int]] = {}
        for at in _members(reduce(or_, forms)):
            together.setdefault(_number([form >> at & 1 for form in forms]), []).append(at)
        shared = {column: ats for column, ats in together.items() if len(ats) > 1 and column.bit_count() > 1}
        columns = {
            self._unknowns[at]: column
            for column, ats in together.items()
            if column not in shared
            for at in ats
        }
        if shared:
            each = {self._unknowns[at]: 1 << row for row, ats in enumerate(shared.values()) for at in ats}
            joined = self._product(each)
            columns |= {(joined, row): column for row, column in enumerate(shared)}
        return self._product(columns) ^ _number([form & 1 for form in forms])

    def _product(self, columns: dict[tuple[Node, int], int]) -> Node:
        """The exclusive or of the columns whose bits are set, in parts that each fit a cycle."""
        bits = sorted(columns, key=lambda bit: (bit[0].serial, bit[1]))
        width = max(columns.values()).bit_length()
        rows = tuple(_number([columns[bit] >> at & 1 for bit in bits]) for at in range(width))
        weight = max(row.bit_count() for row in rows)
        room = self._fabric.budget * (1 - timing.MARGIN)
        if parity_luts(weight) > 1 and timing.parity_delay(weight, self._fabric.family) > room:
            halves = bits[: len(bits) // 2], bits[len(bits) // 2 :]
            low, high = (self._product({bit: columns[bit] for bit in half}) for half in halves)
            return low ^ high
        return self._graph.pure(Kind.PARITY, (_gathered(self._graph, bits),), Span.bits(width), rows)


def _near_gates(nodes: Sequence[Node]) -> Iterator[Node]:
    """The nodes that may be linear, and that a wide gate reads or is read by."""
    gates = {node for node in nodes if node.kind in (Kind.XOR, Kind.OR) and node.width > 1}
    plain = [node for node in nodes if node.kind in MEANING and node.operands and node.width <= _WIDEST]
    before, after = set(gates), set(gates)
    for node in reversed(plain):
        before.update(node.operands if node in before else ())
    for node in plain:
        if not after.isdisjoint(node.operands):
            after.add(node)
        if node in before or node in after:
            yield node


def _bit(kind: Kind, a: int, b: int, select: int) -> int | None:
    if kind is Kind.XOR:
        return a ^ b
    if kind is Kind.MUX:
        return b ^ select * (a ^ b) if a ^ b <= 1 else None
    if min(a, b) == 0:
        return 0 if kind is Kind.AND else a | b
    if kind is Kind.ADD or (min(a, b) > 1 and a != b):
        return None
    return max(a, b) if kind is Kind.AND else min(a, b)


def _members(form: int) -> Iterator[int]:
    form &= ~1
    while form:
        yield (form & -form).bit_length() - 1
        form &= form - 1


def _number(bits: Sequence[int]) -> int:
    return sum(bit << at for at, bit in enumerate(bits))


def _gathered(graph: Graph, bits: Sequence[tuple[Node, int] | None]) -> Node:
    """An unsigned word of the given bits of nodes, from the lowest. None stands for 0."""
    runs: list[tuple[Node | None, int, int]] = []
    for node, at in (bit or (None, 0) for bit in bits):
        if runs and runs[-1][0] is node and (node is None or runs[-1][2] == at):
            runs[-1] = node, runs[-1][1], runs[-1][2] + 1
        else:
            runs.append((node, at, at + 1))
    word = graph.node(0)
    for node, start, end in reversed(runs):
        word = word.append(0 if node is None else node[start:end], end - start)
    return word
