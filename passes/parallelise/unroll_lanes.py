"""Giving each lane its own copy of the ops, with inner loops shared between them (unroll-and-jam)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.trees import tree
from ...ir.dialects import affine
from ..analysis.effects import is_speculatable
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import (
    Constraint,
    Counted,
    body_of,
    constraints_of,
    counters_of,
    holds_loop,
    inits_of,
    is_lane_loop,
    yielded,
)
from ..analysis.reduction import reductions_of
from ..analysis.tracing import bounds_of
from ..rewriting.base import FunctionPass
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter, Fill


class UnrollLanes(FunctionPass):
    """Each lane of a split loop becomes ops of its own. Its number is then a constant, so its switches fold.

    affine.parallel (%lane) = (0) to (2) {            affine.for %k = 0 to 8 {
      affine.for %k = 0 to 8 {                  ->      affine.load %a[%k, 0]
        affine.load %a[%k, %lane]                       affine.load %a[%k, 1]
    """

    name = "unroll-lanes"

    def run(self, function: FuncOp) -> None:
        for loop in [loop for loop in function.walk(region_first=True) if is_lane_loop(loop)]:
            assert isinstance(loop, Counted | affine.ParallelOp)
            _unroll(loop)


@dataclass(frozen=True)
class _Lane:
    copier: Copier
    active: tuple[Constraint, ...] = ()

    def within(self, constraints: Sequence[Constraint]) -> _Lane:
        return _Lane(self.copier, (*self.active, *(c for c in constraints if c.decide() is not True)))

    def copy(self, op: Operation, emitter: Emitter) -> None:
        """An op that could have an effect, or fail, runs only while the lane is active."""
        if not self.active or is_speculatable(op):
            self.copier.copy(op, emitter)
            return

        def fill(inner: Emitter) -> list[SSAValue]:
            self.copier.copy(op, inner)
            return self.copier.all(op.results, inner)

        self.copier.bind(op.results, when(emitter.standing_for(op), self.active, op.result_types, fill))


def _unroll(loop: Counted | affine.ParallelOp) -> None:
    emitter, block = Emitter.before(loop), loop.body.block
    ranges = [range(0, b.uppers[0].offset, b.step.offset) for b in map(bounds_of, counters_of(loop))]
    kinds = reductions_of(loop) if isinstance(loop, Counted) else loop.kinds
    lanes = []
    for numbers in product(*ranges):
        lanes.append(_Lane(Copier()))
        lanes[-1].copier.forms |= zip(counters_of(loop), map(Linear, numbers), strict=True)
        lanes[-1].copier.bind(block.args[len(numbers) :], inits_of(loop) if isinstance(loop, Counted) else ())
    _jam(block, lanes, emitter)
    shares = zip(*(lane.copier.all(yielded(block), emitter) for lane in lanes), strict=True)
    combiners = [partial(emitter.combine, str(kind)) for kind in kinds]
    replace(loop, [*map(tree, combiners, shares)])


def _jam(block: Block, lanes: Sequence[_Lane], emitter: Emitter) -> None:
    for shared, group in groupby(body_of(block), holds_loop):
        ops = list(group)
        if not shared:
            for lane, op in product(lanes, ops):
                lane.copy(op, emitter)
            continue
        for op in ops:
            if isinstance(op, Counted):
                _jam_loop(op, lanes, emitter.standing_for(op))
            else:
                assert isinstance(op, affine.IfOp)
                _jam_branch(op, lanes, emitter.standing_for(op))


def _giving(values: Sequence[SSAValue]) -> Fill:
    return lambda _: values


def _jam_branch(op: affine.IfOp, lanes: Sequence[_Lane], emitter: Emitter) -> None:
    """The condition moves into the loops, where it switches lanes off."""
    conditions = [[c.mapped(lane.copier.form) for c in constraints_of(op)] for lane in lanes]
    then, otherwise = op.then_region.block, op.else_region.first_block
    _jam(then, [lane.within(condition) for lane, condition in zip(lanes, conditions, strict=True)], emitter)
    for lane, condition in zip(lanes, conditions, strict=True) if otherwise else ():
        taken = _giving(lane.copier.all(yielded(then), emitter))
        other = otherwise and lane.copier.filling(otherwise, lane.copy)
        lane.copier.bind(op.results, when(emitter, condition, op.result_types, taken, other))


def _jam_loop(loop: Counted, lanes: Sequence[_Lane], emitter: Emitter) -> None:
    """One loop over the union of the lanes' ranges."""
    block, count = loop.body.block, len(loop.results)
    ranges = [bounds_of(block.args[0]).mapped(lane.copier.form) for lane in lanes]

    def widest(sides: Sequence[tuple[Linear, ...]], pick: Callable[..., Linear]) -> tuple[Linear, ...]:
        return tuple(pick(options, key=lambda form: form.offset) for options in zip(*sides, strict=True))

    lowers, uppers = widest([b.lowers for b in ranges], min), widest([b.uppers for b in ranges], max)
    inits = [value for lane in lanes for value in lane.copier.all(inits_of(loop), emitter)]
    new = emitter.loop(Bounds(lowers, uppers, ranges[0].step), inits)
    adopt(new, loop)
    counter, *carried = new.body.block.args
    inner, at = emitter.inside(new.body.block), Linear.of(counter)
    limits = [
        [Constraint(at - own) for own in bounds.lowers if own not in lowers]
        + [Constraint(own - at - 1) for own in bounds.uppers if own not in uppers]
        for bounds in ranges
    ]
    shares = [slice(number * count, (number + 1) * count) for number in range(len(lanes))]
    for lane, share in zip(lanes, shares, strict=True):
        lane.copier.bind(block.args, [counter, *carried[share]])
        lane.copier.bind(loop.results, new.results[share])
    _jam(block, [lane.within(own) for lane, own in zip(lanes, limits, strict=True)], inner)
    following: list[SSAValue] = []
    for lane, own, share in zip(lanes, limits, shares, strict=True) if count else ():
        stepped = _giving(lane.copier.all(yielded(block), inner))
        following += when(inner, own, loop.result_types, stepped, _giving(carried[share]))
    inner.finish(following)
