"""Local memory reads as 0 until it is written, each time that it is allocated."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ...ir.types import element_type
from .. import marks
from ..analysis.exposure import exposed_boxes
from ..analysis.linear import Linear, linear
from ..analysis.views import shape_of
from ..rewriting.emit import Emitter, kernel_of
from .views import Allocation


@dataclass(frozen=True)
class ClearMemories(ModulePass):
    """The words of a local memory that may be read before they are written are set to 0 at its allocation.

    %counts = memref.alloc() : memref<8xi32>          %counts = memref.alloc() : memref<8xi32>
    %old = memref.load %counts[%bin]            ->    affine.for %i = 0 to 8 { affine.store %c0, %counts[%i] }
                                                      %old = memref.load %counts[%bin]
    """

    name = "clear-memories"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for allocation in [each for each in kernel_of(op).walk() if isinstance(each, Allocation)]:
            clear(allocation)


def clear(allocation: Allocation) -> None:
    """Afterwards no result depends on what the memory held, so the allocation may move, and be reused."""
    if marks.CLEARED in allocation.attributes:
        return
    allocation.attributes[marks.CLEARED] = UnitAttr()
    memory, varying = allocation.results[0], map(linear, allocation.dynamic_sizes)
    sizes = [next(varying) if size < 0 else Linear(size) for size in shape_of(memory)]
    for box in exposed_boxes(memory, sizes):
        emitter = Emitter(InsertPoint.after(allocation), allocation)
        ends = [size if size.terms else Linear(span.stop) for span, size in zip(box, sizes, strict=True)]
        with emitter.nest([end - span.start for span, end in zip(box, ends, strict=True)]) as (
            body,
            counters,
        ):
            indices = [counter + span.start for counter, span in zip(counters, box, strict=True)]
            body.store(body.blank(element_type(memory.type)), memory, indices)
