"""What the passes that make channels do to whole arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import channel, memref
from ...ir.types import element_type
from ..analysis.linear import Linear
from ..analysis.queries import Constraint, ancestors, dimensions_of, settings_of
from ..rewriting.emit import Emitter


def words_in(memory: SSAValue) -> int:
    return prod(dimensions_of(memory))


def sizes_of(memory: SSAValue) -> list[Linear]:
    return [*map(Linear, dimensions_of(memory))]


def like(memory: SSAValue, emitter: Emitter, shape: Sequence[int] = ()) -> SSAValue:
    """A new local array with the type, the name and the settings of `memory`. It is not cleared."""
    new = emitter.allocate(element_type(memory.type), shape or dimensions_of(memory))
    new.name_hint = memory.name_hint
    allocation_of(new).attributes |= {**settings_of(memory), marks.CLEARED: UnitAttr()}
    return new


def allocation_of(memory: SSAValue) -> memref.Allocation:
    assert isinstance(memory.owner, memref.Allocation)
    return memory.owner


def stream_length(ops: Iterable[Operation]) -> int:
    """The items in the longest of the streams that `ops` define: no run can take fewer cycles."""
    streams = (op for op in ops if isinstance(op, channel.SourceOp | channel.SinkOp))
    return max((words_in(op.memref) for op in streams), default=0)


def is_mover(op: Operation) -> bool:
    """Whether it is one of the nests that take an array from its stream, send it, or ask memory for it."""
    fifos = [each.channel for each in channel.transfers_in(op)]
    if any(isinstance(x.owner, channel.PortOp) and x is x.owner.places for x in fifos):
        return True
    ends = (fifo.owner for fifo in fifos)
    return bool(op.regions) and any(isinstance(end, channel.SourceOp | channel.SinkOp) for end in ends)


def step_of(op: Operation) -> Operation:
    """The op of its task's own block that `op` is, or is in."""
    return next(each for each in (op, *ancestors(op)) if isinstance(each.parent_op(), channel.TaskOp))


def among(index: Linear, values: range) -> list[Constraint]:
    """What holds if the index is one of the values."""
    past = index - values.start
    return [
        Constraint(past),
        Constraint(-index + (values.stop - 1)),
        Constraint(past % values.step, equality=True),
    ]
