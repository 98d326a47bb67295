"""What is known of a loop beyond what its subscripts show: that its iterations do not conflict.

A loop's `tepal.independent` lists the memories of which that holds, by their `tepal.array` numbers. So it
says nothing of a memory that a pass adds. A pass that reorders or fuses loops must leave such a nest alone.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ...ir import marks
from ...ir.dialects import memref
from .queries import Counted, ancestors, is_root, settings_of


def is_claimed(loop: Operation, memory: SSAValue) -> bool:
    """Whether no iteration of `loop` depends on another through `memory`, which may be a bank."""
    whole = memory.owner.source if isinstance(memory.owner, memref.SubviewOp) else memory
    return marks.INDEPENDENT in loop.attributes and _number(whole) in _claims(loop)


def has_claims(nest: Operation) -> bool:
    return any(_claims(op) for op in nest.walk() if op.regions)


def claim(loop: Operation, memories: Iterable[SSAValue]) -> None:
    """Of whole memories."""
    function = next(op for op in ancestors(loop) if isinstance(op, FuncOp))
    _set(loop, [*_claims(loop), *(_numbered(memory, function) for memory in memories)])


def keep_only(loop: Operation, memories: Collection[SSAValue]) -> None:
    if marks.INDEPENDENT in loop.attributes:
        _set(loop, [number for number in _claims(loop) if number in map(_number, memories)])


def _claims(loop: Operation) -> list[int]:
    return marks.integers(loop.attributes.get(marks.INDEPENDENT), marks.INDEPENDENT, loop)


def _set(loop: Operation, numbers: Iterable[int]) -> None:
    """A parallel loop keeps even an empty list: the passes may give its iterations memories to share."""
    listed = ArrayAttr([IntegerAttr(number, i64) for number in sorted(set(numbers))])
    loop.attributes[marks.INDEPENDENT] = listed
    if not listed and isinstance(loop, Counted):
        del loop.attributes[marks.INDEPENDENT]


def _number(memory: SSAValue) -> int | None:
    number = settings_of(memory).get(marks.ARRAY) if is_root(memory) else None
    return number.value.data if isinstance(number, IntegerAttr) else None


def _numbered(memory: SSAValue, function: FuncOp) -> int:
    if (number := _number(memory)) is not None:
        return number
    values = [*function.args, *(result for op in function.walk() for result in op.results)]
    claimed = (number for op in function.walk() for number in _claims(op))
    number = 1 + max([*(_number(value) or 0 for value in values), *claimed])
    if isinstance(memory, BlockArgument):
        each = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
        each[memory.index] = DictionaryAttr(
            {**each[memory.index].data, marks.ARRAY: IntegerAttr(number, i64)}
        )
        function.arg_attrs = ArrayAttr(each)
    else:
        marks.mark(cast(Operation, memory.owner), marks.ARRAY, number)
    return number
