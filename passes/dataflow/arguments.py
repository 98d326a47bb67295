"""Array arguments and results as streams."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ...ir.dialects import channel
from ...ir.functions import kernel_of
from ...ir.types import element_type, is_array
from ..analysis.exposure import exposed_boxes
from ..analysis.queries import access_of, dimensions_of, terminator
from ..normalise.normal_form import NormalFormPass
from ..rewriting.emit import Emitter
from .arrays import allocation_of, like, sizes_of, words_in


@dataclass(frozen=True)
class StreamArguments(NormalFormPass):
    """The kernel works on local copies of its arrays, which a nest fills from a stream and another sends.

                                               %in = channel.source %x
                                               %out = channel.sink %x
    affine.for %i = 0 to 64 {                  affine.for %i = 0 to 64 { %local[%i] = channel.pop %in }
      %x[%i] = %x[%i] + 1                ->    affine.for %i = 0 to 64 { %local[%i] = %local[%i] + 1 }
    }                                          affine.for %i = 0 to 64 { channel.push %local[%i], %out }

    An array that is wholly overwritten before it is read does not come in, and one that is only read does not
    go out.
    """

    name = "stream-arguments"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not channel.tasks_of(kernel_of(op)):  # If it has, their author has said what is streamed.
            super().apply(ctx, op)

    def run(self, function: FuncOp) -> None:
        end = terminator(function.body.block)
        top = Emitter.at_start(function.body.block, function)
        for memory in dict.fromkeys([*function.args, *end.operands]):
            streams = (channel.SourceOp, channel.SinkOp)
            is_streamed = any(isinstance(use.operation, streams) for use in memory.uses)
            is_streamed |= bool(memory.uses) and all(
                isinstance(x.operation, channel.PortOp) for x in memory.uses
            )
            if not is_array(memory.type) or not words_in(memory) or is_streamed:
                continue
            if isinstance(memory, BlockArgument):
                _argument(memory, top, Emitter.before(end).standing_for(function))
            else:
                result = top.allocate(element_type(memory.type), dimensions_of(memory))
                end.operands = [result if value is memory else value for value in end.operands]
                _send(memory, top.insert(channel.SinkOp(result)).result, Emitter.before(end))


def _argument(argument: SSAValue, top: Emitter, end: Emitter) -> None:
    local, goes_out = like(argument, top), False
    for use in [use for use in argument.uses if not isinstance(use.operation, channel.PortOp)]:
        access = access_of(use.operation)
        goes_out |= access is None or access.writes  # what is no access returns it
        if access:
            use.operation.operands[use.index] = local
    if goes_out:
        _send(local, top.insert(channel.SinkOp(argument)).result, end)
    if not goes_out or exposed_boxes(local, sizes_of(local)):
        source = Emitter.before(allocation_of(local)).insert(channel.SourceOp(argument)).result
        with top.nest(sizes_of(local)) as (body, indices):
            body.store(body.insert(channel.PopOp(source)).result, local, indices)


def _send(memory: SSAValue, sink: SSAValue, emitter: Emitter) -> None:
    with emitter.nest(sizes_of(memory)) as (body, indices):
        body.insert(channel.PushOp(body.load(memory, indices), sink))
