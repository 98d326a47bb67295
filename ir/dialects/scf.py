"""The `scf` dialect: xDSL's ops with the whole of their syntax, and `scf.forall`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf as upstream
from xdsl.dialects.builtin import DenseArrayBase, IndexType, UnitAttr, i1, i64
from xdsl.dialects.scf import ConditionOp, ReduceOp, ReduceReturnOp, YieldOp
from xdsl.dialects.utils import parse_assignment, print_assignment
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from . import syntax

Ranges = tuple[syntax.Mixed, syntax.Mixed, syntax.Mixed]  # the lower bounds, the upper bounds and the steps
_Assignments = Sequence[tuple[Parser.UnresolvedArgument, UnresolvedOperand]]


def _resolve(
    parser: Parser, assignments: _Assignments, types: Sequence[Attribute]
) -> tuple[list[Parser.Argument], Sequence[SSAValue]]:
    """The block arguments and the initial values of `(%a = %x, %b = %y)`."""
    inits = parser.resolve_operands([init for _, init in assignments], types, parser.pos)
    return [argument.resolve(type) for (argument, _), type in zip(assignments, types, strict=True)], inits


class ForOp(upstream.ForOp):
    @property
    def is_unsigned(self) -> bool:
        """Whether the bounds are compared as unsigned numbers."""
        return "unsignedCmp" in self.attributes

    def ranges(self) -> Ranges:
        return [self.lb], [self.ub], [self.step]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        unsigned = parser.parse_optional_keyword("unsigned")
        variable, bounds = parser.parse_argument(expect_type=False), list[UnresolvedOperand]()
        for word in ("=", "to", "step"):
            parser.parse_characters(word)
            bounds.append(parser.parse_unresolved_operand())
        carried: _Assignments = []
        if parser.parse_optional_keyword("iter_args"):
            carried = syntax.parse_tuple(parser, lambda: parse_assignment(parser))
        arguments, inits = _resolve(parser, carried, syntax.parse_result_types(parser))
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        lower, upper, step = (parser.resolve_operand(bound, type) for bound in bounds)
        body = syntax.parse_body(parser, YieldOp, [variable.resolve(type), *arguments])
        op = cls(lower, upper, step, inits, body)
        op.attributes |= parser.parse_optional_attr_dict()
        if unsigned:
            op.attributes["unsignedCmp"] = UnitAttr()
        return op

    def print(self, printer: Printer) -> None:
        variable, *carried = self.body.block.args
        words = (" unsigned " if self.is_unsigned else " ", " = ", " to ", " step ")
        for word, value in zip(words, (variable, self.lb, self.ub, self.step), strict=True):
            printer.print_string(word)
            printer.print_operand(value)
        if carried:
            printer.print_string(" iter_args")
            pairs = zip(carried, self.iter_args, strict=True)
            syntax.print_tuple(printer, pairs, lambda pair: print_assignment(printer, *pair))
        syntax.print_result_types(printer, self)
        if variable.type != IndexType():
            printer.print_string(f" : {variable.type}")
        syntax.print_body(printer, self.body, terminator=bool(carried))
        printer.print_op_attributes(self.attributes, reserved_attr_names=["unsignedCmp"])


class IfOp(upstream.IfOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, types = parser.parse_operand(i1), syntax.parse_result_types(parser)
        then = syntax.parse_body(parser, YieldOp)
        otherwise = syntax.parse_body(parser, YieldOp) if parser.parse_optional_keyword("else") else None
        return cls(condition, types, then, otherwise, parser.parse_optional_attr_dict())


class WhileOp(upstream.WhileOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        carried = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_assignment(parser)
        )
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        arguments, inits = _resolve(parser, carried or [], type.inputs.data)
        before = parser.parse_region(arguments)
        parser.parse_keyword("do")
        op = cls(inits, type.outputs.data, before, parser.parse_region())
        if attributes := parser.parse_optional_attr_dict_with_keyword():
            op.attributes |= attributes.data
        return op


class IndexSwitchOp(upstream.IndexSwitchOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        selector, attributes = syntax.parse_index(parser), parser.parse_optional_attr_dict()
        types: Sequence[Attribute] = []
        if parser.parse_optional_punctuation("->"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        values, regions = list[int](), list[Region]()
        while parser.parse_optional_keyword("case"):
            start = parser.pos
            values.append(parser.parse_integer())
            if values[-1] >= 1 << 63:
                parser.raise_error(f"{values[-1]} is not a value of type index", start)
            regions.append(syntax.parse_body(parser, YieldOp))
        parser.parse_keyword("default")
        default = syntax.parse_body(parser, YieldOp)
        return cls(selector, DenseArrayBase.from_list(i64, values), default, regions, types, attributes)


class ExecuteRegionOp(upstream.ExecuteRegionOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        types = syntax.parse_result_types(parser)
        parser.parse_optional_keyword("no_inline")
        op = cls(types, parser.parse_region())
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        syntax.print_result_types(printer, self)
        syntax.print_body(printer, self.region, terminator=True)
        printer.print_op_attributes(self.attributes)


def _parse_ranges(parser: Parser) -> list[syntax.Mixed]:
    """`= (lower) to (upper) step (steps)`"""
    lists: list[syntax.Mixed] = []
    for word in ("=", "to", "step"):
        parser.parse_characters(word)
        lists.append(syntax.parse_mixed(parser))
    return lists


def _print_ranges(printer: Printer, body: Region, *lists: syntax.Mixed) -> None:
    for word, items in zip((" ", " = ", " to ", " step "), (body.block.args, *lists), strict=True):
        printer.print_string(word)
        syntax.print_mixed(printer, items)


class ParallelOp(upstream.ParallelOp):
    def ranges(self) -> Ranges:
        return self.lowerBound, self.upperBound, self.step

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variables = syntax.parse_induction_variables(parser)
        lower, upper, steps = (syntax.split_mixed(items)[1] for items in _parse_ranges(parser))
        inits: list[UnresolvedOperand] = []
        if parser.parse_optional_keyword("init"):
            inits = syntax.parse_tuple(parser, parser.parse_unresolved_operand)
        values = parser.resolve_operands(inits, syntax.parse_result_types(parser), parser.pos)
        op = cls(lower, upper, steps, syntax.parse_body(parser, ReduceOp, variables), values)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        _print_ranges(printer, self.body, *self.ranges())
        if self.initVals:
            printer.print_string(" init ")
            syntax.print_tuple(printer, self.initVals, printer.print_operand)
        syntax.print_result_types(printer, self)
        syntax.print_body(printer, self.body, terminator=bool(self.initVals))
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends the body of `scf.forall`. Only tensor programs put anything in its region."""

    name = "scf.forall.in_parallel"

    region = region_def()

    traits = traits_def(IsTerminator(), NoTerminator(), Pure())
    assembly_format = "$region attr-dict"

    def __init__(self) -> None:
        super().__init__(regions=[Region(Block())])


