"""The period of a design with several tasks, and the depths that its channels need to keep it.

The slowest task never waits. Those that feed it run as late as they can, and those that it feeds as early;
and so on outwards. That is a schedule which repeats with the slowest task's period, and a channel gets room
for the most that it ever holds in it. Tasks that only wait on channels then keep that period too, and however
the streams stall, they cannot deadlock (Kahn, IFIP Congress 1974).
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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

    def at(self, cycles: Column | int) -> Column:
        return cycles + self._delays[np.searchsorted(self._points, cycles)]

    def follow(self, needs: Needs, period: int | None, *, stalls_after: bool = False) -> None:
        """As early as it can be, if some cycles come no sooner than these times; with no period, once.

        The hardware `stalls_after` the cycle of a pop that finds nothing, which is a little sooner.
        """
        delays = np.full(len(self._points), -_NEVER if period else self._launch)
        for cycles, times in needs:
            np.maximum.at(delays, np.searchsorted(self._points, cycles) + stalls_after, times - cycles)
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
        self._edges, self._order = [*edges.values()], [*place]
        periods = {name: each.cycles for name, each in timelines.items()}
        latency, total = self._first_run(streams)
        period = max(periods.values()) if overlap else 2 * (sum(periods.values()) + total)
        (self._steady if overlap else self._single)(period)
        self.depths = {flow: self._held(edge, period) for flow, edge in edges.items()}
        inside = self._end() - min(int(clock.at(0)) for clock in self._clocks.values())
        runs = max(-(-(inside + _HANDSHAKE) // period), 2) if overlap else 1
        exact = len(edges) == len(flows) and all(each.exact for each in timelines.values())
        if overlap and not exact:  # Any task may turn out the slowest, and none should wait for a whole run.
            self.depths = {flow: max(depth, 2) for flow, depth in self.depths.items()}
        self.timing = Timing(
            period if overlap else total, latency if streams else total, periods, runs, exact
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

    def _follow(
        self, task: str, timed: Iterable[str], period: int | None, *, stalls_after: bool = False
    ) -> None:
        inputs = [edge for edge in self._edges if edge.reader == task and edge.writer in timed]
        needs = ((edge.taken, self._clocks[edge.writer].at(edge.given) + edge.latency) for edge in inputs)
        self._clocks[task].follow(needs, period, stalls_after=stalls_after)

    def _first_run(self, streams: Sequence[Stream]) -> tuple[int, int]:
        """The cycles from the first item in to the last one out, and from the start to the end."""
        for task in self._order:
            self._follow(task, self._order, None, stalls_after=True)
        total = self._end() + 1
        times: dict[bool, list[int]] = {False: [], True: []}
        for stream in streams:
            for task, timeline in self._timelines.items():
                if len(cycles := timeline.early.get(stream.channel, ())):
                    times[stream.output].append(int(self._clocks[task].at(cycles[-stream.output])))
        last = max(times[True]) + _THROUGH_FIFO if times[True] else total
        return last - min(times[False], default=0) + 1, total

    def _end(self) -> int:
        return max(int(clock.at(clock.length)) for clock in self._clocks.values())

    def _deadlines(self, task: str, timed: Iterable[str]) -> list[tuple[Column, Column]]:
        outputs = (edge for edge in self._edges if edge.writer == task and edge.reader in timed)
        return [(edge.given, self._clocks[edge.reader].at(edge.taken) - edge.latency) for edge in outputs]

    def _single(self, period: int) -> None:
        """One run ends as soon as it can, and each task that feeds another runs as late as that allows."""
        for task in self._order:
            self._follow(task, self._order, None)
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
                self._follow(task, timed, period)
                timed.append(task)
            if len(timed) == count:
                timed.append(max(left, key=lambda task: self._clocks[task].length))
                self._clocks[timed[-1]].follow((), None)

    def _held(self, edge: _Edge, period: int) -> int:
        """The most items that have been claimed and not yet freed, those of earlier runs among them."""
        claimed, freed = self._clocks[edge.writer].at(edge.claimed), self._clocks[edge.reader].at(edge.freed)
        runs = (claimed - freed[0]) // period
        gone = runs * len(freed) + np.searchsorted(freed, claimed - runs * period)
        return max(int((np.arange(1, len(claimed) + 1) - gone).max()), 1)
