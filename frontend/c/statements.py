"""Statements other than loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from xdsl.dialects.builtin import i64

from ...ir.dialects import arith
from ...ir.limits import MAX_NESTING
from . import variables
from .builder import Known, Term, known
from .context import Context, Rule
from .copies import assign
from .memory import address_of
from .operators import number
from .tree import STATEMENTS, Node
from .types import Integer

# Deeper than this, the arms of an `if` are blocks, so that a long chain of `else if` can be laid flat.
_MAX_DEPTH = MAX_NESTING // 4
_MAX_RANGE = 16  # of a `case 1 ... 9` that is taken as so many cases

Arm = tuple[Callable[[], object], Node]  # what builds it, and its source


def statement(t: Context, node: Node) -> None:
    """One that control cannot come to is skipped, but for what it declares."""
    if t.flow.is_live or node.kind in ("block", "declare") or t.is_entered(node):
        t.run(node) if node.kind in STATEMENTS else t.discard(node)


def run_block(t: Context, statements: Iterable[Node]) -> None:
    for each in statements:
        statement(t, each)


def alternatives(t: Context, node: Node, condition: Term, *arms: Arm) -> None:
    """One of two arms runs. Both are in `node`."""
    flow = t.flow
    is_closed = not (t.is_left(node) or t.calls_shared(node) or any(t.is_entered(arm) for _, arm in arms))
    if is_closed and isinstance(condition, Known):
        arms[not condition.number][0]()
    elif is_closed and flow.scope.depth < _MAX_DEPTH:
        op = flow.branch(condition, [(build, t.labels_in(source)) for build, source in arms])
        t.b.choices += [op] * (node.kind != "if")
    else:
        labels, end = [flow.label(), flow.label()], flow.label()
        flow.fork(condition, *labels)
        for label, (build, source) in zip(labels, arms, strict=True):
            flow.place(label)
            if flow.is_live or t.is_entered(source):
                build()
            flow.jump(end)
        flow.place(end)


def _if(t: Context, node: Node) -> None:
    test, *arms = node.children
    arms += [Node("block", node.place)] * (2 - len(arms))
    alternatives(t, node, t.condition(test), *((partial(statement, t, arm), arm) for arm in arms))


def _cases_in(node: Node) -> list[Node]:
    inner = [case for part in node.children if "case" in part.control.loose for case in _cases_in(part)]
    return [node] * (node.kind == "case") + inner


def _switch(t: Context, node: Node) -> None:
    b, flow, frame, (test, body) = t.b, t.flow, t.frame, node.children
    selector, end = number(b, t.converted(test, test.type)), flow.label()
    assert isinstance(selector.type, Integer)
    if selector.type.width > i64.width.data:
        raise b.error("a switch takes at most 64 bits; use `if`")
    is_usual = selector.type.width in (32, 64)
    term = selector.term if is_usual else b.resize(selector.term, i64, is_signed=selector.type.is_signed)
    table, default, previous = {}, end, None
    for case in _cases_in(body) if "case" in body.control.loose else ():
        is_run = previous is not None and previous.children[0] is case  # `case 1: case 2:` have one label
        label = frame.labels[case] = frame.labels[previous] if is_run and previous else flow.label()
        previous = case
        if case.value is None:
            default = label
        elif (count := case.value[1] - case.value[0] + 1) <= _MAX_RANGE:
            table |= {known(case.value[0] + at, term.type).number: label for at in range(count)}
        else:
            flow.jump_if(b.compare("ult", b.op(arith.SubiOp, term, case.value[0]), count), label)
    flow.switch(term, table, default)
    outer, frame.breaks = frame.breaks, end
    statement(t, body)
    frame.breaks = outer
    flow.place(end)


def _case(t: Context, node: Node) -> None:
    t.flow.place(t.frame.labels[node])
    while node.kind == "case":
        node = node.children[0]
    statement(t, node)


def _label(t: Context, node: Node) -> None:
    if label := t.frame.labels.get(node.value):
        t.flow.place(label, may_be_reached=True)
    statement(t, node.children[0])


def keep_result(t: Context, node: Node) -> None:
    """Of a `return`."""
    for value in node.children:
        if (result := t.frame.result) is None:
            t.discard(value)
        else:
            assign(t, address_of(result), t.converted(value, result.type))


def _jump(t: Context, node: Node) -> None:
    keep_result(t, node)
    frame = t.frame
    labels = {"return": frame.returned, "break": frame.breaks, "continue": frame.continues}
    t.flow.jump(labels.get(node.kind) or frame.labels[node.value])


RULES: dict[str, Rule] = {
    "block": lambda t, node: run_block(t, node.children),
    "declare": variables.declare,
    "if": _if,
    "switch": _switch,
    "case": _case,
    "label": _label,
    **dict.fromkeys(("goto", "break", "continue", "return"), _jump),
}
