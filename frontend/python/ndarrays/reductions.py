"""Sums, extremes and their like, along some axes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import inf

import numpy as np
from xdsl.ir import SSAValue

from ....ir.limits import MAX_MEMORY_WORDS
from ....passes.analysis.linear import Linear
from ....passes.rewriting.emit import Emitter
from ...arrays import program
from ...arrays.views import Indices, flattened
from .. import arrays
from ..builder import Builder
from ..scalars import mixed, operators
from ..scalars.bits import dtype_named
from ..scalars.conversions import cast, convert
from ..types import Kind, Type, boolean, f16, f32, f64, i64, integer_for, u64
from ..values import Array, Number, Value
from .elements import (
    as_array,
    axes_of,
    axis_of,
    define,
    in_order_of,
    index_number,
    known,
    operand,
    read_at,
    sizes_of,
    stretched,
)
from .shapes import ravel
from .ufuncs import ON_NUMBERS, apply, astype, where

Step = Callable[[Sequence[Number], Indices], Sequence[Value]]  # from what is carried, at some indices

_LOGIC = (np.logical_and, np.logical_or, np.logical_xor)
_RINGS = (np.add, np.multiply)
COMBINERS = (*_RINGS, *_LOGIC, np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def fold(b: Builder, shape: Sequence[int | Number], inits: Sequence[Number], step: Step) -> list[Number]:
    def numbers(values: Sequence[SSAValue]) -> list[Number]:
        return [b.number(init.type, value) for init, value in zip(inits, values, strict=True)]

    def body(e: Emitter, at: Indices, carried: Sequence[SSAValue]) -> list[SSAValue]:
        with b.inside(e.point.block):
            return [
                cast(b, x, init.type).value for x, init in zip(step(numbers(carried), at), inits, strict=True)
            ]

    return numbers(program.fold(b.emitter, shape, [init.value for init in inits], body))


def _identity(b: Builder, ufunc: np.ufunc, type: Type) -> Number:
    if ufunc.identity is not None:
        return cast(b, ufunc.identity, type)
    low, high = (-inf, inf) if type.kind is Kind.FLOAT else type.ends
    return cast(b, low if ufunc is np.maximum else high, type)


def total(
    b: Builder,
    ufunc: np.ufunc,
    shape: Sequence[int | Number],
    term: Callable[[Indices], Value],
    to: Type,
    start: Value = None,
) -> Number:
    """The terms at every index of `shape`, combined. NumPy promises no order, so any will do."""
    own = f32 if to == f16 and ufunc in _RINGS else to
    b.findings.reordered |= {to} if to.kind is Kind.FLOAT and ufunc in _RINGS else set()

    def step(carried: Sequence[Number], at: Indices) -> list[Value]:
        value = convert(b, term(at), own)
        with b.setting(reassociates=True):
            return [ON_NUMBERS[ufunc](b, carried[0], value)]

    first = _identity(b, ufunc, own) if start is None else cast(b, mixed.convert(b, start, to), own)
    return cast(b, fold(b, shape, [first], step)[0], to)


def _result_type(b: Builder, ufunc: np.ufunc, element: Type, dtype: Value) -> Type:
    if dtype is not None:
        return dtype_named(b, dtype)
    if ufunc in _RINGS and element.kind is not Kind.FLOAT and element.width < i64.width:
        return u64 if element.kind is Kind.INTEGER and not element.is_signed else i64
    return boolean if ufunc in _LOGIC else element


def _along(b: Builder, a: Array, axes: Sequence[int], keepdims: Value, rule: Callable[..., Value]) -> Value:
    """`rule` is given the sizes along `axes`, and what turns indices along those into indices of `a`."""
    axes = sorted(axes)
    kept = [at for at in range(len(a.shape)) if at not in axes]
    order = [*map([*kept, *axes].index, range(len(a.shape)))]
    shape = [
        1 if at in axes else x for at, x in enumerate(a.shape) if known(b, keepdims, "keepdims") or at in kept
    ]

    def element(at: Indices) -> Value:
        own = [at[axis] for axis in kept] if keepdims else at
        return rule([a.shape[axis] for axis in axes], lambda terms: [[*own, *terms][k] for k in order])

    return in_order_of(b, define(b, shape, element), a) if shape else element([])


def reduced(
    b: Builder,
    ufunc: np.ufunc,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = False,
    initial: Value = None,
    where: Value = True,
) -> Value:
    array = as_array(b, a)
    axes, to = axes_of(b, axis, len(array.shape)), _result_type(b, ufunc, array.element, dtype)
    mask = None if where is True else stretched(b, operand(b, where), array.shape)
    if ufunc.identity is None and initial is None:
        _require_terms(b, array, axes, has_mask=mask is not None)

    def rule(sizes: Sequence[int | Number], locate: Callable[[Indices], Indices]) -> Value:
        own = _narrowed(b, array.element, sizes, to) if ufunc is np.add and initial is None else to

        def term(at: Indices) -> Value:
            value = convert(b, arrays.element(b, array, locate(at)), own)
            return value if mask is None else _either(b, read_at(b, mask, locate(at)), value, ufunc)

        return cast(b, total(b, ufunc, sizes, term, own, initial), to)

    return _along(b, array, axes, keepdims, rule)


def _either(b: Builder, is_taken: Value, value: Number, ufunc: np.ufunc) -> Value:
    return where(b, is_taken, value, _identity(b, ufunc, value.type))


def _narrowed(b: Builder, element: Type, sizes: Sequence[int | Number], to: Type) -> Type:
    """The fewest bits that hold a sum exactly, if the type `to` does too."""
    count = min(reduce(int.__mul__, (b.bounds(size).high for size in sizes), 1), MAX_MEMORY_WORDS**2)
    if element.kind is Kind.FLOAT or to.kind is Kind.BOOL:
        return to
    least = integer_for(*(end * max(count, 2) for end in element.ends))
    is_exact = least.width <= np.finfo(to.dtype).nmant if to.kind is Kind.FLOAT else to.holds(*least.ends)
    return least if is_exact else to


def _require_terms(b: Builder, a: Array, axes: Sequence[int], *, has_mask: bool = False) -> None:
    message = "there may be no elements to take an extreme of; give it `initial`"
    if has_mask or any(a.shape[axis] == 0 for axis in axes):
        raise b.error(message)
    for size in (a.shape[axis] for axis in axes):
        if isinstance(size, Number):
            b.require(b.test("ne", size.value, 0), message)


def position_of(
    b: Builder, ufunc: np.ufunc, a: Value, axis: Value = None, *, keepdims: Value = False
) -> Value:
    """Of the first extreme, or of the first NaN."""
    array = as_array(b, a)
    axes = range(len(array.shape)) if axis is None else [axis_of(b, axis, len(array.shape))]
    _require_terms(b, array, axes)
    radices = sizes_of(b, array) if len(axes) > 1 else [1] * len(axes)
    count = reduce(int.__mul__, (b.bounds(array.shape[axis]).high for axis in axes), 1)
    is_float, beats = array.element.kind is Kind.FLOAT, ast.Gt if ufunc is np.maximum else ast.Lt

    def rule(sizes: Sequence[int | Number], locate: Callable[[Indices], Indices]) -> Value:
        def step(carried: Sequence[Number], at: Indices) -> list[Value]:
            (best, index), x = carried, cast(b, arrays.element(b, array, locate(at)), array.element)
            wins = operators.compare(b, beats, x, best)
            if is_float:
                is_first_nan = b.select(
                    b.test("ord", best.value, best.value), b.test("uno", x.value, x.value), wins.value
                )
                wins = operators.binary(b, ast.BitOr, wins, b.number(boolean, is_first_nan))
            here = cast(b, index_number(b, flattened(at, radices), count), index.type)
            return [where(b, wins, x, best), where(b, wins, here, index)]

        starts = [_identity(b, ufunc, array.element), cast(b, 0, integer_for(0, max(count - 1, 1)))]
        return cast(b, fold(b, sizes, starts, step)[1], i64)

    return _along(b, array, axes, keepdims, rule)


def accumulated(b: Builder, ufunc: np.ufunc, a: Value, axis: Value = None, dtype: Value = None) -> Array:
    """Each result is the one before, combined with an element: here the order is fixed."""
    array = as_array(b, a)
    array = ravel(b, array) if axis is None or not array.shape else array
    at, to = axis_of(b, axis or 0, len(array.shape)), _result_type(b, ufunc, array.element, dtype)
    result = arrays.allocate(b, to, array.shape)
    with arrays.each_element(b, array.picked(at, Linear()).shape) as others:

        def step(carried: Sequence[Number], term: Indices) -> list[Value]:
            indices = [*others[:at], *term, *others[at:]]
            value = ON_NUMBERS[ufunc](b, carried[0], convert(b, arrays.element(b, array, indices), to))
            arrays.write(b, result, value, indices)
            return [value]

        start = cast(b, -0.0, to) if ufunc is np.add and to.kind is Kind.FLOAT else _identity(b, ufunc, to)
        fold(b, [array.shape[at]], [start], step)
    return in_order_of(b, result, array)


def _count(b: Builder, a: Array, axis: Value) -> Value:
    sizes = (a.shape[at] for at in axes_of(b, axis, len(a.shape)))
    return reduce(partial(operators.binary, b, ast.Mult), sizes, 1)


def _float_type(b: Builder, a: Array, dtype: Value) -> Type:
    to = dtype_named(b, dtype) if dtype is not None else a.element if a.element.kind is Kind.FLOAT else f64
    if to.kind is not Kind.FLOAT:
        raise b.error("in a kernel, the dtype of this must be a float; for a whole mean, write .sum() // n")
    return to


def mean(b: Builder, a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = False) -> Value:
    array = as_array(b, a)
    own = f32 if (to := _float_type(b, array, dtype)) == f16 else to
    sums = reduced(b, np.add, array, axis, own, keepdims=keepdims)
    means = apply(b, np.divide, sums, cast(b, _count(b, array, axis), own))
    return means if own == to else astype(b, means, to)


def variance(
    b: Builder, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    array = as_array(b, a)
    to = _float_type(b, array, dtype)
    squares = apply(b, np.square, apply(b, np.subtract, array, mean(b, array, axis, to, keepdims=True)))
    freedom = operators.binary(b, ast.Sub, _count(b, array, axis), known(b, ddof, "ddof"))
    count = (
        ON_NUMBERS[np.maximum](b, cast(b, freedom, to), 0) if isinstance(freedom, Number) else max(freedom, 0)
    )
    return apply(b, np.divide, reduced(b, np.add, squares, axis, to, keepdims=keepdims), count)


def deviation(
    b: Builder, a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = False
) -> Value:
    return apply(b, np.sqrt, variance(b, a, axis, dtype, ddof=ddof, keepdims=keepdims))


def count_nonzero(b: Builder, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    return reduced(b, np.add, astype(b, as_array(b, a), boolean), axis, keepdims=keepdims)


def norm(b: Builder, x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False) -> Value:
    if ord is not None:
        raise b.error("in a kernel, this takes no `ord`; write the norm with abs, sum and max")
    array = as_array(b, x)
    squares = apply(b, np.square, astype(b, array, _float_type(b, array, None), copy=False))
    return apply(b, np.sqrt, reduced(b, np.add, squares, axis, keepdims=keepdims))
