"""The operators on two integers of one type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from ...ir import arith, math
from . import ranges
from .builder import Builder
from .conversions import cast, constant_of, require_within, resize
from .ranges import Form
from .types import INT, Kind, Type, signed
from .values import Number

Rule = Callable[[Builder, Number, Number], Number]

MODEST = 1 << 24  # index arithmetic stays well within this


def _exact(b: Builder, kind: type[Operation], x: Number, y: Number, form: Form) -> Number:
    """The result of an op whose true value is `form`, unless that wraps."""
    value = b.op(kind, x.value, y.value)
    low, high = b.facts.bounds(form)
    if x.type.holds(low, high):
        result = b.number(x.type, value, form)
        if x.type.weak or not INT.holds(*x.type.ends):
            return result
        twin = b.op(kind, cast(b, x, INT).value, cast(b, y, INT).value)
        return replace(result, twin=Number(INT, twin, result.form))
    if not x.type.weak:
        return b.number(x.type, value)
    result, wide = b.number(INT, value, form), signed(2 * INT.width)
    true = b.op(kind, resize(b, x, wide), resize(b, y, wide))
    b.require(
        b.test("eq", true, resize(b, result, wide)), "this int needs more than 64 bits; cast an operand"
    )
    return result


def _spanning(*values: int) -> Form:
    return ranges.between(min(values), max(values))


def add(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.AddiOp, x, y, x.form.add(y.form))


def subtract(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.SubiOp, x, y, x.form.sub(y.form))


def multiply(b: Builder, x: Number, y: Number) -> Number:
    if constant_of(x) is None and constant_of(y) is None:
        return _exact(b, arith.MuliOp, x, y, _spanning(*(p * q for p in b.bounds(x) for q in b.bounds(y))))
    return _exact(b, arith.MuliOp, x, y, x.form.mul(y.form))


def _divisor(b: Builder, y: Number) -> int | None:
    """The divisor, if it is a positive constant."""
    if (divisor := constant_of(y)) == 0:
        raise b.error("this divides by zero")
    return divisor if divisor and divisor > 0 else None


def floor_divide(b: Builder, x: Number, y: Number) -> Number:
    if divisor := _divisor(b, y):
        kind = arith.FloorDivSIOp if x.type.is_signed else arith.DivUIOp
        return _exact(b, kind, x, y, ranges.floor_quotient(x.form, divisor))
    low, high = b.bounds(x)
    if min(low, b.bounds(y)[0]) >= 0:
        return _exact(b, arith.DivUIOp, x, y, ranges.between(0, high))
    return _exact(b, arith.FloorDivSIOp, x, y, _spanning(low, high, -low, -high))


def modulo(b: Builder, x: Number, y: Number) -> Number:
    """It has the sign of the divisor."""
    divisor, low, (least, greatest) = _divisor(b, y), b.bounds(x)[0], b.bounds(y)
    form = _spanning(0, min(least + 1, 0), max(greatest - 1, 0))
    if min(low, least) >= 0:
        return _exact(b, arith.RemUIOp, x, y, form)
    if divisor and x.type.weak and low > -MODEST and max(b.bounds(x)[1], divisor) < MODEST:
        return modulo(b, add(b, x, cast(b, -(low // divisor) * divisor, INT)), y)  # which stays affine
    if divisor and divisor.bit_count() == 1:
        return b.number(x.type, b.op(arith.AndIOp, x.value, divisor - 1), form)
    rest = b.op(arith.RemSIOp, x.value, y.value)
    if least >= 0:
        is_off = b.test("slt", rest, 0)
    else:
        is_off = b.op(
            arith.AndIOp, b.test("ne", rest, 0), b.test("slt", b.op(arith.XOrIOp, rest, y.value), 0)
        )
    return b.number(x.type, b.select(is_off, b.op(arith.AddiOp, rest, y.value), rest), form)


def power(b: Builder, x: Number, y: Number) -> Number:
    if x.type.weak:
        return _python_power(b, x, y)
    require_within(b, y, 0, y.type.ends[1], "an integer cannot be raised to a negative power")
    wide = Type(Kind.INTEGER, x.type.width + (not x.type.is_signed))  # `ipowi` reads the exponent as signed
    return cast(b, b.number(wide, b.op(math.IPowIOp, resize(b, x, wide), resize(b, y, wide))), x.type)


def _python_power(b: Builder, x: Number, y: Number) -> Number:
    one, exponent = cast(b, 1, INT), constant_of(y)
    if constant_of(x) == 2:
        return shift_left(b, one, y)
    if exponent is None or exponent not in range(INT.width):
        raise b.error(
            "a power of two ints needs the base 2 or a constant exponent from 0 to 63; cast one of them"
        )
    result = one
    for bit in f"{exponent:b}":
        result = multiply(b, result, result)
        result = multiply(b, result, x) if bit == "1" else result
    return result


def shift_left(b: Builder, x: Number, y: Number) -> Number:
    width = x.type.width
    if x.type.weak:
        require_within(b, y, 0, width - 1, f"an int can be shifted left by 0 to {width - 1} places")
    low, high = b.bounds(y)
    if low == high and low in range(width):
        return _exact(b, arith.ShLIOp, x, y, x.form.mul(ranges.exactly(1 << low)))
    if not x.type.weak and (low < 0 or high >= width):
        return b.number(x.type, b.op(arith.ShLIOp, x.value, y.value))
    places = (min(max(amount, 0), width - 1) for amount in (low, high))
    return _exact(b, arith.ShLIOp, x, y, _spanning(*(end << by for by in places for end in b.bounds(x))))


def shift_right(b: Builder, x: Number, y: Number) -> Number:
    if x.type.weak:
        require_within(b, y, 0, INT.ends[1], "the shift count is negative")
    kind, places = arith.ShRSIOp if x.type.is_signed else arith.ShRUIOp, constant_of(y)
    if places is not None and places in range(x.type.width):
        return _exact(b, kind, x, y, ranges.floor_quotient(x.form, 1 << places))
    return b.number(x.type, b.op(kind, x.value, y.value), _spanning(0, *b.bounds(x)))


def bitwise_and(b: Builder, x: Number, y: Number) -> Number:
    masks = [high for low, high in map(b.bounds, (x, y)) if low >= 0]
    form = (
        x.form.min(y.form) if x.type.kind is Kind.BOOL else ranges.between(0, min(masks)) if masks else None
    )
    return b.number(x.type, b.op(arith.AndIOp, x.value, y.value), form)


def _merging(kind: type[Operation]) -> Rule:
    def rule(b: Builder, x: Number, y: Number) -> Number:
        ends = *b.bounds(x), *b.bounds(y)
        form = ranges.between(0, (1 << max(ends).bit_length()) - 1) if min(ends) >= 0 else None
        return b.number(x.type, b.op(kind, x.value, y.value), form)

    return rule


bitwise_or, bitwise_xor = _merging(arith.OrIOp), _merging(arith.XOrIOp)


def minimum(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.MinSIOp if x.type.is_signed else arith.MinUIOp, x, y, x.form.min(y.form))


def maximum(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.MaxSIOp if x.type.is_signed else arith.MaxUIOp, x, y, x.form.max(y.form))


def magnitude(b: Builder, x: Number) -> Number:
    """As in NumPy, that of the most negative number is itself."""
    low = b.bounds(x)[0]
    if low >= 0:
        return x
    if x.type.weak:
        require_within(b, x, -INT.ends[1], INT.ends[1], "this int needs more than 64 bits; cast it")
    value: SSAValue = b.op(math.AbsIOp, x.value)
    return b.number(x.type, value, x.form.max(x.form.neg()) if x.type.weak or low > x.type.ends[0] else None)
