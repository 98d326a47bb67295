"""A Python function as it was written, and the names that it can see."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from types import FunctionType

from ...ir.errors import Place, TepalError
from .types import ArrayType, Type, named_by

Annotation = Type | ArrayType


@lru_cache(maxsize=8)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """By name and first line, as a code object has them."""
    found = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return {(node.name, [*node.decorator_list, node][0].lineno): node for node in found}


class Source:
    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.function, self.file = function, code.co_filename
        linecache.checkcache(self.file)
        self._lines = linecache.getlines(self.file, function.__globals__)
        node = _definitions("".join(self._lines)).get((code.co_name, code.co_firstlineno))
        if node is None:
            raise TepalError(
                f"the source of '{function.__name__}' is not at hand; put its `def` in a file or a notebook",
                Place(self.file, code.co_firstlineno, 1),
            )
        self.node = node
        self._scope: dict[str, object] = {}

    def place(self, node: ast.stmt | ast.expr | ast.arg) -> Place:
        before = self._lines[node.lineno - 1].encode()[: node.col_offset].decode()
        return Place(self.file, node.lineno, len(before) + 1)

    def outer_names(self) -> Mapping[str, object]:
        """The enclosing scopes, as they are now."""
        function, cells = self.function, {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the cell is empty
                cells[name] = cell.cell_contents
        return ChainMap(cells, self._scope, function.__globals__, dict(vars(builtins)))


class TypedSource(Source):
    """A function whose annotations give the types of its parameters and results.

    `scope` holds the local names where it was defined, for annotations that Python left as text.
    """

    def __init__(self, function: FunctionType, scope: Mapping[str, object]) -> None:
        super().__init__(function)
        self._scope = {} if scope is function.__globals__ else dict(scope)
        given, arguments = inspect.get_annotations(function), self.node.args
        if starred := arguments.vararg or arguments.kwarg:
            raise TepalError("a kernel has a fixed number of parameters", self.place(starred))
        self.parameters: dict[str, Annotation] = {}
        for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            if each.annotation is None:
                raise TepalError(
                    f"'{each.arg}' needs a type, such as `{each.arg}: tepal.i32[16]`", self.place(each)
                )
            self.parameters[each.arg] = self._type(
                self._evaluated(given[each.arg], each.annotation), each.annotation
            )
        self.results: tuple[Annotation, ...] | None = None  # None leaves them to the `return` statements
        if returns := self.node.returns:
            result = self._evaluated(given["return"], returns)
            several = result if isinstance(result, tuple) else getattr(result, "__args__", [result])
            self.results = () if result is None else tuple(self._type(each, returns) for each in several)

    def _evaluated(self, annotation: object, node: ast.expr) -> object:
        try:
            return (
                eval(annotation, self.function.__globals__, self._scope)
                if isinstance(annotation, str)
                else annotation
            )
        except Exception as error:
            message = error.message if isinstance(error, TepalError) else f"{type(error).__name__}: {error}"
            raise TepalError(message, self.place(node)) from None

    def _type(self, thing: object, node: ast.expr) -> Annotation:
        if type := thing if isinstance(thing, ArrayType) else named_by(thing):
            return type
        raise TepalError(
            f"expected a type such as tepal.i32 or tepal.f32[4, 4], got {thing!r}", self.place(node)
        )
