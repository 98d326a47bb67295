"""The system's C compiler, set to mean what tepal means."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import tools

# Without its builtins, it calls the library where the reference run does.
FLAGS = ("-w", "-fwrapv", "-fsigned-char", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-builtin")


def find() -> list[str] | None:
    """The command that $CC names, or else the usual one."""
    first, *rest = shlex.split(os.environ.get("CC", "")) or [""]
    program = tools.find(first) if first else tools.find("cc", "gcc", "clang")
    return [program, *rest] if program else None


def options(include: Iterable[str], define: Iterable[str]) -> list[str]:
    return [*(f"-I{os.path.abspath(folder)}" for folder in include), *(f"-D{macro}" for macro in define)]


def run(compiler: Sequence[str], arguments: Iterable[str | Path], folder: Path) -> None:
    tools.run([*compiler, *FLAGS, *map(str, arguments)], folder)
