"""Recognising carried values that only gather terms, in an order that does not matter."""

from __future__ import annotations

from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import affine, arith, scf
from ...ir.reductions import COMBINERS
from ...ir.semantics.approximate import flags_of
from .queries import Counted, inits_of, yielded

_KINDS = {combiner: kind for kind, combiner in COMBINERS.items() if combiner}
_SUBTRACTIONS = {arith.SubiOp: "addi", arith.SubfOp: "addf"}


def kind_of(op: Operation) -> str | None:
    """The reduction that `op` is a step of, if its operands may be regrouped. A subtraction adds."""
    if isinstance(op, arith.AddfOp | arith.SubfOp | arith.MulfOp) and FastMathFlag.REASSOC not in flags_of(
        op
    ):
        return None
    return _KINDS.get(type(op)) or _SUBTRACTIONS.get(type(op))


def reductions_of(loop: Counted) -> list[str | None]:
    """For each carried value, its kind of reduction, or None if it is any other recurrence."""
    block = loop.body.block
    return [_gathering(argument, yielded(block)[at], loop, at) for at, argument in enumerate(block.args[1:])]


def _gathering(start: SSAValue, end: SSAValue, loop: Counted, position: int) -> str | None:
    """Follows the running value through the body, where nothing but its own steps may see it."""
    running, kinds, pending = {start}, set(), [start]
    needed: list[SSAValue] = [end]  # these must turn out to be running values
    apart: list[SSAValue] = []  # and these must not

    def reach(*values: SSAValue) -> None:
        pending.extend(value for value in values if value not in running)
        running.update(values)

    while pending:
        for use in pending.pop().uses:
            op, parent = use.operation, use.operation.parent_op()
            if kind := kind_of(op):
                if type(op) in _SUBTRACTIONS and use.index:
                    return None
                kinds.add(kind)
                apart.append(op.operands[1 - use.index])
                reach(op.results[0])
            elif isinstance(op, arith.SelectOp) and use.index:
                needed += op.operands[1:]
                reach(op.results[0])
            elif isinstance(op, Counted) and (at := use.index - len(op.operands) + len(op.results)) >= 0:
                needed.append(yielded(op.body.block)[at])
                reach(op.body.block.args[at + 1], op.results[at])
            elif not isinstance(op, affine.YieldOp | scf.YieldOp):
                return None
            elif parent is loop:
                if use.index != position:
                    return None
            elif isinstance(parent, Counted):
                needed.append(inits_of(parent)[use.index])
            elif isinstance(parent, scf.IfOp | affine.IfOp):
                needed += (yielded(region.block)[use.index] for region in parent.regions)
                reach(parent.results[use.index])
            else:
                return None
    valid = running.issuperset(needed) and running.isdisjoint(apart)
    return kinds.pop() if valid and len(kinds) == 1 else None
