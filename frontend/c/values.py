"""What expressions give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from .builder import Term
from .objects import Position
from .types import Arithmetic, Type


@dataclass(frozen=True)
class Number:
    type: Arithmetic
    term: Term


@dataclass(frozen=True)
class Address:
    """A pointer to a `type`; or the object of that type, as an lvalue or as the value of a struct.

    It is at the one of `cases` whose condition holds. A position of None is null.
    """

    type: Type
    cases: tuple[tuple[Term, Position | None], ...]

    def moved(self, type: Type, move: Callable[[Position], Position]) -> Address:
        return replace(self, type=type, cases=tuple((when, at and move(at)) for when, at in self.cases))

    def first_element(self, element: Type) -> Address:
        """Of the array that is here."""
        return self.moved(element, lambda at: at.first_element(element))

    @property
    def positions(self) -> list[Position]:
        return [at for _, at in self.cases if at]


Value = Number | Address | None  # None is void
