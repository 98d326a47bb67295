"""The ops of `tensor` and `bufferization`. Slices and reshapes are views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from ....ir.constants import integer_of
from ....ir.dialects import arith, cf, memref
from ....ir.dialects.syntax import join_mixed
from ....ir.errors import TepalError
from ....ir.spans import Span
from ....ir.types import INDEX, element_type, shape_of
from ....passes.analysis.linear import Linear
from ....passes.analysis.tracing import linear
from ....passes.rewriting.emit import Emitter
from ....passes.rewriting.indices import flatten, multiply, unflatten
from ...arrays.program import Tensor, allocate, each, joined, padded
from ...arrays.views import Indices, Size, form_of
from .named import integers
from .state import Computed, Lowering, is_pure, size_of

Rule = Callable[[Lowering, Emitter, Operation], Tensor | SSAValue]
Locate = Callable[[Emitter, Indices], Indices]


def _shape(op: Operation, varying: Sequence[SSAValue]) -> list[Size]:
    """Of the result, with operands for its `?` sizes."""
    sizes, given = shape_of(op.results[0].type), iter(varying)
    if sizes.count(None) != len(varying):
        raise TepalError(f"'{op.name}' needs an operand for each ? of {op.results[0].type}", op)
    return [Computed(next(given)) if size is None else size for size in sizes]


def _lists(op: Operation, first: int, *names: str) -> list[list[Linear]]:
    """Lists of constants and operands, which start at the operand `first`."""
    lists, rest = [], list(op.operands[first:])
    for name in names:
        count = sum(each == -(1 << 63) for each in integers(op, name))
        lists.append([*map(linear, join_mixed(op.properties[name], rest[:count]))])  # pyright: ignore
        del rest[:count]
    return lists


def _view(source: Tensor, shape: Sequence[Size], locate: Locate) -> Tensor:
    return Tensor(
        shape=tuple(shape), element=source.element, source=lambda e, at: source.read(e, locate(e, at))
    )


def _check(e: Emitter, at: Indices, shape: Sequence[Size], unless: SSAValue | None = None) -> Indices:
    """A tensor may have no memory whose bounds would stop the reference run."""
    if len(at) != len(shape):
        raise TepalError(f"'{e.origin.name}' needs an index for each of {len(shape)} dimensions", e.origin)
    for index, size in zip(at, shape, strict=True):
        if (
            isinstance(size, int)
            and index.constant is not None
            and not unless
            and index.offset not in range(size)
        ):
            raise TepalError(
                f"index {index.offset} is out of bounds for a dimension of size {size}", e.origin
            )
        if not (isinstance(size, int) and Span(0, size - 1).holds(index.span())):
            is_inside = e.compare("ult", e.value(index), e.value(form_of(size)))
            e.insert(
                cf.AssertOp(e.any_of([is_inside, *filter(None, [unless])]), "the index is out of bounds")
            )
    return at


def _slice(e: Emitter, op: Operation, first: int, whole: Tensor, part: SSAValue) -> tuple[list[Size], Locate]:
    """The shape of the part, which may lack dimensions of size 1, and where its elements lie."""
    starts, sizes, steps = _lists(op, first, "static_offsets", "static_sizes", "static_strides")
    wanted, given = list(shape_of(part.type)), integers(op, "static_sizes")
    kept: list[int] = []
    for axis, size in enumerate(given):
        if size != 1 or wanted[len(kept) : len(kept) + 1] == [1]:
            kept.append(axis)
    if not all(size.constant == 0 for size in sizes):
        empties = [e.compare("eq", e.value(size), 0) for size in sizes if (size.constant or 0) < 1]
        lasts = [a + multiply(e, n - 1, by) for a, n, by in zip(starts, sizes, steps, strict=True)]
        for corner in (starts, lasts):
            _check(e, corner, whole.shape, e.any_of(empties) if empties else None)

    def locate(e: Emitter, at: Indices) -> Indices:
        moves = {axis: multiply(e, index, steps[axis]) for axis, index in zip(kept, at, strict=True)}
        return [start + moves.get(axis, 0) for axis, start in enumerate(starts)]

    return [size_of(e, sizes[axis]) for axis in kept], locate


def _extract_slice(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    source = state.of(e, op.operands[0])
    return _view(source, *_slice(e, op, 1, source, op.results[0]))


def _insert_slice(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    # The part is read first, so that the whole can then be changed in place.
    part, whole = (state.of(e, value) for value in op.operands[:2])
    shape, locate = _slice(e, op, 2, whole, op.operands[0])
    if any(
        isinstance(a, int) and isinstance(b, int) and a != b for a, b in zip(shape, part.shape, strict=True)
    ):
        raise TepalError(f"the sizes of this slice are not those of {op.operands[0].type}", op)
    part, result = state.program.snapshot(e, part), state.program.snapshot(e, whole)
    with each(e, shape) as (_, inner, at):
        inner.store(part.read(inner, at), result.memory, locate(inner, at))
    return result


def _extract(state: Lowering, e: Emitter, op: Operation) -> SSAValue:
    source = state.of(e, op.operands[0])
    return source.read(e, _check(e, [*map(linear, op.operands[1:])], source.shape))


def _insert(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    result = state.program.snapshot(e, state.of(e, op.operands[1]))
    e.store(op.operands[0], result.memory, _check(e, [*map(linear, op.operands[2:])], result.shape))
    return result


def _regrouped(
    e: Emitter, source: Tensor, shape: Sequence[Size], groups: Sequence[tuple[slice, slice]]
) -> Tensor:
    """Each run of the source's dimensions becomes a run of the new ones, in row-major order."""
    old, new = ([*map(form_of, sizes)] for sizes in (source.shape, shape))
    if source.sizes is not None and all(isinstance(size, int) for size in shape):
        if prod(source.sizes) != prod(size.offset for size in new):
            raise TepalError(f"'{e.origin.name}' changes the number of elements", e.origin)
        return source.reshaped([size.offset for size in new])

    def locate(e: Emitter, at: Indices) -> Indices:
        parts = (
            unflatten(e, flatten(e, at[own], new[own][1:]), old[was][1:])[: len(old[was])]
            for was, own in groups
        )
        return [index for part in parts for index in part]

    return _view(source, shape, locate)


