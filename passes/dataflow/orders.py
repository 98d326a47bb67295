"""Making a task go through the arrays that it shares in row-major order, so that they need not be stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import RESOLUTION
from ...ir import marks
from ...ir.dialects import channel
from ...ir.types import is_array
from ..analysis.claims import has_claims
from ..analysis.dependence import meetings, rivals
from ..analysis.polyhedra import Polyhedra, extent
from ..analysis.queries import (
    Access,
    Counted,
    Loop,
    accesses_in,
    ancestors,
    body_of,
    by_memory,
    counters_of,
    derives,
    is_innermost,
    settings_of,
)
from ..analysis.tracing import bounds_of
from ..loops.forecast import in_order
from ..loops.ordering import factor_at, has_own_factor
from ..loops.trials import Trial
from ..loops.windowing import read_in_order
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from .arrays import words_in

_CHEAP = 300  # LUTs: about what a ring with a few banks costs beyond line buffers
_MAX_BAND = 5  # loops whose orders are all tried
_MAX_ACCESSES = 200  # in a nest whose dependences are worked out


@dataclass(frozen=True)
class MatchOrders(CostedPass, NormalFormPass):
    """A task's loops are interchanged to go through its shared arrays row by row, if that is as fast.

    affine.for %x = 0 to 640 {                      affine.for %y = 0 to 480 {
      affine.for %y = 0 to 480 {              ->      affine.for %x = 0 to 640 {
        ... = %shared[%y, %x]                           ... = %shared[%y, %x]
    """

    name = "match-orders"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        shared = _shared(function)
        for root in [op for op in function.body.ops if shared and isinstance(op, Counted)]:
            if not (has_own_factor(root) or has_claims(root) or channel.transfers_in(root)):
                self._interchange(root, shared)

    def _interchange(self, root: Counted, shared: set[SSAValue]) -> None:
        band, accesses = _band(root), accesses_in(root)
        groups = {memory: own for memory, own in by_memory(accesses).items() if memory in shared}

        def streamed(order: Sequence[int]) -> int:
            counters = [counters_of(band[at])[0] for at in order]
            return sum(words_in(x) for x, own in groups.items() if all(_is_forward(a, counters) for a in own))

        order = max(permutations(range(len(band))), key=streamed)
        if [*order] == sorted(order) or len(accesses) > _MAX_ACCESSES or not _is_permutable(band, accesses):
            return
        factor, trial = factor_at(root, self.factor), Trial([root])
        _permute(_band(trial.ops[0]), order)
        if (
            trial.cost(factor, self.model).cycles
            <= Trial([root]).cost(factor, self.model).cycles * RESOLUTION
        ):
            _permute(band, order)


@dataclass(frozen=True)
class StreamWindows(CostedPass, NormalFormPass):
    """A stencil reads another task's array a word a cycle, through line buffers, if the period leaves time.

    That array can then be a FIFO. A stencil that skips words would use its logic only now and then, so it
    gets such a window only if that is little.
    """

    name = "stream-windows"

    def run(self, function: FuncOp) -> None:
        period, shared = marks.number(function, channel.PERIOD) or 0, _shared(function)
        for loop in [op for op in function.walk() if shared and isinstance(op, Counted) and is_innermost(op)]:
            loops = [op for op in (loop, *ancestors(loop)) if isinstance(op, Loop)]
            if has_own_factor(loops[-1]) or not all(isinstance(op, Counted) for op in loops):
                continue
            counters = [counters_of(op)[0] for op in loops]
            is_costly = sum(area for op in loop.walk() for area in self.model.logic(op).values()) > _CHEAP
            stencils = [
                memory
                for memory, own in by_memory(accesses_in(loop)).items()
                if memory in shared and words_in(memory) <= period and _is_stencil(own, counters, is_costly)
            ]
            if stencils and read_in_order(loop, stencils, function, self.model):
                simplify(function)


def _is_stencil(accesses: Sequence[Access], counters: Sequence[SSAValue], unit_steps: bool) -> bool:
    """Whether they are loads of several words, which move with all the loops."""
    indices = [index for access in accesses for index in access.indices]
    moves = all(any(derives(x, counter) for index in indices for x in index.values()) for counter in counters)
    skips = any(abs(index.terms.get(counters[0], 0)) > 1 for index in indices)
    several = len({access.indices for access in accesses}) > 1 and not any(x.writes for x in accesses)
    return several and moves and not (skips and unit_steps)


def _shared(function: FuncOp) -> set[SSAValue]:
    return {x for x in function.args if is_array(x.type) and channel.SHARED in settings_of(x)}


def _band(root: Operation) -> list[Counted]:
    """The loops from `root` inwards with constant bounds and no results, each with nothing but the next."""
    loops, op = list[Counted](), root
    while isinstance(op, Counted) and not op.results and len(loops) < _MAX_BAND:
        if any(form.terms for form in bounds_of(counters_of(op)[0]).forms()):
            break
        loops.append(op)
        op = op.body.block.first_op if len(body_of(op.body.block)) == 1 else None
    return loops


def _is_forward(access: Access, counters: Sequence[SSAValue]) -> bool:
    """Whether each of the loops, from the outermost, takes smaller steps through the array than the last."""

    def step(counter: SSAValue) -> tuple[int, int]:
        moved = ((at, x) for at, x in enumerate(access.indices) if counter in x.values())
        return next(
            ((at, -abs(index.terms.get(counter, 1))) for at, index in moved), (len(access.indices), 0)
        )

    steps = [*map(step, counters)]
    return steps == sorted(steps)


def _is_permutable(band: Sequence[Counted], accesses: Sequence[Access]) -> bool:
    """Whether no dependence goes backwards in any of the loops."""
    polyhedra, counters = Polyhedra(band[0]), [counters_of(loop)[0] for loop in band]
    for pair in rivals(accesses):
        gaps = in_order(meetings(*(polyhedra.touch(each, counters) for each in pair)), len(band)).deltas()
        least = (extent(gaps, at)[0] for at in range(len(band)))
        if not gaps.is_empty() and any(gap is None or gap < 0 for gap in least):
            return False
    return True


def _permute(band: Sequence[Counted], order: Sequence[int]) -> None:
    bodies, copier = [Emitter.before(band[0])], Copier()
    for old in (band[at] for at in order):
        new = bodies[-1].standing_for(old).loop(bounds_of(counters_of(old)[0]))
        adopt(new, old)
        new.attributes |= marks.settings_of(band[0]) if len(bodies) == 1 else {}
        copier.bind(counters_of(old), counters_of(new))
        bodies.append(bodies[-1].inside(new.body.block))
    copier.filling(band[-1].body.block)(bodies[-1])
    for body in bodies[1:]:
        body.finish()
    replace(band[0])
