"""The ports of a design, as its callers see them; docs/interface.md has their timing.

Beside the ports below, a design has `clk`, a synchronous active-high `rst`, and:

- `start` (in): sampled at a rising edge while `busy` is low. The scalar arguments are taken at that edge.
- `busy` (out): high from that edge until `done` rises.
- `done` (out): high for one cycle when the run is over. Scalar results then hold until the next `start`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from math import prod
from typing import NamedTuple

import numpy as np

from ..hardware.schemes import Scheme
from ..hardware.storage import RamShape

BUS_WIDTH = 32  # of AXI4-Lite's data
BUS_BYTES = BUS_WIDTH // 8
ADDRESS_BITS = 32  # of an AXI4 master's
LATENCY = 40  # the cycles after which that memory answers, in estimates and by default in `sim`
STREAM_PARTS = ("tdata", "tvalid", "tready", "tlast", "tkeep", "tuser", "short", "long")


class Wire(NamedTuple):
    """One port of a module."""

    name: str
    width: int
    output: bool = False

    def under(self, prefix: str) -> Wire:
        return self._replace(name=f"{prefix}_{self.name}")


def _address_width(words: int) -> int:
    return max((words - 1).bit_length(), 1)


@dataclass(frozen=True)
class ScalarPort:
    """A scalar argument or result: the port `name`, carrying the value's bits."""

    name: str
    key: str  # "arg2" or "result0"
    width: int


@dataclass(frozen=True)
class Elements:
    """What every way to reach an array knows of it."""

    name: str
    keys: tuple[str, ...]  # all that name this memory, as "arg0" and "result1" for a returned argument
    shape: tuple[int, ...]
    width: int

    @property
    def words(self) -> int:
        return prod(self.shape)

    @property
    def is_argument(self) -> bool:
        return any(key.startswith("arg") for key in self.keys)

    @property
    def is_result(self) -> bool:
        return any(key.startswith("result") for key in self.keys)


@dataclass(frozen=True)
class ArrayPort(Elements):
    """The host port of an array: flat and row-major, whatever the banking.

    It takes one access a cycle, and ignores those made while `busy` or past the end.
    Inputs: `<name>_en`, `<name>_we`, `<name>_addr`, `<name>_wdata`. A read's `<name>_rdata` is there,
    with `<name>_rvalid` high, `latency` cycles after the cycle that had `<name>_en` high; it is 0 in other
    cycles. A `start` that comes sooner than that after an access waits for it.
    """

    latency: int

    @property
    def address_width(self) -> int:
        return _address_width(self.words)

    def pins(self) -> tuple[Wire, ...]:
        """The wires, without the array's name."""
        inputs = Wire("en", 1), Wire("we", 1), Wire("addr", self.address_width), Wire("wdata", self.width)
        return (*inputs, Wire("rdata", self.width, True), Wire("rvalid", 1, True))

    def wires(self) -> Iterator[Wire]:
        return (pin.under(self.name) for pin in self.pins())


