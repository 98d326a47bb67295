"""NumPy's functions and methods, each with the rule that builds it."""

from __future__ import annotations

import inspect
from collections.abc import Callable

import numpy as np

from .. import arrays, slices
from ..builder import Builder
from ..scalars import bits, functions
from ..scalars.bits import Method
from ..scalars.functions import Function
from ..values import Array, Value
from . import indexing, joins, products, reductions, shapes, ufuncs
from .elements import array_of, as_array, check_casting, in_order_of


def _given(rule: Function, *first: object) -> Function:
    """`rule` with these arguments after the builder, and the signature that is left."""
    parameters = list(inspect.signature(rule).parameters.values())

    def given(b: Builder, *arguments: Value, **named: Value) -> Value:
        return rule(b, *first, *arguments, **named)

    given.__signature__ = inspect.Signature([parameters[0], *parameters[1 + len(first) :]])  # pyright: ignore
    return given


def _of_ufunc(ufunc: np.ufunc) -> Function:
    def rule(b: Builder, *operands: Value, out: Value = None, dtype: Value = None) -> Value:
        if len(operands) == ufunc.nin + 1 and out is None:
            *operands, out = operands  # pyright: ignore[reportAssignmentType]
        if len(operands) != ufunc.nin:
            raise b.error(f"{ufunc.__name__}() takes {ufunc.nin} argument{'s' * (ufunc.nin > 1)}")
        given = operands if dtype is None else [ufuncs.astype(b, x, dtype, copy=False) for x in operands]
        result = products.matmul(b, *given) if ufunc is np.matmul else ufuncs.apply(b, ufunc, *given)
        if out is None:
            return result
        check_casting(b, result, target := arrays.as_array(b, out))
        slices.assign(b, target, result)
        return out

    return rule


def _reduction(ufunc: np.ufunc) -> Function:
    """These have no `dtype`."""

    def rule(
        b: Builder,
        a: Value,
        axis: Value = None,
        *,
        keepdims: Value = False,
        initial: Value = None,
        where: Value = True,
    ) -> Value:
        return reductions.reduced(b, ufunc, a, axis, keepdims=keepdims, initial=initial, where=where)

    return rule


def _asarray(b: Builder, a: Value, dtype: Value = None) -> Array:
    to = None if dtype is None else bits.dtype_named(b, dtype)
    array = array_of(b, a, to)
    return ufuncs.astype(b, array, to or array.element, copy=False)


def _array(b: Builder, object: Value, dtype: Value = None) -> Array:
    array = _asarray(b, object, dtype)
    return in_order_of(b, arrays.snapshot(b, array), array)


def _copy(b: Builder, a: Value) -> Array:
    return in_order_of(b, arrays.copy(b, array := as_array(b, a)), array)


def _outer(b: Builder, ufunc: np.ufunc, a: Value, b_: Value, /) -> Value:
    left, right = as_array(b, a), as_array(b, b_)
    for _ in right.shape:
        left = left.expanded(len(left.shape))
    return ufuncs.apply(b, ufunc, left, right)


def _peak_to_peak(b: Builder, a: Value, axis: Value = None, *, keepdims: Value = False) -> Value:
    ends = (reductions.reduced(b, x, a, axis, keepdims=keepdims) for x in (np.maximum, np.minimum))
    return ufuncs.apply(b, np.subtract, *ends)


def _several(items: tuple[Value, ...]) -> Value:
    """Methods such as `reshape` take a tuple, or its items."""
    return items[0] if len(items) == 1 else items


_IN = {
    shapes: "transpose swapaxes moveaxis expand_dims squeeze flip broadcast_to diagonal split reshape ravel",
    joins: "concatenate stack vstack hstack column_stack append pad roll tile repeat diff",
    products: "dot vdot inner outer tensordot einsum trace convolve correlate",
    indexing: "take take_along_axis",
    reductions: "mean count_nonzero",
    ufuncs: "where clip astype",
}

