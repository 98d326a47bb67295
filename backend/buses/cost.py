"""What the logic between a bus and a design's core adds to its area."""

from __future__ import annotations

from collections import Counter
from typing import Any

from amaranth.hdl import Fragment
from amaranth.lib import memory

from ...hardware.area.inventory import Inventory
from ...hardware.storage import RamShape
from ...targets.family import LogicKind
from ..rtl.entity import Entity, Outline


def own_inventory(*entities: Entity) -> Inventory:
    """From the entities' registers and memories, without those of the entities inside them.

    Each bit of a register is taken to have a multiplexer. Yosys finds 0.6 to 1.4 LUTs for each.
    """
    widths, rams = dict[int, int](), Counter[RamShape]()
    pending: list[Any] = [Fragment.get(entity, Outline(entity)) for entity in entities]
    while pending:
        fragment = pending.pop()
        if isinstance(words := fragment.origins[0], memory.Memory):
            rams[RamShape(words.depth, len(words.data[0]), (0,), (1,))] += 1
        for statement in fragment.statements.get("sync", ()):
            widths |= {id(signal): len(signal) for signal in statement._lhs_signals()}
        pending += (inner for inner, *_ in fragment.subfragments)
    bits = sum(widths.values())
    logic = Counter({LogicKind.REGISTER: bits, LogicKind.SELECT: bits})
    return Inventory(logic, Counter(), rams)
