"""The control tree as Amaranth logic: which pipeline starts when."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from amaranth.hdl import Module, Signal, Value

from ...hardware.storage import Register
from ..design import Branch, Control, Pipeline, Repeat, Series
from .parts import PipelineModule


class Sequencer:
    """Each piece of control gets `begin`, high in the cycle before its first, and is high in its last."""

    def __init__(
        self, module: Module, pipelines: Mapping[Pipeline, PipelineModule], read: Callable[[Register], Value]
    ) -> None:
        self._module, self._pipelines, self._read = module, pipelines, read

    def run(self, control: Control, begin: Value) -> Value:
        match control:
            case Pipeline():
                self._module.d.comb += self._pipelines[control].launch.eq(begin)
                return self._pipelines[control].done
            case Series(steps):
                for step in steps:
                    begin = self.run(step, begin)
                return begin
            case Branch(condition, then, otherwise):
                taken, skipped = self._test(condition, begin)
                return self._bit(
                    f"{condition.name}_end", self.run(then, taken) | self.run(otherwise, skipped)
                )
            case Repeat(head, condition, body):
                again = Signal(name=f"{condition.name}_body_end")
                repeat = self._bit(f"{condition.name}_head", begin | again)
                taken, over = self._test(condition, self.run(head, repeat))
                self._module.d.comb += again.eq(self.run(body, taken))
                return over

    def _bit(self, name: str, value: Value) -> Signal:
        bit = Signal(name=name)
        self._module.d.comb += bit.eq(value)
        return bit

    def _test(self, condition: Register, begin: Value) -> tuple[Value, Value]:
        """Takes a cycle, since the condition is written at the same edge that ends `begin`."""
        testing, bit = Signal(name=f"{condition.name}_test"), self._read(condition)
        self._module.d.sync += testing.eq(begin)
        return testing & bit, testing & ~bit
