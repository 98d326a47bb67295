"""Statements to ops. Every call is translated in place, so what is known about its arguments carries over."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence, MutableSet, Sequence
from functools import partial

import numpy as np
from xdsl.ir import BlockArgument, SSAValue

from ...ir.errors import TepalError
from ...ir.limits import MAX_COPIES, MAX_NESTING
from . import arrays
from .builder import Builder, give_name
from .constants import fold
from .control.branches import JUMPED, RESULT, RETURNED, STOPPED, branch
from .control.carried import SET_INSIDE
from .control.iteration import as_iteration, items_of, positions
from .control.loops import Loop
from .expressions import NESTED_ARMS, Expressions
from .scalars import mixed
from .scalars.conversions import cast_constant, fits, require_within, type_of
from .scalars.operators import binary
from .source import Annotation, Source, TypedSource
from .types import INT, Kind, Type, named_by, strong
from .values import (
    Array,
    Iteration,
    Mixed,
    Number,
    Unusable,
    Value,
    Variables,
    alternatives,
    describe,
    is_constant,
    scalar_type,
)

_JUMPS = ast.Break | ast.Continue | ast.Return
_RUNNING = {JUMPED: False, STOPPED: False, RETURNED: False}
_DEEP = MAX_NESTING // 4  # from here on, what follows a jump is not nested as it is written


def _conform(b: Builder, value: Value, type: Annotation, what: str) -> Value:
    """`value` as an argument or a result of that type."""
    if isinstance(type, Type):
        is_exact = is_constant(value) and fits(b, value, type)
        return cast_constant(b, value, type) if is_exact else mixed.keep(b, value, type, what)
    array = arrays.as_array(b, value)
    sizes = zip(array.type.shape, type.shape, strict=False)
    is_like = len(array.shape) == len(type.shape) and all(
        None in pair or pair[0] == pair[1] for pair in sizes
    )
    if array.element != strong(type.element) or not is_like or not array.is_numpy:
        raise b.error(f"expected a value of type {type}, got {describe(array)}")
    return array


def _own(b: Builder, value: Value, is_top: bool) -> Value:
    """What a kernel hands back: a number, or an array that nothing else has. The passes see to the top's."""
    if isinstance(value, Mixed) or scalar_type(value):
        return value
    is_sequence = isinstance(value, list | tuple) and is_constant(value)
    array = arrays.as_array(b, fold(b, np.array, value) if is_sequence else value)
    is_whole = isinstance(array.memory, SSAValue) and not array.prefix
    is_shared = isinstance(array.memory, BlockArgument) and not is_top
    return array if is_whole and not is_shared else arrays.copy(b, array)


