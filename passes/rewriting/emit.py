"""Building scalar arithmetic, and the small edits that most passes make."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    FunctionType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    ModuleOp,
    VectorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import Rewriter

from ...ir.constants import constant_bits, constant_from_bits, dense_from_bytes, pack_bits
from ...ir.dialects import arith, math, memref, scf, ub
from ...ir.errors import TepalError
from ...ir.functions import top_function
from ...ir.types import bit_width, element_type, is_float, is_integer, signed, vector_shape
from ..analysis.linear import Bounds, Linear
from .build import INDEX, Builder

Scalar = IntegerType | IndexType | AnyFloat
Operand = SSAValue | int | float

SCALAR_OPS = {kind.name: kind for dialect in (arith.DIALECT, math.DIALECT) for kind in dialect.operations}


def constant_of(value: SSAValue) -> Attribute | None:
    op = value.owner
    return op.value if isinstance(op, arith.ConstantOp) else None


def integer_of(value: SSAValue) -> int | None:
    """A constant integer, read as signed."""
    attribute = constant_of(value)
    return signed(attribute.value.data, bit_width(value.type)) if isinstance(attribute, IntegerAttr) else None


def literal(number: float, kind: Attribute) -> Attribute:
    """`number` as a scalar constant, wrapped to the type's width, or as a splat."""
    if isinstance(kind, VectorType):
        element = element_type(kind)
        data = pack_bits([constant_bits(literal(number, element))], element)
        return dense_from_bytes(kind, data * prod(vector_shape(kind)))
    if is_integer(kind):
        return constant_from_bits(int(number), kind)
    return FloatAttr(float(number), cast(AnyFloat, kind))


class Emitter(Builder):
    """A builder for arithmetic. A Python number as a later operand takes the type of the first."""

    def constant(self, attribute: Attribute) -> SSAValue:
        kind = cast(IntegerAttr, attribute).get_type()
        return self.insert(
            arith.ConstantOp.create(result_types=[kind], properties={"value": attribute})
        ).result

    def number(self, number: float, kind: Attribute) -> SSAValue:
        return self.constant(literal(number, kind))

    def blank(self, kind: Attribute) -> SSAValue:
        """What a value that was never set holds."""
        if isinstance(kind, Scalar):
            return self.number(0, kind)
        return self.insert(ub.PoisonOp(kind)).results[0]

    def op(
        self,
        kind: type[Operation],
        first: SSAValue,
        *rest: Operand,
        to: Attribute | None = None,
        **properties: Attribute,
    ) -> SSAValue:
        """An op with one result, of the type `to` or else that of `first`."""
        others = [each if isinstance(each, SSAValue) else self.number(each, first.type) for each in rest]
        op = kind.create(operands=[first, *others], result_types=[to or first.type], properties=properties)
        return self.insert(op).results[0]

    def compare(self, predicate: str, left: SSAValue, right: Operand) -> SSAValue:
        """By `arith.cmpi` or `arith.cmpf`, as the operands need."""
        other = right if isinstance(right, SSAValue) else self.number(right, left.type)
        kind = arith.CmpfOp if is_float(element_type(left.type)) else arith.CmpiOp
        return self.insert(kind(left, other, predicate)).result

    def select(self, condition: SSAValue, chosen: SSAValue, otherwise: SSAValue) -> SSAValue:
        return self.op(arith.SelectOp, condition, chosen, otherwise, to=chosen.type)

    def resize(self, value: SSAValue, to: Attribute, *, is_signed: bool) -> SSAValue:
        """Extends or truncates an integer or an index."""
        if value.type == to:
            return value
        if isinstance(value.type, IndexType) or isinstance(to, IndexType):
            return self.op(arith.IndexCastOp if is_signed else arith.IndexCastUIOp, value, to=to)
        if bit_width(to) < bit_width(value.type):
            return self.op(arith.TruncIOp, value, to=to)
        return self.op(arith.ExtSIOp if is_signed else arith.ExtUIOp, value, to=to)

    def allocate(
        self, element: Attribute, shape: Sequence[int] = (), sizes: Sequence[SSAValue] = ()
    ) -> SSAValue:
        """A local memory; `sizes` are those that `shape` leaves dynamic."""
        kind = memref.AllocOp if shape else memref.AllocaOp
        return self.insert(
            kind.build(operands=[sizes, []], result_types=[MemRefType(element, shape)])
        ).results[0]

    def choose(
        self, condition: SSAValue, types: Sequence[Attribute] = ()
    ) -> tuple[scf.IfOp, Emitter, Emitter]:
        """An `scf.if`, with an emitter for each branch."""
        blocks = Block(), Block()
        op = self.insert(scf.IfOp(condition, types, Region(blocks[0]), Region(blocks[1])))
        return op, self.inside(blocks[0]), self.inside(blocks[1])

    def repeat(self, inits: Sequence[SSAValue] = ()) -> tuple[scf.WhileOp, Emitter, Emitter]:
        """An `scf.while` whose test hands on values of the same types, with an emitter for each region."""
        types = [value.type for value in inits]
        blocks = Block(arg_types=types), Block(arg_types=types)
        op = self.insert(scf.WhileOp(inits, types, Region(blocks[0]), Region(blocks[1])))
        return op, self.inside(blocks[0]), self.inside(blocks[1])

    def dimension(self, memory: SSAValue, axis: int) -> SSAValue:
        return self.op(memref.DimOp, memory, self.number(axis, INDEX), to=INDEX)

    @contextmanager
    def nest(self, shape: Sequence[Linear]) -> Iterator[tuple[Emitter, list[Linear]]]:
        """Loops over every index of `shape`: an emitter for the innermost body, and the indices."""
        bodies: list[Emitter] = [self]
        for size in shape:
            bodies.append(self.inside(bodies[-1].loop(Bounds((Linear(),), (size,), Linear(1))).body.block))
        yield bodies[-1], [Linear.of(body.arguments[0]) for body in bodies[1:]]
        for body in bodies[1:]:
            body.finish()

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.point.block.args

    def absorb(self, block: Block, arguments: Iterable[SSAValue] = ()) -> list[SSAValue]:
        """Moves the ops of `block` here, and returns what its terminator was given."""
        for old, new in zip(block.args, arguments, strict=True):
            substitute(old, new)
        *ops, terminator = block.ops
        self.move(*ops)
        return list(terminator.operands)

    def move(self, *ops: Operation) -> None:
        for op in ops:
            op.detach()
            Rewriter.insert_op(op, self.point)


