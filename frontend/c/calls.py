"""Calls. Each gets a copy of its function's body, unless the function is shared.

A shared function has one copy. A call to it sets its parameters and a number, and jumps there; the number
tells where to come back to.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

from xdsl.dialects.builtin import i32
from xdsl.ir import Block, SSAValue

from ...ir.limits import MAX_NESTING
from . import builtins, variables
from .builder import known
from .context import Context, Frame, Rule, held_type
from .copies import assign
from .flow import Label
from .memory import address_of
from .objects import Variable
from .operators import convert
from .statements import keep_result, run_block
from .tree import Function, Node
from .types import VOID, Record
from .values import Value

MAX_NODES = 400_000  # of the copies together: a short file can ask for exponentially many


def open_frame(t: Context, function: Function, site: tuple[Hashable, ...]) -> Frame:
    labels: dict[str | Node, Label] = {name: t.flow.label() for name in function.body.control.gotos}
    t.frames.append(frame := Frame(function, site, t.flow.label(), labels, None))
    frame.declared += function.parameters
    if function.result is not VOID:
        frame.result = t.local("result", "", function.result)
    return frame


def run_body(t: Context) -> None:
    """Of the frame that was opened last, which this closes."""
    frame, statements = t.frame, t.frame.function.body.children
    ends_plainly = bool(statements) and statements[-1].kind == "return"
    run_block(t, statements[: len(statements) - ends_plainly])
    if ends_plainly and t.flow.is_live:
        with t.at(statements[-1].place):
            keep_result(t, statements[-1])
    t.flow.place(frame.returned)
    t.pragmas.mark_arrays(frame.function, frame.declared, partial(_objects_named, t))
    t.frames.pop()


def _objects_named(t: Context, name: Node) -> list[Variable]:
    """The objects that a variable is, or points into."""
    with t.b.inside(Block()):
        bound = t.frame.bound.get(name.value)
        return [at.part.owner for at in getattr(bound or t.run(name), "positions", ())]


def _call(t: Context, node: Node, *, is_used: bool = True) -> Value:
    b, name = t.b, node.value
    if (function := t.program.function(name, t.frame.function if t.frames else None)) is None:
        return builtins.call(t, node, is_used=is_used)
    if any(frame.function is function for frame in t.frames):
        raise b.error(f"this call to {name} is recursive, and hardware has no stack; use a loop")
    if len(t.frames) >= MAX_NESTING:
        raise b.error(f"calls are nested more than {MAX_NESTING} deep")
    if t.nodes > MAX_NODES:
        message = (
            f"with a copy of its function for each call, the kernel passes the limit of {MAX_NODES:,} nodes"
        )
        raise b.error(f"{message}; make repeated calls from a loop")
    if len(node.children) < len(function.parameters):
        raise b.error(f"{name} takes {len(function.parameters)} arguments, and is given {len(node.children)}")
    for extra in node.children[len(function.parameters) :][::-1]:
        t.discard(extra)
    pairs = list(zip(function.parameters, node.children, strict=False))
    arguments = [t.converted(given, held_type(each)) for each, given in reversed(pairs)][::-1]  # as gcc does
    result = (_jump_to if name in t.shared else _copy)(t, node, function, arguments)
    if result is None or not is_used:
        return None
    value = t.read(address_of(result))
    if isinstance(result.type, Record) and name in t.shared:  # the next call will overwrite it
        assign(t, kept := t.temporary(node, result.type), value)
        return kept
    return convert(b, value, node.type)


def _copy(t: Context, node: Node, function: Function, arguments: Sequence[Value]) -> Variable | None:
    before, frame = t.nodes, open_frame(t, function, (*t.frame.site, node))
    if frame.result and not isinstance(frame.result.type, Record):
        t.note_unset(frame.result)
    for parameter, value in zip(function.parameters, arguments, strict=True):
        variables.bind(t, parameter, value)
    run_body(t)
    if not (function.is_library or t.is_pipelined or t.pragmas.inlining(function)):
        t.copies.setdefault(function.name, []).append(t.nodes - before)
    return frame.result


@dataclass
class _Shared:
    frame: Frame
    entry: Label
    caller: SSAValue  # a variable with the number of the call that is running
    returns: dict[int, Label] = field(default_factory=dict)
    last: Block | None = None  # of the body


def _jump_to(t: Context, node: Node, function: Function, arguments: Sequence[Value]) -> Variable | None:
    b, flow, is_first = t.b, t.flow, function.name not in t.bodies
    frame = open_frame(t, function, (function,))
    if is_first:
        t.bodies[function.name] = _Shared(frame, flow.label(), b.at_start(b.entry, b.place).allocate(i32))
    shared: _Shared = t.bodies[function.name]
    for parameter, value in zip(function.parameters, arguments, strict=True):
        assign(t, address_of(t.local(parameter, parameter.name, held_type(parameter))), value)
    b.emit.store(b.value(known(len(shared.returns), i32)), shared.caller, ())
    back = shared.returns[len(shared.returns)] = flow.label()
    back.unset = set(flow.unset)
    flow.jump(shared.entry)
    if is_first:
        flow.place(shared.entry, may_be_reached=True)
        run_body(t)
        shared.last = flow.set_aside()
    else:
        t.frames.pop()
    flow.place(back, may_be_reached=True)
    return frame.result


def finish_shared(t: Context) -> None:
    """Ends each shared body with the jump back, now that all its calls are known."""
    for shared in t.bodies.values():
        if shared.last is not None:
            with t.b.inside(shared.last), t.at(shared.frame.function.end):
                was_live, t.flow.is_live = t.flow.is_live, True
                default, *others = shared.returns.items()
                t.flow.switch(t.b.emit.load(shared.caller, ()), dict(others), default[1])
                t.flow.is_live = was_live


RULES: dict[str, Rule] = {"call": _call, "unused call": partial(_call, is_used=False)}
