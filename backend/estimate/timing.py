"""The period of a design with several tasks, and the depths that its channels need to keep it.

The slowest task never waits. Those that feed it run as late as they can, and those that it feeds as early;
and so on outwards. That is a schedule which repeats with the slowest task's period, and a channel gets room
for the most that it ever holds in it. Tasks that only wait on channels then keep that period too, and however
the streams stall, they cannot deadlock (Kahn, IFIP Congress 1974).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...hardware.channels import Channel
from ...hardware.components import closure, components
from ...ir.semantics.columns import Column
from ..design import Stream, Timing
from .timeline import Timeline

Needs = Iterable[tuple[Column, Column]]  # cycles of a timeline, and a time for each

_NEVER = 1 << 60
_THROUGH_FIFO = 2  # cycles from a push to the first pop that can take its item
_EFFORT, _ROUND = 2_000_000, 5_000  # in items: of all the rounds that time a first run, and the least of one
_SETTLING = 3  # runs, beyond those that are inside at once, after which their pace is taken to be steady
_HANDSHAKE = 8  # cycles in which a run that ends lets the tasks start another


@dataclass(frozen=True, eq=False)
class Flow:
    """The writer claims room on `free` and hands over on `full`; a FIFO is both. It has `count` items a run.

    That is 0 if only the tasks can tell.
    """

    writer: str | None
    reader: str | None
    free: Channel
    full: Channel
    count: int


@dataclass(frozen=True, eq=False)
class _Edge:
    """For each item of a flow, four cycles in the runs of its two tasks."""

    writer: str
    reader: str
    claimed: Column
    given: Column
    taken: Column
    freed: Column
    latency: int


class _Clock:
    """How far behind its timeline a task is at each of its transfers, at its start and at its end."""

    def __init__(self, timeline: Timeline) -> None:
        lists = [*timeline.early.values(), *(() if timeline.exact else timeline.late.values())]
        cycles = np.sort(np.concatenate([np.array([0, timeline.cycles]), *lists]), kind="stable")
        self._points, self.length = cycles[np.diff(cycles, prepend=-1) > 0], timeline.cycles
        self._launch = timeline.launch
        self._delays = np.zeros(len(self._points), np.int64)

    @property
    def waiting(self) -> int:
        """A measure that grows with any delay."""
        return int(self._delays.sum())

    def at(self, cycles: Column | int) -> Column:
        return cycles + self._delays[np.searchsorted(self._points, cycles)]

    def follow(self, needs: Needs, period: int | None, *, stalls_after: bool = False) -> None:
        """As early as it can be, if some cycles come no sooner than these times; with no period, once.

        The hardware `stalls_after` the cycle of a pop that finds nothing, which is a little sooner.
        """
        delays = np.full(len(self._points), -_NEVER if period else self._launch)
        for cycles, times in needs:
            np.maximum.at(delays, np.searchsorted(self._points, cycles + stalls_after), times - cycles)
        delays = np.maximum.accumulate(delays)
        self._delays = np.maximum(delays, delays[-1] - (period - self.length)) if period else delays

    def lead(self, needs: Needs, period: int) -> None:
        """As late as it can be, if each comes no later."""
        delays = np.full(len(self._points), _NEVER)
        for cycles, times in needs:
            np.minimum.at(delays, np.searchsorted(self._points, cycles), times - cycles)
        delays = np.minimum.accumulate(delays[::-1])[::-1]
        self._delays = np.minimum(delays, delays[0] + (period - self.length))


class Rates:
    """`depths` has the items, or slabs, that each flow must have room for. Runs may not `overlap`."""

    def __init__(
        self,
        timelines: Mapping[str, Timeline],
        flows: Sequence[Flow],
        streams: Sequence[Stream],
        overlap: bool,
    ) -> None:
        self._timelines, self._clocks = timelines, {name: _Clock(each) for name, each in timelines.items()}
        edges = {flow: edge for flow in flows if (edge := self._edge(flow))}
        needs = {task: [x.writer for x in edges.values() if x.reader == task] for task in timelines}
        groups = components(needs)
        # Nothing is computed of a channel that leads back to an earlier task.
        place = {task: at for at, group in enumerate(groups) for task in group}
        edges = {flow: edge for flow, edge in edges.items() if place[edge.writer] < place[edge.reader]}
        self._flows, self._edges, self._order = edges, [*edges.values()], [*place]
        self._streams, self._overlap = streams, overlap
        self._periods = {name: each.cycles for name, each in timelines.items()}
        self._period = max(self._periods.values()) if overlap else _NEVER >> 8
        (self._steady if overlap else self._single)(self._period)
        inside = self._end() - min(int(clock.at(0)) for clock in self._clocks.values())
        self._runs = max(-(-(inside + _HANDSHAKE) // self._period), 2) if overlap else 1
        self._exact = len(edges) == len(flows) and all(each.exact for each in timelines.values())
        # If the data has a say, any task may turn out the slowest, and none should wait for a whole run.
        least = 2 if overlap and not self._exact else 1
        self.depths = {flow: max(self._held(edge), least) for flow, edge in edges.items()}

    def economise(self, flows: Iterable[Flow], period: int) -> None:
        """Leaves each of `flows`, which hold whole frames, one fewer, where that keeps within `period`."""
        for flow in flows if self._overlap and self._exact and period > self._period else ():
            fewer = self.depths | {flow: self.depths[flow] - 1}
            if fewer[flow] and (slower := self._simulated(fewer)) and slower <= period:
                self.depths, self._period = fewer, max(slower, self._period)
                self._runs = max(self._runs, 3)  # A run now waits longer inside.

    def _simulated(self, rooms: Mapping[Flow, int]) -> int | None:
        """The period with channels of these depths, unless that takes too long to find."""
        runs = self._runs + _SETTLING
        if runs * sum(len(edge.claimed) for edge in self._edges) > _EFFORT // 4:
            return None
        timelines = {task: each.repeated(runs) for task, each in self._timelines.items()}
        whole = Rates(timelines, [*self._flows], (), overlap=False)
        if not whole._first_run(rooms, is_ample=False):
            return None
        ends = (whole._clocks[task].at(np.array([runs - 1, runs]) * n) for task, n in self._periods.items())
        return max(int(last - before) for before, last in ends)

    def timing(self, rooms: Mapping[Flow, int]) -> Timing:
        """With channels of these depths. One that is shallower than it needs may lengthen the period."""
        is_ample = all(rooms[flow] >= depth for flow, depth in self.depths.items())
        is_settled = self._first_run(rooms, is_ample)
        total, times = self._end() + 1, {False: list[int](), True: list[int]()}
        for stream in self._streams:
            for task, timeline in self._timelines.items():
                if len(cycles := timeline.early.get(stream.channel, ())):
                    times[stream.output].append(int(self._clocks[task].at(cycles[-stream.output])))
        last = max(times[True]) + _THROUGH_FIFO if times[True] else total
        period = self._period if is_ample or not (self._overlap and self._exact) else self._simulated(rooms)
        exact = self._exact and (is_ample or (is_settled and bool(period)))
        if not self._overlap:
            return Timing(total, total, self._periods, 1, exact)
        return Timing(
            period or self._period, last - min(times[False], default=0) + 1, self._periods, self._runs, exact
        )

    def _edge(self, flow: Flow) -> _Edge | None:
        """Transfers that cannot be listed might all be at the start of their task, or all at its end."""
        if flow.writer is None or flow.reader is None:
            return None
        writer, reader = self._timelines[flow.writer], self._timelines[flow.reader]
        cycles = [
            writer.early.get(flow.free, np.zeros(flow.count, np.int64)),
            writer.late.get(flow.full, np.full(flow.count, writer.cycles)),
            reader.early.get(flow.full, np.zeros(flow.count, np.int64)),
            reader.late.get(flow.free, np.full(flow.count, reader.cycles)),
        ]
        if len(set(map(len, cycles))) > 1 or not len(cycles[0]):
            return None
        return _Edge(
            flow.writer, flow.reader, *cycles, latency=_THROUGH_FIFO if flow.free is flow.full else 1
        )

    def _arrivals(self, task: str, timed: Iterable[str]) -> list[tuple[Column, Column]]:
        inputs = (edge for edge in self._edges if edge.reader == task and edge.writer in timed)
        return [(edge.taken, self._clocks[edge.writer].at(edge.given) + edge.latency) for edge in inputs]

    def _vacancies(self, task: str, rooms: Mapping[Flow, int]) -> Iterator[tuple[Column, Column]]:
        """When there is room for what it hands over. A FIFO's writer goes on for a cycle even so."""
        for flow, edge in self._flows.items():
            if edge.writer == task and (room := rooms[flow]) < len(edge.claimed):
                is_fifo, freed = flow.free is flow.full, self._clocks[edge.reader].at(edge.freed[:-room])
                yield np.minimum(edge.claimed[room:] + is_fifo, self._clocks[task].length - 1), freed + 1

    def _first_run(self, rooms: Mapping[Flow, int], is_ample: bool) -> bool:
        """Times it as if no channel filled, and then again as long as any does. Gives whether that ended."""
        for task in self._order:
            self._clocks[task].follow(self._arrivals(task, self._order), None, stalls_after=True)
        outlets = [edge.writer for edge in self._edges]
        outlets += (
            task
            for x in self._streams
            for task, own in self._timelines.items()
            if x.output and x.channel in own.early
        )
        if is_ample and (len(set(outlets)) == len(outlets) or not self._overlap):
            return True  # A task that waits for its only reader keeps no other waiting.
        for _ in range(_EFFORT // (_ROUND + sum(len(edge.claimed) for edge in self._edges)) + 1):
            before = sum(clock.waiting for clock in self._clocks.values())
            for task in (*reversed(self._order), *self._order):
                needs = [*self._arrivals(task, self._order), *self._vacancies(task, rooms)]
                self._clocks[task].follow(needs, None, stalls_after=True)
            if before == sum(clock.waiting for clock in self._clocks.values()):
                return True
        return False

    def _end(self) -> int:
        return max(int(clock.at(clock.length)) for clock in self._clocks.values())

    def _deadlines(self, task: str, timed: Iterable[str]) -> list[tuple[Column, Column]]:
        outputs = (edge for edge in self._edges if edge.writer == task and edge.reader in timed)
        return [(edge.given, self._clocks[edge.reader].at(edge.taken) - edge.latency) for edge in outputs]

    def _single(self, period: int) -> None:
        """One run ends as soon as it can, and each task that feeds another runs as late as that allows."""
        for task in self._order:
            self._clocks[task].follow(self._arrivals(task, self._order), None)
        end = np.array([self._end()])
        for task, clock in ((task, self._clocks[task]) for task in reversed(self._order)):
            if deadlines := self._deadlines(task, self._order):
                clock.lead([*deadlines, (np.array([clock.length]), end)], period)

    def _steady(self, period: int) -> None:
        timed: list[str] = []
        while left := [task for task in self._order if task not in timed]:
            count = len(timed)
            feeding = closure(timed, lambda task: (x.writer for x in self._edges if x.reader == task))
            for task in (task for task in reversed(left) if task in feeding):
                self._clocks[task].lead(self._deadlines(task, timed), period)
                timed.append(task)
            fed = closure(timed, lambda task: (x.reader for x in self._edges if x.writer == task))
            for task in (task for task in left if task in fed and task not in timed):
                self._clocks[task].follow(self._arrivals(task, timed), period)
                timed.append(task)
            if len(timed) == count:
                timed.append(max(left, key=lambda task: self._clocks[task].length))
                self._clocks[timed[-1]].follow((), None)

    def _held(self, edge: _Edge) -> int:
        """The most items that have been claimed and not yet freed, those of earlier runs among them."""
        claimed, freed = self._clocks[edge.writer].at(edge.claimed), self._clocks[edge.reader].at(edge.freed)
        runs = (claimed - freed[0]) // self._period
        gone = runs * len(freed) + np.searchsorted(freed, claimed - runs * self._period)
        return max(int((np.arange(1, len(claimed) + 1) - gone).max()), 1)
