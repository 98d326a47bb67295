"""Appends ops that are located in the Python source, and keeps track of what is known where they go."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...ir import marks
from ...ir.constants import constant_from_bits
from ...ir.dialects import arith, cf, memref, scf
from ...ir.errors import Place, TepalError
from ...ir.limits import MAX_NESTING
from ...ir.semantics import to_bits
from ...ir.spans import Span
from ...ir.types import FLOAT_FORMATS, is_float
from ...passes.rewriting.emit import Emitter
from ..arrays.program import Program
from ..names import location_of
from .kept import State
from .scalars import ranges
from .scalars.ranges import Facts, Form, Unknown
from .source import Source
from .types import Kind, Type
from .values import Array, Channel, Number, Table, Value

OpT = TypeVar("OpT", bound=Operation)

_MAY_FAULT = arith.DivUIOp | arith.FloorDivSIOp | arith.RemSIOp | arith.RemUIOp
_NO_FORM = ranges.Form(0)


_constant = lru_cache(maxsize=1024)(constant_from_bits)


def is_harmless(op: Operation) -> bool:
    """Whether `op` only computes, and cannot stop the software run."""
    if isinstance(op, _MAY_FAULT):
        return isinstance(op.operands[1].owner, arith.ConstantOp)
    return op.name.startswith(("arith.", "math.", "builtin.")) or op.name in (
        "affine.apply",
        "memref.dim",
        "memref.get_global",
    )


Site = tuple[Hashable, ...]  # a node of the source, and the calls and unrolled iterations that led to it


@dataclass(frozen=True)
class Link:
    """A copy that stands for another name of the same array."""

    source: SSAValue | Table
    target: SSAValue
    name: str


@dataclass
class Findings:
    """What a translation learns, beside the ops."""

    globals: list[memref.GlobalOp] = field(default_factory=list)
    symbols: set[str] = field(default_factory=set)  # of those, and of the function
    tables: dict[int, tuple[object, Array | None]] = field(default_factory=dict)  # by the object's identity
    table_memories: dict[int, list[memref.GlobalOp]] = field(default_factory=dict)  # of each, likewise
    states: dict[State, Array] = field(default_factory=dict)
    streams: list[Channel] = field(default_factory=list)
    zipped: dict[Channel, Site] = field(default_factory=dict)  # those of which a loop may have lost an item
    drained: set[Channel] = field(default_factory=set)  # those that a loop is sure to read to their end
    names: dict[int, tuple[object, str]] = field(default_factory=dict)  # of outer objects, likewise
    makers: dict[int, tuple[object, Site]] = field(default_factory=dict)  # of NumPy arrays, likewise
    reached: dict[int, np.ndarray] = field(default_factory=dict)  # by what Python worked out, likewise
    called: list[Source] = field(default_factory=list)  # the source of each call that was translated
    library: dict[Operation, Callable[..., Value]] = field(
        default_factory=dict
    )  # what CPython calls for an op
    advice: dict[Operation, str] = field(default_factory=dict)
    untyped_locals: set[SSAValue] = field(default_factory=set)  # the arrays that were made with no `dtype`
    wide_ints: set[SSAValue] = field(default_factory=set)  # parameters and loop variables with no small bound
    odd_locals: set[Type] = field(default_factory=set)  # the elements of local arrays, if NumPy lacks them
    leaves_unset: bool = False  # whether there is a local array that is not filled
    program: Program = field(default_factory=Program)  # the operations on whole arrays
    links: dict[Operation, Link] = field(default_factory=dict)  # by the nest that makes the copy
    unordered: set[SSAValue] = field(default_factory=set)  # memories that NumPy may not keep row-major
    reordered: set[Type] = field(default_factory=set)  # of float sums and products that NumPy gives no order

    @property
    def outer_objects(self) -> list[object]:
        named = (each for known in (self.names, self.tables) for each, _ in known.values())
        return [*named, *self.reached.values(), *(state.words for state in self.states)]


@dataclass
class Lessons:
    """What trials have shown. It only grows, so that loops in loops take no more than a few trials each."""

    loops: dict[Site, Any] = field(default_factory=dict)  # what each carries
    written: set[Site] = field(default_factory=set)  # calls on constants that make arrays which are changed
    unsteady: set[tuple[Site, str]] = field(default_factory=set)  # arrays whose shape or type a loop changes
    in_turn: set[Site] = field(default_factory=set)  # loops over a zip() of streams that are read afterwards


class LessonError(Exception):
    """The translation must start again, with what the lessons now say."""


class Builder:
    def __init__(self, block: Block, place: Place, lessons: Lessons) -> None:
        self.block, self.place, self.facts = block, place, Facts()
        self.findings, self.lessons = Findings(), lessons
        self.site: Site = ()
        self.depth = 0
        self.carried: set[Unknown] = set()  # the values that iterations hand on
        self.deepest = place  # the last place that was entered
        self.reassociates = False  # whether float sums and products that are made now may be regrouped
        self.is_pipelined = False  # whether a loop around asks for those inside it to be unrolled
        self.has_doubles = False  # whether the kernel's annotations name a 64-bit float
        self.resumes = False  # whether state starts from its present contents, and not from its initial ones
        self.table_name = "table"  # for one that has none in the source
        self._entry = block

    @property
    def function(self) -> FuncOp:
        function = self._entry.parent_op()
        assert isinstance(function, FuncOp)
        return function

    @contextmanager
    def setting(self, **flags: bool) -> Iterator[None]:
        outer = {name: getattr(self, name) for name in flags}
        vars(self).update(flags)
        try:
            yield
        finally:
            vars(self).update(outer)

    def error(self, message: str) -> TepalError:
        return TepalError(message, self.place)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        outer, self.place, self.deepest = self.place, place, place
        try:
            yield
        finally:
            self.place = outer

    @contextmanager
    def through(self, step: Hashable) -> Iterator[None]:
        outer, self.site = self.site, (*self.site, step)
        try:
            yield
        finally:
            self.site = outer

    @contextmanager
    def inside(self, block: Block, facts: Facts | None = None) -> Iterator[None]:
        if self.depth >= MAX_NESTING:
            raise self.error(f"loops and conditions are nested more than {MAX_NESTING} deep")
        outer = self.block, self.facts, self.depth
        self.block, self.facts, self.depth = block, facts or self.facts, self.depth + 1
        try:
            yield
        finally:
            self.block, self.facts, self.depth = outer

    def located(self, op: OpT) -> OpT:
        op.location = location_of(self.place)
        return op

    def insert(self, op: OpT) -> OpT:
        self.block.add_op(self.located(op))
        return op

    @property
    def emitter(self) -> Emitter:
        """Appends to the present block, at the present place."""
        return Emitter(InsertPoint.at_end(self.block), self.located(scf.YieldOp()))

    def literal(self, number: float, type: Attribute) -> SSAValue:
        bits = to_bits(FLOAT_FORMATS[type].round(number) if is_float(type) else number, type)
        properties = {"value": _constant(bits, type)}
        return self.insert(arith.ConstantOp.create(result_types=[type], properties=properties)).result

    def _operand(self, operand: SSAValue | float, like: SSAValue) -> SSAValue:
        return operand if isinstance(operand, SSAValue) else self.literal(operand, like.type)

    def op(
        self, kind: type[Operation], first: SSAValue, *rest: SSAValue | float, to: Attribute | None = None
    ) -> SSAValue:
        """An op with one result. That, and any Python number, has the type of `first` by default."""
        operands = [first, *(self._operand(each, first) for each in rest)]
        return self.insert(kind.create(operands=operands, result_types=[to or first.type])).results[0]

    def test(self, predicate: str, left: SSAValue, right: SSAValue | float) -> SSAValue:
        kind = arith.CmpfOp if is_float(left.type) else arith.CmpiOp
        return self.insert(kind(left, self._operand(right, left), predicate)).result

    def select(self, condition: SSAValue, chosen: SSAValue, otherwise: SSAValue) -> SSAValue:
        return self.insert(arith.SelectOp(condition, chosen, otherwise)).result

    def require(self, condition: SSAValue, message: str) -> None:
        """Stops the software run where Python would raise an exception. Hardware does not check."""
        self.insert(cf.AssertOp(condition, message))

    def number(
        self, type: Type, value: SSAValue, form: Form | None = None, twin: SSAValue | None = None
    ) -> Number:
        number = Number(type, value, _NO_FORM, twin)
        if type.kind is Kind.FLOAT:
            return number
        number = replace(
            number, form=ranges.between(*number.ends) if form is None else self.facts.shortened(form)
        )
        if type.is_int and isinstance(value, BlockArgument) and self.bounds(number).width >= marks.WIDE:
            self.findings.wide_ints.add(value)
        return number

    def computed_by(self, python: Callable[..., Value], result: Value) -> Value:
        """Notes the function that CPython calls for a float, whose last bits are its library's to choose."""
        if (
            isinstance(result, Number)
            and result.type.kind is Kind.FLOAT
            and isinstance(op := result.value.owner, Operation)
        ):
            self.findings.library.setdefault(op, lambda *values: float(python(*map(result.type, values))))
        return result

    def bounds(self, scalar: Value) -> Span:
        """Of an integer or a truth value."""
        if not isinstance(scalar, Number):
            return Span.of(int(scalar))
        (least, greatest), (low, high) = scalar.ends, self.facts.bounds(scalar.form)
        return Span(min(max(low, least), greatest), max(min(high, greatest), least))

    def assume(self, condition: Number, holds: bool = True) -> None:
        self.facts = self.facts.assuming(ranges.is_truth(condition.form, holds))
