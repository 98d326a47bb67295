"""What a design may take of a chip."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from ...targets import FAMILIES, RESOURCES
from ...targets.family import Area
from ..settings import Settings, unknown

USABLE = 0.9  # of a part's LUTs and flip-flops: placement and routing need the rest

_PARTS = {part: family for family in FAMILIES.values() for part in family.parts}
_FITTED = ("lut", "ff")  # the model has the others exactly


@dataclass(frozen=True)
class Budget:
    device: str
    part: str | None
    limits: Mapping[str, int]  # by resource; empty if anything goes
    cycles: int | None = None  # with a limit on these, the smallest design is the best

    @staticmethod
    def of(settings: Settings) -> Budget:
        """From `fit`: a part, limits such as `dsp=48,lut=20000`, or a part with some limits changed."""
        space = settings.explore
        try:
            part, limits = _read(space.fit) if space.fit is not None else (None, {})
        except ValueError as error:
            raise settings.error(str(error), "explore", "fit") from None
        limits = {**settings.limits, **limits}
        if part is None:
            return Budget(space.device or settings.device, None, limits, settings.cycles)
        device = _PARTS[part].name
        if space.device not in (None, device):
            raise settings.error(f"{part} is not in the family {space.device}", "explore", "device")
        whole = {
            name: int(n * USABLE) if name in _FITTED else n
            for name, n in asdict(_PARTS[part].parts[part]).items()
        }
        return Budget(device, part, whole | limits, settings.cycles)

    def excess(self, area: Area, error: float = 0) -> list[str]:
        """The resources that `area` has too much of, once `error` is added to its LUTs and flip-flops."""
        return [
            name
            for name, limit in self.limits.items()
            if getattr(area, name) * (1 + error * (name in _FITTED)) > limit
        ]

    def with_margin(self, error: float) -> dict[str, int]:
        """The limits for an estimate whose LUTs and flip-flops may be low by `error`."""
        return {name: int(limit / (1 + error * (name in _FITTED))) for name, limit in self.limits.items()}

    @property
    def is_set(self) -> bool:
        return bool(self.limits or self.cycles)

    def __str__(self) -> str:
        limits = ", ".join(f"{limit:,} {name.upper()}" for name, limit in self.limits.items())
        area = f"{self.part} ({limits})" if self.part else limits
        return " and ".join(filter(None, [area, f"{self.cycles:,} cycles" if self.cycles else ""]))


def _read(text: str) -> tuple[str | None, dict[str, int]]:
    part, limits = None, {}
    for item in text.lower().split(","):
        name, equals, number = (word.strip() for word in item.partition("="))
        if not equals and name not in _PARTS:
            raise ValueError(unknown("part", name, _PARTS))
        if equals and name not in RESOURCES:
            raise ValueError(unknown("resource", name, RESOURCES))
        if equals and not re.fullmatch(r"[0-9]{1,12}", number):
            raise ValueError(f"expected a whole number for {name}, got {number!r}")
        if name in limits or (part and not equals):
            raise ValueError(f"{name if equals else 'a part'} is given twice in {text!r}")
        if equals:
            limits[name] = int(number)
        else:
            part = name
    return part, limits
