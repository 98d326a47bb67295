"""Putting copies of a loop's body one after another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.errors import TepalError
from ...ir.limits import MAX_COPIES
from ..analysis.evaluation import Evaluation
from ..analysis.linear import Linear
from ..analysis.queries import Counted, Loop, children, counters_of, inits_of, limits, unclipped
from ..analysis.tracing import bounds_of
from .copying import Copier, only_when
from .edits import replace
from .emit import Emitter


def iteration(loop: Counted, at: Linear, carried: Sequence[SSAValue], emitter: Emitter) -> Sequence[SSAValue]:
    """A copy of the body with the counter `at`. Gives the values that it hands on."""
    copier, block = Copier(), loop.body.block
    copier.forms[block.args[0]] = at
    copier.bind(block.args[1:], carried)
    return copier.filling(block)(emitter)


def unroll(
    loop: Operation, also: Callable[[Operation], object] = lambda _: True, *, quietly: bool = False
) -> int:
    """Replaces `loop` by its iterations, and `also` some of the loops in it. Gives the most copies of a body.

    The outer loops go first, which may make the bounds of the inner ones constant.
    """
    copies: Counter[object] = Counter()  # by where the loop is in the source
    pending: list[tuple[Operation, int]] = [(loop, 0)]
    while pending:
        op, depth = pending.pop()
        if not (op is loop or (isinstance(op, Loop) and also(op))):
            pending += ((inner, depth) for inner in children(op) if inner.regions)
            continue
        positions = _positions(op)
        copies[op.location, depth] += len(positions)
        if copies[op.location, depth] > MAX_COPIES:
            raise TepalError(f"unrolling makes more than {MAX_COPIES:,} copies of this loop's body", op)
        if not quietly:
            name = counters_of(op)[0].name_hint
            marks.remark(op, f"{f'loop {name}' if name else 'this loop'} is unrolled")
        pending += ((made, depth + 1) for made in _copy(op, positions) if made.regions)
    return max(1, *copies.values())


def _positions(loop: Operation) -> list[Linear]:
    """The values of its counter, but at most one too many."""
    if isinstance(loop, Counted):
        if (iterations := Evaluation().iterations(loop)) is not None:
            return [*map(Linear, iterations[: MAX_COPIES + 1])]
        bounds = bounds_of(counters_of(loop)[0])
        if bounds.trips is not None and len(bounds.lowers) == 1:
            return [bounds.lowers[0] + bounds.step * at for at in range(min(bounds.trips, MAX_COPIES + 1))]
        if positions := unclipped(loop):
            return positions
    raise TepalError(
        "only a `for` loop with a constant trip count and no factor can be unrolled;"
        " loop to the largest count, and put an `if` around the body",
        loop,
    )


def _copy(loop: Operation, positions: Sequence[Linear]) -> list[Operation]:
    """Gives the ops that take the loop's place."""
    assert isinstance(loop, Counted)
    emitter, carried, previous, made = Emitter.before(loop), inits_of(loop), loop.prev_op, list[Operation]()
    counter, is_clipped = counters_of(loop)[0], Evaluation().iterations(loop) is None
    for at in positions:
        inside = [
            each.mapped(partial(Linear.given, forms={counter: at})) for each in limits(counter) if is_clipped
        ]
        carried = only_when(emitter, inside, partial(iteration, loop, at, carried), carried)
    op = loop.prev_op
    while op is not None and op is not previous:
        made.append(op)
        op = op.prev_op
    replace(loop, carried)
    return made
