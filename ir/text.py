"""The user's text files, read so that a message can point into them."""

from __future__ import annotations

import linecache
import re
import sys
from pathlib import Path

from .errors import Place, TepalError
from .limits import MAX_SOURCE_BYTES


def place_in(file: str, text: str, position: int) -> Place:
    return Place(file, text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position))


def check_size(file: str, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        message = f"the file is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB for text"
        raise TepalError(message, Place(file, 1, 1))


def read_text(path: Path, *, any_encoding: bool = False) -> tuple[str, str]:
    """The file's name, as messages have it, and its text. The path "-" is standard input.

    With `any_encoding`, a byte that is not UTF-8 stays in the text as a surrogate, unless the file is UTF-16.
    """
    piped = str(path) == "-"
    name, source = ("<stdin>", sys.stdin.fileno()) if piped else (str(path), path)
    try:
        with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=not piped) as file:
            text = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise TepalError(f"cannot read {path}: {error.strerror}") from error
    # Messages show their line from here, so that they can do so for standard input too.
    linecache.cache[name] = (len(text), None, text.split("\n"), name)
    if stray := re.search("^[\udcfe\udcff]" if any_encoding else "[\udc80-\udcff]", text):
        message = f"expected UTF-8 text, got the byte {ord(stray[0]) & 0xFF:#x}; save it as text in UTF-8"
        raise TepalError(message, place_in(name, text, stray.start()))
    check_size(name, len(text))
    return name, text
