"""Rewriting a loop's recurrences into the plain selects and ops that `scans_of` recognises."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.dialects import affine, arith, scf, ub
from ..analysis.effects import is_speculatable
from ..analysis.independence import obstacle
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra
from ..analysis.queries import (
    Constraint,
    Counted,
    access_of,
    accesses_in,
    blocks_of,
    body_of,
    constraints_of,
    defined_in,
    dimensions_of,
    inits_of,
    is_innermost,
    terminator,
    walk,
    yielded,
)
from ..analysis.reduction import reductions_of
from ..analysis.scans import CarriedValues, extreme_of, scans_of
from ..loops.neighbours import CarryNeighbours
from ..loops.ordering import factor_at
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import Copier, when
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from ..simplify.promote_scalars import promote
from .prefix import all_hold

_If = scf.IfOp | affine.IfOp
_INDIRECTIONS = 2  # how many loads deep two indices are found to be the same


@dataclass(frozen=True)
class ExposeScans(NormalFormPass):
    """Branches in a recurrence become selects, and a key that is worked out from a selection is carried too.

    %old = memref.load %x[%best]                      %new = affine.load %x[%i]
    %new = affine.load %x[%i]                   ->    %more = arith.cmpi sgt, %new, %key
    %more = arith.cmpi sgt, %new, %old                %next = arith.select %more, %i, %best
    %next = arith.select %more, %i, %best             %next_key = arith.select %more, %new, %key

    A loop is changed only if that takes a load out of a recurrence, or leaves lanes none but scans. With
    `neighbours`, what an iteration loads of the one before is carried too, if the loop can then have lanes.
    """

    name = "expose-scans"

    factor: int = 1
    neighbours: bool = False

    def run(self, function: FuncOp) -> None:
        loops = [op for op in function.walk() if isinstance(op, Counted) and is_innermost(op)]
        changed = False
        for loop in loops:
            for_lanes = factor_at(loop, self.factor) > 1 or marks.FACTOR in loop.attributes
            if for_lanes and _scatters(loop):
                _share_loads(loop)
                changed = True
            if for_lanes and self.neighbours and obstacle(loop) and _tried(loop, _is_free_with_neighbours):
                _carry_neighbours(loop)
                changed = True
            if (
                None in reductions_of(loop)
                and scans_of(loop).others
                and _tried(loop, partial(_gains, for_lanes=for_lanes))
            ):
                _expose(loop, widen=True)
                changed = True
        if changed:
            simplify(function)


def _scatters(loop: Counted) -> bool:
    return any(a.writes and not Polyhedra(loop).knows(*a.indices) for a in accesses_in(loop))


def _share_loads(loop: Counted) -> None:
    """An index that is loaded twice becomes one value, so that a load and a store are seen to meet."""
    for _ in range(_INDIRECTIONS):
        _Speculation().walk(loop.body.block)
        simplify(loop)


def _carry_neighbours(loop: Counted) -> None:
    factor = loop.attributes.pop(marks.FACTOR, None)
    CarryNeighbours().run(cast(FuncOp, loop))
    loop.attributes |= {marks.FACTOR: factor} if factor else {}


def _is_free_with_neighbours(loop: Counted) -> bool:
    count = len(loop.results)
    _carry_neighbours(loop)
    if len(loop.results) == count:
        return False
    _expose(loop, widen=False)
    return not obstacle(loop)


def _gains(loop: Counted, *, for_lanes: bool) -> bool:
    return _expose(loop, widen=False) or (for_lanes and not scans_of(loop).others)


def _tried(loop: Counted, change: Callable[[Counted], bool]) -> bool:
    """What `change` says of a copy of the loop."""
    holder, inside, otherwise = (before := Emitter.before(loop)).choose(before.number(1, i1))
    draft = inside.insert(loop.clone())
    inside.finish()
    otherwise.finish()
    gains = change(draft)
    for op in (holder, holder.cond.owner):
        assert isinstance(op, Operation)
        Rewriter.erase_op(op)
    return gains


def _expose(loop: Counted, *, widen: bool) -> bool:
    """Says whether a load has left a recurrence. With `widen`, outer loops may carry a key too."""
    speculation, carried = _Speculation(), CarriedValues(loop)
    for op in body_of(loop.body.block):
        if isinstance(op, _If) and any(map(carried.sources, op.results)):
            speculation.flatten(op)
        speculation.visit(op)
    simplify(loop)
    has_left = False
    for at in scans_of(loop).others:
        has_left |= _carry_key(loop, at, widen=widen)
    for op in body_of(loop.body.block):
        if isinstance(op, arith.SelectOp) and (kind := extreme_of(op)):
            replace(op, [Emitter.before(op).combine(kind, op.lhs, op.rhs)])
    return has_left


class _Unsafe(Exception):
    """An op must stay under its condition."""


class _Speculation:
    """Copies ops to where they run unconditionally, on a walk through a loop's body."""

    def __init__(self, loaded: Mapping[tuple[SSAValue, tuple[Linear, ...]], SSAValue] | None = None) -> None:
        self._loaded = dict(loaded or {})

    def visit(self, op: Operation) -> None:
        """Passes `op`. A load of a word that is at hand goes."""
        if (load := access_of(op)) and not load.writes:
            first = self._loaded.setdefault((load.memory, load.indices), op.results[0])
            if first is not op.results[0]:
                replace(op, [first])
            return
        written = {access.memory for access in accesses_in(op) if access.writes}
        self._loaded = {word: value for word, value in self._loaded.items() if word[0] not in written}

    def walk(self, block: Block) -> None:
        for op in body_of(block):
            for inner in blocks_of(op):
                _Speculation(self._loaded).walk(inner)
            self.visit(op)

    def copy(self, op: Operation, copier: Copier, emitter: Emitter) -> None:
        """Of a load, or of an op that is speculatable. A load is skipped where it is out of bounds."""
        if (load := access_of(op)) is None:
            copier.copy(op, emitter)
            return
        memory, indices = word = load.memory, tuple(map(copier.form, load.indices))
        if word not in self._loaded:
            inside = in_bounds(memory, indices)
            (self._loaded[word],) = when(
                emitter.standing_for(op), inside, op.result_types, lambda b: [b.load(memory, indices)]
            )
        copier.bind(op.results, [self._loaded[word]])

    def flatten(self, branch: _If) -> None:
        """Gives the users of each result that can be computed before `branch` a select instead."""
        emitter, copier, accesses = Emitter.before(branch), Copier(), accesses_in(branch)
        stale = {
            b.op
            for at, b in enumerate(accesses)
            if any(a.writes and a.memory is b.memory for a in accesses[:at])
        }

        def flat(value: SSAValue) -> SSAValue:
            op = value.owner
            is_copied = value in copier.values or value in copier.forms
            if isinstance(op, Operation) and branch.is_ancestor(op) and not is_copied:
                if op in stale or not (isinstance(op, _If) or is_speculatable(op) or access_of(op)):
                    raise _Unsafe
                for operand in op.operands:
                    flat(operand)
                if isinstance(op, _If):
                    arms = [yielded(region.block)[op.results.index(value)] for region in op.regions]
                    arms = [flat(arm) for arm in arms if not isinstance(arm.owner, ub.PoisonOp)] or [
                        emitter.blank(value.type)
                    ]
                    copier.bind([value], [emitter.select(_taken(op, copier, emitter), arms[0], arms[-1])])
                else:
                    self.copy(op, copier, emitter)
            return copier.value(value, emitter)

        for result in branch.results:
            with suppress(_Unsafe, RecursionError):
                substitute(result, flat(result))


