"""Searching for the order of a nest's statements that pipelines best.

As in Allen and Kennedy's vectoriser, statements that no cycle of dependences ties together are
distributed, and those in a cycle share a loop. Here each may choose which of its own loops that is. What
ends up alone in a pipeline has its loops permuted, or skewed into a wavefront.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice, permutations, takewhile
from math import ceil, inf, prod
from typing import Any

from ...hardware.components import components
from ...hardware.cost import RESOLUTION, Cost, CostModel
from ..analysis.dependence import carried_at
from ..analysis.polyhedra import Polyhedra, isl, relation, sample
from ..analysis.queries import Access, walk
from . import forecast as forecast
from .cslow import OuterLoop
from .statements import Dependence, Statement, Temporary

Row = tuple[int, ...]  # a loop, as multiples of a statement's counters
Times = Mapping[Statement, tuple[Row | int, ...]]  # when each instance runs, lexicographically

_GOOD_ENOUGH = 1.25  # this near the ideal, no further shared loops or skews are tried
_MAX_PLANS = 300  # keeps the search quick on tangled nests
_MAX_CHOICES = 24


@dataclass(frozen=True)
class Ordering:
    times: Times
    cycles: float
    as_written: bool = False  # one nest, of all the loops in their own order


_IMPOSSIBLE = Ordering({}, inf)


def timing(statement: Statement, times: Sequence[Row | int], length: int = 0) -> Any:
    """The statement's instances to their times, padded to `length`."""
    parts = [*(_text(time, "i") for time in times), *["0"] * (length - len(times))]
    return relation(f"{{ {_tuple(statement, 'i')} -> [{', '.join(parts)}] }}")


def _text(time: Row | int, letter: str) -> str:
    return (
        str(time) if isinstance(time, int) else " + ".join(f"{by}*{letter}{at}" for at, by in enumerate(time))
    )


def _tuple(statement: Statement, letter: str) -> str:
    return f"[{', '.join(f'{letter}{at}' for at in range(len(statement.counters)))}]"


def _row(statement: Statement, multiples: Mapping[int, int]) -> Row:
    return tuple(multiples.get(at, 0) for at in range(len(statement.counters)))


def _where(dependence: Dependence, picks: Mapping[Statement, int], comparison: str) -> Any:
    first, second = dependence.first, dependence.second
    test = f"i{picks[first]} {comparison} j{picks[second]}"
    return dependence.pairs.intersect(
        relation(f"{{ {_tuple(first, 'i')} -> {_tuple(second, 'j')} : {test} }}")
    )


@dataclass(frozen=True)
class _Group:
    """Statements inside the same outer loops, and the dependences that those loops leave to keep."""

    outer: Mapping[Statement, tuple[int, ...]]
    dependences: tuple[Dependence, ...]

    def left(self, statement: Statement) -> list[int]:
        return [at for at in statement.free if at not in self.outer[statement]]

    def only(self, statements: Sequence[Statement]) -> _Group:
        outer = {s: self.outer[s] for s in sorted(statements, key=lambda s: s.position)}
        return _Group(outer, tuple(d for d in self.dependences if d.first in outer and d.second in outer))

    def inside(self, picks: Mapping[Statement, int]) -> _Group:
        narrowed = (replace(d, pairs=_where(d, picks, "=")) for d in self.dependences)
        outer = {statement: (*loops, picks[statement]) for statement, loops in self.outer.items()}
        return _Group(outer, tuple(d for d in narrowed if not d.pairs.is_empty()))

    def main(self) -> Statement | None:
        """The deepest statement, if all the others stand just before or after its loops."""
        main = max(self.outer, key=lambda statement: len(self.left(statement)))
        loops = [main.counters[at] for at in self.left(main)]
        for other in self.outer:
            if [other.counters[at] for at in self.left(other)] != loops[: len(self.left(other))]:
                return None
        return main


