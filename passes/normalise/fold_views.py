"""Views of memories become index arithmetic on the memories themselves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, IntegerAttr, MemRefType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import memref
from ...ir.dialects.syntax import join_mixed
from ...ir.errors import TepalError
from ...ir.functions import refresh_signature
from ...ir.limits import MAX_NESTING
from ...ir.types import INDEX, element_type
from ..analysis.linear import Linear
from ..analysis.queries import access_of, dimensions_of, is_root
from ..analysis.tracing import linear
from ..rewriting.base import KernelPass
from ..rewriting.edits import replace, retype, substitute
from ..rewriting.emit import Emitter
from ..rewriting.indices import Indices, flatten, multiply, unflatten
from ..simplify.dead_code import remove_dead_code

Cast = memref.CastOp | memref.MemorySpaceCastOp


class CopyReturnedViews(KernelPass):
    """A result that is part of a memory, or one of several memories, is copied to a memory of its own."""

    name = "copy-returned-views"

    def run(self, function: FuncOp) -> None:
        end = cast(ReturnOp, function.body.block.last_op)
        emitter = Emitter.before(end)
        for position, value in enumerate(end.operands):
            if isinstance(value.type, MemRefType) and not is_root(uncast(value)):
                shape = dimensions_of(value)
                sizes = [emitter.dimension(value, axis) for axis, size in enumerate(shape) if size < 0]
                end.operands[position] = emitter.allocate(element_type(value.type), shape, sizes)
                emitter.insert(memref.CopyOp(value, end.operands[position]))
        refresh_signature(function)


class FoldViews(KernelPass):
    """Accesses go to the memory behind their view, copies become loops, and layouts are dropped.

    %row = memref.subview %a[%i, 1] [1, 4] [1, 2]
    %x = affine.load %row[%j]                       ->    %x = affine.load %a[%i, %j * 2 + 1]
    """

    name = "fold-views"

    def run(self, function: FuncOp) -> None:
        folder = _Folder()
        for each in list(function.walk()):
            folder.visit(each)
        remove_dead_code(function)
        allocations = [each.results[0] for each in function.walk() if isinstance(each, memref.Allocation)]
        for root in (*function.args, *allocations):
            if isinstance(root.type, MemRefType) and not any(is_view(use.operation) for use in root.uses):
                _drop_layout(root)
        refresh_signature(function)


def uncast(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, Cast):
        value = value.owner.source
    return value


def is_view(op: object) -> bool:
    """Whether the first result of `op` is a view of its first operand."""
    return type(op) in _VIEWS


def _drop_layout(root: SSAValue) -> None:
    if isinstance(allocation := root.owner, memref.Allocation) and allocation.symbol_operands:
        sizes = dimensions_of(root), allocation.dynamic_sizes
        replace(allocation, [Emitter.before(allocation).allocate(element_type(root.type), *sizes)])
    else:
        retype(root, MemRefType(element_type(root.type), dimensions_of(root)))


@dataclass(frozen=True)
class _View:
    root: SSAValue
    root_shape: Indices
    shape: Indices
    locate: Callable[[Emitter, Indices], Indices]  # from indices of the view to those of the root

    @staticmethod
    def of(root: SSAValue, shape: Indices) -> _View:
        return _View(root, shape, shape, lambda _, indices: indices)

    def through(self, shape: Indices, step: Callable[[Emitter, Indices], Indices]) -> _View:
        """A view of this one, whose indices `step` turns into this one's."""
        return _View(self.root, self.root_shape, shape, lambda e, indices: self.locate(e, step(e, indices)))

    def reshaped(self, shape: Indices) -> _View:
        return self.through(shape, lambda e, indices: self.element(e, flatten(e, indices, shape[1:])))

    def element(self, emitter: Emitter, position: Linear) -> Indices:
        return unflatten(emitter, position, self.shape[1:]) if self.shape else ()

    def whole(self, op: Operation) -> _View:
        """The root, for an op that addresses it by offsets and strides."""
        kind = cast(MemRefType, self.root.type)
        dense = MemRefType(kind.element_type, kind.shape)
        layout = zip(
            (kind.get_offset(), *(kind.get_strides() or ())), (0, *(dense.get_strides() or ())), strict=False
        )
        if kind.get_strides() is None or any(None not in pair and pair[0] != pair[1] for pair in layout):
            raise TepalError(f"'{op.name}' needs a contiguous row-major memory, not {kind}", op)
        return _View.of(self.root, self.root_shape)


def _subview(op: memref.SubviewOp, source: _View) -> _View:
    offsets, sizes, strides = _ranges(op)
    kept = memref.kept_dimensions(op)  # the others have size 1, and so index 0

    def step(emitter: Emitter, indices: Indices) -> Indices:
        moves = {
            axis: multiply(emitter, index, strides[axis]) for axis, index in zip(kept, indices, strict=True)
        }
        return [offset + moves.get(axis, 0) for axis, offset in enumerate(offsets)]

    return source.through([sizes[axis] for axis in kept], step)


def _reinterpret(op: memref.ReinterpretCastOp, source: _View) -> _View:
    (offset,), sizes, strides = _ranges(op)
    whole = source.whole(op)

    def step(emitter: Emitter, indices: Indices) -> Indices:
        moves = (multiply(emitter, *pair) for pair in zip(indices, strides, strict=True))
        return whole.element(emitter, sum(moves, offset))

    return whole.through(sizes, step)


def _ranges(op: memref.SubviewOp | memref.ReinterpretCastOp) -> list[list[Linear]]:
    return [[*map(linear, items)] for items in memref.slices_of(op)]


