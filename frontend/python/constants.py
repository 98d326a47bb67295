"""What is known while compiling, worked out by Python itself."""

from __future__ import annotations

import ast
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...ir.errors import TepalError
from .builder import Builder
from .kept import IS_FOLDING, State
from .source import imported_in, is_users, names_in, outer_names
from .types import Type
from .values import Value

MADE_HERE = "<constant>"  # in place of a file, for functions that are made of a kernel's expressions

# These give another answer each time, or act on the world, so they cannot be worked out once.
_WORLDLY_MODULES = """
_io datetime io logging numpy.random os posix random secrets socket subprocess sys threading time uuid
"""
_WORLDLY = (breakpoint, eval, exec, globals, input, locals, print, vars, np.empty, np.empty_like)


def fold(b: Builder, function: Callable[..., Value], /, *arguments: Value, **keywords: Value) -> Value:
    """What Python gives; its exceptions are errors at this line."""
    outer = IS_FOLDING.set(True)
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except TepalError as error:
        raise TepalError(error.message, error.place or b.place) from None
    except (Exception, SystemExit) as error:
        raise b.error(f"Python raises {type(error).__name__} here: {error}") from None
    finally:
        IS_FOLDING.reset(outer)


def as_function(node: ast.expr, names: Mapping[str, object]) -> Callable[[], Value]:
    """A function that gives the value of an expression, whose free names have these values."""
    nothing = ast.arguments([], [], None, [], [], None, [])
    function = ast.fix_missing_locations(ast.Expression(ast.copy_location(ast.Lambda(nothing, node), node)))
    return eval(compile(function, MADE_HERE, "eval", dont_inherit=True), dict(names))


def state_of(b: Builder, *roots: object) -> bytes | None:
    """A snapshot of all that a call on these could change; None if it can reach the world outside."""
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            _Snapshot(file, b.findings.reached).dump(roots)
    except (pickle.PicklingError, RecursionError):
        return None
    return file.getvalue()


def purely(b: Builder, what: str, compute: Callable[[], Value], *roots: object) -> Value:
    """What Python gives, if that changes nothing that `roots` reach."""
    if (before := state_of(b, *roots)) is None:
        raise WorldlyError(
            f"{what} may give another answer each time; work it out before the kernel", b.place
        )
    result = fold(b, compute)
    if state_of(b, *roots) != before:
        raise b.error(f"{what} changes what a kernel takes for a constant; do that outside the kernel")
    return result


def look_into(b: Builder, function: Callable[[Value, Value], Value], base: Value, key: Value) -> Value:
    """An attribute or an item, which a user's class may work out as it likes."""
    if not is_users(type(base)) or isinstance(base, Enum):
        return fold(b, function, base, key)
    try:
        return purely(b, "this", lambda: function(base, key), base)
    except WorldlyError:  # perhaps only through another method
        first, second = (fold(b, function, base, key) for _ in range(2))
        if first is second or isinstance(first, MethodType) or repr(first) == repr(second):
            return first
        raise


class WorldlyError(TepalError):
    """Python cannot be left to work something out once and for all."""


class _Snapshot(pickle.Pickler):
    """Pickles a user's function as the objects that it names. Nothing is ever read back."""

    def __init__(self, file: io.BytesIO, arrays: dict[int, np.ndarray]) -> None:
        super().__init__(file)
        self._arrays = arrays  # that it meets

    def reducer_override(self, obj: Any) -> Any:
        if obj is object:
            return NotImplemented
        if isinstance(obj, np.generic):
            return _holding(obj.item())
        if isinstance(obj, np.ndarray):
            self._arrays[id(obj)] = obj
            return _holding(obj.shape, obj.tolist() if obj.dtype.hasobject else obj.tobytes())
        if _is_worldly(obj) or isinstance(obj, State):
            raise pickle.PicklingError
        if isinstance(obj, FunctionType | type) and is_users(obj):
            own = {name: each for name, each in vars(obj).items() if not _is_reserved(name) or callable(each)}
            return _holding(own, obj.__bases__ if isinstance(obj, type) else _reached(obj))
        if isinstance(obj, FunctionType | type | Type):
            return _holding()
        if isinstance(obj, property):
            return _holding(obj.fget)
        if hasattr(obj, "__wrapped__"):
            return _holding(obj.__wrapped__)
        try:
            parts = obj.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except Exception:
            if isinstance(obj, Iterator):
                raise pickle.PicklingError from None
            return _holding()
        # From the fourth on, the parts are iterators over a container's items.
        return _holding(
            *parts[:3], *(list(each) if isinstance(each, Iterator) else each for each in parts[3:])
        )


def _is_reserved(name: str) -> bool:
    """For Python's own use, or an enum's."""
    return name.startswith("_") and name.endswith("_")


def _holding(*state: object) -> tuple[object, ...]:
    return object, (), state


def _is_worldly(thing: object) -> bool:
    if isinstance(thing, ModuleType):
        home = thing.__name__
    else:
        home = thing.__module__ if isinstance(thing, type | FunctionType | BuiltinFunctionType) else None
    if (
        isinstance(thing, FunctionType)
        and is_users(thing)
        and any(map(_is_worldly_module, imported_in(thing.__code__)))
    ):
        return True
    return (_is_worldly_module(home) and home in sys.modules) or any(thing is each for each in _WORLDLY)


def _is_worldly_module(name: str | None) -> bool:
    return any(f"{name}.".startswith(f"{module}.") for module in _WORLDLY_MODULES.split())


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
