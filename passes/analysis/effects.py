"""Which ops may be moved, merged or dropped."""

from __future__ import annotations

from functools import cache

from xdsl.ir import Operation
from xdsl.traits import IsTerminator, NoMemoryEffect

from ...ir.constants import integer_of

DIVISIONS = frozenset(
    f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")
)


def is_pure(op: Operation) -> bool:
    """Whether the results of `op` follow from its operands, and are all that it gives."""
    return _is_pure(type(op))


@cache
def _is_pure(kind: type[Operation]) -> bool:
    # A matrix is a fresh memory, and a constant's value is not among its properties.
    if kind.name.startswith("daphne.") or kind.has_trait(IsTerminator):
        return False
    return kind.has_trait(NoMemoryEffect) or kind.name == "vector.reduction"  # xDSL gives it no traits


def is_speculatable(op: Operation) -> bool:
    """Whether `op` may also run where the source would not have run it."""
    if op.name in DIVISIONS:
        return integer_of(op.operands[1]) not in (None, 0, -1)
    return is_pure(op) and op.name != "math.ipowi"
