"""How a kernel says what hardware it wants. In plain Python these change no value."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.ir import BlockArgument, OpResult

from ...ir import marks
from ...ir.errors import TepalError, respelling
from . import arrays
from .builder import Builder
from .constants import fold
from .control import iteration
from .kept import State, stored_view
from .values import Array, Iteration, Table, Value, alternatives, describe, is_constant, scalar_type

T = TypeVar("T")


def _items(given: tuple[Any, ...]) -> Iterable[Any]:
    return given[0] if len(given) == 1 and isinstance(given[0], Iterable) else range(*given)


def unrolled(*bounds: Any) -> Iterable[Any]:
    """`range`, or the items of its one argument, for a loop that gets a copy of its body for each."""
    return _items(bounds)


def rolled(*bounds: Any) -> Iterable[Any]:
    """`range`, or the items of its one argument, for a loop that is never unrolled."""
    return _items(bounds)


def pipelined(*bounds: Any, interval: int = 1) -> Iterable[Any]:
    """`range`, or the items of its one argument, for a loop that starts an iteration every `interval` cycles.

    The loops inside it are unrolled.
    """
    return _items(bounds)


def storage(array: T, kind: str) -> T:
    """The same words, to be built of "registers", "lutram" or "blockram"."""
    _check_storage(kind)
    if isinstance(array, State):
        array.storage = kind
        return array
    if not isinstance(array, np.ndarray):
        raise TepalError(f"expected a NumPy array, got a value of type {type(array).__name__}")
    return stored_view(array, kind)


class reassociate:
    """`with tepal.reassociate():` lets the hardware regroup the float sums and products inside."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


def _check_storage(kind: object) -> None:
    if not isinstance(kind, str) or kind not in marks.STORAGES:
        question = respelling(kind, marks.STORAGES) if isinstance(kind, str) else None
        expected = f"expected the storage {', '.join(map(repr, marks.STORAGES))}"
        raise TepalError(f"{expected}, got {kind!r}; {question}" if question else expected)


def _asking(b: Builder, given: tuple[Value, ...], name: str, number: int) -> Iteration:
    if not 1 <= len(given) <= 3:
        raise b.error("expected the bounds of a range, or one thing to loop over")
    is_range = scalar_type(alternatives(given[0])[0]) or given[1:]
    walk = iteration.of_range(b, *given) if is_range else iteration.as_iteration(b, given[0])
    if walk.requests.get(name, number) != number:
        raise b.error("this loop is already asked for the opposite; drop one of the two requests")
    walk = replace(walk, requests={**walk.requests, name: number})
    is_iterator = isinstance(given[0], Iteration) and given[0].iterator
    return iteration.as_iterator(b, walk) if is_iterator else walk


def _of_pipelined(b: Builder, *given: Value, interval: Value = 1) -> Iteration:
    if not (isinstance(interval, Integral) and 1 <= int(interval) <= marks.MAX_INTERVAL):
        raise b.error(f"the interval must be a constant from 1 to {marks.MAX_INTERVAL:,}")
    return _asking(b, given, marks.PIPELINE, int(interval))


def _of_storage(b: Builder, array: Value, kind: Value) -> Value:
    fold(b, _check_storage, kind if is_constant(kind) else None)
    if not isinstance(array, Array | np.ndarray):
        raise b.error(f"expected a NumPy array, got {describe(array)}")
    whole, attribute = arrays.as_array(b, array), StringAttr(kind)
    if not whole.is_whole:
        raise b.error("this is a part of an array; only a whole one has a storage of its own")
    each = list(b.function.arg_attrs or [DictionaryAttr({})] * len(b.function.args))
    if isinstance(memory := whole.memory, BlockArgument):
        holders = [dict(each[memory.index].data)]
    elif isinstance(memory, Table):
        holders = [table.attributes for table in b.findings.table_memories[id(memory.source)]]
    else:
        assert isinstance(memory, OpResult)
        holders = [memory.op.attributes]
    for attributes in holders:
        if (earlier := attributes.setdefault(marks.STORAGE, attribute)) != attribute:
            raise b.error(f"this array already has the storage {earlier}")
    if isinstance(memory, BlockArgument):
        each[memory.index] = DictionaryAttr(holders[0])
        b.function.arg_attrs = ArrayAttr(each)
    return array


RULES = {
    unrolled: lambda b, *given: _asking(b, given, marks.UNROLL, 1),
    rolled: lambda b, *given: _asking(b, given, marks.UNROLL, 0),
    pipelined: _of_pipelined,
    storage: _of_storage,
}
