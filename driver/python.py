"""`@tepal.kernel`."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable
from functools import update_wrapper
from itertools import islice
from types import FunctionType
from typing import Any

import numpy as np

from ..frontend.python.module import translate
from ..frontend.python.source import TypedSource
from ..frontend.python.stream_type import Stream
from ..frontend.python.types import Kind, Type
from ..ir.dialects import affine, memref
from ..ir.errors import TepalError
from ..ir.limits import MAX_MEMORY_WORDS
from ..sim.data.arrays import Field
from ..sim.data.arrays import arguments as fields
from . import cpython
from .kernel import Kernel
from .settings import Settings


class PythonKernel(TypedSource):
    """A function that can become hardware. `function` is the plain one."""

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        update_wrapper(self, function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """The reference run. It changes arrays in place, and returns what the plain function would."""
        bound = inspect.signature(self.function).bind(*arguments, **keywords)
        bound.apply_defaults()
        if cpython.is_running():
            return cpython.call(self, bound.arguments.values())
        translation = translate(self, self.function.__name__, is_call=True)
        kernel = Kernel.of(self.file, translation.module, Settings())
        given = {f"arg{at}": value for at, value in enumerate(bound.arguments.values())}
        sinks = {x.key: _sink(x, given[x.key], kernel) for x in fields(kernel.function) if x.stream == "out"}
        given |= {x.key: _packet(x, given[x.key], kernel) for x in fields(kernel.function) if x.stream}
        inputs = kernel.inputs(given)
        for (name, type), key, memory in zip(
            self.parameters.items(), given, kernel.function.args, strict=True
        ):
            others = [*(x for each, x in given.items() if each != key), *translation.findings.outer_objects]
            is_written = any(isinstance(x.operation, memref.StoreOp | affine.StoreOp) for x in memory.uses)
            element = type if isinstance(type, Type) else type.element
            if element.kind is Kind.INTEGER and not np.array_equal(inputs[key], given[key]):
                raise TepalError(
                    f"'{name}' is given a value that is out of bounds for {element}", kernel.function
                )
            if is_written and _overlaps(given[key], others):
                message = f"the kernel writes '{name}', which overlaps another argument or a table"
                raise TepalError(
                    f"{message}; in hardware each is a memory of its own, so pass a copy", kernel.function
                )
        execution = kernel.run(inputs)
        for warning in execution.warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
        outputs = {key: value for key, value in execution.outputs.items() if key not in sinks}
        changed = [key for key in given if key in outputs and _differ(outputs[key], inputs[key])]
        for key, name in zip(given, bound.arguments, strict=True):
            if key in changed and not _can_take(given[key], dtype := outputs[key].dtype):
                message = f"so that must be a writable NumPy array that can hold {dtype}"
                raise TepalError(f"the kernel changes '{name}', {message}", kernel.function)
        for key in changed:
            given[key][...] = outputs[key]
        for key, put in sinks.items():
            for item in execution.outputs[key]:
                put(item)
        values = [value for key, value in outputs.items() if key not in given]
        for state, words in zip(
            translation.findings.states, values[2 * len(translation.results) :], strict=True
        ):
            np.asarray(state.words)[...] = words
        told = zip(values, translation.results, values[len(translation.results) :], strict=False)
        results = tuple(types[which](value[()]) if types else value for value, types, which in told)
        return results if translation.gives_tuple else next(iter(results), None)


def _sink(field: Field, given: Any, kernel: Kernel) -> Callable[[Any], None]:
    """How to add an item to what was given for an output stream."""
    if not isinstance(given, Stream | list):
        raise TepalError(
            f"the kernel puts into '{field.name}', so that must be a list or a Stream", kernel.function
        )
    return given.put if isinstance(given, Stream) else given.append


def _packet(field: Field, given: Any, kernel: Kernel) -> np.ndarray:
    """A stream's items at the start of the run. An endless input is cut where it is too long to be taken."""
    if not isinstance(given, Iterable):
        raise TepalError(f"'{field.name}' is a stream, so it takes something that has items", kernel.function)
    items = islice(given, MAX_MEMORY_WORDS + 1) if field.stream == "in" else ()
    return np.array([np.asarray(item).item() for item in items], object)


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    return a.tolist() != b.tolist() if a.dtype == object else a.tobytes() != b.tobytes()


def _can_take(array: Any, dtype: np.dtype[Any]) -> bool:
    return isinstance(array, np.ndarray) and array.flags.writeable and np.can_cast(dtype, array.dtype)


def _overlaps(array: Any, others: Iterable[object]) -> bool:
    arrays = (each for each in others if isinstance(each, np.ndarray))
    return isinstance(array, np.ndarray) and any(np.shares_memory(array, each) for each in arrays)


def kernel(function: Callable[..., Any]) -> PythonKernel:
    """Marks a function whose parameters have types, such as `a: tepal.i32[32, 32]`, as a kernel."""
    if not isinstance(function, FunctionType):
        raise TepalError(f"@tepal.kernel takes a plain function, not {function!r}")
    return PythonKernel(function)
