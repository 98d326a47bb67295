"""From any kernel that the front end reads to the one form that the rest of the compiler takes.

The module then holds one function, and the globals that it uses. Every region has one block. Values are
signless integers, indices and floats. Every memref has a fixed shape and no layout, and is an argument, an
allocation or a global named at the top of the function. `check.py` lists the ops that are left.
"""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.passes import ModulePass

from ..algebraic import MathAlgebraicSimplification
from ..binomial import LowerBinomialProgress
from ..lower_mod import LowerMod
from ..simplify.canonical import Simplify
from ..simplify.promote_scalars import PromoteScalars
from ..split_results import SplitMultiResults
from .affine_rules import LegaliseAffine
from .aggregates import SplitAggregates
from .calls import Inline, SelectTop
from .check import CheckNormalForm
from .choices import ResolveMemrefs
from .clearing import ClearMemories
from .control.loops import RaiseLoops
from .control.parallel import SequenceParallel
from .control.structure import StructureControlFlow
from .expand import ExpandOps
from .memories import HoistMemories
from .sizes import BindSizes
from .vector_accesses import UnrollVectorAccesses
from .views import CopyReturnedViews, FoldViews


def normalisation(top: str | None, sizes: Mapping[str, tuple[int, ...]]) -> list[ModulePass]:
    """`sizes` are the shapes of arguments, keyed "arg0", "arg1" and so on."""
    return [
        SelectTop(top),
        LowerMod(reduce=False),
        Inline(),
        BindSizes.of(sizes),
        StructureControlFlow(),
        ExpandOps(),
        LegaliseAffine(),
        SequenceParallel(),
        # Sizes and exponents that are constant must show it.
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
        RaiseLoops(),
        ClearMemories(),
        HoistMemories(),
        LowerBinomialProgress(),
        SplitMultiResults(),
        Simplify(),
        CheckNormalForm(),
    ]
