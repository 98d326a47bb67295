"""The model's figures for a kernel's design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..backend.design import Design
from ..backend.estimate import FAMILIES, Area, Cycles, cycles, inventory
from ..sim.arrays import words_of
from .kernel import Data, Kernel

QUICK = 3_000_000  # evaluations of a node, after which a report gives up counting cycles


@dataclass(frozen=True)
class Estimate:
    cycles: Cycles | None  # None if only a simulation can tell in good time
    area: Mapping[str, Area]  # in each family

    @staticmethod
    def of(design: Design, kernel: Kernel, data: Data, effort: int = QUICK) -> Estimate:
        parts = inventory(design)
        return Estimate(
            cycles(design, lambda: words_of(kernel.inputs(data), kernel.function), effort),
            {name: parts.area(family) for name, family in FAMILIES.items()},
        )

    def __str__(self) -> str:
        time = (
            f"{self.cycles.total:,} cycles" if self.cycles else "too many cycles to count without simulating"
        )
        time += " for this data" * bool(self.cycles and self.cycles.from_data)
        areas = (
            f"{a.lut:,} LUT, {a.ff:,} FF, {a.dsp:,} DSP, {a.bram:,} BRAM on {name}"
            for name, a in self.area.items()
        )
        return "\n".join(f"estimated: {line}" for line in (time, *areas))