def _taken(branch: _If, copier: Copier, emitter: Emitter) -> SSAValue:
    if isinstance(branch, scf.IfOp):
        return copier.value(branch.cond, emitter)
    return truth(emitter, [each.mapped(copier.form) for each in constraints_of(branch)])


def in_bounds(memory: SSAValue, indices: Sequence[Linear]) -> list[Constraint]:
    sizes = zip(indices, dimensions_of(memory), strict=True)
    return [Constraint(form) for index, size in sizes for form in (index, -index + (size - 1))]


def truth(emitter: Emitter, constraints: Sequence[Constraint]) -> SSAValue:
    """Whether all hold, as a bit."""
    return when(emitter, constraints, [i1], lambda b: [b.number(1, i1)], lambda b: [b.number(0, i1)])[0]


def _carry_key(loop: Counted, at: int, *, widen: bool) -> bool:
    """Carries what the update of position `at` compares, if that follows from the values updated with it."""
    body = CarriedValues(loop)
    tests, updates = body.update(at)[0], [body.update(each) for each in range(len(body.states))]
    offers = {
        each: offer
        for each, (own, offer) in enumerate(updates)
        if set(own) == set(tests) and not body.sources(offer)
    }
    comparisons = [bit.owner for bit, _ in tests if isinstance(bit.owner, arith.CmpiOp | arith.CmpfOp)]
    for key in (side for comparison in comparisons for side in comparison.operands):
        group, ops = sorted(body.sources(key)), body.cone([key])
        if not (ops and group and set(group) <= set(offers)) or body.sees_counter(ops):
            continue
        if not _is_repeatable(ops, loop):
            continue
        states, scope, positions = [body.states[each] for each in group], loop, group
        while widen and (outer := _handed_round(scope, positions)) and _is_invariant(ops, loop, outer[0]):
            scope, positions = outer

        before, copier, speculation = Emitter.before(scope), Copier(), _Speculation()
        copier.bind(states, [inits_of(scope)[each] for each in positions])
        for op in ops:
            speculation.copy(op, copier, before)
        cell = before.allocate(key.type)
        cell.name_hint = f"{states[0].name_hint or 'selected'}_key"
        before.store(copier.value(key, before), cell, ())

        end, copier, speculation = Emitter.before(terminator(loop.body.block)), Copier(), _Speculation()
        has_loads = bool(accesses_in(*ops))
        for op in body_of(loop.body.block):
            if op not in ops:
                speculation.visit(op)
        copier.bind(states, [body.update(each)[1] for each in group])
        for op in ops:
            speculation.copy(op, copier, end)
        offer, held = copier.value(key, end), Emitter.at_start(loop.body.block, loop).load(cell, ())
        end.store(end.select(all_hold(body.update(at)[0], Copier(), end), offer, held), cell, ())
        key.replace_all_uses_with(held)
        promote(cell)
        _share_loads(loop)
        return has_loads
    return False


