"""Searching for the order of a nest's statements that pipelines best.

As in Allen and Kennedy's vectoriser, statements that no cycle of dependences ties together are
distributed, and those in a cycle share a loop. Here each may choose which of its own loops that is. What
ends up alone in a pipeline has its loops permuted, or skewed into a wavefront.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, permutations, takewhile
from math import inf
from operator import and_
from typing import Any

from ...hardware.components import components
from ...hardware.cost import RESOLUTION, CostModel
from ..analysis.dependence import agreeing, carried_at
from ..analysis.polyhedra import Polyhedra, isl, relation
from .plan_costs import PlanCosts, Shape
from .statements import Dependence, Row, Statement, Temporary, timing, tuple_of

Times = Mapping[Statement, tuple[Row | int, ...]]  # when each instance runs, lexicographically
_Timed = list[tuple[Dependence, Any]]  # each with its pairs of times

_GOOD_ENOUGH = 1.25  # this near the ideal, no further shared loops or skews are tried
_MAX_PLANS = 300  # keeps the search quick on tangled nests
_MAX_CHOICES = 24


@dataclass(frozen=True)
class Ordering:
    times: Times
    cycles: float
    as_written: bool = False  # one nest, of all the loops in their own order


_IMPOSSIBLE = Ordering({}, inf)


def _row(statement: Statement, multiples: Mapping[int, int]) -> Row:
    return tuple(multiples.get(at, 0) for at in range(len(statement.counters)))


def _where(dependence: Dependence, picks: Mapping[Statement, int], comparison: str) -> Any:
    first, second = dependence.first, dependence.second
    test = f"i{picks[first]} {comparison} j{picks[second]}"
    return dependence.pairs.intersect(
        relation(f"{{ {tuple_of(first, 'i')} -> {tuple_of(second, 'j')} : {test} }}")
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
        *,
        apart: bool = False,
    ) -> None:
        """`fits` says whether a temporary may have so many words. `apart` distributes all that can be."""
        self._apart = apart
        self._temporaries, self._fits, self._factor = temporaries, fits, factor
        self._budget, self._costs = _MAX_PLANS, PlanCosts(polyhedra, factor, model)

    def plan(self, statements: Sequence[Statement], dependences: Sequence[Dependence]) -> Ordering:
        return self._plan(_Group(dict.fromkeys(statements, ()), tuple(dependences)))

    def ideal(self, statements: Sequence[Statement]) -> float:
        return sum(statement.work for statement in statements) / self._factor

    def _plan(self, group: _Group) -> Ordering:
        self._budget -= 1
        best = self._pipeline(group)
        if self._apart and len(parts := _components(group, self._tied(group))) > 1:
            return plan if (plan := self._distributed(group, parts)).times else best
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
            while clusters and not self._apart:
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
        others = {s: [s.counters[at] for at in group.left(s)] for s in group.outer if s is not main}
        fixed = max(map(len, others.values()), default=0)
        outer = [_row(main, {at: 1}) for at in group.outer[main]]
        best, ideal, independent = _IMPOSSIBLE, main.work / self._factor, False
        orders = deque(_orders(main, left[:fixed], left[fixed:]))
        while orders:
            skewed, rows = orders.popleft()
            # A wavefront makes lanes rotate over the banks, so it is only for nests with no independent loop.
            if best.cycles <= ideal * (_GOOD_ENOUGH if skewed else RESOLUTION) or (skewed and independent):
                break
            if (legal := _placed(group, main, rows)) is None:
                continue
            times, timed, in_place = legal
            carried = [
                [not carried_at(p, 2 * at + 1).is_empty() for _, p in timed] for at in range(len(rows))
            ]
            binding = [skewed or not dependence.gathering for dependence, _ in timed]
            parallel = [at for at, own in enumerate(carried) if not any(map(and_, own, binding))]
            independent |= not skewed and any(at >= fixed for at in parallel)
            shared = min(len(rows) - 1, *(len(group.left(statement)) for statement in group.outer))
            free = list(takewhile(lambda at, carried=carried: not any(carried[at]), range(shared)))
            chained = _chained(main, timed, len(rows))
            late = bool(chained) and _feeds_last(main, times[main], timed, chained)
            if late and len(rows) - 1 in parallel and sum(rows[-1]) == 1:
                orders.appendleft((skewed, [*rows[:-1], tuple(-by for by in rows[-1])]))
            cycles = self._costs.cycles(Shape(main, others, outer, rows, parallel, free, chained, late))
            cycles *= RESOLUTION if skewed else 1
            as_written = in_place and rows == [_row(main, {at: 1}) for at in range(len(main.counters))]
            best = Ordering(times, cycles, as_written) if cycles * RESOLUTION < best.cycles else best
        return best


def _placed(group: _Group, main: Statement, rows: Sequence[Row]) -> tuple[Times, _Timed, bool] | None:
    """Legal times with these loops, the dependences in those, and whether all keep their places in the text.

    Where they cannot, the others may all go before the loops inside them.
    """
    in_place = {statement: statement.position for statement in group.outer}
    last = max(in_place.values())
    for places in [in_place, *[in_place | {main: last + 1}] * (main.position < last)]:
        times = {s: _interleaved(s, places[main], places[s], rows[: len(group.left(s))]) for s in group.outer}
        when = {s: timing(s, time, len(times[main])) for s, time in times.items()}
        timed = []
        for each in group.dependences:
            pairs = each.pairs.apply_domain(when[each.first]).apply_range(when[each.second])
            if not pairs.is_subset(isl.Map.lex_lt(pairs.get_space().domain())):
                break
            timed.append((each, pairs))
        else:
            return times, timed, places is in_place
    return None


def _chained(main: Statement, timed: _Timed, loops: int) -> list[Statement]:
    """The others that lie between one run of the innermost loop and the next, on a path of dependences."""
    if loops < 2:
        return []
    level = 2 * loops - 3  # of the loop around the innermost
    near = [(each, pairs) for each, pairs in timed if not agreeing(pairs, level).is_empty()]
    fed = {each.second for each, _ in near if each.first is main}
    feeding = dict.fromkeys(each.first for each, _ in near if each.second is main)
    crossing = {s for d, p in near if not carried_at(p, level).is_empty() for s in (d.first, d.second)}
    return [other for other in feeding if other is not main and other in fed & crossing]


def _feeds_last(
    main: Statement, time: Sequence[Row | int], timed: _Timed, others: Sequence[Statement]
) -> bool:
    """Whether the `others` wait for the end of an innermost run, which in reverse would be its start."""
    instances, level = main.domain.apply(timing(main, time)), len(time) - 2
    in_run = carried_at(isl.Map.from_domain_and_range(instances, instances), level)
    ends = in_run.range().subtract(in_run.domain())  # of the runs that are longer than one
    feeds = (pairs for each, pairs in timed if each.first is main and each.second in others)
    steps = (agreeing(pairs, level - 2).intersect_domain(ends).deltas() for pairs in feeds)
    return any(
        not step.upper_bound_val(isl.dim_type.set, level - 2, isl.Val("1")).is_empty() for step in steps
    )


def _interleaved(statement: Statement, loops: int, place: int, rows: Sequence[Row]) -> tuple[Row | int, ...]:
    """The place of the `loops` in the text before each, and the statement's own `place` after the last."""
    own = [row[: len(statement.counters)] for row in rows]
    return (*(part for row in own for part in (loops, row)), place)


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
    if len(free) > 2:  # A sweep starts as soon as the one before is two rows ahead.
        *outer, sweep, row, column = (*fixed, *free)
        for slope in (1, 2):
            wavefront = {sweep: 2 * slope, row: slope, column: 1}
            multiples = [*({at: 1} for at in outer), wavefront, {sweep: 1}, {sweep: 2, row: 1}]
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
