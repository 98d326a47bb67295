"""Whether a loop's iterations can run side by side."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from math import inf

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import affine, memref, scf
from ...ir.errors import place_of
from ...ir.types import is_array
from .claims import is_claimed
from .dependence import Conflict, agreeing, carried_at, conflicts_in, meetings
from .linear import Bounds, Division
from .polyhedra import Polyhedra, least
from .queries import (
    Counted,
    access_of,
    accesses_in,
    ancestors,
    chain,
    children,
    counters_of,
    defined_in,
    holds_loop,
    is_innermost,
    is_root,
)
from .reduction import reductions_of
from .scans import scans_of
from .scatters import Scatter, scatters_of
from .tracing import bounds_of, is_counter


@dataclass(frozen=True)
class Freedom:
    """How many iterations of a loop can run side by side."""

    most: float = inf
    reason: str = ""  # why no more can
    scatters: tuple[Scatter, ...] = ()  # each lane needs a copy of these memories


def obstacle(loop: Counted | affine.ParallelOp, lanes: int = 2) -> str | None:
    """Why `loop` cannot be split into so many lanes, if it cannot."""
    freedom = freedom_of(loop)
    return freedom.reason if freedom.most < lanes else None


def freedom_of(loop: Counted | affine.ParallelOp) -> Freedom:
    """An `affine.parallel` is believed unless it is proved wrong, or its lanes would have to interleave."""
    if isinstance(loop, Counted):
        if bounds_of(counters_of(loop)[0]).step.constant is None:
            return Freedom(1, "its step is only known at run time")
        others = [at for at, kind in enumerate(reductions_of(loop)) if kind is None]
        if others := scans_of(loop).others if others and keeps_order(loop) else others:
            name = loop.body.block.args[others[0] + 1].name_hint
            return Freedom(1, f"{name or 'a carried value'} is a recurrence")
    needs_proof = isinstance(loop, Counted) or not is_innermost(loop)
    if needs_proof and not _is_plain(loop):
        return Freedom(1, "calls, views or other types hide what its iterations touch")
    # The lanes of a loop around this one would share the copies.
    is_alone = keeps_order(loop) and all(
        marks.number(op, marks.FACTOR) in (None, 1) for op in ancestors(loop)
    )
    scatters = tuple(scatters_of(loop)) if is_alone else ()
    most, conflict = _nearest_conflict(loop, {each.memory for each in scatters}, certain=not needs_proof)
    if most > 1 and (reason := out_of_step(loop)):
        return Freedom(1, reason)
    return Freedom(most, _described(conflict, most) if conflict else "", scatters)


def can_chain(loop: Operation) -> bool:
    """Whether lanes are right if each takes its results from the one before, as the terms of a float sum do.

    An innermost loop may carry values. Another may only meet its own earlier iterations in the innermost
    body, where all the loops inside it are at the same place: so it can be unrolled and jammed.
    """
    if not isinstance(loop, affine.ForOp) or not _is_plain(loop) or not (loops := chain(loop)):
        return False
    if is_innermost(loop):
        return not any(conflicts_in(loop))
    if loop.results or out_of_step(loop) or not all(isinstance(each, Counted) for each in loops):
        return False
    polyhedra, counters = Polyhedra(loop), [counters_of(each)[0] for each in loops]

    def is_in_step(conflict: Conflict) -> bool:
        accesses = conflict.first, conflict.second
        if not all(loops[-1].is_ancestor(access.op) for access in accesses):
            return False
        pairs = carried_at(meetings(*(polyhedra.touch(access, counters) for access in accesses)), 0)
        return pairs.is_subset(agreeing(pairs, len(loops), first=1))

    return all(map(is_in_step, conflicts_in(loop)))


def _nearest_conflict(
    loop: Operation, private: Collection[SSAValue], *, certain: bool
) -> tuple[float, Conflict | None]:
    """With its distance in iterations. Of those between neighbours, a certain one if there is any.

    Lanes that keep their order may overwrite what earlier ones read, so that is no conflict.
    """
    in_order, polyhedra, counters = keeps_order(loop), Polyhedra(loop), counters_of(loop)
    nearest: tuple[float, Conflict | None] = inf, None
    for conflict in conflicts_in(loop, certain=certain):
        first, second = conflict.first, conflict.second
        if first.memory in private or is_claimed(loop, first.memory) or (in_order and not first.writes):
            continue
        distance = 1
        if isinstance(loop, Counted):
            pairs = carried_at(
                meetings(polyhedra.touch(first, counters), polyhedra.touch(second, counters)), 0
            )
            gap = least(pairs.deltas().project_out_all_params(), [1]) or 1
            distance = max(gap // bounds_of(counters[0]).step.offset, 1)
        if distance == 1:
            surer = None if conflict.certain else _nearest_conflict(loop, private, certain=True)
            return surer if surer and surer[0] == 1 else (1, conflict)
        nearest = (distance, conflict) if distance < nearest[0] else nearest
    return nearest


def _described(conflict: Conflict, distance: float) -> str:
    places = [place_of(access.op) for access in (conflict.first, conflict.second)]
    lines = sorted({place.line for place in places if place})
    where = f"line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}"
    which = "iterations" if distance == 1 else f"iterations that are {distance} apart"
    return f"{which} {'conflict' if conflict.certain else 'may conflict'} at {where}"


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
