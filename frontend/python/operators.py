"""Python's operators on scalars of any types. Python itself works out those on constants."""

from __future__ import annotations

import ast
import operator
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import islpy as isl

from ...ir import arith, math
from ...ir.errors import TepalError
from ...ir.limits import MAX_INTEGER_WIDTH, MAX_MEMORY_WORDS
from . import floats, integers, ranges
from .builder import Builder
from .conversions import cast, convert, truth, type_of
from .integers import Rule
from .ranges import Form
from .types import BOOL, FLOAT, INT, Kind, Type, boolean, f64, i8, promote
from .values import Number, Value, is_constant

_MAX_CONSTANT_BITS = 4 * MAX_INTEGER_WIDTH  # with room for the steps on the way to the widest


@dataclass(frozen=True)
class _Binary:
    symbol: str
    python: Callable[[Value, Value], Value]
    on_integers: Rule | None
    on_floats: Rule | None = None
    on_booleans: Rule | None = None  # without one they count as integers


_BINARY: dict[type[ast.operator], _Binary] = {
    ast.Add: _Binary("+", operator.add, integers.add, floats.applying(arith.AddfOp), integers.bitwise_or),
    ast.Sub: _Binary("-", operator.sub, integers.subtract, floats.applying(arith.SubfOp)),
    ast.Mult: _Binary(
        "*", operator.mul, integers.multiply, floats.applying(arith.MulfOp), integers.bitwise_and
    ),
    ast.Div: _Binary("/", operator.truediv, None, floats.applying(arith.DivfOp)),
    ast.FloorDiv: _Binary("//", operator.floordiv, integers.floor_divide, floats.floor_divide),
    ast.Mod: _Binary("%", operator.mod, integers.modulo, floats.modulo),
    ast.Pow: _Binary("**", operator.pow, integers.power, floats.applying(math.PowFOp)),
    ast.LShift: _Binary("<<", operator.lshift, integers.shift_left),
    ast.RShift: _Binary(">>", operator.rshift, integers.shift_right),
    ast.BitAnd: _Binary("&", operator.and_, integers.bitwise_and, None, integers.bitwise_and),
    ast.BitOr: _Binary("|", operator.or_, integers.bitwise_or, None, integers.bitwise_or),
    ast.BitXor: _Binary("^", operator.xor, integers.bitwise_xor, None, integers.bitwise_xor),
    ast.MatMult: _Binary("@", operator.matmul, None),
}


@dataclass(frozen=True)
class _Relation:
    python: Callable[[Value, Value], Value]
    predicate: str
    where: Callable[[Form, Form], isl.Set]


