"""The drivers of a design with an AXI interface, under cocotb. They need the `axi` extra."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

from ...backend.buses.address_map import ACKNOWLEDGE, CONTROL, IRQ_ENABLE, START
from ...backend.interface import ADDRESS_BITS, Interface, Region, StreamPort
from ...ir.errors import TepalError
from ...ir.spans import wrapped
from .caller import Caller, laid_out
from .cocotb_driver import Driver
from .host import Word


def _library() -> Any:
    try:
        return import_module("cocotbext.axi")
    except ModuleNotFoundError as error:
        raise TepalError("the AXI drivers need cocotbext-axi; install tepal's `axi` extra") from error


class AxiLiteDriver(Driver):
    """The driver for the `axi-lite` interface. `master` is cocotbext-axi's, for stalls and raw accesses."""

    def __init__(self, dut: Any, interface: Interface) -> None:
        super().__init__(dut, interface)
        axi = _library()
        self.master = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), dut["clk"], dut["rst"])
        self._regions = {key: region for region in interface.regions for key in region.keys}
        self._values: dict[str, Word] = {}

    async def run(
        self, scalars: Mapping[str, int], *, max_cycles: int, expected_cycles: int = 0
    ) -> int | None:
        """The cycles are those from the end of the write that starts the design, to the interrupt."""
        for name, value in scalars.items():
            await self._put(self._regions[self._scalars[name].key], [value])
        await self._put(IRQ_ENABLE, [1])
        await self._put(CONTROL, [1 << START])
        await self._pins.tick()
        if (cycles := await self._pins.wait("irq", max_cycles)) is not None:
            for port in self._interface.results:
                [self._values[port.key]] = await self._get(self._regions[port.key])
            await self._put(CONTROL, [1 << ACKNOWLEDGE])
        return cycles

    def result(self, name: str) -> Word:
        return self._values[self._results[name].key]

    async def _load(self, contents: Mapping[str, list[int]]) -> None:
        for name, words in contents.items():
            await self._put(self._regions[self._arrays[name].keys[0]], words)

    async def _unload(self, names: Collection[str]) -> dict[str, list[Word]]:
        return {name: await self._get(self._regions[self._arrays[name].keys[0]]) for name in sorted(names)}

    async def _put(self, region: Region, words: Sequence[int]) -> None:
        patterns = (wrapped(int(word), region.width) for word in words)
        if data := b"".join(bits.to_bytes(region.stride, "little") for bits in patterns):
            _check(await self.master.write(region.offset, data), region)

    async def _get(self, region: Region) -> list[Word]:
        size, stride = region.words * region.stride, region.stride
        data = _check(await self.master.read(region.offset, size), region).data if size else b""
        return [int.from_bytes(data[at : at + stride], "little") for at in range(0, size, stride)]


def _check(answer: Any, region: Region) -> Any:
    if answer.resp:
        raise RuntimeError(f"the design refused an access to {region.name}; is it still running?")
    return answer


class AxiMasterDriver(AxiLiteDriver):
    """The driver for the `axi-master` interface. `ram` is cocotbext-axi's, with the arrays at `addresses`."""

    def __init__(self, dut: Any, interface: Interface, addresses: Mapping[str, int] | None = None) -> None:
        super().__init__(dut, interface)
        axi = _library()
        self.ram = axi.AxiRam(
            axi.AxiBus.from_prefix(dut, "m_axi"), dut["clk"], dut["rst"], size=1 << ADDRESS_BITS
        )
        self.addresses = dict(laid_out(interface, 0) if addresses is None else addresses)
        self._externals = {port.name: port for port in interface.externals}

    @property
    def _caller(self) -> Caller:
        return Caller(self._interface, self, self.addresses)

    async def read_register(self, offset: int) -> int:
        return await self.master.read_dword(offset)

    async def write_register(self, offset: int, value: int) -> None:
        await self.master.write_dword(offset, value)

    async def read_memory(self, address: int, length: int) -> bytes:
        return bytes(self.ram.read(address, length))

    async def write_memory(self, address: int, data: bytes) -> None:
        self.ram.write(address, data)

    async def run(
        self, scalars: Mapping[str, int], *, max_cycles: int, expected_cycles: int = 0
    ) -> int | None:
        await self._put(IRQ_ENABLE, [1])
        await self._caller.prepare({self._scalars[name].key: value for name, value in scalars.items()})
        await self._caller.start()
        await self._pins.tick()
        if (cycles := await self._pins.wait("irq", max_cycles)) is not None:
            self._values |= await self._caller.finish()
        return cycles

    async def _load(self, contents: Mapping[str, list[int]]) -> None:
        for name, words in contents.items():
            await self._caller.write(self._externals[name], words)

    async def _unload(self, names: Collection[str]) -> dict[str, list[Word]]:
        return {name: [*await self._caller.read(self._externals[name])] for name in names}


