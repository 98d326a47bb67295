"""Python's operators on numbers of any types. Python itself works out those on constants."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from numbers import Integral

import numpy as np

from ....ir import marks
from ....ir.dialects import arith, math
from ....ir.limits import MAX_INTEGER_WIDTH, MAX_MEMORY_WORDS
from ....ir.spans import Span, hull
from .. import advice
from ..builder import Builder
from ..constants import fold
from ..control.branches import choose
from ..control.layouts import all_of, negation
from ..types import BOOL, FLOAT, INT, Kind, Type, boolean, f64, i8, integer_for, promote
from ..values import Array, Number, Value, alternatives, is_constant, scalar_type
from . import floats, integers
from .conversions import cast, cast_constant, convert, fits, require_within, type_of
from .integers import Rule
from .mixed import distribute, truth

_MAX_CONSTANT_BITS = 4 * MAX_INTEGER_WIDTH  # with room for the steps on the way to the widest
_MAX_CANDIDATES = 256  # each is a comparator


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
    differences: tuple[int | None, int | None]  # the least and greatest for which it holds; for `!=`, fails


_RELATIONS: dict[type[ast.cmpop], _Relation] = {
    ast.Eq: _Relation(operator.eq, "eq", (0, 0)),
    ast.NotEq: _Relation(operator.ne, "ne", (0, 0)),
    ast.Lt: _Relation(operator.lt, "lt", (None, -1)),
    ast.LtE: _Relation(operator.le, "le", (None, 0)),
    ast.Gt: _Relation(operator.gt, "gt", (1, None)),
    ast.GtE: _Relation(operator.ge, "ge", (0, None)),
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


def _as_numpy_sees(b: Builder, python: Callable[..., Value], *operands: Value) -> list[Value]:
    """The operands, with an enum or other subclass of `int` or `float` as the type that it counts as here."""
    types = [type_of(b, each) for each in operands]
    name = python.__name__.rstrip("_")
    for at, type in enumerate(types):
        base, method = (int if type.is_int else float), f"__{'r' * at}{name}__"
        is_reached = at == 0 or types[0].weak
        if (
            type.subclass
            and is_reached
            and getattr(type.subclass, method, None) is not getattr(base, method, None)
        ):
            raise b.error(
                f"{type} gives this operator a meaning of its own; write {base.__name__}(...) around it"
            )
    is_python = all(type.weak for type in types)

    def seen(value: Value, type: Type) -> Value:
        if not type.subclass or isinstance(value, Number):
            return convert(b, value, replace(type, subclass=None, weak=is_python)) if type.subclass else value
        return cast_constant(b, value, type) if is_python else np.asarray(value)[()]

    return list(map(seen, operands, types))


def _working_type(kind: type[ast.operator], left: Type, right: Type) -> Type:
    entry, common = _BINARY[kind], promote(left, right)
    if kind is ast.Div and common.kind is not Kind.FLOAT:
        return FLOAT if common.weak else f64
    if common == BOOL and entry.on_floats:
        return INT
    if common.kind is Kind.BOOL and not entry.on_booleans and kind is not ast.Sub:
        return INT if common.weak else i8
    return common


def binary(b: Builder, kind: type[ast.operator], left: Value, right: Value) -> Value:
    sequences = [each for each in (left, right) if isinstance(each, tuple | list)]
    is_repeated = kind is ast.Mult and sequences and any(isinstance(x, Integral) for x in (left, right))
    if (kind is ast.Add and len(sequences) == 2) or is_repeated or is_constant((left, right)):
        return _on_constants(b, kind, left, right)
    is_integral = all(
        (type := scalar_type(x)) and type.kind is not Kind.FLOAT
        for x in (*alternatives(left), *alternatives(right))
    )
    rounds_once = is_integral or kind in (ast.Add, ast.Sub, ast.Mult, ast.Div)
    return distribute(
        b, partial(_binary, b, kind), (left, right), partial(_working_type, kind), rounds_once=rounds_once
    )


def _on_constants(b: Builder, kind: type[ast.operator], left: Value, right: Value) -> Value:
    if _too_large(kind, left, right):
        raise b.error(f"this {_BINARY[kind].symbol} gives a constant that is too large for any type or array")
    return fold(b, _BINARY[kind].python, left, right)


def _binary(b: Builder, kind: type[ast.operator], left: Value, right: Value) -> Value:
    if is_constant((left, right)):
        return _on_constants(b, kind, left, right)
    entry = _BINARY[kind]
    left, right = _as_numpy_sees(b, entry.python, left, right)
    types = type_of(b, left), type_of(b, right)
    common = _working_type(kind, *types)
    if kind is ast.Pow and common == INT and is_constant(right) and right < 0:
        common = FLOAT
    rule = (entry.on_booleans, entry.on_integers, entry.on_floats)[common.kind]
    if rule is None:
        raise b.error(f"there is no {entry.symbol} for {types[0]} and {types[1]}")
    if common == FLOAT and kind in (ast.Div, ast.FloorDiv, ast.Mod):
        require_within(
            b,
            truth(b, right) if isinstance(right, Number) else bool(right),
            Span(1, 1),
            "this divides by zero",
        )
    if common == FLOAT and kind is ast.Div and is_constant(left) and left == 0 and types[1].is_int:
        # As in the mean of a sum that no iteration has added to. It needs no divider.
        return choose(b, condition_of(b, compare(b, ast.Lt, right, 0)), lambda: left / -1, lambda: left / 1)
    if common == FLOAT and kind is ast.Div and FLOAT not in types:
        quotient = floats.divide_ints(b, cast(b, left, INT), cast(b, right, INT))
        advice.on_operator(b, entry.symbol, left, right, quotient)
        return quotient
    x, y = convert(b, left, common), convert(b, right, common)
    result = rule(b, x, y)
    advice.on_operator(b, entry.symbol, left, right, result)
    if b.reassociates and kind in (ast.Add, ast.Sub, ast.Mult):
        marks.allow_reassociation(result.value.owner)
    if common == FLOAT and kind is ast.Pow:
        floats.require_finite(b, result, x, y)
    return b.computed_by(entry.python, result) if kind is ast.Pow else result


def unary(b: Builder, kind: type[ast.unaryop], value: Value) -> Value:
    return distribute(b, partial(_unary, b, kind), [value], rounds_once=True)


def _unary(b: Builder, kind: type[ast.unaryop], value: Value) -> Value:
    if is_constant(value):
        return fold(b, _UNARY[kind], value)
    (value,) = _as_numpy_sees(b, _UNARY[kind], value)
    if (type := value.type) == BOOL:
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


def condition_of(b: Builder, value: Value) -> bool | Number:
    """Whether it counts as true."""
    if isinstance(value, tuple | list) or is_constant(value):
        return fold(b, bool, value)
    if isinstance(value, Array) and value.shape:
        raise b.error(
            "an array is neither true nor false; write .any() or .all(), or use numpy.where, & and |"
        )
    return truth(b, value)


def compare(b: Builder, kind: type[ast.cmpop], left: Value, right: Value) -> Value:
    if is_constant((left, right)):
        return fold(b, _ON_CONSTANTS[kind], left, right)
    if kind in (ast.Is, ast.IsNot):
        same = _is_identical(b, left, right)
        return same if kind is ast.Is else negation(b, same)
    if kind in (ast.In, ast.NotIn):
        absent = _is_absent(b, left, right)
        return absent if kind is ast.NotIn else negation(b, absent)

    def working(*types: Type) -> Type:
        return promote(*types) if any(type.kind is Kind.FLOAT for type in types) else INT

    return distribute(b, partial(_compare, b, kind), (left, right), working, rounds_once=True)


def _is_identical(b: Builder, left: Value, right: Value) -> bool | Number:
    if left is None or right is None:
        return False
    type = scalar_type(left)
    if type and type.subclass and issubclass(type.subclass, Enum) and scalar_type(right) == type:
        return truth(b, _compare(b, ast.Eq, cast(b, left, INT), cast(b, right, INT)))
    raise b.error("`is` works on constants, None and the members of an enum; compare with ==")


def _is_absent(b: Builder, item: Value, items: Value) -> bool | Number:
    if not isinstance(items, tuple | list | range) or len(items) > _MAX_CANDIDATES:
        raise b.error(
            f"`in` needs a tuple, list or range of up to {_MAX_CANDIDATES} numbers here; use a loop"
        )
    return all_of(b, [negation(b, condition_of(b, compare(b, ast.Eq, each, item))) for each in items])


def _compare(b: Builder, kind: type[ast.cmpop], left: Value, right: Value) -> Value:
    relation = _RELATIONS[kind]
    if is_constant((left, right)):
        return fold(b, relation.python, left, right)
    left, right = _as_numpy_sees(b, relation.python, left, right)
    types = type_of(b, left), type_of(b, right)
    common = promote(*types)
    result = BOOL if common.weak else boolean
    if common.weak and common.kind is Kind.FLOAT and not (fits(b, left, FLOAT) and fits(b, right, FLOAT)):
        sides = (cast(b, *each) for each in zip((left, right), types, strict=True))
        return b.number(result, floats.compare_exactly(b, relation.predicate, *sides))
    if any(type.kind is Kind.FLOAT for type in types):
        sides = (cast(b, each, common).value for each in (left, right))
        return b.number(result, floats.compare(b, relation.predicate, *sides))
    common = _holding(b, left, right)
    x, y = cast(b, left, common), cast(b, right, common)
    sign = "" if kind in (ast.Eq, ast.NotEq) else "s" if common.is_signed else "u"
    value = b.test(sign + relation.predicate, x.value, y.value)
    held = b.facts.holds(x.form - y.form, *relation.differences)
    return b.number(result, value, 1 - held if kind is ast.NotEq else held)


def _holding(b: Builder, *sides: Value) -> Type:
    """Integers compare by their true values, whatever their types."""
    bounds = hull(map(b.bounds, sides))
    types = [side.type for side in sides if isinstance(side, Number) and side.type.kind is Kind.INTEGER]
    fitting = [type for type in types if type.holds(*bounds)]
    return INT if INT in fitting else next(iter(fitting), integer_for(*bounds))
