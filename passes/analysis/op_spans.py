"""The span of each integer op's result, from those of its operands.

A span stands for its values modulo 2 ** N, so an `i8` may have the span 0..200 as well as -100..100.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from xdsl.ir import Operation

from ...ir.spans import Span, bitwise_span, fitting, masked_span, monotone
from ...ir.types import bit_width

_Rule = Callable[..., Span | None]  # takes the width of the first operand, then each operand's span


def _reading(signed: bool, rule: Callable[..., Span | None]) -> _Rule:
    return lambda width, *spans: rule(*(span.wrap(width, signed) for span in spans))


def _of_both_signs(name: str, rule: Callable[..., Span | None]) -> dict[str, _Rule]:
    return {name.format("s"): _reading(True, rule), name.format("u"): _reading(False, rule)}


def _quotient(a: Span, b: Span) -> Span:
    """However it is rounded."""
    if b.low > 0:
        return monotone(operator.floordiv, a, b) | monotone(lambda x, y: -(-x // y), a, b)
    most = max(-a.low, a.high)
    return Span(-most if a.signed or b.signed else 0, most)


def _floor(a: Span, b: Span) -> Span:
    return monotone(operator.floordiv, a, b) if b.low > 0 else _quotient(a, b)


def _remainder(a: Span, b: Span) -> Span:
    most = max(-b.low, b.high, 1) - 1
    return Span(max(min(a.low, 0), -most), min(max(a.high, 0), most))


def _shifted_left(width: int, a: Span, b: Span) -> Span | None:
    return monotone(operator.lshift, a, b) if Span(0, width - 1).holds(b) else None


def _shifted_right(signed: bool) -> _Rule:
    def rule(width: int, a: Span, b: Span) -> Span:
        amount = Span(*(min(end, width) for end in b.wrap(width)))
        return monotone(operator.rshift, a.wrap(width, signed), amount)

    return rule


_RULES: dict[str, _Rule] = {
    "arith.addi": lambda _, a, b: Span(a.low + b.low, a.high + b.high),
    "arith.subi": lambda _, a, b: Span(a.low - b.high, a.high - b.low),
    "arith.muli": lambda _, a, b: monotone(operator.mul, a, b),
    "arith.andi": lambda _, a, b: masked_span(a, b),
    **dict.fromkeys(("arith.ori", "arith.xori"), lambda _, a, b: bitwise_span(a, b)),
    "arith.shli": _shifted_left,
    "arith.shrsi": _shifted_right(True),
    "arith.shrui": _shifted_right(False),
    **_of_both_signs("arith.div{}i", lambda a, b: (_quotient if a.signed else _floor)(a, b)),
    **_of_both_signs("arith.ceildiv{}i", _quotient),
    "arith.floordivsi": _reading(True, _floor),
    **_of_both_signs("arith.rem{}i", _remainder),
    **_of_both_signs("arith.min{}i", lambda a, b: monotone(min, a, b)),
    **_of_both_signs("arith.max{}i", lambda a, b: monotone(max, a, b)),
    **_of_both_signs("arith.ext{}i", lambda a: a),
    "arith.index_cast": _reading(True, lambda a: a),
    "arith.index_castui": _reading(False, lambda a: a),
    "arith.trunci": lambda _, a: a,
    "math.absi": _reading(True, lambda a: Span(0, max(-a.low, a.high))),
    **dict.fromkeys(("math.ctlz", "math.cttz", "math.ctpop"), lambda width, _: Span(0, width)),
}


def has_rule(op: Operation) -> bool:
    return op.name in _RULES


def result_span(op: Operation, operands: Sequence[Span]) -> Span:
    """Of an op that has a rule."""
    width = bit_width(op.results[0].type)
    span = _RULES[op.name](bit_width(op.operands[0].type), *operands)
    return fitting(span or Span.bits(width + 1), width)


def where(predicate: str, a: Span, b: Span, width: int) -> Span | None:
    """The part of `a` in which `arith.cmpi` can hold with some value of `b`; None if there is none."""
    signed = predicate[0] == "s" or (predicate in ("eq", "ne") and (a | b).signed)
    a, b = a.wrap(width, signed), b.wrap(width, signed)
    if predicate == "ne":
        left = Span(a.low + (b.low == b.high == a.low), a.high - (b.low == b.high == a.high))
    elif predicate == "eq":
        left = a & b
    elif predicate[1] == "l":
        left = a & Span(a.low, b.high - (predicate[2] == "t"))
    else:
        left = a & Span(b.low + (predicate[2] == "t"), a.high)
    return left if left.low <= left.high else None
