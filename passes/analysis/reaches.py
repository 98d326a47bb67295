"""How far a loop has come through an array, trip by trip."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np
from xdsl.ir import Operation

from ...ir.semantics.columns import Column
from .enumeration import Iterations, Unknown
from .linear import Atom, Division, Linear
from .queries import Access, Counted, Loop, ancestors
from .traces import LongEnumeration
from .tracing import bounds_of, range_of

_FAR = 1 << 40  # beyond every address


def reach_of(loop: Operation, accesses: Sequence[Access], shape: Sequence[int]) -> tuple[Column, Column]:
    """For each trip of an outermost loop, the least position from there on, and the greatest up to there.

    Positions are row-major in `shape`, which may leave out the last dimensions.
    """
    if not isinstance(loop, Counted) or not all(loop.is_ancestor(access.op) for access in accesses):
        raise Unknown
    trips, bounds = LongEnumeration().of(loop), bounds_of(loop.body.block.args[0])
    if bounds.step.constant != 1 or any(form.terms for form in bounds.forms()) or not trips.listed:
        raise Unknown
    lows, highs = np.full(len(trips), prod(shape) - 1), np.zeros(len(trips), np.int64)
    for indices in dict.fromkeys(access.indices[: len(shape)] for access in accesses):
        low = high = 0
        for index, size in zip(indices, shape, strict=True):
            least, most = (np.clip(end, 0, size - 1) for end in _ends(index, trips))
            low, high = low * size + least, high * size + most
        lows, highs = np.minimum(lows, low), np.maximum(highs, high)
    return np.minimum.accumulate(lows[::-1])[::-1], np.maximum.accumulate(highs)


def _ends(form: Linear, trips: Iterations) -> tuple[Column, Column]:
    """Bounds on a form in each trip of a loop, whatever the loops inside it do."""
    low = high = np.full(len(trips), np.clip(form.offset, -_FAR, _FAR))
    for atom, by in form.terms.items():
        ends = _atom_ends(atom, trips)
        if abs(by) * max(int(abs(end).max(initial=1)) for end in ends) > _FAR:
            return np.full(len(trips), -_FAR), np.full(len(trips), _FAR)
        low, high = low + by * ends[by < 0], high + by * ends[by > 0]
    return low, high


def _atom_ends(atom: Atom, trips: Iterations) -> tuple[Column, Column]:
    if isinstance(atom, Division):
        (low, rest), (high, more) = (np.divmod(end, atom.divisor) for end in _ends(atom.dividend, trips))
        if not atom.remainder:
            return low, high
        return np.where(low == high, rest, 0), np.where(low == high, more, atom.divisor - 1)
    holder = atom.owner.parent_op()
    assert holder is not None
    if next((op for op in (holder, *ancestors(holder)) if isinstance(op, Loop)), None) is trips.loop:
        with suppress(Unknown):
            return trips.value(atom), trips.value(atom)
    low, high = (np.full(len(trips), min(max(end, -2 * _FAR), 2 * _FAR)) for end in range_of(atom))
    return low, high
