"""Which settings are tried. The model's figures for some decide which others are worth compiling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice, product
from math import inf, prod
from typing import Any

from ...ir.limits import MAX_LANES
from ..report.point import Point
from ..settings import TABLES, Settings, Space
from .budget import Budget
from .ranking import DOUBT, fastest, fits, front, ranked

FACTORS = (1, 2, 4, 8, 16)
_STEP = 1.05  # between the factors that are tried just below a budget
_SPAN = 4  # they go up to this many times the best doubling that surely fits
_GAIN = 1.02  # four times the lanes must be this much faster, for still more to be tried

# Compiles and estimates the points that have these labels and settings.
Look = Callable[[Sequence[tuple[str, Settings]]], list[Point]]
Position = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    """A setting with its choices, least first. `name` is the loop or array, for one of the `TABLES`."""

    key: str
    name: str | None
    choices: Sequence[Any]

    def apply(self, settings: Settings, at: int) -> Settings:
        if self.name is None:
            return replace(settings, **{self.key: self.choices[at]})
        table = {**getattr(settings, self.key), self.name: self.choices[at]}
        written = settings.places.get(("explore", self.key, self.name))
        places = {**settings.places, (self.key, self.name): written} if written else settings.places
        return replace(settings, **{self.key: table}, places=places)

    def label(self, at: int) -> str:
        choice = self.choices[at]
        if self.name is None:
            return f"factor {choice}" if self.key == "factor" else f"{choice:g} MHz"
        if self.key == "banks":
            return f"{self.name} in {'x'.join(map(str, choice))} banks"
        return f"{'nest ' * (self.key == 'nests')}{self.name} x{choice}"


def named_axes(space: Space) -> list[Axis]:
    return [
        Axis(key, name, sorted(set(choices), key=lambda c: (prod(c), c) if isinstance(c, tuple) else c))
        for key in TABLES
        for name, choices in getattr(space, key).items()
    ]


def search(settings: Settings, budget: Budget, look: Look) -> None:
    space, named = settings.explore, named_axes(settings.explore)
    base = replace(settings, explore=Space())
    clocks = [Axis("clock", None, sorted(set(space.clocks)))] if space.clocks else []
    if budget.limits and not (space.factors or named):
        for position in product(*(range(len(axis.choices)) for axis in clocks)):
            _climb(base, clocks, position, budget, look)
        return
    factors = sorted(set(space.factors)) or (() if named else FACTORS)
    axes = [*[Axis("factor", None, factors)] * bool(factors), *named, *clocks]
    sizes = [len(axis.choices) for axis in axes]

    def visit(positions: Sequence[Position]) -> list[Point]:
        return look([_at(base, axes, position) for position in positions])

    if prod(sizes) <= space.points:
        visit(list(product(*map(range, sizes))))
    else:
        _wander(sizes, space.points, budget, visit)


def _at(settings: Settings, axes: Sequence[Axis], position: Position) -> tuple[str, Settings]:
    for axis, at in zip(axes, position, strict=True):
        settings = axis.apply(settings, at)
    return ", ".join(axis.label(at) for axis, at in zip(axes, position, strict=True)), settings


def _climb(base: Settings, others: Sequence[Axis], position: Position, budget: Budget, look: Look) -> None:
    """Double the factor until the budget or the kernel runs out, then try the factors just below that."""

    def visit(factors: Sequence[int]) -> list[Point]:
        return look([_at(base, [Axis("factor", None, [f]), *others], (0, *position)) for f in factors])

    ladder = visit(FACTORS[:3])
    while True:
        top, reach = ladder[-1].settings.factor, _reach(ladder, budget)
        is_stuck = (ladder[-1].time_us or inf) * _GAIN > (ladder[-3].time_us or inf)
        if is_stuck and fits(ladder[-1], budget):
            return
        if is_stuck or reach < 2 * top or not _has_room(ladder[-1], budget):
            break
        ladder += visit([2 * top])
    sure = fastest(ladder, budget, DOUBT)
    factor, between = sure.settings.factor if sure else 1, []
    reach = min(reach, _SPAN * factor)
    while (factor := max(factor + 1, int(factor * _STEP))) <= reach:
        between.append(factor)
    visit(between)


def _has_room(point: Point, budget: Budget) -> bool:
    """More lanes can take fewer block RAMs, since small banks are made of LUTs."""
    return point.area is not None and set(budget.excess(point.area, -DOUBT)) <= {"bram"}


def _reach(ladder: Sequence[Point], budget: Budget) -> int:
    """The greatest factor that could fit, if each lane costs as little as in the cheapest of the designs."""
    areas = [
        (point.settings.factor, asdict(point.area)) for point in ladder if point.area and not point.same_as
    ]
    reach: float = MAX_LANES if areas else 0
    for name, limit in budget.limits.items():
        if name != "bram" and len(areas) > 1:
            (least, first), *others = areas
            if (lane := min((area[name] - first[name]) / (factor - least) for factor, area in others)) > 0:
                reach = min(reach, least + (limit - first[name]) / lane)
    return int(reach)


def _wander(
    sizes: Sequence[int], limit: int, budget: Budget, visit: Callable[[Sequence[Position]], list[Point]]
) -> None:
    """Pareto local search, from the diagonal on which all settings grow together."""
    steps = min(max(sizes), max(limit // 4, 2))
    fresh = [tuple(round(step * (size - 1) / (steps - 1)) for size in sizes) for step in range(steps)]
    seen: dict[Position, Point] = {}
    while fresh := list(islice((p for p in dict.fromkeys(fresh) if p not in seen), limit - len(seen))):
        seen |= zip(fresh, visit(fresh), strict=True)
        where = {point.label: position for position, point in seen.items()}
        within = [point for point in seen.values() if fits(point, budget)]
        leaders = front(within) or ranked(seen.values())[::-1] or list(seen.values())
        around = ([n for n in _neighbours(where[point.label], sizes) if n not in seen] for point in leaders)
        fresh = next(filter(None, around), [])


def _neighbours(position: Position, sizes: Sequence[int]) -> Iterator[Position]:
    for axis, step in product(range(len(sizes)), (1, -1)):
        if 0 <= position[axis] + step < sizes[axis]:
            yield (*position[:axis], position[axis] + step, *position[axis + 1 :])
