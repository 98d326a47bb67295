"""DAPHNE's element-wise remainder as loops over memories."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FunctionType,
    IntegerType,
    MemRefType,
    ModuleOp,
    Signedness,
    TensorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.passes import ModulePass
from xdsl.utils.hints import isa

from ..ir.constants import (
    constant_bits,
    constant_from_bits,
    dense_bits,
    dense_from_bytes,
    integer_of,
    pack_bits,
)
from ..ir.dialects import arith, daphne, memref
from ..ir.errors import TepalError
from ..ir.types import bit_width, element_type, is_array, is_float, is_unsigned
from .analysis.effects import DIVISIONS
from .analysis.linear import Linear
from .analysis.queries import blocks_of, dimensions_of
from .rewriting.edits import replace, retype
from .rewriting.emit import Emitter
from .simplify.remainders import ReduceRemainders


@dataclass(frozen=True)
class LowerMod(ModulePass):
    """`daphne.ewMod` becomes a loop nest, matrices become memrefs and integers lose their signedness.

    Dividing by the constant 0 is an error. Unless `reduce` is false, `reduce-remainders` then runs, with the
    option `affine`.
    """

    name = "lower-mod"

    reduce: bool = True
    affine: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ops = list(op.walk())
        kinds = {each: _remainder_kind(each) for each in ops if isinstance(each, daphne.EwModOp)}
        for each in ops:
            _drop_signedness(each)
        for each in ops:
            if isinstance(each, daphne.ConstantOp):
                value = constant_from_bits(constant_bits(each.value), each.result.type)
                replace(each, [Emitter.before(each).constant(value)])
        for each, kind in kinds.items():
            _expand(each, kind)
        for each in op.walk():
            if each.name in DIVISIONS and integer_of(each.operands[1]) == 0:
                raise TepalError("the divisor here is the constant 0", each)
        if self.reduce:
            ReduceRemainders(self.affine).apply(ctx, op)


def _remainder_kind(op: daphne.EwModOp) -> type[Operation]:
    element = element_type(op.result.type)
    return arith.RemfOp if is_float(element) else arith.RemUIOp if is_unsigned(element) else arith.RemSIOp


def _plain(kind: Attribute) -> Attribute:
    if isinstance(kind, daphne.MatrixType):
        return MemRefType(_plain(kind.element_type), kind.shape)
    if isa(kind, MemRefType) and (element := _plain(kind.element_type)) is not kind.element_type:
        return MemRefType(element, kind.shape, kind.layout, kind.memory_space)
    if isa(kind, IntegerType) and kind.signedness.data is not Signedness.SIGNLESS:
        return IntegerType(bit_width(kind))
    return kind


def _drop_signedness(op: Operation) -> None:
    arguments = (argument for block in blocks_of(op) for argument in block.args)
    for value in (*op.results, *arguments):
        if (kind := _plain(value.type)) is not value.type:
            retype(value, kind)
    if isinstance(op, FuncOp):
        sides = op.function_type.inputs, op.function_type.outputs
        op.function_type = FunctionType.from_lists(*([*map(_plain, side)] for side in sides))
    elif isinstance(op, memref.GlobalOp) and (kind := _plain(op.type)) is not op.type:
        op.properties["type"], element = kind, element_type(kind)
        if isa(data := op.initial_value, DenseIntOrFPElementsAttr):
            tensor = TensorType(element, data.get_shape())
            op.initial_value = dense_from_bytes(tensor, pack_bits(dense_bits(data), element))


def _expand(op: daphne.EwModOp, kind: type[Operation]) -> None:
    emitter, (matrix, divisor), shape = Emitter.before(op), op.operands, dimensions_of(op.results[0])
    sizes = {axis: emitter.dimension(matrix, axis) for axis, size in enumerate(shape) if size < 0}
    result = emitter.allocate(element_type(matrix.type), shape, list(sizes.values()))
    counts = [Linear.of(sizes[axis]) if axis in sizes else Linear(size) for axis, size in enumerate(shape)]
    with emitter.nest(counts) as (inner, indices):
        operands = [inner.load(each, indices) if is_array(each.type) else each for each in (matrix, divisor)]
        inner.store(inner.op(kind, *operands), result, indices)
    replace(op, [result])
