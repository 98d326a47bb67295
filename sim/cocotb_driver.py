"""The driver of a design under cocotb."""

from __future__ import annotations

from typing import Any

from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer

from ..backend.interface import Interface
from .host import Host, Progress, Word, all_ports, quiet


class CocotbPins:
    """Drives and samples at the falling edge, on which all simulators agree."""

    stride = 5_000

    def __init__(self, dut: Any, interface: Interface) -> None:
        self._ports = {name: dut[name] for name in all_ports(interface)}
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


def _now() -> int:
    return int(get_sim_time("step"))
