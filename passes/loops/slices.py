"""Copies of the part of an array that a loop reads, which its stores keep up to date."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...ir import marks
from ...ir.types import element_type
from ..analysis.dependence import meetings
from ..analysis.linear import Bounds, Linear
from ..analysis.polyhedra import Polyhedra
from ..analysis.queries import (
    Access,
    Constraint,
    Counted,
    accesses_in,
    ancestors,
    by_memory,
    defined_in,
    dimensions_of,
)
from ..analysis.tracing import bounds_of, is_counter
from ..rewriting import edits
from ..rewriting.copying import tightest, when
from ..rewriting.emit import Emitter
from .neighbours import at_start, handed_on


@dataclass(frozen=True)
class Slice:
    """The part of an array that the loads `ops`, all with the same indices, read while `loop` runs."""

    loop: Operation
    ops: Sequence[Operation]
    cost: float = 0  # in cycles, for each iteration of the innermost loop

    NAME = "slice"

    @property
    def loads(self) -> list[Access]:
        """Read afresh, since an index may be a load that another slice has replaced."""
        return accesses_in(*self.ops)

    @property
    def indices(self) -> Sequence[Linear]:
        """What is copied as the loop starts."""
        return self.loads[0].indices

    @cached_property
    def moving(self) -> list[int]:
        """The dimensions whose index changes meanwhile."""
        return [at for at, index in enumerate(self.indices) if not self._is_fixed(index)]

    @property
    def shape(self) -> list[int]:
        return [dimensions_of(self.loads[0].memory)[at] for at in self.moving]

    def stores(self) -> list[Access]:
        """Those that may change it."""
        touch, memory = Polyhedra(self.loop).touch, self.loads[0].memory
        reads = [touch(load, ()) for load in self.loads]
        stores = (access for access in accesses_in(self.loop) if access.writes and access.memory is memory)
        return [store for store in stores if not all(meetings(touch(store, ()), r).is_empty() for r in reads)]

    def build(self, function: FuncOp) -> SSAValue:
        memory = self.loads[0].memory
        home = InsertPoint.at_start(function.body.block) if self.moving else InsertPoint.before(self.loop)
        buffer = Emitter(home, self.loads[0].op).allocate(element_type(memory.type), self.shape)
        buffer.name_hint = f"{memory.name_hint or 'memory'}_{self.NAME if self.moving else 'word'}"
        for store in self.stores():
            self._write_through(store, buffer)
        fixed = [
            (index, size)
            for index, size in zip(self.indices, dimensions_of(memory), strict=True)
            if self._is_fixed(index)
        ]
        inside = [Constraint(form) for index, size in fixed for form in (index, -index + (size - 1))]
        before = Emitter(InsertPoint.before(self.loop), self.loads[0].op)
        when(before, inside, [], lambda inner: self._fill(inner, buffer, []), None)
        for load in self.loads:
            edits.replace(load.op, [self._reader(load).load(buffer, self._within(load.indices))])
        return buffer

    def _reader(self, load: Access) -> Emitter:
        return Emitter.before(load.op)

    def _is_fixed(self, form: Linear) -> bool:
        return not any(defined_in(value, self.loop) for value in form.values())

    def _within(self, indices: Sequence[Linear]) -> list[Linear]:
        return [indices[at] for at in self.moving]

    def _hits(self, store: Access) -> list[Constraint]:
        pairs = zip(store.indices, self.indices, strict=True)
        return [Constraint(own - read, equality=True) for own, read in pairs if self._is_fixed(read)]

    def _write_through(self, store: Access, buffer: SSAValue) -> None:
        hits, value, indices = self._hits(store), store.op.operands[0], self._within(store.indices)
        when(
            Emitter.before(store.op), hits, [], lambda inner: inner.store(value, buffer, indices) or (), None
        )

    def _fill(self, builder: Emitter, buffer: SSAValue, places: Sequence[Linear]) -> Sequence[SSAValue]:
        """A loop for each moving dimension after those that have their `places`."""
        if len(places) == len(self.moving):
            given = dict(zip(self.moving, places, strict=True))
            indices = [given.get(at, index) for at, index in enumerate(self.indices)]
            builder.store(builder.load(self.loads[0].memory, indices), buffer, places)
            return ()
        copying = builder.loop(self._reach(self._within(self.indices)[len(places)], self.shape[len(places)]))
        copying.attributes |= marks.settings_of(self.loop)
        copying.attributes.pop(marks.PIPELINE, None)
        (counter,), inner = copying.body.block.args, builder.inside(copying.body.block)
        counter.name_hint = "copy"
        inner.finish(self._fill(inner, buffer, [*places, Linear.of(counter)]))
        return ()

    def _reach(self, index: Linear, size: int) -> Bounds:
        """The values of an index, and perhaps more, within its dimension."""
        low, high = index.span()
        lowers, uppers = [Linear(max(low, 0))], [Linear(min(high + 1, size))]
        for counter in filter(is_counter, index.values()):
            if self._is_fixed(rest := index - Linear.of(counter)):
                lowers += (form + rest for form in bounds_of(counter).lowers if self._is_fixed(form))
                uppers += (form + rest for form in bounds_of(counter).uppers if self._is_fixed(form))
        return Bounds(tightest(lowers, -1), tightest(uppers, 1), Linear(1))


class LastRow(Slice):
    """The row that the loop's iteration before stored, in the one loop inside it: a line buffer."""

    NAME = "line"

    @property
    def indices(self) -> Sequence[Linear]:
        assert isinstance(self.loop, Counted)
        return at_start(self.loop, self.loads[0].indices)

    def _hits(self, store: Access) -> list[Constraint]:
        return []

    def _reader(self, load: Access) -> Emitter:
        """Before the next row's word replaces it."""
        inner = next(op for op in ancestors(load.op) if isinstance(op, Counted))
        return Emitter.at_start(inner.body.block, load.op)

    @staticmethod
    def suits(loop: Operation, inner: Operation, loads: Sequence[Access]) -> bool:
        if not (isinstance(loop, Counted) and isinstance(inner, Counted) and inner.parent_op() is loop):
            return False
        accesses, column = by_memory(accesses_in(loop))[loads[0].memory], inner.body.block.args[0]
        along = [index - Linear.of(column) for index in loads[0].indices if column in index.values()]
        invariant = not any(
            defined_in(v, loop) for f in (*along, *bounds_of(column).forms()) for v in f.values()
        )
        inside = all(inner.is_ancestor(access.op) for access in accesses if access.writes or access in loads)
        return bool(along) and invariant and inside and loads[0] in handed_on(loop, inner, accesses)
