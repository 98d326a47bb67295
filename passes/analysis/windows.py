"""Loads that slide over an array together, whatever they do at its edges.

Each load's index is listed along each loop. It is the trip times a stride, plus an offset that changes only
near the ends: that covers clamped, mirrored, wrapped and guarded edges without knowing any of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...ir.semantics.columns import Column
from .enumeration import Enumeration, Iterations, Mask, Unknown
from .linear import Linear
from .queries import Access, Counted, counters_of, defined_in, dimensions_of
from .separation import median, separated
from .tracing import bounds_of

_MAX_PIECES = 16  # of one index; each is an input of a multiplexer
_MAX_STRIDE = 8

# From each of some trips on, in rising order, an index is the stride times the trip plus this offset.
Pieces = tuple[tuple[int, int], ...]

# A value on its way to a tap: how it was chosen along the outer axes, and which word of a block it is along
# the others.
Signal = tuple[tuple[Pieces, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Direction:
    """Where one loop moves in an array: along `dimension`, in steps of `pitch`, over `size` positions."""

    dimension: int
    pitch: int
    size: int
    stride: int


@dataclass(frozen=True)
class Tap:
    """A load, in one lane. It has `pieces` for each loop, outermost first."""

    op: Operation
    lane: int
    pieces: tuple[Pieces, ...]


@dataclass(frozen=True)
class Axis:
    """A window along one loop. A block is the `stride` positions that come into view with each trip.

    Positions outside the array are those of a wrapped edge, and stand for themselves modulo its size.
    """

    direction: Direction
    offsets: frozenset[int]
    low: int  # the least position that is read
    high: int

    @property
    def stride(self) -> int:
        return self.direction.stride

    @cached_property
    def ahead(self) -> int:
        """The block that a trip fetches, less the number of that trip."""
        return max(self.offsets) // self.stride

    @property
    def first(self) -> int:
        """The first block that is fetched."""
        return min(self.low // self.stride, self.ahead)

    @property
    def lead(self) -> int:
        """The trips that fill the window, before the first one of the loop."""
        return self.ahead - self.first

    @property
    def blocks(self) -> int:
        return self.high // self.stride - self.first + 1

    @property
    def wraps(self) -> bool:
        return self.low < 0 or self.high >= self.direction.size

    def sources(self, signal: Signal) -> Iterator[tuple[int, Signal, int]]:
        """For a signal that is chosen along this axis: from which trip on it is which other, how long ago."""
        (*outer, pieces), inner = signal
        for start, offset in pieces:
            yield start, (tuple(outer), (offset % self.stride, *inner)), self.ahead - offset // self.stride


@dataclass(frozen=True)
class Window:
    memory: SSAValue
    origin: tuple[Linear, ...]  # the part of each index that holds still
    axes: tuple[Axis, ...]
    taps: tuple[Tap, ...]

    @cached_property
    def ages(self) -> list[dict[Signal, int]]:
        """For each axis, the signals that enter it, and for how many of its trips each is kept.

        Those of the first are the words that are fetched. A last entry has those that the taps read.
        """
        found: list[dict[Signal, int]] = [{(tap.pieces, ()): 0 for tap in self.taps}]
        for axis in reversed(self.axes):
            kept = sorted((source, age) for signal in found[0] for _, source, age in axis.sources(signal))
            found.insert(0, dict(kept))
        return found

    def indices(self, positions: Sequence[Linear]) -> tuple[Linear, ...]:
        """Of the word at a position along each axis."""
        indices = list(self.origin)
        for axis, position in zip(self.axes, positions, strict=True):
            indices[axis.direction.dimension] += position * axis.direction.pitch
        return tuple(indices)

    @property
    def is_in_bounds(self) -> bool:
        """Whether all between its least and its greatest positions can be fetched."""
        for axis in (axis for axis in self.axes if axis.wraps):
            size = axis.direction.size
            if size % axis.stride or axis.low < -size or axis.high >= 2 * size:
                return False
        last = self.indices([Linear(a.direction.size - 1 if a.wraps else a.high) for a in self.axes])
        spans = zip(self.origin, last, dimensions_of(self.memory), strict=True)
        return all(low.span().low >= 0 and high.span().high < size for low, high, size in spans)

    def word_by_word(self) -> Window:
        """For loops that take a trip for each position, and do their work in every `stride`th."""

        def slowed(tap: Tap) -> Tap:
            pairs = zip(self.axes, tap.pieces, strict=True)
            return replace(
                tap, pieces=tuple(tuple((at * a.stride, by) for at, by in own) for a, own in pairs)
            )

        axes = tuple(replace(axis, direction=replace(axis.direction, stride=1)) for axis in self.axes)
        return replace(self, axes=axes, taps=tuple(map(slowed, self.taps)))


@dataclass(frozen=True)
class _Track:
    """The position that a load reads in each trip of one loop, where it may be `taken`."""

    direction: Direction
    positions: Column
    taken: Mask

    def pieces(self, lane: int, lanes: int) -> tuple[Pieces, int, int]:
        """With the least and the greatest position, if a trip is `lanes` of the loop's own."""
        size, trips = self.direction.size, np.flatnonzero(self.taken[lane::lanes])
        if not len(trips):
            raise Unknown
        starts = trips * self.direction.stride * lanes
        offsets = self.positions[lane::lanes][trips] - starts
        usual = median(offsets)
        offsets[(offsets - usual) % size == 0] = usual  # past a wrapped edge
        changes = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))
        if len(changes) > _MAX_PIECES:
            raise Unknown
        pieces = tuple(zip([0, *trips[changes[1:]].tolist()], offsets[changes].tolist(), strict=True))
        return pieces, int((offsets + starts).min()), int((offsets + starts).max())


