"""One exploration: estimate the points, then measure those that the answer rests on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...ir.errors import TepalError
from ...passes import pipeline
from ...sim import tools
from ...sim.benches.host import Progress, quiet
from ...targets import FAMILIES
from .. import flow
from ..annotate import ApplySettings
from ..design import Design
from ..kernel import Data, Kernel
from ..report.compiled import Compiled
from ..report.point import Point, Simulated, Synthesised
from ..settings import Settings
from ..synthesis import Target
from . import workers
from .budget import Budget
from .exploration import Exploration
from .jobs import Failure, Parcel, PointJob, Result
from .ranking import DOUBT, best_of, excess, fits, front
from .search import named_axes, search
from .store import Store

STORE = "points"  # the folder of finished results, inside the output's
# Each of these takes a simulation about half a minute: the reference's steps, LUTs to build, LUTs x cycles.
_QUICK_STEPS, _QUICK_LUTS, _QUICK_WORK = 5_000_000, 30_000, 2e10
_FIELDS: dict[type[Result], str] = {Compiled: "compiled", Simulated: "simulated", Synthesised: "synthesised"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What is measured of the front, and where the work is done."""

    simulate: bool | None = None  # None: where that is quick
    synth: bool = False
    route: bool = False  # as `synth`, and on to place and route
    timeout: float = 60  # seconds of CPU time, to compile a point on this machine
    jobs: int | None = None  # processes; one for each core by default
    cluster: str | None = None  # the address of a Dask scheduler


def sweep(
    kernel: Kernel, data: Data, folder: Path | None, plan: Plan, progress: Progress = quiet
) -> Exploration:
    """Results are kept in `folder` as they finish, and those already there are used."""
    budget, inputs = Budget.of(kernel.settings), None if data is None else kernel.inputs(data)
    kernel = replace(
        kernel, settings=kernel.settings.override(sizes=kernel.sizes(inputs), device=budget.device)
    )
    if kernel.c and kernel.c.may_change:  # the workers get only IR, so one build settles it for all
        kernel = replace(Design.of(kernel, inputs).kernel, settings=kernel.settings)
    _check_names(kernel)
    target = _target(budget, plan)
    with workers.cluster(plan.cluster) if plan.cluster else workers.local(plan.jobs, plan.timeout) as run:
        points = _Points(Parcel.of(kernel, inputs), Store(folder and folder / STORE), run, target, progress)
        search(kernel.settings, budget, points.look)
        # Where a fit is too close for the model to call, Yosys calls it.
        leeway = -DOUBT if plan.cluster or tools.copies(tools.YOSYS) else 0
        while wanted := _unmeasured(points.all(), budget, plan, leeway):
            points.find(wanted, "measuring")
    found = points.all()
    leaders, best = front(found), best_of(found, budget, leeway)
    judged = (
        replace(
            p,
            pareto=p in leaders,
            best=p is best,
            fits=fits(p, budget) if budget.is_set and p.area else None,
            excess=tuple(excess(p, budget)) if p.area else (),
        )
        for p in found
    )
    return Exploration(kernel, budget, tuple(judged), points.reused)


def _check_names(kernel: Kernel) -> None:
    """A kernel or a name that is wrong for every point is one error, before any work."""
    module = flow.normalised(kernel)
    for axis in named_axes(kernel.settings.explore):
        bare = Settings(top=kernel.settings.top, places=kernel.settings.places)
        pipeline.run(module, (ApplySettings(axis.apply(bare, at)) for at in range(len(axis.choices))))


def _target(budget: Budget, plan: Plan) -> Target:
    router = FAMILIES[budget.device].router
    if plan.route and router is None:
        raise TepalError(f"no open tool places and routes {budget.device}; ask for synthesis alone")
    if (plan.synth or plan.route) and not plan.cluster:
        tools.yosys()
    if router and plan.route and not plan.cluster:
        tools.best(router.programs)
    part = budget.part.removeprefix(f"{budget.device}-") if budget.part and plan.route else None
    return Target(budget.device, part, route=plan.route)


