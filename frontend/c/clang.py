"""Running libclang, and the parts of it that its Python binding leaves out."""

from __future__ import annotations

import ctypes
import linecache
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...ir.errors import Place, TepalError

try:
    from clang import cindex
except ImportError:
    raise TepalError("C needs libclang; install it with: pip install 'tepal[c]'") from None

# The binding has no annotations.
Cursor = Any
Parsed = Any

_HEADERS = Path(__file__).with_name("include")
_SYSTEM_HEADERS = ("/usr/local/include", "/usr/include/x86_64-linux-gnu", "/usr/include")
# gcc only warns of these.
_TOLERATED = ("implicit-function-declaration", "implicit-int", "int-conversion", "return-type")
_FLAGS = (
    *("-xc", "-std=gnu17", "--target=x86_64-linux-gnu", "-nostdinc", "-fwrapv", "-ferror-limit=1"),
    *("-Wno-everything", "-Wunknown-pragmas", "-D__SYNTHESIS__", "-D__TEPAL__"),
    *(f"-Wno-error={name}" for name in _TOLERATED),
)
_UNARY = (None, "x++", "x--", "++", "--", "&", "*", "+", "-", "~", "!", "__real", "__imag", "__extension__")
_INTEGER, _FLOAT = 1, 2  # kinds of evaluation results


@cache
def _library() -> Any:
    cursor, pointer, text = cindex.Cursor, ctypes.c_void_p, cindex._CXString
    signatures = {
        "clang_getCursorBinaryOperatorKind": (ctypes.c_int, cursor),
        "clang_getBinaryOperatorKindSpelling": (text, ctypes.c_int),
        "clang_getCursorUnaryOperatorKind": (ctypes.c_int, cursor),
        "clang_getCursorPrettyPrinted": (text, cursor, pointer),
        "clang_Cursor_getVarDeclInitializer": (cursor, cursor),
        "clang_Cursor_hasVarDeclGlobalStorage": (ctypes.c_int, cursor),
        "clang_Cursor_Evaluate": (pointer, cursor),
        "clang_EvalResult_getKind": (ctypes.c_int, pointer),
        "clang_EvalResult_getAsLongLong": (ctypes.c_longlong, pointer),
        "clang_EvalResult_getAsDouble": (ctypes.c_double, pointer),
        "clang_EvalResult_dispose": (None, pointer),
    }
    try:
        library = cindex.conf.lib
        for name, (result, *arguments) in signatures.items():
            getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    except (AttributeError, cindex.LibclangError):
        raise TepalError("C needs libclang 18; install it with: pip install 'tepal[c]'") from None
    return library


def parse(file: str, text: str, flags: Sequence[str]) -> Parsed:
    """With tepal's own headers; or with the system's, if the file needs more than those declare."""
    _library()
    choices = [[str(_HEADERS / "hosted")]]
    if sys.platform == "linux" and Path(_SYSTEM_HEADERS[1]).is_dir():
        choices.append([*_SYSTEM_HEADERS])
    error = None
    for folders in choices:
        arguments = [*_FLAGS, *flags, *(f"-isystem{each}" for each in (_HEADERS, *folders))]
        try:
            unit = cindex.Index.create().parse(
                file, arguments, [(file, text.encode(errors="surrogateescape"))]
            )
        except cindex.TranslationUnitLoadError:
            raise TepalError(f"libclang cannot read {file} with the options {' '.join(flags)}") from None
        error = next((each for each in unit.diagnostics if each.severity >= each.Error), None)
        if error is None:
            return unit
    assert error is not None
    advice = "; give its folder with -I" * error.spelling.endswith("file not found")
    raise TepalError(error.spelling + advice, place_at(error.location) if error.location.file else None)


def place_at(location: Any) -> Place:
    """For the text of a macro, where that is used."""
    return Place(location.file.name if location.file else "", location.line, location.column)


def children(cursor: Cursor) -> list[Cursor]:
    return list(cursor.get_children())


def identity(declaration: Cursor) -> int:
    """The same for all declarations of one thing."""
    return declaration.canonical.data[0]


def binary_operator(cursor: Cursor) -> str:
    return _binary_spelling(_library().clang_getCursorBinaryOperatorKind(cursor))


@cache
def _binary_spelling(kind: int) -> str:
    return cindex._CXString.from_result(_library().clang_getBinaryOperatorKindSpelling(kind))


def unary_operator(cursor: Cursor) -> str | None:
    return _UNARY[_library().clang_getCursorUnaryOperatorKind(cursor)]


def printed(function: Cursor) -> str:
    """Its text, with macros expanded and without comments."""
    return cindex._CXString.from_result(_library().clang_getCursorPrettyPrinted(function, None))


def initialiser(variable: Cursor) -> Cursor | None:
    found = _library().clang_Cursor_getVarDeclInitializer(variable)
    found._tu = variable._tu
    return found if found.kind.is_expression() else None


def is_static(variable: Cursor) -> bool:
    return _library().clang_Cursor_hasVarDeclGlobalStorage(variable) == 1


def evaluate(cursor: Cursor) -> int | float | None:
    """The value of a constant of at most 64 bits."""
    library = _library()
    if not (result := library.clang_Cursor_Evaluate(cursor)):
        return None
    readers = {_INTEGER: library.clang_EvalResult_getAsLongLong, _FLOAT: library.clang_EvalResult_getAsDouble}
    read = readers.get(library.clang_EvalResult_getKind(result))
    value = read(result) if read else None
    library.clang_EvalResult_dispose(result)
    return value


def pragmas(unit: Parsed) -> Iterator[tuple[Place, list[str]]]:
    """The words of each `#pragma` and `_Pragma` that was not skipped, and that clang does not know."""
    for warning in unit.diagnostics:
        if warning.option != "-Wunknown-pragmas":
            continue
        place, words = place_at(warning.location), list[str]()
        token = _token_at(unit, warning.location)
        last = token.location.line if token else 0
        is_written = token is not None and token.location.file is not None
        while is_written and linecache.getline(place.file, last).rstrip().endswith("\\"):
            last += 1
        while token and token.location.line <= last and token.spelling:
            words += [token.spelling] * (token.kind.name != "COMMENT")
            token = _token_at(unit, token.extent.end)
        yield place, words


def _token_at(unit: Parsed, location: Any) -> Any:
    return next(unit.get_tokens(extent=cindex.SourceRange.from_locations(location, location)), None)
