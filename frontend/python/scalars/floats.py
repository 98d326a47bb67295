"""The operators on two floats of one type, and those of Python's own numbers that involve floats."""

from __future__ import annotations

from math import inf

from xdsl.dialects.builtin import IntegerType, i64
from xdsl.ir import Operation, SSAValue

from ....ir.dialects import arith, math
from ....ir.spans import signed_width
from ..builder import Builder
from ..types import FLOAT, INT, f16, f32
from ..values import Number
from . import integers
from .conversions import cast, constant_of, fits, resize
from .integers import Rule

_QUOTIENT_BITS = 55  # a double's 53, a bit to round by, and one that says whether any lower is set
_WIDEST_QUOTIENT = 512  # of the operands; their quotient is then a normal number


def applying(kind: type[Operation]) -> Rule:
    return lambda b, x, y: b.number(x.type, b.op(kind, x.value, y.value))


def _truncated_remainder(b: Builder, x: SSAValue, y: SSAValue) -> tuple[SSAValue, SSAValue]:
    """C's remainder, and whether its sign is not the divisor's."""
    rest = b.op(arith.RemfOp, x, y)
    differs = b.op(arith.XOrIOp, b.test("olt", rest, 0), b.test("olt", y, 0))
    return rest, b.op(arith.AndIOp, b.test("une", rest, 0), differs)


def _with_sign_if_zero(b: Builder, tested: SSAValue, value: SSAValue, model: SSAValue) -> SSAValue:
    zero = b.op(math.CopySignOp, b.literal(0, value.type), model)
    return b.select(b.test("oeq", tested, 0), zero, value)


def modulo(b: Builder, x: Number, y: Number) -> Number:
    rest, is_off = _truncated_remainder(b, x.value, y.value)
    moved = b.select(is_off, b.op(arith.AddfOp, rest, y.value), rest)
    return b.number(x.type, _with_sign_if_zero(b, rest, moved, y.value))


def floor_divide(b: Builder, x: Number, y: Number) -> Number:
    """The steps that Python and NumPy take, which keep it consistent with `%`."""
    if x.type == f16:  # NumPy takes them in single precision
        return cast(b, floor_divide(b, cast(b, x, f32), cast(b, y, f32)), f16)
    rest, is_off = _truncated_remainder(b, x.value, y.value)
    near = b.op(arith.DivfOp, b.op(arith.SubfOp, x.value, rest), y.value)
    near = b.select(is_off, b.op(arith.SubfOp, near, 1), near)
    whole = b.op(math.FloorOp, near)
    whole = b.select(b.test("ogt", b.op(arith.SubfOp, near, whole), 0.5), b.op(arith.AddfOp, whole, 1), whole)
    plain = b.op(arith.DivfOp, x.value, y.value)
    return b.number(
        x.type, b.select(b.test("oeq", y.value, 0), plain, _with_sign_if_zero(b, near, whole, plain))
    )


def require_finite(b: Builder, result: Number, *operands: Number) -> None:
    """Python raises where IEEE 754 makes a NaN of numbers, or an infinity of finite ones."""
    for predicate in ("ord", "olt"):
        given, got = (
            [b.test(predicate, b.op(math.AbsFOp, x.value), inf) for x in each]
            for each in (operands, [result])
        )
        is_made = b.op(arith.AndIOp, b.op(arith.AndIOp, given[0], given[-1]), b.op(arith.XOrIOp, got[0], 1))
        b.require(
            b.op(arith.XOrIOp, is_made, 1),
            "Python has no float for this; NumPy's functions and types give NaN or infinity",
        )


def divide_ints(b: Builder, x: Number, y: Number) -> Number:
    """The float nearest to the true quotient, even of integers that no float holds."""
    divisor = constant_of(y)
    if (fits(b, x, FLOAT) and fits(b, y, FLOAT)) or (divisor and divisor.bit_count() == 1):
        return applying(arith.DivfOp)(b, cast(b, x, FLOAT), cast(b, y, FLOAT))
    sizes = [integers.magnitude(b, each) for each in (x, y)]
    width = max(b.bounds(each)[1] for each in sizes).bit_length()
    if width > _WIDEST_QUOTIENT:
        raise b.error(f"/ takes ints of up to {_WIDEST_QUOTIENT} bits; write float(x) / float(y), or use //")
    plain, wide = IntegerType(width), IntegerType(width + _QUOTIENT_BITS)
    bits = [resize(b, each, plain) for each in sizes]
    zeros = [b.op(math.CountLeadingZerosOp, each) for each in bits]
    top, bottom = (
        b.op(arith.ExtUIOp, b.op(arith.ShLIOp, *each), to=wide) for each in zip(bits, zeros, strict=True)
    )
    top = b.op(arith.ShLIOp, top, _QUOTIENT_BITS)
    is_inexact = b.op(arith.ExtUIOp, b.test("ne", b.op(arith.RemUIOp, top, bottom), 0), to=wide)
    quotient = b.op(
        arith.UIToFPOp, b.op(arith.OrIOp, b.op(arith.DivUIOp, top, bottom), is_inexact), to=FLOAT.ir
    )
    places = [b.op(arith.IndexCastUIOp, each, to=INT.ir) for each in zeros]
    exponent = b.op(arith.SubiOp, b.op(arith.SubiOp, places[1], places[0]), _QUOTIENT_BITS)
    scale = b.op(arith.ShLIOp, b.op(arith.IndexCastOp, exponent, to=i64), 52)
    scaled = b.op(
        arith.BitcastOp, b.op(arith.AddiOp, b.op(arith.BitcastOp, quotient, to=i64), scale), to=FLOAT.ir
    )
    size = b.select(b.test("eq", bits[0], 0), b.literal(0, FLOAT.ir), scaled)
    is_negative = b.op(arith.XOrIOp, b.test("slt", x.value, 0), b.test("slt", y.value, 0))
    return b.number(FLOAT, b.select(is_negative, b.op(arith.NegfOp, size), size))


def compare_exactly(b: Builder, predicate: str, left: Number, right: Number) -> SSAValue:
    """Of an `int` and a `float`. Where the first rounds to the second, that is an integer too."""
    rounded = [cast(b, each, FLOAT).value for each in (left, right)]
    whole = left if left.type.is_int else right
    wide = IntegerType(signed_width(*b.bounds(whole)) + 1)
    x, y = (
        resize(b, each, wide) if each is whole else b.op(arith.FPToSIOp, each.value, to=wide)
        for each in (left, right)
    )
    on_integers = b.test(predicate if predicate in ("eq", "ne") else f"s{predicate}", x, y)
    return b.select(b.test("oeq", *rounded), on_integers, compare(b, predicate, *rounded))


def compare(b: Builder, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
    return b.test("une" if predicate == "ne" else f"o{predicate}", left, right)
