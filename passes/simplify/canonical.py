"""Constant folding, exact identities, known control flow, and common and dead code."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir.constants import constant_of
from ...ir.dialects import affine, arith, memref, scf
from ..analysis.effects import is_pure
from ..analysis.evaluation import Evaluation
from ..analysis.queries import blocks_of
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
        values = _folded(op) or (self._shared(op) if is_pure(op) else None)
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
    """Also a load from a constant global at a constant index."""
    if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp | affine.LoadOp | memref.LoadOp) or (
        op.operands and all(constant_of(operand) is not None for operand in op.operands)
    ):
        return [Emitter.before(op).constant(result) for result in Evaluation().results(op) or ()]
    return None
