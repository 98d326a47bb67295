"""Freeing a port of an array, by copying the word, row or column of it that a loop keeps reading."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf, prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...hardware.cost import DRAIN, CostModel
from ...ir.dialects import affine
from ..analysis.parting import listed_interval
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import Access, accesses_in, ancestors, by_memory, counters_of, dimensions_of
from ..analysis.tracing import is_counter
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..simplify.promote_scalars import MAX_WORDS, promote
from .forecast import bank_loads, depth
from .ordering import chains
from .slices import LastRow, Slice

_SHARE = 8  # a buffer of more than MAX_WORDS is at most this part of its array
_MAX_COST = 0.7  # of the cycle that is saved


class BufferReads(CostedPass, NormalFormPass):
    """Where an array has too few ports, what a loop reads again and again is read from a copy.

                                              copy %a[%k, *] to %row
    affine.for %i ... {                       affine.for %i ... {
      affine.for %j ... {               ->      affine.for %j ... {
        %a[%i, %j] -= %a[%k, %j]                  %a[%i, %j] -= %row[%j], and %row[%j] too if %i == %k
    """

    name = "buffer-reads"

    def run(self, function: FuncOp) -> None:
        for loops in list(chains(function)):
            # The iterations of a parallel loop would race for one buffer.
            if not any(isinstance(op, affine.ParallelOp) for op in (loops[-1], *ancestors(loops[-1]))):
                promote(*(each.build(function) for each in _worthwhile(loops, self.model)))


class _PortDemand:
    """What a nest asks of one array's ports.

    Reads around the innermost loop can share ports with those inside it. So can writes, but not with reads.
    """

    def __init__(self, loops: Sequence[Operation], accesses: Sequence[Access], model: CostModel) -> None:
        self._loops, self._memory, self._model = loops, accesses[0].memory, model
        inner = [access for access in accesses if loops[-1].is_ancestor(access.op)]
        parts = (inner, [access for access in accesses if not loops[-1].is_ancestor(access.op)])
        self._reads = [[access for access in part if not access.writes] for part in parts]
        self._writes = max(self._uses(access for access in part if access.writes) for part in parts)
        self.interval = self._model.ports.interval(max(map(self._uses, self._reads)), self._writes)
        if self.interval > 1 and len(inner) == len(accesses):
            self.interval = int(min(self.interval, listed_interval(inner, {}, model.ports)))

    def _uses(self, accesses: Iterable[Access]) -> int:
        return bank_loads(accesses, {})[self._memory]

    def relief(self, interval: int) -> list[Slice] | None:
        """The cheapest slices that leave ports enough for `interval`."""
        chosen: list[Slice] = []
        if self.interval <= interval:
            return chosen
        readable = min(interval * self._model.ports.total - self._writes, interval * self._model.ports.reads)
        if self._model.ports.interval(0, self._writes) > interval:
            return None
        for part, reads in enumerate(self._reads):
            if (surplus := self._uses(reads) - readable) > 0:
                if len(self._slices[part]) < surplus:
                    return None
                chosen += self._slices[part][:surplus]
        return chosen

    @cached_property
    def _slices(self) -> list[list[Slice]]:
        """For each part of the reads, cheapest first."""
        found = (filter(None, map(self._cheapest, _lone_streams(reads))) for reads in self._reads)
        return [sorted(each, key=_cost) for each in found]

    @cached_property
    def _trips(self) -> tuple[int, ...]:
        return typical_trips(self._loops)

    def _cheapest(self, loads: Sequence[Access]) -> Slice | None:
        trips, found = self._trips, []
        counters = {value for index in loads[0].indices for value in index.values()}
        largest = max(MAX_WORDS, prod(dimensions_of(self._memory)) // _SHARE)
        for level, loop in enumerate(self._loops):
            if not all(loop.is_ancestor(load.op) for load in loads):
                break
            rolls = LastRow.suits(loop, self._loops[-1], loads)
            option = (LastRow if rolls else Slice)(loop, [load.op for load in loads])
            inside = list(zip(self._loops, trips, strict=True))[level + 1 if rolls else level :]
            # A word that changes would be a recurrence in every iteration, and not only when it does change.
            if prod(option.shape) <= largest and (option.moving or not option.stores()):
                ranges = prod(count for each, count in inside if counters & set(counters_of(each)))
                copied = min(prod(option.shape), ranges if all(map(is_counter, counters)) else inf)
                # The copying is a pipeline of its own, and the loops around it run in sequence.
                cycles = copied + (2 * DRAIN + depth([self._loops[-1]], self._model) if option.moving else 0)
                found.append(replace(option, cost=cycles / max(prod(trips[level:]), 1)))
        return min(found, key=_cost, default=None)


def _lone_streams(loads: Iterable[Access]) -> list[list[Access]]:
    """The loads of each word that has no neighbour among them. Banks serve those that do."""
    streams: dict[object, list[Access]] = {}
    for load in loads:
        streams.setdefault(tuple(index.varying for index in load.indices), []).append(load)
    return [own for own in streams.values() if len({load.indices for load in own}) == 1]


def _worthwhile(loops: Sequence[Operation], model: CostModel) -> list[Slice]:
    """Slices that save cycles of each iteration, and cost much less."""
    demands = [_PortDemand(loops, accesses, model) for accesses in by_memory(accesses_in(loops[0])).values()]
    now = max((demand.interval for demand in demands), default=1)
    for interval in range(1, now):
        reliefs = [demand.relief(interval) for demand in demands]
        chosen = [each for relief in reliefs for each in relief or ()]
        if None not in reliefs and sum(map(_cost, chosen)) < _MAX_COST * (now - interval):
            return chosen
    return []


def _cost(found: Slice) -> float:
    return found.cost
