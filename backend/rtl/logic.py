"""Small pieces of Amaranth that the modules share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Member, Out

from ...hardware.trees import tree
from ..interface import Wire


def members_of(wires: Iterable[Wire]) -> dict[str, Member]:
    return {wire.name: (Out if wire.output else In)(wire.width) for wire in wires}


def delayed(module: Module, value: Any, cycles: int, name: str, enable: Value | None = None) -> Any:
    for cycle in range(1, cycles + 1):
        register = Signal(value.shape(), name=f"{name}_d{cycle}", reset_less=True)
        module.d.sync += register.eq(value if enable is None else Mux(enable, value, register))
        value = register
    return value


def union(values: Iterable[Value]) -> Value:
    """The bitwise OR of any number of values."""
    return tree(operator.or_, list(values) or [Const(0)])


def update(module: Module, enable: Value, *changes: tuple[Any, Value]) -> None:
    """Give each register its new value, at the edges at which `enable` is high."""
    module.d.sync += [register.eq(Mux(enable, value, register)) for register, value in changes]


def select(cases: Sequence[tuple[Value, Value]]) -> Value:
    """The value of the (bit, value) pair whose bit is set. At most one is; with none, any value."""
    if len(cases) <= 2:
        return cases[0][1] if len(cases) == 1 else Mux(cases[0][0], cases[0][1], cases[1][1])
    return tree(operator.or_, [Mux(bit, value, 0) for bit, value in cases])
