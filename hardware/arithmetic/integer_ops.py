"""The hardware of each integer op."""

from __future__ import annotations

import operator
from collections.abc import Callable

from xdsl.ir import Operation

from ...ir.types import bit_width
from ..graph import Node
from . import bits
from .integer_power import integer_power
from .products import multiply
from .quotients import division

Results = Node | tuple[Node, ...]
Rule = Callable[..., Results]  # takes the op, then a node for each operand


def _reading(signed: bool | None) -> Callable[[Callable[..., Results]], Rule]:
    """Rules from functions of the first operand's width and the operands, read as signed or not."""

    def rule(build: Callable[..., Results]) -> Rule:
        def apply(op: Operation, *operands: Node) -> Results:
            width = bit_width(op.operands[0].type)
            return build(width, *(x if signed is None else x.wrap(width, signed) for x in operands))

        return apply

    return rule


_signed, _unsigned, _either = _reading(True), _reading(False), _reading(None)


def _plain(build: Callable[..., Results]) -> Callable[..., Results]:
    return lambda _, *operands: build(*operands)


def _halves(value: Node, width: int) -> tuple[Node, Node]:
    return value, value >> width


def _equal(width: int, a: Node, b: Node) -> Node:
    signed = (a.span | b.span).signed
    return a.wrap(width, signed).eq(b.wrap(width, signed))


def _of_both_signs(name: str, build: Callable[..., Results]) -> dict[str, Rule]:
    return {name.format("s"): _signed(build), name.format("u"): _unsigned(build)}


INTEGER_RULES: dict[str, Rule] = {
    "arith.addi": _either(_plain(bits.add)),
    "arith.subi": _either(_plain(bits.subtract)),
    "arith.andi": _either(_plain(operator.and_)),
    "arith.ori": _either(_plain(operator.or_)),
    "arith.xori": _either(_plain(operator.xor)),
    "arith.muli": _either(lambda n, a, b: multiply(a, b, n)),
    "arith.addui_extended": _unsigned(lambda n, a, b: _halves(bits.add(a, b), n)),
    **_of_both_signs("arith.mul{}i_extended", lambda n, a, b: _halves(multiply(a, b, 2 * n), n)),
    **_of_both_signs("arith.div{}i", lambda _, a, b: division("div", a, b)),
    **_of_both_signs("arith.rem{}i", lambda _, a, b: division("rem", a, b)),
    **_of_both_signs("arith.ceildiv{}i", lambda _, a, b: division("ceildiv", a, b)),
    "arith.floordivsi": _signed(lambda _, a, b: division("floordiv", a, b)),
    **_of_both_signs("arith.min{}i", _plain(bits.minimum)),
    **_of_both_signs("arith.max{}i", _plain(bits.maximum)),
    "arith.shli": _either(lambda n, a, b: bits.shift_left(a, b.wrap(n), n)),
    **_of_both_signs("arith.shr{}i", lambda n, a, b: bits.shift_right(a, b.wrap(n))),
    "arith.cmpi eq": _either(_equal),
    "arith.cmpi ne": _either(lambda n, a, b: ~_equal(n, a, b)),
    **_of_both_signs("arith.cmpi {}lt", _plain(bits.less)),
    **_of_both_signs("arith.cmpi {}le", lambda _, a, b: ~bits.less(b, a)),
    **_of_both_signs("arith.cmpi {}gt", lambda _, a, b: bits.less(b, a)),
    **_of_both_signs("arith.cmpi {}ge", lambda _, a, b: ~bits.less(a, b)),
    "arith.select": lambda _, condition, a, b: condition.wrap(1).mux(a, b),
    **_of_both_signs("arith.ext{}i", lambda _, a: a),
    "arith.trunci": lambda _, a: a,
    "arith.bitcast": lambda _, a: a,
    "arith.index_cast": _signed(lambda _, a: a),
    "arith.index_castui": _unsigned(lambda _, a: a),
    "math.absi": _signed(_plain(bits.magnitude)),
    "math.ctlz": _unsigned(lambda n, a: bits.leading_zeros(a, n)),
    "math.cttz": _either(lambda n, a: bits.trailing_zeros(a, n)),
    "math.ctpop": _unsigned(_plain(bits.population)),
    "math.ipowi": _signed(lambda n, a, b: integer_power(a, b, n)),
}


def _narrow_product(op: Operation, width: int, a: Node, b: Node) -> Node:
    """The width is rounded up to whole limbs, so that products of nearly the same size can share a unit."""
    limb = a.graph.limb
    whole = min(max(-(-(width - 1) // limb), 1) * limb + 1, bit_width(op.results[0].type))
    return multiply(bits.fit(a, width), bits.fit(b, width), whole)


def _narrow_shift(op: Operation, width: int, a: Node, b: Node) -> Node:
    return bits.shift_left(bits.fit(a, width), b.wrap(bit_width(op.results[0].type)), width)


def _modular(build: Callable[[Node, Node], Node]) -> Rule:
    return lambda _, width, a, b: build(bits.fit(a, width), bits.fit(b, width))


# For ops of which only some low bits are read. Each takes the op, how many, and the operands.
NARROW_RULES: dict[str, Rule] = {
    "arith.addi": _modular(bits.add),
    "arith.subi": _modular(bits.subtract),
    "arith.muli": _narrow_product,
    "arith.shli": _narrow_shift,
}
