"""What integer ops compute, on many operands at once. A value is signed, and has at most 64 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..types import bit_width, is_integer
from .scalars import Scalar

Column = NDArray[np.int64]

WIDEST = 64


def _as_is(a: Column) -> Column:
    return a


# These are right for all operands, once wrapped to the result's type.
_ALWAYS: dict[str, Callable[..., Column]] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.select": np.where,
    "math.absi": np.abs,
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci"), _as_is),
}
_TESTS = {"eq": np.equal, "ne": np.not_equal, "slt": np.less, "sle": np.less_equal}
_TESTS |= {"sgt": np.greater, "sge": np.greater_equal}
# These are right if the second operand is not negative, or for a division is positive.
_SIGNED: dict[str, Callable[..., Column]] = {
    "arith.shli": lambda a, b: np.where(b < WIDEST, a << (b & (WIDEST - 1)), 0),
    "arith.shrsi": lambda a, b: a >> np.minimum(b, WIDEST - 1),
    "arith.floordivsi": np.floor_divide,
    "arith.remsi": np.fmod,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
}
# Where no operand is negative, each is the same as the other op.
_UNSIGNED = {
    **{f"arith.{name}ui": f"arith.{name}si" for name in ("shr", "rem", "div", "min", "max", "ext")},
    "arith.index_castui": "arith.index_cast",
}


def has_columns(scalar: Scalar) -> bool:
    kinds = (*scalar.operands, *scalar.results)
    return len(scalar.results) == 1 and all(is_integer(kind) and bit_width(kind) <= WIDEST for kind in kinds)


def at_once(scalar: Scalar, operands: Sequence[Column]) -> Column | None:
    """None where NumPy has no such op, or none for these operands."""
    name, predicate = scalar.name, scalar.predicate
    if name in _UNSIGNED or predicate.startswith("u"):
        if (width := bit_width(scalar.operands[0])) < WIDEST:
            operands = [each & (1 << width) - 1 for each in operands]
        if any((each < 0).any() for each in operands):
            return None
        name, predicate = _UNSIGNED.get(name, name), predicate.replace("u", "s")
    if predicate in _TESTS:
        return -_TESTS[predicate](*operands).astype(np.int64)
    if name in _SIGNED and (operands[1] >= (0 if name.startswith("arith.sh") else 1)).all():
        return wrapped(_SIGNED[name](*operands), bit_width(scalar.results[0]))
    return wrapped(_ALWAYS[name](*operands), bit_width(scalar.results[0])) if name in _ALWAYS else None


def one_by_one(scalar: Scalar, operands: Sequence[Column]) -> Column:
    """Some hundred times slower than `at_once`. A division by zero gives 0."""
    function = scalar.function()

    def result(*row: int) -> int:
        try:
            return function(*row)
        except ZeroDivisionError:
            return 0

    return np.fromiter(map(result, *(each.tolist() for each in operands)), np.int64, len(operands[0]))


def wrapped(column: Column, width: int) -> Column:
    return column if width == WIDEST else column << (WIDEST - width) >> (WIDEST - width)


def are_powers(column: Column) -> bool:
    """Whether it has values, and each is a power of two."""
    return len(column) > 0 and bool(((column > 0) & (column & (column - 1) == 0)).all())
