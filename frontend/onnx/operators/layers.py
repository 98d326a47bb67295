"""Dense layers, activations and normalisations."""

from __future__ import annotations

from collections.abc import Sequence
from math import pi, prod, sqrt

import numpy as np

from ..traced import Tensor
from .arithmetic import clip, erf
from .common import along, known, mean_of, only, operators_in, widened


def mat_mul(a: Tensor, b: Tensor) -> Tensor:
    return np.matmul(a, b)


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    y = _scaled(
        np.matmul(np.moveaxis(a, -1, -2) if transA else a, np.moveaxis(b, -1, -2) if transB else b), alpha
    )
    return (y if c is None or not beta else y + _scaled(c, beta)).astype(a.dtype)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


def einsum(*operands: Tensor, equation: str) -> Tensor:
    return np.einsum(equation.replace(" ", ""), *operands).astype(operands[0].dtype)


def identity(x: Tensor) -> Tensor:
    return x


def dropout(
    x: Tensor, share: Tensor = None, is_training: Tensor = None, *, ratio: float = 0.5, seed: int = 0
) -> tuple[Tensor, Tensor]:
    only(
        not known(is_training, "mode") or known(share, "ratio") == 0,
        "for inference; export the model in that mode",
    )
    return x, np.ones(x.shape, bool)


def relu(x: Tensor) -> Tensor:
    return np.maximum(x, 0)


def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return np.maximum(x, x * alpha) if 0 < alpha < 1 else np.where(x < 0, x * alpha, x)


def p_relu(x: Tensor, slope: Tensor) -> Tensor:
    return np.where(x < 0, x * slope, x)


def thresholded_relu(x: Tensor, *, alpha: float = 1) -> Tensor:
    return np.where(x > alpha, x, 0)


def elu(x: Tensor, *, alpha: float = 1) -> Tensor:
    return np.where(x > 0, x, _scaled(np.exp(x) - 1, alpha))


def selu(x: Tensor, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return elu(x, alpha=alpha) * gamma


def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + np.exp(-x))


def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return clip(x * alpha + beta, min=0, max=1)


def hard_swish(x: Tensor) -> Tensor:
    return x * hard_sigmoid(x, alpha=1 / 6)


def swish(x: Tensor, *, alpha: float = 1) -> Tensor:
    return x * sigmoid(_scaled(x, alpha))


def softplus(x: Tensor) -> Tensor:
    return relu(x) + np.log(1 + np.exp(-np.abs(x)))


def softsign(x: Tensor) -> Tensor:
    return x / (1 + np.abs(x))


def mish(x: Tensor) -> Tensor:
    return x * np.tanh(softplus(x))


def gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    curve = (
        np.tanh(sqrt(2 / pi) * (x + 0.044715 * (x * x * x))) if approximate == "tanh" else erf(x * sqrt(0.5))
    )
    return 0.5 * x * (1 + curve)


def _below_top(x: Tensor, axis: int | None, opset: int) -> tuple[Tensor, tuple[int, ...]]:
    """Before version 13, an axis stands for all those from it on."""
    first = range(x.ndim)[axis if axis is not None else -1 if opset >= 13 else 1]
    axes = (first,) if opset >= 13 else tuple(range(first, x.ndim))
    return x - np.max(x, axis=axes, keepdims=True), axes


def softmax(x: Tensor, *, opset: int, axis: int | None = None) -> Tensor:
    below, axes = _below_top(x, axis, opset)
    powers = np.exp(below)
    return powers / np.sum(powers, axis=axes, keepdims=True)


def log_softmax(x: Tensor, *, opset: int, axis: int | None = None) -> Tensor:
    below, axes = _below_top(widened(x), axis, opset)
    return (below - np.log(np.sum(np.exp(below), axis=axes, keepdims=True))).astype(x.dtype)


def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> tuple[Tensor, ...]:
    """The constants become one factor, so that the hardware needs no divider."""
    only(spatial, "with one scale for each channel")
    running: list[Tensor] = []
    if training_mode:
        axes = (0, *range(2, x.ndim))
        own = np.mean(x, axes), np.var(x, axes)
        running = [
            old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), own, strict=True)
        ]
        mean, variance = own
    mean, factor, bias = (
        along(each, 1, max(x.ndim, 2)) for each in (mean, scale / np.sqrt(variance + epsilon), bias)
    )
    return ((x - mean) * factor + bias).astype(x.dtype), *running


def _standardised(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """With the mean, and one over the deviation."""
    wide = widened(x)
    mean = mean_of(wide, axes)
    factor = 1 / np.sqrt(mean_of(np.square(wide - mean), axes) + epsilon)
    return ((wide - mean) * factor).astype(x.dtype), mean, factor


def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    y, mean, factor = _standardised(x, range(x.ndim)[axis:], epsilon)
    return y * scale if bias is None else y * scale + bias, mean, factor


def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    grouped = np.reshape(x, (x.shape[0], num_groups, -1, *x.shape[2:]))
    y = np.reshape(_standardised(grouped, range(2, grouped.ndim), epsilon)[0], x.shape)
    scale, bias = (
        along(np.repeat(each, x.shape[1] // prod(each.shape)), 1, x.ndim) for each in (scale, bias)
    )
    return y * scale + bias


def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return group_normalization(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon)


def _rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    wide = widened(x)
    return (wide * (1 / np.sqrt(mean_of(wide * wide, range(x.ndim)[axis:]) + epsilon))).astype(
        scale.dtype
    ) * scale


OPERATORS = {**operators_in(globals()), "RMSNormalization": _rms_normalization}
