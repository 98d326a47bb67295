"""The meanings that ops are given to check the functions and powers of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from xdsl.dialects.builtin import ModuleOp, f64
from xdsl.dialects.func import CallOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..hardware.arithmetic import software
from ..ir.dialects import arith, math, scf
from ..ir.errors import place_of
from ..ir.functions import clone
from ..ir.marks import flushes_subnormals
from ..ir.semantics import Scalar, from_bits, to_bits
from ..ir.semantics.approximate import exact_arithmetic, flags_of
from ..ir.types import FLOAT_FORMATS, element_type, is_float
from ..passes import pipeline
from ..passes.algebraic import MathAlgebraicSimplification
from ..passes.normalise.control.parallel import SequenceParallel
from .comparison import distance

ULP = 3  # from the reference's value: one for the hardware's error, and two for that of the C library

Meaning = Callable[..., Any]


class Accuracy:
    """Holds each function and power, on the operands that it meets, to its documented accuracy."""

    def __init__(self) -> None:
        self.used = False
        self.fault: str | None = None  # the first

    def hold(self, op: Operation, operands: Sequence[float], got: float, want: float, ulp: float) -> None:
        self.used, format = True, FLOAT_FORMATS[element_type(op.results[0].type)]
        if got != want and not self.fault:
            apart = distance(format.to_bits(got), format.to_bits(want), format)
            if apart is None or apart > ulp:
                call = f"{op.name} of {' and '.join(map(repr, operands))}, at {place_of(op)},"
                self.fault = f"{call} is {got!r} as it was built, but {want!r} in the reference"

    def algorithms(self, scalar: Scalar, op: Operation) -> Meaning | None:
        """What the hardware's unit computes."""
        if (unit := software(op)) is None:
            return None
        ideal = scalar.function()

        def apply(*operands: float) -> float:
            got = from_bits(unit(*map(to_bits, operands, scalar.operands)), scalar.results[0])
            self.hold(op, operands, got, ideal(*operands), ULP)
            return got

        return apply


class Rewrites:
    """A kernel just after its powers and its quotients of exponentials became ops that round otherwise.

    Each such value passes through a probe, which also takes the old operands. So `module` can be run both as
    the source and as what was built.
    """

    def __init__(self, source: ModuleOp, normalisation: Sequence[ModulePass], accuracy: Accuracy) -> None:
        self._accuracy = accuracy
        self.module, rewrite = _up_to(MathAlgebraicSimplification, source, normalisation)
        originals = [_Original(op) for op in list(self.module.walk()) if _may_be_rewritten(op)]
        pipeline.run(self.module, [rewrite])
        self._probes: dict[Operation, _Original] = {original.probe: original for original in originals}

    def as_source(self, scalar: Scalar, op: Operation) -> Meaning | None:
        return self._probes[op].value if op in self._probes else exact_arithmetic(scalar, op)

    def as_built(self, scalar: Scalar, op: Operation) -> Meaning | None:
        if op in self._probes:
            return partial(self._probes[op].checked, self._accuracy)
        return exact_arithmetic(scalar, op)


def with_plain_reductions(source: ModuleOp, normalisation: Sequence[ModulePass]) -> ModuleOp:
    """The source; but inlined if a call or a region hides which op a parallel reduction may regroup."""
    totals = [op.operands[0] for op in source.walk() if isinstance(op, scf.ReduceReturnOp)]
    combiners = [x.owner for x in totals if isinstance(x.owner, Operation) and is_float(element_type(x.type))]
    if any(op.regions or isinstance(op, CallOp) for op in combiners):
        return _up_to(SequenceParallel, source, normalisation)[0]
    return source


def _up_to(
    kind: type[ModulePass], source: ModuleOp, passes: Sequence[ModulePass]
) -> tuple[ModuleOp, ModulePass]:
    """A copy of `source` as the first pass of this kind finds it, and that pass."""
    module = clone(source)
    before = list(takewhile(lambda each: not isinstance(each, kind), passes))
    pipeline.run(module, before)
    return module, passes[len(before)]


def has_rewrites(source: ModuleOp) -> bool:
    """Whether `Rewrites` may find any. A quotient's exponentials may lie in another function."""
    ops = list(source.walk())
    divides = any(isinstance(op, arith.DivfOp) and flags_of(op) for op in ops)
    return any(_is_power(op) or (divides and isinstance(op, math.ExpOp | math.Exp2Op)) for op in ops)


def _is_power(op: Operation) -> bool:
    return op.name in ("math.powf", "math.fpowi")


def _may_be_rewritten(op: Operation) -> bool:
    if not isinstance(op, arith.DivfOp):
        return _is_power(op)
    top, bottom = op.lhs.owner, op.rhs.owner
    return isinstance(top, math.ExpOp | math.Exp2Op) and type(bottom) is type(top)


class _Original:
    """A power of `a` to `b`, or a quotient of their exponentials. Making one puts its probe in."""

    def __init__(self, op: Operation) -> None:
        result, operands = op.results[0], list(op.operands)
        type = element_type(result.type)
        self._op, self._format, self._fast = op, FLOAT_FORMATS[type], bool(flags_of(op))
        self._flushes = flushes_subnormals(op)
        self._function = Scalar(op.name, tuple(map(element_type, op.operand_types)), (type,)).function()
        self._exponentials: list[Meaning] = []
        if exponentials := [
            x.owner for x in operands if isinstance(x.owner, Operation) and not _is_power(op)
        ]:
            self._exponentials = [Scalar.uniform(exponentials[0].name, x, 1).function() for x in (type, f64)]
            operands = [each.operands[0] for each in exponentials]
        # Any scalar op of three operands serves, as it is only run with a meaning of its own.
        self.probe = math.FmaOp.create(operands=[result, *operands], result_types=[result.type])
        result.replace_uses_with_if(self.probe.results[0], lambda use: use.operation is not self.probe)
        Rewriter.insert_op(self.probe, InsertPoint.after(op))

    def value(self, built: float, a: float, b: float) -> float:
        operands = map(self._exponentials[0], (a, b)) if self._exponentials else (a, b)
        return self._function(*operands)

    def checked(self, accuracy: Accuracy, built: float, a: float, b: float) -> float:
        """A power may lose an ulp for each factor. An exponential magnifies the error of its argument."""
        if self._op.parent is None:  # it was rewritten
            if self._exponentials:
                want, ulp = self._format.round(self._exponentials[1](a - b)), ULP + 2 * (abs(a) + abs(b))
            else:
                want, ulp = self._function(a, b), ULP + abs(b)
            # With fast-math flags, an intermediate value may leave the normal range; or it may be flushed.
            is_normal = 2.0 ** (4 - self._format.bias) < abs(want) < 2.0 ** (self._format.bias - 4)
            is_normal &= not self._flushes or self._format.flushed(a) == a
            if is_normal or not (self._fast or self._flushes):
                accuracy.hold(self._op, (a, b), built, want, ulp)
        return built
