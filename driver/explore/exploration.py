"""The outcome of an exploration, as a table, JSON, CSV, a page and the settings of the best design."""

from __future__ import annotations

import csv
import json
from dataclasses import dataclass
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

from ...ir.errors import TepalError
from ...sim.folders import write_folder
from ...targets import RESOURCES
from ..inputs import input_files
from ..kernel import Kernel
from ..report.page import page
from ..report.point import FIGURES, Point
from ..report.summary import table
from .budget import Budget
from .ranking import ranked, size

FORMAT = 1  # of explore.json; it goes up when a field goes or changes its meaning


@dataclass(frozen=True)
class Exploration:
    kernel: Kernel
    budget: Budget
    points: tuple[Point, ...]
    reused: int  # results that an earlier run had stored

    @property
    def best(self) -> Point:
        """The fastest point that fits, or the smallest that is fast enough. With none, an error says why."""
        if best := next((point for point in self.points if point.best), None):
            return best
        if not ranked(self.points):
            raise TepalError(f"every point failed; {self.points[0].label}: {self.points[0].failure}")
        near = min(
            ranked(self.points),
            key=lambda p: (len(p.excess), size(p) if p.excess != ("cycles",) else p.period),
        )
        figures = {
            "cycles": near.period,
            **{k.upper(): n for k, n in near.as_dict().items() if k in RESOURCES},
        }
        needs = ", ".join(f"{figures[name]:,} {name}" for name in near.excess)
        which = "fastest" if near.excess == ("cycles",) else "smallest"
        causes = (f"\n{p.label}: {p.failure}" for p in self.points if p.failure and p.settings.cycles)
        label = f", {near.label}," * (near.label != which)
        raise TepalError(f"no design fits {self.budget}; the {which}{label} needs {needs}{next(causes, '')}")

    @property
    def verdict(self) -> str:
        within = f"that fits {self.budget}" if self.budget.is_set else "of these"
        return (
            f'The {"smallest" if self.budget.cycles else "fastest"} design {within} is "{self.best.label}".'
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "top": self.kernel.function.sym_name.data,
            "device": self.budget.device,
            "part": self.budget.part,
            "limits": dict(self.budget.limits),
            "cycles": self.budget.cycles,
            "best": self.best.as_dict(),
            "points": [point.as_dict() for point in self.points],
        }

    def as_csv(self) -> str:
        rows = [point.as_dict() for point in self.points]
        columns = [name for name in rows[0] if name != "settings"]
        text = StringIO()
        lines = [columns, *([_inert(row[name]) for name in columns] for row in rows)]
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue()

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """No file changes until all are ready."""
        texts = {
            "best.yaml": self.best.settings.as_yaml(),
            "explore.json": json.dumps(self.as_dict(), indent=2) + "\n",
            "explore.csv": self.as_csv(),
            "explore.html": page(self.kernel, self.points, self.verdict),
        }
        top = self.kernel.function.sym_name.data
        return write_folder(Path(folder), texts, "explore.json", top, input_files(self.kernel))

    def __str__(self) -> str:
        rows = [(point.label, *point.figures(), point.status or " ") for point in self.points]
        legend = f"~ marks an estimate; the other figures are measured. Areas are for {self.budget.device}."
        return f"{table(('point', *FIGURES, ''), rows)}\n\n{legend}"


def _inert(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
