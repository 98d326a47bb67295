"""Refuses, before it starts, a run that its constant loop bounds already put past the limit."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineMap
from xdsl.utils.hints import isa

from ...ir.dialects import affine, arith, scf
from ...ir.functions import call_order, functions
from .runtime import StepLimitError, length


def check_length(module: ModuleOp, function: FuncOp, limit: int) -> None:
    known, totals = functions(module), dict[FuncOp, int]()

    def inside(op: Operation) -> Sequence[Operation]:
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
        raise StepLimitError.of(
            max(inside(function), key=least), limit, "make its bounds smaller, or see --max-steps"
        )


def _trips(op: Operation) -> int:
    """0 for what is no loop, or has a bound that is not constant."""
    match op:
        case affine.ForOp():
            ranges = [(op.lowerBoundMap.data, op.upperBoundMap.data, op.step.value.data)]
        case affine.ParallelOp():
            ranges = zip(op.lower_bounds(), op.upper_bounds(), op.step_sizes, strict=True)
        case scf.ForOp() if not op.is_unsigned:
            ranges = [(op.lb, op.ub, op.step)]
        case scf.ParallelOp():
            ranges = zip(op.lowerBound, op.upperBound, op.step, strict=True)
        case _:
            return 0
    return prod(_count(*map(_constant, each)) for each in ranges)


def _count(lower: int | None, upper: int | None, step: int | None) -> int:
    return (
        0 if lower is None or upper is None or step is None or step < 1 else length(range(lower, upper, step))
    )


def _constant(bound: AffineMap | SSAValue | int) -> int | None:
    match bound:
        case int(value) | AffineMap(results=[AffineConstantExpr(value)]):
            return value
        case SSAValue(owner=arith.ConstantOp(value=attribute)) if isa(attribute, IntegerAttr):
            return attribute.value.data
    return None
