"""Choosing how many banks each dimension of a memory gets, from the accesses that share a cycle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import gcd, prod

from xdsl.ir import Operation, SSAValue

from ...ir.limits import MAX_BANKS
from .linear import Atom, Linear, bounds_of, is_counter
from .views import Access, Loop, ancestors, chain, counters_of, derives, is_innermost, is_lane_loop

PORTS = 2  # of a bank, as block RAM has

# What choices cost, in banks.
_MULTIPLEXER_INPUT = 0.5
_TWO_READS_OR_WRITES = 2.1  # true dual-port block RAM is half as wide
_ODD_MODULUS = 1.0  # a remainder that is not a slice of bits
_MAX_CANDIDATES = 3000  # keeps the search quick on memories of many dimensions


@dataclass(frozen=True)
class _Stream:
    """Accesses whose indices differ only by constants."""

    base: tuple[Linear, ...]
    lanes: tuple[int, ...]  # the numbers of those lanes that each compute a value in `base` for themselves
    offsets: tuple[tuple[tuple[int, ...], bool], ...]  # each with whether it writes


# The offsets of each base and lanes, as they are gathered.
_Streams = dict[tuple[tuple[Linear, ...], tuple[int, ...]], dict[tuple[tuple[int, ...], bool], None]]


@dataclass(frozen=True)
class _Cycle:
    """The accesses of one iteration of a loop, over all lanes."""

    streams: tuple[_Stream, ...]
    weight: int


def choose_banks(accesses: Sequence[Access], shape: Sequence[int]) -> tuple[int, ...]:
    """The cheapest cyclic banking among those that need the fewest cycles."""
    cycles = _cycles(accesses)
    options = [_options(cycles, dimension, size) for dimension, size in enumerate(shape)]
    while prod(map(len, options)) > _MAX_CANDIDATES:
        longest = max(options, key=len)
        del longest[len(longest) // 2]
    remainder = cache(_residue)

    def cost(factors: tuple[int, ...]) -> tuple[int, float]:
        time, extra, doubled = 0, 0.0, False
        for cycle in cycles:
            loads: dict[object, Counter[tuple[int, ...]]] = {}
            alike: Counter[object] = Counter()
            for stream in cycle.streams:
                residues = [
                    remainder(base, factor) for base, factor in zip(stream.base, factors, strict=True)
                ]
                moving = tuple(residue.varying for residue in residues)
                reach = [f // gcd(f, *m.terms.values()) for m, f in zip(moving, factors, strict=True)]
                extra += _MULTIPLEXER_INPUT * (prod(reach) - 1) * len(stream.offsets)
                extra += _ODD_MODULUS * sum(count & (count - 1) > 0 for count in reach)
                for offsets, writes in stream.offsets:
                    bank = tuple(
                        (r.offset + o) % f for r, o, f in zip(residues, offsets, factors, strict=True)
                    )
                    # Accesses that move over the banks take turns on a port only with their own kind.
                    loads.setdefault((moving, stream.lanes, writes and prod(reach) > 1), Counter())[bank] += 1
                    alike[moving, stream.lanes, bank, writes] += 1
            # Streams whose banks move independently may all meet in one.
            time += cycle.weight * -(-sum(max(load.values()) for load in loads.values()) // PORTS)
            doubled |= max(alike.values()) > 1
        return time, prod(factors) * (_TWO_READS_OR_WRITES if doubled else 1) + extra

    return min((factors for factors in product(*options) if prod(factors) <= MAX_BANKS), key=cost)


def _residue(base: Linear, factor: int) -> Linear:
    """Up to multiples of `factor`, with any constant outside the remainder."""
    plain = base.unwrapped(factor)
    return plain.varying % factor + plain.offset


def _cycles(accesses: Iterable[Access]) -> list[_Cycle]:
    groups: dict[tuple[Operation, int], _Streams] = {}
    for access in accesses:
        around = list(ancestors(access.op))
        loop = next((op for op in around if isinstance(op, Loop) and not is_lane_loop(op)), None)
        if loop is None:
            continue
        lanes = [counter for op in around if is_lane_loop(op) for counter in counters_of(op)]
        atoms = {value for index in access.indices for value in index.values()}
        hidden = [lane for lane in lanes if any(derives(atom, lane) for atom in atoms - {lane})]
        used = [lane for lane in lanes if lane in atoms or lane in hidden]
        ranges = [range(0, bounds.uppers[0].offset, bounds.step.offset) for bounds in map(bounds_of, used)]
        streams = groups.setdefault((loop, _loops_before(access.op, loop)), {})
        for numbers in product(*ranges):
            fixed = dict(zip(used, map(Linear, numbers), strict=True))
            indices = [index.given(fixed) for index in access.indices]
            base = tuple(index.varying for index in indices)
            key = (base, tuple(fixed[lane].offset for lane in hidden))
            streams.setdefault(key, {})[tuple(index.offset for index in indices), access.writes] = None
    cycles = [_cycle([streams], 8 if is_innermost(loop) else 1) for (loop, _), streams in groups.items()]
    # In one pipeline, what stands around a loop runs with that loop's first and last iterations.
    pipelines: dict[Operation, list[_Streams]] = {}
    for (loop, _), streams in groups.items():
        if loops := chain(loop):
            pipelines.setdefault(loops[-1], []).append(streams)
    return cycles + [_cycle(parts, 1) for parts in pipelines.values() if len(parts) > 1]


def _cycle(groups: Iterable[_Streams], weight: int) -> _Cycle:
    streams = (_Stream(*key, tuple(offsets)) for group in groups for key, offsets in group.items())
    return _Cycle(tuple(streams), weight)


def _loops_before(op: Operation, loop: Operation) -> int:
    """Tells the stretches of a loop's body apart that inner loops separate."""
    count = 0
    for inner in loop.walk():
        if inner is op:
            break
        count += isinstance(inner, Loop) and not is_lane_loop(inner)
    return count


def _spreads(cycle: _Cycle, dimension: int) -> Iterator[tuple[Linear, set[int]]]:
    """Indices of one dimension that differ by constants, or would if they did not wrap round."""
    joined: dict[Linear, set[int]] = {}
    for stream in cycle.streams:
        offsets, base = {each[dimension] for each, _ in stream.offsets}, stream.base[dimension].unwrapped(1)
        joined.setdefault(base.varying, set()).update(offset + base.offset for offset in offsets)
        yield stream.base[dimension], offsets
    yield from joined.items()


def _options(cycles: Iterable[_Cycle], dimension: int, size: int) -> list[int]:
    counts = {1}
    for base, offsets in (spread for cycle in cycles for spread in _spreads(cycle, dimension)):
        if (count := len(offsets)) == 1:
            continue
        period = gcd(*(by * _step(atom) for atom, by in base.terms.items()))
        distinct = next(
            n for n in range(count, 2 + max(offsets) - min(offsets)) if len({o % n for o in offsets}) == count
        )
        counts |= {2, 3, 4, -(-count // PORTS), distinct, 1 << (distinct - 1).bit_length(), 2 * period}
        counts |= {n for n in range(1, min(period, MAX_BANKS) + 1) if period % n == 0}
    return sorted({min(count, size) or 1 for count in counts})


def _step(atom: Atom) -> int:
    return (bounds_of(atom).step.constant or 1) if isinstance(atom, SSAValue) and is_counter(atom) else 1
