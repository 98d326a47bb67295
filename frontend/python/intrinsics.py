"""The functions of Python, `math` and NumPy that kernels can call."""

from __future__ import annotations

import ast
import math as python_math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from xdsl.ir import Operation

from ...ir import arith, math
from . import arrays, floats, integers, iteration
from .builder import Builder
from .conversions import cast, convert, type_of
from .operators import binary, compare
from .types import BOOL, FLOAT, INT, Kind, Type, boolean, f16, f64, join, named_by, promote, strong
from .values import Array, Number, Value, describe

Function = Callable[..., Value]  # takes the builder, then the arguments of the call

_OPS = {kind.name.removeprefix("math."): kind for kind in math.DIALECT.operations}
_SAME_NAME = """
sqrt cbrt exp exp2 expm1 log log2 log10 log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
"""
_OF_ONE: dict[str, type[Operation]] = {name: _OPS[name] for name in _SAME_NAME.split()} | {
    "fabs": math.AbsFOp
}
_OF_TWO: dict[str, type[Operation]] = {"atan2": math.Atan2Op, "copysign": math.CopySignOp}
_ROUNDINGS: dict[str, type[Operation]] = {"floor": math.FloorOp, "ceil": math.CeilOp, "trunc": math.TruncOp}


def _apply(b: Builder, kind: type[Operation], type: Type, *values: Value) -> Number:
    first, *rest = (cast(b, value, type).value for value in values)
    return b.number(type, b.op(kind, first, *rest))


def _in_python(b: Builder, kind: type[Operation], *values: Value) -> Number:
    """`math` works in Python's floats. If the result goes back to its arguments' type, that type will do."""
    result, types = _apply(b, kind, FLOAT, *values), {type_of(b, value) for value in values}
    own = types.pop()
    return (
        replace(result, twin=_apply(b, kind, own, *values))
        if own.kind is Kind.FLOAT and not types
        else result
    )


def _in_numpy(b: Builder, kind: type[Operation], *values: Value) -> Number:
    common = strong(reduce(promote, (type_of(b, value) for value in values)))
    return _apply(b, kind, promote(common, f16), *values)


def _of_one(apply: Callable[..., Value], kind: type[Operation]) -> Function:
    return lambda b, x, /: apply(b, kind, x)


def _of_two(apply: Callable[..., Value], kind: type[Operation]) -> Function:
    return lambda b, x, y, /: apply(b, kind, x, y)


def _to_int(b: Builder, kind: type[Operation], x: Value) -> Number:
    type = type_of(b, x)
    return convert(b, _apply(b, kind, type, x) if type.kind is Kind.FLOAT else x, INT)


def _to_whole(b: Builder, kind: type[Operation], x: Value) -> Number:
    type = strong(type_of(b, x))
    return _apply(b, kind, type, x) if type.kind is Kind.FLOAT else cast(b, x, type)


def _classify(predicate: str, result: Type) -> Function:
    """By comparing the magnitude with infinity."""

    def classify(b: Builder, x: Value, /) -> Number:
        size = _apply(b, math.AbsFOp, promote(type_of(b, x), FLOAT), x)
        return b.number(result, b.test(predicate, size.value, python_math.inf))

    return classify


def _abs(b: Builder, x: Number, /) -> Number:
    type = INT if type_of(b, x) == BOOL else x.type
    return (
        _apply(b, math.AbsFOp, type, x)
        if type.kind is Kind.FLOAT
        else integers.magnitude(b, cast(b, x, type))
    )


def _extreme(on_integers: integers.Rule, beats: type[ast.cmpop]) -> Function:
    """`min` or `max`: the first argument stands unless a later one beats it."""

    def of_two(b: Builder, x: Value, y: Value) -> Number:
        if (type := join(type_of(b, x), type_of(b, y))) is None:
            raise b.error(
                f"the result would be now {type_of(b, x)} and now {type_of(b, y)}; cast one of them"
            )
        x, y = convert(b, x, type), convert(b, y, type)
        if type.kind is not Kind.FLOAT:
            return on_integers(b, x, y)
        return b.number(type, b.select(compare(b, beats, y, x).value, y.value, x.value))

    return lambda b, x, y, /, *rest: reduce(partial(of_two, b), rest, of_two(b, x, y))


