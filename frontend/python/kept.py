"""What is made outside a kernel and means more than its contents: state, and tables with a storage."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...ir.constants import MAX_DENSE_WIDTH
from ...ir.errors import TepalError
from .types import OddArray, Type, named_by, strong, type_of_constant

A = TypeVar("A", bound=np.ndarray)

IS_FOLDING = ContextVar("is_folding", default=False)  # whether Python is working out a kernel's constant
_storages: dict[int, str] = {}  # by the identity of each view that `stored_view` made and that still lives


def stored_view(array: A, kind: str) -> A:
    view = array.view()
    _storages[id(view)] = kind
    weakref.finalize(view, _storages.pop, id(view))
    return view


def storage_of(array: object) -> str | None:
    return array.storage if isinstance(array, State) else _storages.get(id(array))


class State(NDArrayOperatorsMixin):
    """An array or a number that kernels change, and that keeps its contents from one run to the next.

    An array is used as NumPy's are. A number is read and set as `.value`.
    """

    def __init__(self, initial: Any) -> None:
        element = named_by(initial.dtype) if isinstance(initial, np.ndarray) else type_of_constant(initial)
        if element is None or element.weak or element.width > MAX_DENSE_WIDTH:
            expected = f"a NumPy array or a number with a type of up to {MAX_DENSE_WIDTH} bits"
            raise TepalError(f"state starts as {expected}, such as tepal.i32(0), not {initial!r:.60}")
        self.element: Type = strong(element)
        self.initial = np.array(initial, element.dtype)  # what hardware holds at power-up
        self.storage = storage_of(initial)
        if element.is_odd and not element.holds(self.initial.min(initial=0), self.initial.max(initial=0)):
            raise TepalError(f"the initial value of this state is out of bounds for {element}")
        self._words = self._fresh()

    @property
    def words(self) -> np.ndarray:
        """The present contents."""
        if IS_FOLDING.get():
            raise TepalError(
                "this reaches state where a kernel takes a constant; use a plain function or method"
            )
        return self._words

    def _fresh(self) -> np.ndarray:
        return OddArray.of(self.initial.copy(), self.element)

    def reset(self) -> None:
        """Restores the initial contents, in software."""
        np.asarray(self.words)[...] = self.initial

    @contextmanager
    def from_the_start(self) -> Iterator[None]:
        """The contents are the initial ones inside, and afterwards what they were before."""
        words, self._words = self._words, self._fresh()
        try:
            yield
        finally:
            self._words = words

    @property
    def value(self) -> Any:
        return self.words[()]

    @value.setter
    def value(self, value: Any) -> None:
        self.words[()] = value

    def __repr__(self) -> str:
        return f"tepal.state({self.value!r})"

    def __getitem__(self, key: Any) -> Any:
        return self.words[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.words[key] = value

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[Any]:
        return (self.words[at] for at in range(len(self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.words, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        def plain(items: Iterable[Any]) -> tuple[Any, ...]:
            return tuple(each.words if isinstance(each, State) else each for each in items)

        if not self.initial.ndim:
            return NotImplemented
        options |= {"out": plain(options["out"])} if "out" in options else {}
        return getattr(ufunc, method)(*plain(operands), **options)

    def __hash__(self) -> int:
        return id(self)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(np.ndarray, name):
            return getattr(self.words, name)
        raise AttributeError(f"state has no '{name}'; its contents are its .value")


def state(initial: Any) -> State:
    """An array or a number that lasts from one run of a kernel to the next. Make it outside the kernel."""
    return State(initial)
