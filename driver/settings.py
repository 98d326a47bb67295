"""The settings that all commands share, and their YAML form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from ..ir.errors import Place, TepalError
from ..ir.limits import MAX_BANKS, MAX_LANES

MAX_SETTINGS_BYTES = 1 << 20
CLOCK_RANGE = (1, 2000)  # MHz


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to build. Loops and arrays go by their source name or as "line 12"; arguments also as "arg0"."""

    top: str | None = None
    factor: int = 1
    clock: float = 100
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    nests: Mapping[str, int] = field(default_factory=dict)
    loops: Mapping[str, int] = field(default_factory=dict)
    banks: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Where each setting was written, by its keys: ("factor",) or ("loops", "i").
    places: Mapping[tuple[str, ...], Place] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        factors = {("factor",): self.factor}
        factors |= {(key, name): n for key in ("nests", "loops") for name, n in getattr(self, key).items()}
        for keys, factor in factors.items():
            if not (isinstance(factor, int) and 1 <= factor <= MAX_LANES):
                raise self.error(f"expected a factor from 1 to {MAX_LANES}, got {factor!r}", *keys)
        if not CLOCK_RANGE[0] <= self.clock <= CLOCK_RANGE[1]:
            raise self.error(
                "expected a clock from {} to {} MHz, got {:g}".format(*CLOCK_RANGE, self.clock), "clock"
            )
        for name, banks in self.banks.items():
            if min(banks, default=1) < 1 or prod(banks) > MAX_BANKS:
                raise self.error(
                    f"expected from 1 to {MAX_BANKS} banks in all, got {list(banks)}", "banks", name
                )

    @staticmethod
    def of(config: Settings | str | PathLike[str] | None) -> Settings:
        """The settings in a YAML file, or the defaults for None."""
        return (
            _Reader(Path(config)).settings() if isinstance(config, str | PathLike) else config or Settings()
        )

    def override(self, **changes: Any) -> Settings:
        """These settings, with each change that is not None."""
        changes = {key: value for key, value in changes.items() if value is not None}
        places = {keys: place for keys, place in self.places.items() if keys[0] not in changes}
        return replace(self, places=places, **changes)

    def error(self, message: str, *keys: str) -> TepalError:
        return TepalError(message, self.places.get(keys))


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not known, with the nearest right spelling."""
    names = list(dict.fromkeys(known))
    by_case = {each.casefold(): each for each in names}
    if nearest := get_close_matches(name.casefold(), by_case, n=1):
        return f"there is no {what} '{name}'; did you mean '{by_case[nearest[0]]}'?"
    return f"there is no {what} '{name}'" + f"; expected one of: {', '.join(names[:20])}" * bool(names)


class _Reader:
    """Reads YAML's node tree, which keeps positions and leaves `n`, `no` and `010` as they were written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: dict[tuple[str, ...], Place] = {}
        self.schema: dict[str, Callable[[yaml.Node], Any]] = {
            "top": lambda node: self.scalar(node, ".+", "a function's name").removeprefix("@"),
            "factor": self.integer,
            "clock": lambda node: float(self.scalar(node, r"\d+\.?\d*([eE][+-]?\d+)?", "a number, in MHz")),
            "sizes": lambda node: self.table("sizes", node, self.integers),
            "nests": lambda node: self.table("nests", node, self.integer),
            "loops": lambda node: self.table("loops", node, self.integer),
            "banks": lambda node: self.table("banks", node, self.integers),
        }

    def settings(self) -> Settings:
        values = {}
        for key, node in self.entries(self.document(), str.lower):
            if key not in self.schema:
                raise TepalError(unknown("setting", key, self.schema), self.places[key,])
            values[key] = self.schema[key](node)
        return Settings(**values, places=self.places)

    def document(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_SETTINGS_BYTES + 1)
        except OSError as error:
            raise TepalError(f"cannot read {self.path}: {error.strerror}") from error
        start = Place(str(self.path), 1, 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise TepalError(f"a settings file can have at most {MAX_SETTINGS_BYTES} bytes", start)
        try:
            return yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            place = self.place(error.problem_mark) if error.problem_mark else start
            message = ", ".join(filter(None, [error.context, error.problem]))
            if b"\t" in data or "\N{NO-BREAK SPACE}".encode() in data:
                message += "; the file has tabs or no-break spaces, and YAML takes only plain spaces"
            raise TepalError(message, place) from error
        except yaml.YAMLError as error:
            raise TepalError(f"expected UTF-8 text: {str(error).splitlines()[0]}", start) from error
        except RecursionError as error:
            raise TepalError("the settings are nested too deeply", start) from error

    def place(self, mark: yaml.Mark) -> Place:
        return Place(str(self.path), mark.line + 1, mark.column + 1)

    def wrong(self, node: yaml.Node, expected: str) -> TepalError:
        got = {yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list"}.get(type(node))
        got = got or (repr(node.value[:60]) if node.value else "nothing")
        return TepalError(f"expected {expected}, got {got}", self.place(node.start_mark))

    def entries(
        self, node: yaml.Node | None, spelling: Callable[[str], str], *parents: str
    ) -> Iterator[tuple[str, yaml.Node]]:
        if node is None or node.tag.endswith(":null"):
            return
        if not isinstance(node, yaml.MappingNode):
            raise self.wrong(node, "lines of the form `name: value`")
        for key, value in node.value:
            keys, place = (*parents, spelling(self.scalar(key, ".+", "a name"))), self.place(key.start_mark)
            if keys in self.places:
                raise TepalError(f"'{keys[-1]}' is already set on line {self.places[keys].line}", place)
            self.places[keys] = place
            yield keys[-1], value

    def table(self, key: str, node: yaml.Node, read: Callable[[yaml.Node], Any]) -> dict[str, Any]:
        return {name: read(value) for name, value in self.entries(node, _label, key)}

    def scalar(self, node: yaml.Node, pattern: str, expected: str) -> str:
        if not (isinstance(node, yaml.ScalarNode) and re.fullmatch(pattern, node.value.strip())):
            raise self.wrong(node, expected)
        return node.value.strip()

    def integer(self, node: yaml.Node) -> int:
        return int(self.scalar(node, r"\+?\d{1,18}", "a whole number"))

    def integers(self, node: yaml.Node) -> tuple[int, ...]:
        return tuple(map(self.integer, node.value if isinstance(node, yaml.SequenceNode) else [node]))


def _label(text: str) -> str:
    """A loop's or an array's name in its one spelling: no sigil, and "line 12" for a line."""
    line = re.fullmatch(r"(?:line +)?(\d{1,9})", text, re.IGNORECASE)
    return f"line {int(line[1])}" if line else text.lstrip("%@")
