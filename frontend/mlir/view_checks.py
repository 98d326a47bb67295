"""Checks that the type of a view agrees with what it is made from, which xDSL leaves out."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ...ir.dialects import memref
from ...ir.dialects.syntax import join_mixed
from ...ir.errors import TepalError
from ...ir.types import element_type, is_array, shape_of

Shape = Sequence[int | None]


def check_view(op: Operation) -> None:
    """`join_mixed` checks that there is an operand for each entry that needs one."""
    if isinstance(op, memref.ReinterpretCastOp | memref.ExtractStridedMetaDataOp):
        _check_row_major(op)
    if isinstance(op, memref.SubviewOp | memref.ReinterpretCastOp):
        memref.slices_of(op)
    match op:
        case memref.SubviewOp():
            memref.kept_dimensions(op)
            _check_bounds(op)
            agree = True
        case memref.CollapseShapeOp():
            agree = _merges(op, op.src, op.result)
        case memref.ExpandShapeOp():
            join_mixed(op.static_output_shape, op.output_shape)
            sizes = op.static_output_shape.get_values()
            agree = _merges(op, op.result, op.src) and _gives(sizes, op.result)
        case memref.ReinterpretCastOp():
            agree = (len(op.static_offsets), len(op.static_strides)) == (1, len(op.static_sizes))
        case memref.ReshapeOp():
            agree = _agree([_count(shape_of(op.source.type))], [_count(shape_of(op.result.type))])
        case _:
            return
    source, result = op.operands[0].type, op.results[0].type
    if not agree or element_type(source) != element_type(result):
        raise TepalError(f"this '{op.name}' of a {source} does not give a {result}", op)


def _count(shape: Shape) -> int | None:
    return None if None in shape else prod(size or 0 for size in shape)


def _agree(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))


def _gives(sizes: Sequence[int], result: SSAValue) -> bool:
    return _agree([None if size == DYNAMIC_INDEX else size for size in sizes], shape_of(result.type))


def _merges(op: memref.CollapseShapeOp | memref.ExpandShapeOp, fine: SSAValue, coarse: SSAValue) -> bool:
    sizes, groups = shape_of(fine.type), [[at.value.data for at in group] for group in op.reassociation]
    if not groups:
        return not shape_of(coarse.type) and _count(sizes) in (1, None)
    return (
        all(groups)
        and [at for group in groups for at in group] == list(range(len(sizes)))
        and _agree([_count([sizes[at] for at in group]) for group in groups], shape_of(coarse.type))
    )


def _check_bounds(op: memref.SubviewOp) -> None:
    slices = (each.get_values() for each in (op.static_offsets, op.static_sizes, op.static_strides))
    for axis, (bound, first, size, step) in enumerate(zip(shape_of(op.source.type), *slices, strict=True)):
        if first == DYNAMIC_INDEX or size < 1:
            continue
        for index in (first, first if step == DYNAMIC_INDEX else first + (size - 1) * step):
            if index < 0 or (bound is not None and index >= bound):
                taken = f"index {index} of dimension {axis} of a {op.source.type}"
                raise TepalError(f"this view is out of bounds: it takes {taken}", op)


def _check_row_major(op: memref.ReinterpretCastOp | memref.ExtractStridedMetaDataOp) -> None:
    """tepal stores every array in row-major order. Only these two ops could tell."""
    root = op.source
    while isinstance(root.owner, Operation) and root.owner.operands and is_array(root.owner.operands[0].type):
        root = root.owner.operands[0]
    if isa(root.type, MemRefType) and isinstance(root.type.layout, StridedLayoutAttr | AffineMapAttr):
        strides = root.type.get_strides() if isinstance(root.type.layout, StridedLayoutAttr) else None
        dense = zip(strides or (), MemRefType.strides_for_shape(root.type.get_shape()), strict=False)
        if strides is None or root.type.get_offset() or any(a not in (None, b) for a, b in dense):
            raise TepalError(f"'{op.name}' needs an array in row-major layout, not a {root.type}", op)
