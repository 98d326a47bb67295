"""Modulo scheduling with operator chaining.

Every node takes the earliest time that its operands, the memory order and a free unit or port allow.
Sweeps repeat until the loop-carried edges hold too, as in Bellman-Ford; if they never settle, the
initiation interval is too small. Reservations are those of Rau's iterative modulo scheduling (MICRO 1994).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from ...targets.family import Fabric
from ..graph import Graph, Kind, Node, Unit
from ..rewrites.search import REWRITTEN, improve
from ..storage import Bank
from . import timing
from .problem import EFFECTS, EXITS, SLACK, USERS, Order, Problem, Schedule, Timing

# Sweeps that may pass after the last one that moved fewer nodes than any before it.
_PATIENCE = 12
_TRIAL_PATIENCE = 4  # where a rewrite is tried
_SHORT_UNIT = 4  # cycles
_SHORT_RECURRENCE = 4  # cycles; a rewrite seldom gives a longer one its margin back
_LEAST_LOGIC = 0.15  # of the time round a longer one, for rewrites to be tried
_REMEMBERED = 4  # problems: the search for rewrites and the schedule after it ask the same

Time = tuple[int, float]  # a stage, and nanoseconds into it


def timing_of(node: Node, fabric: Fabric) -> Timing:
    family = fabric.family
    if node.kind is Kind.CALL:
        return _call_timing(node.parameter, fabric)
    if node.kind is Kind.LOAD:
        depth = node.parameter.depth
        return Timing(
            timing.delay(node, family), family.rams.read_latency(depth), timing.bank_output(depth, family)
        )
    return Timing(timing.delay(node, family), latency=int(node.kind is Kind.POP))


def pose(graph: Graph, orders: Sequence[Order], fabric: Fabric) -> Problem:
    """The first time, the graph is rewritten to be smaller and quicker. No node can be added after that."""
    scheduler = _Scheduler(graph, orders, fabric)
    if graph.is_rewritten:
        return scheduler.pose()
    graph.is_rewritten = True
    return improve(graph, fabric, scheduler)


@dataclass(frozen=True)
class _Scheduler:
    """What the search for rewrites asks: see its `Scheduler`."""

    graph: Graph
    orders: Sequence[Order]
    fabric: Fabric

    def pose(self) -> Problem:
        return Problem(self.graph, self.orders, self.fabric, lambda node: timing_of(node, self.fabric))

    def length(self, problem: Problem) -> tuple[int, int]:
        schedule = pipeline(problem).schedule
        return schedule.interval, schedule.latency

    def interval(self, problem: Problem) -> int:
        return _recurrence_bound(problem)[0]

    def is_quicker(self, problem: Problem, other: Problem) -> bool:
        def settles(interval: int, tight: bool) -> bool:
            parts = sorted(problem.recurrences, key=len, reverse=True)
            return all(_Attempt(problem, interval, p, p * tight, _TRIAL_PATIENCE).settled for p in parts)

        interval, failed = _recurrence_bound(other)
        cycle = failed.cycle() if failed else ()
        if cycle and all(problem.sources.get(node) == other.sources[node] for node in cycle):
            return False
        if interval > port_bound(other)[0] and settles(interval - 1, tight=True):
            return True
        lacks_margin = interval <= _SHORT_RECURRENCE and bool(_without_margin(other, interval))
        return lacks_margin and settles(interval, tight=False)

    def slow(self, problem: Problem) -> list[list[Node]]:
        interval, failed = _recurrence_bound(problem)
        cycle = failed.cycle() if failed else ()
        logic = sum(problem.timing[node].delay for node in cycle if node.kind in REWRITTEN and node.width > 1)
        if cycle and interval > _SHORT_RECURRENCE and logic < _LEAST_LOGIC * interval * problem.budget:
            return []
        return _without_margin(problem, port_bound(problem)[0])


@cache
def schedule_unit(unit: Unit, fabric: Fabric) -> Schedule:
    """A long unit gives the multiplexer between its users more time, as a further cycle matters little."""

    def behind(multiplexer: float) -> Schedule:
        def shared(node: Node) -> Timing:
            return Timing(multiplexer) if node.kind is Kind.INPUT else timing_of(node, fabric)

        return pipeline(Problem(unit.graph, (), fabric, shared, timing.UNIT_MARGIN)).schedule

    delays = fabric.family.delays
    schedule = behind(delays.unit_input)
    return behind(delays.far_unit_input) if schedule.latency > _SHORT_UNIT else schedule


@cache
def _call_timing(unit: Unit, fabric: Fabric) -> Timing:
    schedule = schedule_unit(unit, fabric)
    if not (latency := schedule.latency + unit.wait):
        # Nothing may chain into it: shared units wired in both orders would form a combinational loop.
        return Timing(max(schedule.problem.budget, *schedule.finishes.values()))
    first = max(finish for node, finish in schedule.finishes.items() if schedule.stages[node] == 0)
    return Timing(first, latency, schedule.finishes[unit.graph.effects[0]])


@dataclass(frozen=True)
class Solution:
    """A schedule, and what keeps its interval from being smaller."""

    schedule: Schedule
    crowded: Bank | None = None
    recurrence: tuple[Node, ...] = ()


def port_bound(problem: Problem) -> tuple[int, Bank | None]:
    """The least interval that the ports allow, and the bank that sets it."""
    banks = (bank for kind, bank in problem.uses if kind is not Kind.CALL)
    needs = ((problem.ports.interval(*problem.accesses(bank)), bank) for bank in banks)
    interval, bank = max(needs, key=lambda pair: pair[0], default=(1, None))
    if problem.least_interval > interval:  # It is folded.
        return problem.least_interval, None
    return interval, bank if interval > 1 and isinstance(bank, Bank) else None


@lru_cache(maxsize=_REMEMBERED)
def _recurrence_bound(problem: Problem) -> tuple[int, _Attempt | None]:
    """The least interval that the ports and each recurrence allow, and a failure just below it."""
    interval, failed = port_bound(problem)[0], None
    for part in problem.recurrences:
        best = _Attempt(problem, interval, part, tight=part)
        while not best.settled:
            best, failed = _Attempt(problem, _longer(best.interval, 2), part, tight=part), best
        while failed and failed.interval + 1 < best.interval:
            middle = _Attempt(problem, (failed.interval + best.interval) // 2, part, tight=part)
            best, failed = (middle, failed) if middle.settled else (best, middle)
        interval = best.interval
    return interval, failed


@lru_cache(maxsize=_REMEMBERED)
def _without_margin(problem: Problem, interval: int) -> list[list[Node]]:
    return [part for part in problem.recurrences if not _Attempt(problem, interval, part).settled]


@lru_cache(maxsize=_REMEMBERED)
def pipeline(problem: Problem) -> Solution:
    """The schedule with the least initiation interval found."""
    (interval, failed), crowded = _recurrence_bound(problem), port_bound(problem)[1]
    whole = _attempt(problem, interval)
    while not whole.settled:  # The recurrences get in each other's way at ports or units.
        whole, failed = _attempt(problem, _longer(whole.interval, 8)), whole
    return Solution(whole.schedule(), None if failed else crowded, failed.cycle() if failed else ())


def at_interval(problem: Problem, interval: int) -> Schedule | None:
    attempt = _attempt(problem, interval) if interval >= port_bound(problem)[0] else None
    return attempt.schedule() if attempt and attempt.settled else None


def _longer(interval: int, part: int) -> int:
    return interval + -(-interval // part)


def _attempt(problem: Problem, interval: int) -> _Attempt:
    """Recurrences give up their margin only if they must."""
    tight = _without_margin(problem, interval)
    if unmet := next(
        (a for part in tight if not (a := _Attempt(problem, interval, part, part)).settled), None
    ):
        return unmet
    return _Attempt(problem, interval, problem.nodes, tight=[node for part in tight for node in part])


def straight(problem: Problem) -> Schedule:
    """The schedule of a graph that runs once: one unit of each kind, and no overlap with a next iteration."""
    bound = sum(each.latency + 1 for each in problem.timing.values()) * 2
    return _Attempt(problem, bound, problem.nodes).schedule(once=True)


class _Attempt:
    """Places `nodes`. Chains leave a margin of each cycle free, unless they end in a `tight` node."""

    def __init__(
        self,
        problem: Problem,
        interval: int,
        nodes: Sequence[Node],
        tight: Sequence[Node] = (),
        patience: int = _PATIENCE,
    ) -> None:
        self.problem = problem
        self.nodes = nodes
        self.tight = set(tight)
        self.interval = interval
        self.starts: dict[Node, Time] = {}
        self.causes: dict[Node, Node] = {}
        self.booked: Counter[Hashable] = Counter()
        self.doubled: set[Hashable] = set()
        fewest, left = len(nodes) + 1, patience
        while (moved := self._sweep()) and left:
            fewest, left = (len(moved), patience) if len(moved) < fewest else (fewest, left - 1)
        self.moved = moved
        self.settled = not moved

    def _sweep(self) -> list[Node]:
        problem, starts, interval = self.problem, self.starts, self.interval
        self.booked.clear()
        moved = []
        for node in self.nodes:
            time = starts.get(node, (0, 0.0))
            for source, distance in problem.sources[node]:
                if source in starts:
                    stage, offset = problem.finish(source, *starts[source])
                    if (stage - distance * interval, offset - SLACK) > time:
                        time, self.causes[node] = (stage - distance * interval, offset), source
            for order in problem.follows.get(node, ()):
                if order.before in starts:
                    stage = starts[order.before][0] + order.gap - order.distance * interval
                    if stage > time[0]:
                        time, self.causes[node] = (stage, 0.0), order.before
            if not problem.fits(
                node, time[1], 0 if node in self.tight else problem.margin
            ) and not self._resets(node, time):
                time = (time[0] + 1, 0.0)
            if node.kind in USERS:
                free = (stage for stage in range(time[0], time[0] + interval) if self._is_free(node, stage))
                if (stage := next(free, None)) is None:  # Reads and writes have filled different cycles.
                    self.doubled.add((node.kind, node.parameter))
                    stage = next(s for s in range(time[0], time[0] + interval) if self._is_free(node, s))
                time = max(time, (stage, 0.0))
                self._book(node, stage, 1)
            if starts.get(node) != time:
                starts[node] = time
                moved.append(node)
        return moved

    def _resets(self, node: Node, time: Time) -> bool:
        if node not in self.problem.masks or node not in self.tight:
            return False
        source, distance = self.problem.sources[node][0]
        stage, offset = (
            self.problem.finish(source, *self.starts[source]) if source in self.starts else (-1, 0)
        )
        return self.problem.resets(
            node, time[1], offset if stage - distance * self.interval == time[0] else 0
        )

    def _is_free(self, node: Node, stage: int) -> bool:
        phase, key = stage % self.interval, (node.kind, node.parameter)
        ports = self.problem.ports
        full = node.kind is not Kind.CALL and self.booked[node.parameter, phase] >= ports.total
        # No more reads, writes or unit instances a cycle than the interval needs: they cost area.
        allowed = -(-self.problem.uses[key] // self.interval)
        if key in self.doubled:
            allowed = ports.writes if node.kind is Kind.STORE else ports.reads
        return not full and self.booked[key, phase] < allowed

    def _book(self, node: Node, stage: int, count: int) -> None:
        for key in (node.parameter, (node.kind, node.parameter)):
            self.booked[key, stage % self.interval] += count

    def cycle(self) -> tuple[Node, ...]:
        """The recurrence that kept this attempt from settling."""
        path: dict[Node, int] = {}
        node = self.moved[0]
        while node in self.causes and node not in path:
            path[node] = len(path)
            node = self.causes[node]
        return tuple(reversed(list(path)[path.get(node, 0) :]))

    def schedule(self, *, once: bool = False) -> Schedule:
        nodes = self.problem.nodes
        last = max((self.starts[n][0] for n in nodes if n.kind in (*EXITS, *EFFECTS)), default=0)
        self.starts |= {node: (last, self.starts[node][1]) for node in nodes if node.kind in EXITS}
        self._shorten_lifetimes()
        stages = {node: self.starts[node][0] for node in nodes}
        schedule = Schedule(self.problem, last + 1 if once else self.interval, stages, self._bind(stages))
        schedule.verify()
        return schedule

    def _shorten_lifetimes(self) -> None:
        """Move a node to a later stage where its operands are cheaper to delay than its result."""
        problem, starts, interval = self.problem, self.starts, self.interval
        users: dict[Node, list[tuple[Node, int]]] = {node: [] for node in problem.nodes}
        latest: dict[Node, list[Order]] = {}
        for node in problem.nodes:
            for source, distance in problem.sources[node]:
                users[source].append((node, distance))
        for order in problem.orders:
            latest.setdefault(order.before, []).append(order)
        last_use = {
            node: max((starts[user][0] + distance * interval for user, distance in uses), default=0)
            for node, uses in users.items()
        }

        def latest_start(node: Node) -> float:
            return max(problem.budget - problem.timing[node].delay, 0)

        for node in reversed(problem.nodes):
            if not users[node] or node.kind in (Kind.INPUT, Kind.POP) or node in problem.invariant:
                continue
            needed = min(
                (starts[user][0] + distance * interval, min(starts[user][1], latest_start(user)))
                for user, distance in users[node]
            )
            stage = needed[0] - problem.timing[node].latency
            stage -= problem.finish(node, stage, 0) > needed
            for order in latest.get(node, ()):
                stage = min(stage, starts[order.after][0] + order.distance * interval - order.gap)
            if node.kind in USERS:
                self._book(node, starts[node][0], -1)
                stage = next(s for s in range(max(stage, starts[node][0]), -1, -1) if self._is_free(node, s))
            operands = {s: d for s, d in problem.sources[node] if s not in problem.invariant}
            longer = sum(s.width * max(stage + d * interval - last_use[s], 0) for s, d in operands.items())
            saved = node.width * (stage - starts[node][0])
            if saved > 0 and (node.kind is Kind.LOAD or longer <= saved):
                starts[node] = (stage, 0.0)
                last_use |= {s: max(last_use[s], stage + d * interval) for s, d in operands.items()}
            if node.kind in USERS:
                self._book(node, starts[node][0], 1)

    def _bind(self, stages: dict[Node, int]) -> dict[Node, int]:
        """Units and reads count up from 0, writes down from the last port: that needs the least RAM."""
        counts: Counter[Hashable] = Counter()
        slots = {}
        for node in self.problem.nodes:
            if node.kind in USERS:
                key = (node.kind, node.parameter, stages[node] % self.interval)
                slots[node] = (
                    self.problem.ports.total - 1 - counts[key] if node.kind is Kind.STORE else counts[key]
                )
                counts[key] += 1
        return {**slots, **self.problem.instances}
