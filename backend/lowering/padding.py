"""Keeping dependent iterations apart, with idle iterations after each run of a nest's innermost loop.

The nest stays one pipeline, needs no comparator, and takes a number of cycles that is known ahead.

- A *pace* is a least length for each run. A longer one loses nothing, so a triangle or a wavefront waits only
  at its narrow ends. It suits a word that has about the same place in one run and the next.
- A *gap* follows every run, and suits one whose start needs the end of the run before.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from xdsl.ir import Operation

from ...passes.analysis.dependence import Site, carried_at, meetings
from ...passes.analysis.linear import Linear
from ...passes.analysis.polyhedra import Polyhedra, least, relation, run_lengths
from ...passes.analysis.queries import Access, Counted, ancestors, counters_of, terminator
from ...passes.analysis.tracing import bounds_of


@dataclass(frozen=True)
class Padding:
    """A pace or a gap, but not both."""

    pace: int = 1
    gap: int = 0

    def shorter(self) -> Padding | None:
        """By one iteration; None if that leaves none."""
        if self.gap > 1:
            return Padding(gap=self.gap - 1)
        return Padding(pace=self.pace - 1) if self.pace > 2 else None

    def idle(self, length: int) -> int:
        """The idle iterations after a run of `length`."""
        return max(self.gap, self.pace - max(length, 1))


def can_pad(loops: Sequence[Operation]) -> bool:
    """Idle iterations do not hold what an outer loop carries."""
    counted = len(loops) > 1 and all(isinstance(loop, Counted) for loop in loops)
    return counted and not any(loop.results for loop in loops[:-1])


class Spacing:
    """What padding does to the distances in a chain of loops."""

    def __init__(self, loops: Sequence[Operation]) -> None:
        self._loops, self._polyhedra = tuple(loops), Polyhedra(loops[0])
        self._counters = [counters_of(loop)[0] for loop in loops]
        self.paced, self._steps, self._touch = cache(self._paced), cache(self._steps), cache(self._touch)

    @cached_property
    def lengths(self) -> list[int]:
        """Of some runs, evenly spread over the nest and the loops around it."""
        end = terminator(self._loops[-1].regions[0].block)
        *_, outermost = (op for op in ancestors(end) if isinstance(op, Counted))
        return run_lengths(Polyhedra(outermost).domain(end))

    @cached_property
    def can_pace(self) -> bool:
        bounds = map(bounds_of, self._counters)
        return all(each.step.constant == 1 and self._polyhedra.knows(*each.forms()) for each in bounds)

    def is_innermost(self, site: Site) -> bool:
        return site.loops == self._loops

    def is_padded(self, site: Site) -> bool:
        """Whether it only happens in a run that is padded. One that a branch skips is not."""
        unguarded = self._loops[-1].parent_op() is self._loops[-2]
        return self.is_innermost(site) or (site.loops == self._loops[:-1] and unguarded)

    def _paced(self, first: Site, second: Site, pace: int, prologue: bool) -> int:
        """At least this many iterations pass from `first` until a later one's `second` touches its word."""
        if not (self.is_padded(first) and self.is_padded(second)) or self._is_after(first):
            return 1
        shift = prologue * (self.is_innermost(second) - self.is_innermost(first))
        found = (least(each, [pace, 1]) for each in self._steps(first, second))
        return min((1 if steps is None else steps + shift for steps in found), default=1)

    def _is_after(self, site: Site) -> bool:
        if self.is_innermost(site):
            return False
        block = self._loops[-1].parent
        own = next(op for op in (site.access.op, *ancestors(site.access.op)) if op.parent is block)
        return self._loops[-1].is_before_in_block(own)

    def _steps(self, first: Site, second: Site) -> list[Any]:
        """Sets of how many runs, and how many places in its run, `second` comes later."""
        outer = len(self._loops) - 1
        pairs = meetings(self._touch(first), self._touch(second))
        pairs = pairs.apply_domain(self._places(first)).apply_range(self._places(second))
        names = ", ".join(f"d{at}" for at in range(outer + 1))
        parts = [(carried_at(pairs, level), self._runs(level)) for level in range(outer)]
        parts += [(carried_at(pairs, outer), "0")] if first.loops == second.loops == self._loops else []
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
        inside = self.is_innermost(site)
        places = [inner - lower for lower in bounds_of(self._counters[-1]).lowers] if inside else [Linear()]
        end = terminator(site.loops[-1].regions[0].block)
        each = self._polyhedra.touch(Access(end, site.access.memory, (*outer, *places), None)).map
        kept = ", ".join(f"i{at}" for at in range(len(outer)))
        options = ", ".join(f"p{at}" for at in range(len(places)))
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
