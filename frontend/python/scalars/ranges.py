"""What is known about integers: it sizes Python's own, and saves hardware for signs that cannot occur.

Each integer has a form, a linear function of unknowns that have ranges. The loops and conditions around a
statement give facts about the same unknowns. Only a few terms and facts are kept, so each question is quick.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice

from ....ir.spans import Span, linear_span, monotone

_MOST_TERMS = 12  # of a form
_MOST_RELATIONS = 48  # that facts keep
_MOST_STEPS = 12  # of the search for a bound
_MOST_CONSEQUENCES = 64  # that are drawn from one assumption

_serials = count()


@dataclass(eq=False)
class Unknown:
    span: Span
    relations: Sequence[Form] = ()  # that define it: each is at least 0
    implies: tuple[Sequence[Claim], ...] = ()  # for a truth value, what follows if it is 0, and if it is 1
    serial: int = field(default_factory=_serials.__next__)


@dataclass(frozen=True)
class Form:
    constant: int
    terms: Mapping[Unknown, int] = field(default_factory=dict)

    def __add__(self, other: Form | int) -> Form:
        other = Form(other) if isinstance(other, int) else other
        sums = ((x, self.terms.get(x, 0) + other.terms.get(x, 0)) for x in {**self.terms, **other.terms})
        return Form(self.constant + other.constant, {x: factor for x, factor in sums if factor})

    def __mul__(self, by: int) -> Form:
        return Form(self.constant * by, {x: factor * by for x, factor in self.terms.items() if by})

    def __sub__(self, other: Form | int) -> Form:
        return self + other * -1

    def __rsub__(self, other: int) -> Form:
        return self * -1 + other

    @property
    def is_free(self) -> bool:
        """Whether it can be used where the facts that it was made under do not hold."""
        return not any(unknown.relations for unknown in self.terms)


@dataclass(frozen=True)
class NotZero:
    form: Form


Claim = Form | NotZero  # a form claims that it is at least 0


def between(low: int, high: int) -> Form:
    """A new unknown."""
    return Form(low) if low == high else Form(0, {Unknown(Span(low, high)): 1})


def truth_value(if_false: Sequence[Claim], if_true: Sequence[Claim]) -> Form:
    return Form(0, {Unknown(Span(0, 1), implies=(if_false, if_true)): 1})


def is_truth(form: Form, value: int) -> Claim:
    return form - 1 if value else form * -1


def either(condition: Form, chosen: Form, otherwise: Form) -> Form:
    """A choice between two truth values. If only one can give a value, that value tells which was chosen."""

    def implied(value: int) -> list[Claim]:
        sides = [
            [is_truth(condition, held), is_truth(form, value)]
            for held, form in ((1, chosen), (0, otherwise))
            if (Form(held) if form == condition else form) != Form(1 - value)
        ]
        return sides[0] if len(sides) == 1 else []

    return truth_value(implied(0), implied(1))


@dataclass(frozen=True)
class Facts:
    narrowed: Mapping[Unknown, Span] = field(default_factory=dict)
    relations: Sequence[Form] = ()  # of several unknowns: each is at least 0

    def assuming(self, *claims: Claim) -> Facts:
        narrowed, relations, pending = dict(self.narrowed), list(self.relations), list(claims)
        for claim in islice(pending, _MOST_CONSEQUENCES):  # which grows
            if isinstance(claim, NotZero):
                low, high = Facts(narrowed, relations).bounds(claim.form)
                pending += [claim.form - 1] if low >= 0 else [-1 - claim.form] if high <= 0 else []
            elif len(claim.terms) > 1:
                relations.append(claim)
            elif claim.terms:
                ((unknown, factor),) = claim.terms.items()
                low, high = before = narrowed.get(unknown, unknown.span)
                end = claim.constant // abs(factor)
                low, high = (max(low, -end), high) if factor > 0 else (low, min(high, end))
                if low <= high and (low, high) != before:  # else this code never runs, or nothing is new
                    narrowed[unknown] = Span(low, high)
                    pending += unknown.implies[low] if unknown.implies else ()
        return Facts(narrowed, relations[-_MOST_RELATIONS:])

    def bounds(self, form: Form) -> Span:
        low, high = self._least(form), -self._least(form * -1)
        return Span(low, high) if low <= high else self._plain(form)  # this code never runs

    def holds(self, difference: Form, low: int | None, high: int | None) -> Form:
        """Whether `low <= difference <= high`, where they are equal or one is None."""
        within = [
            *([] if low is None else [difference - low]),
            *([] if high is None else [high - difference]),
        ]
        all_bounds = [self.bounds(each) for each in within]
        if any(most < 0 for _, most in all_bounds) or all(least >= 0 for least, _ in all_bounds):
            return Form(int(all(most >= 0 for _, most in all_bounds)))
        return truth_value([-1 - within[0] if len(within) == 1 else NotZero(within[0])], within)

    def quotient(self, form: Form, divisor: int) -> Form:
        """Rounded down."""
        result = between(*(end // divisor for end in self.bounds(form)))
        return _defined(result, [form - result * divisor, result * divisor - form + (divisor - 1)])

    def maximum(self, a: Form, b: Form) -> Form:
        result = between(*monotone(max, self.bounds(a), self.bounds(b)))
        return _defined(result, [result - a, result - b])

    def minimum(self, a: Form, b: Form) -> Form:
        return self.maximum(a * -1, b * -1) * -1

    def shortened(self, form: Form) -> Form:
        """Its newest terms become one. The oldest stay, since they are what loops carry."""
        if len(form.terms) <= _MOST_TERMS:
            return form
        newest = sorted(form.terms, key=lambda unknown: unknown.serial)[_MOST_TERMS // 2 :]
        tail = Form(0, {unknown: form.terms[unknown] for unknown in newest})
        return form - tail + between(*self.bounds(tail))

    def _plain(self, form: Form) -> Span:
        """From the ranges of its unknowns alone."""
        terms = form.terms.items()
        return linear_span(form.constant, [(self.narrowed.get(x, x.span), factor) for x, factor in terms])

    def _least(self, form: Form) -> int:
        """Subtracts relations to cancel unknowns, as Fourier-Motzkin elimination does, breadth first."""
        best = self._plain(form)[0]
        pending: list[tuple[Form, int, tuple[Form, ...]]] = [(form, 1, ())]  # each is at most `scale * form`
        for lower, scale, used in islice(pending, _MOST_STEPS):  # which grows
            for unknown, factor in lower.terms.items():
                for relation in (*unknown.relations, *self.relations):
                    own = relation.terms.get(unknown, 0)
                    if own * factor > 0 and not any(relation is each for each in used):
                        rest = lower * abs(own) - relation * abs(factor)
                        best = max(best, -(-self._plain(rest)[0] // (scale * abs(own))))
                        pending.append((rest, scale * abs(own), (*used, relation)))
        return best


def _defined(form: Form, relations: Sequence[Form]) -> Form:
    for unknown in form.terms:
        unknown.relations = relations
    return form
