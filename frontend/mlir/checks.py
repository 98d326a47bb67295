"""Verifies a module, with located errors: xDSL's own checks, those it leaves out, and tepal's limits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, IntegerType, ModuleOp, Signedness
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef, VariadicDef
from xdsl.parser import ForwardDeclaredValue
from xdsl.traits import IsTerminator, NoTerminator
from xdsl.utils.hints import isa

from ...ir.dialects import affine, arith, cf, memref, scf, vector
from ...ir.errors import TepalError
from ...ir.types import bit_width, element_type, is_array, vector_shape
from ..sizes import check_sizes, check_types
from .messages import reason
from .view_checks import check_view

_POISON = -1  # as a position in a vector

# The op that ends each region of an op, where xDSL would take any.
_TERMINATORS: dict[type[Operation], Sequence[type[Operation]]] = {
    affine.ForOp: [affine.YieldOp],
    affine.ParallelOp: [affine.YieldOp],
    affine.IfOp: [affine.YieldOp, affine.YieldOp],
    scf.ForallOp: [scf.InParallelOp],
    scf.WhileOp: [scf.ConditionOp, scf.YieldOp],
}


def verify(module: ModuleOp) -> None:
    verify_ops(module)
    _check_symbols(module)


def verify_ops(module: ModuleOp) -> None:
    _Scopes().visit(module)


def _check_parts(op: Operation) -> None:
    """xDSL's verifiers take these for granted, those of the ops inside `op` among them."""
    assert isinstance(op, IRDLOperation)
    definition = op.get_irdl_definition()
    for name, kind in definition.properties.items():
        if name not in op.properties and not isinstance(kind, OptionalDef):
            raise TepalError(f"'{op.name}' needs the property '{name}'", op)
    if len(op.regions) < (needed := sum(not isinstance(kind, VariadicDef) for _, kind in definition.regions)):
        raise TepalError(f"'{op.name}' has {len(op.regions)} regions, and needs {needed}", op)


def _check_signless(op: Operation) -> None:
    if op.dialect_name() in ("arith", "math") and not isinstance(op, arith.ConstantOp | arith.SelectOp):
        for type in map(element_type, (*op.operand_types, *op.result_types)):
            if isa(type, IntegerType) and type.signedness.data is not Signedness.SIGNLESS:
                raise TepalError(f"'{op.name}' takes signless integers: i{bit_width(type)}, not {type}", op)


def _check_constant_operands(op: Operation) -> None:
    """Those that no run could get past, and that hardware would not notice."""
    if isinstance(op, vector.ExtractOp | vector.InsertOp):
        shape = vector_shape((op.vector if isinstance(op, vector.ExtractOp) else op.dest).type)
        for at, size in zip(op.static_position.get_values(), shape, strict=False):
            if at != DYNAMIC_INDEX and not _POISON <= at < size:
                raise TepalError(f"the position {at} is out of bounds for a dimension of size {size}", op)
    for step in op.step if isinstance(op, scf.ParallelOp) else ():
        constant = step.owner.value if isinstance(step.owner, arith.ConstantOp) else None
        if isa(constant, IntegerAttr) and constant.value.data < 1:
            raise TepalError(f"the step of this loop is {constant.value.data}; it must be positive", op)


def _check_op(op: Operation) -> None:
    try:
        op.verify(verify_nested_ops=False)
        check_view(op)
    except TepalError:
        raise
    except Exception as error:  # xDSL's verifiers raise plain exceptions too
        raise TepalError(f"invalid '{op.name}': {reason(error)}", op) from None
    _check_regions(op)
    _check_passed_values(op)
    if isinstance(op, arith.ConstantOp) and is_array(op.result.type):
        raise TepalError("a constant array must be a memref.global", op)
    _check_signless(op)
    _check_constant_operands(op)
    check_sizes(op)
    if isinstance(op, arith.BitcastOp) and not _same_width(op.input.type, op.result.type):
        raise TepalError(f"'{op.name}' cannot convert {op.input.type} to {op.result.type}", op)


def _same_width(a: Attribute, b: Attribute) -> bool:
    return not is_array(a) and bit_width(element_type(a)) == bit_width(element_type(b))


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
        _check_parts(op)
        check_types(op)
        self._defined.update(x for region in op.regions for block in region.blocks for x in block.args)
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
