"""The hardware of each float op."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from xdsl.ir import Operation, SSAValue

from ....ir.errors import TepalError
from ....ir.marks import flushes_subnormals
from ....ir.semantics.scalars import FLUSHING
from ....ir.types import bit_width, element_type
from ...graph import Node, Span, Unit
from ..integer_ops import Rule
from . import units
from .conversions import DIRECTIONS, to_whole
from .formats import FORMATS, Float, Format
from .order import PREDICATES, compare, extreme
from .sums import scale


def _format(value: SSAValue) -> Format:
    return FORMATS[element_type(value.type)]


def _read_by(op: Operation) -> Format:
    """The format of an op's operands."""
    form = _format(op.operands[0])
    return replace(form, flushes=True) if op.name in FLUSHING and flushes_subnormals(op) else form


def _inline(build: Callable[..., Node]) -> Rule:
    """A rule from a function of the operands as floats."""
    return lambda op, *operands: build(*(Float(_read_by(op), x) for x in operands))


def _calling(unit_of: Callable[[Operation], Unit]) -> Rule:
    return lambda op, *operands: operands[0].graph.call(unit_of(op), *operands)


def _named_unit(name: str, op: Operation) -> Unit:
    form = _read_by(op)
    if not units.has_unit(name, form):
        raise TepalError(f"there is no hardware for {op.name} on {form.name}; truncate to f32 first", op)
    return units.float_unit(name, form)


def _integer_power_unit(op: Operation) -> Unit:
    base, exponent = op.operands
    return units.integer_power_unit(_format(base), bit_width(element_type(exponent.type)))


def _conversion_unit(op: Operation) -> Unit:
    return units.conversion_unit(_format(op.operands[0]), _format(op.results[0]))


def _to_integer_unit(signed: bool, op: Operation) -> Unit:
    return units.to_integer_unit(_format(op.operands[0]), Span.bits(bit_width(op.results[0].type), signed))


def _from_integer(signed: bool, op: Operation, a: Node) -> Node:
    value = a.wrap(bit_width(op.operands[0].type), signed)
    whole_bytes = Span.bits(-(-value.width // 8) * 8, value.span.signed)
    return a.graph.call(units.from_integer_unit(whole_bytes, _format(op.results[0])), value)


def _call(name: str, a: Float, *others: Node) -> Node:
    graph = a.bits.graph
    return graph.call(units.float_unit(name, a.format, *graph.shapes), a.bits, *others)


def _power_of_two(a: Float) -> int | None:
    """The exponent of a constant that is plus or minus a power of two."""
    significand, exponent = a.significand.constant, a.real.exponent.constant
    if (
        a.bits.constant is None
        or not significand
        or exponent is None
        or (a.is_special | a.is_flushed).constant
    ):
        return None
    return exponent + significand.bit_length() - a.format.precision if significand.bit_count() == 1 else None


def _scaled(a: Float, by: Float, power: int) -> Node:
    return scale(Float(a.format, a.with_sign(a.sign ^ by.sign)), power)


def _multiply(a: Float, b: Float) -> Node:
    for x, y in ((a, b), (b, a)):
        if (power := _power_of_two(y)) is not None:
            return _scaled(x, y, power)
    return _call("mul", a, b.bits)


def _divide(a: Float, b: Float) -> Node:
    power = _power_of_two(b)
    return _call("div", a, b.bits) if power is None else _scaled(a, b, -power)


# The ops that have no single right answer, each with its unit.
APPROXIMATED: dict[str, Callable[[Operation], Unit]] = {
    **{f"math.{name}": partial(_named_unit, name) for name in units.ELEMENTARY},
    "math.fpowi": _integer_power_unit,
}

FLOAT_RULES: dict[str, Rule] = {
    "arith.addf": _inline(lambda a, b: _call("add", a, b.bits)),
    "arith.subf": _inline(lambda a, b: _call("add", a, b.with_sign(~b.sign))),
    "arith.mulf": _inline(_multiply),
    "arith.divf": _inline(_divide),
    "arith.remf": _calling(partial(_named_unit, "rem")),
    "math.fma": _inline(lambda a, b, c: _call("fma", a, b.bits, c.bits)),
    "math.sqrt": _calling(partial(_named_unit, "sqrt")),
    "arith.negf": _inline(lambda a: a.with_sign(~a.sign)),
    "math.absf": _inline(lambda a: a.magnitude),
    "math.copysign": _inline(lambda a, b: a.with_sign(b.sign)),
    "arith.minimumf": _inline(partial(extreme, largest=False, nan_wins=True)),
    "arith.maximumf": _inline(partial(extreme, largest=True, nan_wins=True)),
    "arith.minnumf": _inline(partial(extreme, largest=False, nan_wins=False)),
    "arith.maxnumf": _inline(partial(extreme, largest=True, nan_wins=False)),
    **{f"arith.cmpf {name}": _inline(partial(compare, relations=held)) for name, held in PREDICATES.items()},
    **{f"math.{name}": _inline(partial(to_whole, direction=name)) for name in DIRECTIONS},
    "arith.extf": _calling(_conversion_unit),
    "arith.truncf": _calling(_conversion_unit),
    "arith.fptosi": _calling(partial(_to_integer_unit, True)),
    "arith.fptoui": _calling(partial(_to_integer_unit, False)),
    "arith.sitofp": partial(_from_integer, True),
    "arith.uitofp": partial(_from_integer, False),
    **{name: _calling(unit_of) for name, unit_of in APPROXIMATED.items()},
}
