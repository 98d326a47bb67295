"""The span of every integer of a function, through branches and the values that loops carry.

A carried value starts with the span of its first value and is widened until the body keeps it there (Cousot
and Cousot, POPL 1977). A sum is then narrowed again, to what its loop's trips can add up to.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...ir.constants import integer_of
from ...ir.dialects import affine, arith, scf, ub
from ...ir.spans import Span, common, fitting, hull
from ...ir.types import bit_width, is_integer
from ..rewriting.bundles import Branch, bundles
from .op_spans import has_rule, result_span, where
from .queries import Counted, blocks_of, children, inits_of, yielded
from .tracing import NotAffine, bounds_of, is_counter, range_of

OPPOSITES = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
OPPOSITES |= {opposite: predicate for predicate, opposite in OPPOSITES.items()}

_WIDENINGS = 6  # of one value, before it gets the whole of its type
_NARROWINGS = 2  # sweeps
_REACH = 3  # how many ops a condition is followed through, to the value that it chooses
_MOST_BOUNDS = 64  # ops that are searched for the constants that a carried value may stop at
_DRIFT_REACH = 200  # ops between a carried sum and its next value


def type_span(value: SSAValue) -> Span:
    width = bit_width(value.type)
    return Span.bits(width, signed=width > 1)


class Ranges:
    """A span holds its value modulo 2 ** N, as in `op_spans`, wherever the function defines that value.

    The arguments and the results that a loop carries in one place have one span.
    """

    def __init__(self, function: Operation) -> None:
        self._spans: dict[SSAValue, Span] = {}
        self._widened: Counter[SSAValue] = Counter()
        self._changed: dict[SSAValue, int] = {}  # when each span last changed
        self._seen: dict[Operation, int] = {}  # and when each op's was last worked out
        self._time = 0
        for op in children(function):
            while self._visit(op, widening=True):
                pass
            for _ in range(_NARROWINGS if self._widened else 0):
                self._visit(op, widening=False)
            self._widened.clear()

    def __getitem__(self, value: SSAValue) -> Span:
        return self._spans.get(value) or type_span(value)

    def _set(self, value: SSAValue, span: Span) -> bool:
        if changed := self._spans.get(value) != span:
            self._time += 1
            self._spans[value], self._changed[value] = span, self._time
        return changed

    def _visit(self, op: Operation, widening: bool) -> bool:
        """Gives whether the span of a carried value changed."""
        if not op.regions:
            if len(op.results) == 1 and is_integer(op.results[0].type) and self._is_stale(op):
                self._seen[op] = self._time
                self._set(op.results[0], self._of_op(op, {}, 0))
            return False
        changed = False
        for block in blocks_of(op):
            self._enter(op, block, widening)
            for inner in block.ops:
                changed |= self._visit(inner, widening)
        if isinstance(op, Branch):
            for result in (result for result in op.results if is_integer(result.type)):
                self._set(result, self._chosen(result))
            return changed
        for sent, received in _carried(op):
            changed |= self._carry(op, sent, received, widening)
        return changed

    def _is_stale(self, op: Operation) -> bool:
        seen = self._seen.get(op, -1)
        stale = seen < 0 or isinstance(op, arith.SelectOp)
        return stale or any(self._changed.get(operand, -1) > seen for operand in op.operands)

    def _enter(self, op: Operation, block: Block, widening: bool) -> None:
        for counter in (value for value in block.args if value not in self._spans and is_counter(value)):
            self._set(counter, fitting(range_of(counter), bit_width(counter.type)))
        for sent, received in (pair for pair in _carried(op) if pair[1][0].owner is block):
            if not widening:
                self._carry(op, sent, received, widening)
            elif received[0] not in self._spans:
                for value in received:
                    self._set(value, self[sent[0]])

    def _of_op(self, op: Operation, known: Mapping[SSAValue, Span], reach: int) -> Span:
        result = op.results[0]
        if (constant := integer_of(result)) is not None:
            return fitting(Span(constant, constant), bit_width(result.type))
        if isinstance(op, ub.PoisonOp):  # Nothing reads it, or it reads as 0.
            return Span(0, 0)
        if has_rule(op):
            return result_span(op, [self._given(operand, known, reach) for operand in op.operands])
        if isinstance(op, arith.SelectOp):
            return self._chosen(result)
        return range_of(result) if isinstance(op, affine.ApplyOp) else type_span(result)

    def _given(self, value: SSAValue, known: Mapping[SSAValue, Span], reach: int) -> Span:
        """Its span where some values are `known` to have narrower ones."""
        if value in known or not reach or not isinstance(op := value.owner, Operation) or not has_rule(op):
            return known.get(value) or self[value]
        return common(self._of_op(op, known, reach - 1), self[value], bit_width(value.type))

    def _chosen(self, result: OpResult) -> Span:
        """Of a choice. Each side has the span that it has where it is chosen."""
        op, sides = result.op, _sides(result)
        if isinstance(op, arith.SelectOp | scf.IfOp):
            facts = (self._facts(op.cond, holds) for holds in (True, False))
            pairs = zip(sides, facts, strict=True)
            spans = [
                self._given(side, known, _REACH * bool(known)) for side, known in pairs if known is not None
            ]
        else:
            spans = [self[side] for side in sides]
        return _joined(spans or [type_span(result)], bit_width(result.type))

    def _facts(self, condition: SSAValue, holds: bool) -> dict[SSAValue, Span] | None:
        """The spans of what a condition compares, where it `holds` or not; None if that is nowhere."""
        test = condition.owner
        if not isinstance(test, arith.CmpiOp):
            return {}
        predicate, width = test.mnemonic if holds else OPPOSITES[test.mnemonic], bit_width(test.lhs.type)
        mirrored = predicate.translate(str.maketrans("lg", "gl"))
        a, b = self[test.lhs], self[test.rhs]
        left, right = where(predicate, a, b, width), where(mirrored, b, a, width)
        return {test.lhs: left, test.rhs: right} if left and right else None

    def _carry(
        self, loop: Operation, sent: Sequence[SSAValue], received: Sequence[SSAValue], widening: bool
    ) -> bool:
        argument = received[0]
        old, width = self[argument], bit_width(argument.type)
        new = _joined([self[value] for value in sent], width)
        if not widening:
            new = common(new, old, width)
            if isinstance(loop, Counted) and (drift := self._total_drift(loop, argument, _DRIFT_REACH)):
                new = common(fitting(_plus(self[sent[0]], drift), width), new, width)
        elif old.holds(new) or old == type_span(argument):
            return False
        else:
            self._widened[argument] += 1
            new = _widened(old, _joined([old, new], width), sent[-1], self._widened[argument])
        for value in received:
            self._set(value, new)
        return new != old

    def _total_drift(self, loop: Counted, argument: SSAValue, reach: int) -> Span | None:
        """What any number of the loop's trips add to a value that it carries."""
        block = loop.body.block
        drifts: dict[SSAValue, Span | None] = {argument: Span(0, 0)}

        def drift(value: SSAValue, reach: int) -> Span | None:
            if value not in drifts:
                inside = reach and isinstance(value, OpResult) and loop.is_ancestor(value.op)
                drifts[value] = self._drift(value, drift, reach - 1) if inside else None
            return drifts[value]

        each, trips = drift(yielded(block)[block.args.index(argument) - 1], reach), _most_trips(loop)
        return each and Span.of(0, each.low * trips, each.high * trips)

    def _drift(
        self, value: SSAValue, drift: Callable[[SSAValue, int], Span | None], reach: int
    ) -> Span | None:
        """What is added to a carried value to give `value`, if that is how it comes about."""
        assert isinstance(value, OpResult)
        op = value.op
        if isinstance(op, arith.AddiOp | arith.SubiOp):
            if first := drift(op.lhs, reach):
                term = self[op.rhs]
                return _plus(first, term if isinstance(op, arith.AddiOp) else Span(-term.high, -term.low))
            second = drift(op.rhs, reach) if isinstance(op, arith.AddiOp) else None
            return second and _plus(second, self[op.lhs])
        if isinstance(op, Counted):
            first = drift(inits_of(op)[value.index], reach)
            inner = first and self._total_drift(op, op.body.block.args[value.index + 1], reach)
            return first and inner and _plus(first, inner)
        sides = [drift(side, reach) for side in _sides(value)]
        return hull(filter(None, sides)) if sides and all(sides) else None


