"""Operators and functions that work on each element, by the rules for single numbers."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

import numpy as np

from ....ir.dialects import arith
from ..builder import Builder
from ..scalars import bits, floats, functions, mixed, operators
from ..scalars.conversions import cast, convert
from ..scalars.functions import Function
from ..types import Kind, Type, boolean, i8, strong
from ..values import Array, Mixed, Value, is_constant, scalar_type
from .elements import element_of, has_array, mapped, operand

_BINARY: dict[type[ast.operator], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
}
_RELATIONS: dict[type[ast.cmpop], np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_UNARY: dict[type[ast.unaryop], np.ufunc] = {
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Invert: np.invert,
}
_LOGIC = {np.logical_and: ast.BitAnd, np.logical_or: ast.BitOr, np.logical_xor: ast.BitXor}


def binary(b: Builder, kind: type[ast.operator], left: Value, right: Value) -> Value:
    if not has_array(left, right):
        return operators.binary(b, kind, left, right)
    if kind is ast.MatMult:
        from .products import matmul  # which needs this module

        return matmul(b, left, right)
    if kind is ast.Pow and type(right) is int and right == 2:  # which for booleans gives another type
        return apply(b, np.square, left)
    return apply(b, _BINARY[kind], left, right)


def compare(b: Builder, kind: type[ast.cmpop], left: Value, right: Value) -> Value:
    if kind in _RELATIONS and has_array(left, right):
        return apply(b, _RELATIONS[kind], left, right)
    return operators.compare(b, kind, left, right)


def unary(b: Builder, kind: type[ast.unaryop], value: Value) -> Value:
    return apply(b, _UNARY[kind], value) if has_array(value) else operators.unary(b, kind, value)


def apply(b: Builder, ufunc: np.ufunc, *operands: Value) -> Value:
    return mapped(b, partial(ON_NUMBERS[ufunc], b), *operands)


def _typed(rule: Function, *first: object) -> Function:
    """NumPy's functions give one of its own types, even of Python's numbers."""

    def typed(b: Builder, *operands: Value) -> Value:
        result = rule(b, *first, *operands)
        type = scalar_type(result)
        return convert(b, result, strong(type)) if type and type.weak else result

    return typed


def _square(b: Builder, x: Value) -> Value:
    x = cast(b, x, i8) if scalar_type(x) == boolean else x
    return operators.binary(b, ast.Mult, x, x)


def _power(b: Builder, x: Value, y: Value) -> Value:
    """NumPy takes a square by a product, and a half power by a root."""
    type = scalar_type(x)
    is_float = type is not None and type.kind is Kind.FLOAT
    if y.__class__ in (int, float) and type and type.kind is not Kind.BOOL:
        if y == 2 and (is_float or isinstance(y, int)):
            return _square(b, x)
        if y == 0.5 and is_float:
            return ON_NUMBERS[np.sqrt](b, x)
    return operators.binary(b, ast.Pow, x, y)


def _logic(b: Builder, kind: type[ast.operator], x: Value, y: Value) -> Value:
    return operators.binary(b, kind, mixed.cast(b, x, boolean), mixed.cast(b, y, boolean))


def _common(b: Builder, *values: Value) -> Type:
    return strong(mixed.common_type(*(element_of(b, each) for each in values)))


def _select(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    to = _common(b, x, y)
    return b.number(
        to, b.select(mixed.truth(b, condition).value, convert(b, x, to).value, convert(b, y, to).value)
    )


def _sign(b: Builder, x: Value) -> Value:
    to = _common(b, x)
    if to.kind is Kind.BOOL:
        raise b.error("a boolean has no sign; cast it")
    low = _select(b, operators.compare(b, ast.Eq, x, 0), cast(b, 0, to), x)  # which keeps a NaN
    low = _select(b, operators.compare(b, ast.Lt, x, 0), cast(b, -1, to), low)
    return _select(b, operators.compare(b, ast.Gt, x, 0), cast(b, 1, to), low)


def _reciprocal(b: Builder, x: Value) -> Value:
    if _common(b, x).kind is not Kind.FLOAT:
        raise b.error("numpy.reciprocal of an integer is no fraction; write 1 / x")
    return operators.binary(b, ast.Div, 1, convert(b, x, _common(b, x)))


def _truncated_remainder(b: Builder, x: Value, y: Value) -> Value:
    to = i8 if (common := _common(b, x, y)) == boolean else common
    kind = arith.RemfOp if to.kind is Kind.FLOAT else arith.RemSIOp if to.is_signed else arith.RemUIOp
    return floats.applying(kind)(b, convert(b, x, to), convert(b, y, to))


def _past_nan(kind: type[arith.MaxnumfOp | arith.MinnumfOp], usual: np.ufunc) -> Function:
    def rule(b: Builder, x: Value, y: Value) -> Value:
        if (to := _common(b, x, y)).kind is not Kind.FLOAT:
            return ON_NUMBERS[usual](b, x, y)
        return floats.applying(kind)(b, convert(b, x, to), convert(b, y, to))

    return rule


ON_NUMBERS: dict[np.ufunc, Function] = {
    **{x: rule for x, rule in (functions.FUNCTIONS | bits.FUNCTIONS).items() if isinstance(x, np.ufunc)},
    **{ufunc: _typed(operators.binary, kind) for kind, ufunc in _BINARY.items()},
    **{ufunc: _typed(operators.compare, kind) for kind, ufunc in _RELATIONS.items()},
    **{ufunc: _typed(operators.unary, kind) for kind, ufunc in _UNARY.items()},
    **{ufunc: _typed(_logic, kind) for ufunc, kind in _LOGIC.items()},
    np.logical_not: lambda b, x: _logic(b, ast.BitXor, x, True),
    np.power: _typed(_power),
    np.square: _typed(_square),
    np.sign: _sign,
    np.reciprocal: _reciprocal,
    np.fmod: _truncated_remainder,
    np.fmax: _past_nan(arith.MaxnumfOp, np.maximum),
    np.fmin: _past_nan(arith.MinnumfOp, np.minimum),
}


def where(b: Builder, condition: Value, x: Value = None, y: Value = None, /) -> Value:
    if x is None or y is None:
        raise b.error(f"the shape of this would depend on the data; {FIXED_SHAPES}")
    return mapped(
        b, lambda held, *sides: mixed.distribute(b, partial(_select, b, held), sides), condition, x, y
    )


FIXED_SHAPES = "write numpy.where(mask, x, 0), or a reduction such as x.sum(where=mask)"


def clip(
    b: Builder, a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None
) -> Value:
    low, high = (first if second is None else second for first, second in ((a_min, min), (a_max, max)))
    if isinstance(a := operand(b, a), Mixed):
        return mixed.distribute(b, lambda each: clip(b, each, low, high), [a], is_exact=True)
    if (own := strong(element_of(b, a))).kind is Kind.INTEGER:  # NumPy ignores an `int` past the type's end
        low = None if type(low) is int and low <= own.ends.low else low
        high = None if type(high) is int and high >= own.ends.high else high
    limits = {ufunc: operand(b, x) for ufunc, x in ((np.maximum, low), (np.minimum, high)) if x is not None}
    to = strong(mixed.common_type(own, *(element_of(b, each) for each in limits.values())))

    def clipped(x: Value, *ends: Value) -> Value:
        x = convert(b, x, to)
        for ufunc, end in zip(limits, ends, strict=True):
            x = ON_NUMBERS[ufunc](b, x, convert(b, end, to))
        return x

    return mapped(b, clipped, a, *limits.values())


def rounded(b: Builder, a: Value, decimals: Value = 0) -> Value:
    a = operand(b, a)
    is_whole = element_of(b, a).kind is Kind.INTEGER
    if not is_constant(decimals) or decimals < 0:
        raise b.error("in a kernel, the number of decimals must be a constant that is not negative")
    if is_whole or not decimals:
        return apply(b, np.positive if is_whole else np.rint, a)
    scale = 10.0**decimals
    return apply(b, np.divide, apply(b, np.rint, apply(b, np.multiply, a, scale)), scale)


def astype(b: Builder, x: Value, dtype: Value, *, copy: Value = True) -> Value:
    x, to = operand(b, x), bits.dtype_named(b, dtype)
    if isinstance(x, Array) and x.element == to and not copy:
        return x
    return mapped(b, lambda each: mixed.convert(b, each, to), x, is_array=isinstance(x, Array))


def lifted(rule: Function, ufunc: np.ufunc) -> Callable[..., Value]:
    """A function of Python's that takes arrays too, as `abs` does."""

    def either(b: Builder, *operands: Value) -> Value:
        if len(operands) != ufunc.nin:
            raise b.error(f"in a kernel, this takes {ufunc.nin} argument{'s' * (ufunc.nin > 1)}")
        return apply(b, ufunc, *operands) if has_array(*operands) else rule(b, *operands)

    return either
