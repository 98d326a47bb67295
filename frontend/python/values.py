"""What an expression can stand for.

Beside the classes here there are tuples and lists of values, and constants: any Python object that is known
while compiling. A scalar is a `Number`, or a constant that is one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Block, SSAValue

from ...ir.dialects import memref
from ...ir.spans import Span
from ..arrays.views import View
from .scalars.ranges import Form
from .types import ArrayType, Kind, Type, type_of_constant

Value = Any
Variables = dict[str, Value]


@dataclass(frozen=True, eq=False)
class Number:
    """A scalar that the kernel computes. A Python `int` is an `index`, or as wide as its range needs."""

    type: Type
    value: SSAValue
    form: Form  # it says nothing about a float
    # What a cast to the twin's type gives, by a better way: an integer's low 64 bits worked out in `index`,
    # which the analyses can read, or a `math` function worked out in its argument's own format.
    twin: SSAValue | None = None

    @property
    def ends(self) -> Span:
        """What its bits can hold."""
        if self.type.is_int and isinstance(self.value.type, IntegerType):
            return Span.bits(self.value.type.width.data, signed=True)
        return self.type.ends


@dataclass(frozen=True, eq=False)
class Case:
    guard: Number | bool
    value: Value  # a scalar, which means nothing unless the guard holds


@dataclass(frozen=True, eq=False)
class Mixed:
    """A number whose type depends on the path that led to it, as `total` does after `total = 0` and a sum.

    At most one guard holds. If none does the number is `main`; otherwise `main` is the number cast to that
    type. So whatever gives the same answer for `main` as for each case needs no more than `main`.
    """

    main: Value  # a scalar
    cases: Mapping[Type, Case]


@dataclass(frozen=True, eq=False)
class Table:
    """What a constant array is read from."""

    source: object
    read: Callable[[Sequence[SSAValue]], Value]
    lists: int  # how many of its outer dimensions are Python sequences, and not NumPy's
    types: tuple[Type, ...]  # of its items


@dataclass(frozen=True, eq=False)
class Array(View):
    """A memory or a table, or a view of one."""

    element: Type
    memory: SSAValue | Table
    _: KW_ONLY
    shape: tuple[int | Number, ...]
    picks: int = 0  # how many of its steps only take a row
    held: Type | None = None  # the type of the memory's words, if their bits are read as another
    is_read_only: bool = False

    @property
    def is_whole(self) -> bool:
        return not (self.steps or self.held)

    @property
    def type(self) -> ArrayType:
        return ArrayType(self.element, tuple(size if isinstance(size, int) else None for size in self.shape))

    @property
    def is_numpy(self) -> bool:
        """Whether Python would have a NumPy array of one type here, and not a list."""
        table = self.memory
        return not isinstance(table, Table) or (self.picks >= table.lists and len(table.types) == 1)


@dataclass(eq=False)
class Iterator:
    """Stands for one of Python's, which gives its items once."""

    made_in: Block | None  # None once it is used


@dataclass(frozen=True, eq=False)
class Iteration:
    """What a `for` loop walks: `item(k)` for each k in `range(start, stop, step)`."""

    start: int | Number
    stop: int | Number
    step: int  # positive
    item: Callable[[Value], Value]
    is_unrolled: bool = False  # k must be a constant
    is_known: bool = False  # the bounds are constants, and so is the item at each constant
    is_parallel: bool = False
    factor: int | None = None
    iterator: Iterator | None = None
    requests: Mapping[str, int] = field(default_factory=dict)  # the attributes that the loop gets


@dataclass(frozen=True, eq=False)
class Channel:
    """A stream."""

    element: Type
    fifo: SSAValue
    ended: Array  # one boolean: whether this run has popped the end token


@dataclass(frozen=True, eq=False)
class Pulls:
    """What a `for` loop walks if it takes from a stream: an item of each source, until one has none."""

    sources: tuple[Channel | Iteration, ...]
    item: Callable[[Value, Sequence[Value]], Value]  # given the number of the iteration, and those items
    counts: bool = False  # whether that number is needed


@dataclass(frozen=True)
class Unusable:
    """Takes the place of a variable that it is an error to read."""

    reason: str  # continues a sentence that starts with the variable's name


UNREAD = Unusable("has no value here")  # on a path where nothing reads it, so that any value will do

_VARYING = (Number, Mixed, Array, Iteration, Channel, Pulls)


def is_constant(value: Value) -> bool:
    if isinstance(value, tuple | list):
        kinds = set(map(type, value))  # a large table has few
        is_nested = any(issubclass(kind, tuple | list | dict | slice) for kind in kinds)
        return all(map(is_constant, value)) if is_nested else kinds.isdisjoint(_VARYING)
    if type(value) is dict:  # a helper's keyword arguments
        return is_constant([*value.values()])
    if type(value) is slice:
        return is_constant((value.start, value.stop, value.step))
    return not isinstance(value, _VARYING)


def scalar_type(value: Value) -> Type | None:
    return value.type if isinstance(value, Number) else type_of_constant(value)


def alternatives(value: Value) -> list[Value]:
    """What `value` may be, with `main` first."""
    return (
        [value.main, *(each.value for each in value.cases.values())] if isinstance(value, Mixed) else [value]
    )


def is_same(a: Value, b: Value) -> bool:
    if a is b or (type := type_of_constant(a)) is None or type != type_of_constant(b):
        return a is b
    return float(a).hex() == float(b).hex() if type.kind is Kind.FLOAT else int(a) == int(b)


def describe(value: Value) -> str:
    if isinstance(value, Array):
        is_state = not value.shape and isinstance(getattr(value.memory, "op", None), memref.GetGlobalOp)
        return "state, whose number is its .value" if is_state else f"a value of type {value.type}"
    if isinstance(value, Channel):
        return f"a stream of {value.element}"
    if isinstance(value, Iteration | Pulls):
        return "something to loop over"
    names = [str(scalar_type(each) or type(each).__name__) for each in alternatives(value)]
    return "None" if value is None else f"a value of type {' or '.join(names)}"
