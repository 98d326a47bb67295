"""Expressions to values."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import partial, reduce

import numpy as np

from ...ir.limits import MAX_COPIES
from . import arrays, calls, lists, streams, tables
from .builder import Builder
from .constants import as_function, fold, look_into
from .control import iteration
from .control.branches import Lazy, choose
from .control.layouts import all_of, negation
from .control.syntax import NESTED_ARMS
from .kept import State
from .ndarrays import indexing, rules
from .ndarrays.elements import as_array
from .ndarrays.ufuncs import binary, compare, unary
from .scalars.bits import Method, method_of
from .scalars.mixed import cast
from .scalars.operators import condition_of
from .source import Source, names_in, outer_names
from .types import INT
from .values import UNREAD, Array, Channel, Mixed, Number, Unusable, Value, Variables, describe, is_constant

Choose = Callable[[bool | Number, Lazy, Lazy], Value]

# These are built by Python, so they must be constant.
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_ONLY_CONSTANT = _COMPREHENSIONS | ast.Lambda | ast.Dict | ast.Set | ast.JoinedStr

_ADVICE: dict[type[ast.AST], str] = {
    **dict.fromkeys(
        _COMPREHENSIONS.__args__, "this comprehension can use only constants; write a list, or a loop"
    ),
    ast.FunctionDef: "a kernel cannot define a function; define it outside, and call it",
    **dict.fromkeys(
        (ast.Global, ast.Nonlocal),
        "a kernel cannot change outer variables; return the value, or keep it in a tepal.state(...)",
    ),
}


class Expressions(ABC):
    """Translates the expressions of one call of one function."""

    def __init__(self, b: Builder, source: Source) -> None:
        self.b, self.source = b, source
        self.variables: Variables = {}
        self._inner: Variables = {}  # those of the comprehensions around
        self._outer = outer_names(source.function)

    @abstractmethod
    def inline(self, callee: Source, arguments: Variables) -> Value:
        """Translates a call of another function, and gives what it returns."""

    def refuse(self, node: ast.AST) -> Exception:
        text = ast.unparse(node).partition("\n")[0][:60]
        return self.b.error(_ADVICE.get(type(node), f"a kernel cannot have `{text}`"))

    def value(self, node: ast.expr) -> Value:
        with self.b.at(self.source.place(node)):
            value = self._constant(node) if isinstance(node, _ONLY_CONSTANT) else self._value(node)
            return tables.of_state(self.b, value) if isinstance(value, State) else value

    def is_state(self, value: Value) -> bool:
        return any(value is each for each in self.b.findings.states.values())

    def _value(self, node: ast.expr) -> Value:
        b = self.b
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items):
                return tuple(self.values(items))
            case ast.List(items):
                return self.values(items)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.UnaryOp(ast.Not(), operand):
                return negation(b, self.condition(operand))
            case ast.UnaryOp(op, operand):
                return unary(b, type(op), self.value(operand))
            case ast.BoolOp(op, operands):
                return self._logic(op, [partial(self.value, each) for each in operands])
            case ast.Compare(left, ops, others):
                return self._chain(self.value(left), ops, others)
            case ast.IfExp():
                arms = [node]
                while isinstance(arms[-1].orelse, ast.IfExp):
                    arms.append(arms[-1].orelse)
                values = [
                    partial(self.value, each) for each in (*(arm.body for arm in arms), arms[-1].orelse)
                ]
                return self.cascade([arm.test for arm in arms], values, partial(choose, b))
            case ast.Attribute(base, name):
                return self._attribute(self.value(base), self._mangled(name))
            case ast.Slice(lower, upper, step):
                return slice(*(each and self.value(each) for each in (lower, upper, step)))
            case ast.Subscript(base, subscript):
                return indexing.item(b, self.value(base), self.value(subscript))
            case ast.Call():
                return self._call(node)
        raise self.refuse(node)

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += iteration.items_of(self.b, self.value(node.value))
            else:
                values.append(self.value(node))
        return values

    def _arithmetic(self, node: ast.BinOp) -> Value:
        """A long sum is a deep tree, so this walks down its left side."""
        steps = [node]
        while isinstance(steps[-1].left, ast.BinOp):
            steps.append(steps[-1].left)
        value = self.value(steps[-1].left)
        for step in reversed(steps):
            with self.b.at(self.source.place(step)):
                value = binary(self.b, type(step.op), value, self.value(step.right))
        return value

    def _constant(self, node: ast.expr, *, is_consumed: bool = False) -> Value:
        names = {
            name: self._look_up(name) for name in names_in(as_function(node, {}).__code__, attributes=False)
        }
        if not is_constant([*names.values()]) or any(isinstance(each, State) for each in names.values()):
            if isinstance(node, ast.ListComp) or (isinstance(node, ast.GeneratorExp) and is_consumed):
                return self._comprehension(node.elt, node.generators)
            raise self.refuse(node)
        # These read a variable when they are used, by which time it may have changed.
        stores = Counter(
            x.id for x in ast.walk(self.source.node) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store
        )
        stores.update(x.arg for x in ast.walk(self.source.node.args) if isinstance(x, ast.arg))
        changing = [name for name in names if self.is_local(name) and stores[name] > 1]
        changing += [name for name in names if name in self._inner]
        if changing and isinstance(node, ast.Lambda | ast.GeneratorExp) and not is_consumed:
            raise self.b.error(
                f"this would read '{changing[0]}' later; give that a name that is set only once"
            )
        function = as_function(node, names)
        with self.b.through(node):
            return calls.by_python(self.b, "this", function, function)

    def _comprehension(self, item: ast.expr, loops: Sequence[ast.comprehension]) -> list[Value]:
        """Each item is hardware of its own."""
        if not loops:
            return [self.value(item)]
        b, outer, items = self.b, self._inner, []
        try:
            for at, each in enumerate(iteration.items_of(b, self.value(loops[0].iter))):
                self._inner = outer | dict(self._unpacked(loops[0].target, each))
                with b.through((loops[0], at)):
                    held = next((x for x in map(self.condition, loops[0].ifs) if x is not True), True)
                    if not isinstance(held, bool):
                        raise b.error("the length of this list would depend on the data; write a loop")
                    items += self._comprehension(item, loops[1:]) if held else []
                if len(items) > MAX_COPIES:
                    raise b.error(f"each item is hardware of its own here, and the limit is {MAX_COPIES:,}")
        finally:
            self._inner = outer
        return items

    def _unpacked(self, target: ast.expr, value: Value) -> Iterator[tuple[str, Value]]:
        if isinstance(target, ast.Name):
            yield target.id, value
        elif isinstance(target, ast.Tuple | ast.List):
            for pair in zip(target.elts, iteration.unpack(self.b, value, len(target.elts)), strict=True):
                yield from self._unpacked(*pair)
        else:
            raise self.refuse(target)

    def condition(self, node: ast.expr) -> bool | Number:
        """Only its truth counts, so the operands of `and` and `or` need no common type."""
        with self.b.at(self.source.place(node)):
            if isinstance(node, ast.BoolOp):
                held = self._logic(node.op, [partial(self.condition, each) for each in node.values])
                return condition_of(self.b, held)
            return condition_of(self.b, self.value(node))

    def cascade(self, tests: Sequence[ast.expr], arms: Sequence[Lazy], pick: Choose) -> Value:
        """The arm of the first test that holds, or else the last arm."""
        if len(tests) <= NESTED_ARMS:
            rest = partial(self.cascade, tests[1:], arms[1:], pick)
            return pick(self.condition(tests[0]), arms[0], rest) if tests else arms[0]()
        # All the tests come first, one after another. A balanced tree then leads to the arm.
        b = self.b
        is_open: list[bool | Number] = [True]  # whether no test before this one held
        for test in tests:
            failed = choose(
                b, is_open[-1], lambda test=test: negation(b, self.condition(test)), lambda: UNREAD
            )
            is_open.append(all_of(b, [is_open[-1], failed is not UNREAD and failed]))

        def among(low: int, high: int) -> Value:
            middle = (low + high) // 2
            if middle == low:
                return arms[low]()
            return pick(
                negation(b, is_open[middle]), partial(among, low, middle), partial(among, middle, high)
            )

        return among(0, len(arms))

    def is_local(self, name: str) -> bool:
        return name in self.source.code.co_varnames or name in self.source.code.co_cellvars

    def _mangled(self, name: str) -> str:
        """In a class, Python renames what starts with two underscores."""
        code = self.source.code
        known = (*code.co_names, *code.co_varnames, *code.co_freevars, *code.co_cellvars)
        if not name.startswith("__") or name in known:
            return name
        return next((each for each in known if each.startswith("_") and each.endswith(name)), name)

    def _look_up(self, name: str) -> Value:
        if name in self._inner:
            return self._inner[name]
        if self.is_local(mangled := self._mangled(name)):
            value = self.variables.get(
                name, self.variables.get(mangled, Unusable("is read before it is set"))
            )
        else:
            is_hidden = mangled in self.source.code.co_freevars and mangled not in self._outer.maps[0]
            value = (
                Unusable("is not defined")
                if is_hidden
                else self._outer.get(mangled, Unusable("is not defined"))
            )
            self.b.findings.names.setdefault(id(value), (value, name))
        if isinstance(value, Unusable):
            raise self.b.error(f"'{name}' {value.reason}")
        return value

    def _logic(self, op: ast.boolop, operands: Sequence[Lazy]) -> Value:
        def combine(left: Value, right: Lazy) -> Value:
            chosen, otherwise = (right, lambda: left) if isinstance(op, ast.And) else (lambda: left, right)
            return choose(self.b, condition_of(self.b, left), chosen, otherwise)

        return reduce(combine, operands[1:], operands[0]())

    def _chain(self, left: Value, ops: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> Value:
        right = self.value(others[0])
        held = compare(self.b, type(ops[0]), left, right)
        if len(ops) == 1:
            return held
        return self._logic(ast.And(), [lambda: held, lambda: self._chain(right, ops[1:], others[1:])])

    def _attribute(self, base: Value, name: str) -> Value:
        b = self.b
        match base, name:
            case Array(is_numpy=True) | np.ndarray(), _ if found := rules.attribute(b, base, name):
                return found
            case Array(), "value" if self.is_state(base):
                return arrays.read(b, base)
            case Channel(), _:
                return streams.method_of(b, base, name)
            case list(), "copy" if not is_constant(base):
                return Method(lambda _: list(base))
            case list(), _ if name in lists.METHODS and not is_constant(base):
                raise b.error(f"{name}() of a list must be a whole statement, or all that is assigned")
            case Number() | Mixed(), _ if method := method_of(b, base, name):
                return method
            case Number(type=type), _ if (
                not type.weak and name in rules.METHODS and name not in ("copy", "fill")
            ):
                return rules.attribute(b, as_array(b, base), name)
            case Number(type=type), "T" if not type.weak:
                return base
            case Array(is_numpy=True, shape=shape), "shape":
                return shape
            case Array(is_numpy=True, shape=shape), "ndim":
                return len(shape)
            case Array(is_numpy=True, shape=shape), "size":
                return reduce(partial(binary, b, ast.Mult), shape, 1)
            case Array(is_numpy=True, element=type) | Number(type=type), "dtype" if not type.weak:
                return type.dtype
            case Number(type=type), "value" if (
                type.is_int and type.subclass and issubclass(type.subclass, Enum)
            ):
                return cast(b, base, INT)
        if not is_constant(base):
            raise b.error(f"in a kernel, {describe(base)} has no '{name}'")
        value = look_into(b, getattr, base, name)
        b.findings.names.setdefault(id(value), (value, name))
        return value

    def _call(self, node: ast.Call) -> Value:
        b, callee = self.b, self.value(node.func)
        match node.args:
            case [ast.GeneratorExp() as items, *rest] if any(callee is each for each in lists.CONSUMERS):
                given = [self._constant(items, is_consumed=True), *self.values(rest)]
            case _:
                given = self.values(node.args)
        named: Variables = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            named |= {keyword.arg: value} if keyword.arg else fold(self.b, dict, value)
        with b.through(node):
            result = calls.call(b, callee, ast.unparse(node.func), given, named, self.inline)
        for each in node.args:
            if isinstance(each, ast.Name) and type(self.variables.get(each.id)) is list:
                lists.check_result(b, self.source.node, node, each.id, result)
        return result
