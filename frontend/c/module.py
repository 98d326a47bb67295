"""A C file to a module with one function."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, i1
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, OpResult, Region
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import ub
from ...ir.errors import Place, TepalError
from ...ir.functions import refresh_signature
from ..names import location_of
from ..sizes import check_sizes
from . import calls, expressions, loops, ports, statements
from .context import Context
from .objects import Part
from .overruns import guard_overruns
from .ports import Port
from .pragmas import Concession, Pragma, Pragmas
from .program import Program
from .reading import MAX_DEPTH
from .storage import Lessons
from .tidy import tidy
from .tree import Function

_RULES = {**calls.RULES, **expressions.RULES, **loops.RULES, **statements.RULES}
_STACK = 8 * MAX_DEPTH  # of Python's frames


@dataclass(frozen=True)
class Request:
    """What to translate."""

    program: Program
    top: str
    pragmas: Sequence[Pragma]
    globals: Sequence[str] = ()  # those that become arguments
    has_tasks: bool = False  # whether the interface lets loops run at once
    shared: frozenset[str] = frozenset()  # the functions to build once, unless a pragma says otherwise
    concessions: Mapping[Pragma, Concession] = field(default_factory=dict)


@dataclass(frozen=True)
class Translation:
    request: Request
    module: ModuleOp
    top: Function
    arguments: Sequence[Port]
    result: Port | None
    lengths: Mapping[str, int]  # of the pointers whose pragma, or whose constant subscripts, tell it
    pragmas: Pragmas
    copies: Mapping[str, Sequence[int]]  # the nodes of each copy of each function
    nodes: int  # of the whole

    @property
    def may_change(self) -> bool:
        """Whether a build may find that a pragma cannot be met, or that a function is better shared."""
        return bool(self.pragmas.met) or any(sizes[1:] for sizes in self.copies.values())


def translate(request: Request) -> Translation:
    lessons = Lessons()
    with deep_stack(request.program.unit.place_of(request.top)):
        top = request.program.function(request.top)
        assert top is not None
        while True:
            pragmas = Pragmas(request.pragmas, request.concessions)
            t = Context(request.program, top, _RULES, lessons, pragmas)
            function, arguments, result = _kernel(t, top, request)
            if not t.storage.is_stale:
                break
    for place, text in pragmas.notes(request.program.unit, top, request.has_tasks):
        _remark(t, place, text)
    for shared in t.bodies.values():
        _remark(
            t,
            shared.frame.function.place,
            f"{shared.frame.function.name} is built once, for {len(shared.returns)} calls",
        )
    _mark_arrays(t, function)
    tidy(function, t.b.choices)
    guard_overruns(function)
    check_sizes(function)
    module = ModuleOp([*t.storage.globals, function])
    module.location = function.location
    extents = {port.variable.name: t.storage.extents.get(port.variable, 1) for port in arguments}
    lengths = {name: length for name, length in extents.items() if length} | pragmas.depths(top)
    return Translation(request, module, top, arguments, result, lengths, pragmas, t.copies, t.nodes)


@contextmanager
def deep_stack(place: Place) -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _STACK))
    try:
        yield
    except RecursionError:
        raise TepalError("an expression of this kernel is nested too deeply; split it up", place) from None
    finally:
        sys.setrecursionlimit(limit)


def _kernel(t: Context, top: Function, request: Request) -> tuple[FuncOp, list[Port], Port | None]:
    program = request.program
    function = FuncOp(top.name, ([], []), Region(t.b.entry))
    function.location = location_of(top.place)
    callees = filter(None, map(program.unit.function, sorted(program.reached(top.body.control.calls))))
    asked = {each.name: t.pragmas.inlining(each) for each in callees}
    t.shared = frozenset(
        name for name, inline in asked.items() if inline is False or (name in request.shared and not inline)
    )
    frame = calls.open_frame(t, top, ())
    globals = [each for name in request.globals if (each := program.unit.global_variable(name))]
    arguments = ports.take_arguments(t, top, globals)
    calls.run_body(t)
    calls.finish_shared(t)
    t.b.place = top.end
    t.flow.close()
    result, values = ports.give_result(t, top, frame.result)
    t.storage.keep_statics()
    t.b.emit.insert(ReturnOp(*values))
    refresh_signature(function)
    return function, arguments, result


def _remark(t: Context, place: Place, text: str) -> None:
    marks.remark(anchor := t.b.at_start(t.b.entry, place).insert(ub.PoisonOp(i1)), text)
    Rewriter.erase_op(anchor)


def _mark_arrays(t: Context, function: FuncOp) -> None:
    arguments: dict[object, Mapping[str, Attribute]] = {}
    for (part, _), memory in t.storage.memories.items():
        if isinstance(memory, OpResult):
            memory.op.attributes |= _marks_of(part)
        elif part.marks:
            arguments[memory] = _marks_of(part)
    if arguments:
        function.arg_attrs = ArrayAttr(DictionaryAttr(arguments.get(each, {})) for each in function.args)


def _marks_of(part: Part) -> dict[str, Attribute]:
    if part.marks.get(marks.STORAGE) == StringAttr(marks.REGISTERS):
        return {marks.STORAGE: part.marks[marks.STORAGE]}
    return part.marks
