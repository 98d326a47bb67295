"""Views: other shapes and orders of the same elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import prod
from operator import mul
from typing import Protocol, Self

from xdsl.ir import SSAValue

from ...passes.analysis.linear import Linear

Indices = Sequence[Linear]
Step = Callable[[Indices], Indices]  # from the indices of a view to those of what it was taken from


class Varying(Protocol):
    """A size that is known only at run time."""

    @property
    def value(self) -> SSAValue: ...


Size = int | Varying


def form_of(size: Size) -> Linear:
    return Linear(size) if isinstance(size, int) else Linear.of(size.value)


def flattened(indices: Indices, shape: Sequence[int]) -> Linear:
    """The row-major position."""
    position = Linear()
    for index, size in zip(indices, shape, strict=True):
        position = position * size + index
    return position


def _unflattened(position: Linear, shape: Sequence[int]) -> list[Linear]:
    digits: list[Linear] = []
    for size in reversed(shape[1:]):
        digits.append(position % size)
        position //= size
    return [position, *reversed(digits)] if shape else []


def _groups(old: Sequence[int], new: Sequence[int]) -> list[tuple[slice, slice]]:
    """The shortest runs of dimensions that have as many elements in both shapes."""
    ends = [{words: at for at, words in enumerate(accumulate(x, mul, initial=1))} for x in (old, new)]
    cuts = [(0, 0), *((at, ends[1][words]) for words, at in ends[0].items() if words in ends[1])]
    return [(slice(a[0], b[0]), slice(a[1], b[1])) for a, b in pairwise(cuts)]


@dataclass(frozen=True, eq=False, kw_only=True)
class View:
    """A subclass says what it is a view of. Arguments are taken to be valid: each front end checks them."""

    shape: tuple[Size, ...]
    steps: tuple[Step, ...] = ()  # none for a whole array

    @property
    def sizes(self) -> tuple[int, ...] | None:
        """The shape, if it is constant."""
        sizes = tuple(size for size in self.shape if isinstance(size, int))
        return sizes if len(sizes) == len(self.shape) else None

    def locate(self, indices: Indices) -> Indices:
        """Where an element lies in the whole array."""
        for step in reversed(self.steps):
            indices = step(indices)
        return indices

    def moves(self) -> tuple[Indices, list[list[int]]]:
        """Where the first element lies, and how far from it the next one along each dimension does."""
        rank = len(self.shape)
        first = self.locate([Linear()] * rank)
        nexts = (self.locate([Linear(int(at == axis)) for at in range(rank)]) for axis in range(rank))
        return first, [[(a - b).offset for a, b in zip(each, first, strict=True)] for each in nexts]

    def through(self, shape: Sequence[Size], step: Step) -> Self:
        return replace(self, shape=tuple(shape), steps=(*self.steps, step))

    def arranged(self, shape: Sequence[Size], axes: Sequence[int]) -> Self:
        """Dimension k runs along `axes[k]` of the new shape, or is repeated along it if its size is 1.

        This transposes, broadcasts, adds dimensions and takes diagonals.
        """
        if tuple(shape) == self.shape and list(axes) == list(range(len(shape))):
            return self
        pairs = list(zip(self.shape, axes, strict=True))
        return self.through(shape, lambda at: [Linear() if size == 1 else at[axis] for size, axis in pairs])

    def transposed(self, order: Sequence[int]) -> Self:
        return self.arranged([self.shape[axis] for axis in order], [*map(order.index, range(len(order)))])

    def broadcast(self, shape: Sequence[Size]) -> Self:
        return self.arranged(shape, range(len(shape) - len(self.shape), len(shape)))

    def expanded(self, axis: int) -> Self:
        """With a new dimension of size 1."""
        shape = (*self.shape[:axis], 1, *self.shape[axis:])
        return self.through(shape, lambda at: [*at[:axis], *at[axis + 1 :]])

    def picked(self, axis: int, index: Linear) -> Self:
        """Without a dimension."""
        shape = (*self.shape[:axis], *self.shape[axis + 1 :])
        return self.through(shape, lambda at: [*at[:axis], index, *at[axis:]])

    def sliced(self, axis: int, start: Linear, step: int, length: Size) -> Self:
        if (start, step, length) == (Linear(), 1, self.shape[axis]):
            return self
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return self.through(shape, lambda at: [*at[:axis], start + at[axis] * step, *at[axis + 1 :]])

    def flipped(self, axis: int) -> Self:
        return self.sliced(axis, form_of(self.shape[axis]) - 1, -1, self.shape[axis])

    def windows(self, axis: int, length: int) -> Self:
        """Each run of `length` elements along a dimension of constant size, along a new last dimension."""
        size = self.shape[axis]
        assert isinstance(size, int)
        shape = (*self.shape[:axis], size - length + 1, *self.shape[axis + 1 :], length)
        return self.through(shape, lambda at: [*at[:axis], at[axis] + at[-1], *at[axis + 1 : -1]])

    def reshaped(self, shape: Sequence[int]) -> Self:
        """The elements of a constant shape, in row-major order."""
        old, new = self.sizes, tuple(shape)
        assert old is not None and prod(old) == prod(new)
        if old == new:
            return self
        if 0 in old:
            return self.through(new, lambda _: [Linear()] * len(old))
        groups = _groups(old, new)

        def step(at: Indices) -> Indices:
            parts = (_unflattened(flattened(at[own], new[own]), old[was]) for was, own in groups)
            return [index for part in parts for index in part]

        return self.through(new, step)
