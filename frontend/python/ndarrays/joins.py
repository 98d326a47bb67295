"""The functions that give new arrays of the same elements, in other places."""

from __future__ import annotations

import ast
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ....ir.dialects import arith
from ....passes.analysis.linear import Linear
from ....passes.rewriting.emit import Emitter
from ...arrays import program
from ...arrays.views import Indices
from .. import arrays
from ..builder import Builder
from ..constants import fold
from ..control.iteration import items_of
from ..scalars import mixed
from ..scalars.bits import dtype_named
from ..scalars.conversions import to_index, to_stored
from ..scalars.operators import binary
from ..types import Type
from ..values import Array, Value, is_constant
from . import shapes, ufuncs
from .elements import as_array, axis_of, define, in_order_of, known, same_size, shape_text, sizes_of


def _made(b: Builder, element: Type, shape: Sequence[Value], read: program.Reader) -> Array:
    return Array(element, b.findings.program.define(b.emitter, shape, read).memory, shape=tuple(shape))


def concatenate(b: Builder, arrays_: Value, /, axis: Value = 0, *, dtype: Value = None) -> Array:
    parts = [as_array(b, each) for each in items_of(b, arrays_)]
    parts, axis = ([shapes.ravel(b, each) for each in parts], 0) if axis is None else (parts, axis)
    if not parts:
        raise b.error("there must be an array to join")
    first, to = (
        parts[0],
        mixed.common_type(*(x.element for x in parts)) if dtype is None else dtype_named(b, dtype),
    )
    at = axis_of(b, axis, len(first.shape))
    for part in parts:
        pairs = (pair for k, pair in enumerate(zip(first.shape, part.shape, strict=False)) if k != at)
        if len(part.shape) != len(first.shape) or any(same_size(b, *pair) is None for pair in pairs):
            raise b.error(
                f"the shapes {shape_text(first.shape)} and {shape_text(part.shape)} cannot be joined"
            )
    shape = (*first.shape[:at], sum(sizes_of(b, each)[at] for each in parts), *first.shape[at + 1 :])
    tensors = [arrays.tensor(b, ufuncs.astype(b, each, to, copy=False)) for each in parts]
    return in_order_of(b, _made(b, to, shape, program.joined(tensors, at)), *parts)


def stack(b: Builder, arrays_: Value, /, axis: Value = 0, *, dtype: Value = None) -> Array:
    parts = [shapes.expand_dims(b, each, axis) for each in items_of(b, arrays_)]
    return concatenate(b, parts, axis, dtype=dtype)


def _at_least(b: Builder, items: Value, rank: int, axis: int = 0) -> list[Array]:
    parts = [as_array(b, each) for each in items_of(b, items)]
    for _ in range(rank):
        parts = [x.expanded(min(axis, len(x.shape))) if len(x.shape) < rank else x for x in parts]
    return parts


def vstack(b: Builder, tup: Value) -> Array:
    return concatenate(b, _at_least(b, tup, 2))


def hstack(b: Builder, tup: Value) -> Array:
    parts = _at_least(b, tup, 1)
    return concatenate(b, parts, int(any(len(each.shape) > 1 for each in parts)))


def column_stack(b: Builder, tup: Value) -> Array:
    return concatenate(b, _at_least(b, tup, 2, 1), 1)


def append(b: Builder, arr: Value, values: Value, axis: Value = None) -> Array:
    return concatenate(b, (arr, values), axis)


def _pairs(b: Builder, given: Value, rank: int) -> list[list[Value]]:
    """One for each axis: before it and after it."""
    return fold(b, lambda: np.broadcast_to(np.array(given, object), (rank, 2)).tolist())


def pad(
    b: Builder, array: Value, pad_width: Value, mode: Value = "constant", *, constant_values: Value = 0
) -> Array:
    inner = as_array(b, array)
    sizes = sizes_of(b, inner)
    widths = [
        [mixed.as_index(b, x) for x in pair] for pair in _pairs(b, known(b, pad_width, "a width"), len(sizes))
    ]
    margins = [(low, high) for low, high in widths if isinstance(low, int) and isinstance(high, int)]
    if min((*map(min, margins), 0)) < 0:
        raise b.error("the width of padding cannot be negative")
    shape, starts = (
        [size + sum(pair) for size, pair in zip(sizes, margins, strict=True)],
        [x for x, _ in margins],
    )
    if mode in _EDGES:
        if any(new and not old for old, new in zip(sizes, shape, strict=True)):
            raise b.error("an empty axis can be padded only with a constant")

        def element(at: Indices) -> Value:
            each = zip(at, margins, sizes, strict=True)
            within = [_EDGES[mode](b.emitter, x - pair[0], n) if any(pair) else x for x, pair, n in each]
            return arrays.element(b, inner, within)

        return in_order_of(b, define(b, shape, element), inner)
    if mode != "constant":
        raise b.error(f"in a kernel, the mode is one of {', '.join(map(repr, ('constant', *_EDGES)))}")
    if isinstance(constant_values, tuple | list | np.ndarray):
        return _pad_each_side(b, inner, margins, _pairs(b, constant_values, len(sizes)))
    word = to_stored(b, mixed.cast(b, constant_values, inner.element))
    read = program.padded(arrays.tensor(b, inner), [*map(Linear, starts)], lambda e, at: word)
    return in_order_of(b, _made(b, inner.element, shape, read), inner)


