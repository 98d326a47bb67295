"""Every local memory gets a fixed size and a place at the top of the function."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import memref
from ...ir.errors import TepalError
from ...ir.functions import refresh_signature
from ...ir.limits import MAX_MEMORY_WORDS
from ...ir.types import check_words, element_type
from ..analysis.queries import access_of, ancestors, dimensions_of
from ..analysis.tracing import range_of
from ..rewriting.base import KernelPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter


class HoistMemories(KernelPass):
    """Allocations move to the top of the function, as does one `memref.get_global` for each global.

    A size that varies becomes the largest that it can be. The trips of a loop then share one memory, so
    `clear-memories` must run first.
    """

    name = "hoist-memories"

    def run(self, function: FuncOp) -> None:
        tables: dict[str, Operation] = {}
        for each in reversed(list(function.walk())):
            if isinstance(each, memref.Allocation):
                for user in (use.operation for use in each.memref.uses):
                    if not isinstance(user, ReturnOp) and access_of(user) is None:
                        raise TepalError("this pass takes only loads and stores; run fold-views first", user)
                replace(each, [hoisted(each)])
            elif isinstance(each, memref.GetGlobalOp):
                first = tables.setdefault(each.name_.string_value(), each)
                if first is each:
                    each.detach()
                    Emitter.at_start(function.body.block, each).insert(each)
                else:
                    replace(each, first.results)
        refresh_signature(function)


def hoisted(allocation: memref.Allocation) -> SSAValue:
    """A new memory of fixed size, at the top of the function, that can stand for `allocation`."""
    memory = allocation.results[0]
    # An array that is returned, or whose sizes are asked for, cannot be larger than the source says.
    exact = any(access_of(use.operation) is None for use in memory.uses)
    sizes = iter(allocation.dynamic_sizes)
    shape = [_fixed(next(sizes), allocation, exact) if size < 0 else size for size in dimensions_of(memory)]
    check_words(shape, "this memory can have", allocation)
    function = next(op for op in ancestors(allocation) if isinstance(op, FuncOp))
    kind = MemRefType(element_type(memory.type), shape)
    new = type(allocation).build(operands=[[], []], result_types=[kind])
    new.attributes |= allocation.attributes
    new.results[0].name_hint = memory.name_hint
    return Emitter.at_start(function.body.block, allocation).insert(new).results[0]


def _fixed(size: SSAValue, allocation: Operation, exact: bool) -> int:
    low, high = range_of(size)
    if low != high and (exact or high > MAX_MEMORY_WORDS):
        raise TepalError(
            "the size of this memory is only known at run time; allocate the largest size that it needs",
            allocation,
        )
    if high < 0:
        raise TepalError(f"this memory has a size of {high}", allocation)
    return high
