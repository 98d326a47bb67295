"""A design's area: its pipelines, the units, banks and registers they share, and the multiplexers between."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ...hardware.area.bits import LiveBits, own
from ...hardware.area.inventory import Inventory, inside
from ...hardware.area.logic import products, tally
from ...hardware.channels import OUTLET
from ...hardware.graph import Kind, Node, Unit
from ...hardware.scheduling.problem import USERS, Tap
from ...hardware.storage import Bank, RamShape, Register
from ...targets.family import LogicKind
from ..design import HostLogic, Pipeline, ScheduledDesign
from ..rtl.parts import rams_of


class Part(NamedTuple):
    """A share of a design. A unit or an array has the multiplexers between its users."""

    kind: str  # "loop", "array", "unit", "channel", or "control" for all the rest
    name: str


_CONTROL = Part("control", "")


def inventory(design: ScheduledDesign) -> Inventory:
    return total(inventories(design).values())


def total(parts: Iterable[Inventory]) -> Inventory:
    whole = _nothing()
    for part in parts:
        whole.logic.update(part.logic)
        whole.products.update(part.products)
        whole.rams.update(part.rams)
    return whole


def _nothing() -> Inventory:
    return Inventory(Counter(), Counter(), Counter())


def _part(owner: Hashable) -> Part:
    if isinstance(owner, Pipeline) and owner.loops:
        return Part("loop", owner.name)
    if isinstance(owner, HostLogic | Bank):
        return Part("array", owner.array if isinstance(owner, Bank) else owner.array.name)
    return Part("unit", owner.name) if isinstance(owner, Unit) else _CONTROL


def inventories(design: ScheduledDesign) -> dict[Part, Inventory]:
    shares = [
        *(pair for task in design.tasks or [design] for pair in _within(task).items()),
        *_between(design),
    ]
    grouped: dict[Part, list[Inventory]] = {}
    for part, share in shares:
        grouped.setdefault(part, []).append(share)
    return {part: total(own) for part, own in grouped.items()}


def _within(design: ScheduledDesign) -> dict[Part, Inventory]:
    owners, parts = [*design.pipelines, *design.hosts], defaultdict[Part, Inventory](_nothing)
    users: dict[tuple[Hashable, int], list[tuple[LiveBits, Node]]] = {}
    for owner in owners:
        bits, part = LiveBits(owner.schedule), parts[_part(owner)]
        part.logic.update(tally(bits))
        part.logic[LogicKind.CONTROL] += 1
        part.products.update(products(bits))
        for node in owner.schedule.nodes:
            if node.kind in (*USERS, Kind.WRITE):
                users.setdefault((node.parameter, owner.schedule.slots.get(node, 0)), []).append((bits, node))

    # Banks that get the same address share its multiplexer.
    multiplexers: dict[tuple[Tap, ...], tuple[Inventory, int]] = {}
    for (shared, _), uses in users.items():
        masks, feeds, part = [], [], parts[_part(shared)]
        for at in _selected(shared):
            given = [(bits, node) for bits, node in uses if at < len(node.operands)]
            if isinstance(shared, Unit):
                given = {bits.schedule.signals(node)[at]: (bits, node) for bits, node in given}.values()
            sources = {bits.taps[node][at]: bits for bits, node in given}
            masks.append(_union(bits.possible[tap.source] for tap, bits in sources.items()))
            widths = [own(tap.source, bits.possible[tap.source]).bit_count() for tap, bits in sources.items()]
            feeds.append(tuple(sources))
            multiplexers[feeds[-1]] = part, sum(widths) - max(widths, default=0)
        if isinstance(shared, Unit):
            wanted = _union(bits.live(node) for bits, node in uses)
            within, found = inside(
                shared, design.fabric, tuple(masks), tuple(map(feeds.index, feeds)), wanted
            )
            part.logic.update(within)
            part.products.update(found)
    for part, inputs in multiplexers.values():
        part.logic[LogicKind.SHARING] += inputs
    registers = {shared for shared, _ in users if isinstance(shared, Register)} | {*design.scalars.values()}
    parts[_CONTROL].logic[LogicKind.REGISTER] += sum(register.span.width for register in registers)
    for bank, ram in rams_of(owners).items():
        parts[_part(bank)].rams[ram] += 1
    return dict(parts)


def _between(design: ScheduledDesign) -> Iterator[tuple[Part, Inventory]]:
    """The channels, and the queues of each task's runs."""
    rams, runs = rams_of(design.pipelines), design.timing.runs if design.timing else 1
    for link in design.channels:
        yield (
            (part := Part("channel", link.name)),
            _counter(link.depth, count=len(link.channels) * bool(link.banks)),
        )
        yield from ((part, _fifo(depth, link.width)) for depth in link.pieces)
        for bank in (bank for bank in link.banks if bank in rams):
            shape = RamShape(bank.depth, bank.width, (0,), (1,), kind=bank.kind)
            yield part, Inventory(Counter(), Counter(), Counter({shape: max(len(rams[bank].reading), 1)}))
    for stream in design.streams:
        yield (
            Part("channel", stream.port),
            _fifo(OUTLET, stream.width) if stream.output else _counter(1, stream.width),
        )
    for ports in (x for task in design.tasks for x in (task.interface.scalars, task.interface.results)):
        yield _CONTROL, _fifo(runs, sum(port.width for port in ports)) if ports else _counter(runs)


def _counter(most: int, width: int = 0, count: int = 1) -> Inventory:
    """So many that go up and down, with the logic at their ends, and a register of `width` bits."""
    bits = most.bit_length() * count
    logic = {LogicKind.ADDER: bits, LogicKind.EQUALITY: bits, LogicKind.GATE: 8 * count}
    return Inventory(Counter(logic | {LogicKind.REGISTER: bits + 2 * count + width}), Counter(), Counter())


def _fifo(depth: int, width: int) -> Inventory:
    part, bits = _counter(depth, width), 2 * (depth - 1).bit_length()
    part.logic.update({LogicKind.INCREMENT: bits, LogicKind.REGISTER: bits})
    part.rams[RamShape(depth, width, (0,), (1,))] += 1
    return part


def _selected(shared: Hashable) -> Sequence[int]:
    """The operands that go through a multiplexer: all but the enables."""
    if isinstance(shared, Unit):
        return range(len(shared.spans))
    return [1] if isinstance(shared, Register) else [0, 1]


def _union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
