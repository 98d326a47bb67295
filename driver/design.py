"""A compiled kernel, and all that can be done with it."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..backend import rtl, vendors
from ..backend.buses.components import WithStreams
from ..backend.calyx import Program, program
from ..backend.design import ScheduledDesign
from ..backend.interface import LATENCY, Interface
from ..backend.rtl.entity import Entity
from ..backend.summary import Summary, summarise
from ..ir import marks
from ..ir.errors import Place, TepalError
from ..ir.functions import top_function
from ..ir.limits import MAX_RUNS
from ..sim.answers import Answer
from ..sim.benches.host import MAX_LATENCY, MAX_STALLS, Progress, quiet
from ..sim.data import calyx_data
from ..sim.data.arrays import words_of
from ..sim.data.files import sizes_of
from ..sim.folders import write_folder
from ..sim.simulators.circuit import Circuit
from . import flow
from .inputs import check_output, input_files
from .kernel import Data, Kernel
from .report.clocks import slower_than_default
from .report.compiled import Compiled
from .report.estimate import Estimate
from .report.point import Point
from .report.summary import Report
from .report.surprises import surprises
from .settings import unknown
from .synthesis import Synthesis, Target, synthesise
from .system import CONNECTIONS, Connection, interface_for
from .testbench import bench_files

if TYPE_CHECKING:
    from ..sim.verification import Simulation

Formats = str | Iterable[str]  # one of `FORMATS`, or several


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Hardware for a kernel. Its text forms are made when first asked for."""

    kernel: Kernel  # its settings hold the sizes that the hardware was built for
    schedule: ScheduledDesign
    optimised: ModuleOp  # the IR that was scheduled
    data: Data = None

    @staticmethod
    def of(kernel: Kernel, data: Data = None) -> Design:
        """Compile `kernel`. The data, if any, gives `?` dimensions their sizes and Calyx its data file.

        Where the inputs decide the cycles, a budget of them is met for the data.
        """
        settings = kernel.settings.override(sizes=kernel.sizes(data), interface=interface_for(kernel))

        def build(kernel: Kernel) -> Design:
            return Design(kernel, *flow.compiled(kernel, data), data)

        if kernel.c is None:
            return build(replace(kernel, settings=settings))
        from .settling import settled  # with the C front end, which is an extra

        return settled(replace(kernel, settings=settings), build)

    @property
    def connection(self) -> Connection:
        return CONNECTIONS[self.kernel.settings.interface]

    @cached_property
    def interface(self) -> Interface:
        return self.connection.ports(self.schedule, self.kernel.settings)

    @cached_property
    def summary(self) -> Summary:
        function = top_function(self.optimised)
        remarks = sorted(marks.remarks_of(function), key=lambda each: each.place or Place("", 0, 0))
        warnings = surprises(self.schedule, function)
        return replace(summarise(self.schedule), remarks=tuple(remarks), warnings=warnings)

    @cached_property
    def estimate(self) -> Estimate:
        """Cycles, for the design's data, and area, from the schedule alone."""
        return Estimate.of(self.schedule, self.kernel, self.data)

    @property
    def html(self) -> str:
        """A page that shows the loops, the schedule and the banks."""
        from .report.page import page  # only those who write it need the templates

        settings, compiled = self.kernel.settings, Compiled.of(self.schedule, self.summary, self.estimate)
        return page(self.kernel, [Point(settings.aim, settings, compiled)])

    @cached_property
    def report(self) -> Report:
        settings, summary = self.kernel.settings, self.summary
        return Report(
            self.interface.name,
            settings.factor,
            settings.clock,
            settings.device,
            summary.loops,
            summary.arrays,
            summary.units,
            self.interface,
            self.estimate,
            summary.remarks,
            (*summary.warnings, *slower_than_default(self.schedule, self.estimate, self.kernel, self.data)),
            settings.aim,
            summary.tasks,
            summary.channels,
        )

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self.report))}</pre>"

    @cached_property
    def netlist(self) -> rtl.Netlist:
        return rtl.elaborate(self.top(), self.interface.name)

    @cached_property
    def rtlil(self) -> str:
        return rtl.to_rtlil(self.netlist)

    @cached_property
    def verilog(self) -> str:
        return rtl.to_verilog(
            vendors.labelled(self.netlist, self.interface, self.kernel.settings.fabric.family)
        )

    @cached_property
    def calyx(self) -> Program:
        if self.kernel.settings.interface != "native":
            raise self.kernel.settings.error("Calyx comes only with the native interface", "interface")
        if not self.schedule.tasks:
            return program(self.schedule)
        return program(flow.joined(self.optimised, self.schedule.fabric), overlaps=True)

    def component(self) -> Any:
        """A new Amaranth component, to use as a submodule."""
        top = self.top()
        return WithStreams(top, self.interface) if self.interface.streams else top

    def top(self) -> Entity:
        """A new top module, whose ports are plain wires."""
        return self.connection.top(self.schedule, self.interface)

    def write(
        self,
        folder: str | PathLike[str],
        emit: Formats = "verilog",
        *,
        testbench: bool = False,
        data: Data = None,
    ) -> list[Path]:
        """Write the hardware in each of the formats, the report and the C header of any address map.

        A `testbench` is a cocotb test that runs on `data`. No file changes until all are ready.
        """
        texts = self._files(emit) | self.connection.files(self.interface)
        if testbench:
            texts |= bench_files(self, self.data if data is None else data)
        inputs = input_files(self.kernel, self.data, data)
        return write_folder(Path(folder), texts, "report.json", self.interface.name, inputs)

    def _files(self, emit: Formats) -> dict[str, str]:
        texts: dict[str, str] = {}
        for name in [emit] if isinstance(emit, str) else emit:
            if name not in FORMATS:
                raise TepalError(unknown("format", name, FORMATS))
            texts |= FORMATS[name](self)
        return texts | {"report.json": self.report.as_json(), "report.html": self.html}

    def answer(self, data: Data = None, runs: int = 1) -> Answer:
        """What the hardware must give for these inputs, in each of `runs` runs."""
        return self._answer(self.inputs(data), runs)

    def inputs(self, data: Data = None) -> dict[str, np.ndarray]:
        """Every argument in its own type. Their sizes must be those that the design was built for."""
        inputs = self.kernel.inputs(data)
        if (given := sizes_of(inputs, self.kernel.function)) != (built := self.kernel.sizes()):
            raise TepalError(f"the design was built for the sizes {built}, but the data has {given}")
        return inputs

    def _answer(self, inputs: Mapping[str, np.ndarray], runs: int) -> Answer:
        """For inputs that have their arguments' types already."""
        kernel = self.kernel
        return Answer.of(kernel.module, kernel.function.sym_name.data, self.optimised, inputs, runs)

    def simulate(
        self,
        data: Data = None,
        *,
        runs: int = 1,
        backend: str = "amaranth",
        simulator: str | None = None,
        vcd: str | PathLike[str] | None = None,
        max_cycles: int | None = None,
        stalls: float = 0,
        seed: int = 0,
        memory_latency: int = LATENCY,
        progress: Progress = quiet,
    ) -> Simulation:
        """Run the hardware through its ports, `runs` times with no reset between, and check every run.

        Each channel of a bus is held up in a share `stalls` of the cycles, which `seed` picks.
        """
        from ..sim.verification import verify  # the simulators take a while to import

        if backend not in BACKENDS:
            raise TepalError(unknown("backend", backend, BACKENDS))
        if not (isinstance(runs, Integral) and 1 <= runs <= MAX_RUNS):
            raise TepalError(f"expected from 1 to {MAX_RUNS:,} runs, got {runs!r}")
        if not (isinstance(stalls, Real) and 0 <= stalls <= MAX_STALLS):
            raise TepalError(f"expected a share of stalls from 0 to {MAX_STALLS}, got {stalls!r}")
        if memory_latency not in range(1, MAX_LATENCY + 1):
            raise TepalError(f"expected a latency from 1 to {MAX_LATENCY:,} cycles, got {memory_latency!r}")
        if stalls and not self.connection.can_stall:
            raise TepalError(f"the {self.kernel.settings.interface} interface has no handshake to stall")
        if vcd is not None:
            check_output(Path(vcd), self.kernel, self.data, data)
        progress("running the reference", 0, 0)
        inputs = self.inputs(data)
        answer = self._answer(inputs, runs)
        if self.kernel.python:
            from .cpython import held_to_cpython  # with the Python front end, which MLIR does not need

            progress("running CPython", 0, 0)
            answer = held_to_cpython(
                answer, self.kernel.python, inputs, flushes=self.kernel.settings.flush_subnormals
            )
        if self.kernel.c:
            from ..sim.native import compiler, standard  # likewise

            progress("running the native program", 0, 0)
            settings = self.kernel.settings
            options = compiler.options(settings.include, settings.define)
            answer = standard.held_to_native(
                answer, self.kernel.c, options, flushes=settings.flush_subnormals
            )
        progress("elaborating", 0, 0)
        return verify(
            BACKENDS[backend](self),
            self.summary,
            answer,
            simulator=simulator,
            vcd=None if vcd is None else Path(vcd),
            max_cycles=max_cycles,
            stalls=float(stalls),
            seed=seed,
            latency=memory_latency,
            progress=progress,
        )

    def synthesise(self, target: Target | None = None, *, progress: Progress = quiet) -> Synthesis:
        """Measure the area and, where nextpnr routes the family, the clock rate."""
        target, settings = target or Target(), self.kernel.settings
        target = replace(target, device=target.device or settings.device)
        if target.bitstream:
            check_output(Path(target.bitstream), self.kernel, self.data)
        return synthesise(self.verilog, self.interface.name, target, clock=settings.clock, progress=progress)


