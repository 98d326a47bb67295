"""Memories around a design that has the `banks` interface, so that any simulator can load and read them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from amaranth.hdl import Module, Mux, Signal

from ...backend.interface import ArrayPort, BankPort, Interface
from ...backend.rtl.entity import Entity, Heading, Words
from ...backend.rtl.logic import members_of
from ...backend.rtl.netlist import Filling
from ...hardware.names import Names


def _banks(interface: Interface) -> list[BankPort]:
    return [bank for memory in interface.memories for bank in memory.banks]


def hosted(interface: Interface) -> Interface:
    """With a host port for each outside bank, whose key is the bank's name."""
    inside = replace(interface, name=f"{interface.name}_rig", memories=())
    names, pins = (
        Names(wire.name for wire in inside.wires()),
        ("en", "we", "addr", "wdata", "rdata", "rvalid"),
    )
    hosts = (
        ArrayPort(names.take(x.name, (f"_{pin}" for pin in pins)), (x.name,), (x.ram.depth,), x.ram.width, 1)
        for x in _banks(interface)
    )
    return replace(inside, arrays=(*inside.arrays, *hosts))


class WithMemories(Entity):
    """`design`, whose ports are those of `interface`, with the ports of `hosted(interface)`."""

    def __init__(self, design: Entity, interface: Interface) -> None:
        self._design, self._interface, self._hosted = design, interface, hosted(interface)
        super().__init__(Heading("rig", "The design, with its memories."), members_of(self._hosted.wires()))

    def _build(self, module: Module) -> None:
        own, inner = self.ports_, self._add(module, "dut", self._design)
        for wire in replace(self._interface, memories=()).wires():
            target, value = (own, inner) if wire.output else (inner, own)
            module.d.comb += target[wire.name].eq(value[wire.name])
        hosts = self._hosted.arrays[len(self._interface.arrays) :]
        for bank, host in zip(_banks(self._interface), hosts, strict=True):
            self._memory(module, bank, {x.name: own[x.under(host.name).name] for x in host.pins()})

    def _memory(self, module: Module, bank: BankPort, host: dict[str, Signal]) -> None:
        ram = bank.ram
        pins = {wire.name: self._design.ports_[wire.under(bank.name).name] for wire in ram.wires()}
        words = module.submodules[f"bank_{bank.name}"] = Words(
            ram.width, 1 << len(host["addr"]), (), Filling.HOST
        )
        writes = [[pins[f"{part}{n}"] for part in ("addr", "wdata", "we")] for n in ram.writing]
        for address, word, enable in (*writes, (host["addr"], host["wdata"], host["en"] & host["we"])):
            port: Any = words.write_port()
            module.d.comb += [port.addr.eq(address), port.data.eq(word), port.en.eq(enable)]
        for n in ram.reading:
            port = words.read_port()
            module.d.comb += [port.addr.eq(pins[f"addr{n}"]), pins[f"rdata{n}"].eq(port.data)]
        port = words.read_port()
        module.d.comb += [port.addr.eq(host["addr"]), host["rdata"].eq(Mux(host["rvalid"], port.data, 0))]
        module.d.sync += host["rvalid"].eq(host["en"] & ~host["we"])
