"""A kernel's arguments and results as NumPy arrays, and those as bit patterns.

An integer takes the narrowest NumPy type that holds it: `bool` for i1, and Python ints past 64 bits.
bf16 is held in float32. The sizes of a vector element follow those of its memref.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerType, MemRefType, bf16, f16, f32, f64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument

from ...ir import marks
from ...ir.constants import part_type
from ...ir.dialects import channel
from ...ir.errors import TepalError
from ...ir.limits import MAX_MEMORY_WORDS
from ...ir.types import FLOAT_FORMATS, bit_width, element_type, is_float, is_unsigned, shape_of, signed

Words = Mapping[str, Sequence[int]]  # bit patterns, flat and row-major, keyed "arg0" or "result0"


@dataclass(frozen=True)
class Field:
    """An argument or a result of a function. A stream's `type` is that of an array of any length."""

    key: str  # "arg0" or "result0"
    name: str  # in the source; the key if it has none
    type: Attribute
    stream: Literal["", "in", "out"] = ""

    def __str__(self) -> str:
        return self.key if self.name == self.key else f"{self.name} ({self.key})"

    @property
    def shape(self) -> tuple[int | None, ...]:
        return shape_of(self.type) + shape_of(element_type(self.type))

    @property
    def scalar(self) -> Attribute:
        return scalar_type(self.type)


def arguments(function: FuncOp) -> list[Field]:
    return [_argument(function, value) for value in function.args]


def _argument(function: FuncOp, value: BlockArgument) -> Field:
    field = Field(f"arg{value.index}", value.name_hint or f"arg{value.index}", value.type)
    if not isinstance(value.type, channel.FifoType):
        return field
    item = value.type.element_type
    given = function.arg_attrs.data[value.index].data if function.arg_attrs else {}
    element = given.get(marks.ITEMS) or IntegerType(max(bit_width(item) - 1, 1))
    is_number = is_float(element) or isinstance(element, IntegerType)
    if not is_number or item != IntegerType(bit_width(element) + 1):
        expected = "an integer with the bits of an element, and one more for the end token"
        raise TepalError(f"the items of the FIFO {field} are {item}; expected {expected}", function)
    is_output = any(isinstance(use.operation, channel.PushOp) for use in value.uses)
    return replace(field, type=MemRefType(element, [DYNAMIC_INDEX]), stream="out" if is_output else "in")


def empty_outputs(function: FuncOp) -> dict[str, np.ndarray]:
    """The inputs that nobody has to give: an output stream starts empty."""
    return {x.key: np.zeros(0, dtype_of(x.type)) for x in arguments(function) if x.stream == "out"}


def results(function: FuncOp) -> list[Field]:
    return [
        Field(f"result{at}", f"result{at}", type) for at, type in enumerate(function.function_type.outputs)
    ]


def scalar_type(type: Attribute) -> Attribute:
    """The integer, float or complex type inside any memref and vector."""
    return element_type(element_type(type))


def dtype_of(type: Attribute) -> np.dtype[Any]:
    scalar = scalar_type(type)
    width = bit_width(scalar)
    if part_type(scalar) != scalar:
        return np.dtype(np.complex128 if part_type(scalar) == f64 else np.complex64)
    if is_float(scalar):
        return np.dtype(np.float32 if scalar == bf16 else f"f{width // 8}")
    if width == 1 or width > 64:
        return np.dtype(bool if width == 1 else object)
    return np.dtype(f"{'u' if is_unsigned(scalar) else 'i'}{1 << ((width - 1) // 8).bit_length()}")


def parts_of(array: np.ndarray) -> np.ndarray:
    """The elements in row-major order; a complex one gives its real part, then its imaginary part."""
    flat = array.ravel()
    return flat.view(f"f{flat.itemsize // 2}") if flat.dtype.kind == "c" else flat


def to_bits(array: np.ndarray, type: Attribute) -> list[int]:
    """The bit pattern of each of `parts_of(array)`, for an array that `conform` gave."""
    part, flat = part_type(scalar_type(type)), parts_of(array)
    if is_float(part):
        flat = flat.astype(dtype_of(part), copy=False)
        return (flat.view(f"u{flat.itemsize}") >> 8 * flat.itemsize - bit_width(part)).tolist()
    mask = (1 << bit_width(part)) - 1
    if flat.dtype == object or bit_width(part) > 64:
        return [value & mask for value in flat.tolist()]
    return (flat.astype(np.uint64) & np.uint64(mask)).tolist()


