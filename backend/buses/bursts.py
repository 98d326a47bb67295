"""The engines that move one array's words between streams and bursts of a memory bus.

Each takes requests, `count` words from an `address`, a request a cycle. A *word* is an element, or a beat's
worth of one that is wider than the bus, and addresses count words. An engine asks for the bus only when it
has room, or the data, for a whole burst, so none can hold up another.
"""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportGeneralTypeIssues=false
# pyright: reportOperatorIssue=false

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from ..interface import ADDRESS_BITS
from ..rtl.logic import select, update
from .beats import Stage

BURST_BITS = 4  # A burst stays in an aligned block of 16 beats: AXI3's limit, and within 4 KB on any bus.
_READ_BEATS = 256  # that a reader has room for, which hides a latency of about as many cycles
_WRITE_BEATS = 64
_WRITE_BURSTS = 4


@dataclass(frozen=True)
class Words:
    """Words of `size` bytes on a bus of `bus` bytes. Both are powers of two."""

    size: int
    bus: int

    @property
    def lanes(self) -> int:
        return self.bus // self.size

    @property
    def lane_bits(self) -> int:
        return self.lanes.bit_length() - 1

    @property
    def block_bits(self) -> int:
        return self.lane_bits + BURST_BITS

    @property
    def address_bits(self) -> int:
        return ADDRESS_BITS - (self.size.bit_length() - 1)

    def request(self, most: int) -> data.StructLayout:
        return data.StructLayout({"address": self.address_bits, "count": most.bit_length()})

    def burst(self) -> data.StructLayout:
        """From the word at `address` to the one at `last` in the same block."""
        return data.StructLayout({"address": self.address_bits, "last": self.block_bits})

    def command(self, burst: Any) -> Any:
        """A burst as a `command_of` the bus."""
        length = burst.last[self.lane_bits :] - burst.address[self.lane_bits : self.block_bits]
        return Cat(length[:BURST_BITS], burst.address[self.lane_bits :])


def command_of(bus: int) -> data.StructLayout:
    """A burst of `length` + 1 beats, from the beat of that number."""
    return data.StructLayout({"length": BURST_BITS, "beat": Words(bus, bus).address_bits})


class Bursts(Stage):
    """Cuts requests at the ends of blocks. One for no words gives nothing."""

    def __init__(self, words: Words, most: int) -> None:
        super().__init__(words.request(most), words.burst())
        self._low = words.block_bits

    def elaborate(self, platform: Any) -> Module:
        module, i, o, low = Module(), self.i, self.o, self._low
        address = Signal(len(o.payload.address), reset_less=True)
        # The last word's place in its block, and above that the number of blocks after this one, less 1.
        rest = Signal(signed(max(len(i.payload.count), low) + 2), reset_less=True)
        module.d.comb += [
            i.ready.eq(~o.valid | (o.ready & rest[-1])),
            o.payload.address.eq(address),
            o.payload.last.eq(Mux(rest[-1], rest[:low], (1 << low) - 1)),
        ]
        with module.If(i.ready):
            module.d.sync += [o.valid.eq(i.valid & i.payload.count.any()), address.eq(i.payload.address)]
            module.d.sync += rest.eq(i.payload.count - ((1 << low) + 1) + i.payload.address[:low])
        with module.Elif(o.ready):
            module.d.sync += [address[:low].eq(0), address[low:].eq(address[low:] + 1)]
            module.d.sync += rest[low:].eq(rest[low:] - 1)
        return module


