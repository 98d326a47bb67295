"""Loops. Each becomes an `scf.while`, and `raise-loops` finds those that count."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import scf
from .builder import FALSE, TRUE, Term
from .context import Context, Rule
from .copies import assign
from .flow import Label
from .operators import COMPARISONS
from .statements import statement
from .tree import Node


def _loop(t: Context, node: Node) -> None:
    requests, outer = t.pragmas.of_loop(t.frame.function, node), (t.is_pipelined, t.shared)
    is_unrolled = t.is_pipelined or requests.get(marks.UNROLL) == 1
    t.is_pipelined |= marks.PIPELINE in requests
    t.shared = frozenset() if requests else t.shared
    if t.is_entered(node) or t.calls_shared(node):
        t.pragmas.refuse_loop(node, "a jump enters this loop from outside")
        _as_blocks(t, node)
    else:
        unset, (_, body, _) = set(t.flow.unset), node.children
        is_left = t.is_left(node) or "break" in body.control.loose
        if node.kind == "while" and not is_left:
            op = _plain(t, node)
        elif is_unrolled and is_left and (counter := _counter(node)):
            op = _to_the_end(t, node, counter)
        else:
            op = _with_exits(t, node)
        t.flow.unset |= unset
        for name, value in {**requests, marks.LABEL: node.value.label}.items():
            if value is not None:
                marks.mark(op, name, value)
    t.is_pipelined, t.shared = outer


def _body(t: Context, node: Node, breaks: Label | None) -> None:
    frame, continues = t.frame, t.flow.label()
    outer, frame.breaks, frame.continues = (frame.breaks, frame.continues), breaks, continues
    statement(t, node.children[1])
    frame.breaks, frame.continues = outer
    t.flow.place(continues)


def _flag(t: Context) -> SSAValue:
    """A variable that starts false."""
    return t.b.emit.allocate(i1)


def _set(t: Context, flag: SSAValue, value: Term) -> None:
    t.b.emit.store(t.b.value(value), flag, ())


def _while(t: Context, test: Callable[[SSAValue], None], body: Callable[[], None]) -> Operation:
    """`test` sets the flag that it is given, for the loop to go on."""
    op, before, after = t.b.emit.repeat()
    with t.b.inside(before.point.block):
        goes_on = _flag(t)
        test(goes_on)
    before.insert(scf.ConditionOp(before.load(goes_on, ())))
    with t.b.inside(after.point.block):
        body()
    after.finish()
    return op


def _test(t: Context, node: Node, goes_on: SSAValue) -> None:
    with t.flow.inside(t.b.block, labels=t.labels_in(node.children[0])):
        _set(t, goes_on, t.condition(node.children[0]))


def _plain(t: Context, node: Node) -> Operation:
    """A loop that only its test ends."""

    def body() -> None:
        with t.flow.inside(t.b.block, labels=t.labels_in(*node.children[1:])):
            _body(t, node, None)
            statement(t, node.children[2])

    return _while(t, lambda goes_on: _test(t, node, goes_on), body)


def _with_exits(t: Context, node: Node) -> Operation:
    """All of an iteration comes before the `scf.condition`."""
    flow, exits, (test, _, step) = t.flow, t.flow.exits(), node.children

    def iteration(goes_on: SSAValue) -> None:
        with flow.inside(t.b.block, exits, t.labels_in(node)) as scope:
            if node.kind == "while":
                passed = flow.label()
                flow.fork(t.condition(test), passed, scope.end)
                flow.place(passed)
            _body(t, node, scope.end)
            statement(t, step)
            if flow.is_live:
                _set(t, goes_on, TRUE if node.kind == "while" else t.condition(test))

    op = _while(t, iteration, lambda: None)
    flow.resume(exits)
    return op


def _counter(node: Node) -> Node | None:
    """The `i` of a `for (...; i < 8; i++)` whose test and step may run on after the loop is left."""
    test, body, step = node.children
    if step.kind not in ("step", "assign") or (counter := step.children[0]).kind != "variable":
        return None
    used = [each for part in (test, *step.children[1:]) for each in part.walk()]
    variables = {each.value for each in used if each.kind == "variable"} | {counter.value}
    is_simple = all(each.kind in ("number", "variable", "cast", "unary", "binary") for each in used)
    changed = (each.children[0].value for each in body.walk() if each.kind in ("step", "assign"))
    is_fixed = not any(each.is_addressed or (each.is_static and not each.is_constant) for each in variables)
    counts = test.kind == "binary" and test.value in COMPARISONS and is_simple and is_fixed
    return counter if counts and not any(each is x for each in changed for x in variables) else None


def _to_the_end(t: Context, node: Node, counter: Node) -> Operation:
    """A loop that is to be unrolled needs a constant count, so after a `break` it runs on, idle."""
    b, flow, exits = t.b, t.flow, t.flow.exits()
    is_left, last = _flag(t), t.temporary(node, counter.type)

    def work() -> None:
        _set(t, is_left, TRUE)
        assign(t, last, t.value(counter))
        with flow.inside(b.block, exits, t.labels_in(node)) as scope:
            _body(t, node, scope.end)
            _set(t, is_left, FALSE)

    def body() -> None:
        b.when(b.negated(b.emit.load(is_left, ())), work)
        t.discard(node.children[2])

    op = _while(t, lambda goes_on: _test(t, node, goes_on), body)
    b.when(b.emit.load(is_left, ()), lambda: assign(t, t.run(counter), t.read(last)))
    flow.resume(exits)
    return op


def _as_blocks(t: Context, node: Node) -> None:
    flow, (test, _, step) = t.flow, node.children
    head, body, end = flow.label(), flow.label(), flow.label()
    flow.jump(head if node.kind == "while" else body)
    flow.place(body, may_be_reached=True)
    _body(t, node, end)
    statement(t, step)
    flow.place(head)
    flow.fork(t.condition(test), body, end)
    flow.place(end)


RULES: dict[str, Rule] = {"while": _loop, "do": _loop}
