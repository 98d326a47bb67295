"""What an expression can stand for.

Beside the classes here there are tuples of values, and any Python object that is known while compiling.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from .ranges import Form
from .types import ArrayType, Type, named_by

Value = Any
Variables = dict[str, Value]


@dataclass(frozen=True, eq=False)
class Number:
    """A scalar that the kernel computes."""

    type: Type
    value: SSAValue
    form: Form  # it says nothing about a float
    # What a cast to the twin's type gives, by a better way: an integer worked out in `index`, which the
    # analyses can read, or a `math` function worked out in its argument's own format.
    twin: Number | None = None


@dataclass(frozen=True, eq=False)
class Array:
    """A memory, or the part of it that the indices `prefix` pick."""

    element: Type
    memory: SSAValue
    shape: tuple[int | Number, ...]
    prefix: tuple[SSAValue, ...] = ()
    stored: Type | None = None  # only for a constant table: what its memory holds
    span: tuple[int, int] | None = None  # of a table of integers

    @property
    def type(self) -> ArrayType:
        return ArrayType(self.element, tuple(size if isinstance(size, int) else None for size in self.shape))


@dataclass(frozen=True, eq=False)
class Iteration:
    """What a `for` loop walks: `item(k)` for each k in `range(start, stop, step)`."""

    start: int | Number
    stop: int | Number
    step: int  # positive
    item: Callable[[Value], Value]
    is_parallel: bool = False
    factor: int | None = None


@dataclass(frozen=True)
class Unusable:
    """Takes the place of a variable that it is an error to read."""

    reason: str  # continues a sentence that starts with the variable's name


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_constant, value))
    return not isinstance(value, Number | Array | Iteration)


def scalar_type(value: Value) -> Type | None:
    """The type of a `Number`, or of a Python or NumPy scalar."""
    return value.type if isinstance(value, Number) else named_by(type(value))


def describe(value: Value) -> str:
    if isinstance(value, Number | Array):
        return f"a value of type {value.type}"
    if isinstance(value, Iteration):
        return "something to loop over"
    return "None" if value is None else f"a value of type {type(value).__name__}"
