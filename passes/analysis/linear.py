"""Index values as quasi-affine forms, and the ranges they lie in."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import gcd
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import IndexType, IntegerAttr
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

from ...ir.dialects import affine, arith, scf
from ...ir.errors import TepalError
from ...ir.types import bit_width

Interval = tuple[int, int]

# How many ops deep a value is traced. Real index arithmetic is shallow; this bounds the cost on the rest.
_REACH = 8
_APPLY_REACH = 4  # further, for `affine.apply` alone
_INDEX_BITS = bit_width(IndexType())
_MAX_NESTED = 4  # divisions inside each other


@dataclass(frozen=True)
class Division:
    """The floor quotient, or the non-negative remainder, of a form by a constant above 1."""

    dividend: Linear
    divisor: int
    remainder: bool = False


Atom = SSAValue | Division


class Linear:
    """A constant plus multiples of atoms, over exact integers. Immutable."""

    __slots__ = ("_hash", "offset", "terms")

    def __init__(self, offset: int = 0, terms: Mapping[Atom, int] | None = None) -> None:
        self.offset = offset
        self._hash: int | None = None
        self.terms: Mapping[Atom, int] = {atom: by for atom, by in (terms or {}).items() if by}

    @staticmethod
    def of(atom: Atom) -> Linear:
        return Linear(0, {atom: 1})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self.offset == other.offset and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.offset, frozenset(self.terms.items())))
        return self._hash

    @property
    def constant(self) -> int | None:
        return None if self.terms else self.offset

    @property
    def varying(self) -> Linear:
        """The form without its constant."""
        return Linear(0, self.terms)

    def values(self) -> Iterator[SSAValue]:
        for atom in self.terms:
            yield from atom.dividend.values() if isinstance(atom, Division) else (atom,)

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.offset + other, self.terms)
        terms = dict(self.terms)
        for atom, by in other.terms.items():
            terms[atom] = terms.get(atom, 0) + by
        return Linear(self.offset + other.offset, terms)

    def __mul__(self, factor: int) -> Linear:
        return Linear(self.offset * factor, {atom: by * factor for atom, by in self.terms.items()})

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def __floordiv__(self, divisor: int) -> Linear:
        return self._divide(divisor)[0]

    def __mod__(self, divisor: int) -> Linear:
        return self.unwrapped(divisor)._divide(divisor)[1]

    def unwrapped(self, divisor: int) -> Linear:
        """With dividends in place of remainders, wherever that is the same modulo `divisor`."""
        total = self
        for atom, by in self.terms.items():
            if isinstance(atom, Division) and atom.remainder and by * atom.divisor % divisor == 0:
                total += (atom.dividend - Linear.of(atom)) * by
        return total

    def ceildiv(self, divisor: int) -> Linear:
        return (self + (divisor - 1)) // divisor

    def substitute(self, form_of: Callable[[SSAValue], Linear]) -> Linear:
        total = Linear(self.offset)
        for atom, by in self.terms.items():
            if isinstance(atom, Division):
                total += atom.dividend.substitute(form_of)._divide(atom.divisor)[atom.remainder] * by
            else:
                total += form_of(atom) * by
        return total

    def given(self, forms: Mapping[SSAValue, Linear]) -> Linear:
        """With `forms` in place of some values."""
        return self.substitute(lambda value: forms.get(value) or Linear.of(value))

    def interval(self, reach: int = _REACH) -> Interval:
        low = high = self.offset
        for atom, by in self.terms.items():
            if not isinstance(atom, Division):
                ends = interval(atom, reach)
            elif atom.remainder:
                ends = (0, atom.divisor - 1)
            else:
                ends = [end // atom.divisor for end in atom.dividend.interval(reach)]
            low, high = low + by * ends[by < 0], high + by * ends[by > 0]
        return low, high

    def _divide(self, divisor: int) -> tuple[Linear, Linear]:
        """Quotient and remainder, with all that divides evenly taken out of the division.

        An induction variable that steps by m counts as m * (iv floordiv m) + r. That is what resolves
        `(iv + lane) mod m` to the lane.
        """
        if divisor == 1:
            return self, Linear()
        spread = self
        for atom, by in self.terms.items():
            if not isinstance(atom, Division) and is_counter(atom):
                step, residue = _stride(atom)
                if gcd(by * step, divisor) > gcd(by, divisor):
                    spread += Linear(residue, {Division(Linear.of(atom), step): step, atom: -1}) * by
        whole = spread._multiples_of(divisor)
        rest = spread - whole * divisor
        low, high = (end // divisor for end in rest.interval())
        if low == high:
            return whole + low, rest - low * divisor
        # Terms that stay below a factor of the divisor, as a column does in `row * 4 + column`, never carry.
        factors = {gcd(divisor, by) for by in rest.terms.values()} | {gcd(divisor, *rest.terms.values())}
        factor = max(f for f in factors if _is_digit(rest - rest._multiples_of(f) * f, f))
        small = rest - (large := rest._multiples_of(factor)) * factor
        quotient, remainder = (Linear.of(Division(large, divisor // factor, r)) for r in (False, True))
        return whole + quotient, remainder * factor + small

    def _multiples_of(self, factor: int) -> Linear:
        """The terms that `factor` divides, and the constant rounded down, over that factor."""
        even = {atom: by // factor for atom, by in self.terms.items() if by % factor == 0}
        return Linear(self.offset // factor, even)


def _is_digit(form: Linear, base: int) -> bool:
    low, high = form.interval()
    return low >= 0 and high < base


@dataclass(frozen=True)
class Bounds:
    """From the greatest of `lowers`, by `step`, while below all of `uppers`."""

    lowers: tuple[Linear, ...]
    uppers: tuple[Linear, ...]
    step: Linear

    @staticmethod
    def counting(count: int, step: int = 1) -> Bounds:
        return Bounds((Linear(0),), (Linear(count * step),), Linear(step))

    def forms(self) -> tuple[Linear, ...]:
        return (*self.lowers, *self.uppers, self.step)

    def mapped(self, change: Callable[[Linear], Linear]) -> Bounds:
        return Bounds(tuple(map(change, self.lowers)), tuple(map(change, self.uppers)), change(self.step))

    @property
    def trips(self) -> int | None:
        """The trip count, if it is always the same."""
        spans = [(upper - lower).constant for upper in self.uppers for lower in self.lowers]
        if None in spans or not self.step.constant:
            return None
        return max(-(-min(span or 0 for span in spans) // self.step.constant), 0)

    @property
    def is_regular(self) -> bool:
        """Whether the step is constant, and one form says which values it leads to."""
        return (self.step.constant or 0) > 0 and (self.residue is not None or len(self.lowers) == 1)

    @property
    def residue(self) -> int | None:
        """The induction variable modulo a constant step, if it is always the same."""
        if (step := self.step.constant) is None or step < 1:
            return None
        residues = {(lower % step).constant for lower in self.lowers}
        return residues.pop() if len(residues) == 1 else None


def forms(
    affine_map: AffineMap, operands: Sequence[SSAValue], at: Operation, reach: int = _REACH
) -> tuple[Linear, ...]:
    """The results of `affine_map`, which belongs to the op `at`."""
    inputs = [linear(operand, reach) for operand in operands]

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
        if expression.kind in _DIVISIONS and (right.constant or 0) > 0:
            return _DIVISIONS[expression.kind](left, right.offset)
        if expression.kind is AffineBinaryOpKind.Mul and (product := _product(left, right)):
            return product
        raise NotAffine(f"{expression} is not affine: expected a constant factor or a positive divisor", at)

    return tuple(map(convert, affine_map.results))


class NotAffine(TepalError):
    """A map multiplies or divides by something other than a constant."""


_DIVISIONS: dict[AffineBinaryOpKind, Callable[[Linear, int], Linear]] = {
    AffineBinaryOpKind.FloorDiv: Linear.__floordiv__,
    AffineBinaryOpKind.CeilDiv: Linear.ceildiv,
    AffineBinaryOpKind.Mod: Linear.__mod__,
}


def _product(left: Linear, right: Linear) -> Linear | None:
    if right.constant is not None:
        return left * right.offset
    return right * left.offset if left.constant is not None else None


def _by_constant(divide: Callable[[Linear, int], Linear]) -> Callable[[Linear, Linear], Linear | None]:
    return lambda a, b: divide(a, b.offset) if (b.constant or 0) > 0 else None


_SUMS = ("arith.addi", "arith.subi", "arith.muli", "arith.shli")
_QUOTIENTS = {
    f"arith.{name}" for name in ("shrsi", "floordivsi", "ceildivsi", "divsi", "divui", "remsi", "remui")
}
_OPS: dict[str, Callable[..., Linear | None]] = {
    "arith.addi": Linear.__add__,
    "arith.subi": Linear.__sub__,
    "arith.muli": _product,
    "arith.shli": lambda a, b: a * (1 << b.offset) if b.constant in range(63) else None,
    "arith.shrsi": lambda a, b: a // (1 << b.offset) if b.constant in range(63) else None,
    "arith.ceildivsi": _by_constant(Linear.ceildiv),
    **dict.fromkeys(("arith.floordivsi", "arith.divsi", "arith.divui"), _by_constant(Linear.__floordiv__)),
    **dict.fromkeys(("arith.remsi", "arith.remui"), _by_constant(Linear.__mod__)),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui"), lambda a: a),
    "arith.trunci": lambda a: a,
}
# These mean what `_OPS` says only if their first operand is not negative.
_OF_NATURALS = {f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "index_castui", "extui")}


def linear(value: SSAValue, reach: int = _REACH, *, address: bool = False) -> Linear:
    """An integer value, read as signed, in terms of the `index` values it is computed from.

    Arithmetic that could overflow is left as an atom. In an `address`, sums and small multiples of arguments
    and induction variables are taken not to overflow.
    """
    op = value.owner
    if not isinstance(op, Operation):
        return Linear.of(value)
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        half = 1 << bit_width(value.type) >> 1
        return Linear((op.value.value.data + half) % (2 * half) - half)
    if is_tangled(op):
        return Linear.of(value)
    if isinstance(op, affine.ApplyOp) and reach > -_APPLY_REACH:
        try:
            return forms(op.map.data, op.operands, op, reach - 1)[0]
        except NotAffine:
            return Linear.of(value)
    if reach > 0 and op.name in _OPS:
        address &= op.name in _SUMS and isinstance(value.type, IndexType)
        operands = [linear(operand, reach - 1, address=address) for operand in op.operands]
        indexed = all(isinstance(atom.type, IndexType) for form in operands for atom in form.values())
        valid = indexed and (op.name not in _OF_NATURALS or operands[0].interval(reach - 1)[0] >= 0)
        form = _OPS[op.name](*operands) if valid else None
        if form and ((address and _is_modest(form)) or _is_exact(form, value, reach - 1)):
            return form
    return Linear.of(value)


def _nesting(expression: AffineExpr) -> int:
    if not isinstance(expression, AffineBinaryOpExpr):
        return 0
    return max(map(_nesting, (expression.lhs, expression.rhs))) + (expression.kind in _DIVISIONS)


def _divisions(op: Operation) -> int:
    """How many it has inside each other."""
    return _nesting(op.map.data.results[0]) if isinstance(op, affine.ApplyOp) else op.name in _QUOTIENTS


def is_tangled(op: Operation) -> bool:
    """Whether `op` divides what has been divided many times already. Each time can double a form."""
    layer, depth = {op} if _divisions(op) else set[Operation](), 0
    for _ in range(2 * _REACH * (_MAX_NESTED + 1)):
        depth += max(map(_divisions, layer), default=0)
        if not layer or depth > _MAX_NESTED:
            break
        sources = (value.owner for each in layer for value in each.operands)
        layer = {
            s for s in sources if isinstance(s, Operation) and s.name.startswith(("arith.", "affine.apply"))
        }
    return depth > _MAX_NESTED


def _is_exact(form: Linear, value: SSAValue, reach: int) -> bool:
    """Whether the form fits the value's type, and an `index`, as which it may be built again."""
    low, high = form.interval(reach)
    return max(~low, high).bit_length() < min(bit_width(value.type), _INDEX_BITS)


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
    return isinstance(loop, affine.ParallelOp) or (
        value.index == 0 and isinstance(loop, affine.ForOp | scf.ForOp) and not is_unsigned(loop)
    )


