"""A task as a function of its own, so that no pass need know of tasks."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir.dialects import arith, channel
from ...ir.functions import functions
from ...ir.types import is_array
from ..analysis.queries import settings_of, terminator


def captured(task: channel.TaskOp) -> list[SSAValue]:
    """The values from outside that it uses."""
    used = dict.fromkeys(value for op in task.walk() for value in op.operands)
    return [value for value in used if not task.is_ancestor(value.owner)]


def redirect(op: Operation, values: dict[SSAValue, SSAValue]) -> None:
    """Within `op`, uses of each key become uses of its value."""
    for inner in op.walk():
        if any(operand in values for operand in inner.operands):
            inner.operands = [values.get(operand, operand) for operand in inner.operands]


def _end_with(block: Block, end: Callable[..., Operation]) -> None:
    old = terminator(block)
    new = end(*old.operands)
    new.location = old.location
    Rewriter.replace_op(old, new)


@contextmanager
def as_function(task: channel.TaskOp) -> Generator[FuncOp]:
    """Inside, the task stands in its module in place of its function, with what it captures as arguments.

    The body that a function of that name has in the end is the task's.
    """
    whole = cast(FuncOp, task.parent_op())
    module, outer = cast(ModuleOp, whole.parent_op()), captured(task)
    block, inner = task.body.block, dict[SSAValue, SSAValue]()
    for value in [value for value in outer if isinstance(value.owner, arith.ConstantOp)]:
        Rewriter.insert_op(cast(Operation, value.owner).clone(inner), InsertPoint.at_start(block))
        outer.remove(value)
    for value in outer:
        inner[value] = block.insert_arg(value.type, len(block.args))
        inner[value].name_hint = value.name_hint
    redirect(task, inner)
    task.body.detach_block(block)
    _end_with(block, ReturnOp)
    settings = ArrayAttr(DictionaryAttr(settings_of(x) if is_array(x.type) else {}) for x in outer)
    name = whole.sym_name.data
    function = FuncOp(name, (block.arg_types, task.result_types), Region(block), arg_attrs=settings)
    function.attributes, function.location = dict(whole.attributes), task.location
    Rewriter.insert_op(function, InsertPoint.before(whole))
    whole.detach()
    try:
        yield function
    finally:
        function = functions(module)[name]
        Rewriter.insert_op(whole, InsertPoint.before(function))
        whole.attributes = dict(function.attributes)
        task.body.add_block(block := function.body.detach_block(0))
        Rewriter.erase_op(function)
        _end_with(block, channel.YieldOp)
        redirect(task, dict(zip(block.args, outer, strict=True)))
        while block.args:
            block.erase_arg(block.args[-1])


def task_by_task(function: FuncOp, run: Callable[[FuncOp], object]) -> None:
    """Runs on each of the function's tasks; or on the function, if it has none."""
    if not (tasks := channel.tasks_of(function)):
        run(function)
    for task in tasks:
        with as_function(task) as part:
            run(part)
