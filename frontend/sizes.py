"""Checks an op against tepal's limits of size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from math import prod

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    ComplexType,
    IndexType,
    IntegerAttr,
    TensorType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineConstantExpr
from xdsl.utils.hints import isa

from ..ir.dialects import affine, channel, memref, scf
from ..ir.errors import TepalError
from ..ir.limits import MAX_MEMORY_WORDS, MAX_NESTING, MAX_RANK, MAX_TOTAL_WORDS, MAX_VECTOR_ELEMENTS
from ..ir.types import element_type, is_array, is_float, is_integer, shape_of, vector_shape


def check_types(op: Operation) -> None:
    """Those of the values that `op` defines. It need not have been verified."""
    arguments = [argument for region in op.regions for block in region.blocks for argument in block.args]
    types = [value.type for value in (*op.results, *arguments)]
    for type in [op.type] if isinstance(op, memref.GlobalOp) and "type" in op.properties else types:
        if fault := _fault_of(type):
            raise TepalError(f"the type {type} is not supported: {fault}", op)


def check_sizes(op: Operation) -> None:
    for attribute in op.properties.values():
        for value in _indices(attribute):
            if not -(1 << 63) <= value < 1 << 63:
                raise TepalError(f"{value} is not a value of type index", op)
    if isinstance(op, affine.ParallelOp | scf.ParallelOp | scf.ForallOp) and _depth(op) > MAX_NESTING:
        raise TepalError(f"with a loop for each variable, this is nested more than {MAX_NESTING} deep", op)
    if isinstance(op, FuncOp) and not op.is_declaration:
        made = [each.memref for each in op.walk() if isinstance(each, memref.Allocation)]
        if (words := sum(_words(value.type) for value in (*op.args, *made))) > MAX_TOTAL_WORDS:
            message = (
                f"its arrays have {words:,} words, and the limit for all together is {MAX_TOTAL_WORDS:,}"
            )
            raise TepalError(f"@{op.sym_name.data} is too large: {message}", op)


def _indices(attribute: Attribute) -> Iterator[int]:
    """The numbers in `attribute` that have the type `index`."""
    if isa(attribute, IntegerAttr[IndexType]):
        yield attribute.value.data
    expressions = attribute.data.results if isinstance(attribute, AffineMapAttr) else ()
    if isinstance(attribute, AffineSetAttr):
        expressions = [side for each in attribute.data.constraints for side in (each.lhs, each.rhs)]
    yield from (x.value for each in expressions for x in each.dfs() if isinstance(x, AffineConstantExpr))


def _depth(op: Operation | None) -> int:
    if op is None:
        return 0
    is_parallel = isinstance(op, affine.ParallelOp | scf.ParallelOp | scf.ForallOp)
    return (len(op.regions[0].blocks[0].args) if is_parallel else 1) + _depth(op.parent_op())


def _words(type: Attribute) -> int:
    return prod(size or 1 for size in shape_of(type)) * prod(vector_shape(element_type(type)))


@cache
def _fault_of(type: Attribute) -> str | None:
    """Why tepal cannot hold a value of `type`, if it cannot."""
    if is_integer(type) or is_float(type) or (isa(type, ComplexType) and is_float(type.element_type)):
        return None
    if isinstance(type, TensorType | UnrankedTensorType):
        return None  # they are checked once they have become memrefs
    if isinstance(type, channel.ChannelType):
        return _fault_of(type.element_type) if isinstance(type, channel.FifoType) else None
    element = element_type(type)
    if element is type or is_array(element):
        return "tepal has integers, index, f16, bf16, f32, f64, complex floats, vectors and ranked memrefs"
    if len(shape_of(type)) + len(shape_of(element)) > MAX_RANK:
        return f"the limit is {MAX_RANK} dimensions"
    count = _words(type)
    if isa(type, VectorType) and (
        any(type.scalable_dims) or count > MAX_VECTOR_ELEMENTS or 0 in type.get_shape()
    ):
        return f"a vector has a fixed size of 1 to {MAX_VECTOR_ELEMENTS:,} elements"
    if count > MAX_MEMORY_WORDS:
        return f"it has {count:,} words, and the limit for one memory is {MAX_MEMORY_WORDS:,}"
    return _fault_of(element)
