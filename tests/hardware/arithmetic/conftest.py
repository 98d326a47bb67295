"""Lowers one op and runs its graph as the hardware would."""

import math

import pytest

from tepal.frontend.mlir.reader import parse
from tepal.hardware.arithmetic import lower
from tepal.hardware.graph import MEANING, Graph, Kind, Span, reachable, wrapped
from tepal.ir.semantics import Scalar, from_bits
from tepal.ir.types import bit_width, is_float


def evaluate(results, columns):
    """Each result's column of values, given each input's. Every node is cut to its width."""
    values, rows = dict(columns), len(next(iter(columns.values())))
    for node in reachable(results):
        operands = [values[x] for x in node.operands]
        if node.kind is Kind.CALL:
            unit = node.parameter
            (values[node],) = evaluate([unit.result], dict(zip(unit.inputs, operands, strict=True)))
        elif node.kind is not Kind.INPUT:
            width, signed = node.width, node.span.signed
            exact = map(MEANING[node.kind], [node.parameter] * rows, *operands)
            values[node] = [wrapped(value, width, signed) for value in exact]
    return [values[node] for node in results]


class Lowered:
    """The op `text`, on `%a`, `%b`, `%c` of `types`. Each of `spans` is a Span, a constant or None."""

    def __init__(self, text, types, spans=()):
        arguments = ", ".join(f"%{name}: {type}" for name, type in zip("abc", types, strict=False))
        results = "%x, %y" if "extended" in text else "%x"
        module = parse(f"func.func @f({arguments}) {{\n  {results} = {text}\n  return\n}}", "op.mlir")
        self.op = next(op for op in module.walk() if op.results)
        graph = Graph()
        self.inputs = [
            graph.node(span)
            if isinstance(span, int)
            else graph.input(name, span or Span.bits(bit_width(type)))
            for name, type, span in zip(
                "abc", self.op.operand_types, [*spans, None, None, None], strict=False
            )
        ]
        self.results = lower(self.op, self.inputs, graph)
        self.units = [node.parameter for node in reachable(self.results) if node.kind is Kind.CALL]

    def run(self, rows):
        """The results for each row, as the reference holds values."""
        columns = evaluate(self.results, dict(zip(self.inputs, zip(*rows, strict=True), strict=True)))
        for node, column, type in zip(self.results, columns, self.op.result_types, strict=True):
            assert node.width <= bit_width(type) and not (is_float(type) and node.span.signed)
            yield [from_bits(value, type) for value in column]

    def check(self, rows):
        """Compare with the reference, which shares no code with the hardware. Any NaN matches any other."""
        meaning = Scalar.of(self.op).function()
        for row, *got in zip(rows, *self.run(rows), strict=True):
            values = [from_bits(x, type) for x, type in zip(row, self.op.operand_types, strict=True)]
            try:
                expected = meaning(*values)
            except ZeroDivisionError:
                continue
            expected = [*expected] if len(got) > 1 else [expected]
            assert [*map(_identity, got)] == [*map(_identity, expected)], (self.op.name, self.inputs, values)


def _identity(value):
    return "nan" if value != value else (value, math.copysign(1, value) if isinstance(value, float) else 0)


@pytest.fixture(scope="session")
def lowered():
    return Lowered


@pytest.fixture(scope="session", name="evaluate")
def evaluate_fixture():
    return evaluate
