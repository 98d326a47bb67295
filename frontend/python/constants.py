"""What is known while compiling, worked out by Python itself."""

from __future__ import annotations

import ast
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ...ir.errors import TepalError
from .builder import Builder
from .source import Source, is_users, names_in, outer_names
from .types import Type
from .values import Value

# These give another answer each time, or act on the world, so they cannot be worked out once.
_WORLDLY_MODULES = """
_io datetime io logging numpy.random os posix random secrets socket subprocess sys threading time uuid
"""
_WORLDLY = (breakpoint, eval, exec, globals, id, input, locals, print, vars, np.empty, np.empty_like)


def fold(b: Builder, function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
    """What Python gives; its exceptions are errors at this line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except TepalError as error:
        raise TepalError(error.message, error.place or b.place) from None
    except (Exception, SystemExit) as error:
        raise b.error(f"Python raises {type(error).__name__} here: {error}") from None


def as_function(node: ast.expr, names: Mapping[str, object]) -> Callable[[], Value]:
    """A function that gives the value of an expression, whose free names have these values."""
    nothing = ast.arguments([], [], None, [], [], None, [])
    function = ast.fix_missing_locations(ast.Expression(ast.copy_location(ast.Lambda(nothing, node), node)))
    return eval(compile(function, "<constant>", "eval", dont_inherit=True), dict(names))


def state_of(*roots: object) -> bytes | None:
    """A snapshot of all that a call on these could change; None if it can reach the world outside."""
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            _Snapshot(file).dump(roots)
    except (pickle.PicklingError, RecursionError):
        return None
    return file.getvalue()


class _Snapshot(pickle.Pickler):
    """Pickles a user's function as the objects that it names. Nothing is ever read back."""

    def reducer_override(self, obj: Any) -> Any:
        if obj is object:
            return NotImplemented
        if _is_worldly(obj):
            raise pickle.PicklingError
        if isinstance(obj, Type):
            return _holding()
        if isinstance(obj, Source):
            return _holding(obj.function)
        if isinstance(obj, FunctionType):
            return _holding(*_reached(obj)) if is_users(obj) else _holding()
        if isinstance(obj, type):
            own = {
                name: each for name, each in vars(obj).items() if not name.startswith("_") or callable(each)
            }
            return _holding(own, obj.__bases__) if is_users(obj) else _holding()
        if hasattr(obj, "__wrapped__"):
            return _holding(obj.__wrapped__)
        if isinstance(obj, np.ndarray):
            return _holding(obj.shape, obj.tolist() if obj.dtype.hasobject else obj.tobytes())
        try:
            parts = obj.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except Exception:
            if isinstance(obj, Iterator):
                raise pickle.PicklingError from None
            return _holding()
        return _holding(
            *(list(each) if isinstance(each, Iterator) and at > 2 else each for at, each in enumerate(parts))
        )


def _holding(*state: object) -> tuple[object, ...]:
    return object, (), state


def _is_worldly(thing: object) -> bool:
    if isinstance(thing, ModuleType):
        home = thing.__name__
    else:
        home = thing.__module__ if isinstance(thing, type | FunctionType | BuiltinFunctionType) else None
    is_inside = any(f"{home}.".startswith(f"{module}.") for module in _WORLDLY_MODULES.split())
    return (is_inside and home in sys.modules) or any(thing is each for each in _WORLDLY)


def _reached(function: FunctionType) -> list[object]:
    """What a function names: its outer variables, and the attributes of the modules among them."""
    names, outer = names_in(function.__code__), outer_names(function)
    reached = [
        function.__defaults__,
        function.__kwdefaults__,
        *(outer[name] for name in names if name in outer),
    ]
    modules: set[ModuleType] = set()
    for each in reached:  # which grows
        if isinstance(each, ModuleType) and each not in modules:
            modules.add(each)
            reached += [getattr(each, name, None) for name in names]
    return reached
