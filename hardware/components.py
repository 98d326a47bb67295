"""Directed graphs: what a node reaches, and the strongly connected components."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from typing import TypeVar

T = TypeVar("T")


def closure(start: Iterable[T], following: Callable[[T], Iterable[T]]) -> list[T]:
    """`start`, and all that can be reached from it, nearest first."""
    found = list(seen := dict.fromkeys(start))
    for item in found:  # which grows
        for other in following(item):
            if other not in seen:
                seen[other] = None
                found.append(other)
    return found


def components(needs: Mapping[T, Sequence[T]]) -> list[list[T]]:
    """Each comes after those that it needs, and otherwise in the order of the mapping (Tarjan, 1972)."""
    found: list[list[T]] = []
    open_ones: list[T] = []
    lowest: dict[T, float] = {}  # the earliest place in `open_ones` that each reaches
    for root in needs:
        path = [] if root in lowest else [(root, iter(needs[root]), len(open_ones))]
        while path:
            item, rest, place = path[-1]
            if item not in lowest:
                lowest[item] = place
                open_ones.append(item)
            if (following := next((other for other in rest if other not in lowest), None)) is not None:
                path.append((following, iter(needs[following]), len(open_ones)))
                continue
            path.pop()
            lowest[item] = min(place, min((lowest[other] for other in needs[item]), default=inf))
            if lowest[item] == place:
                found.append(open_ones[place:])
                lowest |= dict.fromkeys(found[-1], inf)
                del open_ones[place:]
    return found
