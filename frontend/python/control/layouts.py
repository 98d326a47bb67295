"""A value that varies at run time, as scalars of one type each: what branches and loops can hand on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

from ....ir.dialects import arith
from ..builder import Builder
from ..scalars import ranges
from ..scalars.conversions import carrier, cast, fits, resize, type_of
from ..types import BOOL, Kind, Type
from ..values import UNREAD, Case, Mixed, Number, Unusable, Value, alternatives, scalar_type

MAX_TYPES = 5  # of one value; an operator on two such is built for each pair
MAX_ITEMS = 64  # of a tuple that varies; each is a register

_NOT_A_NUMBER = Unusable(
    "would have to be chosen at run time, and only single numbers, or arrays of one shape and type, can be"
)


@dataclass(frozen=True)
class Layout:
    """A number of one of `types`, the main one first; or a `container` of `items`."""

    types: tuple[Type, ...] = ()
    container: type | None = None
    items: tuple[Layout, ...] = ()

    def has_types_of(self, other: Layout) -> bool:
        """Whether they differ at most in which types are the main ones."""
        return {*self.types} == {*other.types} and all(map(Layout.has_types_of, self.items, other.items))


class Role(Enum):
    MAIN = auto()
    GUARD = auto()
    CASE = auto()


@dataclass(frozen=True)
class Part:
    path: tuple[int, ...]  # through the containers
    role: Role
    of: Type

    @property
    def type(self) -> Type:
        return BOOL if self.role is Role.GUARD else self.of

    def name(self, variable: str) -> str:
        suffix = {Role.MAIN: (), Role.GUARD: ("is", self.of), Role.CASE: ("as", self.of)}[self.role]
        return "_".join(map(str, (variable, *self.path, *suffix)))


def layout_of(values: Iterable[Value], main: Type | None = None) -> Layout | Unusable:
    """One that holds each of the values. A `Layout` among them stands for its own values."""
    given = [value for value in values if value is not UNREAD]
    if unusable := next((value for value in given if isinstance(value, Unusable)), None):
        return unusable
    if (container := _container(given[0])) is not None and len(_items(given[0])) in range(1, MAX_ITEMS + 1):
        if any(_container(value) is not container for value in given):
            return _NOT_A_NUMBER
        if len(set(map(len, rows := list(map(_items, given))))) > 1:
            return _NOT_A_NUMBER
        items = [item for column in zip(*rows, strict=True) if isinstance(item := layout_of(column), Layout)]
        return Layout((), container, tuple(items)) if len(items) == len(rows[0]) else _NOT_A_NUMBER
    varies: dict[Type, bool] = {}
    for value in given:
        if isinstance(value, Layout) and value.types:
            varies = dict.fromkeys(value.types, False) | varies
            continue
        for each in alternatives(value):
            if (type := scalar_type(each)) is None:
                return _NOT_A_NUMBER
            varies[type] = varies.get(type) or isinstance(each, Number)
    if len(varies) > MAX_TYPES:
        return Unusable(f"may have any of the types {', '.join(map(str, varies))}; cast it to one")
    # The main type is the one that most operators would work in.
    first = main if main in varies else max(varies, key=lambda x: (x.kind, not x.weak, varies[x], x.width))
    return Layout((first, *(type for type in varies if type != first)))


def _container(value: Value) -> type | None:
    if isinstance(value, Layout):
        return value.container
    return type(value) if type(value) in (tuple, list) else None


def _items(value: Value) -> Sequence[Value]:
    return value.items if isinstance(value, Layout) else value


def split(b: Builder, value: Value, layout: Layout, path: tuple[int, ...] = ()) -> dict[Part, Value]:
    """The parts that mean anything."""
    if value is UNREAD:
        return {}
    if layout.container:
        pairs = enumerate(zip(value, layout.items, strict=True))
        return {part: x for at, pair in pairs for part, x in split(b, *pair, (*path, at)).items()}
    first, *others = layout.types
    own = cases_of(b, value)
    parts = {Part(path, Role.MAIN, first): as_one_type(b, value, first)}
    for type in others:
        parts[Part(path, Role.GUARD, type)] = own[type].guard if type in own else False
        if type in own:
            parts[Part(path, Role.CASE, type)] = own[type].value
    return parts


def assemble(layout: Layout, parts: Mapping[Part, Value], path: tuple[int, ...] = ()) -> Value:
    if layout.container:
        return layout.container(assemble(item, parts, (*path, at)) for at, item in enumerate(layout.items))
    first, *others = layout.types
    main = parts[Part(path, Role.MAIN, first)]
    cases = {
        type: Case(parts[Part(path, Role.GUARD, type)], parts[case])
        for type in others
        if (case := Part(path, Role.CASE, type)) in parts
    }
    return Mixed(main, cases) if cases else main


def cases_of(b: Builder, value: Value) -> dict[Type, Case]:
    """A case for each type that a number may have, the main one first."""
    if not isinstance(value, Mixed):
        return {type_of(b, value): Case(True, value)}
    is_main = all_of(b, [negation(b, case.guard) for case in value.cases.values()])
    return {type_of(b, value.main): Case(is_main, value.main), **value.cases}


def as_one_type(b: Builder, value: Value, to: Type) -> Value:
    """The cast of a number that may be `Mixed`."""
    main = value.main if isinstance(value, Mixed) else value
    if type_of(b, main) == to:
        return main
    result = cast(b, main, to)
    for case in value.cases.values() if isinstance(value, Mixed) else ():
        if not fits(b, case.value, type_of(b, main)) or to.kind is Kind.FLOAT:
            result = _either(b, cast(b, case.guard, BOOL), cast(b, case.value, to), result)
    return result


def _either(b: Builder, condition: Number, chosen: Number, otherwise: Number) -> Number:
    type = chosen.type
    if type.kind is not Kind.INTEGER:
        return b.number(type, b.select(condition.value, chosen.value, otherwise.value))
    bounds = b.bounds(chosen) | b.bounds(otherwise)
    sides = (resize(b, each, carrier(type, bounds)) for each in (chosen, otherwise))
    return b.number(type, b.select(condition.value, *sides), ranges.between(*bounds))


def negation(b: Builder, held: bool | Number) -> bool | Number:
    if isinstance(held, bool):
        return not held
    return b.number(BOOL, b.op(arith.XOrIOp, held.value, 1), 1 - held.form)


def all_of(b: Builder, conditions: Sequence[bool | Number]) -> bool | Number:
    numbers = [*{each: None for each in conditions if isinstance(each, Number)}]
    if not numbers or any(each is False for each in conditions):
        return all(conditions)
    return reduce(
        lambda x, y: b.number(
            BOOL, b.op(arith.AndIOp, x.value, y.value), ranges.either(x.form, y.form, x.form)
        ),
        numbers,
    )
