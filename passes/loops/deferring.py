"""Moving a row's quotients and roots to where its loop leaves them time."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.components import closure
from ...hardware.scheduling.iterative import iterative_for
from ...ir.dialects import memref
from ..analysis.effects import is_pure
from ..analysis.queries import Access, Counted, accesses_in, body_of, by_memory, defined_in, is_innermost
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.dead_code import remove_dead_code


class DeferDivisions(CostedPass, NormalFormPass):
    """A quotient or a root of a row's total is taken where it is read, rather than where it is stored.

    for i:  t = sum(x[i, *]); g[i] = 1 / t             for i:  g[i] = sum(x[i, *])
    for i, j:  y[i, j] = x[i, j] * g[i]         ->     for i:  s = 1 / g[i]; for j:  y[i, j] = x[i, j] * s

    Interleaved rows end in consecutive cycles, which takes a pipelined unit. Those that read start far apart,
    so an iterative one will do.
    """

    name = "defer-divisions"

    def run(self, function: FuncOp) -> None:
        for memory, accesses in by_memory(accesses_in(function)).items():
            is_own = isinstance(memory.owner, memref.Allocation) and len([*memory.uses]) == len(accesses)
            if is_own and [access.writes for access in accesses] == [True, False]:
                self._defer(function, *accesses)

    def _defer(self, function: FuncOp, store: Access, load: Access) -> None:
        loop, block, stored = load.op.parent_op(), store.op.parent_block(), store.op.operands[0]
        if not (isinstance(loop, Counted) and is_innermost(loop) and not loop.results and block):
            return
        if loop.is_ancestor(store.op) or any(defined_in(value, loop) for value in load.op.operands):
            return
        movable = {op for op in body_of(block) if is_pure(op) and not op.regions}

        def sources(value: SSAValue) -> Sequence[SSAValue]:
            return (
                value.owner.operands if isinstance(value.owner, Operation) and value.owner in movable else ()
            )

        cone = closure([stored], sources)
        ops = [op for op in body_of(block) if op in movable and any(x in cone for x in op.results)]
        outside = [x for x in cone if x.owner not in movable and not _is_global(x, function)]
        units = (unit for op in ops for unit in self.model.logic(op) if unit)
        waits = [twin.wait for unit in units if (twin := iterative_for(unit, self.fabric))]
        if len(outside) != 1 or not isinstance((total := outside[0]).owner, Counted):
            return
        trips = bounds_of(loop.body.block.args[0]).trips or 0
        if total.type != stored.type or not 0 < max(waits, default=0) <= trips:
            return
        store.op.operands[0] = total
        emitter = Emitter.before(loop)
        values: dict[SSAValue, SSAValue] = {total: emitter.insert(load.op.clone()).results[0]}
        for op in ops:
            emitter.insert(op.clone(values))
        replace(load.op, [values[stored]])
        remove_dead_code(function)


def _is_global(value: SSAValue, function: FuncOp) -> bool:
    """Whether it is an argument of the function, or is made outside all loops."""
    owner = value.owner
    return (owner.parent if isinstance(owner, Operation) else owner) is function.body.block
