"""Verifies a module, with located errors: xDSL's own checks, those it leaves out, and tepal's limits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ComplexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StridedLayoutAttr,
    TensorType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.hints import isa

from ..ir import affine, arith, cf, memref, scf
from ..ir.errors import TepalError
from ..ir.limits import MAX_INTEGER_WIDTH, MAX_MEMORY_WORDS, MAX_RANK, MAX_VECTOR_ELEMENTS
from ..ir.types import bit_width, element_type, is_array, is_float, is_integer, shape_of, vector_shape

# The op that ends each region of an op, where xDSL would take any.
_TERMINATORS: dict[type[Operation], Sequence[type[Operation]]] = {
    affine.ForOp: [affine.YieldOp],
    affine.ParallelOp: [affine.YieldOp],
    affine.IfOp: [affine.YieldOp, affine.YieldOp],
    scf.ForallOp: [scf.InParallelOp],
    scf.WhileOp: [scf.ConditionOp, scf.YieldOp],
}


def verify(module: ModuleOp) -> None:
    _Scopes().visit(module)
    _check_symbols(module)


def _check_op(op: Operation) -> None:
    try:
        op.verify(verify_nested_ops=False)
    except Exception as error:  # xDSL's verifiers raise plain exceptions too
        reason = " ".join(str(error).split()) or "its operands, results or regions are malformed"
        raise TepalError(f"invalid '{op.name}': {reason}", op) from None
    _check_regions(op)
    _check_passed_values(op)
    if isinstance(op, arith.ConstantOp):
        _check_constant(op)
    if isinstance(op, memref.SubviewOp):
        memref.kept_dimensions(op)
    if isinstance(op, memref.ReinterpretCastOp | memref.ExtractStridedMetaDataOp):
        _check_row_major(op)
    if isinstance(op, arith.BitcastOp) and not _same_width(op.input.type, op.result.type):
        raise TepalError(f"'{op.name}' cannot convert {op.input.type} to {op.result.type}", op)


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


def _same_width(a: Attribute, b: Attribute) -> bool:
    return not is_array(a) and bit_width(element_type(a)) == bit_width(element_type(b))


def _check_constant(op: arith.ConstantOp) -> None:
    if (
        isa(op.value, IntegerAttr)
        and not -(1 << (width := bit_width(op.value.type)) - 1) <= op.value.value.data < 1 << width
    ):
        raise TepalError(f"{op.value.value.data} is not a value of type {op.value.type}", op)
    if is_array(op.result.type):
        raise TepalError("a constant array must be a memref.global", op)


def _check_regions(op: Operation) -> None:
    for region, terminator in zip(op.regions, _TERMINATORS.get(type(op), ()), strict=False):
        if len(region.blocks) > 1 or any(
            not isinstance(block.last_op, terminator) for block in region.blocks
        ):
            raise TepalError(
                f"a region of '{op.name}' must be one block that ends in '{terminator.name}'", op
            )
    for region in op.regions:
        if not op.has_trait(NoTerminator) and any(block.last_op is None for block in region.blocks):
            raise TepalError(f"a block of '{op.name}' has no terminator", op)
    if isinstance(op, affine.IfOp | scf.IfOp) and op.results and not op.regions[1].blocks:
        raise TepalError(f"'{op.name}' has results, so it needs an else region", op)
    if isinstance(op, affine.IfOp | scf.IfOp | scf.IndexSwitchOp | scf.ExecuteRegionOp) and any(
        region.blocks and region.blocks[0].args for region in op.regions
    ):
        raise TepalError(f"the regions of '{op.name}' take no arguments", op)
    if op.has_trait(IsTerminator) and op.next_op:
        raise TepalError(f"'{op.name}' must be the last operation of its block", op)


def _check_passed_values(op: Operation) -> None:
    """What a branch or a terminator passes on must be what its target takes."""
    passes = [(values, block.arg_types) for block, values in cf.edges(op)]
    parent = op.parent_op()
    if any(block is block.parent.first_block for block in op.successors if block.parent):
        raise TepalError("a branch cannot go to the entry block of its region", op)
    if isinstance(op, scf.WhileOp):
        passes += [
            (op.arguments, op.before_region.block.arg_types),
            (op.res, op.after_region.block.arg_types),
        ]
    elif isinstance(op, scf.ConditionOp) and parent:
        passes.append((op.args, parent.result_types))
    elif isinstance(op, affine.YieldOp | scf.YieldOp) and parent:
        passes.append(
            (op.operands, parent.operand_types if isinstance(parent, scf.WhileOp) else parent.result_types)
        )
    for values, expected in passes:
        if (given := [value.type for value in values]) != list(expected):
            given, expected = (", ".join(map(str, types)) for types in (given, expected))
            raise TepalError(f"'{op.name}' passes ({given}) where ({expected}) is expected", op)
    if isinstance(op, affine.YieldOp) and type(parent) not in (affine.ForOp, affine.ParallelOp, affine.IfOp):
        raise TepalError(f"'{op.name}' can only end an affine loop or condition", op)


@cache
def _fault_of(type: Attribute) -> str | None:
    """Why tepal cannot hold a value of `type`, if it cannot."""
    if is_integer(type):
        return (
            None
            if 0 < bit_width(type) <= MAX_INTEGER_WIDTH
            else f"integers have 1 to {MAX_INTEGER_WIDTH} bits"
        )
    if is_float(type) or (isa(type, ComplexType) and is_float(type.element_type)):
        return None
    if isinstance(type, TensorType | UnrankedTensorType):
        return None  # `tepal opt` passes them through; a kernel that uses them is refused
    element = element_type(type)
    if element is type or is_array(element):
        return "tepal has integers, index, f16, bf16, f32, f64, complex floats, vectors and ranked memrefs"
    if len(shape_of(type)) + len(shape_of(element)) > MAX_RANK:
        return f"the limit is {MAX_RANK} dimensions"
    count = prod(size or 1 for size in shape_of(type)) * prod(vector_shape(element))
    if isa(type, VectorType) and (
        any(type.scalable_dims) or count > MAX_VECTOR_ELEMENTS or 0 in type.get_shape()
    ):
        return f"a vector has a fixed size of 1 to {MAX_VECTOR_ELEMENTS:,} elements"
    if count > MAX_MEMORY_WORDS:
        return f"it has {count:,} words, and the limit for one memory is {MAX_MEMORY_WORDS:,}"
    return _fault_of(element)


class _Dominance:
    """As xDSL's, but every block dominates one that cannot be reached, and sets of blocks are bit masks."""

    def __init__(self, region: Region) -> None:
        self._bits = {block: 1 << number for number, block in enumerate(region.blocks)}
        self._dominators = {region.blocks[0]: 1}
        pending = [region.blocks[0]]
        while pending:
            block = pending.pop()
            for target in block.last_op.successors if block.last_op else ():
                known = self._dominators.get(target, -1)
                if (fewer := known & (self._dominators[block] | self._bits[target])) != known:
                    self._dominators[target] = fewer
                    pending.append(target)

    def dominates(self, a: Block, b: Block) -> bool:
        return bool(self._dominators.get(b, -1) & self._bits[a])


