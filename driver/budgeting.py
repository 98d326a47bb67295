"""Building for a budget: forecasts choose a design, and its own figures must bear them out.

Each shape of the function has a plan that its forecasts favour. The most promising is built, its exact cycles
and estimated area correct those forecasts, and so on until no plan promises to beat the best design so far.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..backend.estimate.cycles import InputWords
from ..hardware.cost import DRAIN, RESOLUTION, CostModel, cost_model
from ..ir.functions import clone, top_function
from ..ir.limits import MAX_LANES
from ..passes.budget.choosing import Chooser, Goal, Plan
from ..passes.budget.prices import Vector, vector, weights
from ..passes.budget.shapes import Shapes
from ..targets import RESOURCES
from .candidates import Built, measured
from .settings import Settings
from .shortfalls import TooLarge, TooSlow

_TRIES = 6  # designs that are built of one shape, at most
_FEW_LANES = 16  # plain factors up to this are tried too
_HOPE = 0.01  # the share by which a first forecast may miss the cycles
_RIVAL = 1.5  # another shape's plan is built if its area's forecast is within this ratio of the best design's
_PLAINER = 1.1  # another shape must be so much smaller than the rolled one, which is easier to route
_HASTY = 2.5  # a design that is so much faster than need be must not take more LUTs
_HOPELESS = 1.3  # a large design is not built if its forecast misses the cycles by so much
_LARGE = 20_000  # LUTs, or their worth in other resources
_SLIGHT = 1e-3  # of any resource


def built(module: ModuleOp, goal: Goal, settings: Settings, inputs: Callable[[], InputWords]) -> Built:
    """The best design of a function in normal form. `inputs` is called if they decide the cycles."""
    model = cost_model(settings.fabric)
    shapes = Shapes(module, goal, model, settings.factor if settings.factor > 1 else MAX_LANES)
    return _Search(
        shapes, goal, model, partial(measured, model=model, inputs=inputs, most=goal.cycles)
    ).best()


class _Rank(NamedTuple):
    """The lower is the better."""

    is_large: bool
    is_slow: bool
    score: float  # what is to be least: the area, or the cycles

    @property
    def holds(self) -> bool:
        return not (self.is_large or self.is_slow)


class _Shape:
    """One shape of the function, and what its designs have shown so far."""

    def __init__(self, module: ModuleOp, goal: Goal, model: CostModel) -> None:
        self.module, self.chooser, self._goal = module, Chooser(top_function(module), model), goal
        self.plan = self.chooser.plainest()  # the next to build
        self.seen = set[object]()
        self.held = inf  # the least score of its plans that met the goal
        self.limits = dict(goal.limits)  # for forecasts
        self._ceilings: dict[str, float] = {}

    def learn(self, result: Built) -> None:
        """From the design of `plan`."""
        self.seen.add(self.plan.choices)
        self.chooser.learn(self.plan, result.period, result.nests)
        forecast = dict(zip(RESOURCES, self.plan.area.tolist(), strict=True))
        for name, limit in self._goal.limits.items():
            real = getattr(result.area, name)
            self.limits[name] = limit * (forecast[name] + _SLIGHT) / (real + _SLIGHT) + _SLIGHT
            if real > limit:
                # If the forecast had none of that resource, less logic is the best guess at less of it.
                lessened = name if forecast[name] else "lut"
                # After a second miss, the error is taken to be in a part that lanes do not change.
                is_fixed = lessened in self._ceilings and lessened == name
                ceiling = forecast[name] - (real - limit) if is_fixed else forecast[lessened] * limit / real
                self._ceilings[lessened] = min(ceiling, forecast[lessened] * limit / real) + _SLIGHT
        self.limits |= {name: min(most, self.limits.get(name, inf)) for name, most in self._ceilings.items()}


@dataclass(frozen=True)
class _Tried:
    rank: _Rank
    result: Built
    plan: Plan | None = None  # None if a factor chose its lanes
    is_plainest: bool = False


class _Search:
    def __init__(
        self, shapes: Shapes, goal: Goal, model: CostModel, build: Callable[[ModuleOp], Built]
    ) -> None:
        self._source, self._goal, self._model, self._finish = shapes, goal, model, build
        self._cycles, self._weights = inf if goal.cycles is None else goal.cycles, weights(model)
        self._shapes: list[_Shape] = []
        self._leader: _Tried | None = None

    def best(self) -> Built:
        source, is_timed = self._source, self._goal.cycles is not None
        if is_timed:
            self._try_factors(1 << (source.factor - 1).bit_length() if source.is_foreseeable else 1)
        self._try(source.likely())
        self._try(source.folded())
        for modules in source.wider() if is_timed else ():
            if self._leader and not self._leader.rank.is_slow:
                break
            self._try(modules)
        if self._leader and self._leader.rank.is_slow and source.factor > _FEW_LANES:
            self._try_factors(_FEW_LANES)
        best, quickest = (
            self._leader,
            min((shape.plan for shape in self._shapes), key=lambda plan: plan.cycles),
        )
        if best and best.rank.holds:
            return best.result
        if best and best.rank.is_large:
            raise TooLarge(self._goal.limits, best.result.area, best.result.design.place)
        if not best or (self._is_hopeless(quickest) and quickest.cycles * RESOLUTION < best.result.period):
            raise TooSlow.by_forecast(int(self._cycles), quickest)
        raise TooSlow.by_design(int(self._cycles), best.result, best.plan)

    def _try_factors(self, factor: int) -> None:
        """The designs of plain factors stand by, for the kernels that the forecasts misjudge."""
        periods = [inf, inf]
        while factor <= _FEW_LANES and (module := self._source.by_factor(factor)):
            result = self._finish(module)
            self._note(tried := _Tried(self._rank(result.period, vector(result.area)), result))
            if not tried.rank.is_slow or result.period * RESOLUTION > periods[-2]:
                return
            factor, periods = 2 * factor, [*periods, result.period]

    def _try(self, modules: Iterable[ModuleOp]) -> None:
        shapes = [_Shape(module, self._goal, self._model) for module in modules]
        self._shapes += shapes
        for shape in shapes:
            if not self._source.is_foreseeable:  # Its trips are a guess until a design is counted.
                self._build(shape)
            # A plan whose forecast only just misses is worth a try.
            self._replan(shape, slack=_HOPE * self._cycles + DRAIN / 2 * len(shape.chooser.nests))
        while promising := list(filter(self._is_promising, shapes)):
            self._build(shape := min(promising, key=self._promise))
            self._replan(shape)

    def _replan(self, shape: _Shape, slack: float = 0) -> None:
        cycles = None if self._goal.cycles is None else self._goal.cycles + slack
        shape.plan = shape.chooser.best(Goal(cycles, shape.limits, self._worth))

    def _build(self, shape: _Shape) -> None:
        plan = shape.plan
        plan.mark(top_function(module := clone(shape.module)))
        result = self._finish(module)
        rank = self._rank(result.period, vector(result.area))
        self._note(_Tried(rank, result, plan, shape is self._shapes[0]))
        shape.learn(result)
        if rank.holds:
            shape.held = min(shape.held, self._score(result.period, plan.area))

    def _note(self, tried: _Tried) -> None:
        def standing(each: _Tried) -> _Rank:
            is_favoured = each.is_plainest and each.rank.holds and self._goal.cycles is not None
            return each.rank._replace(score=each.rank.score / (_PLAINER if is_favoured else 1))

        if not (self._leader and self._is_needless(tried, self._leader)):
            self._leader = min(self._leader or tried, tried, key=standing)

    def _is_needless(self, tried: _Tried, leader: _Tried) -> bool:
        """Whether it spends LUTs on speed that nobody asked for, only to free other resources."""
        is_hasty = tried.result.period * _HASTY < min(self._cycles, leader.result.period)
        is_larger = tried.result.area.lut > leader.result.area.lut
        return self._goal.cycles is not None and leader.rank.holds and is_hasty and is_larger

    def _score(self, cycles: float, area: Vector) -> float:
        """Of a design that meets the goal."""
        return cycles if self._goal.cycles is None else float(area @ self._weights)

    def _rank(self, cycles: float, area: Vector, limits: Mapping[str, float] | None = None) -> _Rank:
        if any(area[RESOURCES.index(name)] > most for name, most in (limits or self._goal.limits).items()):
            return _Rank(True, False, float(area @ self._weights))
        return (
            _Rank(False, True, cycles)
            if cycles > self._cycles
            else _Rank(False, False, self._score(cycles, area))
        )

    def _promise(self, shape: _Shape) -> _Rank:
        """Each design that a shape has had counts against it."""
        rank = self._rank(shape.plan.cycles / (1 + _HOPE), shape.plan.area, shape.limits)
        return rank._replace(score=rank.score * RESOLUTION ** len(shape.seen))

    def _is_promising(self, shape: _Shape) -> bool:
        plan, leader = shape.plan, self._leader
        if plan.choices in shape.seen or len(shape.seen) >= _TRIES or self._is_hopeless(plan):
            return False
        if not leader or leader.rank.is_large:
            return True
        if self._promise(shape).is_large or plan.cycles > max(leader.result.period, self._cycles) * _HOPELESS:
            return False
        if leader.rank.is_slow:
            return True
        score = self._score(plan.cycles, plan.area)
        rival = leader.result.period / RESOLUTION if self._goal.cycles is None else self._worth
        return score < rival and score * RESOLUTION < shape.held

    @property
    def _worth(self) -> float:
        """The area beyond which a plan is not worth building."""
        if not (leader := self._leader) or not leader.rank.holds or self._goal.cycles is None:
            return inf
        return float(leader.plan.area @ self._weights) * _RIVAL if leader.plan else leader.rank.score

    def _is_hopeless(self, plan: Plan) -> bool:
        is_large = float(plan.area @ self._weights) > _LARGE
        return bool(plan.nests) and is_large and plan.cycles > self._cycles * _HOPELESS
