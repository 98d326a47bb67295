"""The kernel's parameters and result, as the arguments and results of a function.

Each number in them is one: a struct has one for each member, and an array of structs an array for each.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...ir.errors import TepalError
from . import variables
from .builder import known
from .context import Context
from .copies import assign
from .memory import address_of, null
from .objects import Lifetime, Part, Variable
from .tree import Declaration, Function
from .types import INT, VOID, Arithmetic, Array, Opaque, Pointer, Record, Type
from .values import Address, Number


@dataclass(frozen=True)
class Port:
    """A parameter, a global that is an argument, or the result."""

    declaration: Declaration
    variable: Variable  # for a pointer, the array that it points to
    is_reference: bool  # whether the caller sees what the kernel writes

    @property
    def leaves(self) -> list[Part]:
        return list(self.variable.root.leaves())

    @property
    def is_open(self) -> bool:
        """Whether its type leaves its length open."""
        return isinstance(self.variable.type, Array) and self.variable.type.length is None


def take_arguments(t: Context, top: Function, globals: Sequence[Declaration]) -> list[Port]:
    """`main` has none, and no command line."""
    ports: list[Port] = []
    for at, each in enumerate(top.parameters):
        if top.name == "main":
            variables.bind(t, each, null(VOID) if at else Number(INT, known(1, INT.ir)))
            continue
        type = Array(each.type.target, None) if isinstance(each.type, Pointer) else each.type
        ports.append(port := _argument(t, each, type, each.name or f"arg{at}"))
        variables.bind(t, each, _first(port) if port.is_reference else t.read(address_of(port.variable)))
    for each in globals:
        is_array = isinstance(each.type, Array)
        ports.append(port := _argument(t, each, each.type if is_array else Array(each.type, 1), each.name))
        t.ports[each] = address_of(port.variable) if is_array else _first(port)
    return ports


def _first(port: Port) -> Address:
    type = port.variable.type
    assert isinstance(type, Array)
    return address_of(port.variable).first_element(type.element)


def _argument(t: Context, declaration: Declaration, type: Type, name: str) -> Port:
    with t.at(declaration.place):
        port = Port(
            declaration,
            t.variable(("port", declaration), name, type, Lifetime.ARGUMENT),
            isinstance(type, Array),
        )
        _check(port, f"'{name}'")
        for leaf in port.leaves:
            t.storage.add_argument(leaf)
    return port


def _check(port: Port, subject: str) -> None:
    place = port.declaration.place
    if not port.leaves:
        raise TepalError(f"the members of {subject} are not known; define its struct", place)
    for leaf in port.leaves:
        if leaf.type is VOID:
            raise TepalError(f"{subject} is a void pointer; give it the type of its elements", place)
        if isinstance(leaf.type, Opaque):
            raise TepalError(leaf.type.refusal, place)
        if isinstance(leaf.type, Pointer):
            advice = "pass the arrays themselves, or indices into them"
            raise TepalError(
                f"{subject} holds an address, which means nothing outside the kernel; {advice}", place
            )


def give_result(t: Context, top: Function, result: Variable | None) -> tuple[Port | None, list[SSAValue]]:
    if result is None:
        return None, []
    port = Port(Declaration("result", result.type, top.place), result, is_reference=False)
    _check(port, f"the result of {top.name}")
    if isinstance(result.type, Record) and any(leaf.shape for leaf in port.leaves):  # they need port types
        copy = t.variable("returned", "result", result.type, Lifetime.RESULT)
        assign(t, address_of(copy), address_of(result))
        result = copy
    values = []
    for leaf in result.root.leaves():
        assert isinstance(leaf.type, Arithmetic)
        if leaf.shape:
            values.append(t.storage.memories[leaf, ""])
        else:
            values.append(t.storage.converted(t.b.value(t.storage.load(leaf, "", ())), leaf.type.port))
    return port, values