def _pad_each_side(
    b: Builder, array: Array, margins: Sequence[Sequence[int]], values: Sequence[Value]
) -> Array:
    for axis, (widths, pair) in enumerate(zip(margins, values, strict=True)):
        for side, value in zip(((widths[0], 0), (0, widths[1])), pair, strict=True):
            only = [side if at == axis else (0, 0) for at in range(len(margins))]
            array = pad(b, array, only, constant_values=value)
    return array


def _clamped(e: Emitter, index: Linear, size: int) -> Linear:
    return Linear.of(e.op(arith.MinSIOp, e.op(arith.MaxSIOp, e.value(index), 0), size - 1))


def _mirrored(e: Emitter, index: Linear, size: int, gap: int) -> Linear:
    """`gap` is 1 if the element at the edge is repeated, and else 0."""
    period = 2 * (size - 1 + gap)
    if not period:
        return Linear()
    low, high = index.span()
    near = index if -size < low and high < period else index % period
    ahead: SSAValue = e.op(arith.MaxSIOp, e.value(near), e.value(-near - gap))
    return Linear.of(e.op(arith.MinSIOp, ahead, e.value(-near + (period - gap))))


_EDGES = {
    "edge": _clamped,
    "wrap": lambda e, index, size: index % size,
    "reflect": lambda e, index, size: _mirrored(e, index, size, 0),
    "symmetric": lambda e, index, size: _mirrored(e, index, size, 1),
}


def roll(b: Builder, a: Value, shift: Value, axis: Value = None) -> Array:
    array = as_array(b, a)
    sizes = sizes_of(b, array)
    if axis is None:
        return roll(b, shapes.ravel(b, array), shift, 0).reshaped(sizes)
    shifts = list(shift) if isinstance(shift, tuple | list | np.ndarray) else [shift]
    pairs = fold(b, lambda: [*np.broadcast(np.arange(len(shifts)), known(b, axis, "an axis"))])
    moves = [Linear()] * len(sizes)
    for which, given in pairs:
        at = axis_of(b, given, len(sizes))
        by = binary(b, ast.Mod, mixed.as_index(b, shifts[which]), max(sizes[at], 1))
        moves[at] += by if is_constant(by) else Linear.of(to_index(b, by).value)

    def element(at: Indices) -> Value:
        each = zip(at, moves, sizes, strict=True)
        return arrays.element(
            b, array, [(x - by + n) % max(n, 1) if by != Linear() else x for x, by, n in each]
        )

    return in_order_of(b, define(b, sizes, element), array)


def tile(b: Builder, a: Value, /, reps: Value) -> Array:
    array, counts = as_array(b, a), arrays.shape_of(b, known(b, reps, "a count"))
    shape = fold(b, np.tile, shapes.hollow(b, array), counts).shape
    sizes = (1,) * (len(shape) - len(array.shape)) + sizes_of(b, array)
    whole = array.reshaped(sizes)
    return define(
        b, shape, lambda at: arrays.element(b, whole, [x % max(n, 1) for x, n in zip(at, sizes, strict=True)])
    )


def repeat(b: Builder, a: Value, repeats: Value, axis: Value = None) -> Array:
    array = shapes.ravel(b, a) if axis is None else as_array(b, a)
    at, sizes = axis_of(b, axis or 0, len(array.shape)), sizes_of(b, array)
    count = int(arrays.shape_of(b, [known(b, repeats, "a count")])[0])  # pyright: ignore[reportArgumentType]
    shape = [size * count if k == at else size for k, size in enumerate(sizes)]
    return arrays.snapshot(b, array.through(shape, lambda x: [*x[:at], x[at] // max(count, 1), *x[at + 1 :]]))


def diff(b: Builder, a: Value, n: Value = 1, axis: Value = -1) -> Value:
    array = as_array(b, a)
    at, kind = (
        axis_of(b, axis, len(array.shape)),
        np.not_equal if array.element.dtype == bool else np.subtract,
    )
    for _ in range(min(known(b, n, "n"), sizes_of(b, array)[at])):
        length = sizes_of(b, array)[at] - 1
        array = ufuncs.apply(b, kind, *(array.sliced(at, Linear(start), 1, length) for start in (1, 0)))
    return array


def triangle(b: Builder, is_lower: bool, m: Value, k: Value = 0) -> Array:
    array = as_array(b, m)
    if not array.shape:
        raise b.error("this takes an array, not a single number")
    array = array if array.shape[1:] else array.broadcast(array.shape * 2)
    words, zero = arrays.tensor(b, array), to_stored(b, mixed.cast(b, 0, array.element))

    def read(e: Emitter, at: Indices) -> SSAValue:
        above = at[-1] - at[-2] - int(known(b, k, "k"))
        return program.either(
            e, [-above if is_lower else above], words.element, words.read, lambda e, at: zero, at
        )

    return in_order_of(b, _made(b, array.element, array.shape, read), array)
