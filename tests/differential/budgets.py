"""Random kernels under budgets: `python -m tests.differential.budgets 0 1000`."""

from collections import Counter
from dataclasses import replace
from math import inf, prod
from random import Random

import click

from tepal import Settings
from tepal.backend.estimate.cycles import cycles
from tepal.driver.budgeting import built
from tepal.driver.candidates import measured
from tepal.driver.shortfalls import TooSlow
from tepal.hardware.cost import cost_model
from tepal.ir import marks
from tepal.ir.functions import clone, top_function
from tepal.passes import pipeline
from tepal.passes.budget.choosing import Chooser, Goal
from tepal.passes.budget.shapes import Shapes

from . import trial
from .case import Fault
from .generator import generate

MOST_LANES = 12
EFFORT = 10**7


def _normalised(case):
    pipeline.run(module := clone(case.module), pipeline.front())
    return module


def _settings(case):
    return Settings(factor=MOST_LANES, clock=case.clock, device=case.device)


def check_budget(case):
    """A budget of what a factor takes, or of more, is met or refused with a period that can be had."""
    with trial.stage("budget"):
        by_factor = cycles(trial.schedule(case, trial.unchecked(case)), lambda: case.words[0], EFFORT).total
    asked = by_factor * Random(case.seed).choice((1, 1, 2, 5))

    def within(period):
        with trial.stage("budget"):
            try:
                return built(_normalised(case), Goal(period), _settings(case), lambda: case.words[0])
            except TooSlow as error:
                return error

    if isinstance(best := within(asked), TooSlow):
        refusal, asked = best, best.least
        if isinstance(best := within(asked), TooSlow):
            raise Fault("budget", "the least period is refused", f"{refusal.message}; then {best.message}")
        yield "refused"
    if (took := cycles(best.design, lambda: case.words[0], EFFORT).total) > asked:
        raise Fault("budget", "too slow", f"{took} cycles for {asked}")
    trial.check_verilog(case, best.design)


def check_any_plan(case):
    """Options that seldom pay must be right too. Yields what was put to the test."""
    random, model = Random(case.seed), cost_model(_settings(case).fabric)
    with trial.stage("plan"):
        module = random.choice([*Shapes(_normalised(case), Goal(inf), model, MOST_LANES).likely()])
        plan, options = Chooser(top_function(module), model).plainest(), []
        for nest in plan.nests:
            own = nest.options(inf, 0, lambda _: True)
            chains = [
                x for x in own if any(x.choice.lanes[nest.loops.index(loop)] > 1 for loop in nest.chainable)
            ]
            option = random.choice(chains or own)
            fold = random.choice((option.choice.fold, 2, 3)) if prod(option.choice.lanes) < 4 else 1
            options.append(replace(option, choice=replace(option.choice, fold=fold)))
        replace(plan, options=options).mark(top_function(module))
        yield from {name for op in module.walk() for name in op.attributes} & {marks.CHAINED, marks.FOLD}
        design = measured(module, model, lambda: case.words[0]).design
    trial.check_verilog(case, design)


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("end", type=int)
def main(first, end):
    counts = Counter()
    for seed in range(first, end):
        for check in (check_budget, check_any_plan):
            try:
                counts.update([*check(generate(seed)), check.__name__])
            except Fault as fault:
                counts["faults"] += 1
                click.echo(f"seed {seed}: {check.__name__}: {fault}")
    click.echo(dict(counts))
    raise SystemExit(bool(counts["faults"]))


if __name__ == "__main__":
    main()
