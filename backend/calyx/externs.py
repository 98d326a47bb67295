"""What Calyx's library lacks, as `extern` primitives: pipelined units and two-port banks."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial

from ...hardware.graph import Kind, Node, Unit
from ...hardware.names import Names
from ...hardware.scheduling.problem import Schedule
from ...hardware.storage import Bank
from ..design import ScheduledDesign
from ..interface import BankPort, MemoryPort, Ram, Wire
from ..rtl import elaborate, to_verilog
from ..rtl.netlist import Filling
from ..rtl.parts import RamModule, UnitModule, rams_of
from .syntax import Component, block, signature

Resource = Bank | tuple[Unit, int]  # a bank, or one instance of a unit


def resource_of(node: Node, schedule: Schedule) -> Resource:
    return (node.parameter, schedule.slots[node]) if node.kind is Kind.CALL else node.parameter


def _attribute(wire: Wire) -> str:
    """Outputs come from registers. An idle input is 0, unless it is `@data`."""
    return "@stable " if wire.output else "@data " if wire.name.startswith("wdata") else ""


@dataclass(frozen=True)
class Primitive:
    name: str
    wires: tuple[Wire, ...]  # but for the clock
    make: Callable[[], RamModule | UnitModule]

    def declaration(self) -> str:
        wires = (wire._replace(name=_attribute(wire) + wire.name) for wire in self.wires)
        return f"primitive {self.name}{signature([Wire('@clk clk', 1), *wires])};"


@dataclass(frozen=True)
class Extern:
    """An instance of a primitive, and the name that its cell should have."""

    name: str
    primitive: Primitive

    def add_to(self, component: Component, mark: str = "") -> str:
        ports = (wire.name for wire in self.primitive.wires)
        return component.cell(self.name, self.primitive.name, ports=ports, mark=mark)


class Externs:
    """Adds the design's banks and units to `main`. Arguments and results are `@external` memories."""

    def __init__(self, design: ScheduledDesign, main: Component) -> None:
        self.parts: dict[Resource, Extern] = {}
        self.cells: dict[Resource, str] = {}
        self.memories: list[MemoryPort] = []  # a scalar is a memory of one word
        self.modules: dict[str, str] = {}  # the primitive of each `@external` cell
        self._main, self._names, self._place = main, Names(), design.place
        self._rams = design.fabric.family.rams
        self._primitives: dict[Hashable, Primitive] = {}
        rams, interface = rams_of(design.pipelines), design.interface
        for host in design.hosts:
            port, array = host.port, host.array
            banks = tuple(self._external(bank, rams.pop(bank, None)) for bank in array.banks)
            self.memories.append(
                MemoryPort(port.name, port.keys, port.shape, port.width, array.factors, banks, array.scheme)
            )
        for scalar in (*interface.scalars, *interface.results):
            banks = (self._external(Bank(scalar.name, scalar.name, 1, scalar.width), None),)
            self.memories.append(MemoryPort(scalar.name, (scalar.key,), (), scalar.width, (), banks))
        for bank, ram in rams.items():
            name, make = (
                f"ram_{ram.depth}x{ram.width}",
                partial(RamModule, ram, self._rams, Filling.PRESET, design.place),
            )
            self._add(bank, bank.name, self._primitive(ram, name, tuple(ram.wires()), make))
        for unit, count in design.units.items():
            wires = (
                *(Wire(x.parameter, x.width) for x in unit.inputs),
                Wire("result", unit.result.width, True),
            )
            make = partial(UnitModule, unit, design.fabric, design.first_users[unit].place)
            for slot in range(count):
                primitive = self._primitive(unit, f"unit_{unit.name}", wires, make)
                self._add((unit, slot), f"{unit.name}_{slot}", primitive)

    def declarations(self, file: str) -> str:
        return block(f'extern "{file}"', (primitive.declaration() for primitive in self._primitives.values()))

    def verilog(self) -> str:
        return to_verilog(*(elaborate(x.make(), x.name, resets=False) for x in self._primitives.values()))

    def _external(self, bank: Bank, used: Ram | None) -> BankPort:
        """Port 0 both reads and writes, for whoever loads the memory.

        Calyx's test benches fill the array `mem` of a primitive that has "mem" and "d1" in its name.
        """
        reading, writing = ((0, *used.reading), (0, *used.writing)) if used else ((0,), (0,))
        ram = Ram(
            max(bank.depth, 1), bank.width, (*sorted({*reading}),), (*sorted({*writing}),), kind=bank.kind
        )
        name, make = (
            f"mem_d1_{ram.depth}x{ram.width}",
            partial(RamModule, ram, self._rams, Filling.BENCH, self._place),
        )
        primitive = self._primitive((ram, "loaded"), name, tuple(ram.wires()), make)
        cell = self._add(bank, bank.name, primitive, "@external")
        self.modules[cell] = primitive.name
        return BankPort(cell, replace(ram, contents=bank.contents))

    def _primitive(
        self, key: Hashable, name: str, wires: tuple[Wire, ...], make: Callable[[], RamModule | UnitModule]
    ) -> Primitive:
        if key not in self._primitives:
            self._primitives[key] = Primitive(self._names.take(name), wires, make)
        return self._primitives[key]

    def _add(self, resource: Resource, name: str, primitive: Primitive, mark: str = "") -> str:
        self.parts[resource] = Extern(name, primitive)
        self.cells[resource] = self.parts[resource].add_to(self._main, mark)
        return self.cells[resource]
