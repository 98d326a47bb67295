"""Results kept as they finish, a file for each, so that a sweep can be taken up again."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import cattrs

from ...sim.files import replacing
from .jobs import PointJob, Result

FORMAT = 1


@dataclass(frozen=True)
class Store:
    folder: Path | None  # None keeps nothing

    def get(self, job: PointJob) -> Result | None:
        """A file that is damaged, or of another format, counts as missing."""
        if self.folder is None:
            return None
        try:
            kept = json.loads((self.folder / f"{job.key}.json").read_bytes())
            return cattrs.structure(kept["result"], job.wanted) if kept["format"] == FORMAT else None
        except (OSError, ValueError, KeyError, TypeError, cattrs.BaseValidationError):
            return None

    def put(self, job: PointJob, result: Result) -> None:
        if self.folder is not None:
            with replacing(self.folder / f"{job.key}.json") as scratch:
                scratch.write_text(json.dumps({"format": FORMAT, "result": cattrs.unstructure(result)}))
