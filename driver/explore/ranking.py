"""Which points are worth having."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from ...hardware.cost import cost_model
from ...passes.budget.prices import vector, weights
from ..report.point import Point
from .budget import Budget

_TIE = 1.01  # times within this ratio count as equal, and the smaller design wins
DOUBT = 0.15  # how far off an estimate of LUTs or flip-flops is taken to be, where that decides a fit


def _cost(point: Point) -> tuple[float, float]:
    return point.time_us or inf, point.area.lut if point.area else inf


def size(point: Point) -> float:
    return float(vector(point.area) @ weights(cost_model(point.settings.fabric))) if point.area else inf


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


def excess(point: Point, budget: Budget, error: float = 0) -> list[str]:
    """What it has too much of. An area that is only estimated is taken to be larger by `error`."""
    names = budget.excess(point.area, 0 if point.synthesised else error) if point.area else []
    is_slow = budget.cycles and (point.period or inf) > budget.cycles
    return [*(name.upper() for name in names), *["cycles"] * bool(is_slow)]


def fits(point: Point, budget: Budget, error: float = 0) -> bool:
    return point.area is not None and not excess(point, budget, error)


def best_of(points: Iterable[Point], budget: Budget, error: float = 0) -> Point | None:
    """The fastest that fits; or, with a limit on the cycles, the smallest."""
    if budget.cycles:
        return min((p for p in ranked(points) if fits(p, budget, error)), key=size, default=None)
    fitting = front(point for point in points if fits(point, budget, error))
    return next(
        (point for point in reversed(fitting) if _cost(point)[0] <= _TIE * _cost(fitting[0])[0]), None
    )
