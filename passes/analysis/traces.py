"""The order in which ops run, where the data has no say in it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation

from ...ir.semantics.columns import Column
from .enumeration import Enumeration, Iterations, Unknown
from .queries import Access, ancestors


class LongEnumeration(Enumeration):
    scale = 32  # The frames of 4K video are within its limits.


def runs_of(op: Operation, enumeration: Enumeration) -> tuple[Iterations, Column]:
    """The iterations of the loop around `op`, and the rows of those in which it runs."""
    iterations = level = enumeration.around(op)
    mask, sure = iterations.reach(op)
    while level.outer is not None and level.loop is not None:
        sure &= level.listed and level.outer.reach(level.loop)[1]
        level = level.outer
    if not sure:
        raise Unknown
    return iterations, np.flatnonzero(mask)


def addresses_of(accesses: Sequence[Access], enumeration: Enumeration) -> Column:
    """The row-major positions that some accesses of one function touch, in the order in which they do."""
    found = [runs_of(access.op, enumeration) for access in accesses]
    places = [level.address(access) for access, (level, _) in zip(accesses, found, strict=True)]
    if not all(inside[rows].all() for (_, inside), (_, rows) in zip(places, found, strict=True)):
        raise Unknown
    addresses = np.concatenate([flat[rows] for (flat, _), (_, rows) in zip(places, found, strict=True)])
    if len(accesses) == 1:
        return addresses
    position = {op: at for at, op in enumerate([*ancestors(accesses[0].op)][-2].walk())}
    times = [_times(access.op, *each, position) for access, each in zip(accesses, found, strict=True)]
    padded = [own + own[-1:] * (max(map(len, times)) - len(own)) for own in times]
    return addresses[np.lexsort([np.concatenate(key) for key in zip(*padded, strict=True)][::-1])]


def _times(op: Operation, level: Iterations, rows: Column, position: dict[Operation, int]) -> list[Column]:
    """Keys that sort runs by time: from the outermost loop on, its place in the text and then its row."""
    keys = [np.full(len(rows), position[op])]
    while level.outer is not None and level.loop is not None:
        keys[:0] = np.full(len(rows), position[level.loop]), rows
        level, rows = level.outer, level.parents[rows]
    return keys