def is_unsigned(loop: Operation) -> bool:
    return loop.get_attr_or_prop("unsignedCmp") is not None


def bounds_of(counter: SSAValue) -> Bounds:
    """The bounds of an induction variable."""
    assert isinstance(counter, BlockArgument)
    loop = counter.owner.parent_op()
    if isinstance(loop, affine.ForOp):
        lowers = forms(loop.lowerBoundMap.data, loop.lowerBoundOperands, loop)
        uppers = forms(loop.upperBoundMap.data, loop.upperBoundOperands, loop)
        return Bounds(lowers, uppers, Linear(loop.step.value.data))
    if isinstance(loop, scf.ForOp):
        return Bounds(extremes(loop.lb, "max"), extremes(loop.ub, "min"), linear(loop.step))
    assert isinstance(loop, affine.ParallelOp)
    split = loop.lowerBoundsMap.data.num_dims + loop.lowerBoundsMap.data.num_symbols
    lowers = forms(loop.lowerBoundsMap.data, loop.operands[:split], loop)
    uppers = forms(loop.upperBoundsMap.data, loop.operands[split:], loop)
    return Bounds(
        _group(lowers, loop.lowerBoundsGroups.get_values(), counter.index),
        _group(uppers, loop.upperBoundsGroups.get_values(), counter.index),
        Linear(loop.steps.data[counter.index].value.data),
    )


