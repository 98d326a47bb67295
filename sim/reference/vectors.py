"""Translates the ops that move and reduce vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from ...ir.dialects import affine, vector
from ...ir.dialects.syntax import join_mixed
from ...ir.errors import TepalError
from ...ir.semantics import Scalar
from ...ir.types import element_type, shape_of, vector_shape
from . import memory
from .program import Transcript, Translator, tupled
from .runtime import Fault, Run, out_of_bounds, shape_text
from .storage import View, row_major

Vector = tuple[Any, ...]


@dataclass(frozen=True)
class _Transfer:
    """Moves a vector to or from memory."""

    op: Operation
    array: SSAValue
    shape: tuple[int, ...]
    axes: Sequence[int | None]  # the array's dimension along each of the vector's; None for a broadcast
    padded: Sequence[int | None] = ()  # the array's dimensions that may be overrun

    def places(
        self, view: View, start: Sequence[int], mask: Vector | None
    ) -> list[tuple[list[int], int] | None]:
        """The indices and the address of each element; None where it is masked off or past the end."""
        moving = sorted((axis, at) for at, axis in enumerate(self.axes) if axis is not None)
        mask_strides = row_major([self.shape[at] for _, at in moving])
        places: list[tuple[list[int], int] | None] = []
        for point in product(*map(range, self.shape)):
            indices = list(start)
            for axis, at in moving:
                indices[axis] += point[at]
            outside = [axis for axis, index in enumerate(indices) if not 0 <= index < view.sizes[axis]]
            masked = mask is not None and not mask[_dot([point[at] for _, at in moving], mask_strides)]
            if masked or any(axis in self.padded and indices[axis] >= 0 for axis in outside):
                places.append(None)
            elif outside:
                raise out_of_bounds(self.array, view, indices)
            else:
                places.append((indices, view.offset + _dot(indices, view.strides)))
        return places

    def read(
        self, run: Run, view: View, start: Sequence[int], padding: Any = None, mask: Vector | None = None
    ) -> Vector:
        def fetch(indices: list[int], address: int) -> Any:
            run.races.touch(self.op, self.array, view, indices)
            word = view.words[address]
            return run.unwritten(self.op, self.array, indices) if word is None else word

        return tuple(fetch(*place) if place else padding for place in self.places(view, start, mask))

    def write(
        self, run: Run, values: Vector, view: View, start: Sequence[int], mask: Vector | None = None
    ) -> None:
        for value, place in zip(values, self.places(view, start, mask), strict=True):
            if place:
                run.races.touch(self.op, self.array, view, place[0], value)
                view.words[place[1]] = value


def _dot(a: Sequence[int], b: Sequence[int]) -> int:
    return sum(x * y for x, y in zip(a, b, strict=False))


def _access(program: Transcript, op: vector.AccessOp | affine.VectorLoadOp | affine.VectorStoreOp) -> None:
    moved = (op.results or op.operands)[0]
    array = op.operands[0 if op.results else 1]
    shape, rank = vector_shape(moved.type), len(shape_of(array.type))
    if isinstance(op, vector.TransferReadOp | vector.TransferWriteOp):
        axes = [x.position if isinstance(x, AffineDimExpr) else None for x in op.permutation_map.data.results]
        padded = [axis for axis, inside in zip(axes, op.in_bounds, strict=True) if not inside]
    elif element_type(array.type) == moved.type:
        (memory.load if op.results else memory.store)(program, op, array, op.indices)
        return
    else:
        axes, padded = range(rank - len(shape), rank), []
    if element_type(array.type) != element_type(moved.type) or min(filter(None, axes), default=0) < 0:
        raise TepalError(f"'{op.name}' cannot move a {moved.type} to or from a {array.type}", op)
    transfer = _Transfer(op, array, shape, axes, padded)
    extras = program.names(op.operands[len(op.indices) + (1 if op.results else 2) :])
    arguments = [program.name(array), tupled(memory.access_indices(program, op, op.indices)), *extras]
    if op.results:
        program.define(op, program.invoke(transfer.read, program.constant(program.run), *arguments))
    else:
        program.emit(
            program.invoke(transfer.write, program.constant(program.run), program.name(moved), *arguments)
        )


def _flat(program: Transcript, value: SSAValue) -> str:
    """The source of a vector, or of a scalar as a vector of one."""
    return program.name(value) if isinstance(value.type, VectorType) else tupled([program.name(value)])


def _gather(program: Transcript, op: Operation, source: str, positions: Sequence[int]) -> None:
    program.define(op, f"tuple(map(({source}).__getitem__, {program.constant(positions)}))")


def _numbered(shape: Sequence[int]) -> np.ndarray:
    return np.arange(prod(shape)).reshape(shape)


def _broadcast(program: Transcript, op: vector.BroadcastOp) -> None:
    positions = np.broadcast_to(_numbered(vector_shape(op.source.type)), vector_shape(op.vector.type))
    _gather(program, op, _flat(program, op.source), positions.ravel().tolist())


def _shuffle(program: Transcript, op: vector.ShuffleOp) -> None:
    """A row numbered -1 is poison, and repeats the first."""
    row = prod(vector_shape(op.result.type)[1:])
    positions = [max(number, 0) * row + at for number in op.mask.get_values() for at in range(row)]
    _gather(program, op, " + ".join(program.names(op.operands)), positions)


def _part(shape: Sequence[int], position: Sequence[int]) -> slice:
    if any(not 0 <= index < size for index, size in zip(position, shape, strict=False)):
        raise Fault(f"position {list(position)} is out of bounds: the vector's shape is {shape_text(shape)}")
    start = _dot(position, row_major(shape))
    return slice(start, start + prod(shape[len(position) :]))


def _position(program: Transcript, op: vector.ExtractOp | vector.InsertOp, whole: SSAValue) -> str:
    position = tupled(program.names(join_mixed(op.static_position, op.dynamic_position)))
    return program.invoke(_part, vector_shape(whole.type), position)


def _extract(program: Transcript, op: vector.ExtractOp) -> None:
    part = f"{program.name(op.vector)}[{_position(program, op, op.vector)}]"
    program.define(op, part if isinstance(op.result.type, VectorType) else f"{part}[0]")


def _replaced(whole: Vector, part: slice, values: Vector) -> Vector:
    return whole[: part.start] + values + whole[part.stop :]


def _insert(program: Transcript, op: vector.InsertOp) -> None:
    part = _position(program, op, op.dest)
    program.define(op, program.invoke(_replaced, program.name(op.dest), part, _flat(program, op.source)))


def _fma(program: Transcript, op: vector.FMAOp) -> None:
    fma = program.meaning(Scalar.uniform("math.fma", element_type(op.res.type), 3))
    program.define(op, f"tuple({program.invoke(map, program.constant(fma), *program.names(op.operands))})")


def _reduction(program: Transcript, op: vector.ReductionOp) -> None:
    """In order, from the accumulator if there is one."""
    combine = program.meaning(Scalar.uniform(vector.combiner_name(op), op.dest.type))
    program.define(op, program.invoke(reduce, program.constant(combine), *program.names(op.operands)))


TRANSLATORS: dict[type[Operation], Translator] = {
    **dict.fromkeys((vector.LoadOp, vector.StoreOp, vector.TransferReadOp, vector.TransferWriteOp), _access),
    **dict.fromkeys((affine.VectorLoadOp, affine.VectorStoreOp), _access),
    vector.BroadcastOp: _broadcast,
    vector.ShuffleOp: _shuffle,
    vector.ExtractOp: _extract,
    vector.InsertOp: _insert,
    vector.FMAOp: _fma,
    vector.ReductionOp: _reduction,
}
