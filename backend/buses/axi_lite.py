"""A design as an AXI4-Lite slave."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from ..design import ScheduledDesign
from ..interface import BUS_BYTES, BUS_WIDTH, Interface, Region
from ..rtl.core import native
from ..rtl.entity import Entity, Heading, source
from ..rtl.logic import members_of, union, update
from .address_map import ACKNOWLEDGE, CONTROL, IRQ_ENABLE, START

_OKAY, _SLVERR = 0b00, 0b10


@dataclass(frozen=True)
class _Access:
    """The transaction under way."""

    writing: Signal
    address: Signal
    data: Signal
    strobes: Signal
    element: Signal  # the whole of what is addressed: as fetched, and then with the written bytes
    fetch: Signal
    store: Signal

    def command(self, bit: int) -> Value:
        """Whether this writes a 1 to that bit of the lowest byte."""
        return self.writing & self.strobes[0] & self.data[bit]

    def part(self, region: Region) -> Any:
        """Which bus word of an element is addressed."""
        return self.address[_log(BUS_BYTES) : _log(region.stride)]

    def index(self, region: Region) -> Any:
        return self.address[_log(region.stride) : _log(region.size)]

    def hits(self, region: Region) -> Value:
        bits = _log(region.size)
        return (self.address[bits:] == region.offset >> bits) & (self.index(region) < region.words)


@dataclass(frozen=True)
class _Target:
    """What lies behind a region."""

    value: Value  # 0 unless selected
    late: Value  # whether `value` is still to come
    refuses: Value


class AxiLite(Entity):
    """A design behind the ports `s_axi_*`, with the interrupt `irq`; `interface` holds the address map.

    It serves one transaction at a time. A write fetches the element, changes the strobed bytes and stores it,
    so bytes and the words of a wide element can be written in any order.
    """

    irq: Signal

    def __init__(
        self,
        design: ScheduledDesign,
        interface: Interface,
        core: Entity | None = None,
        beside: Mapping[str, Signal] | None = None,
        failed: Value | int = 0,
    ) -> None:
        """Another `core` than the design's task may have ports `beside` its native ones, and a status bit."""
        self._core: Any = core or native(design)
        self._regions, self._beside, self._failed = interface.regions, beside or {}, failed
        self._arrays = {port.keys for port in interface.arrays}
        heading = Heading(
            "axi_lite", f"The AXI4-Lite ports of {interface.name}, from {source(design.place)}."
        )
        super().__init__(heading, members_of(interface.wires()))

    def _port(self, name: str) -> Signal:
        return getattr(self, f"s_axi_{name}")

    def _build(self, module: Module) -> None:
        port, regions = self._port, self._regions
        self._add(module, "core", self._core)
        for name, inner in self._beside.items():
            outer, is_output = self.ports_[name], self.signature.members[name].flow is Out
            module.d.comb += outer.eq(inner) if is_output else inner.eq(outer)
        access = _Access(
            writing=Signal(name="writing"),
            address=Signal(len(port("awaddr")), name="address", reset_less=True),
            data=Signal(BUS_WIDTH, name="data", reset_less=True),
            strobes=Signal(BUS_BYTES, name="strobes", reset_less=True),
            element=Signal(max(region.stride for region in regions) * 8, name="element", reset_less=True),
            fetch=Signal(name="fetch"),
            store=Signal(name="store"),
        )
        selected = Signal(len(regions), name="selected")
        module.d.sync += selected.eq(Cat(map(access.hits, regions)))
        targets = self._targets(module, access, selected)
        refused = ~selected.any() | union(selected[at] & target.refuses for at, target in enumerate(targets))
        late = union(target.late for target in targets)
        write = port("awvalid") & port("wvalid") & ~(port("arvalid") & access.writing)  # they take turns
        asked, taken = write | port("arvalid"), Mux(access.writing, port("bready"), port("rready"))

        # The phases of a transaction, one-hot and in order.
        idle, fetch, store = Signal(init=1, name="idle"), access.fetch, access.store
        accept, check, waiting, merge, respond = (
            Signal(name=name) for name in ("accept", "check", "waiting", "merge", "respond")
        )
        module.d.sync += [
            idle.eq((idle & ~asked) | (respond & taken)),
            accept.eq(idle & asked),
            check.eq(accept),
            fetch.eq(check & ~refused),
            waiting.eq(fetch | (waiting & late)),
            merge.eq(waiting & ~late),
            store.eq(merge & access.writing),
            respond.eq((check & refused) | (merge & ~access.writing) | store | (respond & ~taken)),
        ]
        address = Mux(write, port("awaddr"), port("araddr"))
        update(module, idle & asked, (access.writing, write), (access.address, address))
        update(module, idle, (access.data, port("wdata")), (access.strobes, port("wstrb")))
        update(module, check, *((port(name), Mux(refused, _SLVERR, _OKAY)) for name in ("bresp", "rresp")))
        fetched = Signal(len(access.element), name="fetched")
        module.d.comb += fetched.eq(union(target.value for target in targets))
        self._merge(module, access, selected, fetched, waiting, merge)
        module.d.comb += [
            *(port(name).eq(accept & access.writing) for name in ("awready", "wready")),
            port("arready").eq(accept & ~access.writing),
            port("bvalid").eq(respond & access.writing),
            port("rvalid").eq(respond & ~access.writing),
        ]

    def _merge(
        self, module: Module, access: _Access, selected: Signal, fetched: Value, waiting: Value, merge: Value
    ) -> None:
        """Hold the fetched element; then take the addressed word out of it, and put the strobed bytes in."""
        words = len(access.element) // BUS_WIDTH
        parts = (Mux(selected[at], access.part(region), 0) for at, region in enumerate(self._regions))
        part = Signal(words, name="part")  # one-hot
        module.d.sync += part.eq(1 << union(parts))
        for at in range(words * BUS_BYTES):
            word, byte = divmod(at, BUS_BYTES)
            value = Mux(waiting, fetched.word_select(at, 8), access.data.word_select(byte, 8))
            strobed = merge & part[word] & access.strobes[byte]
            update(module, waiting | strobed, (access.element.word_select(at, 8), value))
        choices = (Mux(part[at], access.element.word_select(at, BUS_WIDTH), 0) for at in range(words))
        update(module, merge, (self._port("rdata"), union(choices)))

    def _targets(self, module: Module, access: _Access, selected: Signal) -> list[_Target]:
        core, enabled = self._core, Signal(name="irq_enable")
        finished = Signal(name="finished")
        module.d.sync += self.irq.eq(finished & enabled)
        targets = []
        for at, region in enumerate(self._regions):
            here, store = selected[at], selected[at] & access.store
            if region == CONTROL:
                start, acknowledge = (store & access.command(bit) for bit in (START, ACKNOWLEDGE))
                module.d.comb += core.start.eq(start)
                module.d.sync += finished.eq(core.done | (finished & ~start & ~acknowledge))
                status = Mux(here, Cat(core.busy, finished | core.done, self._failed), 0)
                targets.append(_Target(status, Const(0), core.busy & access.command(START)))
            elif region.keys in self._arrays:
                targets.append(self._array(module, access, region, here))
            else:
                register = enabled if region == IRQ_ENABLE else getattr(core, region.name)
                if region.writable:
                    update(module, store, (register, access.element))
                refuses = Const(0) if region.writable else access.writing
                targets.append(_Target(Mux(here, register, 0), Const(0), refuses))
        return targets

    def _array(self, module: Module, access: _Access, region: Region, here: Any) -> _Target:
        def host(part: str) -> Signal:
            return getattr(self._core, f"{region.name}_{part}")

        module.d.comb += [
            host("en").eq(here & (access.fetch | access.store)),
            host("we").eq(access.store),
            host("addr").eq(access.index(region)),
            host("wdata").eq(access.element),
        ]
        return _Target(host("rdata"), here & ~host("rvalid"), self._core.busy)


def _log(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1
