"""Which points are worth having."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from ..report.point import Point
from .budget import Budget

_TIE = 1.01  # times within this ratio count as equal, and the smaller design wins
DOUBT = 0.15  # how far off an estimate of LUTs or flip-flops is taken to be, where that decides a fit


def _cost(point: Point) -> tuple[float, float]:
    return point.time_us or inf, point.area.lut if point.area else inf


def ranked(points: Iterable[Point]) -> list[Point]:
    """The sound and distinct points, the fastest first and of those the smallest."""
    return sorted((p for p in points if p.time_us and not (p.failure or p.same_as)), key=_cost)


def front(points: Iterable[Point]) -> list[Point]:
    """Those that no other beats in both time and LUTs, the fastest first."""
    found: list[Point] = []
    for point in ranked(points):
        if not found or _cost(point)[1] < _cost(found[-1])[1]:
            found.append(point)
    return found


def fits(point: Point, budget: Budget, error: float = 0) -> bool:
    """An area that is only estimated is taken to be larger by `error`."""
    return point.area is not None and not budget.excess(point.area, 0 if point.synthesised else error)


def fastest(points: Iterable[Point], budget: Budget, error: float = 0) -> Point | None:
    fitting = front(point for point in points if fits(point, budget, error))
    return next(
        (point for point in reversed(fitting) if _cost(point)[0] <= _TIE * _cost(fitting[0])[0]), None
    )
