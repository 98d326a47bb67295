"""The `vector` ops that move or combine elements, on lists of scalars in row-major order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from math import prod

from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import SSAValue

from ...ir.constants import integer_of
from ...ir.dialects import arith, vector
from ...ir.dialects.syntax import join_mixed
from ...ir.types import is_float, vector_shape
from ..rewriting.emit import SCALAR_OPS, Emitter

_Scalars = Sequence[SSAValue]


def _broadcast(emitter: Emitter, op: vector.BroadcastOp, source: _Scalars) -> _Scalars:
    shape, given = vector_shape(op.vector.type), vector_shape(op.source.type)
    parts: list[SSAValue] = []
    for position in product(*map(range, shape)):
        at = 0
        for index, size in zip(position[len(shape) - len(given) :], given, strict=True):
            at = at * size + index % size
        parts.append(source[at])
    return parts


def _slots(
    emitter: Emitter, op: vector.ExtractOp | vector.InsertOp, shape: Sequence[int]
) -> dict[int, SSAValue | None]:
    """The start of each piece that the op's position may name, with the condition that it does."""
    slots: dict[int, SSAValue | None] = {0: None}
    for axis, item in enumerate(join_mixed(op.static_position, op.dynamic_position)):
        fixed, stride = item if isinstance(item, int) else integer_of(item), prod(shape[axis + 1 :])
        if fixed is not None or isinstance(item, int):
            slots = {start + (fixed or 0) % shape[axis] * stride: test for start, test in slots.items()}
            continue
        hits = [emitter.compare("eq", item, index) for index in range(shape[axis])]
        slots = {
            start + index * stride: emitter.op(arith.AndIOp, test, hit) if test else hit
            for start, test in slots.items()
            for index, hit in enumerate(hits)
        }
    return slots


def _overlay(emitter: Emitter, test: SSAValue | None, new: _Scalars, old: _Scalars) -> _Scalars:
    return [emitter.select(test, *pair) for pair in zip(new, old, strict=True)] if test and old else new


def _extract(emitter: Emitter, op: vector.ExtractOp, whole: _Scalars, *_: _Scalars) -> _Scalars:
    count = prod(vector_shape(op.result.type))
    piece: _Scalars = []
    for start, test in _slots(emitter, op, vector_shape(op.vector.type)).items():
        piece = _overlay(emitter, test, whole[start : start + count], piece)
    return piece


def _insert(
    emitter: Emitter, op: vector.InsertOp, piece: _Scalars, whole: _Scalars, *_: _Scalars
) -> _Scalars:
    parts = list(whole)
    for start, test in _slots(emitter, op, vector_shape(op.result.type)).items():
        span = slice(start, start + len(piece))
        parts[span] = _overlay(emitter, test, piece, parts[span])
    return parts


def _shuffle(emitter: Emitter, op: vector.ShuffleOp, first: _Scalars, second: _Scalars) -> _Scalars:
    both, row = [*first, *second], prod(vector_shape(op.result.type)[1:])
    return [both[max(index, 0) * row + at] for index in op.mask.get_values() for at in range(row)]


def _reduction(
    emitter: Emitter, op: vector.ReductionOp, elements: _Scalars, start: _Scalars = ()
) -> _Scalars:
    """In order for floats; as a tree where the order cannot matter or is left free."""
    kind, floating = SCALAR_OPS[vector.combiner_name(op)], is_float(op.dest.type)
    flags = {"fastmath": op.fastmath} if floating else {}
    ordered = floating and FastMathFlag.REASSOC not in op.fastmath.data
    queue = deque([*start, *elements])
    while len(queue) > 1:
        combined = emitter.op(kind, queue.popleft(), queue.popleft(), to=None, **flags)
        queue.insert(0 if ordered else len(queue), combined)
    return list(queue)


VECTOR_OPS: dict[str, Callable[..., _Scalars]] = {
    "vector.broadcast": _broadcast,
    "vector.extract": _extract,
    "vector.insert": _insert,
    "vector.shuffle": _shuffle,
    "vector.reduction": _reduction,
}
