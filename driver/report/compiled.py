"""A design as plain data, which can be stored, sent to another process and drawn."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ...backend.design import Pipeline, ScheduledDesign
from ...backend.summary import Summary, lanes_of
from ...hardware.graph import Kind, Node
from ...hardware.scheduling.problem import USERS
from ...ir.errors import Place, place_of
from .estimate import Estimate

# The logic that a timeline shows, by the name of its bar.
_SHOWN = {
    **dict.fromkeys((Kind.ADD, Kind.SUB), "add"),
    **dict.fromkeys((Kind.EQ, Kind.LT), "compare"),
    **dict.fromkeys((Kind.SHL, Kind.SHR), "shift"),
    Kind.MUX: "select",
}


@dataclass(frozen=True, order=True)
class Bar:
    """So many operations of one kind start in a stage, and take `stages` of them."""

    start: int
    stages: int
    kind: str  # "load", "store", "call" or "logic"
    name: str  # of the array, the unit or the operation
    count: int


@dataclass(frozen=True)
class Timeline:
    """The schedule of one iteration of a pipelined nest."""

    name: str
    loops: tuple[tuple[Place | None, int], ...]  # with the lanes of each, outermost first
    interval: int
    depth: int
    bars: tuple[Bar, ...]


@dataclass(frozen=True)
class Compiled:
    """What compiling a design tells of it."""

    summary: Summary
    timelines: tuple[Timeline, ...]
    estimate: Estimate

    @staticmethod
    def of(design: ScheduledDesign, summary: Summary, estimate: Estimate) -> Compiled:
        nests = (pipeline for pipeline in design.pipelines if pipeline.loops)
        return Compiled(summary, tuple(map(_timeline, nests)), estimate)


def _timeline(pipeline: Pipeline) -> Timeline:
    schedule = pipeline.schedule
    counts = Counter(
        (schedule.stages[node], max(schedule.problem.timing[node].latency, 1), *_operation(node))
        for node in schedule.nodes
        if node.kind in USERS or (node.kind in _SHOWN and node.operands[-1].width > 1)
    )
    return Timeline(
        pipeline.name,
        tuple((place_of(loop), lanes_of(loop)) for loop in pipeline.loops),
        schedule.interval,
        schedule.latency + 1,
        tuple(sorted(Bar(*bar, count) for bar, count in counts.items())),
    )


def _operation(node: Node) -> tuple[str, str]:
    if node.kind in _SHOWN:
        return "logic", _SHOWN[node.kind]
    return node.kind.name.lower(), node.parameter.name if node.kind is Kind.CALL else node.parameter.array
