"""The whole program: a component for each pipeline, and `main`, which holds what they share."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from ...hardware.graph import Kind
from ...hardware.scheduling.problem import USERS
from ...hardware.storage import Register
from ...targets.family import Rams
from ..design import Branch, Control, Pipeline, Repeat, ScheduledDesign, Series, walk
from ..interface import MemoryPort
from .externs import Externs
from .logic import PRODUCT, Logic, Value
from .pipelines import Stages
from .syntax import Component, assignments, block, source_file, writing

_IMPORTS = 'import "primitives/core.futil";\nimport "primitives/binary_operators.futil";'


@dataclass(frozen=True)
class Program:
    """`files` are the texts by file name; the one called `source` is for the compiler."""

    source: str
    files: Mapping[str, str]
    memories: tuple[MemoryPort, ...]  # the arguments and results; their banks are the `@external` cells
    modules: Mapping[str, str]  # the primitive of each of those cells
    rams: Rams


def program(design: ScheduledDesign, *, overlaps: bool = False) -> Program:
    """If it `overlaps` them, those of the design's steps that have nothing in common run in a `par`."""
    source, library = f"{design.interface.name}.futil", f"{design.interface.name}_externs.sv"
    main = _Main(design, overlaps)
    externs = main.externs
    parts = [_IMPORTS, externs.declarations(library), PRODUCT, main.text, *main.components]
    files = {source: source_file(parts), library: externs.verilog()}
    return Program(source, files, tuple(externs.memories), externs.modules, design.fabric.family.rams)


class _Main:
    def __init__(self, design: ScheduledDesign, overlaps: bool) -> None:
        self.components: list[str] = []
        self._design, self._main = design, Component()
        self._logic = Logic(self._main)
        self._registers: dict[Register, str] = {}
        self.externs = Externs(design, self._main)
        self._scalars = {memory.name: memory.banks[0].name for memory in self.externs.memories}
        body = self._together(design.control) if overlaps else self._run(design.control)
        steps = [*self._arguments(), *body, *self._results()]
        self._main.wires += self._logic.take()
        self.text = self._main.text(
            "component main", block("seq", steps or [self._main.group("idle", 1, [])])
        )

    def _register(self, register: Register) -> str:
        if register not in self._registers:
            self._registers[register] = self._main.cell(register.name, "std_reg", register.span.width)
        return self._registers[register]

    def _arguments(self) -> list[str]:
        lines = []
        for port in self._design.interface.scalars:
            memory, register = self._scalars[port.name], self._design.scalars[port.name]
            bits = self._logic.bits(Value(f"{memory}.rdata0", port.width), register.span.width)
            lines += assignments({f"{memory}.addr0": "1'd0"}, "%0")
            lines += assignments(writing(self._register(register), bits), "%1")
        return [self._main.group("read_arguments", 2, lines)] if lines else []

    def _results(self) -> list[str]:
        lines = []
        for port in self._design.interface.results:
            memory, register = self._scalars[port.name], self._design.scalars[port.name]
            bits = self._logic.bits(Value.of(f"{self._register(register)}.out", register.span), port.width)
            lines += assignments(
                {f"{memory}.addr0": "1'd0", f"{memory}.wdata0": bits, f"{memory}.we0": "1'd1"}
            )
        return [self._main.group("write_results", 1, lines)] if lines else []

    def _together(self, control: Control) -> list[str]:
        """Each step runs in the first round after those of all the earlier ones that it conflicts with."""
        steps = control.steps if isinstance(control, Series) else (control,)
        uses, rounds = [*map(_uses, steps)], list[int]()
        for reads, takes in uses:
            earlier = zip(rounds, uses, strict=False)
            rounds.append(
                max((at + 1 for at, (r, t) in earlier if t & (reads | takes) or r & takes), default=0)
            )
        statements = []
        for at in sorted(set(rounds)):
            arms = [
                x
                for step, own in zip(steps, rounds, strict=True)
                if own == at
                for x in _sequence(self._run(step))
            ]
            statements += [block("par", arms)] if len(arms) > 1 else arms
        return statements

    def _run(self, control: Control) -> list[str]:
        """The statements that run `control`, one after another."""
        match control:
            case Pipeline():
                return [self._invoke(control)]
            case Series(steps):
                return [statement for step in steps for statement in self._run(step)]
            case Branch(condition, then, otherwise):
                return [self._choice(condition, self._run(then), self._run(otherwise))]
            case Repeat(head, condition, body):
                again, before, after = self._register(condition), self._run(head), self._run(body)
                if not before:
                    return [block(f"while {again}.out", _sequence(after))]
                enter = self._main.group(f"enter_{again}", 1, assignments(writing(again, "1'd1")))
                turn = _sequence([*before, self._choice(condition, after, [])])
                return [enter, block(f"while {again}.out", turn)]

    def _choice(self, condition: Register, then: list[str], otherwise: list[str]) -> str:
        then = then or [self._main.group("idle", 1, [])]  # Calyx crashes on an empty one inside a loop.
        text = block(f"if {self._register(condition)}.out", _sequence(then))
        return f"{text} {block('else', _sequence(otherwise))}" if otherwise else text

    def _invoke(self, pipeline: Pipeline) -> str:
        stages = Stages(pipeline, self.externs.parts)
        self.components.append(stages.text)
        refs = [f"{name} = {self.externs.cells[resource]}" for resource, name in stages.refs.items()]
        inputs = [f"{port} = {self._register(register)}.out" for register, port in stages.reads.items()]
        outputs = [
            f"{port} = {self._register(register)}.{pin}"
            for register, ports in stages.writes.items()
            for port, pin in zip(ports, ("in", "write_en"), strict=True)
        ]
        cell = self._main.cell(f"run_{pipeline.name}", pipeline.name, ports=stages.ports)
        arguments = f"[{', '.join(refs)}]({', '.join(inputs)})({', '.join(outputs)})"
        return f"{'static ' * stages.static}invoke {cell}{arguments};"


def _uses(control: Control) -> tuple[set[Hashable], set[Hashable]]:
    """The registers that it reads; and those that it writes, with its banks and units."""
    nodes = [node for part in walk(control) if isinstance(part, Pipeline) for node in part.schedule.nodes]
    reads = {node.parameter for node in nodes if node.kind is Kind.READ}
    reads |= {part.condition for part in walk(control) if isinstance(part, Branch | Repeat)}
    return reads, {node.parameter for node in nodes if node.kind in (*USERS, Kind.WRITE)}


def _sequence(statements: list[str]) -> list[str]:
    return [block("seq", statements)] if len(statements) > 1 else statements
