"""Turning the arrays between tasks into channels from one writer to one reader."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import channel, memref
from ...ir.functions import kernel_of
from ...ir.semantics.columns import Column
from ...ir.types import element_type
from ..analysis.effects import is_pure
from ..analysis.enumeration import Mask, Unknown
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import (
    Access,
    Loop,
    accesses_in,
    ancestors,
    blocks_of,
    by_memory,
    dimensions_of,
)
from ..analysis.traces import LongEnumeration, addresses_of
from ..loops.ordering import nests
from ..rewriting.base import CostedPass
from ..rewriting.copying import when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.tasks import task_by_task
from ..simplify.canonical import simplify
from .accesses import accesses_to, keep_rows, read_once, write_once
from .arrays import allocation_of, among, like, step_of
from .threads import chains_in, lanes_of, loops_around, open_levels


@dataclass(frozen=True)
class ConnectTasks(CostedPass):
    """Each task that reads another's array gets a copy of its own. One that both go through alike is a FIFO.

    channel.task { affine.for %i { %t[%i] = ... } }         channel.task { affine.for %i { channel.push } }
    channel.task { affine.for %i { ... = %t[%i] } }    ->   channel.task { affine.for %i { channel.pop } }

    A task that would only move items between a stream and a FIFO goes. A task's own arrays keep only
    the rows that are in use.
    """

    name = "connect-tasks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = kernel_of(op)
        if not (tasks := channel.tasks_of(function)):
            return
        task_by_task(function, simplify)
        period = marks.number(function, channel.PERIOD) or 0
        levels = {op: count for task in tasks for op, count in self._open_levels(task).items()}

        def room(memory: SSAValue) -> float:
            """How many more loops could stand around its accesses, if they were a channel's."""
            ops = (use.operation for use in memory.uses)
            return min((levels.get(step_of(op), inf) - len(loops_around(op)) for op in ops), default=inf)

        for memory in [each for shared in shared_arrays(function) for each in _copies(shared)]:
            if any(levels.get(step_of(use.operation)) == 0 for use in memory.uses):
                allocation_of(memory).attributes[channel.WHOLE] = UnitAttr()
            elif room(memory) >= 0:
                _make_fifo(memory, period)
        for own in [each for task in tasks for each in task.body.ops if isinstance(each, memref.Allocation)]:
            if room(own.memref) == inf:
                keep_rows(own.memref)
        task_by_task(function, simplify)
        for task in tasks:
            _dissolve(task)

    def _open_levels(self, task: channel.TaskOp) -> dict[Operation, float]:
        """An author's own channels are known to be deep enough only for the order that was written."""
        ends = (each.channel.owner for each in channel.transfers_in(task))
        is_fixed = any(isinstance(end, channel.CreateOp) and not end.items for end in ends)
        return {op: 0 if is_fixed else open_levels(op, self.model) for op in task.body.ops}


def shared_arrays(function: FuncOp) -> list[SSAValue]:
    """Those that tasks share, and that have no semaphores yet."""
    arrays = (op.memref for op in function.body.ops if isinstance(op, memref.Allocation))
    return [
        memory
        for memory in arrays
        if channel.SHARED in allocation_of(memory).attributes
        and not any(isinstance(use.operation, channel.ShareOp) for use in memory.uses)
    ]


def task_of(op: Operation) -> channel.TaskOp:
    return next(each for each in ancestors(op) if isinstance(each, channel.TaskOp))


def _copies(memory: SSAValue) -> list[SSAValue]:
    """An array for each reader, which the writer only writes. It keeps the old one if it reads that."""
    allocation, accesses = allocation_of(memory), accesses_to(memory)
    stores, loads = [access for access in accesses if access.writes], dict[channel.TaskOp, list[Access]]()
    for access in (access for access in accesses if not access.writes):
        loads.setdefault(task_of(access.op), []).append(access)
    writer, copies = task_of(stores[0].op) if stores else None, list[SSAValue]()
    for reader in (task for task in loads if task is not writer):
        copies.append(copy := like(memory, Emitter.before(allocation)))
        for load in loads[reader]:
            load.op.operands[0] = copy
        for store in stores:
            Emitter.after(store.op).insert(store.op.clone({memory: copy}))
        if not writer:
            _make_private(copies.pop(), reader)
    if writer:
        _make_private(memory, writer)
    else:
        Rewriter.erase_op(allocation)
    return copies


