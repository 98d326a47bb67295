"""Letting one task read an array while another still writes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ...hardware.storage import bank_shape
from ...ir.dialects import channel, memref
from ...ir.functions import kernel_of
from ...ir.semantics.columns import Column
from ..analysis.enumeration import Unknown
from ..analysis.linear import Linear
from ..analysis.memories import scheme_of
from ..analysis.queries import Access, accesses_in, dimensions_of, terminator
from ..analysis.reaches import reach_of
from ..analysis.tracing import bounds_of
from ..rewriting.copying import when
from ..rewriting.emit import Emitter
from .arrays import allocation_of, among, step_of
from .fifos import shared_arrays

_SMALL = 32  # words of a bank, up to which a ring would save nothing
_FINEST = 8  # the largest denominator of the ratio between the two loops' paces


@dataclass(frozen=True)
class ShareBuffers(ModulePass):
    """The writer and the reader of an array hand it over by semaphores: whole, or else slab by slab.

    affine.for %y = 0 to 480 {             channel.wait %full
      ... %a[%y], %a[%y + 1] ...     ->    affine.for %y = 0 to 480 {
    }                                        affine.if %y >= 1 { channel.wait %full }
                                             ... %a[%y], %a[%y + 1] ...
                                             affine.if %y < 479 { channel.signal %free }
                                           }
                                           channel.signal %free

    It goes by slabs if the outermost loops of both move forwards through it. Only those in use are stored.
    """

    name = "share-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for memory in shared_arrays(function := kernel_of(op)):
            views = [use.operation for use in memory.uses if isinstance(use.operation, memref.SubviewOp)]
            parts = {memory, *(view.result for view in views)}
            factors = views[0].static_strides.get_values() if views else (1,) * len(dimensions_of(memory))
            shape = bank_shape(dimensions_of(memory), tuple(factors))
            own = [access for access in accesses_in(function) if access.memory in parts]
            sides = [_Side([a for a in own if a.writes == writes], shape) for writes in (True, False)]
            if all(side.accesses for side in sides):
                _share(memory, *sides)


@dataclass(frozen=True)
class _Cuts:
    """A new slab begins with the trips `start`, `start + every` and so on of a loop."""

    start: int
    every: int

    def trips(self, slabs: int) -> Column:
        return self.start + self.every * np.arange(slabs - 1)


class _Side:
    """The writer's accesses, or the reader's. `shape` is that of a bank."""

    def __init__(self, accesses: Sequence[Access], shape: Sequence[int]) -> None:
        self.accesses, self._shape, self.words = accesses, shape, prod(shape)
        self._ops = [step_of(access.op) for access in accesses]

    def reach(self) -> tuple[Column, Column]:
        return reach_of(self._ops[0], self.accesses, self._shape)

    def guard(self, taken: SSAValue, given: SSAValue, slabs: int, cuts: _Cuts | None) -> None:
        Emitter.before(self._ops[0]).insert(channel.WaitOp(taken))
        Emitter.after(self._ops[-1]).insert(channel.SignalOp(given))
        if cuts is None:
            return

        block = self._ops[0].regions[0].block
        trip = Linear.of(block.args[0]) - bounds_of(block.args[0]).lowers[0]
        firsts = range(cuts.start, cuts.start + cuts.every * (slabs - 2) + 1, cuts.every)
        for emitter, op, first in (
            (Emitter.at_start(block, self._ops[0]), channel.WaitOp(taken), trip),
            (Emitter.before(terminator(block)).standing_for(self._ops[0]), channel.SignalOp(given), trip + 1),
        ):
            when(emitter, among(first, firsts), (), lambda inner, op=op: inner.insert(op).results)


def _pace(needed: Column) -> Fraction | None:
    """The writer's trips for each of the reader's, away from the ends."""
    changes = np.flatnonzero(np.diff(needed)) + 1
    if len(changes) < 2:
        return None
    first, last = changes[len(changes) // 4], changes[-1 - len(changes) // 4]
    pace = Fraction(int(needed[last] - needed[first]), int(last - first))
    return pace.limit_denominator(_FINEST) if pace >= 1 else 1 / (1 / pace).limit_denominator(_FINEST)


def _slabs(writer: _Side, reader: _Side) -> tuple[_Cuts, _Cuts, dict[str, int]] | None:
    """Where each begins its slabs, and the numbers of the ring; if that is smaller than the whole."""
    try:
        (left, written), (wanted, read) = writer.reach(), reader.reach()
    except Unknown:
        return None
    needed = np.searchsorted(left, read, side="right")  # the writer's trips that each of the reader's needs
    if not (pace := _pace(needed)):
        return None
    ends = needed[pace.denominator - 1 :: pace.denominator]
    start = max(int((ends - pace.numerator * np.arange(len(ends))).max(initial=1)), 1)
    writing, reading = _Cuts(start, pace.numerator), _Cuts(pace.denominator, pace.denominator)
    slabs = 1 + min(len(range(x.start, len(ends), x.every)) for x, ends in ((writing, left), (reading, read)))
    highs = written[[*(writing.trips(slabs) - 1), -1]]
    lows = np.minimum(wanted[[0, *reading.trips(slabs)]], left[[0, *writing.trips(slabs)]])
    stride = max(-(-int(highs[-1] - highs[0]) // max(slabs - 1, 1)), 1)
    drift = stride * np.arange(slabs)
    window = int((highs - drift - np.minimum.accumulate(lows - drift)).max()) + 1
    jump = max(int(highs[0] - highs[-1]) + writer.words, 1)
    numbers = {"slabs": slabs, "window": max(window, 1), "stride": stride, "jump": jump}
    return (writing, reading, numbers) if slabs > 1 and 2 * window <= writer.words else None


def _share(memory: SSAValue, writer: _Side, reader: _Side) -> None:
    allocation, scheme = allocation_of(memory), scheme_of(memory)
    words = scheme.depth(writer.words) if scheme else writer.words
    is_whole = scheme or channel.WHOLE in allocation.attributes or words <= _SMALL
    whole = None, None, {"slabs": 1, "window": words, "stride": words, "jump": words}
    writing, reading, numbers = (None if is_whole else _slabs(writer, reader)) or whole
    share = Emitter.after(allocation).insert(channel.ShareOp(memory, **numbers))
    for semaphore, role in zip(share.results, ("free", "full"), strict=True):
        semaphore.name_hint = f"{memory.name_hint or 'buffer'}_{role}"
    writer.guard(share.free, share.full, numbers["slabs"], writing)
    reader.guard(share.full, share.free, numbers["slabs"], reading)
