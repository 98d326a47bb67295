"""The arrays that a nest only looks things up in. Copies of those give it more ports."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.ir import Operation, OpResult, SSAValue

from ...hardware.components import closure
from ...ir import marks
from ...ir.types import bit_width, element_type
from .evaluation import table_of
from .polyhedra import typical_trips
from .queries import Access, accesses_in, by_memory, defined_in, dimensions_of, settings_of
from .tracing import is_counter

_MAX_BITS = 1 << 17  # of an array that is copied
_REUSE = 16  # iterations of a nest for each word that is copied as it starts, at least


def lookup_tables(loops: Sequence[Operation]) -> set[SSAValue]:
    """Of a chain of loops: its constant tables, and the arrays that it often reads where its data says."""
    found: set[SSAValue] = set()
    for memory, accesses in by_memory(accesses_in(loops[0])).items():
        words = prod(dimensions_of(memory))
        if words * bit_width(element_type(memory.type)) > _MAX_BITS or any(a.writes for a in accesses):
            continue
        if marks.BANK_FACTORS in settings_of(memory):
            continue
        by_data = all(_follows_data(access, loops[0]) for access in accesses)
        if table_of(memory) or (by_data and words * _REUSE <= prod(typical_trips(loops))):
            found.add(memory)
    return found


def _follows_data(access: Access, root: Operation) -> bool:
    def sources(value: SSAValue) -> Sequence[SSAValue]:
        return value.op.operands if isinstance(value, OpResult) and defined_in(value, root) else ()

    reached = closure((value for index in access.indices for value in index.values()), sources)
    inside = (value for value in reached if defined_in(value, root) and not is_counter(value))
    return any(not isinstance(value, OpResult) or accesses_in(value.op) for value in inside)
