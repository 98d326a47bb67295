"""Giving each lane its own copy of a memory that a loop gathers terms in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.trees import tree
from ...ir import marks
from ...ir.types import element_type
from ..analysis.linear import Linear
from ..analysis.queries import accesses_in, ancestors, by_memory, counters_of
from ..analysis.scatters import Scatter
from ..analysis.tracing import bounds_of
from ..rewriting.copying import when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .expose import in_bounds


def privatise(scatter: Scatter, loop: Operation, lanes: int) -> None:
    """The copies are cleared before the scatter's scope, and merged into its memory after it.

                                              %copies[*, *] = 0
    affine.for %i ... {                       affine.for %i ... {
      %counts[%bin] += 1                ->      %copies[%i mod 4, %bin] += 1
    }                                         }
                                              %counts[*] += %copies[0, *] + ... + %copies[3, *]
    """
    memory, element = scatter.memory, element_type(scatter.memory.type)
    function = next(op for op in ancestors(loop) if isinstance(op, FuncOp))
    copies = Emitter.at_start(function.body.blocks[0], loop).allocate(element, [lanes, *scatter.shape])
    copies.name_hint = f"{memory.name_hint or 'memory'}_copies"
    allocation = cast(Operation, copies.owner)
    marks.mark(allocation, marks.BANK_FACTORS, lanes)
    marks.mark(allocation, marks.BANK_DIMENSIONS, 0)
    marks.remark(loop, f"{memory.name_hint or 'this array'} has {lanes} private copies, one for each lane")

    counter = counters_of(loop)[0]
    lane = Linear.of(counter) // bounds_of(counter).step.offset % lanes
    for access in reversed(by_memory(accesses_in(loop))[memory]):
        own = (index for index, fixed in zip(access.indices, scatter.fixed, strict=True) if fixed is None)
        replace(access.op, Emitter.before(access.op).access(copies, [lane, *own], access.stored))

    shape = [*map(Linear, scatter.shape)]
    with Emitter.before(scatter.scope).standing_for(loop).nest(shape) as (body, at):
        body.arguments[0].name_hint = "clear"
        for number in range(lanes):
            body.store(body.identity(scatter.kind, element), copies, [Linear(number), *at])
    with Emitter.after(scatter.scope).standing_for(loop).nest(shape) as (body, at):
        body.arguments[0].name_hint = "merge"
        shares = [body.load(copies, [Linear(number), *at]) for number in range(lanes)]
        _merge(scatter, at, tree(partial(body.combine, scatter.kind), shares), body)


def _merge(scatter: Scatter, at: Sequence[Linear], term: SSAValue, emitter: Emitter) -> None:
    """An index that the scope never used may be out of bounds."""
    moving = iter(at)
    indices = [fixed or next(moving) for fixed in scatter.fixed]

    def add(inner: Emitter) -> Sequence[SSAValue]:
        total = inner.combine(scatter.kind, inner.load(scatter.memory, indices), term)
        return inner.access(scatter.memory, indices, total)

    when(emitter, in_bounds(scatter.memory, indices), (), add)
