"""Bringing loops, accesses and conditions into the form that the analyses understand best."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ..analysis.effects import is_speculatable
from ..analysis.queries import Loop, access_of, accesses_in, always_in_bounds, ancestors
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import FunctionPass
from ..rewriting.copying import Copier
from ..rewriting.emit import Emitter
from .canonical import simplify


class RaiseToAffine(FunctionPass):
    """Loops, conditions and accesses become `affine` ones where they can, and loops count by one.

    scf.for %i = %c0 to %c64 step %c2 {               affine.for %i = 0 to 32 {
      %j = arith.addi %i, %c1                   ->      affine.load %a[%i * 2 + 1]
      memref.load %a[%j]                              }
    }
    """

    name = "raise-to-affine"

    def run(self, function: FuncOp) -> None:
        if len(function.body.blocks) == 1:
            old, copier = list(function.body.ops), Copier(unit_steps=True)
            for op in old:
                copier.copy(op, Emitter.before(old[0]))
            for op in reversed(old):
                Rewriter.erase_op(op)
        simplify(function)


class HoistInvariants(NormalFormPass):
    """Arithmetic moves out of the loops in which it does not change.

    So does a load, out of a whole nest, of a word that the nest does not write.
    """

    name = "hoist-invariants"

    def run(self, function: FuncOp) -> None:
        for nest in [each for each in function.body.ops if each.regions]:
            written = {access.memory for access in accesses_in(nest) if access.writes}
            for inner in list(nest.walk())[1:]:
                if is_speculatable(inner):
                    place = _outermost_free_loop(inner, nest)
                else:
                    place = nest if _is_fixed_load(inner, nest, written) else None
                if place is not None:
                    Emitter.before(place).move(inner)


def _defined_outside(op: Operation, loop: Operation) -> bool:
    return not any(loop.is_ancestor(value.owner) for value in op.operands)


def _is_fixed_load(op: Operation, nest: Operation, written: set[SSAValue]) -> bool:
    access = access_of(op)
    if access is None or access.memory in written:
        return False
    return _defined_outside(op, nest) and always_in_bounds(access)


def _outermost_free_loop(op: Operation, nest: Operation) -> Operation | None:
    place = None
    for parent in ancestors(op):
        if not _defined_outside(op, parent):
            break
        place = parent if isinstance(parent, Loop) else place
        if parent is nest:
            break
    return place
