"""The kernels of a Python file."""

from __future__ import annotations

import importlib
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from ...ir.errors import Place, TepalError
from ...ir.text import check_size
from .source import TypedSource, is_users, remember_helpers


def kernels_in(path: Path) -> dict[str, TypedSource]:
    """Runs the file as `import` would, and gives its kernels by the names that it has for them."""
    start = Place(str(path), 1, 1)
    check_size(str(path), path.stat().st_size)
    imports = partial(_own_modules, [str(path.resolve().parent)], {})
    try:
        # Standard output is for the command's answer.
        with imports(), redirect_stdout(sys.stderr):
            names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise _located(error, start) from error
    if kernels := {name: value for name, value in names.items() if isinstance(value, TypedSource)}:
        for kernel in kernels.values():
            remember_helpers(kernel.function)
            kernel.imports = imports
        return kernels
    raise TepalError("there is no kernel in this file; mark a function with @tepal.kernel", start)


@contextmanager
def _own_modules(folders: list[str], loaded: dict[str, ModuleType]) -> Iterator[None]:
    """Imports find the folders' modules, as they are now, and no later import does.

    The arguments keep the folders that were added to the search path and the modules, for the next time.
    """
    importlib.invalidate_caches()
    search_path, writes_none = sys.path[:], sys.dont_write_bytecode
    hidden = {
        name: sys.modules.pop(name)
        for name in {*_found_in(folders, is_other=True), *loaded.keys() & sys.modules}
    }
    before = set(sys.modules)
    sys.modules.update(loaded)
    sys.path[:0] = folders
    sys.dont_write_bytecode = True  # Python would trust it over an edit in the same second
    try:
        yield
    finally:
        folders += [each for each in sys.path if each not in search_path and each not in folders]
        for name in _found_in(folders):
            if name not in before:
                loaded[name] = sys.modules.pop(name)
        sys.modules.update(hidden)
        sys.path[:], sys.dont_write_bytecode = search_path, writes_none


def _found_in(folders: Sequence[str], *, is_other: bool = False) -> list[str]:
    """The user's loaded modules whose names an import would find in these folders: the same, or others."""
    found: set[str] = set()
    for name, module in list(sys.modules.items()):
        if "." not in name and name != "__main__" and (spec := PathFinder.find_spec(name, folders)):
            is_same = spec.origin == getattr(module, "__file__", None)
            found |= {name} if is_same != is_other and is_users(module) else set()
    return [name for name in sys.modules if name.partition(".")[0] in found]


def _located(error: BaseException, start: Place) -> TepalError:
    if isinstance(error, SyntaxError):
        return TepalError(
            error.msg, Place(error.filename or start.file, error.lineno or 1, error.offset or 1)
        )
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == start.file]
    place = Place(start.file, frames[-1].lineno or 1, (frames[-1].colno or 0) + 1) if frames else start
    if isinstance(error, TepalError):
        return TepalError(error.message, error.place or place)
    return TepalError(f"running this file raised {type(error).__name__}: {error}", place)