def trips_of(loops: Sequence[Operation]) -> tuple[int, ...] | None:
    """If each loop is directly in the one before, and counts by one between constants."""
    trips = []
    for outer, loop in zip([None, *loops], loops, strict=False):
        if not isinstance(loop, Counted) or (outer and loop.parent_op() is not outer):
            return None
        bounds = bounds_of(counters_of(loop)[0])
        if bounds.step.constant != 1 or any(form.terms for form in bounds.forms()) or (bounds.trips or 0) < 2:
            return None
        trips.append(bounds.trips)
    return tuple(trips)


def windows_of(loops: Sequence[Operation], loads: Sequence[Access], lanes: int) -> list[Window]:
    """Among the loads of the last loop, which takes `lanes` iterations a trip. Each moves with every loop."""
    listings, trips = [Enumeration(alone=loop) for loop in loops], trips_of(loops)
    groups: dict[tuple[SSAValue, tuple[Linear, ...], tuple[Direction, ...]], list[tuple[Tap, Column]]] = {}
    for load in loads if trips else ():
        with suppress(Unknown):
            along = [each.around(load.op) for each in listings]
            if tuple(map(len, along)) != trips:
                raise Unknown
            origin, (*outer, inner) = _tracks(load, along, loops[0])
            before, taps = [each.pieces(0, 1) for each in outer], list[tuple[Tap, Column]]()
            for lane in range(lanes):
                pieces, *ends = zip(*before, inner.pieces(lane, lanes), strict=True)
                taps.append((Tap(load.op, lane, pieces), np.array(ends)))
            last = replace(inner.direction, stride=inner.direction.stride * lanes)
            groups.setdefault((load.memory, origin, (*(t.direction for t in outer), last)), []).extend(taps)
    found = (_window(*key, members) for key, members in groups.items())
    return [window for window in found if window.is_in_bounds]


def _window(
    memory: SSAValue,
    origin: tuple[Linear, ...],
    directions: Sequence[Direction],
    members: Sequence[tuple[Tap, Column]],
) -> Window:
    """Each tap comes with a row of its least positions, and a row of its greatest."""
    taps, ends, axes = tuple(tap for tap, _ in members), np.concatenate([e for _, e in members]), list[Axis]()
    for at, direction in enumerate(directions):
        offsets = frozenset(offset for tap in taps for _, offset in tap.pieces[at])
        axes.append(Axis(direction, offsets, int(ends[:, at].min()), int(ends[:, at].max())))
    return Window(memory, origin, tuple(axes), taps)


def _tracks(
    load: Access, along: Sequence[Iterations], root: Operation
) -> tuple[tuple[Linear, ...], list[_Track]]:
    """What holds still in each index, and how the load moves with each loop."""
    origin, tracks = list[Linear](), dict[int, _Track]()
    for dimension, (index, size) in enumerate(zip(load.indices, dimensions_of(load.memory), strict=True)):
        moving = {
            a: by for a, by in index.terms.items() if any(defined_in(v, root) for v in Linear.of(a).values())
        }
        still = index.varying - Linear(0, moving)
        low, high = still.span()
        origin.append(still - low if moving else index)
        whole = separated(Linear(index.offset + low, moving), along)
        for level, pitch, count, positions in whole.digits(size - (high - low)):
            taken, inside = along[level].reach(load.op)[0], (positions >= 0) & (positions < count)
            # Only where the position is the whole index does it show that a load is out of bounds.
            if level in tracks or ((still.terms or len(whole.parts) > 1) and (taken & ~inside).any()):
                raise Unknown
            taken &= inside
            stride = median(np.diff(positions)[taken[1:] & taken[:-1]])
            if not 0 < stride <= _MAX_STRIDE:
                raise Unknown
            tracks[level] = _Track(Direction(dimension, pitch, count, stride), positions, taken)
    if len(tracks) < len(along):
        raise Unknown
    return tuple(origin), [tracks[level] for level in range(len(along))]
