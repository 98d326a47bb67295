"""The functions of Python, `math` and NumPy on single numbers."""

from __future__ import annotations

import ast
import math as python_math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from xdsl.ir import Operation

from ....ir.dialects import arith, math
from .. import advice
from ..builder import Builder
from ..constants import fold
from ..control.branches import choose
from ..types import BOOL, FLOAT, INT, Kind, Type, boolean, f16, strong
from ..values import Mixed, Number, Value, alternatives, is_constant
from . import floats, integers, mixed
from .conversions import cast, convert, fits, type_of
from .mixed import common_type
from .operators import binary, compare, condition_of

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
_TOTAL = (math.AbsFOp, *_OF_TWO.values())  # Python never raises in these


def _apply(b: Builder, kind: type[Operation], type: Type, *values: Value) -> Number:
    first, *rest = (cast(b, value, type).value for value in values)
    return b.number(type, b.op(kind, first, *rest))


def _in_python(b: Builder, kind: type[Operation], *values: Value) -> Number:
    """`math` works in Python's floats. If the result goes back to its arguments' type, that type will do."""
    operands = [cast(b, value, FLOAT) for value in values]
    result, types = _apply(b, kind, FLOAT, *operands), {type_of(b, value) for value in values}
    if kind not in _TOTAL:
        floats.require_finite(b, result, *operands)
    own = types.pop()
    is_narrow = own.kind is Kind.FLOAT and own.width < FLOAT.width and not types
    return replace(result, twin=_apply(b, kind, own, *values).value) if is_narrow else result


def _numpy_float(*types: Type) -> Type:
    """The first format that NumPy has a loop for. It tries each typed operand apart."""
    typed = [each for each in types if not each.weak or each.subclass]
    if not typed or any(each.kind > max(x.kind for x in typed) for each in types):
        typed = [strong(common_type(*types))]
    return common_type(*(common_type(each, f16) for each in typed))


def _in_numpy(b: Builder, kind: type[Operation], *values: Value) -> Number:
    return _apply(b, kind, _numpy_float(*(type_of(b, value) for value in values)), *values)


def _numpy_type(*types: Type) -> Type:
    return strong(common_type(*types))


def _to_int(b: Builder, kind: type[Operation], x: Value) -> Number:
    """`math` makes a float of any integer but Python's own."""
    type = type_of(b, x)
    if type.kind is not Kind.FLOAT and (type.weak or kind is math.RoundEvenOp or fits(b, x, FLOAT)):
        return cast(b, x, INT)
    return convert(b, _apply(b, kind, type if type.kind is Kind.FLOAT else FLOAT, x), INT)


def _to_whole(b: Builder, kind: type[Operation], x: Value) -> Number:
    type = _numpy_type(type_of(b, x))
    return _apply(b, kind, type, x) if type.kind is Kind.FLOAT else convert(b, x, type)


def _classify(b: Builder, predicate: str, result: Type, x: Value) -> Number:
    """By comparing the magnitude with infinity."""
    size = _apply(b, math.AbsFOp, common_type(type_of(b, x), FLOAT), x)
    return b.number(result, b.test(predicate, size.value, python_math.inf))


def _abs(b: Builder, x: Value) -> Number:
    own = type_of(b, x)
    type = (FLOAT if own.kind is Kind.FLOAT else INT) if own.weak else own
    return (
        _apply(b, math.AbsFOp, type, x)
        if type.kind is Kind.FLOAT
        else integers.magnitude(b, cast(b, x, type))
    )


def _numpy_abs(b: Builder, x: Value) -> Number:
    return _abs(b, convert(b, x, _numpy_type(type_of(b, x))))


def _extreme(on_integers: integers.Rule, beats: type[ast.cmpop]) -> Function:
    """`min` or `max`: the first argument stands unless a later one beats it."""

    def of_two(b: Builder, x: Value, y: Value) -> Value:
        scalars = [*alternatives(x), *alternatives(y)]
        types = {type_of(b, each) for each in scalars}
        is_integral = not is_constant((x, y)) and all(type.kind is not Kind.FLOAT for type in types)
        if is_integral and len(types) == 1 and not any(type.subclass for type in types):
            return on_integers(b, cast(b, x, *types), cast(b, y, *types))
        beaten = condition_of(b, compare(b, beats, y, x))
        if isinstance(beaten, Number) and len(possible := set(b.bounds(beaten))) == 1:
            beaten = bool(*possible)
        chosen = choose(b, beaten, lambda: y, lambda: x)
        if not (is_integral and isinstance(chosen, Mixed)):
            return chosen
        main = type_of(b, chosen.main)
        if main.subclass or not all(fits(b, each, main) for each in scalars):
            return chosen
        return mixed.with_main(b, chosen, on_integers(b, mixed.cast(b, x, main), mixed.cast(b, y, main)))

    def of_any(b: Builder, first: Value, /, *rest: Value) -> Value:
        if not (rest or (isinstance(first, tuple | list) and first)):
            raise b.error(
                "this takes several numbers, or a tuple of them; for an array, write .min() or .max()"
            )
        return reduce(partial(of_two, b), (first, *rest) if rest else first)

    return of_any


