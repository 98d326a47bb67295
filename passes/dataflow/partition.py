"""Splitting a function into tasks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from ...hardware.components import closure
from ...hardware.names import Names
from ...ir import marks
from ...ir.dialects import channel, memref
from ...ir.errors import place_of
from ...ir.functions import kernel_of
from ...ir.types import is_array
from ..analysis.queries import accesses_in, ancestors, body_of, holds_loop, terminator
from ..loops.ordering import nests
from ..normalise.normal_form import normal_function
from ..rewriting.base import CostedPass
from ..rewriting.emit import Emitter
from ..rewriting.tasks import captured, redirect
from .arrays import is_mover
from .grouping import Group, Grouping, free_ops


@dataclass(frozen=True)
class FindTasks(CostedPass):
    """Nests become tasks that run at once, unless they must share one or are smaller if they do.

    %sum = affine.for ... { ... %x[%i] ... }        channel.task { %sum = affine.for ...; channel.push %sum }
    affine.for ... { %y[%i] = %x[%i] / %sum }   ->  channel.task { %sum = channel.pop; affine.for ... }

    A scalar goes from task to task through a FIFO. An array that several use stays outside them all, until
    connect-tasks and share-buffers make channels of it. The period is `cycles`, if that is not 0.
    """

    name = "find-tasks"

    factor: int = 1
    cycles: int = 0

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if channel.tasks_of(kernel_of(op)):
            return
        function = normal_function(op, self)
        grouping, free = Grouping(function, self.factor, self.cycles, self.model), free_ops(function)
        marks.mark(function, channel.PERIOD, ceil(grouping.period))
        hasty = [x for x in grouping.groups if self.factor > 1 and not self.cycles and grouping.has_time(x)]
        tasks = _make_tasks(grouping.groups or [()], function)
        for task, group in zip(tasks, grouping.groups, strict=False):
            for nest in nests(task) if group in hasty else ():
                if marks.NEST_FACTOR not in nest.attributes:
                    marks.mark(nest, marks.NEST_FACTOR, 1)
        for task in tasks:
            _pass_scalars(task, free)
        _place_declarations(function, tasks, free)


def _make_tasks(groups: Sequence[Group], function: FuncOp) -> list[channel.TaskOp]:
    """Each scalar result is one of the task that computes it, or else of the last."""
    end, names = terminator(function.body.block), Names()
    scalars = [value for value in dict.fromkeys(end.operands) if not is_array(value.type)]
    tasks, results = list[channel.TaskOp](), dict[SSAValue, SSAValue]()
    for group in groups:
        given = [x for x in scalars if x.owner in group or (group is groups[-1] and x not in results)]
        origin = next(filter(holds_loop, group), group[0] if group else function)
        emitter, block = Emitter.before(end).standing_for(origin), Block()
        name = names.take(_name(group, origin))
        tasks.append(emitter.insert(channel.TaskOp(name, Region(block), [value.type for value in given])))
        emitter.inside(block).move(*group)
        emitter.inside(block).insert(channel.YieldOp(*given))
        results |= zip(given, tasks[-1].results, strict=True)
    redirect(end, results)
    return tasks


def _name(group: Group, origin: Operation) -> str:
    if len(group) == 1 and is_mover(origin):
        if isinstance(port := channel.transfers_in(origin)[-1].channel.owner, channel.PortOp):
            return f"request_{port.memref.name_hint or 'array'}"
        verb = "receive" if isinstance(channel.transfers_in(origin)[0], channel.PopOp) else "send"
        return f"{verb}_{next((a.memory.name_hint for a in accesses_in(origin)), None) or 'array'}"
    return f"task_l{place.line if (place := place_of(origin)) else 0}"


def _pass_scalars(task: channel.TaskOp, free: Collection[Operation]) -> None:
    """Gives it copies of the free arithmetic that it uses, and FIFOs for the values of other tasks."""
    function, values = task.parent_op(), dict[SSAValue, SSAValue]()
    assert isinstance(function, FuncOp)

    copied = {op for op in free if not isinstance(op, memref.Allocation) and op.dialect_name() != "channel"}

    def inputs(value: SSAValue) -> Sequence[SSAValue]:
        return value.op.operands if isinstance(value, OpResult) and value.op in copied else ()

    wanted, returned = set(closure(captured(task), inputs)), terminator(function.body.block).operands
    top = Emitter.at_start(task.body.block, task)
    for op in body_of(function.body.block):
        if op in copied and any(x in wanted and x not in returned for x in op.results):
            top.standing_for(op).insert(op.clone(values))
    for value in captured(task):
        if isinstance(maker := value.owner, Operation) and isinstance(maker.parent_op(), channel.TaskOp):
            fifo = (
                Emitter.at_start(function.body.block, maker)
                .insert(channel.CreateOp(value.type, items=1))
                .result
            )
            Emitter.after(maker).insert(channel.PushOp(value, fifo))
            first = next(op for op in task.body.ops if any(value in inner.operands for inner in op.walk()))
            values[value] = Emitter.before(first).insert(channel.PopOp(fifo)).result
            fifo.name_hint = values[value].name_hint = value.name_hint
    redirect(task, values)


def _place_declarations(
    function: FuncOp, tasks: Sequence[channel.TaskOp], free: Collection[Operation]
) -> None:
    """An array that one task uses goes into it."""
    for op in [op for op in function.body.ops if op in free][::-1]:
        users = {[use.operation, *ancestors(use.operation)][-3] for x in op.results for use in x.uses}
        if not users:
            function.body.block.erase_op(op)
        elif isinstance(op, memref.Allocation) and users <= {*tasks}:
            if len(users) > 1:
                op.attributes[channel.SHARED] = UnitAttr()
            else:
                Emitter.at_start(users.pop().regions[0].block, op).move(op)
