"""Choices made at run time, and the values that come out of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Region, SSAValue

from ...ir import arith, scf
from . import ranges
from .builder import Builder, give_name, is_harmless
from .conversions import convert
from .ranges import Facts
from .types import Kind, Type, join
from .values import Number, Unusable, Value, Variables, scalar_type

# `break`, `continue` and `return` are variables too, under names that no Python variable can have.
JUMPED = "has jumped"  # the rest of this iteration, or of the function, is skipped
STOPPED = "has stopped"  # so are the remaining iterations of the innermost loop
RETURNED = "has returned"
RESULT = "returned value "  # and a number

BLANK = False  # it converts to every type
_UNSET = Unusable("is not set on every path to here; give it a value first")


def common_type(values: Sequence[Value]) -> Type | Unusable:
    """The type of a variable that has each of two values at times."""
    for value in values:
        if isinstance(value, Unusable):
            return value
    a, b = map(scalar_type, values)
    if a is None or b is None:
        return Unusable("would have to be chosen at run time, and only single numbers can be")
    if (type := join(a, b)) is None:
        return Unusable(f"is {a} on one path and {b} on another; cast one to the other's type")
    for value in values:
        if isinstance(value, int) and type.kind is Kind.INTEGER and not type.holds(value, value):
            return Unusable(f"is {value} on one path, which is out of bounds for the {type} of another")
    return type


@dataclass(frozen=True)
class _Side:
    block: Block
    facts: Facts  # at its end
    variables: Variables


def branch(
    b: Builder, condition: Number, sides: Sequence[Callable[[], Variables]], *, may_flatten: bool = False
) -> Variables:
    """Runs the first of two `sides` if the condition holds, and else the second."""
    ends: list[_Side] = []
    for holds, side in zip((True, False), sides, strict=True):
        with b.inside(Block()):
            b.assume(condition, holds)
            variables = side()
            ends.append(_Side(b.block, b.facts, variables))
    merged: Variables = {}
    chosen: dict[str, list[Number]] = {}
    for name in ends[0].variables | ends[1].variables:
        values = [_value(name, end, other) for end, other in (ends, ends[::-1])]
        if _same(*values):
            merged[name] = values[0]
        elif isinstance(type := common_type(values), Unusable):
            merged[name] = type
        else:
            chosen[name] = [_leaving(b, end, value, type) for end, value in zip(ends, values, strict=True)]
    if may_flatten and all(is_harmless(op) for end in ends for op in end.block.ops):
        for op in [op for end in ends for op in end.block.ops]:
            op.detach()
            b.block.add_op(op)
        results = [_select(b, condition, *pair) for pair in chosen.values()]
    else:
        for at, end in enumerate(ends):
            end.block.add_op(b.located(scf.YieldOp(*(pair[at].value for pair in chosen.values()))))
        types = [pair[0].type.ir for pair in chosen.values()]
        results = b.insert(
            scf.IfOp(condition.value, types, Region(ends[0].block), Region(ends[1].block))
        ).results
    for (name, pair), result in zip(chosen.items(), results, strict=True):
        merged[name] = _merged(b, condition, ends, pair, result)
        if name:
            give_name(result, name)
    return merged


def _value(name: str, end: _Side, other: _Side) -> Value:
    """What nothing will read may be anything: a result not yet returned, or a variable after a jump."""
    is_unread = name.startswith(RESULT) or end.variables.get(JUMPED) is True
    return end.variables.get(name, BLANK if is_unread and scalar_type(other.variables.get(name)) else _UNSET)


def _same(a: Value, b: Value) -> bool:
    return a is b or (not isinstance(a, Number) and scalar_type(a) is not None and repr(a) == repr(b))


def _leaving(b: Builder, end: _Side, value: Value, type: Type) -> Number:
    with b.inside(end.block, end.facts):
        return convert(b, value, type)


def _select(b: Builder, condition: Number, chosen: Number, otherwise: Number) -> SSAValue:
    """`and` comes out as `arith.andi`, which the passes read as a conjunction of bounds."""
    if chosen.type.kind is Kind.BOOL:
        if otherwise.value is condition.value:
            return b.op(arith.AndIOp, condition.value, chosen.value)
        if chosen.value is condition.value:
            return b.op(arith.OrIOp, condition.value, otherwise.value)
    return b.select(condition.value, chosen.value, otherwise.value)


def _merged(
    b: Builder, condition: Number, ends: Sequence[_Side], pair: Sequence[Number], result: SSAValue
) -> Number:
    type = pair[0].type
    if type.kind is not Kind.INTEGER:
        return b.number(type, result, condition.form.cond(pair[0].form, pair[1].form).coalesce())
    bounds = [bound for end, each in zip(ends, pair, strict=True) for bound in end.facts.bounds(each.form)]
    return b.number(type, result, ranges.between(min(bounds), max(bounds)))
