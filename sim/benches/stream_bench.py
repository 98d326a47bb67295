"""What `sim` does with a design behind AXI4-Stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat

from ...backend.interface import StreamPort, Wire
from .deadlock import Wait, deadlock
from .exchange import Channel, Exchange, RigBench
from .host import Inputs, Job, Observation, Pins, Progress, Turn, Word, observe

_AFTERMATH = 32  # cycles after the last run in which no beat may follow
_GLANCE = 64  # cycles for which tasks must wait for each other, to be deadlocked and not just slow
_ROUND = 4096  # cycles between two looks for a deadlock


def _channel(port: StreamPort) -> Channel:
    payload = tuple(pin.under(port.prefix) for pin in port.payload())
    return Channel(port.prefix, f"{port.prefix}_tvalid", f"{port.prefix}_tready", payload, port.output)


def beats_of(port: StreamPort, words: Sequence[int]) -> list[int]:
    """One frame, as the items of the port's channel."""
    channel, beats = _channel(port), list[int]()

    def marks(**given: int) -> int:
        return channel.pack(given.get(x.name.rpartition("_")[2], 0) for x in channel.payload)

    line, last = port.line if port.counted else len(words), marks(tlast=1)
    for start in range(0, len(words), line or 1):
        part = words[start : start + line]
        if port.beat > 1:
            groups = (part[at : at + port.beat] for at in range(0, line, port.beat))
            part = [
                marks(
                    tdata=sum(word << at * port.lane for at, word in enumerate(group)),
                    tkeep=(1 << len(group) * port.lane // 8) - 1,
                )
                for group in groups
            ]
        beats += part
        beats[-1] |= last
    if beats:
        beats[0] |= marks(tuser=1)
    return beats or [last] * (not port.output)


def _elements(port: StreamPort, beats: Sequence[Word], frame: Sequence[int]) -> tuple[list[Word], bool]:
    """What the beats hold, and whether they have the marks of `frame`, which holds zeros."""
    bits, size = port.lane * port.beat, port.lane // 8
    marked = all(a is None or a >> bits == b >> bits for a, b in zip(beats, frame, strict=False))
    mask = (1 << port.lane) - 1
    if port.beat == 1:
        return [beat and beat & mask for beat in beats], marked
    lanes = range(port.beat)
    kept = ((x, at) for x in beats for at in lanes if x is None or x >> bits + 1 + at * size & 1)
    return [beat and beat >> at * port.lane & mask for beat, at in kept], marked


@dataclass(frozen=True)
class StreamBench(RigBench):
    """Offers every run's scalars and frames at once, so that runs overlap as far as the design lets them."""

    waits: tuple[Wait, ...] = ()

    def channels(self) -> list[Channel]:
        ports = self.interface
        start = Channel(
            "start", "start", ports.ready, tuple(Wire(x.name, x.width) for x in ports.scalars), False
        )
        done = Channel("done", "done", None, tuple(Wire(x.name, x.width, True) for x in ports.results), True)
        return [start, done, *map(_channel, ports.streams)]

    def alarms(self) -> dict[str, str]:
        flags = ((x.prefix, pin.name) for x in self.interface.streams for pin in x.pins())
        return {
            f"{prefix}_{flag}": f"the design found a right frame on {prefix} too {flag}"
            for prefix, flag in flags
            if flag in ("short", "long")
        }

    def probes(self) -> list[Wire]:
        return [Wire(wait.probe, 1, True) for wait in self.waits]

    async def call(self, pins: Pins, job: Job, progress: Progress) -> Observation:
        rig = Exchange(pins, self, progress)
        await rig.reset(job)
        caller = _Caller(self, rig, pins, job)
        seen = await observe(job, caller.run)
        if seen.cycles is not None:
            await rig.until(lambda: False, _AFTERMATH)
            caller.faults += [f"{name} gave more than the runs should" for name, x in rig.items.items() if x]
        return replace(seen, fault=next(iter(caller.faults), rig.fault))


class _Caller:
    def __init__(self, bench: StreamBench, rig: Exchange, pins: Pins, job: Job) -> None:
        self._waits, self._interface, self._rig, self._pins, self._job = (
            bench.waits,
            bench.interface,
            rig,
            pins,
            job,
        )
        self._start, self._done, *_ = bench.channels()
        self._ended = 0  # runs
        self.faults: list[str] = []

    async def run(self, inputs: Inputs) -> Turn | None:
        rig, interface, job = self._rig, self._interface, self._job
        offered = rig.now + 1
        if not (job.is_foreseen and self._ended):
            self._offer(inputs, job.runs if job.is_foreseen else 1)
        if not await self._finish():
            return None
        [results], [done] = rig.take("done", 1)
        outputs = {
            x.key: [word] for x, word in zip(interface.results, self._done.unpack(results), strict=True)
        }
        lasts: list[int] = []
        for port in interface.streams:
            if port.output:
                words, times = self._frame(port, done)
                outputs |= dict.fromkeys(port.keys, words)
                lasts += times[-1:]
        ended = max(lasts) if lasts and not interface.results else done
        began = offered if self._ended else rig.began
        self._ended += 1
        return Turn(outputs, ended - began + 1, ended)

    def _offer(self, inputs: Inputs, runs: int) -> None:
        scalars = self._start.pack(inputs[port.key][0] for port in self._interface.scalars)
        self._rig.send("start", repeat(scalars, runs))
        for port in self._interface.streams:
            if not port.output:
                frame = beats_of(port, next(inputs[key] for key in port.keys if key in inputs))
                self._rig.send(port.prefix, chain.from_iterable(repeat(frame, runs)))

    def _frame(self, port: StreamPort, done: int) -> tuple[list[Word], list[int]]:
        """The run's elements, and the cycles of their beats."""
        length = port.words if port.counted else self._job.lengths[self._ended][port.keys[0]]
        frame = beats_of(port, [0] * length)
        beats, times = self._rig.take(port.prefix, len(frame))
        words, is_marked = _elements(port, beats, frame)
        if not is_marked:
            self.faults.append(f"{port.prefix} has tlast, tuser or tkeep in the wrong beats")
        if times and times[-1] >= done:
            self.faults.append(f"`done` came before the last beat on {port.prefix}")
        return words, times

    async def _finish(self) -> bool:
        """Wait for the end of a run, but not through a deadlock."""
        rig, pins = self._rig, self._pins
        deadline = rig.now + self._job.max_cycles
        step = _ROUND if self._waits else self._job.max_cycles
        while not await rig.until(lambda: rig.items["done"], min(step, deadline - rig.now)):
            waits = [wait for at, wait in enumerate(self._waits) if pins.get(f"probe{at}") == 1]
            if (pins.get("calm") or 0) >= _GLANCE and (found := deadlock(waits)):
                self.faults.append(found)
                return False
            if rig.now >= deadline:
                return False
        return True
