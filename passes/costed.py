"""The base of the passes whose choices depend on what hardware costs."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.passes import ModulePass

from ..hardware.cost import CostModel, cost_model
from ..targets import DEFAULT, family_named
from ..targets.family import Fabric


@dataclass(frozen=True, kw_only=True)
class CostedPass(ModulePass):
    clock: int | float = 100
    device: str = DEFAULT.name

    @property
    def model(self) -> CostModel:
        return cost_model(Fabric(family_named(self.device), self.clock))
