"""Expressions to values."""

from __future__ import annotations

import ast
import inspect
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType

import numpy as np

from . import arrays
from .branches import branch
from .builder import Builder
from .conversions import cast, convert, truth
from .intrinsics import FUNCTIONS, SCALAR_FUNCTIONS
from .operators import binary, compare, fold, negation, unary
from .source import Source
from .types import Type, named_by
from .values import Array, Number, Unusable, Value, Variables, describe, is_constant

Lazy = Callable[[], Value]

_ADVICE: dict[type[ast.AST], str] = {
    ast.Slice: "a kernel cannot take a slice; loop over the elements",
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp), "a kernel cannot have a comprehension; write a loop"),
    ast.FunctionDef: "a kernel cannot define a function; define it outside, and call it",
    **dict.fromkeys((ast.Import, ast.ImportFrom), "a kernel cannot import; do that outside it"),
    **dict.fromkeys((ast.Global, ast.Nonlocal), "a kernel cannot change outer variables; return the value"),
}


@dataclass(frozen=True)
class _Copy:
    """The method `copy` of an array."""

    array: Array


class Expressions(ABC):
    """Translates the expressions of one call of one function."""

    def __init__(self, b: Builder, source: Source) -> None:
        self.b, self.source = b, source
        self.variables: Variables = {}
        self._outer = source.outer_names()

    @abstractmethod
    def inline(self, callee: Source, arguments: Variables) -> Value:
        """Translates a call of another function, and gives what it returns."""

    def refuse(self, node: ast.AST) -> Exception:
        text = ast.unparse(node).partition("\n")[0][:60]
        return self.b.error(_ADVICE.get(type(node), f"a kernel cannot have `{text}`"))

    def value(self, node: ast.expr) -> Value:
        with self.b.at(self.source.place(node)):
            return self._value(node)

    def _value(self, node: ast.expr) -> Value:
        b = self.b
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self.value, items))
            case ast.BinOp(left, op, right):
                return binary(b, type(op), self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return negation(b, self.condition(operand))
            case ast.UnaryOp(op, operand):
                return unary(b, type(op), self.value(operand))
            case ast.BoolOp(op, operands):
                return self._logic(op, [partial(self.value, each) for each in operands])
            case ast.Compare(left, ops, others):
                return self._chain(self.value(left), ops, others)
            case ast.IfExp(test, chosen, otherwise):
                return self._choose(
                    self.condition(test), partial(self.value, chosen), partial(self.value, otherwise)
                )
            case ast.Attribute(base, name):
                return self._attribute(self.value(base), name)
            case ast.Subscript(base, subscript):
                return self._item(self.value(base), self.value(subscript))
            case ast.Call(callee, arguments, keywords) if all(each.arg for each in keywords):
                function, given = self.value(callee), list(map(self.value, arguments))
                named = {str(each.arg): self.value(each.value) for each in keywords}
                return self._call(function, ast.unparse(callee), given, named)
        raise self.refuse(node)

    def condition(self, node: ast.expr) -> bool | Number:
        """Only its truth counts, so the operands of `and` and `or` need no common type."""
        with self.b.at(self.source.place(node)):
            if isinstance(node, ast.BoolOp):
                return self._truth(
                    self._logic(node.op, [partial(self.condition, each) for each in node.values])
                )
            return self._truth(self._value(node))

    def _truth(self, value: Value) -> bool | Number:
        return fold(self.b, bool, value) if is_constant(value) else truth(self.b, value)

    def _look_up(self, name: str) -> Value:
        code = self.source.function.__code__
        if name in code.co_varnames or name in code.co_cellvars:
            value = self.variables.get(name, Unusable("is read before it is set"))
        else:
            value = self._outer.get(name, Unusable("is not defined"))
            self.b.names.setdefault(id(value), name)
        if isinstance(value, Unusable):
            raise self.b.error(f"'{name}' {value.reason}")
        return value

    def _choose(self, condition: bool | Number, chosen: Lazy, otherwise: Lazy) -> Value:
        if isinstance(condition, bool):
            return chosen() if condition else otherwise()
        sides = lambda: {"": chosen()}, lambda: {"": otherwise()}
        value = branch(self.b, condition, sides, may_flatten=True)[""]
        if isinstance(value, Unusable):
            raise self.b.error(f"this {value.reason}")
        return value

    def _logic(self, op: ast.boolop, operands: Sequence[Lazy]) -> Value:
        def combine(left: Value, right: Lazy) -> Value:
            sides = right, lambda: left
            return self._choose(self._truth(left), *(sides if isinstance(op, ast.And) else sides[::-1]))

        return reduce(combine, operands[1:], operands[0]())

    def _chain(self, left: Value, ops: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Value:
        right = self.value(others[0])
        held = compare(self.b, type(ops[0]), left, right)
        if len(ops) == 1:
            return held
        return self._logic(ast.And(), [lambda: held, lambda: self._chain(right, ops[1:], others[1:])])

    def _attribute(self, base: Value, name: str) -> Value:
        match base, name:
            case Array() | np.ndarray(), "copy":
                return _Copy(arrays.as_array(self.b, base))
            case Array(shape=shape), "shape":
                return shape
            case Array(shape=shape), "ndim":
                return len(shape)
            case Array(shape=shape), "size":
                return reduce(partial(binary, self.b, ast.Mult), shape, 1)
            case Array(element=type) | Number(type=type), "dtype":
                return type
        if not is_constant(base):
            raise self.b.error(f"in a kernel, {describe(base)} has no '{name}'")
        return fold(self.b, getattr, base, name)

    def _item(self, base: Value, subscript: Value) -> Value:
        if is_constant(subscript) and not isinstance(base, Array | Number):
            return fold(self.b, operator.getitem, base, subscript)
        return arrays.read(self.b, self.part(base, subscript))

    def part(self, base: Value, subscript: Value) -> Array:
        array = arrays.as_array(self.b, base)
        return arrays.select(self.b, array, subscript if isinstance(subscript, tuple) else [subscript])

    def _call(self, callee: Value, name: str, given: list[Value], named: Variables) -> Value:
        b = self.b

        def bind(function: Callable[..., Value], *first: Value) -> inspect.BoundArguments:
            try:
                return inspect.signature(function, follow_wrapped=False).bind(*first, *given, **named)
            except TypeError as error:
                raise b.error(f"in a kernel, {name}() cannot be called like this: {error}") from None

        if is_constant([*given, *named.values()]) and _is_pure(callee):
            return fold(b, callee, *given, **named)
        if rule := _rule_for(callee):
            bind(rule, b)
            return rule(b, *given, **named)
        if isinstance(callee, FunctionType) and not callee.__module__.startswith("numpy"):
            callee = Source(callee)
        if not isinstance(callee, Source):
            raise b.error(f"a kernel cannot call {name}()")
        arguments = bind(callee.function)
        arguments.apply_defaults()
        return self.inline(callee, dict(arguments.arguments))


def _is_pure(callee: Value) -> bool:
    """Whether Python can be left to work out a call on constants."""
    known = *SCALAR_FUNCTIONS, int, float, bool, sum, np.array
    return any(callee is each for each in known) or getattr(callee, "__module__", None) == "math"


def _rule_for(callee: Value) -> Callable[..., Value] | None:
    if isinstance(callee, _Copy):
        return lambda b: arrays.copy(b, callee.array)
    if isinstance(callee, Type):
        return lambda b, x, /: cast(b, x, callee)
    if type := named_by(callee):
        return lambda b, x, /: convert(b, x, type)
    return next((rule for function, rule in FUNCTIONS.items() if function is callee), None)
