"""From a kernel and its settings to scheduled hardware."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache, partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..backend.design import ScheduledDesign
from ..backend.estimate.area import inventory
from ..backend.estimate.cycles import InputWords, cycles, no_inputs
from ..backend.lowering import lower
from ..hardware.cost import cost_model
from ..ir.dialects import channel
from ..ir.errors import TepalError
from ..ir.functions import clone, top_function
from ..passes import pipeline
from ..passes.dataflow.grouping import could_overlap
from ..passes.dataflow.joining import JoinTasks
from ..passes.loops.rows import spell_out_rows, takes_whole_rows
from ..sim.data.arrays import words_of
from ..targets.family import Fabric
from .annotate import ApplySettings
from .kernel import Data, Kernel
from .settings import STREAMED

Result = tuple[ScheduledDesign, ModuleOp]

_SHAPING = pipeline.BACK[pipeline.BACK.index("shape") :]
_GAIN, _GROWTH = 1.25, 1.15  # in speed and in area, at which tasks that no stream calls for are taken
_EFFORT = 1_000_000  # evaluations of a node, to count a design's cycles


def compiled(kernel: Kernel, data: Data = None) -> Result:
    """The hardware, and the optimised IR that it was made of. A budget of cycles is met for `data`."""
    pipeline.run(module := normalised(kernel), back(kernel, ["simplify"]))
    if has_tasks(kernel):
        return _in_tasks(module, kernel)
    if by_rows := _by_rows(module, kernel, data):
        return by_rows
    if kernel.settings.interface == "banks" or not could_overlap(
        top_function(module), cost_model(kernel.settings.fabric)
    ):
        return _in_turn(module, kernel, data)
    built, errors = list[Result](), list[TepalError]()
    for build in (partial(_in_turn, data=data), _in_tasks):
        try:
            built.append(build(clone(module), kernel))
        except TepalError as error:  # A budget may be out of reach of one, and not of the other.
            errors.append(error)
    if not built:
        raise errors[0]
    return built[-1] if len(built) == 1 or _pays(built[0][0], built[1][0], kernel) else built[0]


def _by_rows(module: ModuleOp, kernel: Kernel, data: Data) -> Result | None:
    """For a budget that needs more lanes than a nest can have: a whole row passes all nests in each cycle."""
    settings = kernel.settings
    if not settings.cycles or settings.limits or settings.factor > 1:
        return None
    if not takes_whole_rows(top_function(module), settings.cycles):
        return None
    spell_out_rows(top_function(module := clone(module)))
    pipeline.run(module, back(kernel, _SHAPING))
    counted = cycles(design := lower(module, settings.fabric), lambda: _words(kernel, data), _EFFORT)
    return (design, module) if counted and counted.total <= settings.cycles else None


def _in_turn(module: ModuleOp, kernel: Kernel, data: Data) -> Result:
    settings = kernel.settings
    if settings.cycles or settings.limits:
        from .budgeting import Goal, built  # only a budget needs the chooser

        inputs = cache(lambda: _words(kernel, data))
        best = built(module, Goal(settings.cycles, settings.limits), settings, inputs)
        return best.design, best.module
    pipeline.run(module, back(kernel, _SHAPING))
    return lower(module, settings.fabric), module


def _in_tasks(module: ModuleOp, kernel: Kernel) -> Result:
    settings = kernel.settings
    pipeline.run(module, back(kernel, ["partition"], tasks=True))
    if settings.cycles or settings.limits:
        from .balancing import balanced

        return balanced(module, settings)
    pipeline.run(module, back(kernel, _SHAPING))
    return lower(module, settings.fabric), module


def _pays(plain: ScheduledDesign, parted: ScheduledDesign, kernel: Kernel) -> bool:
    """Whether tasks are smaller for a budget of cycles; or else much faster, and about as small."""
    model, designs = cost_model(plain.fabric), (plain, parted)
    before, after = (model.weigh(inventory(each).area(plain.fabric.family)) for each in designs)
    if kernel.settings.cycles:
        return after < before
    slow, fast = (cycles(each, no_inputs, _EFFORT) for each in designs)
    is_small = bool(kernel.settings.limits) or after <= before * _GROWTH
    return bool(slow and fast and fast.total * _GAIN <= slow.total) and is_small


def joined(module: ModuleOp, fabric: Fabric) -> ScheduledDesign:
    """The design of an optimised module, with its tasks in turn."""
    pipeline.run(module := clone(module), [JoinTasks()])
    return lower(module, fabric)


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
    own = next((op for op in ops if op.dialect_name() == "channel"), None)
    if own and settings.interface == "banks":
        raise TepalError("tasks and channels do not go with the banks interface; use another", own)
    return settings.interface in STREAMED or own is not None


def back(kernel: Kernel, wanted: Sequence[str] = pipeline.BACK, *, tasks: bool = False) -> list[ModulePass]:
    settings = kernel.settings
    known = pipeline.phases(
        factor=settings.factor,
        clock=settings.clock,
        device=settings.device,
        cycles=settings.cycles or 0,
        tasks=tasks or has_tasks(kernel),
        streams=settings.interface in STREAMED,
        tiles=settings.tile_bytes if settings.interface == "axi-master" else 0,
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
