"""The kinds of reduction that `affine.parallel` and `memref.atomic_rmw` name."""

import math

from xdsl.dialects.builtin import IntegerAttr, IntegerType, i64
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.utils.exceptions import VerifyException

from .dialects import arith
from .types import FLOAT_FORMATS, bit_width, element_type, is_float

# In the order of MLIR's `AtomicRMWKind`, whose numbers the generic syntax shows.
COMBINERS = {
    "addf": arith.AddfOp,
    "addi": arith.AddiOp,
    "andi": arith.AndIOp,
    "assign": None,
    "maximumf": arith.MaximumfOp,
    "maxnumf": arith.MaxnumfOp,
    "maxs": arith.MaxSIOp,
    "maxu": arith.MaxUIOp,
    "minimumf": arith.MinimumfOp,
    "minnumf": arith.MinnumfOp,
    "mins": arith.MinSIOp,
    "minu": arith.MinUIOp,
    "mulf": arith.MulfOp,
    "muli": arith.MuliOp,
    "ori": arith.OrIOp,
    "xori": arith.XOrIOp,
}
KINDS = tuple(COMBINERS)


def kind_attribute(kind: str) -> IntegerAttr[IntegerType]:
    return IntegerAttr(KINDS.index(kind), i64)


def parse_kind(parser: Parser) -> str:
    start = parser.pos
    kind = parser.parse_optional_identifier_or_str_literal()
    if kind is None or kind not in KINDS:
        parser.raise_error(f"expected a kind of reduction: one of {', '.join(KINDS)}", start)
    return kind


def verify_kind(kind: IntegerAttr, type: Attribute) -> None:
    if not 0 <= kind.value.data < len(KINDS):
        raise VerifyException(f"{kind.value.data} is not a kind of reduction")
    name = KINDS[kind.value.data]
    if name != "assign" and name.endswith("f") != is_float(element_type(type)):
        raise VerifyException(f"'{name}' cannot combine values of type {type}")


def identity_bits(kind: str, type: Attribute) -> int:
    """The bit pattern that a reduction of scalars of `type` starts from."""
    if is_float(type):
        starts = {"addf": 0.0, "mulf": 1.0, "maximumf": -math.inf, "minimumf": math.inf}
        return FLOAT_FORMATS[type].to_bits(starts.get(kind, math.nan))
    half = 1 << bit_width(type) - 1
    starts = {"muli": 1, "andi": 2 * half - 1, "minu": 2 * half - 1, "maxs": half, "mins": half - 1}
    return starts.get(kind, 0)
