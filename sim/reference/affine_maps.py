"""Affine expressions as Python source."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineDimExpr, AffineExpr, AffineMap, AffineSymExpr
from xdsl.ir.affine import AffineBinaryOpKind as Kind

from .program import Transcript

_TEMPLATES = {
    Kind.Add: "({} + {})",
    Kind.Mul: "({} * {})",
    Kind.Mod: "({} % {})",
    Kind.FloorDiv: "({} // {})",
    Kind.CeilDiv: "(-(-{} // {}))",
}


def expression(expr: AffineExpr, operands: Sequence[str], dimensions: int) -> str:
    match expr:
        case AffineBinaryOpExpr(kind, lhs, rhs):
            return _TEMPLATES[kind].format(*(expression(side, operands, dimensions) for side in (lhs, rhs)))
        case AffineDimExpr(position):
            return operands[position]
        case AffineSymExpr(position):
            return operands[dimensions + position]
        case _:
            return f"({expr})"


def expressions(program: Transcript, map: AffineMap, operands: Sequence[SSAValue]) -> list[str]:
    names = program.names(operands)
    return [expression(expr, names, map.num_dims) for expr in map.results]


def extreme(program: Transcript, which: str, map: AffineMap, operands: Sequence[SSAValue]) -> str:
    """The "min" or the "max" of the map's results."""
    results = expressions(program, map, operands)
    return results[0] if len(results) == 1 else f"{which}({', '.join(results)})"
