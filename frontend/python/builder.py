"""Appends ops that are located in the Python source, and keeps track of what is known where they go."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...ir import arith, cf, memref
from ...ir.constants import constant_from_bits
from ...ir.errors import Place, TepalError
from ...ir.limits import MAX_NESTING
from ...ir.semantics import to_bits
from ...ir.types import FLOAT_FORMATS, is_float
from . import ranges
from .ranges import Facts, Form
from .types import Kind, Type
from .values import Number

OpT = TypeVar("OpT", bound=Operation)

_MAY_FAULT = arith.DivUIOp | arith.FloorDivSIOp | arith.RemSIOp | arith.RemUIOp
_NO_FORM = ranges.exactly(0)


def is_harmless(op: Operation) -> bool:
    """Whether `op` only computes, and cannot stop the software run."""
    if isinstance(op, _MAY_FAULT):
        return isinstance(op.operands[1].owner, arith.ConstantOp)
    return op.name.startswith(("arith.", "math.", "builtin.")) or op.name in (
        "memref.dim",
        "memref.get_global",
    )


def give_name(value: SSAValue, name: str) -> None:
    """The first name stays. MLIR's names are ASCII."""
    if value.name_hint is None and not isinstance(value.owner, arith.ConstantOp):
        # The setter of `name_hint` would make both x_0 and x_1 into x.
        value._name = re.sub(r"\W", lambda c: f"u{ord(c[0]):x}", name.replace(" ", "_"), flags=re.ASCII)


class Builder:
    def __init__(self, block: Block, place: Place) -> None:
        self.block, self.place, self.facts = block, place, Facts()
        self.tables: dict[int, tuple[object, memref.GlobalOp]] = {}  # by the identity of the Python object
        self.names: dict[int, str] = {}  # of the outer scopes' objects, likewise
        self.called: list[object] = []  # the source of each call that was translated
        self._depth = 0

    def error(self, message: str) -> TepalError:
        return TepalError(message, self.place)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        outer, self.place = self.place, place
        yield
        self.place = outer

    @contextmanager
    def inside(self, block: Block, facts: Facts | None = None) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise self.error(f"loops and conditions are nested more than {MAX_NESTING} deep")
        outer = self.block, self.facts, self._depth
        self.block, self.facts, self._depth = block, facts or self.facts, self._depth + 1
        yield
        self.block, self.facts, self._depth = outer

    def located(self, op: OpT) -> OpT:
        place = self.place
        op.location = FileLineColLoc(StringAttr(place.file), IntAttr(place.line), IntAttr(place.column))
        return op

    def insert(self, op: OpT) -> OpT:
        self.block.add_op(self.located(op))
        return op

    def literal(self, number: float, type: Attribute) -> SSAValue:
        bits = to_bits(FLOAT_FORMATS[type].round(number) if is_float(type) else number, type)
        return self.insert(arith.ConstantOp(constant_from_bits(bits, type))).result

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

    def number(self, type: Type, value: SSAValue, form: Form | None = None) -> Number:
        if type.kind is Kind.FLOAT:
            return Number(type, value, _NO_FORM)
        number = Number(type, value, ranges.between(*type.ends) if form is None else form)
        return (
            Number(type, value, ranges.between(*self.bounds(number)))
            if ranges.is_unwieldy(number.form)
            else number
        )

    def bounds(self, number: Number) -> tuple[int, int]:
        (least, greatest), (low, high) = number.type.ends, self.facts.bounds(number.form)
        return min(max(low, least), greatest), max(min(high, greatest), least)

    def assume(self, condition: Number, holds: bool = True) -> None:
        form = condition.form
        self.facts = self.facts.assuming(form.non_zero_set() if holds else form.zero_set())
