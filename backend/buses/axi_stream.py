"""A design whose arrays and streams come and go over AXI4-Stream."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO

from ...hardware.names import Names
from ..design import ScheduledDesign
from ..interface import STREAM_PARTS, Interface, StreamPort, Wire
from ..rtl.core import Core
from ..rtl.entity import Entity, Heading, source
from ..rtl.logic import members_of, update
from .beats import Pack, Slice, Stage, Unpack, beat_of
from .framing import AddToken, Count, DropToken, Mark, Mend


def streamed(design: ScheduledDesign, framing: str, beats: Mapping[str, int]) -> Interface:
    """A port for each stream of the core. `beats` has the elements in a beat, by the name of the array."""
    core, names = design.interface, Names()
    for scalar in core.scalars + core.results:
        names.take(scalar.name)
    streams = []
    for each in design.streams:
        wanted = f"{'m' if each.output else 's'}_axis_{each.name}"
        prefix, beat = names.take(wanted, (f"_{part}" for part in STREAM_PARTS)), beats.get(each.name, 1)
        port = StreamPort(each.name, each.keys, each.shape, each.width, prefix, each.output, framing, beat)
        if not each.counted:  # a beat that is not full goes out only at the end of a packet
            is_plain = framing == "none" and each.output and beat == 1
            port = replace(
                port, width=each.width - 1, framing="none" if is_plain else "packet", counted=False
            )
        streams.append(port)
    return replace(core, arrays=(), streams=tuple(streams), ready=names.take("ready"))


def latency(interface: Interface) -> int:
    """The cycles that the ports add to a run: two registers in and one out, and one more for wide beats."""
    return 3 + len({port.output for port in interface.streams if port.beat > 1})


class AxiStream(Entity):
    """Each run takes a frame from every input stream and sends one on every output stream.

    A run is taken at an edge at which `start` and the port `interface.ready` are high. `done` rises after its
    last beat. The `probes` are outputs of the core that are handed on.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(self, design: ScheduledDesign, interface: Interface, probes: Sequence[Wire] = ()) -> None:
        self._core, self._interface, self._probes = Core(design, probes=bool(probes)), interface, probes
        self._streams = dict(zip(interface.streams, design.streams, strict=True))
        self._most = 1 + (design.timing.runs if design.timing else 1)  # runs inside, with one that is leaving
        heading = Heading(
            "axi_stream", f"The AXI4-Stream ports of {interface.name}, from {source(design.place)}."
        )
        super().__init__(heading, members_of([*interface.wires(), *probes]))

    def _build(self, module: Module) -> None:
        own, core, interface = self.ports_, self._add(module, "core", self._core), self._interface
        module.d.comb += [core[port.name].eq(own[port.name]) for port in interface.scalars]
        module.d.comb += [own[wire.name].eq(core[wire.name]) for wire in self._probes]
        sent = []
        for port, stream in self._streams.items():
            inner = [core[f"{stream.port}_{part}"] for part in ("payload", "valid", "ready")]
            if port.output:
                sent.append(self._send(module, port, *inner))
            else:
                self._receive(module, port, *inner)
        self._runs(module, sent)

    def _runs(self, module: Module, sent: Sequence[Value]) -> None:
        """A run ends once the core has finished it and each output has `sent` its frame."""
        own, core = self.ports_, self._core.ports_
        ends, takes, full = Signal(name="ends"), Signal(name="takes"), Signal(name="full")
        inside = Signal(range(self._most + 1), name="runs_inside")
        module.d.comb += [
            own[self._interface.ready].eq(self._core.ready_ & ~full),
            core["start"].eq(self.start & ~full),
            takes.eq(core["start"] & self._core.ready_),
        ]
        module.d.sync += [
            inside.eq(inside + takes - ends),
            full.eq(~ends & (full | (takes & (inside == self._most - 1)))),
            self.busy.eq(takes | (self.busy & ~(ends & (inside == 1)))),
            self.done.eq(ends),
        ]
        results = Cat(core[port.name] for port in self._interface.results)
        parts = [core["done"]]
        if sent:
            parts = [self._ahead(module, part, ends, at) for at, part in enumerate([*parts, *sent])]
        if sent and len(results):
            queue = module.submodules.results = SyncFIFO(width=len(results), depth=self._most)
            module.d.comb += [queue.w_data.eq(results), queue.w_en.eq(core["done"]), queue.r_en.eq(ends)]
            results = queue.r_data
        module.d.comb += ends.eq(Cat(parts).all())
        low = 0
        for port in self._interface.results:
            update(module, ends, (own[port.name], results[low : (low := low + port.width)]))

    def _ahead(self, module: Module, finishes: Value, ends: Value, at: int) -> Value:
        """Whether one part of the design has finished a run that has not ended yet."""
        count = Signal(range(self._most + 1), name=f"runs_ahead{at}")
        module.d.sync += count.eq(count + finishes - ends)
        return count.any()

    def _pins(self, port: StreamPort) -> dict[str, Signal]:
        return {pin.name: self.ports_[pin.under(port.prefix).name] for pin in port.pins()}

    def _receive(self, module: Module, port: StreamPort, payload: Value, valid: Value, ready: Value) -> None:
        pins, size = self._pins(port), port.lane // 8
        framer = (Count if port.framing == "none" else Mend)(port) if port.counted else AddToken(port)
        stages: dict[str, Stage] = {"beat": Slice(beat_of(port.width, port.beat))}
        if port.beat > 1:
            stages["unpack"] = Unpack(port.width, port.beat)
        stages |= {"frame": framer, "element": Slice(len(payload))}
        i, o = _chain(module, port, stages)
        module.d.comb += [
            i.payload.data.eq(Cat(pins["tdata"][at * port.lane :][: port.width] for at in range(port.beat))),
            i.payload.keep.eq(pins["tkeep"][::size] if "tkeep" in pins else 1),
            i.payload.last.eq(pins["tlast"]),
            i.payload.first.eq(pins.get("tuser", 0)),
            i.valid.eq(pins["tvalid"]),
            pins["tready"].eq(i.ready),
            payload.eq(o.payload),
            valid.eq(o.valid),
            o.ready.eq(ready),
        ]
        if isinstance(framer, Mend):
            module.d.comb += [pins["short"].eq(framer.short), pins["long"].eq(framer.long)]

    def _send(self, module: Module, port: StreamPort, payload: Value, valid: Value, ready: Value) -> Value:
        """Gives a bit that is high as the last of each run's beats leaves."""
        pins = self._pins(port)
        stages: dict[str, Stage] = {"frame": Mark(port) if port.counted else DropToken(port)}
        if port.beat > 1:
            stages["pack"] = Pack(port.width, port.beat)
        i, o = _chain(module, port, stages | {"beat": Slice(beat_of(port.width, port.beat))})
        beat = o.payload
        is_real = 1 if port.counted else beat.keep[0]
        module.d.comb += [i.payload.eq(payload), i.valid.eq(valid), ready.eq(i.ready)]
        module.d.comb += [pins["tvalid"].eq(o.valid & is_real), o.ready.eq(pins["tready"] | (is_real == 0))]
        for at in range(port.beat):
            element = beat.data[at * port.width :][: port.width]
            module.d.comb += pins["tdata"][at * port.lane :][: port.lane].eq(element)
        keep = Cat(bit.replicate(port.lane // 8) for bit in beat.keep)
        marks = {"tlast": beat.last, "tuser": beat.first, "tkeep": keep}
        module.d.comb += [pins[name].eq(value) for name, value in marks.items() if name in pins]
        return o.valid & o.ready & beat.closes


def _chain(module: Module, port: StreamPort, stages: Mapping[str, Stage]) -> tuple[Any, Any]:
    """Join the stages in order, and give the two ends."""
    for name, stage in stages.items():
        module.submodules[f"{port.prefix}_{name}"] = stage
    for before, after in pairwise(stages.values()):
        wiring.connect(module, before.o, after.i)
    return next(iter(stages.values())).i, next(reversed(list(stages.values()))).o
