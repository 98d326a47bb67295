"""The functions that give views. A write through one reaches the array, as in NumPy."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import prod
from operator import mul

import numpy as np

from ....passes.analysis.linear import Linear
from ...arrays.views import Indices
from .. import aliases, arrays
from ..builder import Builder
from ..constants import fold
from ..scalars.bits import dtype_named, viewed
from ..scalars.conversions import cast
from ..scalars.operators import binary
from ..types import Kind, Type, unsigned
from ..values import Array, Table, Value
from .elements import as_array, axes_of, axis_of, define, known, same_size, sizes_of, stretched, strides_of


def hollow(b: Builder, array: Array) -> np.ndarray:
    """One of the same shape that takes no memory, for NumPy to work out other shapes from."""
    return np.empty(sizes_of(b, array), np.dtype([]))


def transpose(b: Builder, a: Value, axes: Value = None) -> Array:
    array = as_array(b, a)
    order = axes_of(b, axes, len(array.shape))
    if len(order) != len(array.shape):
        raise b.error(f"expected {len(array.shape)} axes, got {len(order)}")
    return array.transposed(order[::-1] if axes is None else order)


def swapaxes(b: Builder, a: Value, axis1: Value, axis2: Value) -> Array:
    array = as_array(b, a)
    first, second = (axis_of(b, each, len(array.shape)) for each in (axis1, axis2))
    return array.transposed([{first: second, second: first}.get(at, at) for at in range(len(array.shape))])


def moveaxis(b: Builder, a: Value, source: Value, destination: Value) -> Array:
    array = as_array(b, a)
    numbered = np.empty(range(len(array.shape)))  # each size is its axis
    return array.transposed(fold(b, np.moveaxis, numbered, *known(b, (source, destination), "an axis")).shape)


def expand_dims(b: Builder, a: Value, axis: Value) -> Array:
    array = as_array(b, a)
    for at in sorted(axes_of(b, axis, len(array.shape) + np.size(known(b, axis, "an axis")))):
        array = array.expanded(at)
    return array


def squeeze(b: Builder, a: Value, axis: Value = None) -> Array:
    array = as_array(b, a)
    for at in sorted(axes_of(b, axis, len(array.shape)), reverse=True):
        if array.shape[at] == 1:
            array = array.picked(at, Linear())
        elif axis is not None:
            raise b.error(f"axis {at} of {array.type} does not have the size 1")
    return array


def flip(b: Builder, m: Value, axis: Value = None) -> Array:
    array = as_array(b, m)
    for at in axes_of(b, axis, len(array.shape)):
        array = array.flipped(at)
    return array


def broadcast_to(b: Builder, array: Value, shape: Value) -> Array:
    return replace(stretched(b, as_array(b, array), arrays.shape_of(b, shape)), is_read_only=True)


def sliding_window_view(b: Builder, x: Value, window_shape: Value, axis: Value = None) -> Array:
    array = as_array(b, x)
    known(b, (window_shape, axis), "a window")
    fold(
        b,
        np.lib.stride_tricks.sliding_window_view,
        np.broadcast_to(0, sizes_of(b, array)),
        window_shape,
        axis,
    )
    rank = len(array.shape)
    for at, length in zip(
        range(rank) if axis is None else np.ravel(axis), np.ravel(window_shape), strict=True
    ):
        array = array.windows(int(at) % rank, int(length))
    return replace(array, is_read_only=True)


def along(b: Builder, array: Array, labels: Sequence[Hashable], order: Sequence[Hashable]) -> Array:
    """With the dimensions in that order of their labels. Those with one label give their diagonal."""
    sizes = dict(zip(labels, array.shape, strict=True))
    if any(same_size(b, sizes[label], size) is None for label, size in zip(labels, array.shape, strict=True)):
        raise b.error(f"a diagonal needs equal sizes, but this is {array.type}")
    return array.arranged([sizes[label] for label in order], [*map(order.index, labels)])


def diagonal(b: Builder, a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1) -> Array:
    array = as_array(b, a)
    axes = axes_of(b, (axis1, axis2), len(array.shape))
    starts = max(-known(b, offset, "an offset"), 0), max(offset, 0)
    length = max(min(sizes_of(b, array)[at] - start for at, start in zip(axes, starts, strict=True)), 0)
    for at, start in zip(axes, starts, strict=True):
        array = array.sliced(at, Linear(start), 1, length)
    labels = [-1 if at in axes else at for at in range(len(array.shape))]
    return replace(along(b, array, labels, [*(x for x in labels if x >= 0), -1]), is_read_only=True)


def split(b: Builder, ary: Value, indices_or_sections: Value, axis: Value = 0) -> list[Array]:
    array = as_array(b, ary)
    at = axis_of(b, axis, len(array.shape))
    parts = fold(b, np.split, np.arange(sizes_of(b, array)[at]), known(b, indices_or_sections, "a split"))
    return [array.sliced(at, Linear(int(part[0]) if part.size else 0), 1, part.size) for part in parts]


def _runs(b: Builder, array: Array) -> tuple[set[int], int]:
    """The products of leading sizes after which its strides break, and its last stride."""
    pairs = [pair for pair in zip(sizes_of(b, array), strides_of(array), strict=True) if pair[0] != 1]
    counts = accumulate((size for size, _ in pairs), mul)
    breaks = {
        n for n, (outer, inner) in zip(counts, pairwise(pairs), strict=False) if outer[1] != prod(inner)
    }
    return breaks, pairs[-1][1] if pairs else 1


def _reshaped(b: Builder, array: Array, shape: Sequence[int], is_view: bool) -> Array:
    """`is_view` says what NumPy gives for a memory in row-major order."""
    view = array.reshaped(shape)
    if isinstance(array.memory, Table) and is_view:
        return view
    if array.memory in b.findings.unordered and sum(size != 1 for size in array.shape) > 1:
        return aliases.linked(b, array, arrays.snapshot(b, view), "the reshape")
    return view if is_view else arrays.snapshot(b, view)


def _row_major(b: Builder, order: Value) -> None:
    if not (isinstance(order, str) and order == "C"):
        raise b.error("in a kernel, the order is 'C'; transpose before and after for another")


def reshape(b: Builder, a: Value, /, shape: Value, order: Value = "C") -> Array:
    _row_major(b, order)
    array = as_array(b, a)
    sizes = fold(b, hollow(b, array).reshape, known(b, shape, "a shape")).shape
    return _reshaped(b, array, sizes, _runs(b, array)[0] <= set(accumulate(sizes, mul)))


def ravel(b: Builder, a: Value, order: Value = "C") -> Array:
    _row_major(b, order)
    array = as_array(b, a)
    if array.sizes is None and len(array.shape) == 1 and array.is_whole:
        return array
    return _reshaped(b, array, [prod(sizes_of(b, array))], _runs(b, array) == (set(), 1))


def flatten(b: Builder, a: Value, order: Value = "C") -> Array:
    _row_major(b, order)
    array = as_array(b, a)
    return arrays.snapshot(b, array.reshaped([prod(sizes_of(b, array))]))


def view(b: Builder, a: Value, dtype: Value = None) -> Array:
    array = as_array(b, a)
    own, to = array.element, array.element if dtype is None else dtype_named(b, dtype)
    if own != to and any(each.is_odd or each.kind is Kind.BOOL for each in (own, to)):
        raise b.error(f"a view is between types of 8, 16, 32 or 64 bits, not {own} and {to}; write .astype")
    if own.width != to.width:
        return aliases.linked(b, array, _regrouped(b, array, to), "the view")
    held = array.held or own
    return replace(array, element=to, held=None if held == to else held)


def _regrouped(b: Builder, array: Array, to: Type) -> Array:
    """The bytes of each row as words of another width, least significant first."""
    own, sizes = array.element, sizes_of(b, array)
    if not sizes or sizes[-1] * own.width % to.width or (sizes[-1] > 1 and strides_of(array)[-1] != 1):
        raise b.error(f"a view as {to} needs rows that lie in one piece and are whole words of it")
    wide, ratio = unsigned(max(own.width, to.width)), max(own.width // to.width, to.width // own.width)

    def bits(at: Indices, last: Linear) -> Value:
        return cast(b, viewed(b, arrays.element(b, array, [*at[:-1], last]), unsigned(own.width)), wide)

    def element(at: Indices) -> Value:
        if to.width < own.width:
            places = b.number(
                wide, b.emitter.resize(b.emitter.value(at[-1] % ratio * to.width), wide.ir, is_signed=False)
            )
            word = binary(b, ast.RShift, bits(at, at[-1] // ratio), places)
        else:
            word = bits(at, at[-1] * ratio)
            for part in range(1, ratio):
                shifted = binary(b, ast.LShift, bits(at, at[-1] * ratio + part), part * own.width)
                word = binary(b, ast.BitOr, word, shifted)
        return viewed(b, cast(b, word, unsigned(to.width)), to)

    return define(b, [*sizes[:-1], sizes[-1] * own.width // to.width], element)
