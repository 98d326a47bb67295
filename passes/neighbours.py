"""Handing the next iteration what this one stores, in a register rather than through memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ..ir import affine, scf
from . import emit, marks
from .accumulators import cell_before, is_safe_before
from .analysis.linear import Linear, bounds_of
from .analysis.views import Access, Counted, accesses_in, are_apart, by_memory, defined_in, is_innermost
from .build import Builder
from .normalise.check import normal_function
from .promote_scalars import promote


@dataclass(frozen=True)
class CarryNeighbours(ModulePass):
    """In an innermost loop with no lanes, a load of what the iteration before stored becomes a carried value.

    affine.for %i = 1 to 8 {                          %first = affine.load %a[0]
      %left = affine.load %a[%i - 1]                  affine.for %i = 1 to 8 iter_args(%left = %first) {
      %new = arith.maxsi %left, %x            ->        %new = arith.maxsi %left, %x
      affine.store %new, %a[%i]                         affine.store %new, %a[%i]
    }                                                   affine.yield %new
    """

    name = "carry-neighbours"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for loop in [loop for loop in normal_function(op, self).walk() if isinstance(loop, Counted)]:
            if marks.FACTOR not in loop.attributes and is_innermost(loop):
                cells = [_to_cell(loop, accesses) for accesses in by_memory(accesses_in(loop)).values()]
                promote(*filter(None, cells))


def _to_cell(loop: Counted, accesses: Sequence[Access]) -> SSAValue | None:
    """Of the loop's accesses to one memory, moves those loads to a cell, if there are any."""
    block, stores = loop.body.block, [access for access in accesses if access.writes]
    counter, bounds = block.args[0], bounds_of(block.args[0])
    if len({store.indices for store in stores}) != 1 or len(bounds.lowers) != 1 or not bounds.step.constant:
        return None
    indices = stores[0].indices

    def stored_before(position: Linear) -> tuple[Linear, ...]:
        forms = {counter: position - bounds.step}
        return tuple(index.substitute(lambda v: forms.get(v) or Linear.of(v)) for index in indices)

    neighbour = stored_before(Linear.of(counter))
    loads = [access for access in accesses if access.indices == neighbour]
    if any(value is not counter and defined_in(value, loop) for index in indices for value in index.values()):
        return None
    if not (loads and are_apart(indices, neighbour) and _always_runs(block, {store.op for store in stores})):
        return None
    first = replace(loads[0], indices=stored_before(bounds.lowers[0]))
    if not is_safe_before(loop, first, loads):
        return None
    cell = cell_before(loop, first, "left")
    left = Builder(InsertPoint.at_start(block), first.op).load(cell, ())
    for load in loads:
        emit.replace(load.op, [left])
    for store in stores:
        Builder.before(store.op).store(store.op.operands[0], cell, ())
    return cell


def _always_runs(block: Block | None, ops: set[Operation]) -> bool:
    """Whether each way through `block` meets one of `ops`."""
    return block is not None and any(
        op in ops
        or (
            isinstance(op, scf.IfOp | affine.IfOp)
            and all(_always_runs(r.first_block, ops) for r in op.regions)
        )
        for op in block.ops
    )
