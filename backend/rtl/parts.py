"""The modules that a design may hold many of: units and banks."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from itertools import accumulate
from typing import Any

from amaranth.hdl import Const, Module, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from ..design import Host, Pipeline
from ..graph import Kind, Unit
from ..interface import Ram
from ..schedule import schedule_unit
from ..storage import Bank, pieces, read_latency
from .datapath import Datapath, shape_of
from .logic import delayed, select, signature_of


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


class Filling(Enum):
    """Who gives a bank its first contents. The value names its array in Verilog, for `to_verilog`."""

    HOST = "words"  # an argument's; its zeros at power-up are there for simulation only
    PRESET = "preset"  # the design's own; synthesis must keep even zeros, or it would choose other contents
    BENCH = "mem"  # Calyx's test benches, which need one array of exactly the bank's depth


class RamModule(wiring.Component):
    """A bank, with the ports that `ram` describes.

    `filling` says where its first contents come from.
    """

    def __init__(self, ram: Ram, filling: Filling = Filling.HOST) -> None:
        self._ram, self._filling = ram, filling
        super().__init__(signature_of(ram.wires()))

    def elaborate(self, platform: Any) -> Module:
        module, ram = Module(), self._ram
        ports: dict[str, Signal] = {name: getattr(self, name) for name in self.signature.members}
        depths = [ram.depth] if self._filling is Filling.BENCH else pieces(max(ram.depth, 2))
        whole = len(depths) == 1
        reads: dict[int, list[tuple[Value, Value]]] = {n: [] for n in ram.reading}
        for start, depth in zip(accumulate(depths, initial=0), depths, strict=False):
            name = f"{self._filling.value}_from_{start}" if start else self._filling.value
            # Schedules never use a read that collides with a write, so synthesis need not emulate any order.
            module.submodules[name] = words = memory.Memory(
                shape=ram.width,
                depth=depth,
                init=ram.contents[start : start + depth],
                attrs={"no_rw_check": 1},
            )
            bits = (depth - 1).bit_length()
            here = {n: ports[f"addr{n}"][bits:] == start >> bits for n in (*ram.reading, *ram.writing)}
            for n in ram.writing:
                write: Any = words.write_port()
                module.d.comb += [
                    write.addr.eq(ports[f"addr{n}"]),
                    write.data.eq(ports[f"wdata{n}"]),
                    write.en.eq(ports[f"we{n}"] if whole else ports[f"we{n}"] & here[n]),
                ]
            for n in ram.reading:
                read: Any = words.read_port()
                module.d.comb += read.addr.eq(ports[f"addr{n}"])
                chosen = Const(1) if whole else delayed(module, here[n], 2)
                reads[n].append((chosen, delayed(module, read.data, read_latency(ram.depth) - 1)))
        module.d.comb += [ports[f"rdata{n}"].eq(select(cases)) for n, cases in reads.items()]
        return module
