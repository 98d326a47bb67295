"""Splitting a loop into a sequential loop around parallel lanes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..ir import marks
from ..ir.dialects import affine
from ..ir.errors import TepalError
from ..ir.limits import MAX_LANES
from .analysis.dependence import conflicts_in
from .analysis.independence import keeps_order, obstacle, out_of_step
from .analysis.linear import Bounds, Linear
from .analysis.queries import Constraint, Counted, ancestors, counters_of, inits_of
from .analysis.reduction import reductions_of
from .analysis.tracing import bounds_of
from .normalise.control.parallel import restate_parallel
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

    The loop is an `affine.parallel`, or a `for` loop in which no iteration needs an earlier one's
    results but for reductions.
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
        obstacles = [obstacle(loop) if prod(factors_of(loop)) > 1 else None for loop in loops]
        kinds = [reductions_of(loop) if isinstance(loop, Counted) else loop.kinds for loop in loops]
        for loop, reason, reductions in zip(loops, obstacles, kinds, strict=True):
            factors = factors_of(loop)
            del loop.attributes[marks.FACTOR]
            if reason := reason or (out_of_step(loop) if prod(factors) > 1 else None):
                marks.mark(loop, marks.NOTE, f"no lanes: {reason}")
            if not reason and prod(factors) > 1:
                _split(loop, factors, [str(kind) for kind in reductions])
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


def _split(loop: Counted | affine.ParallelOp, factors: Sequence[int], kinds: Sequence[str]) -> None:
    emitter, copier, counters = Emitter.before(loop), Copier(), counters_of(loop)
    types, ranges = loop.result_types, [bounds_of(counter) for counter in counters]
    if isinstance(loop, Counted):
        carried = list(inits_of(loop))
    else:
        carried = [emitter.identity(*each, exact=False) for each in zip(kinds, types, strict=True)]
    neutral = [emitter.identity(kind, type) for kind, type in zip(kinds, types, strict=True)]
    copier.bind(loop.body.block.args[len(counters) :], neutral if isinstance(loop, Counted) else ())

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
    in_order = keeps_order(loop) and any(conflicts_in(loop))
    lanes = _lane_loops(emitter, widths, kinds, neutral, in_order)
    inside: list[Constraint] = []
    for at, lane in zip(split, (counter for each in lanes for counter in counters_of(each)), strict=True):
        lane.name_hint = "lane"
        position = copier.forms[counters[at]] = copier.forms[counters[at]] + Linear.of(lane)
        inside += (Constraint(position - lower) for lower in ranges[at].lowers)
        inside += (Constraint(upper - position - 1) for upper in ranges[at].uppers)
    inner, body = emitter.inside(lanes[-1].body.block), copier.filling(loop.body.block)
    results = when(inner, inside, types, body, (lambda _: neutral) if types else None)
    for each in reversed([*steps, *lanes]):
        inner = emitter.inside(each.body.block)
        if isinstance(each, Counted) and each not in steps[:-1]:
            results = [*map(inner.combine, kinds, inner.arguments[1:], results)]
        inner.finish(results)
        results = each.results
    replace(loop, results)


def _lane_loops(
    emitter: Emitter,
    widths: Sequence[Bounds],
    kinds: Sequence[str],
    neutral: Sequence[SSAValue],
    in_order: bool,
) -> list[Counted | affine.ParallelOp]:
    """One `affine.parallel`; or a nest of `for` loops, for an order or a reduction that it cannot have."""
    loops: list[Counted | affine.ParallelOp] = []
    if _PARALLEL_KINDS.issuperset(kinds) and not in_order:
        loops.append(emitter.parallel(widths, kinds, [value.type for value in neutral]))
    for bounds in () if loops else widths:
        loops.append(emitter.loop(bounds, neutral))
        emitter = emitter.inside(loops[-1].body.block)
    for loop in loops:
        loop.attributes[marks.LANE_LOOP] = UnitAttr()
    return loops
