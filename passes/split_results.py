"""One `scf.if` for each result."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.ir import Block, Operation, SSAValue

from ..ir.dialects import scf
from .analysis.effects import is_pure, is_speculatable
from .analysis.queries import body_of, yielded
from .rewriting.base import OpPass
from .rewriting.bundles import bundles
from .rewriting.edits import replace, substitute
from .rewriting.emit import Emitter

# Owners of an op other than one result: several, or only the side effects.
_SHARED, _EFFECT = -1, -2


class SplitMultiResults(OpPass):
    """Each result of an `scf.if` that pure ops compute gets an `if` of its own. Side effects stay behind.

    An op that several results need is built once, ahead of them. If it could trap, it has its own guard.

        %r:2 = scf.if %c {                          %square = arith.muli %x, %x
          %square = arith.muli %x, %x               %r0 = scf.if %c { yield %square } else { yield %x }
          %less = arith.subi %square, %x      ->    %r1 = scf.if %c {
          yield %square, %less                        %less = arith.subi %square, %x
        } else { yield %x, %y }                       yield %less
                                                    } else { yield %y }
    """

    name = "split-multi-results"

    def rewrite(self, op: Operation) -> None:
        if isinstance(op, scf.IfOp) and len(op.results) > 1 and _applies(op):
            _split(op)


def _applies(op: scf.IfOp) -> bool:
    blocks = [region.block for region in op.regions]
    if not any(result.first_use for result in op.results):
        return False
    if any(inner.regions for block in blocks for inner in block.ops):
        return False
    return all(is_pure(inner) for block in blocks for inner in _owners(block, range(len(op.results))))


def _owners(block: Block, positions: Iterable[int], effects: bool = False) -> dict[Operation, int]:
    """The owner of each op that the results at `positions`, or with `effects` the side effects, need."""
    owners: dict[Operation, int] = {}

    def claim(value: SSAValue, owner: int) -> None:
        if isinstance(source := value.owner, Operation) and source.parent is block:
            owners[source] = owner if owners.get(source, owner) == owner else _SHARED

    for position in positions:
        claim(yielded(block)[position], position)
    for op in reversed(body_of(block)):
        if effects and not is_pure(op):
            owners[op] = _EFFECT
        for operand in op.operands if op in owners else ():
            claim(operand, owners[op])
    return owners


def _split(op: scf.IfOp) -> None:
    emitter = Emitter.before(op)
    used = [result.index for result in op.results if result.first_use]
    blocks = [region.block for region in op.regions]
    owners = [_owners(block, used, effects=True) for block in blocks]
    for side, block in enumerate(blocks):
        for inner in body_of(block):
            if owners[side].get(inner) == _SHARED:
                _hoist(emitter, inner, op.cond, side)
    arms: dict[int, list[Emitter]] = {}
    for position in used:
        single, *arms[position] = emitter.choose(op.cond, [op.results[position].type])
        single.attributes |= op.attributes
        substitute(op.results[position], single.results[0])
    for side, block in enumerate(blocks):
        for inner in body_of(block):
            if (owner := owners[side].get(inner)) in arms:
                arms[owner][side].move(inner)
        for position, arm in arms.items():
            arm[side].finish([yielded(block)[position]])
    bundles(op)[0].remove(range(len(op.results)))
    for side, block in enumerate(blocks):
        for inner in reversed(body_of(block)):
            if inner not in owners[side]:
                block.erase_op(inner)
    if not any(map(body_of, blocks)):
        replace(op)


def _hoist(emitter: Emitter, op: Operation, condition: SSAValue, side: int) -> None:
    if is_speculatable(op):
        emitter.move(op)
        return
    guard, *arms = emitter.choose(condition, op.result_types)
    for old, new in zip(op.results, guard.results, strict=True):
        substitute(old, new)
    arms[side].move(op)
    arms[side].finish(op.results)
    arms[1 - side].finish([arms[1 - side].blank(kind) for kind in op.result_types])
