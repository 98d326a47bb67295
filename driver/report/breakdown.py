"""Where a design's cycles and area go, as the rows of a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from ...backend.summary import LoopSummary
from .estimate import Estimate, Share

HEADINGS = ("part", "cycles", "LUT", "FF", "DSP", "BRAM")
_KINDS = ("loop", "unit", "array", "control")


def rows(loops: Sequence[LoopSummary], estimate: Estimate) -> Iterator[list[str]]:
    """Loops in the order that they run, and the rest by their LUTs."""
    named, cycles = {loop.name: loop for loop in loops}, estimate.cycles.pipelines if estimate.cycles else {}

    def label(share: Share) -> str:
        if share.kind == "loop" and (loop := named.get(share.name)):
            written = f", writes {', '.join(loop.writes)}" * bool(loop.writes)
            return f"loop at line {loop.line or '?'}{written}"
        return f"{share.kind} {share.name}".strip()

    def order(share: Share) -> tuple[int, int]:
        rank = _KINDS.index(share.kind) if share.kind in _KINDS else len(_KINDS)
        return rank, 0 if share.kind == "loop" else -share.area.lut

    for share in sorted(estimate.shares, key=order):
        if any(figures := astuple(share.area)):
            time = f"{cycles[share.name]:,}" if share.kind == "loop" and share.name in cycles else ""
            yield [label(share), time, *(f"{figure:,}" for figure in figures)]
