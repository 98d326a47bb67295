"""What a design must give for some inputs, and how long it may take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from statistics import fmean

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..backend.summary import Summary
from .algorithms import run_algorithms
from .arrays import arguments, results, to_bits, words_of
from .comparison import Output
from .reference import Execution

SPARE_ITERATIONS = 2_000  # that the default cycle limit allows for
HANDOVER_CYCLES = 32  # between pipelines, and in the code that lies between them

Words = Mapping[str, Sequence[int]]  # bit patterns, flat and row-major, keyed "arg0" or "result0"


@dataclass(frozen=True)
class Answer:
    """One run in software, as bit patterns."""

    inputs: Words
    reference: Execution
    outputs: tuple[Output, ...]
    exact: Words  # the reference's outputs
    approximated: Words | None  # with no single right answer, those of the hardware's own algorithms

    @staticmethod
    def of(
        source: FuncOp, inputs: Mapping[str, np.ndarray], reference: Execution, algorithms: ModuleOp | None
    ) -> Answer:
        """`source` gave `reference` for `inputs`."""
        words, arrays = words_of(inputs, source), reference.outputs
        fields = [field for field in arguments(source) + results(source) if field.key in arrays]
        return Answer(
            words,
            reference,
            tuple(Output(field, arrays[field.key].shape) for field in fields),
            {field.key: to_bits(arrays[field.key], field.type) for field in fields},
            None if algorithms is None else run_algorithms(algorithms, words),
        )

    @property
    def wanted(self) -> Words:
        """What the hardware must match."""
        return self.exact if self.approximated is None else self.approximated


def cycle_estimates(summary: Summary, reference: Execution) -> tuple[int, int]:
    """About how long a run takes, and how long it could if every iteration had to drain every pipeline."""
    pipelines = [(loop.interval, loop) for loop in summary.loops if loop.interval]
    pace = fmean([interval / loop.lanes for interval, loop in pipelines] or [1])
    expected = max(reference.steps, reference.iterations - reference.steps) * pace
    iterations = reference.iterations + sum(prod(array.shape) for array in summary.arrays) + SPARE_ITERATIONS
    slowest = HANDOVER_CYCLES + sum(interval * loop.ways + (loop.depth or 0) for interval, loop in pipelines)
    return round(expected), iterations * slowest
