"""Recognising memories that a loop only gathers terms in, at words that its data chooses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith, scf
from ...ir.types import bit_width, element_type, is_integer
from .linear import Linear
from .polyhedra import Polyhedra
from .queries import Access, Loop, accesses_in, ancestors, body_of, by_memory, defined_in, dimensions_of
from .reduction import kind_of

_MODULAR = ("addi", "muli", "andi", "ori", "xori")  # the same in any width that holds the word
_EXTENSIONS = arith.ExtSIOp | arith.ExtUIOp | arith.IndexCastOp | arith.IndexCastUIOp
_TRUNCATIONS = arith.TruncIOp | arith.IndexCastOp | arith.IndexCastUIOp
_EXTREMES = {"sg": ("maxs", "mins"), "sl": ("mins", "maxs"), "ug": ("maxu", "minu"), "ul": ("minu", "maxu")}


@dataclass(frozen=True)
class Scatter:
    """All that `scope` does to `memory` are steps of one kind of reduction, as in a histogram."""

    memory: SSAValue
    kind: str
    scope: Operation  # the outermost loop of which that holds
    fixed: tuple[Linear | None, ...]  # for each dimension, the index that it has throughout, if it has one

    @property
    def shape(self) -> list[int]:
        """Of the part that can change."""
        return [size for size, at in zip(dimensions_of(self.memory), self.fixed, strict=True) if at is None]


def scatters_of(loop: Operation) -> list[Scatter]:
    found, polyhedra = list[Scatter](), Polyhedra(loop)
    for memory, accesses in by_memory(accesses_in(loop)).items():
        is_plain = is_integer(element_type(memory.type)) and min(dimensions_of(memory), default=0) > 0
        if (
            not is_plain
            or defined_in(memory, loop)
            or all(polyhedra.knows(*access.indices) for access in accesses)
        ):
            continue
        if (kind := _gathering(accesses)) is None:
            continue
        scope = loop
        for outer in (op for op in ancestors(loop) if isinstance(op, Loop)):
            more = by_memory(accesses_in(outer))[memory]
            if defined_in(memory, outer) or _gathering(more) != kind:
                break
            scope, accesses = outer, more
        columns = zip(*(access.indices for access in accesses), strict=True)
        found.append(Scatter(memory, kind, scope, tuple(_fixed(column, scope) for column in columns)))
    return found


def _fixed(indices: Sequence[Linear], scope: Operation) -> Linear | None:
    moves = len(set(indices)) > 1 or any(defined_in(value, scope) for value in indices[0].values())
    return None if moves else indices[0]


def _gathering(accesses: Sequence[Access]) -> str | None:
    """Their kind of reduction, if the accesses are loads that each go with the store after them."""
    kinds = {_update(load, store) for load, store in zip(accesses[::2], accesses[1::2], strict=False)}
    return kinds.pop() if len(kinds) == 1 and len(accesses) % 2 == 0 else None


def _update(load: Access, store: Access) -> str | None:
    if load.writes or store.stored is None or load.indices != store.indices:
        return None
    old, new = load.op.results[0], store.stored
    user = old.get_user_of_unique_use()
    if isinstance(user, arith.CmpiOp):
        return _guarded_extreme(user, load, store)
    is_wide = False
    if isinstance(user, _EXTENSIONS) and isinstance(new.owner, _TRUNCATIONS) and new.has_one_use():
        is_wide = bit_width(user.results[0].type) >= bit_width(old.type)
        old, new = (user.results[0], new.owner.operands[0]) if is_wide else (old, new)
    kinds: set[str | None] = set()
    while old is not new:
        use = old.get_unique_use()
        if (
            use is None
            or not kind_of(step := use.operation)
            or (isinstance(step, arith.SubiOp) and use.index)
        ):
            return None
        kinds.add(kind_of(step))
        old = step.results[0]
    if len(kinds) != 1 or not new.has_one_use() or _loop_of(load) is not _loop_of(store):
        return None
    return kind if (kind := kinds.pop()) in _MODULAR or not is_wide else None


def _loop_of(access: Access) -> Operation:
    return next(op for op in ancestors(access.op) if isinstance(op, Loop))


def _guarded_extreme(test: arith.CmpiOp, load: Access, store: Access) -> str | None:
    """`if new > word: word = new` is a maximum."""
    branch, kinds = test.result.get_user_of_unique_use(), _EXTREMES.get(test.mnemonic[:2])
    if not (kinds and isinstance(branch, scf.IfOp) and store.stored in test.operands):
        return None
    inside = [op for region in branch.regions for block in region.blocks for op in body_of(block)]
    is_alone = inside == [store.op] and store.op.parent is branch.true_region.block and not branch.results
    return kinds[test.rhs is store.stored] if is_alone and branch.parent is load.op.parent else None
