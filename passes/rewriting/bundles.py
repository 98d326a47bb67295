"""The values that loops and branches pass into and out of their regions, edited in place."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue, SSAValues

from ...ir.dialects import affine, scf
from ..analysis.queries import blocks_of

Branch = scf.IfOp | affine.IfOp | scf.IndexSwitchOp


@dataclass(frozen=True)
class Bundle:
    """Values that travel together: the last operands of every sender reach every receiver.

    A loop's inits and yields go to its block's last arguments and its results; a branch's yields go to its
    results. An `scf.while` has two bundles, one into each region.
    """

    senders: tuple[Operation, ...]
    receivers: tuple[Operation | Block, ...]

    def __len__(self) -> int:
        return min(len(_values(receiver)) for receiver in self.receivers)

    def sent(self) -> list[tuple[SSAValue, ...]]:
        """For each position, what each sender gives."""
        return self._by_position(tuple(op.operands) for op in self.senders)

    def received(self) -> list[tuple[SSAValue, ...]]:
        return self._by_position(map(_values, self.receivers))

    def _by_position(self, lists: Iterable[Sequence[SSAValue]]) -> list[tuple[SSAValue, ...]]:
        count = len(self)
        return list(zip(*(values[len(values) - count :] for values in lists), strict=True))

    def receive(self, kind: Attribute, name: str | None = None) -> list[SSAValue]:
        """Adds a position, one value for each receiver. `send` must follow for every sender."""
        values: list[SSAValue] = []
        for receiver in self.receivers:
            if isinstance(receiver, Block):
                values.append(receiver.insert_arg(kind, len(receiver.args)))
            else:
                result = OpResult(kind, receiver, len(receiver.results))
                receiver.results = SSAValues((*receiver.results, result))
                values.append(result)
            values[-1].name_hint = name
        return values

    def remove(self, positions: Collection[int]) -> None:
        """Drops positions whose received values have no uses left."""
        if not positions:
            return
        count = len(self)
        for op in self.senders:
            first = len(op.operands) - count
            _set_operands(op, [value for at, value in enumerate(op.operands, -first) if at not in positions])
        for receiver in self.receivers:
            values = _values(receiver)
            if isinstance(receiver, Block):
                for position in sorted(positions, reverse=True):
                    receiver.erase_arg(receiver.args[len(values) - count + position], safe_erase=False)
            else:
                kept = [result for result in receiver.results if result.index not in positions]
                for index, result in enumerate(kept):
                    result.index = index
                receiver.results = SSAValues(kept)


def send(sender: Operation, values: Sequence[SSAValue]) -> None:
    _set_operands(sender, [*sender.operands, *values])


def bundles(op: Operation) -> tuple[Bundle, ...]:
    """Empty for any op but a sequential loop or a branch."""
    if not op.regions:
        return ()
    blocks = blocks_of(op)
    ends = [block.last_op for block in blocks if block.last_op]
    if isinstance(op, affine.ForOp | scf.ForOp):
        return (Bundle((op, *ends), (*blocks, op)),)
    if isinstance(op, scf.WhileOp):
        return Bundle((op, ends[1]), (blocks[0],)), Bundle((ends[0],), (blocks[1], op))
    return (Bundle(tuple(ends), (op,)),) if isinstance(op, Branch) else ()


def complete(op: Operation) -> None:
    """Gives an `if` the else block that it needs in order to have results."""
    if isinstance(op, scf.IfOp | affine.IfOp) and op.regions[1].first_block is None:
        kind = scf.YieldOp if isinstance(op, scf.IfOp) else affine.YieldOp
        op.regions[1].add_block(Block([kind.create(location=op.location)]))


def _values(receiver: Operation | Block) -> Sequence[SSAValue]:
    return receiver.args if isinstance(receiver, Block) else receiver.results


def _set_operands(op: Operation, operands: Sequence[SSAValue]) -> None:
    if isinstance(op, affine.ForOp):
        bounds = [len(op.lowerBoundOperands), len(op.upperBoundOperands)]
        sizes = [*bounds, len(operands) - sum(bounds)]
        op.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, sizes)
    op.operands = operands