def _unmeasured(
    points: Sequence[Point], budget: Budget, plan: Plan, leeway: float
) -> list[tuple[Point, type[Result]]]:
    """What must still be measured, the longest work first. Each measurement may change the front."""
    best = best_of(points, budget, leeway)
    is_close = best is not None and leeway != 0 and not fits(best, budget, DOUBT)
    chosen = [p for p in points if p is best] + [p for p in front(points) if p is not best]
    uncounted = [p for p in points if not (p.cycles or p.failure)]
    synthesised = chosen if plan.synth or plan.route else chosen[:is_close]
    # A design that is too large for the part cannot be routed on it.
    synthesised = [p for p in synthesised if not (plan.route and budget.part) or fits(p, budget, -DOUBT)]
    steps = max((p.cycles or 0 for p in points), default=0)
    checked = [p for p in chosen if plan.simulate or (plan.simulate is None and _is_quick(p, steps))]
    simulated = [*checked, *uncounted]
    wanted: list[tuple[Point, type[Result]]] = [(p, Synthesised) for p in synthesised if not p.synthesised]
    return wanted + [(p, Simulated) for p in simulated if not p.simulated]


def _is_quick(point: Point, steps: int) -> bool:
    """To simulate, beside a reference run of about so many steps."""
    luts = point.area.lut if point.area else 0
    return steps <= _QUICK_STEPS and luts <= _QUICK_LUTS and luts * (point.cycles or 0) <= _QUICK_WORK


class _Points:
    """The points so far, by label."""

    def __init__(
        self, parcel: Parcel, store: Store, run: workers.Workers, target: Target, progress: Progress
    ) -> None:
        self.reused = 0
        self._parcel, self._store, self._run = parcel, store, run
        self._target, self._progress = target, progress
        self._points: dict[str, Point] = {}

    def all(self) -> list[Point]:
        """In the order of their settings. Of those with the same estimate, the first stands for all."""
        firsts: dict[object, str] = {}
        points = sorted(self._points.values(), key=lambda point: _order(point.settings))
        for at, point in enumerate(points):
            if point.compiled and (estimate := point.compiled.estimate).cycles:
                key = (point.settings.clock, estimate.cycles.total, *estimate.area.values())
                first = firsts.setdefault(key, point.label)
                points[at] = replace(point, same_as=None if first == point.label else first)
        return points

    def look(self, candidates: Sequence[tuple[str, Settings]]) -> list[Point]:
        fresh = [Point(*each) for each in candidates if each[0] not in self._points]
        self._points |= {point.label: point for point in fresh}
        self.find([(point, Compiled) for point in reversed(fresh)], "estimating")
        known = {point.label: point for point in self.all()}
        return [known[label] for label, _ in candidates]

    def find(self, wanted: Sequence[tuple[Point, type[Result]]], stage: str) -> None:
        waiting: dict[PointJob, str] = {}
        for point, kind in wanted:
            job = PointJob(kind, self._parcel, point.settings, self._target if kind is Synthesised else None)
            if kept := self._store.get(job):
                self.reused += 1
                self._note(point.label, kept)
            else:
                waiting[job] = point.label
        self._progress(stage, 0, len(waiting))
        for done, (job, result) in enumerate(self._run(list(waiting)), 1):
            if not isinstance(result, Failure):  # which may be down to the machine, and so is tried again
                self._store.put(job, result)
            self._note(waiting[job], result)
            self._progress(stage, done, len(waiting))

    def _note(self, label: str, result: Result | Failure) -> None:
        change = {"error": result.reason} if isinstance(result, Failure) else {_FIELDS[type(result)]: result}
        self._points[label] = replace(self._points[label], **change)


def _order(settings: Settings) -> tuple[object, ...]:
    tables = (settings.nests, settings.loops, settings.banks)
    chosen = bool(settings.cycles or settings.limits), -(settings.cycles or 0), *settings.limits.values()
    return settings.clock, chosen, settings.factor, *(tuple(table.values()) for table in tables)
