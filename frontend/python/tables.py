"""Constant NumPy arrays, lists and tuples as memories. Each item keeps the value and the type that it has."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir import marks
from ...ir.constants import MAX_DENSE_WIDTH, dense_from_bytes
from ...ir.dialects import memref
from ...ir.limits import MAX_MEMORY_WORDS, MAX_RANK
from ..names import give_name
from .builder import Builder
from .control.layouts import Layout, Part, Role, assemble, layout_of
from .kept import State, storage_of
from .scalars import ranges
from .scalars.conversions import cast, cast_constant, from_stored
from .scalars.operators import binary
from .source import is_users
from .types import INT, ArrayType, Kind, Type, integer_for, named_by, strong
from .values import Array, Number, Table, Value, scalar_type

Column = Callable[[Sequence[SSAValue]], Value]  # reads a scalar at the given indices


def of(b: Builder, value: object) -> Array | None:
    """`value` as a table, if it is a rectangle of constant numbers."""
    if id(value) not in b.findings.tables:
        _, name = b.findings.names.get(id(value), (None, b.table_name))
        before = len(b.findings.globals)
        b.findings.tables[id(value)] = value, _table(b, name, value)
        b.findings.table_memories[id(value)] = b.findings.globals[before:]
        for table in b.findings.globals[before:] if (kind := storage_of(value)) else ():
            marks.mark(table, marks.STORAGE, kind or "")
    return b.findings.tables[id(value)][1]


def of_state(b: Builder, state: State) -> Array:
    """Its memory, which is named once, at the top of the function."""
    if state not in b.findings.states:
        _, name = b.findings.names.get(id(state), (None, "state"))
        contents = np.asarray(state.words) if b.resumes else state.initial
        memory = _global(b, name, contents, state.element)
        use = b.located(memref.GetGlobalOp(memory.sym_name.data, memory.type))
        Rewriter.insert_op(use, InsertPoint.at_start(b.function.body.block))
        give_name(use.memref, name)
        if state.storage:
            marks.mark(use, marks.STORAGE, state.storage)
        b.findings.states[state] = Array(state.element, use.memref, shape=contents.shape)
    return b.findings.states[state]


def _is_numpy(value: object) -> bool:
    """Other subclasses, such as masked arrays and matrices, have items of their own."""
    return type(value) in (np.ndarray, np.memmap)


def is_plain(value: object) -> bool:
    """Whether it is a sequence whose subscripts give just the items that a loop over it does."""
    if not isinstance(value, Sequence) or isinstance(value, str):
        return _is_numpy(value)
    return not any(
        is_users(each) and {"__getitem__", "__iter__"} & {*vars(each)} for each in type(value).__mro__
    )


def _table(b: Builder, name: str, value: Value) -> Array | None:
    if _is_numpy(value) and (element := named_by(value.dtype)):
        element = named_by(np.dtype(value.dtype.str)) or element  # NumPy's items have NumPy's widths
        return Array(
            element, Table(value, _memory(b, name, value, element, element), 0, (element,)), shape=value.shape
        )
    if (found := _flattened(b, value)) is None:
        return None
    items, shape, lists = found
    layout = layout_of({type(each): each for each in items}.values() if _are_plain(items) else items)
    if not isinstance(layout, Layout):
        return None
    first, *others = layout.types
    parts = {
        Part((), Role.MAIN, first): [cast_constant(b, each, first) for each in items] if others else items
    }
    for other in others:
        guards = parts[Part((), Role.GUARD, other)] = [scalar_type(each) == other for each in items]
        filler = items[guards.index(True)]
        parts[Part((), Role.CASE, other)] = [
            x if held else filler for x, held in zip(items, guards, strict=True)
        ]
    columns = {part: _column(b, part.name(name), each, shape, part.type) for part, each in parts.items()}

    def read(indices: Sequence[SSAValue]) -> Value:
        return assemble(layout, {part: column(indices) for part, column in columns.items()})

    return Array(first, Table(value, read, lists, layout.types), shape=shape)


def _are_plain(items: Sequence[Value]) -> bool:
    """Whether their classes give their types."""
    return all(map(named_by, set(map(type, items))))


def _flattened(b: Builder, value: Value) -> tuple[list[Value], tuple[int, ...], int] | None:
    """The numbers in row-major order, the shape, and how many outer dimensions are not NumPy's."""
    items, shape, lists = [value], (), 0
    while True:
        kinds = {type(each): each for each in items}
        if all(scalar_type(each) and not isinstance(each, Number) for each in kinds.values()):
            return (items, shape, lists) if shape else None
        if not all(map(is_plain, kinds.values())) or any(_is_numpy(each) and not each.ndim for each in items):
            return None
        sizes = set(map(len, items))
        if len(sizes) > 1 or 0 in sizes:
            return None
        shape += (*sizes,)
        lists = lists if all(map(_is_numpy, kinds.values())) else len(shape)
        if len(items) * shape[-1] > MAX_MEMORY_WORDS or len(shape) > MAX_RANK:
            raise b.error(f"a table has at most {MAX_MEMORY_WORDS:,} items, in {MAX_RANK} dimensions")
        items = [each for row in items for each in row]


def _column(b: Builder, name: str, items: Sequence[Value], shape: tuple[int, ...], type: Type) -> Column:
    if type.kind is not Kind.INTEGER:
        return _memory(b, name, np.array(items, type.dtype).reshape(shape), strong(type), type)
    numbers = list(map(int, items))
    bounds = min(numbers), max(numbers)
    if (stored := integer_for(*bounds)).width <= MAX_DENSE_WIDTH:
        return _memory(b, name, np.array(numbers, stored.dtype).reshape(shape), stored, type)
    high = _column(b, f"{name}_high", [x >> MAX_DENSE_WIDTH for x in numbers], shape, INT)
    low = _column(b, name, [x % (1 << MAX_DENSE_WIDTH) for x in numbers], shape, INT)

    def read(indices: Sequence[SSAValue]) -> Value:
        shifted = binary(b, ast.LShift, high(indices), MAX_DENSE_WIDTH)
        return cast(b, binary(b, ast.BitOr, shifted, low(indices)), type)

    return read


def _global(b: Builder, name: str, data: np.ndarray, stored: Type) -> memref.GlobalOp:
    taken = b.findings.symbols
    contents = data.astype(stored.dtype.newbyteorder("<")).tobytes()
    properties = {
        "sym_name": StringAttr(f"{name}.{len(taken)}" if name in taken else name),
        "sym_visibility": StringAttr("private"),
        "type": ArrayType(stored, data.shape).stored,
        "initial_value": dense_from_bytes(TensorType(stored.stored, data.shape), contents),
    }
    table = b.located(memref.GlobalOp.create(properties=properties))
    b.findings.globals.append(table)
    taken.add(table.sym_name.data)
    return table


def _memory(b: Builder, name: str, data: np.ndarray, stored: Type, type: Type) -> Column:
    table = _global(b, name, data, stored)
    table.properties["constant"] = UnitAttr()
    bounds = (int(data.min()), int(data.max())) if stored.kind is Kind.INTEGER and data.size else None

    def read(indices: Sequence[SSAValue]) -> Value:
        memory = b.insert(memref.GetGlobalOp(table.sym_name.data, table.type)).memref
        give_name(memory, name)
        loaded = from_stored(b, b.insert(memref.LoadOp.get(memory, indices)).res, stored)
        return cast(b, b.number(stored, loaded, bounds and ranges.between(*bounds)), type)

    return read
