"""The meaning of each scalar op, as a Python expression.

In a template, `a`, `b` and `c` are the operands, and `ua` and `ub` the first two read as unsigned. `width` is
the first operand's. `format` is the result's float format, and `half` is 2 ** (the result's width - 1).

Where MLIR gives poison, the templates say what tepal gives: a shift by the width or more moves every bit out,
a float outside an integer type saturates, NaN converts to 0, and the most negative number over -1 wraps.
The NaN that arithmetic gives is positive and quiet, as the hardware's is; `bitcast` and `copysign` can tell.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from ctypes import c_float
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Attribute, Operation

from ..dialects import arith
from ..marks import flushes_subnormals
from ..types import FLOAT_FORMATS, bit_width, element_type, is_float, is_integer
from . import functions

NAMESPACE: dict[str, Any] = {
    **{name: value for name, value in vars(functions).items() if not name.startswith("_")},
    **{format.name: format for format in FLOAT_FORMATS.values()},
    "c_float": c_float,
    "math": math,
}
"""The names that the expressions use."""

ELEMENTARY = (
    "exp exp2 expm1 log log2 log10 log1p erf sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)

# These are wrapped or rounded to the result's type. A double has more than twice the precision of any
# narrower format, so rounding a sum, product, quotient or root twice is the same as rounding it once.
_FITTED = {
    "arith.addi": "{a} + {b}",
    "arith.subi": "{a} - {b}",
    "arith.muli": "{a} * {b}",
    "arith.divsi": "quotient({a}, {b})",
    "arith.divui": "{ua} // {ub}",
    "arith.floordivsi": "{a} // {b}",
    "arith.ceildivsi": "-(-{a} // {b})",
    "arith.ceildivui": "-(-{ua} // {ub})",
    "arith.remui": "{ua} % {ub}",
    "arith.shli": "{a} << min({ub}, {width})",
    "arith.shrui": "{ua} >> min({ub}, {width})",
    "arith.trunci": "{a}",
    "arith.index_cast": "{a}",
    "arith.index_castui": "{ua}",
    "arith.fptoui": "saturate({a}, 0, 2 * {half} - 1)",
    "math.absi": "abs({a})",
    "math.ctlz": "{width} - {ua}.bit_length()",
    "math.cttz": "({a} & -{a}).bit_length() - 1 if {a} else {width}",
    "math.ctpop": "{ua}.bit_count()",
    "math.ipowi": "integer_power({a}, {b}, {width})",
    "arith.addf": "{a} + {b}",
    "arith.subf": "{a} - {b}",
    "arith.mulf": "{a} * {b}",
    "arith.divf": "divide({a}, {b})",
    "arith.truncf": "{a}",
    "math.sqrt": "elementary(math.sqrt, {a})",
    "math.rsqrt": "divide(1.0, elementary(math.sqrt, {a}))",
    "math.cbrt": "cube_root({a})",
    "math.powf": "power({a}, {b})",
    "math.fpowi": "power({a}, {b})",
    "math.atan2": "math.atan2({a}, {b})",
    **{f"math.{name}": f"elementary(math.{name}, {{a}})" for name in ELEMENTARY.split()},
}

# These give a value of the result's type as they are.
_EXACT = {
    "arith.remsi": "{a} - quotient({a}, {b}) * {b}",
    "arith.andi": "{a} & {b}",
    "arith.ori": "{a} | {b}",
    "arith.xori": "{a} ^ {b}",
    "arith.shrsi": "{a} >> min({ub}, {width})",
    "arith.minsi": "{a} if {a} < {b} else {b}",
    "arith.maxsi": "{a} if {a} > {b} else {b}",
    "arith.minui": "{a} if {ua} < {ub} else {b}",
    "arith.maxui": "{a} if {ua} > {ub} else {b}",
    "arith.select": "{b} if {a} else {c}",
    "arith.extsi": "{a}",
    "arith.extui": "{ua}",
    "arith.extf": "{a}",
    "arith.fptosi": "saturate({a}, -{half}, {half} - 1)",
    "arith.sitofp": "{format}.round_exact({a})",
    "arith.uitofp": "{format}.round_exact({ua})",
    "arith.negf": "-{a}",
    "arith.remf": "remainder({a}, {b})",
    "arith.maximumf": "maximum({a}, {b})",
    "arith.minimumf": "minimum({a}, {b})",
    "arith.maxnumf": "{b} if {a} != {a} else {a} if {b} != {b} else maximum({a}, {b})",
    "arith.minnumf": "{b} if {a} != {a} else {a} if {b} != {b} else minimum({a}, {b})",
    "math.absf": "abs({a})",
    "math.copysign": "math.copysign({a}, {b})",
    "math.fma": "fused_multiply_add({a}, {b}, {c}, {format})",
    "math.floor": "to_integral(math.floor, {a})",
    "math.ceil": "to_integral(math.ceil, {a})",
    "math.trunc": "to_integral(math.trunc, {a})",
    "math.round": "to_integral(half_away, {a})",
    "math.roundeven": "to_integral(round, {a})",
    "enzyme.binomial_progress": "binomial_progress({a}, {b})",
}

# Ops with two results, each of which is wrapped.
_PAIRS = {
    "arith.addui_extended": ("{a} + {b}", "{ua} + {ub} >> {width}"),
    "arith.mulsi_extended": ("{a} * {b}", "{a} * {b} >> {width}"),
    "arith.mului_extended": ("{a} * {b}", "{ua} * {ub} >> {width}"),
}

_ORDERS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_ORDERED = {
    "eq": "{a} == {b}",
    "ne": "{a} < {b} or {a} > {b}",
    **{name: f"{{a}} {symbol} {{b}}" for name, symbol in _ORDERS.items()},
}
_PREDICATES = {
    "arith.cmpi": {
        "eq": "{a} == {b}",
        "ne": "{a} != {b}",
        **{f"s{name}": f"{{a}} {symbol} {{b}}" for name, symbol in _ORDERS.items()},
        **{f"u{name}": f"{{ua}} {symbol} {{ub}}" for name, symbol in _ORDERS.items()},
    },
    "arith.cmpf": {
        "false": "False",
        "true": "True",
        "ord": "{a} == {a} and {b} == {b}",
        "uno": "{a} != {a} or {b} != {b}",
        **{f"o{name}": test for name, test in _ORDERED.items()},
        **{f"u{name}": f"not ({_ORDERED[opposite]})" for name, opposite in _OPPOSITES.items()},
    },
}

# Where subnormals are flushed, these ops read them as zeros, and give zeros in their place.
FLUSHING = ("arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.fma", "math.sqrt")

_NAMES = {*_FITTED, *_EXACT, *_PAIRS, *_PREDICATES, "arith.bitcast"}


@dataclass(frozen=True)
class Scalar:
    """An op's name and types: all that its meaning depends on."""

    name: str
    operands: tuple[Attribute, ...]
    results: tuple[Attribute, ...]
    predicate: str = ""
    flushes: bool = False

    @staticmethod
    def of(op: Operation) -> Scalar | None:
        """What `op` does, to each element if it works on vectors; None if it is not a scalar op."""
        if op.name not in _NAMES:
            return None
        operands, results = (tuple(map(element_type, types)) for types in (op.operand_types, op.result_types))
        predicate = op.mnemonic if isinstance(op, arith.CmpiOp | arith.CmpfOp) else ""
        return Scalar(op.name, operands, results, predicate).within(op)

    def within(self, op: Operation) -> Scalar:
        """As a step of `op`, whose module says whether subnormals are flushed."""
        return replace(self, flushes=True) if self.name in FLUSHING and flushes_subnormals(op) else self

    @staticmethod
    def uniform(name: str, type: Attribute, arity: int = 2) -> Scalar:
        """The op `name`, with operands and a result of one type."""
        return Scalar(name, (type,) * arity, (type,))

    def source(self, operands: Sequence[str]) -> str:
        """An expression for the result, or the tuple of results, over the variables `operands`."""
        if self.flushes:
            form = FLOAT_FORMATS[self.results[0]].name
            result = replace(self, flushes=False).source([f"{form}.flushed({each})" for each in operands])
            return f"{form}.flushed({result})"
        fields: dict[str, object] = dict(zip("abc", operands, strict=False))
        first, result = self.operands[0], self.results[0]
        fields["width"] = bit_width(first)
        fields |= {
            f"u{key}": f"({x} & {(1 << bit_width(first)) - 1})"
            for key, x in zip("ab", operands, strict=False)
        }
        if is_float(result):
            fields["format"] = FLOAT_FORMATS[result].name
        elif is_integer(result):
            fields["half"] = 1 << bit_width(result) - 1
        return self._template().format_map(fields)

    def function(self) -> Callable[..., Any]:
        return _compiled(self)

    def _template(self) -> str:
        result = self.results[0]
        if self.name in _PREDICATES:
            return f"-1 if {_PREDICATES[self.name][self.predicate]} else 0"
        if self.name in _PAIRS:
            return f"({', '.join(map(fitted, _PAIRS[self.name], self.results))})"
        if self.name == "arith.bitcast":
            format = FLOAT_FORMATS.get(self.operands[0])
            bits = f"{format.name}.to_bits({{a}})" if format else "{ua}"
            return f"{{format}}.from_bits({bits})" if is_float(result) else fitted(bits, result)
        template = _EXACT.get(self.name) or fitted(_FITTED[self.name], result)
        if is_float(result) and (self.name in _FITTED or self.name in ("arith.remf", "math.fma")):
            return f"number_ if (number_ := {template}) == number_ else math.nan"
        return template


def fitted(expression: str, type: Attribute) -> str:
    """`expression`, wrapped to an integer type or rounded to a float type."""
    if type == f64:
        return expression
    if type == f32:
        return f"c_float({expression}).value"  # many times quicker than `FloatFormat.round`
    if is_float(type):
        return f"{FLOAT_FORMATS[type].name}.round({expression})"
    half = 1 << bit_width(type) - 1
    return f"(({expression}) + {half} & {2 * half - 1}) - {half}"


@cache
def _compiled(scalar: Scalar) -> Callable[..., Any]:
    names = "abc"[: len(scalar.operands)]
    return eval(f"lambda {', '.join(names)}: {scalar.source(names)}", NAMESPACE)
