"""The cost model."""

from __future__ import annotations

from functools import cache

from xdsl.ir import Operation

from ..ir.dialects import arith
from ..ir.types import is_array
from ..targets.family import Fabric
from . import arithmetic
from .graph import Graph, Node, reachable
from .scheduling.schedule import timing_of

_LOAD_CYCLES = 2


class CostModel:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric, self.ports = fabric, fabric.family.rams.ports
        self._known: dict[object, float] = {}

    def cycles(self, op: Operation) -> float:
        """The cycles, or the part of one, from an op's operands to its results."""
        if not op.name.startswith(("arith.", "math.")):
            return _LOAD_CYCLES if any(is_array(value.type) for value in op.operands) else 0
        constants = (v.owner.value if isinstance(v.owner, arith.ConstantOp) else v.type for v in op.operands)
        key = (op.name, *op.properties.values(), *op.result_types, *constants)
        if key not in self._known:
            self._known[key] = self._measure(op)
        return self._known[key]

    def _measure(self, op: Operation) -> float:
        graph, budget = Graph(self.fabric.family.limb), self.fabric.budget
        operands = [
            arithmetic.lower(source, (), graph)[0]
            if isinstance(source := value.owner, arith.ConstantOp)
            else graph.input(f"operand{at}", arithmetic.span_of(value.type))
            for at, value in enumerate(op.operands)
        ]
        ready: dict[Node, float] = {}
        for node in reachable(results := arithmetic.lower(op, operands, graph)):
            own = timing_of(node, self.fabric)
            took = (
                own.latency + (own.arrival + own.delay - budget) / budget
                if own.latency
                else own.delay / budget
            )
            ready[node] = max((ready[operand] for operand in node.operands), default=0) + max(
                took, own.latency
            )
        return max(ready[result] for result in results)


cost_model = cache(CostModel)
