"""The stages between the marks on a stream and a core, which only counts elements or sees end tokens."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportReturnType=false

from __future__ import annotations

from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from ..interface import StreamPort
from ..rtl.logic import update
from .beats import Stage, beat_of


def _is_last(module: Module, count: int, step: Value, name: str) -> Value:
    """High for the last of every `count` steps. It is the sign of a counter, and so a register."""
    if count == 1:
        return Const(1)
    left = Signal(range(-1, count - 1), init=count - 2, name=name)
    update(module, step, (left, Mux(left[-1], count - 2, left - 1)))
    return left[-1]


def _position(module: Module, port: StreamPort, step: Value) -> tuple[Value, Value, Value]:
    """Whether the next element is the first of a frame, the last of a packet, and the last of a frame."""
    ends_line = _is_last(module, port.line, step, "columns_left")
    ends_frame = ends_line & _is_last(module, port.words // port.line, step & ends_line, "lines_left")
    begins = Signal(init=1)
    update(module, step, (begins, ends_frame))
    return begins, ends_line, ends_frame


class Count(Stage):
    """Gives the elements as they come, whatever their marks."""

    def __init__(self, port: StreamPort) -> None:
        super().__init__(beat_of(port.width), port.width)

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        module.d.comb += [o.payload.eq(i.payload.data), o.valid.eq(i.valid & i.payload.keep)]
        module.d.comb += i.ready.eq(o.ready)
        return module


class Mend(Stage):
    """Gives whole frames, whatever comes in.

    A packet that ends early is filled with zeros, and one that goes on is cut. In video, so is a frame: it
    begins only with the element that is marked `first`. `short` is high in the cycle after each element that
    is made up, and `long` after each that is dropped.
    """

    short: Signal
    long: Signal

    def __init__(self, port: StreamPort) -> None:
        super().__init__(beat_of(port.width), port.width, short=Out(1), long=Out(1))
        self._port = port

    def elaborate(self, platform: Any) -> Module:
        module, i, o, item = Module(), self.i, self.o, self.i.payload
        step, taken, pads, surplus, drops, filling, skipping = (
            Signal(name=name) for name in ("step", "taken", "pads", "surplus", "drops", "filling", "skipping")
        )
        begins, ends_line, _ = _position(module, self._port, step)
        is_video = self._port.framing == "video"
        module.d.comb += [
            pads.eq(filling | (i.valid & item.first & ~begins) if is_video else filling),
            surplus.eq((skipping | begins) & ~item.first if is_video else skipping),
            drops.eq(surplus | ~item.keep),
            o.valid.eq(pads | (i.valid & ~drops)),
            o.payload.eq(Mux(pads, 0, item.data)),
            i.ready.eq(o.ready & ~pads),
            step.eq(o.valid & o.ready),
            taken.eq(i.valid & i.ready),
        ]
        module.d.sync += [
            filling.eq((filling | (taken & item.last & ~surplus)) & ~(step & ends_line)),
            self.short.eq(step & pads),
            self.long.eq(taken & surplus & item.keep),
        ]
        update(module, taken, (skipping, ~item.last & Mux(drops, surplus, ends_line)))
        return module


class Mark(Stage):
    """Marks the elements of each frame by their count."""

    def __init__(self, port: StreamPort) -> None:
        super().__init__(port.width, beat_of(port.width))
        self._port = port

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        begins, ends_line, ends_frame = _position(module, self._port, i.valid & i.ready)
        module.d.comb += [o.valid.eq(i.valid), i.ready.eq(o.ready)]
        module.d.comb += o.payload.eq(Cat(i.payload, 1, ends_line, begins, ends_frame))
        return module


class AddToken(Stage):
    """Follows each packet's elements with an end token: an item whose extra, highest bit is set."""

    def __init__(self, port: StreamPort) -> None:
        super().__init__(beat_of(port.width), port.width + 1)

    def elaborate(self, platform: Any) -> Module:
        module, i, o, ending = Module(), self.i, self.o, Signal()
        module.d.comb += [
            o.valid.eq(ending | (i.valid & i.payload.keep)),
            o.payload.eq(Cat(Mux(ending, 0, i.payload.data), ending)),
            i.ready.eq(o.ready & ~ending),
        ]
        update(module, o.ready, (ending, ~ending & i.valid & i.payload.last))
        return module


class DropToken(Stage):
    """Turns an end token into the mark of the element before it, which therefore waits for the next item.

    With no framing nothing waits. A token that follows no waiting element becomes a beat that keeps nothing.
    """

    def __init__(self, port: StreamPort) -> None:
        super().__init__(port.width + 1, beat_of(port.width))
        self._waits = port.framing != "none"

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        element, ends = i.payload[:-1], i.payload[-1]
        module.d.comb += [i.ready.eq(o.ready), o.payload.last.eq(ends), o.payload.closes.eq(ends)]
        if not self._waits:
            module.d.comb += [o.valid.eq(i.valid), o.payload.data.eq(element), o.payload.keep.eq(~ends)]
            return module
        held, holds = Signal(len(element), reset_less=True), Signal()
        update(module, i.valid & i.ready, (held, element), (holds, ~ends))
        module.d.comb += [o.valid.eq(i.valid & (holds | ends)), o.payload.data.eq(held)]
        module.d.comb += o.payload.keep.eq(holds)
        return module
