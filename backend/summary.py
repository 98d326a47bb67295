"""What a design is made of, for reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.ir import Operation

from ..hardware.graph import Kind
from ..ir import marks
from ..ir.errors import Place, place_of
from ..passes.analysis.queries import ancestors, counters_of
from .design import Pipeline, Repeat, ScheduledDesign, walk


@dataclass(frozen=True)
class LoopSummary:
    """A pipelined nest; or, with no interval, a loop that runs others in turn."""

    place: Place | None  # of the loop that is innermost in the source
    variable: str  # the nest's induction variables, outermost first, with the lanes of each
    lanes: int
    interval: int | None
    depth: int | None
    limit: str
    note: str
    ways: int = 1  # the C-slow threads: iterations of an outer loop that are interleaved
    name: str = ""  # of the pipeline, as in the Verilog and the estimate
    writes: tuple[str, ...] = ()  # arrays
    turn: int = 0  # which of the loops from its line it is, from 1, as where a function is called twice; or 0

    @property
    def line(self) -> str:
        return (str(self.place.line) if self.place else "") + f" #{self.turn}" * bool(self.turn)


@dataclass(frozen=True)
class ArraySummary:
    name: str
    shape: tuple[int, ...]
    width: int
    banks: tuple[int, ...]  # for each dimension


@dataclass(frozen=True)
class TaskSummary:
    name: str
    place: Place | None
    period: int | None  # the cycles that it needs for a run; None if the data has a say
    bottleneck: bool


@dataclass(frozen=True)
class ChannelSummary:
    """A `Link` between two tasks; or a "stream" to or from one, of `depth` elements a run (0: any)."""

    name: str
    kind: str
    depth: int
    width: int
    words: int  # that it stores
    writer: str | None
    reader: str | None


@dataclass(frozen=True)
class Summary:
    loops: tuple[LoopSummary, ...]
    arrays: tuple[ArraySummary, ...]
    units: Mapping[str, int]
    remarks: tuple[marks.Remark, ...] = ()  # what the passes made of loops and arrays
    warnings: tuple[marks.Remark, ...] = ()  # costly surprises
    tasks: tuple[TaskSummary, ...] = ()
    channels: tuple[ChannelSummary, ...] = ()


def summarise(design: ScheduledDesign) -> Summary:
    loops = [
        _pipelined(control) if isinstance(control, Pipeline) else _sequential(control.loop)
        for control in walk(design.control)
        if isinstance(control, Repeat) or (isinstance(control, Pipeline) and control.loops)
    ]
    places, turns = Counter[Place | None](loop.place for loop in loops if loop.place), Counter[Place | None]()
    for at, loop in enumerate(loops):
        turns[loop.place] += 1
        loops[at] = replace(loop, turn=turns[loop.place] if places[loop.place] > 1 else 0)
    arrays = (ArraySummary(array.name, array.shape, array.width, array.factors) for array in design.arrays)
    units = {unit.name: count for unit, count in design.units.items()}
    periods = design.timing.periods if design.timing and design.timing.exact else {}
    slowest = design.timing.bottleneck if design.timing and periods else None
    tasks = (TaskSummary(x.name, x.place, periods.get(x.name), x.name == slowest) for x in design.tasks)
    return Summary(tuple(loops), tuple(arrays), units, tasks=tuple(tasks), channels=tuple(_channels(design)))


def _channels(design: ScheduledDesign) -> Iterator[ChannelSummary]:
    users = {
        x.parameter.channel: task.name
        for task in design.tasks
        for each in task.pipelines
        for x in each.transfers
    }
    for x in design.streams:
        ends = (users.get(x.channel), None) if x.output else (None, users.get(x.channel))
        name, depth = (x.port, 0) if x.partner else (x.name, x.words * x.counted)
        yield ChannelSummary(name, "stream", depth, x.width - (not x.counted), 0, *ends)
    for x in design.channels:
        yield ChannelSummary(x.name, x.kind, x.depth, x.width, x.words, x.writer, x.reader)


def lanes_of(loop: Operation) -> int:
    return marks.number(loop, marks.LANES) or 1


def _name(loop: Operation) -> str:
    """A counter that is named after a label may have lost an ending such as `_2`."""
    counters, label = counters_of(loop), next(iter(marks.labels_of(loop)), "")
    name = (counters[0].name_hint or "for") if counters else label or "while"
    return label if label.startswith(name) else name


def _variables(loops: Sequence[Operation]) -> str:
    names = map(_name, loops)
    return ", ".join(
        name + f" x{lanes_of(loop)}" * (lanes_of(loop) > 1) for name, loop in zip(names, loops, strict=True)
    )


def _cslow(pipeline: Pipeline) -> list[str]:
    if (cslow := pipeline.cslow) is None:
        return []
    return [f"{cslow.threads} iterations of {_variables([pipeline.loops[cslow.loop.level]])} are interleaved"]


def _pipelined(pipeline: Pipeline) -> LoopSummary:
    loops, schedule = pipeline.loops, pipeline.schedule
    notes = dict.fromkeys(
        note for note in (*map(marks.note_of, loops), *_cslow(pipeline), *pipeline.remarks) if note
    )
    lanes = prod(map(lanes_of, [*ancestors(loops[0]), *loops]))
    return LoopSummary(
        max(filter(None, map(place_of, loops)), default=None),
        _variables(loops),
        lanes,
        schedule.interval,
        schedule.latency + 1,
        pipeline.limit,
        "; ".join(notes),
        pipeline.cslow.threads if pipeline.cslow else 1,
        pipeline.name,
        tuple(sorted({node.parameter.array for node in schedule.slots if node.kind is Kind.STORE})),
    )


def _sequential(loop: Operation) -> LoopSummary:
    return LoopSummary(
        place_of(loop), _variables([loop]), lanes_of(loop), None, None, "", marks.note_of(loop)
    )
