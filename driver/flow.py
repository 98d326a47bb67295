"""From a kernel and its settings to scheduled hardware."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..backend.design import ScheduledDesign
from ..backend.estimate.cycles import InputWords
from ..backend.lowering import lower
from ..ir.dialects import channel
from ..ir.errors import TepalError
from ..ir.functions import clone
from ..passes import pipeline
from ..sim.data.arrays import words_of
from .annotate import ApplySettings
from .kernel import Data, Kernel
from .settings import STREAMED


def compiled(kernel: Kernel, data: Data = None) -> tuple[ScheduledDesign, ModuleOp]:
    """The hardware, and the optimised IR that it was made of. A budget of cycles is met for `data`."""
    module, settings = normalised(kernel), kernel.settings
    if (settings.cycles or settings.limits) and has_tasks(kernel):
        from .balancing import balanced  # only a budget needs the chooser

        pipeline.run(module, back(kernel, pipeline.BACK[: pipeline.BACK.index("shape")]))
        return balanced(module, settings)
    if settings.cycles or settings.limits:
        from .budgeting import Goal, built

        best = built(
            module, Goal(settings.cycles, settings.limits), settings, cache(lambda: _words(kernel, data))
        )
        return best.design, best.module
    pipeline.run(module, back(kernel))
    return lower(module, kernel.settings.fabric), module


def _words(kernel: Kernel, data: Data) -> InputWords:
    """For a count of cycles that needs the inputs. Random ones would promise nothing."""
    if data is None and kernel.settings.cycles:
        message = (
            "this kernel's inputs decide its cycles; give the slowest inputs that must keep to them as --data"
        )
        raise TepalError(f"{message}, or give a factor instead", kernel.function)
    return words_of(kernel.inputs(data), kernel.function)


def front(kernel: Kernel, data: Data = None) -> list[ModulePass]:
    return [*pipeline.front(kernel.settings.top, kernel.sizes(data)), ApplySettings(kernel.settings)]


def has_tasks(kernel: Kernel) -> bool:
    """Whether its nests may run at once. They must, where channels join them."""
    ops, settings = kernel.module.walk(), kernel.settings
    streams = [
        x.name_hint or "an argument" for x in kernel.function.args if isinstance(x.type, channel.FifoType)
    ]
    if streams and settings.interface != "axi-stream":
        raise TepalError(f"{streams[0]} is a stream; build with --interface axi-stream", kernel.function)
    return settings.interface in STREAMED or any(op.dialect_name() == "channel" for op in ops)


def back(kernel: Kernel, wanted: Sequence[str] = pipeline.BACK) -> list[ModulePass]:
    settings = kernel.settings
    known = pipeline.phases(
        factor=settings.factor,
        clock=settings.clock,
        device=settings.device,
        cycles=settings.cycles or 0,
        tasks=has_tasks(kernel),
        streams=settings.interface in STREAMED,
    )
    return [each for phase in wanted for each in known[phase]]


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
