"""A compiled kernel, and all that can be done with it."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from ..backend import design as scheduled
from ..backend import rtl
from ..backend.calyx import Program, program
from ..backend.interface import Interface, MemoryPort
from ..backend.lowering import lower
from ..backend.summary import Summary, summarise
from ..ir.errors import TepalError
from ..ir.functions import clone
from ..sim import algorithms, calyx_data
from ..sim.arrays import words_of
from ..sim.circuit import Circuit
from ..sim.files import writing
from ..sim.host import Progress, quiet
from . import flow, pipeline
from .estimate import Estimate
from .kernel import Data, Kernel
from .point import Point, Portrait
from .report import Report
from .settings import unknown
from .synthesis import Synthesis, Target, synthesise

if TYPE_CHECKING:
    from ..sim.verification import Simulation


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Hardware for a kernel. Its text forms are made when first asked for."""

    kernel: Kernel  # its settings hold the sizes that the hardware was built for
    schedule: scheduled.Design
    algorithms: ModuleOp | None  # with no single right answer, the IR that the hardware must match
    data: Data = None

    @staticmethod
    def of(kernel: Kernel, data: Data = None) -> Design:
        """Compile `kernel`. The data, if any, gives `?` dimensions their sizes and Calyx its data file."""
        kernel = replace(kernel, settings=kernel.settings.override(sizes=kernel.sizes(data)))
        module = flow.normalised(kernel)
        if algorithms.reassociates(module):
            standard = module  # as the rest of the passes leave it: they choose the order
        elif algorithms.approximates(module) or algorithms.has_powers(kernel.module):
            standard = clone(module)
        else:
            standard = None
        pipeline.run(module, flow.back(kernel))
        return Design(kernel, lower(module, kernel.settings.clock), standard, data)

    @property
    def interface(self) -> Interface:
        return self.schedule.interface

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.schedule)

    @cached_property
    def estimate(self) -> Estimate:
        """Cycles, for the design's data, and area, from the schedule alone."""
        return Estimate.of(self.schedule, self.kernel, self.data)

    @property
    def html(self) -> str:
        """A page that shows the loops, the schedule and the banks."""
        from .page import page  # only those who write it need the templates

        settings, portrait = self.kernel.settings, Portrait.of(self.schedule, self.estimate)
        return page(self.kernel, [Point(f"factor {settings.factor}", settings, Target.device, portrait)])

    @property
    def report(self) -> Report:
        settings, summary = self.kernel.settings, self.summary
        return Report(
            self.interface.name,
            settings.factor,
            settings.clock,
            summary.loops,
            summary.arrays,
            summary.units,
            self.interface,
            self.estimate,
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self.report))}</pre>"

    @cached_property
    def rtlil(self) -> str:
        return rtl.rtlil(self.schedule)

    @cached_property
    def verilog(self) -> str:
        return rtl.to_verilog(self.rtlil)

    @cached_property
    def calyx(self) -> Program:
        return program(self.schedule)

    def component(self) -> rtl.Accelerator:
        """A new Amaranth component, to use as a submodule."""
        return rtl.Accelerator(self.schedule)

    def write(self, folder: str | PathLike[str], emit: Iterable[str] = ("verilog",)) -> list[Path]:
        """Write the hardware in each of the formats, and the report. No file changes until all are ready."""
        texts: dict[str, str] = {}
        for name in emit:
            if name not in FORMATS:
                raise TepalError(unknown("format", name, FORMATS))
            texts |= FORMATS[name](self)
        texts |= {"report.json": self.report.as_json(), "report.html": self.html}
        with writing(Path(folder), texts) as paths:
            return paths

    def simulate(
        self,
        data: Data = None,
        *,
        backend: str = "amaranth",
        simulator: str | None = None,
        vcd: str | PathLike[str] | None = None,
        max_cycles: int | None = None,
        progress: Progress = quiet,
    ) -> Simulation:
        """Run the hardware through its ports, and compare it with the reference run of the source."""
        from ..sim.verification import Candidate, verify  # the simulators take a while to import

        if backend not in BACKENDS:
            raise TepalError(unknown("backend", backend, BACKENDS))
        inputs = self.kernel.inputs(data)
        if (given := self.kernel.sizes(inputs)) != (built := self.kernel.sizes()):
            raise TepalError(f"the design was built for the sizes {built}, but the data has {given}")
        progress("running the reference", 0, 0)
        reference = self.kernel.run(inputs)
        progress("elaborating", 0, 0)
        circuit, banked = BACKENDS[backend](self)
        return verify(
            Candidate(circuit, self.summary, self.algorithms, banked),
            self.kernel.function,
            inputs,
            reference,
            simulator=simulator,
            vcd=None if vcd is None else Path(vcd),
            max_cycles=max_cycles,
            progress=progress,
        )

    def synthesise(self, target: Target | None = None, *, progress: Progress = quiet) -> Synthesis:
        """Measure the area and, on an ECP5, the clock rate."""
        return synthesise(
            self.verilog, self.interface.name, target, clock=self.schedule.clock, progress=progress
        )


def _calyx_files(design: Design) -> dict[str, str]:
    files = dict(design.calyx.files)
    if design.data is not None:
        words = words_of(design.kernel.inputs(design.data), design.kernel.function)
        files[f"{design.interface.name}.data.json"] = calyx_data.dumps(design.calyx.memories, words)
    return files


def _through_calyx(design: Design) -> tuple[Circuit, Sequence[MemoryPort]]:
    from ..sim.calyx import circuit

    return circuit(design.calyx), design.calyx.memories


# What each of `--emit`'s formats writes, by file name.
FORMATS: Mapping[str, Callable[[Design], dict[str, str]]] = {
    "verilog": lambda design: {f"{design.interface.name}.v": design.verilog},
    "rtlil": lambda design: {f"{design.interface.name}.il": design.rtlil},
    "calyx": _calyx_files,
}

# Each way to a circuit, and the memories whose banks it has ports for in place of the design's own ports.
BACKENDS: Mapping[str, Callable[[Design], tuple[Circuit, Sequence[MemoryPort]]]] = {
    "amaranth": lambda d: (Circuit(d.interface, d.rtlil, lambda: d.verilog, d.component), ()),
    "calyx": _through_calyx,
}
