"""Removes all that no result and no visible memory depends on, by marking and sweeping."""

from __future__ import annotations

from collections import defaultdict

from xdsl.ir import Block, Operation, SSAValue

from ...hardware.components import closure
from ...ir.dialects import affine, memref, scf
from ..analysis.effects import is_pure
from ..analysis.queries import blocks_of
from ..rewriting.bundles import bundles

_Removable = memref.Allocation | affine.LoadOp | memref.LoadOp | memref.ReshapeOp


def remove_dead_code(root: Operation) -> None:
    """Within the regions of `root`. Carried values that only feed themselves are dead too."""
    liveness = _Liveness()
    for block in blocks_of(root):
        liveness.scan(block, root)
    _sweep(root, set(closure(liveness.roots, liveness.needs.__getitem__)))


class _Liveness:
    def __init__(self) -> None:
        self.needs: defaultdict[Operation | SSAValue, list[Operation | SSAValue]] = defaultdict(list)
        self.roots: list[Operation | SSAValue] = []
        self.locals: set[SSAValue] = set()

    def scan(self, block: Block, parent: Operation, carrying: bool = False) -> None:
        """`carrying` says that the terminator's operands are accounted for, position by position."""
        for op in block.ops:
            if op is block.last_op and carrying:
                self.needs[parent].append(op)
                self.needs[op] += op.operands[:1] if isinstance(op, scf.ConditionOp) else ()
                continue
            groups = bundles(op)
            carried = len(groups[0]) if groups and op in groups[0].senders else 0
            self.needs[op] += (parent, *op.operands[: len(op.operands) - carried])
            for result in op.results:
                self.needs[result].append(op)
            for bundle in groups:
                for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
                    for value in received:
                        self.needs[value] += (*sent, *received)
            for inner in blocks_of(op):
                self.scan(inner, op, bool(groups))
            self._seed(op, bool(groups))

    def _seed(self, op: Operation, structured: bool) -> None:
        if isinstance(op, memref.Allocation):
            self.locals.add(op.results[0])
        elif isinstance(op, affine.StoreOp | memref.StoreOp) and op.operands[1] in self.locals:
            self.needs[op.operands[1]].append(op)
        elif not (structured or is_pure(op) or isinstance(op, _Removable)):
            self.roots.append(op)


def _sweep(parent: Operation, live: set[Operation | SSAValue]) -> None:
    for block in blocks_of(parent):
        for op in reversed(list(block.ops)):
            if op not in live:
                block.erase_op(op, safe_erase=False)
            elif op.regions:
                for bundle in bundles(op):
                    bundle.remove({at for at, each in enumerate(bundle.received()) if each[0] not in live})
                _sweep(op, live)
                _drop_empty_else(op)


def _drop_empty_else(op: Operation) -> None:
    if isinstance(op, scf.IfOp | affine.IfOp) and not op.results:
        block = op.regions[1].first_block
        if block and block.first_op is block.last_op:
            op.regions[1].erase_block(block)
