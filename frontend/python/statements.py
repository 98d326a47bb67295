"""Statements to ops. Every call is translated in place, so what is known about its arguments carries over."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from ...ir.limits import MAX_CALLS
from . import arrays
from .branches import JUMPED, RESULT, RETURNED, STOPPED, branch
from .builder import Builder, give_name
from .conversions import convert, truth
from .expressions import Expressions
from .iteration import as_iteration
from .loops import Carried, Loop
from .operators import binary
from .source import Annotation, Source, TypedSource
from .types import Type, named_by
from .values import Array, Number, Unusable, Value, Variables, describe

_JUMPS = ast.Break | ast.Continue | ast.Return
_RUNNING = {JUMPED: False, STOPPED: False, RETURNED: False}


def conform(b: Builder, value: Value, type: Annotation) -> Number | Array:
    """`value` as an argument or a result of that type."""
    if isinstance(type, Type):
        return convert(b, value, type)
    array = arrays.as_array(b, value)
    sizes = zip(array.type.shape, type.shape, strict=False)
    is_like = len(array.shape) == len(type.shape) and all(
        None in pair or pair[0] == pair[1] for pair in sizes
    )
    if array.element != type.element or not is_like:
        raise b.error(f"expected a value of type {type}, got {describe(array)}")
    return array


class Call(Expressions):
    """Translates one call of one function."""

    def __init__(self, b: Builder, source: Source, callers: tuple[Source, ...] = ()) -> None:
        super().__init__(b, source)
        self._callers = (*callers, source)
        self._declared: dict[str, Type] = {}
        self._learnt: defaultdict[ast.stmt, dict[Hashable, Carried]] = defaultdict(dict)
        self._results = source.results if isinstance(source, TypedSource) else None
        self._count = None if self._results is None else len(self._results)  # of the values it returns
        self._gives_tuple = False

    def run(self, arguments: Variables) -> Value:
        self.variables = arguments | _RUNNING
        with self.b.at(self.source.place(self.source.node)):
            self._block(self.source.node.body)
            if self._count and self.variables[JUMPED] is not True:
                raise self.b.error(f"'{self.source.node.name}' can reach its end without returning a value")
            results = tuple(self.variables[f"{RESULT}{at}"] for at in range(self._count or 0))
            for result in results:
                if isinstance(result, Unusable):
                    raise self.b.error(f"what '{self.source.node.name}' returns {result.reason}")
        return results if self._gives_tuple else next(iter(results), None)

    def inline(self, callee: Source, arguments: Variables) -> Value:
        b = self.b
        if any(caller.function is callee.function for caller in self._callers):
            raise b.error(
                f"this call to '{callee.node.name}' is recursive, and hardware has no stack; use a loop"
            )
        b.called.append(callee)
        if len(b.called) > MAX_CALLS:
            raise b.error(
                f"every call becomes a copy of its callee, and the limit is {MAX_CALLS:,}; use a loop"
            )
        if isinstance(callee, TypedSource):
            arguments = {name: conform(b, arguments[name], type) for name, type in callee.parameters.items()}
        return Call(b, callee, self._callers).run(arguments)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for at, statement in enumerate(statements):
            with self.b.at(self.source.place(statement)):
                if self.variables[JUMPED] is not False:
                    self._unless(JUMPED, statements[at:])
                    return
                if isinstance(statement, ast.If) and any(
                    map(_ends_in_jump, (statement.body, statement.orelse))
                ):
                    # What follows belongs to the other side, where the condition then tells about ranges.
                    rest = statements[at + 1 :]
                    sides = (
                        side if _ends_in_jump(side) else [*side, *rest]
                        for side in (statement.body, statement.orelse)
                    )
                    self._if(self.condition(statement.test), *(self._running(side) for side in sides))
                    return
                self._statement(statement)

    def _running(self, statements: Sequence[ast.stmt], **changes: Value) -> Callable[[], None]:
        def run() -> None:
            self.variables |= changes
            self._block(statements)

        return run

    def _unless(self, flag: str, statements: Sequence[ast.stmt]) -> None:
        """Runs the statements if no jump has set `flag`."""
        self._if(
            self.variables[flag], self._running([], **{flag: True}), self._running(statements, **_RUNNING)
        )

    def _if(self, condition: bool | Number, *sides: Callable[[], None]) -> None:
        if isinstance(condition, bool):
            sides[not condition]()
            return
        before = self.variables

        def outcome(side: Callable[[], None]) -> Callable[[], Variables]:
            return lambda: self._from(before, side)

        self.variables = branch(self.b, condition, list(map(outcome, sides)))

    def _from(self, variables: Variables, run: Callable[[], None]) -> Variables:
        self.variables = dict(variables)
        run()
        return self.variables

    def _statement(self, node: ast.stmt) -> None:
        b = self.b
        match node:
            case ast.Pass():
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                assigned = self.value(value)
                for target in targets:
                    self._assign(target, assigned)
            case ast.AnnAssign(ast.Name(name) as target, annotation, value):
                if value is None or (type := named_by(self.value(annotation))) is None:
                    raise b.error(
                        "declare a number as `x: i32 = 0`, and an array as `x = numpy.zeros(8, i32)`"
                    )
                self._declared[name] = type
                self._assign(target, self.value(value))
            case ast.AugAssign(ast.Subscript(base, subscript), op, value):
                part = self.part(self.value(base), self.value(subscript))
                arrays.write(b, part, binary(b, op.__class__, arrays.read(b, part), self.value(value)))
            case ast.AugAssign(ast.Name() as target, op, value):
                if isinstance(old := self.value(target), np.ndarray):
                    raise b.error(
                        "a table is constant; pass the array as an argument, and change it in a loop"
                    )
                self._assign(target, binary(b, op.__class__, old, self.value(value)))
            case ast.If(test, then, otherwise):
                self._if(self.condition(test), self._running(then), self._running(otherwise))
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Assert(test):
                held = truth(b, self.condition(test))
                b.require(held.value, ast.unparse(test))
                b.assume(held)
            case ast.Continue():
                self.variables[JUMPED] = True
            case ast.Break():
                self.variables |= {JUMPED: True, STOPPED: True}
            case ast.Return(value):
                self._return(value and self.value(value))
            case _:
                raise self.refuse(node)

    def _assign(self, target: ast.expr, value: Value) -> None:
        b = self.b
        match target:
            case ast.Name(name):
                value = convert(b, value, self._declared[name]) if name in self._declared else value
                if isinstance(value, Number | Array):
                    give_name(value.value if isinstance(value, Number) else value.memory, name)
                self.variables[name] = value
            case ast.Subscript(base, subscript):
                with b.at(self.source.place(target)):
                    arrays.write(b, self.part(self.value(base), self.value(subscript)), value)
            case ast.Tuple(targets) | ast.List(targets):
                if isinstance(value, Array) and value.shape[:1] == (len(targets),):
                    value = [arrays.read(b, arrays.select(b, value, [at])) for at in range(len(targets))]
                if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(targets):
                    raise b.error(f"expected {len(targets)} values to unpack, got {describe(value)}")
                for each, item in zip(targets, value, strict=True):
                    self._assign(each, item)
            case _:
                raise self.refuse(target)

    def _return(self, value: Value) -> None:
        values = value if isinstance(value, tuple) else () if value is None else (value,)
        if self._count not in (None, len(values)):
            raise self.b.error(f"the number of returned values must be {self._count}, not {len(values)}")
        self._count, self._gives_tuple = len(values), isinstance(value, tuple)
        if self._results:
            values = [conform(self.b, *each) for each in zip(values, self._results, strict=True)]
        self.variables |= {f"{RESULT}{at}": each for at, each in enumerate(values)} | dict.fromkeys(
            _RUNNING, True
        )

    def _loop(self, node: ast.For | ast.While) -> None:
        exits = {type(each) for each in _exits(node.body)}
        inner = [
            each for part in (*node.body, getattr(node, "target", ast.Pass())) for each in ast.walk(part)
        ]
        names = [each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
        names += [STOPPED] * bool(exits) + [RETURNED] * (ast.Return in exits)
        before = self.variables

        def body(variables: Variables, *item: Value) -> Variables:
            self.variables = variables | _RUNNING
            if isinstance(node, ast.For):
                self._assign(node.target, *item)
            self._block(node.body)
            return self.variables

        loop = Loop(self.b, before, dict.fromkeys(names), self._learnt[node])
        if isinstance(node, ast.For):
            walk = as_iteration(self.b, self.value(node.iter))
            if exits and walk.is_parallel:
                raise self.b.error("a parallel loop cannot be left by `break` or `return`; use range()")
            name = next((each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)), "i")
            self.variables = loop.counted(walk, name, body)
        else:

            def test(variables: Variables) -> Value:
                self.variables = variables
                return self.condition(node.test)

            self.variables = loop.conditional(test, body)
            if isinstance(node.test, ast.Constant) and node.test.value and ast.Break not in exits:
                if not exits:
                    raise self.b.error("this loop never ends")
                self.variables |= dict.fromkeys(_RUNNING, True)
                return
        # From here on, the flags are those of the code around the loop.
        stopped = self.variables[STOPPED]
        self.variables |= dict.fromkeys(_RUNNING, self.variables[RETURNED])
        if node.orelse:
            has_returned = dict.fromkeys(_RUNNING, True) if exits == {ast.Return} else {}
            self._if(stopped, self._running([], **has_returned), self._running(node.orelse, **_RUNNING))


def _ends_in_jump(statements: Sequence[ast.stmt]) -> bool:
    return bool(statements) and isinstance(statements[-1], _JUMPS)


def _exits(statements: Sequence[ast.stmt]) -> Iterator[ast.Break | ast.Return]:
    """The statements that leave the loop whose body this is."""
    for statement in statements:
        match statement:
            case ast.Break() | ast.Return():
                yield statement
            case ast.If(body=body, orelse=otherwise):
                yield from _exits([*body, *otherwise])
            case ast.For(body=body, orelse=otherwise) | ast.While(body=body, orelse=otherwise):
                yield from (each for each in _exits(body) if isinstance(each, ast.Return))
                yield from _exits(otherwise)
