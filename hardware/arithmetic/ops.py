"""From an op to its rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Operation

from ...ir.dialects import arith
from ...ir.errors import TepalError
from ...ir.semantics import constant_bits
from ...ir.types import bit_width, is_float
from ..graph import Graph, Node, Span
from .bits import fit
from .floats.ops import APPROXIMATED, FLOAT_RULES
from .integer_ops import INTEGER_RULES, NARROW_RULES

_RULES = INTEGER_RULES | FLOAT_RULES


def _key(op: Operation) -> str:
    return f"{op.name} {op.mnemonic}" if isinstance(op, arith.CmpiOp | arith.CmpfOp) else op.name


def span_of(type: Attribute) -> Span:
    width = bit_width(type)
    return Span.bits(width, signed=width > 1 and not is_float(type))


def _as_type(value: Node, type: Attribute) -> Node:
    width = bit_width(type)
    if is_float(type):
        return value.wrap(width)
    return fit(value, width) if value.constant is None else value.wrap(width, signed=width > 1)


def lower(
    op: Operation, operands: Sequence[Node], graph: Graph, width: int | None = None
) -> tuple[Node, ...]:
    """The results of a scalar op, given a node for each of its operands.

    If a `width` is given, only so many low bits of the first result need be right.
    """
    if isinstance(op, arith.ConstantOp):
        built = graph.node(constant_bits(op.value))
    elif width and width < bit_width(op.results[0].type) and (narrow := NARROW_RULES.get(op.name)):
        built = narrow(op, width, *operands)
    elif rule := _RULES.get(_key(op)):
        built = rule(op, *operands)
    else:
        raise TepalError(f"there is no hardware for {op.name}", op)
    values = built if isinstance(built, tuple) else (built,)
    return tuple(_as_type(value, result.type) for value, result in zip(values, op.results, strict=True))


def software(op: Operation) -> Callable[..., int] | None:
    """For an op with no single right answer, what its hardware computes, on bit patterns."""
    unit_of = APPROXIMATED.get(op.name)
    return unit_of(op).evaluate if unit_of else None
