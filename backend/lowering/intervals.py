"""Pipelining a nest at the interval that was asked for, or saying what prevents that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.ir import Operation

from ...hardware.graph import Kind, Node
from ...hardware.scheduling.problem import Problem
from ...hardware.scheduling.schedule import Solution, at_interval, pipeline, pose
from ...hardware.storage import Bank
from ...ir import marks
from ...ir.errors import TepalError, place_of
from ...ir.types import is_float
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.queries import accesses_in, ancestors, is_innermost
from ...passes.simplify.promote_scalars import MAX_WORDS
from ..design import line_of
from .dataflow import Scope, labelled
from .hazards import Remedy
from .nest import Nest, Peeling
from .pipelining import Candidate, Pipelining

ASKED = "the interval that was asked for"
_MAX_LINES = 24  # of a path in a message


class IntervalError(TepalError):
    """A loop cannot have the interval that it asks for."""

    def __init__(self, message: str, loop: Operation, least: int) -> None:
        super().__init__(message, loop)
        self.least = least


def asked_of(loop: Operation) -> int | None:
    interval = marks.number(loop, marks.PIPELINE)
    if interval and not is_innermost(loop):
        message = "this loop cannot be one pipeline, since a loop inside it was not unrolled"
        raise TepalError(f"{message}; pipeline the inner loop instead", loop)
    return interval


def at_asked_interval(search: Pipelining, loops: Sequence[Operation], scope: Scope) -> Candidate:
    """The plainest way to run the nest at the interval of its innermost loop."""
    interval, tried = asked_of(loops[-1]) or 1, []
    for candidate in _candidates(search, loops, scope):
        tried.append(candidate)
        if candidate.schedule.interval == interval:
            return candidate
        if candidate.schedule.interval < interval and (
            schedule := at_interval(candidate.schedule.problem, interval)
        ):
            return replace(candidate, solution=Solution(schedule))
    best = min(tried, key=lambda each: each.schedule.interval)
    raise IntervalError(_explanation(best, interval, loops[-1], scope), loops[-1], best.schedule.interval)


def _candidates(search: Pipelining, loops: Sequence[Operation], scope: Scope) -> Iterator[Candidate]:
    """A long interval may need no forwarding, replay or C-slowing."""
    nest = Nest(loops, scope, NestDependences(loops[0]), Peeling(), Remedy())
    waiting = pipeline(pose(nest.graph, nest.ports.waiting(0), scope.fabric))
    yield Candidate(waiting, Peeling(), Remedy(), nest.ports)
    yield (best := search.unpeeled())
    if len(loops) > 1:
        yield search.peeled(best, None)


def _explanation(best: Candidate, interval: int, loop: Operation, scope: Scope) -> str:
    least, clock = best.schedule.interval, f"at {scope.fabric.clock:g} MHz"
    head = f"this loop cannot be pipelined at interval {interval}; {clock} the least is {least}"
    if least < interval:
        return (
            f"{head}, but its units and ports cannot be shared at exactly {interval}; try the next interval"
        )
    if bank := best.solution.crowded:
        lines = _accesses(bank, loop, scope)
        cause = f"{best.limit}, of which there are {scope.fabric.family.rams.ports.total}"
        is_small = any(
            x.name == bank.array and prod(x.shape) <= MAX_WORDS for x in scope.memories.arrays.values()
        )
        remedies = [f"give '{bank.array}' more banks", *["put it in registers"] * is_small]
    else:
        problem = best.schedule.problem
        lines = [str(step) for step in _steps(best.solution.recurrence, problem)]
        spanned = _distance(best.solution.recurrence, problem)
        over = f" that spans {spanned} iterations" * (spanned > 1)
        cause = f"a {best.limit}{over}; a cycle has {problem.budget:.1f} ns for logic"
        remedies = ["lower the clock", *["allow reassociation"] * _sums_floats(best, loop)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1} more"]
    if any((marks.number(each, marks.LANES) or 1) > 1 for each in (loop, *ancestors(loop))):
        remedies.append("use fewer lanes")
    *first, last = f"Ask for interval {least}", *remedies
    return "\n".join(
        [head, f"It is limited by {cause}:", *(f"  {x}" for x in lines), f"{', '.join(first)}, or {last}."]
    )


def _distance(cycle: Sequence[Node], problem: Problem) -> int:
    def of(before: Node, after: Node) -> int:
        uses = [distance for source, distance in problem.sources[after] if source is before]
        orders = [each.distance for each in problem.follows.get(after, ()) if each.before is before]
        return min(uses + orders, default=0)

    return sum(map(of, cycle, (*cycle[1:], *cycle[:1])))


def _sums_floats(best: Candidate, loop: Operation) -> bool:
    """Whether the only unit in the recurrence is a float adder or multiplier, as in a reduction."""
    units = {node.parameter.name for node in best.solution.recurrence if node.kind is Kind.CALL}
    carries_floats = any(is_float(value.type) for value in loop.results)
    return carries_floats and len(units) == 1 and units.pop().startswith(("add_", "mul_"))


def _accesses(bank: Bank, loop: Operation, scope: Scope) -> list[str]:
    counts: dict[tuple[int, str], int] = {}
    for access in accesses_in(loop):
        if scope.memories[access.memory][1] == bank:
            key = (place.line if (place := place_of(access.op)) else 0, "store" if access.writes else "load")
            counts[key] = counts.get(key, 0) + 1
    return [
        f"line {line}: {count} {kind}{'s' * (count > 1)}" for (line, kind), count in sorted(counts.items())
    ]


@dataclass
class _Step:
    """The nodes of a path that compute one value of the source."""

    line: int
    name: str
    parts: list[str]
    cycles: int = 0
    delay: float = 0

    def __str__(self) -> str:
        times = [f"{self.cycles} cycle{'s' * (self.cycles > 1)}"] * bool(self.cycles)
        times += [f"{self.delay:.1f} ns"] * bool(self.delay)
        where = f"line {self.line}: " * bool(self.line)
        return f"{where}{self.name} ({', '.join(dict.fromkeys(self.parts))}): {' and '.join(times)}"


_PARTS = {Kind.MUX: "select", Kind.EQ: "compare", Kind.LT: "compare", Kind.SHL: "shift", Kind.SHR: "shift"}


def _steps(path: Sequence[Node], problem: Problem) -> list[_Step]:
    """A node with no name belongs to the next that has one. Wiring is left out."""
    ends = [(node.kind is Kind.STORE, line_of(node.name), node.serial) for node in path]
    start = ends.index(max(ends)) + 1 if ends else 0
    steps, step = [], _Step(0, "control", [])
    for node in (*path[start:], *path[:start]):
        timing = problem.timing[node]
        if node.kind in (Kind.LOAD, Kind.STORE):
            step.parts.append(f"{node.kind.name.lower()} {node.parameter.array}")
        elif node.kind is Kind.CALL:
            step.parts.append(node.parameter.name)
        elif timing.delay:
            step.parts.append(_PARTS.get(node.kind, node.kind.name.lower()))
        step.cycles += timing.latency + (node.kind is Kind.STORE)
        step.delay += timing.arrival if timing.latency else timing.delay * (node.kind is not Kind.STORE)
        if node.kind is Kind.STORE:
            step.name, step.line = node.parameter.array, steps[-1].line if steps else 0
        elif line := line_of(node.name):
            step.name, step.line = labelled(node.name) or node.name, line
        else:
            continue
        steps, step = [*steps, step], _Step(0, "control", [])
    return [each for each in (*steps, step) if each.parts]
