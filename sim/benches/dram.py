"""A rig with the memory that an AXI4 master reaches."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOperatorIssue=false

from __future__ import annotations

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.fifo import SyncFIFO

from ...backend.interface import master_pins
from ...backend.rtl.entity import Entity, Words
from ...backend.rtl.logic import union, update
from ...backend.rtl.netlist import Filling
from .master_bench import BASE, MasterBench
from .rig import Rig, changes

REQUESTS = 32  # that it takes at a time, each way
_PAGE = 4096  # bytes
_REQUEST = data.StructLayout({"beat": 32, "length": 8, "due": 64})


class RigWithMemory(Rig):
    """A burst's first beat is read `latency` cycles after its address, and its last is answered so long after
    it is written. A beat a cycle moves each way. Data is taken only after its address."""

    def __init__(self, design: Entity, bench: MasterBench) -> None:
        super().__init__(design, bench)
        bits = bench.interface.bus_bits
        self._pins = {pin.name: design.ports_[f"m_axi_{pin.name}"] for pin in master_pins(bits)}
        self._size, self._beats = bits // 8, bench.beats
        self._streams = iter(range(len(bench.channels()), 100))  # the numbers of its own stalls

    def _more(self, module: Module) -> list[Value]:
        own, pins = self.ports_, self._pins
        words = module.submodules.memory = Words(8 * self._size, self._beats, (), Filling.HOST)
        host, writing = words.write_port(), words.write_port()
        shown, reading, old = (words.read_port(domain="comb") for _ in range(3))
        module.d.comb += [host.addr.eq(own["place"]), host.data.eq(own["written"]), host.en.eq(own["writes"])]
        module.d.comb += shown.addr.eq(own["place"])
        module.d.sync += own["read"].eq(shown.data)

        reads, read_faults = self._requests(module, "ar")
        self._valid(module, "r", reads.r_rdy & (_oldest(reads).due <= own["now"]))
        place, is_last = _walk(module, reads, pins["rvalid"] & pins["rready"], "r")
        module.d.comb += [reading.addr.eq(place), pins["rlast"].eq(is_last)]
        module.d.comb += pins["rdata"].eq(Mux(pins["rvalid"], reading.data, 0))

        writes, write_faults = self._requests(module, "aw")
        answers = module.submodules.answers = SyncFIFO(width=64, depth=REQUESTS)
        moves = pins["wvalid"] & pins["wready"]
        place, is_last = _walk(module, writes, moves, "w")
        mask = Cat(bit.replicate(8) for bit in pins["wstrb"])
        self._valid(module, "b", answers.r_rdy & (answers.r_data <= own["now"]))
        module.d.comb += [
            pins["wready"].eq(writes.r_rdy & ~self._stall(module)),
            old.addr.eq(place),
            writing.addr.eq(place),
            writing.data.eq(old.data & ~mask | pins["wdata"] & mask),
            writing.en.eq(moves),
            answers.w_data.eq(own["now"] + own["latency"]),
            answers.w_en.eq(moves & is_last),
            answers.r_en.eq(pins["bvalid"] & pins["bready"]),
            pins["arready"].eq(reads.w_rdy & ~self._stall(module)),
            pins["awready"].eq((writes.level + answers.level < REQUESTS) & ~self._stall(module)),
        ]
        faults = [a | b for a, b in zip(read_faults, write_faults, strict=True)]
        return [
            *faults,
            moves & (is_last != pins["wlast"]),
            *(self._changes(module, x) for x in ("ar", "aw", "w")),
        ]

    def _stall(self, module: Module) -> Value:
        return self._stalled(module, next(self._streams))

    def _valid(self, module: Module, channel: str, has: Value) -> None:
        valid, offered = self._pins[f"{channel}valid"], Signal(name=f"{channel}_offered")
        module.d.sync += offered.eq(valid & ~self._pins[f"{channel}ready"])
        module.d.comb += valid.eq(has & (offered | ~self._stall(module)))

    def _requests(self, module: Module, channel: str) -> tuple[SyncFIFO, list[Value]]:
        """The queue of a channel's bursts, and whether one breaks each rule."""
        queue = module.submodules[channel] = SyncFIFO(width=_REQUEST.size, depth=REQUESTS)
        address, length, size, kind = (
            self._pins[channel + part] for part in ("addr", "len", "size", "burst")
        )
        shift, taken = (
            self._size.bit_length() - 1,
            self._pins[f"{channel}valid"] & self._pins[f"{channel}ready"],
        )
        request: Any = Signal(_REQUEST, name=f"{channel}_request")
        module.d.comb += [request.beat.eq(address[shift:]), request.length.eq(length)]
        module.d.comb += request.due.eq(self.ports_["now"] + self.ports_["latency"])
        module.d.comb += [queue.w_data.eq(request), queue.w_en.eq(taken)]
        last, page = address + length.shift_left(shift), _PAGE.bit_length() - 1
        outside = union([address < BASE, last >= BASE + self._beats * self._size])
        return queue, [
            taken & x for x in (last[page:] != address[page:], outside, (size != shift) | (kind != 1))
        ]

    def _changes(self, module: Module, channel: str) -> Value:
        valid, ready = (self._pins[channel + part] for part in ("valid", "ready"))
        payload = Cat(
            pin for name, pin in self._pins.items() if name.startswith(channel) and pin is not ready
        )
        return changes(module, channel, valid, valid & ready, payload)


def _oldest(queue: SyncFIFO) -> Any:
    return _REQUEST(queue.r_data)


def _walk(module: Module, queue: SyncFIFO, moves: Value, name: str) -> tuple[Value, Value]:
    """The place of the oldest burst's next beat, and whether that is its last."""
    count = Signal(8, name=f"{name}_count")
    is_last = count == _oldest(queue).length
    update(module, moves, (count, Mux(is_last, 0, count + 1)))
    module.d.comb += queue.r_en.eq(moves & is_last)
    return _oldest(queue).beat + count, is_last
