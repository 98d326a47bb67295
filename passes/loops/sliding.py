"""Rebuilding one or two loops so that each element of a window is fetched once, in order.

A trip fetches the block at the window's far corner. Line buffers give the same column of the rows before, and
registers the columns before. Where an edge sends a load elsewhere in the window, a multiplexer follows it:
first among the rows, once for each column, and then among the columns.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf

from xdsl.dialects.builtin import IntegerType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...ir import marks
from ...ir.dialects import arith
from ...ir.limits import MAX_INTEGER_WIDTH
from ...ir.types import INDEX, bit_width, element_type
from ..analysis.effects import is_speculatable
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import Constraint, Counted, body_of, counters_of, inits_of, yielded
from ..analysis.tracing import bounds_of
from ..analysis.windows import Axis, Pieces, Window
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

# A row of registers: how its words are chosen among the rows, and which word of a block they are.
Shift = tuple[Pieces, int]
_NO_ROWS: Pieces = ()


@dataclass(frozen=True)
class Sliding:
    """The loops, with `lanes` iterations of the last in each of its `trips`."""

    loops: Sequence[Counted]
    trips: tuple[int, ...]
    lanes: int
    windows: Sequence[Window]

    @cached_property
    def period(self) -> int:
        """The trips of the new innermost loop. With rows, the end of one already fetches for the next."""
        axes = [window.axes[-1] for window in self.windows]
        if len(self.loops) == 1:
            return self.trips[0] + max(axis.lead for axis in axes)
        return max(self.trips[1], *(axis.blocks for axis in axes))

    def turn(self, window: Window) -> int:
        """The trip from which a window's fetches are for the next row."""
        return self.period - window.axes[-1].lead if len(self.loops) > 1 else self.trips[0]

    @property
    def lead(self) -> int:
        """The trips of the outer loop that only fill the windows."""
        return max(each.axes[0].lead + (self.turn(each) < self.trips[1]) for each in self.windows)

    @property
    def iterations(self) -> int:
        return self.period * (self.trips[0] + self.lead if len(self.loops) > 1 else 1)

    def build(self, function: FuncOp) -> None:
        root, copier = self.loops[0], _Tapping()
        emitter = Emitter.before(root)
        feeds = [_Feed(window, self, Emitter.at_start(function.body.block, root)) for window in self.windows]
        blanks = [emitter.blank(feed.kind) for feed in feeds for _ in feed.registers]
        if len(self.loops) == 1:
            results = self._columns(emitter, copier, feeds, None, blanks)
        else:
            results = self._rows(emitter, copier, feeds, blanks)
        replace(root, results[: len(root.results)])

    def _rows(
        self, emitter: Emitter, copier: _Tapping, feeds: Sequence[_Feed], held: Sequence[SSAValue]
    ) -> Sequence[SSAValue]:
        outer, inner = self.loops
        new, row, before, held = _restarted(outer, -self.lead, self.trips[0], emitter, copier, held)
        body, real = emitter.inside(new.body.block), [Constraint(row)]
        copier.forms[counters_of(outer)[0]] = row + _start(outer)
        copier.bind(outer.body.block.args[1:], before)
        for op in body_of(outer.body.block):
            if op is inner:
                results = self._columns(body, copier, feeds, row, held)
                copier.bind(op.results, results[: len(op.results)])
                held = results[len(op.results) :]
            elif is_speculatable(op):
                copier.copy(op, body)
            else:
                copier.bind(op.results, when(body, real, op.result_types, partial(copier.giving, op)))
        after = copier.all(yielded(outer.body.block), body)
        kept = when(body, real, outer.result_types, lambda _: after, lambda _: before) if after else ()
        body.finish([*kept, *held])
        return new.results

    def _columns(
        self,
        emitter: Emitter,
        copier: _Tapping,
        feeds: Sequence[_Feed],
        row: Linear | None,
        held: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        loop, trips = self.loops[-1], self.trips[-1]
        new, trip, before, held = _restarted(loop, trips - self.period, trips, emitter, copier, held)
        if self.lanes > 1:
            marks.mark(new, marks.LANES, self.lanes)
        body, registers = emitter.inside(new.body.block), iter(held)
        taps: dict[tuple[Operation, int], SSAValue] = {}
        following: list[SSAValue] = []
        for feed in feeds:
            following += feed.step(body, row, trip, {key: next(registers) for key in feed.registers}, taps)

        def lanes(inner: Emitter) -> Sequence[SSAValue]:
            carried = before
            for lane in range(self.lanes):
                copier.taps = {op: value for (op, own), value in taps.items() if own == lane}
                copier.forms[counters_of(loop)[0]] = trip * self.lanes + (_start(loop) + lane)
                copier.bind(loop.body.block.args[1:], carried)
                carried = copier.filling(loop.body.block)(inner)
            return carried

        real = [Constraint(each) for each in (row, trip) if each is not None]
        body.finish(
            [*when(body, real, loop.result_types, lanes, (lambda _: before) if before else None), *following]
        )
        return new.results


def _start(loop: Counted) -> int:
    return max(lower.offset for lower in bounds_of(counters_of(loop)[0]).lowers)


def _restarted(
    loop: Counted, first: int, end: int, emitter: Emitter, copier: Copier, more: Sequence[SSAValue]
) -> tuple[Counted, Linear, Sequence[SSAValue], Sequence[SSAValue]]:
    """An empty loop in its place, with its trip, the values that the old one carried, and the `more`."""
    new = emitter.loop(Bounds.counting(end - first), [*copier.all(inits_of(loop), emitter), *more])
    adopt(new, loop)
    counter, *carried = new.body.block.args
    for value in carried[len(loop.results) :]:
        value.name_hint = "window"
    return new, Linear.of(counter) + first, carried[: len(loop.results)], carried[len(loop.results) :]


class _Tapping(Copier):
    """Gives loads their values from a window."""

    taps: Mapping[Operation, SSAValue] = {}

    def copy(self, op: Operation, emitter: Emitter) -> None:
        if op in self.taps:
            self.bind(op.results, [self.taps[op]])
        else:
            super().copy(op, emitter)

    def giving(self, op: Operation, emitter: Emitter) -> list[SSAValue]:
        self.copy(op, emitter)
        return self.all(op.results, emitter)


def shifts_of(window: Window) -> dict[Shift, int]:
    """How many registers each row of them has."""
    lengths: dict[Shift, int] = {}
    for tap in window.taps:
        for word, age in (window.axes[-1].place(offset) for _, offset in tap.pieces[-1]):
            shift = (tap.pieces[0] if len(tap.pieces) > 1 else _NO_ROWS, word)
            lengths[shift] = max(lengths.get(shift, 0), age)
    return lengths


def line_widths(kind: Attribute, lines: int) -> list[int]:
    """The bits of each memory that holds some of the lines. Integers lie side by side in one."""
    width = bit_width(kind)
    packs = isinstance(kind, IntegerType) and width * lines <= MAX_INTEGER_WIDTH
    return [width * lines] if packs and lines else [width] * lines


@dataclass
class _Feed:
    """The hardware of one window."""

    window: Window
    whole: Sliding
    top: Emitter  # where memories are made
    _shifts: dict[Shift, int] = field(init=False)

    def __post_init__(self) -> None:
        self._shifts, self.kind = shifts_of(self.window), element_type(self.window.memory.type)
        self.registers = [(shift, age + 1) for shift, length in self._shifts.items() for age in range(length)]

    def step(
        self,
        emitter: Emitter,
        row: Linear | None,
        trip: Linear,
        held: Mapping[tuple[Shift, int], SSAValue],
        taps: dict[tuple[Operation, int], SSAValue],
    ) -> list[SSAValue]:
        """Adds the value of each tap to `taps`, and gives the registers' next values."""
        *outer, columns = self.window.axes
        words, block = dict(held), trip + columns.ahead
        if row is not None:
            turned = _bit(emitter, trip - self.whole.turn(self.window))
            row, block = row + turned, block - turned * self.whole.period
        for word in columns.ages:
            if row is None:
                words[(_NO_ROWS, word), 0] = self._fetch(emitter, [(block, word)])
                continue
            rows, column = outer[0], dict[tuple[int, int], SSAValue]()
            for line, count in rows.ages.items():
                fresh = self._fetch(emitter, [(row + rows.ahead, line), (block, word)])
                lines = self._delayed(emitter, fresh, count, trip)
                column |= {(line, age): value for age, value in enumerate(lines)}
            for shift in (shift for shift in self._shifts if shift[1] == word):
                cases = [(start, column[rows.place(offset)]) for start, offset in shift[0]]
                words[shift, 0] = _by_trip(emitter, row, cases)
        for tap in self.window.taps:
            places = [(start, *columns.place(offset)) for start, offset in tap.pieces[-1]]
            among = tap.pieces[0] if outer else _NO_ROWS
            cases = [(start, words[(among, word), age]) for start, word, age in places]
            taps[tap.op, tap.lane] = _by_trip(emitter, trip, cases)
        return [words[shift, age - 1] for shift, age in self.registers]

    def _fetch(self, emitter: Emitter, places: Sequence[tuple[Linear, int]]) -> SSAValue:
        """A word of a block along each axis, if any load will want it."""
        indices, wanted = list(self.window.origin), list[Constraint]()
        for axis, (block, word) in zip(self.window.axes, places, strict=True):
            position = block * axis.stride + word
            first, last = (end * axis.stride + word for end in self._blocks(axis))
            wanted += [Constraint(position - axis.low)] * (first < axis.low)
            wanted += [Constraint(-position + axis.high)] * (last > axis.high)
            indices[axis.direction.dimension] += (
                position + _wrap(emitter, axis, block)
            ) * axis.direction.pitch
        load = emitter.standing_for(self.window.taps[0].op)
        return when(load, wanted, [self.kind], lambda inner: [inner.load(self.window.memory, indices)])[0]

    def _blocks(self, axis: Axis) -> tuple[float, float]:
        """Bounds on those that trips come to. Only the columns of a row have any."""
        is_columns = len(self.window.axes) > 1 and axis is self.window.axes[1]
        return (axis.first, axis.first + self.whole.period - 1) if is_columns else (-inf, inf)

    def _delayed(self, emitter: Emitter, fresh: SSAValue, count: int, trip: Linear) -> list[SSAValue]:
        """`fresh`, and what it was in this trip of each of `count` rows before."""
        values, at, width = [fresh], [trip.varying], bit_width(self.kind)
        for bits in line_widths(self.kind, count):
            kind = self.kind if bits == width else IntegerType(bits)
            line = self.top.allocate(kind, [self.whole.period])
            line.name_hint = f"{self.window.memory.name_hint or 'memory'}_lines"
            old = emitter.load(line, at)
            if bits == width:
                emitter.store(values[-1], line, at)
                values.append(old)
                continue
            moved = emitter.op(arith.ShLIOp, old, width)
            emitter.store(
                emitter.op(arith.OrIOp, moved, emitter.resize(fresh, kind, is_signed=False)), line, at
            )
            parts = (emitter.op(arith.ShRUIOp, old, low) for low in range(0, bits, width))
            values += [emitter.resize(part, self.kind, is_signed=False) for part in parts]
        return values


def _wrap(emitter: Emitter, axis: Axis, block: Linear) -> Linear:
    """What brings the positions of a block that is past an edge back into the array."""
    size = axis.direction.size
    below = _bit(emitter, -block - 1) if axis.low < 0 else Linear()
    above = _bit(emitter, block - size // axis.stride) if axis.high >= size else Linear()
    return (below - above) * size


def _is_natural(emitter: Emitter, form: Linear) -> SSAValue:
    sign = 1 if next(iter(form.terms.values())) > 0 else -1
    varying = emitter.value(form.varying * sign)
    return emitter.compare("sge" if sign > 0 else "sle", varying, -form.offset * sign)


def _bit(emitter: Emitter, form: Linear) -> Linear:
    """1 where `form` is not negative, and else 0."""
    if (known := Constraint(form).decide()) is not None:
        return Linear(int(known))
    return Linear.of(emitter.resize(_is_natural(emitter, form), INDEX, is_signed=False))


def _by_trip(emitter: Emitter, trip: Linear, cases: Sequence[tuple[int, SSAValue]]) -> SSAValue:
    """The value of the last case that has started."""
    (_, chosen), *later = cases
    for start, value in later:
        chosen = emitter.select(_is_natural(emitter, trip - start), value, chosen)
    return chosen
