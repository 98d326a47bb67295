"""Quantisation: ONNX's own operators, and those of QONNX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from ....ir.spans import Span
from ..fixed import as_floats, clamped
from ..traced import Tensor, Varying
from .common import along, known, only, operators_in, traced, widened
from .windows import conv


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point: one for all, for each index of the axis, or for each block along it."""
    if not block_size:
        return along(parameter, axis, max(x.ndim, 1))
    return np.take(parameter, np.arange(x.shape[axis]) // block_size, axis)


def _is_zero(x: Tensor) -> bool:
    return x is None or not (isinstance(x, Varying) or x.any())


def _over(x: Tensor, scale: Tensor) -> Tensor:
    """A power of two needs no divider."""
    is_power = (
        not isinstance(scale, Varying) and (np.frexp(scale)[0] == 0.5).all() and np.isfinite(1 / scale).all()
    )
    return x * (1 / scale) if is_power else x / scale


def _saturated(whole: Tensor, zero: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """Whole floats plus a zero point, as integers."""
    only(dtype.kind in "iu", "for integers of 8 or 16 bits")
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    whole = widened(whole)
    if not _is_zero(zero):
        whole = clamped(whole, low - high, high - low) + as_floats(zero, whole.dtype)
    return clamped(whole, low, high).astype(dtype)


def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Tensor:
    unless_given = tensor_dtype_to_np_dtype(output_dtype) if output_dtype else np.dtype(np.uint8)
    whole = np.rint(_over(x, _spread(scale, x, axis, block_size)))
    if zero is None:
        return _saturated(whole, None, unless_given)
    return _saturated(whole, _spread(zero, x, axis, block_size), zero.dtype)


def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero: Tensor = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    single = np.dtype(np.float32)
    whole = as_floats(x, single)
    if zero is not None and not _is_zero(zero := as_floats(zero, single)):
        whole = whole - _spread(zero, x, axis, block_size)
    to = tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.dtype
    return (whole * _spread(scale, x, axis, block_size)).astype(to)


def dynamic_quantize_linear(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = np.minimum(np.min(x), 0), np.maximum(np.max(x), 0)
    scale = np.where(high == low, 1, (high - low) / 255)
    zero = _saturated(np.rint(-low / scale), None, np.dtype(np.uint8))
    return quantize_linear(x, scale, zero), scale, zero


def _centred(x: Tensor, zero: Tensor, other: Tensor) -> Tensor:
    """Less its zero point, in 32 bits. A constant is stored in fewer."""
    narrow = x if _is_zero(zero) else x.astype(np.int16) - zero.astype(np.int16)
    return traced(narrow, other).astype(np.int32)


def _by_row(parameter: Tensor) -> Tensor:
    return along(parameter, 0, 2) if parameter is not None and parameter.ndim == 1 else parameter


def mat_mul_integer(a: Tensor, b: Tensor, a_zero: Tensor = None, b_zero: Tensor = None) -> Tensor:
    return np.matmul(_centred(a, _by_row(a_zero), b), _centred(b, b_zero, a))


def conv_integer(x: Tensor, w: Tensor, x_zero: Tensor = None, w_zero: Tensor = None, **window: Any) -> Tensor:
    return conv(
        _centred(x, x_zero, w),
        _centred(w, w_zero if w_zero is None else along(w_zero, 0, w.ndim), x),
        **window,
    )


def _rescaled(sums: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """As ONNX's reference has it: in double precision, with the zero point added before the rounding."""
    double = np.dtype(np.float64)
    return _saturated(
        np.rint(as_floats(sums, double) * scale.astype(double) + as_floats(zero, double)), None, zero.dtype
    )


def q_linear_mat_mul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    return _rescaled(mat_mul_integer(a, b, a_zero, b_zero), _by_row(a_scale) * b_scale / scale, zero)


def q_linear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor = None,
    **window: Any,
) -> Tensor:
    sums = conv_integer(x, w, x_zero, w_zero, **window)
    sums = sums if bias is None else sums + along(bias, 1, x.ndim)
    return _rescaled(sums, x_scale * along(w_scale, 1, x.ndim) / scale, zero)


OPERATORS = operators_in(globals())


def _by_size(rounding: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: rounding(np.maximum(x, 0)) - rounding(np.maximum(-x, 0))


_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "UP": _by_size(np.ceil),
    "DOWN": _by_size(np.floor),
    "HALF_UP": _by_size(lambda x: np.floor(x + 0.5)),
    "HALF_DOWN": _by_size(lambda x: np.ceil(x - 0.5)),
}


def _rounding(mode: str) -> Callable[[Tensor], Tensor]:
    only(mode.upper() in _ROUNDINGS, f"with the rounding modes {', '.join(_ROUNDINGS)}")
    return _ROUNDINGS[mode.upper()]


def _bits(given: Tensor) -> int:
    widths = set(np.ravel(known(given, "width")).tolist())
    only(len(widths) == 1 and widths <= set(range(1, 33)), "with one whole number of bits, up to 32")
    return int(widths.pop())


def _signs(x: Tensor) -> Tensor:
    return as_floats((x >= 0).astype(np.int8) * 2 - 1, x.dtype, Span(-1, 1))


def _quant(
    x: Tensor,
    scale: Tensor,
    zero: Tensor,
    width: Tensor,
    *,
    signed: int = 1,
    narrow: int = 1,
    rounding_mode: str = "ROUND",
) -> Tensor:
    bits, scale, zero = _bits(width), scale.astype(x.dtype), zero.astype(x.dtype)
    steps = _over(x, scale) if _is_zero(zero) else _over(x, scale) + zero
    low, high = Span.bits(bits, bool(signed))
    ends = (low + narrow, high) if signed else (low, high - narrow)
    whole = _signs(steps) if signed and bits == 1 else clamped(_rounding(rounding_mode)(steps), *ends)
    return (whole if _is_zero(zero) else whole - zero) * scale


QONNX: dict[str, Callable[..., Tensor]] = {
    "Quant": _quant,
    "IntQuant": _quant,
    "BipolarQuant": lambda x, scale: _signs(x) * scale.astype(x.dtype),
}
