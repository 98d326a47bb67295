"""The modules that a design may hold many of: units and banks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Module, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from ..graph import Unit
from ..schedule import schedule_unit
from .datapath import Datapath, shape_of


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


@dataclass(frozen=True)
class Ram:
    """All that tells one bank's module from another's."""

    depth: int
    width: int
    reading: tuple[int, ...]  # the ports that read
    writing: tuple[int, ...]
    contents: tuple[int, ...] = ()


class RamModule(wiring.Component):
    """A bank. Port N has `addrN` and, as needed, `weN` and `wdataN`, or `rdataN` a cycle later."""

    def __init__(self, ram: Ram) -> None:
        self._ram = ram
        members = {
            f"addr{n}": In(max((ram.depth - 1).bit_length(), 1)) for n in sorted({*ram.reading, *ram.writing})
        }
        members |= {f"rdata{n}": Out(ram.width) for n in ram.reading}
        for n in ram.writing:
            members |= {f"we{n}": In(1), f"wdata{n}": In(ram.width)}
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        module, ram = Module(), self._ram
        ports: dict[str, Signal] = {name: getattr(self, name) for name in self.signature.members}
        # Schedules never use a read that collides with a write, so synthesis need not emulate any order.
        module.submodules.words = words = memory.Memory(
            shape=ram.width, depth=max(ram.depth, 2), init=ram.contents, attrs={"no_rw_check": 1}
        )
        for n in ram.writing:
            write = words.write_port()
            module.d.comb += [
                write.addr.eq(ports[f"addr{n}"]),
                write.data.eq(ports[f"wdata{n}"]),
                write.en.eq(ports[f"we{n}"]),
            ]
        for n in ram.reading:
            read = words.read_port()
            module.d.comb += [read.addr.eq(ports[f"addr{n}"]), ports[f"rdata{n}"].eq(read.data)]
        return module