class Reader(wiring.Component):
    """Gives the requested words in order, on `words`.

    With each of its `commands` come the `lanes` of the burst's first and last word. They must come back with
    each beat, where `arrives` is high: 0 and all ones, but for those of the burst's first and last beat.
    """

    requests: Any
    commands: Any
    words: Any
    lanes: Signal
    arrives: Signal
    beat: Any

    def __init__(self, words: Words, most: int) -> None:
        beat = data.StructLayout({"data": 8 * words.bus, "first": words.lane_bits, "last": words.lane_bits})
        members = {
            "requests": In(stream.Signature(words.request(most))),
            "commands": Out(stream.Signature(command_of(words.bus))),
            "words": Out(stream.Signature(8 * words.size)),
        }
        super().__init__({**members, "lanes": Out(2 * words.lane_bits), "arrives": In(1), "beat": In(beat)})
        self.shape, self._most = words, most

    def elaborate(self, platform: Any) -> Module:
        module, shape, commands, words = Module(), self.shape, self.commands, self.words
        module.submodules.bursts = bursts = Bursts(shape, self._most)
        module.submodules.beats = queue = SyncFIFOBuffered(
            width=len(self.beat.as_value()), depth=_READ_BEATS + 1
        )
        wiring.connect(module, wiring.flipped(self.requests), bursts.i)
        # The queue's free places, as they were a cycle ago, so there must be room for two bursts.
        room, asked = Signal(range(_READ_BEATS + 1), init=_READ_BEATS), Signal(BURST_BITS + 1)
        has_room, burst = room[BURST_BITS + 1 :].any(), bursts.o.payload
        held: Any = Signal.like(self.beat, name="held", reset_less=True)
        module.d.comb += [
            commands.payload.eq(shape.command(burst)),
            commands.valid.eq(bursts.o.valid & has_room),
            bursts.o.ready.eq(commands.ready & has_room),
            self.lanes.eq(Cat(burst.address[: shape.lane_bits], burst.last[: shape.lane_bits])),
            queue.w_data.eq(self.beat),
            queue.w_en.eq(self.arrives),
            queue.r_en.eq(~words.valid | (words.ready & (held.first == held.last))),
        ]
        freed = Signal()
        module.d.sync += [
            asked.eq(Mux(commands.valid & commands.ready, commands.payload.length + 1, 0)),
            freed.eq(queue.r_en & queue.r_rdy),
            room.eq(room - asked + freed),
        ]
        with module.If(queue.r_en):
            module.d.sync += [words.valid.eq(queue.r_rdy), held.eq(queue.r_data)]
        with module.Elif(words.ready):
            module.d.sync += held.first.eq(held.first + 1)
        bits = 8 * shape.size
        lanes = [(held.first == at, held.data[at * bits :][:bits]) for at in range(shape.lanes)]
        module.d.comb += words.payload.eq(select(lanes))
        return module


class Writer(wiring.Component):
    """Takes the requested words in order, from `words`, while it is `allowed`.

    A command comes when all of its burst is in `beats`. `fills` is high as a beat is filled, and `busy` until
    the last command of the requests so far is taken.
    """

    requests: Any
    commands: Any
    words: Any
    beats: Any
    allowed: Signal
    fills: Signal
    busy: Signal

    def __init__(self, words: Words, most: int) -> None:
        members = {
            "requests": In(stream.Signature(words.request(most))),
            "words": In(stream.Signature(8 * words.size)),
            "commands": Out(stream.Signature(command_of(words.bus))),
            "beats": Out(
                stream.Signature(data.StructLayout({"data": 8 * words.bus, "lanes": words.lanes, "last": 1}))
            ),
        }
        super().__init__({**members, "allowed": In(1, init=1), "fills": Out(1), "busy": Out(1)})
        self.shape, self._most = words, most

    def elaborate(self, platform: Any) -> Module:
        module, shape, words = Module(), self.shape, self.words
        beat: Any = Signal.like(self.beats.payload, name="beat", reset_less=True)
        module.submodules.bursts = bursts = Bursts(shape, self._most)
        module.submodules.beats = beats = SyncFIFOBuffered(width=len(beat.as_value()), depth=_WRITE_BEATS + 1)
        module.submodules.commands = commands = SyncFIFO(
            width=command_of(shape.bus).size, depth=_WRITE_BURSTS
        )
        wiring.connect(module, wiring.flipped(self.requests), bursts.i)
        burst, bits = bursts.o.payload, 8 * shape.size
        takes, has_room, is_begun, is_fresh = Signal(), Signal(), Signal(), Signal(init=1)
        here, following = (
            Signal(shape.block_bits, name=name, reset_less=True) for name in ("here", "following")
        )
        ends_burst, lane = here == burst.last, here[: shape.lane_bits]
        ends_beat = ends_burst | (lane == shape.lanes - 1)
        module.d.comb += [
            here.eq(Mux(is_begun, following, burst.address)),
            words.ready.eq(bursts.o.valid & has_room & commands.w_rdy & self.allowed),
            takes.eq(words.valid & words.ready),
            self.fills.eq(takes & ends_beat),
            bursts.o.ready.eq(takes & ends_burst),
            commands.w_data.eq(shape.command(burst)),
            commands.w_en.eq(bursts.o.ready),
            beats.w_data.eq(beat),
            self.busy.eq(self.requests.valid | bursts.o.valid | commands.r_rdy),
        ]
        module.d.sync += [beats.w_en.eq(self.fills), has_room.eq(beats.level < _WRITE_BEATS - 3)]
        marks = Cat(lane == at for at in range(shape.lanes))
        for at in range(shape.lanes):
            update(module, takes & marks[at], (beat.data[at * bits :][:bits], words.payload))
        update(module, takes, (following, here + 1), (is_begun, ~ends_burst), (is_fresh, ends_beat))
        update(module, takes, (beat.lanes, Mux(is_fresh, 0, beat.lanes) | marks), (beat.last, ends_burst))
        for queue, end in ((beats, self.beats), (commands, self.commands)):
            module.d.comb += [
                end.payload.eq(queue.r_data),
                end.valid.eq(queue.r_rdy),
                queue.r_en.eq(end.ready),
            ]
        return module
