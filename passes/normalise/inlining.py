"""From a module of functions to the one that is the kernel."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ...ir.dialects import memref, scf
from ...ir.errors import TepalError
from ...ir.functions import call_order, calls_in, functions, top_function
from ...ir.limits import MAX_NESTING
from ..analysis.queries import ancestors
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from .affine_rules import legalise

# Every call becomes a copy of its callee, so a short file can ask for exponentially much hardware.
MAX_INLINED_OPS = 200_000


@dataclass(frozen=True)
class SelectTop(ModulePass):
    """Keeps the function `top` (by default the one that nobody calls) and all that it uses."""

    name = "select-top"

    top: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _keep(op, call_order(op, top_function(op, self.top)))


class InlineCalls(ModulePass):
    """Replaces every call by a copy of its callee, leaving one function."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        top, known = top_function(op), functions(op)
        _check_size(call_order(op, top), known)
        calls = calls_in(top)
        while calls:
            call = calls.pop()
            calls += _inline(call, known[call.callee.string_value()])
        _keep(op, [top])
        legalise(top)


def _keep(module: ModuleOp, kept: list[FuncOp]) -> None:
    used = {
        op.name_.string_value() for each in kept for op in each.walk() if isinstance(op, memref.GetGlobalOp)
    }
    for member in module.ops:
        if not (member.sym_name.data in used if isinstance(member, memref.GlobalOp) else member in kept):
            Rewriter.erase_op(member)


def _check_size(order: list[FuncOp], known: dict[str, FuncOp]) -> None:
    sizes: dict[FuncOp, int] = {}
    for function in order:
        added = 0
        for call in calls_in(function):
            added += sizes[known[call.callee.string_value()]]
            if added > MAX_INLINED_OPS:
                raise TepalError(
                    f"every call becomes a copy of its callee, and with this one the copies pass the limit of"
                    f" {MAX_INLINED_OPS:,} ops; make repeated calls from a loop",
                    call,
                )
        sizes[function] = added + sum(1 for _ in function.walk())


def _inline(call: CallOp, callee: FuncOp) -> list[CallOp]:
    """Returns the calls in the copy."""
    if len(list(ancestors(call))) > MAX_NESTING:
        raise TepalError(f"with its callers inlined, this call is nested more than {MAX_NESTING} deep", call)
    copy, emitter = callee.clone(), Emitter.before(call)
    calls, entry = calls_in(copy), copy.body.blocks[0]
    if len(copy.body.blocks) == 1:
        replace(call, emitter.absorb(entry, call.operands))
        copy.erase()
        return calls
    for parameter, argument in zip(entry.args, call.operands, strict=True):
        substitute(parameter, argument)
        entry.erase_arg(parameter)
    for end in [block.last_op for block in copy.body.blocks]:
        if isinstance(end, ReturnOp):
            Emitter.before(end).finish(end.operands)
            replace(end)
    replace(call, emitter.insert(scf.ExecuteRegionOp(call.result_types, copy.detach_region(0))).results)
    return calls
