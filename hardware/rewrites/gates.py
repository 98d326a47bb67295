"""Bitwise gates and multiplexers with few inputs between them, joined into the one LUT that they become."""

from __future__ import annotations

from collections.abc import Collection

from ..graph import LUT_INPUTS, Formula, Graph, Kind, Node, gate
from .editing import Editor, uncut

_GATES = (Kind.AND, Kind.OR, Kind.XOR, Kind.MUX, Kind.GATES)


def join_gates(graph: Graph, among: Collection[Node]) -> int:
    editor = Editor(graph)

    def rule(root: Node) -> Node | None:
        if root not in among or root.kind not in _GATES or root.width == 1:
            return None
        opened = {root}
        inputs = dict.fromkeys(root.operands)
        pending = list(inputs)
        for node in pending:  # which grows
            opens = (node.kind in _GATES and node.width > 1) or uncut(node, root.width) is not None
            wider = {other: None for other in (*inputs, *node.operands) if other is not node}
            if (
                opens
                and editor.is_private(node)
                and sum(x.kind is not Kind.CONST for x in wider) <= LUT_INPUTS
            ):
                pending += [operand for operand in node.operands if operand not in inputs]
                inputs = wider
                opened.add(node)
        if sum(node.kind in _GATES for node in opened) < 2:
            return None
        places: dict[Node, int] = {}

        def formula(node: Node) -> Formula:
            if node not in opened:
                return places.setdefault(node, len(places))
            parts = [*map(formula, node.operands)]
            if node.kind is Kind.GATES:
                return _substituted(node.parameter, parts)
            return parts[0] if node.kind is Kind.WRAP else (node.kind, *parts)

        return gate(formula(root), *places)

    return editor.replace(rule)


def _substituted(formula: Formula, parts: list[Formula]) -> Formula:
    if isinstance(formula, int):
        return parts[formula]
    return (formula[0], *(_substituted(part, parts) for part in formula[1:]))
