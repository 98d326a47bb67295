"""Hiding a slow recurrence by interleaving the iterations of an outer loop (C-slow retiming).

With N threads, thread `t` runs iterations `t`, `t + N`, ... of that loop, in every Nth iteration of the
pipeline. A recurrence then has N intervals, and the pipeline's own registers hold the state of all threads.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from math import ceil

from xdsl.ir import Operation

from ...hardware.cost import THREAD
from ...ir.dialects import channel
from ..analysis.dependence import conflicts_in
from ..analysis.queries import Counted, accesses_in, counters_of
from ..analysis.tracing import bounds_of

_MAX_THREADS = 64  # each has a copy of the nest's counters and carried values


@dataclass(frozen=True)
class OuterLoop:
    """A loop whose iterations could be interleaved."""

    level: int  # in its nest
    trips: int
    even: bool  # whether they all take the same time


@dataclass(frozen=True)
class CSlow:
    loop: OuterLoop
    threads: int

    @property
    def waste(self) -> float:
        """Iterations of the pipeline for each useful one: at the end, some threads are idle."""
        rounds = self.loop.trips / self.threads
        return (ceil(rounds) if self.loop.even else max(rounds + 0.5, 1)) / rounds

    def interval_for(self, interval: float, ports: int) -> float:
        """Cycles an iteration, where recurrences alone would need `interval` and ports alone `ports`."""
        return max(ports, ceil(interval / self.threads)) * self.waste


def best_cslow(loops: Iterable[OuterLoop], interval: float, ports: int) -> CSlow | None:
    """None if the nest is as well off without."""
    most = min(2 * ceil(interval / ports) + 4, _MAX_THREADS) if ceil(interval) > ports else 0
    options = (CSlow(loop, threads) for loop in loops for threads in range(2, most + 1))
    useful = (each for each in options if each.interval_for(interval, ports) < interval)
    return min(
        useful, key=lambda each: each.interval_for(interval, ports) * THREAD**each.threads, default=None
    )


def interleavable(loops: Sequence[Operation], trips: Sequence[int]) -> list[OuterLoop]:
    """Of a chain of loops. Threads drift apart, and each runs all that is outside the loop for itself."""
    accesses, transfers = accesses_in(loops[0]), channel.transfers_in(loops[0])
    written = {access.memory for access in accesses if access.writes}

    def is_free(level: int) -> bool:
        loop = loops[level]
        if not isinstance(loop, Counted) or loop.results or not bounds_of(counters_of(loop)[0]).step.constant:
            return False
        apart = all(loop.is_ancestor(access.op) for access in accesses if access.memory in written)
        if transfers and (level or not _stay_in_order(transfers, loops)):
            return False
        return apart and all(each.first.op in transfers for each in conflicts_in(loop))

    fixed = [any(bounds_of(counter).trips is not None for counter in counters_of(loop)) for loop in loops]
    levels = takewhile(is_free, range(len(loops) - 1))
    return [OuterLoop(level, trips[level], all(fixed[level:])) for level in levels]


def keep_step(loops: Sequence[Operation]) -> bool:
    """Whether threads of the outermost loop would begin their iterations in order, and end them in order."""
    pairs = pairwise(loops)
    return all(
        x.parent_op() is outer and isinstance(x, Counted) and bounds_of(counters_of(x)[0]).trips is not None
        for outer, x in pairs
    )


def _stay_in_order(transfers: Sequence[channel.Transfer], loops: Sequence[Operation]) -> bool:
    """Each channel must be used once, in the outermost loop's own body.

    A wait must come before the inner loop and a signal after it, with as many slabs as the threads need.
    """
    before = set(takewhile(lambda op: op is not loops[1], loops[0].walk()))

    def fits(op: channel.Transfer) -> bool:
        if isinstance(share := op.channel.owner, channel.ShareOp):
            return not share.depth and isinstance(op, channel.WaitOp) == (op in before)
        return True

    once = len({op.channel for op in transfers}) == len(transfers)
    return once and keep_step(loops) and all(fits(op) and not loops[1].is_ancestor(op) for op in transfers)
