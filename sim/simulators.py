"""The simulators, and the choice among them."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..ir.errors import TepalError
from . import cocotb_launch, cxxrtl, pysim, tools
from .circuit import WAVES, Circuit
from .files import replacing
from .host import Job, Observation, Progress, quiet

# Icarus runs the Verilog itself and shows X, which is worth this long a wait.
SHORT_SECONDS = 4.0


@dataclass(frozen=True)
class Simulator:
    """A way to simulate, with its rough cost in seconds for a design of a thousand RTLIL cells."""

    simulate: Callable[[Circuit, Job, Path, bool, Progress], Observation]
    programs: tuple[tuple[str, ...], ...]  # it needs one of each group
    launch: float  # whatever the design's size
    build: float
    cycle: float
    word: float  # to load one word and read it back, whatever the design's size

    @property
    def installed(self) -> bool:
        return all(tools.find(*group) for group in self.programs)

    def seconds(self, circuit: Circuit, job: Job) -> float:
        size = circuit.rtlil.count(" cell ") / 1000
        words = [port.words for port in circuit.interface.arrays]
        cycles = job.expected_cycles + 2 * max(words, default=0)
        return self.launch + size * (self.build + cycles * self.cycle) + sum(words) * self.word


SIMULATORS = {
    "icarus": Simulator(cocotb_launch.icarus, (("iverilog",), ("vvp",)), 0.8, 0.5, 1e-4, 2e-4),
    "verilator": Simulator(cocotb_launch.verilator, (("verilator",), ("make",)), 12, 3, 1e-6, 2e-4),
    "cxxrtl": Simulator(cxxrtl.simulate, (tools.YOSYS, cxxrtl.COMPILERS), 2, 2, 1e-6, 1e-5),
    "amaranth": Simulator(pysim.simulate, (), 0, 0.5, 1e-3, 2e-4),
}


def choose(circuit: Circuit, job: Job) -> str:
    """Icarus for a short job, else the quickest that is installed. Amaranth's is the last resort."""
    seconds = {
        name: simulator.seconds(circuit, job)
        for name, simulator in SIMULATORS.items()
        if simulator.programs and simulator.installed
    }
    if "icarus" in seconds and seconds["icarus"] <= SHORT_SECONDS:
        return "icarus"
    return min(seconds, key=seconds.__getitem__, default="amaranth")


def simulate(
    circuit: Circuit, job: Job, name: str, vcd: Path | None = None, progress: Progress = quiet
) -> Observation:
    """Run one job. The waves are written even if the design never finishes."""
    if name not in SIMULATORS:
        raise TepalError(f"there is no simulator '{name}'; there are {', '.join(SIMULATORS)}")
    with TemporaryDirectory(prefix="tepal-") as folder:
        if vcd is None:
            return SIMULATORS[name].simulate(circuit, job, Path(folder), False, progress)
        with replacing(vcd) as scratch:
            observation = SIMULATORS[name].simulate(circuit, job, Path(folder), True, progress)
            shutil.move(Path(folder, WAVES), scratch)
        return observation
