"""Running like loops in turn on one pipeline, so that none waits for the one before it to drain."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import affine
from ...ir.errors import place_of
from ..analysis.claims import has_claims
from ..analysis.effects import is_pure
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import Constraint, access_of, blocks_of, body_of, counters_of, is_innermost
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from .fusion import box_of, holders
from .ordering import factor_at, has_own_factor
from .trials import Trial

T = TypeVar("T")

_GAIN = 1.12  # an array that one pipeline both reads and writes may need twice the banks
_MAX_TURNS = 8


@dataclass(frozen=True)
class MeldLoops(CostedPass, NormalFormPass):
    """Neighbouring nests that do the same to different words become one nest, which takes them in turn.

    affine.for %i { %b[%i] = f(%a[%i - 1], ...) }          affine.for %turn = 0 to 2 { affine.for %i {
    affine.for %i { %a[%i] = f(%b[%i - 1], ...) }    ->      %y = f(%turn == 0 ? %a[%i - 1] : %b[%i - 1], ...)
                                                             (%turn == 0 ? %b : %a)[%i] = %y } }

    Every op runs in the order that it did. A loop around them joins the pipeline too.
    """

    name = "meld-loops"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        if self._within(function):
            simplify(function)

    def _within(self, parent: Operation) -> bool:
        changed = False
        for block in blocks_of(parent):
            for signature, group in [(key, [*ops]) for key, ops in groupby(body_of(block), _signature)]:
                if signature and 1 < len(group) <= _MAX_TURNS and self._pays(group):
                    _meld(group)
                    changed = True
            for op in holders(block):
                changed |= not has_own_factor(op) and self._within(op)
        return changed

    def _pays(self, nests: Sequence[Operation]) -> bool:
        around, factor = nests[0].parent_op(), factor_at(nests[0], self.factor)
        is_all = isinstance(around, affine.ForOp) and len(body_of(around.body.block)) == len(nests)
        ops = [around] if around and is_all else nests
        trial = Trial(ops)
        _meld(body_of(blocks_of(trial.ops[0])[0]) if is_all else trial.ops)
        return trial.cost(factor, self.model).cycles * _GAIN < Trial(ops).cost(factor, self.model).cycles


def _work(nest: Operation) -> list[Operation]:
    return [op for op in body_of(box_of(nest)[-1].body.block) if not isinstance(op, affine.ApplyOp)]


def _signature(nest: Operation) -> Hashable:
    """The same for nests over one box whose bodies have the same ops, whatever those are given."""
    loops = box_of(nest)
    if not loops or nest.results or not is_innermost(loops[-1]) or has_own_factor(nest) or has_claims(nest):
        return None
    if not all(access_of(op) or (is_pure(op) and not op.regions) for op in _work(nest)):
        return None

    def kind(op: Operation) -> Hashable:
        if access := access_of(op):
            return access.writes, access.stored.type if access.stored else op.result_types[0]
        return op.name, *op.operand_types, *op.result_types, *op.properties.items(), *op.attributes.items()

    ranges = ((bounds_of(counters_of(loop)[0]), *marks.settings_of(loop).items()) for loop in loops)
    return *ranges, *map(kind, _work(nest))


def _meld(nests: Sequence[Operation]) -> None:
    emitter, copiers = Emitter.before(nests[0]), [Copier() for _ in nests]
    turns = emitter.loop(Bounds((Linear(),), (Linear(len(nests)),), Linear(1)))
    turns.attributes |= marks.settings_of(nests[0])
    (turn,), opened = counters_of(turns), [emitter.inside(turns.body.block)]
    turn.name_hint = "turn"
    for loops in zip(*map(box_of, nests), strict=True):
        loop = opened[-1].standing_for(loops[0]).loop(bounds_of(counters_of(loops[0])[0]))
        adopt(loop, loops[0])
        for copier, old in zip(copiers, loops, strict=True):
            copier.forms[counters_of(old)[0]] = Linear.of(counters_of(loop)[0])
        opened.append(emitter.inside(loop.body.block))
    for ops in zip(*map(_work, nests), strict=True):
        _meld_ops(ops, copiers, opened[-1].standing_for(ops[0]), Linear.of(turn))
    for inner in reversed(opened):
        inner.finish()
    place = place_of(nests[0])
    for nest in nests[1:]:
        marks.remark(nest, f"this loop shares the pipeline of line {place.line if place else '?'}")
    for nest in nests:
        Rewriter.erase_op(nest)


def _meld_ops(ops: Sequence[Operation], copiers: Sequence[Copier], emitter: Emitter, turn: Linear) -> None:
    """One op that stands for each of `ops` in its turn."""
    for op, copier in zip(ops, copiers, strict=True):
        _copy_applies_before(op, copier, emitter)

    def chosen(values: Sequence[SSAValue]) -> SSAValue:
        given = [copier.value(value, emitter) for copier, value in zip(copiers, values, strict=True)]
        return _by_turn(emitter, turn, given, [given[0].type], lambda value, _: [value])[0]

    if accesses := [access for op in ops if (access := access_of(op))]:
        stored = chosen([a.stored for a in accesses if a.stored]) if accesses[0].writes else None
        words = [(a.memory, tuple(map(c.form, a.indices))) for a, c in zip(accesses, copiers, strict=True)]
        results = _by_turn(
            emitter, turn, words, ops[0].result_types, lambda word, inner: inner.access(*word, stored)
        )
    else:
        operands = [chosen(values) for values in zip(*(op.operands for op in ops), strict=True)]
        new = ops[0].clone()
        new.operands = operands
        results = emitter.insert(new).results
    for op, copier in zip(ops, copiers, strict=True):
        copier.bind(op.results, results)


def _copy_applies_before(op: Operation, copier: Copier, emitter: Emitter) -> None:
    if isinstance(before := op.prev_op, affine.ApplyOp):
        _copy_applies_before(before, copier, emitter)
        copier.copy(before, emitter)


def _by_turn(
    emitter: Emitter,
    turn: Linear,
    items: Sequence[T],
    types: Sequence[Attribute],
    build: Callable[[T, Emitter], Sequence[SSAValue]],
) -> Sequence[SSAValue]:
    """What `build` makes of the item whose turn it is."""
    first, *rest = items
    if all(item == first for item in rest):
        return build(first, emitter)
    later = partial(_by_turn, turn=turn - 1, items=rest, types=types, build=build)
    return when(emitter, [Constraint(-turn)], types, partial(build, first), later)
