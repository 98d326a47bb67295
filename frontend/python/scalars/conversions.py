"""From one scalar type to another."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import IndexType, IntegerType, UnrealizedConversionCastOp
from xdsl.ir import Attribute, SSAValue

from ....ir.dialects import arith
from ....ir.limits import MAX_INTEGER_WIDTH
from ....ir.spans import Span, signed_width
from ....ir.types import bit_width
from ..builder import Builder
from ..types import BOOL, FLOAT, INT, Kind, Type, f64
from ..values import Number, Value, describe, scalar_type
from . import ranges
from .ranges import Form

INDEX = IndexType()


def type_of(b: Builder, value: Value) -> Type:
    if (type := scalar_type(value)) is None:
        raise b.error(f"expected a single number, got {describe(value)}")
    return type


def constant_of(number: Number) -> int | None:
    is_fixed = number.type.kind is not Kind.FLOAT and isinstance(number.value.owner, arith.ConstantOp)
    return number.form.constant if is_fixed and not number.form.terms else None


def carrier(type: Type, bounds: Span) -> Attribute:
    """What the IR holds such a number in."""
    return IntegerType(signed_width(*bounds)) if type.is_int and not INT.holds(*bounds) else type.ir


def python_int(b: Builder, value: SSAValue, form: Form, twin: SSAValue | None = None) -> Number:
    """The `int` whose signed bits are `value`."""
    return cast(b, b.number(INT, value, form, twin), INT)


def fits(b: Builder, scalar: Value, to: Type) -> bool:
    """Whether a cast is known to keep the value."""
    source = type_of(b, scalar)
    if source.kind is Kind.FLOAT:
        if isinstance(scalar, Number) or to.kind is not Kind.FLOAT:
            return to.kind is Kind.FLOAT and to.width >= source.width
        return math.isnan(scalar) or float(cast_constant(b, scalar, to)) == float(scalar)
    if to.kind is Kind.FLOAT:
        low, high = b.bounds(scalar)
        is_round = low == high and abs(low) < 1 << 1000 and float(cast_constant(b, low, to)) == low
        return is_round or max(-low, high) <= 2 << np.finfo(to.dtype).nmant
    return to.is_int or to.holds(*b.bounds(scalar))


def cast(b: Builder, value: Value, to: Type) -> Number:
    """Integers wrap, but for an `int`; floats that become integers lose their fraction and saturate."""
    source = type_of(b, value)
    if not isinstance(value, Number):
        return _constant(b, value, to)
    if source == to and (not to.is_int or value.value.type == INDEX):
        return value
    if (constant := constant_of(value)) is not None:
        return _constant(b, constant if source.weak else source(constant), to)
    if to.kind is Kind.BOOL:
        return replace(truth(b, value), type=to)
    if source.kind is Kind.FLOAT:
        return _from_float(b, value, to)
    if to.kind is Kind.FLOAT:
        if source.weak and to.width < f64.width and not fits(b, value, f64):  # NumPy rounds it twice
            return cast(b, cast(b, value, FLOAT), to)
        plain = resize(b, value, IntegerType(bit_width(value.value.type)))
        return b.number(to, b.op(arith.SIToFPOp if source.is_signed else arith.UIToFPOp, plain, to=to.ir))
    bounds = b.bounds(value)
    resized = resize(b, value, carrier(to, bounds))
    if not (to.is_int or to.holds(*bounds)):
        return b.number(to, resized)
    return Number(to, resized, value.form, value.value if value.value.type == INDEX else value.twin)


def convert(b: Builder, value: Value, to: Type) -> Number:
    """An implied cast. A Python integer must fit its new type, and so must a float's whole part."""
    source = type_of(b, value)
    if to.kind is Kind.INTEGER and source.kind is Kind.FLOAT:
        _require_whole_part(b, cast(b, value, source), to)
    elif to.kind is Kind.INTEGER and source.is_int and not to.weak:
        if not isinstance(value, Number) and not to.holds(value, value):
            raise b.error(f"{value} is out of bounds for {to}; write {to}({value}) to wrap it")
        require_within(b, value, to.ends, f"this integer is out of bounds for {to}; {to}(...) would wrap it")
    return cast(b, value, to)


