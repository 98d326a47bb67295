"""Small local memories become SSA values."""

from __future__ import annotations

from math import prod
from typing import cast

from xdsl.dialects.builtin import MemRefType, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...ir import marks
from ...ir.dialects import affine, memref, scf
from ..analysis.queries import ancestors, blocks_of, dimensions_of, fixed_word
from ..rewriting.base import FunctionPass
from ..rewriting.bundles import Branch, bundles, complete, send
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

# Past this size a memory is cheaper as a RAM than as registers.
MAX_WORDS = 64

_Word = tuple[SSAValue, int]  # a memory, and the position of a word in it


class PromoteScalars(FunctionPass):
    """Local memories of at most 64 words that are only accessed at constant indices become values.

    %sum = memref.alloca() : memref<i32>            %r = affine.for %i = 0 to 8 iter_args(%sum = %c0) {
    affine.for %i = 0 to 8 {                          %new = arith.addi %sum, %x
      %old = affine.load %sum[]               ->      affine.yield %new
      %new = arith.addi %old, %x                    }
      affine.store %new, %sum[]
    }
    """

    name = "promote-scalars"

    def run(self, function: FuncOp) -> None:
        promote(*(op.memref for op in function.walk() if isinstance(op, memref.Allocation)))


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
        self.cells: dict[Operation, _Word] = {}  # of each access
        self.writes: dict[Operation, dict[_Word, None]] = {}  # within each op around an access, in order
        self.values: dict[_Word, SSAValue] = {}  # at the point that the walk has reached
        self.visited: set[Block] = set()

    def admit(self, memory: SSAValue) -> bool:
        allocation, shape = cast(OpResult, memory).op, dimensions_of(memory)
        wants_ram = allocation.attributes.get(marks.STORAGE) not in (None, StringAttr(marks.REGISTERS))
        if min(shape, default=0) < 0 or prod(shape) > MAX_WORDS or wants_ram:
            return False
        found: list[tuple[Operation, _Word, list[Operation]]] = []
        for user in (use.operation for use in memory.uses):
            word, around = fixed_word(user), _between(allocation, user)
            if word is None or around is None:
                return False
            if not user.results and not all(isinstance(op, _Carrier) for op in around):
                return False
            found.append((user, (memory, word), around))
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

    def _thread(self, op: Operation, cells: list[_Word]) -> None:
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
        for block in blocks_of(op):
            self.values.update(zip(cells, arriving.get(block, entering), strict=True))
            self.rewrite(block)
            if cells and block.last_op:
                send(block.last_op, [self.values[cell] for cell in cells])
        self.values.update(zip(cells, arriving.get(op, ()), strict=True))


_Carrier = affine.ForOp | scf.ForOp | scf.WhileOp | Branch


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
