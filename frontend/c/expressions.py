"""Expressions. The rule for an lvalue gives its address, and any other gives its value."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...ir.dialects import arith
from . import operators, variables
from .builder import FALSE, TRUE, Known, Term, known
from .context import Context, Rule
from .copies import assign, member
from .operators import COMPARISONS, SHIFTS, advanced, cast, convert, number, pointer, truth
from .statements import alternatives, run_block
from .tree import Node
from .types import BOOL, FUNCTION, INT, VOID, Arithmetic, Array, Integer, Opaque, Pointer, Type, promoted
from .values import Address, Number, Value

_EFFECTFUL = ("assign", "step", "statements", "literal", "conditional", "otherwise", "refused")


def _number(t: Context, node: Node) -> Number:
    if not isinstance(node.type, Arithmetic):
        raise t.b.error(node.type.refusal if isinstance(node.type, Opaque) else "expected a number")
    return Number(node.type, known(node.value, node.type.ir))


def _refused(t: Context, node: Node) -> None:
    raise t.b.error(FUNCTION.refusal if node.kind == "function" else node.value)


def _object(t: Context, node: Node) -> Address:
    """Of an lvalue, or of the value of a struct."""
    return pointer(t.b, t.run(node))


def _member(t: Context, node: Node) -> Address:
    address = _object(t, node.children[0])
    for field in node.value:
        address = member(address, field.offset, field.type)
    return address


def _subscript(t: Context, node: Node) -> Address:
    base, index = node.children if isinstance(node.children[0].type, Pointer) else node.children[::-1]
    if base.kind == "cast" and isinstance(base.children[0].type, Array):  # it stays within its row
        array = _object(t, base.children[0])
        assert isinstance(array.type, Array)
        first = array.first_element(array.type.element)
    else:
        first = pointer(t.b, t.value(base))
    return advanced(first, operators.index(t.b, number(t.b, t.value(index))))


def _dereference(t: Context, node: Node) -> Address:
    return pointer(t.b, t.value(node.children[0]))


def _address(t: Context, node: Node) -> Address:
    address = _object(t, node.children[0])
    return address.moved(address.type, lambda at: at.flat())


def _cast(t: Context, node: Node) -> Value:
    if node.type is VOID:
        return t.discard(node.children[0])
    return t.converted(node.children[0], node.type)


def _expression(t: Context, node: Node) -> None:
    """Runs for its effects alone."""
    if node.kind in _EFFECTFUL or (node.kind == "binary" and node.value in ("&&", "||")):
        t.run(node)
    else:
        for each in node.children:
            t.discard(each)


def _unary(t: Context, node: Node) -> Number:
    if node.value == "!":
        return Number(BOOL, t.b.negated(t.condition(node.children[0])))
    return operators.unary(t.b, node.value, _operand(t, node.children[0], node.type))


def _operand(t: Context, node: Node, type: Type) -> Number:
    return number(t.b, t.converted(node, type))


def _own(t: Context, node: Node) -> Value:
    """In the type of `node`. The rules give a truth value one bit, and a bit field its own width."""
    value = t.value(node)
    return (
        cast(t.b, value, node.type)
        if isinstance(value, Number) and isinstance(node.type, Arithmetic)
        else value
    )


def _binary(t: Context, node: Node) -> Value:
    operator, (left, right) = node.value, node.children
    if operator == ",":
        t.discard(left)
        return t.value(right)
    if operator in ("&&", "||"):
        return _logical(t, node)
    operands = _own(t, left), _own(t, right)
    if operator in COMPARISONS:
        return Number(BOOL, operators.compare(t.memory, operator, *operands))
    return operators.binary(t.memory, operator, *operands)


def _choice(t: Context, node: Node, condition: Term, type: Type, *arms: Callable[[], Value]) -> Value:
    """The value of one of two arms. The other does not run."""
    if isinstance(condition, Known):
        return convert(t.b, arms[not condition.number](), type)
    if type is VOID:
        return alternatives(t, node, condition, *((arm, node) for arm in arms))
    result = t.temporary(node, type)

    def keep(arm: Callable[[], Value]) -> None:
        assign(t, result, convert(t.b, arm(), type))

    alternatives(t, node, condition, *((partial(keep, arm), node) for arm in arms))
    return t.read(result)


def _logical(t: Context, node: Node) -> Value:
    left, right = node.children
    arms = [lambda: Number(BOOL, t.condition(right)), lambda: Number(BOOL, FALSE if is_and else TRUE)]
    is_and = node.value == "&&"
    return _choice(t, node, t.condition(left), BOOL, *(arms if is_and else arms[::-1]))


def _conditional(t: Context, node: Node) -> Value:
    test, *arms = node.children
    evaluate = t.discard if node.type is VOID else t.value
    return _choice(t, node, t.condition(test), node.type, *(partial(evaluate, arm) for arm in arms))


def _otherwise(t: Context, node: Node) -> Value:
    first = t.value(node.children[0])
    return _choice(t, node, truth(t.b, first), node.type, lambda: first, lambda: t.value(node.children[1]))


def _assign(t: Context, node: Node) -> Value:
    """The sides run in the order that gcc gives them, which C leaves open."""
    operator, (left, right) = node.value, node.children
    if right.kind == "call" and not operator:
        target, value = _object(t, left), _own(t, right)
    else:
        value, target = _own(t, right), _object(t, left)
    if operator:
        old = t.read(target)
        if isinstance(old, Number):
            own = promoted(node.type) if isinstance(node.type, Integer) else node.type
            old = convert(t.b, old, own if operator in SHIFTS else right.type)
        value = operators.binary(t.memory, operator, old, value)
    value = convert(t.b, value, target.type)
    assign(t, target, value)
    return value


def _step(t: Context, node: Node) -> Value:
    b, target = t.b, _object(t, node.children[0])
    old, by = t.read(target), 1 if node.value.endswith("+") else -1
    if isinstance(old, Number) and isinstance(old.type, Integer) and not old.type.is_bool:
        new: Value = Number(old.type, b.op(arith.AddiOp, old.term, by))
    else:
        wide = cast(b, old, INT) if isinstance(old, Number) and isinstance(old.type, Integer) else old
        new = convert(b, operators.binary(t.memory, "+", wide, Number(INT, known(by, INT.ir))), target.type)
    assign(t, target, new)
    return old if node.value.startswith("x") else new


def _statements(t: Context, node: Node) -> Value:
    """gcc's `({ ... })`."""
    statements = node.children[0].children
    if node.type is VOID or not statements:
        return run_block(t, statements)
    run_block(t, statements[:-1])
    return t.value(statements[-1])


RULES: dict[str, Rule] = {
    "number": _number,
    "refused": _refused,
    "function": _refused,
    "variable": variables.lookup,
    "string": variables.string,
    "literal": variables.literal,
    "member": _member,
    "subscript": _subscript,
    "dereference": _dereference,
    "address": _address,
    "cast": _cast,
    "unary": _unary,
    "binary": _binary,
    "conditional": _conditional,
    "otherwise": _otherwise,
    "assign": _assign,
    "step": _step,
    "statements": _statements,
    "expression": _expression,
}
