"""How many low bits of each integer of a function matter, and the span that its hardware then needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import affine, arith, memref, scf
from ...ir.spans import Span
from ...ir.types import bit_width, is_integer
from ..rewriting.bundles import bundles
from .effects import DIVISIONS
from .ranges import Ranges, type_span

_CASTS = ("arith.trunci", "arith.extsi", "arith.extui", "arith.index_cast", "arith.index_castui")
# The low bits of these ops' results follow from as many of their operands'.
_MODULAR = {f"arith.{name}" for name in ("addi", "subi", "muli", "andi", "ori", "xori", "select")} | {*_CASTS}
_SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")
# Index arithmetic is built again from the values that it is traced back to through these, so they stay whole.
_TRACED = frozenset(
    ("arith.addi", "arith.subi", "arith.muli", "arith.shli", "arith.shrsi", "arith.minsi", "arith.maxsi")
) | {*_CASTS, *DIVISIONS}
_INDEX = 1 << 30  # the demand of index arithmetic: more bits than any type has
_GROWTHS = 8  # of a carried value's demand, before it gets all its bits


class Widths:
    """Of one function, which must not change afterwards."""

    def __init__(self, function: Operation) -> None:
        self._ranges = Ranges(function)
        self._used: dict[SSAValue, int] = {}
        self._partners: dict[SSAValue, tuple[tuple[SSAValue, ...], tuple[SSAValue, ...]]] = {}
        self._growths: Counter[SSAValue] = Counter()
        ops = list(function.walk())
        passed: dict[
            Operation, int
        ] = {}  # how many of an op's last operands go to a loop's or branch's values
        for bundle in (bundle for op in ops for bundle in bundles(op)):
            passed |= dict.fromkeys(bundle.senders, len(bundle))
            for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
                self._partners |= dict.fromkeys(received, (sent, received))
        self._pending: list[SSAValue] = []
        for op in ops:
            for operand, bits in _fixed_demands(op, passed.get(op, 0)):
                self._demand(operand, bits)
        while self._pending:
            for operand, bits in self._demands(self._pending.pop()):
                self._demand(operand, bits)

    def span(self, value: SSAValue) -> Span:
        """Hardware may hold a scalar as any number of this span that has the bits that are read."""
        if not is_integer(value.type):
            return Span.bits(bit_width(value.type))
        span, used = self._ranges[value], self.used(value)
        if not isinstance(value.owner, Operation) and value not in self._partners:
            return span  # An argument has a port, and a counter must count.
        return span if span.width <= used else Span.bits(used, signed=used > 1)

    def used(self, value: SSAValue) -> int:
        """How many low bits of an integer are read."""
        return min(self._used.get(value, 1), type_span(value).width)

    def _demand(self, value: SSAValue, bits: int) -> None:
        if not is_integer(value.type):
            return
        width = bit_width(value.type)
        bits = bits if bits == _INDEX else min(max(bits, 1), width)
        if bits > self._used.get(value, 0):
            self._growths[value] += value in self._partners
            self._used[value] = bits if self._growths[value] < _GROWTHS else max(bits, width)
            self._pending.append(value)

    def _demands(self, value: SSAValue) -> Iterator[tuple[SSAValue, int]]:
        """What it takes to make the bits of `value` that are read."""
        op, bits = value.owner, min(self.used(value), self.span(value).width)
        if value in self._partners:
            sent, received = self._partners[value]
            yield from ((other, bits) for other in sent)
            yield from ((other, self.used(value)) for other in received)
        elif not isinstance(op, Operation):
            return
        elif self._used[value] == _INDEX and op.name in _TRACED:
            yield from ((operand, _INDEX) for operand in op.operands)
        elif op.name in _MODULAR:
            yield from ((operand, bits) for operand in op.operands)
        elif op.name in _SHIFTS:
            shifted, amount = op.operands
            by = self._ranges[amount].wrap(bit_width(amount.type))
            yield shifted, bits - by.low if isinstance(op, arith.ShLIOp) else min(bits + by.high, _INDEX - 1)
            yield amount, bit_width(amount.type)


def spans() -> Callable[[SSAValue], Span]:
    """`Widths.span` for the values of any function. Each is analysed when it is first asked about."""
    widths_of = cache(Widths)

    def span(value: SSAValue) -> Span:
        around = value.owner.parent_op()
        while around is not None and not isinstance(around, FuncOp):
            around = around.parent_op()
        assert around is not None, "a pass left a use of a value that it erased"
        return widths_of(around).span(value)

    return span


def _fixed_demands(op: Operation, passed: int) -> Iterator[tuple[SSAValue, int]]:
    """Those that do not depend on how much of the op's result is read."""
    if op.name in _MODULAR or op.name in _SHIFTS:
        if isinstance(op, arith.SelectOp):
            yield op.cond, 1
        return
    is_arithmetic = op.name.startswith(("arith.", "math.", "func.")) or isinstance(op, scf.IfOp)
    for at, operand in enumerate(op.operands[: len(op.operands) - passed]):
        is_data = is_arithmetic or (at == 0 and isinstance(op, memref.StoreOp | affine.StoreOp))
        yield operand, _INDEX - is_data
