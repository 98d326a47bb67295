"""From a kernel and its settings to scheduled hardware."""

from __future__ import annotations

from functools import lru_cache
from math import inf

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..backend.design import Design, Repeat, walk
from ..backend.estimate.cycles import fixed_cycles
from ..backend.lowering import lower
from ..backend.summary import lanes_of
from ..ir import marks
from ..ir.errors import place_of
from ..ir.functions import clone
from ..passes import pipeline
from .annotate import ApplySettings
from .kernel import Data, Kernel
from .report.estimate import QUICK

_SLOWER = "no lanes: they would make the design slower"


def compiled(kernel: Kernel) -> tuple[Design, ModuleOp]:
    """The hardware, and the optimised IR that it was made of.

    Lanes are chosen by a model. Where that can be far out, the cycles are counted with them and without.
    """
    design, module = _at_factor(kernel, kernel.settings.factor)
    if kernel.settings.factor > 1 and _is_doubtful(design) and (cycles := fixed_cycles(design, QUICK)):
        plain, plain_module = _at_factor(kernel, 1)
        if (fixed_cycles(plain, QUICK) or inf) < cycles:
            reasons = {place_of(loop): marks.note_of(loop) for loop in _without_lanes(design)}
            for loop in _without_lanes(plain):
                marks.mark(loop, marks.NOTE, reasons.get(place_of(loop)) or _SLOWER)
            return plain, plain_module
    return design, module


def _at_factor(kernel: Kernel, factor: int) -> tuple[Design, ModuleOp]:
    module = normalised(kernel)
    pipeline.run(module, pipeline.back(factor, kernel.settings.clock, kernel.settings.device))
    return lower(module, kernel.settings.fabric), module


def _without_lanes(design: Design) -> list[Operation]:
    """The innermost loop of each pipeline that has none."""
    return [each.loops[-1] for each in design.pipelines if max(map(lanes_of, each.loops), default=0) == 1]


def _is_doubtful(design: Design) -> bool:
    """Whether it has lanes, and anything that keeps them from an iteration in every cycle."""
    nests = [each for each in design.pipelines if each.loops]
    slowed = any(each.replays or each.prologue or each.schedule.interval > 1 for each in nests)
    drained = any(isinstance(part, Repeat) for part in walk(design.control))
    return (slowed or drained) and any(lanes_of(loop) > 1 for each in nests for loop in each.loops)


def front(kernel: Kernel, data: Data = None) -> list[ModulePass]:
    return [*pipeline.front(kernel.settings.top, kernel.sizes(data)), ApplySettings(kernel.settings)]


def back(kernel: Kernel) -> list[ModulePass]:
    return pipeline.back(kernel.settings.factor, kernel.settings.clock, kernel.settings.device)


def normalised(kernel: Kernel) -> ModuleOp:
    """A copy of the kernel after `front`. Designs of one kernel share all but its last pass."""
    module = clone(_normal_form(kernel.module, kernel.settings.top, tuple(kernel.sizes().items())))
    pipeline.run(module, [ApplySettings(kernel.settings)])
    return module


@lru_cache(maxsize=1)
def _normal_form(
    source: ModuleOp, top: str | None, sizes: tuple[tuple[str, tuple[int, ...]], ...]
) -> ModuleOp:
    module = clone(source)
    pipeline.run(module, pipeline.front(top, dict(sizes)))
    return module