def _numpy_extreme(
    b: Builder, on_integers: integers.Rule, on_floats: type[Operation], x: Value, y: Value
) -> Number:
    type = _numpy_type(type_of(b, x), type_of(b, y))
    rule = floats.applying(on_floats) if type.kind is Kind.FLOAT else on_integers
    return rule(b, convert(b, x, type), convert(b, y, type))


_CLASSES = {"isnan": "uno", "isinf": "oeq", "isfinite": "olt"}

# Each takes the builder and scalars, and the function beside it gives the type that it works in.
_Rule = tuple[Callable[..., Value], mixed.Working]


def _with(rule: Callable[..., Value], *given: object) -> Callable[..., Value]:
    return lambda b, *values: rule(b, *given, *values)


def _in_floats(kinds: dict[str, type[Operation]]) -> dict[Callable[..., Value], _Rule]:
    homes = (python_math, _in_python, lambda *_: FLOAT), (np, _in_numpy, _numpy_float)
    return {
        getattr(module, name): (_with(apply, kind), working)
        for module, apply, working in homes
        for name, kind in kinds.items()
        if hasattr(module, name)
    }


_UNARY: dict[Callable[..., Value], _Rule] = {
    abs: (_abs, common_type),
    round: (_with(_to_int, math.RoundEvenOp), common_type),
    np.abs: (_numpy_abs, _numpy_type),
    np.rint: (_with(_in_numpy, math.RoundEvenOp), _numpy_float),
    **_in_floats(_OF_ONE),
    **{getattr(python_math, name): (_with(_to_int, kind), common_type) for name, kind in _ROUNDINGS.items()},
    **{getattr(np, name): (_with(_to_whole, kind), _numpy_type) for name, kind in _ROUNDINGS.items()},
    **{
        getattr(module, name): (_with(_classify, predicate, result), lambda _: FLOAT)
        for module, result in ((python_math, BOOL), (np, boolean))
        for name, predicate in _CLASSES.items()
    },
}
_BINARY: dict[Callable[..., Value], _Rule] = {
    python_math.pow: (_with(_in_python, math.PowFOp), lambda *_: FLOAT),
    python_math.fmod: (_with(_in_python, arith.RemfOp), lambda *_: FLOAT),
    np.minimum: (_with(_numpy_extreme, integers.minimum, arith.MinimumfOp), _numpy_type),
    np.maximum: (_with(_numpy_extreme, integers.maximum, arith.MaximumfOp), _numpy_type),
    **_in_floats(_OF_TWO),
}


def _call(b: Builder, python: Callable[..., Value], *operands: Value) -> Value:
    rule, working = _UNARY.get(python) or _BINARY[python]

    def on_scalars(*scalars: Value) -> Value:
        if is_constant(scalars):
            return fold(b, python, *scalars)
        result = rule(b, *scalars)
        advice.on_function(b, python.__name__, isinstance(python, np.ufunc), scalars[0], result)
        return b.computed_by(python, result)

    return mixed.distribute(b, on_scalars, operands, working, rounds_once=python is abs)


def _of_one(python: Callable[..., Value]) -> Function:
    return lambda b, x, /: _call(b, python, x)


def _of_two(python: Callable[..., Value]) -> Function:
    return lambda b, x, y, /: _call(b, python, x, y)


FUNCTIONS: dict[object, Function] = {
    **{python: _of_one(python) for python in _UNARY},
    **{python: _of_two(python) for python in _BINARY},
    min: _extreme(integers.minimum, ast.Lt),
    max: _extreme(integers.maximum, ast.Gt),
    pow: lambda b, x, y, /: binary(b, ast.Pow, x, y),
    divmod: lambda b, x, y, /: (binary(b, ast.FloorDiv, x, y), binary(b, ast.Mod, x, y)),
}