def _groups(reassociation: ArrayAttr[ArrayAttr[IntegerAttr]], items: Indices) -> list[Indices]:
    return [[items[axis.value.data] for axis in group] for group in reassociation]


def _collapse(op: memref.CollapseShapeOp, source: _View) -> _View:
    groups, here = _groups(op.reassociation, source.shape), Emitter.before(op)

    def step(emitter: Emitter, indices: Indices) -> Indices:
        parts = [unflatten(emitter, index, sizes[1:]) for index, sizes in zip(indices, groups, strict=True)]
        return [index for part in parts for index in part] or [Linear()] * len(source.shape)

    return source.through([reduce(partial(multiply, here), sizes) for sizes in groups], step)


def _expand(op: memref.ExpandShapeOp, source: _View) -> _View:
    shape = [*map(linear, join_mixed(op.static_output_shape, op.output_shape))]

    def step(emitter: Emitter, indices: Indices) -> Indices:
        groups = zip(_groups(op.reassociation, indices), _groups(op.reassociation, shape), strict=True)
        return [flatten(emitter, group, sizes[1:]) for group, sizes in groups]

    return source.through(shape, step)


def _reshape(op: memref.ReshapeOp, source: _View) -> _View:
    emitter = Emitter.before(op)

    def size(axis: int) -> SSAValue:
        return emitter.resize(emitter.load(op.shape, [Linear(axis)]), INDEX, is_signed=True)

    return source.reshaped(
        [linear(size(axis) if n < 0 else n) for axis, n in enumerate(dimensions_of(op.result))]
    )


def _metadata(op: memref.ExtractStridedMetaDataOp, source: _View) -> _View:
    emitter, whole, rank = Emitter.before(op), source.whole(op), len(source.shape)

    def position(moved: int | None) -> Linear:
        indices = source.locate(emitter, [Linear(axis == moved) for axis in range(rank)])
        return flatten(emitter, indices, whole.shape[1:])

    offset = position(None)
    strides = [position(axis) - offset for axis in range(rank)]
    for result, form in zip(op.results[1:], (offset, *source.shape, *strides), strict=True):
        substitute(result, emitter.value(form))
    return whole.reshaped(())


_VIEWS: dict[type, Callable[[Any, _View], _View]] = {
    memref.CastOp: lambda op, source: source,
    memref.MemorySpaceCastOp: lambda op, source: source,
    memref.SubviewOp: _subview,
    memref.ReinterpretCastOp: _reinterpret,
    memref.CollapseShapeOp: _collapse,
    memref.ExpandShapeOp: _expand,
    memref.ReshapeOp: _reshape,
    memref.ExtractStridedMetaDataOp: _metadata,
}


class _Folder:
    def __init__(self) -> None:
        self.views: dict[SSAValue, _View] = {}
        self.depths: dict[SSAValue, int] = {}

    def view(self, memory: SSAValue, at: Operation) -> _View:
        if memory in self.views:
            return self.views[memory]
        if not is_root(memory) and DYNAMIC_INDEX in dimensions_of(memory):
            raise TepalError("the memory here is chosen at run time; run resolve-memrefs first", at)
        given = iter(memory.owner.operands if isinstance(memory.owner, memref.Allocation) else ())
        sizes = [next(given, None) if size < 0 else size for size in dimensions_of(memory)]
        if None in sizes:
            raise TepalError("the memory here has a `?` size; run bind-sizes first", at)
        shape = [linear(size) for size in sizes if size is not None]
        return _View.of(memory, shape)

    def visit(self, op: Operation) -> None:
        if is_view(op):
            depth = self.depths.get(op.operands[0], 0) + (not isinstance(op, Cast))
            self.depths[op.results[0]] = depth
            if depth > MAX_NESTING:
                raise TepalError(f"this is a view of views more than {MAX_NESTING} deep", op)
            self.views[op.results[0]] = _VIEWS[type(op)](op, self.view(op.operands[0], op))
        elif isinstance(op, memref.CopyOp):
            _copy(Emitter.before(op), self.view(op.source, op), self.view(op.destination, op))
            replace(op)
        elif isinstance(op, memref.DimOp):
            replace(op, [_dimension(Emitter.before(op), self.view(op.source, op).shape, op.index)])
        elif isinstance(op, ReturnOp):
            op.operands = [uncast(value) for value in op.operands]
        elif any(operand in self.views for operand in op.operands[:2]) and (access := access_of(op)):
            emitter, view = Emitter.before(op), self.views[access.memory]
            replace(op, emitter.access(view.root, view.locate(emitter, access.indices), access.stored))


def _dimension(emitter: Emitter, shape: Indices, axis: SSAValue) -> SSAValue:
    size = emitter.number(0, INDEX)
    for position, form in enumerate(shape):
        size = emitter.select(emitter.compare("eq", axis, position), emitter.value(form), size)
    return size


def _copy(emitter: Emitter, source: _View, target: _View) -> None:
    """Within one memory the two may overlap, so the data goes through a buffer."""
    if source.root is target.root:
        sizes = [emitter.value(size) for size in source.shape if size.constant is None]
        shape = [DYNAMIC_INDEX if size.constant is None else size.offset for size in source.shape]
        memory = emitter.allocate(element_type(source.root.type), shape, sizes)
        buffer = _View.of(memory, source.shape)
        _copy(emitter, source, buffer)
        source = buffer
    with emitter.nest(source.shape) as (inner, indices):
        value = inner.load(source.root, source.locate(inner, indices))
        inner.store(value, target.root, target.locate(inner, indices))
