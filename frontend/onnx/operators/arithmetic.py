"""Operators on each element, and reductions."""

from __future__ import annotations

import math as python_math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from ....ir.dialects import arith, math
from ..fixed import as_floats
from ..traced import Tensor
from .common import by_op, known, mean_of, operators_in, widened


def div(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind == "i":
        return by_op(arith.DivSIOp, lambda x, y: (x - np.fmod(x, y)) // y, a, b)
    return a // b if a.dtype.kind == "u" else a / b


def mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    return np.fmod(a, b) if fmod else a % b


def pow_(x: Tensor, y: Tensor) -> Tensor:
    exponent = y.item() if isinstance(y, np.ndarray) and not y.ndim and x.dtype.kind == "f" else y
    return (x * x if type(exponent) in (int, float) and exponent == 2 else np.power(x, exponent)).astype(
        x.dtype
    )


def erf(x: Tensor) -> Tensor:
    return by_op(math.ErfOp, np.vectorize(python_math.erf, otypes=[float]), x)


def clip(x: Tensor, low: Tensor = None, high: Tensor = None, *, min: Any = None, max: Any = None) -> Tensor:
    for limit, end in ((np.maximum, low), (np.maximum, min), (np.minimum, high), (np.minimum, max)):
        x = x if end is None else limit(x, end)
    return x


def cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _converted(x, tensor_dtype_to_np_dtype(to))


def cast_like(x: Tensor, model: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _converted(x, model.dtype)


def _converted(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    return as_floats(x, dtype) if x.dtype.kind in "iub" and dtype.kind == "f" else x.astype(dtype)


def bit_shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    return x << y if direction == "LEFT" else x >> y


def cum_sum(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    rows = np.moveaxis(x, at := np.ravel(known(axis, "axis"))[0], -1)[..., :: -1 if reverse else 1]
    if exclusive:
        rows = np.pad(rows[..., :-1], [(0, 0)] * (x.ndim - 1) + [(1, 0)])
    return np.moveaxis(np.cumsum(rows, -1, x.dtype)[..., :: -1 if reverse else 1], -1, at)


def _position(find: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        found = find(np.flip(x, axis) if select_last_index else x, axis=axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - found if select_last_index else found

    return operator


def _reduction(combine: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(
        x: Tensor,
        given: Tensor = None,
        *,
        axes: Sequence[int] = (),
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        chosen = tuple(known(given, "axes") or axes or (() if noop_with_empty_axes else range(x.ndim)))
        return combine(x, axis=chosen, keepdims=bool(keepdims)).astype(x.dtype)

    return operator


def _extreme(find: Callable[..., Tensor], end: int) -> Callable[..., Tensor]:
    """Of no elements, it is the type's least value for an `end` of 0, and its greatest for 1."""

    def combine(x: Tensor, **options: Any) -> Tensor:
        if x.size:
            return find(x, **options)
        ends = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-np.inf, np.inf)
        return find(
            np.zeros(x.shape, x.dtype), initial=bool(end) if x.dtype == bool else ends[end], **options
        )

    return combine


def _log_sum_exp(x: Tensor, axis: Sequence[int], keepdims: bool) -> Tensor:
    x = widened(x)
    top = _extreme(np.max, 0)(x, axis=axis, keepdims=True)
    top = np.where(np.isinf(top), 0, top)
    result = np.log(np.sum(np.exp(x - top), axis=axis, keepdims=True)) + top
    return result if keepdims else np.squeeze(result, axis)


def _of_all(function: np.ufunc) -> Callable[..., Tensor]:
    return lambda first, *rest: reduce(function, rest, first)


def _of(function: Callable[..., Tensor], count: int) -> Callable[..., Tensor]:
    return (lambda x: function(x)) if count == 1 else (lambda a, b: function(a, b))


_UFUNCS = {
    **{
        name: getattr(np, name.lower())
        for name in ("Abs", "Exp", "Log", "Sqrt", "Floor", "Ceil", "Sign", "Sin")
    },
    **{
        name: getattr(np, name.lower())
        for name in ("Cos", "Tanh", "Reciprocal", "Add", "Equal", "Less", "Greater")
    },
    **{name: getattr(np, f"logical_{name.lower()}") for name in ("Not", "And", "Or", "Xor")},
    **{f"Bitwise{name}": getattr(np, f"bitwise_{name.lower()}") for name in ("Not", "And", "Or", "Xor")},
    "Neg": np.negative,
    "Round": np.rint,
    "IsNaN": np.isnan,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
}
_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "Sum": np.sum,
    "Prod": np.prod,
    "Max": _extreme(np.max, 0),
    "Min": _extreme(np.min, 1),
    "Mean": mean_of,
    "L1": lambda x, **options: np.sum(np.abs(x), **options),
    "L2": lambda x, **options: np.sqrt(np.sum(x * x, **options)),
    "SumSquare": lambda x, **options: np.sum(x * x, **options),
    "LogSumExp": _log_sum_exp,
}
OPERATORS = {
    **operators_in(globals()),
    **{name: _of(ufunc, ufunc.nin) for name, ufunc in _UFUNCS.items()},
    **{f"Reduce{name}": _reduction(combine) for name, combine in _REDUCTIONS.items()},
    "Sum": _of_all(np.add),
    "Max": _of_all(np.maximum),
    "Min": _of_all(np.minimum),
    "Mean": lambda first, *rest: reduce(np.add, rest, first) / (1 + len(rest)),
    "Where": lambda condition, x, y: np.where(condition, x, y),
    "ArgMax": _position(np.argmax),
    "ArgMin": _position(np.argmin),
}
