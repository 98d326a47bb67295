"""A schedule as Amaranth logic: a signal for each node, and the delay lines between stages."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value

from ..graph import MEANING, Kind, Node, Span
from ..problem import Schedule, Tap
from ..storage import Register


def shape_of(span: Span) -> Shape:
    return Shape(span.width, span.signed)


def _cat(width: int, high: Any, low: Any) -> Value:
    bits = Value.cast(Cat(low, Const(0, width - len(low)), high))
    return bits.as_signed() if high.shape().signed else bits


def _table(entries: tuple[int, ...], index: Value) -> Any:
    rows = [*entries, *[entries[-1]] * ((1 << len(index)) - len(entries))]
    width = Span(min(entries), max(entries)).width
    columns = (int("".join(str(row >> bit & 1) for row in reversed(rows)), 2) for bit in range(width))
    return Cat(Const(column, len(rows)).bit_select(index, 1) for column in columns)


# Amaranth's operators are exact, as Python's are, so the meaning of these kinds builds their logic too.
_OPERATORS = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.AND, Kind.OR, Kind.XOR, Kind.SHL, Kind.SHR)

# Each takes the parameter, then the operands. Assigning to the node's signal does any truncation.
_LOGIC: dict[Kind, Callable[..., Any]] = {
    **{kind: MEANING[kind] for kind in _OPERATORS},
    Kind.SHIFT: lambda by, a: a.shift_left(by),
    Kind.WRAP: lambda _, a: a,
    Kind.CAT: _cat,
    Kind.EQ: lambda _, a, b: a == b,
    Kind.LT: lambda _, a, b: a < b,
    Kind.MUX: lambda _, a, b, c: Mux(a, b, c),
    Kind.TABLE: _table,
}


@dataclass(frozen=True)
class Use:
    """A node that reaches outside its datapath: to a unit, a bank or a register."""

    node: Node
    slot: int
    active: Value  # high in the cycles in which the node runs
    operands: tuple[Value, ...]
    result: Signal | None  # for whoever serves the use to drive


class Datapath:
    """Builds a schedule's logic in `module`. Whoever owns it connects `uses` and `outputs`.

    Bit k of `phases` is high in the cycles k, k + interval, ... of a run; leave it out for logic that runs
    all the time. `clear`, in the last cycle, empties the one-bit delay lines. So does a reset, if `resets`.
    """

    def __init__(
        self,
        module: Module,
        schedule: Schedule,
        inputs: Mapping[str, Value],
        *,
        read: Callable[[Register], Value] | None = None,
        phases: Value | None = None,
        clear: Value | None = None,
        resets: bool = True,
    ) -> None:
        self.uses: list[Use] = []
        self.outputs: dict[str, Value] = {}
        self._module, self._schedule, self._clear = module, schedule, clear
        self._phases = Const(1) if phases is None else phases
        self._resets = resets
        self._names = schedule.problem.names
        self._lines: dict[Node, list[Value]] = {}
        for node in schedule.nodes:
            if node.kind is Kind.CONST:
                self._lines[node] = [Const(node.parameter, shape_of(node.span))]
            elif node.kind is Kind.INPUT:
                self._lines[node] = [inputs[node.parameter]]
            elif node.kind is Kind.READ:
                assert read is not None
                self._lines[node] = [read(node.parameter)]
            elif node.kind in _LOGIC or node.kind in (Kind.CALL, Kind.LOAD):
                self._lines[node] = [Signal(shape_of(node.span), name=self._names[node])]
        for node in schedule.nodes:
            if node.operands:
                self._connect(node, tuple(map(self._tap, schedule.taps(node))))

    def _connect(self, node: Node, operands: tuple[Value, ...]) -> None:
        stage, result = self._schedule.stages[node], self._lines.get(node, [None])[0]
        assert result is None or isinstance(result, Signal)
        if result is not None and node.kind in _LOGIC:
            self._module.d.comb += result.eq(_LOGIC[node.kind](node.parameter, *operands))
        elif node.kind is Kind.OUTPUT:
            always = self._schedule.interval == 1
            self.outputs[node.parameter] = operands[0] if always else operands[0] & self._active(stage)
        else:
            self.uses.append(
                Use(node, self._schedule.slots.get(node, 0), self._active(stage), operands, result)
            )

    def _active(self, stage: int) -> Value:
        return Value.cast(self._phases[stage % self._schedule.interval])

    def _tap(self, tap: Tap) -> Value:
        line = self._lines[tap.source]
        while len(line) <= tap.registers:
            control = (
                self._resets and tap.source.width == 1 and tap.source not in self._schedule.problem.steady
            )
            name = f"{self._names[tap.source]}_d{len(line)}"
            register = Signal(shape_of(tap.source.span), name=name, reset_less=not control)
            value = line[-1]
            if self._schedule.interval > 1:
                value = Mux(self._active(self._schedule.ready(tap.source)), value, register)
            if control and self._clear is not None:
                value = Mux(self._clear, 0, value)
            self._module.d.sync += register.eq(value)
            line.append(register)
        return line[tap.registers]
