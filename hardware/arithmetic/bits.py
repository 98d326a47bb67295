"""Shifters, counters and adders that the integer and the float operators are both made of."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import LUT_INPUTS, Kind, Node, Operand, Span, gate, tree
from ..selection import selected

_LONGEST_CARRY = 130  # bits: about what one cycle at 100 MHz holds


def fit(value: Node, width: int) -> Node:
    """`value` modulo 2 ** `width`, left alone where it has no more bits than that."""
    return value if value.width <= width and width > 1 else value.wrap(width, signed=width > 1)


def add(a: Node, b: Node) -> Node:
    """`a + b`, as several carry chains where one would be too slow for a stage."""
    if max(a.width, b.width) <= _LONGEST_CARRY:
        return a + b
    low = a.wrap(_LONGEST_CARRY) + b.wrap(_LONGEST_CARRY)
    carry = low >> _LONGEST_CARRY
    high = add((a >> _LONGEST_CARRY).append(1, 1), (b >> _LONGEST_CARRY).append(carry, 1)) >> 1
    return high.append(low, _LONGEST_CARRY).within(a.span.low + b.span.low, a.span.high + b.span.high)


def subtract(a: Node, b: Node) -> Node:
    if max(a.width, b.width) <= _LONGEST_CARRY:
        return a - b
    return (add(a ^ -1, b) ^ -1).within(a.span.low - b.span.high, a.span.high - b.span.low)


def less(a: Node, b: Node) -> Node:
    return a < b if max(a.width, b.width) <= _LONGEST_CARRY else subtract(a, b) < 0


def at_least(value: Node, bound: int) -> Node:
    """Compares an unsigned value with a constant in a few LUTs, with no carry chain."""
    if not value.span.low < bound <= value.span.high:
        return value.graph.node(bound <= value.span.low)
    if value.width <= LUT_INPUTS:
        return value.lookup([int(n >= bound) for n in range(1 << value.width)])
    half = value.width // 2
    (above, below), high = divmod(bound, 1 << half), value >> half
    return at_least(value.wrap(half), below).mux(at_least(high, above), at_least(high, above + 1))


def invert_if(condition: Node, value: Node) -> Node:
    """-1 - `value` if the condition holds, else `value`."""
    return value ^ condition.wrap(1, signed=True)


def negate_if(condition: Node, value: Node) -> Node:
    return add(invert_if(condition, value), condition)


def magnitude(value: Node) -> Node:
    return negate_if(value < 0, value).within(0, max(-value.span.low, value.span.high))


def minimum(a: Node, b: Operand) -> Node:
    b = a.graph.node(b)
    return less(b, a).mux(b, a).within(min(a.span.low, b.span.low), min(a.span.high, b.span.high))


def maximum(a: Node, b: Operand) -> Node:
    b = a.graph.node(b)
    return less(a, b).mux(b, a).within(max(a.span.low, b.span.low), max(a.span.high, b.span.high))


def saturate(value: Node, width: int) -> Node:
    """An unsigned value in `width` bits, all of them set if it does not fit."""
    return (value >> width).eq(0).mux(value.wrap(width), (1 << width) - 1)


def _digits(amount: Node) -> list[Node]:
    """Parts that add up to a shift amount, highest first. Each is one level of four-way multiplexers."""
    if amount.constant is not None:
        return [amount]
    return [amount[at : at + 2] << at for at in reversed(range(0, amount.width, 2))]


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
    for digit in _digits(amount.wrap(reach)):
        shifted = shifted >> digit
    return (amount >> reach).eq(0).mux(shifted, value >> value.width)


def low_mask(count: Node, width: int) -> Node:
    """The low `count` of `width` bits set."""
    reach = (width - 1).bit_length()
    mask = (count.graph.node(-1) << count.wrap(reach)).wrap(width) ^ ((1 << width) - 1)
    return (count >> reach).eq(0).mux(mask, (1 << width) - 1)


def shift_out(value: Node, amount: Node, width: int) -> tuple[Node, Node]:
    """`value >> amount`, which must be unsigned and fit `width` bits, and whether a set bit was lost."""
    reach = (value.width - 1).bit_length()
    near, beyond = amount.wrap(reach), (amount >> reach).ne(0)
    lost = beyond & value.ne(0)
    for at in reversed(range(0, near.width, 2)):
        digit, occupied = near[at : at + 2], value.graph.node(0)
        for part in reversed(range(digit.span.high)):
            occupied = occupied.append(value[part << at : (part + 1) << at].ne(0), 1)
        lost |= occupied.append(digit, 2).lookup([int(n >> 2 & ~(-1 << n % 4) > 0) for n in range(32)])
        value = (value >> (digit << at)).wrap(width + (1 << at) - 1)
    return beyond.mux(0, value), lost


def one_of(digit: Node, words: Sequence[Node]) -> Node:
    """`words[digit]`, of up to four, in one level of logic.

    Synthesis tends to keep the order of the two choices. That which maps best depends on the LUTs' size.
    """
    if len(words) <= 2 or digit.constant is not None:
        return selected(digit, dict(enumerate(words)))
    if digit.graph.lut_inputs > LUT_INPUTS:
        formula = (Kind.MUX, 1, (Kind.MUX, 0, 5, 4) if len(words) == 4 else 4, (Kind.MUX, 0, 3, 2))
    else:
        formula = (Kind.MUX, 0, (Kind.MUX, 1, 5, 3) if len(words) == 4 else 3, (Kind.MUX, 1, 4, 2))
    return gate(formula, digit[0], digit[1], *words)


def shift_by_digit(value: Node, digit: Node, stride: int, width: int) -> tuple[Node, Node]:
    """`width` bits of `value >> digit * stride`, and whether a set bit was lost."""
    digits = range(digit.span.high + 1)
    kept = one_of(digit, [value[n * stride : n * stride + width] for n in digits])
    parts = [value[n * stride : (n + 1) * stride].ne(0) for n in digits[:-1]]
    return kept, one_of(digit, [value.graph.any(parts[:n]) for n in digits])


def _first_set(flags: list[Node]) -> tuple[Node, Node]:
    """Whether any flag is set, and the position of the first that is, or else of the last flag."""
    if len(flags) == 1:
        return flags[0], flags[0].graph.node(0)
    levels = (len(flags) - 1).bit_length() - 1
    (early, first), (late, second) = map(_first_set, (flags[: 1 << levels], flags[1 << levels :]))
    return early | late, (~early).append(early.mux(first, second), levels)


def _zeros_before_one(nibbles: list[Node], zeros: list[int]) -> tuple[Node, Node]:
    """How many nibbles come before the first that is not zero, and that one's entry in `zeros`."""
    flags = [nibble.ne(0) for nibble in nibbles]
    pairs = [(flag, nibble.lookup(zeros)) for flag, nibble in zip(flags, nibbles, strict=True)]
    return _first_set(flags)[1], tree(lambda a, b: (a[0] | b[0], a[0].mux(a[1], b[1])), pairs)[1]


