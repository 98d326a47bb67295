"""Keeping dependent iterations apart, by making each run of the innermost loop last a least time: its pace.

A shorter run is padded with idle iterations, and a longer one loses nothing. So a triangle or a wavefront is
one pipeline that waits only at its narrow ends, with no comparator and in a number of cycles known ahead.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from xdsl.ir import Operation

from ...passes.analysis.dependence import Site, carried_at, meetings
from ...passes.analysis.linear import Linear
from ...passes.analysis.polyhedra import Polyhedra, least, relation, run_lengths
from ...passes.analysis.queries import Access, Counted, ancestors, counters_of, terminator
from ...passes.analysis.tracing import bounds_of


def can_pace(loops: Sequence[Operation]) -> bool:
    """Idle iterations would have to hold what the innermost loop carries, which slows its recurrences."""
    if len(loops) < 2 or loops[-1].results or not all(isinstance(loop, Counted) for loop in loops):
        return False
    bounds = [bounds_of(counters_of(loop)[0]) for loop in loops]
    polyhedra = Polyhedra(loops[0])
    return all(each.step.constant == 1 and polyhedra.knows(*each.forms()) for each in bounds)


class Pacing:
    """What a pace does to the distances in a chain of loops."""

    def __init__(self, loops: Sequence[Operation], prologue: bool) -> None:
        self._loops, self._prologue, self._polyhedra = tuple(loops), prologue, Polyhedra(loops[0])
        self._counters = [counters_of(loop)[0] for loop in loops]
        self.distance, self._gaps, self._touch = map(cache, (self._distance, self._gaps, self._touch))

    @cached_property
    def lengths(self) -> list[int]:
        """Of some runs, evenly spread over the nest."""
        return run_lengths(self._polyhedra.domain(terminator(self._loops[-1].regions[0].block)))

    def _distance(self, first: Site, second: Site, pace: int) -> int:
        """At least this many iterations pass from `first` until a later one's `second` touches its word."""
        if (gaps := self._gaps(first, second)) is None:
            return 1
        shift = self._start(second, pace) - self._start(first, pace)
        found = (least(each, [pace, 1]) for each in gaps)
        return min((1 if gap is None else gap + shift for gap in found), default=1)

    def _start(self, site: Site, pace: int) -> int:
        """Where in a run it first comes. After the loop, that is the end of the run, however late."""
        if site.loops == self._loops:
            return self._prologue
        own = next(
            op for op in (site.access.op, *ancestors(site.access.op)) if op.parent_op() is site.loops[-1]
        )
        return 0 if own.is_before_in_block(self._loops[-1]) else pace - 1

    def _gaps(self, first: Site, second: Site) -> list[Any] | None:
        """Sets of how many runs, and how many places in its run, `second` comes later."""
        outer = len(self._loops) - 1
        shallowest = min(len(first.loops), len(second.loops))
        if shallowest < outer or (shallowest == outer and self._loops[-1].parent_op() is not self._loops[-2]):
            return None
        pairs = meetings(self._touch(first), self._touch(second))
        if pairs.is_empty():
            return []
        pairs = pairs.apply_domain(self._places(first)).apply_range(self._places(second))
        names = ", ".join(f"d{at}" for at in range(outer + 1))
        parts = [(carried_at(pairs, level), self._runs(level)) for level in range(outer)]
        parts += [(carried_at(pairs, outer), "0")] if shallowest > outer else []
        return [
            part.deltas().project_out_all_params().apply(relation(f"{{ [{names}] -> [{runs}, d{outer}] }}"))
            for part, runs in parts
            if not part.is_empty()
        ]

    def _touch(self, site: Site) -> Any:
        return self._polyhedra.touch(site.access, self._counters[: len(site.loops)])

    def _places(self, site: Site) -> Any:
        """Its iterations to the outer counters, and the place in the run."""
        *outer, inner = map(Linear.of, self._counters)
        inside = site.loops == self._loops
        places = [inner - lower for lower in bounds_of(self._counters[-1]).lowers] if inside else [Linear()]
        end = terminator(site.loops[-1].regions[0].block)
        each = self._polyhedra.touch(Access(end, site.access.memory, (*outer, *places), None)).map
        kept, options = (", ".join(f"{x}{at}" for at in range(len(v))) for x, v in zip("ip", (outer, places)))
        nearest = f"min({options})" if len(places) > 1 else options
        return each.apply_range(relation(f"{{ [{kept}, {options}] -> [{kept}, {nearest}] }}"))

    def _runs(self, level: int) -> str:
        """At least so many runs start between two iterations that first differ at `level`, by d0, d1, ..."""
        runs = f"d{level}"
        for at, (outer, loop) in enumerate(pairwise(self._loops[level:]), level + 1):
            bounds = bounds_of(self._counters[at])
            if loop.parent_op() is not outer:
                return "1"
            if loop is not self._loops[-1]:
                if not bounds.trips or any(form.terms for form in bounds.forms()):
                    return "1"
                runs = f"{bounds.trips} * ({runs}) + d{at}"
        return runs
