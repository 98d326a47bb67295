"""Which loops are short enough to unroll, and which of those are worth a trial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from xdsl.ir import Operation

from ...ir import marks
from ...ir.dialects import affine
from ..analysis.evaluation import Evaluation, table_of
from ..analysis.independence import obstacle
from ..analysis.linear import Linear
from ..analysis.queries import (
    Counted,
    Loop,
    access_of,
    accesses_in,
    ancestors,
    by_memory,
    chain,
    counters_of,
    is_innermost,
    unclipped,
    yielded,
)
from ..simplify.promote_scalars import MAX_WORDS
from .ordering import nests
from .registers import is_small

_MAX_OPS = 30_000  # that a loop becomes when it is unrolled unasked

_Moving = Counted | affine.LoadOp | affine.StoreOp | affine.ApplyOp | affine.IfOp | affine.YieldOp


def outermost(loop: Operation) -> Operation:
    return [loop, *(op for op in ancestors(loop) if isinstance(op, Loop))][-1]


def short_loops(parent: Operation, budget: int) -> Iterator[Counted]:
    """The outermost loops inside `parent` that need at most `budget` copies of any body."""
    for loop in nests(parent):
        if isinstance(loop, Counted) and copies_of(loop, budget):
            yield loop
        else:
            yield from short_loops(loop, budget)


def copies_of(root: Counted, budget: int) -> int | None:
    """The most that unrolling `root` and all in it makes of one body, unless that is over `budget`."""
    counts: Counter[Operation] = Counter()
    is_wiring, most = cache(_is_wiring), max(budget, MAX_WORDS)

    def count(loop: Operation, known: Evaluation) -> bool:
        if not isinstance(loop, Counted) or marks.number(loop, marks.UNROLL) == 0:
            return False
        iterations = known.iterations(loop)
        if (iterations := unclipped(loop) if iterations is None else iterations) is None or iterations[most:]:
            return False
        counts[loop] += len(iterations)
        if counts[loop] > budget and (counts[loop] > most or not is_wiring(loop)):
            return False
        counter, inner = counters_of(loop)[0], list(nests(loop))
        places = ({counter: at} if isinstance(at, int) else {} for at in iterations)
        return all(count(op, Evaluation({**known.counters, **place})) for place in places for op in inner)

    if not count(root, Evaluation()):
        return None
    size = sum(trips * len(list(loop.walk())) for loop, trips in counts.items() if is_innermost(loop))
    return max([1, *(n for loop, n in counts.items() if not is_wiring(loop))]) if size <= _MAX_OPS else None


def only_moves(loop: Operation) -> bool:
    return all(isinstance(op, _Moving) for op in loop.walk())


def _is_wiring(loop: Operation) -> bool:
    """Whether it moves values within an array or among small ones, as a part of some other work.

    A plain copy of a large array is no wiring: it needs a bank for each word that moves at once.
    """
    if not only_moves(loop) or only_moves(outermost(loop)):
        return False
    groups = by_memory(accesses_in(loop)).items()
    return all(len({a.writes for a in own}) > 1 or is_small(m) or table_of(m) for m, own in groups)


def promises(nest: Operation, loops: Sequence[Counted]) -> bool:
    """Whether unrolling `loops` could give what lanes and another order cannot. A trial takes time."""
    if not all(_is_dense(inner) for loop in loops for inner in loop.walk() if isinstance(inner, Counted)):
        return True
    if not isinstance(nest, Counted) or nest.results:
        return True
    has_state = any(access.writes and is_small(access.memory) for access in accesses_in(nest))
    return has_state and chain(nest) is None and bool(obstacle(nest))


def _is_dense(loop: Counted) -> bool:
    """Whether its counter is only ever a whole subscript of an array, and it carries only running totals."""
    if unclipped(loop):
        return False
    counter, *carried = loop.body.block.args
    for use in counter.uses:
        if (access := access_of(use.operation)) is None or table_of(access.memory):
            return False
        if any(counter in index.values() and index != Linear.of(counter) for index in access.indices):
            return False
    users = (value.get_user_of_unique_use() for value in carried)
    return all(user is new.owner for user, new in zip(users, yielded(loop.body.block), strict=True))
