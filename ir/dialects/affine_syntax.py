"""Affine expressions as text: the semi-affine ones, and those written directly over SSA values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.parser import AffineParser, AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRToken

from ..limits import MAX_NESTING
from .syntax import parse_index, parse_tuple, print_tuple

_Kind = AffineBinaryOpKind
_KINDS = {kind.get_token(): kind for kind in _Kind}
_Identifier = Callable[[], AffineExpr | None]


def _combine(kind: _Kind, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """As `AffineExpr.binary`, but it also multiplies and divides by what is not constant."""
    scales = kind is _Kind.Mul and isinstance(lhs, AffineConstantExpr)
    is_affine = kind is _Kind.Add or scales or isinstance(rhs, AffineConstantExpr)
    return (AffineExpr.binary if is_affine else AffineBinaryOpExpr)(kind, lhs, rhs)


def _depth(expr: AffineExpr) -> int:
    return 1 + max(_depth(expr.lhs), _depth(expr.rhs)) if isinstance(expr, AffineBinaryOpExpr) else 0


class ExpressionParser(AffineParser):
    """Reads semi-affine expressions too, and none that is nested past the limit."""

    def __init__(self, parser: AttrParser) -> None:
        super().__init__(parser._parser_state)
        self._open = 0

    def _check_nesting(self, depth: int) -> None:
        if depth > MAX_NESTING:
            self.raise_error(
                f"this expression is nested more than {MAX_NESTING} deep; split it with affine.apply"
            )

    def _parse_primary(self, parse_optional_bare_id: _Identifier) -> AffineExpr:
        self._check_nesting(self._open)
        self._open += 1
        expr = super()._parse_primary(parse_optional_bare_id)
        self._open -= 1
        return expr

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        kind = _KINDS.get(binop.text)
        if kind not in (None, _Kind.Add, _Kind.Mul) and isinstance(rhs, AffineConstantExpr) and rhs.value < 1:
            self.raise_error(f"the right side of '{binop.text}' must be positive, not {rhs}", binop.span)
        expr = _combine(kind, lhs, rhs) if kind else lhs - rhs
        self._check_nesting(_depth(expr))
        return expr

    def _parse_affine_constraint(self, parse_optional_bare_id: _Identifier) -> AffineConstraintExpr:
        """Every constraint comes out as `e >= 0` or `e == 0`."""
        read = super()._parse_affine_constraint(parse_optional_bare_id)
        if read.kind is AffineConstraintKind.le:
            return AffineConstraintExpr(AffineConstraintKind.ge, read.rhs, read.lhs)
        return read


class InlineMap:
    """Reads expressions such as `%i + symbol(%n)`, and gathers the operands that they name."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self._dimensions: dict[SSAValue, int] = {}
        self._symbols: dict[SSAValue, int] = {}

    def parse_expression(self) -> AffineExpr:
        return ExpressionParser(self._parser)._parse_affine_expr(self._parse_operand)

    def map(self, results: Sequence[AffineExpr]) -> AffineMap:
        return AffineMap(len(self._dimensions), len(self._symbols), tuple(results))

    @property
    def operands(self) -> list[SSAValue]:
        return [*self._dimensions, *self._symbols]

    def _parse_operand(self) -> AffineExpr | None:
        if self._parser.parse_optional_keyword("symbol"):
            with self._parser.in_parens():
                return AffineExpr.symbol(
                    self._symbols.setdefault(parse_index(self._parser), len(self._symbols))
                )
        if value := self._parser.parse_optional_operand(IndexType()):
            return AffineExpr.dimension(self._dimensions.setdefault(value, len(self._dimensions)))
        return None


def parse_map_operands(parser: Parser, space: AffineMap | AffineSet) -> list[SSAValue]:
    """`(%d0, %d1)[%s0]`"""
    start = parser.pos
    dimensions = parse_tuple(parser, lambda: parse_index(parser))
    symbols = (
        parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_index(parser)) or []
    )
    if (len(dimensions), len(symbols)) != (space.num_dims, space.num_symbols):
        parser.raise_error(f"expected {space.num_dims} dimensions and {space.num_symbols} symbols", start)
    return dimensions + symbols


def print_map_operands(printer: Printer, space: AffineMap | AffineSet, operands: Sequence[SSAValue]) -> None:
    print_tuple(printer, operands[: space.num_dims], printer.print_operand)
    if space.num_symbols:
        with printer.in_square_brackets():
            printer.print_list(operands[space.num_dims :], printer.print_operand)


def print_expression(
    printer: Printer, expr: AffineExpr, dimensions: Sequence[SSAValue] = (), symbols: Sequence[SSAValue] = ()
) -> None:
    """Print `expr` with few parentheses: over the values given, or else over `d0` and `s0`."""

    def factor(expr: AffineExpr) -> None:
        if isinstance(expr, AffineBinaryOpExpr):
            with printer.in_parens():
                total(expr)
        elif isinstance(expr, AffineDimExpr) and dimensions:
            printer.print_operand(dimensions[expr.position])
        elif isinstance(expr, AffineSymExpr) and symbols:
            with printer.delimited("symbol(", ")"):
                printer.print_operand(symbols[expr.position])
        else:
            printer.print_string(str(expr))

    def term(expr: AffineExpr) -> None:
        match expr:
            case AffineBinaryOpExpr(_Kind.Mul, lhs, AffineConstantExpr(-1)):
                printer.print_string("-")
                factor(lhs)
            case AffineBinaryOpExpr(kind, lhs, rhs) if kind is not _Kind.Add:
                factor(lhs)
                printer.print_string(f" {kind.get_token()} ")
                factor(rhs)
            case _:
                factor(expr)

    def total(expr: AffineExpr) -> None:
        if not (isinstance(expr, AffineBinaryOpExpr) and expr.kind is _Kind.Add):
            return term(expr)
        total(expr.lhs)
        match expr.rhs:
            case AffineConstantExpr(value) | AffineBinaryOpExpr(_Kind.Mul, _, AffineConstantExpr(value)) if (
                value < 0
            ):
                printer.print_string(" - ")
                term(_negated(expr.rhs))
            case _:
                printer.print_string(" + ")
                term(expr.rhs)

    total(expr)


def _negated(expr: AffineExpr) -> AffineExpr:
    match expr:
        case AffineBinaryOpExpr(_Kind.Mul, lhs, AffineConstantExpr(-1)):
            return lhs
        case _:
            return -expr


def print_inline(printer: Printer, map: AffineMap, operands: Sequence[SSAValue]) -> None:
    """The inverse of `InlineMap`: the map's results, with commas between them."""
    dimensions, symbols = operands[: map.num_dims], operands[map.num_dims :]
    printer.print_list(map.results, lambda expr: print_expression(printer, expr, dimensions, symbols))
