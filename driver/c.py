"""A C file as a kernel, with the settings that bear on it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..frontend.c import pragmas
from ..frontend.c.module import Request, Translation, deep_stack, translate
from ..frontend.c.program import Program
from ..frontend.c.unit import Unit
from ..ir.text import read_text
from .kernel import Kernel
from .settings import Settings, unknown

_BINARIES = (".o", ".a", ".so")


def flags_of(settings: Settings) -> list[str]:
    return [*(f"-I{folder}" for folder in settings.include), *(f"-D{macro}" for macro in settings.define)]


def read(path: Path, settings: Settings, bench: Sequence[Path] = ()) -> Kernel:
    """With a bench, `main` is not the kernel, and the globals that both of them use become arguments."""
    unit = Unit(*read_text(path, any_encoding=True), flags_of(settings))
    program = Program(unit)
    texts = (read_text(each, any_encoding=True)[1] for each in bench if each.suffix not in _BINARIES)
    words = {word for text in texts for word in re.findall(r"\w+", text)}
    top = settings.top or program.only_root(words)
    if top not in unit.definitions:
        raise settings.error(unknown("function", top, unit.definitions), "top")
    for name in settings.globals:
        if name not in unit.global_names:
            raise settings.error(unknown("global", name, unit.global_names), "globals")
    if bench:
        with deep_stack(unit.place_of(top)):
            shared = program.shared_globals(top, words)
        settings = replace(settings, globals=tuple(dict.fromkeys([*settings.globals, *shared])))
    request = Request(program, top, pragmas.read(unit), settings.globals, settings.interface == "axi-stream")
    return kernel_of(translate(request), settings)


def kernel_of(translation: Translation, settings: Settings) -> Kernel:
    """A pointer's length gives the shape of each of its arrays. The settings' lengths come first."""
    sizes: dict[str, tuple[int, ...]] = {}
    rest, keys = dict(settings.sizes), (f"arg{at}" for at in count())
    for port in translation.arguments:
        name = port.variable.name
        given = rest.pop(name) if len(rest.get(name, ())) == 1 and port.is_open else None
        length = given[0] if given else translation.lengths.get(name)
        for leaf, key in zip(port.leaves, keys, strict=False):
            if port.is_open and length and None not in (inner := leaf.shape[1:]):
                sizes[key] = tuple(each or 0 for each in (length, *inner))
    file = translation.request.program.unit.file
    return replace(Kernel.of(file, translation.module, replace(settings, sizes=sizes | rest)), c=translation)
