"""The model's figures for a kernel's design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from ...backend.design import ScheduledDesign
from ...backend.estimate.area import inventory
from ...backend.estimate.cycles import Cycles, cycles, least_cycles
from ...sim.data.arrays import words_of
from ...targets import FAMILIES
from ...targets.family import Area
from ..kernel import Data, Kernel

QUICK = 3_000_000  # evaluations of a node, after which a report gives up counting cycles


@dataclass(frozen=True)
class Estimate:
    cycles: Cycles | None  # None if only a simulation can tell in good time
    area: Mapping[str, Area]  # of this same design, in each family
    least: int | None = None  # without `cycles`: how many it takes if nothing is replayed

    @staticmethod
    def of(design: ScheduledDesign, kernel: Kernel, data: Data, effort: int = QUICK) -> Estimate:
        parts = inventory(design)
        counted = cycles(design, lambda: words_of(kernel.inputs(data), kernel.function), effort)
        areas = {name: parts.area(family) for name, family in FAMILIES.items()}
        return Estimate(counted, areas, None if counted else least_cycles(design, effort))

    def describe(self, device: str) -> str:
        if self.cycles:
            time = f"{self.cycles.total:,} cycles" + " for this data" * self.cycles.from_data
        elif self.least:
            time = f"{self.least:,} cycles, plus those of replays"
        else:
            time = "too many cycles to count without simulating"
        area = ", ".join(f"{count:,} {name.upper()}" for name, count in asdict(self.area[device]).items())
        return f"estimated: {time}\nestimated: {area} on {device}"