def words_of(inputs: Mapping[str, np.ndarray], function: FuncOp) -> dict[str, list[int]]:
    """The bit patterns of each argument."""
    return {field.key: to_bits(inputs[field.key], field.type) for field in arguments(function)}


def output_words(outputs: Mapping[str, np.ndarray], function: FuncOp) -> Words:
    """The bit patterns of each array argument and result."""
    fields = [field for field in arguments(function) + results(function) if field.key in outputs]
    return {field.key: to_bits(outputs[field.key], field.type) for field in fields}


def from_bits(patterns: Sequence[int], type: Attribute, shape: Sequence[int]) -> np.ndarray:
    """The inverse of `to_bits`."""
    part, dtype = part_type(scalar_type(type)), dtype_of(type)
    width = bit_width(part)
    if is_float(part):
        size = dtype_of(part).itemsize
        flat = (np.array(patterns, f"u{size}") << 8 * size - width).view(dtype_of(part))
        return flat.astype(np.finfo(dtype).dtype, copy=False).view(dtype).reshape(shape)
    if width > 64:
        numbers = patterns if is_unsigned(part) else [signed(x, width) for x in patterns]
        return np.array(numbers, dtype).reshape(shape)
    top = np.array(patterns, np.uint64) << np.uint64(64 - width)
    extended = top >> np.uint64(64 - width) if is_unsigned(part) else top.view(np.int64) >> 64 - width
    return extended.astype(dtype).reshape(shape)


def conform(array: np.ndarray, field: Field) -> np.ndarray:
    """`array` in the field's own type. Raises ValueError, saying why, if it does not suit the field."""
    check_shape(array.shape, field)
    part = part_type(field.scalar)
    if array.dtype.kind not in ("biufO" if part == field.scalar else "biufcO"):
        raise ValueError(f"holds {array.dtype.name} values, but its type is {field.type}")
    if array.dtype == dtype_of(field.type) and bit_width(part) == 8 * parts_of(array).itemsize:
        return array
    return from_bits((_floats if is_float(part) else _integers)(array, field), field.type, array.shape)


def check_shape(shape: Sequence[int], field: Field) -> None:
    wanted = field.shape
    if len(shape) != len(wanted) or any(
        size not in (None, got) for size, got in zip(wanted, shape, strict=True)
    ):
        given = f"has shape {'x'.join(map(str, shape))}" if shape else "is a single value"
        raise ValueError(f"{given}, but its type is {field.type}")
    if math.prod(size or 1 for size in shape) > MAX_MEMORY_WORDS:
        raise ValueError(f"has more words than the limit of {MAX_MEMORY_WORDS:,}")


def position(at: int, shape: Sequence[int]) -> str:
    """How a message names the element `at` of a flat array."""
    indices = np.unravel_index(at, shape) if shape[1:] else [at]
    return f" at {[int(index) for index in indices]}" if shape else ""


def _integers(array: np.ndarray, field: Field) -> list[int]:
    """A signless integer may be written as signed or as unsigned."""
    scalar, values = field.scalar, array.ravel().tolist()
    width = bit_width(scalar)
    low = 0 if is_unsigned(scalar) else -(1 << width - 1)
    high = (1 << width - str(scalar).startswith("si")) - 1
    for at, value in enumerate(values):
        if not (isinstance(value, int | float | np.integer) and low <= value <= high and value == int(value)):
            where = position(at, array.shape)
            raise ValueError(f"holds {value}{where}, but {scalar} takes whole numbers from {low} to {high}")
    return [int(value) & (1 << width) - 1 for value in values]


def _floats(array: np.ndarray, field: Field) -> list[int]:
    part = part_type(field.scalar)
    if array.dtype.kind == "f" and array.itemsize <= 8 and field.scalar in (f16, f32, f64):
        with np.errstate(all="ignore"):
            rounded_all = array.astype(dtype_of(part))
        if np.isfinite(rounded_all).all():
            return to_bits(rounded_all, part)
    values = array.ravel().tolist()
    format, halves = FLOAT_FORMATS[part], 1 + (part != field.scalar)
    patterns: list[int] = []
    for at, value in enumerate(values):
        if not isinstance(value, int | float | (complex if halves == 2 else float)):
            raise ValueError(f"holds {value}{position(at, array.shape)}, which is not of type {field.scalar}")
        for x in (value.real, value.imag)[:halves]:
            rounded = format.round_exact(x) if isinstance(x, int) else format.round(x)
            if math.isinf(rounded) and rounded != x:
                raise ValueError(f"holds {value}{position(at, array.shape)}, which is too large for {part}")
            patterns.append(format.to_bits(rounded))
    return patterns
