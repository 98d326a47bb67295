"""Pieces of custom syntax that several ops share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, IntegerType, i64
from xdsl.ir import Attribute, Block, Dialect, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

T = TypeVar("T")

Mixed = Sequence[SSAValue | int]
"""A list of indices, of which some are literal and some are operands."""


def parse_tuple(parser: Parser, parse_item: Callable[[], T]) -> list[T]:
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_item)


def print_tuple(printer: Printer, items: Iterable[T], print_item: Callable[[T], object]) -> None:
    with printer.in_parens():
        printer.print_list(items, print_item)


def parse_index(parser: Parser) -> SSAValue:
    return parser.parse_operand(IndexType())


def parse_induction_variables(parser: Parser) -> list[Parser.Argument]:
    return parse_tuple(parser, lambda: parser.parse_argument(expect_type=False).resolve(IndexType()))


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    """`-> type`, `-> (types)` or nothing."""
    if not parser.parse_optional_punctuation("->"):
        return []
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if types is None else types


def print_result_types(printer: Printer, op: Operation) -> None:
    if op.results:
        printer.print_string(" -> ")
        print_tuple(printer, op.result_types, printer.print_attribute)


def parse_body(
    parser: Parser, terminator: Callable[[], Operation], arguments: Sequence[Parser.Argument] | None = None
) -> Region:
    """A region whose terminator may be left out."""
    region = parser.parse_region(arguments)
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[-1]
    if block.last_op is None or not block.last_op.has_trait(IsTerminator):
        block.add_op(terminator())
    return region


def print_body(printer: Printer, region: Region, *, terminator: bool) -> None:
    printer.print_string(" ")
    printer.print_region(region, print_entry_block_args=False, print_block_terminators=terminator)


def parse_mixed(parser: Parser) -> Mixed:
    """`(4, %n)`"""
    return parse_tuple(parser, lambda: parser.parse_optional_operand(IndexType()) or parser.parse_integer())


def print_mixed(printer: Printer, items: Mixed) -> None:
    print_tuple(
        printer, items, lambda x: printer.print_int(x) if isinstance(x, int) else printer.print_operand(x)
    )


def split_mixed(items: Mixed) -> tuple[DenseArrayBase, list[SSAValue]]:
    """The property and the operands that MLIR stores a mixed list in."""
    static = DenseArrayBase.from_list(i64, [x if isinstance(x, int) else DYNAMIC_INDEX for x in items])
    return static, [x for x in items if not isinstance(x, int)]


def join_mixed(static: DenseArrayBase[IntegerType], dynamic: Sequence[T]) -> list[T | int]:
    """The inverse of `split_mixed`."""
    if static.get_values().count(DYNAMIC_INDEX) != len(dynamic):
        raise VerifyException("expected an operand for each entry that is not constant")
    operands = iter(dynamic)
    return [next(operands) if x == DYNAMIC_INDEX else x for x in static.get_values()]


def dialect(name: str, namespace: Mapping[str, object], *attributes: type[Attribute]) -> Dialect:
    """The dialect of every op called `name.*` that a module defines or imports."""
    kinds = [x for x in namespace.values() if isinstance(x, type) and issubclass(x, Operation)]
    return Dialect(
        name, [x for x in kinds if getattr(x, "name", "").startswith(f"{name}.")], list(attributes)
    )
