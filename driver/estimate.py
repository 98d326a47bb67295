"""The model's figures for a kernel's design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..backend.design import Design
from ..backend.estimate import FAMILIES, Area, Cycles, cycles, inventory
from ..sim.arrays import words_of
from .kernel import Data, Kernel

QUICK = 3_000_000  # evaluations of a node: about half a second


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
