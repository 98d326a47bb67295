"""Strength reduction, for the run-time strides of flat subscripts."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...ir.dialects import arith
from ..analysis.queries import Counted, counters_of, defined_in, is_innermost, terminator
from ..analysis.tracing import bounds_of, linear
from ..rewriting.base import FunctionPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import promote


class ReduceProducts(FunctionPass):
    """In an innermost loop, the counter times a value that does not change becomes a running sum.

    affine.for %k = 0 to %p {                         affine.for %k = 0 to %p iter_args(%row = %c0) {
      %row = arith.muli %k, %n                  ->      %next = arith.addi %row, %n

    Outer loops keep their products, as a carried value would keep their iterations from being interleaved.
    """

    name = "reduce-products"

    def run(self, function: FuncOp) -> None:
        for loop in [op for op in function.walk() if isinstance(op, Counted) and is_innermost(op)]:
            if products := [op for op in loop.walk() if isinstance(op, arith.MuliOp)]:
                _reduce(loop, products)


def _reduce(loop: Counted, products: list[arith.MuliOp]) -> None:
    counter = counters_of(loop)[0]
    cells: dict[tuple[SSAValue, int], SSAValue] = {}
    for op in products:
        for position, stride in (op.operands, op.operands[::-1]):
            cast = position.owner
            is_fixed = not defined_in(stride, loop) and not isinstance(stride.owner, arith.ConstantOp)
            if not (is_fixed and isinstance(cast, arith.IndexCastOp)):
                continue
            form = linear(cast.input)
            if list(form.terms) != [counter] or (start := _start(loop)) is None:
                continue
            by, emitter = form.terms[counter], Emitter.before(op)
            if (stride, by) not in cells:
                cells[stride, by] = _running(loop, stride, start * by, by)
            offset = Emitter.before(loop).op(arith.MuliOp, stride, form.offset)
            replace(op, [emitter.op(arith.AddiOp, emitter.load(cells[stride, by], ()), offset)])
            break
    promote(*cells.values())


def _start(loop: Counted) -> int | None:
    """The first value of a counter that counts by one, if it is always the same."""
    bounds = bounds_of(counters_of(loop)[0])
    return bounds.lowers[0].constant if len(bounds.lowers) == 1 and bounds.step.constant == 1 else None


def _running(loop: Counted, stride: SSAValue, first: int, step: int) -> SSAValue:
    """A cell that starts at `first` strides, and gains `step` of them in each iteration."""
    before, end = Emitter.before(loop), Emitter.before(terminator(loop.body.block)).standing_for(loop)
    cell = before.allocate(stride.type)
    cell.name_hint = f"times_{stride.name_hint or 'stride'}"
    before.store(before.op(arith.MuliOp, stride, first), cell, ())
    end.store(end.op(arith.AddiOp, end.load(cell, ()), before.op(arith.MuliOp, stride, step)), cell, ())
    return cell
