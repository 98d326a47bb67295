"""Building for a budget: forecasts choose a design, and its own figures must bear them out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..backend.design import Pipeline, ScheduledDesign
from ..backend.estimate.area import inventory
from ..backend.estimate.cycles import InputWords, cycles, least_cycles
from ..backend.lowering import lower
from ..backend.lowering.iterating import with_iterative_units
from ..hardware.cost import RESOLUTION, CostModel, cost_model
from ..ir import marks
from ..ir.errors import Place, TepalError, place_of
from ..ir.functions import clone, top_function
from ..ir.limits import MAX_LANES
from ..passes.budget.choosing import Chooser, Goal, Plan
from ..passes.budget.prices import Vector, vector, weights
from ..passes.budget.shapes import Shapes, finish
from ..targets import RESOURCES
from ..targets.family import Area
from .settings import Settings

_TRIES = 6  # designs that are built of one shape, at most
_EFFORT = 30_000_000  # evaluations of a node, to count the cycles of one
_RIVAL = 1.5  # a shape is not built if its forecast is so much worse than that of one that met the goal
_PLAINER = 1.1  # an unrolled shape must be so much smaller than the rolled one: it is harder to route
_SLIGHT = 1e-3  # of any resource
_HOPELESS = 1.3  # a large design is not built if its forecast misses the cycles by so much
_LARGE = 20_000  # LUTs, or their worth in other resources


@dataclass(frozen=True)
class Built:
    design: ScheduledDesign
    module: ModuleOp  # the IR that was scheduled
    shaped: ModuleOp  # the same, before the phase "parallelise"
    period: int
    nests: Mapping[int, int]  # the cycles of those that are known, by their `marks.NUMBER`
    area: Area


class TooSlow(TepalError):
    """No design meets the cycles. `least` is a forecast unless it `is_exact`."""

    def __init__(self, asked: int, least: int, is_exact: bool, cause: str, place: Place | None) -> None:
        least_is = f"the least period is {'' if is_exact else 'about '}{least:,}"
        super().__init__(f"no design takes at most {asked:,} cycles; {least_is}{cause}", place)
        self.least, self.is_exact, self.cause = least, is_exact, cause


def measured(
    module: ModuleOp, model: CostModel, inputs: Callable[[], InputWords], most: float | None = None
) -> Built:
    """The design of a module that a plan has marked. Iterative units take what it leaves of `most` cycles."""
    shaped = finish(module, model)
    design = lower(module, model.fabric, None if most is None else 0)
    if not (counted := cycles(design, inputs, _EFFORT)):
        cause = "its replays depend on the data" if least_cycles(design, _EFFORT) else "the data decides them"
        message = f"this kernel's cycles take too long to count, since {cause}; give a factor instead"
        raise TepalError(message, design.place)
    if most and (smaller := with_iterative_units(design, most - counted.total)) is not design:
        longer = cycles(smaller, inputs, _EFFORT)
        design, counted = (smaller, longer) if longer and longer.total <= most else (design, counted)
    nests = Counter[int]()
    for pipeline in design.pipelines:
        if (number := _number(pipeline)) is not None:
            nests[number] += counted.pipelines[pipeline.name]
    return Built(design, module, shaped, counted.total, nests, inventory(design).area(model.fabric.family))


def _number(pipeline: Pipeline) -> int | None:
    numbers = (marks.number(loop, marks.NUMBER) for loop in pipeline.loops)
    return next((number for number in numbers if number is not None), None)


def built(
    module: ModuleOp,
    goal: Goal,
    settings: Settings,
    inputs: Callable[[], InputWords] = dict,
    finish: Callable[[ModuleOp], Built] | None = None,
) -> Built:
    """The best design of a function in normal form. `finish` replaces `measured`."""
    model = cost_model(settings.fabric)
    search = _Search(goal, model, finish or partial(measured, model=model, inputs=inputs, most=goal.cycles))
    most = settings.factor if settings.factor > 1 else MAX_LANES
    return search.best(Shapes(module, goal, model, most))


class _Shape:
    def __init__(self, module: ModuleOp, goal: Goal, model: CostModel) -> None:
        self.module, self.chooser = module, Chooser(top_function(module), model)
        self.first = self.chooser.best(goal)


class _Rank(NamedTuple):
    """The lower is the better."""

    is_large: bool
    is_slow: bool
    score: float  # what is to be least: the area, or the cycles

    @property
    def holds(self) -> bool:
        return not (self.is_large or self.is_slow)


@dataclass(frozen=True)
class _Tried:
    rank: _Rank
    result: Built
    plan: Plan
    shape: _Shape


class _Search:
    def __init__(self, goal: Goal, model: CostModel, finish: Callable[[ModuleOp], Built]) -> None:
        self._goal, self._model, self._finish, self._weights = goal, model, finish, weights(model)
        self._cycles = inf if goal.cycles is None else goal.cycles
        self._shapes: list[_Shape] = []
        self._leader: _Tried | None = None

    def _rank(self, cycles: float, area: Vector) -> _Rank:
        is_large, is_slow = bool(self._excess(area)), cycles > self._cycles
        by_area = is_large or (self._goal.cycles is not None and not is_slow)
        return _Rank(is_large, is_slow and not is_large, float(area @ self._weights) if by_area else cycles)

    def _forecast(self, plan: Plan) -> _Rank:
        return self._rank(plan.cycles, plan.area)

    def _excess(self, area: Vector) -> list[str]:
        return [name for name, limit in self._goal.limits.items() if area[RESOURCES.index(name)] > limit]

    def best(self, shapes: Shapes) -> Built:
        self._try(shapes.likely())
        for modules in shapes.wider() if self._goal.cycles is not None else ():
            if self._leader and not self._leader.rank.is_slow:
                break
            self._try(modules)
        fastest = min(self._shapes, key=lambda shape: shape.first.cycles)
        if not (best := self._leader) or (best.rank.is_slow and self._is_out_of_reach(fastest, best)):
            raise self._too_slow(fastest, fastest.first, None)
        if best.rank.is_large:
            raise TooLarge(self._goal.limits, best.result)
        if best.rank.is_slow:
            raise self._too_slow(best.shape, best.plan, best.result)
        return best.result

    def _is_out_of_reach(self, fastest: _Shape, best: _Tried) -> bool:
        """Whether a shape that was not built would be faster than the best that was."""
        return self._is_hopeless(fastest.first) and fastest.first.cycles * RESOLUTION < best.result.period

    def _try(self, modules: Iterable[ModuleOp]) -> None:
        """The plainer shapes come first, and a later one must be better by a margin."""
        shapes = [_Shape(module, self._goal, self._model) for module in modules]
        self._shapes += shapes
        for shape in sorted(shapes, key=lambda shape: self._forecast(shape.first)):
            hope, leader = self._forecast(shape.first), self._leader
            if leader and leader.rank.holds:
                rival = self._forecast(leader.plan).score * _RIVAL
                rival = rival if self._goal.cycles else leader.rank.score / RESOLUTION
                if not hope.holds or hope.score > rival:
                    continue
            for tried in () if self._is_hopeless(shape.first) else self._refined(shape):
                self._leader = min(self._leader or tried, tried, key=self._standing)

    def _standing(self, tried: _Tried) -> _Rank:
        is_plainest = tried.shape is self._shapes[0] and tried.rank.holds and self._goal.cycles is not None
        return tried.rank._replace(score=tried.rank.score / (_PLAINER if is_plainest else 1))

    def _is_hopeless(self, plan: Plan) -> bool:
        return plan.cycles > self._cycles * _HOPELESS and plan.area @ self._weights > _LARGE

    def _refined(self, shape: _Shape) -> Iterator[_Tried]:
        """Each design corrects the forecasts, until they promise nothing better."""
        plan, seen, ceilings, held = shape.first, set[object](), dict[str, float](), inf
        for _ in range(_TRIES):
            seen.add(plan.choices)
            plan.mark(top_function(module := clone(shape.module)))
            result = self._finish(module)
            area = vector(result.area)
            yield _Tried(rank := self._rank(result.period, area), result, plan, shape)
            shape.chooser.learn(plan, result.period, result.nests)
            ratios = dict(zip(RESOURCES, (plan.area + _SLIGHT) / (area + _SLIGHT), strict=True))
            ceilings |= {name: plan.area[RESOURCES.index(name)] - _SLIGHT for name in self._excess(area)}
            limits = {
                name: min(ceilings.get(name, inf), limit * ratios[name] + _SLIGHT)
                for name, limit in self._goal.limits.items()
            }
            held = min(held, self._promise(result.period, plan)) if rank.holds else held
            plan = shape.chooser.best(Goal(self._goal.cycles, limits))
            is_better = self._promise(plan.cycles, plan) * RESOLUTION < held
            if plan.choices in seen or not is_better or self._is_hopeless(plan):
                return

    def _promise(self, cycles: float, plan: Plan) -> float:
        return cycles if self._goal.cycles is None else float(plan.area @ self._weights)

    def _too_slow(self, shape: _Shape, plan: Plan, fastest: Built | None) -> TooSlow:
        nests, least = shape.chooser.nests, fastest.period if fastest else round(plan.cycles)
        shares = fastest.nests if fastest else {n: nests[n].cycles(x) for n, x in plan.options.items()}
        if not shares:
            cause = ": the kernel has no loop, and that is its longest path"
            return TooSlow(
                int(self._cycles), least, bool(fastest), cause, place_of(top_function(shape.module))
            )
        at = max(shares, key=shares.__getitem__)
        causes = [nests[at].cause(plan.options[at].choice)]
        for pipeline in fastest.design.pipelines if fastest else ():
            if _number(pipeline) == at:
                schedule = pipeline.schedule
                limit = f", for a {pipeline.limit}" if pipeline.limit else ""
                causes.insert(
                    0, f"its interval is {schedule.interval}{limit}, and its depth {schedule.latency + 1}"
                )
                break
        cause = f". This loop takes {round(shares[at]):,} of them: {'; '.join(causes)}"
        place = max(filter(None, map(place_of, nests[at].loops)), default=None)
        return TooSlow(int(self._cycles), least, bool(fastest), cause, place)


class TooLarge(TepalError):
    """Even the smallest design is beyond the limits."""

    def __init__(self, limits: Mapping[str, float], smallest: Built) -> None:
        needs = ((name.upper(), getattr(smallest.area, name), int(limit)) for name, limit in limits.items())
        short = " and ".join(f"{n:,} {name} of {limit:,}" for name, n, limit in needs if n > limit)
        super().__init__(f"no design fits; the smallest needs {short}", smallest.design.place)
