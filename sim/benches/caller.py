"""The software side of a design that is an AXI4 master. Boards, cocotb and `sim` all run this code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Protocol

from ...backend.buses.address_map import ACKNOWLEDGE, BUSY, CONTROL, FAILED, START
from ...backend.interface import ADDRESS_BITS, BUS_BYTES, BUS_WIDTH, ExternalPort, Interface, Region
from ...ir.errors import TepalError
from ...ir.spans import wrapped


class Bus(Protocol):
    """A design's 32-bit registers, by their offsets in bytes, and the memory that it reaches."""

    async def read_register(self, offset: int) -> int: ...

    async def write_register(self, offset: int, value: int) -> None: ...

    async def read_memory(self, address: int, length: int) -> bytes: ...

    async def write_memory(self, address: int, data: bytes) -> None: ...


def laid_out(interface: Interface, base: int, *, gap: int = 0, skew: int = 0) -> dict[str, int]:
    """Addresses from `base` on, by name. Each array begins `skew` elements after a multiple of 64 bytes."""
    addresses = {}
    for port in interface.externals:
        base += gap
        addresses[port.name] = base + -base % max(64, port.size) + skew * port.size
        base = addresses[port.name] + port.bytes
    return addresses


class Caller:
    """Calls a design whose arrays are at these `addresses`, by name. Values are bit patterns."""

    def __init__(self, interface: Interface, bus: Bus, addresses: Mapping[str, int]) -> None:
        self._interface, self._bus = interface, bus
        self._regions = {key: region for region in interface.regions for key in region.keys}
        if missing := [port.name for port in interface.externals if port.name not in addresses]:
            raise TepalError(f"there is no address for {', '.join(missing)}")
        self._spans = {x: range(addresses[x.name], addresses[x.name] + x.bytes) for x in interface.externals}
        for port, span in self._spans.items():
            if span.start % port.size or not 0 <= span.start <= span.stop <= 1 << ADDRESS_BITS:
                rule = f"at a multiple of {port.size} bytes, and in the first 4 GiB"
                raise TepalError(f"{port.name} must be {rule}, not at {span.start:#x}")
        for (a, first), (b, second) in combinations(self._spans.items(), 2):
            if (a.writes or b.writes) and first.start < second.stop and second.start < first.stop:
                raise TepalError(
                    f"{a.name} and {b.name} overlap in memory, and the kernel writes one of them"
                )

    async def write(self, port: ExternalPort, words: Sequence[int]) -> None:
        data = b"".join([word.to_bytes(port.size, "little") for word in words])
        await self._bus.write_memory(self._spans[port].start, data)

    async def read(self, port: ExternalPort) -> list[int]:
        data = await self._bus.read_memory(self._spans[port].start, port.bytes)
        return [int.from_bytes(data[at : at + port.size], "little") for at in range(0, port.bytes, port.size)]

    async def prepare(self, scalars: Mapping[str, int]) -> None:
        """Set the registers for a run. The scalars go by their keys."""
        if await self._bus.read_register(CONTROL.offset) >> BUSY & 1:
            raise TepalError("the design is still running")
        addresses = {port.register: span.start for port, span in self._spans.items()}
        for key, value in {**scalars, **addresses}.items():
            bits = wrapped(int(value), self._regions[key].width)
            for at, offset in enumerate(_offsets(self._regions[key])):
                await self._bus.write_register(offset, wrapped(bits >> BUS_WIDTH * at, BUS_WIDTH))

    async def start(self) -> None:
        await self._bus.write_register(CONTROL.offset, 1 << START)

    async def finish(self) -> dict[str, int]:
        """Wait for the end of the run, acknowledge it, and give its scalar results."""
        while (status := await self._bus.read_register(CONTROL.offset)) >> BUSY & 1:
            pass
        await self._bus.write_register(CONTROL.offset, 1 << ACKNOWLEDGE)
        if status >> FAILED & 1:
            raise TepalError("the memory answered the design with an error; are the addresses right?")
        results = dict.fromkeys((port.key for port in self._interface.results), 0)
        for key in results:
            for at, offset in enumerate(_offsets(self._regions[key])):
                results[key] |= await self._bus.read_register(offset) << BUS_WIDTH * at
        return results


def _offsets(region: Region) -> range:
    return range(region.offset, region.offset + -(-region.width // BUS_WIDTH) * BUS_BYTES, BUS_BYTES)
