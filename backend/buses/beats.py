"""The stages between a stream of beats and a stream of elements. None reads `ready` to decide on `valid`."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportGeneralTypeIssues=false

from __future__ import annotations

from typing import Any

from amaranth.hdl import Cat, Module, Mux, ShapeLike, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..rtl.logic import update


def beat_of(width: int, lanes: int = 1) -> data.StructLayout:
    """`keep` has a bit for each lane that holds an element. The others tell whether the beat ends a packet,
    is the first of a frame, and is the last of a run."""
    return data.StructLayout({"data": width * lanes, "keep": lanes, "last": 1, "first": 1, "closes": 1})


class Stage(wiring.Component):
    i: Any
    o: Any

    def __init__(self, given: ShapeLike, made: ShapeLike, **more: wiring.Member) -> None:
        super().__init__({"i": In(stream.Signature(given)), "o": Out(stream.Signature(made)), **more})


class Slice(Stage):
    """Hands on an item a cycle, a cycle later. All its outputs are registers, and `i.ready` is 0 in reset."""

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__(shape, shape)

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        held, spare = (Signal.like(i.payload, name=name, reset_less=True) for name in ("held", "spare"))
        full, moves = Signal(), Signal()
        waits = full | (i.valid & i.ready)
        module.d.comb += [moves.eq(~o.valid | o.ready), o.payload.eq(held)]
        module.d.sync += [full.eq(waits & ~moves), i.ready.eq(~waits | moves), o.valid.eq(waits | ~moves)]
        update(module, ~full, (spare, i.payload))
        update(module, moves & waits, (held, Mux(full, spare, i.payload)))
        return module


class Unpack(Stage):
    """Gives a beat's lanes one by one, from the lowest to the last that is kept."""

    def __init__(self, width: int, lanes: int) -> None:
        super().__init__(beat_of(width, lanes), beat_of(width))
        self._width = width

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        rest: Any = Signal.like(i.payload, name="rest", reset_less=True)
        final = Signal(reset_less=True)
        module.d.comb += [
            i.ready.eq(~o.valid | (o.ready & final)),
            o.payload.data.eq(rest.data),
            o.payload.keep.eq(rest.keep[0]),
            o.payload.last.eq(rest.last & final),
            o.payload.first.eq(rest.first),
        ]
        with module.If(i.ready):
            module.d.sync += [o.valid.eq(i.valid), rest.eq(i.payload), final.eq(~i.payload.keep[1:].any())]
        with module.Elif(o.ready):
            module.d.sync += [
                rest.data[: -self._width].eq(rest.data[self._width :]),
                rest.keep.eq(rest.keep[1:]),
                rest.first.eq(rest.first & ~rest.keep[0]),
                final.eq(~rest.keep[2:].any()),
            ]
        return module


class Pack(Stage):
    """Fills a beat's lanes from the lowest, until it is full or the packet ends."""

    def __init__(self, width: int, lanes: int) -> None:
        super().__init__(beat_of(width), beat_of(width, lanes))
        self._width, self._lanes = width, lanes

    def elaborate(self, platform: Any) -> Module:
        module, i, o = Module(), self.i, self.o
        beat: Any = Signal.like(o.payload, name="beat", reset_less=True)
        lane, takes = Signal(self._lanes, init=1), Signal()  # one-hot
        ends = i.payload.last | lane[-1]
        module.d.comb += [i.ready.eq(~o.valid | o.ready), takes.eq(i.valid & i.ready), o.payload.eq(beat)]
        update(module, i.ready, (o.valid, i.valid & ends))
        for at in range(self._lanes):
            update(module, takes & lane[at], (beat.data[at * self._width :][: self._width], i.payload.data))
        update(
            module,
            takes,
            (lane, Mux(ends, 1, Cat(0, lane[:-1]))),
            (beat.keep, Mux(lane[0], i.payload.keep, beat.keep | lane)),
            (beat.first, Mux(lane[0], i.payload.first, beat.first)),
            (beat.last, i.payload.last),
            (beat.closes, i.payload.closes),
        )
        return module
