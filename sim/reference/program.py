"""Writes the Python source of a module, runs it, and traces a fault back to its op."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from traceback import walk_tb
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.components import closure
from ...ir import semantics
from ...ir.errors import TepalError
from ...ir.functions import functions
from ...ir.types import is_array, is_integer, shape_of
from .races import Race, is_checked
from .runtime import Fault, FaultError, Run

# For a scalar step of an op, a function that takes the place of its meaning, or None.
Meanings = Callable[[semantics.Scalar, Operation], Callable[..., Any] | None]
Translator = Callable[["Transcript", Any], None]

_FILE = "<tepal reference>"
_MAX_INDENT = 16  # CPython takes 20 nested loops; an op that lies deeper becomes a function of its own


def tupled(items: Iterable[object]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


def in_task(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (parent.name == "channel.task" or in_task(parent))


class Transcript:
    """Each function is a Python function, and each SSA value a local variable.

    No text of the user's goes into the source: names are numbered, and objects passed by `constant`.
    Beside an array `v3` stand its parts: `v3_words`, `v3_offset`, `v3_size0`, `v3_stride0` and so on.
    """

    def __init__(
        self,
        module: ModuleOp,
        run: Run,
        translators: Mapping[type[Operation], Translator],
        otherwise: Translator,
        meanings: Meanings | None,
    ) -> None:
        self.module = module
        self.functions = functions(module)
        self.run = run
        self.ranges: dict[SSAValue, range] = {}  # of the induction variables with constant bounds
        self.globals: dict[str, str] = {}  # the constant that holds each memref.global in use
        self.has_state = False  # whether any of those can change
        self.looping: set[Operation] = set()  # the ops and functions translated so far that run a loop
        self._translators, self._otherwise = translators, otherwise
        self._meanings = meanings
        self._namespace = dict(semantics.NAMESPACE)
        self._names: dict[SSAValue | Operation, str] = {}
        self._finished: list[tuple[str, Operation]] = []
        self._lines: list[tuple[str, Operation]] = []
        self._op: Operation = module
        self._indent = 0

    def is_watched(self, op: Operation) -> bool:
        """Whether `op` may run within a parallel loop whose claim is checked."""
        return op in self._watched

    @cached_property
    def _watched(self) -> set[Operation]:
        def inside(op: Operation) -> Iterable[Operation]:
            called = self.functions.get(op.callee.string_value()) if isinstance(op, CallOp) else None
            return (
                [called]
                if called
                else (x for region in op.regions for block in region.blocks for x in block.ops)
            )

        return set(closure(filter(is_checked, self.module.walk()), inside))

    def name(self, thing: SSAValue | Operation) -> str:
        return self._names.setdefault(thing, f"v{len(self._names)}")

    def names(self, values: Iterable[SSAValue | int]) -> list[str]:
        return [f"({x})" if isinstance(x, int) else self.name(x) for x in values]

    def constant(self, value: object) -> str:
        """A name by which the program reaches any Python object."""
        name = f"k{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def invoke(self, function: Callable[..., object], *arguments: object) -> str:
        """The source of a call; each argument is source too."""
        return f"{self.constant(function)}({', '.join(map(str, arguments))})"

    def meaning(self, scalar: semantics.Scalar, op: Operation | None = None) -> Callable[..., Any]:
        """The function for a step of `op`, which by default is the one being translated."""
        scalar = scalar.within(op := op or self._op)
        return (self._meanings and self._meanings(scalar, op)) or scalar.function()

    def apply(self, scalar: semantics.Scalar, operands: Sequence[str]) -> str:
        """The source of such a step."""
        scalar = scalar.within(self._op)
        function = self._meanings and self._meanings(scalar, self._op)
        return self.invoke(function, *operands) if function else scalar.source(operands)

    def emit(self, line: str) -> None:
        self._lines.append((" " * self._indent + line, self._op))

    def assign(self, targets: Sequence[SSAValue], sources: Sequence[str]) -> None:
        """All at the same time."""
        if targets:
            self.emit(f"{', '.join(self.names(targets))} = {', '.join(sources)}")

    def define(self, op: Operation, source: str) -> None:
        """`source` is the op's result, or the tuple of its results."""
        self.assign(op.results, [source])

    @contextmanager
    def suite(self, header: str) -> Generator[None]:
        self.emit(f"{header}:")
        self._indent += 1
        length = len(self._lines)
        yield
        if len(self._lines) == length:
            self.emit("pass")
        self._indent -= 1

    @contextmanager
    def function(self, op: Operation, parameters: Sequence[SSAValue], *more: str) -> Generator[None]:
        """A new top-level function, named after `op`."""
        outer = self._lines, self._indent, self._op
        self._lines, self._indent, self._op = [], 0, op
        with self.suite(f"def {self.name(op)}{tupled([*self.names(parameters), *more])}"):
            yield
        self._finished += self._lines
        self._lines, self._indent, self._op = outer

    def block(self, block: Block) -> Operation:
        """Translate all of `block` but its terminator, and give that."""
        self._unpack(block.args)
        *ops, terminator = block.ops
        outer = self._op
        for op in ops:
            self._op = op
            if op.regions and self._indent > _MAX_INDENT:
                self._outline(op)
            else:
                self._translate(op)
            self._unpack(op.results)
        self._op = outer
        return terminator

    def _translate(self, op: Operation) -> None:
        self._translators.get(type(op), self._otherwise)(self, op)

    def _outline(self, op: Operation) -> None:
        inside = [operand for inner in op.walk() for operand in inner.operands]
        free = [value for value in dict.fromkeys(inside) if not op.is_ancestor(value.owner)]
        waits, results = in_task(op), tupled(self.names(op.results))  # a part of a task is a generator too
        with self.function(op, free, *["moved"] * waits):
            self._unpack(free)
            self._translate(op)
            self.emit(f"{'yield; ' * waits}return {results}")
        arguments = tupled([*self.names(free), *["moved"] * waits])
        self.emit(f"{results} = {'yield from ' * waits}{self.name(op)}{arguments}")

    def _unpack(self, values: Iterable[SSAValue]) -> None:
        for value in values:
            if is_array(value.type):
                name, axes = self.name(value), range(len(shape_of(value.type)))
                sizes, strides = (
                    tupled(f"{name}_{part}{axis}" for axis in axes) for part in ("size", "stride")
                )
                self.emit(f"{name}_words, {name}_offset, {sizes}, {strides} = {name}")

    def call(self, function: Operation, arguments: Sequence[Any]) -> Sequence[Any]:
        if self.name(function) not in self._namespace:
            exec(compile("\n".join(line for line, _ in self._finished), _FILE, "exec"), self._namespace)
        try:
            return self._namespace[self.name(function)](*arguments)
        except (Fault, Race, ZeroDivisionError) as error:
            frame, line = [at for at in walk_tb(error.__traceback__) if at[0].f_code.co_filename == _FILE][-1]
            op = self._finished[line - 1][1]
            if isinstance(error, Fault | Race):
                stopped = FaultError(str(error), op)
                stopped.fault = error
                raise stopped from None
            shown = [str(frame.f_locals[self.name(x)]) for x in op.operands if is_integer(x.type)]
            operands = f", whose operands are {' and '.join(shown)}" if shown else ""
            raise TepalError(f"division by zero in '{op.name}'{operands}", op) from None
