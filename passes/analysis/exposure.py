"""The words of a local memory that may be read before they are written: its upward-exposed reads.

Each block is summed up by the words that it may read first and those that it must write, from the inside out,
as in array privatisation (Tu and Padua, LCPC 1993). Both are conditions on an element's indices.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from ...ir.dialects import memref
from ..rewriting.bundles import Branch
from .linear import Linear
from .polyhedra import extent, isl
from .presburger import NEVER, IslTerms, all_of, any_of, budget, for_all, for_some, number, parameter
from .queries import access_of, ancestors, counters_of
from .tracing import NotAffine, bounds_of, is_counter

Box = tuple[range, ...]

_EFFORT = 300_000  # isl operations for a memory, after which all of it counts as exposed
_EFFORT_PER_USE = 5_000
_LOOP_CYCLES = 4  # what a further box costs, in words


def exposed_boxes(memory: SSAValue, sizes: Sequence[Linear]) -> list[Box]:
    """Boxes that hold every exposed word of the allocation `memory`, which has those `sizes`."""
    block = memory.owner.parent
    assert isinstance(block, Block)
    try:
        with budget(_EFFORT + _EFFORT_PER_USE * memory.uses.get_length()):
            exposure = _Exposure(memory, sizes)
            return _boxes(exposure.elements(exposure.block(block.ops).exposed))
    except (isl.Error, NotAffine):
        return [tuple(range(size.span().high) for size in sizes)]


@dataclass(frozen=True)
class _Summary:
    exposed: Any = NEVER  # may be read before it is written here
    written: Any = NEVER  # is certainly written


class _Exposure:
    def __init__(self, memory: SSAValue, sizes: Sequence[Linear]) -> None:
        self._memory, self._terms = memory, IslTerms()
        self._names = [f"e{at}" for at in range(len(sizes))]
        self._indices = list(map(parameter, self._names))
        self._whole = all_of(
            index.ge_set(number(0)) & index.lt_set(self._terms.form(size))
            for index, size in zip(self._indices, sizes, strict=True)
        )
        self._users = {use.operation for use in memory.uses if not isinstance(use.operation, memref.DimOp)}
        self._holders = {parent for user in self._users for parent in ancestors(user)}

    def elements(self, condition: Any) -> Any:
        """The set of the elements for which `condition` can hold."""
        others = [name for name in condition.get_var_names(isl.dim_type.param) if name not in self._names]
        names = ", ".join(self._names)
        spread = isl.Map(f"[{names}] -> {{ [] -> [{names}] }}")
        return (condition & self._terms.ranges(others)).apply(spread).project_out_all_params()

    def block(self, ops: Iterable[Operation]) -> _Summary:
        exposed = written = NEVER
        stored: set[tuple[Linear, ...]] = set()
        for op in ops:
            if op not in self._users and op not in self._holders:
                continue
            if access := access_of(op):
                if access.indices in stored:
                    continue
                stored |= {access.indices} if access.writes else set()
            own = self._op(op)
            if own.exposed is not NEVER:
                exposed = (exposed | (own.exposed - written)).coalesce()
            if own.written is not NEVER:
                written = (written | own.written).coalesce()
            if op.regions and self._whole.is_subset(written):
                break
        return _Summary(exposed, written)

    def _op(self, op: Operation) -> _Summary:
        if access := access_of(op):
            pairs = zip(self._indices, access.indices, strict=True)
            word = all_of(index.eq_set(self._terms.form(form)) for index, form in pairs)
            return _Summary(written=word) if access.writes else _Summary(word & self._whole)
        if isinstance(op, memref.CopyOp) and op.operands[1] is self._memory is not op.operands[0]:
            return _Summary(written=self._whole)
        if op in self._users:  # It is returned, or goes on under another name.
            return _Summary(self._whole)
        return self._branch(op) if isinstance(op, Branch) else self._loop(op)

    def _branch(self, op: Branch) -> _Summary:
        arms = [(taken, self.block(block.ops if block else ())) for taken, block in self._terms.arms(op)]
        always = all_of(arm.written for _, arm in arms)
        return _Summary(
            any_of(taken & arm.exposed for taken, arm in arms),
            any_of([always, *(taken & (arm.written - always) for taken, arm in arms)]),
        )

    def _loop(self, loop: Operation) -> _Summary:
        terms, counters = self._terms, [counter for counter in counters_of(loop) if is_counter(counter)]
        body = self.block(op for region in loop.regions for op in region.ops)
        names = list(map(terms.name, counters))

        def unknown(condition: Any) -> list[str]:
            return [name for name in terms.varying(condition, loop) if name not in names]

        exposed = for_some(body.exposed & terms.ranges(unknown(body.exposed)), *unknown(body.exposed))
        regular = counters and all(bounds_of(counter).step.constant for counter in counters)
        written = for_all(body.written, *unknown(body.written)) if regular else NEVER
        for counter, name in zip(counters[::-1], names[::-1], strict=True):
            runs, at, later = terms.iterates(counter), parameter(name), parameter("later")
            earlier = for_some(for_some(written & runs & at.lt_set(later), name) & at.eq_set(later), "later")
            exposed, written = for_some((exposed & runs) - earlier, name), for_some(written & runs, name)
        return _Summary(exposed, written)


def _boxes(elements: Any) -> list[Box]:
    """One for each piece of the set, such as the sides of a border, unless one around all is quicker."""

    def hull(points: Any) -> Box:
        ends = (extent(points, at) for at in range(points.dim(isl.dim_type.set)))
        return tuple(range(low or 0, (high or 0) + 1) for low, high in ends)

    def cycles(boxes: list[Box]) -> int:
        return sum(_LOOP_CYCLES + prod(each.stop - each.start for each in box) for box in boxes)

    if elements.is_empty():
        return []
    pieces = map(isl.Set.from_basic_set, elements.coalesce().get_basic_sets())
    return min([hull(elements)], [*dict.fromkeys(hull(p) for p in pieces if not p.is_empty())], key=cycles)
