"""Which member each item of a braced initialiser goes to. libclang gives the list as it was written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...ir.errors import Place
from .tree import Node
from .types import Array, Integer, Record, Type

Designator = str | range  # a member's name, or some elements


@dataclass(frozen=True)
class Item:
    designators: Sequence[Designator]
    value: Node | Sequence[Item]


@dataclass
class _Position:
    """A member of an aggregate at `offset`."""

    aggregate: Array | Record
    offset: int
    index: int = 0

    @property
    def count(self) -> int:
        return (
            (self.aggregate.length or 0) if isinstance(self.aggregate, Array) else len(self.aggregate.fields)
        )

    @property
    def member(self) -> tuple[int, Type]:
        if isinstance(self.aggregate, Array):
            return self.offset + self.index * self.aggregate.element.size, self.aggregate.element
        field = self.aggregate.fields[self.index]
        return self.offset + field.offset, field.type

    def advance(self) -> None:
        is_union = isinstance(self.aggregate, Record) and self.aggregate.is_union
        self.index = self.count if is_union else self.index + 1

    def inner(self) -> _Position:
        offset, type = self.member
        assert isinstance(type, Array | Record)
        return _Position(type, offset)


def flatten(type: Type, items: Sequence[Item], place: Place) -> Node:
    """A node of the kind `list`. What it does not mention is zero."""
    found: list[tuple[int, Type, Node]] = []
    _fill(type, 0, items, found)
    return Node("list", place, type, [node for *_, node in found], [(at, kind) for at, kind, _ in found])


def _takes_whole(type: Type, value: Node | Sequence[Item]) -> bool:
    if not isinstance(value, Node):
        return False
    if isinstance(type, Array):
        return value.kind == "string" and isinstance(type.element, Integer)
    return value.type is type or not isinstance(type, Record)


def _fill(type: Type, offset: int, items: Sequence[Item], found: list[tuple[int, Type, Node]]) -> None:
    if not items:
        return
    first = items[0].value
    if not isinstance(type, Array | Record) or (not items[0].designators and _takes_whole(type, first)):
        return (
            found.append((offset, type, first))
            if isinstance(first, Node)
            else _fill(type, offset, first, found)
        )
    path, reached = [_Position(type, offset)], offset
    for item in items:
        root = _Position(type, offset)
        for chosen in _designated([root], item.designators) if item.designators else [path]:
            path = chosen
            while path[1:] and path[-1].index >= path[-1].count:
                path.pop()
                path[-1].advance()
            if path[-1].index >= path[-1].count:
                continue  # gcc ignores an item too many
            while isinstance(item.value, Node) and not _takes_whole(path[-1].member[1], item.value):
                path.append(path[-1].inner())
            start, member = path[-1].member
            if start < reached:  # it replaces what an earlier item gave
                found[:] = [x for x in found if x[0] + x[1].size <= start or _outlasts(x, start, member)]
            reached = max(reached, start + member.size)
            if isinstance(item.value, Node):
                found.append((start, member, item.value))
            else:
                _fill(member, start, item.value, found)
            path[-1].advance()


def _outlasts(entry: tuple[int, Type, Node], start: int, member: Type) -> bool:
    return entry[0] >= start + member.size or (isinstance(entry[1], Array) and entry[1].size > member.size)


def _designated(path: list[_Position], designators: Sequence[Designator]) -> Iterator[list[_Position]]:
    """The path to each member that `designators` name."""
    first, *rest = designators
    *outer, last = path
    if isinstance(first, str):
        assert isinstance(last.aggregate, Record)
        field, *within = last.aggregate.path_to(first)
        indices, rest = [last.aggregate.fields.index(field)], [first] * bool(within) + rest
    else:
        indices = first
    for index in indices:
        here = [*(_Position(x.aggregate, x.offset, x.index) for x in outer)]
        here.append(_Position(last.aggregate, last.offset, index))
        yield from _designated([*here, here[-1].inner()], rest) if rest else [here]
