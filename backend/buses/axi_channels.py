"""The five channels of an AXI4 master, shared by its engines. All use one ID, so answers come in order."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOperatorIssue=false

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.fifo import SyncFIFO

from ..rtl.logic import select, union, update
from .beats import Slice
from .bursts import Reader, Writer, command_of

IN_FLIGHT = 32  # bursts, each way
_INCREMENTING, _BUFFERABLE = 0b01, 0b0011  # AxBURST, and AxCACHE for plain memory

Pins = Mapping[str, Signal]  # by AXI's own names, such as "araddr"


def _address(
    module: Module, pins: Pins, channel: str, engines: Sequence[Reader | Writer], may: Value
) -> Signal:
    """Hands on the command of the first engine that has one, if it `may`. Gives each one's grant."""
    bus = engines[0].shape.bus
    module.submodules[channel] = out = Slice(command_of(bus))
    chosen, granted = (Signal(len(engines), name=f"{channel}_{name}") for name in ("chosen", "granted"))
    commands = [engine.commands for engine in engines]
    for at, each in enumerate(commands):
        module.d.comb += chosen[at].eq(each.valid & ~union(other.valid for other in commands[:at]))
        module.d.comb += [granted[at].eq(chosen[at] & may & out.i.ready), each.ready.eq(granted[at])]
    module.d.comb += [
        out.i.payload.eq(
            select([(bit, each.payload.as_value()) for bit, each in zip(chosen, commands, strict=True)])
        ),
        out.i.valid.eq(chosen.any() & may),
        out.o.ready.eq(pins[f"{channel}ready"]),
    ]
    size = bus.bit_length() - 1
    parts = {"valid": out.o.valid, "addr": out.o.payload.beat.shift_left(size), "len": out.o.payload.length}
    parts |= {"size": size, "burst": _INCREMENTING, "cache": _BUFFERABLE}
    module.d.comb += [pins[channel + part].eq(value) for part, value in parts.items()]
    return granted


def share_reads(module: Module, pins: Pins, readers: Sequence[Reader]) -> Value:
    """Gives a bit that is high for each beat that is an error. Such a beat reads as zeros."""
    module.d.comb += pins["rready"].eq(1)
    if not readers:
        return Const(0)
    bits = max(reader.shape.lane_bits for reader in readers)
    entry: Any = data.StructLayout({"reader": len(readers), "first": bits, "last": bits})
    module.submodules.reads = order = SyncFIFO(width=entry.size, depth=IN_FLIGHT)
    granted = _address(module, pins, "ar", readers, order.w_rdy)
    asked, oldest = Signal(entry, name="asked"), entry(order.r_data)
    halves = [(x.lanes[: x.shape.lane_bits], x.lanes[x.shape.lane_bits :]) for x in readers]
    arrives, is_last, fails, is_begun = (
        Signal(name=f"r_{x}") for x in ("arrives", "is_last", "fails", "is_begun")
    )
    beat = Signal(len(pins["rdata"]), name="r_beat", reset_less=True)
    module.d.sync += [arrives.eq(pins["rvalid"]), fails.eq(pins["rvalid"] & pins["rresp"][1])]
    update(module, pins["rvalid"], (beat, Mux(pins["rresp"][1], 0, pins["rdata"])), (is_last, pins["rlast"]))
    update(module, arrives, (is_begun, ~is_last))
    module.d.comb += [asked["reader"].eq(granted), order.w_data.eq(asked), order.w_en.eq(granted.any())]
    module.d.comb += order.r_en.eq(arrives & is_last)
    for at, name in enumerate(("first", "last")):
        module.d.comb += asked[name].eq(
            select([(bit, x[at]) for bit, x in zip(granted, halves, strict=True)])
        )
    for at, reader in enumerate(readers):
        module.d.comb += [
            reader.arrives.eq(arrives & oldest.reader[at]),
            reader.beat.data.eq(beat),
            reader.beat.first.eq(Mux(is_begun, 0, oldest.first)),
            reader.beat.last.eq(Mux(is_last, oldest.last, reader.shape.lanes - 1)),
        ]
    return fails


def share_writes(module: Module, pins: Pins, writers: Sequence[Writer], muted: Value) -> tuple[Value, Value]:
    """Gives whether any write is unanswered, and a bit that is high for each answer that is an error.

    While it is `muted`, bursts go on with no strobe set. Data does not wait for its address to be taken.
    """
    module.d.comb += pins["bready"].eq(1)
    if not writers:
        return Const(0), Const(0)
    unanswered = Signal(range(IN_FLIGHT + 1), name="unanswered")
    answers, fails = Signal(name="b_answers"), Signal(name="b_fails")
    granted = _address(module, pins, "aw", writers, ~unanswered[-1])
    module.d.sync += [answers.eq(pins["bvalid"]), fails.eq(pins["bvalid"] & pins["bresp"][1])]
    module.d.sync += unanswered.eq(unanswered + granted.any() - answers)
    outer = [pins[name] for name in ("wdata", "wstrb", "wlast")]
    module.submodules.writes = order = SyncFIFO(width=len(writers), depth=IN_FLIGHT)
    module.submodules.w = out = Slice(len(Cat(outer)))
    turn, cases = Signal(len(writers), name="w_turn"), []  # one-hot, or 0 between bursts
    for bit, writer in zip(turn, writers, strict=True):
        beat = writer.beats.payload
        strobes = Cat((lane & ~muted).replicate(writer.shape.size) for lane in beat.lanes)
        cases.append((bit, Cat(beat.data, strobes, beat.last)))
        module.d.comb += writer.beats.ready.eq(bit & out.i.ready)
    module.d.comb += [
        order.w_data.eq(granted),
        order.w_en.eq(granted.any()),
        order.r_en.eq(~turn.any() | (out.i.valid & out.i.ready & out.i.payload[-1])),
        out.i.payload.eq(select(cases)),
        out.i.valid.eq((turn & Cat(writer.beats.valid for writer in writers)).any()),
        pins["wvalid"].eq(out.o.valid),
        out.o.ready.eq(pins["wready"]),
    ]
    update(module, order.r_en, (turn, Mux(order.r_rdy, order.r_data, 0)))
    low = 0
    for pin in outer:
        module.d.comb += pin.eq(out.o.payload[low : (low := low + len(pin))])
    return unanswered.any() | union(writer.busy for writer in writers), fails
