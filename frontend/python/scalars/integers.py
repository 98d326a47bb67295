"""The operators on two integers of one type. Those of a fixed width wrap; Python's own grow."""

from __future__ import annotations

from collections.abc import Callable
from operator import lshift, mul

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from ....ir.dialects import arith, math
from ....ir.limits import MAX_INTEGER_WIDTH
from ....ir.spans import Span, bitwise_span, monotone, signed_width
from ..builder import Builder
from ..types import INT, Kind, Type
from ..values import Number
from . import ranges
from .conversions import INDEX, carrier, cast, constant_of, python_int, require_within, resize, to_index
from .ranges import Form

Rule = Callable[[Builder, Number, Number], Number]

MODEST = 1 << 24  # index arithmetic stays well within this

# The low bits of their results need only the low bits of their operands.
_MODULAR = (arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.ShLIOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)


def _exact(b: Builder, kind: type[Operation], x: Number, y: Number, form: Form) -> Number:
    """The result of an op whose true value is `form`, unless that wraps."""
    bounds = b.facts.bounds(form)

    def in_index() -> Number:
        return b.number(INT, b.op(kind, resize(b, x, INDEX), resize(b, y, INDEX)), form)

    if not x.type.is_int:
        value = b.op(kind, x.value, y.value)
        if not x.type.holds(*bounds):
            return b.number(x.type, value)
        return b.number(x.type, value, form, in_index().value if INT.holds(*x.type.ends) else None)
    if kind in _MODULAR and INT.holds(*bounds):
        return in_index()
    bounds = bounds | b.bounds(x) | b.bounds(y)
    if signed_width(*bounds) > MAX_INTEGER_WIDTH:  # then the run checks that the operands are modest
        x, y = to_index(b, x), to_index(b, y)
        bounds = Type(Kind.INTEGER, 2 * INT.width).ends
        form = ranges.between(*bounds)
    wide = carrier(INT, bounds)
    value = b.op(kind, resize(b, x, wide), resize(b, y, wide))
    return python_int(b, value, form, in_index().value if kind in _MODULAR else None)


def _spanning(*values: int) -> Form:
    return ranges.between(min(values), max(values))


def add(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.AddiOp, x, y, x.form + y.form)


def subtract(b: Builder, x: Number, y: Number) -> Number:
    return _exact(b, arith.SubiOp, x, y, x.form - y.form)


def multiply(b: Builder, x: Number, y: Number) -> Number:
    if x.form.terms and y.form.terms:
        low, high = monotone(mul, b.bounds(x), b.bounds(y))
        return _exact(b, arith.MuliOp, x, y, ranges.between(0 if x.value is y.value else low, high))
    return _exact(
        b, arith.MuliOp, x, y, y.form * x.form.constant if y.form.terms else x.form * y.form.constant
    )


def _divisor(b: Builder, y: Number) -> int | None:
    """The divisor, if it is a positive constant."""
    if (divisor := constant_of(y)) == 0:
        raise b.error("this divides by zero")
    return divisor if divisor and divisor > 0 else None


def floor_divide(b: Builder, x: Number, y: Number) -> Number:
    if divisor := _divisor(b, y):
        kind = arith.FloorDivSIOp if x.type.is_signed else arith.DivUIOp
        return _exact(b, kind, x, y, b.facts.quotient(x.form, divisor))
    (low, high), least = b.bounds(x), b.bounds(y)[0]
    if min(low, least) >= 0:
        return _exact(b, arith.DivUIOp, x, y, ranges.between(0, high))
    return _exact(b, arith.FloorDivSIOp, x, y, _spanning(0, low, high, *(-low, -high) * (least < 0)))


