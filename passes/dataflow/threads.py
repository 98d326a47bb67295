"""Which channels a nest can have, and still hide a slow recurrence by C-slowing."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.ir import Operation

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.dialects import scf
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import Loop, access_of, ancestors, counters_of, is_innermost
from ..loops.cslow import interleavable, keep_step
from ..loops.forecast import mean_interval
from ..parallelise.lane_costs import NestForecast

_GAIN = 1.25  # in speed, for which a nest's threads limit its channels


def lanes_of(loop: Operation) -> int:
    return prod(marks.given_factors(loop, len(counters_of(loop)))) if counters_of(loop) else 1


def loops_around(op: Operation) -> list[Operation]:
    """Outermost first."""
    return [each for each in reversed([*ancestors(op)]) if isinstance(each, Loop)]


def chains_in(nest: Operation) -> list[list[Operation]]:
    """The loops around each innermost one, and that."""
    return [[*loops_around(op), op] for op in nest.walk() if isinstance(op, Loop) and is_innermost(op)]


def open_levels(nest: Operation, model: CostModel) -> float:
    """How many of its loops may stand around a channel's op: any number, unless it needs threads.

    Those of the outermost loop that keep step leave its own body in order. Any others leave no order at all.
    """
    return min((_open_levels(loops, model) for loops in chains_in(nest)), default=float("inf"))


def _open_levels(loops: Sequence[Operation], model: CostModel) -> float:
    if len(loops) < 2 or not all(map(counters_of, loops[:-1])):
        return float("inf")
    if isinstance(loops[-1], scf.WhileOp):
        is_slow = any(access_of(op) or model.cycles(op) >= 1 for op in loops[-1].walk() if not op.regions)
        return 0 if is_slow and interleavable(loops, typical_trips(loops)) else float("inf")
    nest, lanes = NestForecast(loops, model), [*map(lanes_of, loops)]
    if not nest.recurrences or not (outer := interleavable(loops, nest.trips)):
        return float("inf")
    least = max(marks.number(loop, marks.FOLD) or 1 for loop in loops)
    best, first, none = (
        mean_interval(nest.recurrences, nest.trips, lanes, x, least) for x in (outer, outer[:1], ())
    )
    if none <= best * _GAIN:
        return float("inf")
    return int(first <= best * _GAIN and keep_step(loops))
