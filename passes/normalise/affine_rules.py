"""Restating `affine` ops that break the dialect's rules, or whose maps are only semi-affine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr, AffineExpr, AffineMap

from ...hardware.components import closure
from ...ir.dialects import affine, arith, vector
from ...ir.errors import TepalError
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import Constraint
from ..analysis.tracing import forms
from ..rewriting.base import FunctionPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter, is_dimension
from ..rewriting.indices import divide, multiply
from .control.parallel import restate_parallel

Application = tuple[AffineMap, Sequence[SSAValue]]


class LegaliseAffine(FunctionPass):
    """Products and quotients of two variables in maps become `arith` ops.

    An `affine` loop, condition or access that then depends on more than dimensions and symbols becomes its
    `scf` or `memref` twin.
    """

    name = "legalise-affine"

    def run(self, function: FuncOp) -> None:
        legalise(function)


def legalise(function: FuncOp) -> None:
    """Passes that move code under other ops, or put other values in the place of symbols, end with this."""
    for op in list(function.walk()):
        if not all(_is_legal(op, *each) for each in applications(op)):
            restate(op)


def applications(op: Operation) -> list[Application]:
    """The maps of `op`, each with its operands."""
    if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
        return [(op.map.data, op.operands)]
    if isinstance(op, affine.LoadOp | affine.StoreOp | affine.VectorLoadOp | affine.VectorStoreOp):
        return [(op.map.data, op.indices)]
    if isinstance(op, affine.ForOp):
        lower = op.lowerBoundMap.data, op.lowerBoundOperands
        return [lower, (op.upperBoundMap.data, op.upperBoundOperands)]
    if isinstance(op, affine.ParallelOp):
        lowers = [(each, op.lower_operands) for each in op.lower_bounds()]
        return lowers + [(each, op.upper_operands) for each in op.upper_bounds()]
    return [(op.sides(), op.operands)] if isinstance(op, affine.IfOp) else []


def _is_legal(op: Operation, affine_map: AffineMap, operands: Sequence[SSAValue]) -> bool:
    free = isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp)
    return (
        all(map(_is_plain, affine_map.results))
        and all(map(_is_symbol, operands[affine_map.num_dims :]))
        and (free or all(map(_is_legal_dimension, operands[: affine_map.num_dims])))
    )


def _is_plain(expression: AffineExpr) -> bool:
    if not isinstance(expression, AffineBinaryOpExpr):
        return True
    left, right = expression.lhs, expression.rhs
    if expression.kind is AffineBinaryOpKind.Add:
        return _is_plain(left) and _is_plain(right)
    if not isinstance(right, AffineConstantExpr):
        return False
    return (expression.kind is AffineBinaryOpKind.Mul or right.value > 0) and _is_plain(left)


def _is_symbol(value: SSAValue) -> bool:
    return isinstance(value.owner, arith.ConstantOp) or isinstance(value.owner.parent_op(), FuncOp)


def _is_legal_dimension(value: SSAValue) -> bool:
    def is_applied(each: SSAValue) -> bool:
        return isinstance(each.owner, affine.ApplyOp) and not _is_symbol(each)

    sources = closure([value], lambda each: cast(OpResult, each).op.operands if is_applied(each) else ())
    return all(is_applied(each) or _is_symbol(each) or is_dimension(each) for each in sources)


def restate(op: Operation, change: Callable[[Linear], Linear] = lambda form: form) -> None:
    """Builds `op` anew from the results of its maps, each put through `change`."""
    emitter = Emitter.before(op)
    results = [
        tuple(map(change, forms(affine_map, operands, op, otherwise=partial(_semi_affine, emitter))))
        for affine_map, operands in applications(op)
    ]
    if isinstance(op, affine.ParallelOp):
        count = len(op.steps)
        ranges = zip(results[:count], results[count:], map(Linear, op.step_sizes), strict=True)
        restate_parallel(op, [Bounds(*each) for each in ranges])
    elif isinstance(op, affine.ForOp):
        emitter.take_over(
            op, emitter.loop(Bounds(results[0], results[1], Linear(op.step.value.data)), op.inits)
        )
    elif isinstance(op, affine.IfOp):
        constraints = [Constraint(*each) for each in zip(results[0], op.equalities(), strict=True)]
        emitter.take_over(
            op, emitter.branch(constraints, op.result_types, has_else=bool(op.else_region.blocks))
        )
    else:
        replace(op, _restate_simple(emitter, op, results[0]))


def _restate_simple(emitter: Emitter, op: Operation, results: Sequence[Linear]) -> Sequence[SSAValue]:
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        return emitter.access(op.memref, results, None if op.results else op.operands[0])
    if isinstance(op, affine.VectorLoadOp | affine.VectorStoreOp):
        leading = op.operands[: len(op.operands) - len(op.indices)]
        kind = vector.LoadOp if op.results else vector.StoreOp
        operands = [*leading, *map(emitter.value, results)]
        return emitter.insert(kind.create(operands=operands, result_types=op.result_types)).results
    return [emitter.extreme(affine.MinOp if isinstance(op, affine.MinOp) else affine.MaxOp, results)]


def _semi_affine(emitter: Emitter, expression: AffineBinaryOpExpr, left: Linear, right: Linear) -> Linear:
    if expression.kind is AffineBinaryOpKind.Mul:
        return multiply(emitter, left, right)
    if right.constant is not None and right.offset < 1:
        message = f"{expression} divides by {right.offset}; expected a positive divisor"
        raise TepalError(message, emitter.origin)
    if expression.kind is AffineBinaryOpKind.CeilDiv:
        return -divide(emitter, -left, right)[0]
    return divide(emitter, left, right)[expression.kind is AffineBinaryOpKind.Mod]