def _group(items: tuple[Linear, ...], sizes: Iterable[int], index: int) -> tuple[Linear, ...]:
    starts = [0, *accumulate(sizes)]
    return items[starts[index] : starts[index + 1]]


def extremes(value: SSAValue, which: str, reach: int = _REACH) -> tuple[Linear, ...]:
    """The forms that `value` is the "min" or the "max" of."""
    op = value.owner
    if isinstance(op, affine.MinOp | affine.MaxOp) and op.name == f"affine.{which}":
        return forms(op.map.data, op.operands, op)
    if reach and isinstance(op, Operation) and op.name == f"arith.{which}si":
        return tuple(form for operand in op.operands for form in extremes(operand, which, reach - 1))
    return (linear(value),)


def _remembered(fact: Callable[[SSAValue], Interval]) -> Callable[[SSAValue], Interval]:
    """Keeps a fact about an induction variable until its loop gets other operands. Passes keep it true."""
    known: WeakKeyDictionary[SSAValue, tuple[int, Interval]] = WeakKeyDictionary()

    def recall(counter: SSAValue) -> Interval:
        loop = counter.owner.parent_op()
        version = hash(tuple(loop.operands if loop else ()))
        if (entry := known.get(counter)) is None or entry[0] != version:
            entry = known[counter] = (version, fact(counter))
        return entry[1]

    return recall


