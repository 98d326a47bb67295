"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..fixed import lowest
from ..traced import Tensor
from .common import along, mean_of, only, operators_in

_PLACES, _TAPS = "zyxwv", "ZYXWV"  # subscripts for the dimensions of an image, and of a window


@dataclass(frozen=True, kw_only=True)
class _Window:
    """The attributes that say how a window moves over the dimensions after the batch and the channels."""

    kernel_shape: Sequence[int]
    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    pads: Sequence[int] = ()
    auto_pad: str = "NOTSET"
    ceil_mode: int = 0

    def axes(self) -> list[tuple[int, int, int]]:
        """Of each: the stride, the dilation, and how many elements the window spans."""
        ones = [1] * len(self.kernel_shape)
        each = list(zip(self.strides or ones, self.dilations or ones, self.kernel_shape, strict=True))
        only(min(map(min, each)) > 0, "with sizes, strides and dilations that are positive")
        return [(stride, gap, (size - 1) * gap + 1) for stride, gap, size in each]

    def margins(self, sizes: Sequence[int]) -> list[tuple[int, int]]:
        if not self.auto_pad.startswith("SAME"):
            pads = self.pads if self.pads and self.auto_pad != "VALID" else [0] * 2 * len(sizes)
            return list(zip(pads[: len(sizes)], pads[len(sizes) :], strict=True))
        each = zip(sizes, self.axes(), strict=True)
        return [
            self.halves(max((-(-n // stride) - 1) * stride + span - n, 0)) for n, (stride, _, span) in each
        ]

    def halves(self, total: int) -> tuple[int, int]:
        before = total // 2 if self.auto_pad == "SAME_UPPER" else total - total // 2
        return before, total - before

    def over(self, x: Tensor, fill: Any = 0) -> Tensor:
        """Each window of `x`, along new last dimensions. With `ceil_mode`, the last may overhang."""
        widths = [(0, 0), (0, 0)]
        for size, (before, after), (stride, _, span) in zip(
            x.shape[2:], self.margins(x.shape[2:]), self.axes(), strict=True
        ):
            last = -(-(before + size + after - span) // stride) * stride
            overhangs = self.ceil_mode and self.auto_pad == "NOTSET" and last < before + size
            widths.append((before, last + span - before - size if overhangs else after))
        x = np.pad(x, widths, constant_values=fill) if np.any(widths) else x
        strides, gaps, spans = zip(*self.axes(), strict=True)
        windows = sliding_window_view(x, spans, tuple(range(2, x.ndim)))
        return windows[(..., *(slice(None, None, step) for step in (*strides, *gaps)))]

    @property
    def taps(self) -> tuple[int, ...]:
        return tuple(range(-len(self.kernel_shape), 0))


def conv(x: Tensor, w: Tensor, bias: Tensor = None, *, group: int = 1, **window: Any) -> Tensor:
    places, taps = _PLACES[: x.ndim - 2], _TAPS[: x.ndim - 2]
    windows = _Window(**{**window, "kernel_shape": w.shape[2:]}).over(x)
    inputs: Tensor = np.reshape(windows, (x.shape[0], group, -1, *windows.shape[2:]))
    weights: Tensor = np.reshape(w, (group, -1, *w.shape[1:]))
    only(
        inputs.shape[2] == weights.shape[2],
        "with as many channels in the weights as in each group of the input",
    )
    y = np.einsum(f"ngc{places}{taps},gfc{taps}->ngf{places}", inputs, weights)
    y = np.reshape(y, (x.shape[0], -1, *y.shape[3:]))
    return y if bias is None else y + along(bias, 1, x.ndim)


def conv_transpose(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    *,
    group: int = 1,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **attributes: Any,
) -> Tensor:
    """A convolution of the input with zeros between its elements, by the weights turned round."""
    window = _Window(**{**attributes, "kernel_shape": w.shape[2:]})
    sizes, margins = x.shape[2:], window.margins(x.shape[2:])
    for at, (size, (stride, _, span)) in enumerate(zip(sizes, window.axes(), strict=True)):
        extra = output_padding[at] if output_padding else 0
        whole, (before, after) = (size - 1) * stride + span + extra, margins[at]
        if output_shape or window.auto_pad.startswith("SAME"):
            cut = whole - (output_shape[at - len(sizes)] if output_shape else size * stride)
            before, after = window.halves(cut) if cut >= 0 else (0, cut)
        rows = np.moveaxis(x, at + 2, -1)
        spread = np.pad(rows[..., None], [(0, 0)] * x.ndim + [(0, stride - 1)]) if stride > 1 else rows
        widths = [(0, 0)] * (x.ndim - 1) + [(span - 1, span + extra + max(-after, 0))]
        rows = np.pad(np.reshape(spread, (*rows.shape[:-1], -1)), widths)
        x = np.moveaxis(rows[..., before : whole + span - 1 - after], -1, at + 2)
    turned = np.moveaxis(np.reshape(np.flip(w, window.taps), (group, -1, *w.shape[1:])), 1, 2)
    return conv(x, np.reshape(turned, (-1, *turned.shape[2:])), bias, group=group, dilations=window.dilations)


def max_pool(x: Tensor, *, outputs: int, storage_order: int = 0, **attributes: Any) -> tuple[Tensor, ...]:
    window = _Window(**attributes)
    windows = window.over(x, lowest(x))
    if outputs < 2:
        return (np.max(windows, axis=window.taps),)
    numbers = np.arange(x.size).reshape(*x.shape[:2], *x.shape[:1:-1] if storage_order else x.shape[2:])
    numbers = numbers.transpose(0, 1, *range(x.ndim - 1, 1, -1)) if storage_order else numbers
    rows, places = (
        np.reshape(each, (*windows.shape[: x.ndim], -1)) for each in (windows, window.over(numbers, x.size))
    )
    is_top = (rows == np.max(rows, axis=-1, keepdims=True)) & (places < x.size)
    first = np.argmax(is_top, axis=-1, keepdims=True) == np.arange(rows.shape[-1])
    return np.max(rows, axis=-1), np.sum(np.where(first, places, 0), axis=-1)


def average_pool(x: Tensor, *, count_include_pad: int = 0, **attributes: Any) -> Tensor:
    window = _Window(**attributes)
    counts = np.sum(window.over(np.ones((1, 1, *x.shape[2:])), count_include_pad), axis=window.taps)
    return np.sum(window.over(x), axis=window.taps) / counts.astype(x.dtype)


def global_average_pool(x: Tensor) -> Tensor:
    return mean_of(x, range(2, x.ndim))


def global_max_pool(x: Tensor) -> Tensor:
    return np.max(x, axis=tuple(range(2, x.ndim)), keepdims=True)


OPERATORS = operators_in(globals())
