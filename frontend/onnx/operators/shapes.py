"""Operators that make constants, or that only move elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ..traced import Tensor
from .common import check_words, known, operators_in, traced


def constant(
    *,
    value: Tensor = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Tensor:
    forms = {np.float32: (value_float, value_floats), np.int64: (value_int, value_ints)}
    return next((np.array(x, type) for type, pair in forms.items() for x in pair if x is not None), value)


def constant_of_shape(shape: Tensor, *, value: Tensor = None) -> Tensor:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), known(shape, "shape"))


def range_(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    first, last, step = (known(each, "bounds") for each in (start, limit, delta))
    check_words((last - first) / step)
    return np.arange(first, last, step).astype(start.dtype)


def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return np.array(x.shape[start:end], np.int64)


def size(x: Tensor) -> Tensor:
    return np.array(x.size, np.int64)


def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return np.reshape(x, [n if n or allowzero else x.shape[at] for at, n in enumerate(known(shape, "shape"))])


def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return np.reshape(x, (prod(x.shape[:axis]), prod(x.shape[axis:])))


def transpose(x: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return np.transpose(x, perm)


def squeeze(x: Tensor, given: Tensor = None, *, axes: Sequence[int] = ()) -> Tensor:
    return np.squeeze(x, tuple(np.ravel(known(given, "axes") or axes).tolist()) or None)


def unsqueeze(x: Tensor, given: Tensor = None, *, axes: Sequence[int] = ()) -> Tensor:
    return np.expand_dims(x, tuple(np.ravel(axes if given is None else known(given, "axes")).tolist()))


def expand(x: Tensor, shape: Tensor) -> Tensor:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(known(shape, "shape"))))


def tile(x: Tensor, repeats: Tensor) -> Tensor:
    check_words(x.size * prod(counts := known(repeats, "counts")))
    return np.tile(x, counts)


def concat(*parts: Tensor, axis: int) -> Tensor:
    return np.concatenate(parts, axis)


def split(
    x: Tensor,
    given: Tensor = None,
    *,
    outputs: int,
    axis: int = 0,
    split: Sequence[int] = (),
    num_outputs: int = 0,
) -> tuple[Tensor, ...]:
    lengths = known(given, "lengths") or split or [-(-x.shape[axis] // outputs)] * outputs
    return tuple(np.split(x, np.cumsum(lengths)[:-1].tolist(), axis))


def slice_(x: Tensor, *given: Tensor, starts: Any = None, ends: Any = None, axes: Any = None) -> Tensor:
    bounds = [known(each, "bounds") for each in given] or [starts, ends, axes]
    starts, ends, axes, steps = *bounds, *[None] * (4 - len(bounds))
    subscripts = [slice(None)] * x.ndim
    for axis, start, end, step in zip(
        axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=True
    ):
        subscripts[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(subscripts)]


def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if isinstance(indices, np.ndarray) and not indices.ndim:
        return x[(*[slice(None)] * (axis % x.ndim), int(indices), ...)]
    return np.take(traced(x, indices), indices, axis)


def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    others = tuple(slice(None if at == axis % x.ndim else n) for at, n in enumerate(indices.shape))
    return np.take_along_axis(traced(x, indices)[others], indices, axis)


def pad(
    x: Tensor,
    given: Tensor = None,
    fill: Tensor = None,
    axes: Tensor = None,
    *,
    mode: Any = "constant",
    pads: Sequence[int] = (),
    value: Any = 0,
) -> Tensor:
    """A negative width cuts elements off."""
    amounts, widths = known(given, "pads") or pads, np.zeros((x.ndim, 2), int)
    widths[known(axes, "axes") or slice(None)] = np.reshape(amounts, (2, -1)).T
    check_words(prod((x.shape + widths.sum(1)).tolist()))
    options = {"constant_values": value if fill is None else np.ravel(known(fill, "value"))[0].item()}
    cuts = tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in widths.tolist())
    added = np.maximum(widths, 0).tolist()
    return np.pad(x, added, mode, **options)[cuts] if mode == "constant" else np.pad(x[cuts], added, mode)


def trilu(x: Tensor, k: Tensor = None, *, upper: int = 1) -> Tensor:
    return (np.triu if upper else np.tril)(x, known(k, "diagonal") or 0)


def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    (n, _, rows, columns), by = x.shape, blocksize
    blocks, order = (
        ((by, by, -1), (0, 3, 4, 1, 5, 2)) if mode == "DCR" else ((-1, by, by), (0, 1, 4, 2, 5, 3))
    )
    return np.reshape(
        np.transpose(np.reshape(x, (n, *blocks, rows, columns)), order), (n, -1, rows * by, columns * by)
    )


def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    (n, channels, rows, columns), by = x.shape, blocksize
    blocks = np.reshape(x, (n, channels, rows // by, by, columns // by, by))
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return np.reshape(np.transpose(blocks, order), (n, -1, rows // by, columns // by))


OPERATORS = operators_in(globals())
