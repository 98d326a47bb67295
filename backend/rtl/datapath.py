"""A schedule as a component: the logic of each node, and the delay lines between stages."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.wiring import In, Member, Out

from ...hardware.graph import MEANING, Kind, Node, Span, applied
from ...hardware.names import Names
from ...hardware.scheduling.problem import TRANSFERS, USERS, Schedule, Tap
from ...hardware.storage import Register
from .entity import Entity, Heading
from .naming import Naming

_LARGEST_EXPRESSION = 4  # in nodes; values with no name in the source are written out where they are used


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


def _parities(rows: tuple[int, ...], word: Value) -> Value:
    def parity(row: int) -> Any:
        if row.bit_count() > 1:
            return (word & Const(row, len(word))).xor()
        return word[row.bit_length() - 1] if row else Const(0, 1)

    return Value.cast(Cat(map(parity, rows)))


# Amaranth's operators are exact, as Python's are, so the meaning of these kinds builds their logic too.
_OPERATORS = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.AND, Kind.OR, Kind.XOR, Kind.SHL, Kind.SHR)

# Each takes the parameter, then the operands. The result may have more bits than the node.
_LOGIC: dict[Kind, Callable[..., Any]] = {
    **{kind: MEANING[kind] for kind in _OPERATORS},
    Kind.XOR: lambda _, a, b: ~a if _is_one(b) and a.shape() == b.shape() == Shape(1) else a ^ b,
    Kind.SHIFT: lambda by, a: a.shift_left(by),
    Kind.WRAP: lambda _, a: a,
    Kind.CAT: _cat,
    Kind.EQ: lambda _, a, b: a == b,
    Kind.LT: lambda _, a, b: a < b,
    Kind.MUX: lambda _, a, b, c: Mux(a, b, c),
    Kind.TABLE: _table,
    Kind.GATES: lambda formula, *operands: applied(formula, operands, _LOGIC),
    Kind.PARITY: _parities,
}
_BIT_BY_BIT = (Kind.TABLE, Kind.PARITY)  # too long to write out where they are used
_REPEATING = (Kind.GATES, Kind.PARITY)  # these write an operand out several times
_ENABLES = {Kind.STORE: 2, Kind.WRITE: 0, Kind.POP: 0, Kind.PUSH: 0}  # which operand says whether to act


def _is_one(value: Value) -> bool:
    return isinstance(value, Const) and value.value == 1


@dataclass(frozen=True)
class Use:
    """The ports by which a node reaches a unit, a bank, a register or a channel."""

    user: Datapath
    node: Node
    slot: int
    active: Value  # high in the cycles in which the node runs; an enable among the operands is low in others
    operands: tuple[Signal, ...]
    result: Signal | None
    moment: Hashable  # the same for uses that are active in the same cycles
    signals: Sequence[Hashable]  # for each operand: see `Schedule.signals`


class Datapath(Entity):
    """Beside `ports`, which has the schedule's inputs and outputs, it has ports for what it reads and uses.

    A subclass says when its stages are `_active`, and builds its logic with `_run`.
    """

    def __init__(
        self, heading: Heading, schedule: Schedule, ports: Mapping[str, Member], *, stalls: bool = False
    ) -> None:
        self._schedule, self._naming = schedule, Naming(schedule)
        names, members = Names(ports), dict(ports)

        def port(name: str, member: Member) -> str:
            members[name := names.take(name)] = member
            return name

        self._results: dict[Node, str] = {}
        self._operands: dict[Node, list[str]] = {}
        for node in schedule.nodes:
            if node.kind in (*USERS, *TRANSFERS, Kind.WRITE):
                named = zip(self._naming.operands(node), schedule.problem.sources[node], strict=True)
                self._operands[node] = [port(name, Out(shape_of(x.span))) for name, (x, _) in named]
            if node.kind is Kind.INPUT:
                self._results[node] = node.parameter
            elif node.kind in (Kind.READ, Kind.LOAD, Kind.CALL) or (
                node.kind is Kind.POP and node.parameter.channel.width
            ):
                name = node.parameter.name if node.kind is Kind.READ else self._naming.result(node)
                self._results[node] = port(name, In(shape_of(node.span)))
        super().__init__(heading, members, stalls=stalls)

    def reads_(self) -> list[tuple[Register, Signal]]:
        return [(x.parameter, self.ports_[port]) for x, port in self._results.items() if x.kind is Kind.READ]

    def uses_(self) -> list[Use]:
        return [
            Use(
                self,
                node,
                self._schedule.slots.get(node, 0),
                self._active(self._schedule.stages[node]),
                tuple(self.ports_[port] for port in operands),
                self.ports_[self._results[node]] if node in self._results else None,
                (self._schedule, self._schedule.stages[node] % self._schedule.interval),
                self._schedule.signals(node),
            )
            for node, operands in self._operands.items()
        ]

    def _active(self, stage: int) -> Value:
        """High in the cycles in which this stage runs."""
        return Const(1)

    def _logic(self, module: Module, node: Node, operands: Sequence[Any]) -> Any:
        """The node's value, which may have more bits than the node."""
        return _LOGIC[node.kind](node.parameter, *operands)

    def _run(self, module: Module, *, resets: bool = True, clear: Value | None = None) -> None:
        """The one-bit delay lines are emptied by a reset, if `resets`, and after a cycle with `clear`."""
        schedule = self._schedule
        taps = {node: schedule.taps(node) for node in schedule.nodes}
        lines = self._lines(taps, resets)
        logic: list[tuple[int, Any]] = []
        for node in schedule.nodes:
            operands, stage = [lines[tap] for tap in taps[node]], schedule.stages[node]
            if node.kind in _LOGIC:
                value, tap = self._logic(module, node, operands), Tap(node, 0)
                if tap not in lines and len(value) >= node.width:
                    bits = value[: node.width]
                    lines[tap] = bits.as_signed() if node.span.signed else bits
                    continue
                if tap not in lines:
                    lines[tap] = self._signal(node, stage)
                logic.append((stage, lines[tap].eq(value)))
            elif node.kind is Kind.OUTPUT:
                value = operands[0] if schedule.interval == 1 else operands[0] & self._active(stage)
                logic.append((stage, self.ports_[node.parameter].eq(value)))
            elif node in self._operands:
                if node.kind in _ENABLES:
                    operands[_ENABLES[node.kind]] &= self._active(stage)
                elif node.kind is Kind.CALL and node.parameter.wait:
                    operands[-1] &= self._active(stage)
                ports = zip(self._operands[node], operands, strict=True)
                logic += [(stage, self.ports_[port].eq(value)) for port, value in ports]
            if node.kind is Kind.LOAD and node.name:
                logic.append((schedule.ready(node), lines[Tap(node, 0)].eq(self.ports_[self._results[node]])))
        module.d.comb += [statement for _, statement in sorted(logic, key=lambda pair: pair[0])]

        for tap in sorted((tap for tap in lines if tap.registers), key=self._stage):
            register, value = lines[tap], lines[Tap(tap.source, tap.registers - 1)]
            if schedule.interval > 1 and tap.source not in schedule.passing:
                value = Mux(self._active(schedule.ready(tap.source)), value, register)
            if clear is not None and not register.reset_less:
                value = Mux(clear, 0, value)
            module.d.sync += register.eq(value)

    def _lines(self, taps: Mapping[Node, list[Tap]], resets: bool) -> dict[Tap, Any]:
        """Every register, constant and input, and a signal for each node that is not written out in place."""
        schedule = self._schedule
        lines: dict[Tap, Any] = {}
        readers: Counter[Node] = Counter()  # of a node's own value; its delay line is one
        for tap in (tap for each in taps.values() for tap in each):
            source = tap.source
            readers[source] += not tap.registers or Tap(source, 1) not in lines
            control = resets and source.width == 1 and source not in schedule.problem.invariant
            for registers in range(tap.registers, 0, -1):
                if (step := Tap(source, registers)) in lines:
                    break
                lines[step] = self._signal(source, self._stage(step), reset_less=not control)
        readers.update(tap.source for node in taps if node.kind in _REPEATING for tap in taps[node])
        sizes: dict[Node, int] = {}  # of the expressions that are written out
        read_already: set[Node] = set()  # by a later iteration of an earlier node
        for node in schedule.nodes:
            direct = [tap.source for tap in taps[node] if not tap.registers]
            read_already.update(direct)
            size = 1 + sum(sizes.get(source, 0) for source in direct)
            small = readers[node] == 1 and size < _LARGEST_EXPRESSION and node.kind not in _BIT_BY_BIT
            if node.kind is Kind.CONST:
                lines[Tap(node, 0)] = Const(node.parameter, shape_of(node.span))
            elif node in self._results and not (node.kind is Kind.LOAD and node.name):
                lines[Tap(node, 0)] = self.ports_[self._results[node]]
            elif node.kind in _LOGIC and small and not node.name and node not in read_already:
                sizes[node] = size
            elif node.kind in (*_LOGIC, Kind.LOAD):
                lines[Tap(node, 0)] = self._signal(node, schedule.ready(node))
        return lines

    def _stage(self, tap: Tap) -> int:
        """The first stage that sees a value in this register."""
        return self._schedule.ready(tap.source) + (tap.registers - 1) * self._schedule.interval + 1

    def _signal(self, node: Node, stage: int, *, reset_less: bool = False) -> Signal:
        return Signal(shape_of(node.span), name=self._naming.value(node, stage), reset_less=reset_less)
