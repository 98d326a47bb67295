"""What follows from constants: the results of ops, the entries of tables, and the iterations of loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import SymbolTable

from ...ir import semantics
from ...ir.constants import constant_from_bits, constant_of, dense_bits, dense_from_bytes, literal
from ...ir.dialects import affine, memref
from ...ir.types import INDEX, ScalarType
from .effects import is_pure
from .linear import Linear
from .queries import Counted, access_of, counters_of, dimensions_of
from .tracing import NotAffine, bounds_of, forms, is_counter, range_of

_REACH = 32  # how many ops deep a value is followed


def table_of(memory: SSAValue) -> memref.GlobalOp | None:
    """The global that `memory` is, if that is constant."""
    source = memory.owner
    table = (
        SymbolTable.lookup_symbol(source, source.name_) if isinstance(source, memref.GetGlobalOp) else None
    )
    return table if isinstance(table, memref.GlobalOp) and table.constant is not None else None


class Evaluation:
    """The values that are constant once some induction variables are."""

    def __init__(self, counters: Mapping[SSAValue, int] | None = None) -> None:
        self.counters = counters or {}
        self._known: dict[SSAValue, Attribute | None] = {
            counter: literal(at, INDEX) for counter, at in self.counters.items()
        }

    def iterations(self, loop: Counted) -> range | None:
        bounds = bounds_of(counters_of(loop)[0])
        lowers, uppers, step = map(self._numbers, (bounds.lowers, bounds.uppers, [bounds.step]))
        return (
            range(max(lowers), min(uppers), step[0]) if lowers and uppers and step and step[0] > 0 else None
        )

    def results(self, op: Operation, reach: int = 0) -> Sequence[Attribute] | None:
        """`reach` is how many ops before `op` are looked through."""
        if not op.results or not all(isinstance(kind, ScalarType) for kind in op.result_types):
            return None
        if isinstance(op, affine.LoadOp | memref.LoadOp):
            return self._entry(op, reach)
        operands: list[Attribute] = []
        for operand in op.operands if is_pure(op) else ():
            if not isinstance(operand.type, ScalarType) or (known := self._value(operand, reach)) is None:
                return None
            operands.append(known)
        if not isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
            return semantics.fold(op, operands) if operands else None
        try:
            numbers = self._numbers(forms(op.map.data, op.operands, op), reach)
        except NotAffine:
            return None
        return [literal((min if isinstance(op, affine.MinOp) else max)(numbers), INDEX)] if numbers else None

    def _value(self, value: SSAValue, reach: int) -> Attribute | None:
        if value not in self._known:
            known, op = constant_of(value), value.owner
            if known is None and reach and isinstance(op, Operation) and len(op.results) == 1:
                known = next(iter(self.results(op, reach - 1) or ()), None)
            self._known[value] = known
        return self._known[value]

    def _numbers(self, indices: Sequence[Linear], reach: int = _REACH) -> list[int]:
        """The values of all, or none."""
        given: dict[SSAValue, Linear] = {}
        for value in (value for index in indices for value in index.values()):
            if not isinstance(known := self._value(value, reach), IntegerAttr):
                return []
            given[value] = Linear(known.value.data)
        return [index.given(given).offset for index in indices]

    def _entry(self, load: affine.LoadOp | memref.LoadOp, reach: int) -> Sequence[Attribute] | None:
        bank = load.memref.owner
        bank = bank if isinstance(bank, memref.SubviewOp) and len(bank.operands) == 1 else None
        table = table_of(whole := bank.source if bank else load.memref)
        if table is None or not isinstance(data := table.initial_value, DenseIntOrFPElementsAttr):
            return None
        try:
            access = access_of(load)
        except NotAffine:
            return None
        shape, position = dimensions_of(whole), 0
        if access is None or len(indices := self._numbers([*map(_settled, access.indices)], reach)) < len(
            shape
        ):
            return None
        if bank:
            steps = zip(
                indices, bank.static_offsets.get_values(), bank.static_strides.get_values(), strict=True
            )
            indices = [offset + index * stride for index, offset, stride in steps]
        for index, size in zip(indices, shape, strict=True):
            if index not in range(size):
                return None
            position = position * size + index
        size = len(data.data.data) // len(data)
        (bits,) = dense_bits(
            dense_from_bytes(data.type, data.data.data[position * size : (position + 1) * size])
        )
        return [constant_from_bits(bits, load.results[0].type)]


def _settled(index: Linear) -> Linear:
    """Without the counters of loops that run once, as those do that have a lane for each iteration."""
    spans = {value: range_of(value) for value in index.values() if is_counter(value)}
    return index.given({value: Linear(span.low) for value, span in spans.items() if span.low == span.high})
