"""Amaranth's values, which widen and narrow as they need, as bits of exact widths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from amaranth.hdl import Const, Shape, Signal, Value
from amaranth.hdl._ast import Concat, Operator, Part, Slice, SwitchValue

from .netlist import Bits, Cell, Literal, cut, join, parts_of, repeat

TRUE = Literal(1, 1)

_MODULAR = ("+", "-", "*", "&", "|", "^", "~")  # their low bits follow from those of their operands
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_REDUCTIONS = {"b": "|", "r|": "|", "r&": "&", "r^": "^"}


def _shape(value: Any) -> Shape:
    return value.shape()


def both(a: Bits, b: Bits) -> Bits:
    return b if a == TRUE else a if b == TRUE else Cell("&", (a, b), 1)


def negation(bit: Bits) -> Bits:
    return Cell("~", (bit,), 1)


def choice(condition: Bits, then: Bits, otherwise: Bits) -> Bits:
    return then if condition == TRUE else Cell("?", (condition, then, otherwise), then.width)


class NetBuilder:
    """`read` gives a signal's bits. `store` puts bits in a net, since Verilog can slice nothing else."""

    def __init__(self, read: Callable[[Signal], Bits], store: Callable[[Bits], Bits]) -> None:
        self._read, self._store = read, store

    def whole(self, value: Value) -> Bits:
        """All the bits of `value`. One with none counts as a 0."""
        return self.bits(value, max(len(value), 1))

    def bits(self, value: Value, width: int, low: int = 0) -> Bits:
        """`width` bits of `value` from `low` up, with its sign or zeros past its end."""
        if low:
            return cut(self._wired(self.bits(value, low + width)), low, width)
        if isinstance(value, Const):
            return Literal(value.value & ((1 << width) - 1), width)
        shape = _shape(value)
        if width <= shape.width:
            return self._low(value, width)
        if not shape.width:
            return Literal(0, width)
        inside, more = self._low(value, shape.width), width - shape.width
        if not shape.signed:
            return join([inside, Literal(0, more)])
        *lower, top = parts_of(inside)
        top = self._wired(top)
        return join([*lower, top, repeat(cut(top, top.width - 1, 1), more)])

    def matches(self, test: Value, patterns: Sequence[str] | None) -> Bits:
        """Whether `test` fits one of a case's patterns. The default case has None."""
        if patterns is None:
            return TRUE
        hits = [self._match(test, pattern) for pattern in patterns] or [Literal(0, 1)]
        return reduce(lambda a, b: Cell("|", (a, b), 1), hits)

    def _match(self, test: Value, pattern: str) -> Bits:
        if len(pattern) > 1 and "-" not in pattern:
            return Cell("==", (self.whole(test), Literal(int(pattern, 2), len(pattern))), 1)
        parts = test.parts if isinstance(test, Concat) and all(len(x) == 1 for x in test.parts) else None
        hit = TRUE
        for at, digit in enumerate(reversed(pattern)):
            if digit != "-":
                bit = self.whole(parts[at]) if parts else self.bits(test, 1, at)
                hit = both(hit, bit if digit == "1" else negation(bit))
        return hit

    def _wired(self, bits: Bits) -> Bits:
        return join(self._store(part) if isinstance(part, Cell) else part for part in parts_of(bits))

    def _narrowed(self, bits: Bits, width: int) -> Bits:
        return bits if width == bits.width else cut(self._wired(bits), 0, width)

    def _low(self, value: Any, width: int) -> Bits:
        """The low bits of a value that has at least so many."""
        if isinstance(value, Signal):
            return self._narrowed(self._read(value), width)
        if isinstance(value, Slice):
            return self.bits(value.value, width, value.start)
        if isinstance(value, Operator):
            return self._operator(value.operator, value.operands, width)
        if isinstance(value, SwitchValue):
            return self._switch(value.test, value.cases, width)
        if isinstance(value, Concat):
            parts = []
            for part in value.parts:
                if count := min(len(part), width):
                    parts.append(self.bits(part, count))
                    width -= count
            return join(parts)
        if isinstance(value, Part) and value.width == 1 and len(value.value) == 1 << len(value.offset) > 1:
            return Cell("[]", (self._store(self.whole(value.value)), self.whole(value.offset)), 1)
        raise NotImplementedError(f"cannot print {value!r}")

    def _switch(self, test: Value, cases: Sequence[Any], width: int) -> Bits:
        if [patterns for patterns, _ in cases] == [("0" * len(test),), None]:  # what `Mux` makes
            otherwise, then = (self.bits(value, width) for _, value in cases)
            return choice(self._operator("b", [test], 1), then, otherwise)
        result: Bits = Literal(0, width)
        for patterns, value in reversed(cases):
            result = choice(self.matches(test, patterns), self.bits(value, width), result)
        return result

    def _operator(self, operator: str, operands: Sequence[Value], width: int) -> Bits:
        first, signed = operands[0], any(_shape(operand).signed for operand in operands)
        if operator in ("s", "u"):
            return self.bits(first, width)
        if operator in _MODULAR:
            # Synthesis finds the multiplier that a product needs only if it knows which bits are signs.
            sized = tuple(self.bits(operand, width) for operand in operands)
            return Cell(operator, sized, width, signed and operator == "*")
        if operator in _COMPARISONS:
            common = max(1, *(len(x) + (signed and not _shape(x).signed) for x in operands))
            sized = tuple(self.bits(operand, common) for operand in operands)
            return Cell(operator, sized, 1, signed and operator not in ("==", "!="))
        if operator in _REDUCTIONS:
            if len(first) > 1:
                return Cell(_REDUCTIONS[operator], (self.whole(first),), 1)
            return TRUE if operator == "r&" and not len(first) else self.whole(first)
        if operator == "<<":
            return Cell("<<", (self.bits(first, width), self.whole(operands[1])), width)
        if operator == ">>":
            shifted = Cell(">>>" if signed else ">>", tuple(map(self.whole, operands)), len(first), signed)
            return self._narrowed(shifted, width)
        raise NotImplementedError(f"cannot print the operator {operator}")
