"""What each named op of `linalg` stands for: its indexing maps and its body."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerType,
    UnregisteredAttr,
    i1,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from ....ir.dialects import arith
from ....ir.errors import TepalError
from ....ir.types import bit_width, is_float, is_integer
from ....passes.rewriting.emit import SCALAR_OPS, Emitter

Body = Callable[
    [Emitter, Sequence[SSAValue], Attribute], SSAValue
]  # from its arguments and the result's type

# The letters of each operand's indices, and then the order of the loops.
_PRODUCTS = {
    "dot": "k,k,:k",
    "matvec": "mk,k,m:mk",
    "vecmat": "k,kn,n:nk",
    "matmul": "mk,kn,mn:mnk",
    "matmul_transpose_a": "km,kn,mn:mnk",
    "matmul_transpose_b": "mk,nk,mn:mnk",
    "quantized_matmul": "mk,kn,,,mn:mnk",
    "batch_matvec": "bmk,bk,bm:bmk",
    "batch_vecmat": "bk,bkn,bn:bnk",
    "batch_matmul": "bmk,bkn,bmn:bmnk",
    "batch_matmul_transpose_a": "bkm,bkn,bmn:bmnk",
    "batch_matmul_transpose_b": "bmk,bnk,bmn:bmnk",
    "quantized_batch_matmul": "bmk,bkn,,,bmn:bmnk",
    "batch_reduce_matmul": "bmk,bkn,mn:bmnk",
    "mmt4d": "mkxz,nkyz,mnxy:mnkxyz",
    "batch_mmt4d": "bmkxz,bnkyz,bmnxy:bmnkxyz",
    "contract": "",
}
_CONVOLUTION = re.compile(r"(depthwise_)?conv_([123])d(?:_([ngcdhw]+)_([fgcmdhw]+))?(_q)?")
_POOLING = re.compile(r"pooling_([ncdhw]+)_(sum|m(?:ax|in)(?:_unsigned)?)")
_SPACE = "dhw"

# The op for floats, for integers, and for i1 if that differs.
_FUNCTIONS = {
    "add": "addf addi ori",
    "sub": "subf subi",
    "mul": "mulf muli andi",
    "div": "divf divsi",
    "div_unsigned": "divf divui",
    **{x: f"{x[:3]}imumf {x[:3]}si" for x in ("max", "min", "max_signed", "min_signed")},
    **{f"{x}_unsigned": f"{x}imumf {x}ui" for x in ("max", "min")},
    "abs": "absf",
    "select": "select select",
    **{
        x: x for x in ("negf", "powf", "exp", "log", "erf", "tanh", "ceil", "floor", "round", "sqrt", "rsqrt")
    },
}
_BY_KIND = ("elementwise", "elemwise_unary", "elemwise_binary")
_ELEMENTWISE = (*_FUNCTIONS, "square", "reciprocal", "copy", "fill", *_BY_KIND)


def is_named(name: str) -> bool:
    dialect, _, own = name.partition(".")
    is_window = _CONVOLUTION.fullmatch(own) or _POOLING.fullmatch(own)
    return dialect == "linalg" and bool(own in _PRODUCTS or own in _ELEMENTWISE or is_window)


def integers(op: Operation, name: str, default: Sequence[int] | None = None) -> list[int]:
    given = op.properties.get(name)
    if isinstance(given, DenseArrayBase | DenseIntOrFPElementsAttr):
        return [int(each) for each in given.get_values()]  # pyright: ignore
    if given is None and default is not None:
        return list(default)
    raise TepalError(f"'{op.name}' needs a list of integers as its '{name}'", op)


def _word(op: Operation, name: str) -> str:
    """Of an attribute such as `#linalg.type_fn<cast_unsigned>`."""
    given = op.properties.get(name)
    return given.value.data.strip() if isinstance(given, UnregisteredAttr) else ""


def _maps(operands: Sequence[Sequence[AffineExpr]], count: int) -> list[AffineMap]:
    return [AffineMap(count, 0, tuple(each)) for each in operands]


def _by_letters(operands: Sequence[str], order: str) -> list[AffineMap]:
    return _maps([[AffineExpr.dimension(order.index(x)) for x in each] for each in operands], len(order))


def _windows(op: Operation, image: str, kernel: str, result: str, scalars: int) -> list[AffineMap]:
    """Capitals are the window's own dimensions. The sum runs in the order of the kernel's."""
    kernel = "".join(x.upper() if x in _SPACE else x for x in kernel)
    order, space = result + "".join(x for x in kernel if x not in result), [x for x in image if x in _SPACE]
    steps, gaps = (
        dict(zip(space, integers(op, x, [1] * len(space)), strict=True)) for x in ("strides", "dilations")
    )
    if min(*steps.values(), *gaps.values()) < 1:
        raise TepalError("strides and dilations must be positive", op)

    def index(letter: str) -> AffineExpr:
        own = AffineExpr.dimension(order.index(letter))
        if letter not in space:
            return own
        return own * steps[letter] + AffineExpr.dimension(order.index(letter.upper())) * gaps[letter]

    return [
        *_maps([[*map(index, image)]], len(order)),
        *_by_letters([kernel, *[""] * scalars, result], order),
    ]


def maps_of(op: Operation, ranks: Sequence[int]) -> list[AffineMap]:
    """For each operand, which has that rank."""
    name, given = op.name.removeprefix("linalg."), op.properties.get("indexing_maps")
    if isinstance(given, ArrayAttr) and all(isinstance(each, AffineMapAttr) for each in given):
        return [each.data for each in given]  # pyright: ignore
    if given is not None or name in ("generic", "contract"):
        raise TepalError(f"'{op.name}' needs an affine map for each operand as its 'indexing_maps'", op)
    if name in _PRODUCTS:
        operands, order = _PRODUCTS[name].split(":")
        return _by_letters(operands.split(","), order)
    if found := _CONVOLUTION.fullmatch(name):
        image, kernel = (found[at] or _SPACE[-int(found[2]) :] for at in (3, 4))
        result = image + "m" * ("m" in kernel) if found[1] else image.replace("c", "f")
        return _windows(op, image, kernel, result, 2 * bool(found[5]))
    if found := _POOLING.fullmatch(name):
        return _windows(op, found[1], "".join(x for x in found[1] if x in _SPACE), found[1], 0)
    count = ranks[0] if name == "reduce" else ranks[-1]
    every = [AffineExpr.dimension(at) for at in range(count)]
    if name == "transpose":
        return _maps([[every[integers(op, "permutation").index(at)] for at in range(count)], every], count)
    if name in ("reduce", "broadcast"):
        fewer = [x for at, x in enumerate(every) if at not in integers(op, "dimensions")]
        half = len(ranks) // 2
        return _maps([every] * half + [fewer] * half if name == "reduce" else [fewer, every], count)
    return _maps([every if rank else [] for rank in ranks], count)


def _cast(e: Emitter, value: SSAValue, to: Attribute, is_signed: bool = True) -> SSAValue:
    source = value.type
    if source == to or (is_integer(source) and is_integer(to)):
        return e.resize(value, to, is_signed=is_signed)
    if is_float(source) and is_float(to):
        return e.op(arith.ExtFOp if bit_width(to) > bit_width(source) else arith.TruncFOp, value, to=to)
    if isinstance(source, IntegerType):
        return e.op(arith.SIToFPOp if is_signed else arith.UIToFPOp, value, to=to)
    return e.op(arith.FPToSIOp if is_signed else arith.FPToUIOp, value, to=to)


def apply(e: Emitter, name: str, *operands: SSAValue) -> SSAValue:
    type = operands[-1].type
    if name in ("square", "reciprocal"):
        return (
            apply(e, "mul", *operands * 2)
            if name == "square"
            else apply(e, "div", e.number(1, type), *operands)
        )
    kinds = _FUNCTIONS.get(name, "").split()
    fitting = (
        kinds[:1] if is_float(type) else kinds[1:][-1 if type == i1 else 0 :][:1] if is_integer(type) else []
    )
    if not fitting:
        raise TepalError(f"'{e.origin.name}' has no function '{name}' of {type}", e.origin)
    return e.op(SCALAR_OPS.get(f"arith.{fitting[0]}") or SCALAR_OPS[f"math.{fitting[0]}"], *operands, to=type)


def body_of(op: Operation) -> tuple[Body, bool]:
    """And whether it reads what its result held before."""
    name = op.name.removeprefix("linalg.")
    cast = partial(_cast, is_signed="unsigned" not in name + _word(op, "cast"))

    def accumulate(e: Emitter, given: Sequence[SSAValue], to: Attribute) -> SSAValue:
        factors = [cast(e, each, to) for each in given[:-1]]
        if zeros := factors[2:]:
            factors = [apply(e, "sub", *pair) for pair in zip(factors[:2], zeros, strict=True)]
        return apply(e, "add", given[-1], apply(e, "mul", *factors))

    if found := _POOLING.fullmatch(name):
        return lambda e, given, to: apply(
            e, found[2].replace("sum", "add"), given[-1], cast(e, given[0], to)
        ), True
    if name in _PRODUCTS or _CONVOLUTION.fullmatch(name):
        return accumulate, True
    if name in ("copy", "fill", "transpose", "broadcast"):
        return lambda e, given, to: cast(e, given[0], to), False
    if name in _BY_KIND[1:]:
        default = "exp" if name.endswith("unary") else "add"
        return lambda e, given, to: apply(
            e, _word(op, "fun") or default, *(cast(e, x, to) for x in given)
        ), False
    return lambda e, given, to: apply(e, _word(op, "kind") or name, *given), False
