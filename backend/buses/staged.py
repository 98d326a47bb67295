"""A core that loads its arrays from streams, runs, and then sends them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib.fifo import SyncFIFO

from ..design import ScheduledDesign
from ..interface import Elements, Wire
from ..rtl.entity import Entity, Heading
from ..rtl.logic import members_of, union, update
from ..rtl.parts import rams_of
from ..rtl.task import Task


@dataclass(frozen=True)
class Stream(Elements):
    output: bool
    port: str
    counted: bool = True


def streams_of(design: ScheduledDesign) -> list[Stream]:
    """Every argument comes in. What the kernel writes or returns goes out."""
    rams, streams = rams_of(design.pipelines), []
    for host in design.hosts:
        port = host.port
        written = any(bank in rams and rams[bank].writing for bank in host.array.banks)
        for side, wanted in (("in", port.is_argument), ("out", written or port.is_result)):
            if wanted and port.words:
                name = f"{port.name}_{side}"
                streams.append(Stream(port.name, port.keys, port.shape, port.width, side == "out", name))
    return streams


@dataclass(frozen=True)
class _Mover:
    """The logic between a stream and a host port."""

    port: Stream
    active: Value  # high until the packet is over
    enable: Value
    address: Value  # 0 from the second cycle after its last access


class Staged(Entity):
    """After `start`, takes an array from each input stream, runs the design, sends each output, and raises
    `done`. Scalars and results are plain ports, as in the design."""

    start: Signal
    busy: Signal
    done: Signal
    ready: Signal

    def __init__(self, design: ScheduledDesign) -> None:
        self._core, self._interface, self._streams = Task(design), design.interface, streams_of(design)
        self._latencies = {port.name: port.latency for port in design.interface.arrays}
        wires = [*replace(design.interface, arrays=()).wires(), Wire("ready", 1, True)]
        for x in self._streams:
            parts = (
                Wire("payload", x.width, x.output),
                Wire("valid", 1, x.output),
                Wire("ready", 1, not x.output),
            )
            wires += (part.under(x.port) for part in parts)
        super().__init__(Heading("staged", "Loads, runs and sends."), members_of(wires))

    def _build(self, module: Module) -> None:
        core, interface = self._core, self._interface
        self._add(module, "core", core)
        update(
            module, ~self.busy, *((getattr(core, p.name), getattr(self, p.name)) for p in interface.scalars)
        )
        module.d.comb += [getattr(self, port.name).eq(getattr(core, port.name)) for port in interface.results]

        module.d.comb += self.ready.eq(~self.busy)
        accepted = self.start & ~self.busy
        loading, sending = Signal(name="loading"), Signal(name="sending")
        inputs = [self._receive(module, port, accepted) for port in self._streams if not port.output]
        outputs = [self._send(module, port, core.done) for port in self._streams if port.output]
        for name in self._latencies:
            movers = [mover for mover in inputs + outputs if mover.port.name == name]
            module.d.comb += [
                getattr(core, f"{name}_en").eq(union(mover.enable for mover in movers)),
                getattr(core, f"{name}_addr").eq(union(mover.address for mover in movers)),
            ]
        loaded = loading & ~union(mover.active for mover in inputs)
        sent = sending & ~union(mover.active for mover in outputs)
        module.d.sync += [
            loading.eq(accepted | (loading & ~loaded)),
            core.start.eq(loaded),
            sending.eq(core.done | (sending & ~sent)),
            self.busy.eq(accepted | (self.busy & ~sent)),
            self.done.eq(sent),
        ]

    def _signals(self, port: Stream) -> list[Signal]:
        return [self.ports_[f"{port.port}_{part}"] for part in ("payload", "valid", "ready")]

    def _host(self, port: Stream, *parts: str) -> list[Signal]:
        return [getattr(self._core, f"{port.name}_{part}") for part in parts]

    def _receive(self, module: Module, port: Stream, begin: Value) -> _Mover:
        """Loads a packet after `begin`."""
        data, valid, ready = self._signals(port)
        count = Signal(range(port.words + 1), name=f"{port.name}_received")
        ends = valid & (count == port.words - 1)
        module.d.sync += [count.eq(Mux(ready, count + valid, 0)), ready.eq(begin | (ready & ~ends))]
        write, word = self._host(port, "we", "wdata")
        module.d.comb += [write.eq(ready), word.eq(data)]
        return _Mover(port, ready, ready & valid, count)

    def _send(self, module: Module, port: Stream, begin: Value) -> _Mover:
        """Sends a packet after `begin`.

        A read cannot be held up, so one is made only when the queue has room for it and all those before it.
        """
        data, valid, ready = self._signals(port)
        word, arrives = self._host(port, "rdata", "rvalid")
        latency = self._latencies[port.name]
        queue = module.submodules[f"queue_{port.name}"] = SyncFIFO(width=port.width, depth=latency + 2)
        reading, active = (Signal(name=f"{port.name}_{part}") for part in ("reading", "sending"))
        asked, sent = (
            Signal(range(port.words + 1), name=f"{port.name}_{part}") for part in ("asked", "sent")
        )
        room = Signal(range(queue.depth + 1), init=queue.depth, name=f"{port.name}_room")
        asks, gives = reading & room.any(), valid & ready
        module.d.comb += [
            queue.w_data.eq(word),
            queue.w_en.eq(arrives),
            queue.r_en.eq(ready),
            data.eq(queue.r_data),
            valid.eq(queue.r_rdy),
        ]
        module.d.sync += [
            room.eq(room + gives - asks),
            asked.eq(Mux(reading, asked + asks, 0)),
            sent.eq(Mux(active, sent + gives, 0)),
            reading.eq(begin | (reading & ~(asks & (asked == port.words - 1)))),
            active.eq(begin | (active & ~(gives & (sent == port.words - 1)))),
        ]
        return _Mover(port, active, asks, asked)
