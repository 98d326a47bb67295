"""A design in Amaranth's own simulator, which needs nothing but Python."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from amaranth.hdl import ClockDomain, Module, Signal
from amaranth.sim import Simulator, SimulatorContext

from ...ir.errors import TepalError
from ..benches.host import Job, Observation, Pins, Progress, Word, all_ports
from .circuit import WAVES, Circuit

PERIOD = 1e-8  # seconds, as the waves show it


class AmaranthPins(Pins):
    stride = 500

    def __init__(self, context: SimulatorContext, signals: Mapping[str, Signal]) -> None:
        self._context = context
        self._signals = signals

    def set(self, port: str, value: int) -> None:
        self._context.set(self._signals[port], value)

    def get(self, port: str) -> Word:
        return self._context.get(self._signals[port].as_unsigned())

    async def tick(self) -> None:
        await self._context.tick("sync")

    async def wait(self, port: str, limit: int) -> int | None:
        waited = 0
        while not self._context.get(self._signals[port]):
            if waited == limit:
                return None
            await self.tick()
            waited += 1
        return waited


def simulate(circuit: Circuit, job: Job, folder: Path, waves: bool, progress: Progress) -> Observation:
    if circuit.component is None:
        raise TepalError("Amaranth's simulator cannot run Verilog; use Icarus, Verilator or CXXRTL")
    top = Module()
    top.domains.sync = domain = ClockDomain()
    top.submodules.dut = component = circuit.component()
    names = all_ports(circuit.bench)
    signals: dict[str, Any] = {
        name: domain.rst if name == "rst" else getattr(component, name) for name in names
    }
    observations: list[Observation] = []

    async def bench(context: SimulatorContext) -> None:
        observations.append(await circuit.bench.call(AmaranthPins(context, signals), job, progress))

    simulator = Simulator(top)
    simulator.add_clock(PERIOD)
    simulator.add_testbench(bench)
    with simulator.write_vcd(str(folder / WAVES)) if waves else nullcontext():
        simulator.run()
    return observations[0]
