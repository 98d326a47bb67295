"""Index arithmetic with sizes that may be known only at run time. Constant sizes keep it affine."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.dialects import arith
from ..analysis.linear import Linear
from .emit import Emitter

Indices = Sequence[Linear]


def multiply(emitter: Emitter, left: Linear, right: Linear) -> Linear:
    return left.times(right) or Linear.of(emitter.op(arith.MuliOp, emitter.value(left), emitter.value(right)))


def divide(emitter: Emitter, dividend: Linear, divisor: Linear) -> tuple[Linear, Linear]:
    """The floor quotient and the non-negative remainder, for a positive divisor."""
    if divisor.constant is not None and divisor.offset > 0:
        return dividend // divisor.offset, dividend % divisor.offset
    operands = emitter.value(dividend), emitter.value(divisor)
    quotient, remainder = emitter.op(arith.FloorDivSIOp, *operands), emitter.op(arith.RemSIOp, *operands)
    if dividend.span().low < 0:
        raised = emitter.op(arith.AddiOp, remainder, operands[1])
        remainder = emitter.select(emitter.compare("slt", remainder, 0), raised, remainder)
    return Linear.of(quotient), Linear.of(remainder)


def flatten(emitter: Emitter, indices: Indices, radices: Indices) -> Linear:
    """The row-major position of `indices`; `radices` are the sizes of all dimensions but the first."""
    position = indices[0] if indices else Linear()
    for index, radix in zip(indices[1:], radices, strict=True):
        position = multiply(emitter, position, radix) + index
    return position


def unflatten(emitter: Emitter, position: Linear, radices: Indices) -> list[Linear]:
    """The inverse of `flatten`."""
    digits: list[Linear] = []
    for radix in reversed(radices):
        position, digit = divide(emitter, position, radix)
        digits.append(digit)
    return [position, *reversed(digits)]
