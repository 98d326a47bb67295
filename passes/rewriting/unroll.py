"""Putting copies of a loop's body one after another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.ir import SSAValue

from ..analysis.linear import Linear
from ..analysis.queries import Counted, inits_of
from .copying import Copier
from .edits import replace
from .emit import Emitter


def iteration(loop: Counted, at: Linear, carried: Sequence[SSAValue], emitter: Emitter) -> Sequence[SSAValue]:
    """A copy of the body with the counter `at`. Gives the values that it hands on."""
    copier, block = Copier(), loop.body.block
    copier.forms[block.args[0]] = at
    copier.bind(block.args[1:], carried)
    return copier.filling(block)(emitter)


def unroll(loop: Counted, positions: Iterable[Linear]) -> None:
    """Replaces `loop` by its iterations, whose counters are `positions`."""
    emitter, carried = Emitter.before(loop), inits_of(loop)
    for at in positions:
        carried = iteration(loop, at, carried, emitter)
    replace(loop, carried)
