"""The modules that a design may hold many of: units and banks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from ..design import Host, Pipeline
from ..graph import Kind, Unit
from ..interface import Ram, Wire
from ..schedule import schedule_unit
from ..storage import Bank
from .datapath import Datapath, shape_of


def signature_of(wires: Iterable[Wire]) -> wiring.Signature:
    return wiring.Signature({wire.name: (Out if wire.output else In)(wire.width) for wire in wires})


class UnitModule(wiring.Component):
    """A unit. It takes operands `a`, `b`, ... every cycle; `result` follows after its schedule's latency."""

    def __init__(self, unit: Unit, period: float) -> None:
        self._unit, self._period = unit, period
        inputs = {node.parameter: In(shape_of(node.span)) for node in unit.inputs}
        super().__init__(inputs | {"result": Out(shape_of(unit.result.span))})

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        ports = {name: getattr(self, name) for name in self.signature.members}
        datapath = Datapath(module, schedule_unit(self._unit, self._period), ports, resets=False)
        module.d.comb += ports["result"].eq(datapath.outputs["result"])
        return module


def rams_of(users: Iterable[Pipeline | Host]) -> dict[Bank, Ram]:
    """The memory that each bank must be, to serve these users."""
    ports: dict[Bank, dict[Kind, set[int]]] = {}
    for user in users:
        for node, slot in user.schedule.slots.items():
            if node.kind in (Kind.LOAD, Kind.STORE):
                ports.setdefault(node.parameter, {Kind.LOAD: set(), Kind.STORE: set()})[node.kind].add(slot)
    return {
        bank: Ram(
            bank.depth, bank.width, (*sorted(used[Kind.LOAD]),), (*sorted(used[Kind.STORE]),), bank.contents
        )
        for bank, used in ports.items()
    }


class RamModule(wiring.Component):
    """A bank, with the ports that `ram` describes.

    A `loaded` one has exactly its depth, in the array `mem`, and gets no initial contents in Verilog.
    """

    def __init__(self, ram: Ram, *, loaded: bool = False) -> None:
        self._ram, self._loaded = ram, loaded
        super().__init__(signature_of(ram.wires()))

    def elaborate(self, platform: Any) -> Module:
        module, ram = Module(), self._ram
        ports: dict[str, Signal] = {name: getattr(self, name) for name in self.signature.members}
        name, depth = ("mem", ram.depth) if self._loaded else ("words", max(ram.depth, 2))
        # Schedules never use a read that collides with a write, so synthesis need not emulate any order.
        module.submodules[name] = words = memory.Memory(
            shape=ram.width, depth=depth, init=ram.contents, attrs={"no_rw_check": 1}
        )
        for n in ram.writing:
            write: Any = words.write_port()
            module.d.comb += [
                write.addr.eq(ports[f"addr{n}"]),
                write.data.eq(ports[f"wdata{n}"]),
                write.en.eq(ports[f"we{n}"]),
            ]
        for n in ram.reading:
            read: Any = words.read_port()
            module.d.comb += [read.addr.eq(ports[f"addr{n}"]), ports[f"rdata{n}"].eq(read.data)]
        return module
