"""Building for a budget: forecasts choose a design, and its own figures must bear them out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..backend.design import Pipeline, ScheduledDesign
from ..backend.estimate.area import inventory
from ..backend.estimate.cycles import InputWords, cycles, least_cycles
from ..backend.lowering import lower
from ..backend.lowering.iterating import with_iterative_units
from ..hardware.cost import DRAIN, RESOLUTION, CostModel, cost_model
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
_FEW_LANES = 16  # plain factors up to this are tried too
_HOPE = 0.01  # the share by which a first forecast may miss the cycles
_SLIGHT = 1e-3  # of any resource
_HOPELESS = 1.3  # a large design is not built if its forecast misses the cycles by so much
_LARGE = 20_000  # LUTs, or their worth in other resources


@dataclass(frozen=True)
class Built:
    design: ScheduledDesign
    module: ModuleOp  # the IR that was scheduled
    shaped: ModuleOp  # the same, before the phase "parallelise"
    period: int
    shares: Mapping[str, int]  # the cycles of each pipeline, by its name
    area: Area

    @property
    def nests(self) -> Mapping[int, int]:
        """The cycles of the pipelines of a plan, by their `marks.NUMBER`."""
        nests = Counter[int]()
        for pipeline in self.design.pipelines:
            if (number := _number(pipeline)) is not None:
                nests[number] += self.shares[pipeline.name]
        return nests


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
    return Built(
        design, module, shaped, counted.total, counted.pipelines, inventory(design).area(model.fabric.family)
    )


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
    def __init__(self, module: ModuleOp, model: CostModel) -> None:
        self.module, self.chooser = module, Chooser(top_function(module), model)
        self.first = self.chooser.plainest()  # the plan to begin with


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
    plan: Plan | None = None  # None if a factor chose its lanes
    shape: _Shape | None = None


class _Search:
    def __init__(self, goal: Goal, model: CostModel, finish: Callable[[ModuleOp], Built]) -> None:
        self._goal, self._model, self._finish, self._weights = goal, model, finish, weights(model)
        self._cycles = inf if goal.cycles is None else goal.cycles
        self._shapes: list[_Shape] = []
        self._leader: _Tried | None = None
        self._is_foreseeable = True

    def _rank(self, cycles: float, area: Vector) -> _Rank:
        is_large, is_slow = bool(self._excess(area)), cycles > self._cycles
        by_area = is_large or (self._goal.cycles is not None and not is_slow)
        return _Rank(is_large, is_slow and not is_large, float(area @ self._weights) if by_area else cycles)

    def _forecast(self, plan: Plan) -> _Rank:
        return self._rank(plan.cycles, plan.area)

    def _excess(self, area: Vector) -> list[str]:
        return [name for name, limit in self._goal.limits.items() if area[RESOURCES.index(name)] > limit]

    def best(self, shapes: Shapes) -> Built:
        self._is_foreseeable = shapes.is_foreseeable
        if self._goal.cycles is not None:
            self._try_factors(shapes, 1 << (shapes.factor - 1).bit_length() if shapes.is_foreseeable else 1)
        self._try(shapes.likely())
        for modules in shapes.wider() if self._goal.cycles is not None else ():
            if self._leader and not self._leader.rank.is_slow:
                break
            self._try(modules)
        if self._leader and self._leader.rank.is_slow and shapes.factor > _FEW_LANES:
            self._try_factors(shapes, _FEW_LANES)
        fastest = min(self._shapes, key=lambda shape: shape.first.cycles)
        if not (best := self._leader) or (best.rank.is_slow and self._is_out_of_reach(fastest, best)):
            raise self._too_slow(fastest, fastest.first, None)
        if best.rank.is_large:
            raise TooLarge(self._goal.limits, best.result.area, best.result.design.place)
        if best.rank.is_slow:
            raise self._too_slow(best.shape, best.plan, best.result)
        return best.result

    def _is_out_of_reach(self, fastest: _Shape, best: _Tried) -> bool:
        """Whether a shape that was not built would be faster than the best that was."""
        return self._is_hopeless(fastest.first) and fastest.first.cycles * RESOLUTION < best.result.period

    def _try_factors(self, shapes: Shapes, factor: int) -> None:
        """The designs of plain factors stand by, for the kernels that the forecasts misjudge."""
        periods = [inf, inf]
        while factor <= _FEW_LANES and (module := shapes.by_factor(factor)):
            result = self._finish(module)
            self._note(tried := _Tried(self._rank(result.period, vector(result.area)), result))
            if not tried.rank.is_slow or result.period * RESOLUTION > periods[-2]:
                return
            factor, periods = 2 * factor, [*periods, result.period]

    def _try(self, modules: Iterable[ModuleOp]) -> None:
        shapes = [_Shape(module, self._model) for module in modules]
        self._shapes += shapes
        for shape in shapes:
            if not self._is_foreseeable:  # Its trips are a guess until a design is counted.
                self._build(shape, shape.first)
            shape.first = shape.chooser.best(self._hopeful(shape))
        for shape in sorted(shapes, key=lambda shape: self._forecast(shape.first)):
            self._refine(shape)

    def _hopeful(self, shape: _Shape) -> Goal:
        """A plan whose forecast only just misses is worth building."""
        slack = _HOPE * self._cycles + DRAIN / 2 * len(shape.chooser.nests)
        return (
            self._goal
            if self._goal.cycles is None
            else Goal(self._cycles + slack, self._goal.limits, self._worth)
        )

    def _build(self, shape: _Shape, plan: Plan) -> _Tried:
        plan.mark(top_function(module := clone(shape.module)))
        result = self._finish(module)
        shape.chooser.learn(plan, result.period, result.nests)
        self._note(tried := _Tried(self._rank(result.period, vector(result.area)), result, plan, shape))
        return tried

    def _note(self, tried: _Tried) -> None:
        self._leader = min(self._leader or tried, tried, key=self._standing)

    def _standing(self, tried: _Tried) -> _Rank:
        """The first shape is the plainest, and another must be smaller by a margin."""
        is_plainest = tried.shape in self._shapes[:1] and tried.rank.holds and self._goal.cycles is not None
        return tried.rank._replace(score=tried.rank.score / (_PLAINER if is_plainest else 1))

    def _can_win(self, plan: Plan) -> bool:
        if not (leader := self._leader) or not leader.rank.holds:
            is_level = (
                leader
                and leader.rank.is_slow
                and plan.cycles > max(leader.result.period, self._cycles) * _HOPELESS
            )
            return not is_level and not self._is_hopeless(plan)
        if self._excess(plan.area):
            return False
        if self._goal.cycles is None:
            return plan.cycles * RESOLUTION < leader.result.period
        return plan.cycles <= self._cycles * _HOPELESS and plan.area @ self._weights < self._worth

    @property
    def _worth(self) -> float:
        """The area beyond which a plan is not worth building."""
        if not (leader := self._leader) or not leader.rank.holds or self._goal.cycles is None:
            return inf
        return (leader.plan.area @ self._weights) * _RIVAL if leader.plan else leader.rank.score

    def _is_hopeless(self, plan: Plan) -> bool:
        return plan.cycles > self._cycles * _HOPELESS and plan.area @ self._weights > _LARGE

    def _refine(self, shape: _Shape) -> None:
        """Each design corrects the forecasts, until they promise nothing better."""
        plan, seen, ceilings, held = shape.first, set[object](), dict[str, float](), inf
        while self._can_win(plan) and plan.choices not in seen and len(seen) < _TRIES:
            seen.add(plan.choices)
            tried = self._build(shape, plan)
            area = vector(tried.result.area)
            ratios = dict(zip(RESOURCES, (plan.area + _SLIGHT) / (area + _SLIGHT), strict=True))
            for name in self._excess(area):
                # If the forecast had none of that resource, less logic is the best guess at less of it.
                lessened = name if plan.area[RESOURCES.index(name)] else "lut"
                share = self._goal.limits[name] / area[RESOURCES.index(name)]
                ceilings[lessened] = plan.area[RESOURCES.index(lessened)] * share
            limits = {name: limit * ratios[name] + _SLIGHT for name, limit in self._goal.limits.items()}
            limits |= {name: min(most + _SLIGHT, limits.get(name, inf)) for name, most in ceilings.items()}
            held = min(held, self._promise(tried.result.period, plan)) if tried.rank.holds else held
            plan = shape.chooser.best(Goal(self._goal.cycles, limits, self._worth))
            if self._promise(plan.cycles, plan) * RESOLUTION > held:
                return

    def _promise(self, cycles: float, plan: Plan) -> float:
        return cycles if self._goal.cycles is None else float(plan.area @ self._weights)

    def _too_slow(self, shape: _Shape | None, plan: Plan | None, fastest: Built | None) -> TooSlow:
        """Of the `fastest` design that was built, or else of a plan."""
        asked, nests = int(self._cycles), shape.chooser.nests if shape else []
        reasons = {at: nests[at].cause(option.choice) for at, option in plan.options.items()} if plan else {}
        if fastest:
            return TooSlow(asked, fastest.period, True, *_cause(fastest, reasons))
        assert plan is not None
        shares = {at: nests[at].cycles(option) for at, option in plan.options.items()}
        if (at := max(shares, key=shares.__getitem__, default=None)) is None:
            return TooSlow(asked, round(plan.cycles), False, "", None)
        cause = f". This loop takes {round(shares[at]):,} of them: {reasons[at]}"
        return TooSlow(asked, round(plan.cycles), False, cause, _place(nests[at].loops))


def _place(loops: Sequence[Operation]) -> Place | None:
    return max(filter(None, map(place_of, loops)), default=None)


def _cause(built: Built, reasons: Mapping[int, str]) -> tuple[str, Place | None]:
    """What holds back the pipeline that takes the most cycles, and where it is."""
    if not (slowest := max(built.design.pipelines, key=lambda x: built.shares[x.name], default=None)):
        return "", built.design.place
    took, schedule = f"takes {built.shares[slowest.name]:,} of them", slowest.schedule
    if not slowest.loops:
        return f". This code {took}: each operation waits for its operands", slowest.place
    limit = f" ({slowest.limit})" * bool(slowest.limit)
    causes = [f"its interval is {schedule.interval}{limit} and its depth {schedule.latency + 1}"]
    number = _number(slowest)
    causes += [reasons[number]] if number in reasons else filter(None, map(marks.note_of, slowest.loops))
    return f". This loop {took}: {'; '.join(causes)}", _place(slowest.loops)


class TooLarge(TepalError):
    """Even the smallest design is beyond the limits."""

    def __init__(self, limits: Mapping[str, float], smallest: Area, place: Place | None) -> None:
        needs = ((name.upper(), getattr(smallest, name), int(limit)) for name, limit in limits.items())
        short = " and ".join(f"{n:,} {name} of {limit:,}" for name, n, limit in needs if n > limit)
        super().__init__(f"no design fits; the smallest needs {short}", place)
