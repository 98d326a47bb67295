"""How the reference run holds values.

Scalars are as `ir.semantics` has them. A complex number is a pair, a vector a flat tuple, an array a `View`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute

from ...ir import semantics
from ...ir.constants import part_type
from ...ir.types import bit_width, element_type, is_array, is_float, vector_shape
from ..data import arrays


class View(NamedTuple):
    """A memref. `words` holds None where nothing has been written."""

    words: list[Any]
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def dense(words: list[Any], sizes: Sequence[int]) -> View:
        return View(words, 0, tuple(sizes), row_major(sizes))

    def addresses(self) -> list[int]:
        """Of every element, in row-major order."""
        found = [self.offset]
        for size, stride in zip(self.sizes, self.strides, strict=True):
            found = [start + index * stride for start in found for index in range(size)]
        return found

    def elements(self) -> list[Any]:
        return [self.words[address] for address in self.addresses()]


def row_major(sizes: Sequence[int], unit: int = 1) -> tuple[int, ...]:
    return tuple(unit * prod(sizes[at + 1 :]) for at in range(len(sizes)))


def _groupings(type: Attribute) -> Iterator[int]:
    """The length of each level of tuples in a value of `type`, from the innermost."""
    if part_type(element_type(type)) != element_type(type):
        yield 2
    if isinstance(type, VectorType):
        yield prod(vector_shape(type))


def decode(patterns: Sequence[int], type: Attribute) -> list[Any]:
    """Values of `type`, which is no array, from the bit patterns of their parts."""
    part = part_type(element_type(type))
    if is_float(part):
        array = arrays.from_bits(patterns, part, (-1,))
        values: list[Any] = array.tolist()
        for at in np.flatnonzero(np.isnan(array)).tolist():  # NumPy may change the bits of a NaN
            values[at] = semantics.from_bits(patterns[at], part)
    else:
        half = 1 << bit_width(part) - 1
        values = [(bits ^ half) - half for bits in patterns]
    for length in _groupings(type):
        values = [tuple(values[at : at + length]) for at in range(0, len(values), length)]
    return values


def _encode(values: Sequence[Any], part: Attribute) -> list[int]:
    """The bit patterns of scalars."""
    if not is_float(part):
        mask = (1 << bit_width(part)) - 1
        return [value & mask for value in values]
    with np.errstate(invalid="ignore"):
        array = np.array(values, arrays.dtype_of(part))
    patterns = arrays.to_bits(array, part)
    for at in np.flatnonzero(np.isnan(array)).tolist():
        patterns[at] = semantics.to_bits(values[at], part)
    return patterns


def zero(type: Attribute) -> Any:
    return decode([0] * prod(_groupings(type)), type)[0]


def from_array(array: np.ndarray, type: Attribute) -> Any:
    patterns = arrays.to_bits(array, type)
    if not is_array(type):
        return decode(patterns, type)[0]
    element = element_type(type)
    return View.dense(decode(patterns, element), array.shape[: array.ndim - len(vector_shape(element))])


def to_array(value: Any, type: Attribute) -> np.ndarray:
    view, element = (value, element_type(type)) if is_array(type) else (View.dense([value], ()), type)
    blank = zero(element)
    parts = [blank if x is None else x for x in view.elements()]
    for _ in _groupings(element):
        parts = [x for group in parts for x in group]
    part = part_type(element_type(element))
    return arrays.from_bits(_encode(parts, part), type, view.sizes + vector_shape(element))
