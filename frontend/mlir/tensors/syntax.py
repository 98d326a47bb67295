"""The ops of `linalg`, `tensor`, `bufferization` and `ml_program`, and their custom syntax.

None of them outlasts reading, so they share one definition, and are checked as they are lowered.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.traits import IsTerminator

from ....ir.dialects.syntax import parse_index, parse_result_types, parse_tuple, split_mixed
from .named import is_named

_PROPERTIES = """
operandSegmentSizes indexing_maps strides dilations cast kind fun permutation dimensions dimension dim
reassociation static_offsets static_sizes static_strides static_low static_high static_output_shape
sym_name global value
"""


@dataclass
class _Parts:
    """Reads an op's text piece by piece."""

    parser: Parser
    operands: list[SSAValue] = field(default_factory=list)
    results: list[Attribute] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)

    def value(self) -> SSAValue:
        """Its type comes later, so it must be defined already."""
        operand = self.parser.parse_unresolved_operand()
        known = self.parser.ssa_values.get(operand.operand_name, ())
        if operand.index >= len(known):
            self.parser.raise_error(f"{operand.span.text} is not defined here", operand.span)
        return known[operand.index]

    def operand(self) -> None:
        self.operands.append(self.value())

    def several(self) -> list[SSAValue]:
        if not self.parser.lexer.input.content.startswith("%", self.parser.pos):
            return []
        values = [self.value()]
        while self.parser.parse_optional_punctuation(","):
            values.append(self.value())
        return values

    def types(self) -> list[Attribute]:
        return [*self.parser.parse_comma_separated_list(self.parser.Delimiter.NONE, self.parser.parse_type)]

    def typed(self) -> int:
        """`%a, %b : type, type`, or nothing. Gives their number."""
        start, values = self.parser.pos, self.several()
        if values:
            self.parser.parse_punctuation(":")
            if (types := self.types()) != [value.type for value in values]:
                self.parser.raise_error(f"these are not of the types {', '.join(map(str, types))}", start)
        self.operands += values
        return len(values)

    def indices(self) -> None:
        if found := self.parser.parse_optional_comma_separated_list(
            self.parser.Delimiter.SQUARE, partial(parse_index, self.parser)
        ):
            self.operands += found

    def mixed(self, name: str) -> None:
        def item() -> SSAValue | int:
            return self.parser.parse_optional_operand(IndexType()) or self.parser.parse_integer()

        items = self.parser.parse_comma_separated_list(self.parser.Delimiter.SQUARE, item)
        self.attributes[name], varying = split_mixed(items)
        self.operands += varying

    def number(self, name: str) -> None:
        """`name(1)`"""
        self.parser.parse_keyword(name)
        with self.parser.in_parens():
            self.attributes[name] = IntegerAttr(self.parser.parse_integer(), i64)

    def dictionary(self) -> None:
        self.attributes |= self.parser.parse_optional_attr_dict()

    def skip(self, *words: str) -> None:
        for word in words:
            self.parser.parse_optional_keyword(word)

    def signature(self, *joints: str, result: int = -1) -> Attribute:
        """`: type to type`. Gives the one at `result`."""
        self.dictionary()
        self.parser.parse_punctuation(":")
        types = [self.parser.parse_type()]
        for joint in joints:
            self.parser.parse_keyword(joint)
            types.append(self.parser.parse_type())
        return types[result]

    def function_type(self) -> None:
        self.dictionary()
        self.parser.parse_punctuation(":")
        self.results += self.parser.parse_function_type().outputs

    def ins_and_outs(self) -> Sequence[SSAValue]:
        """Gives the outs."""
        counts = [0, 0]
        for at, word in enumerate(("ins", "outs")):
            if self.parser.parse_optional_keyword(word):
                with self.parser.in_parens():
                    counts[at] = self.typed()
        self.attributes["operandSegmentSizes"] = DenseArrayBase.from_list(i32, counts)
        return self.operands[counts[0] :]


