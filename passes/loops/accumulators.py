"""Keeping in a register what a loop reads and writes at one address."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...ir.types import element_type
from ..analysis.dependence import meetings
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra
from ..analysis.queries import (
    Access,
    Constraint,
    Counted,
    access_of,
    accesses_in,
    always_in_bounds,
    are_apart,
    defined_in,
)
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import promote


class PromoteAccumulators(NormalFormPass):
    """A word that a loop updates at a fixed address becomes a carried value.

    affine.store %zero, %c[%i]                        %sum = affine.for %k = 0 to 8 iter_args(%s = %zero) {
    affine.for %k = 0 to 8 {                            %t = arith.addi %s, %x
      %s = affine.load %c[%i]                   ->      affine.yield %t
      %t = arith.addi %s, %x                          }
      affine.store %t, %c[%i]                         affine.store %sum, %c[%i]
    }
    """

    name = "promote-accumulators"

    def run(self, function: FuncOp) -> None:
        promote_accumulators(function)


def promote_accumulators(root: Operation) -> bool:
    """Within `root`, which is left in place. Says whether there were any."""
    found = False
    for op in list(root.walk(region_first=True)):
        for region in op.regions:
            for block in region.blocks:
                _forward_stores(block)
        if isinstance(op, Counted) and op is not root:
            cells = [_to_cell(op, accesses) for accesses in _accumulators(op)]
            promote(*cells)
            found |= bool(cells)
    return found


def _accumulators(loop: Counted) -> list[list[Access]]:
    """The accesses to each such word."""
    words: dict[tuple[SSAValue, tuple[Linear, ...]], list[Access]] = {}
    accesses, polyhedra = accesses_in(loop), Polyhedra(loop)
    for access in accesses:
        if not any(
            defined_in(value, loop) for index in access.indices for value in (access.memory, *index.values())
        ):
            words.setdefault((access.memory, access.indices), []).append(access)
    found = []
    for (memory, indices), own in words.items():
        if not any(a.writes for a in own) or not is_safe_before(loop, own[0], own):
            continue
        others = (
            a
            for a in accesses
            if a.memory is memory and a.indices != indices and not are_apart(a.indices, indices)
        )
        word = polyhedra.touch(Access(loop.body.block.last_op or loop, memory, indices, None), ())
        if all(meetings(word, polyhedra.touch(other, ())).is_empty() for other in others):
            found.append(own)
    return found


def is_safe_before(loop: Counted, word: Access, first: Sequence[Access]) -> bool:
    """Whether `word`, which `first` access in the first iteration, is in bounds if the loop runs."""
    return always_in_bounds(word) or any(access.op.parent_op() is loop for access in first)


def _in_bounds(loop: Counted, word: Access) -> list[Constraint]:
    bounds = bounds_of(loop.body.block.args[0])
    running = [Constraint(upper - lower - 1) for upper in bounds.uppers for lower in bounds.lowers]
    return [] if always_in_bounds(word) else running


def cell_before(loop: Counted, word: Access, name: str) -> SSAValue:
    """A new memory of one word, which holds `word` as the loop starts."""
    memory, before = word.memory, Emitter(InsertPoint.before(loop), word.op)
    cell = before.allocate(element := element_type(memory.type))
    cell.name_hint = f"{memory.name_hint}_{name}" if memory.name_hint else None
    (first,) = when(before, _in_bounds(loop, word), [element], lambda b: [b.load(memory, word.indices)], None)
    before.store(first, cell, ())
    return cell


def _to_cell(loop: Counted, accesses: Sequence[Access]) -> SSAValue:
    word, after = accesses[0], Emitter(InsertPoint.after(loop), accesses[-1].op)
    cell = cell_before(loop, word, "word")
    for access in accesses:
        builder = Emitter.before(access.op)
        if access.stored is None:
            replace(access.op, [builder.load(cell, ())])
        else:
            builder.store(access.op.operands[0], cell, ())
            replace(access.op)
    when(
        after,
        _in_bounds(loop, word),
        [],
        lambda b: b.store(b.load(cell, ()), word.memory, word.indices) or (),
        None,
    )
    return cell


def _forward_stores(block: Block) -> None:
    """A load takes what was just stored, and a store that nothing could read before the next one goes."""
    stored: dict[SSAValue, dict[tuple[Linear, ...], tuple[SSAValue, Operation | None]]] = {}
    for op in list(block.ops):
        own = access_of(op)
        if own and (known := stored.get(own.memory, {}).get(own.indices)):
            if own.stored is None:
                replace(op, [known[0]])
                continue
            if known[1] is not None:
                replace(known[1])
        for access in [own] if own else accesses_in(op):
            words = stored.get(access.memory, {})
            for indices in [indices for indices in words if not are_apart(indices, access.indices)]:
                if access.writes:
                    del words[indices]
                else:
                    words[indices] = (words[indices][0], None)
        if own and own.stored is not None:
            stored.setdefault(own.memory, {})[own.indices] = (own.stored, op)
