"""The operators on two floats of one type."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ...ir import arith, math
from .builder import Builder
from .conversions import cast
from .integers import Rule
from .types import f16, f32
from .values import Number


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
