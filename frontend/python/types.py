"""The types that kernels are written with, and how NumPy mixes them."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerType, MemRefType, Signedness
from xdsl.dialects.builtin import f16 as ir_f16
from xdsl.dialects.builtin import f32 as ir_f32
from xdsl.dialects.builtin import f64 as ir_f64
from xdsl.ir import Attribute

from ...ir.errors import TepalError
from ...ir.limits import MAX_INTEGER_WIDTH
from ...ir.semantics.functions import saturate


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2


@dataclass(frozen=True, repr=False)
class Type:
    """A scalar type. `i32[4, 8]` is an array of it, `i32(x)` casts, and NumPy takes it as a `dtype`."""

    kind: Kind
    width: int
    is_signed: bool = True
    weak: bool = False  # one of Python's own numbers, which takes the type of what it is mixed with

    def __repr__(self) -> str:
        if self.weak:
            return ("bool", "int", "float")[self.kind]
        return ("boolean", f"{'ui'[self.is_signed]}{self.width}", f"f{self.width}")[self.kind]

    def __getitem__(self, sizes: int | slice | tuple[int | slice, ...]) -> ArrayType:
        """`:` stands for a size that comes from the data."""
        each = sizes if isinstance(sizes, tuple) else (sizes,)
        if not all(
            size == slice(None) or (isinstance(size, int | np.integer) and size >= 0) for size in each
        ):
            raise TepalError(f"the sizes of an array are whole numbers or ':', not {sizes!r}")
        return ArrayType(self, tuple(None if isinstance(size, slice) else int(size) for size in each))

    def __call__(self, value: Any) -> Any:
        """The cast, outside a kernel. Integers wrap; floats lose their fraction and saturate."""
        if self.kind is Kind.INTEGER:
            whole = (
                saturate(float(value), *self.ends) if isinstance(value, float | np.floating) else int(value)
            )
            value = (whole - self.ends[0]) % (1 << self.width) + self.ends[0]
        return self.dtype.type(value)

    @property
    def ends(self) -> tuple[int, int]:
        """The least and the greatest integer."""
        low = -(1 << self.width - 1) if self.is_signed else 0
        return low, low + (1 << self.width) - 1

    def holds(self, low: int, high: int) -> bool:
        return self.ends[0] <= low and high <= self.ends[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.kind is Kind.INTEGER:
            return np.min_scalar_type(self.ends[0] or self.ends[1])
        return np.dtype(f"f{self.width // 8}" if self.kind is Kind.FLOAT else bool)

    @property
    def ir(self) -> Attribute:
        """What `arith` computes in."""
        if self.kind is Kind.FLOAT:
            return {16: ir_f16, 32: ir_f32, 64: ir_f64}[self.width]
        return IndexType() if self == INT else IntegerType(self.width)

    @property
    def stored(self) -> Attribute:
        """What arrays, arguments and results have, so that callers know what is unsigned."""
        is_unsigned = self.kind is Kind.INTEGER and not self.is_signed
        return IntegerType(self.width, Signedness.UNSIGNED) if is_unsigned else self.ir


@dataclass(frozen=True, repr=False)
class ArrayType:
    element: Type
    shape: tuple[int | None, ...]

    def __repr__(self) -> str:
        return (
            f"{self.element}[{', '.join(':' if size is None else str(size) for size in self.shape) or '()'}]"
        )

    @property
    def stored(self) -> Attribute:
        return MemRefType(
            self.element.stored, [DYNAMIC_INDEX if size is None else size for size in self.shape]
        )


def _integer(width: int, is_signed: bool) -> Type:
    if not 1 <= width <= MAX_INTEGER_WIDTH:
        raise TepalError(f"integers have 1 to {MAX_INTEGER_WIDTH} bits, not {width}")
    return Type(Kind.INTEGER, operator.index(width), is_signed)


def signed(width: int) -> Type:
    """The two's complement integers of `width` bits. As in MLIR, `i1` is the boolean."""
    return boolean if width == 1 else _integer(width, is_signed=True)


def unsigned(width: int) -> Type:
    """The unsigned integers of `width` bits."""
    return _integer(width, is_signed=False)


i8, i16, i32, i64 = map(signed, (8, 16, 32, 64))
u8, u16, u32, u64 = map(unsigned, (8, 16, 32, 64))
f16, f32, f64 = (Type(Kind.FLOAT, width) for width in (16, 32, 64))
boolean = Type(Kind.BOOL, 1, is_signed=False)

BOOL = Type(Kind.BOOL, 1, is_signed=False, weak=True)
INT = Type(Kind.INTEGER, 64, weak=True)
FLOAT = Type(Kind.FLOAT, 64, weak=True)

_BY_DTYPE = {each.dtype: each for each in (i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64, boolean)}
_BY_CLASS = {bool: BOOL, int: INT, float: FLOAT}


def named_by(thing: object) -> Type | None:
    """The type that one of ours, a NumPy type or dtype, or `int`, `float` or `bool` stands for."""
    if isinstance(thing, np.dtype):
        return _BY_DTYPE.get(thing.newbyteorder("="))
    if isinstance(thing, type):
        if issubclass(thing, np.generic):
            return _BY_DTYPE.get(np.dtype(thing)) if not thing.__subclasses__() else None
        return next((ours for python, ours in _BY_CLASS.items() if issubclass(thing, python)), None)
    return thing if isinstance(thing, Type) else None


def strong(type: Type) -> Type:
    """What NumPy makes of a Python number on its own."""
    return Type(type.kind, type.width, type.is_signed)


def promote(a: Type, b: Type) -> Type:
    """The type that an operator works in, by NumPy 2's rules."""
    if a.weak != b.weak:
        weak, typed = (a, b) if a.weak else (b, a)
        return typed if weak.kind <= typed.kind else strong(weak)
    low, high = sorted((a, b), key=lambda each: (each.kind, each.width))
    if high.weak or low.kind is Kind.BOOL:
        return high
    if low.kind is not high.kind:
        return Type(Kind.FLOAT, max(high.width, 16 if low.width <= 8 else 32 if low.width <= 16 else 64))
    if low.is_signed == high.is_signed or (high.is_signed and high.width > low.width):
        return high
    return f64 if high.width == 64 else Type(Kind.INTEGER, max(8, 1 << high.width.bit_length()))


def join(a: Type, b: Type) -> Type | None:
    """The type of what is sometimes an `a` and sometimes a `b`. Only Python's own numbers give way."""
    return next((y for x, y in ((a, b), (b, a)) if x == y or (x.weak and x.kind <= y.kind)), None)
