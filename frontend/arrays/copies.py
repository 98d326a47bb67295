"""Dropping copies of whole arrays, so that what is done to the copy is done in place."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import memref
from ...passes.analysis.queries import access_of
from ...passes.rewriting.edits import replace
from .hazards import Order
from .program import Copy, Program


def drop_copies(program: Program, order: Order) -> None:
    copies = sorted(
        (each for each in program.copies if each.nest in order), key=lambda each: order[each.nest]
    )
    # After a copy, its source may be of no further use.
    for copy in [each for each in copies if _is_first(each, program)]:
        source = _source(copy)
        is_local = isinstance(source.owner, memref.AllocOp) and source.owner.parent is copy.nest.parent
        if is_local and _is_unused(source, order, copy.load):
            _merge(copy, program)
    # Or the copy may be changed and copied back, with no look at the source in between.
    firsts = {_target(each): each for each in copies if each.nest.parent and _is_first(each, program)}
    for back in copies:
        out = firsts.get(_source(back)) if back.nest.parent else None
        if not (out and out.nest.parent is back.nest.parent and _source(out) is _target(back)):
            continue
        if _is_unused(_source(out), order, out.load, back.store) and _is_unused(
            _target(out), order, back.load
        ):
            _merge(out, program)
            Rewriter.erase_op(back.nest)


def _source(copy: Copy) -> SSAValue:
    return copy.load.operands[0]


def _target(copy: Copy) -> SSAValue:
    return copy.store.operands[1]


def _is_first(copy: Copy, program: Program) -> bool:
    """Whether it defines a temporary that the source asks nothing of."""
    definition = program.definitions.get(_target(copy))
    made = _target(copy).owner
    is_plain = isinstance(made, Operation) and not marks.settings_of(made)
    return is_plain and definition is not None and definition.nest is copy.nest


def _is_unused(memory: SSAValue, order: Order, after: Operation, before: Operation | None = None) -> bool:
    """Whether nothing reaches it between two ops, under its own name or another."""
    for op in (use.operation for use in memory.uses):
        if order[op] > order[after] and not (before and order[op] >= order[before]):
            return False
        if not access_of(op) and order.may_follow(after, op, memory):
            return False
    return True


def _merge(copy: Copy, program: Program) -> None:
    source, target = _source(copy), _target(copy)
    del program.definitions[target]
    Rewriter.erase_op(copy.nest)
    assert isinstance(target.owner, Operation)
    replace(target.owner, [source])
