"""What `sim` does with a design behind AXI4-Lite."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...backend.buses.address_map import ACKNOWLEDGE, CONTROL, IRQ_ENABLE, START
from ...backend.interface import BUS_BYTES, BUS_WIDTH, Region
from .exchange import Channel, Exchange, RigBench
from .host import Inputs, Job, Observation, Pins, Progress, Turn, Word, observe

_PATIENCE = 64  # cycles for a transaction that is not stalled


@dataclass(frozen=True)
class LiteBench(RigBench):
    """Writes the inputs and the start bit, waits for the interrupt, and reads the outputs back."""

    def channels(self) -> list[Channel]:
        channels = [Channel(name, name, None, (), True) for name in ("irq", "s_axi_bvalid")]
        for name in ("aw", "w", "b", "ar", "r"):
            prefix = f"s_axi_{name}"
            parts = {prefix + part for part in ("addr", "prot", "data", "strb", "resp")}
            payload = tuple(wire for wire in self.interface.wires() if wire.name in parts)
            channels.append(Channel(prefix, f"{prefix}valid", f"{prefix}ready", payload, payload[0].output))
        return channels

    async def call(self, pins: Pins, job: Job, progress: Progress) -> Observation:
        rig = Exchange(pins, self, progress)
        await rig.reset(job)
        master = Master(rig, job)
        regions = {key: region for region in self.interface.regions for key in region.keys}
        shown = [port.key for port in self.interface.results]
        shown += [key for port in self.interface.arrays for key in port.keys]
        await master.write({IRQ_ENABLE: [1]})

        async def run(inputs: Inputs) -> Turn | None:
            await master.write({regions[key]: words for key, words in inputs.items() if key in regions})
            if (cycles := await master.run(lambda: master.write({CONTROL: [1 << START]}))) is None:
                return None
            ended = master.cycles
            await master.write({CONTROL: [1 << ACKNOWLEDGE]})
            return Turn({key: await master.read(regions[key]) for key in shown}, cycles, ended)

        return replace(await observe(job, run), fault=master.fault or rig.fault)


class Master:
    """An AXI4-Lite master. `cycles` counts those that its transactions and the runs have taken."""

    def __init__(self, rig: Exchange, job: Job) -> None:
        self._rig, self._job = rig, job
        self.cycles = 0
        self.fault: str | None = None

    async def write(self, contents: Mapping[Region, Sequence[int]]) -> None:
        strobes, mask = (1 << BUS_BYTES) - 1 << BUS_WIDTH, (1 << BUS_WIDTH) - 1
        addresses = [address for region in contents for address in _addresses(region)]
        data = (
            strobes | word >> shift & mask
            for region, words in contents.items()
            for word in words
            for shift in range(0, 8 * region.stride, BUS_WIDTH)
        )
        self._rig.send("s_axi_aw", addresses)
        self._rig.send("s_axi_w", data)
        await self._responses("s_axi_b", len(addresses), 0)

    async def read(self, region: Region) -> list[Word]:
        self._rig.send("s_axi_ar", _addresses(region))
        parts = await self._responses("s_axi_r", len(_addresses(region)), BUS_WIDTH)
        count = region.stride // BUS_BYTES
        elements = (parts[at : at + count] for at in range(0, len(parts), count))
        return [
            None if None in each else sum((part or 0) << BUS_WIDTH * at for at, part in enumerate(each))
            for each in elements
        ]

    async def run(self, start: Callable[[], Awaitable[None]]) -> int | None:
        """The cycles from the design's own `start` to its `done`, or None with no interrupt in time."""
        rig = self._rig
        await rig.until(lambda: False, 1)  # so that the last interrupt is seen to be over
        rig.clear("s_axi_bvalid")
        rig.clear("irq")
        await start()
        if not await rig.until(lambda: rig.times["irq"], self._job.max_cycles + 1):
            return None
        # The response comes a cycle after `start`, and the interrupt two after `done`.
        cycles = rig.times["irq"][0] - rig.times["s_axi_bvalid"][0] - 1
        self.cycles += cycles
        return cycles

    async def _responses(self, channel: str, count: int, data_bits: int) -> list[Word]:
        rig, began = self._rig, self._rig.now
        patience = self._job.with_stalls(count * _PATIENCE)
        if not await rig.until(lambda: len(rig.items[channel]) >= count, patience):
            self.fault = self.fault or f"the design did not answer on {channel}"
        items, times = rig.take(channel, count)
        if times:
            self.cycles += times[-1] - began
        if any(item and item >> data_bits for item in items):
            self.fault = self.fault or f"the design answered with an error on {channel}"
        return items


def _addresses(region: Region) -> range:
    return range(region.offset, region.offset + region.words * region.stride, BUS_BYTES)
