"""Choosing how a nest is pipelined: whether it has a prologue or an epilogue, and how its hazards are met."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from math import inf, prod
from statistics import fmean

from xdsl.ir import Operation

from ...hardware.cost import FORWARDING, RESOLUTION, THREAD, run_cycles
from ...hardware.graph import Kind
from ...hardware.scheduling.problem import Circular, Schedule
from ...hardware.scheduling.schedule import Solution, at_interval, pipeline, port_bound, pose
from ...ir.dialects import scf
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.polyhedra import typical_trips
from ...passes.loops.cslow import CSlow, OuterLoop, best_cslow, interleavable
from .dataflow import Scope, labelled
from .hazards import Connections, Remedy
from .nest import Nest, Peeling
from .padding import Padding, Spacing, can_pad

_MAX_FORWARDED = 16  # iterations; each costs a comparator and a multiplexer as wide as the data
_MAX_WINDOWS = 4  # that are tried
_LARGE = 2000  # nodes; a search for a window is slow on more, and is left out where padding will do
_MAX_WATCHED = 96  # iterations; each costs a comparator
_SPARE = 2  # more iterations to watch, if deciding on a conflict holds the stores up
_RETRY = 1.25  # a search for a replay is slow; it is only repeated with other peeling for this much gain
_REPLAYS = (2, 3, 4, 6, 8, 12)  # how many iterations later a conflict may be acted on, best first


@dataclass(frozen=True)
class Candidate:
    solution: Solution
    peeling: Peeling
    remedy: Remedy
    ports: Connections
    idle: float = 0  # iterations of padding, for each real one

    @property
    def schedule(self) -> Schedule:
        return self.solution.schedule

    @property
    def mean_interval(self) -> float:
        """Cycles an iteration, with the replays that typical iterations cause."""
        lost = self.remedy.window + self.remedy.replay
        nearest = min(self.ports.replayed.values(), default=inf)
        if self.remedy.cslow:
            return self.schedule.interval * self.remedy.cslow.waste
        if not self.ports.replayed:
            return self.schedule.interval * (1 + self.idle)
        return self.schedule.interval * (1 if nearest > self.remedy.window else lost / nearest)

    @property
    def limit(self) -> str:
        if 1 < self.schedule.interval == self.schedule.problem.least_interval:
            return "folding"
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
        remarks = [f"{what} {', '.join(names)}" for what, names in arrays.items()]
        if (padding := self.remedy.padding).gap:
            remarks.append(f"runs of the innermost loop are padded by {padding.gap} to wait for stores")
        elif padding.pace > 1:
            remarks.append(f"short runs of the innermost loop are padded to {padding.pace} iterations")
        return tuple(remarks)


class Pipelining:
    """The search for one nest."""

    def __init__(self, loops: Sequence[Operation], scope: Scope) -> None:
        self._loops, self._scope = loops, scope
        self._dependences = NestDependences(loops[0])

    @cached_property
    def trips(self) -> tuple[int, ...]:
        return typical_trips(self._loops)

    def cycles(self, candidate: Candidate) -> float:
        """An estimate for one run of the nest."""
        iterations = self._iterations(candidate.peeling)
        return run_cycles(iterations, candidate.mean_interval, candidate.schedule.latency + 1)

    def _iterations(self, peeling: Peeling) -> int:
        return prod(self.trips[:-1]) * (self.trips[-1] + peeling.prologue + peeling.epilogue)

    def _cost(self, candidate: Candidate) -> float:
        area = THREAD**candidate.remedy.threads * (FORWARDING if candidate.ports.forwarded else 1)
        return self.cycles(candidate) * area

    def unpeeled(self) -> Candidate:
        return self._best_cslow(Peeling(), inf)

    def peeled(self, best: Candidate, alone: Candidate | None) -> Candidate:
        """Peeling cannot make the innermost loop quicker than it is `alone`, unless the nest is C-slowed."""
        innermost = self._loops[-1]
        outside = any(
            not innermost.is_ancestor(op) and self._scope.access_of(op) for op in self._loops[0].walk()
        )
        least = alone.mean_interval if alone and not (alone.solution.recurrence and self._outer_loops) else 1
        if not isinstance(innermost, scf.WhileOp):
            for peeling in (Peeling(prologue=True), *[Peeling(epilogue=True)] * outside, Peeling(True, True)):
                # What a pace loses, peeling would not win back.
                interval = best.schedule.interval if best.remedy.padding.pace > 1 else best.mean_interval
                if interval * self._iterations(best.peeling) > least * self._iterations(peeling):
                    best = min(best, self._best_cslow(peeling, best.mean_interval), key=self._cost)
        return best

    @cached_property
    def _outer_loops(self) -> list[OuterLoop]:
        return interleavable(self._loops, self.trips) if len(self._loops) > 1 else []

    def _best_cslow(self, peeling: Peeling, to_beat: float) -> Candidate:
        """C-slowing may cover a recurrence's whole path through memory, or only that through forwarding."""
        found, best = self._best_with(peeling, None, to_beat)
        ports, _ = port_bound(found[0].schedule.problem)
        sources = self._outer_loops if found[0].schedule.interval > ports else ()
        for cslow in dict.fromkeys(best_cslow(sources, c.schedule.interval, ports) for c in found):
            if cslow and self._iterations(peeling) * ports * cslow.waste < self._cost(best):
                _, fastest = self._best_with(peeling, cslow, best.mean_interval)
                best = min(best, fastest, key=self._cost)
        return best

    def _build(self, peeling: Peeling, remedy: Remedy) -> Nest:
        return Nest(self._loops, self._scope, self._dependences, peeling, remedy)

    def _solve(self, peeling: Peeling, remedy: Remedy, nest: Nest | None = None) -> Candidate:
        nest = nest or self._build(peeling, remedy)
        problem = pose(nest.graph, nest.ports.waiting(remedy.window), self._scope.fabric)
        return Candidate(pipeline(problem), peeling, remedy, nest.ports)

    def _unhindered(self, nest: Nest) -> tuple[int, int]:
        """The interval if loads never waited for earlier iterations, and the window that this calls for."""
        ideal = pipeline(pose(nest.graph, nest.ports.orders, self._scope.fabric)).schedule
        hazards = [hazard for hazard in nest.ports.hazards if hazard.load in ideal.stages]
        flight = max((ideal.stages[h.store] - ideal.stages[h.load] for h in hazards), default=0)
        return ideal.interval, max(flight // ideal.interval, 1)

    def _best_with(
        self, peeling: Peeling, cslow: CSlow | None, to_beat: float
    ) -> tuple[list[Candidate], Candidate]:
        """With loads that wait for stores, then with forwarding if that helps; and the best of all.

        A remedy must promise to beat `to_beat`.
        """
        nest = self._build(peeling, Remedy(cslow=cslow))
        found = [self._solve(peeling, Remedy(cslow=cslow), nest)]
        if not found[0].solution.recurrence or not nest.ports.hazards:
            return found, found[0]
        ideal, window = self._unhindered(nest)
        if ideal >= min(found[0].mean_interval, to_beat):
            return found, found[0]
        padding = cache(lambda: None if cslow else self._padded(peeling, nest, ideal, window))
        if window <= _MAX_FORWARDED and not (len(found[0].schedule.nodes) > _LARGE and padding()):
            forwarding = self._forwarding(peeling, cslow, window)
            found += [forwarding] * (forwarding.mean_interval < found[0].mean_interval)
        best = found[-1]
        if cslow or best.mean_interval <= ideal:
            return found, best
        if padded := padding():
            best = min(best, padded, key=self._cost)
            # Forwarding from the few iterations between a shorter padding and the window is cheap.
            if padded.idle > FORWARDING - 1 and window <= _MAX_FORWARDED:
                best = min(best, self._shortened(padded, window), key=self._cost)
        if ideal >= best.mean_interval or window > _MAX_WATCHED:
            return found, best
        if best.remedy.spacing and self._is_tight(best, nest):
            return found, best
        rare = [h.distance.typical() for h in nest.ports.hazards if h.distance.least <= window and h.rare]
        hope = ideal * max(1, (window + _REPLAYS[0]) / min(rare, default=1))
        if rare and hope < min(best.mean_interval, to_beat / _RETRY):
            with suppress(Circular):  # An address that depends on one of the iteration's own stores.
                best = min(best, self._replaying(peeling, window), key=_mean_interval)
        return found, best

    @cached_property
    def _spacing(self) -> Spacing | None:
        return Spacing(self._loops) if can_pad(self._loops) else None

    def _padded(self, peeling: Peeling, plain: Nest, interval: int, flight: int) -> Candidate | None:
        """With the least padding that allows `interval`: a pace if there is one, and else a gap.

        The search is on the `plain` graph, which padding hardly changes.
        """
        if not (spacing := self._spacing):
            return None

        def allows(padding: Padding) -> bool:
            orders = plain.ports.padded(Remedy(padding=padding, spacing=spacing)).waiting(0)
            return at_interval(pose(plain.graph, orders, self._scope.fabric), interval) is not None

        enough = flight + _SPARE
        paces = [Padding(pace=pace) for pace in range(2, 2 * enough + 2)] if spacing.can_pace else []
        for options in (paces, [Padding(gap=gap) for gap in range(1, enough + 1)]):
            if options and allows(options[-1]):
                least = bisect_left(options, True, hi=len(options) - 1, key=allows)
                built = (
                    self._with_padding(peeling, each, 0, interval) for each in options[least : least + 2]
                )
                return next(filter(None, built), None)
        return None

    def _shortened(self, padded: Candidate, window: int) -> Candidate:
        """With forwarding in place of some of the padding."""
        best, padding = padded, padded.remedy.padding.shorter()
        while padding and (
            found := self._with_padding(best.peeling, padding, window, best.schedule.interval)
        ):
            best, padding = found, padding.shorter()
        return best

    def _with_padding(
        self, peeling: Peeling, padding: Padding, window: int, interval: int
    ) -> Candidate | None:
        assert self._spacing is not None
        remedy, extra = (
            Remedy(window, padding=padding, spacing=self._spacing),
            peeling.prologue + peeling.epilogue,
        )
        nest = self._build(peeling, remedy)
        problem = pose(nest.graph, nest.ports.waiting(window), self._scope.fabric)
        if not (schedule := at_interval(problem, interval)):
            return None
        idle = fmean(padding.idle(length + extra) for length in self._spacing.lengths)
        solution = Solution(schedule, port_bound(problem)[1])
        return Candidate(solution, peeling, remedy, nest.ports, idle / max(self.trips[-1] + extra, 1))

    def _is_tight(self, padded: Candidate, plain: Nest) -> bool:
        """Whether padding is slight, or its runs really conflict. A replay would then lose more."""
        if padded.idle < RESOLUTION - 1:
            return True
        padding = padded.remedy.padding if padded.remedy.padding.gap else Padding(pace=max(self.trips[-1], 2))
        assured = plain.ports.padded(replace(padded.remedy, padding=padding)).hazards
        typical = min(hazard.distance.typical() for hazard in plain.ports.hazards)
        return typical < 2 * min(hazard.distance.least for hazard in assured)

    def _forwarding(self, peeling: Peeling, cslow: CSlow | None, window: int) -> Candidate:
        """The multiplexers change both the interval and the time from load to store, and so the window."""
        nests: dict[int, Nest] = {}
        enough = []
        while window not in nests and window <= _MAX_FORWARDED and len(nests) < _MAX_WINDOWS:
            nests[window] = self._build(peeling, Remedy(window, cslow=cslow))
            needed = self._unhindered(nests[window])[1]
            enough += [window] * (needed <= window)
            window = needed
        window = min(enough, default=max(nests))
        return self._solve(peeling, Remedy(window, cslow=cslow), nests[window])

    def _replaying(self, peeling: Peeling, window: int) -> Candidate:
        """The slowest reaction shows what interval can be had; then the quickest that has it is taken."""
        loosest = self._solve(peeling, Remedy(window + _SPARE, _REPLAYS[-1]))
        for replay, spare in product(_REPLAYS[:-1], (0, _SPARE)):
            remedy = Remedy(window + spare, replay)
            nest = self._build(peeling, remedy)
            problem = pose(nest.graph, nest.ports.waiting(remedy.window), self._scope.fabric)
            if schedule := at_interval(problem, loosest.schedule.interval):
                return Candidate(replace(loosest.solution, schedule=schedule), peeling, remedy, nest.ports)
        return loosest


def _mean_interval(candidate: Candidate) -> float:
    return candidate.mean_interval