def _require_whole_part(b: Builder, number: Number, to: Type) -> None:
    low, high = (
        float(np.float64(min(max(end, -(1 << 1023)), 1 << 1023))) for end in (to.ends[0], to.ends[1] + 1)
    )
    wide = cast(b, number, f64).value
    above = b.test("ogt", wide, low - 1) if low - 1 < low else b.test("oge", wide, low)
    advice = "cast it to a type of enough bits" if to.weak else f"{to}(...) would saturate it"
    bound = "a 64-bit int" if to.weak else to
    b.require(
        b.op(arith.AndIOp, above, b.test("olt", wide, high)),
        f"this float is out of bounds for {bound}; {advice}",
    )


def to_index(b: Builder, value: Value) -> Number:
    """An integer as an `int` of 64 bits."""
    number, message = cast(b, value, INT), "this int needs more than 64 bits"
    if not isinstance(value, Number) and not INT.holds(*b.bounds(value)):
        raise b.error(message)
    require_within(b, number, INT.ends, message)
    return Number(INT, resize(b, number, INDEX), number.form)


def truth(b: Builder, value: Value) -> Number:
    source = type_of(b, value)
    if not isinstance(value, Number):
        return _constant(b, value, BOOL)
    if source.kind is Kind.BOOL:
        return replace(value, type=BOOL)
    if source.kind is Kind.FLOAT:
        return b.number(BOOL, b.test("une", value.value, 0))
    return b.number(BOOL, b.test("ne", value.value, 0), 1 - b.facts.holds(value.form, 0, 0))


def require_within(b: Builder, scalar: Value, bounds: Span, message: str) -> None:
    (low, high), (least, greatest) = bounds, b.bounds(scalar)
    if greatest < low or least > high:
        b.require(cast(b, False, BOOL).value, message)
    elif least < low or greatest > high:
        sign = "s" if scalar.type.is_signed else "u"
        for is_open, predicate, end in ((least < low, "ge", low), (greatest > high, "le", high)):
            if is_open:
                b.require(b.test(sign + predicate, scalar.value, end), message)


def resize(b: Builder, number: Number, to: Attribute) -> SSAValue:
    """An integer's low bits, or all of them and more."""
    value, is_signed = number.value, number.type.is_signed
    if value.type == to:
        return value
    if (constant := constant_of(number)) is not None:
        return b.literal(constant, to)
    if number.twin and (to == INDEX or (number.type.is_int and bit_width(to) <= INT.width)):
        value = number.twin
    if INDEX in (value.type, to):
        kind = arith.IndexCastOp if is_signed else arith.IndexCastUIOp
    elif bit_width(to) < bit_width(value.type):
        kind = arith.TruncIOp
    else:
        kind = arith.ExtSIOp if is_signed else arith.ExtUIOp
    return value if value.type == to else b.op(kind, value, to=to)


def from_stored(b: Builder, value: SSAValue, type: Type) -> SSAValue:
    return value if value.type == type.ir else b.op(UnrealizedConversionCastOp, value, to=type.ir)


def to_stored(b: Builder, number: Number) -> SSAValue:
    type = number.type
    return (
        number.value
        if type.stored == type.ir
        else b.op(UnrealizedConversionCastOp, number.value, to=type.stored)
    )


def cast_constant(b: Builder, value: Value, to: Type) -> Value:
    """To the base of a subclass, which need not have every value."""
    try:
        with np.errstate(all="ignore"):
            return replace(to, subclass=None)(value)
    except (OverflowError, ValueError) as error:
        raise b.error(f"this constant cannot be {to}: {error}") from None


def _constant(b: Builder, value: Value, to: Type) -> Number:
    constant = cast_constant(b, value, to)
    if to.kind is Kind.FLOAT:
        return b.number(to, b.literal(float(constant), to.ir))
    whole = int(constant)
    if to.is_int and signed_width(whole) > MAX_INTEGER_WIDTH:
        raise b.error(f"this constant needs more bits than the limit of {MAX_INTEGER_WIDTH:,}")
    return Number(to, b.literal(whole, carrier(to, Span(whole, whole))), ranges.Form(whole))


def _from_float(b: Builder, number: Number, to: Type) -> Number:
    if to.kind is not Kind.FLOAT:
        whole = b.op(
            arith.FPToSIOp if to.is_signed else arith.FPToUIOp, number.value, to=IntegerType(to.width)
        )
        return b.number(to, b.op(arith.IndexCastOp, whole, to=INDEX) if to.is_int else whole)
    if to.ir == number.type.ir:
        return replace(number, type=to)
    if number.twin and number.twin.type == to.ir:
        return b.number(to, number.twin)
    kind = arith.ExtFOp if to.width > number.type.width else arith.TruncFOp
    return b.number(to, b.op(kind, number.value, to=to.ir))
