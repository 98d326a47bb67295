"""The tasks and channels of a design, and where the page draws them: a row for each task or stream."""

from __future__ import annotations

from dataclasses import dataclass

from ...backend.summary import ChannelSummary, Summary

_BOX, _LINE, _LANE = 30, 18, 12  # the height of a box and of a channel's label, and the space between lanes
_STEM = 24  # from a box's left side to the arrow that goes straight down


@dataclass(frozen=True)
class Box:
    """A task, or with no `line` a stream. `share` is its period over the design's."""

    name: str
    y: int
    line: int | None = None
    period: int | None = None
    share: float = 0
    is_bottleneck: bool = False


@dataclass(frozen=True)
class Arrow:
    points: tuple[tuple[int, int], ...]  # with the boxes' left sides at x = 0
    label: str
    y: int  # of the label


@dataclass(frozen=True)
class Network:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    left: int  # the room that the lanes take
    height: int

    @staticmethod
    def of(summary: Summary) -> Network:
        edges = [
            (x.writer or f"{x.name}, in", x.reader or f"{x.name}, out", _label(x)) for x in summary.channels
        ]
        tasks = {task.name: task for task in summary.tasks}
        inputs, outputs = ([edge[side] for edge in edges if edge[side] not in tasks] for side in (0, 1))
        rows = [*inputs, *tasks, *outputs]
        tops, height = dict[str, int](), 0
        for name in rows:
            tops[name] = height
            height += _BOX + _LINE * (1 + sum(writer == name for writer, *_ in edges))
        arrows, lanes = list[Arrow](), list[int]()  # down to where each lane is in use
        for at, name in enumerate(rows):
            leaving = sorted((x for x in edges if x[0] == name), key=lambda x: -rows.index(x[1]))
            for number, (_, reader, label) in enumerate(leaving, 1):
                bottom, y, end = (
                    tops[name] + _BOX,
                    tops[name] + _BOX + _LINE * number,
                    tops[reader] + _BOX // 2,
                )
                points = [(_STEM, bottom), (_STEM, tops[reader])]
                if rows.index(reader) != at + 1:
                    lane = next((n for n, used in enumerate(lanes) if used < y), len(lanes))
                    lanes[lane : lane + 1], x = [end], -_LANE * (lane + 2)
                    points = [(_STEM, bottom), (_STEM, y), (x, y), (x, end), (0, end)]
                arrows.append(Arrow(tuple(points), label, y))
        period = max(task.period or 1 for task in summary.tasks)
        boxes = [Box(name, tops[name]) for name in (*inputs, *outputs)]
        boxes += [
            Box(
                name,
                tops[name],
                x.place.line if x.place else 0,
                x.period,
                (x.period or 0) / period,
                x.bottleneck,
            )
            for name, x in tasks.items()
        ]
        return Network(tuple(boxes), tuple(arrows), _LANE * (len(lanes) + 2), height - _LINE)


def _label(channel: ChannelSummary) -> str:
    depth, bits = f"{channel.depth:,}", f"of {channel.width} bits"
    if channel.kind == "stream":
        return f"{depth} elements {bits}" if channel.depth else f"items {bits}"
    if channel.kind == "fifo":
        return f"{channel.name}: FIFO, {depth} items {bits}"
    parts = "copies" if channel.kind == "ping-pong" else "slabs"
    return f"{channel.name}: {channel.kind}, {depth} {parts}, {channel.words:,} words {bits}"
