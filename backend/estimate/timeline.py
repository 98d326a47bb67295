"""The cycle of each pop and push in one run of a task that never waits."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cache
from typing import Any, cast

import numpy as np
from xdsl.ir import Operation

from ...hardware.channels import Channel
from ...ir.dialects import scf
from ...ir.semantics.columns import Column
from ...passes.analysis.enumeration import Iterations, Unknown
from ...passes.analysis.queries import Counted, ancestors, terminator
from ...passes.analysis.traces import LongEnumeration, runs_of
from ...passes.analysis.tracing import bounds_of
from ...passes.loops.cslow import keep_step
from ..design import Branch, Control, Pipeline, Repeat, ScheduledDesign, Series, walk

Cycles = Any  # one number for all the rows of some iterations, or a column of them


class Timeline:
    """`early` and `late` have, for each channel whose transfers can be listed, their cycles in order.

    The two are the same if the timeline is `exact`. If the data has a say in the task's cycles, each loop
    that it decides counts for one trip, and a transfer may come in any stage of its iteration. Depths that
    rule out deadlock then also do for any number of trips.
    """

    def __init__(self, task: ScheduledDesign, op: Operation) -> None:
        self._enumeration, self.exact = LongEnumeration(), not any(x.replays for x in task.pipelines)
        self._length, self._flat = cache(self._length), cache(self._flat)
        self._found: dict[Channel, list[tuple[Column, int, int] | None]] = {}
        self.launch = 1 + bool(task.interface.scalars)  # cycles after the start; scalars go through a FIFO
        top = self._enumeration.around(op)
        self.cycles = 1 + int(np.max(self._length(task.control, top)))
        self._place(task.control, top, np.ones(1, np.int64))
        self.early: dict[Channel, Column] = {}
        self.late: dict[Channel, Column] = {}
        for channel, found in self._found.items():
            if all(found):
                known = [*filter(None, found)]
                self.early[channel] = _merged(times + first for times, first, _ in known)
                late = (times + last for times, _, last in known)
                self.late[channel] = self.early[channel] if self.exact else _merged(late)
        self.exact &= len(self.early) == len(self._found)
        del self._enumeration, self._length, self._flat, self._found

    def repeated(self, runs: int) -> Timeline:
        """Of so many runs, back to back, if it is exact."""
        whole, starts = copy(self), np.arange(runs)[:, None] * self.cycles
        whole.early = whole.late = {channel: (starts + x).ravel() for channel, x in self.early.items()}
        whole.cycles *= runs
        return whole

    def _length(self, control: Control, at: Iterations) -> Cycles:
        """Of one run of `control`, in each of the iterations `at` which it stands."""
        match control:
            case Pipeline(loops=loops):
                if control.cslow and control.cslow.loop.level == 0 and keep_step(loops):
                    return control.cycles(self._threaded(control, at))
                count = self._flat(control, 0, at) if loops else 1
                return control.cycles(
                    np.ceil(count * control.cslow.waste).astype(np.int64) if control.cslow else count
                )
            case Series(steps):
                return sum(self._length(step, at) for step in steps)
            case Branch(_, then, otherwise, op):
                arms = self._length(then, at), self._length(otherwise, at)
                taken, sure = at.reach(terminator(op.regions[0].block))
                self.exact &= (sure := sure and not isinstance(op, scf.IndexSwitchOp))
                return 1 + (np.where(taken, *arms) if sure else np.maximum(*arms))
            case Repeat(head, _, body, loop):
                each = 1 + self._length(head, at.inside(loop)) + self._length(body, at.inside(loop))
                return 1 + self._summed(each, loop, at)

    def _threaded(self, pipeline: Pipeline, at: Iterations) -> Cycles:
        """The iterations of a pipeline whose threads, of its outermost loop, keep step."""
        loop, threads = pipeline.loops[0], pipeline.cslow.threads if pipeline.cslow else 1
        rounds, last = np.divmod(np.maximum(self._summed(1, loop, at), 1) - 1, threads)
        return ((rounds + 1) * self._flat(pipeline, 1, at.inside(loop)) - 1) * threads + last + 1

    def _flat(self, pipeline: Pipeline, level: int, at: Iterations) -> Cycles:
        """The pipeline's iterations in one run of one of its loops."""
        loop = pipeline.loops[level]
        if loop is pipeline.loops[-1]:
            count = np.maximum(self._summed(1, loop, at) + pipeline.epilogue, 1)
            count = np.maximum(pipeline.prologue + count + pipeline.gap, pipeline.pace)
        else:
            count = np.maximum(self._summed(self._flat(pipeline, level + 1, at.inside(loop)), loop, at), 1)
        if not level or loop.parent_op() is at.loop:
            return count
        runs, sure = at.reach(loop)
        self.exact &= sure
        return np.where(runs & sure, count, 1)

    def _summed(self, each: Cycles, loop: Operation, at: Iterations) -> Cycles:
        """Over the trips of each run of a loop."""
        trips = bounds_of(loop.body.block.args[0]).trips if isinstance(loop, Counted) else None
        if trips is not None and not np.ndim(each):
            return trips * each
        inner = at.inside(loop)
        self.exact &= inner.listed and isinstance(loop, Counted)
        weights = np.broadcast_to(each, len(inner))
        return np.bincount(inner.parents, weights, minlength=len(at)).astype(np.int64)

    def _place(self, control: Control, at: Iterations, starts: Column) -> None:
        if not any(isinstance(part, Pipeline) and part.transfers for part in walk(control)):
            return
        match control:
            case Pipeline():
                self._record(control, at, starts)
            case Series(steps):
                for step in steps:
                    self._place(step, at, starts)
                    starts = starts + self._length(step, at)
            case Branch(_, then, otherwise):
                self._place(then, at, starts + 1)
                self._place(otherwise, at, starts + 1)
            case Repeat(head, _, body, loop):
                inner = at.inside(loop)
                firsts = _spread(starts, 1 + self._length(head, inner) + self._length(body, inner), inner)
                self._place(head, inner, firsts)
                self._place(body, inner, firsts + 1 + self._length(head, inner))

    def _record(self, pipeline: Pipeline, at: Iterations, starts: Column) -> None:
        schedule, loops = pipeline.schedule, pipeline.loops
        threads = pipeline.cslow.threads if pipeline.cslow else 1

        @cache
        def begins(level: Iterations) -> Column:
            """The cycle in which each of these iterations enters the pipeline."""
            if level is at:
                return starts
            outer, depth = cast(Iterations, level.outer), loops.index(cast(Operation, level.loop)) + 1
            if threads > 1:  # They keep step, and have transfers only in the outermost loop's own body.
                rounds, thread = np.divmod(_spread(np.zeros_like(starts), 1, level), threads)
                slots = rounds * self._flat(pipeline, 1, level) * threads + thread
                return starts[level.parents] + slots * schedule.interval
            if depth == len(loops):
                return _spread(
                    begins(outer) + pipeline.prologue * schedule.interval, schedule.interval, level
                )
            return _spread(begins(outer), self._flat(pipeline, depth, level) * schedule.interval, level)

        def times(op: Operation) -> Column:
            if any(isinstance(each, scf.WhileOp) for each in ancestors(op)):
                raise Unknown
            level, rows = runs_of(op, self._enumeration)
            depth, cycles = loops.index(level.loop) + 1 if level.loop in loops else len(loops), begins(level)
            if depth < len(loops) and _follows(op, loops[depth], loops[depth - 1]):
                cycles = cycles + (self._flat(pipeline, depth, level) - 1) * threads * schedule.interval
            return cycles[rows]

        for node in pipeline.transfers:
            first, last = (schedule.stages[node],) * 2 if self.exact else (0, schedule.latency)
            for op in node.parameter.origins:
                own = self._found.setdefault(node.parameter.channel, [])
                try:
                    own.append((times(op), first, last))
                except Unknown:
                    own.append(None)


def _merged(lists: Iterable[Column]) -> Column:
    return np.sort(np.concatenate([*lists]), kind="stable")


def _spread(starts: Column, lengths: Cycles, trips: Iterations) -> Column:
    """When each trip of a loop begins, if each of its runs begins at one of `starts`."""
    lengths = np.broadcast_to(lengths, len(trips))
    before, counts = np.cumsum(lengths) - lengths, np.bincount(trips.parents, minlength=len(starts))
    return starts[trips.parents] + before - before[(np.cumsum(counts) - counts)[trips.parents]]


def _follows(op: Operation, inner: Operation, outer: Operation) -> bool:
    return next(each for each in outer.walk() if each is op or each is inner) is inner