class AxiStreamDriver(Driver):
    """The driver for the `axi-stream` interface. `sources` and `sinks` are cocotbext-axi's, by array.

    Each run sends every input, as it was last written or last came back. For runs that overlap, hold `start`
    high and use `send` and `receive`.
    """

    def __init__(self, dut: Any, interface: Interface) -> None:
        super().__init__(dut, interface)
        self._axi = axi = _library()

        def end(kind: Any, port: StreamPort) -> Any:
            bus = axi.AxiStreamBus.from_prefix(dut, port.prefix, case_insensitive=False)
            return kind(bus, dut["clk"], dut["rst"], **({"byte_lanes": 1} if port.beat == 1 else {}))

        self._inputs = {port.name: port for port in interface.streams if not port.output}
        self._outputs = {port.name: port for port in interface.streams if port.output}
        self.sources = {name: end(axi.AxiStreamSource, port) for name, port in self._inputs.items()}
        self.sinks = {name: end(axi.AxiStreamSink, port) for name, port in self._outputs.items()}
        self._contents: dict[str, list[int]] = {port.name: [0] * port.words for port in interface.streams}

    def send(self, name: str, words: Iterable[int]) -> None:
        """Queue a frame on the input of that array or stream."""
        port = self._inputs[self._arrays[name].name]
        items = [wrapped(int(word), port.width) for word in words]
        line = port.line if port.framing == "video" else max(len(items), 1)
        for start in range(0, len(items), line):
            data: Sequence[int] = items[start : start + line]
            if port.beat > 1:
                data = b"".join(item.to_bytes(port.lane // 8, "little") for item in data)
            lanes = self.sources[port.name].byte_lanes
            user = [int(not start and at < lanes) for at in range(len(data))]
            self.sources[port.name].send_nowait(self._axi.AxiStreamFrame(data, tuser=user))

    async def receive(self, name: str) -> list[int]:
        """Wait for a frame on the output of that array, or a packet on that of a stream."""
        port = self._outputs[self._arrays[name].name]
        packets = range(port.words // port.line)
        return [word for _ in packets for word in _words(port, await self.sinks[port.name].recv())]

    async def run(
        self, scalars: Mapping[str, int], *, max_cycles: int, expected_cycles: int = 0
    ) -> int | None:
        """The cycles include those that the frames take."""
        for name in self.sources:
            self.send(name, self._contents[name])
        if (cycles := await super().run(scalars, max_cycles=max_cycles)) is not None:
            for name, sink in self.sinks.items():
                packets = [sink.recv_nowait() for _ in range(sink.count())]
                self._contents[name] = [
                    word for each in packets for word in _words(self._outputs[name], each)
                ]
        return cycles

    async def _load(self, contents: Mapping[str, list[int]]) -> None:
        self._contents |= contents

    async def _unload(self, names: Collection[str]) -> dict[str, list[Word]]:
        if unseen := sorted(set(names) - self.sinks.keys()):
            raise ValueError(f"the kernel never writes {', '.join(unseen)}, so no stream brings it back")
        return {name: [*self._contents[name]] for name in names}


def _words(port: StreamPort, packet: Any) -> list[int]:
    data, size = packet.tdata, port.lane // 8
    if port.beat == 1:
        return list(data)
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
