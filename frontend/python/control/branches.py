"""Choices made at run time, and the values that come out of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import Block, Region, SSAValue

from ....ir.dialects import arith, scf
from ....ir.spans import Span, hull
from ...names import give_name
from ..builder import Builder, is_harmless
from ..scalars import ranges
from ..scalars.conversions import carrier, cast, resize
from ..scalars.ranges import Facts, Form
from ..types import Kind, Type
from ..values import UNREAD, Number, Unusable, Value, Variables, is_constant, is_same
from .layouts import Layout, Part, Role, assemble, layout_of, split

# `break`, `continue` and `return` are variables too, under names that no Python variable can have.
JUMPED = "has jumped"  # the rest of this iteration, or of the function, is skipped
STOPPED = "has stopped"  # so are the remaining iterations of the innermost loop
RETURNED = "has returned"
RESULT = "returned value "  # and a number

Lazy = Callable[[], Value]

_UNSET = Unusable("is not set on every path to here; give it a value first")


@dataclass(frozen=True)
class _Side:
    block: Block
    facts: Facts  # at its end
    variables: Variables


@dataclass(frozen=True)
class _Choice:
    """A part of a variable that differs from side to side."""

    type: Type
    values: tuple[SSAValue, ...]
    form: Form | None
    only: int | None  # the side that has it, if the other does not


def branch(
    b: Builder,
    condition: Number,
    sides: Sequence[Callable[[], Variables]],
    *,
    may_flatten: bool = False,
    main: Type | None = None,
) -> Variables:
    """Runs the first of two `sides` if the condition holds, and else the second.

    `main` is the main type of whatever comes out with several.
    """
    ends: list[_Side] = []
    for holds, side in zip((True, False), sides, strict=True):
        with b.inside(Block()):
            b.assume(condition, holds)
            variables = side()
            ends.append(_Side(b.block, b.facts, variables))
    merged: Variables = {}
    layouts: dict[str, Layout] = {}
    parts: dict[str, dict[Part, Value]] = {}
    for name in ends[0].variables | ends[1].variables:
        values = [_value(name, end) for end in ends]
        if is_same(*values):
            merged[name] = values[0]
        elif isinstance(layout := layout_of(values, main), Unusable):
            outer = [value for value in values if value is not UNREAD]
            is_known = len(outer) == 1 and is_constant(outer[0])
            merged[name] = outer[0] if is_known else _either_array(b, name, ends, values) or layout
        else:
            layouts[name], parts[name] = layout, _joined(b, condition, ends, values, layout)
    choices = [
        (name, *item) for name in parts for item in parts[name].items() if isinstance(item[1], _Choice)
    ]
    results = _results(b, condition, ends, [choice for *_, choice in choices], may_flatten)
    for (name, part, choice), result in zip(choices, results, strict=True):
        parts[name][part] = b.number(choice.type, result, choice.form)
        if name:
            give_name(result, part.name(name))
    return merged | {name: assemble(layout, parts[name]) for name, layout in layouts.items()}


def choose(
    b: Builder, condition: bool | Number, chosen: Lazy, otherwise: Lazy, *, main: Type | None = None
) -> Value:
    """`chosen() if condition else otherwise()`. A side may give `UNREAD`."""
    if isinstance(condition, bool):
        return chosen() if condition else otherwise()
    value = branch(
        b, condition, (lambda: {"": chosen()}, lambda: {"": otherwise()}), may_flatten=True, main=main
    )[""]
    if isinstance(value, Unusable) and value is not UNREAD:
        raise b.error(f"this {value.reason}")
    return value


def _either_array(b: Builder, name: str, ends: Sequence[_Side], values: Sequence[Value]) -> Value:
    from .. import aliases  # which needs the operators, and those need this module

    return aliases.either(
        b, name, {end.block: x for end, x in zip(ends, values, strict=True) if x is not UNREAD}
    )


def _value(name: str, end: _Side) -> Value:
    """What nothing will read may be anything: a result not yet returned, or a variable after a jump."""
    return end.variables.get(
        name, UNREAD if name.startswith(RESULT) or end.variables.get(JUMPED) is True else _UNSET
    )


def _joined(
    b: Builder, condition: Number, ends: Sequence[_Side], values: Sequence[Value], layout: Layout
) -> dict[Part, Value]:
    """Each part of a variable as a scalar, or as the choice that will give one."""
    sides: list[dict[Part, Value]] = []
    for end, value in zip(ends, values, strict=True):
        with b.inside(end.block, end.facts):
            sides.append(split(b, value, layout))
    joined: dict[Part, Value] = {}
    for part in sides[0] | sides[1]:
        given = {at: side[part] for at, side in enumerate(sides) if part in side}
        first, last = (next(iter(order)) for order in (given.values(), reversed(given.values())))
        if is_same(first, last) and not any(_is_made_in(end.block, first) for end in ends):
            joined[part] = _narrowed(b, first, ends[min(given)].facts) if len(given) == 1 else first
        elif part.role is Role.GUARD and first is True and last is False:
            joined[part] = condition
        else:
            joined[part] = _choice(b, condition, ends, given, part.type)
    return joined


def _is_made_in(block: Block, scalar: Value) -> bool:
    values = (scalar.value, scalar.twin) if isinstance(scalar, Number) else ()
    return any(value and block.is_ancestor(value.owner) for value in values)


def _narrowed(b: Builder, scalar: Value, facts: Facts) -> Value:
    """With what `facts` tell of it."""
    if not isinstance(scalar, Number) or (bounds := facts.bounds(scalar.form)) == b.facts.bounds(scalar.form):
        return scalar
    return replace(scalar, form=ranges.between(*bounds))


def _choice(
    b: Builder, condition: Number, ends: Sequence[_Side], given: dict[int, Value], type: Type
) -> _Choice:
    numbers: list[Number] = []
    all_bounds: list[Span] = []
    for at, end in enumerate(ends):
        with b.inside(end.block, end.facts):
            numbers.append(cast(b, given.get(at, 0), type))
            all_bounds += [b.bounds(numbers[-1])] if at in given and type.kind is Kind.INTEGER else []
    values, form = [each.value for each in numbers], None
    if type.kind is Kind.BOOL:
        form = ranges.either(condition.form, numbers[0].form, numbers[1].form)
    elif type.kind is Kind.INTEGER:
        bounds = hull(all_bounds)
        form = ranges.between(*bounds)
        for at, end in enumerate(ends):
            with b.inside(end.block, end.facts):
                values[at] = resize(b, numbers[at], carrier(type, bounds))
        if type.is_int and len(given) == 2 and numbers[1].form.terms and numbers[1].form.is_free:
            # As an offset from one side, if that loses nothing: a loop can then tell what an iteration adds.
            offset = ends[0].facts.bounds(numbers[0].form - numbers[1].form) | Span(0, 0)
            relative = numbers[1].form + ranges.between(*offset)
            form = relative if bounds.holds(b.facts.bounds(relative)) else form
    return _Choice(type, tuple(values), form, min(given) if len(given) == 1 else None)


def _results(
    b: Builder, condition: Number, ends: Sequence[_Side], choices: Sequence[_Choice], may_flatten: bool
) -> Sequence[SSAValue]:
    ops = [op for end in ends for op in end.block.ops]
    if may_flatten and all(map(is_harmless, ops)):
        for op in ops:
            op.detach()
            b.block.add_op(op)
        return [_select(b, condition.value, choice) for choice in choices]
    for at, end in enumerate(ends):
        end.block.add_op(b.located(scf.YieldOp(*(choice.values[at] for choice in choices))))
    types = [choice.values[0].type for choice in choices]
    return b.insert(scf.IfOp(condition.value, types, Region(ends[0].block), Region(ends[1].block))).results


def _select(b: Builder, condition: SSAValue, choice: _Choice) -> SSAValue:
    """`and` comes out as `arith.andi`, which the passes read as a conjunction of bounds."""
    chosen, otherwise = choice.values
    if choice.only is not None:
        return choice.values[choice.only]
    if otherwise is condition:
        return b.op(arith.AndIOp, condition, chosen)
    if chosen is condition:
        return b.op(arith.OrIOp, condition, otherwise)
    return b.select(condition, chosen, otherwise)
