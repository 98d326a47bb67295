"""The types that kernels are written with, and how NumPy mixes them."""

from __future__ import annotations

import builtins
import operator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerType, MemRefType, Signedness
from xdsl.dialects.builtin import f16 as ir_f16
from xdsl.dialects.builtin import f32 as ir_f32
from xdsl.dialects.builtin import f64 as ir_f64
from xdsl.ir import Attribute

from ...ir.errors import TepalError
from ...ir.limits import MAX_INTEGER_WIDTH
from ...ir.semantics.functions import saturate
from ...ir.spans import Span, wrapped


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
    subclass: builtins.type | None = None  # of `int` or `float`, such as an enum; to NumPy it is not weak

    def __repr__(self) -> str:
        if self.weak:
            return (self.subclass or _CLASSES[self.kind]).__name__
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
        if self.weak:
            number = _CLASSES[self.kind](value)
            return self.subclass(number) if self.subclass else number
        if getattr(value, "ndim", 0):
            return np.array([*map(self, value.flat)], self.dtype).reshape(value.shape)
        if self.kind is Kind.INTEGER:
            whole = (
                saturate(float(value), *self.ends) if isinstance(value, float | np.floating) else int(value)
            )
            value = wrapped(whole, self.width, self.is_signed)
        return OddInteger(self, value) if self.is_odd else self.dtype.type(value)

    @property
    def is_int(self) -> bool:
        """Whether it is Python's integer, which never wraps. `width` is then only that of a parameter."""
        return self.weak and self.kind is Kind.INTEGER

    @property
    def is_odd(self) -> bool:
        """Whether it is an integer of a width that NumPy lacks."""
        return self.kind is Kind.INTEGER and self.width not in (8, 16, 32, 64)

    @cached_property
    def ends(self) -> Span:
        return Span.bits(self.width, self.is_signed)

    def holds(self, low: int, high: int) -> bool:
        return self.ends[0] <= low and high <= self.ends[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.kind is Kind.INTEGER:
            holder = np.min_scalar_type(self.ends[0] or self.ends[1])
            return np.dtype(holder, metadata={"tepal": self}) if self.is_odd else holder
        return np.dtype(f"f{self.width // 8}" if self.kind is Kind.FLOAT else bool)

    @cached_property
    def ir(self) -> Attribute:
        """What `arith` computes in."""
        if self.kind is Kind.FLOAT:
            return {16: ir_f16, 32: ir_f32, 64: ir_f64}[self.width]
        return IndexType() if self.is_int else IntegerType(self.width)

    @property
    def stored(self) -> Attribute:
        """What arrays, arguments and results have, so that callers know what is unsigned."""
        is_unsigned = self.kind is Kind.INTEGER and not self.is_signed
        return IntegerType(self.width, Signedness.UNSIGNED) if is_unsigned else self.ir


class OddInteger(NDArrayOperatorsMixin):
    """Outside a kernel, an integer of a width that NumPy lacks. It wraps at that width, as in a kernel."""

    def __init__(self, type: Type, value: int) -> None:
        self.type, self.dtype, self._value = type, type.dtype, value

    def __repr__(self) -> str:
        return f"{self.type}({self._value})"

    def __str__(self) -> str:
        return str(self._value)

    def __index__(self) -> int:
        return self._value

    __round__ = __trunc__ = __hash__ = __index__  # pyright: ignore[reportAssignmentType]

    def __bool__(self) -> bool:
        return bool(self._value)

    def bit_count(self) -> int:
        return self._value.bit_count()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._value, self.dtype).astype(dtype or self.dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None) -> Any:
        types = [type for each in operands if (type := type_of_constant(each))]
        held = [np.asarray(each)[()] if isinstance(each, OddInteger) else each for each in operands]
        if len(types) < len(operands):
            return getattr(ufunc, method)(*held, out=out if out and isinstance(out[0], np.ndarray) else None)
        if ufunc is np.bitwise_count:
            return np.uint8(self.bit_count())
        common = reduce(promote, types)
        if common.kind is Kind.INTEGER and "OO->?" in ufunc.types:  # a comparison
            return np.bool_(ufunc(*map(int, held), dtype=object))
        if common.kind is Kind.FLOAT or ufunc is np.divide:
            return ufunc(*map(common if common.kind is Kind.FLOAT else f64, held))
        result = ufunc(*(np.array(int(each), common.dtype) for each in held))
        return common(result) if isinstance(result, int | np.integer) else result


class OddArray(np.ndarray):
    """Outside a kernel, an array whose items have a width that NumPy lacks."""

    element: Type

    @staticmethod
    def of(array: np.ndarray, element: Type) -> np.ndarray:
        """A view of `array`; or that itself, if NumPy has such items."""
        if not element.is_odd or isinstance(array, OddArray):
            return array
        view = array.astype(element.dtype, copy=False).view(OddArray)
        view.element = element
        return view

    def __array_finalize__(self, model: Any) -> None:
        self.element = getattr(model, "element", None)  # pyright: ignore[reportAttributeAccessIssue]

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return item if isinstance(item, np.ndarray) else self.element(item)

    def __setitem__(self, key: Any, value: Any) -> None:
        wrap = np.frompyfunc(lambda each: int(self.element(each)), 1, 1)
        super().__setitem__(
            key, wrap(np.asarray(value, object)) if np.ndim(value) else int(self.element(value))
        )

    def fill(self, value: Any) -> None:
        self[...] = value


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
_CLASSES = tuple(_BY_CLASS)


def named_by(thing: object) -> Type | None:
    """The type that one of ours, a NumPy type or dtype, or `int`, `float` or `bool` stands for."""
    if isinstance(thing, np.dtype):
        return (thing.metadata or {}).get("tepal") or _BY_DTYPE.get(thing.newbyteorder("="))
    if isinstance(thing, type):
        if issubclass(thing, np.generic):
            return _BY_DTYPE.get(np.dtype(thing)) if not thing.__subclasses__() else None
        return _BY_CLASS.get(thing)
    return thing if isinstance(thing, Type) else None


def type_of_constant(value: object) -> Type | None:
    """The type of a Python or NumPy scalar."""
    if isinstance(value, OddInteger):
        return value.type
    if (named := named_by(type(value))) or not isinstance(value, int | float):
        return named
    return replace(INT if isinstance(value, int) else FLOAT, subclass=type(value))


def integer_for(low: int, high: int) -> Type:
    """The narrowest type that holds these two. A signed one has two bits at least, as `i1` is the boolean."""
    bits = max((~low).bit_length(), max(high, 1).bit_length())
    return Type(Kind.INTEGER, bits + 1) if low < 0 else Type(Kind.INTEGER, high.bit_length() or 1, False)


def strong(type: Type) -> Type:
    """What NumPy makes of a Python number on its own."""
    return Type(type.kind, type.width, type.is_signed)


def promote(a: Type, b: Type) -> Type:
    """The type that an operator works in, by NumPy 2's rules."""
    if a.subclass or b.subclass:
        a, b = (replace(x, subclass=None, weak=a.weak and b.weak) if x.subclass else x for x in (a, b))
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
