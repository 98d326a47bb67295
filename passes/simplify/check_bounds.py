"""Refusing accesses that are certainly out of bounds."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...ir.errors import TepalError
from ..analysis.polyhedra import Polyhedra, extent
from ..analysis.views import Access, accesses_in, always_in_bounds, shape_of
from ..rewriting.emit import functions_in


@dataclass(frozen=True)
class CheckBounds(ModulePass):
    """An error for an access that runs, and is out of bounds, whatever the arguments are."""

    name = "check-bounds"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_in(op):
            polyhedra = Polyhedra(function)
            for access in accesses_in(function):
                if not always_in_bounds(access):
                    _check(access, polyhedra)


def _check(access: Access, polyhedra: Polyhedra) -> None:
    touch = polyhedra.touch(access)
    if not touch.exact or (elements := touch.map.range()).is_empty():
        return
    for dimension, size in enumerate(shape_of(access.memory)):
        for end in extent(elements, dimension):
            if size >= 0 and end is not None and end not in range(size):
                raise TepalError(
                    f"out of bounds: index {end} in dimension {dimension} of {access.memory.type}", access.op
                )
