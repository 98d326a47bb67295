"""The ways to share lanes between some loops that are worth a forecast."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, groupby
from math import ceil, log, prod

Counts = tuple[int, ...]  # the lanes of each loop of a nest

_RUNG = 1.06  # totals of lanes within this ratio are compared with each other
_MAX_LOOPS = 3  # that share a nest's lanes
_ALIKE = 1.03  # numbers of steps within this ratio count as equal


def steps_of(trips: Sequence[int], counts: Counts) -> int:
    return prod(ceil(each / count) for each, count in zip(trips, counts, strict=True))


def ladder(
    trips: Sequence[int], most: Mapping[int, int], total: int, can_share: Callable[[Sequence[int]], bool]
) -> list[list[Counts]]:
    """In rungs of about the same number of lanes, up to `total`. `most` bounds each free loop."""
    useful = {at: _useful(trips[at], min(limit, total)) for at, limit in most.items()}
    found: list[tuple[int, tuple[int, ...], Counts]] = []
    for size in range(1, _MAX_LOOPS + 1):
        for loops in combinations(sorted(most), size):
            if can_share(loops):
                for own in _products([useful[at] for at in loops], total):
                    counts = tuple(own[loops.index(at)] if at in loops else 1 for at in range(len(trips)))
                    found.append((int(log(prod(own), _RUNG)), loops, counts))
    rungs, fewest = list[list[Counts]](), prod(trips)
    for _, rung in groupby(sorted(found), lambda each: each[0]):
        groups = groupby(rung, lambda each: each[1])
        best = [(len(loops), _leaders(trips, [counts for *_, counts in group])) for loops, group in groups]
        kept = [counts for size, leaders in best if size < _MAX_LOOPS for counts in leaders]
        fewest = min([fewest, *(steps_of(trips, counts) for counts in kept)])
        # A third loop brings more banks, so it must save steps.
        deep = (counts for size, leaders in best if size == _MAX_LOOPS for counts in leaders)
        rungs.append(kept + [counts for counts in deep if steps_of(trips, counts) * _ALIKE < fewest])
    return [rung for rung in rungs if rung]


def _useful(trips: int, most: int) -> list[int]:
    """The least count for each number of steps, and the powers of two, whose banks are the cheapest."""
    return [
        count
        for count in range(2, most + 1)
        if ceil(trips / count) < ceil(trips / (count - 1)) or count.bit_count() == 1
    ]


def _products(choices: Sequence[Sequence[int]], total: int) -> Iterator[Counts]:
    if not choices:
        yield ()
        return
    for count in choices[0]:
        if count << len(choices) - 1 > total:
            return
        yield from ((count, *rest) for rest in _products(choices[1:], total // count))


def _leaders(trips: Sequence[int], group: Sequence[Counts]) -> list[Counts]:
    """The one with the fewest steps; and the squarest of those as good, which needs fewer banks."""
    steps = {counts: steps_of(trips, counts) for counts in group}
    fastest = min(group, key=lambda counts: (steps[counts], prod(counts), -counts[-1]))
    near = [counts for counts in group if steps[counts] <= steps[fastest] * _ALIKE]
    powers = [counts for counts in near if prod(counts).bit_count() == 1]
    squarest = (min(each, key=lambda counts: (sum(counts), -counts[-1])) for each in (near, powers) if each)
    return list(dict.fromkeys([fastest, *squarest]))
