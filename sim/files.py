"""Writing files so that nobody ever sees half of one, and no input is lost."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..ir.errors import TepalError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file of the same name, which takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise TepalError(f"cannot write {path}: it is not a regular file")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".tepal-", dir=target.parent)
    except OSError as error:
        raise TepalError(f"cannot write {path}: {error.strerror}") from error
    with scratch as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), target)


def is_among(path: Path, files: Iterable[Path]) -> bool:
    """Whether `path` names one of `files`, by any spelling or link."""
    target = os.path.realpath(path)
    return any(
        target == os.path.realpath(file)
        or (os.path.exists(target) and os.path.exists(file) and os.path.samefile(target, file))
        for file in files
    )


def spare(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input."""
    if is_among(output, inputs):
        raise TepalError(f"cannot write {output}: it is an input of this run; choose another name")
