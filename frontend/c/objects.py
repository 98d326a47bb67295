"""C's objects as trees of parts, and pointers as positions in those trees.

Each leaf of a tree is a memory. `struct { int a; float b[3]; } x[4]` has two: `x_a` of 4 words, and `x_b` of
4 x 3. A position is a part, an index for each array around it, and an offset in bits. The offset is 0 unless
the object is used as another type than its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import gcd

from xdsl.ir import Attribute

from ...ir.errors import Place
from ...passes.analysis.linear import Linear
from .types import Array, Record, Type, words_of

ZERO = Linear()


class Lifetime(Enum):
    LOCAL = auto()
    STATIC = auto()
    ARGUMENT = auto()
    RESULT = auto()


class Variable:
    """An object, and what is known of it. That grows from one translation of the kernel to the next."""

    def __init__(self, name: str, type: Type, place: Place, lifetime: Lifetime) -> None:
        self.name, self.type, self.place, self.lifetime = name, type, place, lifetime
        self.root = Part(self, None, type, 0, name, ())
        self.contents: dict[tuple[Part, str], list[int | float]] | None = None  # at the start, if constant
        self.is_written = False  # after it is initialised
        self.is_target = False  # of a pointer that is kept in memory

    @property
    def is_static(self) -> bool:
        """A local that keeps its constant contents is a table."""
        return self.lifetime is Lifetime.STATIC or (self.contents is not None and not self.is_written)


@dataclass(frozen=True)
class Reach:
    """How the pointers that are kept in some place may point to one part."""

    is_flat: bool
    step: int  # a power of two that divides their offsets, or 0 if those are 0

    def __or__(self, other: Reach) -> Reach:
        return Reach(self.is_flat or other.is_flat, gcd(self.step, other.step))


@dataclass(eq=False, repr=False)
class Part:
    owner: Variable
    parent: Part | None
    declared: Type
    offset: int  # within the record that is its parent
    name: str
    shape: tuple[int | None, ...]  # the lengths of the arrays around it
    targets: dict[Part | None, Reach] = field(default_factory=dict)  # of a pointer; None is the null pointer
    marks: dict[str, Attribute] = field(default_factory=dict)  # for its memory

    def __post_init__(self) -> None:
        self.type = type = words_of(self.declared) or self.declared
        self.size = type.size
        self.element: Part | None = None
        self.members: list[Part] = []
        if isinstance(type, Array):
            self.element = Part(self.owner, self, type.element, 0, self.name, (*self.shape, type.length))
        elif isinstance(type, Record):
            for each in (each for each in type.fields if each.type.size):
                name = "_".join(filter(None, (self.name, each.name)))
                self.members.append(Part(self.owner, self, each.type, each.offset, name, self.shape))

    @property
    def is_leaf(self) -> bool:
        return not isinstance(self.type, Array | Record)

    @property
    def is_element(self) -> bool:
        return self.parent is not None and self.parent.element is self

    def leaves(self) -> Iterator[Part]:
        if self.is_leaf:
            yield self
        for each in [self.element] if self.element else self.members:
            yield from each.leaves()

    def holds(self, offset: int, size: int) -> bool:
        return offset >= 0 and offset + size <= self.size

    def layout(self) -> tuple[int, list[int]]:
        """Its offset in the first element of each array around it, and the stride of each."""
        offset, strides = self.parent.layout() if self.parent else (0, [])
        return offset + self.offset, strides + [self.size] * self.is_element


@dataclass(frozen=True)
class Position:
    part: Part
    indices: tuple[Linear, ...] = ()
    offset: Linear = ZERO
    is_flat: bool = False  # whether the last index may run on into the next rows

    @property
    def step(self) -> int:
        """What the offset is a multiple of, apart from its constant; 0 if it is one."""
        return gcd(*self.offset.terms.values())

    @property
    def reach(self) -> Reach:
        step = gcd(self.step, self.offset.offset)
        return Reach(self.is_flat, step & -step)

    def flat(self) -> Position:
        parent = self.part.parent
        has_rows = self.part.is_element and parent is not None and parent.is_element and parent.size > 0
        return replace(self, is_flat=has_rows)

    def up(self) -> Position:
        """The same place, as an offset in the parent."""
        part = self.part
        assert part.parent is not None
        if not part.is_element:
            return Position(part.parent, self.indices, self.offset + part.offset)
        outer = Position(part.parent, self.indices[:-1], self.offset + self.indices[-1] * part.size)
        return outer.flat() if self.is_flat else outer

    def in_rows(self) -> Position:
        """With each index within its row."""
        if not self.is_flat:
            return self
        assert self.part.parent is not None
        *outer, row, last = self.indices
        length = self.part.shape[-1] or 1
        rows = Position(self.part.parent, (*outer, row + last // length)).flat().in_rows()
        return Position(self.part, (*rows.indices, last % length), self.offset)

    def advanced(self, count: Linear, element: Type) -> Position:
        if self.part.is_element and self.part.size == element.size:
            return replace(self, indices=(*self.indices[:-1], self.indices[-1] + count))
        if not element.size and self.part.is_element and self.part.element:  # rows of variable length
            return replace(self, indices=(*self.indices[:-1], self.indices[-1] + count))
        return replace(self, offset=self.offset + count * element.size)

    def first_element(self, element: Type) -> Position:
        """Of the array that is here."""
        inner = self.part.element
        if inner is None or self.offset != ZERO or (element.size and inner.size != element.size):
            return self
        return Position(inner, (*self.in_rows().indices, ZERO))

    def member(self, offset: int, type: Type) -> Position:
        here = replace(self, offset=self.offset + offset)
        while (start := here.offset.constant) is not None and here.part.declared != type:
            inner = next((x for x in here.part.members if x.holds(start - x.offset, type.size)), None)
            if inner is None:
                break
            here = Position(inner, here.in_rows().indices, Linear(start - inner.offset))
        return here

    def taken_as(self, type: Type) -> Position:
        """After a cast of the pointer, which may then walk over all of the array."""
        here = self
        while here.part.element and here.offset == ZERO and type.size < (here.part.size or type.size + 1):
            if isinstance(type, Array) and not type.size:
                break
            here = Position(here.part.element, (*here.indices, ZERO))
        return self if self.part.declared == type else here.flat()

    def enclosing(self, size: int) -> Position:
        """The same place, in a part that has all of the `size` bits from here on."""
        here, is_bounded = self, False
        while (part := here.part).parent is not None:
            start = here.offset.constant
            if start is not None and part.holds(start, size):
                return here.in_rows()
            if part.is_element:
                rises = part.size > 0 and not is_bounded
            elif part.element:
                rises = start is not None
            else:  # the bytes of a member stay in it
                rises = start is not None or here.step >= part.size or here is not self
            if not rises:
                break
            is_bounded = part.is_element and not here.is_flat  # by its own row
            here = here.up()
        return here

    def from_root(self) -> Linear:
        return self.up().from_root() if self.part.parent else self.offset
