"""Names for a schedule's signals: the source value, then the stage, as in `sum_l9_s3` and `C_we1_s7`."""

from __future__ import annotations

from collections import deque

from ...hardware.graph import Kind, Node
from ...hardware.names import Names, identifier
from ...hardware.scheduling.problem import Schedule

# What the operands of each kind of node are, to the bank, the register or the channel that it uses.
_ROLES = {
    Kind.LOAD: ("addr",),
    Kind.STORE: ("addr", "wdata", "we"),
    Kind.WRITE: ("we", "wdata"),
    Kind.POP: ("pop",),
    Kind.PUSH: ("push", "item"),
}
_LONGEST = 40  # leaves room for the rest of a name


class Naming:
    """Most values that have no name in the source are named after the nearest one that they feed.

    Some bits of a named value are named after that, as in `a_shr8_low4`.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, sources = schedule, schedule.problem.sources
        wanted: dict[Node, str] = {}
        for node in schedule.nodes:
            if name := _own(node):
                wanted[node] = name
            elif node.kind in (Kind.WRAP, Kind.SHIFT) and (whole := wanted.get(sources[node][0][0])):
                wanted[node] = _short(f"{whole}_{_operation(node)}")
        queue = deque(wanted.items())
        while queue:
            node, stem = queue.popleft()
            for at, (source, _) in enumerate(sources[node]):
                if source not in wanted and source.kind is not Kind.CONST:
                    fed = _role(node, _ROLES[node.kind][at]) if node.kind in _ROLES else stem
                    direct = node.kind in (*_ROLES, Kind.OUTPUT)
                    wanted[source] = fed if direct else f"{fed}_{_operation(source)}"
                    queue.append((source, fed))
        names = Names()
        self._stems = {node: names.take(wanted[node]) for node in schedule.nodes if _is_value(node)}

    def value(self, node: Node, stage: int) -> str:
        return f"{self._stems[node]}_s{stage}"

    def operands(self, node: Node) -> list[str]:
        """Of a node that uses a unit, a bank or a register."""
        if node.kind is Kind.CALL:
            stage = self._schedule.stages[node]
            return [f"{self._stems[node]}_{each.parameter}_s{stage}" for each in node.parameter.inputs]
        return [self._pin(node, role, self._schedule.stages[node]) for role in _ROLES[node.kind]]

    def result(self, node: Node) -> str:
        """Of a load or a call."""
        stage = self._schedule.ready(node)
        return self._pin(node, "rdata", stage) if node.kind is Kind.LOAD else self.value(node, stage)

    def _pin(self, node: Node, role: str, stage: int) -> str:
        return f"{_role(node, role)}{self._schedule.slots.get(node, '')}_s{stage}"


def _own(node: Node) -> str:
    if node.kind is Kind.OUTPUT:
        return node.parameter
    if node.name:
        return "" if node.kind is Kind.CONST else _short(node.name)
    if node.kind in (*_ROLES, Kind.READ):
        return _short(node.parameter.name) + "_rdata" * (node.kind is Kind.LOAD)
    return ""


def _role(node: Node, role: str) -> str:
    return f"{_short(node.parameter.name)}_{role}"


def _operation(node: Node) -> str:
    if node.kind is Kind.TABLE:
        return "lookup"
    if node.kind is Kind.WRAP:
        return f"low{node.width}"
    if node.kind is Kind.SHIFT:
        return f"{'shl' if node.parameter > 0 else 'shr'}{abs(node.parameter)}"
    return node.parameter.name.partition("_")[0] if node.kind is Kind.CALL else node.kind.name.lower()


def _is_value(node: Node) -> bool:
    return node.kind not in (Kind.CONST, Kind.STORE, Kind.PUSH, Kind.WRITE, Kind.OUTPUT)


def _short(name: str) -> str:
    """The end is kept, as it has the source line or the bank's index."""
    name = identifier(name)
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 12]}_{name[-11:]}"
