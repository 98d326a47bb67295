"""Accesses to external memory as requests, which a nest of their own makes ahead of their use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import IntegerType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ...hardware.components import closure
from ...ir.dialects import arith, channel, memref
from ...ir.dialects.affine import MaxOp, MinOp
from ...ir.spans import Span
from ..analysis.effects import is_speculatable
from ..analysis.linear import Linear
from ..analysis.queries import Access, Counted, access_of, accesses_in, defined_in, dimensions_of, flat_index
from ..analysis.tracing import bounds_of
from ..dataflow.arrays import words_in
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.tasks import captured
from ..simplify.dead_code import remove_dead_code


def is_read_only(memory: SSAValue) -> bool:
    users = (use.operation for use in memory.uses)
    return all(isinstance(op, channel.FetchOp) or (op.results and access_of(op)) for op in users)


def request(function: FuncOp, root: Operation, accesses: Sequence[Access]) -> list[Access]:
    """Turns these accesses of a nest into pops and pushes, and gives those whose addresses can be foreseen.

    The requests may come at any time before the access, and those of two accesses in any order.
    """
    plans = [(access, _asking(function, root, access)) for access in accesses]
    for access, plan in reversed(plans):  # A load that only gave addresses is dead when its turn comes.
        if plan is None:
            continue
        port, holder = plan
        if not function.is_ancestor(access.op):
            replace(holder)
            Rewriter.erase_op(port)
            continue
        emitter = Emitter.before(access.op)
        transfer = (
            channel.PushOp(access.op.operands[0], port.words) if access.writes else channel.PopOp(port.words)
        )
        replace(access.op, emitter.insert(transfer).results)
        nest = holder.body.block.first_op
        replace(holder, Emitter.before(holder).absorb(holder.body.block))
        remove_dead_code(function)
        # Were its loads fed from the streams of the other nests, it could hold those up, and they it.
        assert nest is not None
        request(function, nest, [x for x in accesses_in(nest) if isinstance(x.memory, BlockArgument)])
    return [access for access, plan in plans if plan]


def _asking(
    function: FuncOp, root: Operation, access: Access
) -> tuple[channel.PortOp, channel.TaskOp] | None:
    """A port for the access, and a copy of the nest that only asks for its words, in a task for now."""
    kind = channel.DepositOp if access.writes else channel.FetchOp
    port = Emitter.at_start(function.body.block, access.op).insert(kind(access.memory))
    holder = Emitter.before(root).insert(channel.TaskOp("requests", Region(Block())))
    holder.body.block.add_ops([copy := root.clone(), channel.YieldOp()])
    twins = dict(zip(root.walk(), copy.walk(), strict=True))
    effects = [*channel.transfers_in(copy), *(each.op for each in accesses_in(copy) if each.writes)]
    _ask(cast(Access, access_of(twins[access.op])), port)
    for op in effects:
        replace(op)
    remove_dead_code(holder)
    outer = closure((x for x in captured(holder) if x is not port.places), _sources)
    if all(map(_is_known, outer)):
        return port, holder
    replace(holder)
    Rewriter.erase_op(port)
    return None


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    return value.owner.operands if isinstance(value.owner, Operation) else ()


def _is_known(value: SSAValue) -> bool:
    """Whether it is there from the start of a run, and never changes."""
    if isinstance(value.owner, Block | memref.GetGlobalOp):
        return not isinstance(value.type, memref.MemRefType) or is_read_only(value)
    return not value.owner.regions and is_speculatable(value.owner)


def _ask(access: Access, port: channel.PortOp) -> None:
    """For a whole run of its loop, if that goes along a row. No request reaches outside the array."""
    first, words = flat_index(access.indices, dimensions_of(access.memory)), words_in(access.memory)
    emitter, loop = Emitter.before(access.op), access.op.parent_op()
    is_inside, count = Span(0, words - 1).holds(first.span()), emitter.value(Linear(1))
    if isinstance(loop, Counted):
        counter = Linear.of(loop.body.block.args[0])
        bounds, rest, (low, high) = bounds_of(loop.body.block.args[0]), first - counter, counter.span()
        if (
            bounds.step.constant == 1
            and high - low < words
            and not any(defined_in(x, loop) for x in rest.values())
        ):
            emitter = Emitter.before(loop)
            start = (
                Linear.of(emitter.extreme(MaxOp, bounds.lowers)) if bounds.lowers[1:] else bounds.lowers[0]
            )
            trips = emitter.extreme(MinOp, [upper - start for upper in bounds.uppers])
            first, count = rest + start, emitter.op(arith.MaxSIOp, trips, 0)
    index = emitter.value(first)
    if not is_inside:
        index = emitter.op(
            arith.MinUIOp, index, emitter.op(arith.SubiOp, emitter.value(Linear(words)), count)
        )
    item = IntegerType(2 * port.bits)
    index, count = (
        emitter.resize(emitter.resize(x, IntegerType(port.bits), is_signed=False), item, is_signed=False)
        for x in (index, count)
    )
    emitter.insert(
        channel.PushOp(
            emitter.op(arith.OrIOp, emitter.op(arith.ShLIOp, count, port.bits), index), port.places
        )
    )
