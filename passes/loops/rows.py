"""Taking a row through several nests before the next, so that the arrays between them hold only that row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import RESOLUTION
from ...ir import marks
from ...ir.dialects import affine, arith, memref
from ...ir.limits import MAX_COPIES, MAX_LANES
from ...ir.types import bit_width, element_type
from ..analysis.claims import has_claims
from ..analysis.linear import Linear
from ..analysis.queries import (
    Access,
    access_of,
    accesses_in,
    ancestors,
    by_memory,
    dimensions_of,
    fixed_word,
    is_innermost,
    walk,
)
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.unroll import unroll
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import promote
from .ordering import OrderLoops, nests
from .short_loops import short_loops
from .trials import Trial

_WORTH = 1 << 15  # bits that must be saved for a trial to be worth its time
_MAX_STEPS = 1 << 15  # of one row, each of which becomes hardware
_PLAIN = ("affine.", "arith.", "math.", "memref.load", "memref.store", "scf.", "ub.")  # so no channel's ops


@dataclass(frozen=True)
class JoinRows(CostedPass, NormalFormPass):
    """Nests that each go through the same rows share their outer loop, where that saves memory and no time.

    affine.for %n = 0 to 512 { ... %h[%n, %i] = ... }          affine.for %n = 0 to 512 {
    affine.for %n = 0 to 512 { ... = %h[%n, %k] ... }    ->      ... %h[%i] = ...
                                                                 ... = %h[%k] ...
                                                               }
    """

    name = "join-rows"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        for loops in list(row_runs(function)):
            saved = sum(prod(dimensions_of(x)) * bit_width(element_type(x.type)) for x in _passed(loops))
            if saved >= _WORTH and self._pays(loops):
                join(loops)

    def _pays(self, loops: Sequence[affine.ForOp]) -> bool:
        joined, apart = Trial(loops), Trial(loops)
        join(cast(Sequence[affine.ForOp], joined.ops))
        for trial in (joined, apart):
            OrderLoops(self.factor, clock=self.clock, device=self.device).run(trial.function)
        new, old = (trial.cost(self.factor, self.model) for trial in (joined, apart))
        return new.cycles <= old.cycles * RESOLUTION and new.area * RESOLUTION < old.area


def _row_axis(accesses: Sequence[Access], loops: Sequence[affine.ForOp]) -> int | None:
    """A dimension that each of them subscripts with the counter of its own outer loop."""
    counters = [Linear.of(loop.body.block.args[0]) for loop in loops]
    axes = range(len(accesses[0].indices))
    return next((at for at in axes if all(each.indices[at] in counters for each in accesses)), None)


def _can_follow(loops: Sequence[affine.ForOp], last: affine.ForOp) -> bool:
    """Whether whatever it shares with them, and is written, stays within a row."""
    earlier = by_memory(accesses_in(*loops))
    shared = [[*earlier[x], *own] for x, own in by_memory(accesses_in(last)).items() if x in earlier]
    written = [accesses for accesses in shared if any(each.writes for each in accesses)]
    are_alike = bounds_of(loops[0].body.block.args[0]) == bounds_of(last.body.block.args[0])
    return are_alike and bool(written) and all(_row_axis(x, [*loops, last]) is not None for x in written)


def _is_plain(op: Operation) -> bool:
    if not isinstance(op, affine.ForOp) or op.results or has_claims(op):
        return False
    return all(each.name.startswith(_PLAIN) and not marks.settings_of(each) for each in op.walk())


def row_runs(function: FuncOp) -> Iterator[list[affine.ForOp]]:
    """The runs of neighbouring nests that can be joined. Flat loops are left to `fuse-loops`."""
    loops: list[affine.ForOp] = []
    for op in (op for op in function.body.ops if not isinstance(op, arith.ConstantOp)):
        if loops and not (_is_plain(op) and _can_follow(loops, cast(affine.ForOp, op))):
            yield from [loops] * (len(loops) > 1 and not all(map(is_innermost, loops)))
            loops = []
        loops += [cast(affine.ForOp, op)] * _is_plain(op)


def _passed(loops: Sequence[affine.ForOp]) -> dict[SSAValue, int]:
    """The local arrays that only these use, a row at a time, and the dimension of their rows."""
    inside, found = set(walk(loops)), dict[SSAValue, int]()
    for memory, accesses in by_memory(accesses_in(*loops)).items():
        is_local = isinstance(memory.owner, memref.Allocation) and all(
            x.operation in inside for x in memory.uses
        )
        if is_local and marks.settings_of(cast(Operation, memory.owner)).keys() <= {marks.CLEARED}:
            found |= {} if (axis := _row_axis(accesses, loops)) is None else {memory: axis}
    return found


def join(loops: Sequence[affine.ForOp]) -> affine.ForOp:
    """Gives the loop that holds them all."""
    for memory, axis in _passed(loops).items():
        old, shape = cast(Operation, memory.owner), dimensions_of(memory)
        row = Emitter.before(old).allocate(element_type(memory.type), shape[:axis] + shape[axis + 1 :])
        cast(Operation, row.owner).attributes |= old.attributes
        for op in [use.operation for use in memory.uses]:
            access = cast(Access, access_of(op))
            at = access.indices[:axis] + access.indices[axis + 1 :]
            replace(op, Emitter.before(op).access(row, at, access.stored))
        replace(old, [row])
    *others, last = loops
    front = Emitter.before(cast(Operation, last.body.block.first_op))
    for loop in others:
        marks.remark(loop, "this nest shares its outer loop with the next, and hands it a row at a time")
        front.absorb(loop.body.block, last.body.block.args)
        replace(loop)
    return last


def takes_whole_rows(function: FuncOp, cycles: int) -> bool:
    """Whether so few cycles would need more lanes than there can be, yet leave one for each row."""

    def trips(loop: Operation) -> int:
        return (bounds_of(loop.body.block.args[0]).trips if isinstance(loop, affine.ForOp) else None) or 1

    innermost = (op for op in function.walk() if isinstance(op, affine.ForOp) and is_innermost(op))
    steps = sum(prod(map(trips, (loop, *ancestors(loop)))) for loop in innermost)
    rows = max(map(trips, nests(function)), default=0)
    return rows <= cycles < steps / MAX_LANES and steps <= rows * _MAX_STEPS


def spell_out_rows(function: FuncOp) -> None:
    """Joins all that can be, and unrolls each nest within its outer loop, which then takes a row at once.

    The rows between them become wires.
    """
    passed: list[SSAValue] = []
    for loops in list(row_runs(function)):
        join(loops)
    short = [loop for nest in nests(function) if _is_plain(nest) for loop in short_loops(nest, MAX_COPIES)]
    for loop in short:
        unroll(loop, quietly=True)
    simplify(function)
    for op in (op for op in function.body.ops if isinstance(op, memref.AllocOp)):
        users = [use.operation for use in op.memref.uses]
        is_wires = len({user.parent for user in users}) == 1 and None not in map(fixed_word, users)
        passed += [op.memref] * (is_wires and marks.settings_of(op).keys() <= {marks.CLEARED})
    promote(*passed)
    simplify(function)
