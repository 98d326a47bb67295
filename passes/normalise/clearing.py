"""Local memory reads as 0 until it is written, each time that it is allocated."""

from __future__ import annotations

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp

from ...ir import marks
from ...ir.dialects import memref
from ...ir.types import element_type
from ..analysis.exposure import exposed_boxes
from ..analysis.linear import Linear
from ..analysis.queries import dimensions_of
from ..analysis.tracing import linear
from ..rewriting.base import KernelPass
from ..rewriting.emit import Emitter


class ClearMemories(KernelPass):
    """The words of a local memory that may be read before they are written are set to 0 at its allocation.

    %counts = memref.alloc() : memref<8xi32>          %counts = memref.alloc() : memref<8xi32>
    %old = memref.load %counts[%bin]            ->    affine.for %i = 0 to 8 { affine.store %c0, %counts[%i] }
                                                      %old = memref.load %counts[%bin]
    """

    name = "clear-memories"

    def run(self, function: FuncOp) -> None:
        for allocation in [each for each in function.walk() if isinstance(each, memref.Allocation)]:
            clear(allocation)


def clear(allocation: memref.Allocation) -> None:
    """Afterwards no result depends on what the memory held, so the allocation may move, and be reused."""
    if marks.CLEARED in allocation.attributes:
        return
    allocation.attributes[marks.CLEARED] = UnitAttr()
    memory, varying = allocation.results[0], map(linear, allocation.dynamic_sizes)
    sizes = [next(varying) if size < 0 else Linear(size) for size in dimensions_of(memory)]
    for box in exposed_boxes(memory, sizes):
        emitter = Emitter.after(allocation)
        ends = [size if size.terms else Linear(span.stop) for span, size in zip(box, sizes, strict=True)]
        lengths = [end - span.start for span, end in zip(box, ends, strict=True)]
        with emitter.nest(lengths) as (body, counters):
            indices = [counter + span.start for counter, span in zip(counters, box, strict=True)]
            body.store(body.blank(element_type(memory.type)), memory, indices)
