"""Questions about types."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AnyFloat,
    ComplexType,
    IndexType,
    IntegerType,
    MemRefType,
    Signedness,
    TensorType,
    VectorType,
    bf16,
    f16,
    f32,
    f64,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from .dialects.daphne import MatrixType
from .errors import TepalError
from .floats import BF16, F16, F32, F64, FloatFormat
from .limits import MAX_MEMORY_WORDS
from .spans import wrapped

INDEX = IndexType()
INDEX_WIDTH = 64
ScalarType = IntegerType | IndexType | AnyFloat
FLOAT_FORMATS: dict[Attribute, FloatFormat] = {f16: F16, bf16: BF16, f32: F32, f64: F64}


def is_integer(type: Attribute) -> bool:
    """Whether `type` is an integer of any signedness, or `index`."""
    return isinstance(type, IntegerType | IndexType)


def is_float(type: Attribute) -> bool:
    return type in FLOAT_FORMATS


def is_unsigned(type: Attribute) -> bool:
    return isa(type, IntegerType) and type.signedness.data is Signedness.UNSIGNED


def is_array(type: Attribute) -> bool:
    """Whether a value of `type` lives in memory."""
    return isinstance(type, MemRefType | MatrixType)


def bit_width(type: Attribute) -> int:
    """The width of an integer, index, float or complex type."""
    if isa(type, IntegerType):
        return type.width.data
    if isa(type, ComplexType):
        return 2 * bit_width(type.element_type)
    return INDEX_WIDTH if isinstance(type, IndexType) else FLOAT_FORMATS[type].width


def element_type(type: Attribute) -> Attribute:
    """What a memref, matrix, tensor or vector holds; any other type is its own element."""
    return type.element_type if isa(type, MemRefType | VectorType | MatrixType | TensorType) else type


def shape_of(type: Attribute) -> tuple[int | None, ...]:
    """The sizes of a memref, matrix, tensor or vector, with None for `?`; any other type has none."""
    if not isa(type, MemRefType | VectorType | MatrixType | TensorType):
        return ()
    return tuple(None if size == DYNAMIC_INDEX else size for size in type.get_shape())


def vector_shape(type: Attribute) -> tuple[int, ...]:
    """The sizes of a vector; any other type has none."""
    return type.get_shape() if isa(type, VectorType) else ()


def with_element(type: Attribute, element: Attribute) -> Attribute:
    """`element`, as a vector or a tensor of the same shape if `type` is one."""
    if isa(type, TensorType):
        return TensorType(element, type.shape)
    return VectorType(element, type.shape) if isa(type, VectorType) else element


def signed(value: int, width: int) -> int:
    """The low `width` bits of `value`, read as two's complement."""
    return wrapped(value, width, signed=True)


def check_words(shape: Iterable[int | None], subject: str, at: Operation) -> None:
    """Refuses a memory that is too large. The message starts with `subject`."""
    if (words := prod(size or 0 for size in shape)) > MAX_MEMORY_WORDS:
        limit = f"the limit for one memory is {MAX_MEMORY_WORDS:,}"
        raise TepalError(f"{subject} {words:,} words, and {limit}", at)