class _Scopes:
    """Walks the IR in source order, checking each op, and that each value is defined wherever it is used."""

    def __init__(self) -> None:
        self._defined: set[SSAValue] = set()
        self._open: dict[Region, Block] = {}  # the block being visited in each enclosing region
        self._dominance = cache(_Dominance)

    def visit(self, op: Operation) -> None:
        for operand in op.operands:
            if not self._is_visible(operand):
                name = f"%{operand.name_hint}" if operand.name_hint else "an operand"
                raise TepalError(f"{name} is used where its definition may not have run", op)
        arguments = [argument for region in op.regions for block in region.blocks for argument in block.args]
        types = [value.type for value in (*op.results, *arguments)]
        for type in [op.type] if isinstance(op, memref.GlobalOp) and "type" in op.properties else types:
            if fault := _fault_of(type):
                raise TepalError(f"the type {type} is not supported: {fault}", op)
        self._defined.update(arguments)
        for region in op.regions:
            for block in region.blocks:
                self._open[region] = block
                for inner in block.ops:
                    self.visit(inner)
            self._open.pop(region, None)
        _check_op(op)
        self._defined.update(op.results)

    def _is_visible(self, value: SSAValue) -> bool:
        if isinstance(value, ForwardDeclaredValue):
            return False
        home = value.owner if isinstance(value.owner, Block) else value.owner.parent
        if home is None or home.parent is None or (here := self._open.get(home.parent)) is None:
            return False
        return value in self._defined if home is here else self._dominance(home.parent).dominates(home, here)


def _check_symbols(module: ModuleOp) -> None:
    arrays = {op.sym_name.data: op for op in module.ops if isinstance(op, memref.GlobalOp)}
    for member in module.ops:
        if isinstance(member, ModuleOp):
            _check_symbols(member)
            continue
        if not isinstance(member, FuncOp | memref.GlobalOp):
            raise TepalError(f"'{member.name}' must be inside a func.func", member)
        for op in member.walk():
            if op is not member and isinstance(op, FuncOp | ModuleOp | memref.GlobalOp):
                raise TepalError(f"'{op.name}' cannot be inside a function", op)
            if isinstance(op, memref.GetGlobalOp):
                array = arrays.get(op.name_.string_value())
                if array is None or array.type != op.memref.type:
                    raise TepalError(f"there is no memref.global {op.name_} of type {op.memref.type}", op)
                if array.initial_value is None:
                    raise TepalError(f"{op.name_} is only declared; give it data, or `= uninitialized`", op)
