"""The user's C test bench, with each call of the kernel run in simulated hardware."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..ir.errors import TepalError
from ..sim import tools
from ..sim.benches.host import Progress, quiet
from ..sim.data.arrays import words_of
from ..sim.native import bench, compiler
from ..sim.native.calls import Caller
from ..sim.native.session import Session, Simulating
from .design import BACKENDS, Design
from .kernel import Kernel


@dataclass
class Cosimulation:
    status: int = 0  # of the bench
    cycles: list[int] = field(default_factory=list)  # of each call
    design: Design | None = None  # None if there was no call
    simulator: str | None = None
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        calls = f"{len(self.cycles):,} call{'s' * (len(self.cycles) != 1)}"
        verdict = f"FAILED with status {self.status}" if self.status else "passed"
        return f"{sum(self.cycles):,} cycles in {calls}, on {self.simulator}; the test bench {verdict}"


def cosimulate(
    kernel: Kernel,
    sources: Sequence[Path],
    command_line: Sequence[str] = (),
    *,
    backend: str = "amaranth",
    how: Simulating | None = None,
    stdout: int | None = None,
    progress: Progress = quiet,
) -> Cosimulation:
    """The hardware is built at the first call, whose arguments show how long the kernel's pointers are."""
    if kernel.c is None:
        raise TepalError("a test bench needs a kernel in C; give other kernels their inputs with --data")
    found, settings = Cosimulation(), kernel.settings
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tools.scratch()))
        program = bench.build(kernel.c, sources, compiler.options(settings.include, settings.define), folder)
        process = stack.enter_context(bench.running(program, command_line, stdout))
        caller, hardware = (
            Caller(kernel.module, kernel.c, kernel.sizes(), process),
            stack.enter_context(ExitStack()),
        )
        session: Session | None = None
        while (call := caller.next()) is not None:
            if session is None or found.design is None or caller.sizes != found.design.kernel.sizes():
                hardware.close()
                sized = replace(kernel, settings=settings.override(sizes=caller.sizes))
                design = found.design = Design.of(sized, caller.padded(call.inputs))
                circuit = BACKENDS[backend](design)
                session = hardware.enter_context(
                    Session(circuit, design.summary, how or Simulating(), progress)
                )
                for earlier in caller.history:  # for the statics that they left
                    session.run(words_of(caller.padded(earlier.inputs), kernel.function), earlier.reference)
            inputs = words_of(caller.padded(call.inputs), kernel.function)
            outputs, cycles = session.run(inputs, call.reference)
            caller.answer(call, {**inputs, **outputs})
            found.cycles.append(cycles)
            found.simulator = session.simulator
        found.status, found.warnings = process.status(), caller.warnings
    if not found.cycles and not found.status:
        raise TepalError(f"the test bench never called {kernel.c.top.name}, so nothing was simulated")
    return found