def _carried(op: Operation) -> Iterator[tuple[Sequence[SSAValue], Sequence[SSAValue]]]:
    """The values that are sent to each integer place of a loop, and those that receive them."""
    for bundle in () if isinstance(op, Branch) else bundles(op):
        for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
            if is_integer(received[0].type):
                yield sent, received


def _sides(result: OpResult) -> Sequence[SSAValue]:
    """What a select or a branch chooses among."""
    if isinstance(result.op, Branch):
        return [yielded(block)[result.index] for block in blocks_of(result.op)]
    return result.op.operands[1:] if isinstance(result.op, arith.SelectOp) else ()


def _plus(a: Span, b: Span) -> Span:
    return Span(a.low + b.low, a.high + b.high)


def _joined(spans: Sequence[Span], width: int) -> Span:
    """The least span that holds them all, read alike."""
    readings = (hull(fitting(s, width).wrap(width, signed) for s in spans) for signed in (width > 1, False))
    return min(readings, key=lambda span: span.high - span.low)


def _most_trips(loop: Counted) -> int:
    counter = loop.body.block.args[0]
    if not is_counter(counter):
        return 1 << bit_width(counter.type)
    try:
        bounds = bounds_of(counter)
    except NotAffine:
        return 1 << bit_width(counter.type)
    span, step = range_of(counter), max(bounds.step.constant or 1, 1)
    gaps = ((upper - lower).span().high - 1 for upper in bounds.uppers for lower in bounds.lowers)
    return max(min(span.high - span.low, *gaps) // step + 1, 0)


def _widened(old: Span, new: Span, following: SSAValue, times: int) -> Span:
    """`new`, grown to the next constants that `following` compares with or divides by, or to far beyond."""
    whole = type_span(following)
    if times > _WIDENINGS:
        return whole
    if times == 1:
        return new
    stops = {whole.low // 2, whole.high // 2, 0}
    if times < _WIDENINGS:
        stops |= {n + by for n in _bounds(following) for by in (-1, 0, 1)}
    low = max((n for n in stops if n <= new.low), default=whole.low) if new.low < old.low else new.low
    high = min((n for n in stops if n >= new.high), default=None) if new.high > old.high else new.high
    return whole if high is None else fitting(Span(low, high), bit_width(following.type))


def _bounds(value: SSAValue) -> Iterator[int]:
    pending = [value]
    for each in islice(pending, _MOST_BOUNDS):  # which grows
        if isinstance(each, OpResult):
            pending += [v for v in (*each.op.operands, *_sides(each)) if v not in pending]
            if each.op.name.startswith(("arith.cmpi", "arith.rem", "arith.min", "arith.max", "arith.andi")):
                yield from (n for n in map(integer_of, each.op.operands) if n is not None)
