"""What the page draws of one design: its source, its schedules and its banks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from ...backend.interface import places
from ...backend.summary import ArraySummary
from .compiled import Bar, Compiled, Timeline

_WHOLE, _CONTEXT, _COLUMNS = 120, 6, 200  # A longer source is cut to the lines around its loops.
_CORNER = (12, 32)  # the rows and columns of an array that are drawn
_STAGE_LABELS = 32
_GOLDEN_ANGLE = 137.5  # hues this far apart stay distinct for longest


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    tags: list[tuple[str, str]]  # the kind of each remark, and its words
    after_gap: bool


def listing(compiled: Compiled, file: str, source: Sequence[str]) -> Iterator[Line]:
    """The source, with what became of each loop and array, and the warnings."""
    tags: dict[int, list[tuple[str, str]]] = {}
    for timeline in compiled.timelines:
        for place, lanes in timeline.loops:
            if place and place.file == file:
                tags.setdefault(place.line, []).append(("lanes" if lanes > 1 else "plain", _lanes(lanes)))
    for loop in compiled.summary.loops:
        if loop.place and loop.place.file == file:
            rate = f"interval {loop.interval}, {_lanes(loop.lanes)} in all" if loop.interval else "sequential"
            facts = [
                ("rate", f"#{loop.turn}: " * bool(loop.turn) + rate),
                ("limit", loop.limit and f"limited by {loop.limit}"),
                ("note", loop.note),
            ]
            tags.setdefault(loop.place.line, []).extend(fact for fact in facts if fact[1])
    for kind, remarks in (("note", compiled.summary.remarks), ("limit", compiled.summary.warnings)):
        for remark in remarks:
            if remark.place and remark.place.file == file:
                tags.setdefault(remark.place.line, []).append((kind, remark.text))
    near = {number for at in [*tags] or [1] for number in range(at - _CONTEXT, at + _CONTEXT + 1)}
    last = len(source) - (source[-1:] == [""])
    shown = [n for n in range(1, last + 1) if last <= _WHOLE or n in near]
    for before, number in zip([0, *shown], shown, strict=False):
        text = source[number - 1]
        text = text if len(text) <= _COLUMNS else f"{text[:_COLUMNS]}\N{HORIZONTAL ELLIPSIS}"
        yield Line(number, text, list(dict.fromkeys(tags.get(number, []))), number > before + 1)


def _lanes(count: int) -> str:
    return f"{count} lane{'s' * (count > 1)}"


def rows(timeline: Timeline) -> Iterator[tuple[str, list[Bar]]]:
    """The bars of each operation, in as many rows as keeps them apart. Plain logic comes last."""
    groups: dict[str, list[list[Bar]]] = {}
    for bar in sorted(timeline.bars, key=lambda bar: bar.kind == "logic"):
        tracks = groups.setdefault(
            f"{bar.kind} {bar.name}" if bar.kind in ("load", "store") else bar.name, []
        )
        free = next((track for track in tracks if track[-1].start + track[-1].stages <= bar.start), None)
        if free is None:
            tracks.append([bar])
        else:
            free.append(bar)
    for name, tracks in groups.items():
        yield from zip([name, *[""] * len(tracks)], tracks, strict=False)


def stages(timeline: Timeline) -> range:
    """Those that get a number."""
    return range(0, timeline.depth, -(-timeline.depth // _STAGE_LABELS))


def corner(array: ArraySummary) -> list[list[tuple[int, int]]]:
    """The bank of each of the first elements, with its hue.

    The last dimension runs across, and the rest run down, each for long enough to show its banks.
    """
    *outer, last = array.shape or (1,)
    banks = array.banks or (1,)
    drawn = [min(size, count) for size, count in zip(outer, banks, strict=False)]
    if outer:
        drawn[-1] = min(outer[-1], max(drawn[-1], _CORNER[0] // max(prod(drawn[:-1]), 1)))
    columns = max(min(last, _CORNER[1]), 1)
    cells = [(bank, round(210 + bank * _GOLDEN_ANGLE) % 360) for bank, _ in places((*drawn, columns), banks)]
    return [cells[at : at + columns] for at in range(0, len(cells), columns)][: _CORNER[0]]
