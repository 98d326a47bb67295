"""One kernel against CPython: in software, and perhaps as hardware."""

import copy
import random
import re
import runpy
import sys
import warnings

import numpy as np

import tepal
from tepal.frontend.mlir.checks import verify

from .generator import Generator, arguments

DRAWS = 12  # of inputs, of which CPython refuses many
INPUTS = 2  # that are compared

# What the manual says that a kernel may refuse, or stop at, though CPython goes on.
LIMITS = (
    "needs? more than|may have any of the types|the result does not fit|out of bounds for|takes ints of up to"
)
LIMITS += "|Python raises|there is no|has no sign|expected an integer"  # on a path that these inputs miss


def stop_growth(frame, *_):
    """A square in a loop would keep CPython busy for ever."""
    if any(isinstance(value, int) and value.bit_length() > 4096 for value in frame.f_locals.values()):
        raise OverflowError
    return stop_growth


def in_cpython(kernel, given):
    """The results and the arrays; None where CPython raises, or NumPy warns of a division by 0."""
    given = copy.deepcopy(given)
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            sys.settrace(stop_growth)
            results = kernel.function(*given)
        except (ArithmeticError, TypeError, ValueError, IndexError):
            return None
        finally:
            sys.settrace(None)
    return None if any("divide by zero" in str(each.message) for each in seen) else (results, given[:5])


def described(value):
    """With its type, and the sign of a zero."""
    return [*map(described, value)] if isinstance(value, tuple | list | np.ndarray) else repr(value)


def trial(seed, folder, *, hardware=False):
    """Gives "agreed", "raises" if CPython always does, or the limit that was met. Raises on a difference."""
    path, draw = folder / f"kernel_{seed}.py", random.Random(seed)
    path.write_text(Generator(seed).source())
    names, compared = runpy.run_path(str(path)), 0
    kernel, states = names["f"], [names["KEPT"], names["COUNT"]]
    for _ in range(DRAWS):
        given = arguments(kernel, draw)
        before = [state.words.copy() for state in states]
        if compared == INPUTS or (expected := in_cpython(kernel, given)) is None:
            continue
        expected = *expected, [state.words.ravel().copy() for state in states]
        for state, words in zip(states, before, strict=True):
            state.value = words
        ours = copy.deepcopy(given)
        try:
            got = kernel(*ours), ours[:5], [state.words.ravel() for state in states]
        except tepal.TepalError as error:
            limit = re.search(LIMITS, error.message)
            assert limit and error.place, f"{error}\n{given}"
            return limit[0]
        assert described(got) == described(expected), f"{path}: {given}\n{got}\n{expected}"
        if hardware and not compared:
            verify(tepal.load(kernel).module)
            result = tepal.compile(kernel).simulate(dict(zip(kernel.parameters, given, strict=True)))
            assert result.match and "cpython" in result.standards, f"{path}: {result} {result.mismatch}"
        compared += 1
    return "agreed" if compared else "raises"
