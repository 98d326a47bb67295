"""Powers with constant exponents, and quotients of exponentials, as cheaper ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from ..ir.constants import constant_bits, constant_of, dense_bits, part_type
from ..ir.dialects import arith, complex, math, vector
from ..ir.semantics import complexes, from_bits
from ..ir.semantics.approximate import flags_of
from ..ir.semantics.complexes import by_squaring
from ..ir.types import FLOAT_FORMATS, element_type
from .normalise.complex_ops import RecipeSteps
from .rewriting.base import OpPass
from .rewriting.edits import replace
from .rewriting.emit import Emitter

Flags = frozenset[FastMathFlag]


@dataclass(frozen=True)
class MathAlgebraicSimplification(OpPass):
    """MLIR's pass of this name, but right at -0 and -inf, with fewer multipliers and no integer division.

    %y = math.fpowi %x, %c4           ->    %square = arith.mulf %x, %x
                                            %y = arith.mulf %square, %square
    """

    name = "math-algebraic-simplification"

    exponent_threshold: int = 8

    def rewrite(self, op: Operation) -> None:
        if isinstance(op, arith.DivfOp):
            _exponential_quotient(op)
        elif op.name in _POWERS and (exponent := _splat(op.operands[1])) is not None:
            power = _Power(op)
            if (value := _POWERS[op.name](power, exponent, self.exponent_threshold)) is not None:
                replace(op, [value])


def _splat(value: SSAValue) -> int | float | None:
    """A scalar constant, or the one that fills a vector."""
    while isinstance(value.owner, vector.BroadcastOp):
        value = value.owner.source
    if (constant := constant_of(value)) is None:
        return None
    patterns = (
        set(dense_bits(constant)) if isa(constant, DenseIntOrFPElementsAttr) else {constant_bits(constant)}
    )
    return from_bits(patterns.pop(), element_type(value.type)) if len(patterns) == 1 else None


class _Power:
    """Builds powers of the first operand of `op`, with its fast-math flags."""

    def __init__(self, op: Operation) -> None:
        self.emitter, self.base, self.flags = Emitter.before(op), op.operands[0], flags_of(op)

    def _op(self, kind: type[Operation], *operands: SSAValue) -> SSAValue:
        return self.emitter.op(kind, *operands, fastmath=arith.FastMathFlagsAttr(self.flags))

    def _number(self, number: float) -> SSAValue:
        return self.emitter.number(number, self.base.type)

    def real(self, exponent: float, threshold: int) -> SSAValue | None:
        if exponent in (1, 2, 3, -1):
            return self.whole(exponent, 3)
        if exponent == -0.5:
            return self._op(math.RsqrtOp, self._radicand())
        if exponent not in (0.5, 0.75):
            return None
        root = self._op(math.SqrtOp, self._radicand())
        return root if exponent == 0.5 else self._op(arith.MulfOp, root, self._op(math.SqrtOp, root))

    def _radicand(self) -> SSAValue:
        """The base, but positive at -0 and -inf, where a power and a root differ."""
        specials = {FastMathFlag.NO_SIGNED_ZEROS: 0.0, FastMathFlag.NO_INFS: -inf}
        tests = [
            self.emitter.compare("oeq", self.base, x)
            for flag, x in specials.items()
            if flag not in self.flags
        ]
        if not tests:
            return self.base
        return self.emitter.select(self.emitter.any_of(tests), self._op(math.AbsFOp, self.base), self.base)

    def whole(self, exponent: float, threshold: int) -> SSAValue | None:
        if exponent == 0:
            return self._number(1)
        if abs(exponent) > threshold:
            return None
        multiply, count = partial(self._op, arith.MulfOp), abs(int(exponent))
        if exponent > 0:
            return by_squaring(self.base, count, multiply)
        if count == 1 or FastMathFlag.APPROX_FUNC in self.flags:
            return self._op(arith.DivfOp, self._number(1), by_squaring(self.base, count, multiply))
        return self._reciprocal(count)

    def _reciprocal(self, count: int) -> SSAValue | None:
        """1 / x^n as s^n / (s x)^n, for a power of two s that moves x towards 1.

        The product is then a normal number whenever the result is finite and not 0, and scaling is exact.
        """
        form, multiply = FLOAT_FORMATS[element_type(self.base.type)], partial(self._op, arith.MulfOp)
        down = -(-form.fraction_bits // count)
        if down * count >= form.bias:
            return None
        large = self.emitter.compare("oge", self._op(math.AbsFOp, self.base), 1)
        scales = (2.0**-down, 2.0)
        base = self.emitter.select(large, *(multiply(self.base, self._number(scale)) for scale in scales))
        top = self.emitter.select(large, *(self._number(scale**count) for scale in scales))
        return self._op(arith.DivfOp, top, by_squaring(base, count, multiply))

    def integer(self, exponent: float, threshold: int) -> SSAValue | None:
        if exponent == 0:
            return self._number(1)
        if exponent > 0:
            multiply = partial(self.emitter.op, arith.MuliOp)
            return by_squaring(self.base, int(exponent), multiply) if exponent <= threshold else None
        # Only 1 and -1 have whole reciprocals.
        unit = self.emitter.op(arith.OrIOp, *(self.emitter.compare("eq", self.base, one) for one in (1, -1)))
        return self.emitter.select(unit, self.base if exponent % 2 else self._number(1), self._number(0))

    def complex(self, exponent: float, threshold: int) -> SSAValue | None:
        if abs(exponent) > max(threshold, 0):
            return None
        if exponent > 0:
            return by_squaring(self.base, int(exponent), partial(self._op, complex.MulOp))
        kind = part_type(self.base.type)
        if exponent >= -1:
            parts = [self.emitter.number(part, kind) for part in (1, 0)]
            one = self.emitter.op(complex.CreateOp, *parts, to=self.base.type)
            return self._op(complex.DivOp, one, self.base) if exponent else one
        real, imaginary = (self.emitter.op(part, self.base, to=kind) for part in (complex.ReOp, complex.ImOp))
        power = complexes.power(RecipeSteps(self.emitter, kind), (real, imaginary), int(exponent))
        return self.emitter.op(complex.CreateOp, *power, to=self.base.type)


_POWERS: dict[str, Callable[[_Power, float, int], SSAValue | None]] = {
    "math.powf": _Power.real,
    "math.fpowi": _Power.whole,
    "math.ipowi": _Power.integer,
    "complex.powi": _Power.complex,
}


def _exponential_quotient(division: arith.DivfOp) -> None:
    """exp(a) / exp(b) is exp(a - b), where that is allowed and saves an exponential."""
    top, bottom = division.lhs.owner, division.rhs.owner
    if not isinstance(top, math.ExpOp | math.Exp2Op) or not isinstance(bottom, type(top)):
        return
    if not flags_of(division) >= {FastMathFlag.ALLOW_RECIP, FastMathFlag.REASSOC}:
        return
    spare = [
        op for op in dict.fromkeys((top, bottom)) if all(use.operation is division for use in op.result.uses)
    ]
    if not spare:
        return

    def kept(flags: Flags) -> arith.FastMathFlagsAttr:
        return arith.FastMathFlagsAttr(flags - {FastMathFlag.NO_NANS, FastMathFlag.NO_INFS})

    emitter = Emitter.before(division)
    difference = emitter.op(arith.SubfOp, top.operand, bottom.operand, fastmath=kept(flags_of(division)))
    replace(division, [emitter.op(type(top), difference, fastmath=kept(flags_of(top) & flags_of(bottom)))])
    for op in spare:
        Rewriter.erase_op(op)
