"""Streams in a kernel, as FIFOs. Each run puts a packet in each: its elements, and then an end token."""

from __future__ import annotations

import ast
import typing
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerType, i1
from xdsl.ir import Block, BlockArgument, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir import marks
from ...ir.dialects import arith, channel, scf
from ...ir.errors import TepalError, place_of
from ...ir.limits import MAX_MEMORY_WORDS
from . import arrays
from .builder import Builder, LessonError
from .control import iteration
from .control.branches import choose
from .control.layouts import negation
from .scalars import mixed
from .scalars.bits import Method
from .scalars.conversions import cast
from .scalars.operators import binary, compare, condition_of
from .stream_type import ENDED, NO_DEFAULT, StreamType, element_of
from .types import BOOL, Kind, Type, boolean
from .values import Channel, Iteration, Number, Pulls, Value, describe, is_constant


def _open(b: Builder, element: Type, fifo: SSAValue) -> Channel:
    stream = Channel(element, fifo, arrays.allocate(b, boolean, ()))
    arrays.write(b, stream.ended, False)
    b.findings.streams.append(stream)
    return stream


def argument(b: Builder, value: BlockArgument, type: StreamType) -> Channel:
    each = list(b.function.arg_attrs or [DictionaryAttr({})] * len(b.function.args))
    each[value.index] = DictionaryAttr({marks.ITEMS: type.element.stored})
    b.function.arg_attrs = ArrayAttr(each)
    return _open(b, type.element, value)


def of_stream(b: Builder, element: Value, items: Value = (), *, depth: Value = None) -> Channel:
    if b.depth:
        raise b.error("a stream is made outside every loop and `if`; move this line there")
    if not (type(items) in (tuple, list) and not items):
        raise b.error("in a kernel, a stream starts empty; put its first items into it")
    if depth is not None and (depth := mixed.as_index(b, depth)) not in range(1, MAX_MEMORY_WORDS + 1):
        raise b.error(f"the depth of a stream must be a constant from 1 to {MAX_MEMORY_WORDS:,}")
    try:
        kind = StreamType(element_of(element if is_constant(element) else describe(element)))
    except TepalError as error:
        raise b.error(error.message) from None
    return _open(b, kind.element, b.insert(channel.CreateOp(kind.item, depth)).result)


def conform(b: Builder, value: Value, type: StreamType) -> Channel:
    if not (isinstance(value, Channel) and value.element == type.element):
        raise b.error(f"expected a value of type {type}, got {describe(value)}")
    return value


def method_of(b: Builder, stream: Channel, name: str) -> Method:
    if name not in _METHODS:
        raise b.error(f"a stream has get() and put(), but no '{name}'")
    return Method(partial(_METHODS[name], stream))


def _put(stream: Channel, b: Builder, value: Value, /) -> None:
    element = stream.element
    bits = mixed.convert(b, value, element).value
    if element.kind is Kind.FLOAT:
        bits = b.op(arith.BitcastOp, bits, to=IntegerType(element.width))
    b.insert(channel.PushOp(b.op(arith.ExtUIOp, bits, to=StreamType(element).item), stream.fifo))


def _get(stream: Channel, b: Builder, default: Value = NO_DEFAULT, /) -> Value:
    has_item, item = _pull(b, stream)
    if default is NO_DEFAULT:
        b.require(has_item.value, ENDED)
        return item
    fallback = mixed.convert(b, default, stream.element)
    return choose(b, has_item, lambda: item, lambda: fallback)


_METHODS: dict[str, Callable[..., Value]] = {"get": _get, "put": _put}


def _pull(b: Builder, stream: Channel) -> tuple[Number, Number]:
    """Whether there was an item, and that item. Nothing is popped after the end token."""
    if stream in b.findings.zipped:
        b.lessons.in_turn.add(b.findings.zipped[stream])
        raise LessonError
    element, kind = stream.element, StreamType(stream.element).item
    over, popping = Block(), Block()
    with b.inside(over):
        b.insert(scf.YieldOp(_token(b, kind)))
    with b.inside(popping):
        b.insert(scf.YieldOp(b.insert(channel.PopOp(stream.fifo)).result))
    had_ended = arrays.read(b, stream.ended).value
    item = b.insert(scf.IfOp(had_ended, [kind], Region(over), Region(popping))).results[0]
    ends = b.number(boolean, b.op(arith.TruncIOp, b.op(arith.ShRUIOp, item, element.width), to=i1))
    arrays.write(b, stream.ended, ends)
    bits = b.op(arith.TruncIOp, item, to=IntegerType(element.width))
    value = b.op(arith.BitcastOp, bits, to=element.ir) if element.kind is Kind.FLOAT else bits
    return cast(b, negation(b, cast(b, ends, BOOL)), BOOL), b.number(element, value)


