"""Constant folding, exact identities, known control flow, and common and dead code."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable

from ...ir import semantics
from ...ir.constants import constant_from_bits, constant_of, dense_bits, dense_from_bytes
from ...ir.dialects import affine, arith, memref, scf
from ...ir.types import ScalarType
from ..analysis.effects import is_pure
from ..analysis.queries import blocks_of, fixed_word
from ..analysis.tracing import NotAffine, forms
from ..rewriting.base import FunctionPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .control_flow import forward_carried, resolve_control
from .dead_code import remove_dead_code
from .identities import COMMUTATIVE, simpler

# A further walk is made only when a loop turned out to carry an unchanging value. The cap keeps time linear.
_MAX_WALKS = 4


class Simplify(FunctionPass):
    """Folds what is known at compile time, and removes repeated and dead ops. No result changes."""

    name = "simplify"

    def run(self, function: FuncOp) -> None:
        simplify(function)


def simplify(op: Operation) -> None:
    """Simplifies within the regions of `op`. Constants gather at the start of each."""
    for _ in range(_MAX_WALKS):
        if sum(map(_settle, op.regions)) == len(op.regions):
            break
    remove_dead_code(op)


def _settle(region: Region) -> bool:
    """Walks `region` once, and says whether another walk would find nothing."""
    if region.first_block is None:
        return True
    walk = _Walk(region.first_block)
    for block in region.blocks:
        walk.block(block)
    return not walk.unsettled


class _Walk:
    """One visit to each op, definitions before uses."""

    def __init__(self, entry: Block) -> None:
        self.entry = entry
        self.constants: dict[Attribute, Operation] = {}
        self.available: dict[Hashable, Operation] = {}
        self.unsettled = False

    def block(self, block: Block) -> None:
        known = len(self.available)
        op = block.first_op
        while op is not None:
            previous, following = op.prev_op, op.next_op
            if isinstance(op, arith.ConstantOp):
                self._pool(op)
            elif self._rewrite(op):
                # Whatever took the op's place is visited next.
                following = previous.next_op if previous else block.first_op
            op = following
        while len(self.available) > known:
            self.available.popitem()

    def _pool(self, op: arith.ConstantOp) -> None:
        first = self.constants.get(op.value)
        if first is None:
            last = next(reversed(self.constants.values()), None)
            self.constants[op.value] = op
            op.detach()
            Rewriter.insert_op(op, InsertPoint.after(last) if last else InsertPoint.at_start(self.entry))
        elif first is not op:
            replace(op, first.results)

    def _rewrite(self, op: Operation) -> bool:
        """Whether new ops took the place of `op`, or were put before it."""
        if op.regions:
            return self._structured(op)
        values = (_folded(op) or self._shared(op)) if is_pure(op) else _table_entry(op)
        if values:
            replace(op, values)
        return bool(values)

    def _shared(self, op: Operation) -> Sequence[SSAValue] | None:
        if (value := simpler(op)) is not None:
            return [value]
        operands = frozenset(op.operands) if op.name in COMMUTATIVE else tuple(op.operands)
        first = self.available.setdefault((op.name, operands, *op.result_types, *op.properties.values()), op)
        return None if first is op else first.results

    def _structured(self, op: Operation) -> bool:
        previous = op.prev_op
        forward_carried(op)
        if op.prev_op is not previous or resolve_control(op):
            return True
        for block in blocks_of(op):
            self.block(block)
        previous = op.prev_op
        self.unsettled |= forward_carried(op) or op.prev_op is not previous
        return isinstance(op, scf.IfOp) and resolve_control(op)


def _folded(op: Operation) -> Sequence[SSAValue] | None:
    operands: list[Attribute] = []
    for operand in op.operands:
        if (constant := constant_of(operand)) is None or not isinstance(operand.type, ScalarType):
            return None
        operands.append(constant)
    if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
        try:
            results = [form.offset for form in forms(op.map.data, op.operands, op)]
        except NotAffine:
            return None
        pick = min if isinstance(op, affine.MinOp) else max
        return [Emitter.before(op).number(pick(results), op.results[0].type)]
    if not operands or not all(isinstance(kind, ScalarType) for kind in op.result_types):
        return None
    return [Emitter.before(op).constant(result) for result in semantics.fold(op, operands) or ()]


def _table_entry(op: Operation) -> Sequence[SSAValue] | None:
    """What a load from a constant global at a constant index gives."""
    if not isinstance(op, affine.LoadOp | memref.LoadOp) or not isinstance(op.results[0].type, ScalarType):
        return None
    source = op.operands[0].owner
    if not isinstance(source, memref.GetGlobalOp):
        return None
    table = SymbolTable.lookup_symbol(source, source.name_)
    if not isinstance(table, memref.GlobalOp) or table.constant is None:
        return None
    data, position = table.initial_value, fixed_word(op)
    if position is None or not isinstance(data, DenseIntOrFPElementsAttr):
        return None
    size = len(data.data.data) // len(data)
    (bits,) = dense_bits(dense_from_bytes(data.type, data.data.data[position * size : (position + 1) * size]))
    return [Emitter.before(op).constant(constant_from_bits(bits, op.results[0].type))]
