"""Index arithmetic by the values that it is seen to take, where the data has no say in them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.constants import integer_of
from ...ir.dialects import arith, math
from ...ir.semantics.columns import Column, are_powers
from ...ir.types import bit_width
from ..analysis.enumeration import Enumeration
from ..analysis.linear import Linear
from ..analysis.queries import Counted, ancestors, counters_of, terminator
from ..analysis.tracing import bounds_of, is_counter, range_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

_SPARE_BITS = 2  # a bound whose known range is no wider than this above its values stays as it is

# The op that takes the exponent in place of the power. A remainder becomes a mask instead.
_SHIFTS: dict[str, type[Operation]] = {
    "arith.muli": arith.ShLIOp,
    "arith.divui": arith.ShRUIOp,
    "arith.divsi": arith.ShRSIOp,
    "arith.floordivsi": arith.ShRSIOp,
}
_REMAINDERS = ("arith.remui", "arith.remsi")
_OF_NATURALS = ("arith.divsi", "arith.remsi")


class ShiftPowers(NormalFormPass):
    """A product, quotient or remainder by a value that is always a power of two needs no unit.

    %half = arith.shli %c1, %stage              %half = arith.shli %c1, %stage
    %at = arith.muli %k, %half          ->      %at = arith.shli %k, %stage

    A loop's bound that no affine form describes is masked to the bits it uses, so that its counter is narrow.
    """

    name = "shift-powers"

    def run(self, function: FuncOp) -> None:
        enumeration, ops = Enumeration(), list(function.walk())
        costly = (op for op in ops if op.name in (*_SHIFTS, *_REMAINDERS))
        powers = {op: power for op in costly if (power := _power_in(op, enumeration))}
        bounds = (f for op in ops if isinstance(op, Counted) for f in bounds_of(counters_of(op)[0]).forms())
        masks = {value: _mask(value, enumeration) for form in bounds for value in form.values()}
        exponents = {op: power.exponent(op) for op, power in powers.items() if op.name in _SHIFTS}
        for value, mask in masks.items():
            if mask:
                _narrow(value, mask)
        for op, power in powers.items():
            emitter, other = Emitter.before(op), op.operands[1 - power.side]
            if op in exponents:
                replace(op, [emitter.op(_SHIFTS[op.name], other, exponents[op])])
            else:
                replace(op, [emitter.op(arith.AndIOp, other, emitter.op(arith.SubiOp, op.operands[1], 1))])


@dataclass(frozen=True)
class _Power:
    """An operand that is always a power of two."""

    side: int
    mask: int  # the bits that it ever has
    form: Linear | None  # its exponent, if that is in step with a counter

    def exponent(self, op: Operation) -> SSAValue:
        power = op.operands[self.side]
        emitter = _where_defined(power)
        if self.form is not None:
            emitter = Emitter.before(op)
            return emitter.resize(emitter.value(self.form), power.type, is_signed=True)
        # The bit above the mask keeps the count small, and the hardware for it.
        bits = emitter.op(
            arith.OrIOp, emitter.op(arith.AndIOp, power, self.mask), 1 << self.mask.bit_length() - 1
        )
        count = emitter.op(math.CountTrailingZerosOp, bits)
        return emitter.op(arith.AndIOp, count, (1 << (self.mask.bit_length() - 1).bit_length()) - 1)


def _power_in(op: Operation, enumeration: Enumeration) -> _Power | None:
    seen = partial(enumeration.seen, at=op)
    if integer_of(op.operands[1]) is not None:
        return None
    for side in (1, 0) if isinstance(op, arith.MuliOp) and integer_of(op.operands[0]) is None else (1,):
        powers = seen(op.operands[side])
        if powers is None or not are_powers(powers):
            continue
        signed = op.name in _OF_NATURALS and range_of(op.operands[0]).low < 0
        if signed and ((dividends := seen(op.operands[0])) is None or (dividends < 0).any()):
            return None
        exponents = np.frexp(powers)[1].astype(np.int64) - 1
        counters = (counter for parent in ancestors(op) for counter in counters_of(parent))
        fits = (_fitted(exponents, counter, seen(counter)) for counter in counters)
        return _Power(side, int(np.bitwise_or.reduce(powers)), next(filter(None, fits), None))
    return None


def _fitted(wanted: Column, counter: SSAValue, counts: Column | None) -> Linear | None:
    """The affine function of the counter that gives the `wanted` values, if there is one."""
    if counts is None or len(counts) != len(wanted):
        return None
    low, high = int(counts.argmin()), int(counts.argmax())
    slope = int(wanted[high] - wanted[low]) // max(int(counts[high] - counts[low]), 1)
    offset = int(wanted[low]) - slope * int(counts[low])
    return Linear.of(counter) * slope + offset if (counts * slope + offset == wanted).all() else None


def _mask(value: SSAValue, enumeration: Enumeration) -> int:
    """The low bits that hold it; 0 if they are not known, or known already."""
    at = value.owner if isinstance(value.owner, Operation) else terminator(value.owner)
    if is_counter(value) or (values := enumeration.seen(value, at)) is None or values.min(initial=0) < 0:
        return 0
    bits = max(int(values.max(initial=0)).bit_length(), 1)
    return (1 << bits) - 1 if bits + _SPARE_BITS < min(range_of(value).width, bit_width(value.type)) else 0


def _narrow(value: SSAValue, mask: int) -> None:
    masked = _where_defined(value).op(arith.AndIOp, value, mask)
    value.replace_uses_with_if(masked, lambda use: use.operation is not masked.owner)


def _where_defined(value: SSAValue) -> Emitter:
    if isinstance(value.owner, Operation):
        return Emitter.after(value.owner)
    return Emitter.at_start(value.owner, terminator(value.owner))
