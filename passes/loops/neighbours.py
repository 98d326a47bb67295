"""Handing later iterations what this one stores, in a shift register rather than through memory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.dialects import affine, memref, scf
from ...ir.types import element_type
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra, isl
from ..analysis.queries import (
    Access,
    Counted,
    Loop,
    accesses_in,
    ancestors,
    are_apart,
    by_memory,
    defined_in,
    is_innermost,
    terminator,
)
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting import edits
from ..rewriting.base import CostedPass
from ..rewriting.copying import poison
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import MAX_WORDS, promote
from .accumulators import cell_before, is_safe_before

_NEAR = 4  # iterations; a store from no further back would have to be forwarded


class CarryNeighbours(CostedPass, NormalFormPass):
    """In an innermost loop with no lanes, a load of what an earlier iteration stored becomes a carried value.

    affine.for %i = 1 to 8 {                          %first = affine.load %a[0]
      %left = affine.load %a[%i - 1]                  affine.for %i = 1 to 8 iter_args(%left = %first) {
      %new = arith.maxsi %left, %x            ->        %new = arith.maxsi %left, %x
      affine.store %new, %a[%i]                         affine.store %new, %a[%i]
    }                                                   affine.yield %new

    A long shift register is only built where it spares banks, or the whole array.
    """

    name = "carry-neighbours"

    def run(self, function: FuncOp) -> None:
        for loop in [loop for loop in function.walk() if isinstance(loop, Counted)]:
            if marks.number(loop, marks.FACTOR) in (None, 1) and is_innermost(loop):
                lines = [_to_cells(loop, memory, self.model) for memory in by_memory(accesses_in(loop))]
                promote(*(cell for line in lines for cell in line))


def _to_cells(loop: Counted, memory: SSAValue, model: CostModel) -> list[SSAValue]:
    """Moves those loads of `memory` to a line of cells, if there are any."""
    accesses = by_memory(accesses_in(loop))[memory]  # only now: an index may be a load that has just moved
    stores = [access for access in accesses if access.writes]
    if (stored := _one_word(loop, loop, stores)) is None:
        return []
    backs = {_back(loop, stored, distance): distance for distance in range(MAX_WORDS + 1)}
    after = accesses[accesses.index(stores[-1]) :]
    loads = {a: backs[a.indices] for a in accesses if not a.writes and a.indices in backs}
    loads = {load: distance for load, distance in loads.items() if distance or load in after}
    inherited = _inherited(loop, loads, stores)
    always = _always_runs(loop.body.block, {store.op for store in stores})
    # Words that are loaded before each run of an inner loop would crowd the ports.
    farthest = 1 if any(isinstance(op, Loop) for op in ancestors(loop)) else MAX_WORDS
    for load in list(inherited):
        alike = [other for other in loads if other.indices == load.indices]
        first = replace(load, indices=at_start(loop, load.indices))
        if not always or loads[load] > farthest or not is_safe_before(loop, first, alike):
            inherited.remove(load)
            del loads[load]
    is_whole = isinstance(memory.owner, memref.Allocation) and len([*memory.uses]) == len(loads) + len(stores)
    if not (is_whole or len({load.indices for load in loads}) >= model.ports.total):
        loads = {load: distance for load, distance in loads.items() if distance <= _NEAR}
    if not any(loads.values()) and not (loads and is_whole):
        return []
    known = max((distance for load, distance in loads.items() if load in inherited), default=0)
    return _line(loop, stores, loads, known)


def _line(loop: Counted, stores: Sequence[Access], loads: dict[Access, int], known: int) -> list[SSAValue]:
    """Cell `d` has what was stored `d` iterations ago. Those up to `known` start with the memory's words."""
    word, cells = stores[0], list[SSAValue]()
    before, element = Emitter.before(loop).standing_for(word.op), element_type(word.memory.type)
    start, end = Emitter.at_start(loop.body.block, word.op), Emitter.before(terminator(loop.body.block))
    for distance in range(max(loads.values()) + 1):
        if 0 < distance <= known:
            first = replace(word, indices=at_start(loop, _back(loop, word.indices, distance)))
            cells.append(cell_before(loop, first, "left"))
        else:
            cells.append(before.allocate(element))
            cells[-1].name_hint = word.memory.name_hint and f"{word.memory.name_hint}_left"
            (before if distance else start).store(poison(before, [element])[0], cells[-1], ())
    for store in stores:
        Emitter.before(store.op).store(store.op.operands[0], cells[0], ())
    for load, distance in loads.items():
        edits.replace(load.op, [Emitter.before(load.op).load(cells[distance], ())])
    for older, newer in pairwise(reversed(cells)):
        end.store(end.load(newer, ()), older, ())
    return cells


def _inherited(loop: Counted, loads: Collection[Access], stores: Sequence[Access]) -> set[Access]:
    """The loads that may read a word which this run of the loop does not write."""
    polyhedra = Polyhedra(loop)
    certain = [touch.map.range() for store in stores if loads and (touch := polyhedra.touch(store)).exact]
    if not certain:
        return set(loads)
    written = reduce(isl.Set.union, certain)
    return {load for load in loads if not polyhedra.touch(load).map.range().is_subset(written)}


def _back(loop: Counted, indices: Sequence[Linear], distance: int) -> tuple[Linear, ...]:
    """What `indices` were so many iterations earlier."""
    counter = loop.body.block.args[0]
    earlier = Linear.of(counter) - bounds_of(counter).step * distance
    return tuple(index.given({counter: earlier}) for index in indices)


def _one_word(loop: Counted, innermost: Counted, stores: Sequence[Access]) -> tuple[Linear, ...] | None:
    """The indices of all `stores`, if they are the same, and another word in each iteration of `loop`."""
    counters = (loop.body.block.args[0], innermost.body.block.args[0])
    bounds = bounds_of(counters[0])
    if len({store.indices for store in stores}) != 1 or len(bounds.lowers) != 1 or not bounds.step.constant:
        return None
    indices = stores[0].indices
    if any(v not in counters and defined_in(v, loop) for index in indices for v in index.values()):
        return None
    return indices if are_apart(indices, _back(loop, indices, 1)) else None


def handed_on(loop: Counted, innermost: Counted, accesses: Sequence[Access]) -> list[Access]:
    """Of the accesses to one memory in `loop`, the loads of what its iteration before stored.

    Each iteration of `innermost`, which is `loop` or its only inner loop, must store to just one word.
    """
    stores = [access for access in accesses if access.writes]
    indices = _one_word(loop, innermost, stores)
    if indices is None or not _always_runs(innermost.body.block, {store.op for store in stores}):
        return []
    return [access for access in accesses if access.indices == _back(loop, indices, 1)]


def at_start(loop: Counted, indices: Sequence[Linear]) -> tuple[Linear, ...]:
    counter = loop.body.block.args[0]
    return tuple(index.given({counter: bounds_of(counter).lowers[0]}) for index in indices)


def _always_runs(block: Block | None, ops: set[Operation]) -> bool:
    """Whether each way through `block` meets one of `ops`."""
    return block is not None and any(
        op in ops
        or (
            isinstance(op, scf.IfOp | affine.IfOp)
            and all(_always_runs(r.first_block, ops) for r in op.regions)
        )
        for op in block.ops
    )
