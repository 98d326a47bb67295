"""The reference run: what a kernel means, found by translating its IR to Python and running that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...ir.errors import TepalError
from ...ir.functions import call_order, top_function
from ...ir.types import is_array
from ..data import arrays
from . import channels, control, memory, values, vectors
from .length import check_length
from .packets import from_queue, to_queue
from .program import Meanings, Transcript
from .runtime import Run, StepLimitError
from .storage import from_array, to_array

__all__ = [
    "MAX_STEPS",
    "Execution",
    "Meanings",
    "Reference",
    "StepLimitError",
    "check_length",
    "execute",
    "executions",
]

MAX_STEPS = 200_000_000  # about a minute of the tightest loop
_TRANSLATORS = {
    kind: translator
    for module in (channels, control, memory, values, vectors)
    for kind, translator in module.TRANSLATORS.items()
}


@dataclass(frozen=True)
class Execution:
    outputs: dict[str, np.ndarray]  # each array argument as "argN", each result as "resultN"
    steps: int  # executions of innermost loop bodies
    iterations: int  # of all loops together
    warnings: tuple[str, ...]  # each reads "file:line:column: warning: ..."


def execute(
    module: ModuleOp, inputs: Mapping[str, np.ndarray], *, top: str | None = None, max_steps: int = MAX_STEPS
) -> Execution:
    """Run the top function on `inputs`, which are keyed "arg0", "arg1" and so on, and stay unchanged.

    The run is given up after `max_steps` iterations, of all its loops together.
    """
    return executions(module, inputs, 1, top=top, max_steps=max_steps)[0]


def executions(
    module: ModuleOp,
    inputs: Mapping[str, np.ndarray],
    runs: int,
    *,
    top: str | None = None,
    meanings: Meanings | None = None,
    max_steps: int = MAX_STEPS,
) -> list[Execution]:
    """As `execute`, several times on the same inputs. A global keeps what the run before left in it."""
    reference = Reference(module, top, meanings, max_steps)
    return [reference(inputs) for _ in range(runs)] if reference.has_state else [reference(inputs)] * runs


class Reference:
    """A kernel that can be run again and again. A global keeps what the run before left in it."""

    def __init__(
        self,
        module: ModuleOp,
        top: str | None = None,
        meanings: Meanings | None = None,
        max_steps: int = MAX_STEPS,
    ) -> None:
        self._function = top_function(module, top)
        self._program = Transcript(module, Run(max_steps), _TRANSLATORS, values.translate_scalar, meanings)
        for callee in call_order(module, self._function):
            control.translate_function(self._program, callee)
        self.has_state = self._program.has_state

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Execution:
        return _call(self._program, self._function, inputs)


def _call(program: Transcript, function: FuncOp, inputs: Mapping[str, np.ndarray]) -> Execution:
    run, given = program.run, {}
    run.steps = run.iterations = 0
    for field in arrays.arguments(function):
        if field.key not in inputs:
            raise TepalError(f"there is no input for {field}", function)
        try:
            array = arrays.conform(np.asarray(inputs[field.key]), field)
            given[field] = to_queue(array, field) if field.stream else from_array(array, field.type)
        except ValueError as error:
            raise TepalError(f"the input {field} {error}", function) from None
    returned = program.call(function, list(given.values()))
    final = {field: value for field, value in given.items() if is_array(field.type) and field.stream != "in"}
    final |= zip(arrays.results(function), returned, strict=True)
    outputs = {
        x.key: from_queue(value, x, function) if x.stream else to_array(value, x.type)
        for x, value in final.items()
    }
    return Execution(outputs, run.steps, run.iterations, tuple(run.warnings.values()))
