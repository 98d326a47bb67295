"""Where affine indices fall in diagonal banks, which serve both the rows and the columns of an array."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ...hardware.schemes import Scheme
from .linear import Linear
from .queries import flat_index


def row_and_column(indices: Sequence[Linear], shape: Sequence[int], length: int) -> tuple[Linear, Linear]:
    """In rows of `length`."""
    if length == shape[-1]:
        return flat_index(indices[:-1], shape[:-1]), indices[-1]
    position = flat_index(indices, shape)
    return (Linear(), position) if length == prod(shape) else (position // length, position % length)


def diagonal_place(indices: Sequence[Linear], shape: Sequence[int], scheme: Scheme) -> tuple[Linear, Linear]:
    """The bank and the address."""
    row, column = row_and_column(indices, shape, scheme.numbers[1])
    return scheme.on_diagonal(row, column, lambda form, divisor: (form // divisor, form % divisor))


def turn_of(indices: Sequence[Linear], shape: Sequence[int], scheme: Scheme) -> tuple[Linear, int]:
    """A rotation and a constant, whose sum gives the bank. Accesses with one rotation can share a rotator."""
    count, length = scheme.numbers
    total = sum(row_and_column(indices, shape, length), Linear())
    return total.varying % count, total.offset % count


def rotator_inputs(accesses: int, banks: int) -> int:
    """Those of the multiplexers that take so many accesses to their banks, a power of two at a time."""
    return sum(min(accesses << stage, banks) for stage in range((banks - 1).bit_length()))
