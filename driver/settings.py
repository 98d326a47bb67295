"""The settings that all commands share, and their YAML form."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from ..ir import marks
from ..ir.errors import Place, TepalError, respelling
from ..ir.limits import MAX_BANKS, MAX_LANES, MAX_RANK
from ..ir.yaml_nodes import compose, place_at
from ..targets import DEFAULT, FAMILIES, RESOURCES
from ..targets.family import Fabric

MAX_SETTINGS_BYTES = 1 << 20
MAX_SETTINGS_VALUES = 100_000  # with aliases written out
CLOCK_RANGE = (1, 2000)  # MHz
MAX_POINTS = 4096  # of one exploration
TABLES = ("nests", "loops", "banks")  # the settings that have a value for each loop or array
INTERFACES = ("native", "axi-lite", "axi-stream", "axi-master", "banks")
FRAMINGS = ("packet", "video", "none")  # what marks the ends of a frame on an AXI4-Stream
STREAMED = ("axi-stream", "axi-master")  # those whose core takes and gives arrays as streams
BUS_WIDTHS = (32, 64, 128, 256, 512)  # of an AXI4 master
MAX_BEAT = 128  # elements
_PORTS = {
    "interface": INTERFACES[0],
    "framing": FRAMINGS[0],
    "beat": 1,
    "bus_bits": 64,
    "tile_bytes": 1 << 16,
}  # with their defaults
_OF_C = ("include", "define", "globals")
# Those that `explore` does not vary.
_REQUESTS = ("unroll", "pipeline", "storage", "reassociate", "flush_subnormals")
_UNROLLED = "true to unroll the loop fully, or false to keep it rolled (`loops` gives it lanes)"
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Keys = tuple[str, ...]
Read = Callable[[yaml.Node], Any]


class _FamilyClock(int):
    """A clock rate that nobody asked for. It changes with the device."""


@dataclass(frozen=True, kw_only=True)
class Space:
    """What `explore` tries: a list of choices for any of the settings, and the chip to choose for."""

    factors: tuple[int, ...] = ()
    clocks: tuple[float, ...] = ()
    nests: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    loops: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    banks: Mapping[str, tuple[tuple[int, ...], ...]] = field(default_factory=dict)
    points: int = 64  # the most that are compiled; a larger space is searched
    fit: str | None = None
    device: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to build. Loops and arrays go by their source name or as "line 12"; arguments also as "arg0"."""

    top: str | None = None
    include: Sequence[str] = ()  # for C: the folders of its headers
    define: Sequence[str] = ()  # its macros, each as NAME or NAME=VALUE
    globals: Sequence[str] = ()  # and the globals that become arguments
    factor: int = 1
    cycles: int | None = None  # the longest period; the smallest design within it is built
    limits: Mapping[str, int] = field(default_factory=dict)  # of resources; the fastest within them is built
    clock: float = _FamilyClock(DEFAULT.clock)
    device: str = DEFAULT.name
    interface: str = INTERFACES[0]
    framing: str = FRAMINGS[0]
    beat: int | Mapping[str, int] = 1  # elements in a beat of every stream, or of those of each array
    bus_bits: int = 64
    tile_bytes: int = 1 << 16  # on the chip, for the tiles of each nest
    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    nests: Mapping[str, int] = field(default_factory=dict)
    loops: Mapping[str, int] = field(default_factory=dict)
    banks: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    unroll: Mapping[str, bool] = field(default_factory=dict)
    pipeline: Mapping[str, int] = field(default_factory=dict)  # the interval of each loop
    storage: Mapping[str, str] = field(default_factory=dict)
    reassociate: bool | Sequence[str] = False  # in the whole kernel, or in these loops
    flush_subnormals: bool = False
    explore: Space = field(default_factory=Space)
    # Where each setting was written, by its keys: ("factor",) or ("explore", "loops", "i").
    places: Mapping[Keys, Place] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        for keys, device in ((("device",), self.device), (("explore", "device"), self.explore.device)):
            if device is not None and device not in FAMILIES:
                raise self.error(unknown("device", str(device), FAMILIES), *keys)
        if isinstance(self.clock, _FamilyClock):
            object.__setattr__(self, "clock", _FamilyClock(FAMILIES[self.device].clock))
        for keys, factor in (*self._each("factor"), *self._each("nests"), *self._each("loops")):
            if not (isinstance(factor, int) and 1 <= factor <= MAX_LANES):
                raise self.error(f"expected a factor from 1 to {MAX_LANES}, got {factor!r}", *keys)
        for keys, clock in self._each("clock"):
            if not CLOCK_RANGE[0] <= clock <= CLOCK_RANGE[1]:
                message = "expected a clock from {} to {} MHz, got {:g}".format(*CLOCK_RANGE, clock)
                raise self.error(message, *keys)
        for keys, banks in self._each("banks"):
            if min(banks, default=1) < 1 or prod(banks) > MAX_BANKS:
                raise self.error(f"expected from 1 to {MAX_BANKS} banks in all, got {list(banks)}", *keys)
        if not 1 <= self.explore.points <= MAX_POINTS:
            message = f"expected from 1 to {MAX_POINTS} points, got {self.explore.points}"
            raise self.error(message, "explore", "points")
        self._check_budget()
        self._check_ports()
        self._check_requests()
        for key in _OF_C:
            if isinstance(given := getattr(self, key), str) or not all(map(str, given)):
                raise self.error(f"expected `{key}` to be a list with no empty item, got {given!r}", key)

    def _check_budget(self) -> None:
        if not (self.cycles is None or (type(self.cycles) is int and self.cycles >= 1)):
            raise self.error(f"expected a whole number of cycles, at least 1, got {self.cycles!r}", "cycles")
        if not isinstance(self.limits, Mapping):
            raise self.error(f"expected `limits` to map each resource to a number, got {self.limits!r}")
        for name, limit in self.limits.items():
            if name not in RESOURCES:
                raise self.error(unknown("resource", str(name), RESOURCES), "limits", name)
            if not (type(limit) is int and limit >= 0):
                raise self.error(f"expected a whole number for {name}, got {limit!r}", "limits", name)

    def _check_ports(self) -> None:
        for key, known in (("interface", INTERFACES), ("framing", FRAMINGS)):
            if (value := getattr(self, key)) not in known:
                raise self.error(unknown(key, str(value), known), key)
        if not (type(self.tile_bytes) is int and self.tile_bytes > 0):
            raise self.error(f"expected a number of bytes above 0, got {self.tile_bytes!r}", "tile_bytes")
        if self.bus_bits not in BUS_WIDTHS:
            widths = ", ".join(map(str, BUS_WIDTHS))
            raise self.error(f"expected a bus of one of {widths} bits, got {self.bus_bits!r}", "bus_bits")
        each = isinstance(self.beat, Mapping) and {("beat", name): n for name, n in self.beat.items()}
        for keys, count in ({("beat",): self.beat} if each is False else each).items():
            if not (type(count) is int and 1 <= count <= MAX_BEAT):
                raise self.error(f"expected from 1 to {MAX_BEAT} elements a beat, got {count!r}", *keys)

    def _check_requests(self) -> None:
        for key in ("unroll", "pipeline", "storage"):
            if not isinstance(table := getattr(self, key), Mapping):
                raise self.error(f"expected `{key}` to map each name to a value, got {table!r}", key)
        for name, unrolled in self.unroll.items():
            if not isinstance(unrolled, bool):
                raise self.error(f"expected {_UNROLLED}, got {unrolled!r}", "unroll", name)
        for name, interval in self.pipeline.items():
            if not (type(interval) is int and 1 <= interval <= marks.MAX_INTERVAL):
                message = f"expected an interval from 1 to {marks.MAX_INTERVAL}, got {interval!r}"
                raise self.error(message, "pipeline", name)
        for name, kind in self.storage.items():
            if kind not in marks.STORAGES:
                raise self.error(unknown("storage", str(kind), marks.STORAGES), "storage", name)
        if not isinstance(self.reassociate, bool | list | tuple):
            message = f"expected true, false or a list of loops, got {self.reassociate!r}"
            raise self.error(message, "reassociate")
        if not isinstance(self.flush_subnormals, bool):
            raise self.error(f"expected true or false, got {self.flush_subnormals!r}", "flush_subnormals")

    @property
    def aim(self) -> str:
        """What decides the lanes, in words."""
        limits = ", ".join(f"{most:,} {name.upper()}" for name, most in self.limits.items())
        if self.cycles:
            return f"at most {self.cycles:,} cycles" + f" and {limits}" * bool(limits)
        return f"fastest within {limits}" if limits else f"factor {self.factor}"

    @property
    def fabric(self) -> Fabric:
        return Fabric(FAMILIES[self.device], self.clock)

    def _each(self, key: str) -> Iterator[tuple[Keys, Any]]:
        """Every value that is given for a setting, here or as a choice to explore."""
        if key in TABLES:
            yield from (((key, name), value) for name, value in getattr(self, key).items())
            for name, choices in getattr(self.explore, key).items():
                yield from ((("explore", key, name), choice) for choice in choices)
        else:
            yield (key,), getattr(self, key)
            yield from ((("explore", f"{key}s"), choice) for choice in getattr(self.explore, f"{key}s"))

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

    def exploring(self, **changes: Any) -> Settings:
        """As `override`, for the settings under `explore`."""
        changes = {key: value for key, value in changes.items() if value is not None}
        gone = {("explore", key) for key in changes}
        places = {keys: place for keys, place in self.places.items() if keys[:2] not in gone}
        return replace(self, places=places, explore=replace(self.explore, **changes))

    def as_dict(self) -> dict[str, Any]:
        """The settings that shape the hardware, but for those that are empty."""
        keys = ("top", "factor", "cycles", "limits", "clock", "device", "sizes", *TABLES, *_REQUESTS)
        given = {key: getattr(self, key) for key in keys}
        given |= {key: list(getattr(self, key)) for key in _OF_C}
        given["clock"] = +self.clock  # a plain number
        given |= {key: getattr(self, key) for key, usual in _PORTS.items() if getattr(self, key) != usual}
        return {
            key: dict(value) if isinstance(value, Mapping) else value for key, value in given.items() if value
        }

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.as_dict(), sort_keys=False, allow_unicode=True)

    def error(self, message: str, *keys: str) -> TepalError:
        return TepalError(message, self.places.get(keys))


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not known, with the nearest right spelling."""
    names = list(dict.fromkeys(known))
    if question := respelling(name, names):
        return f"there is no {what} '{name}'; {question}"
    return f"there is no {what} '{name}'" + f"; expected one of: {', '.join(names[:20])}" * bool(names)


class _Reader:
    """Reads a settings file, and notes where each setting is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.places: dict[Keys, Place] = {}
        self.values = 0

    def settings(self) -> Settings:
        schema: dict[str, Read] = {
            "top": lambda node: self.scalar(node, ".+", "a function's name").removeprefix("@"),
            **dict.fromkeys(_OF_C, self.texts),
            "factor": self.integer,
            "cycles": self.integer,
            "limits": lambda node: {k: self.integer(n) for k, n in self.entries(node, str.lower, "limits")},
            "clock": self.clock,
            "device": self.device,
            "interface": lambda node: self.scalar(node, ".+", "an interface's name").lower(),
            "framing": lambda node: self.scalar(node, ".+", " or ".join(FRAMINGS)).lower(),
            "beat": self.beat,
            "bus_bits": self.integer,
            "tile_bytes": self.integer,
            "sizes": self.table(self.integers, "sizes"),
            "nests": self.table(self.integer, "nests"),
            "loops": self.table(self.integer, "loops"),
            "banks": self.table(self.integers, "banks"),
            "unroll": self.unroll,
            "pipeline": self.table(self.integer, "pipeline"),
            "storage": self.table(self.storage, "storage"),
            "reassociate": self.reassociate,
            "flush_subnormals": lambda node: self.truth(node, "true or false"),
            "explore": self.space,
        }
        return Settings(**self.section(self.document(), schema), places=self.places)

    def space(self, node: yaml.Node) -> Space:
        factors = self.choices(self.integer)
        schema: dict[str, Read] = {
            "factors": factors,
            "clocks": self.choices(self.clock),
            "nests": self.table(factors, "explore", "nests"),
            "loops": self.table(factors, "explore", "loops"),
            "banks": self.table(self.choices(self.integers), "explore", "banks"),
            "points": self.integer,
            "fit": lambda node: self.scalar(
                node, ".+", "a part or limits, as `ecp5-25k` or `dsp=48,lut=20000`"
            ),
            "device": self.device,
        }
        return Space(**self.section(node, schema, "explore"))

    def section(self, node: yaml.Node | None, schema: Mapping[str, Read], *parents: str) -> dict[str, Any]:
        values = {}
        for key, value in self.entries(node, str.lower, *parents):
            if key not in schema:
                raise TepalError(unknown("setting", key, schema), self.places[(*parents, key)])
            values[key] = schema[key](value)
        return values

    def document(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_SETTINGS_BYTES + 1)
        except OSError as error:
            raise TepalError(f"cannot read {self.path}: {error.strerror}") from error
        start = Place(str(self.path), 1, 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise TepalError(f"a settings file can have at most {MAX_SETTINGS_BYTES} bytes", start)
        return compose(start.file, data, yaml.SafeLoader)

    def place(self, mark: yaml.Mark) -> Place:
        return place_at(str(self.path), mark)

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

    def table(self, read: Read, *parents: str) -> Read:
        return lambda node: {name: read(value) for name, value in self.entries(node, _label, *parents)}

    def choices(self, read: Read) -> Read:
        def each(node: yaml.Node) -> tuple[Any, ...]:
            if not _items(node):
                raise TepalError("expected at least one choice", self.place(node.start_mark))
            return tuple(map(read, _items(node)))

        return each

    def scalar(self, node: yaml.Node, pattern: str, expected: str) -> str:
        self.values += 1
        if self.values > MAX_SETTINGS_VALUES:
            message = f"with aliases written out, the settings have more than {MAX_SETTINGS_VALUES:,} values"
            raise TepalError(message, self.place(node.start_mark))
        if not (isinstance(node, yaml.ScalarNode) and re.fullmatch(pattern, node.value.strip())):
            raise self.wrong(node, expected)
        return node.value.strip()

    def integer(self, node: yaml.Node) -> int:
        return int(self.scalar(node, r"\+?\d{1,18}", "a whole number"))

    def texts(self, node: yaml.Node) -> tuple[str, ...]:
        return tuple(self.scalar(item, ".+", "a list of names") for item in _items(node))

    def integers(self, node: yaml.Node) -> tuple[int, ...]:
        if len(_items(node)) > MAX_RANK + 1:  # the parts of a complex number make one more
            raise self.wrong(node, f"a number for each of at most {MAX_RANK} dimensions")
        return tuple(map(self.integer, _items(node)))

    def truth(self, node: yaml.Node, expected: str) -> bool:
        return _TRUTHS[self.scalar(node, f"(?i:{'|'.join(_TRUTHS)})", expected).lower()]

    def loops(self, node: yaml.Node, key: str) -> tuple[str, ...]:
        names = []
        for item in () if node.tag.endswith(":null") else _items(node):
            names.append(_label(self.scalar(item, ".+", "the name or the line of a loop")))
            self.places.setdefault((key, names[-1]), self.place(item.start_mark))
        return tuple(names)

    def unroll(self, node: yaml.Node) -> dict[str, bool]:
        """A list stands for `true` for each of its loops."""
        if node.tag.endswith(":bool"):
            raise self.wrong(node, "the loops to unroll, as in `unroll: [k]`")
        if isinstance(node, yaml.MappingNode):
            return self.table(lambda each: self.truth(each, _UNROLLED), "unroll")(node)
        return dict.fromkeys(self.loops(node, "unroll"), True)

    def reassociate(self, node: yaml.Node) -> bool | tuple[str, ...]:
        if isinstance(node, yaml.ScalarNode) and node.value.strip().lower() in _TRUTHS:
            return self.truth(node, "")
        return self.loops(node, "reassociate")

    def beat(self, node: yaml.Node) -> int | dict[str, int]:
        read = self.table(self.integer, "beat") if isinstance(node, yaml.MappingNode) else self.integer
        return read(node)

    def storage(self, node: yaml.Node) -> str:
        return re.sub("[-_ ]", "", self.scalar(node, ".+", " or ".join(marks.STORAGES)).lower())

    def device(self, node: yaml.Node) -> str:
        return self.scalar(node, ".+", "a family's name").lower()

    def clock(self, node: yaml.Node) -> float:
        return float(self.scalar(node, r"\d+\.?\d*([eE][+-]?\d+)?", "a number, in MHz"))


def _items(node: yaml.Node) -> list[yaml.Node]:
    """A list of one may be written without its brackets."""
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _label(text: str) -> str:
    """A loop's or an array's name in its one spelling: no sigil, and "line 12" for a line."""
    line = re.fullmatch(r"(?:line +)?(\d{1,9})", text, re.IGNORECASE)
    return f"line {int(line[1])}" if line else text.lstrip("%@")
