"""Giving each lane its own copy of the ops, with inner loops shared between them (unroll-and-jam)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.trees import tree
from ...ir import marks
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
from ..analysis.scans import Scan, scans_of
from ..analysis.tracing import bounds_of
from ..rewriting.base import FunctionPass
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter, Fill
from .prefix import AnyNetwork, network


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
class Lane:
    copier: Copier
    active: tuple[Constraint, ...] = ()

    def within(self, constraints: Sequence[Constraint]) -> Lane:
        return Lane(self.copier, (*self.active, *(c for c in constraints if c.decide() is not True)))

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
    lanes, is_abreast = list[Lane](), marks.INDEPENDENT in loop.attributes
    for numbers in product(*ranges):
        lanes.append(Lane(Copier()))
        lanes[-1].copier.forms |= zip(counters_of(loop), map(Linear, numbers), strict=True)
    if isinstance(loop, Counted):
        # The first lane has the loop's own start, and the others start each reduction afresh.
        starts = inits_of(loop)
        fresh = [emitter.identity(k, v.type) if k else v for k, v in zip(kinds, starts, strict=True)]
        for lane in lanes:
            lane.copier.bind(block.args[1:], starts if lane is lanes[0] else fresh)
    if isinstance(loop, Counted) and None in kinds:
        _hand_on(loop, lanes, emitter)
    elif is_abreast:
        _abreast(block, lanes, emitter)
    else:
        _jam(block, lanes, emitter)
    shares = zip(*(lane.copier.all(yielded(block), emitter) for lane in lanes), strict=True)
    pairs = zip(kinds, shares, strict=True)
    replace(loop, [tree(partial(emitter.combine, kind), own) if kind else own[-1] for kind, own in pairs])


def _hand_on(loop: Counted, lanes: Sequence[Lane], emitter: Emitter) -> None:
    """Each lane starts from the values that the one before leaves. A scan's come from a prefix network."""
    block, ops = loop.body.block, body_of(loop.body.block)
    states, nexts = block.args[1:], yielded(block)
    handed = [at for at, kind in enumerate(reductions_of(loop)) if kind is None]
    ends: dict[Operation, list[tuple[Scan, AnyNetwork]]] = {}
    for scan in scans_of(loop).found:
        last = next(op for op in reversed(ops) if any(nexts[at].owner is op for at in scan.positions))
        start = [inits_of(loop)[at] for at in scan.positions]
        ends.setdefault(last, []).append((scan, network(scan, loop, emitter.standing_for(last), start)))
    values = [inits_of(loop)[at] for at in handed]
    for lane in lanes:
        lane.copier.bind([states[at] for at in handed], values)
        for op in ops:
            lane.copy(op, emitter)
            for scan, own in ends.get(op, ()):
                after = own.advance(lane.copier, is_last=lane is lanes[-1])
                lane.copier.bind([nexts[at] for at in scan.positions], after)
        values = lane.copier.all([nexts[at] for at in handed], emitter)


def _jam(block: Block, lanes: Sequence[Lane], emitter: Emitter) -> None:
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


def _abreast(block: Block, lanes: Sequence[Lane], emitter: Emitter) -> None:
    """Op by op. Where only a claim keeps lanes apart, a load would seem to wait for another's store."""
    for op in body_of(block):
        if isinstance(op, affine.IfOp):
            _jam_branch(op, lanes, emitter.standing_for(op), _abreast)
            continue
        for lane in lanes:
            lane.copy(op, emitter)


def _giving(values: Sequence[SSAValue]) -> Fill:
    return lambda _: values


def _jam_branch(
    op: affine.IfOp,
    lanes: Sequence[Lane],
    emitter: Emitter,
    jam: Callable[[Block, Sequence[Lane], Emitter], None] = _jam,
) -> None:
    """The condition moves into the loops, where it switches lanes off."""
    conditions = [[c.mapped(lane.copier.form) for c in constraints_of(op)] for lane in lanes]
    then, otherwise = op.then_region.block, op.else_region.first_block
    jam(then, [lane.within(condition) for lane, condition in zip(lanes, conditions, strict=True)], emitter)
    for lane, condition in zip(lanes, conditions, strict=True) if otherwise else ():
        taken = _giving(lane.copier.all(yielded(then), emitter))
        other = otherwise and lane.copier.filling(otherwise, lane.copy)
        lane.copier.bind(op.results, when(emitter, condition, op.result_types, taken, other))


def _jam_loop(loop: Counted, lanes: Sequence[Lane], emitter: Emitter) -> None:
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
