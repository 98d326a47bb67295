"""Subscripts that multiply counters by run-time sizes, as `y * w + x` does, and what can be proved of them.

Their arithmetic wraps. But an access that runs is in bounds, which limits the loops that sweep it, and so the
sizes; and then nothing wraps. Signs are proved by putting bounds in the place of counters, as in Blume and
Eigenmann's range test (1994).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, takewhile

from xdsl.ir import Operation, SSAValue

from ...ir.constants import integer_of
from ...ir.dialects import affine, arith
from ...ir.spans import Span
from ...ir.types import bit_width
from .linear import Atom, Division, Linear
from .polynomials import Polynomial
from .queries import (
    Access,
    Counted,
    accesses_in,
    ancestors,
    constraints_of,
    counters_of,
    defined_in,
    dimensions_of,
)
from .tracing import bounds_of, is_counter, linear

EXACT = 1 << 10  # bits; a polynomial with so many is the value itself
_REACH = 16  # ops
_MAX_TERMS, _MAX_DEGREE = 32, 4
SIGNED_CASTS = arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp
CASTS = SIGNED_CASTS | arith.IndexCastUIOp | arith.ExtUIOp


@dataclass(frozen=True)
class Residue:
    """A value in `span` that equals `polynomial` modulo 2 ** `bits`."""

    polynomial: Polynomial
    bits: int
    span: Span


@dataclass(frozen=True)
class Subscript:
    """One index of an access: `value`, perhaps counted from the end if negative, or masked to the size."""

    access: Access
    dimension: int
    value: Residue
    from_end: bool = False
    masked: bool = False

    @property
    def size(self) -> int:
        return dimensions_of(self.access.memory)[self.dimension]


@dataclass(frozen=True)
class Range:
    """The least and the greatest values of a counter, in those of the loops around it."""

    counter: int
    lows: tuple[Polynomial, ...]
    highs: tuple[Polynomial, ...]


@dataclass(frozen=True)
class Facts:
    """What holds whenever some op runs."""

    spans: Mapping[int, Span]  # of every unknown
    ranges: tuple[Range, ...] = ()  # outermost first

    def span(self, polynomial: Polynomial) -> Span:
        return polynomial.span(self.spans.__getitem__)

    def is_exact(self, value: Residue) -> bool:
        low, high = self.span(value.polynomial)
        return max(high - value.span.low, value.span.high - low) < 1 << value.bits

    def is_natural(self, polynomial: Polynomial) -> bool:
        """Whether it can be proved not to be negative."""
        if self.span(polynomial).low >= 0:
            return True
        if not self.ranges:
            lows = {x: Polynomial.of(x) + self.spans[x].low for x in polynomial.unknowns}
            return all(by > 0 for by in polynomial.given(lows).terms.values())
        last, outer = self.ranges[-1], replace(self, ranges=self.ranges[:-1])
        slope = polynomial.divided(last.counter)[0]
        if not slope.terms or last.counter in slope.unknowns:
            return outer.is_natural(polynomial)
        ends = last.lows if outer.is_natural(slope) else last.highs if outer.is_natural(-slope) else ()
        return any(outer.is_natural(polynomial.given({last.counter: end})) for end in ends)

    def is_nonzero(self, polynomial: Polynomial) -> bool:
        """By its sign; or because it is a multiple of a size, plus less than that size but not nothing."""
        if any(self.is_natural(each - 1) for each in (polynomial, -polynomial)):
            return True
        for size in sorted(polynomial.unknowns - {each.counter for each in self.ranges}):
            rest = polynomial.divided(size)[1]
            for digit in (rest, -rest):
                if self.is_natural(digit - 1) and self.is_natural(Polynomial.of(size) - digit - 1):
                    return True
        return False


class Subscripts:
    """Those of one nest, as polynomials in its counters and in the values that tracing stops at."""

    def __init__(self, nest: Operation) -> None:
        self.atoms: list[Atom] = []  # by the numbers of the unknowns
        self._nest, self._numbers = nest, dict[object, int]()
        self._spans: dict[int, Span] = {}
        self._traced, self._sweeps = cache(self._traced), cache(self._sweeps)
        self.all = [self._subscript(a, at) for a in accesses_in(nest) for at in range(len(a.indices))]

    def _subscript(self, access: Access, dimension: int) -> Subscript:
        index, size = access.indices[dimension], dimensions_of(access.memory)[dimension]
        value = next(iter(index.values()), None)
        op = value.owner if value is not None and index == Linear.of(value) else None
        if (inner := _counted_from_end(op, size)) is not None:
            whole = self._residue(linear(inner, address=True), size.bit_length() + 1)
            return Subscript(access, dimension, replace(whole, span=Span(-size, size - 1)), from_end=True)
        bits = (size - 1).bit_length()
        if isinstance(op, arith.AndIOp) and integer_of(op.rhs) == size - 1 and size == 1 << bits:
            return Subscript(access, dimension, self._residue(linear(op.lhs), bits), masked=True)
        return Subscript(access, dimension, replace(self._residue(index, bits), span=Span(0, size - 1)))

    def _unknown(self, atom: Atom) -> Polynomial:
        """The extensions of one value are one unknown."""
        op = None if isinstance(atom, Division) else atom.owner
        is_widened = isinstance(op, CASTS) and widens(op)
        key = (
            (op.operands[0], isinstance(op, SIGNED_CASTS))
            if is_widened and isinstance(op, Operation)
            else atom
        )
        if key not in self._numbers:
            self._numbers[key] = len(self.atoms)
            self._spans[len(self.atoms)] = Linear.of(atom).span()
            self.atoms.append(atom)
        return Polynomial.of(self._numbers[key])

    def _residue(self, form: Linear, least: int, reach: int = _REACH) -> Residue:
        """Ops of fewer than `least` bits are not traced."""
        total, bits = Polynomial(form.offset), EXACT
        for atom, by in form.terms.items():
            own, its_bits = (
                (self._unknown(atom), EXACT)
                if isinstance(atom, Division)
                else self._traced(atom, least, reach)
            )
            total, bits = total + own * by, min(bits, its_bits)
        return Residue(total, bits, form.span())

    def _traced(self, value: SSAValue, least: int, reach: int) -> tuple[Polynomial, int]:
        if (constant := integer_of(value)) is not None:
            return Polynomial(constant), EXACT
        op = value.owner
        if isinstance(op, affine.ApplyOp) and reach and (form := linear(value)) != Linear.of(value):
            residue = self._residue(form, least, reach - 1)
            return residue.polynomial, residue.bits
        is_sum = isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp)
        shift = integer_of(op.rhs) if isinstance(op, arith.ShLIOp) else None
        is_known = is_sum or shift in range(63) or isinstance(op, CASTS)
        if not (is_known and reach and isinstance(op, Operation)):
            return self._unknown(value), EXACT
        if (width := min(bit_width(each.type) for each in (value, *op.operands))) < least:
            return self._unknown(value), EXACT
        parts, widths = zip(*(self._traced(each, least, reach - 1) for each in op.operands), strict=True)
        if isinstance(op, arith.AddiOp | arith.SubiOp):
            result = parts[0] + parts[1] * (1 if isinstance(op, arith.AddiOp) else -1)
        else:
            result = parts[0] * (parts[1] if is_sum else 1 << (shift or 0))
        if len(result.terms) > _MAX_TERMS or max(map(len, result.terms), default=0) > _MAX_DEGREE:
            return self._unknown(value), EXACT
        return result, min(*widths, EXACT if isinstance(op, SIGNED_CASTS) and widens(op) else width)

    def values_of(self, polynomial: Polynomial) -> Iterator[SSAValue]:
        return (v for unknown in sorted(polynomial.unknowns) for v in Linear.of(self.atoms[unknown]).values())

    def _is_fixed(self, polynomial: Polynomial, loop: Operation, *, counters: bool = False) -> bool:
        """Whether nothing in it changes within `loop`, but perhaps `counters`."""
        atoms = (self.atoms[unknown] for unknown in polynomial.unknowns)
        moving = (x for x in atoms if not (counters and isinstance(x, SSAValue) and is_counter(x)))
        return not any(defined_in(value, loop) for atom in moving for value in Linear.of(atom).values())

    def _number(self, loop: Operation) -> int:
        return min(self._unknown(counters_of(loop)[0]).unknowns)

    def _loops(self, op: Operation) -> list[Counted]:
        around = takewhile(self._nest.is_ancestor, ancestors(op))
        return [loop for loop in around if isinstance(loop, Counted) and _counts_by_one(loop)][::-1]

    def _ends(self, loop: Operation, least: int) -> tuple[list[Residue], list[Residue]]:
        bounds = bounds_of(counters_of(loop)[0])
        lows = [self._residue(lower, least) for lower in bounds.lowers]
        return lows, [self._residue(upper - 1, least) for upper in bounds.uppers]

    def facts(self, subscript: Subscript) -> Facts:
        op, least = subscript.access.op, (subscript.size - 1).bit_length() + subscript.from_end
        loops = self._loops(op)
        ends = {loop: self._ends(loop, least) for loop in loops}
        conditions = [self._residue(form, least) for form in _conditions(op, self._nest)]
        sweeps = {loop: self._sweeps(loop, tuple(loops)) for loop in loops}
        facts = Facts(spans := dict(self._spans))
        # A size that one loop limits may be the stride of another.
        for loop in [*reversed(loops), *loops]:
            (lows, highs), counter = ends[loop], self._number(loop)
            windows = [
                window for stride, window, bits in sweeps[loop] if _steps(facts.span(stride), window, bits)
            ]
            if not windows:
                continue
            start = max(low.span.high for low in lows)
            spans[counter] &= Span(spans[counter].low, start + min(windows) - 1)
            if len(lows) == len(highs) == 1:
                length = highs[0].polynomial - lows[0].polynomial
                _solve(Residue(length, min(lows[0].bits, highs[0].bits), Span(0, min(windows) - 1)), spans)
        ranges: list[Range] = []
        for loop in loops:
            counter, inner = (
                self._number(loop),
                {self._number(each) for each in loops[loops.index(loop) + 1 :]},
            )
            lows, highs = ([end.polynomial for end in side if facts.is_exact(end)] for side in ends[loop])
            for condition in (each.polynomial for each in conditions if facts.is_exact(each)):
                slope, rest = condition.divided(counter)
                if inner.isdisjoint(rest.unknowns):
                    lows += [-rest] * (slope.terms == {(): 1})
                    highs += [rest] * (slope.terms == {(): -1})
            ranges.append(Range(counter, tuple(lows), tuple(highs)))
        return Facts(spans, tuple(ranges))

    def _sweeps(self, loop: Counted, loops: Sequence[Counted]) -> list[tuple[Polynomial, int, int]]:
        """Subscripts that run in each iteration of `loop` if the innermost of `loops` runs in any.

        Of each, the stride, how many values it may have, and its bits.
        """
        found: list[tuple[Polynomial, int, int]] = []
        for each in self.all:
            if each.masked or not loop.is_ancestor(each.access.op):
                continue
            between = list(takewhile(lambda op: op is not loop, ancestors(each.access.op)))
            bounds = (form for op in between if op in loops for form in bounds_of(counters_of(op)[0]).forms())
            if not set(between) <= set(loops) or any(defined_in(v, loop) for f in bounds for v in f.values()):
                continue
            value = each.value
            stride = value.polynomial.divided(self._number(loop))[0]
            if self._is_fixed(stride, loop) and self._is_fixed(value.polynomial, loop, counters=True):
                found.append((stride, value.span.high - value.span.low + 1, value.bits))
        return found

    def is_plain(self, subscript: Subscript, facts: Facts) -> bool:
        """Whether the index is the polynomial itself."""
        value = subscript.value
        if subscript.masked or not facts.is_exact(value):
            return False
        return not subscript.from_end or facts.is_natural(value.polynomial)

    def are_apart(self, first: Subscript, second: Subscript, loop: Operation) -> bool:
        """Whether `second`, in a later iteration of `loop` than `first`, has another value."""
        early, late = self.facts(first), self.facts(second)
        counter = self._number(loop)
        for subscript, facts in ((first, early), (second, late)):
            own = [each.counter for each in facts.ranges]
            if counter not in own or not self.is_plain(subscript, facts):
                return False
            ends = (end for each in facts.ranges[own.index(counter) :] for end in (*each.lows, *each.highs))
            if not all(self._is_fixed(p, loop, counters=True) for p in (subscript.value.polynomial, *ends)):
                return False
        moving = [x for x in late.spans if not self._is_fixed(Polynomial.of(x), loop)]
        twins = {x: ~x for x in moving}
        renamed = {x: Polynomial.of(twin) for x, twin in twins.items()}
        spans = {x: span if x in twins else span & late.spans.get(x, span) for x, span in early.spans.items()}
        spans = {**late.spans, **spans, **{twin: late.spans[x] for x, twin in twins.items()}}
        ranges = list(early.ranges)
        for each in (each for each in late.ranges if each.counter in twins):
            lows, highs = (tuple(end.given(renamed) for end in side) for side in (each.lows, each.highs))
            ranges.append(
                Range(
                    ~each.counter, (Polynomial.of(counter) + 1,) if each.counter == counter else lows, highs
                )
            )
        return Facts(spans, tuple(ranges)).is_nonzero(
            second.value.polynomial.given(renamed) - first.value.polynomial
        )


def widens(cast: Operation) -> bool:
    return bit_width(cast.results[0].type) >= bit_width(cast.operands[0].type)


def _counts_by_one(loop: Counted) -> bool:
    return bounds_of(counters_of(loop)[0]).step.constant == 1


def _counted_from_end(op: object, size: int) -> SSAValue | None:
    """The `i` of `i + size if i < 0 else i`."""
    if not isinstance(op, arith.SelectOp) or not isinstance(test := op.cond.owner, arith.CmpiOp):
        return None
    gap = (linear(op.lhs, address=True) - linear(op.rhs, address=True)).constant
    is_sum = isinstance(total := op.lhs.owner, arith.AddiOp) and (total.lhs, integer_of(total.rhs)) == (
        op.rhs,
        size,
    )
    is_sign = (test.mnemonic, test.lhs, integer_of(test.rhs)) == ("slt", op.rhs, 0)
    return op.rhs if is_sign and (is_sum or gap == size) else None


def _conditions(op: Operation, nest: Operation) -> Iterator[Linear]:
    """Forms that are not negative where `op` runs."""
    for child, parent in pairwise([op, *takewhile(nest.is_ancestor, ancestors(op))]):
        if isinstance(parent, affine.IfOp) and child.parent_region() is parent.then_region:
            yield from (constraint.form for constraint in constraints_of(parent))


def _steps(stride: Span, window: int, bits: int) -> bool:
    """Whether a subscript with such a stride moves, and cannot wrap round into its window."""
    return (stride.low > 0 or stride.high < 0) and max(-stride.low, stride.high) <= (1 << bits) - window


def _solve(value: Residue, spans: dict[int, Span]) -> None:
    """Narrows the span of an unknown, if `value` is that plus a constant."""
    match [(monomial, by) for monomial, by in value.polynomial.terms.items() if monomial]:
        case [((unknown,), 1)] if Facts(spans).is_exact(value):
            offset = value.polynomial.terms.get((), 0)
            spans[unknown] &= Span(value.span.low - offset, value.span.high - offset)
