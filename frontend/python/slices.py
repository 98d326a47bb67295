"""Assignment to a whole array, a row or a slice. As in NumPy, all is read before anything is written."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...passes.analysis.linear import Linear
from . import arrays
from .builder import Builder
from .ndarrays import ufuncs
from .ndarrays.elements import check_casting, define, mapped, operand, stretched, strides_of
from .scalars.conversions import cast_constant
from .values import Array, Value, describe, is_constant, scalar_type

_FEW = 16  # a longer sequence of constants is read from a table


def assign(b: Builder, target: Array, value: Value) -> None:
    arrays.writable(b, target)
    if _are_few(value, target):
        if target.shape[0] != len(value):
            raise b.error(f"{len(value)} items cannot be assigned to {describe(target)}")
        for at, item in enumerate(value):
            arrays.write(b, target, item, [Linear(at)])
        return
    source = fitted(b, value, target, target.shape)
    if not target.shape:
        arrays.write(b, target, arrays.read(b, source) if isinstance(source, Array) else source)
        return
    if not isinstance(source, Array):
        number = source
        source = define(b, target.shape, lambda _: arrays.as_held(b, target, number))
    elif source.memory is target.memory and _is_left_open(target, source):
        raise b.error("these may overlap at different strides, where NumPy's result varies; assign a .copy()")
    elif source.element != target.element or target.held:
        source = mapped(b, lambda x: arrays.as_held(b, target, x), source)
    words = replace(target, element=target.held or target.element, held=None)
    b.findings.program.assign(b.emitter, arrays.tensor(b, words), arrays.tensor(b, source))


def fitted(b: Builder, value: Value, target: Array, shape: Sequence[Value]) -> Value:
    """The right side of an assignment to elements of `target`: a number, or an array of their shape."""
    if isinstance(value, tuple | list | range) and is_constant(value):
        value = np.array(_cast_items(b, value, target), target.element.dtype) if _is_even(value) else value
    if not isinstance(source := operand(b, value), Array):
        return source
    while len(source.shape) > len(shape) and source.shape[0] == 1:
        source = source.picked(0, Linear())
    return stretched(b, source, shape, f"{describe(source)} cannot be assigned to {{}}", target.element)


def _is_even(items: Sequence[Value]) -> bool:
    return all(map(scalar_type, items))


def _cast_items(b: Builder, items: Sequence[Value], target: Array) -> list[Value]:
    """Each on its own, since a type that is common to them all could round some."""
    to = target.element
    for item in (x for x in items if type(x) is int and to.dtype.kind in "iuO" and not to.holds(x, x)):
        raise b.error(f"{item} is out of bounds for {to}; write {to}({item}) to wrap it")
    return [np.asarray(cast_constant(b, item, to))[()] for item in items]


def update(b: Builder, target: Array, kind: type[ast.operator], value: Callable[[], Value]) -> None:
    """`target += value`, or another such."""
    arrays.writable(b, target)
    result = ufuncs.binary(b, kind, arrays.read(b, target), value())
    if target.shape:
        check_casting(b, result, target)
    assign(b, target, result)


def _are_few(items: Value, target: Array) -> bool:
    """Whether they are numbers that are best stored one by one."""
    if not isinstance(items, tuple | list | range) or len(target.shape) != 1 or len(items) == 1:
        return False
    return len(items) <= _FEW or not is_constant(items)


def _is_left_open(*rows: Array) -> bool:
    """NumPy copies neither of two rows that run the same way; that is right only at the same stride."""
    if any(len(row.shape) != 1 or row.shape[0] == 1 for row in rows):
        return False
    (ours,), (theirs,) = map(strides_of, rows)
    return ours != theirs and ours * theirs > 0
