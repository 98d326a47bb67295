"""What hardware is made of, and the area that this comes to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ...targets.family import Area, Fabric, Family, LogicKind
from ..graph import Unit
from ..scheduling.schedule import schedule_unit
from ..storage import RamShape
from .bits import LiveBits
from .logic import Product, Tally, products, tally
from .memories import mapped


@dataclass(frozen=True)
class Inventory:
    logic: Tally
    products: Counter[Product]
    rams: Counter[RamShape]

    def area(self, family: Family) -> Area:
        logic, fixed = self.priced(family)
        lut, ff = (sum(family.prices[kind][at] * n for kind, n in logic.items()) for at in (0, 1))
        return Area(fixed.lut + max(round(lut), 0), max(round(ff), 0), fixed.dsp, fixed.bram)

    def priced(self, family: Family) -> tuple[Tally, Area]:
        """All the logic that has a fitted price in `family`, and the area that is known exactly."""
        logic, luts, dsps, blocks = self.logic.copy(), 0, 0, 0
        for ram, count in self.rams.items():
            for memory in mapped(ram, family.rams):
                logic.update({kind: n * count for kind, n in memory.logic.items()})
                luts, blocks = luts + memory.luts * count, blocks + memory.blocks * count
        for (wide, narrow, result), count in self.products.items():
            if narrow > 1 and result >= family.least_product:
                dsps += count * -(-wide // family.dsp[0]) * -(-narrow // family.dsp[1])
            else:
                logic[LogicKind.ADDER] += count * wide * narrow
        return logic, Area(luts, 0, dsps, blocks)


@lru_cache(maxsize=256)
def inside(
    unit: Unit, fabric: Fabric, given: Sequence[int], same: Sequence[int], wanted: int
) -> tuple[Tally, list[Product]]:
    """A unit's logic and products. See `LiveBits` for `given` and `wanted`, and `products` for `same`."""
    bits = LiveBits(schedule_unit(unit, fabric), dict(zip(unit.inputs, given, strict=True)), wanted)
    return tally(bits), products(bits, dict(zip(unit.inputs, same, strict=True)))
