"""FIFOs, and the counters that stand in for those whose items have no bits."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from ...hardware.channels import SKID
from .entity import Entity, Heading, Words
from .netlist import Filling


class Queue(Entity):
    """`push` adds an item. `valid` says that there is one, which `pop` then takes at the edge."""

    push: Signal
    pop: Signal
    valid: Signal


class Tokens(Queue):
    """A count from 0 to `most`, which is `first` after a reset."""

    def __init__(self, most: int, first: int = 0) -> None:
        self._most, self._first = most, first
        heading = Heading(
            f"tokens_{most}", f"A count of up to {most}, from {first}.", ("tokens", most, first)
        )
        super().__init__(heading, {"push": In(1), "pop": In(1), "valid": Out(1)})

    def _build(self, module: Module) -> None:
        count = Signal(range(self._most + 1), init=self._first, name="count")
        module.d.comb += self.valid.eq(count.any())
        module.d.sync += count.eq(count + _change(self.push, self.pop))


class Fifo(Queue):
    """Items go in as `item` and come out as `head`, through memories of the depths in `pieces`.

    Each of those is a power of two, and takes two cycles. A push must come no later than the cycle after the
    last in which `crowded` was low. Amaranth's FIFOs would have synthesis emulate a read of a word that is
    being written, which costs more than all of this.
    """

    item: Signal
    head: Signal
    crowded: Signal

    def __init__(self, width: int, pieces: Sequence[int]) -> None:
        self._width, self._pieces = width, pieces
        size = f"{sum(pieces)}x{width}"
        inputs = {"push": In(1), "item": In(width), "pop": In(1)}
        outputs = {"valid": Out(1), "head": Out(width), "crowded": Out(1)}
        super().__init__(Heading(f"fifo_{size}", f"FIFO {size}.", ("fifo", width, *pieces)), inputs | outputs)

    def _build(self, module: Module) -> None:
        if len(self._pieces) == 1:
            return self._ring(module, self._pieces[0])
        parts = [Fifo(self._width, [depth]) for depth in self._pieces]
        for at, part in enumerate(parts):
            self._add(module, f"piece{at}", part)
        for before, after in pairwise(parts):
            moves = before.valid & ~after.crowded
            module.d.comb += [before.pop.eq(moves), after.push.eq(moves), after.item.eq(before.head)]
        first, last = parts[0], parts[-1]
        module.d.comb += [first.push.eq(self.push), first.item.eq(self.item), self.crowded.eq(first.crowded)]
        module.d.comb += [last.pop.eq(self.pop), self.valid.eq(last.valid), self.head.eq(last.head)]

    def _ring(self, module: Module, depth: int) -> None:
        words = module.submodules.words = Words(self._width, depth, (), Filling.PRESET)
        write: Any = words.write_port()
        read: Any = words.read_port()
        back, front = (Signal(range(depth), name=name) for name in ("back", "front"))
        level, fetches = Signal(range(depth + 1), name="level"), Signal(name="fetches")
        stored, is_free = Signal(name="stored"), ~self.valid | self.pop
        module.d.comb += [write.addr.eq(back), write.data.eq(self.item), write.en.eq(self.push)]
        module.d.comb += [read.addr.eq(front), read.en.eq(is_free), self.head.eq(read.data)]
        module.d.comb += [
            fetches.eq(stored & is_free),
            self.crowded.eq(level[-1] | (level == depth - SKID)),
        ]
        module.d.sync += [
            back.eq(back + self.push),
            front.eq(front + fetches),
            level.eq(level + _change(self.push, fetches)),
            stored.eq(self.push | (level >> 1).any() | (stored & ~is_free)),
            self.valid.eq(stored | ~is_free),
        ]


def _change(up: Signal, down: Signal) -> Value:
    """1, 0 or -1, so that a count needs one adder."""
    return Value.cast(Cat(up ^ down, down & ~up)).as_signed()
