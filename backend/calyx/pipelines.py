"""A pipeline as a component.

An iteration passes through stages of one initiation interval each. A stage is a static group that moves its
delay lines and drives its banks and units, each in its own cycle, and all stages run in one `static par`.
Calyx compiles a `while` around a static body with no cycle between iterations.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

from ...hardware.graph import BIT, Kind, Node
from ...hardware.scheduling.problem import Tap
from ...hardware.storage import Register
from ..design import Pipeline
from .externs import Extern, Resource, resource_of
from .logic import Logic, Value
from .syntax import Component, assign, assignments, block, writing


class Stages:
    """The component for one pipeline, as `text`, and what an `invoke` of it must connect.

    Banks and units are its `ref` cells. Registers go through ports, since Calyx 0.7 overlooks `ref` cells
    when it works out which registers may be merged. For the same reason one that is written is an input
    too: that keeps its old value alive.
    """

    def __init__(self, pipeline: Pipeline, parts: Mapping[Resource, Extern]) -> None:
        self.refs: dict[Resource, str] = {}
        self.reads: dict[Register, str] = {}
        self.writes: dict[Register, tuple[str, str]] = {}  # the ports for the value and the enable
        self._schedule, self._parts = pipeline.schedule, parts
        self._names = pipeline.schedule.problem.names
        self._component = Component()
        self._logic = Logic(self._component)
        self._values: dict[Node, Value] = {}
        self._early: dict[Node, str] = {}  # wires for values that a node of a later iteration needs first
        self._lines: defaultdict[Node, list[str]] = defaultdict(list)
        self._wiring: defaultdict[int, list[str]] = defaultdict(list)  # by stage
        self._groups: defaultdict[int, list[str]] = defaultdict(list)
        self._launch: list[str] = []
        self._running = self._flag("running") if pipeline.loops else None
        for node in self._schedule.nodes:
            self._add(node)
        for source, line in self._lines.items():
            self._shift(source, line)
        self.text = self._text(pipeline)

    @property
    def static(self) -> bool:
        """Straight-line code takes a fixed time."""
        return self._running is None

    @property
    def ports(self) -> list[str]:
        """With those that the compiler makes of the `ref` cells."""
        lent = [
            w.under(ref).name
            for resource, ref in self.refs.items()
            for w in self._parts[resource].primitive.wires
        ]
        return [*self.reads.values(), *(port for pair in self.writes.values() for port in pair), *lent]

    def _add(self, node: Node) -> None:
        operands = [self._tap(tap) for tap in self._schedule.taps(node)]
        if value := _STATEFUL.get(node.kind, Stages._compute)(self, node, *operands):
            self._values[node] = value
            if node in self._early:
                self._logic.lines.append(assign(f"{self._early[node]}.in", self._bits(node)))
        self._wiring[self._schedule.stages[node] // self._schedule.interval] += self._logic.take()

    def _bits(self, node: Node) -> str:
        return self._logic.bits(self._values[node], node.width)

    def _tap(self, tap: Tap) -> Value:
        source, name = tap.source, self._names[tap.source]
        if tap.registers:
            line = self._lines[source]
            while len(line) < tap.registers:
                line.append(self._component.cell(f"{name}_d{len(line) + 1}", "std_reg", source.width))
            return Value.of(f"{line[tap.registers - 1]}.out", source.span)
        if source in self._values:
            return self._values[source]
        if source not in self._early:
            self._early[source] = self._component.wire(f"{name}_now", source.width)
        return Value.of(f"{self._early[source]}.out", source.span)

    def _shift(self, source: Node, line: list[str]) -> None:
        before, cycle = self._bits(source), self._schedule.ready(source)
        for register in line:
            self._drive(cycle, writing(register, before))
            before, cycle = f"{register}.out", cycle + self._schedule.interval
            if source.width == 1 and source not in self._schedule.problem.invariant:
                self._launch += assignments(writing(register, "1'd0"))
        self._wiring[0] += self._logic.take()

    def _drive(self, cycle: int, ports: Mapping[str, str], *guards: str) -> None:
        """Give `ports` their values in this cycle of every iteration."""
        stage, phase = divmod(cycle, self._schedule.interval)
        timing = f"%{phase}" if self._schedule.interval > 1 else ""
        self._groups[stage] += assignments(ports, timing, *guards)

    def _when(self, node: Node, bit: Value) -> tuple[str, str]:
        """The guards of an effect. The last step runs to its end, some cycles past `done`."""
        interval = self._schedule.interval
        late = self._schedule.stages[node] % interval > self._schedule.latency % interval
        return "" if bit.source == 1 else self._logic.bits(bit, 1), f"{self._running}.out" if late else ""

    def _flag(self, name: str) -> str:
        """A register that is 1 when the first iteration starts."""
        flag = self._component.cell(name, "std_reg", 1)
        self._launch += assignments(writing(flag, "1'd1"))
        return flag

    def _ref(self, node: Node) -> str:
        resource = resource_of(node, self._schedule)
        if resource not in self.refs:
            self.refs[resource] = self._parts[resource].add_to(self._component, "ref")
        return self.refs[resource]

    def _input(self, register: Register) -> Value:
        if register not in self.reads:
            self.reads[register] = self._component.port(register.name, register.span.width)
        return Value.of(self.reads[register], register.span)

    def _compute(self, node: Node, *operands: Value) -> Value:
        return self._logic.node(self._names[node], node, *operands)

    def _start(self, node: Node) -> Value:
        if self.static:
            return Value.of(1, BIT)
        first = self._flag("first")
        self._drive(0, writing(first, "1'd0"))
        return Value.of(f"{first}.out", BIT)

    def _done(self, node: Node, last: Value) -> None:
        if self._running:
            self._drive(self._schedule.latency, writing(self._running, "1'd0"), *self._when(node, last))

    def _read(self, node: Node) -> Value:
        return self._logic.cast(self._input(node.parameter), node.span)

    def _write(self, node: Node, bit: Value, value: Value) -> None:
        register: Register = node.parameter
        if register not in self.writes:
            self._input(register)
            self.writes[register] = (
                self._component.port(f"{register.name}_next", register.span.width, output=True),
                self._component.port(f"{register.name}_set", 1, output=True),
            )
        data, enable = self.writes[register]
        ports = {data: self._logic.bits(value, register.span.width), enable: "1'd1"}
        self._drive(self._schedule.stages[node], ports, *self._when(node, bit))

    def _call(self, node: Node, *operands: Value) -> Value:
        cell, unit = self._ref(node), node.parameter
        pairs = zip(unit.inputs, operands, strict=True)
        ports = {f"{cell}.{port.parameter}": self._logic.bits(value, port.width) for port, value in pairs}
        self._drive(self._schedule.stages[node], ports)
        return self._logic.cast(Value.of(f"{cell}.result", unit.result.span), node.span)

    def _port(self, node: Node, address: Value) -> tuple[str, int]:
        """The bank's cell and the number of its port, which is given the address."""
        cell, port = self._ref(node), self._schedule.slots[node]
        bits = self._logic.bits(address, node.parameter.address_width)
        self._drive(self._schedule.stages[node], {f"{cell}.addr{port}": bits})
        return cell, port

    def _load(self, node: Node, address: Value) -> Value:
        cell, port = self._port(node, address)
        return self._logic.cast(Value(f"{cell}.rdata{port}", node.parameter.width), node.span)

    def _store(self, node: Node, address: Value, value: Value, bit: Value) -> None:
        (cell, port), cycle = self._port(node, address), self._schedule.stages[node]
        self._drive(cycle, {f"{cell}.wdata{port}": self._logic.bits(value, node.parameter.width)})
        self._drive(cycle, {f"{cell}.we{port}": "1'd1"}, *self._when(node, bit))

    def _text(self, pipeline: Pipeline) -> str:
        component, interval = self._component, self._schedule.interval
        launch = "" if self.static else component.group("launch", 1, self._launch)
        stages = []
        for stage in sorted(self._wiring.keys() | self._groups.keys()):
            component.wires += [f"// Stage {stage}", *self._wiring[stage]]
            if stage in self._groups:
                stages.append(component.group(f"stage{stage}", interval, self._groups[stage]))
        step = stages[0] if len(stages) == 1 else block("static par", stages)
        if self.static:
            return component.text(f"static<{interval}> component {pipeline.name}", step)
        control = block("seq", [launch, block(f"while {self._running}.out", [step])])
        about = f"// Initiation interval {interval}, depth {self._schedule.latency + 1}\n"
        return about + component.text(f"component {pipeline.name}", control)


# Each takes the Stages, the node and its operands, and gives the node's value if it has one.
_STATEFUL: dict[Kind, Callable[..., Value | None]] = {
    Kind.CONST: lambda _, node: Value.of(node.parameter, node.span),
    Kind.INPUT: Stages._start,
    Kind.OUTPUT: Stages._done,
    Kind.READ: Stages._read,
    Kind.WRITE: Stages._write,
    Kind.CALL: Stages._call,
    Kind.LOAD: Stages._load,
    Kind.STORE: Stages._store,
}
