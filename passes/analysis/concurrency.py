"""The accesses to one memory that share a cycle, over all lanes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, product
from math import prod

from xdsl.ir import Operation, SSAValue

from ...ir import marks
from .enumeration import Enumeration, Lane
from .linear import Linear
from .parting import MAX_CLAIMS, Claim, claim_of
from .queries import Access, Loop, ancestors, chain, counters_of, derives, is_innermost, is_lane_loop
from .tracing import bounds_of


@dataclass(frozen=True)
class Stream:
    """Accesses whose indices differ only by constants."""

    base: tuple[Linear, ...]
    lanes: tuple[int, ...]  # the numbers of those lanes that each compute a value in `base` for themselves
    offsets: Counter[tuple[tuple[int, ...], bool]]  # how many accesses have each, with whether they write


# The offsets of each base and lanes, as they are gathered.
_Streams = dict[tuple[tuple[Linear, ...], tuple[int, ...]], Counter[tuple[tuple[int, ...], bool]]]


_Lanes = tuple[tuple[SSAValue, int], ...]  # a number for the counter of each lane loop


@dataclass(frozen=True, eq=False)
class Stretch:
    """The accesses in a loop's body between one inner loop and the next."""

    loop: Operation
    streams: _Streams = field(default_factory=_Streams)
    # One for each element and kind.
    accesses: dict[object, tuple[Access, _Lanes]] = field(default_factory=dict)

    def claims(self, listing: Callable[[_Lanes], Enumeration]) -> list[list[Claim | None]]:
        """Of its loads, and of its stores."""
        listed = is_innermost(self.loop) and 2 <= len(self.accesses) <= MAX_CLAIMS
        found: list[list[Claim | None]] = [[], []]
        for access, lanes in self.accesses.values():
            if not listed or listing(lanes).may_run(access.op):
                found[access.writes].append(
                    claim_of(listing(lanes), access, access.writes) if listed else None
                )
        return found


@dataclass(frozen=True)
class Cycle:
    """The accesses of one iteration of a loop, over all lanes."""

    parts: tuple[Stretch, ...]
    weight: int

    @cached_property
    def streams(self) -> list[Stream]:
        return [Stream(*key, offsets) for part in self.parts for key, offsets in part.streams.items()]

    @cached_property
    def least(self) -> int:
        """The interval that it takes at least, if its loop is folded."""
        return max(marks.number(part.loop, marks.FOLD) or 1 for part in self.parts)

    @cached_property
    def in_place(self) -> bool:
        return len({writes for stream in self.streams for _, writes in stream.offsets}) > 1

    @property
    def revisits(self) -> bool:
        """Whether an iteration may load what one shortly before has stored. Not if each has its own words."""
        if not self.in_place:
            return False
        (stream, *others), loop = self.streams, self.parts[-1].loop
        loaded, stored = ({at for at, writes in stream.offsets if writes == kind} for kind in (False, True))
        nest = [op for op in (loop, *ancestors(loop)) if isinstance(op, Loop) and chain(op)]
        moved = {value for index in stream.base for value in index.values()}
        return (
            bool(others)
            or loaded != stored
            or any(not moved & {*counters_of(op)} for op in nest if not is_lane_loop(op))
        )


def cycles_of(accesses: Iterable[Access]) -> list[Cycle]:
    groups: dict[tuple[Operation, int], Stretch] = {}
    stretches = cache(_stretches)
    for access in accesses:
        loop = next(
            (op for op in ancestors(access.op) if isinstance(op, Loop) and not is_lane_loop(op)), None
        )
        if loop is None:
            continue
        lanes = _lanes_around(access.op)
        atoms = {value for index in access.indices for value in index.values()}
        hidden = [lane for lane in lanes if any(derives(atom, lane) for atom in atoms - {lane})]
        used = [lane for lane in lanes if lane in atoms or lane in hidden]
        part = groups.setdefault((loop, stretches(loop)[access.op]), Stretch(loop))
        for numbers in product(*map(_numbers, used)):
            fixed = dict(zip(used, map(Linear, numbers), strict=True))
            indices = [index.given(fixed) for index in access.indices]
            base = tuple(index.varying for index in indices)
            key = (base, tuple(fixed[lane].offset for lane in hidden))
            word = (tuple(index.offset for index in indices), access.writes)
            part.streams.setdefault(key, Counter())[word] += 1
            part.accesses.setdefault(
                (key, word), (access, tuple((lane, fixed.get(lane, Linear()).offset) for lane in lanes))
            )
    cycles = [Cycle((part,), 8 if is_innermost(part.loop) else 1) for part in groups.values()]
    # In one pipeline, what stands around a loop runs with that loop's first and last iterations.
    pipelines: dict[Operation, list[Stretch]] = {}
    for part in groups.values():
        if loops := chain(part.loop):
            pipelines.setdefault(loops[-1], []).append(part)
    return cycles + [Cycle(tuple(parts), 1) for parts in pipelines.values() if len(parts) > 1]


def _lanes_around(op: Operation) -> list[SSAValue]:
    return [counter for parent in ancestors(op) if is_lane_loop(parent) for counter in counters_of(parent)]


def _numbers(lane: SSAValue) -> range:
    bounds = bounds_of(lane)
    return range(0, bounds.uppers[0].offset, bounds.step.offset)


def _stretches(loop: Operation) -> dict[Operation, int]:
    """Tells the stretches of a loop's body apart that inner loops separate."""
    ops = list(loop.walk())
    return dict(
        zip(ops, accumulate(isinstance(op, Loop) and not is_lane_loop(op) for op in ops), strict=True)
    )


def lanes_of(access: Access) -> int:
    return prod(len(_numbers(lane)) for lane in _lanes_around(access.op))


def listing_of(lanes: _Lanes) -> Enumeration:
    return Enumeration({lane: Lane(n // _numbers(lane).step, len(_numbers(lane))) for lane, n in lanes})
