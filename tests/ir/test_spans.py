"""Interval arithmetic, against every value that the operands can take."""

import operator
from itertools import product

import pytest

from tepal.ir.spans import Span, bitwise_span, linear_span, masked_span, monotone, signed_width

SPANS = [Span(low, high) for low in range(-9, 10, 2) for high in range(low, 10, 3)]


def members(span):
    return range(span.low, span.high + 1)


@pytest.mark.parametrize(
    ("function", "rule", "tight"),
    [
        (operator.mul, lambda a, b: monotone(operator.mul, a, b), True),
        (min, lambda a, b: monotone(min, a, b), True),
        (lambda x, y: 5 + 3 * x - 2 * y, lambda a, b: linear_span(5, [(a, 3), (b, -2)]), True),
        (operator.and_, masked_span, False),
        (operator.or_, bitwise_span, False),
        (operator.xor, bitwise_span, False),
        (lambda x, _: x % 8, lambda a, _: a.wrap(3), False),
        (lambda x, _: (x + 4) % 8 - 4, lambda a, _: a.wrap(3, signed=True), False),
    ],
)
def test_a_rule_holds_every_result(function, rule, tight):
    for a, b in product(SPANS, repeat=2):
        results, span = [function(x, y) for x in members(a) for y in members(b)], rule(a, b)
        assert span.low <= min(results) and max(results) <= span.high
        assert not tight or span == (min(results), max(results))


def test_widths_are_the_least_that_hold_the_span():
    for span in SPANS:
        two_s = next(n for n in range(1, 9) if -(2 ** (n - 1)) <= span.low and span.high < 2 ** (n - 1))
        assert signed_width(*span) == two_s
        assert span.width == (two_s if span.low < 0 else max(two_s - 1, 1))