def _runs(op: Operation) -> list[slice]:
    given = op.properties.get("reassociation")
    groups = [[x.value.data for x in group] for group in given] if isinstance(given, ArrayAttr) else [[]]  # pyright: ignore
    if not all(groups) or (axes := [x for group in groups for x in group]) != list(range(len(axes))):
        raise TepalError(f"the groups of '{op.name}' must list each dimension once, in order", op)
    return [slice(group[0], group[-1] + 1) for group in groups]


def _collapse(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    source, runs = state.of(e, op.operands[0]), _runs(op)
    shape = [size_of(e, reduce(partial(multiply, e), map(form_of, source.shape[run]))) for run in runs]
    groups = [(run, slice(at, at + 1)) for at, run in enumerate(runs)] or [(slice(None), slice(None))]
    return _regrouped(e, source, shape, groups)


def _expand(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    groups = [(slice(at, at + 1), run) for at, run in enumerate(_runs(op))]
    return _regrouped(e, state.of(e, op.operands[0]), _shape(op, op.operands[1:]), groups)


def _reshape(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    source, sizes = (state.of(e, value) for value in op.operands)
    wanted = enumerate(shape_of(op.results[0].type))
    varying = [e.resize(sizes.read(e, [Linear(at)]), INDEX, is_signed=True) for at, n in wanted if n is None]
    return _regrouped(e, source, _shape(op, varying), [(slice(None), slice(None))])


def _concat(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    parts, given = [state.of(e, value) for value in op.operands], op.properties.get("dim")
    first, axis = parts[0], given.value.data if isinstance(given, IntegerAttr) else -1
    others = [[size for at, size in enumerate(each.shape) if at != axis] for each in parts]
    differ = any(len({n for n in sizes if isinstance(n, int)}) > 1 for sizes in zip(*others, strict=True))
    if axis not in range(len(first.shape)) or differ:
        raise TepalError("these tensors cannot be joined along this dimension", op)
    total = size_of(e, sum((form_of(each.shape[axis]) for each in parts), Linear()))
    return state.define(
        e, [*first.shape[:axis], total, *first.shape[axis + 1 :]], first.element, joined(parts, axis)
    )


def _generated(state: Lowering, op: Operation) -> Callable[[Emitter, Indices], SSAValue]:
    block = op.regions[0].block
    return lambda e, at: state.run(
        e, block, [e.value(x) if old.uses else None for x, old in zip(at, block.args, strict=True)]
    )[0]


def _pad(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    source, (lows, highs) = state.of(e, op.operands[0]), _lists(op, 1, "static_low", "static_high")
    shape = [size_of(e, a + form_of(n) + b) for a, n, b in zip(lows, source.shape, highs, strict=True)]
    read = padded(source, lows, _generated(state, op))
    return state.define(e, shape, source.element, read, is_pure=is_pure(op.regions[0].block))


def _generate(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    element, is_free = element_type(op.results[0].type), is_pure(op.regions[0].block)
    return state.define(e, _shape(op, op.operands), element, _generated(state, op), is_pure=is_free)


def _empty(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    if op.operands and op.operands[-1] in state.tensors:  # a copy
        return state.of(e, op.operands[-1])
    element = element_type(op.results[0].type)
    return Tensor(
        shape=tuple(_shape(op, op.operands)), element=element, source=lambda e, at: e.blank(element)
    )


def _from_elements(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    result = allocate(e, element_type(op.results[0].type), _shape(op, []))
    if prod(result.sizes or ()) != len(op.operands):
        raise TepalError(f"expected a value for each element of {op.results[0].type}", op)
    flat = result.reshaped([len(op.operands)])
    for at, value in enumerate(op.operands):
        e.store(value, result.memory, flat.locate([Linear(at)]))
    return result


def _dim(state: Lowering, e: Emitter, op: Operation) -> SSAValue:
    sizes, axis = [*map(form_of, state.of(e, op.operands[0]).shape)], op.operands[1]
    if (known := integer_of(axis)) is not None:
        return e.value(sizes[_check(e, [Linear(known)], [len(sizes)])[0].offset])
    size = e.number(0, INDEX)
    for at, form in enumerate(sizes):
        size = e.select(e.compare("eq", axis, at), e.value(form), size)
    return size


def _bitcast(state: Lowering, e: Emitter, op: Operation) -> Tensor:
    source, to = state.of(e, op.operands[0]), element_type(op.results[0].type)
    return state.define(e, source.shape, to, lambda e, at: e.op(arith.BitcastOp, source.read(e, at), to=to))


def _to_buffer(state: Lowering, e: Emitter, op: Operation) -> SSAValue:
    memory, to = state.as_memref(e, op.operands[0], is_own=True), op.results[0].type
    return memory if memory.type == to else e.op(memref.CastOp, memory, to=to)


RULES: dict[str, Rule] = {
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.extract": _extract,
    "tensor.insert": _insert,
    "tensor.collapse_shape": _collapse,
    "tensor.expand_shape": _expand,
    "tensor.reshape": _reshape,
    "tensor.concat": _concat,
    "tensor.pad": _pad,
    "tensor.generate": _generate,
    "tensor.empty": _empty,
    "tensor.from_elements": _from_elements,
    "tensor.splat": lambda state, e, op: state.of(e, op.operands[0]).broadcast(_shape(op, op.operands[1:])),
    "tensor.dim": _dim,
    "tensor.rank": lambda state, e, op: e.number(len(state.of(e, op.operands[0]).shape), INDEX),
    "tensor.cast": lambda state, e, op: state.of(e, op.operands[0]),
    "tensor.bitcast": _bitcast,
    "bufferization.alloc_tensor": _empty,
    "bufferization.to_tensor": lambda state, e, op: state.fixed(e, state.of(e, op.operands[0])),
    **dict.fromkeys(("bufferization.to_buffer", "bufferization.to_memref"), _to_buffer),
}
