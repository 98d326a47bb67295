"""Handing values on to a later iteration of a nest: in registers, a line buffer, or both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute, SSAValue

from ...hardware.cost import CostModel
from ...ir.dialects import arith
from ...ir.limits import MAX_INTEGER_WIDTH
from ...ir.types import bit_width
from ..analysis.linear import Linear
from ..rewriting.emit import Emitter

_SHORT = 4  # iterations; a word takes about as long to pass through memory
_REGISTERS_IN_CROSSBAR = 8  # by area


@dataclass(frozen=True)
class Delay:
    """`count` values pass a memory of `depth` words, if that is not 0, and then `stages` of registers."""

    kind: Attribute
    count: int
    depth: int
    stages: int

    @staticmethod
    def options(kind: Attribute, count: int, length: int) -> Iterator[Delay]:
        """The plain one first. A few registers may keep a memory from growing past a power of two."""
        yield Delay(kind, count, 0, length) if length <= _SHORT else Delay(kind, count, length, 0)
        if 0 < (excess := length - (power := 1 << length.bit_length() - 1)) <= _SHORT < power:
            yield Delay(kind, count, power, excess)

    @property
    def registers(self) -> int:
        return self.count * self.stages

    @property
    def shares(self) -> list[int]:
        """How many of the values each memory holds. Integers lie side by side in a word."""
        most = MAX_INTEGER_WIDTH // bit_width(self.kind) if isinstance(self.kind, IntegerType) else 1
        return [min(most, self.count - at) for at in range(0, self.count, most)] if self.depth else []

    def area(self, model: CostModel) -> float:
        width = bit_width(self.kind)
        memories = sum(model.memory(self.depth, share * width) for share in self.shares)
        return memories + self.registers * model.crossbar(width) / _REGISTERS_IN_CROSSBAR

    def allocate(self, emitter: Emitter) -> list[SSAValue]:
        kinds = (IntegerType(n * bit_width(self.kind)) if n > 1 else self.kind for n in self.shares)
        return [emitter.allocate(kind, [self.depth]) for kind in kinds]


class Passage:
    """One iteration's use of a delay. `time` counts the iterations, and `held` gives the registers."""

    def __init__(
        self,
        delay: Delay,
        memories: Sequence[SSAValue],
        emitter: Emitter,
        time: Linear,
        held: Iterator[SSAValue],
    ) -> None:
        self._delay, self._memories, self._emitter = delay, memories, emitter
        self._address = [time % delay.depth] if delay.depth else []
        self._values: list[SSAValue] = []  # from the newest to the oldest
        width = bit_width(delay.kind)
        for memory, share in zip(memories, delay.shares, strict=True):
            word = emitter.load(memory, self._address)
            parts = (emitter.op(arith.ShRUIOp, word, at * width) if at else word for at in range(share))
            self._values += [emitter.resize(part, delay.kind, is_signed=False) for part in parts]
        self._values += islice(held, delay.registers)

    @property
    def leaving(self) -> list[SSAValue]:
        return self._values[len(self._values) - self._delay.count :]

    def enter(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        """Gives the next values of the registers."""
        emitter, width, waiting = self._emitter, bit_width(self._delay.kind), iter(values)
        for memory, share in zip(self._memories, self._delay.shares, strict=True):
            word, *others = islice(waiting, share)
            for at, other in enumerate(others, 1):
                word, other = (
                    emitter.resize(v, IntegerType(share * width), is_signed=False) for v in (word, other)
                )
                word = emitter.op(arith.OrIOp, word, emitter.op(arith.ShLIOp, other, at * width))
            emitter.store(word, memory, self._address)
        return [*waiting, *self._values][: self._delay.registers]
