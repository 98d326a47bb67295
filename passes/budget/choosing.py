"""Picking an option for every pipeline of a function, by forecasts alone.

Pipelines run in turn, so their cycles add up, while they share units and banks. The search takes them one by
one, the longest first, and keeps the partial plans on or near the front of cycles against area.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import inf

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import CostModel
from ...ir import marks
from ...targets import RESOURCES
from ..analysis.queries import chain, walk
from ..loops.ordering import has_own_factor, nests
from ..loops.short_loops import outermost
from ..parallelise.lane_costs import runs_of
from .options import Choice, NestOptions, Option, carry_out
from .prices import Prices, Uses, Vector, amount, weights

_STEP = 1.005  # a slower plan must be this much smaller
_NEAR, _NEIGHBOURS = 1.2, 3  # so many plans this near the front stay: their banks may suit later nests
_WIDTH = 200  # plans that are kept, at most
_SHARE = 4  # a nest is made at most so much faster than its share of the cycles; the longest, half of that
_HORIZON = 3  # under limits, plans that are so much slower than every nest at its fastest are left out
_TIE = 1.01  # under limits, cycles within this ratio count as equal
_ANY = 1e9  # of a resource that has no limit


@dataclass(frozen=True)
class Goal:
    """The smallest design within `cycles`; without them, the fastest. Either way it is within `limits`."""

    cycles: float | None = None
    limits: Mapping[str, float] = field(default_factory=dict)  # by resource
    worth: float = inf  # the most area that is of any use, by `weights`


@dataclass(frozen=True, eq=False)
class Plan:
    nests: Sequence[NestOptions]  # in the order of the source
    options: Sequence[Option]  # of each
    cycles: float
    area: Vector
    model: CostModel

    @property
    def choices(self) -> tuple[Choice, ...]:
        return tuple(option.choice for option in self.options)

    def cause(self, number: int) -> str:
        """Why that nest is no faster."""
        return self.nests[number].cause(self.options[number].choice)

    def mark(self, function: Operation) -> None:
        """In place of `choose-lanes`, on the function that the plan was made for or on a copy of it."""
        for at, loops in enumerate(list(_chains(function))):
            marks.mark(loops[-1], marks.NUMBER, at)
            if not has_own_factor(outermost(loops[0])):
                carry_out(loops, self.options[at].choice, self.model)


def _chains(op: Operation) -> Iterator[list[Operation]]:
    for root in nests(op):
        yield from [loops] if (loops := chain(root)) else _chains(root)


@dataclass(frozen=True, eq=False)
class _Partial:
    options: tuple[Option, ...]
    cycles: float
    logic: Vector
    units: Vector  # how many of each
    memories: Mapping[SSAValue, frozenset[Uses]]
    stored: Vector  # the area of those


class Chooser:
    """For nests that are shaped, but have no lanes yet. They must not change while it is in use."""

    def __init__(self, function: Operation, model: CostModel) -> None:
        self._model, self._prices, self._weights = model, Prices(model.fabric), weights(model)
        chains = list(_chains(function))
        runs, self._between = runs_of(function, (loops[0] for loops in chains), model)
        self.nests = [NestOptions(loops, runs[loops[0]], self._prices) for loops in chains]
        inside = set(walk([loops[0] for loops in chains]))
        self._straight = self._prices.logic({op: 1 for op in function.walk() if op not in inside})
        self._worth = inf
        self._once = dict.fromkeys(self._prices.iterative(unit) or unit for unit in self._straight.calls)
        self._order = sorted(self.nests, key=lambda nest: -nest.cycles(nest.plainest))

    def learn(self, plan: Plan, total: int, nests: Mapping[int, int]) -> None:
        """Corrects the forecasts by the real cycles of a plan: its `total`, and those of some `nests`."""
        shares = {
            at: self.nests[at].cycles(option) for at, option in enumerate(plan.options) if at not in nests
        }
        left = total - sum(nests.values())
        scale = left / (sum(shares.values()) + self._between) if any(shares.values()) else 0
        known = {**{at: round(share * scale) for at, share in shares.items()}, **nests}
        for at, cycles in known.items():
            self.nests[at].learn(plan.options[at], cycles)
        self._between = total - sum(known.values())

    def best(self, goal: Goal) -> Plan:
        """If none meets the cycles, the fastest; if none is within the limits, the smallest."""
        self._worth = goal.worth
        if goal.cycles is not None:
            plain = sum(nest.cycles(nest.plainest) for nest in self.nests) or 1
            for share in (goal.cycles / plain / _SHARE, 0):
                if front := self._front(goal.limits, goal.cycles, share):
                    return front[-1]
        for own in (self._within_a_part(goal.limits), goal.limits) if goal.limits else ({},):
            least = self._between + sum(map(min, self._times(self._options(own, inf, 0))))
            for most in (least * _HORIZON, inf) if least < inf else ():
                if front := self._front(own, most, 0):
                    tie = 1 if goal.cycles else _TIE
                    return [plan for plan in front if plan.cycles <= front[0].cycles * tie][-1]
        self._worth = inf
        return self._front({}, inf, 1)[-1]

    def _within_a_part(self, limits: Mapping[str, float]) -> dict[str, float]:
        """What has no limit gets that of the largest part, or of as many of those as the limits stand for."""
        part = asdict([*self._model.fabric.family.parts.values()][-1])
        parts = max(1, *(limit / max(part[name], 1) for name, limit in limits.items()))
        return {name: limits.get(name, part[name] * parts) for name in RESOURCES}

    def plainest(self) -> Plan:
        """With no lanes and no folding."""
        options = [nest.plainest for nest in self.nests]
        cycles = self._between + sum(nest.cycles(nest.plainest) for nest in self.nests)
        area = sum((self._unshared(option) + self._stored(option) for option in options), amount())
        return Plan(self.nests, options, cycles, area, self._model)

    def room(self, limits: Mapping[str, float]) -> float:
        """About how many copies of the longest nest's logic the limits hold."""
        if not self._order:
            return 1
        return float(np.min(_bounds(limits) / np.maximum(self._unshared(self._order[0].plainest), 1e-9)))

    def _unshared(self, option: Option) -> Vector:
        return sum((count * self._prices.unit(unit) for unit, count in option.units.items()), option.logic)

    def _times(self, options: Sequence[Sequence[Option]]) -> list[list[float]]:
        return [[*map(nest.cycles, own)] or [inf] for nest, own in zip(self._order, options, strict=True)]

    def _options(self, limits: Mapping[str, float], most: float, share: float) -> list[list[Option]]:
        bounds = _bounds(limits)

        def fits(option: Option) -> bool:
            area = self._unshared(option) + self._stored(option)
            return bool((area <= bounds).all() and area @ self._weights <= self._worth)

        shares = [2 * share, *[share] * len(self._order)]
        return [
            x.options(most, x.cycles(x.plainest) * own, fits, constant=bool(limits))
            for x, own in zip(self._order, shares, strict=False)
        ]

    def _stored(self, option: Option) -> Vector:
        return sum((self._prices.memory(frozenset([uses])) for uses in option.memories.values()), amount())

    def _front(self, limits: Mapping[str, float], most: float, share: float) -> list[Plan]:
        """The plans within the limits and `most` cycles that no other beats, the fastest first."""
        options, bounds = self._options(limits, most - self._between, share), _bounds(limits)
        times = self._times(options)
        if self._between + sum(map(min, times)) > most or not all(options):
            return []
        kinds = list({u: None for own in options for x in own for u in x.units} | self._once)
        prices = np.array([self._prices.unit(unit) for unit in kinds]).reshape(len(kinds), len(RESOURCES))
        used = np.array([unit in self._once for unit in kinds], float)
        plans = [_Partial((), self._between, self._straight.own, used, {}, amount())]
        for at, own in enumerate(options):
            room = most - sum(map(min, times[at + 1 :]))
            units = np.array([[x.units.get(unit, 0) for unit in kinds] for x in own], float)
            is_last = at == len(options) - 1
            found = self._extended(plans, own, np.array(times[at]), units, prices, bounds, room, not is_last)
            if not (plans := list(found)):
                return []
            if len(plans) > _WIDTH and not is_last:
                plans = [plans[round(at)] for at in np.linspace(0, len(plans) - 1, _WIDTH)]
        places = [self._order.index(nest) for nest in self.nests]
        return [
            Plan(
                self.nests,
                [plan.options[at] for at in places],
                plan.cycles,
                plan.logic + plan.units @ prices + plan.stored,
                self._model,
            )
            for plan in plans
        ]

    def _extended(
        self,
        plans: Sequence[_Partial],
        options: Sequence[Option],
        times: Vector,
        units: Vector,
        prices: Vector,
        bounds: Vector,
        room: float,
        keeps_near: bool,
    ) -> Iterator[_Partial]:
        """Each plan with each option, the fastest first. Memories are priced only if a bound leaves hope."""
        cycles = np.array([plan.cycles for plan in plans])[:, None] + times
        logic = np.array([plan.logic for plan in plans])[:, None] + np.array([x.logic for x in options])
        shared = np.maximum(np.array([plan.units for plan in plans])[:, None], units)
        sure = logic + shared @ prices
        alone = np.array([self._stored(option) for option in options])
        least = sure + np.maximum(np.array([plan.stored for plan in plans])[:, None], alone)
        rows, columns = np.nonzero((cycles <= room) & (least <= bounds).all(axis=-1))
        hopes = least[rows, columns] @ self._weights
        order = np.lexsort((hopes, cycles[rows, columns]))
        smallest, spare = inf, 0
        for row, column, hope in zip(*(each[order].tolist() for each in (rows, columns, hopes)), strict=True):
            if hope >= (wanted := smallest * _NEAR if spare else smallest / _STEP):
                continue
            plan, option = plans[row], options[column]
            memories, stored = dict(plan.memories), plan.stored
            for memory, uses in option.memories.items():
                before = memories.get(memory, frozenset[Uses]())
                memories[memory] = before | {uses}
                stored = stored + self._prices.memory(memories[memory])
                stored = stored - self._prices.memory(before) if before else stored
            area = sure[row, column] + stored
            if (weight := area @ self._weights) >= wanted or (area > bounds).any():
                continue
            is_new = weight * _STEP < smallest
            smallest, spare = (weight, _NEIGHBOURS * keeps_near) if is_new else (smallest, spare - 1)
            at = row, column
            yield _Partial((*plan.options, option), cycles.item(at), logic[at], shared[at], memories, stored)


def _bounds(limits: Mapping[str, float]) -> Vector:
    return np.array([limits.get(name, _ANY) for name in RESOURCES], float)
