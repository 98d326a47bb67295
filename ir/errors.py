"""Errors that point at the user's source."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Operation


@dataclass(frozen=True, order=True)
class Place:
    """A position in a source file; lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def place_of(op: Operation | None) -> Place | None:
    """Where `op` came from. An op with no location of its own takes that of the op around it."""
    while op is not None:
        if isinstance(at := op.location, FileLineColLoc):
            return Place(at.filename.data, at.line.data, at.column.data)
        op = op.parent_op()
    return None


class TepalError(Exception):
    """Something the user can put right: bad input, a missing tool, a limit."""

    def __init__(self, message: str, at: Operation | Place | None = None) -> None:
        self.message = message
        self.place = place_of(at) if isinstance(at, Operation) else at
        super().__init__(message, self.place)

    def __str__(self) -> str:
        return f"{self.place or 'tepal'}: error: {self.message}"


def respelling(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """A question that offers the nearest right spelling, if any is near."""
    by_case = {each.casefold(): each for each in known}
    nearest = get_close_matches(name.casefold(), by_case, n=1, cutoff=likeness)
    return f"did you mean '{by_case[nearest[0]]}'?" if nearest else None