def _structured(p: _Parts, name: str) -> None:
    """`linalg.generic`, and the named ops."""
    for word in ("kind", "indexing_maps"):
        if p.parser.parse_optional_keyword(word):
            p.parser.parse_punctuation("=")
            p.attributes[word] = p.parser.parse_attribute()
    p.dictionary()
    p.ins_and_outs()
    if p.parser.parse_optional_keyword("attrs"):
        p.parser.parse_punctuation("=")
        p.dictionary()
    if name == "linalg.generic":
        p.regions.append(p.parser.parse_region())
    else:
        p.dictionary()
    p.results += parse_result_types(p.parser)


def _with_axes(p: _Parts, name: str) -> None:
    """`map`, `reduce`, `transpose` and `broadcast`, whose results are not spelt out."""
    has_body = name in ("linalg.map", "linalg.reduce")
    payload, properties = None, {}
    if has_body and p.parser.parse_optional_punctuation("{"):
        payload = p.parser.ctx.get_op(p.parser.parse_identifier())
        properties = p.parser.parse_optional_attr_dict()
        p.parser.parse_punctuation("}")
    p.dictionary()
    outs = p.ins_and_outs()
    p.results += [each.type for each in outs if isinstance(each.type, TensorType)]
    for word in ("dimensions", "permutation"):
        if p.parser.parse_optional_keyword(word):
            p.parser.parse_punctuation("=")
            p.mixed(word)
    p.dictionary()
    if payload:
        block = Block(arg_types=[each.type.element_type for each in p.operands])  # pyright: ignore
        given = block.args[::-1] if name == "linalg.reduce" else block.args[:-1]
        step = payload.create(operands=given, result_types=[block.args[-1].type], properties=properties)
        block.add_ops([step, op_named("linalg.yield").create(operands=step.results)])  # pyright: ignore
        p.regions.append(Region(block))
    elif has_body:
        p.regions.append(p.parser.parse_region(parse_tuple(p.parser, p.parser.parse_argument)))


def _softmax(p: _Parts) -> None:
    p.dictionary()
    p.number("dimension")
    p.ins_and_outs()
    p.results += parse_result_types(p.parser)


def _yield(p: _Parts) -> None:
    p.dictionary()
    p.typed()


def _index(p: _Parts) -> None:
    p.attributes["dim"] = IntegerAttr(p.parser.parse_integer(), i64)
    p.results.append(p.signature())


def _empty(p: _Parts) -> None:
    p.operands += parse_tuple(p.parser, partial(parse_index, p.parser))
    if p.parser.parse_optional_keyword("copy"):
        p.attributes["value"] = UnitAttr()
        p.operands += parse_tuple(p.parser, p.value)
    p.results.append(p.signature())


def _plain(p: _Parts, *joints: str, result: Callable[[Any], Attribute] = lambda type: type) -> None:
    """Operands, perhaps with indices, and types."""
    p.operands += p.several()
    if p.parser.parse_optional_keyword("into"):
        p.operand()
    p.indices()
    p.skip("restrict", "writable", "read_only")
    p.results.append(result(p.signature(*joints)))


def _slice(p: _Parts, joint: str) -> None:
    p.operand()
    if joint == "into":
        p.parser.parse_keyword("into")
        p.operand()
    for name in ("static_offsets", "static_sizes", "static_strides"):
        p.mixed(name)
    p.results.append(p.signature(joint))


def _regroup(p: _Parts) -> None:
    p.operand()
    p.attributes["reassociation"] = p.parser.parse_attribute()
    if p.parser.parse_optional_keyword("output_shape"):
        p.mixed("static_output_shape")
    p.results.append(p.signature("into"))


def _reshape(p: _Parts) -> None:
    p.operand()
    p.operands += parse_tuple(p.parser, p.value)
    p.function_type()


