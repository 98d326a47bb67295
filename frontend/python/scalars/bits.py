"""Fields and counts of an integer's bits, and the bits of a float."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from ....ir.dialects import arith, math
from ....ir.errors import TepalError
from ....ir.limits import MAX_INTEGER_WIDTH
from ....ir.spans import Span, wrapped
from ..builder import Builder
from ..constants import fold
from ..types import INT, Kind, Type, i64, named_by, strong, type_of_constant, u8, unsigned
from ..values import Number, Value, alternatives, describe, is_constant
from . import integers, mixed, ranges
from .conversions import cast, convert, require_within, resize, type_of
from .operators import binary, condition_of


def bits(x: Any, low: int, width: int = 1, *, signed: bool = False) -> int:
    """The `width` bits of the integer `x` from bit `low` up, as an `int`. Bit 0 is the least significant."""
    low, width = _field(type_of_constant(x), low, width)
    return wrapped(int(x) >> low, width, signed)


def with_bits(x: Any, low: int, width: int, value: Any) -> Any:
    """`x`, with its `width` bits from bit `low` up replaced by the lowest of `value`."""
    type = type_of_constant(x)
    low, width = _field(type, low, width)
    mask, field = (1 << width) - 1, int(value) if isinstance(value, np.bool_) else operator.index(value)
    whole = int(x) & ~(mask << low) | (field & mask) << low
    return whole if type is None or type.weak else type(whole)


def to_bits(x: Any) -> Any:
    """The bits of a float, as the unsigned integer of its width."""
    type = _float(type_of_constant(x))
    return type(x).view(unsigned(type.width).dtype)


def from_bits(word: Any, type: Any) -> Any:
    """The float of this type whose bits are the lowest of the integer `word`."""
    to = _float(named_by(type))
    return unsigned(to.width)(operator.index(word)).view(to.dtype)


def _float(type: Type | None) -> Type:
    if type is None or type.kind is not Kind.FLOAT:
        raise TepalError(f"expected a float type, such as tepal.f32, got {type or 'something else'}")
    return strong(type)


def _room(type: Type | None, width: Any) -> int:
    """The highest bit at which such a field can start."""
    if type is None or type.kind is not Kind.INTEGER:
        advice = "; tepal.to_bits() gives a float's bits" * bool(type and type.kind is Kind.FLOAT)
        raise TepalError(f"only an integer has fields of bits{advice}")
    most = MAX_INTEGER_WIDTH - 1 if type.weak else type.width
    if not (isinstance(width, Integral) and 1 <= int(width) <= most):
        raise TepalError(f"the width of a field of {type} must be a constant from 1 to {most}")
    return most - int(width)


def _outside(type: Type | None, room: int) -> str:
    return f"this field is out of bounds for {type}: it can start at bit 0 to {room}"


def _field(type: Type | None, low: Any, width: Any) -> tuple[int, int]:
    if not 0 <= operator.index(low) <= (room := _room(type, width)):
        raise ValueError(_outside(type, room))
    return int(low), int(width)


def _start(b: Builder, x: Value, low: Value, width: Value) -> Value:
    """`low`, which the run checks. Inside a type of fixed width it is then known to be small."""
    type, low = type_of(b, x), mixed.as_index(b, low)
    room = fold(b, _room, type, width)
    if isinstance(low, int):
        if not 0 <= low <= room:
            raise b.error(_outside(type, room))
        return low
    require_within(b, low, Span(0, room), _outside(type, room))
    return b.number(INT, low.value, ranges.between(*(min(max(end, 0), room) for end in b.bounds(low))))


def _each_type(b: Builder, rule: Callable[[Value], Value], x: Value) -> Value:
    """For a rule that may depend on the type of `x` in any way."""
    return mixed.distribute(b, rule, [x], lambda type: type, is_exact=True)


def _of_bits(b: Builder, x: Value, low: Value, width: Value = 1, *, signed: Value = False) -> Value:
    if not isinstance(is_signed := condition_of(b, signed), bool):
        raise b.error("`signed` must be a constant")
    starts = [_start(b, each, low, width) for each in alternatives(x)]
    shifted = binary(b, ast.RShift, mixed.cast(b, x, INT), starts[0])
    return cast(b, cast(b, shifted, Type(Kind.INTEGER, int(width), is_signed)), INT)


def _of_with_bits(b: Builder, x: Value, low: Value, width: Value, value: Value) -> Value:
    if any(type_of(b, each).kind is Kind.FLOAT for each in alternatives(value)):
        raise b.error(f"expected an integer for the field, got {describe(value)}")

    def replaced(x: Value) -> Value:
        start, mask, type = _start(b, x, low, width), (1 << int(width)) - 1, type_of(b, x)
        field = mixed.cast(b, value, unsigned(int(width)))
        to = INT if type.weak else type
        ones, field, start = (cast(b, each, to) for each in (mask, field, start))
        hole = integers.bitwise_xor(b, integers.shift_left(b, ones, start), cast(b, -1, to))
        kept = integers.bitwise_and(b, cast(b, x, to), hole)
        return integers.bitwise_or(b, kept, integers.shift_left(b, field, start))

    return _each_type(b, replaced, x)


def viewed(b: Builder, x: Value, to: Type) -> Number:
    """The same bits, as another type of that width."""
    number = cast(b, x, strong(type_of(b, x)))
    if Kind.FLOAT not in (number.type.kind, to.kind) or number.type == to:
        return cast(b, number, to)
    return b.number(to, b.op(arith.BitcastOp, number.value, to=to.ir))


def _of_to_bits(b: Builder, x: Value) -> Value:
    def rule(x: Value) -> Value:
        return viewed(b, x, unsigned(fold(b, _float, type_of(b, x)).width))

    return _each_type(b, rule, x)


def _of_from_bits(b: Builder, word: Value, type: Value) -> Value:
    to = fold(b, _float, named_by(type))
    if any(type_of(b, each).kind is not Kind.INTEGER for each in alternatives(word)):
        raise b.error(f"expected an integer, got {describe(word)}")
    return viewed(b, mixed.cast(b, word, unsigned(to.width)), to)


def _count(b: Builder, kind: type[Operation], x: Value) -> tuple[Number, int]:
    """An op on the magnitude of `x`, and how many bits that has."""
    if type_of(b, x).kind is Kind.FLOAT:
        raise b.error(f"{describe(x)} has no bits to count; tepal.to_bits() gives them")
    size = integers.magnitude(b, cast(b, x, INT))
    width = max(b.bounds(size).high.bit_length(), 1)
    counted = b.op(kind, resize(b, size, IntegerType(width)))
    return cast(b, b.number(Type(Kind.INTEGER, width, False), counted, ranges.between(0, width)), INT), width


def _bit_count(b: Builder, x: Value) -> Value:
    return _count(b, math.CtPopOp, x)[0]


def _bit_length(b: Builder, x: Value) -> Value:
    zeros, width = _count(b, math.CountLeadingZerosOp, x)
    return binary(b, ast.Sub, width, zeros)


def _of_bitwise_count(b: Builder, x: Value, /) -> Value:
    def rule(x: Value) -> Value:
        return cast(b, _bit_count(b, convert(b, x, i64) if type_of(b, x).is_int else x), u8)

    return _each_type(b, rule, x)


def dtype_named(b: Builder, given: Value) -> Type:
    if type := named_by(given) or (named_by(fold(b, np.dtype, given)) if is_constant(given) else None):
        return strong(type)
    raise b.error(f"expected a type such as tepal.u32 or numpy.uint32, got {describe(given)}")


def _view(b: Builder, x: Value, dtype: Value) -> Value:
    source, to = type_of(b, x), dtype_named(b, dtype)
    if source.width != to.width or source.is_odd or Kind.BOOL in (source.kind, to.kind):
        raise b.error(f"a view must have the same 8, 16, 32 or 64 bits, but {source} and {to} do not")
    return viewed(b, x, to)


def _item(b: Builder, x: Value) -> Value:
    kind = type_of(b, x).kind
    return cast(b, x, named_by((bool, int, float)[kind]) or INT)


def _astype(b: Builder, x: Value, dtype: Value) -> Value:
    return convert(b, x, dtype_named(b, dtype))


def _is_numpys(type: Type) -> bool:
    return not (type.weak or type.is_odd)


# The rule of each method of a number, and the types that have it.
_METHODS: dict[str, tuple[Callable[..., Value], Callable[[Type], bool]]] = {
    "bit_count": (_bit_count, lambda type: type.kind is Kind.INTEGER or (type.weak and not type.kind)),
    "bit_length": (_bit_length, lambda type: type.weak and type.kind is not Kind.FLOAT),
    "view": (_view, _is_numpys),
    "astype": (_astype, _is_numpys),
    "item": (_item, _is_numpys),
}


@dataclass(frozen=True)
class Method:
    """A method of a value that varies. `rule` takes the builder, then the arguments of the call."""

    rule: Callable[..., Value]


def method_of(b: Builder, x: Value, name: str) -> Method | None:
    if name not in _METHODS:
        return None
    rule, has_it = _METHODS[name]
    for type in (type_of(b, each) for each in alternatives(x)):
        if not has_it(type):
            advice = (
                f"int(...).{name}()" if name.startswith("bit") else "a cast to one of NumPy's types first"
            )
            raise b.error(f"a value of type {type} has no '{name}'; write {advice}")
    if rule in (_view, _astype):
        return Method(lambda b, dtype: _each_type(b, lambda each: rule(b, each, dtype), x))
    return Method(lambda b: _each_type(b, lambda each: rule(b, each), x))


FUNCTIONS: dict[object, Callable[..., Value]] = {
    bits: _of_bits,
    with_bits: _of_with_bits,
    to_bits: _of_to_bits,
    from_bits: _of_from_bits,
    np.bitwise_count: _of_bitwise_count,
    int.bit_count: lambda b, x, /: _python_method(b, x, "bit_count"),
    int.bit_length: lambda b, x, /: _python_method(b, x, "bit_length"),
}


def _python_method(b: Builder, x: Value, name: str) -> Value:
    if not all(type_of(b, each).weak for each in alternatives(x)):
        raise b.error(f"int.{name}() takes an int, not {describe(x)}; write int(...).{name}()")
    return _each_type(b, lambda each: _METHODS[name][0](b, each), x)
