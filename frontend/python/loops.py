"""Loops, and the variables that one iteration hands to the next.

Such a variable's type shows only at the end of the body: `total = 0` becomes an `f32` by `total += a[i]`.
So the body is translated on trial, until what it hands on is what it was given.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...ir import scf
from . import ranges
from .branches import BLANK, RESULT, STOPPED, branch, common_type
from .builder import Builder, give_name
from .conversions import convert, truth
from .operators import binary, compare, negation
from .types import INT, Kind, Type
from .values import Iteration, Number, Unusable, Value, Variables

_FACTOR = "unparallelize.factor"
_SET_INSIDE = Unusable("is set in a loop, and may have no value here; give it one before the loop")


@dataclass(frozen=True)
class _Slot:
    type: Type
    is_natural: bool  # an integer that is never negative

    @staticmethod
    def of(b: Builder, type: Type, value: Value) -> _Slot:
        if type.kind is not Kind.INTEGER:
            return _Slot(type, is_natural=False)
        return _Slot(type, (b.bounds(value)[0] if isinstance(value, Number) else int(value)) >= 0)


@dataclass(frozen=True)
class Carried:
    """The variables that a loop assigns."""

    slots: dict[str, _Slot]
    lost: dict[str, Unusable]  # those that cannot be handed on

    @staticmethod
    def entering(b: Builder, names: Collection[str], variables: Variables) -> Carried:
        carried = Carried({}, {})
        for name in names:
            value = variables.get(name, _SET_INSIDE)
            if isinstance(type := common_type([value, value]), Unusable):
                carried.lost[name] = type
            else:
                carried.slots[name] = _Slot.of(b, type, value)
        return carried

    def widened(self, b: Builder, before: Variables, start: Variables, end: Variables) -> Carried:
        """So that it also holds what an iteration leaves."""
        wider = Carried({}, dict(self.lost))
        results = [name for name in end if name.startswith(RESULT) and name not in self.lost]
        for name in dict.fromkeys([*self.slots, *results]):
            first, later = (common_type([each.get(name, BLANK), end[name]]) for each in (before, start))
            if isinstance(type := first if isinstance(first, Unusable) else later, Unusable):
                wider.lost[name] = type
            else:
                was_natural = name not in self.slots or self.slots[name].is_natural
                wider.slots[name] = _Slot(type, was_natural and _Slot.of(b, type, end[name]).is_natural)
        return wider

    @property
    def types(self) -> list[Attribute]:
        return [slot.type.ir for slot in self.slots.values()]

    def send(self, b: Builder, variables: Variables) -> list[SSAValue]:
        return [convert(b, variables.get(name, BLANK), slot.type).value for name, slot in self.slots.items()]

    def receive(self, b: Builder, values: Sequence[SSAValue]) -> Variables:
        variables: Variables = dict(self.lost)
        for (name, slot), value in zip(self.slots.items(), values, strict=True):
            give_name(value, name)
            form = ranges.between(0, slot.type.ends[1]) if slot.is_natural else None
            variables[name] = b.number(slot.type, value, form)
        return variables


@dataclass(frozen=True)
class Loop:
    """A loop about to be built. Its methods give the variables after it."""

    b: Builder
    variables: Variables  # before it
    names: Collection[str]  # that it assigns
    learnt: dict[Hashable, Carried]  # by earlier trials of the loops around it, which saves trials here

    def _settle(
        self, attempt: Callable[[Carried], tuple[Carried, list[Block]]]
    ) -> tuple[Carried, list[Block]]:
        carried = Carried.entering(self.b, self.names, self.variables)
        key = tuple(carried.slots.items())
        carried = self.learnt.get(key, carried)
        while True:
            wider, blocks = attempt(carried)
            if wider == carried:
                self.learnt[key] = carried
                return carried, blocks
            carried = wider
            for block in blocks:
                block.drop_all_references()

    def _iterate(self, carried: Carried, given: Variables, body: Callable[[Variables], Variables]) -> Carried:
        start = self.variables | given
        end = body(dict(start))
        if (wider := carried.widened(self.b, self.variables, start, end)) == carried:
            self.b.insert(scf.YieldOp(*carried.send(self.b, end)))
        return wider

    def _after(self, carried: Carried, op: Operation) -> Variables:
        return self.variables | carried.receive(self.b, self.b.insert(op).results)

    def counted(self, walk: Iteration, name: str, body: Callable[[Variables, Value], Variables]) -> Variables:
        """`body` is given each item. The counter takes the `name`."""
        b = self.b
        start, stop, step = (convert(b, each, INT) for each in (walk.start, walk.stop, walk.step))

        def within(variables: Variables, counter: Number) -> Variables:
            b.facts = b.facts.assuming(
                counter.form.ge_set(start.form).intersect(counter.form.lt_set(stop.form))
            )
            return body(variables, walk.item(counter))

        if STOPPED in self.names:
            return self._until_stopped(start, stop, step, f"next {name}", within)

        def attempt(carried: Carried) -> tuple[Carried, list[Block]]:
            block = Block(arg_types=[INT.ir, *carried.types])
            give_name(block.args[0], name)
            with b.inside(block):
                counter, given = b.number(INT, block.args[0]), carried.receive(b, block.args[1:])
                return self._iterate(carried, given, lambda variables: within(variables, counter)), [block]

        carried, (block,) = self._settle(attempt)
        if walk.is_parallel and not carried.slots:
            block.erase_op(list(block.ops)[-1])
            block.add_op(b.located(scf.ReduceOp()))
            op = scf.ParallelOp([start.value], [stop.value], [step.value], Region(block))
        else:
            op = scf.ForOp(
                start.value, stop.value, step.value, carried.send(b, self.variables), Region(block)
            )
        if walk.factor:
            op.attributes[_FACTOR] = IntegerAttr(walk.factor, i64)
        return self._after(carried, op)

    def _until_stopped(
        self,
        start: Number,
        stop: Number,
        step: Number,
        name: str,
        body: Callable[[Variables, Number], Variables],
    ) -> Variables:
        b = self.b
        while name in self.variables:
            name += " inner"

        def advance(variables: Variables) -> Variables:
            counter = variables[name]
            return body(variables | {name: binary(b, ast.Add, counter, step)}, counter)

        loop = replace(self, variables=self.variables | {name: start}, names=[*self.names, name])
        after = loop.conditional(lambda variables: compare(b, ast.Lt, variables[name], stop), advance)
        del after[name]
        return after

    def conditional(
        self, test: Callable[[Variables], Value], body: Callable[[Variables], Variables]
    ) -> Variables:
        b = self.b

        def goes_on(variables: Variables) -> Number:
            if STOPPED not in self.names:
                return truth(b, test(variables))
            running = truth(b, negation(b, variables[STOPPED]))
            sides = (lambda: {"": truth(b, test(variables))}, lambda: {"": running})
            return branch(b, running, sides, may_flatten=True)[""]

        def attempt(carried: Carried) -> tuple[Carried, list[Block]]:
            before, after = (Block(arg_types=carried.types) for _ in range(2))
            with b.inside(before):
                given = carried.receive(b, before.args)
                condition = goes_on(self.variables | given)
                b.insert(scf.ConditionOp(condition.value, *before.args))
            for name, value in zip(carried.slots, after.args, strict=True):
                give_name(value, name)
                given[name] = replace(given[name], value=value)
            with b.inside(after):
                b.assume(condition)
                return self._iterate(carried, given, body), [before, after]

        carried, blocks = self._settle(attempt)
        inits = carried.send(b, self.variables)
        return self._after(carried, scf.WhileOp(inits, carried.types, *map(Region, blocks)))
