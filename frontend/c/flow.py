"""Branches, loops and jumps. They become `scf` ops, and `cf` blocks where a jump needs that.

A scope is the block of an `scf` op. At its first jump, the rest of it becomes an `scf.execute_region`, which
`structure-cf` later takes apart. A jump out of a loop ends the loop, with a code for where to go on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, VectorType, i16
from xdsl.ir import Block, Operation, Region, SSAValue

from ...ir.dialects import cf, scf
from ...ir.limits import MAX_NESTING
from .builder import Builder, Known, Term, known
from .objects import Variable


@dataclass(eq=False)
class Label:
    scope: Scope
    block: Block = field(default_factory=Block)
    is_reached: bool = False
    unset: set[Variable] = field(default_factory=set)  # on some way here


@dataclass(eq=False)
class Exits:
    """The labels outside a loop that its body jumps to."""

    code: SSAValue  # a variable: 0, or the number of the one that was taken
    labels: dict[Label, int] = field(default_factory=dict)


class Scope:
    def __init__(self, block: Block, exits: Exits | None, depth: int) -> None:
        self.block, self.exits, self.depth = block, exits, depth
        self.region: Region | None = None
        self.end = Label(self)


class Flow:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self.scope = Scope(b.entry, None, 0)
        self.is_live = True  # whether control can come to this point
        self.unset: set[Variable] = set()  # the scalars that may not have been given a value

    def label(self) -> Label:
        return Label(self.scope)

    def exits(self) -> Exits:
        return Exits(self.b.emit.allocate(i16))

    @contextmanager
    def inside(
        self, block: Block, exits: Exits | None = None, labels: Iterable[Label] = ()
    ) -> Iterator[Scope]:
        """A new scope, with `labels` in it. It ends in `block` again, which then needs its terminator."""
        if self.scope.depth >= MAX_NESTING:
            raise self.b.error(f"loops and conditions are nested more than {MAX_NESTING} deep")
        outer, self.scope = self.scope, Scope(block, exits, self.scope.depth + 1)
        for label in labels:
            label.scope = self.scope
        with self.b.inside(block):
            yield self.scope
            self.close()
        self.scope = outer

    def close(self) -> None:
        scope = self.scope
        self.place(scope.end)
        if scope.region is not None:
            if not self.is_live:
                raise self.b.error("no path through this code ever returns")
            self.b.emit.insert(scf.YieldOp())
        self.b.block, self.is_live = scope.block, True

    def _region(self) -> Region:
        if self.scope.region is None:
            self.scope.region = Region(Block())
            self.b.emit.insert(scf.ExecuteRegionOp([], self.scope.region))
            self.b.block = self.scope.region.block
        return self.scope.region

    def _leave(self, build: Callable[[], Operation], *labels: Label) -> None:
        """Ends this block. What follows is dead, up to the next label."""
        if not self.is_live:
            return
        self._region()
        self.b.emit.insert(build())
        for label in labels:
            label.is_reached = True
            label.unset |= self.unset
        self.set_aside()

    def set_aside(self) -> Block | None:
        """Goes on in a dead block. Gives the one that was left, unless that was dead too."""
        region = self._region()
        left, self.b.block, self.is_live = self.b.block if self.is_live else None, Block(), False
        region.add_block(self.b.block)
        return left

    def place(self, label: Label, *, may_be_reached: bool = False) -> None:
        """`may_be_reached` by a jump that comes later."""
        if not (label.is_reached or may_be_reached):
            return
        self.jump(label)
        self._region().add_block(label.block)
        self.b.block, self.is_live, self.unset = label.block, True, set(label.unset)

    def jump(self, label: Label) -> None:
        if label.scope is self.scope:
            return self._leave(lambda: cf.BranchOp(label.block), label)
        if (exits := self.scope.exits) is None:
            raise self.b.error("tepal cannot jump out of this expression; use a statement")
        if self.is_live:
            code = exits.labels.setdefault(label, len(exits.labels) + 1)
            self.b.emit.store(self.b.value(known(code, i16)), exits.code, ())
            self.jump(self.scope.end)

    def fork(self, condition: Term, then: Label, otherwise: Label) -> None:
        """Both are in this scope."""
        if isinstance(condition, Known):
            return self.jump(then if condition.number else otherwise)
        operands, successors = [condition, [], []], [then.block, otherwise.block]
        self._leave(lambda: cf.ConditionalBranchOp(operands=operands, successors=successors), then, otherwise)

    def jump_if(self, condition: Term, label: Label) -> None:
        taken, rest = self.label(), self.label()
        self.fork(condition, taken, rest)
        self.place(taken)
        self.jump(label)
        self.place(rest)

    def switch(self, selector: Term, cases: Mapping[int, Label], default: Label) -> None:
        """The cases are signed."""
        if isinstance(selector, Known) or not cases:
            return self.jump(
                cases.get(int(selector.number), default) if isinstance(selector, Known) else default
            )
        values = DenseIntOrFPElementsAttr.from_list(VectorType(selector.type, [len(cases)]), list(cases))  # pyright: ignore
        blocks = [label.block for label in cases.values()]
        self._leave(
            lambda: cf.SwitchOp(selector, default.block, [], values, blocks, [[]] * len(blocks)),
            default,
            *cases.values(),
        )

    def resume(self, exits: Exits) -> None:
        """After a loop, goes where its body jumped to."""
        taken = self.b.emit.load(exits.code, ())
        for label, code in exits.labels.items():
            self.jump_if(self.b.compare("eq", taken, code), label)

    def branch(
        self, condition: Term, arms: Iterable[tuple[Callable[[], object], Iterable[Label]]]
    ) -> Operation:
        """An `scf.if`. Each arm has what builds it, and its labels; no jump enters or leaves it."""
        op, *emitters = self.b.emit.choose(self.b.value(condition))
        before, after = self.unset, set[Variable]()
        for emitter, (build, labels) in zip(emitters, arms, strict=True):
            self.unset = set(before)
            with self.inside(emitter.point.block, labels=labels):
                build()
            emitter.finish()
            after |= self.unset
        self.unset = after
        return op
