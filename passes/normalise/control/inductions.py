"""A subscript that steps along with a loop becomes a function of the loop's counter."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ....hardware.components import closure
from ....ir.constants import integer_of
from ....ir.dialects import affine, arith
from ....ir.types import is_integer
from ...analysis.linear import Linear
from ...analysis.queries import Counted, access_of, inits_of, yielded
from ...analysis.subscripts import CASTS
from ...analysis.tracing import NotAffine, bounds_of, is_counter
from ...rewriting.base import FunctionPass
from ...rewriting.edits import substitute
from ...rewriting.emit import Emitter

_INDEXING = arith.AddiOp | arith.SubiOp | arith.MuliOp | arith.ShLIOp | affine.ApplyOp | CASTS


class SubstituteInductions(FunctionPass):
    """A carried integer that moves by a constant and reaches a subscript, as a pointer that walks does.

    scf.for %i = %c0 to %n iter_args(%k = %first) {       scf.for %i = %c0 to %n {
      memref.load %a[%k]                            ->      memref.load %a[%first + 2 * %i]
      scf.yield %k + 2                                    }
    }
    """

    name = "substitute-inductions"

    def run(self, function: FuncOp) -> None:
        for loop in list(function.walk(region_first=True)):
            if isinstance(loop, Counted) and is_counter(loop.body.block.args[0]):
                for carried in loop.body.block.args[1:]:
                    if is_integer(carried.type) and (step := _step(carried)) and _is_subscript(carried):
                        _substitute(loop, carried, step)


def _step(carried: BlockArgument) -> int | None:
    value, total = yielded(carried.owner)[carried.index - 1], 0
    while (
        isinstance(op := value.owner, arith.AddiOp | arith.SubiOp) and (by := integer_of(op.rhs)) is not None
    ):
        value, total = op.lhs, total + (by if isinstance(op, arith.AddiOp) else -by)
    return total if value is carried else None


def _is_subscript(carried: SSAValue) -> bool:
    def derived(value: SSAValue) -> list[SSAValue]:
        return [x.operation.results[0] for x in value.uses if isinstance(x.operation, _INDEXING)]

    uses = (use for value in closure([carried], derived) for use in value.uses)
    return any(use.index and access_of(use.operation) for use in uses)


def _substitute(loop: Counted, carried: BlockArgument, step: int) -> None:
    """Where the trips vary, the loop still yields the value, for its result alone."""
    counter = loop.body.block.args[0]
    try:
        bounds = bounds_of(counter)
    except NotAffine:
        return
    lower, *others = bounds.lowers
    if others or (stride := bounds.step.constant or 0) < 1:
        return
    first, uses = inits_of(loop)[carried.index - 1], list(carried.uses)
    inner = Emitter.before(loop.body.block.first_op or loop).standing_for(loop)
    moved = inner.value((Linear.of(counter) - lower) // stride * step)
    value = inner.op(arith.AddiOp, inner.resize(moved, carried.type, is_signed=True), first)
    for use in uses:
        use.operation.operands[use.index] = value
    if bounds.trips is not None:
        last = Emitter.before(loop).op(arith.AddiOp, first, step * bounds.trips)
        substitute(loop.results[carried.index - 1], last)