class Planner:
    def __init__(
        self,
        polyhedra: Polyhedra,
        temporaries: Sequence[Temporary],
        fits: Callable[[Temporary, int], bool],
        factor: int,
        model: CostModel,
    ) -> None:
        """`fits` says whether a temporary may have so many words."""
        self._temporaries, self._fits, self._factor = temporaries, fits, factor
        self._budget, self._model = _MAX_PLANS, model
        self._feedbacks = cache(lambda s: forecast.feedbacks(s.ops, s.accesses, polyhedra, model))
        self._logic = cache(lambda s: forecast.logic(dict.fromkeys(walk(s.ops), 1), model))
        self._depth = cache(lambda s: forecast.depth(s.ops, model))

    def plan(self, statements: Sequence[Statement], dependences: Sequence[Dependence]) -> Ordering:
        return self._plan(_Group(dict.fromkeys(statements, ()), tuple(dependences)))

    def ideal(self, statements: Sequence[Statement]) -> float:
        return sum(statement.work for statement in statements) / self._factor

    def _plan(self, group: _Group) -> Ordering:
        self._budget -= 1
        best = self._pipeline(group)
        if (
            len(group.outer) == 1
            or best.cycles <= self.ideal([max(group.outer, key=lambda s: s.work)]) * RESOLUTION
        ):
            return best
        tied = self._tied(group)
        parts = _components(group, tied)
        for plan in [self._distributed(group, parts)] if len(parts) > 1 else self._shared(group, bool(tied)):
            best = plan if plan.cycles * RESOLUTION < best.cycles else best
            if best.cycles <= self.ideal(list(group.outer)) * _GOOD_ENOUGH or (
                self._budget < 0 and best.times
            ):
                break
        return best

    def _tied(self, group: _Group) -> list[list[Statement]]:
        """The users of each temporary that would be too large if they parted here."""
        tied = []
        for temporary in self._temporaries:
            users = [
                s for s in group.outer if any(access.memory is temporary.memory for access in s.accesses)
            ]
            outer = [users[0].counters[at] for at in group.outer[users[0]]] if users else []
            if users and not self._fits(temporary, temporary.words(outer)):
                tied.append(users)
        return tied

    def _distributed(self, group: _Group, parts: Sequence[list[Statement]]) -> Ordering:
        """One after another, but neighbours stay together where one pipeline serves them better."""
        clusters: list[tuple[list[Statement], Ordering]] = []
        for part in parts:
            plan = self._plan(group.only(part))
            while clusters:
                joined = self._pipeline(group.only([*clusters[-1][0], *part]))
                if not joined.cycles <= plan.cycles + clusters[-1][1].cycles < inf:
                    break
                part, plan = [*clusters.pop()[0], *part], joined
            clusters.append((part, plan))
        times = {s: (at, *time) for at, (_, plan) in enumerate(clusters) for s, time in plan.times.items()}
        cycles = sum(plan.cycles for _, plan in clusters)
        return Ordering(times, cycles) if cycles < inf else _IMPOSSIBLE

    def _shared(self, group: _Group, as_written: bool) -> Iterator[Ordering]:
        for picks in islice(_legal_picks(group, {}), 1 if as_written else _MAX_CHOICES):
            if not as_written or all(at == group.left(statement)[0] for statement, at in picks.items()):
                inner = self._plan(group.inside(picks))
                yield Ordering(
                    {s: (_row(s, {picks[s]: 1}), *time) for s, time in inner.times.items()}, inner.cycles
                )

    def _pipeline(self, group: _Group) -> Ordering:
        """The best order for all of the group as one nest."""
        if (main := group.main()) is None:
            return _IMPOSSIBLE
        left = group.left(main)
        fixed = max((len(group.left(other)) for other in group.outer if other is not main), default=0)
        best, ideal, independent = _IMPOSSIBLE, main.work / self._factor, False
        for skewed, rows in _orders(main, left[:fixed], left[fixed:]):
            # A wavefront makes lanes rotate over the banks, so it is only for nests with no independent loop.
            if best.cycles <= ideal * (_GOOD_ENOUGH if skewed else RESOLUTION) or (skewed and independent):
                break
            times = {s: _interleaved(s, main, rows[: len(group.left(s))]) for s in group.outer}
            when = {s: timing(s, time, len(times[main])) for s, time in times.items()}
            timed = [
                (d, d.pairs.apply_domain(when[d.first]).apply_range(when[d.second]))
                for d in group.dependences
            ]
            if all(pairs.is_subset(isl.Map.lex_lt(pairs.get_space().domain())) for _, pairs in timed):
                binding = [pairs for dependence, pairs in timed if skewed or not dependence.gathering]
                parallel = [
                    at
                    for at in range(len(rows))
                    if all(carried_at(pairs, 2 * at + 1).is_empty() for pairs in binding)
                ]
                independent |= not skewed and any(at >= fixed for at in parallel)
                free = takewhile(
                    lambda at, timed=timed: all(
                        carried_at(pairs, 2 * at + 1).is_empty() for _, pairs in timed
                    ),
                    range(min(len(rows) - 1, *map(len, map(group.left, group.outer)))),
                )
                cycles = self._cycles(group, main, rows, parallel, list(free)) * (RESOLUTION if skewed else 1)
                as_written = list(rows) == [_row(main, {at: 1}) for at in range(len(main.counters))]
                best = Ordering(times, cycles, as_written) if cycles * RESOLUTION < best.cycles else best
        return best

    def _cycles(
        self,
        group: _Group,
        main: Statement,
        rows: Sequence[Row],
        parallel: Sequence[int],
        free: Sequence[int],
    ) -> float:
        """The `parallel` loops can have lanes, and the iterations of the `free` ones can be interleaved."""
        outer = len(group.outer[main])
        order = timing(main, [*(_row(main, {at: 1}) for at in group.outer[main]), *rows])
        iterations = main.domain.apply(order)
        if (typical := sample(iterations)) is None:
            return 0
        trips = typical.trips[outer:]
        moved = (
            replace(flow, pairs=flow.pairs.apply_domain(order).apply_range(order))
            for flow in self._feedbacks(main)
        )
        found = [
            replace(r, gap=r.gap[outer:])
            for r in forecast.recurrences(moved, iterations)
            if not any(r.gap[:outer])
        ]
        held = [a for a in main.accesses if rows and _accumulates(a, main, rows[-1])]
        moving = [a for a in main.accesses if a not in held]
        ports = forecast.port_interval(moving, {}, self._model.ports)

        even = bool(free and found) and iterations.is_box() and not iterations.dim(isl.dim_type.param)
        outer_loops = [OuterLoop(at, trips[at], even) for at in free]

        def with_lanes(first: int | None) -> float:
            """What the first loop is too short for goes to the others, from the innermost out."""
            lanes = [1] * len(rows)
            for at in dict.fromkeys([first, *reversed(parallel)]) if first is not None else ():
                lanes[at] = min(self._factor // prod(lanes), trips[at])
            used = prod(count / ceil(count / own) for count, own in zip(trips, lanes, strict=True))
            # Where slow sums are C-slowed anyway, lanes on the innermost loop share the most operands.
            outside = prod(lanes[:-1]) > 1 and any(each.latency > 1 for each in found)
            interval = forecast.mean_interval(found, trips, lanes, outer_loops, ports)
            return interval / used * RESOLUTION ** (2 * outside)

        step = min(map(with_lanes, [None, *parallel]))
        others = [other for other in group.outer if other is not main]
        everything = [*main.accesses, *(access for other in others for access in other.accesses)]
        crowded = forecast.port_interval(everything, {}, self._model.ports) > ports and (held or others)
        extra = main.work / trips[-1] * step if crowded and trips else 0
        if free and any(each.latency > 1 for each in found):
            # Statements that share a pipeline do not share units, as they would if they ran apart.
            own = {unit: area for unit, area in self._logic(main).items() if unit}
            beside = sum(area for other in others for unit, area in self._logic(other).items() if unit in own)
            step = Cost(step, 1 + beside / (sum(own.values()) or 1)).score()
        return main.work * step + extra + prod(typical.trips[:outer]) * self._depth(main)


def _accumulates(access: Access, statement: Statement, innermost: Row) -> bool:
    """Whether the access is to a word that will stay in a register while the innermost loop runs."""
    counter = statement.counters[innermost.index(1)]
    fixed = all(counter not in index.values() for index in access.indices)
    return fixed and any(
        a.writes and (a.memory, a.indices) == (access.memory, access.indices) for a in statement.accesses
    )


def _interleaved(statement: Statement, main: Statement, rows: Sequence[Row]) -> tuple[Row | int, ...]:
    """A place in the text before each loop, and one after the last."""
    own = [row[: len(statement.counters)] for row in rows]
    return (*(part for row in own for part in (main.position, row)), statement.position)


def _orders(
    statement: Statement, fixed: Sequence[int], free: Sequence[int]
) -> Iterator[tuple[bool, list[Row]]]:
    """The order as written first, and the skewed ones last."""
    if len(free) <= 3:
        orders = list(permutations(free))
    else:
        moves = [
            (*(at for at in free if at not in last), *last)
            for n in (0, 1, 2)
            for last in combinations(free, n)
        ]
        orders = list(dict.fromkeys(moves))
    for order in orders:
        yield False, [_row(statement, {at: 1}) for at in (*fixed, *order)]
    if len(free) > 1:
        *outer, row, column = (*fixed, *free)
        for slope in (1, 2):
            multiples = [*({at: 1} for at in outer), {row: slope, column: 1}, {row: 1}]
            yield True, [_row(statement, each) for each in multiples]


def _legal_picks(group: _Group, picks: dict[Statement, int]) -> Iterator[dict[Statement, int]]:
    """The choices of a loop of each statement for all to share, starting from the loops as written."""
    statement = next((statement for statement in group.outer if statement not in picks), None)
    if statement is None:
        yield picks
        return
    for at in group.left(statement):
        more = picks | {statement: at}
        touched = (
            d
            for d in group.dependences
            if statement in (d.first, d.second) and {d.first, d.second} <= set(more)
        )
        if all(_where(dependence, more, ">").is_empty() for dependence in touched):
            yield from _legal_picks(group, more)


def _components(group: _Group, tied: Sequence[Sequence[Statement]]) -> list[list[Statement]]:
    needs: dict[Statement, list[Statement]] = {statement: [] for statement in group.outer}
    for dependence in group.dependences:
        needs[dependence.second].append(dependence.first)
    for users in tied:
        for user in users:
            needs[user] += users
    return components({s: sorted(sources, key=lambda t: t.position) for s, sources in needs.items()})
