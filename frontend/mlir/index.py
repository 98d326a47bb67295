"""The `index` dialect, read as the `arith` ops of the same meaning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import IndexType, IntegerAttr, UnregisteredAttr
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.parser import Parser

from ...ir.dialects import arith
from ...ir.dialects.syntax import parse_index

# `index.add` is `arith.addi`, and so on.
_BINARY = (
    "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu shl shrs shru and or xor"
)


def _parse_pair(parser: Parser) -> tuple[SSAValue, SSAValue]:
    lhs = parse_index(parser)
    parser.parse_punctuation(",")
    return lhs, parse_index(parser)


def _parse_comparison(parser: Parser) -> Operation:
    predicate = parser.parse_identifier()
    with parser.in_parens():
        return arith.CmpiOp(*_parse_pair(parser), predicate)


def _create_comparison(
    *, properties: dict[str, Attribute], operands: Sequence[SSAValue], **_: Any
) -> Operation:
    predicate = properties["pred"]
    assert isinstance(predicate, UnregisteredAttr)
    return arith.CmpiOp(operands[0], operands[1], predicate.value.data.strip())


def _alias(
    name: str, parse: Callable[[Parser], Operation], create: Callable[..., Operation]
) -> type[Operation]:
    """Stands for `index.<name>`. A parser calls `parse` for custom syntax and `create` for generic."""
    members = {"name": f"index.{name}", "parse": staticmethod(parse), "create": staticmethod(create)}
    return type(name, (Operation,), members)


def _binary(name: str) -> type[Operation]:
    op = next(op for op in arith.DIALECT.operations if op.name == f"arith.{name}i")
    assert issubclass(op, arith.SignlessIntegerBinaryOperation)
    return _alias(name, lambda parser: op(*_parse_pair(parser)), op.create)


def _constant(name: str, parse: Callable[[Parser], IntegerAttr]) -> type[Operation]:
    return _alias(name, lambda parser: arith.ConstantOp(parse(parser)), arith.ConstantOp.create)


DIALECT = Dialect(
    "index",
    [
        *map(_binary, _BINARY.split()),
        _constant("constant", lambda parser: IntegerAttr(parser.parse_integer(), IndexType())),
        _constant("bool.constant", lambda parser: IntegerAttr.from_bool(parser.parse_boolean())),
        _alias("cmp", _parse_comparison, _create_comparison),
        _alias("casts", arith.IndexCastOp.parse, arith.IndexCastOp.create),
        _alias("castu", arith.IndexCastUIOp.parse, arith.IndexCastUIOp.create),
    ],
)
