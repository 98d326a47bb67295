"""Parallel loops become sequential nests, but for those that ask for lanes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.func import CallOp
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, OpResult, SSAValue

from ....hardware.components import closure
from ....ir.dialects import affine, arith, memref, scf
from ....ir.marks import FACTOR, INDEPENDENT, PIPELINE, UNROLL, given_factors, integers, mark, settings_of
from ....ir.types import is_array
from ...analysis.claims import claim
from ...analysis.linear import Bounds
from ...analysis.queries import Counted, defined_in, is_root
from ...analysis.tracing import bounds_of
from ...rewriting.base import OpPass
from ...rewriting.edits import replace
from ...rewriting.emit import Emitter, is_affine

Parallel = affine.ParallelOp | scf.ParallelOp | scf.ForallOp


class BelieveParallel(OpPass):
    """A parallel loop gets `tepal.independent`, for the memories from outside it that it stores to.

    One with atomic updates claims nothing. The reference run checks the claim.
    """

    name = "believe-parallel"

    def rewrite(self, op: Operation) -> None:
        if not isinstance(op, Parallel) or INDEPENDENT in op.attributes:
            return
        users = [inner for inner in op.walk() if any(is_array(value.type) for value in inner.operands)]
        is_plain = not any(isinstance(each, memref.AtomicRMWOp | CallOp) for each in users)
        stored = (
            value for each in users if not each.results for value in each.operands if is_array(value.type)
        )
        memories = closure(stored if is_plain else (), _viewed)
        claim(op, [memory for memory in memories if is_root(memory) and not defined_in(memory, op)])


def _viewed(memory: SSAValue) -> list[SSAValue]:
    return (
        [value for value in memory.op.operands if is_array(value.type)]
        if isinstance(memory, OpResult)
        else []
    )


class SequenceParallel(OpPass):
    """A parallel loop becomes a nest of `for` loops, with its reductions as carried values.

    With `unparallelize.factor` it is left, or made, an `affine.parallel` where that can say the same.
    """

    name = "sequence-parallel"

    def rewrite(self, op: Operation) -> None:
        if isinstance(op, Parallel) and not (isinstance(op, affine.ParallelOp) and FACTOR in op.attributes):
            restate_parallel(op)


def restate_parallel(loop: Parallel, ranges: Sequence[Bounds] = ()) -> None:
    """Builds `loop` anew over `ranges`, by default its own."""
    ranges = ranges or [bounds_of(counter) for counter in loop.body.block.args]
    regular = all(is_affine(each.forms()) and (each.step.constant or 0) > 0 for each in ranges)
    if FACTOR not in loop.attributes or not regular or (loop.results and isinstance(loop, scf.ParallelOp)):
        _sequence(loop, ranges)
        return
    emitter = Emitter.before(loop)
    reductions = loop.kinds if isinstance(loop, affine.ParallelOp) else ()
    emitter.take_over(loop, emitter.parallel(ranges, reductions, loop.result_types))


def _sequence(loop: Parallel, ranges: Sequence[Bounds]) -> None:
    emitter, end = Emitter.before(loop), loop.body.block.last_op
    carried: Sequence[SSAValue] = loop.initVals if isinstance(loop, scf.ParallelOp) else ()
    if isinstance(loop, affine.ParallelOp):
        carried = [
            emitter.identity(*each, exact=False) for each in zip(loop.kinds, loop.result_types, strict=True)
        ]
    nest: list[Counted] = []
    for bounds in ranges:
        nest.append(emitter.loop(bounds, carried))
        emitter = emitter.inside(nest[-1].body.block)
        carried = emitter.arguments[1:]
    values = emitter.absorb(loop.body.block, [each.body.block.args[0] for each in nest])
    pairs = enumerate(zip(carried, values, strict=True))
    results: Sequence[SSAValue] = [_combine(emitter, loop, end, at, pair) for at, pair in pairs]
    for each in reversed(nest):
        emitter.inside(each.body.block).finish(results)
        results = each.results
    _hand_down(loop, nest)
    replace(loop, results)


def _combine(
    emitter: Emitter, loop: Parallel, end: Operation | None, position: int, pair: tuple[SSAValue, SSAValue]
) -> SSAValue:
    if not isinstance(end, scf.ReduceOp):
        return emitter.combine(cast(affine.ParallelOp, loop).kinds[position], *pair)
    (result,) = emitter.absorb(end.regions[position].block, pair)
    # A parallel reduction promises no order.
    if result not in pair and isinstance(combiner := result.owner, arith.AddfOp | arith.MulfOp):
        combiner.fastmath = arith.FastMathFlagsAttr([*combiner.fastmath.data, FastMathFlag.REASSOC])
    return result


def _hand_down(loop: Parallel, nest: Sequence[Counted]) -> None:
    """One factor, or an interval, is the last variable's, and an array of factors gives one each.

    Unrolling is asked of every loop, and every loop is independent. Other settings go to the outermost.
    """
    settings = settings_of(loop)
    settings.pop(FACTOR, None)
    factors = given_factors(loop, len(nest))
    for each, own in zip(reversed(nest), reversed(factors), strict=False):
        mark(each, FACTOR, own)
    claimed = nest if integers(settings.get(INDEPENDENT), INDEPENDENT, loop) else ()
    for name, takers in ((UNROLL, nest), (PIPELINE, nest[-1:]), (INDEPENDENT, claimed)):
        for each in takers if name in settings else ():
            each.attributes[name] = settings[name]
        settings.pop(name, None)
    if nest:
        nest[0].attributes |= settings
