"""What the operators share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....ir.errors import TepalError
from ....ir.limits import MAX_MEMORY_WORDS
from ..fixed import Fixed, plain
from ..traced import Tensor, Traced, Varying


def operators_in(namespace: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """A module's own public functions, so that `max_pool` is the operator `MaxPool`."""
    own = (
        x
        for name, x in namespace.items()
        if getattr(x, "__module__", None) == namespace["__name__"] and name[0] != "_"
    )
    return {each.__name__.title().replace("_", ""): each for each in own}


def known(x: Tensor, what: str) -> Any:
    """As a Python number or list; None stays."""
    if isinstance(x, Varying):
        raise TepalError(
            f"its {what} must be constant, since hardware has fixed shapes; make it an initializer"
        )
    return None if x is None else np.asarray(x).tolist()


def check_words(count: float) -> None:
    if count > MAX_MEMORY_WORDS:
        raise TepalError(f"its result has more words than the limit of {MAX_MEMORY_WORDS:,}")


def widened(x: Tensor) -> Tensor:
    """Sums of half-precision floats are taken in single precision."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def only(is_met: object, what: str) -> None:
    if not is_met:
        raise TepalError(f"tepal has it only {what}")


def traced(x: Tensor, *others: Tensor) -> Tensor:
    """A constant as a table, if any of the others varies."""
    varying = (
        each.integers if isinstance(each, Fixed) else each
        for each in others
        if isinstance(each, Fixed | Traced)
    )
    first = next(varying, None)
    return x if first is None or isinstance(x, Varying) else Traced(first.b, x)


def by_op(kind: type[Operation], on_constants: Callable[..., Any], x: Tensor, *others: Tensor) -> Tensor:
    """An operation that the IR has and NumPy lacks."""
    if not isinstance(first := plain(traced(x, *others)), Traced):
        return np.asarray(on_constants(x, *others), x.dtype)
    return first.by_op(kind, *map(plain, others))


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """A value for each index of one axis, or one for all, ready to be broadcast."""
    return np.reshape(x, () if x.size == 1 else (-1, *[1] * (rank - 1 - axis % rank)))


def mean_of(x: Tensor, axis: Sequence[int], keepdims: bool = True) -> Tensor:
    return np.sum(x, axis=tuple(axis), keepdims=keepdims) / prod(x.shape[at] for at in axis)
