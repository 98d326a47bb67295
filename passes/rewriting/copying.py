"""Copying ops while induction variables are replaced by linear forms.

Indices, conditions and switches are simplified on the way, so code that can no longer run is not copied.
Each copy is in `affine` form where MLIR allows it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...ir import marks
from ...ir.dialects import affine, arith, scf, ub
from ...ir.types import INDEX
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import (
    Constraint,
    Counted,
    access_of,
    blocks_of,
    body_of,
    constraints_of,
    counters_of,
    inits_of,
    yielded,
)
from ..analysis.tracing import NotAffine, bounds_of, forms, is_counter, is_tangled, linear
from ..index_switches import simplified_switch
from .emit import Emitter, Fill, is_affine


def poison(emitter: Emitter, types: Iterable[Attribute]) -> list[SSAValue]:
    """Values that nothing will depend on. They cost no multiplexer."""
    return [emitter.insert(ub.PoisonOp.build(result_types=[type])).results[0] for type in types]


def when(
    emitter: Emitter,
    constraints: Iterable[Constraint],
    types: Sequence[Attribute],
    then: Fill,
    otherwise: Fill | None = None,
) -> Sequence[SSAValue]:
    """An `if`, unless ranges decide it. With no `otherwise`, its results are poison where it is not taken."""
    verdicts = {constraint: constraint.decide() for constraint in map(Constraint.reduced, constraints)}
    fallback = otherwise or (lambda inner: poison(inner, types))
    if False in verdicts.values():
        return fallback(emitter)
    if not (open_ones := [constraint for constraint, verdict in verdicts.items() if verdict is None]):
        return then(emitter)
    return emitter.fill(emitter.branch(open_ones, types, has_else=otherwise is not None), (then, fallback))


def only_when(
    emitter: Emitter, constraints: Iterable[Constraint], work: Fill, carried: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    """An iteration that may be idle, and then hands on the values that it was given."""
    return when(
        emitter, constraints, [v.type for v in carried], work, (lambda _: carried) if carried else None
    )


def tightest(options: Iterable[Linear], sign: int) -> tuple[Linear, ...]:
    """Without the forms that can never alone be the least (`sign` 1) or the greatest (-1)."""
    kept = list(dict.fromkeys(options))
    for form in list(kept):
        if any(other is not form and ((form - other) * sign).span().low >= 0 for other in kept):
            kept.remove(form)
    return tuple(kept)


def adopt(new: Operation, old: Operation) -> None:
    """Gives a rebuilt loop the settings of the old one, and the names of its values."""
    new.attributes |= marks.settings_of(old)
    _name_after(new.results, old.results)
    _name_after(new.regions[0].block.args, old.regions[0].block.args)


def _name_after(values: Iterable[SSAValue], models: Iterable[SSAValue]) -> None:
    for value, model in zip(values, models, strict=False):
        value.name_hint = model.name_hint


class Copier:
    """With `unit_steps`, loops are copied so that they count by one where they can."""

    def __init__(self, *, unit_steps: bool = False) -> None:
        self.values: dict[SSAValue, SSAValue] = {}
        self.forms: dict[SSAValue, Linear] = {}
        self._unit_steps = unit_steps

    def form(self, form: Linear) -> Linear:
        return form.substitute(lambda value: self.forms.get(value) or linear(self.values.get(value, value)))

    def bounds(self, counter: SSAValue) -> Bounds:
        bounds = bounds_of(counter).mapped(self.form)
        return Bounds(tightest(bounds.lowers, -1), tightest(bounds.uppers, 1), bounds.step)

    def value(self, value: SSAValue, emitter: Emitter) -> SSAValue:
        return emitter.value(self.forms[value]) if value in self.forms else self.values.get(value, value)

    def all(self, values: Iterable[SSAValue], emitter: Emitter) -> list[SSAValue]:
        return [self.value(value, emitter) for value in values]

    def bind(self, old: Iterable[SSAValue], new: Iterable[SSAValue]) -> None:
        self.values |= zip(old, new, strict=True)

    def filling(self, block: Block, copy: Callable[[Operation, Emitter], None] | None = None) -> Fill:
        def fill(emitter: Emitter) -> list[SSAValue]:
            for op in body_of(block):
                (copy or self.copy)(op, emitter)
            return self.all(yielded(block), emitter)

        return fill

    def copy(self, op: Operation, emitter: Emitter) -> None:
        emitter = emitter.standing_for(op)
        try:
            results = self._rebuild(op, emitter)
        except NotAffine:
            results = self._clone(op, emitter)
        if results is not None:
            self.bind(op.results, results)

    def _rebuild(self, op: Operation, emitter: Emitter) -> Sequence[SSAValue] | None:
        if isinstance(op, affine.ApplyOp) and not is_tangled(op):
            self.forms[op.result] = self.form(forms(op.map.data, op.operands, op)[0])
            return None
        if isinstance(op, affine.MinOp | affine.MaxOp):
            options = map(self.form, forms(op.map.data, op.operands, op))
            return [emitter.extreme(type(op), tightest(options, 1 if isinstance(op, affine.MinOp) else -1))]
        if access := access_of(op):
            memory, indices = self.value(access.memory, emitter), [*map(self.form, access.indices)]
            results = emitter.access(memory, indices, access.stored and self.value(access.stored, emitter))
            _name_after(results, op.results)
            return results
        if isinstance(op, Counted) and is_counter(counter := counters_of(op)[0]) and counter.type == INDEX:
            return self._loop(op, emitter)
        if isinstance(op, affine.ParallelOp):
            new = emitter.parallel([*map(self.bounds, counters_of(op))], op.kinds, op.result_types)
            self.bind(counters_of(op), counters_of(new))
            return self._fill(new, op, emitter)
        if isinstance(op, scf.IndexSwitchOp):
            return simplified_switch(op, self.form(linear(op.arg)), emitter, self.filling)
        if isinstance(op, affine.IfOp):
            return self._branch(op, [c.mapped(self.form) for c in constraints_of(op)], emitter)
        if isinstance(op, scf.IfOp) and (constraints := self._as_constraints(op.cond)):
            return self._branch(op, constraints, emitter)
        return self._clone(op, emitter)

    def _clone(self, op: Operation, emitter: Emitter) -> Sequence[SSAValue]:
        if not isinstance(op, scf.IfOp | scf.WhileOp):
            used = dict.fromkeys(operand for inner in op.walk() for operand in inner.operands)
            return emitter.insert(op.clone({value: self.value(value, emitter) for value in used})).results
        new = emitter.insert(op.clone_without_regions({v: self.value(v, emitter) for v in op.operands}))
        for old_region, region in zip(op.regions, new.regions, strict=True):
            for old in old_region.blocks:
                region.add_block(block := Block(arg_types=old.arg_types))
                self.bind(old.args, block.args)
                _name_after(block.args, old.args)
                for inner in old.ops:
                    self.copy(inner, emitter.inside(block))
        return new.results

    def _loop(self, op: Counted, emitter: Emitter) -> Sequence[SSAValue]:
        counter, *carried = op.body.block.args
        bounds, origin, step = self.bounds(counter), Linear(), 1
        if self._unit_steps and bounds.step.constant != 1 and bounds.is_regular:
            origin = bounds.lowers[0] if bounds.residue is None else Linear(bounds.residue)
            step = bounds.step.offset
            scaled = bounds.mapped(lambda form: (form - origin).ceildiv(step))
            bounds = Bounds(scaled.lowers, scaled.uppers, Linear(1))
        new = emitter.loop(bounds, self.all(inits_of(op), emitter))
        self.forms[counter] = origin + Linear.of(new.body.block.args[0]) * step
        self.bind(carried, new.body.block.args[1:])
        return self._fill(new, op, emitter)

    def _fill(self, new: Operation, old: Operation, emitter: Emitter) -> Sequence[SSAValue]:
        adopt(new, old)
        return emitter.fill(new, map(self.filling, blocks_of(old)))

    def _branch(self, op: Operation, tests: Sequence[Constraint], emitter: Emitter) -> Sequence[SSAValue]:
        then, *otherwise = map(self.filling, blocks_of(op))
        return when(emitter, tests, op.result_types, then, *otherwise)

    def _as_constraints(self, condition: SSAValue) -> list[Constraint] | None:
        """A conjunction of comparisons between affine values."""
        constraints, pending = [], [condition]
        while pending and len(constraints) < _MAX_CONSTRAINTS:
            test = pending.pop().owner
            if isinstance(test, arith.AndIOp):
                pending += test.operands
                continue
            if not isinstance(test, arith.CmpiOp):
                return None
            sides = [linear(side) for side in test.operands]
            if any(value.type != INDEX for side in sides for value in side.values()):
                return None
            left, right = map(self.form, sides)
            natural = min(left.span().low, right.span().low) >= 0
            relation = _RELATIONS.get(test.mnemonic.replace("u", "s") if natural else test.mnemonic)
            if relation is None or not is_affine([left, right]):
                return None
            constraints.append(relation(left - right))
        return None if pending else constraints


_MAX_CONSTRAINTS = 32  # of one condition that is raised

# Of the difference between the two sides.
_RELATIONS: dict[str, Callable[[Linear], Constraint]] = {
    "eq": lambda difference: Constraint(difference, equality=True),
    "sge": lambda difference: Constraint(difference),
    "sgt": lambda difference: Constraint(difference - 1),
    "sle": lambda difference: Constraint(-difference),
    "slt": lambda difference: Constraint(-difference - 1),
}