class Call(Expressions):
    """Translates one call of one function."""

    def __init__(self, b: Builder, source: Source, callers: tuple[Source, ...] = ()) -> None:
        super().__init__(b, source)
        self._callers = (*callers, source)
        self._declared: dict[str, Type] = {}
        self._is_kernel = isinstance(source, TypedSource)
        self._results = source.results if isinstance(source, TypedSource) else None
        self._count = None if self._results is None else len(self._results)  # of the values it returns
        self._gives_tuple = False

    def run(self, arguments: Variables) -> Value:
        self.variables = arguments | _RUNNING
        b, name = self.b, self.source.name
        with b.at(self.source.place(self.source.node)):
            self._block(self.source.body)
            if self._count and self.variables[JUMPED] is not True:
                raise b.error(f"'{name}' can reach its end without returning a value")
            results = tuple(self.variables[f"{RESULT}{at}"] for at in range(self._count or 0))
            for result in results:
                if isinstance(result, Unusable):
                    raise b.error(f"what '{name}' returns {result.reason}")
            if self._is_kernel:
                results = tuple(_own(b, each, len(self._callers) == 1) for each in results)
        return results if self._gives_tuple else next(iter(results), None)

    def inline(self, callee: Source, arguments: Variables) -> Value:
        b = self.b
        if any(caller.function is callee.function for caller in self._callers):
            raise b.error(f"this call to '{callee.name}' is recursive, and hardware has no stack; use a loop")
        b.findings.called.append(callee)
        if len(b.findings.called) > MAX_COPIES:
            raise b.error(
                f"every call becomes a copy of its callee, and the limit is {MAX_COPIES:,}; use a loop"
            )
        if isinstance(callee, TypedSource):
            typed = callee.parameters.items()
            arguments = {name: _conform(b, arguments[name], type, f"'{name}'") for name, type in typed}
        return Call(b, callee, self._callers).run(arguments)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        b, at = self.b, 0
        while at < len(statements):
            statement, rest = statements[at], statements[at + 1 :]
            with b.at(self.source.place(statement)):
                if self.variables[JUMPED] is not False:
                    end = len(statements) - len(rest) // 2 if b.depth >= _DEEP else len(statements)
                    self._unless(JUMPED, statements[at:end])
                    at = end
                    continue
                if isinstance(statement, ast.If) and b.depth < _DEEP and _has_jumping_side(statement):
                    # What follows belongs to the other side, where the condition then tells about ranges.
                    longer = (
                        side if _ends_in_jump(side) else [*side, *rest]
                        for side in (statement.body, statement.orelse)
                    )
                    self._if(self.condition(statement.test), *map(self._running, longer))
                    return
                self._statement(statement)
                at += 1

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

    def _if(self, condition: bool | Number, *sides: Callable[[], object]) -> None:
        if isinstance(condition, bool):
            sides[not condition]()
            return
        before = self.variables

        def outcome(side: Callable[[], object]) -> Callable[[], Variables]:
            return lambda: self._from(before, side)

        self.variables = branch(self.b, condition, list(map(outcome, sides)))

    def _from(self, variables: Variables, run: Callable[[], object]) -> Variables:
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
            case ast.AnnAssign(target, annotation, value):
                if isinstance(target, ast.Name) and (type := self._declared_type(annotation)):
                    self._declared[target.id] = type
                if value:
                    self._assign(target, self.value(value))
            case ast.AugAssign(ast.Subscript(base, subscript), op, value):
                part = arrays.part(b, self.value(base), self.value(subscript))
                arrays.write(b, part, binary(b, op.__class__, arrays.read(b, part), self.value(value)))
            case ast.AugAssign(ast.Name() as target, op, value):
                if isinstance(
                    old := self.value(target), np.ndarray | MutableSequence | MutableSet | MutableMapping
                ):
                    raise b.error(
                        "a table is constant; pass the array as an argument, and change it in a loop"
                    )
                self._assign(target, binary(b, op.__class__, old, self.value(value)))
            case ast.If():
                arms = _arms(node)
                arms = arms if len(arms) > NESTED_ARMS else arms[:1]
                bodies = map(self._running, [*(arm.body for arm in arms), arms[-1].orelse])
                self.cascade([arm.test for arm in arms], list(bodies), self._if)
            case ast.For() | ast.While():
                with b.through(node):
                    self._loop(node)
            case ast.Assert(test):
                held = mixed.truth(b, self.condition(test))
                b.require(held.value, ast.unparse(test))
                b.assume(held)
            case ast.Continue():
                self.variables[JUMPED] = True
            case ast.Break():
                self.variables |= {JUMPED: True, STOPPED: True}
            case ast.Return(value):
                returned: Value = value and self.value(value)
                self._return(tuple(returned) if self._is_kernel and isinstance(value, ast.List) else returned)
            case _:
                raise self.refuse(node)

    def _declared_type(self, annotation: ast.expr) -> Type | None:
        """Python does not evaluate the annotation of a local variable, so it need not be a type."""
        try:
            return named_by(self.value(annotation))
        except TepalError:
            return None

    def _check_declared(self, name: str, value: Value) -> None:
        """Python casts nothing to a variable's annotation, so the value must have that type already."""
        b, declared = self.b, self._declared[name]
        for each in alternatives(value):
            type = type_of(b, each)
            if type != declared and not (type.weak and type.kind <= declared.kind):
                message = f"'{name}' is declared {declared}, but this is {type}, and Python does not cast it"
                raise b.error(f"{message}; write {declared}(...) around each value that it is given")
        if declared.kind is Kind.INTEGER and not declared.weak and scalar_type(value) != declared:
            message = (
                f"'{name}' is declared {declared}, which cannot hold this; {declared}(...) would wrap it"
            )
            require_within(b, mixed.cast(b, value, INT), declared.ends, message)

    def _assign(self, target: ast.expr, value: Value) -> None:
        b = self.b
        match target:
            case ast.Name(name):
                if name in self._declared:
                    self._check_declared(name, value)
                if isinstance(main := alternatives(value)[0], Number):
                    give_name(main.value, name)
                elif isinstance(value, Array) and isinstance(value.memory, SSAValue):
                    give_name(value.memory, name)
                self.variables[name] = value
            case ast.Subscript(base, subscript):
                with b.at(self.source.place(target)):
                    arrays.write(b, arrays.part(b, self.value(base), self.value(subscript)), value)
            case ast.Tuple(targets) | ast.List(targets):
                if len(items := items_of(b, value)) != len(targets):
                    raise b.error(f"expected {len(targets)} values to unpack, got {len(items)}")
                for each, item in zip(targets, items, strict=True):
                    self._assign(each, item)
            case _:
                raise self.refuse(target)

    def _return(self, value: Value) -> None:
        is_tuple = type(value) is tuple or (self._is_kernel and isinstance(value, tuple))
        values = value if is_tuple else () if value is None else (value,)
        if self._count not in (None, len(values)):
            raise self.b.error(f"the number of returned values must be {self._count}, not {len(values)}")
        self._count, self._gives_tuple = len(values), is_tuple
        if self._results:
            values = [
                _conform(self.b, *each, "the result") for each in zip(values, self._results, strict=True)
            ]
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

        loop = Loop(self.b, before, dict.fromkeys(names))
        if isinstance(node, ast.For):
            walk = as_iteration(self.b, self.value(node.iter))
            if exits and walk.is_parallel:
                raise self.b.error("a parallel loop cannot be left by `break` or `return`; use range()")
            name = next((each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)), "i")
            self.variables = (
                self._unrolled(node, walk, loop, body) if walk.is_unrolled else loop.counted(walk, name, body)
            )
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

    def _unrolled(
        self, node: ast.For, walk: Iteration, loop: Loop, body: Callable[..., Variables]
    ) -> Variables:
        """A copy of the body for each item."""
        is_left = any(isinstance(each, _JUMPS) for part in node.body for each in ast.walk(part))
        unset = {name: SET_INSIDE for name in loop.names if is_left and name not in loop.variables}

        def iterate(at: int) -> None:
            self.variables = body(self.variables, walk.item(at))
            self.variables[JUMPED] = self.variables[STOPPED]

        self.variables = dict(loop.variables)
        for at in positions(self.b, walk):
            with self.b.through(at):
                self._if(self.variables[STOPPED], self._running([]), partial(iterate, at))
            self.variables |= unset
        return self.variables


def _arms(node: ast.If) -> list[ast.If]:
    """The `if` and each `elif`."""
    arms = [node]
    while len(rest := arms[-1].orelse) == 1 and isinstance(rest[0], ast.If):
        arms.append(rest[0])
    return arms


def _has_jumping_side(node: ast.If) -> bool:
    return len(_arms(node)) <= NESTED_ARMS and any(map(_ends_in_jump, (node.body, node.orelse)))


def _ends_in_jump(statements: Sequence[ast.stmt]) -> bool:
    return bool(statements) and isinstance(statements[-1], _JUMPS)


def _exits(statements: Sequence[ast.stmt]) -> Iterator[ast.Break | ast.Return]:
    """The statements that leave the loop whose body this is."""
    for statement in statements:
        match statement:
            case ast.Break() | ast.Return():
                yield statement
            case ast.If():
                arms = _arms(statement)
                yield from _exits([*(each for arm in arms for each in arm.body), *arms[-1].orelse])
            case ast.For(body=body, orelse=otherwise) | ast.While(body=body, orelse=otherwise):
                yield from (each for each in _exits(body) if isinstance(each, ast.Return))
                yield from _exits(otherwise)
