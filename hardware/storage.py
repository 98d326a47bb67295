"""The state of a design: registers, banks, and the arrays that banks make up."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from math import prod

from .graph import Span
from .schemes import Scheme


class RamKind(StrEnum):
    """What a bank is built of. The values are those of the attribute `tepal.storage`."""

    LUT = "lutram"
    BLOCK = "blockram"


@dataclass(frozen=True, eq=False)
class Register:
    """Holds a value between pipelines."""

    name: str
    span: Span


@dataclass(frozen=True, eq=False)
class Bank:
    """A memory with the ports and the read latency of its family's RAMs.

    A read of a word that is being written gives any value.
    """

    name: str
    array: str
    depth: int
    width: int
    contents: tuple[int, ...] = ()  # at power-up; empty for zeros
    kind: RamKind | None = None  # None leaves the choice to synthesis

    @property
    def address_width(self) -> int:
        return max((self.depth - 1).bit_length(), 1)


@dataclass(frozen=True)
class RamShape:
    """All that tells one bank's memory from another's."""

    depth: int
    width: int
    reading: tuple[int, ...]  # the ports that read
    writing: tuple[int, ...]
    contents: tuple[int, ...] = ()
    kind: RamKind | None = None


@dataclass(frozen=True, eq=False)
class Array:
    """Element `i` of a dimension with factor B is in bank `i mod B`, at `i floordiv B`.

    `banks` is in row-major order of the bank indices. Each bank is a row-major array of `bank_shape`.
    With a `scheme`, that places the elements instead, and the last factor only counts the banks.
    """

    name: str
    shape: tuple[int, ...]
    width: int
    factors: tuple[int, ...]
    banks: tuple[Bank, ...]
    scheme: Scheme | None = None

    @property
    def bank_shape(self) -> tuple[int, ...]:
        return bank_shape(self.shape, self.factors)


def bank_shape(shape: tuple[int, ...], factors: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-size // factor) for size, factor in zip(shape, factors, strict=True))


def bank_depth(shape: tuple[int, ...], factors: tuple[int, ...], scheme: Scheme | None = None) -> int:
    return scheme.depth(prod(shape)) if scheme else prod(bank_shape(shape, factors))


def merged_dimensions(shape: tuple[int, ...], factors: tuple[int, ...]) -> list[tuple[int, int]]:
    """Sizes and factors. Rows that no bank divides, of a length that the banks divide evenly, are one row."""
    dimensions = [(1, 1)]
    for size, factor in zip(shape, factors, strict=True):
        rows, banks = dimensions[-1]
        whole = banks == 1 and (size % factor == 0 or rows == 1)
        dimensions.append((dimensions.pop()[0] * size if whole else size, factor))
    return dimensions
