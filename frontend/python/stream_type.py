"""`tepal.Stream`: as an annotation, and as the queue that it is outside a kernel."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute

from ...ir.dialects.channel import FifoType
from ...ir.errors import TepalError
from .kept import IS_FOLDING
from .types import OddArray, Type, named_by

NO_DEFAULT: Any = object()
ENDED = "get() finds the stream at its end; give it a default, as in get(0), or use a `for` loop"


def element_of(thing: object) -> Type:
    if (element := named_by(thing)) is None or element.weak:
        raise TepalError(
            f"the items of a stream have a type such as tepal.u8 or tepal.f32, not {thing!r:.60}"
        )
    return element


@dataclass(frozen=True, repr=False)
class StreamType:
    element: Type

    def __repr__(self) -> str:
        return f"Stream[{self.element}]"

    @property
    def item(self) -> IntegerType:
        """An element's bits and a higher one, which is set in the token that follows a run's last element."""
        return IntegerType(self.element.width + 1)

    @property
    def stored(self) -> Attribute:
        return FifoType(self.item)


class Stream:
    """Items of one type, first in and first out. `Stream[u8]` is the type of a parameter.

    In a kernel, `Stream(u8, depth=4)` joins a loop that puts to a later one that gets, and the two run at
    once. Outside a kernel it starts with `items`, which are taken only as they are needed.
    """

    def __init__(self, element: Any, items: Iterable[Any] = (), *, depth: int | None = None) -> None:
        self.element = element_of(element)
        self._first, self._queue = iter(items), deque[Any]()
        self._cell = OddArray.of(np.zeros(1, self.element.dtype), self.element)

    def __class_getitem__(cls, element: Any) -> Any:
        return StreamType(element_of(element))

    def __repr__(self) -> str:
        return f"tepal.Stream({self.element}, ...)"

    def _typed(self, value: Any) -> Any:
        if IS_FOLDING.get():
            raise TepalError("a stream must be a parameter of the kernel, or be made in it")
        self._cell[0] = value
        return self._cell[0]

    def put(self, value: Any, /) -> None:
        """Add an item. It is converted as a store to an array would convert it."""
        self._queue.append(self._typed(value))

    def get(self, default: Any = NO_DEFAULT, /) -> Any:
        """Take the next item. At the end of the stream, give the `default` as an item."""
        for item in self:
            return item
        if default is NO_DEFAULT:
            raise EOFError(ENDED)
        return self._typed(default)

    def __iter__(self) -> Iterator[Any]:
        """Takes the items."""
        self._typed(0)
        for item in self._first:
            yield self._typed(item)
        while self._queue:
            yield self._queue.popleft()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """The items, which stay in the stream."""
        self._queue = deque(self)
        items = [int(item) for item in self._queue] if self.element.is_odd else self._queue
        return np.array(items, self.element.dtype).astype(dtype or self.element.dtype)
