"""Straightening two loops whose bounds no affine form describes, as those of a butterfly network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from ...hardware.components import closure
from ...ir import marks
from ...ir.constants import integer_of
from ...ir.dialects import affine, arith, scf
from ...ir.semantics.columns import are_powers
from ...ir.types import INDEX
from ..analysis.effects import is_speculatable
from ..analysis.enumeration import MAX_ROWS, Enumeration
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import access_of, accesses_in, body_of, defined_in, yielded
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter


class CoalesceLoops(NormalFormPass):
    """Groups whose size changes, but whose iterations in all do not, become one loop that lanes can share.

    scf.for %k = 0 to %groups {                   affine.for %n = 0 to 512 {
      scf.for %j = %k * 2 * %half           ->      %k = arith.divui %n, %half
                to %k * 2 * %half + %half {         %j = %k * 2 * %half + arith.remui %n, %half

    That takes a size that is always a power of two. With any other, the inner loop only counts from 0, so
    that its end does not wait for the outer counter.
    """

    name = "coalesce-loops"

    def run(self, function: FuncOp) -> None:
        enumeration = Enumeration()
        found = (_groups(op, enumeration) for op in function.walk() if isinstance(op, scf.ForOp))
        outers: set[Operation] = set()
        for groups in list(filter(None, found))[::-1]:
            if groups.inner not in outers:
                outers.add(groups.outer)
                if isinstance(size := groups.size.owner, Operation) and groups.outer.is_ancestor(size):
                    Emitter.before(groups.outer).move(size)
                (_coalesce if groups.total else _count_from_zero)(groups)


@dataclass(frozen=True)
class _Groups:
    outer: scf.ForOp
    inner: scf.ForOp
    size: SSAValue  # the inner loop's trips, which do not change while the outer one runs
    total: int | None  # the trips of both, if they can be one loop


def _groups(inner: scf.ForOp, enumeration: Enumeration) -> _Groups | None:
    if not isinstance(outer := inner.parent_op(), scf.ForOp) or integer_of(inner.step) != 1:
        return None
    lower, upper = (enumeration.seen(bound, inner) for bound in (inner.lb, inner.ub))
    if lower is None or upper is None or len(np.unique(trips := upper - lower)) < 2:
        return None

    def sources(value: SSAValue) -> Sequence[SSAValue]:
        return value.op.operands if isinstance(value, OpResult) and defined_in(value, outer) else ()

    def is_size(value: SSAValue) -> bool:
        op = value.owner
        can_leave = isinstance(op, affine.ApplyOp) and not any(defined_in(v, outer) for v in op.operands)
        is_fixed = value.type == INDEX and (can_leave or not defined_in(value, outer))
        seen = enumeration.seen(value, inner) if is_fixed else None
        return seen is not None and np.array_equal(seen, trips)

    if (size := next(filter(is_size, closure([inner.ub], sources)), None)) is None:
        return None
    total = _total(outer, inner, size, enumeration) if _can_join(outer, inner) else None
    return _Groups(outer, inner, size, total) if total or defined_in(inner.lb, outer) else None


def _total(outer: scf.ForOp, inner: scf.ForOp, size: SSAValue, enumeration: Enumeration) -> int | None:
    sizes, lower, upper, step = (enumeration.seen(v, inner) for v in (size, outer.lb, outer.ub, outer.step))
    if sizes is None or lower is None or upper is None or step is None or not are_powers(sizes):
        return None
    # A run with no iterations has no row, and would get them all.
    runs = enumeration.of(outer)
    if not runs.listed or len(np.unique(runs.parents)) < enumeration.around(outer).reach(outer)[0].sum():
        return None
    counts = -((lower - upper) // step)
    total, *others = {a * b for a, b in zip(sizes.tolist(), counts.tolist(), strict=True)}
    return total if not others and total <= MAX_ROWS else None


def _can_join(outer: scf.ForOp, inner: scf.ForOp) -> bool:
    """Whether all that stands around the inner loop can be done again in each of its iterations."""
    written = {access.memory for access in accesses_in(outer) if access.writes}
    around = (op for op in body_of(outer.body.block) if op is not inner and not is_speculatable(op))
    rereads = all((access := access_of(op)) and access.memory not in written for op in around)
    return rereads and not marks.settings_of(outer) and not inner.results and None not in _steps(outer)


def _steps(loop: scf.ForOp) -> list[int | None]:
    """The constant that each iteration adds to each carried value."""
    pairs = zip(loop.body.block.args[1:], (value.owner for value in yielded(loop.body.block)), strict=True)
    return [
        integer_of(add.rhs) if isinstance(add, arith.AddiOp) and add.lhs is carried else None
        for carried, add in pairs
    ]


def _coalesce(groups: _Groups) -> None:
    outer, inner, copier = groups.outer, groups.inner, Copier()
    emitter, total = Emitter.before(outer), groups.total or 0

    def carried(emitter: Emitter, trips: SSAValue) -> list[SSAValue]:
        counts = (emitter.resize(trips, init.type, is_signed=True) for init in outer.iter_args)
        moves = (
            emitter.op(arith.MuliOp, n, step or 0) for n, step in zip(counts, _steps(outer), strict=True)
        )
        return [
            emitter.op(arith.AddiOp, init, move) for init, move in zip(outer.iter_args, moves, strict=True)
        ]

    loop = emitter.standing_for(inner).loop(Bounds.counting(total))
    adopt(loop, inner)
    body, (counter,) = emitter.inside(loop.body.block), loop.body.block.args
    group, place = (body.op(kind, counter, groups.size) for kind in (arith.DivUIOp, arith.RemUIOp))
    start = body.op(arith.AddiOp, outer.lb, body.op(arith.MuliOp, group, outer.step))
    copier.bind(outer.body.block.args, [start, *carried(body, group)])
    for op in body_of(outer.body.block):
        if op is not inner:
            copier.copy(op, body)
            continue
        copier.bind(inner.body.block.args, [body.op(arith.AddiOp, copier.value(inner.lb, body), place)])
        copier.filling(inner.body.block)(body)
    body.finish()
    replace(outer, carried(emitter, emitter.op(arith.DivUIOp, emitter.value(Linear(total)), groups.size)))


def _count_from_zero(groups: _Groups) -> None:
    loop = groups.inner
    start, counter = loop.lb, loop.body.block.args[0]
    loop.operands[0], loop.operands[1] = Emitter.before(loop).value(Linear()), groups.size
    moved = Emitter.at_start(loop.body.block, loop).op(arith.AddiOp, start, counter)
    counter.replace_uses_with_if(moved, lambda use: use.operation is not moved.owner)
