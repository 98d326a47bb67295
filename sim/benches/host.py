"""The host's side of a design's ports: reset, load, start, read back. Every simulator runs this code.

Simulators embed Python and import this module afresh for each run, so it imports nothing heavy.
"""

from __future__ import annotations

from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

from ...backend.interface import LATENCY, Elements, Interface, StreamPort, Wire
from ...ir.spans import wrapped

T = TypeVar("T")

# A word's bits, or None where a four-state simulator shows X or Z.
Word = int | None
# Told the stage of the work, how much of it is done, and about how much there is (0 if unknown).
Progress = Callable[[str, int, int], None]
# Flat bit patterns, keyed "arg0", "result0" and so on.
Inputs = Mapping[str, Sequence[int]]
Outputs = Mapping[str, Sequence[Word]]

RESET_CYCLES = 2
MAX_LATENCY = 10_000  # cycles
MAX_STALLS = 0.99  # of the cycles


def quiet(stage: str, done: int, total: int) -> None:
    """The progress display that shows nothing."""


def finished(work: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends."""
    try:
        work.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("the coroutine suspended")


class Pins(Protocol):
    """A running simulation, between two rising clock edges."""

    stride: int  # cycles that take a moment: progress is shown this often

    def set(self, port: str, value: int) -> None: ...

    def get(self, port: str) -> Word: ...

    async def tick(self) -> None:
        """Go past one rising edge."""
        ...

    async def wait(self, port: str, limit: int) -> int | None:
        """The number of edges after which `port` is high, or None after `limit` of them.

        Once the port has risen, the clock may run one cycle more.
        """
        ...

    async def burst(
        self, cycles: int, driven: Mapping[str, Sequence[int]], watched: Sequence[str]
    ) -> Mapping[str, Sequence[Word]]:
        """Go past some edges. Before each, read the `watched` ports and set those that are `driven`."""
        seen: dict[str, list[Word]] = {port: [] for port in watched}
        for cycle in range(cycles):
            for port, words in seen.items():
                words.append(self.get(port))
            for port, values in driven.items():
                self.set(port, values[cycle])
            await self.tick()
        return seen


@dataclass(frozen=True)
class Job:
    """Some runs of a design, each on the same inputs unless a subclass has other `turns`."""

    inputs: Inputs
    expected_cycles: int  # of one run
    max_cycles: int  # of one run
    runs: int = 1
    loaded_once: Collection[str] = ()  # the keys that are not loaded again
    stalls: float = 0  # the share of cycles in which each channel of a bus is held up
    seed: int = 0  # of those stalls
    lengths: Sequence[Mapping[str, int]] = ()  # in each run, of the outputs whose length varies
    latency: int = LATENCY  # of the memory that an AXI4 master reaches

    def turns(self) -> Generator[Inputs, tuple[Outputs, int], None]:
        """The inputs of each run. It is sent the outputs and the cycles of each."""
        again = {key: words for key, words in self.inputs.items() if key not in self.loaded_once}
        for run in range(self.runs):
            yield again if run else self.inputs

    @property
    def is_foreseen(self) -> bool:
        """Whether a run's inputs are known before the last one's outputs, so that runs can overlap."""
        return type(self).turns is Job.turns

    def with_stalls(self, cycles: int) -> int:
        """Ample time for what takes so many cycles with no stall."""
        return round((cycles + 1000) * 4 / (1 - self.stalls)) if self.stalls else cycles


@dataclass(frozen=True)
class Observation:
    """What the ports showed."""

    cycles: int | None  # of the first run; None if `done` never rose in one of them
    runs: Sequence[Mapping[str, Sequence[Word]]]  # the outputs of each that ended
    period: int | None = None  # the cycles between the ends of the last two
    fault: str | None = None  # what the design did that its ports must not, or why it stopped

    @property
    def outputs(self) -> Mapping[str, Sequence[Word]]:
        return self.runs[-1]


class Turn(NamedTuple):
    """A run that ended."""

    outputs: Outputs
    cycles: int
    ended: int  # in which cycle


async def observe(job: Job, run: Callable[[Inputs], Awaitable[Turn | None]]) -> Observation:
    """Take each of the job's turns, until one does not end."""
    runs, lengths, ends, turns = list[Outputs](), list[int](), list[int](), job.turns()
    inputs = next(turns, None)
    while inputs is not None:
        if (turn := await run(inputs)) is None:
            return Observation(None, runs)
        runs.append(
            runs[-1] if runs and runs[-1] == turn.outputs else turn.outputs
        )  # equal ones share memory
        lengths.append(turn.cycles)
        ends.append(turn.ended)
        try:
            inputs = turns.send((turn.outputs, turn.cycles))
        except StopIteration:
            inputs = None
    return Observation(next(iter(lengths), 0), runs, ends[-1] - ends[-2] if ends[1:] else None)


@dataclass(frozen=True)
class Bench:
    """The ports of the module that is simulated, and what is done with them. This one's are the design's."""

    interface: Interface

    @property
    def name(self) -> str:
        return self.interface.name

    def wires(self) -> Iterator[Wire]:
        return self.interface.wires()

    async def call(self, pins: Pins, job: Job, progress: Progress) -> Observation:
        return await Host(pins, self.interface, progress).call(job)


def ports(top: Interface | Bench) -> tuple[dict[str, int], dict[str, int]]:
    """The widths of a module's inputs, but for the clock, and of its outputs."""
    inputs = {"rst": 1} | {wire.name: wire.width for wire in top.wires() if not wire.output}
    return inputs, {wire.name: wire.width for wire in top.wires() if wire.output}


def all_ports(top: Interface | Bench) -> dict[str, int]:
    inputs, outputs = ports(top)
    return inputs | outputs


class Host:
    """Calls a design. Values are bit patterns, named by their port or their key ("arg0", "result0")."""

    def __init__(self, pins: Pins, interface: Interface, progress: Progress = quiet) -> None:
        self._pins = pins
        self._interface = interface
        self._progress = progress
        self._cycles = 0  # spent so far on loading, running and reading back
        arrays = (*interface.arrays, *interface.streams, *interface.memories, *interface.externals)
        self._arrays: dict[str, Elements] = {
            name: port for port in arrays for name in (port.name, *port.keys)
        }
        self._results = {name: port for port in interface.results for name in (port.name, port.key)}
        self._scalars = {name: port for port in interface.scalars for name in (port.name, port.key)}

    async def reset(self) -> None:
        """Set every input to 0 and pulse `rst`."""
        for port in ports(self._interface)[0]:
            self._pins.set(port, int(port == "rst"))
        for _ in range(RESET_CYCLES):
            await self._pins.tick()
        self._pins.set("rst", 0)
        await self._pins.tick()

    async def write(self, arrays: Mapping[str, Iterable[int]]) -> None:
        """Load whole arrays, flat and row-major, all at the same time."""
        contents = {}
        for name, values in arrays.items():
            port = self._arrays[name]
            mask = (1 << port.width) - 1
            words = contents[port.name] = [int(value) & mask for value in values]
            if len(words) != port.words and not (isinstance(port, StreamPort) and not port.counted):
                raise ValueError(f"expected {port.words} words for {port.name}, got {len(words)}")
        await self._load(contents)

    async def read(self, *names: str) -> dict[str, list[Word]]:
        """Read whole arrays, flat and row-major, all at the same time."""
        contents = await self._unload({self._arrays[name].name for name in names})
        return {name: contents[self._arrays[name].name] for name in names}

    async def run(
        self, scalars: Mapping[str, int], *, max_cycles: int, expected_cycles: int = 0
    ) -> int | None:
        """Start the design and wait for `done`. Gives the cycles taken, or None after `max_cycles`."""
        for name, value in scalars.items():
            self._pins.set(self._scalars[name].name, wrapped(int(value), self._scalars[name].width))
        if self._interface.ready and await self._pins.wait(self._interface.ready, max_cycles) is None:
            return None
        self._pins.set("start", 1)
        await self._pins.tick()
        self._pins.set("start", 0)
        cycles = 1
        while True:
            stride = min(self._pins.stride, max_cycles - cycles)
            if (waited := await self._pins.wait("done", stride)) is not None:
                return cycles + waited
            cycles += stride
            if cycles >= max_cycles:
                return None
            self._progress("simulating", cycles, max(expected_cycles, cycles))

    def result(self, name: str) -> Word:
        """A scalar result of the last run."""
        return self._pins.get(self._results[name].name)

    async def call(self, job: Job) -> Observation:
        """The whole procedure: one reset, and for each run loading, starting and reading back."""
        await self.reset()
        keys = [key for port in self._interface.readable for key in port.keys]

        async def run(inputs: Inputs) -> Turn | None:
            await self.write({key: words for key, words in inputs.items() if key in self._arrays})
            scalars = {key: words[0] for key, words in inputs.items() if key in self._scalars}
            cycles = await self.run(scalars, max_cycles=job.max_cycles, expected_cycles=job.expected_cycles)
            if cycles is None:
                return None
            ended = self._cycles = self._cycles + cycles
            results = {port.key: [self.result(port.key)] for port in self._interface.results}
            return Turn(await self.read(*keys) | results, cycles, ended)

        return await observe(job, run)

    async def _load(self, contents: Mapping[str, list[int]]) -> None:
        await self._sweep("loading", contents, contents)

    async def _unload(self, names: Collection[str]) -> dict[str, list[Word]]:
        return await self._sweep("reading back", names, {})

    async def _sweep(
        self, stage: str, names: Collection[str], written: Mapping[str, Sequence[int]]
    ) -> dict[str, list[Word]]:
        """Access every word of each array in turn, then idle until the last access is over.

        Gives the words of those that are not `written`.
        """
        arrays = [port for port in self._interface.arrays if port.name in names]
        ends = {end for port in arrays for end in (port.words, port.words + port.latency)}
        length = max(ends, default=0)
        read: dict[str, list[Word]] = {name: [] for name in names if name not in written}
        self._cycles += length
        for start, stop in pairwise(sorted({*range(0, length, self._pins.stride), *ends})):
            driven: dict[str, Sequence[int]] = {}
            for port in arrays:
                active, writes = start < port.words, port.name in written
                self._pins.set(f"{port.name}_en", int(active))
                self._pins.set(f"{port.name}_we", int(active and writes))
                if active:
                    driven[f"{port.name}_addr"] = range(start, stop)
                if active and writes:
                    driven[f"{port.name}_wdata"] = written[port.name][start:stop]
            due = [x.name for x in arrays if x.name in read and start < x.words + x.latency]
            watched = [f"{name}_{pin}" for name in due for pin in ("rvalid", "rdata")]
            seen = await self._pins.burst(stop - start, driven, watched)
            for name in due:
                pairs = zip(seen[f"{name}_rvalid"], seen[f"{name}_rdata"], strict=True)
                read[name] += [word for valid, word in pairs if valid == 1]
            self._progress(stage, stop, length)
        return read
