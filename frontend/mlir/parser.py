"""xDSL's parser, extended for ops: source locations, exact names, and errors that say what to do."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import ChainMap
from collections.abc import Sequence
from typing import Any, cast

from xdsl.dialects.builtin import (
    DenseResourceAttr,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    StringAttr,
    UnregisteredOp,
)
from xdsl.dialects.func import Func
from xdsl.ir import AttributeInvT, Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Token

from ...ir.context import make_context
from ...ir.errors import Place, TepalError, respelling
from .discardable import TolerantParser, Unread
from .messages import reason

TENSOR_DIALECTS = ("tensor", "linalg", "bufferization", "ml_program")

_FROM_TOSA = (
    "mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg-named,tosa-to-linalg,"
    "tosa-to-arith{include-apply-rescale=true},tosa-to-tensor,tosa-to-scf),canonicalize)'"
)
_ADVICE = {
    "tosa": f"lower it to linalg first, with: {_FROM_TOSA}",
    "shape": "lower it first, with: mlir-opt --shape-to-shape-lowering --convert-shape-to-std",
    **dict.fromkeys(
        ("torch", "stablehlo", "mhlo", "onnx"), "have the tool that made it lower it to linalg on tensors"
    ),
    **dict.fromkeys(TENSOR_DIALECTS, "write it with linalg.generic, slices and reshapes"),
}


class _Lines:
    """Turns positions in a text into places."""

    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def place(self, position: int) -> Place:
        line = bisect_right(self._starts, position)
        return Place(self._name, line, position - self._starts[line - 1] + 1)

    def location(self, position: int) -> FileLineColLoc:
        place = self.place(position)
        return FileLineColLoc(StringAttr(place.file), IntAttr(place.line), IntAttr(place.column))


class _OperationParser(TolerantParser):
    def __init__(self, text: str, name: str, lines: _Lines) -> None:
        super().__init__(make_context(), text, name)
        self.ctx.register_dialect("index", _index_dialect)
        self._lines = lines
        self._start = 0  # of the op being read
        self._undefined: dict[str, Span] = {}
        self._resource_users: list[tuple[Operation, str, DenseResourceAttr, int]] = []

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            module = super().parse_module(allow_implicit_module)
            for op, key, resource, start in self._resource_users:
                self._start = start
                op.properties[key] = self.resource_data(resource, start)
        except ParseError as error:
            if self._undefined and error.msg.startswith("values used but not defined"):
                span = next(iter(self._undefined.values()))
                self.raise_error(f"{span.text} is not defined here", span)
            if error.msg.startswith("Could not parse entire input"):
                self.raise_error("expected an operation, such as func.func")
            raise
        except Exception as error:  # xDSL's constructors raise all kinds of exception at malformed input
            self.raise_error(reason(error), self._start)
        for op in module.walk():
            if not isinstance(op.location, FileLineColLoc):
                parent = op.parent_op()
                op.location = parent.location if parent else self._lines.location(0)
        return module

    def parse_operation(self) -> Operation:
        outer, self._start = self._start, self.pos
        op = super().parse_operation()
        op.location = self._lines.location(self._start)
        _sort_attributes(op)
        for key, value in op.properties.items():
            self.need(value)
            if isinstance(value, DenseResourceAttr):
                self._resource_users.append((op, key, value, self._start))
        self._start = outer
        return op

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        """xDSL copies the table of values for each region; give it a table whose copy costs nothing."""
        outer = self.ssa_values
        self.ssa_values = cast("dict[str, tuple[SSAValue, ...]]", ChainMap({}, outer))
        with self.nested():
            region = super().parse_optional_region(arguments)
        self.ssa_values = outer
        return region

    def _parse_block(self) -> Block:
        if (token := self._current_token).kind is Token.EOF:
            self.raise_error("the file ends before the '}' of this operation", self._start)
        if token.kind is not Token.CARET_IDENT:
            self.raise_error(f"expected an operation or '}}', got '{token.text[:20]}'")
        if token.text[1:] in self.blocks and token.text[1:] not in self.forward_block_references:
            self.raise_error(f"the block {token.text} is already defined")
        name = self._consume_token().text[1:]
        block = self._get_block_from_name(token.span)
        self.blocks[name] = (block, token.span)
        self.forward_block_references.pop(name)
        self._parse_optional_block_arg_list(block)
        self.parse_punctuation(":")
        self._parse_block_body(block)
        return block

    def parse_optional_successor(self) -> Block | None:
        token = self._parse_optional_token(Token.CARET_IDENT)
        return token and self._get_block_from_name(token.span)

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        """A loop's variable may have a location, though it has no type."""
        argument = super().parse_optional_argument(expect_type)
        if argument is not None:
            self.parse_optional_location()
        return argument

    def resolve_operand(self, operand: UnresolvedOperand, type: AttributeInvT) -> SSAValue[AttributeInvT]:
        if operand.operand_name not in self.ssa_values:
            self._undefined.setdefault(operand.operand_name, operand.span)
        return super().resolve_operand(operand, type)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        self._undefined.pop(name, None)
        for value in values:
            if SSAValue.is_valid_name(name):
                value._name = name  # the setter of `name_hint` would make both %x_0 and %x_1 into x

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if (dialect := name.partition(".")[0]) in TENSOR_DIALECTS:
            from .tensors.syntax import op_named

            if whole := op_named(name):
                return whole
        op_type = super()._get_op_by_name(name)
        if not issubclass(op_type, UnregisteredOp):
            return op_type
        if dialect in _ADVICE:
            self.raise_error(f"'{name}' is not supported; {_ADVICE[dialect]}", self._start)
        if any(op.name == f"func.{name}" for op in Func.operations):
            self.raise_error(
                f"'{name}' is not directly inside a func.func; check the braces, or write func.{name}",
                self._start,
            )
        known = [op.name for op in self.ctx.loaded_ops if not issubclass(op, UnregisteredOp)]
        advice = "write it with the affine, scf, arith, math and memref operations that tepal knows"
        advice = respelling(name, known, likeness=0.88) or advice
        self.raise_error(f"the operation '{name}' is not supported; {advice}", self._start)


def _index_dialect() -> Dialect:
    from .index import DIALECT

    return DIALECT


def _sort_attributes(op: Operation) -> None:
    """Make properties of just the attributes that the op's definition names, wherever they were.

    Any other that could not be read goes.
    """
    assert isinstance(op, IRDLOperation)
    defined = op.get_irdl_definition().properties
    everything = op.properties | op.attributes
    op.properties = {key: value for key, value in everything.items() if key in defined}
    op.attributes = {key: x for key, x in everything.items() if not (key in defined or isinstance(x, Unread))}


def read_module(text: str, name: str) -> ModuleOp:
    """The module as written, not yet verified."""
    lines = _Lines(text, name)
    try:
        return _OperationParser(text, name, lines).parse_module()
    except ParseError as error:
        ends = error.span.start >= len(text.rstrip()) > 0
        message = "the file ends too soon: " * ends + reason(error)
        raise TepalError(message, lines.place(error.span.start)) from None
