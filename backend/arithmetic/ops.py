"""From an op to its rule."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Attribute, Operation

from ...ir import arith
from ...ir.errors import TepalError
from ...ir.semantics import constant_bits
from ...ir.types import bit_width
from ..graph import Graph, Node
from .bits import fit
from .integer_ops import INTEGER_RULES

_RULES = INTEGER_RULES
_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]


def _key(op: Operation) -> str:
    return f"{op.name} {_PREDICATES[op.predicate.value.data]}" if isinstance(op, arith.CmpiOp) else op.name


def _as_type(value: Node, type: Attribute) -> Node:
    width = bit_width(type)
    if isinstance(type, AnyFloat):
        return value.wrap(width)
    return fit(value, width) if value.constant is None else value.wrap(width, signed=width > 1)


def lower(op: Operation, operands: Sequence[Node], graph: Graph) -> tuple[Node, ...]:
    """The results of a scalar op, given a node for each of its operands."""
    if isinstance(op, arith.ConstantOp):
        built = graph.node(constant_bits(op.value))
    elif rule := _RULES.get(_key(op)):
        built = rule(op, *operands)
    else:
        raise TepalError(f"there is no hardware for {op.name}", op)
    values = built if isinstance(built, tuple) else (built,)
    return tuple(_as_type(value, result.type) for value, result in zip(values, op.results, strict=True))
