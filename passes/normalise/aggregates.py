"""Vectors and complex numbers become their scalars."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import cast

from xdsl.dialects.builtin import ComplexType, DenseIntOrFPElementsAttr, MemRefType, TensorType, VectorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...ir.constants import constant_from_bits, dense_bits, dense_from_bytes, part_type
from ...ir.dialects import affine, arith, math, memref, ub, vector
from ...ir.errors import TepalError
from ...ir.functions import refresh_signature
from ...ir.types import element_type, vector_shape
from ..analysis.linear import Linear
from ..analysis.queries import Access, access_of
from ..rewriting.base import KernelPass
from ..rewriting.bundles import bundles, send
from ..rewriting.edits import replace, retype, substitute
from ..rewriting.emit import Emitter
from ..simplify.dead_code import remove_dead_code
from .complex_ops import COMPLEX_OPS
from .vector_ops import VECTOR_OPS


class SplitAggregates(KernelPass):
    """A memory of vectors or complex numbers gains their dimensions, 2 for real and imaginary, after its own.

    An argument or result of such a type becomes a memory of just those dimensions, so no position shifts.
    """

    name = "split-aggregates"

    def run(self, function: FuncOp) -> None:
        for member in function.parent.ops if function.parent else ():
            if isinstance(member, memref.GlobalOp) and _holds_aggregates(member.type):
                _split_global(member)
        if any(_is_aggregate(value.type) or _holds_aggregates(value.type) for value in _values(function)):
            _Splitter(function).run()
            remove_dead_code(function)
            refresh_signature(function)


def _values(function: FuncOp) -> list[SSAValue]:
    return [*function.args, *(result for op in function.walk() for result in op.results)]


def _is_aggregate(kind: Attribute) -> bool:
    return isinstance(kind, VectorType | ComplexType)


def _holds_aggregates(kind: Attribute) -> bool:
    return isa(kind, MemRefType) and _is_aggregate(kind.element_type)


def _shape(kind: Attribute) -> tuple[int, ...]:
    return vector_shape(kind) + ((2,) if isinstance(element_type(kind), ComplexType) else ())


def _scalar(kind: Attribute) -> Attribute:
    return part_type(element_type(kind))


def _positions(kind: Attribute) -> list[list[Linear]]:
    return [[*map(Linear, position)] for position in product(*map(range, _shape(kind)))]


def _memory_type(kind: Attribute) -> MemRefType:
    outer, element = (kind.get_shape(), kind.element_type) if isa(kind, MemRefType) else ((), kind)
    return MemRefType(_scalar(element), (*outer, *_shape(element)))


def _split_global(table: memref.GlobalOp) -> None:
    table.type = kind = _memory_type(table.type)
    if isa(table.initial_value, DenseIntOrFPElementsAttr):
        tensor = TensorType(kind.element_type, kind.get_shape())
        table.initial_value = dense_from_bytes(tensor, table.initial_value.data.data)


class _Splitter:
    """Builds the scalar ops beside the old ones, which are then dead."""

    def __init__(self, function: FuncOp) -> None:
        self.function = function
        self.parts: dict[SSAValue, Sequence[SSAValue]] = {}  # in row-major order
        self.owed: dict[Operation, list[SSAValue]] = {}  # what each init list or terminator passes on

    def run(self) -> None:
        ops = list(self.function.walk())[1:]
        top = Emitter.at_start(self.function.body.block, self.function)
        for value in _values(self.function):
            if _holds_aggregates(value.type):
                retype(value, _memory_type(value.type))
        for argument in self.function.args:
            if _is_aggregate(kind := argument.type):
                stand_in = top.blank(kind)
                substitute(argument, stand_in)
                memory = retype(argument, _memory_type(kind))
                self.parts[stand_in] = [top.load(memory, position) for position in _positions(kind)]
        for op in ops:
            self._receive(op)
            if op in self.owed:
                send(op, [part for value in self.owed[op] for part in self.parts[value]])
            elif any(each in self.parts for each in op.operands) or any(map(_is_aggregate, op.result_types)):
                self._split(Emitter.before(op), op)

    def _receive(self, op: Operation) -> None:
        for bundle in bundles(op):
            for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
                if _is_aggregate(kind := received[0].type):
                    name, count = received[0].name_hint, prod(_shape(kind))
                    parts = [bundle.receive(_scalar(kind), name) for _ in range(count)]
                    self.parts |= zip(received, zip(*parts, strict=True), strict=True)
                    for sender, value in zip(bundle.senders, sent, strict=True):
                        self.owed.setdefault(sender, []).append(value)

    def _split(self, emitter: Emitter, op: Operation) -> None:
        if isinstance(op, ReturnOp):
            op.operands = [self._returned(emitter, value) for value in op.operands]
        elif isinstance(op, affine.LoadOp | affine.StoreOp | memref.LoadOp | memref.StoreOp):
            self._access(emitter, cast(Access, access_of(op)))
        elif not bundles(op):
            operands = [self.parts.get(operand, [operand]) for operand in op.operands]
            for result, parts in zip(op.results, _scalarise(emitter, op, operands), strict=True):
                if _is_aggregate(result.type):
                    self.parts[result] = parts
                else:
                    substitute(result, parts[0])

    def _returned(self, emitter: Emitter, value: SSAValue) -> SSAValue:
        if not _is_aggregate(kind := value.type):
            return value
        memory = emitter.allocate(_scalar(kind), _shape(kind))
        for part, position in zip(self.parts[value], _positions(kind), strict=True):
            emitter.store(part, memory, position)
        return memory

    def _access(self, emitter: Emitter, access: Access) -> None:
        if access.stored is None:
            result = access.op.results[0]
            places = _positions(result.type)
            self.parts[result] = [emitter.load(access.memory, [*access.indices, *at]) for at in places]
            return
        for part, at in zip(self.parts[access.stored], _positions(access.stored.type), strict=True):
            emitter.store(part, access.memory, [*access.indices, *at])
        replace(access.op)


def _scalarise(
    emitter: Emitter, op: Operation, operands: list[Sequence[SSAValue]]
) -> Sequence[Sequence[SSAValue]]:
    """The parts of each result of `op`, from those of its operands."""
    if rule := COMPLEX_OPS.get(op.name) or VECTOR_OPS.get(op.name):
        return [rule(emitter, op, *operands)]
    kind = op.results[0].type if op.results else None
    if isinstance(op, ub.PoisonOp):
        return [[emitter.blank(_scalar(op.result.type))] * prod(_shape(op.result.type))]
    if isinstance(op, arith.ConstantOp) and isa(op.value, DenseIntOrFPElementsAttr):
        scalar = _scalar(op.result.type)
        return [[emitter.constant(constant_from_bits(bits, scalar)) for bits in dense_bits(op.value)]]
    if kind is None or not op.name.startswith(("arith.", "math.", "vector.fma", "enzyme.")):
        raise TepalError(f"tepal cannot split this '{op.name}' into scalars; write it on the elements", op)
    count, types = prod(_shape(kind)), [_scalar(each) for each in op.result_types]
    scalar_kind = math.FmaOp if isinstance(op, vector.FMAOp) else type(op)
    rows = ([parts[at % len(parts)] for parts in operands] for at in range(count))
    copies = [scalar_kind.create(operands=row, result_types=types, properties=op.properties) for row in rows]
    return list(zip(*(emitter.insert(copy).results for copy in copies), strict=True))
