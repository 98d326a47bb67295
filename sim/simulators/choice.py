"""The simulators, and the choice among them."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path

from ...ir.errors import TepalError
from .. import tools
from ..benches.host import Job, Observation, Progress, quiet
from ..files import replacing
from . import cocotb_launch, cxxrtl, pysim
from .circuit import WAVES, Circuit

# Icarus runs the Verilog itself and shows X, which is worth this long a wait.
SHORT_SECONDS = 3.0
_BUS_CYCLES = 16  # to write a word and read it back over AXI4-Lite


@dataclass(frozen=True)
class Simulator:
    """A way to simulate, and roughly how many seconds each part of it takes."""

    simulate: Callable[[Circuit, Job, Path, bool, Progress], Observation]
    installed: Callable[[], bool]
    launch: float
    build: float  # for each thousand RTLIL cells
    cycle: float  # for each thousand RTLIL cells
    word: float  # to load it and read it back
    crowded: float = inf  # the size, in thousands of cells, at which each takes twice as long

    def seconds(self, circuit: Circuit, job: Job) -> float:
        size = circuit.cells / 1000
        words = [port.words for port in circuit.interface.arrays]
        words += [len(job.inputs.get(port.keys[0], ())) or port.words for port in circuit.interface.streams]
        words = [_BUS_CYCLES * sum(words)] if circuit.interface.regions else words
        words += [port.words for port in circuit.interface.externals]
        cycles = job.runs * (job.expected_cycles + max(words, default=0))
        cycle = self.cycle * (1 + size / self.crowded)
        return self.launch + size * (self.build + cycles * cycle) + job.runs * sum(words) * self.word


SIMULATORS = {
    "icarus": Simulator(cocotb_launch.icarus, cocotb_launch.has_icarus, 0.3, 0.1, 1.3e-4, 3e-5, 8),
    "verilator": Simulator(cocotb_launch.verilator, cocotb_launch.has_verilator, 9, 1.3, 1.1e-6, 3e-5),
    "cxxrtl": Simulator(cxxrtl.simulate, cxxrtl.installed, 0.3, 3.5, 7e-7, 6e-6),
    "amaranth": Simulator(pysim.simulate, lambda: True, 0, 0.5, 2e-3, 1e-4),
}


def choose(circuit: Circuit, job: Job) -> str:
    """Icarus for a short job, else the quickest that is installed. Amaranth's is the last resort."""

    def rank(name: str) -> tuple[bool, float]:
        seconds = SIMULATORS[name].seconds(circuit, job)
        return name == "amaranth", 0 if name == "icarus" and seconds <= SHORT_SECONDS else seconds

    return next(name for name in sorted(SIMULATORS, key=rank) if SIMULATORS[name].installed())


def simulate(
    circuit: Circuit, job: Job, name: str, vcd: Path | None = None, progress: Progress = quiet
) -> Observation:
    """Run one job. The waves are written even if the design never finishes."""
    if name not in SIMULATORS:
        raise TepalError(f"there is no simulator '{name}'; there are {', '.join(SIMULATORS)}")
    with tools.scratch() as folder:
        if vcd is None:
            return SIMULATORS[name].simulate(circuit, job, Path(folder), False, progress)
        with replacing(vcd) as scratch:
            observation = SIMULATORS[name].simulate(circuit, job, Path(folder), True, progress)
            shutil.move(Path(folder, WAVES), scratch)
        return observation
