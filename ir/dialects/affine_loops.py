"""The affine ops that hold regions. `affine` exports them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Self

from xdsl.dialects import affine as upstream
from xdsl.dialects.affine import YieldOp
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AffineSetAttr,
    ArrayAttr,
    DenseIntElementsAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstraintKind, AffineExpr, AffineMap, AffineSet
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from ..reductions import KINDS, kind_attribute, parse_kind, verify_kind
from . import syntax
from .affine_syntax import InlineMap, parse_map_operands, print_inline, print_map_operands


def verify_operand_count(operands: Sequence[SSAValue], *spaces: AffineMap | AffineSet) -> None:
    expected = sum(space.num_dims + space.num_symbols for space in spaces)
    if len(operands) != expected:
        raise VerifyException(
            f"expected {expected} operands for its dimensions and symbols, got {len(operands)}"
        )


def _verify_range(lower: AffineMap, upper: AffineMap, step: int) -> None:
    if not lower.results or not upper.results:
        raise VerifyException("a bound needs at least one expression")
    if step < 1:
        raise VerifyException(f"the step must be positive, not {step}")


class ForOp(upstream.ForOp):
    traits = traits_def(RecursiveMemoryEffect())

    @staticmethod
    def from_region(
        lowerBoundOperands: Sequence[Operation | SSAValue],
        upperBoundOperands: Sequence[Operation | SSAValue],
        inits: Sequence[Operation | SSAValue],
        result_types: Sequence[Attribute],
        lower_bound: int | AffineMapAttr,
        upper_bound: int | AffineMapAttr,
        region: Region,
        step: int | IntegerAttr = 1,
    ) -> ForOp:
        lower, upper = (
            AffineMapAttr.constant_map(bound) if isinstance(bound, int) else bound
            for bound in (lower_bound, upper_bound)
        )
        stride = IntegerAttr.from_index_int_value(step) if isinstance(step, int) else step
        return ForOp.build(
            operands=[lowerBoundOperands, upperBoundOperands, inits],
            result_types=[result_types],
            properties={"lowerBoundMap": lower, "upperBoundMap": upper, "step": stride},
            regions=[region],
        )

    def verify_(self) -> None:
        if len(self.body.blocks) != 1:
            raise VerifyException("the body must be a single block")
        super().verify_()
        _verify_range(self.lowerBoundMap.data, self.upperBoundMap.data, self.step.value.data)


class IfOp(upstream.IfOp):
    """Runs `then_region` where every constraint holds. `else_region` may have no block."""

    def __init__(
        self,
        condition: AffineSet,
        args: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        then_region: Region,
        else_region: Region | None = None,
    ) -> None:
        super().__init__(
            operands=[args],
            result_types=[result_types],
            properties={"condition": AffineSetAttr(condition)},
            regions=[then_region, else_region or Region()],
        )

    def sides(self) -> AffineMap:
        """What each constraint compares with 0. The parser leaves only `>=` and `==`."""
        space = self.condition.data
        return AffineMap(space.num_dims, space.num_symbols, tuple(c.lhs - c.rhs for c in space.constraints))

    def equalities(self) -> list[bool]:
        return [c.kind is AffineConstraintKind.eq for c in self.condition.data.constraints]

    def verify_(self) -> None:
        super().verify_()
        verify_operand_count(self.args, self.condition.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, condition = parser.pos, parser.parse_attribute()
        if not isinstance(condition, AffineSetAttr):
            parser.raise_error("expected an affine set", start)
        args = parse_map_operands(parser, condition.data)
        types = syntax.parse_result_types(parser)
        then = syntax.parse_body(parser, YieldOp.get)
        otherwise = syntax.parse_body(parser, YieldOp.get) if parser.parse_optional_keyword("else") else None
        op = cls(condition.data, args, types, then, otherwise)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.condition)
        print_map_operands(printer, self.condition.data, self.args)
        syntax.print_result_types(printer, self)
        syntax.print_body(printer, self.then_region, terminator=bool(self.res))
        if self.else_region.blocks:
            printer.print_string(" else")
            syntax.print_body(printer, self.else_region, terminator=bool(self.res))
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class ParallelOp(IRDLOperation):
    """Each variable runs from the largest result of its lower map to below the smallest of its upper map.

    All the lower maps take `lower_operands` and all the upper maps `upper_operands`.
    """

    name = "affine.parallel"

    map_operands = var_operand_def(IndexType)
    res = var_result_def()
    body = region_def("single_block")

    reductions = prop_def(ArrayAttr[IntegerAttr])
    lowerBoundsMap = prop_def(AffineMapAttr)
    lowerBoundsGroups = prop_def(DenseIntElementsAttr)
    upperBoundsMap = prop_def(AffineMapAttr)
    upperBoundsGroups = prop_def(DenseIntElementsAttr)
    steps = prop_def(ArrayAttr[IntegerAttr])

    traits = traits_def(RecursiveMemoryEffect())

    def __init__(
        self,
        lower_bounds: Sequence[AffineMap],
        lower_operands: Sequence[SSAValue],
        upper_bounds: Sequence[AffineMap],
        upper_operands: Sequence[SSAValue],
        steps: Sequence[int],
        body: Region,
        kinds: Sequence[str] = (),
        result_types: Sequence[Attribute] = (),
    ) -> None:
        properties: dict[str, Attribute] = {
            "reductions": ArrayAttr(kind_attribute(kind) for kind in kinds),
            "steps": ArrayAttr(IntegerAttr(step, i64) for step in steps),
        }
        properties["lowerBoundsMap"], properties["lowerBoundsGroups"] = _join(lower_bounds)
        properties["upperBoundsMap"], properties["upperBoundsGroups"] = _join(upper_bounds)
        operands = [*lower_operands, *upper_operands]
        super().__init__(
            operands=[operands], result_types=[result_types], properties=properties, regions=[body]
        )

    def lower_bounds(self) -> list[AffineMap]:
        return split_map(self.lowerBoundsMap.data, self.lowerBoundsGroups.get_values())

    def upper_bounds(self) -> list[AffineMap]:
        return split_map(self.upperBoundsMap.data, self.upperBoundsGroups.get_values())

    @property
    def lower_operands(self) -> Sequence[SSAValue]:
        return self.map_operands[: self.lowerBoundsMap.data.num_dims + self.lowerBoundsMap.data.num_symbols]

    @property
    def upper_operands(self) -> Sequence[SSAValue]:
        return self.map_operands[len(self.lower_operands) :]

    @property
    def step_sizes(self) -> list[int]:
        return [step.value.data for step in self.steps]

    @property
    def kinds(self) -> list[str]:
        """How each result is reduced: a key of `reductions.COMBINERS`, such as "addi"."""
        return [KINDS[kind.value.data] for kind in self.reductions]

    def verify_(self) -> None:
        verify_operand_count(self.map_operands, self.lowerBoundsMap.data, self.upperBoundsMap.data)
        for map, groups in (
            (self.lowerBoundsMap, self.lowerBoundsGroups),
            (self.upperBoundsMap, self.upperBoundsGroups),
        ):
            if sum(groups.get_values()) != len(map.data.results):
                raise VerifyException("the groups of bounds must add up to the results of their map")
        lower, upper, variables = self.lower_bounds(), self.upper_bounds(), self.body.block.arg_types
        if not len(lower) == len(upper) == len(self.steps) == len(variables) == variables.count(IndexType()):
            raise VerifyException("expected a lower bound, an upper bound and a step for each index variable")
        for bounds in zip(lower, upper, self.step_sizes, strict=True):
            _verify_range(*bounds)
        if len(self.reductions) != len(self.res):
            raise VerifyException("expected one reduction for each result")
        for kind, type in zip(self.reductions, self.result_types, strict=True):
            verify_kind(kind, type)
        if "assign" in self.kinds:
            raise VerifyException("'assign' has no defined result as a reduction")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variables = syntax.parse_induction_variables(parser)
        parser.parse_punctuation("=")
        lower = _parse_bounds(parser, "max")
        parser.parse_keyword("to")
        upper = _parse_bounds(parser, "min")
        steps, kinds = [1] * len(variables), []
        if parser.parse_optional_keyword("step"):
            steps = syntax.parse_tuple(parser, parser.parse_integer)
        if parser.parse_optional_keyword("reduce"):
            kinds = syntax.parse_tuple(parser, lambda: parse_kind(parser))
        types = syntax.parse_result_types(parser)
        op = cls(*lower, *upper, steps, syntax.parse_body(parser, YieldOp.get, variables), kinds, types)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        syntax.print_tuple(printer, self.body.block.args, printer.print_operand)
        printer.print_string(" = ")
        _print_bounds(printer, "max", self.lower_bounds(), self.lower_operands)
        printer.print_string(" to ")
        _print_bounds(printer, "min", self.upper_bounds(), self.upper_operands)
        if any(step != 1 for step in self.step_sizes):
            printer.print_string(" step ")
            syntax.print_tuple(printer, self.step_sizes, printer.print_int)
        if self.res:
            printer.print_string(" reduce ")
            syntax.print_tuple(printer, self.kinds, printer.print_string_literal)
        syntax.print_result_types(printer, self)
        syntax.print_body(printer, self.body, terminator=bool(self.res))
        printer.print_op_attributes(self.attributes)


def _join(maps: Sequence[AffineMap]) -> tuple[AffineMapAttr, Attribute]:
    """One map with the results of all, and how many results each gave."""
    dimensions = max((map.num_dims for map in maps), default=0)
    symbols = max((map.num_symbols for map in maps), default=0)
    joined = AffineMap(dimensions, symbols, tuple(expr for map in maps for expr in map.results))
    groups = DenseIntOrFPElementsAttr.from_list(
        TensorType(i32, [len(maps)]), [len(map.results) for map in maps]
    )
    return AffineMapAttr(joined), groups


def split_map(joined: AffineMap, counts: Iterable[int]) -> list[AffineMap]:
    """Maps over the same operands, which share out the results of `joined`."""
    results = iter(joined.results)
    return [AffineMap(joined.num_dims, joined.num_symbols, tuple(islice(results, n))) for n in counts]


def _parse_bounds(parser: Parser, keyword: str) -> tuple[list[AffineMap], list[SSAValue]]:
    inline = InlineMap(parser)

    def parse_group() -> list[AffineExpr]:
        if parser.parse_optional_keyword(keyword):
            return syntax.parse_tuple(parser, inline.parse_expression)
        return [inline.parse_expression()]

    groups = syntax.parse_tuple(parser, parse_group)
    return [inline.map(group) for group in groups], inline.operands


def _print_bounds(
    printer: Printer, keyword: str, maps: Sequence[AffineMap], operands: Sequence[SSAValue]
) -> None:
    def print_group(map: AffineMap) -> None:
        with printer.delimited(*((f"{keyword}(", ")") if len(map.results) > 1 else ("", ""))):
            print_inline(printer, map, operands)

    syntax.print_tuple(printer, maps, print_group)
