"""The cycles of counted loops, from their bounds.

A loop is multiplied out unless the bounds inside it depend on its counter. Then the cycles inside it are a
piecewise quasi-polynomial of that counter, which a few of its values settle.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import lcm

from xdsl.ir import Operation, SSAValue

from ...ir.dialects import affine
from ...passes.analysis.linear import Bounds, Division, Linear
from ...passes.analysis.queries import Constraint, Counted, ancestors, constraints_of
from ...passes.analysis.tracing import bounds_of
from ..design import Branch, Control, Pipeline, Repeat, Series
from .machine import Effort
from .series import CaseCount, length, total

Values = dict[SSAValue, int]

_STEP = 40  # the effort of one step through a loop


class NoFormula(Exception):
    """The cycles depend on more than affine bounds and conditions."""


@dataclass(frozen=True)
class Level:
    """A counted loop, which runs if each guard's constraints all hold, or don't all hold, as it says."""

    counter: SSAValue | None  # None for a loop of at most one trip that stands for a branch
    bounds: Bounds
    guards: tuple[tuple[tuple[Constraint, ...], bool], ...] = ()

    def forms(self) -> list[Linear]:
        return [*self.bounds.forms(), *(c.form for constraints, _ in self.guards for c in constraints)]

    def runs(self, values: Values) -> bool:
        return all(all(_holds(c, values) for c in constraints) == holds for constraints, holds in self.guards)

    def steps(self, values: Values) -> tuple[range, Hashable]:
        """The counter's values, and the case: which bounds set them, and each guard's sign."""
        lowers, uppers = (
            [_value(f, values) for f in side] for side in (self.bounds.lowers, self.bounds.uppers)
        )
        sides = [_value(c.form, values) for constraints, _ in self.guards for c in constraints]
        steps = range(max(lowers), min(uppers), max(_value(self.bounds.step, values), 1))
        case = (
            lowers.index(steps.start),
            uppers.index(steps.stop),
            bool(steps),
            *((x > 0) - (x < 0) for x in sides),
        )
        return steps if self.runs(values) else range(0), case


@dataclass(frozen=True)
class Contribution:
    """The cycles of one pipeline, or of the tests of a sequential loop, inside the sequential loops."""

    around: tuple[Level, ...]
    nest: tuple[Level, ...]
    pipeline: Pipeline | None


class Formula:
    """The cycles of a piece of control with no replays, given the values from outside it that it `reads`."""

    def __init__(self, control: Control) -> None:
        self._terms = list(_terms(control, ()))
        self.reads: set[SSAValue] = set()
        for term in self._terms:
            self.reads |= _free((*term.around, *term.nest))

    def cycles(self, values: Mapping[SSAValue, int], effort: Effort) -> Counter[Pipeline | None]:
        spent: Counter[Pipeline | None] = Counter()
        for term in self._terms:
            spent[term.pipeline] += _Summation(term, dict(values), effort).cycles(0)[0]
        return spent


class _Summation:
    def __init__(self, term: Contribution, values: Values, effort: Effort) -> None:
        self._term, self._values, self._effort = term, values, effort
        self._levels = (*term.around, *term.nest)
        self._reads = [tuple(_free(self._levels[at:])) for at in range(len(self._levels) + 1)]
        self._known: dict[tuple[object, ...], CaseCount] = {}
        cslow = term.pipeline and term.pipeline.cslow
        self._shared = len(term.around) + cslow.loop.level if cslow else -1
        self._thread, self._threads = 0, cslow.threads if cslow else 1
        self._periods = list(map(self._period, range(len(self._levels))))

    def cycles(self, depth: int) -> CaseCount:
        """Of one run of the sequential loop at `depth`."""
        pipeline = self._term.pipeline
        if depth < len(self._term.around):
            return self._sum(depth, self.cycles)
        if pipeline is None:
            steps, case = self._levels[depth].steps(self._values)
            return length(steps) + 1, case
        if not pipeline.loops:
            return pipeline.cycles(1), None
        lasts, cases = zip(
            *(self._last_iteration(depth, thread) for thread in range(self._threads)), strict=True
        )
        return pipeline.cycles(max(lasts) + 1), (cases, lasts.index(max(lasts)))

    def _last_iteration(self, depth: int, thread: int) -> CaseCount:
        self._thread = thread
        count, case = self._iterations(depth)
        return (count - 1) * self._threads + thread, case

    def _iterations(self, depth: int) -> CaseCount:
        """A loop that is skipped or empty takes one iteration all the same."""
        level, pipeline = self._levels[depth], self._term.pipeline
        assert pipeline is not None
        if level is not self._levels[-1]:
            count, case = self._sum(depth, self._iterations)
            return max(count, 1), case
        steps, case = level.steps(self._values)
        count = pipeline.prologue + max(length(steps) + pipeline.epilogue, 1) + pipeline.gap
        return max(count, pipeline.pace) if level.runs(self._values) else 1, (case, count < pipeline.pace)

    def _sum(self, depth: int, inner: Callable[[int], CaseCount]) -> CaseCount:
        level, reads, values = self._levels[depth], self._reads[depth + 1], self._values
        steps, own = level.steps(values)
        steps = steps[self._thread :: self._threads] if depth == self._shared else steps

        def term(step: int) -> CaseCount:
            if level.counter is not None:
                values[level.counter] = step
            key = (
                depth,
                self._thread * (len(self._term.around) <= depth < self._shared),
                *map(values.get, reads),
            )
            self._effort.spend(_STEP // 8 if key in self._known else _STEP)
            if key not in self._known:
                self._known[key] = inner(depth + 1)
            return self._known[key]

        if not steps:
            return 0, own
        if level.counter in reads:
            count, case = total(term, steps, self._periods[depth], len(self._levels) - depth - 1)
            return count, (own, case)
        count, case = term(steps[0])
        return count * length(steps), (own, case)

    def _period(self, depth: int) -> int:
        """After how many steps of a loop the roundings inside it are likely to repeat."""
        inside = self._levels[depth + 1 :]
        counters = {level.counter for level in inside}

        def moduli(form: Linear) -> Iterator[int]:
            for atom, by in form.terms.items():
                if isinstance(atom, Division):
                    yield atom.divisor * lcm(*moduli(atom.dividend))
                elif atom in counters:
                    yield by

        steps = (level.bounds.step.constant or 1 for level in inside)
        threads = self._threads if depth < self._shared else 1
        return (
            lcm(*steps, *(each for level in inside for form in level.forms() for each in moduli(form)))
            * threads
        )


def _terms(control: Control, around: tuple[Level, ...]) -> Iterator[Contribution]:
    match control:
        case Branch(_, then, otherwise, affine.IfOp() as op):
            yield Contribution(around, (Level(None, Bounds.counting(0)),), None)
            for arm, holds in ((then, True), (otherwise, False)):
                yield from _terms(
                    arm, (*around, Level(None, Bounds.counting(1), ((constraints_of(op), holds),)))
                )
        case Branch():
            raise NoFormula
        case Pipeline(loops=loops):
            yield Contribution(around, tuple(map(_level, loops, (None, *loops))), control)
        case Series(steps):
            for step in steps:
                yield from _terms(step, around)
        case Repeat(_, _, body, loop):
            level = _level(loop, None)
            yield Contribution(around, (level,), None)
            yield from _terms(body, (*around, level))


def _level(loop: Operation, outer: Operation | None) -> Level:
    if not isinstance(loop, Counted):
        raise NoFormula
    guards = []
    for branch in takewhile(lambda op: op is not outer, ancestors(loop)) if outer else ():
        if not isinstance(branch, affine.IfOp):
            raise NoFormula
        guards.append((constraints_of(branch), branch.regions[0].is_ancestor(loop)))
    counter = loop.body.block.args[0]
    return Level(counter, bounds_of(counter), tuple(guards))


def _free(levels: Sequence[Level]) -> set[SSAValue]:
    counters = {level.counter for level in levels}
    return {
        value
        for level in levels
        for form in level.forms()
        for value in form.values()
        if value not in counters
    }


def _value(form: Linear, values: Values) -> int:
    total = form.offset
    for atom, by in form.terms.items():
        if isinstance(atom, Division):
            total += by * divmod(_value(atom.dividend, values), atom.divisor)[atom.remainder]
        else:
            total += by * values[atom]
    return total


def _holds(constraint: Constraint, values: Values) -> bool:
    value = _value(constraint.form, values)
    return value == 0 if constraint.equality else value >= 0
