"""Making arrays, and views of them, at run time."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ...ir.limits import MAX_MEMORY_WORDS
from .runtime import Fault, shape_text
from .storage import View, row_major

Sizes = Sequence[int]


def _check_sizes(sizes: Sizes) -> None:
    if min(sizes, default=0) < 0 or prod(sizes) > MAX_MEMORY_WORDS:
        raise Fault(
            f"an array cannot have shape {shape_text(sizes)}: it holds 0 to {MAX_MEMORY_WORDS:,} words"
        )


def allocate(sizes: Sizes) -> View:
    _check_sizes(sizes)
    return View.dense([None] * prod(sizes), sizes)


def cast(view: View, shape: Sequence[int | None]) -> View:
    if any(size not in (None, actual) for size, actual in zip(shape, view.sizes, strict=True)):
        raise Fault(f"the array's shape is {shape_text(view.sizes)}, which the new type does not allow")
    return view


def copy(source: View, target: View) -> None:
    if source.sizes != target.sizes:
        raise Fault(
            f"cannot copy an array of shape {shape_text(source.sizes)} to one of {shape_text(target.sizes)}"
        )
    for address, value in zip(target.addresses(), source.elements(), strict=True):
        target.words[address] = value


def dimension(view: View, axis: int) -> int:
    if not 0 <= axis < len(view.sizes):
        raise Fault(f"an array of rank {len(view.sizes)} has no dimension {axis}")
    return view.sizes[axis]


def subview(view: View, offsets: Sizes, sizes: Sizes, steps: Sizes, kept: Sizes) -> View:
    """Only the dimensions in `kept` remain."""
    _check_sizes(sizes)
    for axis, (first, size, step, bound) in enumerate(zip(offsets, sizes, steps, view.sizes, strict=True)):
        last = first + (size - 1) * step
        if prod(sizes) and not (0 <= first < bound and 0 <= last < bound):
            taken = f"indices {first} to {last} of dimension {axis}"
            raise Fault(f"this view is out of bounds: it takes {taken}, whose size is {bound}")
    offset = view.offset + sum(first * stride for first, stride in zip(offsets, view.strides, strict=True))
    strides = tuple(steps[at] * view.strides[at] for at in kept)
    return View(view.words, offset, tuple(sizes[at] for at in kept), strides)


def reinterpret(view: View, offsets: Sizes, sizes: Sizes, strides: Sizes) -> View:
    _check_sizes(sizes)
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    first, last = (offsets[0] + sum(end(reach, 0) for reach in reaches) for end in (min, max))
    if prod(sizes) and not 0 <= first <= last < len(view.words):
        raise Fault(f"this view is out of bounds: it takes words {first} to {last} of {len(view.words)}")
    return View(view.words, offsets[0], tuple(sizes), tuple(strides))


def collapse(view: View, groups: Sequence[Sizes]) -> View:
    sizes, strides = list[int](), list[int]()
    for group in groups:
        axes = [at for at in group if view.sizes[at] != 1] or group[-1:]
        merged = [view.sizes[at] for at in axes]
        sizes.append(prod(merged))
        strides.append(view.strides[axes[-1]])
        if prod(view.sizes) and tuple(view.strides[at] for at in axes) != row_major(merged, strides[-1]):
            raise Fault(f"dimensions {list(group)} cannot be merged: they are not contiguous")
    return View(view.words, view.offset, tuple(sizes), tuple(strides))


def expand(view: View, groups: Sequence[Sizes], sizes: Sizes) -> View:
    _check_sizes(sizes)
    strides: list[int] = [] if groups else [1] * len(sizes)
    split = [[sizes[at] for at in group] for group in groups]
    if prod(sizes) != prod(view.sizes) or tuple(map(prod, split)) != view.sizes:
        raise Fault(f"an array of shape {shape_text(view.sizes)} cannot become one of {shape_text(sizes)}")
    for group, stride in zip(split, view.strides, strict=True):
        strides += row_major(group, stride)
    return View(view.words, view.offset, tuple(sizes), tuple(strides))


def reshape(view: View, shape: View) -> View:
    sizes = [size or 0 for size in shape.elements()]
    if not view.sizes:
        return expand(view, [], sizes)
    return expand(collapse(view, [range(len(view.sizes))]), [range(len(sizes))], sizes)
