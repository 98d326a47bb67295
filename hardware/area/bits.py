"""Which bits of a schedule synthesis keeps: those that can be set, and that something reads.

Sets of bits are masks in two's complement, so a negative one has all bits from some position up.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_

from ..graph import MEANING, Kind, Node, wrapped
from ..scheduling.problem import EFFECTS, EXITS, Schedule, Tap

WIRING = (Kind.SHIFT, Kind.WRAP, Kind.CAT)
ALL = -1


def _up_to(mask: int) -> int:
    """All bits up to the highest of `mask`."""
    return ALL if mask < 0 else (1 << mask.bit_length()) - 1


def _sum(_: object, a: int, b: int) -> int:
    return (_up_to(a | b) << 1 | 1) & -((a | b) & -(a | b)) if a & b else a | b


def _product(_: object, a: int, b: int) -> int:
    return a and b and (ALL if min(a, b) < 0 else _up_to(a * b))


# The bits of a result that can be set, from the parameter and those of the operands.
_POSSIBLE: dict[Kind, Callable[..., int]] = {
    **{kind: MEANING[kind] for kind in (Kind.CONST, Kind.AND, Kind.OR, *WIRING)},
    Kind.XOR: MEANING[Kind.OR],
    Kind.MUX: lambda _, a, b, c: b | c if a else c,
    Kind.ADD: _sum,
    Kind.MUL: _product,
}

# The bits of each operand that are read, from the parameter and the bits of the result that are.
_READS: dict[Kind, Callable[..., tuple[int, ...]]] = {
    Kind.SHIFT: lambda p, mask: (MEANING[Kind.SHIFT](-p, mask),),
    Kind.WRAP: lambda _, mask: (mask,),
    Kind.CAT: lambda p, mask: (mask >> p, mask & ((1 << p) - 1)),
    Kind.MUX: lambda _, mask: (1, mask, mask),
    Kind.PARITY: lambda p, mask: (reduce(or_, (row for at, row in enumerate(p) if mask >> at & 1), 0),),
    Kind.SHL: lambda _, mask: (_up_to(mask), ALL),
    **dict.fromkeys((Kind.AND, Kind.OR, Kind.XOR), lambda _, mask: (mask, mask)),
    **dict.fromkeys((Kind.ADD, Kind.SUB, Kind.MUL), lambda _, mask: (_up_to(mask),) * 2),
}


def own(node: Node, mask: int) -> int:
    """The node's own bits that make up `mask` of its value: those above its width are its sign."""
    sign = node.span.signed and mask >> node.width != 0
    return wrapped(mask, node.width, False) | sign << (node.width - 1)


class LiveBits:
    """`given` has the bits that can be set in some inputs, and `wanted` those of outputs that are read."""

    def __init__(
        self, schedule: Schedule, given: Mapping[Node, int] | None = None, wanted: int = ALL
    ) -> None:
        self.schedule = schedule
        self.taps = {node: schedule.taps(node) for node in schedule.nodes}
        self.possible: dict[Node, int] = {}
        # For each node, the bits that are read after each number of registers of its delay line.
        self.read: dict[Node, dict[int, int]] = {node: {} for node in schedule.nodes}
        for node in schedule.nodes:
            operands = [self.possible.get(tap.source, ALL) for tap in self.taps[node]]
            rule = _POSSIBLE.get(node.kind)
            mask = rule(node.parameter, *operands) if rule else (given or {}).get(node, ALL)
            self.possible[node] = wrapped(mask, node.width, node.span.signed)
        self._pending: dict[Node, None] = {}
        for node in schedule.nodes:
            if node.kind in (*EFFECTS, *EXITS):
                for tap in self.taps[node]:
                    self._demand(tap, wanted)
        while self._pending:
            for node in reversed(schedule.nodes):
                if node in self._pending:
                    del self._pending[node]
                    self._propagate(node)

    def live(self, node: Node) -> int:
        mask = 0
        for bits in self.read[node].values():
            mask |= bits
        return mask

    def operands(self, node: Node) -> list[int]:
        """The bits of each operand that the node's logic takes in. A constant has none."""
        return [
            0 if tap.source.kind is Kind.CONST else own(tap.source, mask & self.possible[tap.source])
            for tap, mask in self._reads(node, self.live(node))
        ]

    def _reads(self, node: Node, mask: int) -> list[tuple[Tap, int]]:
        taps = self.taps[node]
        if node.kind is Kind.GATES:
            return [(tap, ALL if tap.source.width == 1 else mask) for tap in taps]
        masks = _READS[node.kind](node.parameter, mask) if node.kind in _READS else [ALL] * len(taps)
        return list(zip(taps, masks, strict=True))

    def _propagate(self, node: Node) -> None:
        """Synthesis merges the delay line of a slice with that of its source."""
        lines = [*self.read[node].items()] if node.kind in WIRING else [(0, self.live(node))]
        for later, bits in lines:
            for tap, mask in self._reads(node, bits):
                self._demand(Tap(tap.source, tap.registers + later), mask)

    def _demand(self, tap: Tap, mask: int) -> None:
        line = self.read[tap.source]
        before = line.get(tap.registers, 0)
        if fresh := own(tap.source, mask & self.possible[tap.source]) & ~before:
            line[tap.registers] = before | fresh
            self._pending[tap.source] = None