def _make_private(memory: SSAValue, task: channel.TaskOp) -> None:
    del allocation_of(memory).attributes[channel.SHARED]
    Emitter.at_start(task.body.block, task).move(allocation_of(memory))


def _make_fifo(memory: SSAValue, period: int) -> None:
    """If each word is written once and read once, in the same order, and no loop is the slower for it.

    Where the reader crops or decimates, the writer leaves out the other words.
    """
    write_once(memory)
    read_once(memory)
    accesses = accesses_to(memory)
    sides = [[access for access in accesses if access.writes == side] for side in (True, False)]
    if not all(side and _has_time(side, period) for side in sides):
        return
    try:
        written, read = (addresses_of(side, LongEnumeration()) for side in sides)
    except Unknown:
        return
    if not len(read) or np.bincount(read).max() > 1:
        return
    shape, grid = dimensions_of(memory), None
    if shape and len(written) > len(read):
        grid, kept = _grid(read, written, shape)
        written = written[kept]
    if not np.array_equal(written, read):
        return
    allocation = allocation_of(memory)
    fifo = (
        Emitter.before(allocation).insert(channel.CreateOp(element_type(memory.type), items=len(read))).result
    )
    fifo.name_hint = memory.name_hint
    for load in sides[1]:
        replace(load.op, Emitter.before(load.op).insert(channel.PopOp(fifo)).results)
    for store in sides[0]:
        push = channel.PushOp(store.op.operands[0], fifo)
        wanted = [
            test
            for index, span in zip(store.indices, grid or (), strict=False)
            for test in among(index, span)
        ]
        when(Emitter.before(store.op), wanted, (), lambda emitter, op=push: emitter.insert(op).results)
        replace(store.op)
    Rewriter.erase_op(allocation)


def _grid(read: Column, written: Column, shape: Sequence[int]) -> tuple[list[range], Mask]:
    """The least grid that holds the words that are read, and which of those that are written lie on it."""
    grid, kept = list[range](), np.ones(len(written), np.bool_)
    for seen, index in zip(np.unravel_index(read, shape), np.unravel_index(written, shape), strict=True):
        low, high = int(seen.min()), int(seen.max())
        grid.append(range(low, high + 1, int(np.gcd.reduce(seen - low)) or 1))
        kept &= (low <= index) & (index <= high) & ((index - low) % grid[-1].step == 0)
    return grid, kept


def _has_time(accesses: Sequence[Access], period: int) -> bool:
    """Whether their pipelines can do with one of them a cycle."""
    if any(lanes_of(loop) > 1 for access in accesses for loop in loops_around(access.op)):
        return False
    ops = {access.op for access in accesses}

    def at_once(op: Operation) -> int:
        counts = [sum(map(at_once, block.ops)) for block in blocks_of(op)]
        return int(op in ops) + (sum(counts) if isinstance(op, Loop) else max(counts, default=0))

    for nest in nests(task_of(accesses[0].op)):
        fold = max(marks.number(op, marks.FOLD) or 1 for op in nest.walk())
        if (count := at_once(nest)) > fold:
            steps = sum(prod(typical_trips(x)) / prod(map(lanes_of, x)) for x in chains_in(nest))
            if count * steps > period:
                return False
    return True


def _dissolve(task: channel.TaskOp) -> None:
    """The other end of its FIFO takes its stream."""
    match channel.transfers_in(task):
        case [channel.PopOp() as pop, channel.PushOp() as push] if push.value is pop.result:
            pass
        case _:
            return
    others = (op for op in task.walk() if op not in (task, pop, push))
    if pop.parent is not push.parent or task.results or by_memory(accesses_in(task)):
        return
    if not all(isinstance(op, Loop) or is_pure(op) or op.next_op is None for op in others):
        return
    for stream, fifo in ((pop.channel, push.channel), (push.channel, pop.channel)):
        is_stream = isinstance(stream.owner, channel.SourceOp | channel.SinkOp)
        if is_stream and isinstance(found := fifo.owner, channel.CreateOp) and found.items:
            Rewriter.erase_op(task)
            replace(found, [stream])
            return
