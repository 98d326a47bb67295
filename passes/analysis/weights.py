"""The products whose weight is a constant in each lane, so that they need no multiplier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith
from ...ir.types import bit_width
from .evaluation import table_of
from .queries import access_of, counters_of
from .tracing import bounds_of


@dataclass(frozen=True)
class Weighting:
    """A product with an entry of a constant table, which only the counters `choosers` choose."""

    op: Operation
    operand_bits: int
    weight_bits: int
    choosers: frozenset[SSAValue]

    def is_fixed(self, lanes: Mapping[Operation, int]) -> bool:
        """Whether those loops have a lane for each iteration."""
        counters = ((counters_of(loop)[0], count) for loop, count in lanes.items())
        return self.choosers <= {x for x, count in counters if 0 < (bounds_of(x).trips or 0) <= count}


def weightings(ops: Sequence[Operation]) -> list[Weighting]:
    found = []
    for op in (op for op in ops if isinstance(op, arith.MuliOp)):
        first, second = map(_unextended, op.operands)
        for operand, weight in ((first, second), (second, first)):
            access = access_of(weight.owner) if isinstance(weight.owner, Operation) else None
            if access and table_of(access.memory):
                choosers = frozenset(value for index in access.indices for value in index.values())
                found.append(Weighting(op, bit_width(operand.type), bit_width(weight.type), choosers))
                break
    return found


def _unextended(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, arith.ExtSIOp | arith.ExtUIOp):
        value = value.owner.operands[0]
    return value
