"""The ops of `linalg`, and `arith` and `math` on tensors. A float sum keeps the order of the op's loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from xdsl.dialects.builtin import IntegerAttr, MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap

from ....ir import marks
from ....ir.dialects import arith
from ....ir.errors import TepalError
from ....ir.limits import MAX_RANK
from ....ir.types import element_type
from ....passes.analysis.linear import Linear
from ....passes.analysis.tracing import results_of
from ....passes.rewriting.emit import Emitter
from ...arrays.program import Tensor, each, fold
from ...arrays.views import Indices, Size
from . import named
from .state import Lowering, is_pure, is_tensor

Step = Callable[[Emitter, Indices, Sequence[SSAValue | None]], Sequence[SSAValue]]


@dataclass(frozen=True)
class _Nest:
    """A loop for each of `sizes`, around a step from the elements of the operands to those of the outputs."""

    op: Operation
    operands: Sequence[Tensor]
    maps: Sequence[AffineMap]
    count: int  # of the inputs
    sizes: Sequence[Size]
    is_read: Sequence[bool]
    step: Step

    def locate(self, operand: int, at: Indices) -> Indices:
        return results_of(self.maps[operand], at, self.op)

    def read(self, e: Emitter, operands: range, at: Indices) -> list[SSAValue | None]:
        return [self.operands[k].read(e, self.locate(k, at)) if self.is_read[k] else None for k in operands]

    @property
    def outputs(self) -> range:
        return range(self.count, len(self.operands))


def _sizes(op: Operation, operands: Sequence[Tensor], maps: Sequence[AffineMap]) -> list[Size]:
    ranks = [len(each.shape) for each in operands]
    if ranks != [len(each.results) for each in maps] or len({(x.num_dims, x.num_symbols) for x in maps}) != 1:
        raise TepalError(f"the ranks of the operands, {ranks}, do not fit the indices of '{op.name}'", op)
    if maps[0].num_symbols or maps[0].num_dims > MAX_RANK:
        raise TepalError(f"an indexing map has no symbols, and at most {MAX_RANK} dimensions", op)
    found: dict[int, Size] = {}
    for operand, indices in zip(operands, maps, strict=True):
        for size, index in zip(operand.shape, indices.results, strict=True):
            if isinstance(index, AffineDimExpr):
                known = found.setdefault(index.position, size)
                if isinstance(known, int) and isinstance(size, int) and known != size:
                    raise TepalError(f"the operands of '{op.name}' differ in a size: {known} and {size}", op)
                found[index.position] = known if isinstance(known, int) else size
    if missing := [at for at in range(maps[0].num_dims) if at not in found]:
        raise TepalError(f"no operand of '{op.name}' gives the size of its loop {missing[0]}", op)
    sizes = [found[at] for at in range(len(found))]
    if all(isinstance(size, int) and size for size in sizes):
        for corner in ([0] * len(sizes), [size - 1 for size in sizes if isinstance(size, int)]):
            for operand, indices in zip(operands, maps, strict=True):
                for size, index in zip(operand.shape, indices.eval(corner, []), strict=True):
                    if isinstance(size, int) and not 0 <= index < size:
                        raise TepalError(
                            f"'{op.name}' reaches index {index} of a dimension of size {size}", op
                        )
    return sizes


def lower_structured(state: Lowering, e: Emitter, op: Operation) -> None:
    operands = [state.of(e, value) for value in op.operands]
    usual = len(operands) // 2 if op.name == "linalg.reduce" else len(operands) - 1
    count = named.integers(op, "operandSegmentSizes", [usual])[0]
    maps = named.maps_of(op, [len(each.shape) for each in operands])
    if op.regions:
        block = op.regions[0].block
        is_read = [at < len(block.args) and bool(block.args[at].uses) for at in range(len(operands))]

        def step(e: Emitter, at: Indices, given: Sequence[SSAValue | None]) -> Sequence[SSAValue]:
            results = state.run(e, block, given, at)
            if [each.type for each in results] != [each.element for each in operands[count:]]:
                raise TepalError(f"the body of '{op.name}' must yield an element of each output", op)
            return results

    else:
        body, accumulates = named.body_of(op)
        is_read = [not (at == 1 and "pooling" in op.name) for at in range(count)] + [accumulates]

        def step(e: Emitter, at: Indices, given: Sequence[SSAValue | None]) -> Sequence[SSAValue]:
            return [body(e, [each for each in given if each], operands[-1].element)]

    nest = _Nest(op, operands, maps, count, _sizes(op, operands, maps), is_read, step)
    used = [at for at, result in enumerate(op.results) if result.uses] or [0]
    is_free = not op.regions or is_pure(op.regions[0].block)
    is_free &= not any(isinstance(x.type, MemRefType) and x not in state.tensors for x in op.operands)
    if op.results and is_free and len(used) == 1 and (axes := _output_axes(nest)) is not None:
        results = list(operands[count:])
        results[used[0]] = _defined(state, e, nest, axes, used[0])
        state.give(op, *results)
    else:
        state.give(op, *_in_place(state, e, nest))


def _output_axes(nest: _Nest) -> list[int | None] | None:
    """The loop that each dimension of the outputs runs with; None unless that reaches every element."""
    indices, shape = nest.maps[-1].results, nest.operands[-1].shape
    if any(nest.maps[at] != nest.maps[-1] for at in nest.outputs):
        return None
    axes = [each.position if isinstance(each, AffineDimExpr) else None for each in indices]
    is_single = all(
        x == AffineConstantExpr(0) and n == 1
        for x, n, at in zip(indices, shape, axes, strict=True)
        if at is None
    )
    loops = [at for at in axes if at is not None]
    return axes if is_single and len(set(loops)) == len(loops) else None


def _defined(state: Lowering, e: Emitter, nest: _Nest, axes: Sequence[int | None], which: int) -> Tensor:
    """One output, each of whose elements is folded over the loops that it does not run with."""
    output = nest.operands[nest.count + which]
    folded = [at for at in range(len(nest.sizes)) if at not in axes]

    def element(e: Emitter, own: Indices) -> SSAValue:
        def point(terms: Indices) -> Indices:
            indices = dict(zip((*axes, *folded), (*own, *terms), strict=True))
            return [indices[at] for at in range(len(nest.sizes))]

        def step(e: Emitter, terms: Indices, carried: Sequence[SSAValue | None]) -> Sequence[SSAValue]:
            return nest.step(e, point(terms), [*nest.read(e, range(nest.count), point(terms)), *carried])

        if not folded:
            return step(e, [], nest.read(e, nest.outputs, point([])))[which]
        starts = [nest.operands[at].read(e, own) for at in nest.outputs]
        return fold(e, [nest.sizes[at] for at in folded], starts, step)[which]

    shape = [1 if at is None else nest.sizes[at] for at in axes]
    if not folded and _only_moves(nest):
        return _moved(nest, axes, shape)
    return state.define(e, shape, output.element, element)


def _only_moves(nest: _Nest) -> bool:
    if (
        len(nest.operands) != 2
        or nest.operands[0].element != nest.operands[1].element
        or marks.settings_of(nest.op)
    ):
        return False
    if not nest.op.regions:
        return nest.op.name.removeprefix("linalg.") in ("copy", "fill", "transpose", "broadcast")
    block = nest.op.regions[0].block
    return bool(
        block.first_op and block.first_op is block.last_op and [*block.first_op.operands] == [*block.args[:1]]
    )


def _moved(nest: _Nest, axes: Sequence[int | None], shape: Sequence[Size]) -> Tensor:
    """The input, as a view."""
    return nest.operands[0].through(
        shape, lambda at: nest.locate(0, [at[axes.index(x)] for x in range(len(nest.sizes))])
    )


def _in_place(state: Lowering, e: Emitter, nest: _Nest) -> list[Tensor]:
    """The loops as the op defines them, on its memrefs or on copies of its output tensors."""
    outputs = [
        state.program.snapshot(e, nest.operands[at]) if nest.op.results else nest.operands[at]
        for at in nest.outputs
    ]
    if not all(isinstance(each.source, SSAValue) for each in outputs) or (
        not nest.op.results and any(map(is_tensor, nest.op.operands[nest.count :]))
    ):
        raise TepalError(f"'{nest.op.name}' needs a result for each output that is no memref", nest.op)
    with each(e, nest.sizes) as (loop, inner, at):
        loop.attributes |= marks.settings_of(nest.op)
        places = [nest.locate(k, at) for k in nest.outputs]
        pairs = zip(outputs, places, nest.is_read[nest.count :], strict=True)
        given = [
            *nest.read(inner, range(nest.count), at),
            *(x.read(inner, place) if is_read else None for x, place, is_read in pairs),
        ]
        for output, place, value in zip(outputs, places, nest.step(inner, at, given), strict=True):
            inner.store(value, output.memory, place)
    return outputs if nest.op.results else []


def lower_elementwise(state: Lowering, e: Emitter, op: Operation) -> None:
    operands = [state.of(e, value) for value in op.operands]
    shape = max((each.shape for each in operands), key=len)
    types = [element_type(type) for type in op.result_types]

    def result(which: int) -> Tensor:
        def element(e: Emitter, at: Indices) -> SSAValue:
            given = [each.read(e, at if each.shape else ()) for each in operands]
            return e.insert(
                type(op).create(operands=given, result_types=types, properties=dict(op.properties))
            ).results[which]

        return state.define(e, shape, types[which], element)

    state.give(op, *map(result, range(len(types))))


def lower_softmax(state: Lowering, e: Emitter, op: Operation) -> None:
    source, output = (state.of(e, value) for value in op.operands)
    source = source if op.operands[0] in state.tensors else state.fixed(e, source)
    given, type = op.properties.get("dimension"), source.element
    if not isinstance(given, IntegerAttr) or (axis := given.value.data) not in range(len(source.shape)):
        raise TepalError("the dimension of a softmax must be one of its input's", op)

    def combined(
        terms: Tensor, start: float, combine: Callable[[Emitter, SSAValue, SSAValue], SSAValue]
    ) -> Tensor:
        def element(e: Emitter, at: Indices) -> SSAValue:
            def step(e: Emitter, term: Indices, carried: Sequence[SSAValue]) -> list[SSAValue]:
                return [combine(e, terms.read(e, [*at[:axis], *term, *at[axis:]]), carried[0])]

            return fold(e, [source.shape[axis]], [e.number(start, type)], step)[0]

        made = state.program.define(e, source.picked(axis, Linear()).shape, element)
        return made.expanded(axis).broadcast(source.shape)

    top = combined(source, -inf, lambda e, x, y: e.op(arith.MaxnumfOp, x, y))
    powers = state.program.define(
        e,
        source.shape,
        lambda e, at: named.apply(e, "exp", named.apply(e, "sub", source.read(e, at), top.read(e, at))),
    )
    sums = combined(powers, 0.0, lambda e, x, y: named.apply(e, "add", x, y))
    result = state.define(
        e, source.shape, type, lambda e, at: named.apply(e, "div", powers.read(e, at), sums.read(e, at))
    )
    if not op.results:
        state.program.assign(e, output, result)
    state.give(op, *[result] * len(op.results))
