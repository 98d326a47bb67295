"""One verified simulation: the hardware's outputs against those of the reference run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..backend.summary import Summary
from ..ir.errors import TepalError
from . import calyx_data, simulators
from .answers import Answer, cycle_estimates
from .arrays import from_bits
from .circuit import Circuit
from .comparison import largest_ulp, mismatch
from .host import Job, Progress
from .reference import Execution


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
    circuit: Circuit,
    summary: Summary,
    answer: Answer,
    *,
    simulator: str | None,
    vcd: Path | None,
    max_cycles: int | None,
    progress: Progress,
) -> Simulation:
    """Simulate `circuit`, whose loops `summary` describes, on the inputs of `answer`."""
    reference, banked = answer.reference, circuit.banked
    expected, most = cycle_estimates(summary, reference)
    inputs = calyx_data.split(banked, answer.inputs) if banked else answer.inputs
    job = Job(inputs, expected, max_cycles or most)
    simulator = simulator or simulators.choose(circuit, job)
    seen = simulators.simulate(circuit, job, simulator, vcd, progress)
    if seen.cycles is None:
        raise TepalError(
            f"the design did not finish within {job.max_cycles:,} cycles; the reference run took "
            f"{reference.steps:,} steps. Allow more with --max-cycles, or see where it is with --vcd"
        )

    found = calyx_data.join(banked, seen.outputs) if banked else seen.outputs
    approximate = answer.approximated is not None
    standard = "the software run" if approximate else "the reference"
    wrong = mismatch(answer.outputs, found, answer.wanted, standard)
    whole = [x for x in answer.outputs if len(found[x.field.key]) == len(answer.exact[x.field.key])]
    arrays = {
        x.field.key: from_bits([word or 0 for word in found[x.field.key]], x.field.type, x.shape)
        for x in whole
    }
    ulp = largest_ulp(whole, found, answer.exact)
    return Simulation(arrays, seen.cycles, simulator, reference, wrong, approximate, ulp)
