"""Shifters, counters and adders that the integer and the float operators are both made of."""

from __future__ import annotations

from ..graph import Node, Operand, Span, tree


def fit(value: Node, width: int) -> Node:
    """`value` modulo 2 ** `width`, left alone where it has no more bits than that."""
    return value if value.width <= width and width > 1 else value.wrap(width, signed=width > 1)


def invert_if(condition: Node, value: Node) -> Node:
    """-1 - `value` if the condition holds, else `value`."""
    return value ^ condition.wrap(1, signed=True)


def negate_if(condition: Node, value: Node) -> Node:
    return invert_if(condition, value) + condition


def magnitude(value: Node) -> Node:
    return negate_if(value < 0, value).within(0, max(-value.span.low, value.span.high))


def minimum(a: Node, b: Operand) -> Node:
    b = a.graph.node(b)
    return (b < a).mux(b, a).within(min(a.span.low, b.span.low), min(a.span.high, b.span.high))


def maximum(a: Node, b: Operand) -> Node:
    b = a.graph.node(b)
    return (a < b).mux(b, a).within(max(a.span.low, b.span.low), max(a.span.high, b.span.high))


def saturate(value: Node, width: int) -> Node:
    """An unsigned value in `width` bits, all of them set if it does not fit."""
    return (value >> width).eq(0).mux(value.wrap(width), (1 << width) - 1)


def _digits(amount: Node) -> list[Node]:
    """Parts that add up to a shift amount, lowest first. Each is one level of four-way multiplexers."""
    if amount.constant is not None:
        return [amount]
    return [amount[at : at + 2] << at for at in range(0, amount.width, 2)]


def shift_left(value: Node, amount: Node, width: int) -> Node:
    """`value << amount` modulo 2 ** `width`, for any unsigned amount."""
    reach = (width - 1).bit_length()
    for digit in _digits(amount.wrap(reach)):
        value = value << digit
        value = value if value.width <= width else value.wrap(width)
    return (amount >> reach).eq(0).mux(value, 0)


def shift_right(value: Node, amount: Node) -> Node:
    """`value >> amount`, for any unsigned amount."""
    reach = (value.width - 1).bit_length()
    shifted = value
    for digit in reversed(_digits(amount.wrap(reach))):
        shifted = shifted >> digit
    return (amount >> reach).eq(0).mux(shifted, value >> value.width)


def _zeros_before_one(bits: list[Node]) -> tuple[Node, Node]:
    """Whether any of the bits is set, and if so how many come before the first that is."""
    if len(bits) == 1:
        return bits[0], bits[0].graph.node(0)
    levels = (len(bits) - 1).bit_length() - 1
    (early, first), (late, second) = map(_zeros_before_one, (bits[: 1 << levels], bits[1 << levels :]))
    return early | late, (~early).append(early.mux(first, second), levels)


def leading_zeros(value: Node, width: int) -> Node:
    """Of an unsigned value of `width` bits."""
    used = value.width
    bits = [value[at] for at in reversed(range(used))]
    return _zeros_before_one([*bits, value.graph.node(1)])[1].within(0, used) + (width - used)


def trailing_zeros(value: Node, width: int) -> Node:
    bits = [value[at] for at in range(width)]
    return _zeros_before_one([*bits, value.graph.node(1)])[1].within(0, width)


def population(value: Node) -> Node:
    """How many bits of an unsigned value are set."""
    counts = [nibble.bit_count() for nibble in range(16)]
    return value.graph.sum(value[at : at + 4].lookup(counts) for at in range(0, value.width, 4))


def weighted_sum(terms: list[tuple[int, Node]], width: int | None = None) -> Node:
    """The sum of `value << position` over (position, value) pairs, modulo 2 ** `width` if that is given.

    Bits that only one side of an addition has go round the adder.
    """

    def add(low: tuple[int, Node], high: tuple[int, Node]) -> tuple[int, Node]:
        at, gap = low[0], high[0] - low[0]
        if Span.bits(gap).holds(low[1].span):
            return at, high[1].append(low[1], gap)
        total = (high[1] + (low[1] >> gap)).append(low[1], gap)
        return at, total if width is None else fit(total, width - at)

    at, total = tree(add, sorted(terms, key=lambda term: term[0]))
    return total << at
