"""A design that was built for a budget, with the figures that it is judged by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..backend.design import Pipeline, ScheduledDesign
from ..backend.estimate.area import inventory
from ..backend.estimate.cycles import InputWords, cycles, least_cycles
from ..backend.lowering import lower
from ..backend.lowering.iterating import with_iterative_units
from ..hardware.cost import CostModel
from ..ir import marks
from ..ir.errors import TepalError
from ..passes.budget.shapes import finish
from ..targets.family import Area

_EFFORT = 30_000_000  # evaluations of a node, to count the cycles of one design


@dataclass(frozen=True)
class Built:
    design: ScheduledDesign
    module: ModuleOp  # the IR that was scheduled
    shaped: ModuleOp  # the same, before the phase "parallelise"
    period: int
    shares: Mapping[str, int]  # the cycles of each pipeline, by its name
    area: Area

    @property
    def nests(self) -> Mapping[int, int]:
        """The cycles of the pipelines of a plan, by their `marks.NUMBER`."""
        nests = Counter[int]()
        for pipeline in self.design.pipelines:
            if (number := number_of(pipeline)) is not None:
                nests[number] += self.shares[pipeline.name]
        return nests


def measured(
    module: ModuleOp, model: CostModel, inputs: Callable[[], InputWords], most: float | None = None
) -> Built:
    """The design of a module that a plan has marked. Iterative units take what it leaves of `most` cycles."""
    shaped = finish(module, model)
    design = lower(module, model.fabric, None if most is None else 0)
    if not (counted := cycles(design, inputs, _EFFORT)):
        cause = "its replays depend on the data" if least_cycles(design, _EFFORT) else "the data decides them"
        message = f"this kernel's cycles take too long to count, since {cause}; give a factor instead"
        raise TepalError(message, design.place)
    if most and (smaller := with_iterative_units(design, most - counted.total)) is not design:
        longer = cycles(smaller, inputs, _EFFORT)
        design, counted = (smaller, longer) if longer and longer.total <= most else (design, counted)
    return Built(
        design, module, shaped, counted.total, counted.pipelines, inventory(design).area(model.fabric.family)
    )


def number_of(pipeline: Pipeline) -> int | None:
    numbers = (marks.number(loop, marks.NUMBER) for loop in pipeline.loops)
    return next((number for number in numbers if number is not None), None)
