"""Checking that a kernel is in the normal form, which the rest of the compiler takes."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass

from ...ir.dialects import channel, memref, scf
from ...ir.errors import TepalError, place_of
from ...ir.functions import functions_in, kernel_of
from ...ir.limits import MAX_NESTING
from ...ir.types import INDEX, check_words, element_type, is_float, is_integer, shape_of
from ..analysis.queries import children, is_root
from ..rewriting.base import FunctionPass, KernelPass
from ..rewriting.tasks import task_by_task

_SCALAR_DIALECTS = ("arith", "math")
_OPS = {
    "affine": ("for", "parallel", "if", "yield", "load", "store", "apply", "min", "max"),
    "scf": ("for", "while", "condition", "if", "index_switch", "yield"),
    "memref": ("load", "store", "alloc", "alloca", "get_global"),
    "func": ("return",),
    "channel": (
        "create",
        "source",
        "sink",
        "fetch",
        "deposit",
        "share",
        "pop",
        "push",
        "wait",
        "signal",
        "task",
        "yield",
    ),
    "ub": ("poison",),
}


class CheckNormalForm(KernelPass):
    """Changes nothing. Refuses, at its line, any op or type that has no hardware."""

    name = "check-normal-form"

    def run(self, function: FuncOp) -> None:
        _check(function)


class NormalFormPass(FunctionPass):
    """Runs on a kernel in the normal form."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        whole = next(filter(channel.tasks_of, functions_in(op)), None) or normal_function(op, self)
        task_by_task(whole, lambda part: self.run(part if part is whole else normal_function(op, self)))


def normal_function(module: ModuleOp, needed_by: ModulePass) -> FuncOp:
    """The kernel, for a pass that relies on the normal form: on no two memrefs overlapping, for one."""
    try:
        function = _check(kernel_of(module))
        tables = [op.name_ for op in function.walk() if isinstance(op, memref.GetGlobalOp)]
        loops = (op for op in function.walk() if isinstance(op, scf.ForOp))
        place = place_of(function)
        if len(set(tables)) == len(tables) and all(x.lb.type == INDEX and not x.is_unsigned for x in loops):
            return function
    except TepalError as error:
        place = error.place
    raise TepalError(
        f"{needed_by.name} takes the normal form; put `front` before it in the list of passes", place
    )


def _check(function: FuncOp) -> FuncOp:
    for argument in function.args:
        _check_value(argument, function)
    _check_within(function, 0)
    return function


def _check_within(parent: Operation, depth: int) -> None:
    if parent.regions and depth > MAX_NESTING:
        raise TepalError(f"loops and conditions are nested more than {MAX_NESTING} deep", parent)
    for op in children(parent):
        for result in op.results:
            _check_value(result, op)
        dialect, _, name = op.name.partition(".")
        if dialect not in _SCALAR_DIALECTS and name not in _OPS.get(dialect, ()):
            raise TepalError(f"tepal has no hardware for '{op.name}'; write it with loops and scalar ops", op)
        _check_within(op, depth + 1)


def _check_value(value: SSAValue, at: Operation) -> None:
    kind, shape = value.type, shape_of(value.type)
    if isinstance(kind, channel.ChannelType):
        if (isinstance(value.owner, Operation) and value.owner.dialect_name() != "channel") or not isinstance(
            value.owner.parent_op(), FuncOp
        ):
            raise TepalError("a channel must be an argument, or be made outside all loops and branches", at)
        if isinstance(kind, channel.FifoType) and not _is_scalar(kind.element_type):
            raise TepalError(f"a channel carries scalars, not {kind.element_type}", at)
    elif not isinstance(kind, MemRefType):
        if not _is_scalar(kind):
            raise TepalError(f"tepal has no hardware for the type {kind}", at)
    elif not is_root(value):
        raise TepalError(
            "it is not known which memory this is; use the memory itself where it is accessed", at
        )
    elif None in shape or not _is_scalar(element_type(value.type)):
        raise TepalError(f"expected a memory of fixed size that holds scalars, not {value.type}", at)
    check_words(shape, "this memory has", at)


def _is_scalar(kind: Attribute) -> bool:
    return is_integer(kind) or is_float(kind)
