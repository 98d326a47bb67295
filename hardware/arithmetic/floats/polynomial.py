"""Smooth functions in fixed point: a table of polynomials, evaluated by Horner's rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from itertools import count

from ...graph import Node
from ..products import scaled_product

Function = Callable[[Decimal], Decimal]

PRECISE = Context(prec=45)  # twice the digits of the widest result, which f64's `powf` needs
_INDEX_BITS = 6  # a table of 64 entries is one LUT6, or four LUT4s, for each bit
_ENDS = (Decimal("-0.9999"), Decimal("0.9999"))  # where Chebyshev interpolation errs most


def _interpolate(function: Function, degree: int) -> list[Decimal]:
    """Coefficients, lowest first, of the polynomial that meets `function` at Chebyshev's nodes in (-1, 1)."""
    nodes = [Decimal(f"{math.cos(math.pi * (k + 0.5) / (degree + 1)):.6f}") for k in range(degree + 1)]
    terms = [function(node) for node in nodes]
    for order in range(1, degree + 1):  # Newton's divided differences
        for k in range(degree, order - 1, -1):
            terms[k] = (terms[k] - terms[k - 1]) / (nodes[k] - nodes[k - order])
    for order in reversed(range(degree)):  # multiplied out
        for k in range(order, degree):
            terms[k] -= nodes[order] * terms[k + 1]
    return terms


def _fit(function: Function, segments: int, degree: int, tolerance: Decimal) -> list[list[Decimal]] | None:
    """A polynomial for each equal segment of [0, 1), if that degree is enough for all."""
    rows = []
    for segment in range(segments):

        def piece(offset: Decimal, middle: int = 2 * segment + 1) -> Decimal:
            return function((middle + offset) / (2 * segments))

        row = _interpolate(piece, degree)
        if any(abs(sum(c * end**k for k, c in enumerate(row)) - piece(end)) > tolerance for end in _ENDS):
            return None
        rows.append(row)
    return rows


def approximate(function: Function, x: Node, width: int, accuracy: int) -> tuple[Node, int]:
    """`function(x / 2 ** width)` to within 2 ** -`accuracy`, and how many fraction bits that value has.

    The function may jump at multiples of an eighth. Half the error is the polynomial's, half is rounding.
    """
    index_bits = min(max(accuracy // 3, 3), _INDEX_BITS, width - 1)
    with localcontext(PRECISE):
        tolerance = Decimal(2) ** -(accuracy + 1)
        rows = next(filter(None, (_fit(function, 1 << index_bits, d, tolerance) for d in count(1))))
        point = accuracy + (7 * len(rows[0]) - 6).bit_length()  # each step errs by 3.5 units at most
        columns = [[round(c * (1 << point)) for c in column] for column in zip(*rows, strict=True)]
    places = width - index_bits - 1
    index, offset = x >> (places + 1), (x ^ (1 << places)).wrap(places + 1, signed=True)
    total = index.lookup(columns.pop())
    for column in reversed(columns):
        kept = min(places, total.width)
        total = index.lookup(column) + scaled_product(total, offset >> (places - kept), kept)
    return total, point
