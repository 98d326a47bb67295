"""One verified simulation: the hardware's outputs against the standards of an answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..backend.interface import LATENCY
from ..backend.summary import Summary
from ..ir.errors import TepalError
from .answers import Answer, cycle_estimates
from .benches.host import Job, Progress
from .comparison import largest_ulp
from .data import calyx_data
from .data.arrays import from_bits
from .reference import Execution
from .simulators import choice
from .simulators.circuit import Circuit


@dataclass(frozen=True)
class Simulation:
    """What the hardware did. `outputs` are in the source's shapes and types, with 0 for a word that was X."""

    outputs: Mapping[str, np.ndarray]  # of the last run
    cycles: int  # of the first run
    period: int | None  # the cycles between the ends of the last two runs
    simulator: str
    reference: Execution  # of the first run
    mismatch: str | None  # names the first wrong element
    approximate: bool  # whether any output has no single right answer
    ulp: int | None  # the largest distance from the reference; None if a NaN or an integer differs
    claims: Mapping[str, str]  # what each standard that was used requires, by its name
    unused: Mapping[str, str]  # why each other one that applies could not be used

    @property
    def match(self) -> bool:
        return self.mismatch is None

    @property
    def standards(self) -> list[str]:
        return list(self.claims)

    def __str__(self) -> str:
        period = "" if self.period is None else f" and a period of {self.period:,}"
        took = f"{self.cycles:,} cycles for {self.reference.steps:,} steps{period}, on {self.simulator}"
        standards = f"standards: {', '.join(self.standards)}"
        standards += "".join(f"; not {name}: {reason}" for name, reason in self.unused.items())
        if not self.match:
            return f"{took}; the outputs are WRONG\n{standards}"
        lines = [f"{took}; {next(iter(self.claims.values()))}", *list(self.claims.values())[1:]]
        if self.approximate:
            distance = "a NaN or an integer differs" if self.ulp is None else f"{self.ulp:,} ulp"
            lines.append(f"largest distance from the reference: {distance}")
        return "\n".join([*lines, standards])


def verify(
    circuit: Circuit,
    summary: Summary,
    answer: Answer,
    *,
    simulator: str | None,
    vcd: Path | None,
    max_cycles: int | None,
    progress: Progress,
    stalls: float = 0,
    seed: int = 0,
    latency: int = LATENCY,
) -> Simulation:
    """Simulate `circuit`, whose loops `summary` describes, on the inputs of `answer`."""
    reference, banked = max(answer.references, key=lambda run: run.iterations), circuit.banked
    expected, most = cycle_estimates(summary, reference)
    outside = {key for memory in banked for key in memory.keys}
    inputs = {key: words for key, words in answer.inputs.items() if key not in outside}
    inputs |= calyx_data.split(banked, answer.inputs)
    returned = {bank.name for memory in banked if not memory.is_argument for bank in memory.banks}
    lengths = [{key: len(words) for key, words in run.items()} for run in answer.exact]
    job = Job(inputs, expected, most, len(answer.references), returned, stalls, seed, lengths, latency)
    externals = circuit.interface.externals
    moved = sum(map(len, inputs.values())) + (
        reference.iterations * bool(externals) + sum(x.bytes + 64 for x in externals)
    ) * (2 + latency // 4)
    job = replace(job, max_cycles=max_cycles or job.with_stalls(most + moved))
    simulator = simulator or choice.choose(circuit, job)
    seen = choice.simulate(circuit, job, simulator, vcd, progress)
    if seen.cycles is None and seen.fault:
        raise TepalError(seen.fault)
    if seen.cycles is None:
        which = f" run {len(seen.runs) + 1}" if seen.runs else ""
        raise TepalError(
            f"the design did not finish{which} within {job.max_cycles:,} cycles; the reference run took "
            f"{reference.steps:,} steps. Allow more with --max-cycles, or see where it is with --vcd"
        )

    # An array that no port gives back is held to the reference all the same: it must be as it went in.
    runs = [{**answer.inputs, **run, **calyx_data.join(banked, run)} for run in seen.runs]
    wrong = next(filter(None, (standard.fault(runs) for standard in answer.standards)), seen.fault)
    pairs = list(zip(runs, lengths, strict=True))
    whole = [x for x in answer.outputs if all(len(run[x.field.key]) == n[x.field.key] for run, n in pairs)]
    arrays = {
        x.field.key: from_bits([word or 0 for word in runs[-1][x.field.key]], x.field.type, x.shape)
        for x in whole
    }
    ulps = [largest_ulp(whole, *pair) for pair in zip(runs, answer.exact, strict=True)]
    ulp = None if None in ulps else max(filter(None, ulps), default=0)
    claims = {standard.name: standard.claim for standard in answer.standards}
    return Simulation(
        arrays,
        seen.cycles,
        seen.period,
        simulator,
        answer.reference,
        wrong,
        bool(answer.approximate),
        ulp,
        claims,
        answer.unused,
    )
