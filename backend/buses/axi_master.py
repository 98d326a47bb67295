"""A design whose arrays stay in memory, which it reaches as an AXI4 master."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOperatorIssue=false

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import Any

from amaranth.hdl import Module, Signal, Value
from amaranth.lib import wiring

from ...hardware.channels import Channel
from ...hardware.names import Names
from ..design import ScheduledDesign, Stream
from ..estimate.cycles import Cycles
from ..interface import ADDRESS_BITS, LATENCY, ExternalPort, Interface, ScalarPort, Wire, master_pins
from ..rtl.core import Core
from ..rtl.entity import Entity, Heading, source
from ..rtl.logic import members_of, union, update
from .address_map import CONTROL, IRQ_ENABLE, mapped
from .axi_channels import share_reads, share_writes
from .axi_lite import AxiLite
from .beats import Pack, Slice, Stage, Unpack
from .bursts import Reader, Words, Writer

_TO_CORE, _FROM_CORE, _HANDSHAKE = 7, 4, 3  # the cycles that the engines and the control add


def mastered(design: ScheduledDesign, bus_bits: int) -> Interface:
    """Each array of the core's streams is in memory, with a register for its address."""
    core, streams = replace(design.interface, arrays=()), [x for x in design.streams if not x.asks]
    names = Names([CONTROL.name, IRQ_ENABLE.name, *(wire.name for wire in core.wires())])
    externals = []
    for keys, each in {stream.keys: stream for stream in streams}.items():
        ways = {stream.output for stream in streams if stream.keys == keys}
        register = names.take(f"{each.name}_address")
        externals.append(
            ExternalPort(
                each.name,
                keys,
                each.shape,
                each.width,
                register,
                False in ways,
                True in ways,
                not each.partner,
            )
        )
    regions = mapped(_with_addresses(replace(core, externals=tuple(externals)))).regions
    return replace(core, regions=regions, externals=tuple(externals), bus_bits=bus_bits)


def _with_addresses(interface: Interface) -> Interface:
    """The plain ports behind the registers."""
    addresses = (ScalarPort(port.register, port.register, ADDRESS_BITS) for port in interface.externals)
    return Interface(interface.name, (*interface.scalars, *addresses), interface.results, ())


def wrappers(design: ScheduledDesign, interface: Interface) -> tuple[Entity, Entity]:
    """The top module, and the one between that and the core."""
    mover = Mover(design, interface)
    return AxiLite(design, interface, mover, mover.bus_, mover.failed_), mover


def top(design: ScheduledDesign, interface: Interface) -> Entity:
    return wrappers(design, interface)[0]


