"""Sums of piecewise quasi-polynomials, such as the iterations inside an affine loop, from a few terms."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import pairwise
from math import comb

# A count, and the cases that it went through. Where those stay the same, one formula gives the count.
CaseCount = tuple[int, Hashable]


def length(steps: range) -> int:
    """As `len`, which gives up past a machine word."""
    return max(-((steps.start - steps.stop) // steps.step), 0)


def total(term: Callable[[int], CaseCount], steps: range, period: int, degree: int) -> CaseCount:
    """The sum of `term`, which within a case is a polynomial on every `period`-th of the `steps`.

    Each is fitted to its first terms and checked on two far ones. One that fails has a longer period.
    """
    amount, cases = 0, set[Hashable]()
    pending = [steps[at::period] for at in range(period)] if length(steps) > period * 2 * (degree + 3) else []
    for count, case in () if pending else map(term, steps):
        amount += count
        cases.add(case)
    while pending:
        steps = pending.pop()
        run = steps[: _run_length(term, steps)]
        cases.add(term(run[0])[1])
        if (fitted := _fitted(term, run, degree)) is None:
            pending += filter(None, (run[at :: max(period, 2)] for at in range(max(period, 2))))
        amount += fitted or 0
        pending += filter(None, [steps[length(run) :]])
    return amount, frozenset(cases)


def _run_length(term: Callable[[int], CaseCount], steps: range) -> int:
    """How many of the first steps are of one case. Linear conditions bound a case, so it does not return."""
    case, low, high = term(steps[0])[1], 0, length(steps) - 1
    if term(steps[high])[1] == case:
        return high + 1
    while high - low > 1:
        middle = (low + high) // 2 if low else 1
        low, high = (middle, high) if term(steps[middle])[1] == case else (low, middle)
    return high


def _fitted(term: Callable[[int], CaseCount], steps: range, degree: int) -> int | None:
    """The sum by Newton's forward differences; None if the terms are no polynomial of that degree."""
    row, differences, count = [term(step)[0] for step in steps[: degree + 1]], list[int](), length(steps)
    while row:
        differences.append(row[0])
        row = [after - before for before, after in pairwise(row)]
    for at in (count // 2, count - 1):
        if term(steps[at])[0] != sum(each * comb(at, order) for order, each in enumerate(differences)):
            return None
    return sum(each * comb(count, order + 1) for order, each in enumerate(differences))
