"""Stores whose subscript can pass the end of their array by a little.

In a program such a store lands in whatever lies next, often with no harm. In hardware the address would wrap,
and spoil the array's own first words. So the hardware drops the store, and the report says so.
"""

from __future__ import annotations

import operator

from xdsl.dialects.func import FuncOp
from xdsl.ir import OpResult, SSAValue

from ...ir import marks
from ...ir.dialects import cf, memref
from ...ir.spans import Span, monotone
from ...ir.types import bit_width, shape_of
from ...passes.analysis.tracing import REACH, linear, range_of
from ...passes.rewriting.emit import Emitter

_SLACK = 8  # a range that is longer than the array by more than this share of it tells nothing
_OPS = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}


def guard_overruns(function: FuncOp) -> None:
    for store in [op for op in function.walk() if isinstance(op, memref.StoreOp)]:
        for index, size in zip(store.indices, shape_of(store.memref.type), strict=True):
            low, high = _span(index, REACH)
            wraps = size and low >= 0 and 1 << (size - 1).bit_length() <= high <= size + size // _SLACK
            # A subscript of counters alone is usually under a condition, and `check-bounds` sees to it.
            if size and wraps and any(isinstance(each, OpResult) for each in linear(index).values()):
                _guard(store, index, size, high)


def _span(value: SSAValue, reach: int) -> Span:
    if isinstance(value, OpResult) and reach:
        if value.op.name in _OPS:
            whole = monotone(_OPS[value.op.name], *(_span(each, reach - 1) for each in value.op.operands))
            return whole.wrap(bit_width(value.type), True)
        if value.op.name in ("arith.index_cast", "arith.extsi"):
            return _span(value.op.operands[0], reach - 1).wrap(bit_width(value.type), True)
    return range_of(value)


def _guard(store: memref.StoreOp, index: SSAValue, size: int, high: int) -> None:
    emitter, name = Emitter.before(store), store.memref.name_hint or "its array"
    marks.remark(store, f"this subscript can reach {high:,}, past the end of {name}; such a store is dropped")
    is_inside = emitter.compare("ult", index, size)
    emitter.insert(cf.AssertOp(is_inside, f"this store is past the end of {name}"))
    _, then, otherwise = emitter.choose(is_inside)
    then.move(store)
    then.finish()
    otherwise.finish()
