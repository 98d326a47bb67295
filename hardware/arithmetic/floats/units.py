"""The float operators as shareable units, each made once."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ...graph import Node, Span, Unit
from ..recurrences import Stepped
from . import bounded, conversions, exponentials, products, quotients, sums
from .formats import Float, Format

# By name: how many operands each takes, and what builds it.
ROUNDED: dict[str, tuple[int, Callable[..., Node]]] = {
    "add": (2, sums.add),
    "mul": (2, products.multiply),
    "fma": (3, sums.fused_multiply_add),
    "div": (2, quotients.divide),
    "sqrt": (1, quotients.square_root),
    "rem": (2, quotients.remainder),
}
ELEMENTARY: dict[str, tuple[int, Callable[..., Node]]] = {
    "exp": (1, exponentials.exp),
    "exp2": (1, exponentials.exp2),
    "log": (1, exponentials.log),
    "log2": (1, exponentials.log2),
    "rsqrt": (1, exponentials.reciprocal_root),
    "powf": (2, exponentials.power),
    "tanh": (1, bounded.tanh),
    "erf": (1, bounded.erf),
    "sin": (1, bounded.sin),
    "cos": (1, bounded.cos),
}
_OPERATORS = ROUNDED | ELEMENTARY
_STEPPED = ("div", "sqrt")


def has_unit(name: str, form: Format) -> bool:
    return form.width <= bounded.WIDEST or name not in ("tanh", "erf")


@cache
def float_unit(name: str, form: Format, *shapes: int) -> Unit:
    """`shapes` are those of a `Graph`."""
    arity, build = _OPERATORS[name]
    title, spans = f"{name}_{form.name}" + "_flushing" * form.flushes, [form.span] * arity
    if name in _STEPPED:
        return Stepped(title, spans, lambda steps, *xs: build(steps, *(Float(form, x) for x in xs)))
    return Unit(title, spans, lambda *xs: build(*(Float(form, x) for x in xs)), *shapes)


@cache
def integer_power_unit(form: Format, width: int) -> Unit:
    """Takes the bit pattern of a signed exponent."""

    def build(a: Node, n: Node) -> Node:
        return exponentials.integer_power(Float(form, a), n.wrap(width, signed=True))

    return Unit(f"powi_{form.name}_i{width}", (form.span, Span.bits(width)), build)


@cache
def conversion_unit(source: Format, to: Format) -> Unit:
    name = f"{source.name}_to_{to.name}"
    return Unit(name, [source.span], lambda a: conversions.convert(Float(source, a), to))


def _integer_name(span: Span) -> str:
    return f"{'i' if span.signed else 'u'}{span.width}"


@cache
def from_integer_unit(source: Span, to: Format) -> Unit:
    name = f"{_integer_name(source)}_to_{to.name}"
    return Unit(name, [source], lambda a: conversions.from_integer(a, to))


@cache
def to_integer_unit(source: Format, to: Span) -> Unit:
    name = f"{source.name}_to_{_integer_name(to)}"
    return Unit(name, [source.span], lambda a: conversions.to_integer(Float(source, a), to))
