"""What was built, as JSON and as text."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

from ...backend.interface import Interface
from ...backend.summary import ArraySummary, ChannelSummary, LoopSummary, TaskSummary
from ...ir.marks import Remark
from ...targets import FAMILIES
from . import breakdown
from .estimate import Estimate

FORMAT = 1  # of report.json; it goes up when a field goes or changes its meaning


@dataclass(frozen=True)
class Report:
    top: str
    factor: int
    clock_mhz: float
    device: str
    loops: tuple[LoopSummary, ...]
    arrays: tuple[ArraySummary, ...]
    units: Mapping[str, int]
    interface: Interface
    estimate: Estimate
    remarks: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    aim: str = ""  # the factor or the budget, in words
    tasks: tuple[TaskSummary, ...] = ()
    channels: tuple[ChannelSummary, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def as_json(self) -> str:
        return json.dumps(self.as_dict(), indent=2) + "\n"

    def __str__(self) -> str:
        loops = [
            (loop.line, loop.variable, loop.lanes, loop.interval, loop.depth, loop.limit)
            for loop in self.loops
        ]
        tasks = [
            (
                x.name,
                x.place and x.place.line,
                x.period and f"{x.period:,}" + ", the bottleneck" * x.bottleneck,
            )
            for x in self.tasks
        ]
        arrays = [
            (array.name, _product(array.shape), array.width, _product(array.banks)) for array in self.arrays
        ]
        notes = [f"{loop.place or loop.variable}: note: {loop.note}" for loop in self.loops if loop.note]
        notes += [f"{each.place or self.top}: note: {each.text}" for each in self.remarks]
        estimated = "" if FAMILIES[self.device].router else " (the clock rate is an estimate)"
        parts = [
            f"{self.top}: {self.aim}, {self.clock_mhz:g} MHz on {self.device}{estimated}",
            table(("line", "loops", "lanes", "interval", "depth", "limited by"), loops),
            "\n".join(notes),
            table(("task", "line", "period"), tasks),
            table(("channel", "kind", "depth", "bits", "words", "from", "to"), map(astuple, self.channels)),
            table(("array", "shape", "bits", "banks"), arrays),
            table(("unit", "count"), sorted(self.units.items())),
            table(breakdown.HEADINGS, breakdown.rows(self.loops, self.estimate)),
            self.estimate.describe(self.device),
            "\n".join(f"{each.place}: warning: {each.text}" for each in self.warnings),
        ]
        return "\n\n".join(filter(None, parts))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain aligned columns, never wrapped; nothing if there are no rows."""
    cells = [["-" if cell in (None, "") else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in [headings, *cells])
    return "\n".join(lines) if cells else ""


def _product(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)) or "1"
