"""The forecast of a pipeline, with what only a budget asks of it: folding, and chained lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from math import ceil, prod

from xdsl.ir import Operation, SSAValue

from ...hardware.cost import ROUND_TRIP, CostModel
from ...ir import marks
from ...ir.dialects import scf
from ..analysis.independence import can_chain
from ..analysis.queries import Access, Counted, accesses_in, counters_of
from ..analysis.tracing import is_counter, linear
from ..loops.forecast import Recurrence
from ..loops.sketch import carried_interval
from ..parallelise.lane_costs import Lanes
from ..parallelise.lanes import LaneNest
from ..parallelise.recurrences import most_copies

_MAX_CHAINED = 16  # lanes; a longer chain needs more iterations in flight than a pipeline can have


class BudgetNest(LaneNest):
    """Chained lanes are a dependent loop's iterations, one after another in the same step.

    They let a sum whose order is fixed use banks along its own loop, as other nests may need them.
    """

    def __init__(self, loops: Sequence[Operation], model: CostModel) -> None:
        super().__init__(loops, 1, model)
        self.fold = 1  # the least interval
        # Lowering makes one access of those to the same word.
        self._all_accesses = [*{(a.memory, a.indices, a.writes): a for a in self._all_accesses}.values()]
        self._carried = cache(partial(carried_interval, fabric=model.fabric))

    def port_interval(self, lanes: Lanes) -> int:
        return max(super().port_interval(lanes), self.fold)

    @cached_property
    def chainable(self) -> list[Operation]:
        levels = {_level(each) for each in self.recurrences if sum(map(abs, each.gap)) == 1}
        loops = (self.loops[level] for level in sorted(levels))
        return [x for x in loops if x in self.freedoms and self.freedoms[x].most == 1 and can_chain(x)]

    def most_chained(self, loop: Operation) -> int:
        if loop is self.loops[-1] and isinstance(loop, Counted):
            return most_copies(loop, _MAX_CHAINED)
        return _MAX_CHAINED

    def _chained(self, lanes: Lanes) -> dict[Operation, int]:
        return {loop: lanes[loop] for loop in lanes if loop in self.chainable}

    def recurrences_with(self, lanes: Lanes) -> list[Recurrence]:
        found = super().recurrences_with(lanes)
        for loop, count in self._chained(lanes).items():
            level = self.loops.index(loop)
            found = [self._through(each, loop, count) if _level(each) == level else each for each in found]
        return found

    def _through(self, recurrence: Recurrence, loop: Operation, count: int) -> Recurrence:
        """It passes through `count` lanes."""
        if loop is self.loops[-1]:
            latency = self._carried(loop, copies=count)
        else:
            latency = recurrence.latency * count + ROUND_TRIP
        return replace(recurrence, gap=tuple(step * count for step in recurrence.gap), latency=ceil(latency))

    def cycles(self, lanes: Lanes) -> float:
        filling = (each.latency for each in self.recurrences_with(lanes)) if self._chained(lanes) else ()
        return super().cycles(lanes) + max(filling, default=0)

    def copies(self, lanes: Lanes) -> dict[Operation, int]:
        """Only the last lane of a chain stores its result, and lanes share out the arms of a switch."""
        copies = super().copies(lanes)
        for switch, counters in self._switches.items():
            parted = prod(count for loop, count in lanes.items() if counters_of(loop)[0] in counters)
            copies[switch] = max(copies[switch] // parted, 1)
        for store in self._stores if self._chained(lanes) else ():
            used = {value for index in store.indices for value in index.values()}
            spared = prod(n for loop, n in self._chained(lanes).items() if counters_of(loop)[0] not in used)
            copies[store.op] = max(copies[store.op] // spared, 1)
        return copies

    @cached_property
    def _switches(self) -> dict[Operation, set[SSAValue]]:
        """Those that counters alone steer, as where an array is in registers."""
        found = (op for op in self.loops[0].walk() if isinstance(op, scf.IndexSwitchOp))
        steering = {op: set(linear(op.arg).values()) for op in found}
        return {op: values for op, values in steering.items() if all(map(is_counter, values))}

    @cached_property
    def _stores(self) -> list[Access]:
        return [access for access in accesses_in(self.loops[0]) if access.writes]

    def fixes_weights(self, lanes: Lanes) -> bool:
        return any(each.is_fixed(lanes) for each in self._weightings)

    def mark(self) -> None:
        for loop in self._chained(self.lanes):
            marks.mark(loop, marks.CHAINED, 1)
        super().mark()


def _level(recurrence: Recurrence) -> int:
    """Of the loop that carries it."""
    return next((at for at, step in enumerate(recurrence.gap) if step), 0)
