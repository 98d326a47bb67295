"""Giving run-time loop bounds the range that the memories allow, so that counters can be narrow."""

from __future__ import annotations

from math import inf

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import (
    Access,
    Counted,
    access_of,
    accesses_in,
    ancestors,
    counters_of,
    defined_in,
    dimensions_of,
    inits_of,
    terminator,
)
from ..analysis.tracing import bounds_of, range_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import tightest
from ..rewriting.emit import Emitter

Range = tuple[float, float]
_SLACK = 4  # a bound is only narrowed if its range is this many times longer than the memories allow


class NarrowBounds(NormalFormPass):
    """A bound is clamped where the iterations past it could only do nothing, or go out of bounds.

                                            %most = arith.minsi %n, %c32
    affine.for %i = 0 to %n {         ->    %bound = arith.maxsi %most, %c0
      affine.store %x, %a[%i]               affine.for %i = 0 to %bound {
    }                                         affine.store %x, %a[%i]
    """

    name = "narrow-bounds"

    def run(self, function: FuncOp) -> None:
        for loop in [each for each in function.walk() if isinstance(each, Counted)]:
            if bounds_of(counters_of(loop)[0]).step.constant == 1:
                _narrow(loop, next(each for each in (loop, *ancestors(loop)) if each.parent_op() is function))


def _narrow(loop: Counted, nest: Operation) -> None:
    counter = counters_of(loop)[0]
    bounds, (least, most) = bounds_of(counter), range_of(counter)
    fixed = {
        form for form in bounds.forms() if form.terms and not any(defined_in(v, nest) for v in form.values())
    }
    if not fixed:
        return
    low, high = _useful(loop)
    starts = not fixed.isdisjoint(bounds.lowers)
    low, high = int(max(low, least)) if starts else least, int(min(high, most)) + 1
    if high <= low or (high - low) * _SLACK > most - least:
        return
    outside = Emitter.before(nest)

    def clamped(form: Linear) -> Linear:
        if form not in fixed:
            return form
        return Linear.of(outside.op(arith.MaxSIOp, outside.op(arith.MinSIOp, outside.value(form), high), low))

    # A start that is clamped down to `high` must still leave the loop empty.
    uppers = tightest([*map(clamped, bounds.uppers), *[Linear(high)] * starts], 1)
    emitter = Emitter.before(loop)
    new = emitter.loop(Bounds(tuple(map(clamped, bounds.lowers)), uppers, bounds.step), inits_of(loop))
    emitter.take_over(loop, new)


def _useful(loop: Counted) -> Range:
    """The counter's range in the iterations that have an effect, given that their accesses are in bounds."""
    counter = counters_of(loop)[0]
    allowed: dict[object, Range] = {}
    for access in accesses_in(loop):
        (low, high), (before, after) = _allowed(access, counter), allowed.get(access.op.parent, (-inf, inf))
        allowed[access.op.parent] = max(low, before), min(high, after)
    effects = [op for op in loop.walk() if (access := access_of(op)) and access.writes]
    ranges = []
    for effect in [terminator(loop.body.block)] if loop.results else effects:
        known = [allowed.get(op.parent, (-inf, inf)) for op in (effect, *ancestors(effect))]
        ranges.append((max(low for low, _ in known), min(high for _, high in known)))
    return min((low for low, _ in ranges), default=-inf), max((high for _, high in ranges), default=inf)


def _allowed(access: Access, counter: SSAValue) -> Range:
    low, high = -inf, inf
    for index, size in zip(access.indices, dimensions_of(access.memory), strict=True):
        if by := index.terms.get(counter):
            least, most = (index - Linear.of(counter) * by).span()
            first, last = (-most, size - 1 - least) if by > 0 else (least - size + 1, most)
            low, high = max(low, -(-first // abs(by))), min(high, last // abs(by))
    return low, high
