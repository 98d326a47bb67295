"""The ops that have no single right answer, and an arithmetic in which reassociation changes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any

from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation

from ..dialects import affine, arith, scf, vector
from ..types import is_float
from .scalars import ELEMENTARY, NAMESPACE, Scalar, fitted

_FUNCTIONS = {"complex.exp", *(f"math.{x}" for x in f"{ELEMENTARY} rsqrt cbrt atan2 powf fpowi".split())}

# Any sum of doubles fits these digits. A long product does not, but its error is too small to show.
_WIDE = Context(prec=1500, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_RING = {"arith.addf": _WIDE.add, "arith.subf": _WIDE.subtract, "arith.mulf": _WIDE.multiply}
_NEUTRAL = {"arith.addf": -0.0, "arith.subf": 0.0, "arith.mulf": 1.0, "arith.divf": 1.0}


def flags_of(op: Operation) -> frozenset[FastMathFlag]:
    flags = op.properties.get("fastmath")
    return frozenset(flags.data if isinstance(flags, arith.FastMathFlagsAttr) else ())


def reassociates(op: Operation) -> bool:
    """Whether `op` makes float sums or products that the passes may regroup."""
    if isinstance(op, affine.ParallelOp):
        return not _RING.keys().isdisjoint(f"arith.{kind}" for kind in op.kinds)
    if isinstance(op, arith.AddfOp | arith.MulfOp) and any(
        isinstance(use.operation, scf.ReduceReturnOp) for use in op.result.uses
    ):
        return True
    name = vector.combiner_name(op) if isinstance(op, vector.ReductionOp) else op.name
    return name in _RING and FastMathFlag.REASSOC in flags_of(op)


def is_approximate(op: Operation) -> bool:
    return op.name in _FUNCTIONS or reassociates(op)


class Unrounded(float):
    """A rounded result that keeps its exact value for the next op that may be reassociated."""

    __slots__ = ("exact",)
    exact: Decimal

    def __neg__(self) -> float:
        negated = Unrounded(-float(self))
        negated.exact = self.exact.copy_negate()
        return negated


def exact_arithmetic(scalar: Scalar, op: Operation) -> Callable[..., Any] | None:
    """The meaning of `scalar`, a step of `op`, such that every permitted regrouping gives the same result.

    A group of reassociable ops is exact, and is rounded once, for the ops that use it. None stands for the
    usual meaning.
    """
    if scalar.name in _RING and reassociates(op):
        return _exactly(_RING[scalar.name], eval(f"lambda x: {fitted('x', scalar.results[0])}", NAMESPACE))
    if not is_float(scalar.results[0]) or scalar.name in ("arith.select", "arith.negf"):
        return None
    usual = scalar.function()
    if scalar.name in _NEUTRAL:
        return _unless_neutral(usual, _NEUTRAL[scalar.name], scalar.name in ("arith.addf", "arith.mulf"))
    return lambda *operands: float(usual(*operands))


def _exactly(
    operation: Callable[[Decimal, Decimal], Decimal], rounded: Callable[[float], float]
) -> Callable[[float, float], float]:
    def apply(a: float, b: float) -> float:
        exact = operation(
            a.exact if type(a) is Unrounded else Decimal(a), b.exact if type(b) is Unrounded else Decimal(b)
        )
        double = float(exact)
        if double != double:
            return math.nan
        near = rounded(double)
        if near == double and exact == near:
            return near
        result = Unrounded(near)
        result.exact = exact
        return result

    return apply


def _unless_neutral(
    usual: Callable[[float, float], float], neutral: float, commutes: bool
) -> Callable[[float, float], float]:
    """The passes drop an op such as `x * 1.0`, so it must not round `x`."""

    def is_neutral(x: float) -> bool:
        return x == neutral and type(x) is float and math.copysign(1, x) == math.copysign(1, neutral)

    def apply(a: float, b: float) -> float:
        if type(a) is Unrounded and is_neutral(b):
            return a
        return b if commutes and type(b) is Unrounded and is_neutral(a) else usual(a, b)

    return apply