@dataclass(frozen=True)
class StreamPort(Elements):
    """An AXI4-Stream. A run's array is a frame on it: row-major, with `beat` elements of whole bytes a beat.

    A frame is one packet or, with the `framing` "video", a packet for each line, with `tuser` at its start.
    An input's `short` and `long` tell of packets with another length, unless the framing is "none". A stream
    that is not `counted` has a packet of any length in each run.
    """

    prefix: str
    output: bool
    framing: str = "none"
    beat: int = 1
    counted: bool = True

    @property
    def lane(self) -> int:
        """The bits that an element takes."""
        return -(-self.width // 8) * 8

    @property
    def line(self) -> int:
        """The elements in a packet. The first dimension that is longer than 1 counts the lines of video."""
        sizes = list(dropwhile(lambda size: size == 1, self.shape))
        return prod(sizes[1:]) if self.framing == "video" and sizes[1:] else self.words

    def pins(self) -> Iterator[Wire]:
        """The wires, without the prefix."""
        widths = {"tdata": self.lane * self.beat, "tvalid": 1, "tready": 1}
        widths["tlast"] = int(self.counted or self.framing != "none")
        widths["tkeep"] = self.lane * self.beat // 8 if self.beat > 1 else 0
        widths["tuser"] = int(self.framing == "video")
        yield from (Wire(x, width, self.output != (x == "tready")) for x, width in widths.items() if width)
        if self.counted and self.framing != "none" and not self.output:
            yield from (Wire("short", 1, True), Wire("long", 1, True))

    def payload(self) -> list[Wire]:
        """The pins that make a beat."""
        return [pin for pin in self.pins() if pin.name in ("tdata", "tlast", "tkeep", "tuser")]

    def wires(self) -> Iterator[Wire]:
        return (pin.under(self.prefix) for pin in self.pins())


@dataclass(frozen=True)
class Ram(RamShape):
    """Port N has `addrN` and, as needed, `weN` and `wdataN`, or `rdataN`.

    Data is read a cycle later outside the design, and after the family's read latency inside it.
    """

    def wires(self) -> Iterator[Wire]:
        """As the memory sees them."""
        for n in sorted({*self.reading, *self.writing}):
            yield Wire(f"addr{n}", _address_width(self.depth))
            if n in self.writing:
                yield from (Wire(f"we{n}", 1), Wire(f"wdata{n}", self.width))
            if n in self.reading:
                yield Wire(f"rdata{n}", self.width, True)


@dataclass(frozen=True)
class BankPort:
    """The ports to a memory that the user provides."""

    name: str
    ram: Ram


@dataclass(frozen=True)
class MemoryPort(Elements):
    """An array that lives outside, in banks laid out as `storage.Array` says."""

    factors: tuple[int, ...]
    banks: tuple[BankPort, ...]
    scheme: Scheme | None = None

    def wires(self) -> Iterator[Wire]:
        for bank in self.banks:
            yield from (wire.under(bank.name)._replace(output=not wire.output) for wire in bank.ram.wires())

    def places(self) -> list[tuple[int, int]]:
        return places(self.shape, self.factors, self.scheme)


def places(
    shape: tuple[int, ...], factors: tuple[int, ...], scheme: Scheme | None = None
) -> list[tuple[int, int]]:
    """The bank and the address of each element of an array, in row-major order."""
    if scheme:
        banks, addresses = scheme.locate(np.arange(prod(shape)), prod(shape))
        return list(zip(banks.tolist(), addresses.tolist(), strict=True))
    found = [(0, 0)]
    for size, factor in zip(shape, factors, strict=True):
        rows = -(-size // factor)
        found = [(b * factor + n % factor, at * rows + n // factor) for b, at in found for n in range(size)]
    return found


@dataclass(frozen=True)
class Region(Elements):
    """A register or an array on the AXI4-Lite bus. Each element takes `stride` bytes, low word first."""

    offset: int
    writable: bool

    @property
    def stride(self) -> int:
        return BUS_BYTES << ((self.width - 1) // BUS_WIDTH).bit_length()

    @property
    def size(self) -> int:
        """The bytes set aside: a power of two, to which the offset is aligned."""
        return self.stride << max(self.words - 1, 0).bit_length()


@dataclass(frozen=True)
class ExternalPort(Elements):
    """An array in the memory that an AXI4 master reaches: row-major, at the address in `register`."""

    register: str
    reads: bool
    writes: bool
    is_swept: bool = True  # whether it moves whole and in order, and not as the kernel asks

    @property
    def size(self) -> int:
        """The bytes that an element takes, lowest first: a power of two."""
        return 1 << ((self.width - 1) // 8).bit_length()

    @property
    def bytes(self) -> int:
        return self.words * self.size


@dataclass(frozen=True)
class Interface:
    name: str  # of the top module
    scalars: tuple[ScalarPort, ...]
    results: tuple[ScalarPort, ...]
    arrays: tuple[ArrayPort, ...]
    streams: tuple[StreamPort, ...] = ()
    memories: tuple[MemoryPort, ...] = ()
    regions: tuple[Region, ...] = ()  # with any, all the above is behind an AXI4-Lite slave
    ready: str = ""  # where runs overlap, the output that must be high for `start` to be taken
    externals: tuple[ExternalPort, ...] = ()
    bus_bits: int = 0  # of the AXI4 master, if there is one

    @property
    def readable(self) -> tuple[Elements, ...]:
        """The arrays that a caller can see after a run."""
        sent = (*(x for x in self.streams if x.output), *(x for x in self.externals if x.writes))
        return (*self.arrays, *sent, *self.memories)

    def wires(self) -> Iterator[Wire]:
        """All the ports but `clk` and `rst`."""
        if self.regions:
            end = max(region.offset + region.size for region in self.regions)
            yield from (wire.under("s_axi") for wire in _axi_lite(_address_width(end)))
            yield Wire("irq", 1, True)
            yield from (wire.under("m_axi") for wire in master_pins(self.bus_bits) if self.bus_bits)
            return
        yield from (Wire("start", 1), Wire("busy", 1, True), Wire("done", 1, True))
        yield from [Wire(self.ready, 1, True)] * bool(self.ready)
        yield from (Wire(port.name, port.width) for port in self.scalars)
        yield from (Wire(port.name, port.width, True) for port in self.results)
        for port in (*self.arrays, *self.streams, *self.memories):
            yield from port.wires()


def _axi_lite(address_width: int) -> Iterator[Wire]:
    address = {"addr": address_width, "prot": 3}
    requests = {"aw": address, "w": {"data": BUS_WIDTH, "strb": BUS_BYTES}, "ar": address}
    return _channels(outputs={"b": {"resp": 2}, "r": {"data": BUS_WIDTH, "resp": 2}}, inputs=requests)


def master_pins(bits: int) -> Iterator[Wire]:
    """The wires of an AXI4 master, without its prefix."""
    address = {"id": 1, "addr": ADDRESS_BITS, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3}
    requests = {"aw": address, "w": {"data": bits, "strb": bits // 8, "last": 1}, "ar": address}
    responses = {"b": {"id": 1, "resp": 2}, "r": {"id": 1, "data": bits, "resp": 2, "last": 1}}
    return _channels(outputs=requests, inputs=responses)


def _channels(*, outputs: dict[str, dict[str, int]], inputs: dict[str, dict[str, int]]) -> Iterator[Wire]:
    for channel, payload in (inputs | outputs).items():
        for part, width in (payload | {"valid": 1, "ready": 1}).items():
            yield Wire(channel + part, width, (channel in outputs) != (part == "ready"))
