"""A kernel to a verified module."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import memref
from ...ir.errors import TepalError
from ..checks import verify
from . import arrays
from .builder import Builder, give_name, is_harmless
from .conversions import convert, from_stored, to_stored
from .source import TypedSource
from .statements import Call
from .types import Type
from .values import Value, Variables, scalar_type


@dataclass(frozen=True)
class Translation:
    module: ModuleOp  # one function, and the tables that it uses
    called: tuple[object, ...]  # the sources of the functions that became part of it


def translate(source: TypedSource, name: str) -> Translation:
    entry = Block(arg_types=[type.stored for type in source.parameters.values()])
    b = Builder(entry, source.place(source.node))
    function = b.located(FuncOp(name, (list(entry.arg_types), []), Region(entry)))
    arguments: Variables = {}
    for (parameter, type), value in zip(source.parameters.items(), entry.args, strict=True):
        give_name(value, parameter)
        is_scalar = isinstance(type, Type)
        arguments[parameter] = (
            b.number(type, from_stored(b, value, type)) if is_scalar else arrays.argument(b, value, type)
        )
    try:
        returned = Call(b, source).run(arguments)
    except RecursionError:
        raise b.error("expressions and calls are nested too deeply here; split them up") from None
    values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    results = b.insert(ReturnOp(*(_result(b, value) for value in values))).operand_types
    function.function_type = FunctionType.from_lists(entry.arg_types, results)
    for op in list(function.walk(reverse=True)):  # most twins go unused
        if is_harmless(op) and not any(result.uses for result in op.results):
            Rewriter.erase_op(op)
    used = {op.name_.string_value() for op in function.walk() if isinstance(op, memref.GetGlobalOp)}
    module = b.located(ModuleOp([*(op for _, op in b.tables.values() if op.sym_name.data in used), function]))
    verify(module)
    return Translation(module, tuple(b.called))


def _result(b: Builder, value: Value) -> SSAValue:
    if type := scalar_type(value):
        return to_stored(b, convert(b, value, type))
    array = arrays.as_array(b, value)
    return (arrays.copy(b, array) if array.prefix or array.stored else array).memory


def only_root(kernels: Mapping[str, TypedSource], file: str) -> str:
    """The name of the kernel that no other calls. The file's own come before those that it imports."""
    names = {kernel: name for name, kernel in reversed(list(kernels.items()))}  # of several names, the first
    own = [kernel for kernel in dict.fromkeys(kernels.values()) if kernel.file == file] or list(names)
    called = (
        {each for kernel in own for each in translate(kernel, names[kernel]).called} if own[1:] else set()
    )
    first, *others = (kernel for kernel in own if kernel not in called)
    if others:
        message = f"any of {', '.join(names[each] for each in (first, *others))} could be the kernel"
        raise TepalError(f"{message}; choose one with --top", others[0].place(others[0].node))
    return names[first]
