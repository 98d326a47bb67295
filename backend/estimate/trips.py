"""The cycles of counted loops, from their bounds.

A loop is multiplied out unless the bounds inside it depend on its counter. Only then is it stepped through,
so a rectangular nest takes no longer to count for being large.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from xdsl.ir import Operation, SSAValue

from ...ir import affine
from ...passes.analysis.linear import Bounds, Division, Linear, bounds_of
from ...passes.analysis.views import Constraint, Counted, ancestors, constraints_of
from ..design import Branch, Control, Pipeline, Repeat, Series
from .machine import Effort

Values = dict[SSAValue, int]

_STEP = 40  # the effort of one step through a loop


class NoFormula(Exception):
    """The cycles depend on more than affine bounds and conditions."""


@dataclass(frozen=True)
class Level:
    """A counted loop, which runs if each guard's constraints all hold, or don't all hold, as it says."""

    counter: SSAValue
    bounds: Bounds
    guards: tuple[tuple[tuple[Constraint, ...], bool], ...] = ()

    def reads(self) -> set[SSAValue]:
        forms = [*self.bounds.forms(), *(c.form for constraints, _ in self.guards for c in constraints)]
        return {value for form in forms for value in form.values()}

    def runs(self, values: Values) -> bool:
        return all(all(_holds(c, values) for c in constraints) == way for constraints, way in self.guards)

    def range(self, values: Values) -> range:
        lower = max(_value(form, values) for form in self.bounds.lowers)
        upper = min(_value(form, values) for form in self.bounds.uppers)
        return range(lower, upper, max(_value(self.bounds.step, values), 1))


@dataclass(frozen=True)
class Term:
    """The cycles of one pipeline, or of the tests of a sequential loop, inside the sequential loops."""

    around: tuple[Level, ...]
    nest: tuple[Level, ...]
    pipeline: Pipeline | None


class Formula:
    """The cycles of a piece of control, given the values from outside it that it `reads`."""

    def __init__(self, control: Control) -> None:
        self._terms = list(_terms(control, ()))
        self.reads: set[SSAValue] = set()
        for term in self._terms:
            self.reads |= _free((*term.around, *term.nest))

    def cycles(self, values: Mapping[SSAValue, int], effort: Effort) -> Counter[Pipeline | None]:
        spent: Counter[Pipeline | None] = Counter()
        for term in self._terms:
            spent[term.pipeline] += _Count(term, dict(values), effort).cycles(0)
        return spent


class _Count:
    def __init__(self, term: Term, values: Values, effort: Effort) -> None:
        self._term, self._values, self._effort = term, values, effort
        self._levels = (*term.around, *term.nest)
        self._reads = [tuple(_free(self._levels[at:])) for at in range(len(self._levels) + 1)]
        self._known: dict[tuple[object, ...], int] = {}
        turns = term.pipeline and term.pipeline.turns
        self._shared = term.nest[turns.source.level] if turns else None
        self._way, self._ways = 0, turns.ways if turns else 1

    def cycles(self, depth: int) -> int:
        """Of one run of the sequential loop at `depth`."""
        if depth < len(self._term.around):
            return self._sum(depth, self.cycles)
        if (pipeline := self._term.pipeline) is None:
            return _trips(self._levels[depth].range(self._values)) + 1
        if not pipeline.loops:
            return pipeline.cycles(1)
        return pipeline.cycles(max(self._last_slot(depth, way) for way in range(self._ways)) + 1)

    def _last_slot(self, depth: int, way: int) -> int:
        self._way = way
        return (self._iterations(depth) - 1) * self._ways + way

    def _iterations(self, depth: int) -> int:
        """A loop that is skipped or empty takes one iteration all the same."""
        level, pipeline = self._levels[depth], self._term.pipeline
        assert pipeline is not None
        if not level.runs(self._values):
            return 1
        if level is not self._levels[-1]:
            return max(self._sum(depth, self._iterations), 1)
        return pipeline.lead + max(_trips(level.range(self._values)) + pipeline.tail, 1)

    def _sum(self, depth: int, inner: Callable[[int], int]) -> int:
        level, reads, values = self._levels[depth], self._reads[depth + 1], self._values
        steps = level.range(values)
        steps = steps[self._way :: self._ways] if level is self._shared else steps

        def once() -> int:
            key = (depth, self._way, *map(values.__getitem__, reads))
            if key not in self._known:
                self._effort.spend(_STEP)
                self._known[key] = inner(depth + 1)
            return self._known[key]

        if level.counter not in reads:
            return _trips(steps) * once() if steps else 0
        self._effort.spend(_trips(steps) * _STEP // 8)
        total = 0
        for values[level.counter] in steps:
            total += once()
        return total


def _terms(control: Control, around: tuple[Level, ...]) -> Iterator[Term]:
    match control:
        case Pipeline(replays=True) | Branch():
            raise NoFormula
        case Pipeline(loops=loops):
            yield Term(around, tuple(map(_level, loops, (None, *loops))), control)
        case Series(steps):
            for step in steps:
                yield from _terms(step, around)
        case Repeat(_, _, body, loop):
            level = _level(loop, None)
            yield Term(around, (level,), None)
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
    return {value for level in levels for value in level.reads()} - {level.counter for level in levels}


def _trips(steps: range) -> int:
    """As `len`, which gives up past a machine word."""
    return max(-((steps.start - steps.stop) // steps.step), 0)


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