FUNCTIONS: dict[object, Function] = {
    **{ufunc: _of_ufunc(ufunc) for ufunc in (*ufuncs.ON_NUMBERS, np.matmul)},
    **{getattr(np, name): getattr(home, name) for home, names in _IN.items() for name in names.split()},
    abs: ufuncs.lifted(functions.FUNCTIONS[abs], np.abs),
    pow: ufuncs.lifted(functions.FUNCTIONS[pow], np.power),
    np.round: ufuncs.rounded,
    np.around: ufuncs.rounded,
    np.sum: _given(reductions.reduced, np.add),
    np.prod: _given(reductions.reduced, np.multiply),
    **dict.fromkeys((np.max, np.amax), _reduction(np.maximum)),
    **dict.fromkeys((np.min, np.amin), _reduction(np.minimum)),
    np.any: _reduction(np.logical_or),
    np.all: _reduction(np.logical_and),
    np.ptp: _peak_to_peak,
    np.argmax: _given(reductions.position_of, np.maximum),
    np.argmin: _given(reductions.position_of, np.minimum),
    np.cumsum: _given(reductions.accumulated, np.add),
    np.cumprod: _given(reductions.accumulated, np.multiply),
    np.var: reductions.variance,
    np.std: reductions.deviation,
    np.linalg.norm: reductions.norm,
    np.lib.stride_tricks.sliding_window_view: shapes.sliding_window_view,
    np.flipud: lambda b, m: shapes.flip(b, m, 0),
    np.fliplr: lambda b, m: shapes.flip(b, m, 1),
    np.tril: _given(joins.triangle, True),
    np.triu: _given(joins.triangle, False),
    np.array: _array,
    np.asarray: _asarray,
    np.copy: _copy,
    np.shape: lambda b, a: as_array(b, a).shape,
    np.ndim: lambda b, a: len(as_array(b, a).shape),
}

_LIKE_FUNCTIONS = """
sum prod max min any all argmax argmin cumsum cumprod mean var std clip round astype dot trace take
swapaxes squeeze diagonal ravel repeat
"""
METHODS: dict[str, Function] = {
    **{name: FUNCTIONS[getattr(np, name)] for name in _LIKE_FUNCTIONS.split()},
    "reshape": lambda b, a, /, *shape, order="C": shapes.reshape(b, a, _several(shape), order),
    "transpose": lambda b, a, /, *axes: shapes.transpose(b, a, _several(axes) if axes else None),
    "flatten": shapes.flatten,
    "view": shapes.view,
    "copy": lambda b, a, /: arrays.copy(b, arrays.as_array(b, a)),
    "fill": lambda b, a, value, /: slices.assign(b, arrays.as_array(b, a), value),
}
_PROPERTIES: dict[str, Callable[[Builder, Array], Value]] = {
    "T": shapes.transpose,
    "mT": lambda b, a: shapes.swapaxes(b, a, -1, -2),
}


def attribute(b: Builder, base: Array | np.ndarray, name: str) -> Value:
    """A method or a property, or None. Python works out most of those of a constant."""
    if name in METHODS and (isinstance(base, Array) or name in ("copy", "fill")):
        return Method(_given(METHODS[name], base))
    return _PROPERTIES[name](b, base) if name in _PROPERTIES and isinstance(base, Array) else None


def rule_for(callee: Value) -> Function | None:
    """Of a method of a constant array, or of one of a ufunc, such as `numpy.add.at`."""
    owner, name = getattr(callee, "__self__", None), getattr(callee, "__name__", "")
    if not inspect.isbuiltin(callee):
        return None
    if isinstance(owner, np.ndarray) and name in METHODS:
        return _given(METHODS[name], owner)
    if not isinstance(owner, np.ufunc) or owner not in ufuncs.ON_NUMBERS or owner.nin != 2:
        return None
    if name in ("reduce", "accumulate") and owner in reductions.COMBINERS:
        rule = reductions.reduced if name == "reduce" else reductions.accumulated
        return lambda b, array, axis=0, dtype=None, **named: _checked(
            b, rule, owner, array, axis, dtype, **named
        )
    return _given(indexing.at if name == "at" else _outer, owner) if name in ("at", "outer") else None


def _checked(b: Builder, rule: Function, *given: Value, **named: Value) -> Value:
    try:
        inspect.signature(rule).bind(b, *given, **named)
    except TypeError as error:
        raise b.error(f"in a kernel, this cannot be called like this: {error}") from None
    return rule(b, *given, **named)


_OF_DATA = "the shape of its result would depend on the data"
_ADVICE = {
    **dict.fromkeys(
        (np.nonzero, np.flatnonzero, np.argwhere, np.extract, np.compress, np.trim_zeros, np.delete),
        f"{_OF_DATA}, so {ufuncs.FIXED_SHAPES}",
    ),
    **dict.fromkeys(
        (np.bincount, np.unique),
        f"{_OF_DATA}, so count in numpy.zeros(n, int) with numpy.add.at(counts, x, 1)",
    ),
    np.arange: f"{_OF_DATA}, so add the start to numpy.arange of a constant",
}


def advice_on(callee: Value) -> str:
    """What to write in place of a function that has no rule."""
    return next((f"; {text}" for function, text in _ADVICE.items() if function is callee), "")
