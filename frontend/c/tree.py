"""The syntax tree that the translation walks: libclang's, with its gaps filled in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...ir.errors import Place
from .types import VOID, Type

LOOPS = ("while", "do")
STATEMENTS = (
    *LOOPS,
    "block",
    "declare",
    "if",
    "switch",
    "case",
    "label",
    "goto",
    "break",
    "continue",
    "return",
)
LVALUES = ("variable", "member", "subscript", "dereference", "string", "literal")


@dataclass(eq=False)
class Node:
    """An expression or a statement.

    | kind | children | value |
    |---|---|---|
    | number, string | | the number; the bytes |
    | variable, declare, literal | | a `Declaration`; that of a compound literal has no name |
    | member | the record | the `Field`s that lead to it |
    | call | the arguments | the function's name |
    | unary, binary, assign, step | the operands | the operator; that of `x = y` is empty |
    | cast, address, dereference, subscript, conditional, otherwise (`?:`), statements | the operands | |
    | list | the items of an initialiser | the offset and the type of each |
    | while, do | test, body, step; a `for` is a block around a `while` | a `Loop` |
    | case | the statement | the least and the greatest value; None for `default` |
    | label, goto | a label's statement | the name |
    | block, if, switch, return, break, continue | as written | |
    | refused | | why, for a construct that has no hardware |
    """

    kind: str
    place: Place
    type: Type = VOID
    children: list[Node] = field(default_factory=list)
    value: Any = None

    def parts(self) -> list[Node]:
        """Its children, and any initialiser that runs with it."""
        if self.kind in ("declare", "literal") and not self.value.is_static and self.value.initialiser:
            return [self.value.initialiser]
        return self.children

    def walk(self) -> Iterator[Node]:
        pending: list[Node] = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.parts())

    @cached_property
    def control(self) -> Control:
        found = Control()
        for part in self.parts():
            if part.children or part.kind not in ("number", "variable"):
                found.include(part.control)
        if self.kind == "goto":
            found.gotos[self.value] += 1
        elif self.kind == "label":
            found.labels.add(self.value)
        elif self.kind == "call":
            found.calls.add(self.value)
        elif self.kind in ("break", "continue", "return", "case"):
            found.loose.add(self.kind)
        elif self.kind in (*LOOPS, "switch"):
            found.loose -= {"break", "case" if self.kind == "switch" else "continue"}
        return found


@dataclass
class Control:
    """The ways in which control may enter or leave a node, other than at its ends."""

    labels: set[str] = field(default_factory=set)
    gotos: Counter[str] = field(default_factory=Counter)
    loose: set[str] = field(default_factory=set)  # the kinds of jumps and cases that belong to a node around
    calls: set[str] = field(default_factory=set)

    def include(self, other: Control) -> None:
        self.labels |= other.labels
        self.loose |= other.loose
        self.calls |= other.calls
        if other.gotos:
            self.gotos.update(other.gotos)


@dataclass
class Loop:
    end: Place
    label: str | None = None


@dataclass(eq=False)
class Declaration:
    """A variable. A parameter that is written as an array has that type."""

    name: str
    type: Type
    place: Place
    is_static: bool = False
    is_parameter: bool = False
    is_constant: bool = False
    is_defined: bool = True  # an `extern` may not be
    is_exported: bool = False  # whether other files can name it
    is_assigned: bool = False  # by its name, in whole or in part, after its initialisation
    is_addressed: bool = False
    lengths: list[Node] = field(default_factory=list)  # of a variable-length array, outermost first
    read_initialiser: Callable[[], Node | None] = lambda: None

    @cached_property
    def initialiser(self) -> Node | None:
        return self.read_initialiser()


@dataclass(eq=False)
class Function:
    name: str
    place: Place
    end: Place
    parameters: list[Declaration]
    result: Type
    body: Node
    is_variadic: bool
    is_library: bool  # one of tepal's own, whose lines mean nothing to the user
    spellings: list[str]  # of the parameters' types

    @cached_property
    def has_labels(self) -> bool:
        """Whether a jump may pass over a declaration, into its scope."""
        return any(node.kind in ("goto", "case") for node in self.body.walk())

    @cached_property
    def loops(self) -> list[Node]:
        """Outer ones first."""
        return [node for node in self.body.walk() if node.kind in LOOPS]
