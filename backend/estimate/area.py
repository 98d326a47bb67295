"""A design's area: its pipelines, the units, banks and registers they share, and the multiplexers between."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

from ...hardware.graph import Kind, Node, Unit
from ...hardware.scheduling.problem import USERS, Tap
from ...hardware.scheduling.schedule import schedule_unit
from ...hardware.storage import Register
from ..design import Design
from ..interface import Ram
from ..rtl.parts import rams_of
from .bits import Bits, own
from .families import Family
from .logic import Piece, Tally, products, tally
from .memories import mapped

Product = tuple[int, int, int]


@dataclass(frozen=True)
class Area:
    lut: int
    ff: int
    dsp: int
    bram: int  # in blocks of 18 Kb


@dataclass(frozen=True)
class Inventory:
    """What a design is made of, whatever the family."""

    logic: Tally
    products: Counter[Product]
    rams: Counter[Ram]

    def area(self, family: Family) -> Area:
        logic, fixed = self.priced(family)
        lut, ff = (sum(prices[piece] * n for piece, n in logic.items()) for prices in (family.lut, family.ff))
        return Area(fixed.lut + max(round(lut), 0), max(round(ff), 0), fixed.dsp, fixed.bram)

    def priced(self, family: Family) -> tuple[Tally, Area]:
        """All the logic that has a fitted price in `family`, and the area that is known exactly."""
        logic, luts, dsps, blocks = self.logic.copy(), 0, 0, 0
        for ram, count in self.rams.items():
            for memory in mapped(ram, family.memories, family.rom_cost):
                logic.update({piece: n * count for piece, n in memory.logic.items()})
                luts, blocks = luts + memory.luts * count, blocks + memory.blocks * count
        for (wide, narrow, result), count in self.products.items():
            if narrow > 1 and result >= family.least_product:
                dsps += count * -(-wide // family.dsp[0]) * -(-narrow // family.dsp[1])
            else:
                logic[Piece.ADDER] += count * wide * narrow
        return logic, Area(luts, 0, dsps, blocks)


def inventory(design: Design) -> Inventory:
    owners = [*design.pipelines, *design.hosts]
    logic: Tally = Counter({Piece.CONTROL: len(owners)})
    multiplied: Counter[Product] = Counter()
    users: dict[tuple[Hashable, int], list[tuple[Bits, Node]]] = {}
    for owner in owners:
        bits = Bits(owner.schedule)
        logic.update(tally(bits))
        multiplied.update(products(bits))
        for node in owner.schedule.nodes:
            if node.kind in (*USERS, Kind.WRITE):
                users.setdefault((node.parameter, owner.schedule.slots.get(node, 0)), []).append((bits, node))

    multiplexers: dict[tuple[Tap, ...], int] = {}  # Banks that get the same address share its multiplexer.
    for (shared, _), uses in users.items():
        masks, feeds = [], []
        for at in _selected(shared):
            sources = {bits.taps[node][at]: bits for bits, node in uses if at < len(node.operands)}
            masks.append(_union(bits.possible[tap.source] for tap, bits in sources.items()))
            widths = [own(tap.source, bits.possible[tap.source]).bit_count() for tap, bits in sources.items()]
            feeds.append(tuple(sources))
            multiplexers[feeds[-1]] = sum(widths) - max(widths, default=0)
        if isinstance(shared, Unit):
            wanted = _union(bits.live(node) for bits, node in uses)
            inside, found = _unit(shared, design.period, tuple(masks), tuple(map(feeds.index, feeds)), wanted)
            logic.update(inside)
            multiplied.update(found)
    logic[Piece.SHARING] += sum(multiplexers.values())
    registers = {shared for shared, _ in users if isinstance(shared, Register)} | {*design.scalars.values()}
    logic[Piece.REGISTER] += sum(register.span.width for register in registers)
    return Inventory(logic, multiplied, Counter(rams_of(owners).values()))


def _selected(shared: Hashable) -> Sequence[int]:
    """The operands that go through a multiplexer: all but the enables."""
    if isinstance(shared, Unit):
        return range(len(shared.spans))
    return [1] if isinstance(shared, Register) else [0, 1]


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


@lru_cache(maxsize=256)
def _unit(
    unit: Unit, period: float, given: Sequence[int], same: Sequence[int], wanted: int
) -> tuple[Tally, list[Product]]:
    bits = Bits(schedule_unit(unit, period), dict(zip(unit.inputs, given, strict=True)), wanted)
    return tally(bits), products(bits, dict(zip(unit.inputs, same, strict=True)))
