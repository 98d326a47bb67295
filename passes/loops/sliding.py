"""Rebuilding a nest so that each element of a window is fetched once, in order.

An iteration fetches the block at the window's far corner. Delays give what was fetched whole trips of each
loop before: line buffers for the rows, and registers for the columns. Where an edge sends a load elsewhere in
the window, a multiplexer follows it: first among the rows, once for each column, and then among the columns.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.cost import CostModel
from ...ir import marks
from ...ir.types import INDEX, element_type
from ..analysis.effects import is_speculatable
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import Constraint, Counted, Loop, ancestors, body_of, counters_of, inits_of, yielded
from ..analysis.tracing import bounds_of
from ..analysis.windows import Axis, Signal, Window
from ..rewriting.copying import Copier, adopt, only_when, poison, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .delays import Delay, Passage


@dataclass(frozen=True)
class Sliding:
    """Loops as they will be rebuilt. Each ends with the old one's trips, and starts as early as it must.

    A trip of the last has `lanes` of its iterations. With `paces`, a loop takes so many trips for each.
    """

    loops: Sequence[Counted]
    windows: Sequence[Window]
    model: CostModel
    lanes: int = 1
    paces: Sequence[int] = ()

    def pace(self, level: int) -> int:
        return self.paces[level] if self.paces else 1

    @cached_property
    def trips(self) -> list[int]:
        trips = [
            (_range(loop).stop - _range(loop).start - 1) * self.pace(at) + 1
            for at, loop in enumerate(self.loops)
        ]
        return [*trips[:-1], -(-trips[-1] // self.lanes)]

    @cached_property
    def periods(self) -> list[int]:
        """The trips of the new loops. The end of one run of an inner loop already fetches for the next."""
        levels = range(1, len(self.loops))
        inner = [max(self.trips[at], *(window.axes[at].blocks for window in self.windows)) for at in levels]

        def lead(window: Window) -> int:
            early = 0  # by how many iterations the first fetch of a run comes before that run
            for at, period in zip(levels, inner, strict=True):
                early = early * period + window.axes[at].lead - (period - self.trips[at])
            return window.axes[0].lead - (-early // prod(inner))

        return [self.trips[0] + max(0, *map(lead, self.windows)), *inner]

    def start(self, level: int) -> int:
        """The first trip of a new loop; 0 is that of the old one."""
        return self.trips[level] - self.periods[level]

    def delays(self, window: Window) -> list[Delay]:
        """For each axis, that of one trip."""
        # A run that ends part of the way round a line buffer would be too near to the next.
        runs_once = not any(isinstance(op, Loop) for op in ancestors(self.loops[0]))
        kind, found = element_type(window.memory.type), list[Delay]()
        for level, ages in enumerate(window.ages[:-1]):
            options = list(Delay.options(kind, sum(ages.values()), prod(self.periods[level + 1 :])))
            found.append(min(options, key=lambda delay: delay.area(self.model)) if runs_once else options[0])
        return found

    def build(self, function: FuncOp) -> None:
        root = self.loops[0]
        emitter, top = Emitter.before(root), Emitter.at_start(function.body.block, root)
        feeds = [_Feed(window, self, top) for window in self.windows]
        blanks = poison(emitter, [d.kind for feed in feeds for d in feed.delays for _ in range(d.registers)])
        replace(root, _Rebuilding(self, feeds).loop(emitter, [], [], blanks)[: len(root.results)])


def _range(loop: Counted) -> range:
    bounds = bounds_of(counters_of(loop)[0])
    return range(max(form.offset for form in bounds.lowers), min(form.offset for form in bounds.uppers))


class _Rebuilding(Copier):
    """Copies the loops, and gives their loads the values of the taps."""

    def __init__(self, whole: Sliding, feeds: Sequence[_Feed]) -> None:
        super().__init__()
        self._whole, self._feeds = whole, feeds
        self._taps: Mapping[Operation, SSAValue] = {}

    def copy(self, op: Operation, emitter: Emitter) -> None:
        if op in self._taps:
            self.bind(op.results, [self._taps[op]])
        else:
            super().copy(op, emitter)

    def loop(
        self, emitter: Emitter, trips: Sequence[Linear], real: Sequence[Constraint], held: Sequence[SSAValue]
    ) -> Sequence[SSAValue]:
        """The one inside those that are at `trips`, and do their own work if `real` holds.

        It carries the old loop's values, and then the windows' registers.
        """
        whole, level = self._whole, len(trips)
        old, pace = whole.loops[level], whole.pace(level)
        new = emitter.loop(Bounds.counting(whole.periods[level]), [*self.all(inits_of(old), emitter), *held])
        adopt(new, old)
        body, (counter, *carried) = emitter.inside(new.body.block), new.body.block.args
        before, held = carried[: len(old.results)], carried[len(old.results) :]
        for value in held:
            value.name_hint = "window"
        trips = [*trips, trip := Linear.of(counter) + whole.start(level)]
        real = [*real, Constraint(trip), Constraint(trip % pace, equality=True)]
        if old is whole.loops[-1]:
            if whole.lanes > 1:
                marks.mark(new, marks.LANES, whole.lanes)
            registers, taps = iter(held), dict[tuple[Operation, int], SSAValue]()
            held = [value for feed in self._feeds for value in feed.step(body, trips, registers, taps)]
            work = partial(self._lanes, trip // pace, before, taps)
            body.finish([*only_when(body, real, work, before), *held])
            return new.results
        self.forms[counters_of(old)[0]] = trip // pace + _range(old).start
        self.bind(old.body.block.args[1:], before)
        for op in body_of(old.body.block):
            if op is whole.loops[level + 1]:
                results = self.loop(body, trips, real, held)
                self.bind(op.results, results[: len(op.results)])
                held = results[len(op.results) :]
            elif is_speculatable(op):
                self.copy(op, body)
            else:
                self.bind(op.results, when(body, real, op.result_types, partial(self._giving, op)))
        after = self.all(yielded(old.body.block), body)
        body.finish([*(only_when(body, real, lambda _: after, before) if after else ()), *held])
        return new.results

    def _giving(self, op: Operation, emitter: Emitter) -> list[SSAValue]:
        self.copy(op, emitter)
        return self.all(op.results, emitter)

    def _lanes(
        self,
        trip: Linear,
        carried: Sequence[SSAValue],
        taps: Mapping[tuple[Operation, int], SSAValue],
        emitter: Emitter,
    ) -> Sequence[SSAValue]:
        loop, lanes = self._whole.loops[-1], self._whole.lanes
        counter, *arguments = loop.body.block.args
        for lane in range(lanes):
            self._taps = {op: value for (op, own), value in taps.items() if own == lane}
            self.forms[counter] = at = trip * lanes + (_range(loop).start + lane)
            self.bind(arguments, carried)
            inside = [Constraint(-at + (_range(loop).stop - 1))]
            carried = only_when(emitter, inside, self.filling(loop.body.block), carried)
        return carried


class _Feed:
    """The hardware of one window."""

    def __init__(self, window: Window, whole: Sliding, top: Emitter) -> None:
        self._window, self._whole, self.delays = window, whole, whole.delays(window)
        self._memories = [delay.allocate(top) for delay in self.delays]
        for memory in (memory for each in self._memories for memory in each):
            memory.name_hint = f"{window.memory.name_hint or 'memory'}_lines"

    def step(
        self,
        emitter: Emitter,
        trips: Sequence[Linear],
        held: Iterator[SSAValue],
        taps: dict[tuple[Operation, int], SSAValue],
    ) -> list[SSAValue]:
        """Takes its registers from `held`, adds each tap's value to `taps`, and gives their next values."""
        window, time, following = self._window, Linear(), list[SSAValue]()
        for trip, period in zip(trips, self._whole.periods, strict=True):
            time = time * period + trip.varying
        blocks, served = self._places(trips)
        values = {signal: self._fetch(emitter, blocks, signal[1]) for signal in window.ages[0]}
        for level, axis in enumerate(window.axes):
            history: dict[tuple[Signal, int], SSAValue] = {(signal, 0): v for signal, v in values.items()}
            slots = [(signal, age) for signal, count in window.ages[level].items() for age in range(count)]
            passage = Passage(self.delays[level], self._memories[level], emitter, time, held)
            history |= zip([(signal, age + 1) for signal, age in slots], passage.leaving, strict=True)
            following += passage.enter([history[slot] for slot in slots])
            values = {}
            for signal in window.ages[level + 1]:
                for start, source, age in axis.sources(signal):
                    value = history[source, age]
                    if signal in values:
                        value = emitter.select(
                            _is_natural(emitter, served[level] - start), value, values[signal]
                        )
                    values[signal] = value
        taps |= {(tap.op, tap.lane): values[tap.pieces, ()] for tap in window.taps}
        return following

    def _places(self, trips: Sequence[Linear]) -> tuple[list[Linear], list[Linear]]:
        """Along each axis, the block that is fetched, and the trip that the choice along it is made for."""
        blocks, served, carry = list[Linear](), list[Linear](), Linear()
        for level in range(len(trips) - 1, 0, -1):
            axis, period, start = (
                self._window.axes[level],
                self._whole.periods[level],
                self._whole.start(level),
            )
            trip = trips[level] + carry
            served.insert(0, (trip - start) % period + start)
            blocks.insert(0, (trip + axis.lead) % period + axis.first)
            carry = (trip + axis.lead) // period
        return [trips[0] + carry + self._window.axes[0].ahead, *blocks], [trips[0] + carry, *served]

    def _fetch(self, emitter: Emitter, blocks: Sequence[Linear], words: Sequence[int]) -> SSAValue:
        """A word of a block along each axis, if any load will want it."""
        window, positions, wanted = self._window, list[Linear](), list[Constraint]()
        for axis, block, word in zip(window.axes, blocks, words, strict=True):
            position = block * axis.stride + word
            wanted += Constraint(position - axis.low), Constraint(-position + axis.high)
            positions.append(position + _wrap(emitter, axis, block))
        indices, kind = window.indices(positions), element_type(window.memory.type)
        load = emitter.standing_for(window.taps[0].op)
        return when(load, wanted, [kind], lambda inner: [inner.load(window.memory, indices)])[0]


def _wrap(emitter: Emitter, axis: Axis, block: Linear) -> Linear:
    """What brings the positions of a block that is past an edge back into the array."""
    size = axis.direction.size
    below = _bit(emitter, -block - 1) if axis.low < 0 else Linear()
    above = _bit(emitter, block - size // axis.stride) if axis.high >= size else Linear()
    return (below - above) * size


def _is_natural(emitter: Emitter, form: Linear) -> SSAValue:
    return emitter.compare("sge", emitter.value(form.varying), -form.offset)


def _bit(emitter: Emitter, form: Linear) -> Linear:
    """1 where `form` is not negative, and else 0."""
    return Linear.of(emitter.resize(_is_natural(emitter, form), INDEX, is_signed=False))