_RELATIONS: dict[type[ast.cmpop], _Relation] = {
    ast.Eq: _Relation(operator.eq, "eq", Form.eq_set),
    ast.NotEq: _Relation(operator.ne, "ne", Form.ne_set),
    ast.Lt: _Relation(operator.lt, "lt", Form.lt_set),
    ast.LtE: _Relation(operator.le, "le", Form.le_set),
    ast.Gt: _Relation(operator.gt, "gt", Form.gt_set),
    ast.GtE: _Relation(operator.ge, "ge", Form.ge_set),
}
_ON_CONSTANTS: dict[type[ast.cmpop], Callable[[Value, Value], Value]] = {
    **{kind: relation.python for kind, relation in _RELATIONS.items()},
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_UNARY: dict[type[ast.unaryop], Callable[[Value], Value]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}


def fold(b: Builder, function: Callable[..., Value], *arguments: Value, **keywords: Value) -> Value:
    """What Python gives; its exceptions are errors at this line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError) as error:
        raise b.error(f"{type(error).__name__}: {error}") from None
    except TepalError as error:
        raise b.error(error.message) from None


def _too_large(kind: type[ast.operator], left: Value, right: Value) -> bool:
    """Whether Python would give a constant that no kernel can hold, and might take for ever over it."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length()
        grown = {
            ast.Mult: bits + right.bit_length(),
            ast.LShift: bits and right,
            ast.Pow: max(bits - 1, 0) * right,
        }
        return grown.get(kind, 0) > _MAX_CONSTANT_BITS
    return kind is ast.Mult and any(
        isinstance(items, tuple | list | str)
        and isinstance(count, Integral)
        and len(items) * int(count) > MAX_MEMORY_WORDS
        for items, count in ((left, right), (right, left))
    )


def binary(b: Builder, kind: type[ast.operator], left: Value, right: Value) -> Value:
    entry = _BINARY[kind]
    if is_constant((left, right)):
        if _too_large(kind, left, right):
            raise b.error(f"this {entry.symbol} gives a constant that is too large for any type or array")
        return fold(b, entry.python, left, right)
    types = type_of(b, left), type_of(b, right)
    common = promote(*types)
    if kind is ast.Div and common.kind is not Kind.FLOAT:
        common = FLOAT if common.weak else f64
    elif common == BOOL and entry.on_floats:
        common = INT
    elif common.kind is Kind.BOOL and not entry.on_booleans and kind is not ast.Sub:
        common = INT if common.weak else i8
    rule = (entry.on_booleans, entry.on_integers, entry.on_floats)[common.kind]
    if rule is None:
        raise b.error(f"there is no {entry.symbol} for {types[0]} and {types[1]}")
    return rule(b, convert(b, left, common), convert(b, right, common))


def unary(b: Builder, kind: type[ast.unaryop], value: Value) -> Value:
    if is_constant(value):
        return fold(b, _UNARY[kind], value)
    type = type_of(b, value)
    if type == BOOL:
        value, type = cast(b, value, INT), INT
    if kind is ast.Invert:
        if type.kind is Kind.FLOAT:
            raise b.error(f"there is no ~ for {type}")
        return integers.bitwise_xor(b, value, cast(b, -1, type))
    if type == boolean:
        raise b.error("a boolean has no sign; use `not`, or cast it")
    if kind is ast.UAdd:
        return value
    if type.kind is Kind.FLOAT:
        return b.number(type, b.op(arith.NegfOp, value.value))
    return integers.subtract(b, cast(b, 0, type), value)


def negation(b: Builder, value: Value) -> bool | Number:
    if is_constant(value):
        return fold(b, operator.not_, value)
    held = truth(b, value)
    return b.number(BOOL, b.op(arith.XOrIOp, held.value, 1), ranges.exactly(1).sub(held.form))


def compare(b: Builder, kind: type[ast.cmpop], left: Value, right: Value) -> Value:
    if is_constant((left, right)):
        return fold(b, _ON_CONSTANTS[kind], left, right)
    if (relation := _RELATIONS.get(kind)) is None:
        raise b.error("`is` and `in` work on constants only; compare with ==")
    common = promote(type_of(b, left), type_of(b, right))
    result = BOOL if common.weak else boolean
    if Kind.FLOAT in (type_of(b, left).kind, type_of(b, right).kind):
        predicate = "une" if kind is ast.NotEq else f"o{relation.predicate}"
        return b.number(result, b.test(predicate, cast(b, left, common).value, cast(b, right, common).value))
    common = _holding(b, left, right)
    x, y = cast(b, left, common), cast(b, right, common)
    sign = "" if kind in (ast.Eq, ast.NotEq) else "s" if common.is_signed else "u"
    value = b.test(sign + relation.predicate, x.value, y.value)
    return b.number(result, value, ranges.indicator(relation.where(x.form, y.form)))


def _holding(b: Builder, *sides: Value) -> Type:
    """Integers compare by their true values, whatever their types."""
    ends = [end for side in sides for end in (b.bounds(side) if isinstance(side, Number) else [int(side)])]
    types = [side.type for side in sides if isinstance(side, Number) and side.type.kind is Kind.INTEGER]
    fitting = [type for type in types if type.holds(min(ends), max(ends))]
    widest = Type(Kind.INTEGER, max(end.bit_length() for end in ends) + 1)
    return INT if INT in fitting else next(iter(fitting), widest)
