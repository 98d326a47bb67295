"""Where Python's rules give an operation more bits than its author may expect, and what to write instead.

The report passes a piece of advice on only if its line did get a wide unit.
"""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from ...hardware.components import closure
from ...ir import marks
from ...ir.dialects import memref
from ...ir.spans import signed_width
from .builder import Builder
from .types import FLOAT, Kind, f32, f64
from .values import Number, Value, scalar_type


def _give(b: Builder, result: Value, text: str) -> None:
    if isinstance(result, Number) and isinstance(op := result.value.owner, Operation):
        b.findings.advice.setdefault(op, text)


def _is_double(b: Builder, value: Value) -> bool:
    """Whether it is a 64-bit float, in a kernel whose parameters and results have none."""
    return not b.has_doubles and isinstance(value, Number) and value.type in (f64, FLOAT)


def _array_of_doubles(b: Builder, value: Value) -> str | None:
    """The name of the table, or of the local array with no `dtype`, that `value` was read from."""
    load = value.value.owner if isinstance(value, Number) and value.type == f64 else None
    if not isinstance(load, memref.LoadOp):
        return None
    is_default = isinstance(load.memref.owner, memref.GetGlobalOp) or load.memref in b.findings.untyped_locals
    return (load.memref.name_hint or "this array") if is_default else None


def on_operator(b: Builder, symbol: str, left: Value, right: Value, result: Value) -> None:
    if isinstance(result, Number) and result.type.is_int and symbol in ("*", "//", "%"):
        _on_ints(b, left, right, result)
    if not _is_double(b, result):
        return
    types = [scalar_type(each) or f64 for each in (left, right)]
    varying = [each.type for each in (left, right) if isinstance(each, Number)]
    narrow = next((type for type in types if type.kind is Kind.FLOAT and type.width < f64.width), None)
    if name := _array_of_doubles(b, left) or _array_of_doubles(b, right):
        _give(
            b, result, f"{name} holds f64, as NumPy's arrays do by default; give it the dtype {narrow or f32}"
        )
    elif f64 in varying or FLOAT in varying:
        return
    elif narrow and f64 in types:
        cause = f"the constant is an f64, as NumPy's functions give, and that widens the {narrow}"
        _give(b, result, f"{cause}; write {narrow}(...) around it")
    elif symbol == "/" and all(type.kind is not Kind.FLOAT for type in types):
        _give(
            b,
            result,
            "/ of two integers works in f64; write // for a whole quotient, or f32(...) around each",
        )
    else:
        whole = next((type for type in varying if type.kind is not Kind.FLOAT), varying[0])
        has_float = any(type.kind is Kind.FLOAT for type in types)
        remedy = (
            f"write {narrow or f32}(...) around the {whole}" if has_float else "cast one to the other's type"
        )
        _give(b, result, f"{types[0]} {symbol} {types[1]} works in f64; {remedy}")


def on_function(b: Builder, name: str, is_numpys: bool, operand: Value, result: Value) -> None:
    if not _is_double(b, result) or not isinstance(operand, Number) or operand.type in (f64, FLOAT):
        return
    if operand.type.kind is Kind.FLOAT and not is_numpys:
        _give(b, result, f"math.{name} works in f64; write {operand.type}(math.{name}(...)), or use NumPy's")
    elif operand.type.kind is not Kind.FLOAT:
        _give(b, result, f"{name} of {operand.type} works in f64; write numpy.{name}(f32(...))")


def _on_ints(b: Builder, left: Value, right: Value, result: Value) -> None:
    """A wide `int` that comes from wide data is meant. One from a variable with no bound is not."""
    for each in (right, left):
        if isinstance(each, Number) and signed_width(*b.bounds(each)) >= marks.WIDE:
            sources = (x for x in closure([each.value], _operands) if x in b.findings.wide_ints)
            if name := next((x.name_hint for x in sources if x.name_hint), None):
                remedy = f"give it a type such as i32, or assert a bound, as in `assert 0 <= {name} < 1000`"
                return _give(b, result, f"{name} is a plain int, which may need 64 bits; {remedy}")


def _operands(value: SSAValue) -> list[SSAValue]:
    op = value.owner
    return list(op.operands) if isinstance(op, Operation) and op.name.startswith(("arith.", "math.")) else []
