"""Gives the `?` dimensions of arguments their sizes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument
from xdsl.passes import ModulePass
from xdsl.utils.hints import isa

from ...ir.dialects import memref
from ...ir.errors import TepalError
from ...ir.functions import refresh_signature, top_function
from ...ir.types import check_words, shape_of
from ..rewriting.edits import retype
from ..rewriting.emit import Emitter


@dataclass(frozen=True)
class BindSizes(ModulePass):
    """`bind-sizes{sizes="arg0=4x8","arg2=16"}`. A `memref.cast` gives the body the type it had."""

    name = "bind-sizes"

    sizes: tuple[str, ...] = ()

    @staticmethod
    def of(sizes: Mapping[str, tuple[int, ...]]) -> BindSizes:
        return BindSizes(tuple(f"{key}={'x'.join(map(str, shape))}" for key, shape in sizes.items() if shape))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, given = top_function(op), dict(map(_parse, self.sizes))
        for argument in function.body.blocks[0].args:
            _bind(function, argument, given.get(argument.index))
        refresh_signature(function)


def _parse(entry: str) -> tuple[int, tuple[int, ...]]:
    if not (match := re.fullmatch(r"arg([0-9]+)=([0-9]+(?:x[0-9]+)*)", entry)):
        raise TepalError(f'expected sizes such as "arg0=4x8", not "{entry}"')
    return int(match[1]), tuple(map(int, match[2].split("x")))


def _bind(function: FuncOp, argument: BlockArgument, sizes: tuple[int, ...] | None) -> None:
    kind, key = argument.type, f"arg{argument.index}"
    if not isa(kind, MemRefType) or None not in (declared := shape_of(kind)):
        return
    if sizes is None:
        raise TepalError(
            f"{key} has the type {kind}, and hardware needs fixed sizes; give {key} an array with --data,"
            " or its sizes in the --config file",
            function,
        )
    if len(sizes) != len(declared) or any(a not in (None, b) for a, b in zip(declared, sizes, strict=True)):
        raise TepalError(f"the sizes {list(sizes)} do not suit {key}, which has the type {kind}", function)
    check_words(sizes, f"{key} has", function)
    fixed = retype(argument, MemRefType(kind.element_type, sizes, kind.layout, kind.memory_space))
    cast = Emitter.at_start(function.body.blocks[0], function).op(memref.CastOp, fixed, to=kind)
    fixed.replace_uses_with_if(cast, lambda use: use.operation is not cast.owner)
