"""Giving an array that several nests write a new name after each, so that every array has one writer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import takewhile

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith, memref, scf
from ...ir.types import element_type
from ..analysis.dependence import agreeing, meetings
from ..analysis.exposure import Box, exposed_boxes
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra, extent, isl
from ..analysis.queries import Access, accesses_in, ancestors, body_of, dimensions_of, yielded
from ..loops.forecast import in_order
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import when
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import MAX_WORDS
from .arrays import allocation_of, among, like, sizes_of, words_in

_MAX_PIECES = 16  # of an array that is put together; each is a channel and an input of a multiplexer
_MAX_PAIRS = 1024  # of a store and a load, that are compared in one nest


@dataclass(frozen=True)
class RenameArrays(NormalFormPass):
    """A nest that overwrites an array gets a new one. Where nests write parts of one, another joins them.

    affine.for %i = 0 to 66 { %p[%i] = 0 }              affine.for %i = 0 to 64 { %part[%i + 1] = ... }
    affine.for %i = 0 to 64 { %p[%i + 1] = ... }   ->   affine.for %i = 0 to 66 {
                                                          %p[%i] = %part[%i] if 1 <= %i < 65, else 0
                                                        }

    All the writers of an array must be in one task, so this lets them run at once.
    """

    name = "rename-arrays"

    def run(self, function: FuncOp) -> None:
        returned = yielded(function.body.block)
        pending: list[SSAValue] = [op.memref for op in function.body.ops if isinstance(op, memref.Allocation)]
        for memory in pending:  # which grows
            if memory not in returned and (newer := _Versions(memory, function).split()):
                pending.append(newer)
        simplify(function)


@dataclass(frozen=True)
class _Step:
    """An op of the function's own block, with its accesses to one array."""

    op: Operation
    loads: Sequence[Access]
    stores: Sequence[Access]


class _Versions:
    def __init__(self, memory: SSAValue, function: FuncOp) -> None:
        self._memory, self._polyhedra = memory, Polyhedra(function)
        users = {[use.operation, *ancestors(use.operation)][-3] for use in memory.uses}
        self._steps: list[_Step] = []
        for op in filter(users.__contains__, body_of(function.body.block)):
            own = [access for access in accesses_in(op) if access.memory is memory]
            self._steps.append(_Step(op, [a for a in own if not a.writes], [a for a in own if a.writes]))

    def split(self) -> SSAValue | None:
        """The array that takes over from the first writer at which one can."""
        for at, step in list(enumerate(self._steps))[1:]:
            if step.stores and (newer := self._overwritten(at) or self._joined(at)):
                return newer
        return None

    def _new(self) -> SSAValue:
        return like(self._memory, Emitter.after(allocation_of(self._memory)))

    def _from(self, at: int) -> list[Access]:
        return [access for step in self._steps[at:] for access in (*step.loads, *step.stores)]

    def _overwritten(self, at: int) -> SSAValue | None:
        """If nothing needs the old words afterwards, and none of the step's loads needs some of both."""
        step, new = self._steps[at], self._new()
        moved = [*step.stores, *self._fed(step), *self._from(at + 1)]
        _move(moved, new)
        if not exposed_boxes(new, sizes_of(new)):
            return new
        _move(moved, self._memory)
        allocation_of(new).detach()
        return None

    def _fed(self, step: _Step) -> list[Access]:
        """Its loads that may read what it has stored itself."""
        if len(step.loads) * len(step.stores) > _MAX_PAIRS or any(
            isinstance(op, scf.WhileOp) for op in step.op.walk()
        ):
            return list(step.loads)
        place = {op: at for at, op in enumerate(step.op.walk())}

        def feeds(store: Access, load: Access) -> bool:
            counters = map(self._polyhedra.counters, (store.op, load.op))
            shared = sum(a is b for a, b in zip(*counters, strict=False))
            pairs = meetings(self._polyhedra.touch(store), self._polyhedra.touch(load))
            at_once = place[store.op] < place[load.op] and not agreeing(pairs, shared).is_empty()
            return at_once or not in_order(pairs, shared).is_empty()

        return [load for load in step.loads if any(feeds(store, load) for store in step.stores)]

    def _box(self, step: _Step) -> Box | None:
        """What it writes, if that is all of a box."""
        touches = [*map(self._polyhedra.touch, step.stores)]
        if not touches or not all(touch.exact for touch in touches):
            return None
        written = reduce(isl.Set.union, (touch.map.range() for touch in touches))
        ends = [extent(written, at) for at in range(len(dimensions_of(self._memory)))]
        if any(None in pair for pair in ends):
            return None
        box = tuple(range(low or 0, (high or 0) + 1) for low, high in ends)
        names = [f"e{at}" for at in range(len(box))]
        limits = " and ".join(f"{r.start} <= {e} < {r.stop}" for e, r in zip(names, box, strict=True))
        return box if isl.Set(f"{{ [{', '.join(names)}] : {limits} }}").is_subset(written) else None

    def _joined(self, at: int) -> SSAValue | None:
        """The step and the plain writers next to it each get an array, and a new nest chooses among those."""
        steps = self._steps
        if words_in(self._memory) <= MAX_WORDS or not self._box(steps[at]) or self._fed(steps[at]):
            return None

        def is_plain(step: _Step) -> bool:
            return not step.loads and bool(self._box(step))

        first = 0 if all(map(is_plain, steps[: at + 1])) else at
        end = at + 1 + len([*takewhile(is_plain, steps[at + 1 :])])
        if end - first > _MAX_PIECES:
            return None
        pieces: list[tuple[Box, SSAValue]] = []
        if first:
            pieces.append((tuple(map(range, dimensions_of(self._memory))), self._memory))
        for step in steps[first:end]:
            box, values = self._box(step) or (), {store.stored for store in step.stores}
            _move(step.stores, part := self._new())
            value = values.pop()
            is_filled = not values and value is not None and isinstance(value.owner, arith.ConstantOp)
            pieces.append((box, value if value is not None and is_filled else part))
        _move(self._from(end), new := self._new())
        with Emitter.after(steps[end - 1].op).nest(sizes_of(new)) as (body, indices):
            word = body.blank(element_type(new.type))
            for box, source in pieces:
                inside = [test for pair in zip(indices, box, strict=True) for test in among(*pair)]
                taken = partial(_word, source, indices)
                (word,) = when(body, inside, [word.type], taken, lambda _, word=word: [word])
            body.store(word, new, indices)
        return new


def _word(source: SSAValue, indices: Sequence[Linear], emitter: Emitter) -> list[SSAValue]:
    return [source if isinstance(source.owner, arith.ConstantOp) else emitter.load(source, indices)]


def _move(accesses: Sequence[Access], memory: SSAValue) -> None:
    for access in accesses:
        access.op.operands[int(access.writes)] = memory
