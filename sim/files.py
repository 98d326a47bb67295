"""Writing files so that nobody ever sees half of one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..ir.errors import TepalError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file of the same name, which takes the place of `path` if the block ends well."""
    target = path.resolve()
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


@contextmanager
def writing(folder: Path, texts: Mapping[str, str]) -> Iterator[list[Path]]:
    """Text files by name, which take their places in `folder` if the block ends well."""
    with ExitStack() as files:
        for name, text in texts.items():
            files.enter_context(replacing(folder / name)).write_text(text, encoding="utf-8")
        yield [folder / name for name in texts]
