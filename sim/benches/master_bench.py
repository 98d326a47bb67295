"""What `sim` does with a design that is an AXI4 master."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from ...backend.buses.address_map import IRQ_ENABLE
from ...backend.interface import BUS_WIDTH, Region, Wire
from .caller import Caller, laid_out
from .exchange import Exchange
from .host import Inputs, Job, Observation, Pins, Progress, Turn, observe
from .lite_bench import LiteBench, Master

BASE = 1 << 31  # of the memory; an access below or above it is a fault
LATENCY_BITS = 16
_GUARD = 64  # bytes around each array, at least
_MOST_SKEW = 15  # elements

_RULES = (
    "a burst crosses a 4 KB boundary",
    "a burst reaches outside the memory",
    "a burst is not of whole, incrementing beats",
    "wlast is not in a burst's last beat",
    *(f"m_axi_{channel} changed before it was taken" for channel in ("ar", "aw", "w")),
)


@dataclass(frozen=True)
class MasterBench(LiteBench):
    """The arrays lie among random bytes, which must stay. With stalls, they have odd addresses too."""

    @property
    def beats(self) -> int:
        """The depth of the memory, a power of two."""
        size = (
            sum(x.bytes + _GUARD + 64 + (_MOST_SKEW + 1) * x.size for x in self.interface.externals) + _GUARD
        )
        return 1 << (8 * size // self.interface.bus_bits).bit_length()

    def faults(self) -> list[str]:
        return [*super().faults(), *_RULES]

    def wires(self) -> Iterator[Wire]:
        """A word that is not written is on `read` a cycle after its `place`."""
        yield from super().wires()
        yield from (Wire("latency", LATENCY_BITS), Wire("place", self.beats.bit_length()), Wire("writes", 1))
        yield from (Wire("written", self.interface.bus_bits), Wire("read", self.interface.bus_bits, True))

    async def call(self, pins: Pins, job: Job, progress: Progress) -> Observation:
        rig, interface = Exchange(pins, self, progress), self.interface
        await rig.reset(job)
        pins.set("latency", job.latency)
        noise, master = Random(job.seed), Master(rig, job)
        addresses = laid_out(
            interface, BASE, gap=_GUARD, skew=noise.randint(1, _MOST_SKEW) if job.stalls else 0
        )
        board = _Board(
            pins, master, interface.bus_bits // 8, noise.randbytes(self.beats * interface.bus_bits // 8)
        )
        caller, strays = Caller(interface, board, addresses), list[str]()
        await master.write({IRQ_ENABLE: [1]})

        async def run(inputs: Inputs) -> Turn | None:
            for port in interface.externals:
                if port.is_argument:
                    await caller.write(port, next(inputs[key] for key in port.keys if key in inputs))
            await board.load()
            await caller.prepare({port.key: inputs[port.key][0] for port in interface.scalars})
            before = bytearray(board.image)
            if (cycles := await master.run(caller.start)) is None:
                return None
            ended = master.cycles
            outputs = {key: [word] for key, word in (await caller.finish()).items()}
            strays.extend(["the design wrote X (unknown bits)"] * (not await board.unload()))
            for port in (port for port in interface.externals if port.writes):
                outputs |= dict.fromkeys(port.keys, await caller.read(port))
                span = slice(at := addresses[port.name] - BASE, at + port.bytes)
                before[span] = board.image[span]
            strays.extend(["the design wrote outside its arrays"] * (before != board.image))
            return Turn(outputs, cycles, ended)

        return replace(await observe(job, run), fault=rig.fault or master.fault or next(iter(strays), None))


class _Board:
    """A `Bus` whose memory is an `image`, which is copied to and from the rig's."""

    def __init__(self, pins: Pins, master: Master, beat: int, image: bytes) -> None:
        self._pins, self._master, self._beat, self.image = pins, master, beat, bytearray(image)
        self._places = range(len(image) // beat)

    async def read_register(self, offset: int) -> int:
        return (await self._master.read(Region("", (), (), BUS_WIDTH, offset, False)))[0] or 0

    async def write_register(self, offset: int, value: int) -> None:
        await self._master.write({Region("", (), (), BUS_WIDTH, offset, True): [value]})

    async def read_memory(self, address: int, length: int) -> bytes:
        return bytes(self.image[address - BASE : address - BASE + length])

    async def write_memory(self, address: int, data: bytes) -> None:
        self.image[address - BASE : address - BASE + len(data)] = data

    async def load(self) -> None:
        words = [
            int.from_bytes(self.image[at * self._beat : (at + 1) * self._beat], "little")
            for at in self._places
        ]
        self._pins.set("writes", 1)
        await self._pins.burst(len(words), {"place": self._places, "written": words}, ())
        self._pins.set("writes", 0)

    async def unload(self) -> bool:
        """Whether every bit is known."""
        _, *words = (await self._pins.burst(len(self._places) + 1, {"place": [*self._places, 0]}, ["read"]))[
            "read"
        ]
        self.image[:] = b"".join([(word or 0).to_bytes(self._beat, "little") for word in words])
        return None not in words
