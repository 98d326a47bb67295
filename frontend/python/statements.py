"""Statements to ops. Every call is translated in place, so what is known about its arguments carries over."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from xdsl.ir import BlockArgument, SSAValue

from ...ir import marks
from ...ir.limits import MAX_COPIES, MAX_NESTING
from . import aliases, arrays, lists, streams
from .assignments import Assignments
from .builder import Builder
from .constants import fold
from .control.branches import JUMPED, RESULT, RETURNED, STOPPED, branch
from .control.carried import SET_INSIDE
from .control.iteration import as_iteration, positions
from .control.layouts import MAX_ITEMS, all_of
from .control.loops import Loop
from .control.syntax import JUMPS, NESTED_ARMS, arms_of, ends_in_jump, exits_of, has_jumping_side
from .directives import reassociate
from .ndarrays.elements import mapped
from .scalars import mixed
from .scalars.conversions import cast_constant, fits
from .scalars.operators import binary
from .source import Annotation, Source, TypedSource
from .stream_type import StreamType
from .types import Type, strong
from .values import (
    Array,
    Channel,
    Iteration,
    Mixed,
    Number,
    Pulls,
    Unusable,
    Value,
    Variables,
    describe,
    is_constant,
    scalar_type,
)

_RUNNING = {JUMPED: False, STOPPED: False, RETURNED: False}
_RESULT = "the result"
_DEEP = MAX_NESTING // 4  # from here on, what follows a jump is not nested as it is written


def _conform(b: Builder, value: Value, type: Annotation, what: str) -> Value:
    """`value` as an argument or a result of that type."""
    if isinstance(type, Type):
        value = arrays.read(b, value) if isinstance(value, Array) else value
        is_exact = is_constant(value) and fits(b, value, type)
        return cast_constant(b, value, type) if is_exact else mixed.keep(b, value, type, what)
    if isinstance(type, StreamType):
        return streams.conform(b, value, type)
    array = arrays.as_array(b, value)
    sizes = zip(array.type.shape, type.shape, strict=False)
    is_like = len(array.shape) == len(type.shape) and all(
        None in pair or pair[0] == pair[1] for pair in sizes
    )
    to = strong(type.element)
    is_kept = array.element == to or (what == _RESULT and array.element.kind is to.kind)
    if not (is_kept and is_like and array.is_numpy):
        raise b.error(f"expected a value of type {type}, got {describe(array)}")
    return (
        array
        if array.element == to
        else mapped(b, lambda x: mixed.keep(b, x, to, what), array, is_array=True)
    )


def _own(b: Builder, value: Value, is_top: bool) -> Value:
    """What a kernel hands back: a number, or an array that nothing else has. The passes see to the top's."""
    if isinstance(value, Mixed) or scalar_type(value):
        return value
    is_sequence = isinstance(value, list | tuple) and is_constant(value)
    array = arrays.as_array(b, fold(b, np.array, value) if is_sequence else value)
    is_whole = isinstance(array.memory, SSAValue) and array.is_whole
    is_state = any(array.memory is each.memory for each in b.findings.states.values())
    is_shared = is_state or (isinstance(array.memory, BlockArgument) and not is_top)
    return array if is_whole and not is_shared else arrays.snapshot(b, array)


