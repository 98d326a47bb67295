"""Keeping a small array in registers while a nest runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import cast

from xdsl.ir import Operation, SSAValue

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.dialects import affine, memref, scf
from ...ir.spans import Span
from ...ir.types import element_type
from ..analysis.evaluation import table_of
from ..analysis.linear import Linear
from ..analysis.queries import (
    Access,
    Constraint,
    Loop,
    access_of,
    accesses_in,
    ancestors,
    by_memory,
    dimensions_of,
    possible,
    settings_of,
)
from ..rewriting.copying import poison, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import MAX_WORDS, promote
from .forecast import port_interval

_TINY = 8  # words
MAX_ENTRIES = 256  # of a constant table that becomes logic


def is_small(memory: SSAValue) -> bool:
    """Whether the compiler may put it in registers: its author has asked for no RAM and no banks."""
    asked = settings_of(memory).keys() & {marks.STORAGE, marks.BANK_FACTORS}
    return 0 < prod(dimensions_of(memory)) <= MAX_WORDS and not asked and table_of(memory) is None


def is_read_beyond(memory: SSAValue, ops: Sequence[Operation]) -> bool:
    """Whether anything but `ops` can see what they leave in `memory`."""
    if not isinstance(memory.owner, memref.Allocation):
        return True
    users = (use.operation for use in memory.uses)
    outside = (user for user in users if not any(op.is_ancestor(user) for op in ops))
    return not all(isinstance(user, affine.StoreOp | memref.StoreOp) for user in outside)


def crowded(nest: Operation, model: CostModel) -> list[SSAValue]:
    """The small arrays whose subscripts are all constants, or of which an iteration wants too many words."""
    found: list[SSAValue] = []
    for memory, accesses in by_memory(accesses_in(nest)).items():
        if not is_small(memory) or not can_hold(accesses):
            continue
        bodies: dict[Operation, list[Access]] = {}
        for access in accesses:
            bodies.setdefault(next(op for op in ancestors(access.op) if isinstance(op, Loop)), []).append(
                access
            )
        if all(map(_is_fixed, accesses)) or any(_lacks_ports(own, model) for own in bodies.values()):
            found.append(memory)
    return found


def chased(nest: Operation) -> list[SSAValue]:
    """The tiny arrays that a `while` loop looks things up in. Each trip would wait for a RAM's answer."""

    def is_chased(access: Access) -> bool:
        loop = next((op for op in ancestors(access.op) if isinstance(op, Loop)), None)
        return isinstance(loop, scf.WhileOp) and not access.writes and not _is_fixed(access)

    return [
        memory
        for memory, accesses in by_memory(accesses_in(nest)).items()
        if is_small(memory) and prod(dimensions_of(memory)) <= _TINY and can_hold(accesses)
        if any(map(is_chased, accesses)) and not any(access.writes for access in accesses)
    ]


def can_hold(accesses: Iterable[Access]) -> bool:
    """A parallel loop carries no values."""
    around = (op for access in accesses if access.writes for op in ancestors(access.op))
    return not any(isinstance(op, affine.ParallelOp) for op in around)


def _is_fixed(access: Access) -> bool:
    return not any(index.terms for index in access.indices)


def _lacks_ports(accesses: Sequence[Access], model: CostModel) -> bool:
    """To part fixed words, banks would have to be as small as registers."""
    fixed = {(access.indices, access.writes) for access in accesses if _is_fixed(access)}
    return len(fixed) > model.ports.total or port_interval(accesses, {}, model.ports) > 1


def hold(ops: Sequence[Operation], memories: Iterable[SSAValue], unread: Collection[SSAValue]) -> None:
    """The words of `memories` are loaded before `ops` and stored after them, but for the `unread`.

    Between, they are values. A subscript that is not constant becomes a multiplexer, or each word's enable.
    """
    groups, every = by_memory(accesses_in(*ops)), list[SSAValue]()
    for memory in memories:
        first = groups[memory][0].op
        origin = memory.owner if isinstance(memory.owner, memref.Allocation) else first
        marks.remark(
            origin, f"{memory.name_hint or 'this array'} is in {'logic' if table_of(memory) else 'registers'}"
        )
        before, after = (
            Emitter.before(ops[0]).standing_for(first),
            Emitter.after(ops[-1]).standing_for(first),
        )
        places = [[*map(Linear, place)] for place in product(*map(range, dimensions_of(memory)))]
        cells = [before.allocate(element_type(memory.type)) for _ in places]
        for at, (cell, place) in enumerate(zip(cells, places, strict=True)):
            cell.name_hint = f"{memory.name_hint or 'word'}{at}"
            before.store(before.load(memory, place), cell, ())
        written: set[int] = set()
        # An index may be a load that has just moved, so each access is read afresh.
        for op in [access.op for access in groups[memory]]:
            written.update(_redirect(cast(Access, access_of(op)), cells))
        for at in sorted(written) if memory not in unread else ():
            after.store(after.load(cells[at], ()), memory, places[at])
        every += cells
    promote(*every)


def _redirect(access: Access, cells: Sequence[SSAValue]) -> list[int]:
    """Gives the positions of the cells that it may write."""
    emitter, flat, types = Emitter.before(access.op), Linear(), access.op.result_types
    for index, size in zip(access.indices, dimensions_of(access.memory), strict=True):
        flat = flat * size + index
    if not Span(0, len(cells) - 1).holds(flat.span()):  # As of any address, only the low bits are built.
        flat %= 1 << (len(cells) - 1).bit_length()
    cases = possible(flat, range(len(cells)))

    def touch(at: int, inner: Emitter) -> Sequence[SSAValue]:
        return inner.access(cells[at], (), access.stored)

    if access.writes:
        for at in cases:
            when(emitter, [Constraint(flat - at, equality=True)], (), partial(touch, at))
        replace(access.op)
        return cases
    if len(cases) > 1:
        fills = [partial(poison, types=types), *(partial(touch, at) for at in cases)]
        replace(access.op, emitter.fill(emitter.switch(flat, cases, types), fills))
    else:
        replace(access.op, touch(cases[0], emitter) if cases else poison(emitter, types))
    return []