def _token(b: Builder, kind: IntegerType) -> SSAValue:
    return b.literal(1 << kind.width.data - 1, kind)


def as_pulls(value: Value) -> Pulls | None:
    """What a `for` loop over `value` takes from, if there is a stream among that."""
    if isinstance(value, Channel):
        return Pulls((value,), lambda _, items: items[0])
    return value if isinstance(value, Pulls) else None


def of_enumerate(b: Builder, items: Value, start: Value = 0) -> Value:
    if (pulls := as_pulls(items)) is None:
        return iteration.of_enumerate(b, items, start)
    first, inner = mixed.as_index(b, start), pulls.item
    return replace(pulls, item=lambda at, got: (binary(b, ast.Add, at, first), inner(at, got)), counts=True)


def of_zip(b: Builder, first: Value, /, *others: Value, strict: Value = False) -> Value:
    if not any(map(as_pulls, (first, *others))):
        return iteration.of_zip(b, first, *others, strict=strict)
    if strict is not False:
        raise b.error("with a stream, zip() cannot be strict")
    parts = [as_pulls(x) or _counted(b, x) for x in (first, *others)]

    def item(at: Value, got: Sequence[Value]) -> Value:
        rest = iter(got)
        return tuple(part.item(at, [next(rest) for _ in part.sources]) for part in parts)

    return Pulls(tuple(x for part in parts for x in part.sources), item, any(x.counts for x in parts))


def _counted(b: Builder, value: Value) -> Pulls:
    if (walk := iteration.by_one(b, value)).is_unrolled:
        raise b.error("a stream can be zipped only with streams, ranges and arrays")
    return Pulls((walk,), lambda _, items: items[0], counts=True)


def take(b: Builder, source: Channel | Iteration, at: Value) -> tuple[bool | Number, Callable[[], Value]]:
    """Whether a source has an item in the iteration `at`, and how to get it if so."""
    if isinstance(source, Iteration):
        return condition_of(b, compare(b, ast.Lt, at, source.stop)), partial(source.item, at)
    has_item, item = _pull(b, source)
    return has_item, lambda: item


def finish(b: Builder) -> None:
    """End each stream's packet after its last `put`, and drop what is left of it after its last `get`."""
    b.findings.zipped.clear()
    order = {op: at for at, op in enumerate(b.block.ops)}

    def statement(op: Operation) -> Operation:
        return op if op in order else statement(op.parent_op() or op)

    for stream in b.findings.streams:
        users = [use.operation for use in stream.fifo.uses]
        users += [x.operation for x in typing.cast(SSAValue, stream.ended.memory).uses]
        users = sorted(filter(b.function.is_ancestor, users), key=lambda op: order[statement(op)])
        puts = [op for op in users if isinstance(op, channel.PushOp)]
        gets = [op for op in users if isinstance(op, channel.PopOp)]
        is_parameter = isinstance(stream.fifo, BlockArgument)
        name = f"'{stream.fifo.name_hint}'" if stream.fifo.name_hint else "this stream"
        if is_parameter and puts and gets:
            raise TepalError(f"{name} is both read and written; a parameter goes only one way", gets[0])
        if not is_parameter and not (puts and gets):
            raise TepalError(
                f"nothing {'gets from' if puts else 'puts into'} {name}",
                typing.cast(Operation, stream.fifo.owner),
            )
        if puts and gets and order[statement(gets[0])] <= order[statement(puts[-1])]:
            raise TepalError(
                f"this gets from {name} before all is put into it. A stream joins a loop to a later one, "
                "and no loop or `if` may be around both; for a queue inside a loop, use an array",
                gets[0],
            )
        if puts:
            _insert(b, statement(puts[-1]), puts[-1], partial(_close, b, stream))
        if (gets or not puts) and stream not in b.findings.drained:
            _insert(b, statement(users[-1]), gets[-1] if gets else b.function, partial(_drain, b, stream))


def _insert(b: Builder, after: Operation, like: Operation, build: Callable[[], None]) -> None:
    with b.at(place_of(like) or b.place), b.inside(block := Block()):
        build()
    Rewriter.inline_block(block, InsertPoint.after(after))


def _close(b: Builder, stream: Channel) -> None:
    b.insert(channel.PushOp(_token(b, StreamType(stream.element).item), stream.fifo))


def _drain(b: Builder, stream: Channel) -> None:
    before, after = Block(), Block()
    with b.inside(before):
        b.insert(scf.ConditionOp(_pull(b, stream)[0].value))
    with b.inside(after):
        b.insert(scf.YieldOp())
    b.insert(scf.WhileOp([], [], Region(before), Region(after)))
