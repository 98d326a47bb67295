"""Ops that are short for a few plainer ones, or that mean nothing in hardware."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...ir.dialects import affine, cf, llvm, memref, ub
from ...ir.errors import TepalError
from ...ir.reductions import COMBINERS
from ...ir.types import INDEX, bit_width, element_type, is_array, is_integer, shape_of
from ..analysis.tracing import linear
from ..rewriting.base import OpPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..rewriting.indices import flatten, unflatten


class ExpandOps(OpPass):
    """Drops assertions and deallocations, makes undefined values 0, and spells out the ops below."""

    name = "expand-ops"

    def rewrite(self, op: Operation) -> None:
        if expansion := _EXPANSIONS.get(type(op)):
            replace(op, expansion(Emitter.before(op), op))


def _atomic(emitter: Emitter, op: memref.AtomicRMWOp) -> Sequence[SSAValue]:
    indices, kind = [*map(linear, op.indices)], COMBINERS[op.kind_name]
    old = emitter.load(op.memref, indices)
    emitter.store(emitter.op(kind, old, op.value) if kind else op.value, op.memref, indices)
    return [old]


def _linearize(emitter: Emitter, op: affine.LinearizeIndexOp) -> Sequence[SSAValue]:
    return [emitter.value(flatten(emitter, [*map(linear, op.multi_index)], [*map(linear, op.radices())]))]


def _delinearize(emitter: Emitter, op: affine.DelinearizeIndexOp) -> Sequence[SSAValue]:
    return [
        emitter.value(digit)
        for digit in unflatten(emitter, linear(op.linear_index), [*map(linear, op.radices())])
    ]


def _conversion(emitter: Emitter, op: UnrealizedConversionCastOp) -> Sequence[SSAValue]:
    """Once signedness and matrices are gone, such a cast can only restate sizes, or `index` as `i64`."""

    def convert(value: SSAValue, kind: Attribute) -> SSAValue:
        if is_integer(kind) and is_integer(value.type) and bit_width(kind) == bit_width(value.type):
            return emitter.resize(value, kind, is_signed=True)
        if is_array(kind) and is_array(value.type) and element_type(kind) == element_type(value.type):
            return emitter.op(memref.CastOp, value, to=kind)
        if value.type != kind:
            raise TepalError(f"tepal cannot take {value.type} as {kind}; convert it with an arith op", op)
        return value

    if len(op.operands) != len(op.results):
        raise TepalError("expected a cast with one result for each operand", op)
    return [convert(*each) for each in zip(op.operands, op.result_types, strict=True)]


_EXPANSIONS: dict[type[Operation], Callable[[Emitter, Any], Sequence[SSAValue]]] = {
    UnrealizedConversionCastOp: _conversion,
    cf.AssertOp: lambda emitter, op: (),
    memref.DeallocOp: lambda emitter, op: (),
    memref.AssumeAlignmentOp: lambda emitter, op: op.operands[: len(op.results)],
    memref.RankOp: lambda emitter, op: [emitter.number(len(shape_of(op.source.type)), INDEX)],
    memref.AtomicRMWOp: _atomic,
    llvm.UndefOp: lambda emitter, op: [emitter.blank(op.res.type)],
    ub.PoisonOp: lambda emitter, op: [emitter.blank(op.result.type)],
    affine.LinearizeIndexOp: _linearize,
    affine.DelinearizeIndexOp: _delinearize,
}