def modulo(b: Builder, x: Number, y: Number) -> Number:
    """It has the sign of the divisor."""
    divisor, (low, high), (least, greatest) = _divisor(b, y), b.bounds(x), b.bounds(y)
    form = _spanning(0, min(least + 1, 0), max(greatest - 1, 0))
    is_mask = divisor is not None and divisor.bit_count() == 1
    if min(low, least) >= 0 and not (is_mask and x.type.is_int and not INT.holds(high, greatest)):
        return _exact(b, arith.RemUIOp, x, y, form)
    if divisor and x.type.weak and low > -MODEST and max(high, divisor) < MODEST:
        return modulo(b, add(b, x, cast(b, -(low // divisor) * divisor, INT)), y)  # which stays affine
    if divisor and is_mask:
        return bitwise_and(b, x, cast(b, divisor - 1, x.type))
    wide = carrier(x.type, b.bounds(x) | b.bounds(y))
    by = resize(b, y, wide)
    rest = b.op(arith.RemSIOp, resize(b, x, wide), by)
    if least >= 0:
        is_off = b.test("slt", rest, 0)
    else:
        is_off = b.op(arith.AndIOp, b.test("ne", rest, 0), b.test("slt", b.op(arith.XOrIOp, rest, by), 0))
    return cast(b, b.number(x.type, b.select(is_off, b.op(arith.AddiOp, rest, by), rest), form), x.type)


def power(b: Builder, x: Number, y: Number) -> Number:
    require_within(
        b, y, Span(0, y.ends.high), "a negative power of an integer is no integer; make the base a float"
    )
    if x.type.weak:
        return _python_power(b, x, y)
    wide = Type(Kind.INTEGER, x.type.width + (not x.type.is_signed))  # `ipowi` reads the exponent as signed
    value = b.op(math.IPowIOp, resize(b, x, wide.ir), resize(b, y, wide.ir))
    return cast(b, b.number(wide, value), x.type)


def _python_power(b: Builder, x: Number, y: Number) -> Number:
    one, exponent = cast(b, 1, INT), constant_of(y)
    if constant_of(x) == 2:
        return shift_left(b, one, y)
    if exponent is not None and exponent in range(MAX_INTEGER_WIDTH):
        result = x if exponent else one
        for bit in f"{exponent:b}"[1:]:
            result = multiply(b, result, result)
            result = multiply(b, result, x) if bit == "1" else result
        return result
    (low, high), most = b.bounds(x), max(b.bounds(y)[1], 0)
    size = max(-low, high, 1)
    if (size - 1).bit_length() * most >= MAX_INTEGER_WIDTH - 1:
        raise b.error(
            f"this power of two ints may need more than {MAX_INTEGER_WIDTH:,} bits; "
            "assert a bound on the exponent, or cast the base, as in i64(x) ** n"
        )
    bounds = (-(size**most) if low < 0 else 0, size**most)
    wide = IntegerType(signed_width(*bounds, low, high, most))
    return python_int(b, b.op(math.IPowIOp, resize(b, x, wide), resize(b, y, wide)), ranges.between(*bounds))


def shift_left(b: Builder, x: Number, y: Number) -> Number:
    low, high = b.bounds(y)
    if x.type.weak:
        room = MAX_INTEGER_WIDTH - signed_width(*b.bounds(x))
        most = max(high, 0) if high <= room else INT.width - 1
        require_within(b, y, Span(0, most), f"an int can be shifted left by 0 to {most} places here")
        low, high = (min(max(amount, 0), most) for amount in (low, high))
    elif low < 0 or high >= x.type.width:
        return b.number(x.type, b.op(arith.ShLIOp, x.value, y.value))
    if low == high:
        return _exact(b, arith.ShLIOp, x, y, x.form * (1 << low))
    return _exact(b, arith.ShLIOp, x, y, ranges.between(*monotone(lshift, b.bounds(x), Span(low, high))))


def shift_right(b: Builder, x: Number, y: Number) -> Number:
    if x.type.weak:
        require_within(b, y, Span(0, y.ends.high), "the shift count is negative")
    kind, places = arith.ShRSIOp if x.type.is_signed else arith.ShRUIOp, constant_of(y)
    if places is not None and places in range(signed_width(*x.ends) - (not x.type.is_signed)):
        return _exact(b, kind, x, y, b.facts.quotient(x.form, 1 << places))
    return _bits(b, kind, x, y, _spanning(0, *b.bounds(x)))


def _bits(b: Builder, kind: type[Operation], x: Number, y: Number, form: Form | None) -> Number:
    """The result of an op that needs no more bits than its operands have."""
    if not x.type.is_int:
        return b.number(x.type, b.op(kind, x.value, y.value), form)
    widest = Type(Kind.INTEGER, signed_width(*b.bounds(x), *b.bounds(y)))
    return _exact(b, kind, x, y, ranges.between(*widest.ends) if form is None else form)


def bitwise_and(b: Builder, x: Number, y: Number) -> Number:
    if x.type.kind is Kind.BOOL:
        return _bits(b, arith.AndIOp, x, y, ranges.either(x.form, y.form, x.form))
    # A constant mask gives the range even where it is the larger, so that a masked recurrence settles.
    natural = [each for each in (x, y) if b.bounds(each)[0] >= 0]
    masks = [each for each in natural if x.type.weak and constant_of(each) is not None] or natural
    return _bits(
        b, arith.AndIOp, x, y, ranges.between(0, min(b.bounds(each)[1] for each in masks)) if masks else None
    )


def _merging(kind: type[Operation]) -> Rule:
    def rule(b: Builder, x: Number, y: Number) -> Number:
        span = bitwise_span(b.bounds(x), b.bounds(y))
        return _bits(b, kind, x, y, None if span.signed else ranges.between(*span))

    return rule


bitwise_or, bitwise_xor = _merging(arith.OrIOp), _merging(arith.XOrIOp)


def minimum(b: Builder, x: Number, y: Number) -> Number:
    return _exact(
        b, arith.MinSIOp if x.type.is_signed else arith.MinUIOp, x, y, b.facts.minimum(x.form, y.form)
    )


def maximum(b: Builder, x: Number, y: Number) -> Number:
    return _exact(
        b, arith.MaxSIOp if x.type.is_signed else arith.MaxUIOp, x, y, b.facts.maximum(x.form, y.form)
    )


def magnitude(b: Builder, x: Number) -> Number:
    """As in NumPy, that of a type's most negative number is itself."""
    low, high = b.bounds(x)
    if low >= 0:
        return x
    if x.type.weak and signed_width(-low) > MAX_INTEGER_WIDTH:
        return magnitude(b, to_index(b, x))
    value = b.op(math.AbsIOp, resize(b, x, carrier(x.type, Span(low, max(high, -low)))))
    return b.number(
        x.type,
        value,
        ranges.between(max(-high, 0), max(-low, high)) if x.type.weak or low > x.type.ends[0] else None,
    )
