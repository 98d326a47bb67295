"""Building ops. Those made from linear forms are `affine` where MLIR allows, else `scf` or `memref`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import repeat
from typing import Self, TypeVar, cast

from xdsl.dialects.builtin import AffineMapAttr, DenseArrayBase, IndexType, IntegerAttr, MemRefType, i64
from xdsl.dialects.func import FuncOp
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstraintExpr, AffineConstraintKind, AffineExpr, AffineMap, AffineSet
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir import marks
from ...ir.constants import constant_from_bits, literal
from ...ir.dialects import affine, arith, math, memref, scf, ub, vector
from ...ir.reductions import COMBINERS, identity_bits
from ...ir.types import INDEX, ScalarType, bit_width, element_type, is_float
from ..analysis.linear import Bounds, Division, Linear
from ..analysis.queries import Constraint, Counted, blocks_of
from ..analysis.tracing import is_counter
from .edits import replace, substitute

OpT = TypeVar("OpT", bound=Operation)
Operand = SSAValue | int | float
Fill = Callable[["Emitter"], Sequence[SSAValue]]  # builds a block's ops, and gives what it yields
SCALAR_OPS = {kind.name: kind for dialect in (arith.DIALECT, math.DIALECT) for kind in dialect.operations}


def is_dimension(value: SSAValue) -> bool:
    return is_counter(value) and isinstance(value.owner.parent_op(), affine.ForOp | affine.ParallelOp)


def _is_symbol(value: SSAValue) -> bool:
    return isinstance(value.owner.parent_op(), FuncOp)


def is_affine(forms: Iterable[Linear]) -> bool:
    """Whether `affine` loops, conditions and accesses may be written in terms of `forms`."""
    return all(is_dimension(value) or _is_symbol(value) for form in forms for value in form.values())


def to_map(forms: Sequence[Linear]) -> tuple[AffineMap, list[SSAValue]]:
    values = dict.fromkeys(value for form in forms for value in form.values())
    dimensions = [value for value in values if not _is_symbol(value)]
    symbols = [value for value in values if _is_symbol(value)]
    leaves = {value: AffineExpr.dimension(at) for at, value in enumerate(dimensions)}
    leaves |= {value: AffineExpr.symbol(at) for at, value in enumerate(symbols)}

    def convert(form: Linear) -> AffineExpr:
        total = AffineExpr.constant(0)
        for atom, by in form.terms.items():
            if isinstance(atom, Division):
                dividend = convert(atom.dividend)
                total += (dividend % atom.divisor if atom.remainder else dividend // atom.divisor) * by
            else:
                total += leaves[atom] * by
        return total + form.offset

    return AffineMap(len(dimensions), len(symbols), tuple(map(convert, forms))), dimensions + symbols


def _to_maps(groups: Sequence[Sequence[Linear]]) -> tuple[list[AffineMap], list[SSAValue]]:
    """A map for each group, all over the same operands."""
    joined, operands = to_map([form for group in groups for form in group])
    return affine.split_map(joined, map(len, groups)), operands


class Emitter:
    """Inserts ops at one point, giving each the location of `origin`.

    Ops with regions come with empty blocks: `fill` them, or build `inside` each and `finish` it.
    A Python number as a later operand takes the type of the first.
    """

    def __init__(self, point: InsertPoint, origin: Operation) -> None:
        self.point = point
        self.origin = origin

    @classmethod
    def before(cls, op: Operation) -> Self:
        return cls(InsertPoint.before(op), op)

    @classmethod
    def after(cls, op: Operation) -> Self:
        return cls(InsertPoint.after(op), op)

    @classmethod
    def at_start(cls, block: Block, origin: Operation) -> Self:
        return cls(InsertPoint.at_start(block), origin)

    def inside(self, block: Block) -> Self:
        return type(self)(InsertPoint.at_end(block), self.origin)

    def standing_for(self, origin: Operation) -> Self:
        return type(self)(self.point, origin)

    def insert(self, op: OpT) -> OpT:
        op.location = self.origin.location
        Rewriter.insert_op(op, self.point)
        return op

    def finish(self, values: Sequence[SSAValue] = ()) -> None:
        parent = self.point.block.parent_op()
        in_affine = isinstance(parent, affine.ForOp | affine.ParallelOp | affine.IfOp)
        self.insert((affine.YieldOp if in_affine else scf.YieldOp).create(operands=values))

    def fill(self, op: Operation, fills: Iterable[Fill]) -> Sequence[SSAValue]:
        """Fills and finishes each block of a new op, and gives its results."""
        for block, fill in zip(blocks_of(op), fills, strict=False):
            inner = self.inside(block)
            inner.finish(fill(inner))
        return op.results

    def take_over(self, old: Operation, new: Operation) -> None:
        """A new op replaces `old`, and gets its settings and the ops of its blocks."""
        new.attributes |= marks.settings_of(old)
        for source, target in zip(blocks_of(old), blocks_of(new), strict=True):
            inner = self.inside(target)
            inner.finish(inner.absorb(source, target.args))
        replace(old, new.results)

    def value(self, form: Linear) -> SSAValue:
        if form.constant is not None:
            return self.number(form.offset, INDEX)
        atom = next(iter(form.terms))
        if not isinstance(atom, Division) and form == Linear.of(atom):
            return atom
        return self._mapped(affine.ApplyOp, [form])

    def extreme(self, kind: type[affine.MinOp | affine.MaxOp], forms: Sequence[Linear]) -> SSAValue:
        return self.value(forms[0]) if len(forms) == 1 else self._mapped(kind, forms)

    def access(
        self, memory: SSAValue, indices: Sequence[Linear], stored: SSAValue | None
    ) -> Sequence[SSAValue]:
        """A store; or with nothing `stored`, a load. Gives the op's results."""
        if is_affine(indices):
            affine_map, operands = to_map(indices)
            dialect, properties = affine, {"map": AffineMapAttr(affine_map)}
        else:
            dialect, operands, properties = memref, [*map(self.value, indices)], {}
        if stored is not None:
            op = dialect.StoreOp.create(operands=[stored, memory, *operands], properties=properties)
        else:
            types = [cast(MemRefType, memory.type).element_type]
            op = dialect.LoadOp.create(
                operands=[memory, *operands], result_types=types, properties=properties
            )
        return self.insert(op).results

    def load(self, memory: SSAValue, indices: Sequence[Linear]) -> SSAValue:
        return self.access(memory, indices, None)[0]

    def store(self, value: SSAValue, memory: SSAValue, indices: Sequence[Linear]) -> None:
        self.access(memory, indices, value)

    def loop(self, bounds: Bounds, inits: Sequence[SSAValue] = ()) -> Counted:
        types = [value.type for value in inits]
        body = Region(Block(arg_types=[INDEX, *types]))
        if (step := bounds.step.constant or 0) < 1 or not is_affine(bounds.forms()):
            lower = self.extreme(affine.MaxOp, bounds.lowers)
            upper = self.extreme(affine.MinOp, bounds.uppers)
            return self.insert(scf.ForOp(lower, upper, self.value(bounds.step), inits, body))
        (lowers, firsts), (uppers, lasts) = to_map(bounds.lowers), to_map(bounds.uppers)
        maps = AffineMapAttr(lowers), AffineMapAttr(uppers)
        return self.insert(affine.ForOp.from_region(firsts, lasts, inits, types, *maps, body, step))

    def parallel(
        self, bounds: Sequence[Bounds], kinds: Sequence[str], types: Sequence[Attribute]
    ) -> affine.ParallelOp:
        lowers, firsts = _to_maps([each.lowers for each in bounds])
        uppers, lasts = _to_maps([each.uppers for each in bounds])
        steps, body = [each.step.offset for each in bounds], Region(Block(arg_types=[INDEX] * len(bounds)))
        return self.insert(affine.ParallelOp(lowers, firsts, uppers, lasts, steps, body, kinds, types))

    def branch(
        self, constraints: Sequence[Constraint], types: Sequence[Attribute] = (), *, has_else: bool = False
    ) -> Operation:
        """An `if` on all of `constraints`. One with results always has an else block."""
        regions = Region(Block()), Region(Block() if types or has_else else [])
        forms = [constraint.form for constraint in constraints]
        if not is_affine(forms):
            tests = [self.compare("eq" if c.equality else "sge", self.value(c.form), 0) for c in constraints]
            return self.insert(scf.IfOp(self.all_of(tests), types, *regions))
        sides, operands = to_map(forms)
        kinds = [AffineConstraintKind.eq if c.equality else AffineConstraintKind.ge for c in constraints]
        rows = tuple(map(AffineConstraintExpr, kinds, sides.results, repeat(AffineExpr.constant(0))))
        condition = AffineSet(sides.num_dims, sides.num_symbols, rows)
        return self.insert(affine.IfOp(condition, operands, types, *regions))

    def switch(self, selector: Linear, cases: Sequence[int], types: Sequence[Attribute]) -> scf.IndexSwitchOp:
        values = DenseArrayBase.from_list(i64, cases)
        arms = [Region(Block()) for _ in cases]
        return self.insert(scf.IndexSwitchOp(self.value(selector), values, Region(Block()), arms, types))

    def constant(self, attribute: Attribute) -> SSAValue:
        kind = cast(IntegerAttr, attribute).get_type()
        op = arith.ConstantOp.create(result_types=[kind], properties={"value": attribute})
        return self.insert(op).result

    def number(self, number: float, kind: Attribute) -> SSAValue:
        return self.constant(literal(number, kind))

    def blank(self, kind: Attribute) -> SSAValue:
        """What a value that was never set holds."""
        if isinstance(kind, ScalarType):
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

    def all_of(self, bits: Iterable[SSAValue]) -> SSAValue:
        return reduce(partial(self.op, arith.AndIOp), bits)

    def any_of(self, bits: Iterable[SSAValue]) -> SSAValue:
        return reduce(partial(self.op, arith.OrIOp), bits)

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

    def identity(self, reduction: str, kind: Attribute, *, exact: bool = True) -> SSAValue:
        """What a reduction starts from. Adding the `exact` one changes nothing, not even a zero's sign."""
        element = element_type(kind)
        start = constant_from_bits(identity_bits(reduction, element), element)
        value = self.number(-0.0, element) if exact and reduction == "addf" else self.constant(start)
        return value if element is kind else self.op(vector.BroadcastOp, value, to=kind)

    def combine(self, reduction: str, left: SSAValue, right: SSAValue) -> SSAValue:
        """One step of a reduction. A float step may be regrouped, as the whole may."""
        combiner = COMBINERS[reduction]
        assert combiner is not None
        op = self.insert(combiner(left, right))
        if isinstance(op, arith.AddfOp | arith.MulfOp):
            op.fastmath = arith.FastMathFlagsAttr([FastMathFlag.REASSOC])
        return op.results[0]

    def allocate(
        self, element: Attribute, shape: Sequence[int] = (), sizes: Sequence[SSAValue] = ()
    ) -> SSAValue:
        """A local memory; `sizes` are those that `shape` leaves dynamic."""
        kind = memref.AllocOp if shape else memref.AllocaOp
        op = kind.build(operands=[sizes, []], result_types=[MemRefType(element, shape)])
        return self.insert(op).memref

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

    def _mapped(self, kind: type[affine.MapOp], forms: Sequence[Linear]) -> SSAValue:
        affine_map, operands = to_map(forms)
        return self.insert(kind(operands, AffineMapAttr(affine_map))).result
