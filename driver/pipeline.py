"""The passes of the default flow that follow `normalisation`, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..ir.context import make_context
from ..passes.loops.accumulators import PromoteAccumulators
from ..passes.loops.buffering import BufferReads
from ..passes.loops.neighbours import CarryNeighbours
from ..passes.loops.ordering import OrderLoops
from ..passes.loops.unflatten import UnflattenLoops
from ..passes.normalise import normalisation
from ..passes.parallelise.banking import MemoryBanking
from ..passes.parallelise.interleaving import InterleaveReductions
from ..passes.parallelise.lanes import ChooseLanes
from ..passes.parallelise.unroll_lanes import UnrollLanes
from ..passes.simplify.canonical import Simplify
from ..passes.simplify.check_bounds import CheckBounds
from ..passes.simplify.narrow_bounds import NarrowBounds
from ..passes.simplify.raise_affine import HoistInvariants, RaiseToAffine
from ..passes.simplify.regroup import Regroup
from ..passes.simplify.remainders import ReduceRemainders
from ..passes.unparallelize import Unparallelize
from ..targets import DEFAULT


def back(factor: int, clock: float, device: str) -> list[ModulePass]:
    """From the normal form to lanes that are wired to their banks."""
    return [
        HoistInvariants(),
        RaiseToAffine(),
        CheckBounds(),
        NarrowBounds(),
        UnflattenLoops(),
        RaiseToAffine(),
        Regroup(),
        OrderLoops(factor, clock=clock, device=device),
        RaiseToAffine(),
        PromoteAccumulators(),
        BufferReads(clock=clock, device=device),
        Simplify(),
        ChooseLanes(factor, clock=clock, device=device),
        CarryNeighbours(),
        Regroup(),
        Unparallelize(),
        MemoryBanking(clock=clock, device=device),
        UnrollLanes(),
        RaiseToAffine(),
        InterleaveReductions(clock=clock, device=device),
        # Only now, since masks and multiplications would hide remainders from the analyses.
        ReduceRemainders(affine=False),
        Simplify(),
    ]


PASSES: dict[str, type[ModulePass]] = {
    each.name: type(each) for each in (*normalisation(None, {}), *back(1, 100, DEFAULT.name))
}


def run(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    after: Callable[[ModulePass, ModuleOp], None] | None = None,
) -> None:
    context = make_context()
    for each in passes:
        each.apply(context, module)
        if after:
            after(each, module)
