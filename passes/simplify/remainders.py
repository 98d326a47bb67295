"""No remainder or quotient by a constant needs a divider."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from xdsl.dialects.builtin import IntegerType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind

from ...hardware.arithmetic.constant_division import ConstantDivision
from ...ir.constants import integer_of
from ...ir.dialects import affine, arith
from ...ir.spans import Span, common, signed_width
from ...ir.types import INDEX, INDEX_WIDTH, bit_width, is_integer
from ..analysis.effects import DIVISIONS
from ..analysis.linear import Division, Linear
from ..analysis.queries import Counted, ancestors, defined_in
from ..analysis.ranges import Ranges
from ..analysis.tracing import bounds_of, is_counter, linear, range_of
from ..normalise.affine_rules import applications, legalise, restate
from ..rewriting.base import FunctionPass
from ..rewriting.bundles import bundles, send
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter


@dataclass(frozen=True)
class ReduceRemainders(FunctionPass):
    """The second half of `lower-mod`: masks and shifts for a power of two, a multiplication for any other.

    The remainder of an induction variable becomes a counter that wraps. With `affine=false`, affine maps
    stay as they are.

        %r = arith.remui %x, %c8          ->    %r = arith.andi %x, %c7
    """

    name = "reduce-remainders"

    affine: bool = True

    def run(self, function: FuncOp) -> None:
        _Reducer().run(function, self.affine)


class _OpDivision(ConstantDivision[SSAValue]):
    """A span that goes past the type's signed range means that the dividend is unsigned."""

    def __init__(self, emitter: Emitter, dividend: SSAValue, span: Span, divisor: int) -> None:
        super().__init__(dividend, span, divisor)
        self.emitter, self.type = emitter, dividend.type

    def apply(self, function: Callable[..., Any], a: SSAValue | int, b: SSAValue | int) -> SSAValue:
        first = self.emitter.number(a, self.type) if isinstance(a, int) else a
        if function is operator.ne:
            return self.emitter.resize(self.emitter.compare("ne", first, b), self.type, is_signed=False)
        shift = arith.ShRSIOp if self.span.signed else arith.ShRUIOp
        return self.emitter.op(shift if function is operator.rshift else _OPERATORS[function], first, b)

    def sign(self) -> SSAValue:
        return self.apply(operator.rshift, self.dividend, bit_width(self.type) - 1)

    def if_below(self, bound: int, then: SSAValue | int, otherwise: SSAValue | int) -> SSAValue:
        below = self.emitter.compare("slt" if self.span.signed else "ult", self.dividend, bound)
        sides = (self.emitter.number(x, self.type) if isinstance(x, int) else x for x in (then, otherwise))
        return self.emitter.select(below, *sides)

    def scaled(self, value: SSAValue, span: Span, factor: int, shift: int) -> SSAValue:
        wide = IntegerType(max((max(-span.low, span.high) * factor).bit_length(), shift) + 1)
        product = self.emitter.op(
            arith.MuliOp, self.emitter.resize(value, wide, is_signed=span.signed), factor
        )
        scaled = self.emitter.op(arith.ShRSIOp if span.signed else arith.ShRUIOp, product, shift)
        return self.emitter.resize(scaled, self.type, is_signed=span.signed)

    def left_by(self, quotient: SSAValue, span: Span) -> SSAValue:
        """A mask shows how narrow it is."""
        rest = self.apply(operator.sub, self.dividend, self.emitter.op(arith.MuliOp, quotient, self.divisor))
        return rest if span.signed else self.apply(operator.and_, rest, (1 << span.width) - 1)


_OPERATORS: dict[object, type[Operation]] = {
    operator.add: arith.AddiOp,
    operator.sub: arith.SubiOp,
    operator.and_: arith.AndIOp,
    operator.xor: arith.XOrIOp,
}


