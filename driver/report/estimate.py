"""The model's figures for a kernel's design."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from ...backend.buses.cost import own_inventory
from ...backend.design import ScheduledDesign
from ...backend.estimate.area import Part, inventories, total
from ...backend.estimate.cycles import Cycles, cycles, least_cycles
from ...sim.data.arrays import words_of
from ...targets import FAMILIES
from ...targets.family import Area
from ..kernel import Data, Kernel
from ..system import CONNECTIONS, interface_for

QUICK = 3_000_000  # evaluations of a node, after which a report gives up counting cycles


@dataclass(frozen=True)
class Share:
    """The area of a loop, an array or all instances of a unit, in the design's own family."""

    kind: str
    name: str
    area: Area


@dataclass(frozen=True)
class Estimate:
    cycles: Cycles | None  # None if only a simulation can tell in good time
    area: Mapping[str, Area]  # of this same design, in each family
    least: int | None = None  # without `cycles`: how many it takes if nothing is replayed
    shares: tuple[Share, ...] = ()

    @staticmethod
    def of(design: ScheduledDesign, kernel: Kernel, data: Data, effort: int = QUICK) -> Estimate:
        connection = CONNECTIONS[interface_for(kernel) or kernel.settings.interface]
        interface = connection.ports(design, kernel.settings)
        outside = {
            Part("array", host.array.name) for host in design.hosts if host.port not in interface.arrays
        }
        own = {part: each for part, each in inventories(design).items() if part not in outside}
        if wrappers := connection.wrappers(design, interface):
            own[Part("bus", kernel.settings.interface)] = own_inventory(*wrappers)
        parts = total(own.values())
        counted = cycles(design, lambda: words_of(kernel.inputs(data), kernel.function), effort)
        counted = counted and connection.timed(counted, interface)
        areas = {name: parts.area(family) for name, family in FAMILIES.items()}
        shares = tuple(Share(*part, each.area(design.fabric.family)) for part, each in own.items())
        return Estimate(counted, areas, None if counted else least_cycles(design, effort), shares)

    def misfit(self, device: str) -> str:
        """Why the design fits no part of the family, if it fits none."""
        family, area = FAMILIES[device], self.area[device]
        if family.parts_for(area):
            return ""
        name, part = min([*family.parts.items()][::-1], key=lambda each: len(area.beyond(each[1])))
        short = (f"{getattr(area, x):,} {x.upper()} of {getattr(part, x):,}" for x in area.beyond(part))
        return f"this design fits no {device} part: on the {name} it needs {' and '.join(short)}"

    def describe(self, device: str) -> str:
        if self.cycles:
            time = f"{self.cycles.total:,} cycles" + " for this data" * self.cycles.from_data
            time += f", and a run every {self.cycles.period:,}" if self.cycles.period else ""
        elif self.least:
            time = f"{self.least:,} cycles, plus those of replays"
        else:
            time = "the cycles cannot be counted without simulating"
        area = ", ".join(f"{count:,} {name.upper()}" for name, count in asdict(self.area[device]).items())
        return "\n".join(
            filter(None, [f"estimated: {time}", f"estimated: {area} on {device}", self.misfit(device)])
        )
