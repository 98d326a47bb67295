"""One design among those compared, and all that is known of it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from ...targets.family import Area
from ..settings import Settings
from .compiled import Compiled


@dataclass(frozen=True)
class Simulated:
    cycles: int
    simulator: str
    mismatch: str | None


@dataclass(frozen=True)
class Synthesised:
    area: Area
    fmax_mhz: float | None


@dataclass(frozen=True)
class Point:
    """A measured figure takes the place of the estimate. `label` tells the point from the others."""

    label: str
    settings: Settings
    compiled: Compiled | None = None
    simulated: Simulated | None = None
    synthesised: Synthesised | None = None
    error: str | None = None
    same_as: str | None = None  # the label of an earlier point that came to the same figures
    pareto: bool = False
    fits: bool | None = None  # None without a budget
    best: bool = False
    excess: tuple[str, ...] = ()  # what it takes more of than the budget has

    @property
    def failure(self) -> str | None:
        return self.error or (self.simulated.mismatch if self.simulated else None)

    @property
    def cycles(self) -> int | None:
        estimated = self.compiled.estimate.cycles if self.compiled else None
        return self.simulated.cycles if self.simulated else estimated.total if estimated else None

    @property
    def period(self) -> int | None:
        """The cycles from one run to the next. Only tasks can start a run before the last is over."""
        estimated = self.compiled.estimate.cycles if self.compiled else None
        return (estimated and estimated.period) or self.cycles

    @property
    def from_data(self) -> bool:
        """Whether the cycles are known to depend on the inputs."""
        return bool(self.compiled and (cycles := self.compiled.estimate.cycles) and cycles.from_data)

    @property
    def area(self) -> Area | None:
        estimated = self.compiled.estimate.area[self.settings.device] if self.compiled else None
        return self.synthesised.area if self.synthesised else estimated

    @property
    def fmax_mhz(self) -> float | None:
        return self.synthesised.fmax_mhz if self.synthesised else None

    @property
    def time_us(self) -> float | None:
        """At the target clock, or at any lower rate that place and route reached or the family stops at."""
        clock = min(self.settings.clock, self.settings.fabric.family.fastest)
        return self.cycles / min(clock, self.fmax_mhz or clock) if self.cycles else None

    @property
    def status(self) -> str:
        if self.failure:
            return f"failed: {self.failure.splitlines()[0]}"
        marks = {
            "best": self.best,
            "on the front": self.pareto,
            "verified": self.simulated,
            f"reaches {self.fmax_mhz or 0:.0f} MHz": self.fmax_mhz,
            f"does not fit ({', '.join(self.excess)})": self.fits is False,
            "fits no part": self.fits is not False
            and self.area
            and not self.settings.fabric.family.parts_for(self.area),
            f"same as {self.same_as}": self.same_as,
        }
        return ", ".join(mark for mark, holds in marks.items() if holds)

    def figures(self) -> list[str]:
        """Under `FIGURES`; a tilde marks an estimate."""
        timing, size = ("~" * (not measured) for measured in (self.simulated, self.synthesised))
        time = [f"{timing}{self.cycles:,}", f"{timing}{self.time_us:,.2f}"] if self.cycles else ["-"] * 2
        return time + ([f"{size}{n:,}" for n in asdict(self.area).values()] if self.area else ["-"] * 4)

    def as_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "factor": self.settings.factor,
            "clock_mhz": self.settings.clock,
            "cycles": self.cycles,
            "time_us": self.time_us,
            **(asdict(self.area) if self.area else dict.fromkeys(("lut", "ff", "dsp", "bram"))),
            "fmax_mhz": self.fmax_mhz,
            "cycles_source": _source(self.cycles, self.simulated),
            "area_source": _source(self.area, self.synthesised),
            "match": self.simulated.mismatch is None if self.simulated else None,
            "pareto": self.pareto,
            "fits": self.fits,
            "excess": ", ".join(self.excess),
            "best": self.best,
            "same_as": self.same_as,
            "error": self.failure,
            "settings": self.settings.as_dict(),
        }


FIGURES = ("cycles", "time (\N{MICRO SIGN}s)", "LUT", "FF", "DSP", "BRAM")


def _source(figure: object, measurement: object) -> str | None:
    return "measured" if measurement else "estimated" if figure else None
