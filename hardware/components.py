"""The strongly connected components of a directed graph, by Tarjan's algorithm without recursion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf
from typing import TypeVar

T = TypeVar("T")


def components(needs: Mapping[T, Sequence[T]]) -> list[list[T]]:
    """Each comes after those that it needs, and otherwise in the order of the mapping."""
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
