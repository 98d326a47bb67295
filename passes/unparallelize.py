"""Splitting a loop into a sequential loop around parallel lanes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..ir import marks
from ..ir.dialects import affine
from ..ir.errors import TepalError
from ..ir.limits import MAX_LANES
from .analysis.claims import has_claims
from .analysis.dependence import conflicts_in
from .analysis.independence import Freedom, can_chain, freedom_of, keeps_order, out_of_step
from .analysis.linear import Bounds, Linear
from .analysis.queries import (
    Constraint,
    Counted,
    ancestors,
    body_of,
    counters_of,
    inits_of,
    is_innermost,
    yielded,
)
from .analysis.reduction import reductions_of
from .analysis.scans import Fold, scans_of
from .analysis.scatters import scatters_of
from .analysis.tracing import bounds_of
from .normalise.control.parallel import restate_parallel
from .parallelise.copies import privatise
from .parallelise.expose import truth
from .parallelise.unroll_lanes import Lane
from .rewriting.base import FunctionPass
from .rewriting.copying import Copier, when
from .rewriting.edits import replace
from .rewriting.emit import Emitter

_PARALLEL_KINDS = frozenset(("addf", "addi", "andi", "maximumf", "minimumf", "mulf", "muli", "ori"))


class Unparallelize(FunctionPass):
    """A loop with `unparallelize.factor = F` takes F iterations a step, each in a lane of its own.

        affine.parallel (%i) = (0) to (10) {            affine.for %i = 0 to 10 step 4 {
          %b = affine.apply (%i mod 4)                    affine.parallel (%lane) = (0) to (4) {
          scf.index_switch %b ...                 ->        affine.if (%i + %lane < 10) {
        } {unparallelize.factor = 4}                          scf.index_switch %lane ...

    The loop is an `affine.parallel`, or a `for` loop in which no iteration needs the results of the F - 1
    before it but for reductions, scans and the words of a scatter; or one that is marked `tepal.chained`.
    """

    name = "affine-ploop-unparallelize"

    def run(self, function: FuncOp) -> None:
        marked = [loop for loop in function.walk(region_first=True) if marks.FACTOR in loop.attributes]
        loops = [loop for loop in marked if isinstance(loop, Counted | affine.ParallelOp)]
        for loop in loops:
            lanes = prod(factor for each in (loop, *ancestors(loop)) for factor in factors_of(each))
            if lanes > MAX_LANES:
                raise TepalError(f"this nest asks for {lanes} lanes, and the limit is {MAX_LANES}", loop)
        # Dependences are found before any loop is split. Whether lanes can share an inner loop is asked again
        # below, as splitting that loop changes its bounds.
        chained = {loop for loop in loops if marks.CHAINED in loop.attributes and can_chain(loop)}
        asks = (prod(factors_of(loop)) > 1 and loop not in chained for loop in loops)
        freedoms = [freedom_of(loop) if ask else Freedom() for loop, ask in zip(loops, asks, strict=True)]
        kinds = [reductions_of(loop) if isinstance(loop, Counted) else loop.kinds for loop in loops]
        for loop, freedom, reductions in zip(loops, freedoms, kinds, strict=True):
            factors = factors_of(loop)
            reason = freedom.reason if freedom.most < prod(factors) else None
            del loop.attributes[marks.FACTOR]
            if reason := reason or (out_of_step(loop) if prod(factors) > 1 else None):
                marks.mark(loop, marks.NOTE, f"no lanes: {reason}")
            if not reason and prod(factors) > 1:
                for scatter in scatters_of(loop) if freedom.scatters else ():
                    privatise(scatter, loop, factors[0])
                _split(loop, factors, reductions, loop in chained)
            elif isinstance(loop, affine.ParallelOp):
                restate_parallel(loop)


def factors_of(loop: Operation) -> list[int]:
    """One for each induction variable. A single factor is the last variable's."""
    count = len(counters_of(loop))
    given = marks.given_factors(loop, count)
    if min(given, default=1) < 1:
        raise TepalError(f"{marks.FACTOR} must be at least 1, not {min(given)}", loop)
    return [1] * (count - len(given)) + given[:count]


def _strided(bounds: Bounds, factor: int) -> Bounds:
    """The first lane's range. A start that moves is rounded down, so that each lane keeps its residue."""
    stride = bounds.step.offset * factor
    whole = Bounds(bounds.lowers, bounds.uppers, Linear(stride))
    if whole.residue is not None or (residue := bounds.residue) is None:
        return whole
    lowers = tuple((lower - residue) // stride * stride + residue for lower in bounds.lowers)
    return Bounds(lowers, bounds.uppers, whole.step)


def _split(
    loop: Counted | affine.ParallelOp, factors: Sequence[int], kinds: Sequence[str | None], is_chained: bool
) -> None:
    """The carried values that are no `kinds` of reduction go from each lane to the next."""
    emitter, copier, counters = Emitter.before(loop), Copier(), counters_of(loop)
    types, ranges = loop.result_types, [bounds_of(counter) for counter in counters]
    if isinstance(loop, Counted):
        carried = list(inits_of(loop))
    else:
        carried = [emitter.identity(*each, exact=False) for each in zip(loop.kinds, types, strict=True)]
    neutral = [
        emitter.identity(kind, type) if kind else None for kind, type in zip(kinds, types, strict=True)
    ]

    steps: list[Counted] = []
    for counter, bounds, factor in zip(counters, ranges, factors, strict=True):
        steps.append(emitter.loop(_strided(bounds, factor), carried))
        emitter = emitter.inside(steps[-1].body.block)
        first, *carried = steps[-1].body.block.args
        first.name_hint = counter.name_hint
        copier.forms[counter] = Linear.of(first)
        if factor > 1:
            marks.mark(steps[-1], marks.LANES, factor)
    steps[0].attributes |= marks.settings_of(loop)

    split = [at for at, factor in enumerate(factors) if factor > 1]
    widths = [Bounds.counting(factors[at], ranges[at].step.offset) for at in split]
    conflicting = is_innermost(loop) and any(conflicts_in(loop))
    starts = [own or value for own, value in zip(neutral, carried, strict=True)]
    lanes = _lane_loops(emitter, widths, kinds, starts, is_chained or (conflicting and keeps_order(loop)))
    if has_claims(loop) and is_innermost(loop) and not conflicting and None not in kinds:
        lanes[-1].attributes[marks.INDEPENDENT] = loop.attributes[marks.INDEPENDENT]
    inside: list[Constraint] = []
    for at, lane in zip(split, (counter for each in lanes for counter in counters_of(each)), strict=True):
        lane.name_hint = "lane"
        position = copier.forms[counters[at]] = copier.forms[counters[at]] + Linear.of(lane)
        inside += (Constraint(position - lower) for lower in ranges[at].lowers)
        inside += (Constraint(upper - position - 1) for upper in ranges[at].uppers)
    inner, block = emitter.inside(lanes[-1].body.block), loop.body.block
    if None in kinds:
        starts = [own or value for own, value in zip(neutral, inner.arguments[1:], strict=True)]
        for state, model in zip((*inner.arguments[1:], *carried), block.args[1:] * 2, strict=True):
            state.name_hint = model.name_hint
    copier.bind(block.args[len(counters) :], starts if isinstance(loop, Counted) else ())
    if None in kinds:
        results = _guarded_ops(block, copier, inner, inside)
    else:
        results = when(inner, inside, types, copier.filling(block), (lambda _: starts) if types else None)
    for each in reversed([*steps, *lanes]):
        inner = emitter.inside(each.body.block)
        if isinstance(each, Counted) and each not in steps[:-1]:
            parts = zip(kinds, inner.arguments[1:], results, strict=True)
            results = [inner.combine(kind, old, new) if kind else new for kind, old, new in parts]
        inner.finish(results)
        results = each.results
    replace(loop, results)


def _guarded_ops(
    block: Block, copier: Copier, emitter: Emitter, inside: Sequence[Constraint]
) -> list[SSAValue]:
    """Copies a body with a guard for each op that needs one, so that its scans stay outside all branches."""
    active, lane = truth(emitter, inside), Lane(copier).within(inside)
    starts, nexts = copier.all(block.args[1:], emitter), dict[int, SSAValue]()

    def settle(at: int) -> SSAValue:
        if at not in nexts:
            value = copier.value(yielded(block)[at], emitter)
            nexts[at] = emitter.select(active, value, starts[at]) if lane.active else value
        return nexts[at]

    scans = scans_of(cast(Counted, block.parent_op())).found
    folded = [scan.positions[0] for scan in scans if isinstance(scan, Fold)]
    for op in body_of(block):
        lane.copy(op, emitter)
        for at in folded:
            # What else uses a scan's next value takes it from the network too. An idle lane has no effect.
            if (value := yielded(block)[at]).owner is op:
                copier.bind([value], [settle(at)])
    return [*map(settle, range(len(starts)))]


def _lane_loops(
    emitter: Emitter,
    widths: Sequence[Bounds],
    kinds: Sequence[str | None],
    starts: Sequence[SSAValue],
    in_order: bool,
) -> list[Counted | affine.ParallelOp]:
    """One `affine.parallel`; or a nest of `for` loops, for an order or a reduction that it cannot have."""
    loops: list[Counted | affine.ParallelOp] = []
    if _PARALLEL_KINDS.issuperset(kinds) and not in_order:
        loops.append(emitter.parallel(widths, [*map(str, kinds)], [value.type for value in starts]))
    for bounds in () if loops else widths:
        loops.append(emitter.loop(bounds, starts))
        emitter = emitter.inside(loops[-1].body.block)
    for loop in loops:
        loop.attributes[marks.LANE_LOOP] = UnitAttr()
    return loops
