"""Integer quotients and remainders: by a multiplication for a constant, else by long division."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from ..graph import Node, Operand, Span, Unit
from .bits import magnitude, negate_if
from .constant_division import ConstantDivision
from .products import multiply
from .recurrences import Recurrence, Stepped, Steps

_TABLE_BITS = 6  # a function of so few bits is a small table
_NARROW_BITS = 20  # addresses: their products with a reciprocal are adders, not DSP blocks


class _NodeDivision(ConstantDivision[Node]):
    """A narrow dividend takes a table."""

    def apply(self, function: Callable[..., Any], a: Operand, b: Operand) -> Node:
        return (Node.ne if function is operator.ne else function)(self.dividend.graph.node(a), b)

    def sign(self) -> Node:
        return (self.dividend < 0).wrap(1, signed=True)

    def if_below(self, bound: int, then: Operand, otherwise: Operand) -> Node:
        return (self.dividend < bound).mux(then, otherwise)

    def modulo(self) -> Node:
        if self.shift is None and self.span.width <= _TABLE_BITS and not self.span.signed:
            return self.dividend.lookup([n % self.divisor for n in range(self.span.high + 1)])
        return super().modulo().within(0, self.divisor - 1)

    def scaled(self, value: Node, span: Span, factor: int, shift: int) -> Node:
        width = Span(span.low * factor, span.high * factor).width
        return (value * factor if span.width <= _NARROW_BITS else multiply(value, factor, width)) >> shift

    def left_by(self, quotient: Node, span: Span) -> Node:
        width, divisor = span.width, self.divisor
        quotient = quotient.wrap(width)
        whole = quotient * divisor if width <= _NARROW_BITS else multiply(quotient, divisor, width)
        return (self.dividend.wrap(width) - whole.wrap(width)).wrap(width, span.signed).within(*span)

    def by_reciprocal(self, value: Node, span: Span) -> Node:
        value, low, high = value.within(*span), span.low // self.divisor, span.high // self.divisor
        if span.signed:
            return super().by_reciprocal(value, span)
        if span.width <= _TABLE_BITS:
            return value.lookup([n // self.divisor for n in range(span.high + 1)]).within(low, high)
        return super().by_reciprocal(value, span).within(low, high)


def floor_divide(value: Node, divisor: int) -> Node:
    """`value // divisor` for a positive constant."""
    return _NodeDivision(value, value.span, divisor).floor.within(*(end // divisor for end in value.span))


def floor_modulo(value: Node, divisor: int) -> Node:
    """`value % divisor` for a positive constant."""
    return _NodeDivision(value, value.span, divisor).modulo()


@cache
def divider(a_width: int, b_width: int) -> Unit:
    """The unsigned quotient, above `b_width` bits of remainder."""

    def build(steps: Steps, a: Node, b: Node) -> Node:
        zero, divisor = a.graph.node(0), steps.kept(b)
        quotient, rest = steps.run(
            Recurrence(
                count=a_width, rest=zero, digits=zero, source=a, width=a_width, divisor=lambda _: divisor
            )
        )
        return quotient.append(rest, b_width)

    return Stepped(f"div_{a_width}by{b_width}", (Span.bits(a_width), Span.bits(b_width)), build)


def division(kind: str, a: Node, b: Node) -> Node:
    """The "div", "rem", "floordiv" or "ceildiv", as `arith` has them."""
    if b.constant:
        return _NodeDivision(a, a.span, abs(b.parameter)).result(kind, negative=b.parameter < 0)
    x, y = magnitude(a), magnitude(b)
    a_width, b_width = (-(-v.width // 4) * 4 for v in (x, y))
    both = a.graph.call(divider(a_width, b_width), x, y)
    quotient, rest = (both >> b_width).wrap(x.width), both.wrap(min(x.width, y.width))
    opposite = (a < 0) ^ (b < 0)
    quotient, rest = negate_if(opposite, quotient), negate_if(a < 0, rest)
    if kind == "floordiv":
        return quotient - (rest.ne(0) & opposite)
    if kind == "ceildiv":
        return quotient + (rest.ne(0) & ~opposite)
    return rest if kind == "rem" else quotient
