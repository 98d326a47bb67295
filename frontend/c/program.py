"""The functions that a kernel can call, and which one is the kernel."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ...hardware.components import closure
from ...ir.errors import Place, TepalError
from .tree import Function
from .unit import Unit

_LIBRARY = Path(__file__).with_name("library.c")


@cache
def _library() -> Unit:
    return Unit(str(_LIBRARY), _LIBRARY.read_text(), (), is_library=True)


@cache
def _in_library(name: str) -> bool:
    """Told without parsing it, which only a kernel that needs it should wait for."""
    return bool(re.search(rf"^(?!static)\w[\w *]*\b{re.escape(name)}\(", _LIBRARY.read_text(), re.MULTILINE))


class Program:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self._reached: dict[frozenset[str], set[str]] = {}

    def function(self, name: str, caller: Function | None = None) -> Function | None:
        if caller and caller.is_library:
            return _library().function(name)
        plain = name.removeprefix("__builtin_")
        return self.unit.function(name) or (_library().function(plain) if _in_library(plain) else None)

    def reached(self, names: Iterable[str]) -> set[str]:
        """These functions, and all that they call."""
        if (key := frozenset(names)) not in self._reached:
            self._reached[key] = set(closure(key, self._callees))
        return self._reached[key]

    def _callees(self, name: str) -> Iterable[str]:
        function = self.unit.function(name)
        return function.body.control.calls if function else ()

    def shared_globals(self, top: str, words: set[str]) -> list[str]:
        """The variables of the kernel `top` that a program with these `words` may set or read too."""
        unit, inside = self.unit, self.reached([top])

        def mentioned(name: str) -> Iterable[str]:
            return unit.mentions(name) if name in unit.definitions and name != top else ()

        outside = set(closure([*words, *unit.definitions.keys() - inside], mentioned))
        bodies = (function.body for function in map(unit.function, inside) if function)
        used = {node.value for body in bodies for node in body.walk() if node.kind == "variable"}
        variables = filter(None, map(unit.global_variable, unit.global_names))
        return [
            each.name
            for each in variables
            if each in used and each.name not in ("stdin", "stdout", "stderr")
            if not each.is_defined or (each.name in outside and not each.is_constant)
        ]

    def only_root(self, bench: set[str]) -> str:
        """`main`, or else the function that no other calls. A `static` one comes last.

        With the words of a test `bench`, one that is among them comes first, and `main` is not the kernel.
        """
        unit = self.unit
        names = [name for name in unit.definitions if name != "main"]
        if "main" in unit.definitions and not bench:
            return "main"
        called = {word for name in names for word in unit.mentions(name) - {name}}
        roots = [name for name in names if name not in called] or names
        roots = [name for name in roots if name in bench] or roots
        roots = [name for name in roots if unit.place_of(name).file == unit.file] or roots
        if "main" not in unit.definitions:
            roots = [name for name in roots if unit.definitions[name].linkage.name == "EXTERNAL"] or roots
        if not roots:
            raise TepalError("there is no function with a body to compile", Place(unit.file, 1, 1))
        if roots[1:]:
            message = f"any of {', '.join(roots)} could be the kernel; choose one with --top"
            raise TepalError(message, unit.place_of(roots[1]))
        return roots[0]
