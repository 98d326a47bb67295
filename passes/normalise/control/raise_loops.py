"""Counted loops of every kind become `scf.for` loops over `index`."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ....ir.dialects import arith, scf
from ....ir.marks import settings_of
from ....ir.types import INDEX, INDEX_WIDTH, bit_width
from ...analysis.effects import is_speculatable
from ...analysis.queries import body_of, yielded
from ...analysis.tracing import linear, range_of
from ...rewriting.base import KernelPass
from ...rewriting.edits import replace, substitute
from ...rewriting.emit import Emitter
from .counted import FAR, Counting, count_of, invariant_ops, is_modest


class RaiseLoops(KernelPass):
    """A `while` loop that steps a counter to an unchanging bound, and a `for` loop over a narrow integer.

    scf.while (%i = %c0_i32) {                      scf.for %k = %c0 to %bound step %c1 {
      %more = arith.cmpi slt, %i, %n          ->      %i = arith.index_cast %k : index to i32
      scf.condition(%more) %i                         ...
    } do { ... scf.yield %i_plus_1 }                }
    """

    name = "raise-loops"

    def run(self, function: FuncOp) -> None:
        for loop in list(function.walk()):
            if isinstance(loop, scf.WhileOp):
                raise_counted(loop)
            elif isinstance(loop, scf.ForOp) and (loop.is_unsigned or loop.lb.type != INDEX):
                _index_for(loop)


def _for(emitter: Emitter, ends: Sequence[SSAValue], step: SSAValue, inits: Sequence[SSAValue]) -> scf.ForOp:
    body = Block(arg_types=[INDEX, *(value.type for value in inits)])
    return emitter.insert(scf.ForOp(ends[0], ends[1], step, inits, Region(body)))


def _index_for(loop: scf.ForOp) -> None:
    emitter, kind, old = Emitter.before(loop), loop.lb.type, loop.body.block
    if bit_width(kind) > 64 or (bit_width(kind) == 64 and loop.is_unsigned):
        _count_by_while(loop)
        return
    lower, upper, step = (
        emitter.resize(each, INDEX, is_signed=not loop.is_unsigned) for each in loop.operands[:3]
    )
    new = _for(emitter, (lower, upper), step, loop.iter_args)
    new.attributes |= settings_of(loop)
    inner = emitter.inside(new.body.block)
    counter, *carried = inner.arguments
    counter.name_hint = old.args[0].name_hint
    inner.finish(inner.absorb(old, [inner.resize(counter, kind, is_signed=True), *carried]))
    replace(loop, new.results)


def _count_by_while(loop: scf.ForOp) -> None:
    """For a counter that `index` cannot hold."""
    new, test, body = Emitter.before(loop).repeat([loop.lb, *loop.iter_args])
    new.attributes |= settings_of(loop)
    more = test.compare("ult" if loop.is_unsigned else "slt", test.arguments[0], loop.ub)
    test.insert(scf.ConditionOp(more, *test.arguments))
    values = body.absorb(loop.body.block, body.arguments)
    body.finish([body.op(arith.AddiOp, body.arguments[0], loop.step), *values])
    replace(loop, new.results[1:])
    raise_counted(new)


def raise_counted(loop: scf.WhileOp) -> None:
    """Leaves a loop that does not count as it is."""
    if count := count_of(loop):
        _raise_while(loop, count)


def _passing_range(emitter: Emitter, first: SSAValue, count: Counting) -> tuple[SSAValue, SSAValue]:
    """A range of `index` that, walked by the size of the step, has a value for each test that passes."""
    ends = (first, count.bound) if count.step > 0 else (count.bound, first)
    lower, upper = (emitter.resize(end, INDEX, is_signed=count.is_signed) for end in ends)
    # The counter may wrap on its way to the bound.
    may_wrap = count.relation == "ne" and bit_width(first.type) < INDEX_WIDTH
    if may_wrap and (linear(upper) - linear(lower)).span().signed:
        distance = emitter.resize(emitter.op(arith.SubiOp, ends[1], ends[0]), INDEX, is_signed=False)
        return lower, emitter.op(arith.AddiOp, lower, distance)
    return lower, emitter.op(arith.AddiOp, upper, int(count.relation in ("le", "ge")))


def _raise_while(loop: scf.WhileOp, count: Counting) -> None:
    """The test runs once more than the body.

    If it is `light`, with no effect on that last run, it is copied after the loop. Any other test takes
    an extra iteration, in which the body is skipped.
    """
    emitter, before, after = Emitter.before(loop), loop.before_region.block, loop.after_region.block
    condition, start, stride = yielded(before)[0], loop.operands[count.counter.index], abs(count.step)
    invariant = invariant_ops(count.bound, loop) or []
    light = all(is_speculatable(op) or _passes_if(op, condition) or op in invariant for op in body_of(before))
    # These cases count past the greater end, for which `index` must have room.
    roomy = bit_width(start.type) < 64 or is_modest(range_of(start)) or is_modest(range_of(count.bound))
    if not roomy and (count.step < 0 or not light):
        return
    emitter.move(*invariant)
    first = emitter.op(arith.AddiOp, start, count.offset) if count.offset else start
    if count.extension:
        first = emitter.op(type(count.extension), first, to=count.bound.type)
    lower, upper = _passing_range(emitter, first, count)
    if not light:
        upper = emitter.op(arith.AddiOp, upper, stride)
        if (linear(upper) - linear(lower)).span().low < 1:
            upper = emitter.op(arith.MaxSIOp, upper, emitter.op(arith.AddiOp, lower, 1))
    shift = count.offset if count.step > 0 and range_of(lower).low > -FAR else 0  # `new` counts as `loop` did
    ends = [emitter.op(arith.SubiOp, end, shift) if shift else end for end in (lower, upper)]
    blanks = [] if light else [emitter.blank(kind) for kind in loop.result_types]
    new = _for(emitter, ends, emitter.number(stride, INDEX), [*loop.operands, *blanks])
    new.attributes |= loop.attributes

    inner = emitter.inside(new.body.block)
    position, *carried = inner.arguments
    position.name_hint = count.counter.name_hint
    if count.step < 0:
        origin = inner.resize(first, INDEX, is_signed=count.is_signed)
        position = inner.op(arith.SubiOp, origin, inner.op(arith.SubiOp, position, lower))
    state = carried[: len(loop.operands)]
    tested = inner.op(arith.SubiOp, position, count.offset - shift)
    state[count.counter.index] = inner.resize(tested, start.type, is_signed=True)
    if light:
        results = _failing_test(emitter, before, new.results)
        substitute(condition, inner.number(1, i1))
        inner.finish(inner.absorb(after, inner.absorb(before, state)[1:]))
    else:
        condition, *relayed = inner.absorb(before, state)
        inner.finish([*_guarded_body(inner, after, condition, relayed, state), *relayed])
        results = new.results[len(state) :]
    replace(loop, results)


def _passes_if(op: Operation, condition: SSAValue) -> bool:
    """Whether `op` holds work that is only done on a trip that goes on."""
    if not isinstance(op, scf.IfOp) or op.cond is not condition:
        return False
    return all(is_speculatable(each) for block in op.false_region.blocks for each in body_of(block))


def _failing_test(emitter: Emitter, test: Block, state: Sequence[SSAValue]) -> list[SSAValue]:
    """Copies the last run of a light test, and returns what it hands on."""
    copies: dict[SSAValue, SSAValue] = dict(zip(test.args, state, strict=True))

    def copy(block: Block) -> list[SSAValue]:
        for op in body_of(block):
            if not isinstance(op, scf.IfOp):
                emitter.standing_for(op).insert(op.clone(copies))
            elif op.results:
                copies.update(zip(op.results, copy(op.false_region.block), strict=True))
        return [copies.get(value, value) for value in yielded(block)]

    return copy(test)[1:]


def _guarded_body(
    emitter: Emitter,
    body: Block,
    condition: SSAValue,
    arguments: Sequence[SSAValue],
    state: Sequence[SSAValue],
) -> Sequence[SSAValue]:
    if all(map(is_speculatable, body_of(body))):
        return emitter.absorb(body, arguments)
    guard, then, otherwise = emitter.choose(condition, [value.type for value in state])
    then.finish(then.absorb(body, arguments))
    otherwise.finish(state)
    return guard.results
