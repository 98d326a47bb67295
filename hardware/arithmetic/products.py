"""Integer products, cut into partial products that each fit one DSP block."""

from __future__ import annotations

from functools import cache
from itertools import pairwise
from operator import mul

from ...ir.spans import monotone
from ..digits import signed_digits
from ..graph import Node, Operand, Span, Unit
from .bits import fit, weighted_sum

_FEW_ROWS = 3  # a product of so few shifted copies of one operand is cheaper in logic


def _limbs(value: Node, from_top: bool) -> list[tuple[int, Node]]:
    """(position, part) pairs, cut from either end. The last part has the sign, or else one more bit."""
    size, limb = max(value.width - 1, 1), value.graph.limb
    starts = [0, *range(size % limb or limb, size, limb)] if from_top else [*range(0, size, limb)]
    return [*((at, value[at:end]) for at, end in pairwise(starts)), (starts[-1], value >> starts[-1])]


def shifted_copies(a: Node, b: Node) -> list[tuple[int, Node]]:
    sign = b.width - 1 if b.span.signed else None
    return [(at, b[at].mux(-a if at == sign else a, 0)) for at in range(b.width)]


def _rows(a: Node, b: Node) -> list[tuple[int, Node]] | None:
    """The product as shifted copies of `a`, if `b` calls for only a few."""
    if b.constant is not None:
        few = len(signed_digits(b.parameter)) <= _FEW_ROWS or a.constant is not None
        return [(0, a * b)] if few else None
    return shifted_copies(a, b) if b.width + b.span.signed <= _FEW_ROWS else None


def _partial_products(a: Node, b: Node, width: int, from_top: bool = False) -> list[tuple[int, Node]]:
    terms: list[tuple[int, Node]] = []
    for i, x in _limbs(a, from_top):
        for j, y in _limbs(b, from_top):
            if (room := width - i - j) > 0:
                p, q = (v if v.width <= room else v.wrap(room) for v in (x, y))
                rows = _rows(p, q) or _rows(q, p) or [(0, p.times(q))]
                terms += [(i + j + at, fit(row, room - at)) for at, row in rows if at < room]
    return terms


def _narrowed(result: Node, exact: Span, width: int) -> Node:
    """A product known modulo 2 ** `width` at least, in its own span where that is no wider."""
    if exact.width > width:
        return fit(result, width)
    return result.wrap(exact.width, exact.signed).within(exact.low, exact.high)


def product(a: Node, b: Operand, width: int | None = None) -> Node:
    """`a * b`, modulo 2 ** `width` if that is given, built in place: for use inside a unit."""
    b = a.graph.node(b)
    exact = monotone(mul, a.span, b.span)
    width = min(width or exact.width, exact.width)
    terms = sorted(_rows(a, b) or _rows(b, a) or _partial_products(a, b, width), key=lambda term: term[0])
    if len(terms) == 3 and a.graph.wide_limb > a.graph.limb:
        # Such blocks have an adder, which takes its own product unshifted. A chain uses two, a tree one.
        terms = [(0, weighted_sum(terms[:2])), terms[2]]
    return _narrowed(weighted_sum(terms), exact, width)


def scaled_product(a: Node, b: Operand, drop: int) -> Node:
    """`a * b >> drop` to within 2, without the least partial products. If unsigned, never too large."""
    b = a.graph.node(b)
    exact = monotone(mul, a.span, b.span)
    terms = _partial_products(a, b, exact.width + 2 * a.graph.limb, from_top=True)
    cut = max(drop - len(terms).bit_length(), 0)
    kept = [(max(at, cut), term >> max(cut - at, 0)) for at, term in terms if at + term.width > cut]
    return weighted_sum(kept) >> drop if kept else a.graph.node(0)


class Multiplier(Unit):
    """The low bits of the product of two signed numbers."""


@cache
def multiplier(a_width: int, b_width: int, width: int, limb: int, wide_limb: int = 0) -> Unit:
    spans = (Span.bits(a_width, signed=True), Span.bits(b_width, signed=True))
    name = f"mul_{a_width}x{b_width}_{width}"
    return Multiplier(name, spans, lambda a, b: product(a, b, width), limb, wide_limb)


@cache
def block_multiplier(limb: int, wide_limb: int) -> Unit | None:
    """The whole of a DSP block that has one wider operand. All the products that fit it share it."""
    wide, narrow = (Span.bits(bits + 1, signed=True) for bits in (wide_limb, limb))
    name = f"mul_{wide.width}x{narrow.width}_{wide.width + narrow.width}"
    return Multiplier(name, (wide, narrow), lambda a, b: a * b, limb, wide_limb) if wide_limb > limb else None


def multiply(a: Node, b: Operand, width: int) -> Node:
    """`a * b` modulo 2 ** `width`, exact if it fits. Uses a shared multiplier unless a few adders will do."""
    a, b = fit(a, width), fit(a.graph.node(b), width)
    exact, limb = monotone(mul, a.span, b.span), a.graph.limb
    if rows := _rows(a, b) or _rows(b, a):
        return _narrowed(weighted_sum(rows), exact, width)

    def port(value: Node) -> int:
        """Whole limbs, so that products of nearly the same size can share."""
        limbs = -(-(value.width - value.span.signed) // limb)
        return min(limbs * limb + 1, max(width, limb + 1))

    if block := block_multiplier(limb, a.graph.wide_limb):
        for operands in ((a, b), (b, a)):
            if all(span.holds(x.span) for span, x in zip(block.spans, operands, strict=True)):
                return _narrowed(a.graph.call(block, *operands), exact, width)
    a, b = sorted((a, b), key=port, reverse=True)
    full = port(a) + port(b)
    unit = multiplier(
        port(a), port(b), full if port(a) == limb + 1 else min(full, width), limb, a.graph.wide_limb
    )
    return _narrowed(a.graph.call(unit, a, b), exact, width)
