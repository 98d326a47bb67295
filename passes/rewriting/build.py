"""Building ops from linear forms: `affine` ops where MLIR allows them, `scf` and `memref` ops elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Self, TypeVar, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntElementsAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    TensorType,
    i32,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstraintExpr, AffineConstraintKind, AffineExpr, AffineMap, AffineSet
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir.dialects import affine, arith, memref, scf
from ...ir.reductions import kind_attribute
from ..analysis.linear import Bounds, Division, Linear, is_counter
from ..analysis.views import Constraint, Counted

OpT = TypeVar("OpT", bound=Operation)
INDEX = IndexType()


def _is_dimension(value: SSAValue) -> bool:
    return is_counter(value) and isinstance(value.owner.parent_op(), affine.ForOp | affine.ParallelOp)


def _is_symbol(value: SSAValue) -> bool:
    return isinstance(value.owner.parent_op(), FuncOp)


def is_affine(forms: Iterable[Linear]) -> bool:
    """Whether `affine` loops, conditions and accesses may be written in terms of `forms`."""
    return all(_is_dimension(value) or _is_symbol(value) for form in forms for value in form.values())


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


class Builder:
    """Inserts ops at one point, giving each the location of `origin`.

    Ops with regions come with empty blocks: fill each through `inside`, and end it with `finish`.
    """

    def __init__(self, point: InsertPoint, origin: Operation) -> None:
        self.point = point
        self.origin = origin

    @classmethod
    def before(cls, op: Operation) -> Self:
        return cls(InsertPoint.before(op), op)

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

    def value(self, form: Linear) -> SSAValue:
        if form.constant is not None:
            return self.insert(arith.ConstantOp(IntegerAttr(form.offset, INDEX))).result
        atom = next(iter(form.terms))
        if not isinstance(atom, Division) and form == Linear.of(atom):
            return atom
        return self._mapped(affine.ApplyOp, [form])

    def extreme(self, kind: type[affine.MinOp | affine.MaxOp], forms: Sequence[Linear]) -> SSAValue:
        return self.value(forms[0]) if len(forms) == 1 else self._mapped(kind, forms)

    def load(self, memory: SSAValue, indices: Sequence[Linear]) -> SSAValue:
        element = cast(MemRefType, memory.type).element_type
        return self._access(affine.LoadOp, memref.LoadOp, [memory], indices, [element]).results[0]

    def store(self, value: SSAValue, memory: SSAValue, indices: Sequence[Linear]) -> None:
        self._access(affine.StoreOp, memref.StoreOp, [value, memory], indices, [])

    def loop(self, bounds: Bounds, inits: Sequence[SSAValue] = ()) -> Counted:
        types = [value.type for value in inits]
        body = Region(Block(arg_types=[INDEX, *types]))
        if (bounds.step.constant or 0) < 1 or not is_affine(bounds.forms()):
            lower = self.extreme(affine.MaxOp, bounds.lowers)
            upper = self.extreme(affine.MinOp, bounds.uppers)
            return self.insert(scf.ForOp(lower, upper, self.value(bounds.step), inits, body))
        (lowers, firsts), (uppers, lasts) = to_map(bounds.lowers), to_map(bounds.uppers)
        properties = {
            "lowerBoundMap": AffineMapAttr(lowers),
            "upperBoundMap": AffineMapAttr(uppers),
            "step": IntegerAttr(bounds.step.offset, INDEX),
        }
        return self.insert(
            affine.ForOp.build(
                operands=[firsts, lasts, inits], result_types=[types], properties=properties, regions=[body]
            )
        )

    def parallel(
        self, bounds: Sequence[Bounds], kinds: Sequence[str], types: Sequence[Attribute]
    ) -> affine.ParallelOp:
        properties: dict[str, Attribute] = {
            "reductions": ArrayAttr(map(kind_attribute, kinds)),
            "steps": ArrayAttr(IntegerAttr(each.step.offset, i64) for each in bounds),
        }
        operands: list[SSAValue] = []
        for side, groups in (("lower", [b.lowers for b in bounds]), ("upper", [b.uppers for b in bounds])):
            side_map, side_operands = to_map([form for group in groups for form in group])
            operands += side_operands
            properties[f"{side}BoundsMap"] = AffineMapAttr(side_map)
            properties[f"{side}BoundsGroups"] = DenseIntElementsAttr.from_list(
                TensorType(i32, [len(groups)]), [len(group) for group in groups]
            )
        body = Region(Block(arg_types=[INDEX] * len(bounds)))
        return self.insert(
            affine.ParallelOp.create(
                operands=operands, result_types=types, properties=properties, regions=[body]
            )
        )

    def branch(self, constraints: Sequence[Constraint], types: Sequence[Attribute] = ()) -> Operation:
        """An `if` on all of `constraints`. Its else region has a block only if it has results."""
        regions = Region(Block()), Region(Block() if types else [])
        forms = [constraint.form for constraint in constraints]
        if not is_affine(forms):
            zero = self.value(Linear())
            tests = [
                self.insert(arith.CmpiOp(self.value(c.form), zero, "eq" if c.equality else "sge")).results[0]
                for c in constraints
            ]
            condition = reduce(lambda a, b: self.insert(arith.AndIOp(a, b)).results[0], tests)
            return self.insert(scf.IfOp(condition, types, *regions))
        sides, operands = to_map(forms)
        kinds = [AffineConstraintKind.eq if c.equality else AffineConstraintKind.ge for c in constraints]
        rows = tuple(
            AffineConstraintExpr(kind, side, AffineExpr.constant(0))
            for kind, side in zip(kinds, sides.results, strict=True)
        )
        properties = {"condition": AffineSetAttr(AffineSet(sides.num_dims, sides.num_symbols, rows))}
        return self.insert(
            affine.IfOp.create(operands=operands, result_types=types, properties=properties, regions=regions)
        )

    def switch(self, selector: Linear, cases: Sequence[int], types: Sequence[Attribute]) -> scf.IndexSwitchOp:
        values = DenseArrayBase.from_list(i64, cases)
        arms = [Region(Block()) for _ in cases]
        return self.insert(scf.IndexSwitchOp(self.value(selector), values, Region(Block()), arms, types))

    def _mapped(self, kind: type[Operation], forms: Sequence[Linear]) -> SSAValue:
        affine_map, operands = to_map(forms)
        op = kind.create(
            operands=operands, result_types=[INDEX], properties={"map": AffineMapAttr(affine_map)}
        )
        return self.insert(op).results[0]

    def _access(
        self,
        affine_kind: type[Operation],
        plain_kind: type[Operation],
        leading: Sequence[SSAValue],
        indices: Sequence[Linear],
        types: Sequence[Attribute],
    ) -> Operation:
        if not is_affine(indices):
            operands = [*leading, *map(self.value, indices)]
            return self.insert(plain_kind.create(operands=operands, result_types=types))
        affine_map, operands = to_map(indices)
        properties = {"map": AffineMapAttr(affine_map)}
        return self.insert(
            affine_kind.create(operands=[*leading, *operands], result_types=types, properties=properties)
        )
