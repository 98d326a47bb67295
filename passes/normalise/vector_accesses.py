"""Loads and stores of vectors become one access for each element."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr

from ...ir.dialects import affine, vector
from ...ir.types import element_type, shape_of, vector_shape
from ..analysis.linear import Linear
from ..analysis.tracing import linear
from ..rewriting.base import FunctionPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .affine_rules import restate

Plain = vector.LoadOp | vector.StoreOp
Transfer = vector.TransferReadOp | vector.TransferWriteOp


class UnrollVectorAccesses(FunctionPass):
    """An element that is masked off or out of bounds is not touched, and reads as the padding."""

    name = "unroll-vector-accesses"

    def run(self, function: FuncOp) -> None:
        for each in list(function.walk()):
            if isinstance(each, affine.VectorLoadOp | affine.VectorStoreOp):
                restate(each)
        for each in list(function.walk()):
            if isinstance(each, Plain | Transfer):
                _unroll(each)


def _unroll(op: Plain | Transfer) -> None:
    emitter, start = Emitter.before(op), [*map(linear, op.indices)]
    memory = op.base if isinstance(op, Plain) else op.source
    stored = op.vector if isinstance(op, vector.StoreOp | vector.TransferWriteOp) else None
    kind = (stored or op.results[0]).type
    if not isinstance(memory.type, MemRefType):
        return
    if isinstance(element_type(memory.type), VectorType):
        if isinstance(op, Plain):
            replace(op, emitter.access(memory, start, stored))
        return
    shape = vector_shape(kind)
    axes: list[int | None] = list(range(len(start) - len(shape), len(start)))
    if isinstance(op, Transfer):
        axes = [e.position if isinstance(e, AffineDimExpr) else None for e in op.permutation_map.data.results]
    whole = stored or emitter.blank(kind)
    for position in product(*map(range, shape)):
        moves = {axis: move for axis, move in zip(axes, position, strict=True) if axis is not None}
        indices = [index + moves.get(axis, 0) for axis, index in enumerate(start)]
        value = _extract(emitter, stored, position) if stored else None
        if isinstance(op, Transfer) and (tests := _guards(emitter, op, axes, moves, indices)):
            padding = [op.padding] if isinstance(op, vector.TransferReadOp) else []
            guard, then, otherwise = emitter.choose(emitter.all_of(tests), [each.type for each in padding])
            then.finish(then.access(memory, indices, value))
            otherwise.finish(padding)
            loaded = guard.results
        else:
            loaded = emitter.access(memory, indices, value)
        for element in loaded:
            whole = emitter.insert(vector.InsertOp(element, whole, position)).result
    replace(op, [whole] if op.results else [])


def _extract(emitter: Emitter, whole: SSAValue, position: Sequence[int]) -> SSAValue:
    return emitter.insert(vector.ExtractOp(whole, position, element_type(whole.type))).result


def _guards(
    emitter: Emitter,
    op: Transfer,
    axes: Sequence[int | None],
    moves: dict[int, int],
    indices: Sequence[Linear],
) -> list[SSAValue]:
    """The conditions under which one element is transferred. A mask's axes are in the memory's order."""
    tests = [_extract(emitter, op.mask, [moves[axis] for axis in sorted(moves)] or [0])] if op.mask else []
    for axis, in_bounds in zip(axes, op.in_bounds, strict=True):
        if axis is None or in_bounds.value.data:
            continue
        if indices[axis].span().high >= (shape_of(op.source.type)[axis] or 0):
            size = emitter.dimension(op.source, axis)
            tests.append(emitter.compare("slt", emitter.value(indices[axis]), size))
    return tests
