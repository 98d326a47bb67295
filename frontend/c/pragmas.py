"""Vitis's pragmas, as tepal's own requests. Each is a wish: one that is not met gets a note in the report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute

from ...ir import marks
from ...ir.errors import Place, TepalError
from ...ir.limits import MAX_BANKS, MAX_LANES
from ...passes.simplify.promote_scalars import MAX_WORDS
from . import clang
from .objects import Variable
from .tree import Declaration, Function, Node
from .unit import Unit

_ON_ARRAYS = ("array_partition", "bind_storage", "resource")
_NUMBERS = ("ii", "factor", "dim", "depth")
_UNKNOWN = "tepal has no such control"
_REASONS = {
    "interface": "the ports are chosen by --interface",
    "dependence": "tepal finds the dependences itself",
    "loop_tripcount": "tepal counts the iterations itself",
    "loop_flatten": "tepal flattens each nest where that is quicker",
    "loop_merge": "tepal fuses loops where that is quicker",
}


@dataclass(frozen=True, eq=False)
class Pragma:
    place: Place
    text: str
    name: str
    options: Mapping[str, str]  # keys are in lower case; one with no value has ""
    numbers: Mapping[str, int]

    def has(self, key: str) -> bool:
        return key in self.options and self.options[key].lower() not in ("false", "0")

    def lies_in(self, start: Place, end: Place) -> bool:
        return self.place.file == start.file and start <= self.place <= end


def read(unit: Unit) -> list[Pragma]:
    found = []
    for place, words in clang.pragmas(unit.parsed):
        if words[1:] and words[0].upper() in ("HLS", "AP"):
            text = re.sub(r" ?([^\w ]) ?", r"\1", " ".join(words[2:]))
            options = {key.lower(): value for key, _, value in (each.partition("=") for each in text.split())}
            found.append((place, f"#pragma {words[0]} {words[1]} {text}".strip(), words[1].lower(), options))
    values = _evaluate(unit, {x[key] for *_, x in found for key in _NUMBERS if key in x})
    return [
        Pragma(place, text, name, x, {key: values[x[key]] for key in _NUMBERS if x.get(key) in values})
        for place, text, name, x in found
    ]


def _evaluate(unit: Unit, texts: set[str]) -> dict[str, int]:
    """Those that are not plain numbers may name macros and constants, so clang works them out."""
    values = {text: int(text) for text in texts if text.isascii() and text.isdecimal()}
    for text in sorted(texts - values.keys()):
        with suppress(TepalError):
            parsed = clang.parse(unit.file, f"{unit.text}\n\nenum {{ tepal_value = ({text}) }};", unit.flags)
            values[text] = clang.children(clang.children(parsed.cursor)[-1])[0].enum_value
    return values


@dataclass(frozen=True)
class Concession:
    """What stands in for a pragma that the compiler could not meet."""

    reason: str
    interval: int | None = None  # for a pipeline, the one to ask for instead


class Pragmas:
    """Those of one translation, and what became of each."""

    def __init__(self, pragmas: Sequence[Pragma], concessions: Mapping[Pragma, Concession]) -> None:
        self.all, self.concessions = pragmas, concessions
        self.met: dict[Pragma, tuple[Place, Place] | None] = {}  # with the extent of its loop, if it has one
        self.reasons: dict[Pragma, str] = {each: x.reason for each, x in concessions.items()}
        self._seen: dict[Pragma, None] = {}

    def within(self, function: Function) -> list[Pragma]:
        found = [each for each in self.all if each.lies_in(function.place, function.end)]
        self._seen |= dict.fromkeys(found)
        return found

    def _loop_of(self, pragma: Pragma, function: Function) -> Node | None:
        return next((x for x in reversed(function.loops) if pragma.lies_in(x.place, x.value.end)), None)

    def of_loop(self, function: Function, loop: Node) -> dict[str, int]:
        """The marks that it gets."""
        found: dict[str, int] = {}
        for pragma in self.within(function):
            if pragma.name not in ("pipeline", "unroll"):
                continue
            home, concession = self._loop_of(pragma, function), self.concessions.get(pragma)
            if home is loop:
                asked = _loop_marks(pragma)
            elif home is None and pragma.name == "pipeline" and not pragma.has("off"):
                asked = {marks.UNROLL: 1}  # the loops of a pipelined function are unrolled
            else:
                continue
            if concession:
                asked = {marks.PIPELINE: concession.interval} if concession.interval else {}
            if isinstance(asked, str):
                self.reasons[pragma] = asked
            elif asked:
                found |= asked
                self.met[pragma] = (home.place, home.value.end) if home else (function.place, function.end)
        return found

    def refuse_loop(self, loop: Node, reason: str) -> None:
        for pragma in [each for each, extent in self.met.items() if extent == (loop.place, loop.value.end)]:
            del self.met[pragma]
            self.reasons[pragma] = reason

    def mark_arrays(
        self, function: Function, declared: Sequence[Declaration], objects: Callable[[Node], list[Variable]]
    ) -> None:
        for pragma in self.within(function):
            if pragma.name not in _ON_ARRAYS or pragma in self.concessions:
                continue
            name = pragma.options.get("variable", "")
            used = (each.value for each in function.body.walk() if each.kind == "variable")
            named = [each for each in (*declared, *used) if each.name == name]
            earlier = [each for each in named if each.place <= pragma.place]
            chosen = max(earlier, key=lambda each: each.place) if earlier else next(iter(named), None)
            found = objects(Node("variable", pragma.place, chosen.type, value=chosen)) if chosen else []
            leaves = [leaf for variable in found for leaf in variable.root.leaves() if leaf.shape]
            if not leaves:
                self.reasons[pragma] = f"'{name}' is not an array here"
            for leaf in leaves:
                if isinstance(asked := _array_marks(pragma, leaf.shape, leaf.marks), str):
                    self.reasons[pragma] = asked
                else:
                    leaf.marks |= asked
                    self.met[pragma] = None

    def depths(self, top: Function) -> dict[str, int]:
        """The sizes that `interface` pragmas give to pointers."""
        given = (each for each in self.within(top) if each.name == "interface")
        return {x.options.get("port", ""): x.numbers["depth"] for x in given if x.numbers.get("depth", 0) > 0}

    def inlining(self, function: Function) -> bool | None:
        """Whether each call is to get a copy, if a pragma says."""
        for pragma in self.within(function):
            if pragma.name == "inline" and pragma not in self.concessions:
                self.met |= {pragma: None} if pragma.has("off") else {}
                return not pragma.has("off")
        return None

    def notes(self, unit: Unit, top: Function, has_tasks: bool) -> Iterator[tuple[Place, str]]:
        """Those of the functions that the kernel does not call are of no concern."""
        for pragma in (each for each in self.all if each not in self._seen):
            if not any(pragma.lies_in(*extent) for extent in unit.extents):
                yield pragma.place, f"`{pragma.text}` is not honoured: it is in no function"
        for pragma in self._seen:
            is_on_top = pragma.lies_in(top.place, top.end) and self._loop_of(pragma, top) is None
            reason = self.reasons.get(pragma)
            if pragma.name == "pipeline" and is_on_top and not pragma.has("off"):
                reason = reason or "its loops are unrolled, but one run ends before the next starts"
            elif pragma.name == "unroll" and pragma not in self.met:
                reason = reason or "it is in no loop that runs"
            elif pragma.name == "dataflow":
                reason = (
                    None if has_tasks else "loops run at once on --interface axi-stream, and else in turn"
                )
            elif pragma.name not in ("pipeline", "inline") and pragma not in self.met:
                reason = reason or _REASONS.get(pragma.name, _UNKNOWN)
            if reason:
                yield pragma.place, f"`{pragma.text}` is not honoured: {reason}"


def _number(pragma: Pragma, key: str, default: int, allowed: range) -> int | str:
    value = pragma.numbers.get(key) if key in pragma.options else default
    return (
        value
        if value is not None and value in allowed
        else f"{key} must be from {allowed[0]} to {allowed[-1]:,}"
    )


def _loop_marks(pragma: Pragma) -> dict[str, int] | str:
    """Or why there are none."""
    if pragma.name == "pipeline":
        interval = _number(pragma, "ii", 1, range(1, marks.MAX_INTERVAL + 1))
        if pragma.has("off"):
            return "tepal pipelines every innermost loop"
        return interval if isinstance(interval, str) else {marks.PIPELINE: interval}
    if "factor" not in pragma.options:
        return {marks.UNROLL: int(not pragma.has("off"))}
    factor = _number(pragma, "factor", 1, range(1, MAX_LANES + 1))
    return factor if isinstance(factor, str) else {marks.FACTOR: factor} if factor > 1 else {marks.UNROLL: 0}


def _array_marks(
    pragma: Pragma, shape: Sequence[int | None], earlier: Mapping[str, Attribute]
) -> dict[str, Attribute] | str:
    words = " ".join(
        (*pragma.options, *(x for key, x in pragma.options.items() if key != "variable"))
    ).lower()
    if pragma.name != "array_partition":
        kind = marks.LUTRAM if "lutram" in words else marks.BLOCKRAM if "bram" in words else None
        return {marks.STORAGE: StringAttr(kind)} if kind else "tepal's memories are block RAM or LUT RAM"
    if "block" in words.split():
        return "tepal's banks are cyclic, and it chooses them from the accesses"
    if isinstance(dimension := _number(pragma, "dim", 1, range(len(shape) + 1)), str):
        return dimension
    is_cyclic = "cyclic" in words.split()
    if isinstance(factor := _number(pragma, "factor", 0 if is_cyclic else 1, range(1, MAX_BANKS + 1)), str):
        return factor
    given = earlier.get(marks.BANK_FACTORS)
    banks = [x.value.data for x in given.data] if isinstance(given, ArrayAttr) else [1] * len(shape)  # pyright: ignore
    for axis in [dimension - 1] if dimension else range(len(shape)):
        if not is_cyclic and shape[axis] is None:
            return "the length of this array is not written in the source"
        banks[axis] = min(factor if is_cyclic else MAX_BANKS + 1, shape[axis] or factor)
    if banks == list(shape) and prod(banks) <= MAX_WORDS:
        return {marks.STORAGE: StringAttr(marks.REGISTERS), marks.BANK_FACTORS: _integers(banks)}
    if prod(banks) > MAX_BANKS:
        return f"an array can have at most {MAX_BANKS:,} banks"
    return {marks.BANK_FACTORS: _integers(banks), marks.BANK_DIMENSIONS: _integers(range(len(shape)))}


def _integers(values: Sequence[int]) -> Attribute:
    return ArrayAttr(IntegerAttr(value, i64) for value in values)