@irdl_op_definition
class ForallOp(IRDLOperation):
    name = "scf.forall"

    dynamicLowerBound = var_operand_def(IndexType)
    dynamicUpperBound = var_operand_def(IndexType)
    dynamicStep = var_operand_def(IndexType)
    outputs = var_operand_def()
    body = region_def("single_block")

    staticLowerBound = prop_def(DenseArrayBase.constr(i64))
    staticUpperBound = prop_def(DenseArrayBase.constr(i64))
    staticStep = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(RecursiveMemoryEffect())

    def __init__(self, lower: syntax.Mixed, upper: syntax.Mixed, steps: syntax.Mixed, body: Region) -> None:
        static, dynamic = zip(*map(syntax.split_mixed, (lower, upper, steps)), strict=True)
        properties = {"staticLowerBound": static[0], "staticUpperBound": static[1], "staticStep": static[2]}
        super().__init__(operands=[*dynamic, []], properties=properties, regions=[body])

    def ranges(self) -> Ranges:
        return (
            syntax.join_mixed(self.staticLowerBound, self.dynamicLowerBound),
            syntax.join_mixed(self.staticUpperBound, self.dynamicUpperBound),
            syntax.join_mixed(self.staticStep, self.dynamicStep),
        )

    def verify_(self) -> None:
        if any(self.body.block.arg_types != (IndexType(),) * len(items) for items in self.ranges()):
            raise VerifyException("expected a lower bound, an upper bound and a step for each index variable")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variables = syntax.parse_induction_variables(parser)
        if parser.parse_optional_keyword("in"):
            lower, upper, steps = [0] * len(variables), syntax.parse_mixed(parser), [1] * len(variables)
        else:
            lower, upper, steps = _parse_ranges(parser)
        op = cls(lower, upper, steps, syntax.parse_body(parser, InParallelOp, variables))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        _print_ranges(printer, self.body, *self.ranges())
        syntax.print_body(printer, self.body, terminator=False)
        printer.print_op_attributes(self.attributes)


DIALECT = syntax.dialect("scf", globals())
