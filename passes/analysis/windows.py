"""Loads that slide over an array together, whatever they do at its edges.

Each load's index is listed for every trip. It is the counter times a stride, plus an offset that changes only
near the ends: that covers clamped, mirrored, wrapped and guarded edges without knowing any of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...ir.semantics.columns import Column
from .enumeration import Enumeration, Mask, Unknown
from .linear import Linear
from .queries import Access, Counted, counters_of, defined_in, dimensions_of
from .tracing import bounds_of

_MAX_PIECES = 16  # of one index; each is an input of a multiplexer
_MAX_STRIDE = 8

# From each of some trips on, in rising order, an index is the stride times the trip plus this offset.
Pieces = tuple[tuple[int, int], ...]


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

    def place(self, offset: int) -> tuple[int, int]:
        """The word of its block, and how many trips ago that was fetched."""
        return offset % self.stride, self.ahead - offset // self.stride

    @cached_property
    def ages(self) -> dict[int, int]:
        """For each word of a block that is read, how many trips it is kept."""
        return dict(sorted(map(self.place, self.offsets)))


@dataclass(frozen=True)
class Window:
    memory: SSAValue
    origin: tuple[Linear, ...]  # the part of each index that holds still
    axes: tuple[Axis, ...]
    taps: tuple[Tap, ...]

    @property
    def is_in_bounds(self) -> bool:
        """Whether all between its least and its greatest positions can be fetched."""
        lows, highs = ([list(form.span())[end] for form in self.origin] for end in (0, 1))
        for axis in self.axes:
            way, wraps = axis.direction, axis.low < 0 or axis.high >= axis.direction.size
            if wraps and (way.size % way.stride or axis.low < -way.size or axis.high >= 2 * way.size):
                return False
            lows[way.dimension] += 0 if wraps else axis.low * way.pitch
            highs[way.dimension] += (way.size - 1 if wraps else axis.high) * way.pitch
        return min(lows) >= 0 and all(map(int.__lt__, highs, dimensions_of(self.memory)))


@dataclass(frozen=True)
class _Track:
    """The position that a load reads in each trip of one loop, where it is `taken`."""

    direction: Direction
    positions: Column
    taken: Mask

    def pieces(self, lane: int, lanes: int) -> tuple[Pieces, int, int] | None:
        """With the least and the greatest position, if a trip is `lanes` of the loop's own."""
        size, trips = self.direction.size, np.flatnonzero(self.taken[lane::lanes])
        if not len(trips):
            return None
        starts = trips * self.direction.stride * lanes
        offsets = self.positions[lane::lanes][trips] - starts
        offsets += (_middle(offsets) - offsets + size // 2) // size * size
        changes = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))
        pieces = tuple(zip([0, *trips[changes[1:]].tolist()], offsets[changes].tolist(), strict=True))
        reached = offsets + starts
        return (pieces, int(reached.min()), int(reached.max())) if len(pieces) <= _MAX_PIECES else None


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
    """Among the loads of the last of one or two loops. `lanes` divides its trips."""
    enumeration, trips = Enumeration(root=loops[0]), trips_of(loops)
    groups: dict[
        tuple[SSAValue, tuple[Linear, ...], tuple[Direction, ...]], list[tuple[Access, list[_Track]]]
    ] = {}
    for load in loads if trips else ():
        try:
            origin, tracks = _tracks(load, enumeration, loops[0], trips or ())
        except Unknown:
            continue
        groups.setdefault((load.memory, origin, tuple(t.direction for t in tracks)), []).append(
            (load, tracks)
        )
    found = (_window(memory, origin, members, lanes) for (memory, origin, _), members in groups.items())
    return [window for window in found if window and window.is_in_bounds]


def _window(
    memory: SSAValue, origin: tuple[Linear, ...], members: Sequence[tuple[Access, list[_Track]]], lanes: int
) -> Window | None:
    taps, reached = list[Tap](), list[list[tuple[Pieces, int, int]]]()
    for load, (*outer, inner) in members:
        own = [[*(each.pieces(0, 1) for each in outer), inner.pieces(lane, lanes)] for lane in range(lanes)]
        if all(map(all, own)):
            known = [list(filter(None, each)) for each in own]
            taps += [Tap(load.op, lane, tuple(p for p, _, _ in each)) for lane, each in enumerate(known)]
            reached += known
    if not taps:
        return None
    directions = [track.direction for track in members[0][1]]
    last = directions[-1]
    directions[-1] = Direction(last.dimension, last.pitch, last.size, last.stride * lanes)
    axes = []
    for direction, along in zip(directions, zip(*reached, strict=True), strict=True):
        pieces, lows, highs = zip(*along, strict=True)
        offsets = frozenset(offset for each in pieces for _, offset in each)
        axes.append(Axis(direction, offsets, min(lows), max(highs)))
    return Window(memory, origin, tuple(axes), tuple(taps))


def _tracks(
    load: Access, enumeration: Enumeration, root: Operation, trips: tuple[int, ...]
) -> tuple[tuple[Linear, ...], list[_Track]]:
    """What holds still in each index, and how the load moves with each loop."""
    iterations, shape = enumeration.around(load.op), dimensions_of(load.memory)
    origin, moving = list[Linear](), dict[int, Column]()
    for at, index in enumerate(load.indices):
        parts = {atom: by for atom, by in index.terms.items() if _moves(Linear.of(atom), root)}
        origin.append(index - Linear(index.offset, parts) if parts else index)
        if parts:
            moving[at] = iterations.form(Linear(index.offset, parts))
    if not moving or len(iterations) != np.prod(trips):
        raise Unknown
    taken = iterations.reach(load.op)[0]
    for at, column in moving.items():
        taken = taken & (bool(origin[at].terms) | (column >= 0) & (column < shape[at]))
    grids = [(at, 1, shape[at], column.reshape(trips)) for at, column in moving.items()]
    if len(grids) == 1 and len(trips) == 2:  # Rows lie one after another in a flat array.
        at, _, size, grid = grids[0]
        pitch = max(_middle(np.diff(grid, axis=0)), 1)
        grids = [(at, pitch, -(-size // pitch), grid // pitch), (at, 1, pitch, grid % pitch)]
    taken = taken.reshape(trips)
    for order in (grids, grids[::-1]) if len(grids) == len(trips) else ():
        if all(tracks := [_track(*each, taken, axis) for axis, each in enumerate(order)]):
            return tuple(origin), list(filter(None, tracks))
    raise Unknown


def _track(dimension: int, pitch: int, size: int, grid: Column, taken: Mask, axis: int) -> _Track | None:
    """If the position is the same in all trips of the other loop, and rises evenly with this one."""
    others = tuple(each for each in range(grid.ndim) if each != axis)
    positions = grid.max(others, where=taken, initial=np.iinfo(np.int64).min, keepdims=True)
    if (taken & (grid != positions)).any():
        return None
    positions, taken = positions.ravel(), np.asarray(taken.any(others))
    steps = np.diff(positions)[taken[1:] & taken[:-1]]
    stride = _middle(steps) if len(steps) else 0
    return (
        _Track(Direction(dimension, pitch, size, stride), positions, taken)
        if 0 < stride <= _MAX_STRIDE
        else None
    )


def _moves(form: Linear, root: Operation) -> bool:
    return any(defined_in(value, root) for value in form.values())


def _middle(numbers: Column) -> int:
    return int(np.partition(numbers.ravel(), numbers.size // 2)[numbers.size // 2])
