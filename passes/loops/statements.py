"""A loop nest as independent statements, which may run in any order that keeps their dependences.

A statement is a run of ops between loops. A value that one hands to another goes through a temporary
memory with a word for each iteration, so that only true dependences are left.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from math import prod
from typing import Any

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...ir.dialects import affine, channel
from ..analysis.dependence import agreeing
from ..analysis.effects import is_pure
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra, isl, relation, sample
from ..analysis.queries import (
    Access,
    Counted,
    access_of,
    accesses_in,
    body_of,
    constraints_of,
    counters_of,
    holds_loop,
    inits_of,
    yielded,
)
from ..analysis.reduction import kind_of
from ..analysis.tracing import bounds_of, range_of
from ..rewriting.bundles import bundles
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from .forecast import in_order

Row = tuple[int, ...]  # a loop, as multiples of a statement's counters

_MAX_REPEATED = 16  # the longest chain of ops that a statement computes again rather than loads


def is_static(root: Operation) -> bool:
    """Whether all that decides which loops run, and how often, is affine, and no channel fixes the order."""
    polyhedra = Polyhedra(root)

    def static(op: Operation) -> bool:
        if isinstance(op, affine.IfOp):
            return not op.results and polyhedra.knows(*(c.form for c in constraints_of(op)))
        bounds = bounds_of(counters_of(op)[0]) if isinstance(op, Counted) else None
        return bounds is not None and bounds.step.constant == 1 and polyhedra.knows(*bounds.forms())

    return all(static(op) for op in root.walk() if holds_loop(op)) and not channel.transfers_in(root)


def _runs(block: Block) -> Iterator[list[Operation]]:
    for holds, ops in groupby(body_of(block), holds_loop):
        if not holds:
            yield list(ops)
            continue
        for op in list(ops):
            yield from (run for region in op.regions for inner in region.blocks for run in _runs(inner))


@dataclass(frozen=True)
class Temporary:
    memory: SSAValue
    counters: tuple[SSAValue, ...]

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        return [range_of(counter) for counter in self.counters]

    @property
    def indices(self) -> list[Linear]:
        return [
            Linear.of(counter) - low for counter, (low, _) in zip(self.counters, self.ranges, strict=True)
        ]

    def words(self, outer: Sequence[object]) -> int:
        """Its size once the loops of `outer` stay around all its uses."""
        kept = next(
            (at for at, pair in enumerate(zip(self.counters, outer, strict=False)) if pair[0] is not pair[1]),
            None,
        )
        return prod(high - low + 1 for low, high in self.ranges[len(outer) if kept is None else kept :])


class Demotion:
    """Moves the values that cross between a nest's statements into temporaries."""

    def __init__(self, root: Counted, top: InsertPoint) -> None:
        self.temporaries: dict[SSAValue, Temporary] = {}
        self._root, self._top, self._polyhedra = root, top, Polyhedra(root)
        for loop in [op for op in root.walk() if isinstance(op, Counted) and op.results]:
            self._carried(loop)
        self._homes: dict[SSAValue, Temporary] = {}
        runs = list(_runs(root.body.block))
        self._runs = {op: at for at, run in enumerate(runs) for op in run}
        self._repeatable = self._find_repeatable()
        # From the last, so that an op is copied before its own operands are replaced.
        for at, run in reversed(list(enumerate(runs))):
            copies: dict[SSAValue, SSAValue] = {}
            for op in [inner for each in run for inner in each.walk()]:
                op.operands = [
                    self._local(value, at, Emitter.before(run[0]), copies) for value in op.operands
                ]

    def _find_repeatable(self) -> set[Operation]:
        """The ops that give the same result wherever in their iteration they run."""
        written = {access.memory for access in accesses_in(self._root) if access.writes}
        depths: dict[Operation | Block, int] = {}
        for op in self._runs:
            access, sources = access_of(op), [v.owner for v in op.operands if v.owner in self._runs]
            if is_pure(op) or (access and access.memory not in written):
                depths[op] = 1 + max((depths.get(source, _MAX_REPEATED) for source in sources), default=0)
        return {op for op in self._runs if depths.get(op, _MAX_REPEATED) < _MAX_REPEATED}

    def _temporary(self, value: SSAValue, at: Operation) -> Temporary:
        counters = () if at is self._root else tuple(self._polyhedra.counters(at))
        memory = Emitter(self._top, at).allocate(value.type, [1] * len(counters))
        memory.name_hint = value.name_hint
        self.temporaries[memory] = Temporary(memory, counters)
        return self.temporaries[memory]

    def _carried(self, loop: Counted) -> None:
        block = loop.body.block
        assert block.last_op is not None
        for at, result in enumerate(loop.results):
            if shared := self._handed_through(inits_of(loop)[at], result):
                home = self.temporaries[shared.memory]
                replace(shared.op)
            else:
                home = self._temporary(block.args[at + 1], loop)
                Emitter.before(loop).store(inits_of(loop)[at], home.memory, home.indices)
            start = Emitter(InsertPoint.at_start(block), loop)
            substitute(block.args[at + 1], start.load(home.memory, home.indices))
            Emitter.before(block.last_op).standing_for(loop).store(
                yielded(block)[at], home.memory, home.indices
            )
            substitute(result, Emitter(InsertPoint.after(loop), loop).load(home.memory, home.indices))
        bundles(loop)[0].remove(range(len(loop.results)))

    def _handed_through(self, init: SSAValue, result: SSAValue) -> Access | None:
        """The store of `result`, if the loop only takes an outer loop's carried value and gives it back."""
        source, user = init.owner, result.get_user_of_unique_use()
        load, store = (access_of(op) if isinstance(op, Operation) else None for op in (source, user))
        if not (load and store and store.writes and init.has_one_use() and load.memory in self.temporaries):
            return None
        return store if load.memory is store.memory and load.op.parent is store.op.parent else None

    def _local(
        self, value: SSAValue, run: int, builder: Emitter, copies: dict[SSAValue, SSAValue]
    ) -> SSAValue:
        """`value`, or what stands for it in `run`: computed again if that is possible, and else loaded."""
        op = value.owner
        if not isinstance(op, Operation) or self._runs.get(op, run) == run or value in copies:
            return copies.get(value, value)
        if op in self._repeatable:
            operands = {operand: self._local(operand, run, builder, copies) for operand in op.operands}
            copies |= zip(
                op.results, builder.standing_for(op).insert(op.clone(operands)).results, strict=True
            )
            return copies[value]
        if value not in self._homes:
            home = self._homes[value] = self._temporary(value, op)
            Emitter(InsertPoint.after(op), op).store(value, home.memory, home.indices)
        copies[value] = builder.load(self._homes[value].memory, self._homes[value].indices)
        return copies[value]


