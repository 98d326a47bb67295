"""What a schedule's logic is made of, by the kinds that each family has a price for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from itertools import pairwise

from ...targets.family import LogicKind
from ..graph import LUT_INPUTS, Kind, Node, parity_luts
from .bits import WIRING, LiveBits

_SHIFT_REGISTER = range(3, 33)  # the lengths of one `LogicKind.DELAY_LINE`

Tally = Counter[LogicKind]
Product = tuple[int, int, int]  # the widths of the wider operand, the other one and the result


def _split(both: LogicKind, one: LogicKind, a: int, b: int, live: int) -> dict[LogicKind, int]:
    return {both: (a & b).bit_count(), one: (live & ~(a & b)).bit_count()}


def _carry_chain(node: Node, live: int, a: int, b: int) -> dict[LogicKind, int]:
    first = (a & b or a | b) & -(a & b or a | b)
    return _split(LogicKind.ADDER, LogicKind.INCREMENT, a, b, ((1 << live.bit_length()) - 1) & -first)


def _shifter(node: Node, live: int, a: int, b: int) -> dict[LogicKind, int]:
    return {LogicKind.SHIFTER: live.bit_count() * (b.bit_count() if a else 1)}


def _gates(node: Node, live: int, *operands: int) -> dict[LogicKind, int]:
    if len(operands) <= LUT_INPUTS:
        return {LogicKind.SELECT: live.bit_count()}
    inputs = sum((live & word).bit_count() for word in operands[2:])  # a choice among four words
    return {LogicKind.SHIFTER: inputs // 2 if node.graph.lut_inputs > LUT_INPUTS else inputs}


def _parities(node: Node, live: int, a: int) -> dict[LogicKind, int]:
    rows = {row & a for at, row in enumerate(node.parameter) if live >> at & 1}
    return {LogicKind.TABLE: sum(parity_luts(row.bit_count()) for row in rows)}


# From a node, its live bits and those of its operands. Wiring takes no area.
_AREAS: dict[Kind, Callable[..., dict[LogicKind, int]]] = {
    Kind.ADD: _carry_chain,
    Kind.SUB: _carry_chain,
    Kind.LT: lambda _, live, a, b: {LogicKind.COMPARISON: (a | b).bit_count()},
    Kind.EQ: lambda _, live, a, b: {LogicKind.EQUALITY: a.bit_count() + b.bit_count()},
    **dict.fromkeys(
        (Kind.AND, Kind.OR, Kind.XOR), lambda _, live, a, b: {LogicKind.GATE: (a & b).bit_count()}
    ),
    Kind.MUX: lambda _, live, bit, a, b: _split(LogicKind.SELECT, LogicKind.MASK, a, b, live & (a | b)),
    Kind.SHL: _shifter,
    Kind.SHR: _shifter,
    Kind.TABLE: lambda node, live, a: {LogicKind.TABLE: live.bit_count() * -(-len(node.parameter) // 16)},
    Kind.GATES: _gates,
    Kind.PARITY: _parities,
    Kind.MUL: lambda _, live, a, b: {LogicKind.PRODUCT: live.bit_count() + a.bit_count() + b.bit_count()},
}


def tally(bits: LiveBits) -> Tally:
    """The logic and the delay lines, without the units and banks that the schedule uses."""
    total: Tally = Counter()
    for node in bits.schedule.nodes:
        if (live := bits.live(node)) and node.kind not in (*WIRING, Kind.CONST):
            if node.kind in _AREAS:
                total.update(_AREAS[node.kind](node, live, *bits.operands(node)))
            total.update(_delay_line(bits.read[node], plain=node.width > 1))
    return total


def products(bits: LiveBits, same: Mapping[Node, Hashable] | None = None) -> list[Product]:
    """The multiplications that synthesis keeps.

    Inputs with one value in `same` are one signal, as in a square, whose two cross products are merged.
    """

    def signal(node: Node) -> Hashable:
        if node.kind in WIRING:
            return node.kind, node.parameter, *map(signal, node.operands)
        return (same or {}).get(node, node)

    found = {}
    for node in bits.schedule.nodes:
        if node.kind is Kind.MUL and (live := bits.live(node)):
            a, b = sorted(min(operand.width, live.bit_length()) for operand in node.operands)
            found[frozenset(map(signal, node.operands))] = b, a, live.bit_length()
    return list(found.values())


def _delay_line(read: dict[int, int], plain: bool) -> Tally:
    """A line runs from one place where a bit is read to the next. It is `plain` if nothing clears it."""
    total: Tally = Counter()
    places = sorted({0, *read}, reverse=True)
    passing = 0
    for end, start in pairwise(places):
        passing |= read[end]
        length, width = end - start, passing.bit_count()
        if plain and length >= _SHIFT_REGISTER.start:
            total[LogicKind.DELAY] += width * length
            total[LogicKind.DELAY_LINE] += width * -(-length // _SHIFT_REGISTER[-1])
        else:
            total[LogicKind.REGISTER] += width * length
    return total
