"""The exact cycles of a run, without simulating the hardware.

Control that has a formula and leaves nothing for later control to read is counted from its bounds. The rest
is followed as the sequencer would, running of each pipeline only what the length of the run depends on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ...hardware.graph import Kind, Node, reachable, wrapped
from ...hardware.scheduling.problem import EXITS
from ...hardware.storage import Bank, Register
from ...ir.types import bit_width
from ..design import Branch, Control, Pipeline, Repeat, ScheduledDesign, Series, Timing, walk
from ..interface import places
from .machine import Effort, Exhausted, Machine, State
from .trips import Formula, NoFormula

K = TypeVar("K")
V = TypeVar("V")

# The flat bit patterns of the arguments, keyed "arg0" and so on.
InputWords = Mapping[str, Sequence[int]]

_VISIT = 20  # the effort of entering a piece of control


@dataclass(frozen=True)
class Cycles:
    total: int  # from `start` to `done`
    pipelines: Mapping[str, int]  # the part of them in which each pipeline runs, by its name
    from_data: bool  # whether the inputs had a say
    period: int | None = None  # if runs overlap: from the end of one to that of the next


def no_inputs() -> InputWords:
    """For a count that is given up if it needs them."""
    raise Exhausted


def cycles(design: ScheduledDesign, inputs: Callable[[], InputWords], effort: int) -> Cycles | None:
    """None if counting would take more than `effort` evaluations of a node. `inputs` is called if needed."""
    if design.timing:
        return _of_tasks(design, design.timing, inputs, effort)
    run = _Run(design, inputs, Effort(effort))
    if (total := run.total()) is None:
        return None
    shares = {pipeline.name: run.spent[pipeline] for pipeline in design.pipelines}
    return Cycles(total, shares, "words" in vars(run))


def _of_tasks(
    design: ScheduledDesign, timing: Timing, inputs: Callable[[], InputWords], effort: int
) -> Cycles | None:
    counts = [*filter(None, (cycles(task, inputs, effort // len(design.tasks)) for task in design.tasks))]
    if len(counts) < len(design.tasks) or not timing.exact:
        return None
    shares = {name: spent for each in counts for name, spent in each.pipelines.items()}
    return Cycles(timing.cycles, shares, False, timing.period if design.streams else None)


def least_cycles(design: ScheduledDesign, effort: int) -> int | None:
    """The cycles of a design that replays, as if it never had to; None if the inputs have a say in that."""

    if design.tasks:
        return None
    run = _Run(design, no_inputs, Effort(effort), replays=False)
    return run.total() if any(pipeline.replays for pipeline in design.pipelines) else None


class _Lazy(dict[K, V]):
    def __init__(self, first: Callable[[K], V]) -> None:
        self._first = first

    def __missing__(self, key: K) -> V:
        return self.setdefault(key, self._first(key))


class _Run:
    def __init__(
        self, design: ScheduledDesign, inputs: Callable[[], InputWords], effort: Effort, replays: bool = True
    ) -> None:
        self.spent: Counter[Pipeline | None] = Counter()  # None stands for the sequencer's tests
        self._design, self._inputs, self._effort, self._replays = design, inputs, effort, replays
        self._needed = _needed(design)
        self._state = State(_Lazy(self._register), _Lazy(self._bank))
        self._arrays = _Lazy(self._array)
        self._machines = _Lazy(self._machine)
        self._formulas = _Lazy(self._formula)

    @cached_property
    def words(self) -> InputWords:
        return self._inputs()

    def total(self) -> int | None:
        try:
            self.follow(self._design.control)
        except Exhausted:
            return None
        return 1 + self.spent.total()

    def follow(self, control: Control) -> None:
        registers = self._state.registers
        self._effort.spend(_VISIT)
        if isinstance(control, Pipeline | Repeat) and (formula := self._formulas[control]):
            held = self._design.registers
            values = {v: wrapped(registers[held[v]], bit_width(v.type), True) for v in formula.reads}
            self.spent.update(formula.cycles(values, self._effort))
            return
        match control:
            case Pipeline():
                self.spent[control] += control.cycles(self._machines[control].run(self._effort))
            case Series(steps):
                for step in steps:
                    self.follow(step)
            case Branch(condition, then, otherwise):
                self.spent[None] += 1
                self.follow(then if registers[condition] else otherwise)
            case Repeat(head, condition, body):
                while True:
                    self.follow(head)
                    self.spent[None] += 1
                    if not registers[condition]:
                        return
                    self.follow(body)

    def _formula(self, control: Pipeline | Repeat) -> Formula | None:
        if self._replays and any(isinstance(part, Pipeline) and part.replays for part in walk(control)):
            return None
        held = self._design.registers
        changed = {node.parameter for node in _effects(control) if node.kind is not Kind.OUTPUT}
        left = changed
        if isinstance(control, Repeat):  # Its other registers are of no use once it is over.
            left = {
                *(bank for bank in changed if isinstance(bank, Bank)),
                *map(held.get, control.loop.results),
            }
        try:
            formula = Formula(control)
        except NoFormula:
            return None
        reads = {held.get(value) for value in formula.reads}
        return formula if self._needed.isdisjoint(left) and reads <= self._needed - changed else None

    def _machine(self, pipeline: Pipeline) -> Machine:
        wanted = [n for n in _effects(pipeline) if n.kind is Kind.OUTPUT or n.parameter in self._needed]
        return Machine(pipeline.schedule.problem, wanted, self._state)

    def _register(self, register: Register) -> int:
        for port in self._design.interface.scalars:
            if self._design.scalars[port.name] is register:
                return wrapped(self.words[port.key][0], register.span.width, register.span.signed)
        return 0

    def _bank(self, bank: Bank) -> list[int]:
        if all(bank not in array.banks for array in self._design.arrays):  # Another task fills it.
            raise Exhausted
        return self._arrays[bank.array][bank]

    def _array(self, name: str) -> dict[Bank, list[int]]:
        """Each bank has a word at every address, since loads run whether they are needed or not."""
        array = next(array for array in self._design.arrays if array.name == name)
        size = 1 << array.banks[0].address_width
        self._effort.spend(size * len(array.banks))
        banks = [[*bank.contents, *[0] * (size - len(bank.contents))] for bank in array.banks]
        for host in self._design.hosts:
            if host.array is array and host.port.is_argument:
                given = self.words[host.port.keys[0]]
                for (bank, at), word in zip(
                    places(array.shape, array.factors, array.scheme), given, strict=True
                ):
                    banks[bank][at] = word
        return dict(zip(array.banks, banks, strict=True))


def _effects(control: Control) -> Iterator[Node]:
    for part in walk(control):
        if isinstance(part, Pipeline):
            yield from (node for node in part.schedule.nodes if node.kind in (Kind.STORE, *EXITS))


def _needed(design: ScheduledDesign) -> set[Hashable]:
    """The registers and banks that the length of a run depends on."""
    writers: dict[Hashable, list[Node]] = {}
    for node in _effects(design.control):
        writers.setdefault(node.parameter, []).append(node)
    needed: set[Hashable] = set()
    fresh: Iterable[Hashable] = {
        "done",
        *(part.condition for part in walk(design.control) if isinstance(part, Branch | Repeat)),
    }
    while fresh:
        needed.update(fresh)
        cone = reachable(node for written in fresh for node in writers.get(written, ()))
        fresh = {node.parameter for node in cone if node.kind in (Kind.READ, Kind.LOAD)} - needed
    return needed
