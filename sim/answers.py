"""What a design must give for some inputs, and how long it may take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from statistics import fmean
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..backend.summary import Summary
from ..ir.errors import TepalError
from ..ir.functions import top_function
from ..ir.semantics.approximate import exact_arithmetic
from ..passes import pipeline
from .approximations import Accuracy, Rewrites, has_rewrites, with_plain_reductions
from .comparison import Observed, Output, mismatch
from .data.arrays import Words, arguments, from_bits, output_words, results, words_of
from .data.files import sizes_of
from .flows import approximate_outputs
from .reference import MAX_STEPS, Execution, Meanings, check_length, executions

SPARE_ITERATIONS = 2_000  # that the default cycle limit allows for
HANDOVER_CYCLES = 32  # between pipelines, and in the code that lies between them


@dataclass(frozen=True)
class Standard:
    """One of the checks of a simulation."""

    name: str
    claim: str  # what holds if it is met
    fault: Callable[
        [Sequence[Observed]], str | None
    ]  # what is wrong, given the hardware's outputs of each run


@dataclass(frozen=True)
class Answer:
    """Some runs of a kernel in software, on the same inputs."""

    inputs: Words
    references: Sequence[Execution]  # one for each run
    outputs: tuple[Output, ...]
    approximate: frozenset[str]  # the keys of the outputs that have no single right answer
    exact: Sequence[Words]  # the reference's outputs in each run
    wanted: Words  # what the hardware must give in the first
    standards: tuple[Standard, ...] = ()
    unused: Mapping[str, str] = field(default_factory=dict)  # why a standard could not be used, by its name

    @staticmethod
    def of(
        source: ModuleOp, top: str, optimised: ModuleOp, inputs: Mapping[str, np.ndarray], runs: int
    ) -> Answer:
        """The hardware was made of `optimised`, which the passes made of the function `top` of `source`."""
        function = top_function(source, top)
        check_length(source, function, MAX_STEPS)
        references = executions(source, inputs, runs, top=top)
        arrays, exact = references[0].outputs, _words(references, function)
        fields = [x for x in arguments(function) + results(function) if x.key in arrays]
        outputs = tuple(Output(x, (-1,) if x.stream else arrays[x.key].shape) for x in fields)
        passes = pipeline.front(top, sizes_of(inputs, function))
        source = with_plain_reductions(source, passes)
        approximate = approximate_outputs(source, top_function(source, top))
        answer = Answer(words_of(inputs, function), references, outputs, approximate, exact, exact[0])
        if len(approximate) < len(outputs) or not approximate:
            answer = answer._with_reference()
        return answer._with_approximations(source, top, passes, optimised) if approximate else answer

    @property
    def reference(self) -> Execution:
        return self.references[0]

    def meeting(self, name: str, claim: str, fault: str | None) -> Answer:
        """With one more standard, which was tried in software."""
        return replace(self, standards=(*self.standards, Standard(name, claim, lambda _: fault)))

    def without(self, name: str, reason: str) -> Answer:
        """With the reason that a standard could not be used."""
        return replace(self, unused={**self.unused, name: reason})

    def _with_reference(self) -> Answer:
        exact = [x for x in self.outputs if x.field.key not in self.approximate]
        subject = (
            f"{_names(exact)} match{'es' * (len(exact) == 1)}" if self.approximate else "the outputs match"
        )

        def fault(seen: Sequence[Observed]) -> str | None:
            pairs = zip(seen, self.exact, strict=True)
            return first_fault(mismatch(exact, *pair, "the reference") for pair in pairs)

        standard = Standard("reference", f"{subject} the reference bit for bit", fault)
        return replace(self, standards=(standard,))

    def _with_approximations(
        self, source: ModuleOp, top: str, passes: Sequence[ModulePass], optimised: ModuleOp
    ) -> Answer:
        accuracy = Accuracy()
        outputs = [x for x in self.outputs if x.field.key in self.approximate]
        shapes = dict.fromkeys(self.inputs, (-1,)) | {x.field.key: x.shape for x in self.outputs}

        def run(module: ModuleOp, meanings: Meanings, limit: int = MAX_STEPS) -> list[Words]:
            """The inputs keep their bits, whatever their types have become."""
            function = top_function(module, top)
            given = {
                x.key: from_bits(
                    self.inputs[x.key], x.type, shapes[x.key] if None in x.shape else cast(Any, x.shape)
                )
                for x in arguments(function)
            }
            found = executions(
                module, given, len(self.references), top=top, meanings=meanings, max_steps=limit
            )
            return _words(found, function)

        def differ(got: Sequence[Observed], subject: str, want: Sequence[Words], origin: str) -> str | None:
            return first_fault(
                mismatch(outputs, *pair, origin, subject) for pair in zip(got, want, strict=True)
            )

        built = run(optimised, accuracy.algorithms)
        standards = [
            Standard(
                "algorithms",
                f"a software run of the hardware's own algorithms gives {_names(outputs)} bit for bit",
                lambda seen: differ(seen, "the hardware", built, "the software run"),
            )
        ]
        # Without its rounding errors, a kernel may fault or never end. It cannot be checked in this way.
        limit = 16 * (max(each.iterations for each in self.references) + SPARE_ITERATIONS)
        try:
            forms = [run(source, exact_arithmetic, limit)]
        except TepalError:
            pass
        else:
            if has_rewrites(source):
                rewrites = Rewrites(source, passes, accuracy)
                forms += [run(rewrites.module, x) for x in (rewrites.as_source, rewrites.as_built)]
            forms.append(run(optimised, exact_arithmetic))
            pairs = zip(forms[::2], forms[1::2], strict=True)
            faults = (differ(new, "the optimised kernel", old, "the source") for old, new in pairs)
            fault = next((f"with reassociable ops taken exactly, {x}" for x in faults if x), None)
            claim = "with reassociable ops taken exactly, the optimised kernel gives what the source gives"
            standards.append(Standard("exact-arithmetic", claim, lambda _: fault))
        if accuracy.used:
            claim = "every function and power is within its documented accuracy"
            standards.append(Standard("accuracy", claim, lambda _: accuracy.fault))
        wanted = {**self.wanted, **{key: built[0][key] for key in self.approximate}}
        return replace(self, wanted=wanted, standards=(*self.standards, *standards))


def _words(runs: Sequence[Execution], function: FuncOp) -> list[Words]:
    """Runs that are one object are converted once."""
    distinct = {id(run): run for run in runs}
    words = {key: output_words(run.outputs, function) for key, run in distinct.items()}
    return [words[id(run)] for run in runs]


def _names(outputs: Sequence[Output]) -> str:
    return ", ".join(output.field.name for output in outputs)


def first_fault(faults: Iterable[str | None]) -> str | None:
    """Of a fault or None for each run."""
    return next((f"in run {at}, " * (at > 1) + x for at, x in enumerate(faults, 1) if x), None)


def cycle_estimates(summary: Summary, reference: Execution) -> tuple[int, int]:
    """About how long a run takes, and how long it could if every iteration had to drain every pipeline."""
    pipelines = [(loop.interval, loop) for loop in summary.loops if loop.interval]
    per_step = fmean([interval / loop.lanes for interval, loop in pipelines] or [1])
    expected = max(reference.steps, reference.iterations - reference.steps) * per_step
    iterations = reference.iterations + sum(prod(array.shape) for array in summary.arrays) + SPARE_ITERATIONS
    slowest = HANDOVER_CYCLES + sum(interval * loop.ways + (loop.depth or 0) for interval, loop in pipelines)
    return round(expected), iterations * slowest
