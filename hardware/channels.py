"""What joins tasks: FIFOs, semaphores, and banks that are folded into rings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod

from ..targets.family import Ports, Rams
from .graph import Kind, Node, Span
from .storage import Register

SHARED_PORTS = Ports(total=2, reads=1, writes=1)  # of a bank that one task writes and another reads
OUTLET = 4  # the depth of the FIFO before an output stream: the least that takes an item every cycle
LEAST_RING = 16  # words: a LUT RAM has no fewer
_ROWS = 4
SKID = 1  # the word of a FIFO that takes the push which is made before its writer stops


@dataclass(frozen=True, eq=False)
class Channel:
    """A FIFO from one task to another. One of no width is a semaphore."""

    name: str
    width: int


@dataclass(frozen=True, eq=False)
class End:
    """Where a pipeline pops or pushes a channel, for any of the ops in `origins`."""

    channel: Channel
    origins: tuple[Hashable, ...]

    @property
    def name(self) -> str:
        return self.channel.name


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def typical_ring(shape: Sequence[int], banks: int) -> int:
    """The depth that a shared array's banks are taken to have, before its tasks are joined: a few rows."""
    sizes = [size for size in shape if size > 1]
    return max(-(-min(prod(sizes), _ROWS * prod(sizes[1:])) // banks), LEAST_RING)


def fifo_pieces(items: int, rams: Rams) -> tuple[int, ...]:
    """The depths of the memories, one after another, in which so many items can wait."""
    count = 1
    while len(pieces := rams.pieces(items + SKID * count)) > count:
        count = len(pieces)
    return tuple(power_of_two(max(piece, OUTLET)) for piece in pieces)


@dataclass(frozen=True, eq=False)
class Ring:
    """The frames of a bank, of `frame` words each, lie end to end in a circle of `words`.

    That is a power of two, or a whole number of frames. Each task keeps where its frame starts in `base`, in
    units of `unit` words.
    """

    name: str
    frame: int
    words: int

    @property
    def unit(self) -> int:
        common = gcd(self.frame, self.words)
        return common & -common

    @cached_property
    def base(self) -> Register:
        return Register(f"{self.name}_base", Span(0, (self.words - gcd(self.frame, self.words)) // self.unit))

    def address(self, within: Node) -> Node:
        """Of the word that is at `within` in the frame."""
        bits, graph = max((self.words - 1).bit_length(), 1), within.graph
        if self.frame % self.words == 0:
            return within.wrap(bits)
        base = graph.intern(Kind.READ, (), self.base.span, self.base)
        return (base * self.unit + within.wrap(bits)).wrap(bits)
