"""`Resize`: along each axis in turn, an element is a weighted sum of a few that lie near its place."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor

import numpy as np

from ..traced import Tensor
from .common import along, check_words, known, only, operators_in

_NEAREST = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _places(mode: str, old: int, new: int, scale: float, region: np.ndarray) -> np.ndarray:
    """Where in the input each element of the output lies."""
    at, (first, last) = np.arange(new), region
    centred, shares = (at + 0.5) / scale - 0.5, at / (new - 1) if new > 1 else np.full(new, 0.5)
    found = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + old / 2 * (1 - new / (old * scale)),
        "pytorch_half_pixel": centred * (new > 1),
        "align_corners": at * (old - 1) / max(new - 1, 1),
        "asymmetric": at / scale,
        "tf_crop_and_resize": (first + shares * (last - first)) * (old - 1),
    }
    only(mode in found, f"with the transformations {', '.join(found)}")
    return found[mode]


def _taps(places: np.ndarray, cubic: float | None, stretch: float) -> tuple[np.ndarray, np.ndarray]:
    """For each place, the indices near it and their weights. `cubic` is that curve's coefficient."""
    reach = ceil((1 if cubic is None else 2) * stretch)
    indices = np.floor(places).astype(int)[:, None] + np.arange(1 - reach, reach + 1)
    far = np.abs(indices - places[:, None]) / stretch
    if cubic is None:
        return indices, np.maximum(1 - far, 0)
    inner, outer = ((cubic + 2) * far - cubic - 3) * far**2 + 1, cubic * (((far - 5) * far + 8) * far - 4)
    return indices, np.where(far <= 1, inner, outer * (far < 2))


def _picked(x: Tensor, indices: np.ndarray, axis: int) -> Tensor:
    """Enlarging by a whole factor needs no table."""
    count = len(indices) // x.shape[axis]
    if not np.array_equal(indices, np.repeat(np.arange(x.shape[axis]), count)):
        return np.take(x, indices, axis)
    return np.repeat(x, count, axis) if count > 1 else x


def resize(
    x: Tensor,
    region: Tensor = None,
    scales: Tensor = None,
    sizes: Tensor = None,
    *,
    opset: int,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    axes: Sequence[int] = (),
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    keep_aspect_ratio_policy: str = "stretch",
) -> Tensor:
    only(opset > 10, "from version 11 on; convert the model with onnx.version_converter")
    axes, lengths, dtype = [at % x.ndim for at in axes or range(x.ndim)], known(sizes, "sizes"), x.dtype
    olds = [x.shape[at] for at in axes]
    factors = (
        [new / old for new, old in zip(lengths, olds, strict=True)] if lengths else known(scales, "scales")
    )
    if lengths and keep_aspect_ratio_policy != "stretch":
        factors = [{"not_larger": min, "not_smaller": max}[keep_aspect_ratio_policy](factors)] * len(axes)
        lengths = [floor(old * factors[0] + 0.5) for old in olds]
    lengths = lengths or [floor(old * factor) for old, factor in zip(olds, factors, strict=True)]
    check_words(x.size * np.prod(np.maximum(factors, 1)))
    regions, is_inside = (
        np.reshape(known(region, "region") or [0] * len(axes) + [1] * len(axes), (2, -1)).T,
        True,
    )
    for axis, old, new, factor, ends in zip(axes, olds, lengths, factors, regions, strict=True):
        places = _places(coordinate_transformation_mode, old, new, factor, ends)
        if coordinate_transformation_mode == "tf_crop_and_resize":
            is_inside = is_inside & along((places >= 0) & (places <= old - 1), axis, x.ndim)
        if mode == "nearest" or np.array_equal(places, np.arange(old)):
            x = _picked(x, np.clip(_NEAREST[nearest_mode](places), 0, old - 1).astype(int), axis)
            continue
        indices, weights = _taps(
            places, cubic_coeff_a if mode == "cubic" else None, max(antialias / factor, 1)
        )
        weights = weights * ((indices >= 0) & (indices < old) if exclude_outside else 1)
        weights = (weights / weights.sum(1, keepdims=True)).astype(np.result_type(dtype, np.float32))
        near = np.take(x, np.clip(indices, 0, old - 1), axis)
        x = np.sum(near * weights.reshape(*weights.shape, *[1] * (x.ndim - 1 - axis)), axis=axis + 1)
    x = x if np.all(is_inside) else np.where(is_inside, x, extrapolation_value)
    return (np.rint(x) if dtype.kind in "iu" and x.dtype.kind == "f" else x).astype(dtype)


OPERATORS = operators_in(globals())
