"""The state of a design: registers, banks, and the arrays that banks make up."""

from __future__ import annotations

from dataclasses import dataclass

from .graph import Span

_BLOCK, _SHALLOW, _DEEPEST = 1 << 10, 1 << 11, 1 << 14  # in words; the last is one block at one bit a word


@dataclass(frozen=True, eq=False)
class Register:
    """Holds a value between pipelines."""

    name: str
    span: Span


@dataclass(frozen=True, eq=False)
class Bank:
    """A memory with two ports, each doing one read or one write a cycle. A read takes `read_latency`.

    A read of a word that is being written gives any value.
    """

    name: str
    array: str
    depth: int
    width: int
    contents: tuple[int, ...] = ()  # at power-up; empty for zeros

    @property
    def address_width(self) -> int:
        return max((self.depth - 1).bit_length(), 1)


@dataclass(frozen=True, eq=False)
class Array:
    """Element `i` of a dimension with factor B is in bank `i mod B`, at `i floordiv B`.

    `banks` is in row-major order of the bank indices. Each bank is a row-major array of `bank_shape`.
    """

    name: str
    shape: tuple[int, ...]
    width: int
    factors: tuple[int, ...]
    banks: tuple[Bank, ...]

    @property
    def bank_shape(self) -> tuple[int, ...]:
        return bank_shape(self.shape, self.factors)


def pieces(depth: int) -> list[int]:
    """The depths of the memories that a bank is made of, largest first.

    Block RAM joins up with no multiplexer only to a power of two. Past a few blocks, that multiplexer needs
    a register before it.
    """
    if depth <= _SHALLOW:
        return [depth]
    whole, rest = divmod(-(-depth // _BLOCK) * _BLOCK, _DEEPEST)
    return [_DEEPEST] * whole + [1 << bit for bit in reversed(range(rest.bit_length())) if rest >> bit & 1]


def read_latency(depth: int) -> int:
    return 1 if len(pieces(depth)) == 1 else 2


def bank_shape(shape: tuple[int, ...], factors: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-size // factor) for size, factor in zip(shape, factors, strict=True))
