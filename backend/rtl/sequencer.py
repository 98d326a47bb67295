"""The control tree as Amaranth logic: which pipeline starts when."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from amaranth.hdl import Module, Mux, Signal, Value

from ..design import Branch, Control, Pipeline, Repeat, Series
from ..graph import Kind
from ..storage import Register
from .datapath import Datapath, Use


class Sequencer:
    """Each piece of control gets `begin`, high in the cycle before its first, and is high in its last."""

    def __init__(self, module: Module, read: Callable[[Register], Value]) -> None:
        self.uses: list[Use] = []
        self._module, self._read = module, read

    def run(self, control: Control, begin: Value) -> Value:
        match control:
            case Pipeline():
                return self._pipeline(control, begin)
            case Series(steps):
                for step in steps:
                    begin = self.run(step, begin)
                return begin
            case Branch(condition, then, otherwise):
                taken, skipped = self._test(condition, begin)
                return self._bit("branch_end", self.run(then, taken) | self.run(otherwise, skipped))
            case Repeat(head, condition, body):
                again = Signal(name="again")
                taken, over = self._test(condition, self.run(head, self._bit("repeat", begin | again)))
                self._module.d.comb += again.eq(self.run(body, taken))
                return over

    def _bit(self, name: str, value: Value) -> Signal:
        bit = Signal(name=name)
        self._module.d.comb += bit.eq(value)
        return bit

    def _test(self, condition: Register, begin: Value) -> tuple[Value, Value]:
        """Takes a cycle, since the condition is written at the same edge that ends `begin`."""
        testing, bit = Signal(name=f"test_{condition.name}"), self._read(condition)
        self._module.d.sync += testing.eq(begin)
        return testing & bit, testing & ~bit

    def _pipeline(self, pipeline: Pipeline, begin: Value) -> Value:
        module = self._module.submodules[pipeline.name] = Module()
        start, done = Signal(name=f"{pipeline.name}_start"), Signal(name=f"{pipeline.name}_done")
        phases = Signal(pipeline.schedule.interval, name=f"{pipeline.name}_phases")
        inputs = {"start": start}
        datapath = Datapath(module, pipeline.schedule, inputs, read=self._read, phases=phases, clear=done)
        module.d.comb += done.eq(datapath.outputs["done"])
        self._module.d.sync += [start.eq(begin), phases.eq(Mux(done, 0, phases.rotate_left(1)) | begin)]
        for use in datapath.uses:
            if use.node.kind is Kind.CALL and len(phases) == 1:
                # A copy for each unit can lie near it. Its own feedback keeps synthesis from merging them.
                own = Signal(name=f"{pipeline.name}_running")
                self._module.d.sync += own.eq((own & ~done) | begin)
                use = replace(use, active=own)
            self.uses.append(use)
        return done
