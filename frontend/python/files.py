"""The kernels of a Python file."""

from __future__ import annotations

import runpy
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from ...ir.errors import Place, TepalError
from ...ir.text import check_size
from .source import TypedSource


def kernels_in(path: Path) -> dict[str, TypedSource]:
    """Runs the file as `import` would, and gives its kernels by the names that it has for them."""
    start = Place(str(path), 1, 1)
    check_size(str(path), path.stat().st_size)
    search_path = sys.path[:]
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # standard output is for the command's answer
            names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise _located(error, start) from error
    finally:
        sys.path[:] = search_path
    if kernels := {name: value for name, value in names.items() if isinstance(value, TypedSource)}:
        return kernels
    raise TepalError("there is no kernel in this file; mark a function with @tepal.kernel", start)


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
