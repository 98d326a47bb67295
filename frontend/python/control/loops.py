"""Loops. A body is translated on trial, until what it hands on is what it was given (see `carried`)."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from xdsl.ir import Block, Operation, Region

from ....ir import marks
from ....ir.dialects import scf
from ....ir.spans import Span
from ...names import give_name
from ..builder import Builder
from ..scalars.conversions import to_index
from ..scalars.mixed import truth
from ..scalars.operators import binary, compare
from ..types import INT
from ..values import Iteration, Number, Value, Variables
from .branches import STOPPED, choose
from .carried import Carried, Trial
from .layouts import negation


@dataclass(frozen=True)
class Loop:
    """A loop about to be built. Its methods give the variables after it."""

    b: Builder
    variables: Variables  # before it
    names: Collection[str]  # that it assigns
    trips: Span | None = None  # how many iterations it may have
    requests: Mapping[str, int] = field(default_factory=dict)  # the attributes that it gets

    def _settle(self, attempt: Callable[[Trial], list[Block]]) -> tuple[Trial, list[Block]]:
        b = self.b
        carried, calls = b.lessons.loops.setdefault(b.site, Carried()), len(b.findings.called)
        while True:
            trial = Trial(b, carried, self.names, self.variables, self.trips)
            blocks = attempt(trial)
            if trial.has_held:
                return trial, blocks
            del b.findings.called[calls:]
            for block in blocks:
                block.drop_all_references()

    def _iterate(self, trial: Trial, given: Variables, body: Callable[[Variables], Variables]) -> None:
        if (values := trial.hand_on(body(self.variables | given))) is not None:
            self.b.insert(scf.YieldOp(*values))

    def _after(self, trial: Trial, op: Operation) -> Variables:
        for name, number in self.requests.items():
            marks.mark(op, name, number)
        return self.variables | trial.leave(self.b.insert(op).results)

    def counted(self, walk: Iteration, name: str, body: Callable[[Variables, Value], Variables]) -> Variables:
        """`body` is given each item. The counter takes the `name`."""
        b = self.b
        start, stop, step = (to_index(b, each) for each in (walk.start, walk.stop, walk.step))
        least, most = (max(-(-span // walk.step), 0) for span in b.facts.bounds(stop.form - start.form))
        loop = replace(self, trips=Span(least, most), requests=walk.requests)

        def within(variables: Variables, counter: Number) -> Variables:
            b.facts = b.facts.assuming(counter.form - start.form, stop.form - counter.form - 1)
            if b.bounds(counter).width < marks.WIDE:
                b.findings.wide_ints.discard(counter.value)
            return body(variables, walk.item(counter))

        if STOPPED in self.names:
            return loop._until_stopped(start, stop, step, f"next {name}", within)

        def attempt(trial: Trial) -> list[Block]:
            block = Block(arg_types=[INT.ir, *trial.types])
            give_name(block.args[0], name)
            with b.inside(block):
                counter, given = b.number(INT, block.args[0]), trial.receive(block.args[1:])
                self._iterate(trial, given, lambda variables: within(variables, counter))
            return [block]

        trial, (block,) = loop._settle(attempt)
        if walk.is_parallel and not trial.types:
            block.erase_op(list(block.ops)[-1])
            block.add_op(b.located(scf.ReduceOp()))
            op = scf.ParallelOp([start.value], [stop.value], [step.value], Region(block))
        else:
            op = scf.ForOp(start.value, stop.value, step.value, trial.enter(), Region(block))
        if walk.factor:
            marks.mark(op, marks.FACTOR, walk.factor)
        return loop._after(trial, op)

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
            counter = to_index(b, variables[name])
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
            return choose(b, running, lambda: truth(b, test(variables)), lambda: running)

        def attempt(trial: Trial) -> list[Block]:
            before, after = (Block(arg_types=trial.types) for _ in range(2))
            with b.inside(before):
                condition = goes_on(self.variables | trial.receive(before.args))
                b.insert(scf.ConditionOp(condition.value, *before.args))
            with b.inside(after):
                b.assume(condition)
                self._iterate(trial, trial.receive(after.args), body)
            return [before, after]

        trial, blocks = self._settle(attempt)
        return self._after(trial, scf.WhileOp(trial.enter(), trial.types, *map(Region, blocks)))
