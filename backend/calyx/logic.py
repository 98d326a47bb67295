"""The graph's exact arithmetic on Calyx's fixed-width primitives, as continuous assignments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...hardware.graph import Kind, Node, Span, applied, wrapped
from ...hardware.trees import tree
from .syntax import Component, assign

LITERAL_BITS = 64  # Calyx 0.7 takes no wider literal, nor this many ones

# Calyx's own multipliers all take several cycles.
PRODUCT = """\
comb primitive comb_mult<"share"=1>[WIDTH](@data left: WIDTH, @data right: WIDTH) -> (out: WIDTH) {
  assign out = left * right;
}"""


@dataclass(frozen=True)
class Value:
    """A port's name or a constant, with its width and how its bits are read."""

    source: str | int
    width: int
    signed: bool = False

    @staticmethod
    def of(source: str | int, span: Span) -> Value:
        return Value(source, span.width, span.signed)


class Logic:
    """Adds combinational cells to a component, and collects their assignments in `lines`."""

    def __init__(self, component: Component) -> None:
        self.lines: list[str] = []
        self._component = component
        self._resized: dict[tuple[Value, int], str] = {}

    def take(self) -> list[str]:
        """The assignments made since the last call."""
        lines, self.lines = self.lines, []
        return lines

    def bits(self, value: Value, width: int) -> str:
        """A port or a literal with the low `width` bits of `value`."""
        if isinstance(value.source, int):
            return self._literal(wrapped(value.source, width, signed=False), width)
        if width == value.width:
            return value.source
        if (value, width) not in self._resized:
            kind = "std_slice" if width < value.width else "std_signext" if value.signed else "std_pad"
            name = f"{value.source.removesuffix('.out')}_w{width}"
            self._resized[value, width] = self._cell(name, kind, (value.width, width), {"in": value.source})
        return self._resized[value, width]

    def cast(self, value: Value, span: Span) -> Value:
        return Value.of(self.bits(value, span.width), span)

    def node(self, name: str, node: Node, *operands: Value) -> Value:
        return self.cast(_LOGIC[node.kind](self, name, node, *operands), node.span)

    def modular(self, name: str, kind: str, width: int, a: Value, b: Value) -> Value:
        """An operation that is done in `width` bits, and whose result is as signed as `a`."""
        inputs = {"left": self.bits(a, width), "right": self.bits(b, width)}
        return Value(self._cell(name, kind, (width,), inputs), width, a.signed)

    def compare(self, name: str, kinds: tuple[str, str], a: Value, b: Value) -> Value:
        """`kinds` are the unsigned primitive and the signed one."""
        both = Span.bits(a.width, a.signed) | Span.bits(b.width, b.signed)
        return Value(self.modular(name, kinds[both.signed], both.width, a, b).source, 1)

    def right(self, name: str, a: Value, amount: Value) -> Value:
        return self.modular(
            name, "std_srsh" if a.signed else "std_rsh", max(a.width, amount.width), a, amount
        )

    def shift(self, name: str, node: Node, a: Value) -> Value:
        if node.parameter > 0:
            return self.join(name, a, Value(0, 1), node.parameter)
        return self.right(name, a, Value(min(-node.parameter, a.width), a.width))

    def join(self, name: str, high: Value, low: Value, width: int) -> Value:
        """`high` above `width` bits of `low`."""
        inputs = {"left": self.bits(high, high.width), "right": self.bits(low, width)}
        total = high.width + width
        return Value(self._cell(name, "std_cat", (high.width, width, total), inputs), total, high.signed)

    def select(self, name: str, node: Node, bit: Value, a: Value, b: Value) -> Value:
        inputs = {"cond": self.bits(bit, 1), "tru": self.bits(a, node.width), "fal": self.bits(b, node.width)}
        return Value.of(self._cell(name, "std_mux", (node.width,), inputs), node.span)

    def table(self, name: str, node: Node, index: Value) -> Value:
        cell, at = self._component.wire(name, node.width), self.bits(index, index.width)
        for row, entry in enumerate(node.parameter):
            test = f"{at} {'>=' if row == len(node.parameter) - 1 else '=='} {index.width}'d{row}"
            self.lines.append(assign(f"{cell}.in", self.bits(Value.of(entry, node.span), node.width), test))
        return Value.of(f"{cell}.out", node.span)

    def gates(self, name: str, node: Node, *operands: Value) -> Value:
        kinds = (Kind.AND, Kind.OR, Kind.XOR, Kind.MUX)
        meanings = {kind: partial(self._gate, kind, name, node) for kind in kinds}
        return applied(node.parameter, operands, meanings)

    def _gate(self, kind: Kind, name: str, node: Node, _: None, *operands: Value) -> Value:
        return _LOGIC[kind](self, name, node, *operands)

    def parities(self, name: str, node: Node, word: Value) -> Value:
        """Each bit of the word that is set inverts the bits of the result that it is in."""
        terms = []
        for at in range(word.width):
            column = sum((row >> at & 1) << bit for bit, row in enumerate(node.parameter))
            bit = self.right(name, word, Value(at, word.width))
            terms.append(self.select(name, node, bit, Value(column, node.width), Value(0, 1)))
        return tree(partial(self.modular, name, "std_xor", node.width), terms)

    def _literal(self, pattern: int, width: int) -> str:
        if width <= LITERAL_BITS and pattern < (1 << LITERAL_BITS) - 1:
            return f"{width}'d{pattern}"
        low = width // 2
        return str(self.join("wide", Value(pattern >> low, width - low), Value(pattern, width), low).source)

    def _cell(self, name: str, kind: str, parameters: tuple[int, ...], inputs: dict[str, str]) -> str:
        cell = self._component.cell(name, kind, *parameters)
        self.lines += [assign(f"{cell}.{port}", source) for port, source in inputs.items()]
        return f"{cell}.out"


def _modular(kind: str) -> Callable[..., Value]:
    return lambda logic, name, node, a, b: logic.modular(name, kind, node.width, a, b)


# Each takes the Logic, a name, the node and its operands. The result is then cut or extended to the node.
_LOGIC: dict[Kind, Callable[..., Value]] = {
    Kind.SHIFT: Logic.shift,
    Kind.WRAP: lambda logic, name, node, a: a,
    Kind.CAT: lambda logic, name, node, a, b: logic.join(name, a, b, node.parameter),
    Kind.ADD: _modular("std_add"),
    Kind.SUB: _modular("std_sub"),
    Kind.MUL: _modular("comb_mult"),
    Kind.AND: _modular("std_and"),
    Kind.OR: _modular("std_or"),
    Kind.XOR: _modular("std_xor"),
    Kind.SHL: lambda logic, name, node, a, b: logic.modular(name, "std_lsh", max(node.width, b.width), a, b),
    Kind.SHR: lambda logic, name, node, a, b: logic.right(name, a, b),
    Kind.EQ: lambda logic, name, node, a, b: logic.compare(name, ("std_eq", "std_eq"), a, b),
    Kind.LT: lambda logic, name, node, a, b: logic.compare(name, ("std_lt", "std_slt"), a, b),
    Kind.MUX: Logic.select,
    Kind.TABLE: Logic.table,
    Kind.GATES: Logic.gates,
    Kind.PARITY: Logic.parities,
}
