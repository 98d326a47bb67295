"""Modules as the printers take them. Every value is unsigned, and nothing changes its width silently."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby

# A memory's contents are printed in rows. Verilator unrolls the loop over a row of 64 words or fewer, Yosys
# takes time that grows with the square of its length, and Icarus limits the length of a number.
_ROW_WORDS, _ROW_BITS = 128, 8192


@dataclass(frozen=True, eq=False)
class Net:
    name: str
    width: int

    @property
    def bits(self) -> Select:
        return Select(self, 0, self.width)


@dataclass(frozen=True)
class Literal:
    value: int
    width: int


@dataclass(frozen=True)
class Select:
    """Bits of a net, from `low` up."""

    net: Net
    low: int
    width: int


@dataclass(frozen=True)
class Replication:
    bit: Select
    width: int


@dataclass(frozen=True)
class Join:
    """A concatenation, least significant part first."""

    parts: tuple[Bits, ...]
    width: int


@dataclass(frozen=True)
class Cell:
    """One of Verilog's operators; `?` is the conditional one, and `[]` picks a bit.

    Operands are as wide as each other and, but for a test of them, as the result. Conditions, indices and
    shift amounts have widths of their own.
    """

    operator: str
    operands: tuple[Bits, ...]
    width: int
    signed: bool = False  # whether the operands are read as two's complement


Bits = Literal | Select | Replication | Join | Cell


def parts_of(bits: Bits) -> tuple[Bits, ...]:
    return bits.parts if isinstance(bits, Join) else (bits,)


def join(pieces: Iterable[Bits]) -> Bits:
    parts: list[Bits] = []
    for part in (part for piece in pieces for part in parts_of(piece)):
        if parts and isinstance(last := parts[-1], Literal) and isinstance(part, Literal):
            parts[-1] = Literal(part.value << last.width | last.value, last.width + part.width)
        else:
            parts.append(part)
    return parts[0] if len(parts) == 1 else Join(tuple(parts), sum(part.width for part in parts))


def cut(bits: Bits, low: int, width: int) -> Bits:
    """Some bits of a value that has no cell in it."""
    pieces: list[Bits] = []
    for part in parts_of(bits):
        start = max(low, 0)
        if (count := min(low + width, part.width) - start) > 0:
            match part:
                case Literal(value):
                    pieces.append(Literal(value >> start & ((1 << count) - 1), count))
                case Select(net, first):
                    pieces.append(Select(net, first + start, count))
                case _:
                    assert isinstance(part, Replication)
                    pieces.append(repeat(part.bit, count))
        low -= part.width
    return join(pieces)


def repeat(bit: Bits, count: int) -> Bits:
    if isinstance(bit, Literal):
        return Literal(bit.value * ((1 << count) - 1), count)
    assert isinstance(bit, Select)
    return bit if count == 1 else Replication(bit, count)


@dataclass(frozen=True)
class FlipFlops:
    """`target` takes `value` at each rising edge of `clk`, or `reset` if it has one and `rst` is high."""

    target: Select
    value: Bits
    reset: Literal | None


class Filling(Enum):
    """Who gives a memory its first contents. The value is the name of a bank's array in Verilog."""

    HOST = "words"  # an argument's; its zeros at power-up are there for simulation only
    PRESET = "preset"  # the design's own; synthesis must keep even zeros, or it would choose other contents
    BENCH = "mem"  # Calyx's test benches, which need one array of exactly the bank's depth


@dataclass(frozen=True)
class MemoryAccess:
    """A port of a memory. A read that is not `clocked` answers in the same cycle."""

    address: Bits
    data: Bits
    enable: Bits
    clocked: bool = True


@dataclass(frozen=True)
class Memory:
    name: str
    width: int
    depth: int
    contents: Sequence[int]  # zeros follow
    filling: Filling
    attributes: Mapping[str, int | str]
    reads: tuple[MemoryAccess, ...]
    writes: tuple[MemoryAccess, ...]

    def rows(self) -> Iterator[tuple[range, int]]:
        """Runs of addresses, each with its words joined, the first lowest. Only runs of zeros are long."""
        length = max(min(_ROW_WORDS, _ROW_BITS // self.width), 1)
        starts = range(0, self.depth, length)
        for filled, group in groupby(starts, lambda start: any(self.contents[start : start + length])):
            run = list(group)
            if not filled:
                yield range(run[0], min(run[-1] + length, self.depth)), 0
                continue
            for start in run:
                words = self.contents[start : start + length]
                joined = sum(word << at * self.width for at, word in enumerate(words))
                yield range(start, min(start + length, self.depth)), joined


@dataclass(frozen=True)
class Instance:
    name: str
    module: Netlist
    connections: Mapping[str, Bits]  # by port, but for `clk` and `rst`


@dataclass(eq=False)
class Netlist:
    """A module. Beside its `ports` it has the input `clk` and, if it `resets`, `rst`."""

    name: str
    comment: str
    resets: bool = False
    is_kept: bool = False  # whether synthesis must not flatten it
    ports: dict[Net, bool] = field(default_factory=dict)  # whether each is an output
    port_attributes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by the port's name
    nets: list[Net] = field(default_factory=list)  # all the others
    tables: dict[Net, Literal] = field(default_factory=dict)  # constants that bits are picked from
    registers: dict[Net, int | None] = field(default_factory=dict)  # at power-up; None for a memory's output
    assignments: list[tuple[Select, Bits]] = field(default_factory=list)
    flip_flops: list[FlipFlops] = field(default_factory=list)
    memories: list[Memory] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)

    @property
    def controls(self) -> tuple[str, ...]:
        return ("clk", "rst") if self.resets else ("clk",)

    def hierarchy(self) -> list[Netlist]:
        """This module, and then each one below it, once."""
        below = dict.fromkeys(instance.module for instance in self.instances)
        return list(dict.fromkeys([self, *(each for module in below for each in module.hierarchy())]))