@dataclass(frozen=True)
class Parts:
    """Emits the steps of a complex op's recipe. With no fast-math flags, they round as the reference does."""

    emitter: Emitter
    kind: Attribute

    def __call__(self, name: str, *operands: SSAValue) -> SSAValue:
        return self.emitter.op(SCALAR_OPS[name], *operands, to=operands[-1].type)

    def constant(self, value: float) -> SSAValue:
        return self.emitter.number(value, self.kind)

    def compare(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.emitter.compare(predicate, a, b)


def substitute(old: SSAValue, new: SSAValue) -> None:
    """Redirects the uses of `old`. A nameless value inherits its name, unless it names a port."""
    name = new.name_hint
    old.replace_all_uses_with(new)
    if name is None and isinstance(new.owner, Block) and isinstance(new.owner.parent_op(), FuncOp):
        new.name_hint = None


def replace(op: Operation, values: Iterable[SSAValue] = ()) -> None:
    for old, new in zip(op.results, values, strict=True):
        substitute(old, new)
    Rewriter.erase_op(op)


def retype(value: SSAValue, kind: Attribute) -> SSAValue:
    return value if value.type == kind else Rewriter.replace_value_with_new_type(value, kind)


def functions_in(root: Operation) -> list[FuncOp]:
    """The functions with a body that `root` is or holds."""
    if isinstance(root, FuncOp):
        return [root] if root.body.first_block else []
    return [found for region in root.regions for op in region.ops for found in functions_in(op)]


def kernel_of(module: ModuleOp) -> FuncOp:
    """The one function of a module, for the passes that need calls and `cf` branches gone."""
    kernel, *others = functions_in(module) or [top_function(module)]
    if others:
        raise TepalError("this pass takes one function; run select-top and inline first", others[0])
    if len(kernel.body.blocks) > 1:
        raise TepalError("this pass takes no cf branches; run structure-cf first", kernel)
    return kernel


def refresh_signature(function: FuncOp) -> None:
    """Makes the function's type that of its arguments and returned values."""
    entry = function.body.blocks[0]
    returns = (block.last_op for block in function.body.blocks)
    results = next((op.operand_types for op in returns if op and op.name == "func.return"), None)
    outputs = function.function_type.outputs.data if results is None else results
    function.function_type = FunctionType.from_lists(entry.arg_types, outputs)
