"""Choosing how a nest is pipelined: which extra slots it has, and how its hazards are met."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import inf, prod

from xdsl.ir import Operation

from ...hardware.graph import Kind
from ...hardware.scheduling.problem import Circular, Schedule
from ...hardware.scheduling.schedule import Solution, at_interval, pipeline, port_bound, pose
from ...ir.dialects import scf
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.polyhedra import typical_trips
from ...passes.loops.turns import Source, Turns, best_turns, sources_in
from .dataflow import Surroundings, labelled
from .hazards import Ports, Remedy
from .nest import Nest, Slots

_MAX_FORWARDED = 16  # iterations; each costs a comparator and a multiplexer as wide as the data
_MAX_WINDOWS = 4  # that are tried
_MAX_WATCHED = 96  # iterations; each costs a comparator
_SPARE = 2  # more iterations to watch, if deciding on a conflict holds the stores up
_FORWARDING, _TURNS = 1.02, 1.01  # how much slower a choice may be for doing without their area
_RETRY = 1.25  # a search for a replay is slow; it is only repeated with other slots for this much gain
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
        nearest = min(self.ports.replayed.values(), default=inf)
        if self.remedy.turns:
            return self.schedule.interval * self.remedy.turns.waste
        return self.schedule.interval * (1 if nearest > self.remedy.window else lost / nearest)

    @property
    def limit(self) -> str:
        if bank := self.solution.crowded:
            return f"{sum(self.schedule.problem.accesses(bank))} accesses to the ports of {bank.name}"
        cycle = self.solution.recurrence
        if banks := [node.parameter.array for node in cycle if node.kind in (Kind.LOAD, Kind.STORE)]:
            return f"recurrence through {banks[0]}"
        names = dict.fromkeys(filter(None, (labelled(node.name) for node in cycle)))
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
        return self._slots(candidate.slots) * candidate.pace + candidate.schedule.latency

    def _slots(self, slots: Slots) -> int:
        return prod(self.trips[:-1]) * (self.trips[-1] + slots.lead + slots.tail)

    def _cost(self, candidate: Candidate) -> float:
        forwards, turns = bool(candidate.ports.forwarded), bool(candidate.remedy.turns)
        return self.cycles(candidate) * _FORWARDING**forwards * _TURNS**turns

    def without_slots(self) -> Candidate:
        return self._best_turns(Slots(), inf)

    def with_slots(self, best: Candidate, alone: Candidate | None) -> Candidate:
        """Slots cannot make the innermost loop quicker than it is `alone`, unless the nest takes turns."""
        innermost = self._loops[-1]
        outside = any(
            not innermost.is_ancestor(op) and self._around.access_of(op) for op in self._loops[0].walk()
        )
        least = alone.pace if alone and not (alone.solution.recurrence and self._sources) else 1
        if not isinstance(innermost, scf.WhileOp):
            for slots in (Slots(lead=True), *[Slots(tail=True)] * outside, Slots(True, True)):
                if best.pace * self._slots(best.slots) > least * self._slots(slots):
                    best = min(best, self._best_turns(slots, best.pace), key=self._cost)
        return best

    @cached_property
    def _sources(self) -> list[Source]:
        return sources_in(self._loops, self.trips)

    def _best_turns(self, slots: Slots, to_beat: float) -> Candidate:
        """Turns may cover a recurrence's whole way through memory, or only its way through forwarding."""
        plain, best = self._best_with(slots, None, to_beat)
        ports, _ = port_bound(plain.schedule.problem)
        sources = self._sources if plain.schedule.interval > ports else ()
        for turns in dict.fromkeys(best_turns(sources, c.schedule.interval, ports) for c in (plain, best)):
            if turns and self._slots(slots) * ports * turns.waste * _TURNS < self._cost(best):
                _, fastest = self._best_with(slots, turns, best.pace)
                best = min(best, fastest, key=self._cost)
        return best

    def _build(self, slots: Slots, remedy: Remedy) -> Nest:
        return Nest(self._loops, self._around, self._dependences, slots, remedy)

    def _solve(self, slots: Slots, remedy: Remedy, nest: Nest | None = None) -> Candidate:
        nest = nest or self._build(slots, remedy)
        problem = pose(nest.graph, nest.ports.waiting(remedy.window), self._around.fabric)
        return Candidate(pipeline(problem), slots, remedy, nest.ports)

    def _unhindered(self, nest: Nest) -> tuple[int, int]:
        """The interval if loads never waited for earlier iterations, and the window that this calls for."""
        ideal = pipeline(pose(nest.graph, nest.ports.orders, self._around.fabric)).schedule
        hazards = [hazard for hazard in nest.ports.hazards if hazard.load in ideal.stages]
        flight = max((ideal.stages[h.store] - ideal.stages[h.load] for h in hazards), default=0)
        return ideal.interval, max(flight // ideal.interval, 1)

    def _best_with(self, slots: Slots, turns: Turns | None, to_beat: float) -> tuple[Candidate, Candidate]:
        """With loads that wait for stores, and the fastest way. A remedy must promise to beat `to_beat`."""
        nest = self._build(slots, Remedy(turns=turns))
        plain = best = self._solve(slots, Remedy(turns=turns), nest)
        if not best.solution.recurrence or not nest.ports.hazards:
            return plain, best
        ideal, window = self._unhindered(nest)
        if ideal < min(best.pace, to_beat) and window <= _MAX_FORWARDED:
            best = min(best, self._forwarding(slots, turns, window), key=_pace)
        if turns or ideal >= min(best.pace, to_beat) or window > _MAX_WATCHED:
            return plain, best
        rare = [h.distance.typical() for h in nest.ports.hazards if h.distance.least <= window and h.rare]
        hope = ideal * max(1, (window + _REPLAYS[0]) / min(rare, default=1))
        if rare and hope < min(best.pace, to_beat / _RETRY):
            with suppress(Circular):  # An address that depends on one of the iteration's own stores.
                best = min(best, self._replaying(slots, window), key=_pace)
        return plain, best

    def _forwarding(self, slots: Slots, turns: Turns | None, window: int) -> Candidate:
        """The multiplexers change both the interval and the time from load to store, and so the window."""
        nests: dict[int, Nest] = {}
        enough = []
        while window not in nests and window <= _MAX_FORWARDED and len(nests) < _MAX_WINDOWS:
            nests[window] = self._build(slots, Remedy(window, turns=turns))
            needed = self._unhindered(nests[window])[1]
            enough += [window] * (needed <= window)
            window = needed
        window = min(enough, default=max(nests))
        return self._solve(slots, Remedy(window, turns=turns), nests[window])

    def _replaying(self, slots: Slots, window: int) -> Candidate:
        """The slowest reaction shows what interval can be had; then the quickest that has it is taken."""
        loosest = self._solve(slots, Remedy(window + _SPARE, _REPLAYS[-1]))
        for replay, spare in product(_REPLAYS[:-1], (0, _SPARE)):
            remedy = Remedy(window + spare, replay)
            nest = self._build(slots, remedy)
            problem = pose(nest.graph, nest.ports.waiting(remedy.window), self._around.fabric)
            if schedule := at_interval(problem, loosest.schedule.interval):
                return Candidate(replace(loosest.solution, schedule=schedule), slots, remedy, nest.ports)
        return loosest


def _pace(candidate: Candidate) -> float:
    return candidate.pace