def timed(core: Cycles, interface: Interface) -> Cycles:
    """With a memory of the usual latency. A run lasts as long as the slower of the core and the bus needs."""
    beats = [
        sum(
            -(-8 * x.bytes // interface.bus_bits) if x.is_swept else 1
            for x in interface.externals
            if getattr(x, way)
        )
        for way in ("reads", "writes")
    ]
    ends = (LATENCY + _TO_CORE) * bool(beats[0]) + (LATENCY + _FROM_CORE + min(beats[1], 16)) * bool(beats[1])
    return replace(core, total=max(core.total, *beats) + ends + _HANDSHAKE, period=None)


class Mover(Entity):
    """The core and an engine for each of its streams, with native control, and addresses as scalars.

    `done` rises once the last write is answered. `failed_` is high from an error until the next start.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(self, design: ScheduledDesign, interface: Interface) -> None:
        self._core, self._streams, self._interface = Core(design), design.streams, interface
        plain = list(_with_addresses(interface).wires())
        names = Names(wire.name for wire in plain)
        inner = {
            pin.name: pin._replace(name=names.take(f"m_axi_{pin.name}"))
            for pin in master_pins(interface.bus_bits)
        }
        failed = Wire(names.take("failed"), 1, True)
        heading = Heading("axi_master", f"The AXI4 master of {interface.name}, from {source(design.place)}.")
        super().__init__(heading, members_of([*plain, *inner.values(), failed]))
        self._pins = {name: self.ports_[wire.name] for name, wire in inner.items()}
        self.bus_ = {f"m_axi_{name}": signal for name, signal in self._pins.items()}
        self.failed_ = self.ports_[failed.name]

    def _build(self, module: Module) -> None:
        own, core = self.ports_, self._add(module, "core", self._core)
        accepted, starting, computing = (Signal(name=name) for name in ("accepted", "starting", "computing"))
        engines = {x: self._engine(module, x, accepted) for x in self._streams if not x.asks}
        wholes = {(x.keys, x.output): engine for x, engine in engines.items() if not x.partner}
        for port in self._interface.externals:
            if (port.keys, False) in wholes and (port.keys, True) in wholes:
                _read_first(module, port, wholes[port.keys, False], wholes[port.keys, True])
        readers, writers = ([engines[x] for x in engines if x.output == output] for output in (False, True))
        read_fails = share_reads(module, self._pins, readers)
        writing, write_fails = share_writes(module, self._pins, writers, self.failed_)
        writing |= union(core[f"{x.port}_valid"] for x in self._streams if x.asks)
        ends = self.busy & ~computing & ~writing
        module.d.comb += [accepted.eq(self.start & ~self.busy), core["start"].eq(accepted | starting)]
        module.d.comb += [core[port.name].eq(own[port.name]) for port in self._interface.scalars]
        update(module, core["done"], *((own[port.name], core[port.name]) for port in self._interface.results))
        module.d.sync += [
            starting.eq(core["start"] & ~self._core.ready_),
            computing.eq(accepted | (computing & ~core["done"])),
            self.busy.eq(accepted | (self.busy & ~ends)),
            self.done.eq(ends),
            self.failed_.eq((self.failed_ & ~accepted) | read_fails | write_fails),
        ]

    def _ends(self, channel: Channel) -> list[Signal]:
        return [self._core.ports_[f"{channel.name}_{part}"] for part in ("payload", "valid", "ready")]

    def _ask(self, module: Module, places: Channel, requests: Any, base: Value, parts: int) -> None:
        """Hands on the core's requests, with addresses in place of positions."""
        payload, valid, ready = self._ends(places)
        first, count = (
            payload.word_select(at, places.width // 2).shift_left(parts.bit_length() - 1) for at in (0, 1)
        )
        out = module.submodules[places.name] = Slice(requests.payload.shape())
        module.d.comb += [out.i.payload.address.eq(base + first), out.i.payload.count.eq(count)]
        module.d.comb += [out.i.valid.eq(valid), ready.eq(out.i.ready)]
        wiring.connect(module, out.o, requests)

    def _engine(self, module: Module, stream: Stream, begin: Value) -> Any:
        """One that is joined to a stream of the core. If that asks for nothing, it moves the whole array."""
        [port] = (port for port in self._interface.externals if port.keys == stream.keys)
        bus, name, kind = self._interface.bus_bits // 8, stream.port, Writer if stream.output else Reader
        shape, (payload, valid, ready) = Words(min(port.size, bus), bus), self._ends(stream.channel)
        parts = port.size // shape.size
        engine = module.submodules[name] = kind(shape, port.words * parts)
        base, requests = self.ports_[port.register][ADDRESS_BITS - shape.address_bits :], engine.requests
        if stream.partner:
            update(module, begin, (held := Signal(len(base), name=f"{name}_base", reset_less=True), base))
            self._ask(module, stream.partner, requests, held, parts)
        else:
            module.d.sync += requests.valid.eq(begin)
            module.d.comb += [
                requests.payload.address.eq(base),
                requests.payload.count.eq(port.words * parts),
            ]
        element = module.submodules[f"{name}_element"] = Slice(port.width)
        inner, outer = (element.i, element.o) if kind is Writer else (element.o, element.i)
        if kind is Writer:
            module.d.comb += [inner.payload.eq(payload), inner.valid.eq(valid), ready.eq(inner.ready)]
        else:
            module.d.comb += [payload.eq(inner.payload), valid.eq(inner.valid), inner.ready.eq(ready)]
        gear = (Unpack if kind is Writer else Pack)(8 * shape.size, parts) if parts > 1 else None
        _join(
            module,
            f"{name}_parts",
            *((outer, engine.words) if kind is Writer else (engine.words, outer)),
            gear,
        )
        return engine


def _join(module: Module, name: str, given: Any, taken: Any, gear: Stage | None) -> None:
    """Join two streams of plain words, through any `gear` that splits or joins them."""
    hops = [(given, given.payload), (taken, taken.payload)]
    if gear:
        module.submodules[name] = gear
        module.d.comb += gear.i.payload.keep.eq(-1)
        hops[1:1] = [(gear.i, gear.i.payload.data), (gear.o, gear.o.payload.data)]
    for (before, word), (after, place) in list(pairwise(hops))[::2]:
        module.d.comb += [place.eq(word), after.valid.eq(before.valid), before.ready.eq(after.ready)]


def _read_first(module: Module, port: ExternalPort, reader: Reader, writer: Writer) -> None:
    """No beat of an array is overwritten before it is read, however far the writing task is ahead."""
    ahead = Signal(range(-1, port.bytes // reader.shape.bus + 3), init=-1, name=f"{port.name}_ahead")
    module.d.sync += ahead.eq(ahead + reader.arrives - writer.fills)
    module.d.comb += writer.allowed.eq(~ahead[-1])
