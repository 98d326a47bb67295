"""The plots that compare points, as SVG in which each dot links to its point."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any
from xml.etree.ElementTree import Element

import pygal
from pygal.style import Style

from .point import Point

_BLUE, _GREY, _ORANGE, _RED = "#2563eb", "#94a3b8", "#ea580c", "#e5a3a3"
_TICKS = 8
_DIGITS = ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1,))  # of the ticks, closest first
_DOUBLINGS = [2.0**power for power in range(-32, 33)]

Dot = tuple[float, float, Point | None]


@dataclass(frozen=True)
class Trace:
    name: str
    colour: str
    dots: Sequence[Dot]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: str


def plots(points: Sequence[Point]) -> list[Plot]:
    anchors = {point.label: f"#point-{at}" for at, point in enumerate(points)}
    sound = [point for point in points if point.time_us and not point.failure]
    found = [Plot("Time against area", _chart("LUTs", "time (\N{MICRO SIGN}s)", _pareto(sound), anchors))]
    by_factor = [point for point in sound if not (point.settings.cycles or point.settings.limits)]
    if len({point.settings.factor for point in by_factor}) > 1:
        chart = _chart("factor", "speed-up", _speed_up(by_factor), anchors, doubling=True)
        found.append(Plot("Speed-up against factor", chart))
    return found


def _pareto(points: Sequence[Point]) -> list[Trace]:
    def dots(chosen: Iterable[Point]) -> list[Dot]:
        found: list[Dot] = [(max(p.area.lut, 1), p.time_us, p) for p in chosen if p.area and p.time_us]
        return sorted(found, key=lambda dot: dot[0])

    loose = {"stroke": False, "dots_size": 4}
    behind = [point for point in points if not (point.pareto or point.same_as)]
    return [
        Trace("front", _BLUE, dots(p for p in points if p.pareto), {"dots_size": 5}),
        Trace("behind it", _GREY, dots(behind), loose),
        Trace("does not fit", _RED, dots(p for p in points if p.fits is False), loose | {"dots_size": 5}),
        Trace("best", _ORANGE, dots(p for p in points if p.best), loose | {"dots_size": 7}),
    ]


def _speed_up(points: Sequence[Point]) -> list[Trace]:
    """In cycles, of the quickest point of each factor, over that of the least factor."""
    quickest = {p.settings.factor: p for p in sorted(points, key=lambda p: -(p.cycles or 0))}
    least, most = min(quickest), max(quickest)
    base = quickest[least].cycles or 1
    found: list[Dot] = [(factor, base / (p.cycles or 1), p) for factor, p in sorted(quickest.items())]
    dashed = {"show_dots": False, "stroke_style": {"dasharray": "6, 5", "width": 5}}
    return [
        Trace("ideal", _GREY, [(least, 1, None), (most, most / least, None)], dashed),
        Trace(f"in cycles, over factor {least}", _BLUE, found, {"dots_size": 5}),
    ]


def _ticks(values: Sequence[float], doubling: bool) -> list[dict[str, Any]]:
    """Round numbers on a logarithmic axis, from below the least value to above the greatest."""
    low, high = min(values), max(values)
    powers = range(floor(log10(low)) - 1, ceil(log10(high)) + 2)
    ladders = [[round(digit * 10.0**power, 12) for power in powers for digit in each] for each in _DIGITS]
    ticks: list[float] = []
    for ladder in [_DOUBLINGS] if doubling else ladders:
        first, last = max(t for t in ladder if t <= low), min(t for t in ladder if t >= high and t > low)
        ticks = [tick for tick in ladder if first <= tick <= last]
        if len(ticks) <= _TICKS:
            break
    return [{"value": log10(tick), "label": f"{tick:,.12g}"} for tick in ticks]


def _chart(
    across: str, up: str, series: Sequence[Trace], anchors: Mapping[str, str], doubling: bool = False
) -> str:
    series = [each for each in series if each.dots]
    dots = [dot for each in series for dot in each.dots]
    xs, ys = _ticks([x for x, _, _ in dots], doubling), _ticks([y for _, y, _ in dots], doubling)
    sizes = {f"{part}_font_size": 13 for part in ("label", "major_label", "title", "legend")}
    style = Style(
        background="transparent",
        plot_background="transparent",
        foreground="#475569",
        foreground_strong="#475569",
        guide_stroke_color="#e2e8f0",
        major_guide_stroke_color="#e2e8f0",
        font_family="inherit",
        opacity="1",
        stroke_width="2",
        colors=[each.colour for each in series],
        **sizes,
    )
    chart = pygal.XY(
        style=style,
        width=560,
        height=380,
        js=[],
        x_title=across,
        y_title=up,
        x_labels=xs,
        y_labels=ys,
        xrange=(xs[0]["value"], xs[-1]["value"]),
        range=(ys[0]["value"], ys[-1]["value"]),
        show_x_guides=True,
        legend_at_bottom=True,
        legend_at_bottom_columns=len(series),
        truncate_legend=-1,
        truncate_label=-1,
        disable_xml_declaration=True,
    )
    chart.uuid = across  # in place of a random one
    chart.add_xml_filter(_without_scripts)
    for each in series:
        chart.add(each.name, [_value(*dot, anchors) for dot in each.dots], **each.options)
    return chart.render(is_unicode=True)


def _without_scripts(svg: Element) -> Element:
    """A dot's label becomes its title, which a browser shows with no script."""
    for parent in list(svg.iter()):
        for child in list(parent):
            if child.tag == "desc" and child.get("class") == "label":
                child.tag = "title"
            elif child.tag in ("script", "desc", "title"):
                parent.remove(child)
    return svg


def _value(x: float, y: float, point: Point | None, anchors: Mapping[str, str]) -> dict[str, Any]:
    value: dict[str, Any] = {"value": (log10(x), log10(y))}
    if point is not None:
        value |= {"label": point.label, "xlink": {"href": anchors[point.label], "target": "_self"}}
    return value
