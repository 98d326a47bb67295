"""Hiding a slow recurrence by letting the iterations of an outer loop take turns (C-slow retiming).

With N ways, way `w` runs iterations `w`, `w + N`, ... of that loop, and has every Nth slot of the pipeline.
A value then has N slots to come round, and the pipeline's own registers hold the state of all the ways.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

from xdsl.ir import Operation

from ..analysis.dependence import conflicts_in
from ..analysis.linear import bounds_of
from ..analysis.views import Counted, accesses_in, counters_of

_MAX_WAYS = 64  # each has a copy of the nest's counters and carried values
_WAY = 0.002  # how much slower a choice may be for having one way fewer


@dataclass(frozen=True)
class Source:
    """A loop whose iterations could take turns."""

    level: int  # in its nest
    trips: int
    even: bool  # whether they all take the same time


@dataclass(frozen=True)
class Turns:
    source: Source
    ways: int

    @property
    def waste(self) -> float:
        """The slots for each that is used: at the end, some ways have nothing left to do."""
        rounds = self.source.trips / self.ways
        return (ceil(rounds) if self.source.even else max(rounds + 0.5, 1)) / rounds

    def pace(self, interval: float, ports: int) -> float:
        """Cycles an iteration, where recurrences alone would need `interval` and ports alone `ports`."""
        return max(ports, ceil(interval / self.ways)) * self.waste


def best_turns(sources: Iterable[Source], interval: float, ports: int) -> Turns | None:
    """None if the nest is as well off without."""
    most = min(2 * ceil(interval / ports) + 4, _MAX_WAYS) if ceil(interval) > ports else 0
    options = (Turns(source, ways) for source in sources for ways in range(2, most + 1))
    useful = (each for each in options if each.pace(interval, ports) < interval)
    return min(useful, key=lambda each: each.pace(interval, ports) * (1 + _WAY * each.ways), default=None)


def pace_with_turns(sources: Iterable[Source], interval: float, ports: int) -> float:
    turns = best_turns(sources, interval, ports)
    return turns.pace(interval, ports) if turns else max(interval, ports)


def sources_in(loops: Sequence[Operation], trips: Sequence[int]) -> list[Source]:
    """Of a chain of loops. Ways drift apart, and each runs all that is outside the loop for itself."""
    accesses = accesses_in(loops[0])
    written = {access.memory for access in accesses if access.writes}

    def is_free(level: int) -> bool:
        loop = loops[level]
        if not isinstance(loop, Counted) or loop.results or not bounds_of(counters_of(loop)[0]).step.constant:
            return False
        apart = all(loop.is_ancestor(access.op) for access in accesses if access.memory in written)
        return apart and not any(conflicts_in(loop))

    steady = [any(bounds_of(counter).trips is not None for counter in counters_of(loop)) for loop in loops]
    levels = takewhile(is_free, range(len(loops) - 1))
    return [Source(level, trips[level], all(steady[level:])) for level in levels]
