"""Turning the arrays between tasks into channels from one writer to one reader."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import channel, memref
from ...ir.functions import kernel_of
from ...ir.types import element_type
from ..analysis.effects import is_pure
from ..analysis.enumeration import Unknown
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import (
    Access,
    Loop,
    accesses_in,
    ancestors,
    blocks_of,
    by_memory,
    counters_of,
    is_innermost,
)
from ..analysis.traces import LongEnumeration, addresses_of
from ..loops.cslow import interleavable
from ..loops.forecast import mean_interval
from ..loops.ordering import nests
from ..parallelise.lane_costs import NestForecast
from ..rewriting.base import CostedPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.tasks import task_by_task
from ..simplify.canonical import simplify
from .accesses import accesses_to, keep_rows, read_once, write_once
from .arrays import allocation_of, like

_THREADS_GAIN = 1.25  # in speed, for which a nest has its arrays whole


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
        rigid = [nest for task in tasks for nest in self._rigid_nests(task)]

        def is_rigid(memory: SSAValue) -> bool:
            return any(nest.is_ancestor(use.operation) for use in memory.uses for nest in rigid)

        for memory in [each for shared in shared_arrays(function) for each in _copies(shared)]:
            if is_rigid(memory):
                allocation_of(memory).attributes[channel.WHOLE] = UnitAttr()
            else:
                _make_fifo(memory, period)
        for own in [each for task in tasks for each in task.body.ops if isinstance(each, memref.Allocation)]:
            if not is_rigid(own.memref):
                keep_rows(own.memref)
        task_by_task(function, simplify)
        for task in tasks:
            _dissolve(task)

    def _rigid_nests(self, task: channel.TaskOp) -> list[Operation]:
        """Those that must have their arrays whole.

        C-slow threads keep no order. And an author's own channels are not known to be deep enough for any
        order but the one that was written.
        """
        ends = (each.channel.owner for each in channel.transfers_in(task))
        if any(isinstance(end, channel.CreateOp) and not end.items for end in ends):
            return list(task.body.ops)
        return [nest for nest in nests(task) if any(map(self._needs_threads, _chains(nest)))]

    def _needs_threads(self, loops: Sequence[Operation]) -> bool:
        if len(loops) < 2 or not all(map(counters_of, loops)):
            return False
        nest, lanes = NestForecast(loops, self.model), [*map(_lanes, loops)]
        if not nest.recurrences or not (outer := interleavable(loops, nest.trips)):
            return False
        least = max(marks.number(loop, marks.FOLD) or 1 for loop in loops)
        intervals = (mean_interval(nest.recurrences, nest.trips, lanes, x, least) for x in (outer, ()))
        return next(intervals) * _THREADS_GAIN < next(intervals)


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


def _lanes(loop: Operation) -> int:
    return prod(marks.given_factors(loop, len(counters_of(loop)))) if counters_of(loop) else 1


def _loops_around(op: Operation) -> list[Operation]:
    return [each for each in reversed([*ancestors(op)]) if isinstance(each, Loop)]


def _chains(nest: Operation) -> list[list[Operation]]:
    """The loops around each innermost one, and that."""
    return [[*_loops_around(op), op] for op in nest.walk() if isinstance(op, Loop) and is_innermost(op)]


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
    """If each word is written once and read once, in the same order, and no loop is the slower for it."""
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
    if not len(read) or not np.array_equal(written, read) or np.bincount(written).max() > 1:
        return
    allocation = allocation_of(memory)
    fifo = (
        Emitter.before(allocation).insert(channel.CreateOp(element_type(memory.type), items=len(read))).result
    )
    fifo.name_hint = memory.name_hint
    for op in (access.op for access in accesses):
        transfer = channel.PopOp(fifo) if op.results else channel.PushOp(op.operands[0], fifo)
        replace(op, Emitter.before(op).insert(transfer).results)
    Rewriter.erase_op(allocation)


def _has_time(accesses: Sequence[Access], period: int) -> bool:
    """Whether their pipelines can do with one of them a cycle."""
    if any(_lanes(loop) > 1 for access in accesses for loop in _loops_around(access.op)):
        return False
    ops = {access.op for access in accesses}

    def at_once(op: Operation) -> int:
        counts = [sum(map(at_once, block.ops)) for block in blocks_of(op)]
        return int(op in ops) + (sum(counts) if isinstance(op, Loop) else max(counts, default=0))

    for nest in nests(task_of(accesses[0].op)):
        fold = max(marks.number(op, marks.FOLD) or 1 for op in nest.walk())
        if (count := at_once(nest)) > fold:
            steps = sum(prod(typical_trips(x)) / prod(map(_lanes, x)) for x in _chains(nest))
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
