"""How long each node takes, from a family's delays."""

from __future__ import annotations

from itertools import count

from ...targets.family import Family
from ..graph import LUT_INPUTS, Kind, Node

# The parts of a cycle kept free for routes longer than the model expects. A unit is placed compactly.
MARGIN, UNIT_MARGIN = 0.22, 0.15


def delay(node: Node, family: Family) -> float:
    """Nanoseconds from the node's last operand to its result. Wiring takes none."""
    delays, widest = family.delays, max((x.width for x in node.operands), default=0)
    has_constant = any(x.kind is Kind.CONST for x in node.operands)
    fanout = delays.fanout * (node.width - 1)
    match node.kind:
        case Kind.ADD | Kind.SUB | Kind.LT:
            return carry_delay(widest, family) + (delays.comparison if node.kind is Kind.LT else 0)
        case Kind.MUL:
            narrowest = min(x.width for x in node.operands)
            return delays.dsp if widest <= family.dsp[0] and narrowest <= family.dsp[1] else delays.dsp_pair
        case Kind.AND | Kind.OR | Kind.XOR:
            return 0 if has_constant else delays.gate + fanout
        case Kind.MUX:
            return (delays.mask if has_constant else delays.select) + fanout
        case Kind.EQ:
            return delays.gate * (widest * (1 if has_constant else 2) - 1).bit_length()
        case Kind.SHL | Kind.SHR:
            value, amount = node.operands
            if amount.kind is Kind.SHIFT and amount.parameter > 0:
                amount = amount.operands[0]
            if value.kind is Kind.CONST:
                return delays.gate * amount.width
            return delays.select + delays.select_more * (amount.width - 1) + delays.fanout * value.width
        case Kind.TABLE:
            return delays.gate * max(widest - 2, 2) + fanout
        case Kind.GATES:
            widths = [x.width for x in node.operands if x.kind is not Kind.CONST]
            return delays.select + delays.select_more * (len(widths) > LUT_INPUTS) + fanout * (1 in widths)
        case Kind.PARITY:
            return parity_delay(max(mask.bit_count() for mask in node.parameter), family)
        case Kind.LOAD | Kind.STORE:
            return delays.bank_input
        case Kind.POP:  # through the FIFO's control, to its counters and to the task's enable
            return 2 * delays.select + delays.carry
        case Kind.PUSH:
            return delays.bank_input
        case Kind.WRITE:
            return delays.register_input
        case _:
            return 0


def carry_delay(width: int, family: Family) -> float:
    delays = family.delays
    return delays.select if width <= 2 else delays.carry + delays.carry_bit * width


def parity_delay(bits: int, family: Family) -> float:
    """A tree of LUTs, each about as slow as a multiplexer."""
    return family.delays.select * next(levels for levels in count() if LUT_INPUTS**levels >= bits)


def bank_output(depth: int, family: Family) -> float:
    """When a bank's data arrives. That of several pieces comes from registers, through a multiplexer."""
    delays, levels = family.delays, (len(family.rams.pieces(depth)) - 1).bit_length()
    return delays.far_bank_output + delays.select * levels if levels else delays.bank_output
