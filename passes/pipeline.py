"""The one list of passes, in named phases."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..ir.context import make_context
from ..targets import DEFAULT
from .algebraic import MathAlgebraicSimplification
from .binomial import LowerBinomialProgress
from .dataflow.arguments import StreamArguments
from .dataflow.buffers import ShareBuffers
from .dataflow.fifos import ConnectTasks
from .dataflow.joining import JoinTasks
from .dataflow.orders import MatchOrders, StreamWindows
from .dataflow.partition import FindTasks
from .dataflow.versions import RenameArrays
from .external.placing import KeepInMemory
from .index_switches import SimplifyIndexSwitches
from .loops.accumulators import PromoteAccumulators
from .loops.buffering import BufferReads
from .loops.coalescing import CoalesceLoops
from .loops.deferring import DeferDivisions
from .loops.fusion import FuseLoops
from .loops.melding import MeldLoops
from .loops.neighbours import CarryNeighbours
from .loops.ordering import OrderLoops
from .loops.requests import UnrollAsAsked
from .loops.rows import JoinRows
from .loops.unflatten import UnflattenLoops
from .loops.unrolling import UnrollLoops
from .loops.windowing import SlideWindows
from .lower_mod import LowerMod
from .normalise.affine_rules import LegaliseAffine
from .normalise.aggregates import SplitAggregates
from .normalise.bind_sizes import BindSizes
from .normalise.choices import ResolveMemrefs
from .normalise.clearing import ClearMemories
from .normalise.control.inductions import SubstituteInductions
from .normalise.control.parallel import BelieveParallel, SequenceParallel
from .normalise.control.raise_loops import RaiseLoops
from .normalise.control.structure import StructureControlFlow
from .normalise.expand import ExpandOps
from .normalise.fold_views import CopyReturnedViews, FoldViews
from .normalise.hoist_memories import HoistMemories
from .normalise.inlining import InlineCalls, SelectTop
from .normalise.normal_form import CheckNormalForm
from .normalise.vector_accesses import UnrollVectorAccesses
from .parallelise.banking import MemoryBanking
from .parallelise.expose import ExposeScans
from .parallelise.interleaving import InterleaveReductions
from .parallelise.lanes import ChooseLanes
from .parallelise.products import ReduceProducts
from .parallelise.recurrences import UnrollRecurrences
from .parallelise.tables import CopyTables
from .parallelise.unroll_lanes import UnrollLanes
from .simplify.canonical import Simplify
from .simplify.check_bounds import CheckBounds
from .simplify.flat_subscripts import FlatSubscripts
from .simplify.narrow_bounds import NarrowBounds
from .simplify.powers import ShiftPowers
from .simplify.promote_scalars import PromoteScalars
from .simplify.raise_affine import HoistInvariants, RaiseToAffine
from .simplify.regroup import Regroup
from .simplify.remainders import ReduceRemainders
from .simplify.reuse_memories import ReuseMemories
from .split_results import SplitMultiResults
from .unparallelize import Unparallelize

Sizes = Mapping[str, tuple[int, ...]]  # the shapes of arguments, keyed "arg0", "arg1" and so on

FRONT = ("structure", "scalarise", "normalise")
BACK = ("simplify", "partition", "shape", "parallelise", "finish")


def phases(
    top: str | None = None,
    sizes: Sizes | None = None,
    factor: int = 1,
    clock: float = 100,
    device: str = DEFAULT.name,
    cycles: int = 0,
    *,
    tasks: bool = False,
    streams: bool = False,
    tiles: int = 0,
) -> dict[str, list[ModulePass]]:
    """With `tasks`, nests may run at once, within any `cycles`; with `streams`, arrays are streams.

    With `tiles`, large arrays stay in external memory, and so many bytes of them are on the chip.
    """
    return {
        # One function, with fixed sizes and structured control flow.
        "structure": [
            SelectTop(top),
            LowerMod(reduce=False),
            InlineCalls(),
            BindSizes.of(sizes or {}),
            StructureControlFlow(),
            BelieveParallel(),
            ExpandOps(),
            LegaliseAffine(),
            SequenceParallel(),
        ],
        # Scalars, in memories that cannot overlap. First, constant sizes and exponents are folded.
        "scalarise": [
            PromoteScalars(),
            Simplify(),
            MathAlgebraicSimplification(),
            UnrollVectorAccesses(),
            CopyReturnedViews(),
            ResolveMemrefs(),
            FoldViews(),
            SplitAggregates(),
            PromoteScalars(),
            Simplify(),
        ],
        # The normal form, which the later phases rely on.
        "normalise": [
            RaiseLoops(),
            SubstituteInductions(),
            ClearMemories(),
            HoistMemories(),
            LowerBinomialProgress(),
            SplitMultiResults(),
            Simplify(),
            CheckNormalForm(),
        ],
        # Affine loops and accesses, as the analyses need them.
        "simplify": [
            HoistInvariants(),
            RaiseToAffine(),
            CheckBounds(),
            CoalesceLoops(),
            FlatSubscripts(),
            NarrowBounds(),
            ShiftPowers(),
            UnflattenLoops(),
            RaiseToAffine(),
            Regroup(),
        ],
        # Tasks, which the later passes take as functions of their own.
        "partition": [
            *[KeepInMemory(tiles)] * bool(tiles),
            *[StreamArguments()] * streams,
            *[RenameArrays(), FindTasks(factor, cycles, clock=clock, device=device)] * tasks,
        ],
        # The order of the loops, and which of them get lanes.
        "shape": [
            ExposeScans(factor),
            UnrollAsAsked(factor),
            JoinRows(factor, clock=clock, device=device),
            UnrollLoops(factor, clock=clock, device=device),
            OrderLoops(factor, clock=clock, device=device),
            RaiseToAffine(),
            MatchOrders(factor, clock=clock, device=device),
            FuseLoops(factor, clock=clock, device=device),
            MeldLoops(factor, clock=clock, device=device),
            PromoteAccumulators(),
            StreamWindows(clock=clock, device=device),
            SlideWindows(factor, clock=clock, device=device),
            BufferReads(clock=clock, device=device),
            Simplify(),
            DeferDivisions(clock=clock, device=device),
            ExposeScans(factor, neighbours=True),
            ChooseLanes(factor, clock=clock, device=device),
            UnrollRecurrences(factor, clock=clock, device=device),
            CopyTables(clock=clock, device=device),
            CarryNeighbours(clock=clock, device=device),
            Regroup(),
        ],
        # Lanes, each wired to its own bank.
        "parallelise": [
            ConnectTasks(clock=clock, device=device),
            Unparallelize(),
            MemoryBanking(clock=clock, device=device),
            SimplifyIndexSwitches(),
            UnrollLanes(),
            RaiseToAffine(),
            InterleaveReductions(clock=clock, device=device),
        ],
        # Last, since masks and multiplications would hide remainders from the analyses.
        "finish": [
            ReduceProducts(),
            ReduceRemainders(affine=False),
            Simplify(),
            ReuseMemories(),
            ShareBuffers(),
        ],
    }


def front(top: str | None = None, sizes: Sizes | None = None) -> list[ModulePass]:
    """From any kernel to the normal form."""
    known = phases(top, sizes)
    return [each for phase in FRONT for each in known[phase]]


def back(factor: int, clock: float, device: str) -> list[ModulePass]:
    """From the normal form to lanes and banks."""
    known = phases(factor=factor, clock=clock, device=device)
    return [each for phase in BACK for each in known[phase]]


PASSES = {
    each.name: type(each) for phase in phases(tasks=True, streams=True, tiles=1).values() for each in phase
}
PASSES[JoinTasks.name] = JoinTasks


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