@dataclass(frozen=True, eq=False)
class Statement:
    position: int  # in the source
    ops: tuple[Operation, ...]
    counters: tuple[SSAValue, ...]
    domain: Any
    parts: tuple[Statement, ...] = ()  # the statements that it stands for, if several

    @cached_property
    def accesses(self) -> list[Access]:
        return accesses_in(*self.ops)

    @cached_property
    def work(self) -> int:
        """About how many times it runs."""
        if self.parts:
            return sum(part.work for part in self.parts)
        typical = sample(self.domain)
        return prod(typical.trips) if typical else 0

    @cached_property
    def free(self) -> tuple[int, ...]:
        """Its loops, but for those whose counters follow from the others', as a tile's counter does."""
        kept = list(range(len(self.counters)))
        used = {value for op in self.ops for inner in op.walk() for value in inner.operands}
        for at in [at for at, counter in enumerate(self.counters[:-1]) if counter not in used]:
            others = self.domain.identity()
            for dropped in sorted({at, *set(range(len(self.counters))).difference(kept)}, reverse=True):
                others = others.project_out(isl.dim_type.out, dropped, 1)
            if others.is_injective():
                kept.remove(at)
        return tuple(kept)

    def gathers(self, memory: SSAValue) -> bool:
        """Whether all it does to `memory` is a step of a reduction."""
        match [access for access in self.accesses if access.memory is memory]:
            case [load, Access(stored=SSAValue() as stored) as store] if not load.writes:
                step = load.op.results[0].get_user_of_unique_use()
                return load.indices == store.indices and step is stored.owner and bool(step and kind_of(step))
        return False


def timing(statement: Statement, times: Sequence[Row | int], length: int = 0) -> Any:
    """The statement's instances to their times, padded to `length`."""
    parts = [*(_text(time, "i") for time in times), *["0"] * (length - len(times))]
    return relation(f"{{ {tuple_of(statement, 'i')} -> [{', '.join(parts)}] }}")


def _text(time: Row | int, letter: str) -> str:
    return (
        str(time) if isinstance(time, int) else " + ".join(f"{by}*{letter}{at}" for at, by in enumerate(time))
    )


def tuple_of(statement: Statement, letter: str) -> str:
    return f"[{', '.join(f'{letter}{at}' for at in range(len(statement.counters)))}]"


@dataclass(frozen=True)
class Dependence:
    """Instances of `first` that must run before instances of `second`."""

    first: Statement
    second: Statement
    pairs: Any
    gathering: bool  # lanes may ignore it


def statements_of(root: Counted, polyhedra: Polyhedra) -> list[Statement]:
    return [
        Statement(at, tuple(run), tuple(polyhedra.counters(run[0])), polyhedra.domain(run[0]))
        for at, run in enumerate(_runs(root.body.block))
    ]


def dependences_of(statements: Sequence[Statement], polyhedra: Polyhedra) -> list[Dependence]:
    written = {access.memory for statement in statements for access in statement.accesses if access.writes}
    touched: dict[SSAValue, dict[tuple[Statement, bool], list[Any]]] = {}
    for statement in statements:
        for access in [access for access in statement.accesses if access.memory in written]:
            maps = touched.setdefault(access.memory, {}).setdefault((statement, access.writes), [])
            maps.append(polyhedra.touch(access, statement.counters).map)
    found = []
    for memory, groups in touched.items():
        unions = {key: reduce(isl.Map.union, maps).coalesce() for key, maps in groups.items()}
        for (first, writes), source in unions.items():
            for (second, _), target in [item for item in unions.items() if writes or item[0][1]]:
                meeting = source.apply_range(target.reverse())
                shared = sum(a is b for a, b in zip(first.counters, second.counters, strict=False))
                pairs = in_order(meeting, shared)
                if first.position < second.position:
                    pairs = pairs.union(agreeing(meeting, shared))
                if not pairs.is_empty():
                    found.append(
                        Dependence(first, second, pairs.coalesce(), first is second and first.gathers(memory))
                    )
    return found
