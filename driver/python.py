"""`@tepal.kernel`."""

from __future__ import annotations

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import update_wrapper
from types import FunctionType
from typing import Any

import numpy as np

from ..frontend.python.source import TypedSource
from ..ir.errors import TepalError
from .kernel import load


class PythonKernel(TypedSource):
    """A function that can become hardware. `function` is the plain one."""

    def __init__(self, function: FunctionType, scope: Mapping[str, object]) -> None:
        super().__init__(function, scope)
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """The reference run. It changes arrays in place, and gives results as NumPy values."""
        bound = inspect.signature(self.function).bind(*arguments, **keywords)
        bound.apply_defaults()
        given = {f"arg{at}": value for at, value in enumerate(bound.arguments.values())}
        kernel = load(self)
        inputs = kernel.inputs(given)
        execution = kernel.run(inputs)
        for warning in execution.warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
        outputs = execution.outputs
        changed = [key for key in given if key in outputs and _differ(outputs[key], inputs[key])]
        for key, name in zip(given, bound.arguments, strict=True):
            if key in changed and (fault := _cannot_take(given, key, outputs[key].dtype)):
                raise TepalError(f"the kernel changes '{name}', {fault}", kernel.function)
        for key in changed:
            given[key][...] = outputs[key]
        results = tuple(value[()] for key, value in outputs.items() if key not in given)
        return results if len(results) > 1 else next(iter(results), None)


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    return a.tolist() != b.tolist() if a.dtype == object else a.tobytes() != b.tobytes()


def _cannot_take(given: Mapping[str, Any], key: str, dtype: np.dtype[Any]) -> str | None:
    """Why the argument cannot be updated in place, if it cannot."""
    array = given[key]
    if not (isinstance(array, np.ndarray) and array.flags.writeable and np.can_cast(dtype, array.dtype)):
        return f"so that must be a writable NumPy array that can hold {dtype}"
    if any(np.shares_memory(array, other) for each, other in given.items() if each != key):
        return "which overlaps another argument; in hardware each is a memory of its own, so pass a copy"
    return None


def kernel(function: Callable[..., Any]) -> PythonKernel:
    """Marks a function whose parameters have types, such as `a: tepal.i32[32, 32]`, as a kernel."""
    if not isinstance(function, FunctionType):
        raise TepalError(f"@tepal.kernel takes a plain function, not {function!r}")
    return PythonKernel(function, sys._getframe(1).f_locals)
