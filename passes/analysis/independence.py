"""Whether a loop's iterations can run side by side."""

from __future__ import annotations

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...ir.dialects import affine, memref, scf
from ...ir.errors import place_of
from ...ir.types import is_array
from .dependence import Conflict, conflicts_in
from .linear import Bounds, Division
from .queries import (
    Counted,
    access_of,
    accesses_in,
    ancestors,
    children,
    counters_of,
    defined_in,
    holds_loop,
    is_innermost,
    is_root,
)
from .reduction import reductions_of
from .tracing import bounds_of, is_counter


def obstacle(loop: Counted | affine.ParallelOp) -> str | None:
    """Why `loop` cannot be split into lanes, if it cannot.

    An `affine.parallel` is believed unless it is proved wrong, or its lanes would have to interleave.
    """
    if isinstance(loop, Counted):
        if bounds_of(counters_of(loop)[0]).step.constant is None:
            return "its step is only known at run time"
        for argument, kind in zip(loop.body.block.args[1:], reductions_of(loop), strict=True):
            if kind is None:
                return f"{argument.name_hint or 'a carried value'} is a recurrence"
    conflict, needs_proof = _conflict_in(loop), isinstance(loop, Counted) or not is_innermost(loop)
    if needs_proof and not _is_plain(loop):
        return "calls, views or other types hide what its iterations touch"
    if conflict and (conflict.certain or needs_proof):
        places = [place_of(access.op) for access in (conflict.first, conflict.second)]
        lines = sorted({place.line for place in places if place})
        where = f"line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}"
        return f"iterations {'conflict' if conflict.certain else 'may conflict'} at {where}"
    return out_of_step(loop)


def _conflict_in(loop: Operation) -> Conflict | None:
    """A conflict between iterations, a certain one if there is any.

    Lanes that keep their order may overwrite what earlier ones read, so that is no conflict.
    """
    in_order = keeps_order(loop)

    def first(certain: bool) -> Conflict | None:
        return next((c for c in conflicts_in(loop, certain=certain) if c.first.writes or not in_order), None)

    found = first(certain=False)
    return first(certain=True) or found if found and not found.certain else found


def keeps_order(loop: Operation) -> bool:
    """Whether each of the loop's lanes would do all its work before the next."""
    return isinstance(loop, Counted) and is_innermost(loop)


def _is_plain(loop: Operation) -> bool:
    """Whether its loads and stores are all it does to memory, and memories with different names are apart."""
    *_, module = ancestors(loop)
    if sum(isinstance(op, FuncOp) for op in children(module)) != 1:  # A caller may pass one memory twice.
        return False
    memories = {access.memory for access in accesses_in(loop)}
    tables = [memory.owner.name_ for memory in memories if isinstance(memory.owner, memref.GetGlobalOp)]
    hidden = any(any(is_array(v.type) for v in op.operands) and not access_of(op) for op in loop.walk())
    indexed = all(counter.type == IndexType() for op in loop.walk() for counter in counters_of(op))
    return all(map(is_root, memories)) and len(set(tables)) == len(tables) and indexed and not hidden


def out_of_step(loop: Operation) -> str | None:
    """Why the lanes of `loop` could not share its inner loops, if they could not."""
    for op in list(loop.walk())[1:]:
        # Only an affine condition, on a lane's own bounds, can move into the inner loops.
        if holds_loop(op) and (isinstance(loop, scf.ForOp) or not _can_share(op, loop)):
            return f"they would not keep step at line {place.line if (place := place_of(op)) else '?'}"
    return None


def _can_share(op: Operation, loop: Operation) -> bool:
    """Whether one copy of `op`, which holds a loop, can serve all the lanes of `loop`."""
    if isinstance(op, affine.IfOp):
        return not any(holds_loop(inner) for block in op.else_region.blocks for inner in block.ops)
    counters = counters_of(op)
    return bool(counters) and all(_only_shifts(bounds_of(counter), loop) for counter in counters)


def _only_shifts(bounds: Bounds, loop: Operation) -> bool:
    """Whether the bounds of one lane differ from another's by constants, with all on the same grid."""
    own = set(counters_of(loop))
    for form in bounds.forms():
        if any(defined_in(value, loop) and not is_counter(value) for value in form.values()):
            return False
        if any(isinstance(atom, Division) and own & set(atom.dividend.values()) for atom in form.terms):
            return False
    moving = [form for form in (*bounds.lowers, bounds.step) if own & set(form.values())]
    return not moving or bounds.step.constant == 1