@_remembered
def _stride(counter: SSAValue) -> tuple[int, int]:
    """The step and residue that an induction variable is known to keep."""
    bounds = bounds_of(counter)
    return (1, 0) if (residue := bounds.residue) is None else (bounds.step.offset, residue)


def _unsigned(value: SSAValue, reach: int) -> Interval:
    low, high = interval(value, reach)
    return (low, high) if low >= 0 else (0, (1 << bit_width(value.type)) - 1)


def interval(value: SSAValue, reach: int = _REACH) -> Interval:
    """The least and greatest that an integer value, read as signed, can be."""
    if is_counter(value):
        return _counter_interval(value)
    half = 1 << bit_width(value.type) >> 1
    traced = _traced_interval(value, reach - 1) if reach > 0 else None
    return traced if traced and -half <= traced[0] and traced[1] < half else (-half, half - 1)


@_remembered
def _counter_interval(counter: SSAValue) -> Interval:
    half = 1 << bit_width(counter.type) >> 1
    try:
        bounds = bounds_of(counter)
    except NotAffine:
        return -half, half - 1
    low = min(max(-half, *(lower.interval()[0] for lower in bounds.lowers)), half - 1)
    high = min(half, *(upper.interval()[1] for upper in bounds.uppers)) - 1
    step, residue = _stride(counter)
    return low, max(low, high - (high - residue) % step)


def _traced_interval(value: SSAValue, reach: int) -> Interval | None:
    if not isinstance(value, OpResult):
        return None
    if (form := linear(value, reach)) != Linear.of(value):
        return form.interval(reach)
    operands = value.op.operands
    match value.op.name:
        case "arith.index_cast" | "arith.extsi" | "arith.trunci":
            return interval(operands[0], reach)
        case "arith.index_castui" | "arith.extui":
            return _unsigned(operands[0], reach)
        case "arith.andi":
            return 0, min(_unsigned(operand, reach)[1] for operand in operands)
        case "arith.remui":
            return 0, max(_unsigned(operands[1], reach)[1] - 1, 0)
        case "arith.shrui" if (by := linear(operands[1], 0).constant) in range(1, bit_width(value.type)):
            return 0, _unsigned(operands[0], reach)[1] >> (by or 0)
        case "arith.minsi" | "arith.maxsi":
            lows, highs = zip(*(interval(operand, reach) for operand in operands), strict=True)
            pick = min if value.op.name == "arith.minsi" else max
            return pick(lows), pick(highs)
    return _wide_interval(value.op, reach) if bit_width(value.type) > _INDEX_BITS else None


def _wide_interval(op: Operation, reach: int) -> Interval | None:
    """Wide integers are mostly made from narrow ones, and so are worth following through arithmetic."""
    if op.name == "arith.select":
        ends = [end for operand in op.operands[1:] for end in interval(operand, reach)]
    elif op.name in _MONOTONE:
        left, right = (interval(operand, reach) for operand in op.operands)
        if op.name.startswith("arith.sh") and not 0 <= right[0] <= right[1] < bit_width(op.results[0].type):
            return None
        ends = [_MONOTONE[op.name](a, b) for a in left for b in right]
    else:
        return None
    return min(ends), max(ends)


_MONOTONE: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
}