def _numpy_extreme(on_integers: integers.Rule, on_floats: type[Operation]) -> Function:
    def extreme(b: Builder, x: Value, y: Value, /) -> Number:
        type = strong(promote(type_of(b, x), type_of(b, y)))
        rule = floats.applying(on_floats) if type.kind is Kind.FLOAT else on_integers
        return rule(b, convert(b, x, type), convert(b, y, type))

    return extreme


def _length(b: Builder, items: Value, /) -> Value:
    if isinstance(items, tuple | list):
        return len(items)
    if not (isinstance(items, Array) and items.shape):
        raise b.error(f"{describe(items)} has no length")
    return items.shape[0]


def _new_array(b: Builder, shape: Value, dtype: Value, fill: Value) -> Array:
    if (element := named_by(dtype)) is None:
        raise b.error(f"expected a type such as tepal.i32 or numpy.int32, got {describe(dtype)}")
    array = arrays.allocate(b, strong(element), shape if isinstance(shape, tuple | list) else [shape])
    if fill is not None:
        with arrays.each_element(b, array.shape) as indices:
            arrays.write(b, arrays.select(b, array, indices), fill)
    return array


def _filled(fill: int | None) -> Function:
    return lambda b, shape, dtype=f64: _new_array(b, shape, dtype, fill)


def _filled_like(fill: int | None) -> Function:
    def like(b: Builder, model: Value, dtype: Value = None) -> Array:
        array = arrays.as_array(b, model)
        return _new_array(b, array.shape, array.element if dtype is None else dtype, fill)

    return like


def _full(b: Builder, shape: Value, fill_value: Value, dtype: Value = None) -> Array:
    return _new_array(b, shape, type_of(b, fill_value) if dtype is None else dtype, fill_value)


_CLASSES = {"isnan": "uno", "isinf": "oeq", "isfinite": "olt"}
_FILLS = {"empty": None, "zeros": 0, "ones": 1}

# Python itself works these out when every argument is a constant.
SCALAR_FUNCTIONS: dict[object, Function] = {
    abs: _abs,
    min: _extreme(integers.minimum, ast.Lt),
    max: _extreme(integers.maximum, ast.Gt),
    len: _length,
    round: _of_one(_to_int, math.RoundEvenOp),
    pow: lambda b, x, y, /: binary(b, ast.Pow, x, y),
    divmod: lambda b, x, y, /: (binary(b, ast.FloorDiv, x, y), binary(b, ast.Mod, x, y)),
    python_math.pow: _of_two(_in_python, math.PowFOp),
    python_math.fmod: _of_two(_in_python, arith.RemfOp),
    np.abs: lambda b, x, /: _abs(b, cast(b, x, strong(type_of(b, x)))),
    np.rint: _of_one(_in_numpy, math.RoundEvenOp),
    np.minimum: _numpy_extreme(integers.minimum, arith.MinimumfOp),
    np.maximum: _numpy_extreme(integers.maximum, arith.MaximumfOp),
    **{
        getattr(module, name): rule(apply, kind)
        for module, in_floats, rounding in ((python_math, _in_python, _to_int), (np, _in_numpy, _to_whole))
        for kinds, rule, apply in (
            (_OF_ONE, _of_one, in_floats),
            (_OF_TWO, _of_two, in_floats),
            (_ROUNDINGS, _of_one, rounding),
        )
        for name, kind in kinds.items()
        if hasattr(module, name)
    },
    **{getattr(python_math, name): _classify(predicate, BOOL) for name, predicate in _CLASSES.items()},
    **{getattr(np, name): _classify(predicate, boolean) for name, predicate in _CLASSES.items()},
}

FUNCTIONS: dict[object, Function] = {
    **SCALAR_FUNCTIONS,
    range: iteration.of_range,
    iteration.parallel: iteration.of_parallel,
    reversed: iteration.of_reversed,
    enumerate: iteration.of_enumerate,
    zip: iteration.of_zip,
    np.full: _full,
    **{getattr(np, name): _filled(fill) for name, fill in _FILLS.items()},
    **{getattr(np, f"{name}_like"): _filled_like(fill) for name, fill in _FILLS.items()},
}