class _Reducer:
    def __init__(self) -> None:
        self.counters: dict[tuple[Linear, int], SSAValue] = {}

    def run(self, function: FuncOp, in_maps: bool) -> None:
        legalise(function)
        # Users first: until it is rewritten, a division shows them its range.
        divisions = [op for op in function.walk() if op.name in DIVISIONS and is_integer(op.results[0].type)]
        ranges = cache(lambda: Ranges(function))
        for op in reversed(divisions):
            if divisor := integer_of(op.operands[1]):
                replace(op, [self._arithmetic(Emitter.before(op), op, divisor, ranges()[op.operands[0]])])
        for op in list(function.walk()) if in_maps else ():
            if _divides(op):
                restate(op, partial(self._without_divisions, Emitter.before(op)))
        legalise(function)

    def _arithmetic(self, emitter: Emitter, op: Operation, divisor: int, span: Span) -> SSAValue:
        dividend, name = op.operands[0], op.name.removeprefix("arith.")
        width, signed = bit_width(dividend.type), name.endswith("si")
        divisor = divisor if signed else divisor % (1 << width)
        span = common(span.wrap(width, signed), range_of(dividend).wrap(width, signed), width)
        natural = name.startswith("rem") and Span.bits(width - 1).holds(span)
        if natural and (counter := self._counter(op, linear(dividend), abs(divisor))):
            return emitter.resize(counter, dividend.type, is_signed=False)
        return _OpDivision(emitter, dividend, span, abs(divisor)).result(name[:-2], negative=divisor < 0)

    def _without_divisions(self, emitter: Emitter, form: Linear) -> Linear:
        total = Linear(form.offset)
        for atom, by in form.terms.items():
            total += Linear.of(self._division(emitter, atom) if isinstance(atom, Division) else atom) * by
        return total

    def _division(self, emitter: Emitter, atom: Division) -> SSAValue:
        if atom.remainder and (counter := self._counter(emitter.origin, atom.dividend, atom.divisor)):
            return emitter.resize(counter, INDEX, is_signed=False)
        division = self._dividing(emitter, atom.dividend, atom.divisor)
        return division.modulo() if atom.remainder else division.floor

    def _dividing(self, emitter: Emitter, dividend: Linear, divisor: int) -> _OpDivision:
        value = emitter.value(self._without_divisions(emitter, dividend))
        span = dividend.span()
        return _OpDivision(
            emitter, value, span if signed_width(*span) <= INDEX_WIDTH else range_of(value), divisor
        )

    def _counter(self, user: Operation, form: Linear, modulus: int) -> SSAValue | None:
        """`form mod modulus` as a value that a loop around `user` carries, if `form` moves evenly with it."""
        if modulus.bit_count() == 1 or any(isinstance(atom, Division) for atom in form.terms):
            return None
        values = list(form.values())
        loop = next((op for op in ancestors(user) if any(defined_in(value, op) for value in values)), None)
        if not isinstance(loop, Counted) or not is_counter(variable := loop.body.block.args[0]):
            return None
        bounds = bounds_of(variable)
        inside = [value for value in values if defined_in(value, loop)]
        if inside != [variable] or variable.type != INDEX or bounds.step.constant is None:
            return None
        form = form.varying + form.offset % modulus
        if (form, modulus) not in self.counters:
            self.counters[form, modulus] = self._carry(loop, form, modulus)
        return self.counters[form, modulus]

    def _carry(self, loop: Counted, form: Linear, modulus: int) -> SSAValue:
        outside, body = Emitter.before(loop), loop.body.block
        variable, kind = body.args[0], IntegerType(modulus.bit_length())
        bounds = bounds_of(variable)
        lowers = [self._without_divisions(outside, lower) for lower in bounds.lowers]
        lower = lowers[0] if len(lowers) == 1 else Linear.of(outside.extreme(affine.MaxOp, lowers))
        first = form.substitute(lambda value: lower if value is variable else Linear.of(value))
        if first.constant is None:
            start = outside.resize(self._dividing(outside, first, modulus).modulo(), kind, is_signed=False)
        else:
            start = outside.number(first.offset % modulus, kind)
        (bundle,) = bundles(loop)
        counter, _ = bundle.receive(kind)
        counter.name_hint = "remainder"
        end = Emitter.before(bundle.senders[1])
        step = form.terms[variable] * bounds.step.offset % modulus
        wraps = end.compare("uge", counter, modulus - step)
        following = end.select(
            wraps, end.op(arith.SubiOp, counter, modulus - step), end.op(arith.AddiOp, counter, step)
        )
        send(loop, [start])
        send(end.origin, [following])
        return counter


def _divides(op: Operation) -> bool:
    parts = (
        part for affine_map, _ in applications(op) for result in affine_map.results for part in result.dfs()
    )
    plain = AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul
    return any(isinstance(part, AffineBinaryOpExpr) and part.kind not in plain for part in parts)
