"""Operands, broadcasting, and new arrays that are defined element by element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise, zip_longest
from math import prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from xdsl.ir import SSAValue

from ....ir.limits import MAX_MEMORY_WORDS, MAX_RANK
from ....ir.types import shape_of
from ....passes.analysis.linear import Linear
from ....passes.rewriting.emit import Emitter
from ...arrays.views import Indices
from .. import arrays, tables
from ..builder import Builder
from ..constants import fold
from ..kept import State
from ..scalars import mixed, ranges
from ..scalars.conversions import convert, to_index, to_stored, type_of
from ..types import INT, ArrayType, Type, named_by, strong
from ..values import Array, Mixed, Number, Table, Value, alternatives, describe, is_constant, scalar_type

Shape = tuple[int | Number, ...]


def has_array(*values: Value) -> bool:
    """Whether an operation on these needs loops: one is an array, and not all are constants."""
    return any(isinstance(each, Array | np.ndarray) for each in values) and not is_constant(values)


def operand(b: Builder, value: Value) -> Value:
    """A number or an `Array`, as NumPy would take it."""
    if isinstance(value, Number | Mixed) or scalar_type(value):
        return value
    if isinstance(value, State | Array):
        array = arrays.as_array(b, value)
        is_number = not array.shape and any(array is each for each in b.findings.states.values())
        if is_number or not array.is_numpy:
            raise b.error(
                f"expected a number or a NumPy array, got {describe(array) if is_number else 'a list'}"
            )
        return array
    if not is_constant(value):
        return _of_items(b, value) if isinstance(value, tuple | list) else type_of(b, value)
    is_plain = tables.is_plain(value) or isinstance(value, range)
    data = (value if isinstance(value, np.ndarray) else fold(b, np.asarray, value)) if is_plain else None
    if data is None or (element := named_by(data.dtype)) is None:
        raise b.error(f"expected a number or an array of numbers, got {describe(value)}")
    if not data.ndim:
        return data[()]
    if data.size and not element.is_odd and data.tobytes() == data.flat[0].tobytes() * data.size:
        first = data.flat[0]
        return Array(element, Table(data, lambda _: first, 0, (element,)), shape=data.shape)
    return arrays.as_array(b, data)


def as_array(b: Builder, value: Value) -> Array:
    """A number becomes an array with no dimensions."""
    given = operand(b, value)
    return given if isinstance(given, Array) else define(b, (), lambda _: given)


def _of_items(b: Builder, items: Sequence[Value], to: Type | None = None) -> Array:
    """`numpy.array(items)`."""
    from ..slices import assign  # which needs this module

    parts = [operand(b, each) for each in items]
    if len(shapes := {each.shape if isinstance(each, Array) else () for each in parts}) > 1:
        raise b.error("the items of an array must have one shape")
    to = to or mixed.common_type(*(strong(element_of(b, each)) for each in parts))
    made = arrays.allocate(b, to, (len(parts), *shapes.pop()))
    for at, part in enumerate(parts):
        assign(b, made.picked(0, Linear(at)), part)
    return made


def array_of(b: Builder, value: Value, to: Type | None) -> Array:
    """As `as_array`, but the numbers of a list go straight to the type `to`."""
    is_list = isinstance(value, tuple | list) and not is_constant(value)
    return _of_items(b, value, to) if is_list else as_array(b, value)


def element_of(b: Builder, value: Value) -> Type:
    """Of an operand."""
    if isinstance(value, Mixed):
        names = " or ".join(str(scalar_type(each)) for each in alternatives(value))
        raise b.error(f"an array has one type, but this may be {names}; cast the number that varies in type")
    return value.element if isinstance(value, Array) else type_of(b, value)


def read_at(b: Builder, value: Value, at: Indices) -> Value:
    return arrays.element(b, value, at) if isinstance(value, Array) else value


def index_number(b: Builder, index: Linear, size: int | Number) -> Value:
    """An index into a dimension, as an `int`."""
    if index.constant is not None:
        return index.offset
    return b.number(INT, b.emitter.value(index), ranges.between(0, max(b.bounds(size).high - 1, 0)))


def define(b: Builder, shape: Sequence[int | Number], element: Callable[[Indices], Value]) -> Array:
    """A new array, whose type is that of what `element` gives."""
    if len(shape) > MAX_RANK:
        raise b.error(f"an array has at most {MAX_RANK} dimensions")
    types: list[Type] = []

    def reader(e: Emitter, at: Indices) -> SSAValue:
        with b.inside(e.point.block):
            value = element(at)
            types.append(strong(element_of(b, value)))
            return to_stored(b, convert(b, value, types[0]))

    memory = b.findings.program.define(b.emitter, shape, reader).memory
    b.findings.odd_locals |= {type for type in types if type.is_odd}
    return Array(types[0], memory, shape=tuple(shape))


def mapped(b: Builder, rule: Callable[..., Value], *values: Value, is_array: bool = False) -> Value:
    """`rule` of each set of elements. With no dimensions that is a number, unless it `is_array`."""
    operands = [operand(b, each) for each in values]
    given = [each for each in operands if isinstance(each, Array)]
    b.findings.odd_locals |= {each.element for each in given if each.element.is_odd}
    shape = broadcast_shape(b, *(each.shape for each in given))
    spread = [each.broadcast(shape) if isinstance(each, Array) else each for each in operands]

    def element(at: Indices) -> Value:
        return rule(*(read_at(b, each, at) for each in spread))

    return in_order_of(b, define(b, shape, element), *given) if shape or is_array else element(())


def same_size(b: Builder, first: int | Number, second: int | Number) -> int | Number | None:
    """The size that both must be; None if they cannot. The run checks those that come from the data."""
    if isinstance(first, int) and isinstance(second, int):
        return first if first == second else None
    if first is not second:
        sizes = (to_index(b, size).value for size in (first, second))
        b.require(b.test("eq", *sizes), "these arrays differ in shape")
    return first if isinstance(first, int) else second


def broadcast_shape(b: Builder, *shapes: Shape) -> Shape:
    sizes: list[int | Number] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        size, *others = [each for each in column if each != 1] or [1]
        for other in others:
            if (size := same_size(b, size, other)) is None:
                raise b.error(
                    f"the shapes {' and '.join(map(shape_text, shapes))} cannot be broadcast together"
                )
        sizes.append(size)
    return tuple(reversed(sizes))


def stretched(
    b: Builder, value: Value, shape: Sequence[int | Number], fault: str = "", element: Type | None = None
) -> Value:
    """An operand, broadcast to `shape`. `fault` has a place for the type that it does not fit."""
    if not isinstance(value, Array):
        return value
    pairs = zip(reversed(value.shape), reversed(shape), strict=False)
    if len(value.shape) > len(shape) or any(x != 1 and same_size(b, x, y) is None for x, y in pairs):
        wanted = ArrayType(element or value.element, tuple(x if isinstance(x, int) else None for x in shape))
        text = fault or f"{describe(value)} cannot be broadcast to {{}}"
        raise b.error(text.format(f"a value of type {wanted}"))
    return value.broadcast(shape)


def shape_text(shape: Shape) -> str:
    sizes = ", ".join(str(size) if isinstance(size, int) else ":" for size in shape)
    return f"({sizes},)" if len(shape) == 1 else f"({sizes})"


def sizes_of(b: Builder, array: Array) -> tuple[int, ...]:
    if array.sizes is None:
        raise b.error(f"this takes an array of constant shape, not {array.type}; give its type each size")
    return array.sizes


def known(b: Builder, value: Value, what: str) -> Value:
    if not is_constant(value):
        raise b.error(f"{what} must be a constant, since the shape of an array cannot depend on the data")
    return value


def axes_of(b: Builder, axis: Value, rank: int) -> tuple[int, ...]:
    """None stands for all."""
    return (
        tuple(range(rank)) if axis is None else fold(b, normalize_axis_tuple, known(b, axis, "an axis"), rank)
    )


def axis_of(b: Builder, axis: Value, rank: int) -> int:
    return axes_of(b, [axis], rank)[0]


def check_casting(b: Builder, result: Value, target: Array) -> None:
    """An operation in place may narrow its result, but not change its kind, nor grow it."""
    source, to = element_of(b, result), target.element
    if source != to and not np.can_cast(strong(source).dtype, to.dtype, "same_kind"):
        raise b.error(f"this gives {source}, which NumPy does not store in place in {to}; cast the operand")
    if isinstance(result, Array) and len(result.shape) > len(target.shape):
        raise b.error(f"{describe(result)} cannot be stored in place in {describe(target)}")


def strides_of(array: Array) -> list[int]:
    """In words of a row-major memory."""
    source = array.memory
    shape = np.shape(source.source) if isinstance(source, Table) else shape_of(source.type)  # pyright: ignore
    sizes = [MAX_MEMORY_WORDS if size is None else size for size in shape]
    return [sum(by * prod(sizes[at + 1 :]) for at, by in enumerate(move)) for move in array.moves()[1]]


def is_ordered(b: Builder, value: Value) -> bool:
    """Whether NumPy is known to lay out what it computes from `value` in row-major order."""
    if isinstance(value, np.ndarray):
        return value.flags.c_contiguous
    if not isinstance(value, Array):
        return True
    if isinstance(value.memory, Table):
        return not value.steps and is_ordered(b, value.memory.source)
    strides = [abs(by) for by, size in zip(strides_of(value), value.shape, strict=True) if by and size != 1]
    return value.memory not in b.findings.unordered and all(x > y for x, y in pairwise(strides))


def in_order_of(b: Builder, made: Array, *operands: Value) -> Array:
    """NumPy lays a result out as its operands are. That decides whether its `reshape` is a view."""
    return made if all(is_ordered(b, each) for each in operands) else in_any_order(b, made)


def in_any_order(b: Builder, made: Array) -> Array:
    if isinstance(made.memory, SSAValue) and sum(size != 1 for size in made.shape) > 1:
        b.findings.unordered.add(made.memory)
    return made
