"""Arrays: arguments, local ones and constant tables, and their subscripts."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.ir import Block, Region, SSAValue

from ...ir import arith, memref, scf
from ...ir.constants import dense_from_bytes
from ...ir.limits import MAX_MEMORY_WORDS
from . import integers, ranges
from .builder import Builder, give_name
from .conversions import as_index, cast, convert, from_stored, require_within, to_stored
from .operators import binary, fold
from .types import INT, ArrayType, Kind, Type, named_by
from .values import Array, Number, Value, describe, is_constant


def argument(b: Builder, memory: SSAValue, type: ArrayType) -> Array:
    def size(axis: int) -> Number:
        value = b.op(memref.DimOp, memory, b.literal(axis, INT.ir), to=INT.ir)
        return b.number(INT, value, ranges.between(0, MAX_MEMORY_WORDS))

    return Array(type.element, memory, tuple(size(at) if n is None else n for at, n in enumerate(type.shape)))


def as_array(b: Builder, value: Value) -> Array:
    """A NumPy array, or nested lists or tuples of constants, is a table."""
    if isinstance(value, Array):
        return value
    if not (isinstance(value, np.ndarray | list | tuple) and is_constant(value)):
        raise b.error(f"expected an array or a table of constants, got {describe(value)}")
    data = np.asarray(fold(b, np.array, value))
    if (element := named_by(data.dtype)) is None:
        raise b.error(f"a table holds integers of up to 64 bits, floats or booleans, not {data.dtype.name}")
    span = (int(data.min()), int(data.max())) if element.kind is Kind.INTEGER and data.size else None
    stored = _narrowest(*span) if span and not isinstance(value, np.ndarray) else element
    name = b.names.get(id(value), "table")
    if id(value) not in b.tables:
        b.tables[id(value)] = value, _global(b, name, data, stored)
    table = b.tables[id(value)][1]
    memory = b.insert(memref.GetGlobalOp(table.sym_name.data, table.type)).memref
    give_name(memory, name)
    if data.size and not isinstance(value, np.ndarray):  # its items stay Python's own numbers
        kinds = {named_by(type(item)) for item in np.array(value, object).flat}
        element = next(iter(kinds)) or element if len(kinds) == 1 else replace(element, weak=True)
    return Array(element, memory, data.shape, stored=stored, span=span)


def _narrowest(low: int, high: int) -> Type:
    bits = max((~low).bit_length(), high.bit_length()) + 1 if low < 0 else max(high.bit_length(), 1)
    return Type(Kind.INTEGER, bits, is_signed=low < 0)


def _global(b: Builder, name: str, data: np.ndarray, element: Type) -> memref.GlobalOp:
    taken = {table.sym_name.data for _, table in b.tables.values()}
    contents = data.astype(element.dtype.newbyteorder("<")).tobytes()
    properties = {
        "sym_name": StringAttr(f"{name}.{len(taken)}" if name in taken else name),
        "sym_visibility": StringAttr("private"),
        "type": ArrayType(element, data.shape).stored,
        "initial_value": dense_from_bytes(TensorType(element.stored, data.shape), contents),
        "constant": UnitAttr(),
    }
    return b.located(memref.GlobalOp.create(properties=properties))


def allocate(b: Builder, element: Type, shape: Sequence[Value]) -> Array:
    sizes = tuple(as_index(b, size) for size in shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise b.error("the size of an array cannot be negative")
    type = ArrayType(element, tuple(size if isinstance(size, int) else None for size in sizes))
    varying = [size.value for size in sizes if isinstance(size, Number)]
    op = b.insert(memref.AllocOp.build(operands=[varying, []], result_types=[type.stored]))
    return Array(element, op.memref, sizes)


@contextmanager
def each_element(b: Builder, shape: Sequence[int | Number]) -> Iterator[tuple[Number, ...]]:
    """Loops over every index of `shape`."""
    if not shape:
        yield ()
        return
    body, size = Block(arg_types=[INT.ir]), cast(b, shape[0], INT)
    give_name(body.args[0], "element")
    b.insert(scf.ForOp(b.literal(0, INT.ir), size.value, b.literal(1, INT.ir), [], Region(body)))
    with b.inside(body):
        with each_element(b, shape[1:]) as inner:
            yield b.number(INT, body.args[0], ranges.between(0, MAX_MEMORY_WORDS)), *inner
        b.insert(scf.YieldOp())


def select(b: Builder, array: Array, subscripts: Sequence[Value]) -> Array:
    """The part of `array` that the subscripts pick."""
    if len(subscripts) > len(array.shape):
        raise b.error(f"there are {len(subscripts)} subscripts, but this is {describe(array)}")
    indices = [_position(b, each, size) for each, size in zip(subscripts, array.shape, strict=False)]
    return replace(array, shape=array.shape[len(indices) :], prefix=(*array.prefix, *indices))


def _position(b: Builder, subscript: Value, size: int | Number) -> SSAValue:
    """A negative subscript counts from the end."""
    index = convert(b, as_index(b, subscript), INT)
    if is_constant(subscript) and isinstance(size, int) and int(subscript) not in range(-size, size):
        raise b.error(f"index {subscript} is out of bounds for a dimension of size {size}")
    low, high = b.bounds(index)
    if low >= 0:
        return index.value
    if high < 0:
        return binary(b, ast.Add, index, size).value
    is_counted = subscript.type.weak and low > -integers.MODEST and high < integers.MODEST
    if isinstance(size, int) and size and (is_counted or size.bit_count() == 1):
        require_within(
            b, index, -size, size - 1, f"the index is out of bounds for a dimension of size {size}"
        )
        return binary(b, ast.Mod, index, size).value
    from_end = b.op(arith.AddiOp, index.value, cast(b, size, INT).value)
    return b.select(b.test("slt", index.value, 0), from_end, index.value)


def read(b: Builder, part: Array) -> Array | Number:
    """An element; a row stays a view."""
    if part.shape:
        return part
    stored = part.stored or part.element
    loaded = from_stored(b, b.insert(memref.LoadOp.get(part.memory, part.prefix)).res, stored)
    return cast(b, b.number(stored, loaded, ranges.between(*part.span) if part.span else None), part.element)


def write(b: Builder, part: Array, value: Value) -> None:
    if part.stored:
        raise b.error("a table is constant; pass the array as an argument, or change a .copy() of it")
    if part.shape:
        raise b.error(f"a kernel assigns one element at a time, but this is {describe(part)}; use a loop")
    b.insert(memref.StoreOp.get(to_stored(b, convert(b, value, part.element)), part.memory, part.prefix))


def copy(b: Builder, source: Array) -> Array:
    target = allocate(b, source.element, source.shape)
    with each_element(b, source.shape) as indices:
        write(b, select(b, target, indices), read(b, select(b, source, indices)))
    return target
