"""The model's figures for a kernel's design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...backend.design import Design
from ...backend.estimate import FAMILIES, Area, Cycles, cycles, inventory, least_cycles
from ...sim.data.arrays import words_of
from ..kernel import Data, Kernel

QUICK = 3_000_000  # evaluations of a node, after which a report gives up counting cycles


@dataclass(frozen=True)
class Estimate:
    cycles: Cycles | None  # None if only a simulation can tell in good time
    area: Mapping[str, Area]  # in each family
    least: int | None = None  # without `cycles`: how many it takes if nothing is replayed

    @staticmethod
    def of(design: Design, kernel: Kernel, data: Data, effort: int = QUICK) -> Estimate:
        parts = inventory(design)
        counted = cycles(design, lambda: words_of(kernel.inputs(data), kernel.function), effort)
        areas = {name: parts.area(family) for name, family in FAMILIES.items()}
        return Estimate(counted, areas, None if counted else least_cycles(design, effort))

    def __str__(self) -> str:
        if self.cycles:
            time = f"{self.cycles.total:,} cycles" + " for this data" * self.cycles.from_data
        elif self.least:
            time = f"{self.least:,} cycles, plus those of replays"
        else:
            time = "too many cycles to count without simulating"
        areas = (
            f"{a.lut:,} LUT, {a.ff:,} FF, {a.dsp:,} DSP, {a.bram:,} BRAM on {name}"
            for name, a in self.area.items()
        )
        return "\n".join(f"estimated: {line}" for line in (time, *areas))
