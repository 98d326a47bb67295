"""A design whose arrays come and go as AXI4-Stream packets."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO

from ..design import Design
from ..interface import Interface, StreamPort
from ..names import Names
from ..rtl.parts import rams_of, signature_of
from ..rtl.top import Accelerator, Library

_SUFFIXES = ("_tdata", "_tvalid", "_tready", "_tlast")


def streamed(design: Design) -> Interface:
    """Every argument comes in. What the kernel writes or returns goes out."""
    core, names, rams = design.interface, Names(), rams_of(design.pipelines)
    for scalar in core.scalars + core.results:
        names.take(scalar.name)
    streams = []
    for host in design.hosts:
        port = host.port
        written = any(bank in rams and rams[bank].writing for bank in host.array.banks)
        for side, wanted in (("s", port.is_argument), ("m", written or port.is_result)):
            if wanted and port.words:
                prefix = names.take(f"{side}_axis_{port.name}", _SUFFIXES)
                streams.append(StreamPort(port.name, port.keys, port.shape, port.width, prefix, side == "m"))
    return replace(core, arrays=(), streams=tuple(streams))


class AxiStream(wiring.Component):
    """After `start`, takes a packet from each input stream, runs the design, sends a packet on each output
    stream, and raises `done`. Scalars and results are plain ports, as in the design.

    An input packet ends with its array's last element, or sooner with `tlast`.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(self, design: Design, interface: Interface, library: Library) -> None:
        self._core, self._interface = Accelerator(design, library=library), interface
        self._latencies = {port.name: port.latency for port in design.interface.arrays}
        super().__init__(signature_of(interface.wires()))

    def elaborate(self, platform: Any) -> Module:
        module, core, interface = Module(), self._core, self._interface
        module.submodules.core = core
        for port in interface.scalars:
            held = getattr(core, port.name)
            module.d.sync += held.eq(Mux(self.busy, held, getattr(self, port.name)))
        module.d.comb += [getattr(self, port.name).eq(getattr(core, port.name)) for port in interface.results]

        accepted = self.start & ~self.busy
        loading, sending = Signal(name="loading"), Signal(name="sending")
        inputs = Cat(self._receive(module, port, accepted) for port in interface.streams if not port.output)
        outputs = Cat(self._send(module, port, core.done) for port in interface.streams if port.output)
        loaded, sent = loading & ~inputs.any(), sending & ~outputs.any()
        module.d.sync += [
            loading.eq(accepted | (loading & ~loaded)),
            core.start.eq(loaded),
            sending.eq(core.done | (sending & ~sent)),
            self.busy.eq(accepted | (self.busy & ~sent)),
            self.done.eq(sent),
        ]
        return module

    def _signals(self, port: StreamPort) -> list[Signal]:
        return [getattr(self, port.prefix + suffix) for suffix in _SUFFIXES]

    def _host(self, port: StreamPort, *parts: str) -> list[Signal]:
        return [getattr(self._core, f"{port.name}_{part}") for part in parts]

    def _receive(self, module: Module, port: StreamPort, begin: Value) -> Value:
        """Loads a packet after `begin`. Gives a bit that is high until that is over."""
        data, valid, ready, last = self._signals(port)
        enable, write, address, word = self._host(port, "en", "we", "addr", "wdata")
        count = Signal(range(port.words + 1), name=f"{port.name}_received")
        with module.If(ready):
            module.d.comb += [enable.eq(valid), write.eq(1), address.eq(count)]
            with module.If(valid):
                module.d.sync += [count.eq(count + 1), ready.eq(~last & (count != port.words - 1))]
        with module.Else():
            module.d.sync += [count.eq(0), ready.eq(begin)]
        module.d.comb += word.eq(data)
        return ready

    def _send(self, module: Module, port: StreamPort, begin: Value) -> Value:
        """Sends a packet after `begin`. Gives a bit that is high until that is over.

        A read cannot be held up, so one is made only when the queue has room for it and all those before it.
        """
        data, valid, ready, last = self._signals(port)
        enable, address, word, arrives = self._host(port, "en", "addr", "rdata", "rvalid")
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
            last.eq(sent == port.words - 1),
        ]
        module.d.sync += room.eq(room + gives - asks)
        with module.If(asks):
            module.d.comb += [enable.eq(1), address.eq(asked)]
            module.d.sync += [asked.eq(asked + 1), reading.eq(asked != port.words - 1)]
        with module.If(gives):
            module.d.sync += [sent.eq(sent + 1), active.eq(~last)]
        with module.If(begin):
            module.d.sync += [asked.eq(0), sent.eq(0), reading.eq(1), active.eq(1)]
        return active
