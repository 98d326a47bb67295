"""Translates the ops that make, view, read and write arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.hints import isa

from ...ir.constants import dense_bits
from ...ir.dialects import affine, memref
from ...ir.dialects.syntax import join_mixed
from ...ir.types import shape_of
from . import views
from .affine_maps import expressions
from .program import Transcript, Translator, tupled
from .runtime import out_of_bounds
from .storage import View, decode
from .values import combination


def access_indices(program: Transcript, op: Operation, operands: Sequence[SSAValue]) -> list[str]:
    if isinstance(op, affine.AccessOp):
        return expressions(program, op.map.data, operands)
    return program.names(operands)


def _element(
    program: Transcript, op: Operation, array: SSAValue, operands: Sequence[SSAValue]
) -> tuple[str, str]:
    """Check an access, and give the source of its element and of its indices."""
    name, indices, checks = program.name(array), list[str](), list[str]()
    known = {program.name(value): program.ranges[value] for value in operands if value in program.ranges}
    for axis, (index, size) in enumerate(
        zip(access_indices(program, op, operands), shape_of(array.type), strict=True)
    ):
        if not index.isidentifier():
            program.emit(f"index{axis} = {index}")
            index = f"index{axis}"
        indices.append(index)
        if index not in known or size is None or known[index].stop > size:
            checks.append(f"0 <= {index} < {name}_size{axis}")
    if checks:
        fault = program.invoke(partial(out_of_bounds, array), name, tupled(indices))
        program.emit(f"if not ({' and '.join(checks)}): raise {fault}")
    if program.is_watched(op) and not isinstance(op, memref.AtomicRMWOp):
        touch, stored = (
            partial(program.run.races.touch, op, array),
            program.names(op.operands[: not op.results]),
        )
        program.emit(program.invoke(touch, name, tupled(indices), *stored))
    terms = [f"{name}_offset", *(f"{index} * {name}_stride{axis}" for axis, index in enumerate(indices))]
    return f"{name}_words[{' + '.join(terms)}]", tupled(indices)


def load(program: Transcript, op: Operation, array: SSAValue, operands: Sequence[SSAValue]) -> str:
    """Read an element into the op's result, and give the source of that element."""
    element, indices = _element(program, op, array, operands)
    result = program.name(op.results[0])
    program.emit(f"{result} = {element}")
    unwritten = program.invoke(partial(program.run.unwritten, op, array), indices)
    program.emit(f"if {result} is None: {result} = {unwritten}")
    return element


def store(program: Transcript, op: Operation, array: SSAValue, operands: Sequence[SSAValue]) -> None:
    program.emit(f"{_element(program, op, array, operands)[0]} = {program.name(op.operands[0])}")


def _load(program: Transcript, op: affine.LoadOp | memref.LoadOp) -> None:
    load(program, op, op.memref, op.indices)


def _store(program: Transcript, op: affine.StoreOp | memref.StoreOp) -> None:
    store(program, op, op.memref, op.indices)


def _update(program: Transcript, op: memref.AtomicRMWOp) -> None:
    element = load(program, op, op.memref, op.indices)
    new = combination(program, op.kind_name, op.value.type, *program.names((op.result, op.value)))
    program.emit(f"{element} = {new}")


def _allocate(program: Transcript, op: memref.Allocation) -> None:
    given = iter(program.names(op.dynamic_sizes))
    sizes = [next(given) if size is None else size for size in shape_of(op.memref.type)]
    program.define(op, program.invoke(views.allocate, tupled(sizes)))


def _global(program: Transcript, op: memref.GetGlobalOp) -> None:
    name = op.name_.string_value()
    if name not in program.globals:
        array = SymbolTable.lookup_symbol(program.module, name)
        assert isinstance(array, memref.GlobalOp)
        view = views.allocate(array.type.get_shape())
        if isa(array.initial_value, DenseIntOrFPElementsAttr):
            view.words[:] = decode(dense_bits(array.initial_value), array.type.element_type)
        program.globals[name] = program.constant(view)
        program.has_state |= array.constant is None
    program.define(op, program.globals[name])


def _cast(
    program: Transcript, op: memref.CastOp | memref.MemorySpaceCastOp | memref.AssumeAlignmentOp
) -> None:
    program.define(op, program.invoke(views.cast, program.name(op.operands[0]), shape_of(op.results[0].type)))


def _slices(program: Transcript, op: memref.SubviewOp | memref.ReinterpretCastOp) -> list[str]:
    return [program.name(op.source), *(tupled(program.names(items)) for items in memref.slices_of(op))]


def _subview(program: Transcript, op: memref.SubviewOp) -> None:
    program.define(op, program.invoke(views.subview, *_slices(program, op), memref.kept_dimensions(op)))


def _reinterpret(program: Transcript, op: memref.ReinterpretCastOp) -> None:
    program.define(op, program.invoke(views.reinterpret, *_slices(program, op)))


def _regroup(program: Transcript, op: memref.CollapseShapeOp | memref.ExpandShapeOp) -> None:
    source, groups = program.name(op.src), [[axis.value.data for axis in group] for group in op.reassociation]
    if isinstance(op, memref.CollapseShapeOp):
        program.define(op, program.invoke(views.collapse, source, groups))
    else:
        sizes = tupled(program.names(join_mixed(op.static_output_shape, op.output_shape)))
        program.define(op, program.invoke(views.expand, source, groups, sizes))


def _metadata(view: View) -> tuple[object, ...]:
    return View(view.words, 0, (), ()), view.offset, *view.sizes, *view.strides


def _calling(function: Callable[..., object]) -> Translator:
    """For an op that is `function` of its operands."""

    def translate(program: Transcript, op: Operation) -> None:
        call = program.invoke(function, *program.names(op.operands))
        program.define(op, call) if op.results else program.emit(call)

    return translate


def _copy(program: Transcript, op: memref.CopyOp) -> None:
    def watch(source: View, target: View) -> None:
        points = product(*map(range, source.sizes)) if source.sizes == target.sizes else ()
        for indices, word in zip(points, source.elements(), strict=False):
            program.run.races.touch(op, op.source, source, indices)
            program.run.races.touch(op, op.destination, target, indices, 0 if word is None else word)

    if program.is_watched(op):
        program.emit(program.invoke(watch, *program.names(op.operands)))
    _calling(views.copy)(program, op)


TRANSLATORS: dict[type[Operation], Translator] = {
    **dict.fromkeys((affine.LoadOp, memref.LoadOp), _load),
    **dict.fromkeys((affine.StoreOp, memref.StoreOp), _store),
    **dict.fromkeys((memref.AllocOp, memref.AllocaOp), _allocate),
    **dict.fromkeys((memref.CastOp, memref.MemorySpaceCastOp, memref.AssumeAlignmentOp), _cast),
    **dict.fromkeys((memref.CollapseShapeOp, memref.ExpandShapeOp), _regroup),
    memref.AtomicRMWOp: _update,
    memref.GetGlobalOp: _global,
    memref.SubviewOp: _subview,
    memref.ReinterpretCastOp: _reinterpret,
    memref.ReshapeOp: _calling(views.reshape),
    memref.CopyOp: _copy,
    memref.DimOp: _calling(views.dimension),
    memref.RankOp: _calling(lambda view: len(view.sizes)),
    memref.ExtractStridedMetaDataOp: _calling(_metadata),
    memref.DeallocOp: lambda program, op: None,
}
