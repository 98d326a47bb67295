"""The delay model: nanoseconds on an ECP5 of speed grade 6, routing included.

The figures are fitted to nextpnr's results for whole units, where synthesis merges neighbouring gates.
`benchmarks/units.py` gives the clock rates that they lead to.
"""

from __future__ import annotations

from collections.abc import Callable

from ..graph import Kind, Node

REGISTER = 1.0  # clock to output plus set-up: the part of every cycle that logic cannot use
# The parts of a cycle kept free for routes longer than the model expects. A unit is placed compactly.
MARGIN, UNIT_MARGIN = 0.22, 0.15
_BANK_INPUT = 7.0  # the multiplexer between a port's users, the way to the block RAM and its set-up
UNIT_INPUT = 3.5  # the multiplexer between a unit's users
FAR_UNIT_INPUT = 6.0  # the same, with its users all over the chip
REGISTER_INPUT = 1.0  # the multiplexer between a register's writers

_BANK_OUTPUT = 8.5  # block RAM and the way from it leave no time for logic
_FAR = 2.0  # from the pieces of a bank that is spread over the chip
_GATE = 0.5  # of two inputs: a LUT4 and its wire hold two levels of them
_MASK = 0.65  # a choice between a word and a constant
_SELECT = 1.1  # a two-way multiplexer
_SELECT_MORE = 0.7  # each doubling of a multiplexer's ways
_FANOUT = 0.008  # each bit of a word that one signal steers
_CARRY = 2.2  # into a carry chain and out again
_CARRY_BIT = 0.03
_COMPARISON = 0.3  # from the last carry to logic
_DSP = 6.7
_DSP_BITS = 18
_DSP_PAIR = 10.0  # synthesis makes a wider product from two blocks and an adder


def _widest(node: Node) -> int:
    return max(x.width for x in node.operands)


def _has_constant(node: Node) -> bool:
    return any(x.kind is Kind.CONST for x in node.operands)


def _carry_chain(node: Node) -> float:
    return _SELECT if _widest(node) <= 2 else _CARRY + _CARRY_BIT * _widest(node)


def _equality(node: Node) -> float:
    inputs = _widest(node) * (1 if _has_constant(node) else 2)
    return _GATE * (inputs - 1).bit_length()


def _shifter(node: Node) -> float:
    value, amount = node.operands
    if amount.kind is Kind.SHIFT and amount.parameter > 0:
        amount = amount.operands[0]
    if value.kind is Kind.CONST:
        return _GATE * amount.width
    return _SELECT + _SELECT_MORE * (amount.width - 1) + _FANOUT * value.width


def _bitwise(node: Node) -> float:
    return 0 if _has_constant(node) else _GATE + _FANOUT * (node.width - 1)


def bank_output(pieces: int) -> float:
    """When a bank's data arrives. That of several pieces comes from registers, through a multiplexer."""
    return _BANK_OUTPUT if pieces == 1 else _FAR + _SELECT * (pieces - 1).bit_length()


_DELAYS: dict[Kind, Callable[[Node], float]] = {
    Kind.ADD: _carry_chain,
    Kind.SUB: _carry_chain,
    Kind.LT: lambda node: _carry_chain(node) + _COMPARISON,
    Kind.MUL: lambda node: _DSP if _widest(node) <= _DSP_BITS else _DSP_PAIR,
    Kind.AND: _bitwise,
    Kind.OR: _bitwise,
    Kind.XOR: _bitwise,
    Kind.MUX: lambda node: (_MASK if _has_constant(node) else _SELECT) + _FANOUT * (node.width - 1),
    Kind.EQ: _equality,
    Kind.SHL: _shifter,
    Kind.SHR: _shifter,
    Kind.TABLE: lambda node: _GATE * max(_widest(node) - 2, 2) + _FANOUT * (node.width - 1),
    Kind.LOAD: lambda _: _BANK_INPUT,
    Kind.STORE: lambda _: _BANK_INPUT,
    Kind.WRITE: lambda _: REGISTER_INPUT,
}


def delay(node: Node) -> float:
    """From the node's last operand to its result. Wiring takes no time."""
    return _DELAYS[node.kind](node) if node.kind in _DELAYS else 0
