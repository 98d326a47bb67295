"""The files that a run reads, which none of its outputs may replace."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from ..ir.errors import TepalError, place_of
from ..sim.files import spare
from .kernel import Kernel


def input_files(kernel: Kernel, *given: object) -> set[Path]:
    """The kernel's sources and settings, and each of `given` that is a path."""
    places = {*map(place_of, kernel.module.walk()), *kernel.settings.places.values()}
    names = {kernel.file, *(place.file for place in places if place)}
    paths = (x for x in (*names, *given) if isinstance(x, str | PathLike))
    return {Path("/dev/stdin" if path == "<stdin>" else path) for path in paths}


def check_output(output: Path, kernel: Kernel, *given: object) -> None:
    """Refuse to write one of `input_files`, or Python code that a kernel may have imported."""
    spare(output, input_files(kernel, *given))
    if output.is_file() and output.resolve().suffix == ".py":
        raise TepalError(f"cannot write {output}: it is Python source; choose another name")