def _is_repeatable(ops: Sequence[Operation], loop: Operation) -> bool:
    """Whether the ops give the same from the same operands, wherever in `loop` they run."""
    written = {access.memory for access in accesses_in(loop) if access.writes}

    def is_repeatable(op: Operation) -> bool:
        if access := access_of(op):
            return access.memory not in written
        return is_speculatable(op) or isinstance(op, _If | affine.YieldOp | scf.YieldOp)

    return all(map(is_repeatable, walk(ops)))


def _is_invariant(ops: Sequence[Operation], loop: Counted, outer: Counted) -> bool:
    """Whether all that the ops of `loop` read from outside it stays the same throughout `outer`."""
    read = (value for op in walk(ops) for value in op.operands if not defined_in(value, loop))
    return not any(defined_in(value, outer) for value in read) and _is_repeatable(ops, outer)


def _handed_round(loop: Counted, positions: Sequence[int]) -> tuple[Counted, list[int]] | None:
    """The loop around `loop` and its positions, if it only hands those values from one run to the next."""
    outer = loop.parent_op()
    if not isinstance(outer, Counted):
        return None
    pairs = list[object](zip(outer.body.block.args[1:], yielded(outer.body.block), strict=True))
    own = [(inits_of(loop)[at], loop.results[at]) for at in positions]
    return (outer, [*map(pairs.index, own)]) if all(pair in pairs for pair in own) else None
