"""Recognising a `while` loop that counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ....hardware.components import closure
from ....ir.constants import integer_of
from ....ir.dialects import affine, arith, memref, scf
from ....ir.spans import Span
from ....ir.types import bit_width, signed
from ...analysis.effects import is_pure
from ...analysis.queries import defined_in, is_root, yielded
from ...analysis.tracing import range_of
from ...rewriting.bundles import bundles

# A 64-bit counter this far from the ends of its range cannot reach them in any run that finishes.
FAR = 1 << 62

_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass(frozen=True)
class Counting:
    """The loop goes on while `counter + offset` has not passed `bound`, and `counter` moves by `step`."""

    counter: BlockArgument
    offset: int
    step: int
    bound: SSAValue
    relation: str  # "lt", "le", "gt", "ge" or "ne"
    is_signed: bool
    extension: arith.ExtSIOp | arith.ExtUIOp | None = None  # of a counter that is narrower than its bound


def count_of(loop: scf.WhileOp) -> Counting | None:
    condition = yielded(loop.before_region.block)[0]
    test = condition.owner
    if not isinstance(test, arith.CmpiOp) or test.mnemonic == "eq" or not 1 < bit_width(test.lhs.type) <= 64:
        return None
    relation = test.mnemonic[-2:]
    sides = (test.lhs, test.rhs, relation), (test.rhs, test.lhs, _MIRRORED.get(relation, relation))
    for tested, bound, relation in sides:
        extension = tested.owner if isinstance(tested.owner, arith.ExtSIOp | arith.ExtUIOp) else None
        counter, offset, _ = _offset(tested := extension.input if extension else tested, loop)
        if not isinstance(counter, BlockArgument) or counter.owner is not loop.before_region.block:
            continue
        if counter.type != tested.type:
            continue
        base, step, no_wrap = _offset(yielded(loop.after_region.block)[counter.index], loop)
        count = Counting(counter, offset, step, bound, relation, test.mnemonic[0] != "u", extension)
        if base is not counter or not step or invariant_ops(bound, loop) is None:
            continue
        if _ends_narrow(count, loop) if extension else _ends(count, loop, no_wrap):
            return count
    return None


def _offset(value: SSAValue, loop: scf.WhileOp) -> tuple[SSAValue, int, bool]:
    """`value`, on a trip that goes on, as a base and a constant; and whether every step promises `nsw`."""
    condition, *relayed = yielded(loop.before_region.block)
    total, no_wrap, width = 0, True, bit_width(value.type)
    while defined_in(value, loop):
        op = value.owner
        if isinstance(value, BlockArgument) and op is loop.after_region.block:
            value = relayed[value.index]
        elif isinstance(op, arith.AddiOp | arith.SubiOp) and (amount := integer_of(op.rhs)) is not None:
            total += amount if isinstance(op, arith.AddiOp) else -amount
            no_wrap &= any(flag.value == "nsw" for flag in op.overflow_flags.data)
            value = op.lhs
        elif (
            isinstance(op, arith.TruncIOp | arith.ExtSIOp | arith.ExtUIOp)
            and bit_width(op.input.type) >= width
        ):
            value, no_wrap = op.input, False  # C computes in `int`, and the low bits are the same
        elif isinstance(op, arith.SelectOp) and op.cond is condition:
            value = op.lhs
        elif isinstance(op, scf.IfOp) and op.cond is condition:
            value = yielded(op.true_region.block)[op.results.index(value)]
        else:
            break
    return value, signed(total, width), no_wrap


def _ends(count: Counting, loop: scf.WhileOp, no_wrap: bool) -> bool:
    """Whether the counter meets its bound without wrapping, in every run that finishes."""
    width, stride, rising = bit_width(count.counter.type), abs(count.step), count.step > 0
    start = Span(*(end + count.offset for end in range_of(loop.operands[count.counter.index])))
    bound = range_of(count.bound)
    lesser, greater = (start, bound) if rising else (bound, start)
    if count.relation == "ne":
        if stride > 1:
            span = greater.low - lesser.low
            exact = start.low == start.high == signed(start.low, width) and bound.low == bound.high
            return exact and span >= 0 and span % stride == 0
        return width < 64 or is_modest(start) or is_modest(bound)
    if rising != (count.relation[0] == "l"):
        return False
    if width == 64 and not count.is_signed:
        return is_modest(lesser) and lesser.low >= 0 and (rising or bound.low >= stride)
    # Wrapping by a power of two only comes back to values that passed the test, so the loop would never end.
    if stride & (stride - 1) == 0 or (no_wrap and count.is_signed) or (width == 64 and is_modest(start)):
        return True
    reach = Span(bound.low, bound.high + stride) if rising else Span(bound.low - stride, bound.high)
    return Span.bits(width, count.is_signed).holds(reach)


def _ends_narrow(count: Counting, loop: scf.WhileOp) -> bool:
    """As `_ends`, for a counter that is extended to be compared."""
    width, stride, rising = bit_width(count.counter.type), abs(count.step), count.step > 0
    is_signed, bound = isinstance(count.extension, arith.ExtSIOp), range_of(count.bound)
    start = Span(*(end + count.offset for end in range_of(loop.operands[count.counter.index])))
    start, values = start.wrap(width, is_signed), Span.bits(width, is_signed)
    if count.relation == "ne":
        lesser, greater = (start, bound) if rising else (bound, start)
        return stride == 1 and values.holds(bound) and lesser.high <= greater.low
    if rising != (count.relation[0] == "l") or not (count.is_signed or rising or bound.low >= 0):
        return False
    fits = values.holds(Span(bound.low - stride * (not rising), bound.high + stride * rising))
    if is_signed and not count.is_signed:
        # An `int` against a `size_t` would wrap only after 2 ** 31 iterations, ten times what a run may take.
        return rising and start.low >= 0 and ((fits and bound.low >= 0) or (width >= 32 and stride == 1))
    return fits or stride & (stride - 1) == 0


def is_modest(span: Span) -> bool:
    return span.low > -FAR and span.high < FAR


def invariant_ops(value: SSAValue, loop: scf.WhileOp) -> list[Operation] | None:
    """The ops of the loop's test, in order, that `value` comes from, if it is the same on every trip."""
    needed = {x.owner for x in closure([value], partial(_inputs, loop)) if defined_in(x, loop)}
    if not all(isinstance(op, Operation) and (is_pure(op) or _reads_unchanged(op, loop)) for op in needed):
        return None
    return [op for op in loop.before_region.block.ops if op in needed]


def _inputs(loop: Operation, value: SSAValue) -> Sequence[SSAValue]:
    return value.op.operands if isinstance(value, OpResult) and defined_in(value, loop) else ()


def _reads_unchanged(load: Operation, loop: scf.WhileOp) -> bool:
    if not isinstance(load, affine.LoadOp | memref.LoadOp) or not _is_distinct(load.memref):
        return False

    def harmless(op: Operation) -> bool:
        if isinstance(op, affine.StoreOp | memref.StoreOp):
            return _is_distinct(op.memref) and op.memref is not load.memref
        inert = affine.LoadOp | memref.LoadOp | affine.YieldOp | scf.YieldOp | scf.ConditionOp
        return is_pure(op) or isinstance(op, inert) or bool(bundles(op))

    return all(map(harmless, loop.walk()))


def _is_distinct(memory: SSAValue) -> bool:
    """Whether no other root can name the same words. Two ops may get the same global."""
    return is_root(memory) and not isinstance(memory.owner, memref.GetGlobalOp)
