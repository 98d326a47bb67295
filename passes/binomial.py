"""Enzyme's `binomial_progress` as plain arithmetic."""

from __future__ import annotations

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation, SSAValue

from ..ir import semantics
from ..ir.constants import constant_of
from ..ir.dialects import arith, enzyme, scf
from ..ir.types import bit_width, is_integer
from .rewriting.base import OpPass
from .rewriting.edits import replace
from .rewriting.emit import Emitter


class LowerBinomialProgress(OpPass):
    """How far Revolve (Griewank and Walther, 2000) advances with n steps left and s checkpoints.

    The search for the least t with C(s + t, t) >= n runs at twice the width, so no product overflows.
    """

    name = "lower-enzyme-binomial-progress"

    def rewrite(self, op: Operation) -> None:
        if isinstance(op, enzyme.BinomialProgressOp) and is_integer(op.result.type):
            replace(op, [_lower(op)])


def _lower(op: enzyme.BinomialProgressOp) -> SSAValue:
    emitter = Emitter.before(op)
    constants = [constant for operand in op.operands if (constant := constant_of(operand)) is not None]
    if len(constants) == 2 and (folded := semantics.fold(op, constants)):
        return emitter.constant(folded[0])
    if bit_width(op.result.type) == 1:  # its values, 0 and -1, are both at most 1
        return op.num_steps
    trivial = emitter.op(arith.OrIOp, *(emitter.compare("sle", operand, 1) for operand in op.operands))
    branch, then, otherwise = emitter.choose(trivial, op.result_types)
    then.finish([op.num_steps])
    otherwise.finish([_advance(otherwise, op.num_steps, op.budget)])
    return branch.results[0]


def _advance(emitter: Emitter, n: SSAValue, s: SSAValue) -> SSAValue:
    """For n and s above 1. Only beta = C(s + t, t) outgrows their type: t and the last beta are below n."""
    narrow, wide = n.type, IntegerType(2 * bit_width(n.type))

    def widen(within: Emitter, value: SSAValue) -> SSAValue:
        return within.resize(value, wide, is_signed=False)

    wide_n, zero = widen(emitter, n), emitter.number(0, narrow)
    search, test, body = emitter.repeat([zero, emitter.number(1, wide), zero])
    test.insert(scf.ConditionOp(test.compare("slt", test.arguments[1], wide_n), *test.arguments))
    t = body.op(arith.AddiOp, body.arguments[0], 1)
    before = body.resize(body.arguments[1], narrow, is_signed=False)
    product = body.op(arith.MuliOp, widen(body, before), widen(body, body.op(arith.AddiOp, s, t)))
    body.finish([t, body.op(arith.DivUIOp, product, widen(body, t)), before])
    for arguments in (test.arguments, body.arguments):
        for argument, name in zip(arguments, ("t", "beta", "before"), strict=True):
            argument.name_hint = name

    # beta * t / (s + t) is the beta before, and beta * s / (s + t) is their difference.
    _, beta, before = search.results
    rest = emitter.op(arith.SubiOp, wide_n, emitter.op(arith.SubiOp, beta, widen(emitter, before)))
    low = emitter.resize(emitter.op(arith.MaxSIOp, rest, 1), narrow, is_signed=False)
    high = emitter.op(arith.MinSIOp, before, emitter.op(arith.SubiOp, n, 1))
    middle = emitter.op(arith.ShRUIOp, emitter.op(arith.AddiOp, low, high), 1)
    most = emitter.op(arith.SubiOp, n, emitter.op(arith.SubiOp, s, 1))
    return emitter.op(arith.MaxSIOp, emitter.op(arith.MinSIOp, middle, most), 1)
