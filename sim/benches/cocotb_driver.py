"""The drivers of a design under cocotb, through its host ports or as its memories."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer

from ...backend.interface import BankPort, Interface
from .host import Bench, Host, Pins, Progress, Word, all_ports, quiet


class CocotbPins(Pins):
    """Drives and samples at the falling edge, on which all simulators agree."""

    stride = 5_000

    def __init__(self, dut: Any, top: Interface | Bench) -> None:
        self._ports = {name: dut[name] for name in all_ports(top)}
        self._edge = FallingEdge(dut["clk"])
        self._period = 0

    def set(self, port: str, value: int) -> None:
        self._ports[port].value = value

    def get(self, port: str) -> Word:
        try:
            return int(str(self._ports[port].value), 2)
        except ValueError:
            return None

    async def tick(self) -> None:
        began = _now()
        await self._edge
        self._period = _now() - began

    async def wait(self, port: str, limit: int) -> int | None:
        """Python sleeps until the port rises; the cycles are counted from the time that passed."""
        began, waited = _now(), 0
        while self.get(port) != 1:
            if waited == limit:
                return None
            last_cycle = Timer((limit - waited) * self._period - self._period // 4, "step")
            await First(RisingEdge(self._ports[port]), last_cycle)
            await self._edge
            waited = (_now() - began) // self._period
        return waited


class Driver(Host):
    """Calls a design from a cocotb test. `dut.clk` must be running, at a steady rate."""

    def __init__(self, dut: Any, interface: Interface, progress: Progress = quiet) -> None:
        super().__init__(CocotbPins(dut, interface), interface, progress)


class BanksDriver(Driver):
    """The driver for the `banks` interface: it plays the memories, which start as zeros."""

    def __init__(self, dut: Any, interface: Interface) -> None:
        super().__init__(dut, interface)
        self._banks = {bank: [0] * bank.ram.depth for port in interface.memories for bank in port.banks}
        self._places = {
            port.name: [(self._banks[port.banks[bank]], at) for bank, at in port.places()]
            for port in interface.memories
        }
        cocotb.start_soon(self._serve(dut))

    async def _serve(self, dut: Any) -> None:
        def sample(bank: BankPort, part: str, port: int) -> int:
            return self._pins.get(f"{bank.name}_{part}{port}") or 0

        while True:
            await RisingEdge(dut["clk"])
            for bank, words in self._banks.items():
                for n in bank.ram.reading:
                    at = sample(bank, "addr", n)
                    self._pins.set(f"{bank.name}_rdata{n}", words[at] if at < len(words) else 0)
                for n in bank.ram.writing:
                    if sample(bank, "we", n) and (at := sample(bank, "addr", n)) < len(words):
                        words[at] = sample(bank, "wdata", n)

    async def _load(self, contents: Mapping[str, list[int]]) -> None:
        for name in contents.keys() & self._places.keys():
            for (words, at), value in zip(self._places[name], contents[name], strict=True):
                words[at] = value
        await super()._load(contents)

    async def _unload(self, names: Collection[str]) -> dict[str, list[Word]]:
        contents = await super()._unload(names)
        for name in self._places.keys() & names:
            contents[name] = [words[at] for words, at in self._places[name]]
        return contents


def _now() -> int:
    return int(get_sim_time("step"))
