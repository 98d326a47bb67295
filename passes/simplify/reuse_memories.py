"""Local arrays that are never in use together share a memory."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import memref
from ...ir.types import bit_width, element_type
from ..analysis.linear import Linear
from ..analysis.queries import Access, access_of, ancestors, dimensions_of
from ..rewriting.base import KernelPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

_LEAST_BITS = 1 << 13  # of a bank; below, the multiplexers at its ports would cost more than it does


@dataclass
class _Local:
    memory: SSAValue
    banks: dict[Hashable, SSAValue]  # by which words each holds; none if it is in one piece
    first: int  # among the ops of the function, those that use it first and last
    last: int

    @property
    def op(self) -> Operation:
        return cast(Operation, self.memory.owner)

    @property
    def layout(self) -> Hashable:
        """What two arrays must have in common. Those in one piece may differ in shape."""
        is_free = not self.banks and marks.settings_of(self.op).keys() == {marks.CLEARED}
        kind = element_type(self.memory.type) if is_free else self.memory.type
        return kind, frozenset(self.banks), frozenset(self.op.attributes.items())


class ReuseMemories(KernelPass):
    """A local array takes the block RAM of one that is of no further use, if their banks are alike.

    It runs after banking, so that no array gets worse banks for it.
    """

    name = "reuse-memories"

    def run(self, function: FuncOp) -> None:
        positions = {op: at for at, op in enumerate(function.body.ops)}
        found = (_local(op, positions) for op in positions if isinstance(op, memref.AllocOp))
        kept: dict[Hashable, list[_Local]] = {}
        for array in sorted(filter(None, found), key=lambda each: each.first):
            alike = kept.setdefault(array.layout, [])
            if free := [each for each in alike if each.last < array.first]:
                _merge(min(free, key=lambda each: abs(_words(each.memory) - _words(array.memory))), array)
            else:
                alike.append(array)


def _words(memory: SSAValue) -> int:
    return prod(dimensions_of(memory))


def _local(op: memref.AllocOp, positions: dict[Operation, int]) -> _Local | None:
    """None unless it is large, only loaded and stored, and written before it is read."""
    views = [use.operation for use in op.memref.uses if isinstance(use.operation, memref.SubviewOp)]
    banks: dict[Hashable, SSAValue] = {frozenset(view.properties.items()): view.result for view in views}
    users = [
        use.operation for x in (op.memref, *banks.values()) for use in x.uses if use.operation not in views
    ]
    bits = _words(op.memref) * bit_width(element_type(op.memref.type)) // max(len(banks), 1)
    is_free = (
        marks.CLEARED in op.attributes and marks.STORAGE not in op.attributes and len(banks) == len(views)
    )
    if not (is_free and bits >= _LEAST_BITS and users and all(map(access_of, users))):
        return None
    times = [next(positions[x] for x in (user, *ancestors(user)) if x in positions) for user in users]
    return _Local(op.memref, banks, min(times), max(times))


def _merge(kept: _Local, array: _Local) -> None:
    names = [each.memory.name_hint or "a local array" for each in (array, kept)]
    marks.remark(array.op, f"{names[0]} reuses the memory of {names[1]}")
    if kept.memory.type != array.memory.type:
        words = max(_words(each.memory) for each in (kept, array))
        kept.memory, array.memory = (_flattened(each, words) for each in (kept, array))
    for key, bank in array.banks.items():
        replace(cast(Operation, bank.owner), [kept.banks[key]])
    replace(array.op, [kept.memory])
    kept.last = array.last


def _flattened(array: _Local, words: int) -> SSAValue:
    old, shape = array.op, dimensions_of(array.memory)
    flat = Emitter.before(old).allocate(element_type(array.memory.type), [words])
    cast(Operation, flat.owner).attributes |= old.attributes
    for op in [use.operation for use in array.memory.uses]:
        access, position = cast(Access, access_of(op)), Linear()
        for index, size in zip(access.indices, shape, strict=True):
            position = position * size + index
        replace(op, Emitter.before(op).access(flat, [position], access.stored))
    replace(old, [flat])
    return flat
