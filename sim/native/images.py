"""A C object as the bytes that a program has, and as the words of the kernel's arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...frontend.c.objects import Part
from ...frontend.c.ports import Port
from ...frontend.c.types import Arithmetic, Array, Integer, Type

Shape = tuple[int, ...]


class Image:
    """The bytes of a port whose arrays have these shapes."""

    def __init__(self, port: Port, shapes: Sequence[Shape]) -> None:
        self.leaves, self.shapes = port.leaves, shapes
        self.size = _size(port.variable.type, shapes[0]) // 8

    def _bits(self, leaf: Part, shape: Shape) -> np.ndarray:
        """Where each word starts."""
        starts, part, axis = np.zeros(shape, np.int64), leaf, len(shape)
        while part.parent:
            axis -= part.is_element
            if part.is_element:
                steps = np.arange(shape[axis]) * _size(part.type, shape[axis + 1 :])
                starts += steps.reshape(-1, *[1] * (len(shape) - axis - 1))
            starts += part.offset
            part = part.parent
        return starts.ravel()

    def words(self, data: bytes) -> list[list[int]]:
        """The bit patterns of each leaf."""
        found = []
        for leaf, shape in zip(self.leaves, self.shapes, strict=True):
            mask, span = (1 << _width(leaf)) - 1, leaf.size // 8 + 2
            starts = self._bits(leaf, shape).tolist()
            found.append(
                [
                    int.from_bytes(data[at >> 3 : (at >> 3) + span], "little") >> (at & 7) & mask
                    for at in starts
                ]
            )
        return found

    def updated(self, data: bytes, words: Sequence[Sequence[int]]) -> bytes:
        """`data` with each word that differs replaced. Padding stays."""
        image = bytearray(data)
        for leaf, shape, old, new in zip(self.leaves, self.shapes, self.words(data), words, strict=True):
            is_signed, width = isinstance(leaf.type, Integer) and leaf.type.is_signed, _width(leaf)
            mask = (1 << leaf.size) - 1
            for at, before, word in zip(self._bits(leaf, shape).tolist(), old, new, strict=False):
                if word != before:
                    span = slice(at >> 3, (at + leaf.size + 7) >> 3)
                    bits = (word - (is_signed and word >> width - 1 << width)) & mask
                    kept = int.from_bytes(image[span], "little") & ~(mask << (at & 7))
                    image[span] = (kept | bits << (at & 7)).to_bytes(span.stop - span.start, "little")
        return bytes(image)


def _width(leaf: Part) -> int:
    assert isinstance(leaf.type, Arithmetic)
    return leaf.type.width if isinstance(leaf.type, Integer) else leaf.size


def _size(type: Type, shape: Shape) -> int:
    """In bits. `shape` gives the lengths that the type leaves open."""
    return (
        shape[0] * _size(type.element, shape[1:]) if isinstance(type, Array) and not type.size else type.size
    )
