"""Refuses, before it starts, a run that its constant loop bounds already put past the limit."""

from __future__ import annotations

from math import prod

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ...ir.dialects import scf
from ...ir.functions import call_order, functions
from ...passes.analysis.queries import counters_of
from ...passes.analysis.tracing import NotAffine, bounds_of, is_counter
from .runtime import StepLimitError


def check_length(module: ModuleOp, function: FuncOp, limit: int) -> None:
    known, totals = functions(module), dict[FuncOp, int]()

    def inside(op: Operation) -> list[Operation]:
        return list(op.regions[0].blocks[0].ops)

    def least(op: Operation) -> int:
        """The iterations that `op` is sure to run."""
        if isinstance(op, CallOp):
            return totals[known[op.callee.string_value()]]
        trips = _trips(op)
        return trips and trips * (1 + sum(map(least, inside(op))))

    for callee in call_order(module, function):
        totals[callee] = sum(map(least, inside(callee)))
    if totals[function] > limit:
        advice = "make its bounds smaller, or see --max-steps"
        raise StepLimitError.of(max(inside(function), key=least), limit, advice)


def _trips(op: Operation) -> int:
    """0 for what is no loop, or has a trip count that varies."""
    counters = (
        op.body.block.args if isinstance(op, scf.ParallelOp) else [*filter(is_counter, counters_of(op))]
    )
    try:
        ranges = [bounds_of(counter) for counter in counters]
    except NotAffine:
        return 0
    return (
        prod(each.trips or 0 for each in ranges) if ranges and all(x.step.offset > 0 for x in ranges) else 0
    )