class Call(Assignments):
    """Translates one call of one function."""

    def __init__(self, b: Builder, source: Source, callers: tuple[Source, ...] = ()) -> None:
        super().__init__(b, source)
        self._callers = (*callers, source)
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
                if isinstance(statement, ast.If) and b.depth < _DEEP and has_jumping_side(statement):
                    # What follows belongs to the other side, where the condition then tells about ranges.
                    longer = (
                        side if ends_in_jump(side) else [*side, *rest]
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
            case (
                ast.Expr()
                | ast.Assign()
                | ast.AnnAssign()
                | ast.AugAssign()
                | ast.Import()
                | ast.ImportFrom()
            ):
                self.simple_statement(node)
            case ast.If():
                arms = arms_of(node)
                arms = arms if len(arms) > NESTED_ARMS else arms[:1]
                bodies = map(self._running, [*(arm.body for arm in arms), arms[-1].orelse])
                self.cascade([arm.test for arm in arms], list(bodies), self._if)
            case ast.For() | ast.While():
                with b.through(node):
                    self._loop(node)
            case ast.With([ast.withitem(manager, None)], body):
                if not isinstance(self.value(manager), reassociate):
                    raise b.error("the only `with` in a kernel is `with tepal.reassociate():`")
                with b.setting(reassociates=True):
                    self._block(body)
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

    def _return(self, value: Value) -> None:
        is_tuple = type(value) is tuple or (self._is_kernel and isinstance(value, tuple))
        values = value if is_tuple else () if value is None else (value,)
        if self._count not in (None, len(values)):
            raise self.b.error(f"the number of returned values must be {self._count}, not {len(values)}")
        self._count, self._gives_tuple = len(values), is_tuple
        if self._results:
            values = [_conform(self.b, *each, _RESULT) for each in zip(values, self._results, strict=True)]
        self.variables |= {f"{RESULT}{at}": each for at, each in enumerate(values)} | dict.fromkeys(
            _RUNNING, True
        )

    def _loop(self, node: ast.For | ast.While) -> None:
        exits = {type(each) for each in exits_of(node.body)}
        inner = [
            each for part in (*node.body, getattr(node, "target", ast.Pass())) for each in ast.walk(part)
        ]
        # `+=` changes an array in place, and leaves its variable as it is.
        updated = {each.target for each in inner if isinstance(each, ast.AugAssign)}
        stored = (each for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
        names = [x.id for x in stored if not (x in updated and aliases.is_array(self.variables.get(x.id)))]
        names += [name for name in lists.changes(node) if type(self.variables.get(name)) is list]
        names += [STOPPED] * bool(exits) + [RETURNED] * (ast.Return in exits)
        before, buffers = self.variables, dict[str, Array]()

        def body(variables: Variables, *item: Value) -> Variables:
            self.variables = variables | _RUNNING
            if isinstance(node, ast.For):
                self.assign(node.target, *item)
            self._block(node.body)
            aliases.hand_on(self.b, buffers, self.variables)
            return self.variables

        def rolled() -> Loop:
            buffers.update(aliases.carried(self.b, names, before))
            return Loop(self.b, before | buffers, dict.fromkeys(x for x in names if x not in buffers))

        items = self.value(node.iter) if isinstance(node, ast.For) else None
        if pulls := streams.as_pulls(items):
            self._pulling(pulls, rolled(), body)
            if not (exits or self.b.depth or pulls.sources[1:]):
                self.b.findings.drained.update(x for x in pulls.sources if isinstance(x, Channel))
        elif isinstance(node, ast.For):
            walk = as_iteration(self.b, items)
            if exits and walk.is_parallel:
                raise self.b.error("a parallel loop cannot be left by `break` or `return`; use range()")
            name = next((each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)), "i")
            with self.b.setting(is_pipelined=self.b.is_pipelined or marks.PIPELINE in walk.requests):
                if self._unrolls(node, walk, bool(exits)):
                    self.variables = self._unrolled(
                        node, walk, Loop(self.b, before, dict.fromkeys(names)), body
                    )
                else:
                    self.variables = rolled().counted(walk, name, body)
        else:

            def test(variables: Variables) -> Value:
                self.variables = variables
                return self.condition(node.test)

            self.variables = rolled().conditional(test, body)
            if isinstance(node.test, ast.Constant) and node.test.value and ast.Break not in exits:
                if not exits:
                    advice = "; for endless input, write `for item in stream:`" * bool(
                        self.b.findings.streams
                    )
                    raise self.b.error(f"this loop never ends{advice}")
                self.variables |= dict.fromkeys(_RUNNING, True)
                return
        # From here on, the flags are those of the code around the loop.
        stopped = self.variables[STOPPED]
        self.variables |= dict.fromkeys(_RUNNING, self.variables[RETURNED])
        if node.orelse:
            has_returned = dict.fromkeys(_RUNNING, True) if exits == {ast.Return} else {}
            self._if(stopped, self._running([], **has_returned), self._running(node.orelse, **_RUNNING))

    def _pulling(self, pulls: Pulls, loop: Loop, body: Callable[..., Variables]) -> None:
        """A loop that takes from streams. Its last iteration only finds that one of them has ended.

        Python takes from a zip's sources in turn. To take from all at once is quicker, and differs only for
        code that reads them afterwards.
        """
        b = self.b
        at_once = not b.depth and b.site not in b.lessons.in_turn
        goes_on, count = f"has items {b.depth}", f"position {b.depth}"
        own: Variables = {goes_on: True} | ({count: 0} if pulls.counts else {})

        def take(*got: Value) -> None:
            at = self.variables.get(count)
            if len(got) == len(pulls.sources):
                following = {count: binary(b, ast.Add, at, 1)} if pulls.counts else {}
                body(self.variables | following, pulls.item(at, got))
                return
            sources = pulls.sources if at_once else [pulls.sources[len(got)]]
            haves, items = zip(*(streams.take(b, source, at) for source in sources), strict=True)
            stop = self._running([], **{goes_on: False})
            self._if(all_of(b, haves), lambda: take(*got, *(item() for item in items)), stop)

        loop = replace(loop, variables=loop.variables | own, names=[*loop.names, *own])
        after = loop.conditional(lambda x: x[goes_on], lambda x: self._from(x | _RUNNING, take))
        self.variables = {name: value for name, value in after.items() if name not in own}
        b.findings.zipped |= {x: b.site for x in pulls.sources[1:] if at_once and isinstance(x, Channel)}

    def _unrolls(self, node: ast.For, walk: Iteration, may_stop: bool) -> bool:
        """Whether the body is copied here.

        The passes cannot unroll a loop that may stop, nor tell that moves among a list's items are wiring.
        """
        if walk.requests.get(marks.UNROLL) == 0 or marks.PIPELINE in walk.requests:
            if walk.is_unrolled:
                raise self.b.error("a loop over these items is always unrolled; put them in an array")
            return False
        is_asked = self.b.is_pipelined or marks.UNROLL in walk.requests
        if walk.is_unrolled or not (isinstance(walk.start, int) and isinstance(walk.stop, int)):
            return walk.is_unrolled
        is_short = not range(walk.start, walk.stop, walk.step)[MAX_ITEMS:] and not walk.is_parallel
        return (is_asked and may_stop) or (is_short and lists.only_moves(node.body, self.variables))

    def _unrolled(
        self, node: ast.For, walk: Iteration, loop: Loop, body: Callable[..., Variables]
    ) -> Variables:
        """A copy of the body for each item."""
        is_left = any(isinstance(each, JUMPS) for part in node.body for each in ast.walk(part))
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