def _calyx_files(design: Design) -> dict[str, str]:
    files = dict(design.calyx.files)
    if design.data is not None:
        words = words_of(design.kernel.inputs(design.data), design.kernel.function)
        files[f"{design.interface.name}.data.json"] = calyx_data.dumps(design.calyx.memories, words)
    return files


def _fusesoc_files(design: Design) -> dict[str, str]:
    core = vendors.core(design.interface.name, design.kernel.settings.fabric)
    return FORMATS["verilog"](design) | FORMATS["constraints"](design) | core


def _through_calyx(design: Design) -> Circuit:
    from ..sim.simulators.calyx import circuit

    return circuit(design.calyx)


# What each of `--emit`'s formats writes, by file name.
FORMATS: Mapping[str, Callable[[Design], dict[str, str]]] = {
    "verilog": lambda design: {f"{design.interface.name}.v": design.verilog},
    "rtlil": lambda design: {f"{design.interface.name}.il": design.rtlil},
    "calyx": _calyx_files,
    "constraints": lambda design: vendors.constraints(design.interface.name, design.kernel.settings.fabric),
    "fusesoc": _fusesoc_files,
}

# What each of `--backend`'s choices simulates.
BACKENDS: Mapping[str, Callable[[Design], Circuit]] = {
    "amaranth": lambda design: design.connection.circuit(design),
    "calyx": _through_calyx,
}
