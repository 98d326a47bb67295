"""Assignment to a whole array, a row or a slice. As in NumPy, all is read before anything is written."""

from __future__ import annotations

import ast
from collections.abc import Sequence

import numpy as np

from . import arrays
from .builder import Builder
from .scalars.operators import binary
from .values import Array, Cut, Table, Value, describe, is_constant

_FEW = 16  # a longer sequence of constants is read from a table


def assign(b: Builder, target: Array, value: Value) -> None:
    if not target.shape or isinstance(target.memory, Table):
        arrays.write(b, target, value)
    elif isinstance(value, tuple | list | range) and not _is_table(value, target):
        _assign_items(b, target, value)
    elif isinstance(value, Array | np.ndarray | tuple | list | range):
        _assign_array(b, target, arrays.as_array(b, value))
    else:
        with arrays.each_element(b, target.shape) as indices:
            arrays.write(b, arrays.select(b, target, indices), value)


def _is_table(items: Sequence[Value], target: Array) -> bool:
    return is_constant(items) and (len(items) > _FEW or len(target.shape) > 1)


def _assign_items(b: Builder, target: Array, items: Sequence[Value]) -> None:
    if len(target.shape) != 1 or target.shape[0] != len(items):
        raise b.error(f"{len(items)} items cannot be assigned to {describe(target)}")
    for at, item in enumerate(items):
        arrays.write(b, arrays.select(b, target, [at]), item)


def _assign_array(b: Builder, target: Array, source: Array) -> None:
    """A source of fewer dimensions is repeated along the target's first."""
    extra = len(target.shape) - len(source.shape)
    pairs = list(zip(target.shape[max(extra, 0) :], source.shape, strict=False))
    if extra < 0 or any(isinstance(x, int) and isinstance(y, int) and x != y for x, y in pairs):
        raise b.error(f"{describe(source)} cannot be assigned to {describe(target)}")
    for sizes in (pair for pair in pairs if not is_constant(pair)):
        ours, theirs = (arrays.to_index(b, size).value for size in sizes)
        b.require(b.test("eq", ours, theirs), "the two sides of this assignment differ in shape")
    backwards = _directions(target, source) if source.memory is target.memory else []
    if backwards is None:
        if len(target.shape) == len(source.shape) == 1 and _is_left_open(target, source):
            raise b.error(
                "these may overlap at different strides, where NumPy's result varies; assign a .copy()"
            )
        source, backwards = arrays.copy(b, source), []
    with arrays.each_element(b, target.shape) as counters:
        indices = [
            binary(b, ast.Sub, binary(b, ast.Sub, size, 1), counter) if at in backwards else counter
            for at, (size, counter) in enumerate(zip(target.shape, counters, strict=True))
        ]
        word = arrays.read(b, arrays.select(b, source, indices[extra:]))
        arrays.write(b, arrays.select(b, target, indices), word)


def _is_left_open(*rows: Array) -> bool:
    """NumPy copies neither of two rows that run the same way; that is right only at the same stride."""
    ours, theirs = ((at, x.step) for row in rows for at, x in enumerate(row.axes) if isinstance(x, Cut))
    return ours != theirs and ours[1] * theirs[1] > 0


def _directions(target: Array, source: Array) -> list[int] | None:
    """The dimensions to walk backwards so that no word is written before it is read; None if unknown."""
    backwards, dimension = [], 0
    for ours, theirs in zip(target.axes, source.axes, strict=True):
        if isinstance(ours, Cut) != isinstance(theirs, Cut):
            return None
        if isinstance(ours, Cut) and isinstance(theirs, Cut):
            if ours.step != theirs.step or not (
                isinstance(ours.start, int) and isinstance(theirs.start, int)
            ):
                return None
            backwards += [dimension] * ((ours.start - theirs.start) * ours.step > 0)
            dimension += 1
    return backwards
