"""A kernel to a verified module."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import memref
from ...ir.errors import TepalError
from ..arrays.fusion import fuse
from ..names import give_name
from ..sizes import check_sizes, check_types
from . import aliases, arrays, streams
from .builder import Builder, Findings, LessonError, Lessons, is_harmless
from .scalars.conversions import cast, from_stored, to_stored, type_of
from .scalars.mixed import holding_type, keep
from .source import TypedSource
from .statements import Call
from .stream_type import StreamType
from .types import BOOL, FLOAT, INT, Type, f64
from .values import Array, Mixed, Value, Variables, alternatives


@dataclass(frozen=True)
class Translation:
    source: TypedSource
    module: ModuleOp  # one function, and the tables that it uses
    findings: Findings
    results: tuple[tuple[Type, ...], ...]  # the types that each may have; none for an array
    gives_tuple: bool


def translate(source: TypedSource, name: str, *, is_call: bool = False) -> Translation:
    """With `is_call`, for one call in software.

    State then starts from its present contents. More results follow the kernel's own: which of its types each
    of those has, and then what is left in each state.
    """
    lessons = Lessons()
    with source.imports():
        while True:
            with suppress(LessonError):
                return _translate(source, name, lessons, is_call)
            lessons.loops.clear()


def _translate(source: TypedSource, name: str, lessons: Lessons, is_call: bool) -> Translation:
    entry = Block(arg_types=[type.stored for type in source.parameters.values()])
    b = Builder(entry, source.place(source.node), lessons)
    b.findings.symbols.add(name)
    declared = (
        getattr(each, "element", each) for each in (*source.parameters.values(), *(source.results or ()))
    )
    b.resumes, b.has_doubles = is_call, not {f64, FLOAT}.isdisjoint(declared)
    b.located(FuncOp(name, (list(entry.arg_types), []), Region(entry)))
    arguments: Variables = {}
    for (parameter, type), value in zip(source.parameters.items(), entry.args, strict=True):
        give_name(value, parameter)
        if isinstance(type, StreamType):
            arguments[parameter] = streams.argument(b, value, type)
            continue
        is_scalar = isinstance(type, Type)
        arguments[parameter] = (
            b.number(type, from_stored(b, value, type)) if is_scalar else arrays.argument(b, value, type)
        )
    try:
        returned = Call(b, source).run(arguments)
    except RecursionError:
        raise TepalError(
            "expressions and calls are nested too deeply here; split them up", b.deepest
        ) from None
    streams.finish(b)
    values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    told = [_which_type(b, value) for value in values if is_call]
    told += [_result(b, arrays.copy(b, array)) for array in b.findings.states.values() if is_call]
    module = finished(b, [*(_result(b, value) for value in values), *told])
    types = (
        () if isinstance(x, Array) else tuple(type_of(b, each) for each in alternatives(x)) for x in values
    )
    return Translation(source, module, b.findings, tuple(types), isinstance(returned, tuple))


def finished(b: Builder, results: Sequence[SSAValue]) -> ModuleOp:
    """The function, which ends by returning these, and the tables that it uses."""
    function = b.function
    types = b.insert(ReturnOp(*results)).operand_types
    function.function_type = FunctionType.from_lists(function.body.block.arg_types, types)
    for op in list(function.walk(reverse=True)):  # most twins go unused
        if is_harmless(op) and not any(result.uses for result in op.results):
            Rewriter.erase_op(op)
    found = b.findings
    for op in (op for op in function.walk() if op in found.advice):
        marks.remark(op, found.advice[op], marks.ADVICE)

    def inherit(old: Operation, new: Operation) -> None:
        if old in found.library:
            found.library[new] = found.library[old]

    aliases.settle(b)
    fuse(found.program, function, inherit)
    used = {op.name_.string_value() for op in function.walk() if isinstance(op, memref.GetGlobalOp)}
    module = b.located(ModuleOp([*(op for op in found.globals if op.sym_name.data in used), function]))
    for op in module.walk():
        if isinstance(op, FuncOp | memref.GlobalOp | memref.AllocOp):
            check_types(op)
            check_sizes(op)
    return module


def _result(b: Builder, value: Value) -> SSAValue:
    if isinstance(value, Array):
        assert isinstance(value.memory, SSAValue)
        return value.memory
    return to_stored(b, keep(b, value, holding_type(b, value), "the result"))


def _which_type(b: Builder, value: Value) -> SSAValue:
    which = b.literal(0, INT.ir)
    for at, case in enumerate(value.cases.values() if isinstance(value, Mixed) else (), 1):
        which = b.select(cast(b, case.guard, BOOL).value, b.literal(at, INT.ir), which)
    return which


def only_root(kernels: Mapping[str, TypedSource], file: str) -> str:
    """The name of the kernel that no other calls. The file's own come before those that it imports."""
    names = {kernel: name for name, kernel in reversed(list(kernels.items()))}  # of several names, the first
    own = [kernel for kernel in dict.fromkeys(kernels.values()) if kernel.file == file] or list(names)
    called = (
        {each for kernel in own for each in translate(kernel, names[kernel]).findings.called}
        if own[1:]
        else set()
    )
    first, *others = (kernel for kernel in own if kernel not in called)
    if others:
        message = f"any of {', '.join(names[each] for each in (first, *others))} could be the kernel"
        raise TepalError(f"{message}; choose one with --top", others[0].place(others[0].node))
    return names[first]
