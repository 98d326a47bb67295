"""Refusing accesses that are certainly out of bounds."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp

from ...ir.errors import TepalError
from ..analysis.polyhedra import Polyhedra, extent
from ..analysis.queries import Access, accesses_in, always_in_bounds, dimensions_of
from ..rewriting.base import FunctionPass


class CheckBounds(FunctionPass):
    """An error for an access that runs, and is out of bounds, whatever the arguments are."""

    name = "check-bounds"

    def run(self, function: FuncOp) -> None:
        polyhedra = Polyhedra(function)
        for access in accesses_in(function):
            if not always_in_bounds(access):
                _check(access, polyhedra)


def _check(access: Access, polyhedra: Polyhedra) -> None:
    touch = polyhedra.touch(access)
    if not touch.exact or (elements := touch.map.range()).is_empty():
        return
    for dimension, size in enumerate(dimensions_of(access.memory)):
        for end in extent(elements, dimension):
            if size >= 0 and end is not None and end not in range(size):
                raise TepalError(
                    f"out of bounds: index {end} in dimension {dimension} of {access.memory.type}", access.op
                )
