"""Small local memories become SSA values."""

from __future__ import annotations

from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass

from ...ir.dialects import affine, memref, scf
from ..analysis.queries import access_of, ancestors, dimensions_of
from ..analysis.tracing import NotAffine
from ..rewriting.bundles import Branch, bundles, complete, send
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

# Past this size a memory is cheaper as a RAM than as registers.
MAX_WORDS = 64

Cell = tuple[SSAValue, tuple[int, ...]]


class PromoteScalars(ModulePass):
    """Local memories of at most 64 words that are only accessed at constant indices become values.

    %sum = memref.alloca() : memref<i32>            %r = affine.for %i = 0 to 8 iter_args(%sum = %c0) {
    affine.for %i = 0 to 8 {                          %new = arith.addi %sum, %x
      %old = affine.load %sum[]               ->      affine.yield %new
      %new = arith.addi %old, %x                    }
      affine.store %new, %sum[]
    }
    """

    name = "promote-scalars"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        promote(
            *(each.results[0] for each in op.walk() if isinstance(each, memref.AllocOp | memref.AllocaOp))
        )


def promote(*memories: SSAValue) -> None:
    """Promotes those of the allocations `memories` that can be; promoting many at once takes one walk."""
    promotion = _Promotion()
    chosen = [cast(OpResult, memory).op for memory in memories if promotion.admit(memory)]
    # Outer blocks first, so that each is walked once, with the values of all that surrounds it.
    for allocation in sorted(chosen, key=lambda op: len(list(ancestors(op)))):
        if allocation.parent and allocation.parent not in promotion.visited:
            promotion.rewrite(allocation.parent)
    for allocation in chosen:
        replace(allocation, allocation.results)


class _Promotion:
    def __init__(self) -> None:
        self.cells: dict[Operation, Cell] = {}  # of each access
        self.writes: dict[Operation, dict[Cell, None]] = {}  # within each op around an access, in order
        self.values: dict[Cell, SSAValue] = {}  # at the point that the walk has reached
        self.visited: set[Block] = set()

    def admit(self, memory: SSAValue) -> bool:
        allocation, shape = cast(OpResult, memory).op, dimensions_of(memory)
        if min(shape, default=0) < 0 or prod(shape) > MAX_WORDS:
            return False
        found: list[tuple[Operation, Cell, list[Operation]]] = []
        for user in (use.operation for use in memory.uses):
            cell, around = _cell(user, memory), _between(allocation, user)
            if cell is None or around is None:
                return False
            if not user.results and not all(isinstance(op, _Carrier) for op in around):
                return False
            found.append((user, cell, around))
        emitter = Emitter.before(allocation)
        blank = emitter.blank(cast(MemRefType, memory.type).element_type)
        for user, cell, around in reversed(found):
            self.cells[user], self.values[cell] = cell, blank
            for op in around:
                written = self.writes.setdefault(op, {})
                if not user.results:
                    written[cell] = None
        return True

    def rewrite(self, block: Block) -> None:
        self.visited.add(block)
        for op in block.ops:
            if cell := self.cells.get(op):
                if op.results:
                    replace(op, [self.values[cell]])
                else:
                    self.values[cell] = op.operands[0]
                    replace(op)
            elif op in self.writes:
                self._thread(op, list(self.writes[op]))

    def _thread(self, op: Operation, cells: list[Cell]) -> None:
        """Carries `cells` through the regions of `op`."""
        if cells:
            complete(op)
        entering = [self.values[cell] for cell in cells]
        arriving: dict[Block | Operation, list[SSAValue]] = {}
        senders: list[Operation] = []
        for bundle in bundles(op) if cells else ():
            senders += bundle.senders
            for (memory, _), value in zip(cells, entering, strict=True):
                name = None if memory.name_hint == "alloca" else memory.name_hint
                for receiver, new in zip(bundle.receivers, bundle.receive(value.type, name), strict=True):
                    arriving.setdefault(receiver, []).append(new)
        if op in senders:
            send(op, entering)
        for block in (block for region in op.regions for block in region.blocks):
            self.values.update(zip(cells, arriving.get(block, entering), strict=True))
            self.rewrite(block)
            if cells and block.last_op:
                send(block.last_op, [self.values[cell] for cell in cells])
        self.values.update(zip(cells, arriving.get(op, ()), strict=True))


_Carrier = affine.ForOp | scf.ForOp | scf.WhileOp | Branch


def _cell(user: Operation, memory: SSAValue) -> Cell | None:
    """The word that `user` reads or writes, if it is always the same one."""
    try:
        access = access_of(user)
    except NotAffine:
        return None
    if access is None or access.stored is memory:
        return None
    fixed = all(
        at.constant in range(size) for at, size in zip(access.indices, dimensions_of(memory), strict=True)
    )
    return (memory, tuple(at.offset for at in access.indices)) if fixed else None


def _between(allocation: Operation, user: Operation) -> list[Operation] | None:
    """The ops around `user` but not around `allocation`, unless a `cf` branch separates the two."""
    around: list[Operation] = []
    while user.parent is not allocation.parent:
        region = user.parent_region()
        if region is None or region.parent is None or region.first_block is not region.last_block:
            return None
        user = region.parent
        around.append(user)
    return around
