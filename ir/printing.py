"""IR as text that `mlir-opt` accepts."""

from __future__ import annotations

import math
from io import StringIO

from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, AnyFloat, DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstraintExpr, AffineMap, AffineSet
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from .constants import print_dense
from .dialects.affine_syntax import print_expression
from .dialects.syntax import print_tuple
from .types import FLOAT_FORMATS


class _Printer(Printer):
    """Prints constants exactly, affine expressions with few parentheses, and values under their own names."""

    def print_ssa_value(self, value: SSAValue) -> str:
        if (hint := value.name_hint) and value not in self._ssa_values:
            name, used = hint, self.ssa_names
            while name in used:
                used[hint] += 1
                name = f"{hint}_{used[hint]}"
            used[name] = 0
            self._ssa_values[value] = name
        return super().print_ssa_value(value)

    def print_float(self, value: float, type: AnyFloat) -> None:
        if math.isnan(value) and type in FLOAT_FORMATS:
            self.print_string(f"0x{FLOAT_FORMATS[type].to_bits(value):X}")
        else:
            super().print_float(value, type)

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, AffineMapAttr):
            with self.delimited(f"affine_map<{_space(attribute.data)} -> ", ">"):
                print_tuple(self, attribute.data.results, lambda expr: print_expression(self, expr))
        elif isinstance(attribute, AffineSetAttr):
            with self.delimited(f"affine_set<{_space(attribute.data)} : ", ">"):
                print_tuple(self, attribute.data.constraints, self._print_constraint)
        elif isa(attribute, DenseIntOrFPElementsAttr):
            print_dense(self, attribute)
            self.print_string(f" : {attribute.type}")
        else:
            super().print_attribute(attribute)

    def _print_constraint(self, constraint: AffineConstraintExpr) -> None:
        print_expression(self, constraint.lhs)
        self.print_string(f" {constraint.kind.value} {constraint.rhs}")


def _space(space: AffineMap | AffineSet) -> str:
    dimensions = ", ".join(f"d{n}" for n in range(space.num_dims))
    symbols = ", ".join(f"s{n}" for n in range(space.num_symbols))
    return f"({dimensions})[{symbols}]" if symbols else f"({dimensions})"


def to_text(module: Operation) -> str:
    text = StringIO()
    _Printer(stream=text).print_op(module)
    return text.getvalue() + "\n"
