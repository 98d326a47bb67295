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
from ...ir.semantics.columns import Column, are_powers
from ...ir.types import INDEX
from ..analysis.effects import is_pure
from ..analysis.enumeration import MAX_ROWS, Enumeration
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import access_of, accesses_in, body_of, defined_in, yielded
from ..analysis.tracing import linear
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from .strides import count_strided


class CoalesceLoops(NormalFormPass):
    """Groups whose size changes, but whose iterations in all do not, become one loop that lanes can share.

    scf.for %k = 0 to %groups {                   affine.for %n = 0 to 512 {
      scf.for %j = %k * 2 * %half           ->      %k = arith.divui %n, %half
                to %k * 2 * %half + %half {         %j = %k * 2 * %half + arith.remui %n, %half

    That takes a size that is always a power of two. With any other, the inner loop only counts from 0, so
    that its end does not wait for the outer counter. A `while` loop with such a step first becomes a `for`.
    """

    name = "coalesce-loops"

    def run(self, function: FuncOp) -> None:
        if count_strided(function):
            simplify(function)
        enumeration = Enumeration()
        found = (_groups(op, enumeration) for op in function.walk() if isinstance(op, scf.ForOp))
        outers: set[Operation] = set()
        for groups in list(filter(None, found))[::-1]:
            if groups.inner not in outers:
                outers.add(groups.outer)
                (_coalesce if groups.total else _count_from_zero)(groups)


@dataclass(frozen=True)
class _Groups:
    outer: scf.ForOp
    inner: scf.ForOp
    given: SSAValue | None  # the inner loop's trips, which do not change while the outer one runs
    total: int  # the trips of both, if they can be one loop; else 0

    def size(self) -> SSAValue:
        """The inner loop's trips, ahead of the outer loop."""
        outer, emitter = self.outer, Emitter.before(self.outer)
        if self.given is None:
            reach = emitter.value(linear(outer.ub) - linear(outer.lb) + linear(outer.step) - 1)
            count = emitter.op(arith.DivUIOp, reach, outer.step)
            return emitter.op(arith.DivUIOp, emitter.value(Linear(self.total)), count)
        if isinstance(self.given, OpResult) and defined_in(self.given, outer):
            emitter.move(self.given.op)
        return self.given


def _groups(inner: scf.ForOp, enumeration: Enumeration) -> _Groups | None:
    if not isinstance(outer := inner.parent_op(), scf.ForOp) or {inner.lb.type, outer.lb.type} != {INDEX}:
        return None
    if (trips := _trips(inner, inner, enumeration)) is None or len(np.unique(trips)) < 2:
        return None

    def sources(value: SSAValue) -> Sequence[SSAValue]:
        return value.op.operands if isinstance(value, OpResult) and defined_in(value, outer) else ()

    def is_size(value: SSAValue) -> bool:
        op = value.owner
        can_leave = isinstance(op, affine.ApplyOp) and not any(defined_in(v, outer) for v in op.operands)
        is_fixed = value.type == INDEX and (can_leave or not defined_in(value, outer))
        seen = enumeration.seen(value, inner) if is_fixed else None
        return seen is not None and np.array_equal(seen, trips)

    size = next(filter(is_size, closure([inner.ub], sources)), None)
    total = _total(outer, inner, trips, enumeration) if _can_join(outer, inner) else 0
    can_restart = size is not None and integer_of(inner.step) == 1 and defined_in(inner.lb, outer)
    return _Groups(outer, inner, size, total) if total or can_restart else None


def _trips(loop: scf.ForOp, at: Operation, enumeration: Enumeration) -> Column | None:
    """Those of the loop's run, each time that `at` runs."""
    lower, upper, step = (enumeration.seen(bound, at) for bound in (loop.lb, loop.ub, loop.step))
    if lower is None or upper is None or step is None or (step < 1).any():
        return None
    return -((lower - upper) // step)


def _total(outer: scf.ForOp, inner: scf.ForOp, sizes: Column, enumeration: Enumeration) -> int:
    if (counts := _trips(outer, inner, enumeration)) is None or not are_powers(sizes):
        return 0
    # A run with no iterations has no row, and would get them all.
    runs = enumeration.of(outer)
    if not runs.listed or len(np.unique(runs.parents)) < enumeration.around(outer).reach(outer)[0].sum():
        return 0
    total, *others = {a * b for a, b in zip(sizes.tolist(), counts.tolist(), strict=True)}
    return total if not others and total <= MAX_ROWS else 0


def _can_join(outer: scf.ForOp, inner: scf.ForOp) -> bool:
    """Whether all that stands around the inner loop can be done again in each of its iterations."""
    written = {access.memory for access in accesses_in(outer) if access.writes}
    around = (op for op in body_of(outer.body.block) if op is not inner and not is_pure(op))
    rereads = all((access := access_of(op)) and access.memory not in written for op in around)
    return rereads and not marks.settings_of(outer) and not inner.results and None not in _steps(outer)


def _steps(loop: scf.ForOp) -> list[SSAValue | None]:
    """What each iteration adds to each carried value, if that is always the same."""

    def step(carried: SSAValue, add: object) -> SSAValue | None:
        if not isinstance(add, arith.AddiOp) or add.lhs is not carried or defined_in(add.rhs, loop):
            return None
        return add.rhs

    return [*map(step, loop.body.block.args[1:], (value.owner for value in yielded(loop.body.block)))]


def _coalesce(groups: _Groups) -> None:
    outer, inner, copier = groups.outer, groups.inner, Copier()
    size, emitter, total = groups.size(), Emitter.before(outer), groups.total

    def carried(emitter: Emitter, trips: SSAValue) -> list[SSAValue]:
        values: list[SSAValue] = []
        for init, step in zip(outer.iter_args, filter(None, _steps(outer)), strict=True):
            move = emitter.op(arith.MuliOp, emitter.resize(trips, init.type, is_signed=True), step)
            values.append(emitter.op(arith.AddiOp, init, move))
        return values

    loop = emitter.standing_for(inner).loop(Bounds.counting(total))
    adopt(loop, inner)
    body, (counter,) = emitter.inside(loop.body.block), loop.body.block.args
    group, place = (body.op(kind, counter, size) for kind in (arith.DivUIOp, arith.RemUIOp))
    start = body.op(arith.AddiOp, outer.lb, body.op(arith.MuliOp, group, outer.step))
    copier.bind(outer.body.block.args, [start, *carried(body, group)])
    for op in body_of(outer.body.block):
        if op is not inner:
            copier.copy(op, body)
            continue
        lower, step = copier.all((inner.lb, inner.step), body)
        copier.bind(inner.body.block.args, [body.op(arith.AddiOp, lower, body.op(arith.MuliOp, place, step))])
        copier.filling(inner.body.block)(body)
    body.finish()
    replace(outer, carried(emitter, emitter.op(arith.DivUIOp, emitter.value(Linear(total)), size)))


def _count_from_zero(groups: _Groups) -> None:
    loop = groups.inner
    start, counter = loop.lb, loop.body.block.args[0]
    loop.operands[0], loop.operands[1] = Emitter.before(loop).value(Linear()), groups.size()
    moved = Emitter.at_start(loop.body.block, loop).op(arith.AddiOp, start, counter)
    counter.replace_uses_with_if(moved, lambda use: use.operation is not moved.owner)