def _nibbles_above(value: Node, width: int) -> tuple[Node, Node]:
    """The leading zeros of a value that is not 0, in whole nibbles and further bits."""
    padded = value << (-width % 4)
    nibbles = [padded[at : at + 4] for at in reversed(range(0, width, 4))]
    return _zeros_before_one(nibbles, [4 - max(n.bit_length(), 1) for n in range(16)])


def zeros_above(value: Node, width: int) -> Node:
    """The leading zeros of a value that is not 0."""
    nibbles, rest = _nibbles_above(value, width)
    return nibbles.append(rest, 2)


def leading_zeros(value: Node, width: int) -> Node:
    """Of an unsigned value of `width` bits."""
    return zeros_above(value.append(1, 1), value.width + 1).within(0, value.width) + (width - value.width)


def trailing_zeros(value: Node, width: int) -> Node:
    ended = value.graph.node(1).append(value, width)
    zeros = [((n | 8) & -(n | 8)).bit_length() - 1 for n in range(16)]
    nibbles, rest = _zeros_before_one([ended[at : at + 4] for at in range(0, width + 1, 4)], zeros)
    return nibbles.append(rest, 2).within(0, width)


def normalise(value: Node, width: int, limit: Node | None = None) -> tuple[Node, Node]:
    """Shift left until bit `width` - 1 is set, but by `limit` at most. Gives the value and the distance."""
    guide = value if limit is None else value | shift_right(value.graph.node(1 << width >> 1), limit)
    searched = width if limit is None else min(width, limit.span.high + 1)
    nibbles, rest = _nibbles_above(guide >> (width - searched), searched)
    for digit in (*(part << 2 for part in _digits(nibbles)), rest):
        value = (value << digit).wrap(width)
    return value, nibbles.append(rest, 2)


def population(value: Node) -> Node:
    """How many bits of an unsigned value are set."""
    counts = [nibble.bit_count() for nibble in range(16)]
    return value.graph.sum(value[at : at + 4].lookup(counts) for at in range(0, value.width, 4))


def weighted_sum(terms: list[tuple[int, Node]]) -> Node:
    """The sum of `value << position` over (position, value) pairs.

    Bits that only one side of an addition has go round the adder.
    """

    def join(low: tuple[int, Node], high: tuple[int, Node]) -> tuple[int, Node]:
        at, gap = low[0], high[0] - low[0]
        if Span.bits(gap).holds(low[1].span):
            return at, high[1].append(low[1], gap)
        return at, add(high[1], low[1] >> gap).append(low[1], gap)

    at, total = tree(join, sorted(terms, key=lambda term: term[0]))
    return total << at
