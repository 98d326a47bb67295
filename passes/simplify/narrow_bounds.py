"""Giving run-time loop bounds the range that the memories allow, so that counters can be narrow."""

from __future__ import annotations

from functools import reduce
from operator import and_, or_

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith
from ...ir.spans import Span
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import (
    Access,
    Counted,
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
    low, high = _useful(loop, Span(least, most))
    starts = not fixed.isdisjoint(bounds.lowers)
    low, high = low if starts else least, high + 1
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


def _useful(loop: Counted, whole: Span) -> Span:
    """The part of the counter's `whole` range in which an iteration has an effect and stays in bounds."""
    counter, allowed = counters_of(loop)[0], dict[object, Span]()  # by block
    for access in (accesses := accesses_in(loop)):
        allowed[access.op.parent] = _in_bounds(access, counter, allowed.get(access.op.parent, whole))
    effects = [terminator(loop.body.block)] if loop.results else [x.op for x in accesses if x.writes]
    spans = [reduce(and_, (allowed.get(x.parent, whole) for x in (op, *ancestors(op)))) for op in effects]
    return reduce(or_, spans or [whole])


def _in_bounds(access: Access, counter: SSAValue, span: Span) -> Span:
    """The part of the counter's `span` in which the access can be in bounds."""
    for index, size in zip(access.indices, dimensions_of(access.memory), strict=True):
        if by := index.terms.get(counter):
            least, most = (index - Linear.of(counter) * by).span()
            first, last = (-most, size - 1 - least) if by > 0 else (least - size + 1, most)
            span &= Span(-(-first // abs(by)), last // abs(by))
    return span
