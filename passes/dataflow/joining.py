"""Running tasks in turn."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...ir.dialects import arith, channel
from ...ir.errors import TepalError
from ...ir.functions import kernel_of
from ...ir.types import INDEX
from ..analysis.linear import Linear
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import promote


@dataclass(frozen=True)
class JoinTasks(ModulePass):
    """The tasks that find-tasks made run one after another, with whole arrays in place of their channels.

    Their loops keep their lanes and banks. Calyx needs this, as it gives no order to the threads of a `par`.
    """

    name = "join-tasks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = kernel_of(op)
        cells: list[SSAValue] = []
        for each in list(function.body.ops):
            if isinstance(each, channel.CreateOp) and each.items:
                cells += _store(each)
            elif isinstance(each, channel.ShareOp) and not each.depth:
                for use in [use for semaphore in each.results for use in semaphore.uses]:
                    Rewriter.erase_op(use.operation)
                Rewriter.erase_op(each)
        if left := channel.transfers_in(function):
            raise TepalError(
                "this channel needs its tasks to run at once, which Calyx cannot promise", left[0]
            )
        for task in channel.tasks_of(function):
            replace(task, Emitter.before(task).absorb(task.body.block))
        for each in function.body.ops:
            each.attributes.pop(channel.SHARED, None)
        promote(*cells)
        simplify(function)


def _store(fifo: channel.CreateOp) -> list[SSAValue]:
    """Gives the memory that takes its place, and the counts of its pushes and its pops."""
    top, items = Emitter.before(fifo), fifo.number("items")
    assert isinstance(fifo.result.type, channel.FifoType)
    memory = top.allocate(fifo.result.type.element_type, [items])
    memory.name_hint = fifo.result.name_hint
    counts = [top.allocate(INDEX) for _ in range(2)]
    for count in counts:
        top.store(top.blank(INDEX), count, [])

    def next_place(transfer: Operation, emitter: Emitter) -> Linear:
        if items == 1:
            return Linear()
        place = emitter.load(count := counts[len(transfer.results)], [])
        mask = (1 << (items - 1).bit_length()) - 1  # which keeps the count narrow
        emitter.store(emitter.op(arith.AndIOp, emitter.op(arith.AddiOp, place, 1), mask), count, [])
        return Linear.of(place)

    for op in [use.operation for use in fifo.result.uses]:
        emitter, item = Emitter.before(op), op.value if isinstance(op, channel.PushOp) else None
        replace(op, emitter.access(memory, [next_place(op, emitter)], item))
    Rewriter.erase_op(fifo)
    return [memory, *counts] if items == 1 else counts
