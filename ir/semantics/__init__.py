"""What each scalar op computes, written once for both constant folding and the reference run.

An integer of any type is a signed Python int, so `true` is -1. A float is a Python float (see `ir.floats`).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation

from ..constants import constant_bits, constant_from_bits
from ..marks import may_flush
from ..types import FLOAT_FORMATS, bit_width, is_float, is_integer, signed
from .approximate import Unrounded, exact_arithmetic, reassociates
from .scalars import FLUSHING, NAMESPACE, Scalar

__all__ = ["NAMESPACE", "Scalar", "fold", "from_bits", "to_bits"]


def from_bits(bits: int, type: Attribute) -> int | float:
    return FLOAT_FORMATS[type].from_bits(bits) if is_float(type) else signed(bits, bit_width(type))


def to_bits(value: int | float, type: Attribute) -> int:
    return FLOAT_FORMATS[type].to_bits(value) if is_float(type) else int(value) & (1 << bit_width(type)) - 1


def fold(op: Operation, operands: Sequence[Attribute]) -> Sequence[Attribute] | None:
    """The results of `op` on constant operands; None if it is no scalar op, or divides by zero.

    An op that may be reassociated is folded only if that rounds nothing, so that the passes keep the value of
    a kernel in `exact_arithmetic`. The dataflow graph folds the others.
    """
    scalar = Scalar.of(op)
    if (
        scalar is None
        or not all(isinstance(operand, IntegerAttr | FloatAttr) for operand in operands)
        or not all(is_integer(type) or is_float(type) for type in op.result_types)
    ):
        return None
    values = [from_bits(constant_bits(x), type) for x, type in zip(operands, op.operand_types, strict=True)]
    try:
        result = ((reassociates(op) and exact_arithmetic(scalar, op)) or scalar.function())(*values)
    except ZeroDivisionError:
        return None
    if isinstance(result, Unrounded) or _may_differ(scalar, op, values, result):
        return None
    results = zip(result if len(op.results) > 1 else [result], op.result_types, strict=True)
    return [constant_from_bits(to_bits(value, type), type) for value, type in results]


def _may_differ(scalar: Scalar, op: Operation, operands: Sequence[float], result: float) -> bool:
    """Whether `result` took no account of a flush that may apply: `op` is in no module yet, or was exact."""
    if scalar.name not in FLUSHING or not may_flush(op):
        return False
    return repr(replace(scalar, flushes=True).function()(*operands)) != repr(result)
