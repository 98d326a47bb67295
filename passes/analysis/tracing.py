"""Tracing integer values back through the ops that compute them, to linear forms and to ranges."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from ...ir.constants import integer_of
from ...ir.dialects import affine, arith, scf
from ...ir.errors import TepalError
from ...ir.spans import Span, hull, masked_span, monotone, signed_width
from ...ir.types import INDEX_WIDTH, bit_width
from .effects import DIVISIONS
from .linear import Bounds, Linear

T = TypeVar("T")

# How many ops deep a value is traced. Real index arithmetic is shallow; this bounds the cost on the rest.
REACH = 8
_APPLY_REACH = 4  # further, for `affine.apply` alone
_MAX_NESTED = 4  # divisions inside each other


def forms(
    affine_map: AffineMap,
    operands: Sequence[SSAValue],
    at: Operation,
    reach: int = REACH,
    otherwise: Callable[[AffineBinaryOpExpr, Linear, Linear], Linear] | None = None,
) -> tuple[Linear, ...]:
    """The results of `affine_map`, which belongs to the op `at`. `otherwise` gives what is not affine."""
    return results_of(affine_map, [linear(operand, reach) for operand in operands], at, otherwise)


def results_of(
    affine_map: AffineMap,
    inputs: Sequence[Linear],
    at: Operation,
    otherwise: Callable[[AffineBinaryOpExpr, Linear, Linear], Linear] | None = None,
) -> tuple[Linear, ...]:
    """As `forms`, for operands that are forms already."""

    def convert(expression: AffineExpr) -> Linear:
        match expression:
            case AffineConstantExpr(value):
                return Linear(value)
            case AffineDimExpr(position):
                return inputs[position]
            case AffineSymExpr(position):
                return inputs[affine_map.num_dims + position]
        assert isinstance(expression, AffineBinaryOpExpr)
        left, right = convert(expression.lhs), convert(expression.rhs)
        if expression.kind is AffineBinaryOpKind.Add:
            return left + right
        if expression.kind in _AFFINE_DIVISIONS and (right.constant or 0) > 0:
            return _AFFINE_DIVISIONS[expression.kind](left, right.offset)
        if expression.kind is AffineBinaryOpKind.Mul and (product := left.times(right)):
            return product
        if otherwise:
            return otherwise(expression, left, right)
        raise NotAffine(f"{expression} is not affine: expected a constant factor or a positive divisor", at)

    return tuple(map(convert, affine_map.results))


class NotAffine(TepalError):
    """A map multiplies or divides by something other than a constant."""


_AFFINE_DIVISIONS: dict[AffineBinaryOpKind, Callable[[Linear, int], Linear]] = {
    AffineBinaryOpKind.FloorDiv: Linear.__floordiv__,
    AffineBinaryOpKind.CeilDiv: Linear.ceildiv,
    AffineBinaryOpKind.Mod: Linear.__mod__,
}


def _by_constant(divide: Callable[[Linear, int], Linear]) -> Callable[[Linear, Linear], Linear | None]:
    return lambda a, b: divide(a, b.offset) if (b.constant or 0) > 0 else None


_SUMS = ("arith.addi", "arith.subi", "arith.muli", "arith.shli")
_OPS: dict[str, Callable[..., Linear | None]] = {
    "arith.addi": Linear.__add__,
    "arith.subi": Linear.__sub__,
    "arith.muli": Linear.times,
    "arith.shli": lambda a, b: a * (1 << b.offset) if b.constant in range(63) else None,
    "arith.shrsi": lambda a, b: a // (1 << b.offset) if b.constant in range(63) else None,
    "arith.ceildivsi": _by_constant(Linear.ceildiv),
    **dict.fromkeys(("arith.floordivsi", "arith.divsi", "arith.divui"), _by_constant(Linear.__floordiv__)),
    **dict.fromkeys(("arith.remsi", "arith.remui"), _by_constant(Linear.__mod__)),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui"), lambda a: a),
    "arith.trunci": lambda a: a,
}
_ZERO_EXTENSIONS = ("arith.extui", "arith.index_castui")
# These mean what `_OPS` says only if their first operand is not negative.
_OF_NATURALS = {f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "index_castui", "extui")}


def linear(value: SSAValue | int, reach: int = REACH, *, address: bool = False) -> Linear:
    """An integer value, read as signed, in terms of the `index` values it is computed from.

    Arithmetic that could overflow is left as an atom. In an `address`, sums and small multiples of arguments
    and induction variables are taken not to overflow.
    """
    if isinstance(value, int):
        return Linear(value)
    op = value.owner
    if not isinstance(op, Operation):
        return Linear.of(value)
    if (constant := integer_of(value)) is not None:
        return Linear(constant)
    if is_tangled(op):
        return Linear.of(value)
    if isinstance(op, affine.ApplyOp) and reach > -_APPLY_REACH:
        try:
            return forms(op.map.data, op.operands, op, reach - 1)[0]
        except NotAffine:
            return Linear.of(value)
    if reach > 0 and (kept := _unchanged(op, reach - 1)) is not None:
        return linear(kept, reach - 1)
    if reach > 0 and op.name in _OPS:
        address &= op.name in _SUMS and isinstance(value.type, IndexType)
        operands = [linear(operand, reach - 1, address=address) for operand in op.operands]
        indexed = all(isinstance(atom.type, IndexType) for form in operands for atom in form.values())
        valid = indexed and (op.name not in _OF_NATURALS or operands[0].span(reach - 1).low >= 0)
        form = _OPS[op.name](*operands) if valid else None
        # The form must fit the value's type, and an `index`, as which it may be built again.
        room = min(bit_width(value.type), INDEX_WIDTH)
        if form and ((address and _is_modest(form)) or signed_width(*form.span(reach - 1)) <= room):
            return form
    return Linear.of(value)


def _unchanged(op: Operation, reach: int) -> SSAValue | None:
    """The operand of a mask, of two casts or of a choice that counts from the end, if that does nothing."""
    if op.name == "arith.andi" and (mask := integer_of(op.operands[1]) or -1) > 0 and not mask & (mask + 1):
        value = op.operands[0]
    elif isinstance(op, arith.SelectOp) and isinstance(test := op.cond.owner, arith.CmpiOp):
        if (test.mnemonic, test.lhs, integer_of(test.rhs)) != ("slt", op.rhs, 0):
            return None
        value, mask = op.rhs, 1 << INDEX_WIDTH
    elif op.name in _ZERO_EXTENSIONS and isinstance(cast := op.operands[0].owner, arith.IndexCastOp):
        value, mask = cast.input, (1 << bit_width(cast.result.type)) - 1
    else:
        return None
    return (
        value if isinstance(value.type, IndexType) and Span(0, mask).holds(range_of(value, reach)) else None
    )


def _nesting(expression: AffineExpr) -> int:
    if not isinstance(expression, AffineBinaryOpExpr):
        return 0
    return max(map(_nesting, (expression.lhs, expression.rhs))) + (expression.kind in _AFFINE_DIVISIONS)


def _divisions(op: Operation) -> int:
    """How many it has inside each other."""
    if isinstance(op, affine.ApplyOp):
        return _nesting(op.map.data.results[0])
    return op.name in DIVISIONS or op.name == "arith.shrsi"


def is_tangled(op: Operation) -> bool:
    """Whether `op` divides what has been divided many times already. Each time can double a form."""
    layer, depth = {op} if _divisions(op) else set[Operation](), 0
    for _ in range(2 * REACH * (_MAX_NESTED + 1)):
        depth += max(map(_divisions, layer), default=0)
        if not layer or depth > _MAX_NESTED:
            break
        sources = (value.owner for each in layer for value in each.operands)
        layer = {
            s for s in sources if isinstance(s, Operation) and s.name.startswith(("arith.", "affine.apply"))
        }
    return depth > _MAX_NESTED


def _is_modest(form: Linear) -> bool:
    """Whether `form` is small multiples of arguments and induction variables, as index arithmetic is."""
    return all(abs(by) < 1 << 24 for by in (form.offset, *form.terms.values())) and all(
        isinstance(v, BlockArgument) and (isinstance(v.owner.parent_op(), FuncOp) or is_counter(v))
        for v in form.values()
    )


def is_counter(value: SSAValue) -> bool:
    """Whether `value` is the induction variable of a counted loop."""
    if not isinstance(value, BlockArgument):
        return False
    loop = value.owner.parent_op()
    if isinstance(loop, scf.ForOp):
        return value.index == 0 and not loop.is_unsigned
    return isinstance(loop, affine.ParallelOp) or (value.index == 0 and isinstance(loop, affine.ForOp))


def bounds_of(counter: SSAValue) -> Bounds:
    """The bounds of an induction variable."""
    assert isinstance(counter, BlockArgument)
    loop, at = counter.owner.parent_op(), counter.index
    if isinstance(loop, affine.ForOp):
        lowers = forms(loop.lowerBoundMap.data, loop.lowerBoundOperands, loop)
        uppers = forms(loop.upperBoundMap.data, loop.upperBoundOperands, loop)
        return Bounds(lowers, uppers, Linear(loop.step.value.data))
    if isinstance(loop, affine.ParallelOp):
        lowers = forms(loop.lower_bounds()[at], loop.lower_operands, loop)
        uppers = forms(loop.upper_bounds()[at], loop.upper_operands, loop)
        return Bounds(lowers, uppers, Linear(loop.step_sizes[at]))
    assert isinstance(loop, scf.ForOp | scf.ParallelOp | scf.ForallOp)
    lower, upper, step = (items[at] for items in loop.ranges())
    return Bounds(extremes(lower, "max"), extremes(upper, "min"), linear(step))


def extremes(value: SSAValue | int, which: str, reach: int = REACH) -> tuple[Linear, ...]:
    """The forms that `value` is the "min" or the "max" of."""
    op = None if isinstance(value, int) else value.owner
    if isinstance(op, affine.MinOp | affine.MaxOp) and op.name == f"affine.{which}":
        return forms(op.map.data, op.operands, op)
    if reach and isinstance(op, Operation) and op.name == f"arith.{which}si":
        return tuple(form for operand in op.operands for form in extremes(operand, which, reach - 1))
    if reach and isinstance(op, arith.IndexCastOp) and bit_width(op.input.type) < INDEX_WIDTH:
        found = extremes(op.input, which, reach - 1)
        if all(isinstance(each.type, IndexType) for form in found for each in form.values()):
            return found
    return (linear(value),)


def _remembered(fact: Callable[[SSAValue], T]) -> Callable[[SSAValue], T]:
    """Keeps a fact about an induction variable until its loop gets other operands. Passes keep it true."""
    known: WeakKeyDictionary[SSAValue, tuple[int, T]] = WeakKeyDictionary()

    def recall(counter: SSAValue) -> T:
        loop = counter.owner.parent_op()
        version = hash(tuple(loop.operands if loop else ()))
        if (entry := known.get(counter)) is None or entry[0] != version:
            entry = known[counter] = (version, fact(counter))
        return entry[1]

    return recall


@_remembered
def stride_of(counter: SSAValue) -> tuple[int, int]:
    """The step and residue that an induction variable is known to keep."""
    try:
        bounds = bounds_of(counter)
    except NotAffine:
        return 1, 0
    return (1, 0) if (residue := bounds.residue) is None else (bounds.step.offset, residue)


def range_of(value: SSAValue, reach: int = REACH) -> Span:
    """What an integer value, read as signed, can be."""
    if is_counter(value):
        return _counter_range(value)
    traced = _traced_range(value, reach - 1) if reach > 0 and isinstance(value, OpResult) else None
    return traced.wrap(bit_width(value.type), True) if traced else Span.bits(bit_width(value.type), True)


@_remembered
def _counter_range(counter: SSAValue) -> Span:
    whole = Span.bits(bit_width(counter.type), signed=True)
    try:
        bounds = bounds_of(counter)
    except NotAffine:
        return whole
    low = min(max(whole.low, *(lower.span().low for lower in bounds.lowers)), whole.high)
    high = min(whole.high, *(upper.span().high - 1 for upper in bounds.uppers))
    step, residue = stride_of(counter)
    return Span(low, max(low, high - (high - residue) % step))


def _traced_range(value: OpResult, reach: int) -> Span | None:
    if (form := linear(value, reach)) != Linear.of(value):
        return form.span(reach)
    operands, width = value.op.operands, bit_width(value.type)
    spans = (range_of(operand, reach) for operand in operands)

    def unsigned(operand: SSAValue) -> Span:
        return range_of(operand, reach).wrap(bit_width(operand.type))

    match name := value.op.name.removeprefix("arith."):
        case "index_cast" | "extsi" | "trunci":
            return next(spans)
        case "index_castui" | "extui":
            return unsigned(operands[0])
        case "andi":
            return masked_span(*spans)
        case "remui":
            return Span(0, max(unsigned(operands[1]).high - 1, 0))
        case "shrui" if (by := integer_of(operands[1]) or 0) in range(1, width):
            return Span(0, unsigned(operands[0]).high >> by)
        case "minsi" | "maxsi":
            return monotone(min if name == "minsi" else max, *spans)
    # Only wide integers are worth following further: they are mostly made from narrow ones.
    if width > INDEX_WIDTH and name == "select":
        return hull(range_of(operand, reach) for operand in operands[1:])
    if width > INDEX_WIDTH and name in _MONOTONE:
        left, right = spans
        if not name.startswith("sh") or Span(0, width - 1).holds(right):
            return monotone(_MONOTONE[name], left, right)
    return None


_MONOTONE: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
}
