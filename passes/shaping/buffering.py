"""Freeing a port of an array, by copying the word, row or column of it that a loop keeps reading."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf, prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ...ir.types import element_type
from .. import emit
from ..analysis.banks import PORTS
from ..analysis.dependence import meetings
from ..analysis.linear import Bounds, Linear, bounds_of, is_counter
from ..analysis.polyhedra import Polyhedra, typical_trips
from ..analysis.views import Access, Constraint, accesses_in, by_memory, counters_of, defined_in, shape_of
from ..build import Builder
from ..copying import tightest, when
from ..normalise.check import normal_function
from ..promote_scalars import MAX_WORDS, promote
from .ordering import chains
from .pace import port_uses

_SHARE = 8  # a buffer of more than MAX_WORDS is at most this part of its array
_MAX_COST = 0.7  # of the cycle that is saved
_DRAINS = 30  # cycles that it costs to run a loop, and its copying, apart from the loops around them


@dataclass(frozen=True)
class BufferReads(ModulePass):
    """Where an array has too few ports, what a loop reads again and again is read from a copy.

                                              copy %a[%k, *] to %row
    affine.for %i ... {                       affine.for %i ... {
      affine.for %j ... {               ->      affine.for %j ... {
        %a[%i, %j] -= %a[%k, %j]                  %a[%i, %j] -= %row[%j], and %row[%j] too if %i == %k
    """

    name = "buffer-reads"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = normal_function(op, self)
        for loops in list(chains(function)):
            promote(*(each.build(function) for each in _worthwhile(loops)))


@dataclass(frozen=True)
class _Slice:
    """The part of an array that the loads `ops`, all with the same indices, read while `loop` runs."""

    loop: Operation
    ops: Sequence[Operation]
    cost: float = 0  # in cycles, for each iteration of the innermost loop

    @cached_property
    def loads(self) -> list[Access]:
        return accesses_in(*self.ops)

    @cached_property
    def moving(self) -> list[int]:
        """The dimensions whose index changes meanwhile."""
        return [at for at, index in enumerate(self.loads[0].indices) if not self._is_fixed(index)]

    @property
    def shape(self) -> list[int]:
        return [shape_of(self.loads[0].memory)[at] for at in self.moving]

    @property
    def stores(self) -> list[Access]:
        """Those that may change it."""
        touch, memory = Polyhedra(self.loop).touch, self.loads[0].memory
        reads = [touch(load, ()) for load in self.loads]
        stores = (access for access in accesses_in(self.loop) if access.writes and access.memory is memory)
        return [store for store in stores if not all(meetings(touch(store, ()), r).is_empty() for r in reads)]

    def build(self, function: FuncOp) -> SSAValue:
        memory = self.loads[0].memory
        home = InsertPoint.at_start(function.body.block) if self.moving else InsertPoint.before(self.loop)
        buffer = emit.Emitter(home, self.loads[0].op).allocate(element_type(memory.type), self.shape)
        buffer.name_hint = f"{memory.name_hint or 'memory'}_{'slice' if self.moving else 'word'}"
        for store in self.stores:
            self._write_through(store, buffer)
        fixed = [
            (index, size)
            for index, size in zip(self.loads[0].indices, shape_of(memory), strict=True)
            if self._is_fixed(index)
        ]
        inside = [Constraint(form) for index, size in fixed for form in (index, -index + (size - 1))]
        before = Builder(InsertPoint.before(self.loop), self.loads[0].op)
        when(before, inside, [], lambda inner: self._fill(inner, buffer, []), None)
        for load in self.loads:
            emit.replace(load.op, [Builder.before(load.op).load(buffer, self._within(load.indices))])
        return buffer

    def _is_fixed(self, form: Linear) -> bool:
        return not any(defined_in(value, self.loop) for value in form.values())

    def _within(self, indices: Sequence[Linear]) -> list[Linear]:
        return [indices[at] for at in self.moving]

    def _write_through(self, store: Access, buffer: SSAValue) -> None:
        pairs = zip(store.indices, self.loads[0].indices, strict=True)
        hits = [Constraint(own - read, equality=True) for own, read in pairs if self._is_fixed(read)]
        value, indices = store.op.operands[0], self._within(store.indices)
        when(
            Builder.before(store.op), hits, [], lambda inner: inner.store(value, buffer, indices) or (), None
        )

    def _fill(self, builder: Builder, buffer: SSAValue, places: Sequence[Linear]) -> Sequence[SSAValue]:
        """A loop for each moving dimension after those that have their `places`."""
        load = self.loads[0]
        if len(places) == len(self.moving):
            given = dict(zip(self.moving, places, strict=True))
            indices = [given.get(at, index) for at, index in enumerate(load.indices)]
            builder.store(builder.load(load.memory, indices), buffer, places)
            return ()
        copying = builder.loop(self._reach(self._within(load.indices)[len(places)], self.shape[len(places)]))
        copying.attributes |= {key: value for key, value in self.loop.attributes.items() if "." in key}
        (counter,), inner = copying.body.block.args, builder.inside(copying.body.block)
        counter.name_hint = "copy"
        inner.finish(self._fill(inner, buffer, [*places, Linear.of(counter)]))
        return ()

    def _reach(self, index: Linear, size: int) -> Bounds:
        """The values of an index, and perhaps more, within its dimension."""
        low, high = index.interval()
        lowers, uppers = [Linear(max(low, 0))], [Linear(min(high + 1, size))]
        for counter in filter(is_counter, index.values()):
            if self._is_fixed(rest := index - Linear.of(counter)):
                lowers += (form + rest for form in bounds_of(counter).lowers if self._is_fixed(form))
                uppers += (form + rest for form in bounds_of(counter).uppers if self._is_fixed(form))
        return Bounds(tightest(lowers, -1), tightest(uppers, 1), Linear(1))


class _Demand:
    """What a nest asks of one array's ports.

    Reads around the innermost loop can take turns with those inside it. So can writes, but not with reads.
    """

    def __init__(self, loops: Sequence[Operation], accesses: Sequence[Access]) -> None:
        self._loops, self._memory = loops, accesses[0].memory
        inner = [access for access in accesses if loops[-1].is_ancestor(access.op)]
        parts = (inner, [access for access in accesses if access not in inner])
        self._reads = [[access for access in part if not access.writes] for part in parts]
        self._writes = max(self._uses(access for access in part if access.writes) for part in parts)
        self.interval = ceil((max(map(self._uses, self._reads)) + self._writes) / PORTS)

    def _uses(self, accesses: Iterable[Access]) -> int:
        return port_uses(accesses, {})[self._memory]

    def relief(self, interval: int) -> list[_Slice] | None:
        """The cheapest slices that leave ports enough for `interval`."""
        chosen: list[_Slice] = []
        for reads in self._reads:
            if (surplus := self._uses(reads) + self._writes - interval * PORTS) > 0:
                found = sorted(filter(None, map(self._cheapest, _lone_streams(reads))), key=_cost)
                if len(found) < surplus:
                    return None
                chosen += found[:surplus]
        return chosen

    def _cheapest(self, loads: Sequence[Access]) -> _Slice | None:
        trips, found = typical_trips(self._loops), []
        counters = {value for index in loads[0].indices for value in index.values()}
        largest = max(MAX_WORDS, prod(shape_of(self._memory)) // _SHARE)
        for level, loop in enumerate(self._loops):
            if not all(loop.is_ancestor(load.op) for load in loads):
                break
            option, inside = (
                _Slice(loop, [load.op for load in loads]),
                list(zip(self._loops, trips, strict=True))[level:],
            )
            # A word that changes would be a recurrence in every iteration, and not only when it does change.
            if prod(option.shape) <= largest and (option.moving or not option.stores):
                ranges = prod(count for each, count in inside if counters & set(counters_of(each)))
                copied = min(prod(option.shape), ranges if all(map(is_counter, counters)) else inf)
                cycles = copied + _DRAINS * bool(option.moving)
                found.append(replace(option, cost=cycles / max(prod(trips[level:]), 1)))
        return min(found, key=_cost, default=None)


def _lone_streams(loads: Iterable[Access]) -> list[list[Access]]:
    """The loads of each word that has no neighbour among them. Banks serve those that do."""
    streams: dict[object, list[Access]] = {}
    for load in loads:
        streams.setdefault(tuple(index.varying for index in load.indices), []).append(load)
    return [own for own in streams.values() if len({load.indices for load in own}) == 1]


def _worthwhile(loops: Sequence[Operation]) -> list[_Slice]:
    """Slices that save cycles of each iteration, and cost much less."""
    demands = [_Demand(loops, accesses) for accesses in by_memory(accesses_in(loops[0])).values()]
    now = max((demand.interval for demand in demands), default=1)
    for interval in range(1, now):
        reliefs = [demand.relief(interval) for demand in demands]
        chosen = [each for relief in reliefs for each in relief or ()]
        if None not in reliefs and sum(map(_cost, chosen)) < _MAX_COST * (now - interval):
            return chosen
    return []


def _cost(found: _Slice) -> float:
    return found.cost
