"""A design's area: its pipelines, the units, banks and registers they share, and the multiplexers between."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from operator import or_

from ...hardware.area.bits import LiveBits, own
from ...hardware.area.inventory import Inventory, inside
from ...hardware.area.logic import Product, Tally, products, tally
from ...hardware.graph import Kind, Node, Unit
from ...hardware.scheduling.problem import USERS, Tap
from ...hardware.storage import Register
from ...targets.family import LogicKind
from ..design import ScheduledDesign
from ..rtl.parts import rams_of


def inventory(design: ScheduledDesign) -> Inventory:
    owners = [*design.pipelines, *design.hosts]
    logic: Tally = Counter({LogicKind.CONTROL: len(owners)})
    multiplied: Counter[Product] = Counter()
    users: dict[tuple[Hashable, int], list[tuple[LiveBits, Node]]] = {}
    for owner in owners:
        bits = LiveBits(owner.schedule)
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
            within, found = inside(
                shared, design.fabric, tuple(masks), tuple(map(feeds.index, feeds)), wanted
            )
            logic.update(within)
            multiplied.update(found)
    logic[LogicKind.SHARING] += sum(multiplexers.values())
    registers = {shared for shared, _ in users if isinstance(shared, Register)} | {*design.scalars.values()}
    logic[LogicKind.REGISTER] += sum(register.span.width for register in registers)
    return Inventory(logic, multiplied, Counter(rams_of(owners).values()))


def _selected(shared: Hashable) -> Sequence[int]:
    """The operands that go through a multiplexer: all but the enables."""
    if isinstance(shared, Unit):
        return range(len(shared.spans))
    return [1] if isinstance(shared, Register) else [0, 1]


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
