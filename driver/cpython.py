"""A Python kernel's plain function, run by CPython, as a standard that owes nothing to tepal's front end."""

from __future__ import annotations

import ctypes
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from ..frontend.python.kept import State
from ..frontend.python.module import Translation, translate
from ..frontend.python.source import Annotation, TypedSource
from ..frontend.python.stream_type import Stream, StreamType
from ..frontend.python.types import OddArray, Type
from ..ir.errors import TepalError
from ..ir.functions import top_function
from ..ir.printing import to_text
from ..ir.semantics.approximate import exact_arithmetic
from ..sim.answers import Answer, first_fault
from ..sim.data.arrays import position
from ..sim.reference import Execution, executions

if TYPE_CHECKING:
    from ..sim.comparison import Output

NAME = "cpython"
SECONDS = 5  # of processor time, after which the run is given up
MAX_ITERATIONS = 5_000_000  # that CPython could not do in that time, so that it need not try

_MARGIN = 64  # by which rounding must stay below a tolerance, for a difference to be a fault

# Where a store or a function of NumPy's refuses a number that a kernel takes, there is nothing to compare.
_REFUSALS = (OverflowError, TypeError, ValueError)

_thread = threading.local()


def is_running() -> bool:
    """Whether this is such a run, in which a kernel that another calls is a plain function too."""
    return hasattr(_thread, "is_running")


def _as(type: Annotation, value: Any) -> Any:
    if isinstance(type, Type):
        return type(value[()] if isinstance(value, np.ndarray) else value)
    if isinstance(type, StreamType):
        return value if isinstance(value, Stream) else Stream(type.element, value)
    return OddArray.of(value.words if isinstance(value, State) else value, type.element)


def call(source: TypedSource, arguments: Iterable[Any]) -> Any:
    """The plain function, with the types that its annotations give to its arguments and results."""
    values = [_as(*each) for each in zip(source.parameters.values(), arguments, strict=True)]
    count = source.code.co_argcount
    returned = source.function(
        *values[:count], **dict(zip([*source.parameters][count:], values[count:], strict=True))
    )
    several = returned if isinstance(returned, tuple) or len(source.results or ()) > 1 else (returned,)
    results = [each.copy() if isinstance(each, np.ndarray | State) else each for each in several]
    results = (
        [_as(*each) for each in zip(source.results, results, strict=True)] if source.results else results
    )
    return tuple(results) if several is returned else results[0]


def _in_time(work: Callable[[], Any]) -> Future[Any] | None:
    """The outcome of `work`, if it ends in time."""
    outcome: Future[Any] = Future()

    def run() -> None:
        _thread.is_running = True
        try:
            with np.errstate(all="ignore"):
                outcome.set_result(work())
        except BaseException as error:  # which is also how it is stopped
            outcome.set_exception(error)

    thread, deadline = threading.Thread(target=run, daemon=True), time.process_time() + SECONDS
    thread.start()
    try:
        while thread.is_alive() and time.process_time() < deadline:
            thread.join(0.05)
        return outcome if outcome.done() else None
    finally:
        if thread.is_alive():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            )
            thread.join(1)  # so that it changes no state from here on


