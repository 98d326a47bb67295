"""Choosing how a nest is pipelined: which extra slots it has, and how its hazards are met."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.ir import Operation

from ...ir import scf
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.polyhedra import typical_trips
from ...passes.analysis.views import accesses_in
from ..graph import Kind
from ..problem import Circular, Schedule
from ..schedule import Solution, pipeline, pose
from .dataflow import Surroundings
from .hazards import Hazard, Ports, Remedy
from .nest import Nest, Slots

_MAX_FORWARDED = 16  # iterations; each costs a comparator and a multiplexer as wide as the data
_MAX_WATCHED = 96  # iterations; each costs a comparator
_REPLAYS = (2, 3, 4, 6, 8, 12)  # how many iterations later a conflict may be acted on, best first


@dataclass(frozen=True)
class Candidate:
    solution: Solution
    slots: Slots
    remedy: Remedy
    ports: Ports

    @property
    def schedule(self) -> Schedule:
        return self.solution.schedule

    @property
    def pace(self) -> float:
        """Cycles an iteration, with the replays that typical iterations cause."""
        lost = self.remedy.window + self.remedy.replay
        nearest = min(self.ports.replayed.values(), default=float("inf"))
        return self.schedule.interval * (1 if nearest > self.remedy.window else lost / nearest)

    @property
    def limit(self) -> str:
        if bank := self.solution.crowded:
            return f"{self.schedule.problem.demand[bank]} accesses to the two ports of {bank.name}"
        cycle = self.solution.recurrence
        if banks := [node.parameter.array for node in cycle if node.kind in (Kind.LOAD, Kind.STORE)]:
            return f"recurrence through {banks[0]}"
        names = dict.fromkeys(node.name for node in cycle if node.name)
        return f"recurrence through {', '.join(list(names)[:3]) or 'the loop control'}" if cycle else ""

    @property
    def remarks(self) -> tuple[str, ...]:
        remedies = {
            "forwards stores to": self.ports.forwarded,
            "replays on a conflict in": self.ports.replayed,
        }
        arrays = {what: sorted({bank.array for bank in banks}) for what, banks in remedies.items() if banks}
        return tuple(f"{what} {', '.join(names)}" for what, names in arrays.items())


class Pipelining:
    """The search for one nest."""

    def __init__(self, loops: Sequence[Operation], around: Surroundings) -> None:
        self._loops, self._around = loops, around
        self._dependences = NestDependences(loops[0])

    @cached_property
    def trips(self) -> tuple[int, ...]:
        return typical_trips(self._loops)

    def cycles(self, candidate: Candidate) -> float:
        """An estimate for one run of the nest."""
        *outer, inner = self.trips
        slots = inner + candidate.slots.lead + candidate.slots.tail
        return prod(outer) * slots * candidate.pace + candidate.schedule.latency

    def best(self) -> Candidate:
        best = self._best_with(Slots())
        innermost = self._loops[-1]
        outside = len(accesses_in(self._loops[0])) > len(accesses_in(innermost))
        if len(self._loops) > 1 and not isinstance(innermost, scf.WhileOp):
            for slots in (Slots(lead=True), *[Slots(tail=True), Slots(True, True)] * outside):
                if best.schedule.interval > 1:
                    best = min(best, self._best_with(slots), key=self.cycles)
        return best

    def _build(self, slots: Slots, remedy: Remedy) -> Nest:
        return Nest(self._loops, self._around, self._dependences, slots, remedy)

    def _solve(self, slots: Slots, remedy: Remedy, nest: Nest | None = None) -> Candidate:
        nest = nest or self._build(slots, remedy)
        problem = pose(nest.graph, nest.ports.waiting(remedy.window), self._around.period)
        return Candidate(pipeline(problem), slots, remedy, nest.ports)

    def _best_with(self, slots: Slots) -> Candidate:
        nest = self._build(slots, Remedy())
        best = self._solve(slots, Remedy(), nest)
        if not best.solution.recurrence or not nest.ports.hazards:
            return best
        ideal = pipeline(pose(nest.graph, nest.ports.orders, self._around.period)).schedule
        hazards = [hazard for hazard in nest.ports.hazards if hazard.load in ideal.stages]
        for candidate in self._remedied(slots, hazards, ideal):
            best = min(best, candidate, key=lambda each: each.pace)
            if best.pace <= ideal.interval:
                break
        return best

    def _remedied(self, slots: Slots, hazards: Sequence[Hazard], ideal: Schedule) -> Iterator[Candidate]:
        """Cheapest first. `ideal` is the schedule that ignores the hazards."""
        flight = max((ideal.stages[h.store] - ideal.stages[h.load] for h in hazards), default=0)
        window = max(flight // ideal.interval, 1)
        near = [hazard for hazard in hazards if hazard.distance.least <= window]
        if window <= _MAX_FORWARDED:
            first = self._solve(slots, Remedy(window))
            narrower = max((flight + 1) // first.schedule.interval, 1)
            if narrower < window:
                yield self._solve(slots, Remedy(narrower))
            yield first
            yield self._solve(slots, Remedy(window + 1))
        if window <= _MAX_WATCHED and any(hazard.rare for hazard in near):
            with suppress(Circular):  # An address that depends on one of the iteration's own stores.
                for replay in _REPLAYS:
                    for extra in (0, 2):
                        yield self._solve(slots, Remedy(window + extra, replay))
