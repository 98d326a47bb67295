"""Arrays that NumPy's functions take as they take their own, but that build IR by the rules for kernels."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from xdsl.ir import Operation

from ..python.builder import Builder
from ..python.ndarrays import indexing, rules, shapes
from ..python.ndarrays.elements import as_array, mapped, sizes_of
from ..python.scalars import mixed
from ..python.scalars.bits import dtype_named
from ..python.values import Array

Tensor = Any  # a NumPy array, for a constant; or a `Varying`


class Varying(NDArrayOperatorsMixin):
    """A tensor that depends on the model's inputs."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def apply(self, function: Callable[..., Any], given: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """What one of NumPy's functions gives, or `NotImplemented`."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **named: Any) -> Any:
        return self.apply(ufunc, given, named)

    def __array_function__(self, function: Any, _: Collection[type], given: Any, named: Any) -> Any:
        return self.apply(function, given, named)

    def __getitem__(self, subscript: Any) -> Any:
        return self.apply(subscripted, (self, subscript), {})

    def astype(self, dtype: Any) -> Any:
        return self.apply(cast, (self, dtype), {})

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)


def subscripted(x: Tensor, subscript: Any) -> Tensor:
    return x[subscript]


def cast(x: Tensor, dtype: Any) -> Tensor:
    """A float that an integer type cannot hold becomes its nearest end."""
    return x.astype(dtype)


def substituted(items: Any, change: Callable[[Any], Any]) -> Any:
    """Arguments, with `change` applied to each that is no list, tuple or dictionary."""
    if isinstance(items, Mapping):
        return {name: substituted(each, change) for name, each in items.items()}
    if isinstance(items, list | tuple):
        return type(items)(substituted(each, change) for each in items)
    return change(items)


def _reshape(b: Builder, a: Array, shape: Sequence[int]) -> Array:
    """Nothing is ever written to, so it is always a view."""
    return a.reshaped(shapes.hollow(b, a).reshape(shape).shape)


def _cast(b: Builder, a: Array, dtype: Any) -> Array:
    to = dtype_named(b, dtype)
    return a if a.element == to else mapped(b, lambda x: mixed.cast(b, x, to), a)


_RULES: dict[object, Callable[..., Any]] = {
    **rules.FUNCTIONS,
    np.reshape: _reshape,
    subscripted: indexing.item,
    cast: _cast,
}


class Traced(Varying):
    def __init__(self, b: Builder, value: Any) -> None:
        self.b, self.array = b, as_array(b, value)
        self.shape, self.dtype = sizes_of(b, self.array), self.array.element.dtype

    def apply(self, function: Callable[..., Any], given: Sequence[Any], named: Mapping[str, Any]) -> Any:
        found: list[Any] = []
        substituted((given, named), found.append)
        if any(isinstance(each, Varying) and not isinstance(each, Traced) for each in found):
            return NotImplemented
        given, named = substituted((given, named), lambda x: x.array if isinstance(x, Traced) else x)
        result = _RULES[function](self.b, *given, **named)
        return [Traced(self.b, x) for x in result] if isinstance(result, list) else Traced(self.b, result)

    def by_op(self, kind: type[Operation], *others: Tensor) -> Traced:
        """An op of the IR that NumPy lacks, on operands of one type."""
        b, type = self.b, self.array.element

        def rule(*numbers: Any) -> Any:
            return b.number(type, b.op(kind, *(mixed.cast(b, each, type).value for each in numbers)))

        return Traced(b, mapped(b, rule, *(x.array if isinstance(x, Traced) else x for x in (self, *others))))
