"""Simplifying loops and branches whose course, or whose carried values, are known."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...ir.constants import integer_of
from ...ir.dialects import affine, scf
from ...ir.marks import LANES, NEST_FACTOR
from ..analysis.queries import (
    Counted,
    Loop,
    ancestors,
    arms_of,
    blocks_of,
    constraints_of,
    defined_in,
    inits_of,
    yielded,
)
from ..analysis.tracing import NotAffine, bounds_of, is_counter
from ..rewriting.bundles import bundles
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from .identities import truth_value


def resolve_control(op: Operation) -> bool:
    """Replaces a decided branch, or a loop of no trips or one, by what it runs. Says whether it did."""
    try:
        if isinstance(op, Counted):
            return _short_loop(op)
        if isinstance(op, affine.IfOp):
            verdicts = {constraint.decide() for constraint in constraints_of(op)}
            decided = False in verdicts or None not in verdicts
            return decided and _run(op, op.regions[False in verdicts].first_block)
    except NotAffine:
        return False
    if isinstance(op, scf.IfOp):
        if (known := integer_of(op.cond)) is not None:
            return _run(op, op.regions[not known].first_block)
        return _to_selects(op)
    if isinstance(op, scf.IndexSwitchOp) and (known := integer_of(op.arg)) is not None:
        return _run(op, arms_of(op).get(known, op.default_region.block))
    return False


def _run(op: Operation, block: Block | None, arguments: Sequence[SSAValue] = ()) -> bool:
    replace(op, Emitter.before(op).absorb(block, arguments) if block else ())
    return True


def _short_loop(loop: Counted) -> bool:
    body = loop.body.block
    if not is_counter(body.args[0]):
        return False
    bounds = bounds_of(body.args[0])
    if bounds.trips == 0:
        replace(loop, list(inits_of(loop)))
        return True
    if bounds.trips != 1 or LANES in loop.attributes:  # A split loop is reported with its lanes.
        return False
    if factor := loop.attributes.get(NEST_FACTOR):
        for inner in loop.walk():
            if isinstance(inner, Loop) and _enclosing_loop(inner) is loop:
                inner.attributes.setdefault(NEST_FACTOR, factor)
    lower = max(bounds.lowers, key=lambda form: form.offset)
    first = loop.lb if isinstance(loop, scf.ForOp) else Emitter.before(loop).value(lower)
    return _run(loop, body, [first, *inits_of(loop)])


def _enclosing_loop(op: Operation) -> Operation | None:
    return next((outer for outer in ancestors(op) if isinstance(outer, Loop)), None)


def _to_selects(op: scf.IfOp) -> bool:
    """An `if` that only yields."""
    blocks = blocks_of(op)
    if not op.results or any(block.first_op is not block.last_op for block in blocks):
        return False
    emitter = Emitter.before(op)
    replace(op, [emitter.select(op.cond, *pair) for pair in zip(*map(yielded, blocks), strict=True)])
    return True


def forward_carried(op: Operation) -> bool:
    """Uses a value itself where `op` only passes it on, and one of two carried values that are always equal.

    Says whether that changed an op inside `op`, which may then simplify further.
    """
    changed = False
    groups = bundles(op)
    # In a while loop, a value comes back to the first region through the arguments of the second.
    relayed: dict[SSAValue, SSAValue] = {}
    if isinstance(op, scf.WhileOp):
        relayed = dict(zip(op.after_region.block.args, (sent[0] for sent in groups[1].sent()), strict=True))
    for bundle in groups:
        seen: dict[tuple[SSAValue, ...], tuple[SSAValue, ...]] = {}
        for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
            sources = {relayed.get(value, value) for value in sent}.difference(received)
            if len(sources) == 1 and not defined_in(only := sources.pop(), op):
                values = (only,) * len(received)
            elif isinstance(op, scf.IfOp) and (truth := _truth(op, sent, received[0])):
                values = (truth,)
            else:
                values = seen.setdefault(sent, received)
            for old, new in zip(received, values, strict=True):
                if old is not new and old.first_use:
                    changed |= old.owner is not op
                    substitute(old, new)
    return changed


def _truth(op: scf.IfOp, sent: Sequence[SSAValue], result: SSAValue) -> SSAValue | None:
    return truth_value(Emitter.before(op), op.cond, *sent) if result.first_use else None
