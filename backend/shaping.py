"""The passes that shape loops. They need to know how long ops take, which only the backend does."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..hardware import arithmetic
from ..hardware.graph import Graph, Node, reachable
from ..hardware.scheduling import timing
from ..hardware.scheduling.schedule import timing_of
from ..ir.dialects import arith
from ..passes.analysis.views import access_of
from ..passes.loops.ordering import order_loops
from ..passes.loops.pace import Cycles
from ..passes.normalise.check import normal_function
from ..passes.parallelise.interleaving import interleave_reductions
from ..passes.parallelise.lanes import choose_lanes
from ..passes.rewriting.emit import constant_of, functions_in
from .lowering.dataflow import span_of

_LOAD_CYCLES = 2


def cycles_at(clock: float) -> Cycles:
    period, known = 1000 / clock, dict[object, float]()
    budget = period - timing.REGISTER

    def measure(op: Operation) -> float:
        graph = Graph()
        operands = [
            arithmetic.lower(source, (), graph)[0]
            if isinstance(source := value.owner, arith.ConstantOp)
            else graph.input(f"operand{at}", span_of(value.type))
            for at, value in enumerate(op.operands)
        ]
        ready: dict[Node, float] = {}
        for node in reachable(results := arithmetic.lower(op, operands, graph)):
            own = timing_of(node, period)
            took = (
                own.latency + (own.tail + own.delay - budget) / budget if own.latency else own.delay / budget
            )
            ready[node] = max((ready[operand] for operand in node.operands), default=0) + max(
                took, own.latency
            )
        return max(ready[result] for result in results)

    def cycles(op: Operation) -> float:
        if not op.name.startswith(("arith.", "math.")):
            return _LOAD_CYCLES if access_of(op) else 0
        key = (
            op.name,
            *op.properties.values(),
            *op.result_types,
            *(constant_of(v) or v.type for v in op.operands),
        )
        if key not in known:
            known[key] = measure(op)
        return known[key]

    return cycles


@dataclass(frozen=True)
class OrderLoops(ModulePass):
    """Distributes, interchanges and skews loops, so that pipelines are long and recurrences far apart."""

    name = "order-loops"

    factor: int = 1
    clock: int | float = 100

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        order_loops(normal_function(op, self), self.factor, cycles_at(self.clock))


@dataclass(frozen=True)
class ChooseLanes(ModulePass):
    """Finds the independent loops and the reductions, and gives the best of them `unparallelize.factor`."""

    name = "choose-lanes"

    factor: int = 1
    clock: int | float = 100

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        choose_lanes(normal_function(op, self), self.factor, cycles_at(self.clock))


@dataclass(frozen=True)
class InterleaveReductions(ModulePass):
    """A reduction that is slower than a cycle, and may be reordered, becomes several that take turns."""

    name = "interleave-reductions"

    clock: int | float = 100

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_in(op):
            interleave_reductions(function, cycles_at(self.clock))
