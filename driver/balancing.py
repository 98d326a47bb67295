"""Building tasks for a budget: each gets the lanes or the folding that the period calls for, and no more."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp

from ..backend.design import ScheduledDesign
from ..backend.estimate.area import inventory
from ..backend.estimate.cycles import no_inputs
from ..backend.lowering import lower
from ..ir import marks
from ..ir.dialects import channel
from ..ir.functions import clone, top_function
from ..passes import pipeline
from ..passes.analysis.queries import holds_loop
from ..passes.budget.choosing import Goal
from ..passes.dataflow.arrays import is_mover, stream_length
from ..passes.dataflow.grouping import steps_of
from ..passes.rewriting.tasks import as_function
from .budgeting import TooLarge, TooSlow, built
from .settings import Settings

_TRIES = 4  # whole designs that are built, at most
_STARTING = 32  # cycles that any task may need beside those of its loops
_LOOSER = 1.05  # the least by which the period grows, if a design is too large


def balanced(module: ModuleOp, settings: Settings) -> tuple[ScheduledDesign, ModuleOp]:
    """For a function of tasks that have not been shaped. With limits alone, the fastest within them."""
    tasks = _Tasks(module, settings)
    period = settings.cycles or tasks.least_period()
    for left in reversed(range(_TRIES)):
        design, result = tasks.within(period)
        area = inventory(design).area(settings.fabric.family)
        excess = max(
            (getattr(area, name) / max(limit, 0.5) for name, limit in settings.limits.items()), default=0
        )
        if excess <= 1:
            return design, result
        if settings.cycles or not left:
            raise TooLarge(settings.limits, area, design.place)
        period = round(period * max(excess, _LOOSER))
    raise AssertionError


class _Tasks:
    def __init__(self, module: ModuleOp, settings: Settings) -> None:
        self._module, self._settings = module, settings
        self._tasks = channel.tasks_of(top_function(module))
        loops = ([op for op in task.body.ops if holds_loop(op)] for task in self._tasks)
        working = (at for at, own in enumerate(loops) if not all(map(is_mover, own)))
        self._steps = {at: steps_of([self._tasks[at]]) for at in working}  # by the task's place among all
        self._shaped: dict[tuple[int, ...], ModuleOp] = {}  # by the goals of a task and of those before it

    def least_period(self) -> int:
        """That of the task with the most work, if it has its share of the limits; or else of the streams."""
        least = stream_length(top_function(self._module).body.ops)
        if total := sum(self._steps.values()):
            at = max(self._steps, key=self._steps.__getitem__)
            limits = {name: most * self._steps[at] / total for name, most in self._settings.limits.items()}
            with as_function(self._tasks[at]):
                least = max(
                    built(clone(self._module), Goal(None, limits), self._settings, no_inputs).period, least
                )
        return least + _STARTING

    def within(self, period: int) -> tuple[ScheduledDesign, ModuleOp]:
        """A task takes a few cycles more among the others than alone, so one that then misses gets fewer."""
        goals, tries = dict.fromkeys(self._steps, period), _TRIES
        while True:
            design, module, names = self._joined(goals, period)
            timing = design.timing
            assert timing is not None
            if timing.period <= period:
                return design, module
            # Where runs do not overlap, the period is that of a whole run, which may be several tasks'.
            most = period * timing.periods[timing.bottleneck] // timing.period
            spent = {at: timing.periods.get(names[at], 0) for at in goals}
            late = {at: min(goals[at], n) - (n - most) for at, n in spent.items() if n > most}
            if not late or not (tries := tries - 1):
                slowest = next(task for task in design.tasks if task.name == timing.bottleneck)
                cause = f", which the task {slowest.name} takes"
                cause += ", as a stream moves an element a cycle" * (not late)
                raise TooSlow(period, timing.period, True, cause, slowest.place)
            goals |= {at: max(goal, 1) for at, goal in late.items()}

    def _joined(self, goals: dict[int, int], period: int) -> tuple[ScheduledDesign, ModuleOp, list[str]]:
        settings, module = self._settings, clone(self._module)
        tasks = channel.tasks_of(top_function(module))
        marks.mark(top_function(module), channel.PERIOD, period)
        key: tuple[int, ...] = ()
        for at, goal in goals.items():
            with as_function(tasks[at]):
                if (key := (*key, goal)) not in self._shaped:
                    self._shaped[key] = built(clone(module), Goal(goal), settings, no_inputs).shaped
                module.body.detach_block(0)  # Its tables are replaced too, since shaping may add some.
                module.body.add_block(clone(self._shaped[key]).body.detach_block(0))
        passes = pipeline.phases(clock=settings.clock, device=settings.device)
        pipeline.run(module, [*passes["parallelise"], *passes["finish"]])
        return lower(module, settings.fabric), module, [task.task_name.data for task in tasks]