def held_to_cpython(
    answer: Answer, translation: Translation, inputs: Mapping[str, np.ndarray], *, flushes: bool
) -> Answer:
    """With this standard too, or with the reason that it cannot be used.

    It is the reference run that must equal CPython's. The other standards hold the hardware to that.
    CPython keeps subnormals. If the design `flushes` them and that shows, it is a run that keeps them.
    """
    source, findings = translation.source, translation.findings
    if findings.odd_locals:
        return answer.without(NAME, f"NumPy has no arrays of {min(map(str, findings.odd_locals))}")
    if answer.reference.warnings:
        return answer.without(NAME, "the kernel reads what it never wrote")
    references = answer.references if findings.states else answer.references[:1]
    with warnings.catch_warnings(action="ignore"), source.imports(), ExitStack() as stack:
        for state in findings.states:
            stack.enter_context(state.from_the_start())
        is_long = sum(each.iterations for each in references) > MAX_ITERATIONS
        outcome = None if is_long else _in_time(lambda: [_run(translation, inputs) for _ in references])
    if outcome is None:
        return answer.without(NAME, f"it would take more than {SECONDS} s")

    # NumPy's sums have an order of their own, so what they reach must agree in half of its digits.
    share = max((float(np.finfo(type.dtype).eps) ** 0.5 for type in findings.reordered), default=0.0)
    shares = dict.fromkeys(answer.approximate, share) if share else {}

    def differs(runs: Iterable[Execution], outputs: Iterable[Output] = answer.outputs) -> str | None:
        pairs = zip(runs, outcome.result(), strict=True)
        return first_fault(
            _difference(outputs, a.outputs, b, shares, findings.leaves_unset) for a, b in pairs
        )

    if error := outcome.exception():
        files = {each.file for each in (source, *findings.called)}
        *_, frame = (None, *(x for x in traceback.extract_tb(error.__traceback__) if x.filename in files))
        where = f" at {frame.filename}:{frame.lineno}" if frame else ""
        fault = f"CPython raises {type(error).__name__}{where}: {error}"
    elif (fault := differs(references)) and (findings.library or flushes):
        # The last bits of NumPy's functions depend on the processor.
        with np.errstate(all="ignore"):
            runs = executions(
                translation.module, inputs, len(references), meanings=lambda _, op: findings.library.get(op)
            )
        references, fault = runs, differs(runs)
    if fault and _is_stale(translation):
        return answer.without(NAME, "the kernel's constants have changed since it was compiled")
    if fault and isinstance(error, _REFUSALS):
        return answer.without(NAME, fault)
    if (
        fault
        and shares
        and not error
        and not differs(references, _steady(answer, translation, inputs, shares))
    ):
        return answer.without(NAME, f"the order of NumPy's sums shows in the result: {fault}")
    claim = "CPython gives what the reference gives" + ", but for the rounding of its sums" * bool(shares)
    return answer.meeting(NAME, claim + ", with subnormals kept" * flushes, fault)


def _steady(
    answer: Answer, translation: Translation, inputs: Mapping[str, np.ndarray], shares: Mapping[str, float]
) -> list[Output]:
    """The outputs that no sum reaches, and the floats that hardly move when the sums are taken exactly."""
    try:
        exact = executions(translation.module, inputs, 1, meanings=exact_arithmetic)[0].outputs
    except TepalError:
        exact = {}
    ours, tight = answer.reference.outputs, {key: share / _MARGIN for key, share in shares.items()}

    def is_steady(output: Output) -> bool:
        is_float = bool(exact) and ours[output.field.key].dtype.kind == "f"
        return is_float and not _difference([output], ours, exact, tight, False)

    return [each for each in answer.outputs if each.field.key not in shares or is_steady(each)]


def _run(translation: Translation, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The arguments after a call of the plain function, and its results."""
    types = translation.source.parameters.values()
    values = {f"arg{at}": _as(type, inputs[f"arg{at}"].copy()) for at, type in enumerate(types)}
    returned = call(translation.source, values.values())
    several = returned if translation.gives_tuple else [returned]
    return values | {f"result{at}": each for at, each in enumerate(several)}


def _difference(
    outputs: Iterable[Output],
    ours: Mapping[str, np.ndarray],
    theirs: Mapping[str, Any],
    shares: Mapping[str, float],
    leaves_unset: bool,
) -> str | None:
    """By value, so that any NaN matches any NaN, and 0 matches -0.

    A float with one of the `shares` may be off by that share of the output's largest finite value.
    """
    for output in outputs:
        field, got = output.field, ours[output.field.key]
        want = np.asarray(theirs[field.key])
        if got.shape != want.shape:
            return f"{field} has the shape {got.shape} in tepal, but {want.shape} in CPython"
        a, b = (each if got.dtype == want.dtype else each.astype(object) for each in (got, want))
        differs = np.asarray((a != b) & ((a == a) | (b == b)))
        if field.key in shares and got.dtype.kind == "f":
            with np.errstate(all="ignore"):
                largest = np.abs(want[np.isfinite(want)]).max(initial=0)
                differs = differs & ~(np.abs(got - want) <= shares[field.key] * largest)
        if leaves_unset and field.key.startswith("result") and got.ndim:
            differs &= got != 0  # which is what tepal has where `numpy.empty` has anything
        if differs.any():
            at = int(differs.argmax())
            values = f"{got.flat[at]} in tepal, but {want.flat[at]} in CPython"
            count = f"{differs.sum()} of its {got.size} words differ"
            return f"{field}{position(at, got.shape)} is {values}; {count}"
    return None


def _is_stale(translation: Translation) -> bool:
    name = top_function(translation.module).sym_name.data
    try:
        return to_text(translate(translation.source, name).module) != to_text(translation.module)
    except TepalError:
        return True
