"""Products of matrices and their kin, all by one contraction."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial, reduce

import numpy as np

from ...arrays.views import Indices
from .. import arrays
from ..builder import Builder
from ..scalars import mixed
from ..scalars.bits import dtype_named
from ..scalars.conversions import convert
from ..types import Type, f16, f32
from ..values import Array, Number, Value
from . import joins, shapes
from .elements import as_array, axes_of, define, in_any_order, known, same_size, shape_text, sizes_of
from .reductions import reduced, total
from .ufuncs import ON_NUMBERS, apply

Labels = Sequence[Hashable]  # one for each dimension; like labels run together
Term = tuple[Array, Labels]


def contract(
    b: Builder, terms: Sequence[Term], kept: Labels, to: Type | None = None, *, may_stretch: bool = False
) -> Value:
    """The sum, over every label that is not `kept`, of the product of the terms."""
    to = to or mixed.common_type(*(array.element for array, _ in terms))
    sizes: dict[Hashable, int | Number] = {}
    for array, labels in terms:
        for label, size in zip(labels, array.shape, strict=True):
            known_size = sizes.setdefault(label, size)
            if (may_stretch or label in kept) and 1 in (size, known_size):
                sizes[label] = size if known_size == 1 else known_size
            elif (both := same_size(b, known_size, size)) is not None:
                sizes[label] = both
            else:
                both_shapes = " and ".join(shape_text(each.shape) for each, _ in terms)
                raise b.error(f"the shapes {both_shapes} do not fit this product: {known_size} is not {size}")
    order = [*kept, *(label for label in sizes if label not in kept)]
    shape = [sizes[label] for label in order]
    spread = [array.arranged(shape, [*map(order.index, labels)]) for array, labels in terms]
    own, summed = f32 if to == f16 else to, shape[len(kept) :]

    def element(at: Indices) -> Value:
        def product(inner: Indices) -> Value:
            factors = [convert(b, convert(b, arrays.element(b, x, [*at, *inner]), to), own) for x in spread]
            return reduce(partial(ON_NUMBERS[np.multiply], b), factors)

        return total(b, np.add, summed, product, to) if summed else convert(b, product([]), to)

    return define(b, shape[: len(kept)], element) if kept else element([])


def matmul(b: Builder, x1: Value, x2: Value, /) -> Value:
    left, right = as_array(b, x1), as_array(b, x2)
    if not (left.shape and right.shape):
        raise b.error("@ takes arrays, not single numbers; write *")
    batches = [list(range(2 - len(each.shape), 0)) for each in (left, right)]
    row, column = ["row"][: len(left.shape) - 1], ["column"][: len(right.shape) - 1]
    terms = (left, [*batches[0], *row, "k"]), (right, [*batches[1], "k", *column])
    result = contract(b, terms, [*max(batches, key=len), *row, *column])
    return in_any_order(b, result) if any(batches) and any(x.steps for x in (left, right)) else result


def tensordot(b: Builder, a: Value, b_: Value, /, axes: Value = 2) -> Value:
    left, right = as_array(b, a), as_array(b, b_)
    if isinstance(known(b, axes, "axes"), int):
        axes = range(-axes, 0), range(axes)
    ours, theirs = (axes_of(b, x, len(each.shape)) for x, each in zip(axes, (left, right), strict=True))
    if len(ours) != len(theirs):
        raise b.error("both arrays must have as many axes to sum over")
    own = range(len(left.shape))
    other = [ours[theirs.index(at)] if at in theirs else -1 - at for at in range(len(right.shape))]
    return contract(b, [(left, own), (right, other)], [x for x in (*own, *other) if x not in ours])


def dot(b: Builder, a: Value, b_: Value, /) -> Value:
    return _over_last(b, as_array(b, a), right := as_array(b, b_), -min(len(right.shape), 2))


def inner(b: Builder, a: Value, b_: Value, /) -> Value:
    return _over_last(b, as_array(b, a), as_array(b, b_), -1)


def _over_last(b: Builder, left: Array, right: Array, axis: int) -> Value:
    return (
        tensordot(b, left, right, (-1, axis))
        if left.shape and right.shape
        else apply(b, np.multiply, left, right)
    )


def vdot(b: Builder, a: Value, b_: Value, /) -> Value:
    return tensordot(b, shapes.ravel(b, a), shapes.ravel(b, b_), 1)


def outer(b: Builder, a: Value, b_: Value, /) -> Value:
    return tensordot(b, shapes.ravel(b, a), shapes.ravel(b, b_), 0)


def _labels(b: Builder, text: str, rank: int) -> list[Hashable]:
    """The dimensions that `...` stands for are numbered back from the last."""
    before, dots, after = text.partition("...")
    hidden = rank - len(before) - len(after)
    if hidden < 0 or (hidden and not dots):
        raise b.error(f"the subscripts '{text}' do not fit an array of {rank} dimensions")
    return [*before, *range(-hidden, 0), *after]


def einsum(
    b: Builder, subscripts: Value, /, *operands: Value, dtype: Value = None, optimize: Value = False
) -> Value:
    word = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
    text = subscripts.replace(" ", "") if isinstance(subscripts, str) else "?"
    given, arrow, wanted = text.partition("->")
    if not re.fullmatch(rf"{word}(,{word})*(->{word})?", text) or given.count(",") + 1 != len(operands):
        raise b.error("expected subscripts such as 'ij,jk->ik', with a group of letters for each array")
    factors = [as_array(b, each) for each in operands]
    terms: list[Term] = [
        (x, _labels(b, each, len(x.shape))) for x, each in zip(factors, given.split(","), strict=True)
    ]
    counts = Counter(label for _, labels in terms for label in labels)
    hidden = sum(isinstance(label, int) for label in counts)
    if not arrow:
        wanted = "..." + "".join(
            sorted(x for x, count in counts.items() if isinstance(x, str) and count == 1)
        )
    kept = _labels(b, wanted, len(wanted.replace("...", "")) + hidden)
    if len(set(kept)) < len(kept) or not counts.keys() >= set(kept):
        raise b.error(f"each subscript of the result, '{wanted}', must be an operand's, and come once")
    to = mixed.common_type(*(x.element for x in factors)) if dtype is None else dtype_named(b, dtype)
    if len(terms) == 1 and len(kept) == len(counts) and kept and to == factors[0].element:
        return shapes.along(b, *terms[0], kept)
    while len(terms) > 2:  # two at a time, since a nest over every label at once can be far longer
        needed = {*kept, *(label for _, labels in terms[2:] for label in labels)}
        own = [x for x in dict.fromkeys([*terms[0][1], *terms[1][1]]) if x in needed]
        terms[:2] = [(as_array(b, contract(b, terms[:2], own, to, may_stretch=True)), own)]
    result = contract(b, terms, kept, to, may_stretch=True)
    return in_any_order(b, result) if kept else result


def trace(b: Builder, a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1) -> Value:
    return reduced(b, np.add, shapes.diagonal(b, a, offset, axis1, axis2), -1)


def correlate(b: Builder, a: Value, v: Value, mode: Value = "valid") -> Value:
    signal, taps = _rows(b, a, v)
    if sizes_of(b, taps) > sizes_of(b, signal):
        return arrays.snapshot(b, _slide(b, taps, signal, mode).flipped(0))
    return _slide(b, signal, taps, mode)


def convolve(b: Builder, a: Value, v: Value, mode: Value = "full") -> Value:
    signal, taps = sorted(_rows(b, a, v), key=partial(sizes_of, b), reverse=True)
    return _slide(b, signal, taps.flipped(0), mode)


def _rows(b: Builder, *given: Value) -> list[Array]:
    rows = [array if array.shape else array.expanded(0) for array in (as_array(b, each) for each in given)]
    if any(len(row.shape) != 1 or row.shape[0] == 0 for row in rows):
        raise b.error("this takes two rows that are not empty; for more dimensions, use sliding_window_view")
    return rows


def _slide(b: Builder, signal: Array, taps: Array, mode: Value) -> Array:
    (count,) = sizes_of(b, taps)
    margins = {"full": (count - 1, count - 1), "same": (count // 2, (count - 1) // 2), "valid": (0, 0)}
    if not isinstance(mode, str) or mode not in margins:
        raise b.error(f"the mode must be one of {', '.join(map(repr, margins))}")
    return matmul(b, joins.pad(b, signal, margins[mode]).windows(0, count), taps)
