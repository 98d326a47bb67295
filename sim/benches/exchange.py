"""The host's side of a rig (`rig.py`), which feeds and taps a design's channels at the simulator's speed.

Python sends and collects items in bursts, and sleeps while nothing moves. The design cannot tell: each feed
has a queue that does not run dry while there is more to send.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from ...backend.interface import Wire
from .host import RESET_CYCLES, Bench, Job, Pins, Progress, Word, ports

DEPTH = 2048  # of a feed's queue. It is topped up when half empty, and no burst is longer than that half.
LAG = 2  # cycles from a transfer until the rig shows it, which allows for `Pins.wait` running one over
SHARE_BITS = 16  # of the share of cycles in which a channel is stalled
_SHORTEST = 8  # burst


@dataclass(frozen=True)
class Channel:
    """Ports of a design that move an item at each edge at which `valid` and any `ready` are high.

    An item is the bits of the `payload`, the first wire lowest.
    """

    name: str
    valid: str
    ready: str | None
    payload: tuple[Wire, ...]
    output: bool

    @property
    def width(self) -> int:
        return sum(wire.width for wire in self.payload)

    def pack(self, values: Iterable[int]) -> int:
        pairs = reversed(list(zip(self.payload, values, strict=True)))
        item = 0
        for wire, value in pairs:
            item = item << wire.width | value & (1 << wire.width) - 1
        return item

    def unpack(self, item: Word) -> list[Word]:
        values: list[Word] = []
        for wire in self.payload:
            values.append(item and item & (1 << wire.width) - 1)
            item = item and item >> wire.width
        return values


@dataclass(frozen=True)
class RigBench(Bench):
    """A bench whose top module is a rig around the design."""

    @property
    def name(self) -> str:
        return f"{self.interface.name}_rig"

    def channels(self) -> Sequence[Channel]:
        raise NotImplementedError

    def alarms(self) -> dict[str, str]:
        """The design's outputs that must stay low, and what each means."""
        return {}

    def probes(self) -> Sequence[Wire]:
        """The design's outputs that the rig hands on, as `probe0` and so on."""
        return ()

    def faults(self) -> list[str]:
        """What each bit of the rig's `faults` means."""
        senders = (x.name for x in self.channels() if x.output and x.ready)
        return [*self.alarms().values(), *(f"{name} changed a beat before it was taken" for name in senders)]

    def wires(self) -> Iterator[Wire]:
        yield from (Wire("share", SHARE_BITS), Wire("seed", 32), Wire("wanted", 1, True))
        yield from (Wire("now", 64, True), Wire("began", 64, True), Wire("calm", 8, True))
        yield Wire("faults", len(self.faults()) + 1, True)
        yield from (wire._replace(name=f"probe{at}") for at, wire in enumerate(self.probes()))
        for at, channel in enumerate(self.channels()):
            yield Wire(f"item{at}", channel.width + 1, channel.output)  # bit 0 says that there is one
            if not channel.output:
                yield from (Wire(f"more{at}", 1), Wire(f"level{at}", DEPTH.bit_length(), True))


class Exchange:
    """A running rig. `items` and `times` hold what came out on each channel, and in which cycles."""

    def __init__(self, pins: Pins, bench: RigBench, progress: Progress) -> None:
        self._pins, self._bench, self._progress = pins, bench, progress
        channels = bench.channels()
        self._numbers = {channel.name: at for at, channel in enumerate(channels)}
        self._taps = {f"item{self._numbers[x.name]}": x.name for x in channels if x.output}
        self._pending: dict[int, Iterator[int]] = {}
        self._expected = self._shown = 0  # cycles in all, and when progress was last shown
        self.items: dict[str, deque[Word]] = {name: deque() for name in self._taps.values()}
        self.times: dict[str, deque[int]] = {name: deque() for name in self._taps.values()}

    async def reset(self, job: Job) -> None:
        settings = {"rst": 1, "share": int(job.stalls * (1 << SHARE_BITS)), "seed": job.seed % (1 << 32)}
        for port in ports(self._bench)[0]:
            self._pins.set(port, settings.get(port, 0))
        for _ in range(RESET_CYCLES):
            await self._pins.tick()
        self._pins.set("rst", 0)
        await self._pins.tick()
        self._expected = job.runs * job.expected_cycles

    @property
    def now(self) -> int:
        return self._pins.get("now") or 0

    @property
    def began(self) -> int:
        """The cycle in which the design took its first item."""
        return self._pins.get("began") or 0

    @property
    def fault(self) -> str | None:
        """The first of the bench's `faults` that has happened."""
        if (bits := self._pins.get("faults")) is None:
            return "a handshake or a flag of the design was X (unknown)"
        return next((text for at, text in enumerate(self._bench.faults()) if bits >> at & 1), None)

    def send(self, channel: str, items: Iterable[int]) -> None:
        at = self._numbers[channel]
        self._pending[at] = chain(self._pending.get(at, ()), items)
        self._pins.set(f"more{at}", 1)

    def take(self, channel: str, count: int) -> tuple[list[Word], list[int]]:
        """Remove the oldest items, up to `count` of them, and give them and their times."""
        items, times = self.items[channel], self.times[channel]
        each = range(min(count, len(items)))
        return [items.popleft() for _ in each], [times.popleft() for _ in each]

    def clear(self, channel: str) -> None:
        self.items[channel].clear()
        self.times[channel].clear()

    async def until(self, is_over: Callable[[], object], limit: int) -> bool:
        """Run until that holds, and say whether it did within `limit` cycles."""
        deadline, length = self.now + limit + LAG + 1, _SHORTEST
        while not is_over():
            if (left := deadline - self.now) <= 0:
                return False
            if (now := self.now) - self._shown >= self._pins.stride:
                self._shown = now
                self._progress("simulating", now, max(self._expected, now))
            if self._pins.get("wanted") == 0 and all(self._room(at) <= DEPTH // 2 for at in self._pending):
                length = _SHORTEST
                if await self._pins.wait("wanted", min(self._pins.stride, left)) is None:
                    continue
            await self._burst(min(length, left))
            length = min(2 * length, DEPTH // 2)
        return True

    def _room(self, feed: int) -> int:
        return DEPTH - (self._pins.get(f"level{feed}") or 0)

    async def _burst(self, cycles: int) -> None:
        driven, first = dict[str, list[int]](), self.now - LAG
        for at, items in list(self._pending.items()):
            count = min(cycles, self._room(at))
            tape = driven[f"item{at}"] = [item << 1 | 1 for item in islice(items, count)]
            if len(tape) < count:
                del self._pending[at]
                self._pins.set(f"more{at}", 0)
            tape += [0] * (cycles - len(tape))
        seen = await self._pins.burst(cycles, driven, list(self._taps))
        for port in driven:
            self._pins.set(port, 0)
        for port, name in self._taps.items():
            self.times[name] += [at for at, word in enumerate(seen[port], first) if word != 0]
            self.items[name] += [word and word >> 1 for word in seen[port] if word != 0]
