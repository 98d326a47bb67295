"""One verified simulation: the hardware's outputs against those of the reference run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from statistics import fmean

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..backend.interface import MemoryPort
from ..backend.summary import Summary
from ..ir.errors import TepalError
from . import calyx_data, simulators
from .algorithms import run_algorithms
from .arrays import arguments, from_bits, results, to_bits, words_of
from .circuit import Circuit
from .comparison import Output, largest_ulp, mismatch
from .host import Job, Progress
from .reference import Execution

SPARE_ITERATIONS = 2_000  # that the default cycle limit allows for
HANDOVER_CYCLES = 32  # between pipelines, and in the code that lies between them


@dataclass(frozen=True)
class Candidate:
    """A circuit, with what it takes to judge it."""

    circuit: Circuit
    summary: Summary
    algorithms: ModuleOp | None  # with no single right answer, the IR whose software run it must match
    banked: Sequence[MemoryPort] = ()  # for a circuit that has a port for each bank


@dataclass(frozen=True)
class Simulation:
    """What the hardware did. `outputs` are in the source's shapes and types, with 0 for a word that was X."""

    outputs: Mapping[str, np.ndarray]
    cycles: int
    simulator: str
    reference: Execution
    mismatch: str | None  # names the first wrong element
    approximate: bool  # whether the kernel has no single right answer
    ulp: int | None  # the largest distance from the reference; None if a NaN or an integer differs

    @property
    def match(self) -> bool:
        return self.mismatch is None

    def __str__(self) -> str:
        took = f"{self.cycles:,} cycles for {self.reference.steps:,} steps, on {self.simulator}"
        if not self.match:
            return f"{took}; the outputs are WRONG"
        if not self.approximate:
            return f"{took}; the outputs match the reference bit for bit"
        distance = "a NaN or an integer differs" if self.ulp is None else f"{self.ulp:,} ulp"
        verdict = "the outputs match the same algorithms in software bit for bit"
        return f"{took}; {verdict}\nlargest distance from the reference: {distance}"


def verify(
    design: Candidate,
    source: FuncOp,
    inputs: Mapping[str, np.ndarray],
    reference: Execution,
    *,
    simulator: str | None,
    vcd: Path | None,
    max_cycles: int | None,
    progress: Progress,
) -> Simulation:
    """Simulate `design` on the inputs for which `source` gave `reference`."""
    words = words_of(inputs, source)
    expected, most = cycle_estimates(design.summary, reference)
    job = Job(
        calyx_data.split(design.banked, words) if design.banked else words, expected, max_cycles or most
    )
    simulator = simulator or simulators.choose(design.circuit, job)
    seen = simulators.simulate(design.circuit, job, simulator, vcd, progress)
    if seen.cycles is None:
        raise TepalError(
            f"the design did not finish within {job.max_cycles:,} cycles; the reference run took "
            f"{reference.steps:,} steps. Allow more with --max-cycles, or see where it is with --vcd"
        )

    found = calyx_data.join(design.banked, seen.outputs) if design.banked else seen.outputs
    fields = [field for field in arguments(source) + results(source) if field.key in reference.outputs]
    outputs = [Output(field, reference.outputs[field.key].shape) for field in fields]
    exact = {field.key: to_bits(reference.outputs[field.key], field.type) for field in fields}
    if design.algorithms is None:
        wrong = mismatch(outputs, found, exact, "the reference")
    else:
        progress("running the same algorithms in software", 0, 0)
        wrong = mismatch(outputs, found, run_algorithms(design.algorithms, words), "the software run")
    whole = [output for output in outputs if len(found[output.field.key]) == len(exact[output.field.key])]
    arrays = {
        output.field.key: from_bits(
            [w or 0 for w in found[output.field.key]], output.field.type, output.shape
        )
        for output in whole
    }
    ulp = largest_ulp(whole, found, exact)
    return Simulation(arrays, seen.cycles, simulator, reference, wrong, design.algorithms is not None, ulp)


def cycle_estimates(summary: Summary, reference: Execution) -> tuple[int, int]:
    """About how long a run takes, and how long it could if every iteration had to drain every pipeline."""
    pipelines = [(loop.interval, loop.depth or 0, loop.lanes) for loop in summary.loops if loop.interval]
    pace = fmean([interval / lanes for interval, _, lanes in pipelines] or [1])
    expected = max(reference.steps, reference.iterations - reference.steps) * pace
    iterations = reference.iterations + sum(prod(array.shape) for array in summary.arrays) + SPARE_ITERATIONS
    slowest = HANDOVER_CYCLES + sum(interval + depth for interval, depth, _ in pipelines)
    return round(expected), iterations * slowest
