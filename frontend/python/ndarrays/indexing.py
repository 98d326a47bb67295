"""Subscripts that are arrays: of integers, which gather and scatter, or of truth values."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ....passes.analysis.linear import Linear
from ...arrays.views import Indices
from .. import arrays, slices
from ..builder import Builder
from ..constants import fold
from ..kept import State
from ..types import Kind
from ..values import Array, Value, describe, is_constant
from . import shapes, ufuncs
from .elements import (
    Shape,
    as_array,
    axis_of,
    broadcast_shape,
    check_casting,
    define,
    in_any_order,
    operand,
    read_at,
    sizes_of,
)

Index = Callable[[Indices], Linear]  # along one axis, from the indices into the arrays of the subscript


@dataclass(frozen=True)
class _Selection:
    array: Array
    shape: Shape
    locate: Callable[[Indices], Indices]  # builds the ops that find an element in `array`


def _is_several(subscript: Value) -> bool:
    return isinstance(subscript, Array | State | np.ndarray | list | tuple | range)


def _subscripts(base: Value, subscript: Value) -> Sequence[Value] | None:
    """None unless an array is subscripted by an array, and Python cannot work that out."""
    each = subscript if isinstance(subscript, tuple) else [subscript]
    is_ours = isinstance(base, Array | np.ndarray) and any(map(_is_several, each))
    return each if is_ours else None


def _mask(subscripts: Sequence[Value]) -> Array | None:
    """The only subscript, if it is truth values that vary."""
    first = subscripts[0]
    is_mask = len(subscripts) == 1 and isinstance(first, Array) and first.element.kind is Kind.BOOL
    return first if is_mask else None


def _integers(b: Builder, subscript: Value) -> list[Value]:
    """A constant mask stands for the indices at which it is true."""
    if not _is_several(subscript):
        return [subscript]
    if is_constant(subscript) and not isinstance(subscript, State):
        data = fold(b, np.asarray, subscript)
        if data.dtype == bool and data.ndim:
            return [*data.nonzero()]
        if data.dtype.kind in "iu" or not data.size:
            return [data.astype(np.int64)]
    array = as_array(b, subscript)
    if array.element.kind is Kind.BOOL:
        raise b.error(f"the shape of this would depend on the data; {ufuncs.FIXED_SHAPES}")
    if array.element.kind is not Kind.INTEGER:
        raise b.error(f"expected integers as subscripts, got {describe(array)}")
    return [array]


def _index(b: Builder, subscript: Value, size: Value, shape: Shape, is_written: bool) -> Index:
    if isinstance(subscript, np.ndarray) and isinstance(size, int):
        data = fold(b, np.arange(size).__getitem__, subscript)
        if (form := _as_linear(data, len(shape))) is not None:
            return form
        subscript = data.astype(np.min_scalar_type(size))
    if not isinstance(given := operand(b, subscript), Array):
        fixed = arrays.position(b, given, size, is_checked=True)
        return lambda _: fixed
    spread = (arrays.snapshot(b, given) if is_written else given).broadcast(shape)
    return lambda at: arrays.position(b, arrays.element(b, spread, at), size, is_checked=True)


def _as_linear(data: np.ndarray, rank: int) -> Index | None:
    """Constant subscripts that rise evenly, as `numpy.arange` gives them, need no table."""
    first = int(data.flat[0]) if data.size else 0
    steps = [
        int(np.diff(data, axis=at).flat[0]) if n > 1 and data.size else 0 for at, n in enumerate(data.shape)
    ]
    even = first + sum(x * step for x, step in zip(np.indices(data.shape, sparse=True), steps, strict=True))
    if not np.array_equal(even, data):
        return None
    return lambda at: sum(
        (x * by for x, by in zip(at[rank - data.ndim :], steps, strict=True)), Linear(first)
    )


def _select(b: Builder, base: Value, subscripts: Sequence[Value], *, is_written: bool = False) -> _Selection:
    array = arrays.as_array(b, base)
    if is_constant(subscripts) and not any(isinstance(each, State) for each in subscripts) and array.sizes:
        fold(b, shapes.hollow(b, array).__getitem__, tuple(subscripts))  # for its checks
    given = [x for each in subscripts for x in _integers(b, each)]

    def is_basic(each: Value) -> bool:
        return each is None or each is Ellipsis or isinstance(each, slice)

    places = [at for at, each in enumerate(given) if not is_basic(each)]
    are_adjacent = places[-1] - places[0] < len(places)
    given = arrays.spelt_out(b, array, given)
    view = arrays.select(b, array, [each if is_basic(each) else slice(None) for each in given])
    axes = [at for at, each in enumerate(given) if not is_basic(each)]
    common = broadcast_shape(b, *(getattr(given[at], "shape", ()) for at in axes))
    indices = {at: _index(b, given[at], view.shape[at], common, is_written) for at in axes}
    others = [size for at, size in enumerate(view.shape) if at not in axes]
    start = axes[0] if are_adjacent else 0  # NumPy puts the subscripts' own dimensions here

    def locate(at: Indices) -> Indices:
        own, rest = at[start : start + len(common)], iter([*at[:start], *at[start + len(common) :]])
        return [indices[axis](own) if axis in indices else next(rest) for axis in range(len(view.shape))]

    return _Selection(view, (*others[:start], *common, *others[start:]), locate)


def _gather(b: Builder, chosen: _Selection) -> Value:
    def element(at: Indices) -> Value:
        return arrays.element(b, chosen.array, chosen.locate(at))

    return in_any_order(b, define(b, chosen.shape, element)) if chosen.shape else element([])


def _scatter(
    b: Builder, chosen: _Selection, value: Value, combine: Callable[..., Value] | None = None
) -> None:
    """In row-major order, so the last of several values for one element stays."""
    arrays.writable(b, chosen.array)
    source = slices.fitted(b, value, chosen.array, chosen.shape)
    source = arrays.snapshot(b, source) if isinstance(source, Array) else source
    with arrays.each_element(b, chosen.shape) as at:
        new, where = read_at(b, source, at), chosen.locate(at)
        new = combine(b, arrays.element(b, chosen.array, where), new) if combine else new
        arrays.write(b, chosen.array, new, where)


def item(b: Builder, base: Value, subscript: Value) -> Value:
    """`base[subscript]`."""
    subscripts = _subscripts(base, subscript)
    if subscripts is None or is_constant((base, subscript)):
        return arrays.item(b, base, subscript)
    return _gather(b, _select(b, base, subscripts))


def _assign_where(
    b: Builder, target: Array, mask: Array, value: Value, new: Callable[[Value], Value]
) -> None:
    if isinstance(value := operand(b, value), Array) and len(value.shape) > len(target.shape) - len(
        mask.shape
    ):
        raise b.error(
            "how many values this takes would depend on the data; write a[:] = numpy.where(mask, x, a)"
        )
    if mask.type.shape != target.type.shape[: len(mask.shape)]:
        raise b.error(f"a mask of type {mask.type} does not fit {describe(target)}")
    spread = mask.arranged(target.shape, range(len(mask.shape)))
    slices.assign(b, target, ufuncs.where(b, spread, ufuncs.astype(b, new(value), target.element), target))


def assign(b: Builder, base: Value, subscript: Value, value: Value) -> None:
    """`base[subscript] = value`."""
    if (subscripts := _subscripts(base, subscript)) is None:
        slices.assign(b, arrays.part(b, base, subscript), value)
    elif mask := _mask(subscripts):
        _assign_where(b, arrays.as_array(b, base), mask, value, lambda x: x)
    else:
        _scatter(b, _select(b, base, subscripts, is_written=True), value)


def update(
    b: Builder, base: Value, subscript: Value, kind: type[ast.operator], value: Callable[[], Value]
) -> None:
    """`base[subscript] += value`, or another such. An element that is named twice is changed once."""
    if (subscripts := _subscripts(base, subscript)) is None:
        return slices.update(b, arrays.part(b, base, subscript), kind, value)
    target = arrays.as_array(b, base)

    def changed(old: Value, by: Value) -> Value:
        result = ufuncs.binary(b, kind, old, by)
        check_casting(b, result, old if isinstance(old, Array) else target)
        return result

    if mask := _mask(subscripts):
        return _assign_where(b, target, mask, value(), lambda by: changed(target, by))
    chosen = _select(b, base, subscripts, is_written=True)
    _scatter(b, chosen, changed(_gather(b, chosen), value()))


def at(b: Builder, ufunc: np.ufunc, a: Value, indices: Value, values: Value, /) -> None:
    """As `update`, but an element is changed each time that it is named."""
    subscripts = indices if isinstance(indices, tuple) else [indices]
    if not any(map(_is_several, subscripts)):
        raise b.error("in a kernel, this takes an array of subscripts; write a[i] += x")
    values = as_array(b, values)  # here a Python number does not take the array's type
    _scatter(b, _select(b, a, subscripts, is_written=True), values, ufuncs.ON_NUMBERS[ufunc])


def take(b: Builder, a: Value, indices: Value, axis: Value = None) -> Value:
    array = shapes.ravel(b, a) if axis is None else as_array(b, a)
    before = [slice(None)] * axis_of(b, axis or 0, len(array.shape))
    return _gather(b, _select(b, array, [*before, indices]))


def take_along_axis(b: Builder, arr: Value, indices: Value, axis: Value = -1) -> Value:
    array = shapes.ravel(b, arr) if axis is None else as_array(b, arr)
    subscripts: list[Value] = list(np.indices(sizes_of(b, array), sparse=True))
    if len(as_array(b, indices).shape) != len(subscripts):
        raise b.error("the indices must have as many dimensions as the array")
    subscripts[axis_of(b, axis or 0, len(subscripts))] = indices
    return _gather(b, _select(b, array, subscripts))
