"""Polynomials with integer coefficients, in unknowns that are numbered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from itertools import product
from operator import mul

from ...ir.spans import Span, linear_span, monotone

Monomial = tuple[int, ...]  # its unknowns, in order and with repeats


class Polynomial:
    """Immutable."""

    __slots__ = ("terms",)

    def __init__(self, terms: Mapping[Monomial, int] | int = 0) -> None:
        given = {(): terms} if isinstance(terms, int) else terms
        self.terms: Mapping[Monomial, int] = {monomial: by for monomial, by in given.items() if by}

    @staticmethod
    def of(unknown: int) -> Polynomial:
        return Polynomial({(unknown,): 1})

    @property
    def unknowns(self) -> set[int]:
        return {unknown for monomial in self.terms for unknown in monomial}

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, by in _lifted(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + by
        return Polynomial(terms)

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        terms: dict[Monomial, int] = {}
        for (left, a), (right, b) in product(self.terms.items(), _lifted(other).terms.items()):
            monomial = tuple(sorted(left + right))
            terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def divided(self, unknown: int) -> tuple[Polynomial, Polynomial]:
        """The quotient, and the terms that lack the unknown."""
        quotient: dict[Monomial, int] = {}
        for monomial, by in self.terms.items():
            if unknown in monomial:
                at = monomial.index(unknown)
                quotient[monomial[:at] + monomial[at + 1 :]] = by
        return Polynomial(quotient), Polynomial({m: by for m, by in self.terms.items() if unknown not in m})

    def given(self, values: Mapping[int, Polynomial]) -> Polynomial:
        """With `values` in place of some unknowns."""
        total = Polynomial()
        for monomial, by in self.terms.items():
            total += reduce(mul, (values.get(x) or Polynomial.of(x) for x in monomial), Polynomial(by))
        return total

    def span(self, span_of: Callable[[int], Span]) -> Span:
        def of_monomial(monomial: Monomial) -> Span:
            return reduce(lambda a, b: monotone(mul, a, b), map(span_of, monomial), Span(1, 1))

        return linear_span(0, [(of_monomial(monomial), by) for monomial, by in self.terms.items()])


def _lifted(value: Polynomial | int) -> Polynomial:
    return Polynomial(value) if isinstance(value, int) else value
