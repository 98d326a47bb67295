"""A Python function as it was written, and the names that it can see."""

from __future__ import annotations

import ast
import dis
import inspect
import linecache
import site
import sys
import sysconfig
import warnings
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...ir.errors import Place, TepalError
from .stream_type import StreamType
from .types import ArrayType, Type, named_by

Annotation = Type | ArrayType | StreamType
Definition = ast.FunctionDef | ast.Lambda

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())

# Each file's texts that kernels have seen, since one may be edited after it was imported.
_texts: defaultdict[str, dict[str, None]] = defaultdict(dict)


def is_users(thing: FunctionType | type | ModuleType) -> bool:
    """Whether it was written beside the kernel, and is not a part of Python or of an installed library."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    if name.partition(".")[0] in ("tepal", *sys.builtin_module_names):
        return False
    file = getattr(sys.modules.get(name), "__file__", None) if name != "__main__" else None
    return not (file and any(Path(file).is_relative_to(folder) for folder in _LIBRARIES))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _codes(each) if isinstance(each, CodeType) else ()


def names_in(code: CodeType, *, attributes: bool = True) -> list[str]:
    """The outer variables that it names, and the attributes."""
    if attributes:
        return [
            *dict.fromkeys([*code.co_freevars, *(name for each in _codes(code) for name in each.co_names)])
        ]
    steps = (step for each in _codes(code) for step in dis.get_instructions(each))
    return [*dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")]


@lru_cache(maxsize=1024)
def imported_in(code: CodeType) -> list[str]:
    """The modules that it imports in its body."""
    steps = (step for each in _codes(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname == "IMPORT_NAME"]


def outer_names(function: FunctionType) -> ChainMap[str, object]:
    """The enclosing scopes, as they are now."""
    cells: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is empty
            cells[name] = cell.cell_contents
    return ChainMap(cells, function.__globals__, function.__builtins__)


def _remember(file: str, names: dict[str, Any]) -> None:
    linecache.checkcache(file)
    _texts[file]["".join(linecache.getlines(file, names))] = None


def remember_helpers(function: FunctionType) -> None:
    """Keeps the present text of the files that hold what `function` names, and so on from there."""
    pending: list[object] = [function]
    seen: set[object] = set()
    while pending:
        each = pending.pop()
        if isinstance(each, FunctionType | ModuleType) and each not in seen and is_users(each):
            seen.add(each)
            if isinstance(each, ModuleType):
                pending += vars(each).values()
            else:
                outer = outer_names(each)
                pending += [outer.get(name) for name in names_in(each.__code__)]
    for file, names in {
        x.__code__.co_filename: x.__globals__ for x in seen if isinstance(x, FunctionType)
    }.items():
        _remember(file, names)


@lru_cache(maxsize=16)
def _definitions(text: str) -> tuple[Mapping[tuple[str, int], list[Definition]], frozenset[CodeType]]:
    """By name and first line, as a code object has them; and what Python compiles them to."""
    found: defaultdict[tuple[str, int], list[Definition]] = defaultdict(list)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree, code = ast.parse(text), compile(text, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}, frozenset()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            found[node.name, [*node.decorator_list, node][0].lineno].append(node)
        elif isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno].append(node)
    return dict(found), frozenset(map(_comparable, _codes(code)))


def _comparable(code: CodeType) -> CodeType:
    """Without the flags, which a `__future__` import of whoever compiled it can set."""
    return code.replace(
        co_flags=0, co_consts=tuple(_comparable(x) if isinstance(x, CodeType) else x for x in code.co_consts)
    )


def _written(function: FunctionType) -> tuple[Definition, list[str]]:
    """The definition that Python compiled `function` from, and the lines of its file."""
    code, file = function.__code__, function.__code__.co_filename
    _remember(file, function.__globals__)
    # A notebook compiles each statement apart, and pytest rewrites `assert`, so their code tells nothing.
    is_foreign = not Path(file).is_file() or not all(name.isidentifier() for name in names_in(code))
    reason = "is not at hand; put its `def` in a file or a notebook"
    for text in reversed(_texts[file]):
        definitions, codes = _definitions(text)
        nodes = definitions.get((code.co_name, code.co_firstlineno), [])
        if not is_foreign and _comparable(code) not in codes:
            reason = "has changed since it was imported; import it again"
        elif len(nodes) == 1:
            return nodes[0], text.split("\n")
        elif nodes:
            reason = "shares its line with another; write it as a `def`"
            break
    raise TepalError(f"the source of '{code.co_name}' {reason}", Place(file, code.co_firstlineno, 1))


class Source:
    def __init__(self, function: FunctionType) -> None:
        self.function, self.code = function, function.__code__
        self.file, self.name = self.code.co_filename, self.code.co_name
        self.node, self._lines = _written(function)
        if self.code.co_flags & inspect.CO_GENERATOR:
            raise TepalError("a kernel cannot have a generator; fill an array instead", self.place(self.node))
        body = self.node.body
        self.body = body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    def place(self, node: ast.stmt | ast.expr | ast.arg) -> Place:
        before = self._lines[node.lineno - 1].encode()[: node.col_offset].decode()
        return Place(self.file, node.lineno, len(before) + 1)


class TypedSource(Source):
    """A function whose annotations give the types of its parameters and results."""

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        remember_helpers(function)
        # What a helper that imports in its body needs around it, to find the modules of the kernel's folder.
        self.imports: Callable[[], AbstractContextManager[None]] = nullcontext
        arguments = self.node.args
        if starred := arguments.vararg or arguments.kwarg:
            raise TepalError("a kernel has a fixed number of parameters", self.place(starred))
        scope = ChainMap(dict(_defining_scope(self.code)), dict(outer_names(function)))
        self.parameters: dict[str, Annotation] = {}
        for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            if each.annotation is None:
                raise TepalError(
                    f"'{each.arg}' needs a type, such as `{each.arg}: tepal.i32[16]`", self.place(each)
                )
            given = self._annotation(each.arg, each.annotation, scope)
            self.parameters[each.arg] = self._type(given, each.annotation)
        self.results: tuple[Annotation, ...] | None = None  # None leaves them to the `return` statements
        if returns := getattr(self.node, "returns", None):
            result = self._annotation("return", returns, scope)
            several = result if isinstance(result, tuple) else getattr(result, "__args__", [result])
            self.results = () if result is None else tuple(self._type(each, returns) for each in several)
            if any(isinstance(each, StreamType) for each in self.results):
                raise TepalError("a kernel cannot return a stream; put into a parameter", self.place(returns))

    def _annotation(self, name: str, node: ast.expr, scope: Mapping[str, object]) -> object:
        try:
            given = inspect.get_annotations(self.function)[name]
            while isinstance(given, str):  # twice, if it is in quotes and Python left it as text too
                given = eval(given, dict(scope))
            return given
        except Exception as error:
            message = error.message if isinstance(error, TepalError) else f"{type(error).__name__}: {error}"
            raise TepalError(message, self.place(node)) from None

    def _type(self, thing: object, node: ast.expr) -> Annotation:
        if type := thing if isinstance(thing, ArrayType | StreamType) else named_by(thing):
            return type
        raise TepalError(
            f"expected a type such as tepal.i32 or tepal.f32[4, 4], got {thing!r}", self.place(node)
        )


def _defining_scope(code: CodeType) -> Mapping[str, object]:
    """The local names around a `def`, if that is still running. Only annotations can see them all."""
    frame = inspect.currentframe()
    while frame and not any(each is code for each in frame.f_code.co_consts):
        frame = frame.f_back
    return frame.f_locals if frame else {}
