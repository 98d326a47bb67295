"""From one scalar type to another."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import SSAValue

from ...ir import arith
from . import ranges
from .builder import Builder
from .types import BOOL, INT, Kind, Type
from .values import Number, Value, describe, scalar_type


def type_of(b: Builder, value: Value) -> Type:
    if (type := scalar_type(value)) is None:
        raise b.error(f"expected a single number, got {describe(value)}")
    return type


def constant_of(number: Number) -> int | None:
    is_fixed = number.type.kind is not Kind.FLOAT and isinstance(number.value.owner, arith.ConstantOp)
    return int(str(number.form.min_val())) if is_fixed else None


def cast(b: Builder, value: Value, to: Type) -> Number:
    """Integers wrap; floats that become integers lose their fraction and saturate."""
    source = type_of(b, value)
    if not isinstance(value, Number):
        return _constant(b, value, to)
    if source == to:
        return value
    if (constant := constant_of(value)) is not None:
        return _constant(b, constant, to)
    if value.twin and value.twin.type == to:
        return value.twin
    if to.kind is Kind.BOOL:
        return replace(truth(b, value), type=to)
    if source.kind is Kind.FLOAT:
        return b.number(to, _from_float(b, value, to))
    if to.kind is Kind.FLOAT:
        plain = resize(b, value, Type(Kind.INTEGER, source.width))
        return b.number(to, b.op(arith.SIToFPOp if source.is_signed else arith.UIToFPOp, plain, to=to.ir))
    if not to.holds(*b.bounds(value)):
        return b.number(to, resize(b, value, to))
    return Number(to, resize(b, value, to), value.form, value if source == INT else value.twin)


def convert(b: Builder, value: Value, to: Type) -> Number:
    """An implied cast. As in NumPy, a Python integer must fit its new type; so must what becomes one."""
    source = type_of(b, value)
    if source.kind is to.kind is Kind.INTEGER and (source.weak or to.weak):
        if isinstance(value, Number):
            require_within(
                b, value, *to.ends, f"this integer is out of bounds for {to}; a cast would wrap it"
            )
        elif not to.holds(int(value), int(value)):
            advice = "cast it to a wider type" if to.weak else f"write {to}({value}) to wrap it"
            raise b.error(f"{value} is out of bounds for {to}; {advice}")
    return cast(b, value, to)


def as_index(b: Builder, value: Value) -> int | Number:
    """A subscript, a size or a loop bound."""
    if type_of(b, value).kind is not Kind.INTEGER:
        raise b.error(f"expected an integer, got {describe(value)}")
    return convert(b, value, INT) if isinstance(value, Number) else int(value)


def truth(b: Builder, value: Value) -> Number:
    source = type_of(b, value)
    if not isinstance(value, Number):
        return _constant(b, value, BOOL)
    if source.kind is Kind.BOOL:
        return value
    if source.kind is Kind.FLOAT:
        return b.number(BOOL, b.test("une", value.value, 0))
    return b.number(BOOL, b.test("ne", value.value, 0), ranges.indicator(value.form.non_zero_set()))


def require_within(b: Builder, number: Number, low: int, high: int, message: str) -> None:
    least, greatest = b.bounds(number)
    sign = "s" if number.type.is_signed else "u"
    if least < low:
        b.require(b.test(f"{sign}ge", number.value, low), message)
    if greatest > high:
        b.require(b.test(f"{sign}le", number.value, high), message)


def resize(b: Builder, number: Number, to: Type) -> SSAValue:
    source = number.type
    if source.ir == to.ir:
        return number.value
    if INT in (source, to):
        kind = arith.IndexCastOp if source.is_signed else arith.IndexCastUIOp
    else:
        kind = (
            arith.TruncIOp
            if to.width < source.width
            else arith.ExtSIOp
            if source.is_signed
            else arith.ExtUIOp
        )
    return b.op(kind, number.value, to=to.ir)


def from_stored(b: Builder, value: SSAValue, type: Type) -> SSAValue:
    return value if value.type == type.ir else b.op(UnrealizedConversionCastOp, value, to=type.ir)


def to_stored(b: Builder, number: Number) -> SSAValue:
    stored = number.type.stored
    return (
        number.value
        if stored == number.type.ir
        else b.op(UnrealizedConversionCastOp, number.value, to=stored)
    )


def _constant(b: Builder, value: Value, to: Type) -> Number:
    try:
        with np.errstate(all="ignore"):
            number = to(value)
    except OverflowError as error:
        raise b.error(str(error)) from None
    if to.kind is Kind.FLOAT:
        return b.number(to, b.literal(float(number), to.ir))
    return Number(to, b.literal(int(number), to.ir), ranges.exactly(int(number)))


def _from_float(b: Builder, number: Number, to: Type) -> SSAValue:
    if to.kind is Kind.FLOAT:
        kind = arith.ExtFOp if to.width > number.type.width else arith.TruncFOp
        return number.value if to.ir == number.type.ir else b.op(kind, number.value, to=to.ir)
    plain = Type(Kind.INTEGER, to.width, to.is_signed)
    whole = b.op(arith.FPToSIOp if to.is_signed else arith.FPToUIOp, number.value, to=plain.ir)
    return resize(b, b.number(plain, whole), to)
