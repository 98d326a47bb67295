"""Handing the next iteration what this one stores, in a register rather than through memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...ir import marks
from ...ir.dialects import affine, scf
from ..analysis.linear import Linear
from ..analysis.queries import Access, Counted, accesses_in, are_apart, by_memory, defined_in, is_innermost
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting import edits
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import promote
from .accumulators import cell_before, is_safe_before


class CarryNeighbours(NormalFormPass):
    """In an innermost loop with no lanes, a load of what the iteration before stored becomes a carried value.

    affine.for %i = 1 to 8 {                          %first = affine.load %a[0]
      %left = affine.load %a[%i - 1]                  affine.for %i = 1 to 8 iter_args(%left = %first) {
      %new = arith.maxsi %left, %x            ->        %new = arith.maxsi %left, %x
      affine.store %new, %a[%i]                         affine.store %new, %a[%i]
    }                                                   affine.yield %new
    """

    name = "carry-neighbours"

    def run(self, function: FuncOp) -> None:
        for loop in [loop for loop in function.walk() if isinstance(loop, Counted)]:
            if marks.FACTOR not in loop.attributes and is_innermost(loop):
                promote(*filter(None, [_to_cell(loop, memory) for memory in by_memory(accesses_in(loop))]))


def _to_cell(loop: Counted, memory: SSAValue) -> SSAValue | None:
    """Moves those loads of `memory` to a cell, if there are any."""
    accesses = by_memory(accesses_in(loop))[memory]  # only now: an index may be a load that has just moved
    if not (loads := handed_on(loop, loop, accesses)):
        return None
    first = replace(loads[0], indices=at_start(loop, loads[0].indices))
    if not is_safe_before(loop, first, loads):
        return None
    cell = cell_before(loop, first, "left")
    left = Emitter.at_start(loop.body.block, first.op).load(cell, ())
    for load in loads:
        edits.replace(load.op, [left])
    for store in (access.op for access in accesses if access.writes):
        Emitter.before(store).store(store.operands[0], cell, ())
    return cell


def handed_on(loop: Counted, innermost: Counted, accesses: Sequence[Access]) -> list[Access]:
    """Of the accesses to one memory in `loop`, the loads of what its iteration before stored.

    Each iteration of `innermost`, which is `loop` or its only inner loop, must store to just one word.
    """
    counter, stores = loop.body.block.args[0], [access for access in accesses if access.writes]
    bounds, counters = bounds_of(counter), (counter, innermost.body.block.args[0])
    if len({store.indices for store in stores}) != 1 or len(bounds.lowers) != 1 or not bounds.step.constant:
        return []
    indices = stores[0].indices
    neighbour = tuple(index.given({counter: Linear.of(counter) - bounds.step}) for index in indices)
    if any(
        value not in counters and defined_in(value, loop) for index in indices for value in index.values()
    ):
        return []
    certain = are_apart(indices, neighbour) and _always_runs(innermost.body.block, {s.op for s in stores})
    return [access for access in accesses if certain and access.indices == neighbour]


def at_start(loop: Counted, indices: Sequence[Linear]) -> tuple[Linear, ...]:
    counter = loop.body.block.args[0]
    return tuple(index.given({counter: bounds_of(counter).lowers[0]}) for index in indices)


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
