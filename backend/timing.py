"""The delay model: nanoseconds on an ECP5 of speed grade 6, routing included."""

from __future__ import annotations

from .graph import Kind, Node

REGISTER = 1.0  # clock to output plus set-up: the part of every cycle that logic cannot use
BANK_OUTPUT = 6.5  # a block RAM's data arrives this much later than a register's
BANK_INPUT = 4.0  # the multiplexer between a port's users, the way to the block RAM and its set-up
UNIT_INPUT = 1.5  # the multiplexer between a unit's users
REGISTER_INPUT = 1.0  # the multiplexer between a register's writers

_LUT = 1.0


def delay(node: Node) -> float:
    """From the node's last operand to its result."""
    width = max((x.width for x in node.operands), default=0)
    by_constant = any(x.kind is Kind.CONST for x in node.operands)
    match node.kind:
        case Kind.ADD | Kind.SUB:
            return 1.5 + 0.037 * width
        case Kind.LT:
            return 1.5 + 0.06 * width
        case Kind.MUL:
            return 6.2
        case Kind.AND | Kind.OR | Kind.XOR:
            return 0 if by_constant else 0.6 * _LUT if width == 1 else _LUT
        case Kind.MUX:
            return _LUT + 0.01 * width
        case Kind.EQ:
            return _LUT * max(((width * (2 - by_constant) - 1).bit_length() + 1) // 2, 1)
        case Kind.SHL | Kind.SHR:
            return _LUT * node.operands[1].width
        case Kind.TABLE:
            return _LUT * max(1, (width - 2) / 2)
        case Kind.LOAD | Kind.STORE:
            return BANK_INPUT
        case Kind.WRITE:
            return REGISTER_INPUT
        case _:
            return 0