def _concat(p: _Parts) -> None:
    p.number("dim")
    p.operands += p.several()
    p.function_type()


def _pad(p: _Parts) -> None:
    p.operand()
    p.skip("nofold")
    for side in ("low", "high"):
        p.parser.parse_keyword(side)
        p.mixed(f"static_{side}")
    p.regions.append(p.parser.parse_region())
    p.results.append(p.signature("to"))


def _generate(p: _Parts) -> None:
    p.operands += p.several()
    p.regions.append(p.parser.parse_region())
    p.results.append(p.signature())


def _materialize(p: _Parts) -> None:
    p.operand()
    p.parser.parse_keyword("in")
    p.skip("restrict", "writable")
    p.operand()
    p.function_type()


def _global(p: _Parts) -> None:
    p.skip("public", "private", "nested", "mutable")
    p.attributes["sym_name"] = p.parser.parse_symbol_name()
    if p.parser.parse_optional_punctuation("("):
        p.attributes["value"] = p.parser.parse_attribute()
        p.parser.parse_punctuation(")")
    p.signature()
    p.dictionary()


def _use_global(p: _Parts) -> None:
    p.attributes["global"] = StringAttr(p.parser.parse_symbol_name().data)
    if p.parser.parse_optional_punctuation("="):
        p.operand()
    type = p.signature()
    p.results += [] if p.operands else [type]
    p.dictionary()


_SYNTAX: dict[str, Callable[[_Parts], None]] = {
    **{
        f"linalg.{x}": partial(_with_axes, name=f"linalg.{x}")
        for x in ("map", "reduce", "transpose", "broadcast")
    },
    "linalg.generic": partial(_structured, name="linalg.generic"),
    "linalg.softmax": _softmax,
    "linalg.index": _index,
    **dict.fromkeys(("linalg.yield", "tensor.yield"), _yield),
    **dict.fromkeys(("tensor.empty", "bufferization.alloc_tensor"), _empty),
    **dict.fromkeys(("tensor.insert", "tensor.splat", "tensor.from_elements"), _plain),
    **dict.fromkeys(("tensor.dim", "tensor.rank"), partial(_plain, result=lambda _: IndexType())),
    "tensor.extract": partial(_plain, result=lambda type: type.element_type),
    **dict.fromkeys(
        ("tensor.cast", "tensor.bitcast", *(f"bufferization.to_{x}" for x in ("tensor", "buffer", "memref"))),
        lambda p: _plain(p, "to"),
    ),
    "tensor.extract_slice": partial(_slice, joint="to"),
    "tensor.insert_slice": partial(_slice, joint="into"),
    **dict.fromkeys(("tensor.collapse_shape", "tensor.expand_shape"), _regroup),
    "tensor.reshape": _reshape,
    "tensor.concat": _concat,
    "tensor.pad": _pad,
    "tensor.generate": _generate,
    "bufferization.materialize_in_destination": _materialize,
    "ml_program.global": _global,
    **{f"ml_program.global_{x}": _use_global for x in ("load", "load_const", "store")},
}


class WholeOp(IRDLOperation):
    given = var_operand_def()
    made = var_result_def()
    bodies = var_region_def()


@cache
def op_named(name: str) -> type[Operation] | None:
    if (syntax := _SYNTAX.get(name)) is None and not is_named(name):
        return None

    def parse(cls: type[Operation], parser: Parser) -> Operation:
        p = _Parts(parser)
        (syntax or partial(_structured, name=name))(p)
        return cls.create(
            operands=p.operands, result_types=p.results, attributes=p.attributes, regions=p.regions
        )

    members = {f"_{each}_": opt_prop_def(prop_name=each) for each in _PROPERTIES.split()}
    traits = {"traits": traits_def(IsTerminator())} if name.endswith(".yield") else {}
    return irdl_op_definition(
        type(name, (WholeOp,), {"name": name, "parse": classmethod(parse), **members, **traits})
    )
