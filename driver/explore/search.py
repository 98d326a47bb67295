"""Which settings are tried. The model's figures for some decide which others are worth compiling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from math import inf, prod
from typing import Any

from ...targets import RESOURCES
from ..report.point import Point
from ..settings import TABLES, Settings, Space
from .budget import Budget
from .ranking import DOUBT, fits, front, ranked

FACTORS = (1, 2, 4, 8, 16)
_FEW_FACTORS = (4, 8)  # beside a design with more lanes than any of those, to show what its speed costs
_GAIN = 1.02  # four times the lanes must be this much faster, for still more to be tried
_ANY_CYCLES = 10**15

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
    base = replace(settings, explore=Space(), cycles=None, limits={})
    clocks = [Axis("clock", None, sorted(set(space.clocks)))] if space.clocks else []
    if budget.is_set and not (space.factors or named):
        for position in product(*(range(len(axis.choices)) for axis in clocks)):
            _choose(*_at(base, clocks, position), budget, look)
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


def _choose(clock: str, base: Settings, budget: Budget, look: Look) -> None:
    """The compiler chooses each loop's lanes for the budget. Plain factors stand beside that design."""

    def visit(*changes: dict[str, Any]) -> list[Point]:
        each = [replace(base, **{"factor": 1, **change}) for change in changes]
        return look([(", ".join(filter(None, [_label(settings), clock])), settings) for settings in each])

    aim = {"cycles": budget.cycles, "limits": budget.limits}
    points = [chosen, plain] = visit(aim, {})
    if fits(chosen, budget) and not fits(chosen, budget, DOUBT):  # Synthesis may yet rule it out.
        points += visit(aim | {"limits": budget.with_margin(DOUBT)})
    # Small designs are quick to compile, and some kernels gain from a factor what no forecast shows.
    lanes = max((loop.lanes for loop in chosen.compiled.summary.loops), default=1) if chosen.compiled else 1
    ladder = [plain]
    for factor in () if budget.cycles else FACTORS[1:] if lanes <= FACTORS[-1] else _FEW_FACTORS:
        if not _has_room(ladder[-1], budget) or (len(ladder) > 2 and not _gains(ladder[-3], ladder[-1])):
            break
        ladder += visit({"factor": factor})
    if not any(fits(point, budget) for point in points + ladder):
        visit({"cycles": _ANY_CYCLES})


def _label(settings: Settings) -> str:
    if settings.cycles == _ANY_CYCLES:
        return "smallest"
    if len(settings.limits) < len(RESOURCES):
        return settings.aim
    return f"{'smallest' if settings.cycles else 'fastest'} within {settings.limits['lut']:,} LUT"


def _gains(narrow: Point, wide: Point) -> bool:
    return (wide.time_us or inf) * _GAIN < (narrow.time_us or inf)


def _has_room(point: Point, budget: Budget) -> bool:
    """More lanes can take fewer block RAMs, since small banks are made of LUTs."""
    return point.area is not None and set(budget.excess(point.area, -DOUBT)) <= {"bram"}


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
