"""Arrays and their subscripts."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from ...ir.dialects import arith
from ...ir.dialects.memref import DimOp, LoadOp, StoreOp
from ...ir.limits import MAX_MEMORY_WORDS
from ...ir.spans import Span
from ...passes.analysis.linear import Linear
from ...passes.rewriting.emit import Emitter
from ..arrays import program
from ..arrays.program import Tensor
from ..arrays.views import Indices
from . import tables
from .builder import Builder, LessonError
from .constants import fold, look_into
from .control.branches import choose
from .kept import State
from .scalars import integers, ranges
from .scalars.bits import viewed
from .scalars.conversions import from_stored, require_within, to_index, to_stored
from .scalars.mixed import as_index, convert, truth
from .scalars.operators import binary, compare
from .types import INT, ArrayType, Type, strong
from .values import Array, Number, Table, Value, describe, is_constant, scalar_type


def argument(b: Builder, memory: SSAValue, type: ArrayType) -> Array:
    def size(axis: int) -> Number:
        value = b.op(DimOp, memory, b.literal(axis, INT.ir), to=INT.ir)
        return b.number(INT, value, ranges.between(0, MAX_MEMORY_WORDS))

    shape = tuple(size(at) if n is None else n for at, n in enumerate(type.shape))
    return Array(strong(type.element), memory, shape=shape)


def as_array(b: Builder, value: Value) -> Array:
    if isinstance(value, State):
        return tables.of_state(b, value)
    if array := value if isinstance(value, Array) else tables.of(b, value):
        return array
    raise b.error(f"expected an array or a table of constant numbers, got {describe(value)}")


def shape_of(b: Builder, given: Value) -> tuple[int | Number, ...]:
    """A size, or several."""
    sizes = tuple(as_index(b, size) for size in (given if isinstance(given, tuple | list) else [given]))
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise b.error("the size of an array cannot be negative")
    return sizes


def allocate(b: Builder, element: Type, sizes: tuple[int | Number, ...]) -> Array:
    b.findings.odd_locals |= {element} if element.is_odd else set()
    return Array(element, program.allocate(b.emitter, element.stored, sizes).memory, shape=sizes)


@contextmanager
def each_element(b: Builder, shape: Sequence[int | Number]) -> Iterator[Indices]:
    """Loops over every index of `shape`."""
    with program.each(b.emitter, shape) as (_, inner, indices), b.inside(inner.point.block):
        yield indices


def item(b: Builder, base: Value, subscript: Value) -> Value:
    """`base[subscript]`."""
    if is_constant(subscript) and (isinstance(base, tuple | list | dict) or is_constant(base)):
        found = look_into(b, operator.getitem, base, subscript)
        if isinstance(found, np.ndarray):
            b.findings.names.setdefault(
                id(found), (found, b.findings.names.get(id(base), (None, "table"))[1])
            )
        return found
    if isinstance(base, tuple | list) and isinstance(subscript, slice):
        raise b.error("a list or a tuple takes only a constant slice; make it a NumPy array")
    if isinstance(base, tuple | list) and tables.is_plain(base) and tables.of(b, base) is None:
        position = b.number(INT, _from_start(b, subscript, len(base)))
        require_within(
            b, position, Span(0, len(base) - 1), f"the index is out of bounds for {len(base)} items"
        )
        return _pick(b, base, position, range(max(len(base), 1)))
    chosen = part(b, base, subscript)
    # With `...`, NumPy gives a view even of one element.
    has_dots = any(x is Ellipsis for x in (subscript if isinstance(subscript, tuple) else [subscript]))
    return chosen if has_dots and chosen is not base else read(b, chosen)


def _pick(b: Builder, items: Sequence[Value], position: Number, among: range) -> Value:
    if len(among) == 1:
        return item(b, items, among[0])
    low, high = among[: len(among) // 2], among[len(among) // 2 :]
    is_low = truth(b, compare(b, ast.Lt, position, high[0]))
    return choose(b, is_low, lambda: _pick(b, items, position, low), lambda: _pick(b, items, position, high))


def part(b: Builder, base: Value, subscript: Value) -> Array:
    """The part of an array that `base[subscript]` stands for."""
    array = as_array(b, base)
    if not isinstance(subscript, tuple):
        return select(b, array, [subscript])
    if isinstance(array.memory, Table) and array.picks < array.memory.lists:
        raise b.error(
            "a list or a tuple takes one subscript at a time; write [i][j], or make it a NumPy array"
        )
    return select(b, array, subscript)


def spelt_out(b: Builder, array: Array, subscripts: Sequence[Value]) -> list[Value]:
    """With slices in place of `...`."""
    count = sum(each is not None and each is not Ellipsis for each in subscripts)
    if count > len(array.shape):
        raise b.error(f"there are {count} subscripts, but this is {describe(array)}")
    if sum(each is Ellipsis for each in subscripts) > 1:
        raise b.error("a subscript can have only one `...`")
    skipped = [slice(None)] * (len(array.shape) - count)
    return [x for each in subscripts for x in (skipped if each is Ellipsis else [each])]


def select(b: Builder, array: Array, subscripts: Sequence[Value]) -> Array:
    axis = 0
    for subscript in spelt_out(b, array, subscripts):
        if subscript is None or isinstance(subscript, slice):
            if not array.is_numpy:
                raise b.error("a list or a tuple takes only a constant slice; make it a NumPy array")
            array = array.expanded(axis) if subscript is None else _slice(b, array, axis, subscript)
            axis += 1
        else:
            is_plain = array.picks == len(array.steps)  # else the memory's own bounds are too wide a check
            index = position(b, subscript, array.shape[axis], is_checked=not is_plain)
            array = replace(array.picked(axis, index), picks=array.picks + 1)
    return array


def _slice(b: Builder, array: Array, axis: int, part: slice) -> Array:
    """A slice that moves must keep its length, and lie inside."""
    ends = [None if each is None else as_index(b, each) for each in (part.start, part.stop, part.step)]
    (start, stop, step), size = ends, array.shape[axis]
    if start is stop is None and step in (None, 1, -1):
        return array.flipped(axis) if step == -1 else array
    if not isinstance(size, int):
        raise b.error("a kernel can slice only a dimension of constant size; loop over the elements")
    if is_constant(ends):
        items = fold(b, operator.getitem, range(size), slice(*ends))
        return array.sliced(axis, Linear(items.start), items.step, len(items))
    step = 1 if step is None else step
    if isinstance(start, Number) and isinstance(stop, Number) and isinstance(step, int) and step > 0:
        low, high = b.facts.bounds(stop.form - start.form)
        if low == high:
            message = f"a slice that moves must lie within its dimension, of size {size}"
            require_within(b, start, Span(0, size - low), message)
            return array.sliced(axis, Linear.of(start.value), step, len(range(0, low, step)))
    raise b.error("a slice must have a constant length, as a[i : i + 4] has for an int i; or write a loop")


def position(b: Builder, subscript: Value, size: int | Number, *, is_checked: bool) -> Linear:
    """The index that a subscript stands for. With `is_checked`, the run stops if it is out of bounds."""
    index = _from_start(b, subscript, size)
    if is_constant(subscript) and isinstance(size, int):
        return Linear(int(subscript) % size)
    if is_checked and isinstance(size, int):
        message = f"the index is out of bounds for a dimension of size {size}"
        require_within(b, as_index(b, subscript), Span(-size, size - 1), message)
    return Linear.of(index)


def _from_start(b: Builder, subscript: Value, size: int | Number) -> SSAValue:
    """A negative subscript counts from the end."""
    index = to_index(b, as_index(b, subscript))
    if is_constant(subscript) and isinstance(size, int) and int(subscript) not in range(-size, size):
        raise b.error(f"index {subscript} is out of bounds for a dimension of size {size}")
    low, high = b.bounds(index)
    if low >= 0:
        return index.value
    if high < 0:
        return to_index(b, binary(b, ast.Add, index, size)).value
    # A remainder of loop counters stays affine; of anything else, it would only cost more than a choice.
    is_modest = scalar_type(subscript) == INT and low > -integers.MODEST and high < integers.MODEST
    is_counted = is_modest and b.carried.isdisjoint(index.form.terms)
    if isinstance(size, int) and size and (is_counted or size.bit_count() == 1):
        require_within(
            b, index, Span(-size, size - 1), f"the index is out of bounds for a dimension of size {size}"
        )
        return binary(b, ast.Mod, index, size).value
    from_end = b.op(arith.AddiOp, index.value, to_index(b, size).value)
    return b.select(b.test("slt", index.value, 0), from_end, index.value)


def read(b: Builder, part: Array) -> Value:
    """An element; a row stays a view."""
    return part if part.shape else element(b, part)


def element(b: Builder, array: Array, at: Indices = ()) -> Value:
    e, indices, held = b.emitter, array.locate(at), array.held or array.element
    if isinstance(array.memory, Table):
        word = array.memory.read([*map(e.value, indices)])
    else:
        if at:
            loaded = e.load(array.memory, indices)
        else:
            loaded = b.insert(LoadOp.get(array.memory, [*map(e.value, indices)])).res
        word = b.number(held, from_stored(b, loaded, held))
    return viewed(b, word, array.element) if array.held else word


def writable(b: Builder, array: Array) -> SSAValue:
    """Its memory, if that may be changed."""
    if isinstance(array.memory, Table):
        _, site = b.findings.makers.get(id(owner_of(array.memory.source)), (None, None))
        if site is not None and site not in b.lessons.written:
            b.lessons.written.add(site)
            raise LessonError
        kind = (
            "change a .copy() of it" if array.is_numpy and not array.memory.lists else "use numpy.zeros(...)"
        )
        raise b.error(
            f"a table is constant; pass the array as an argument, make it tepal.state(...), or {kind}"
        )
    if array.is_read_only:
        raise b.error("this view is read-only, as it is in NumPy; change a .copy() of it")
    return array.memory


def as_held(b: Builder, array: Array, value: Value) -> Number:
    """What a word of the memory becomes when an element is set to `value`."""
    number = convert(b, value, array.element)
    return viewed(b, number, array.held) if array.held else number


def write(b: Builder, array: Array, value: Value, at: Indices = ()) -> None:
    memory, indices = writable(b, array), array.locate(at)
    b.insert(StoreOp.get(to_stored(b, as_held(b, array, value)), memory, [*map(b.emitter.value, indices)]))


def owner_of(array: object) -> object:
    """The array that a NumPy view is of."""
    return owner_of(array.base) if isinstance(array, np.ndarray) and array.base is not None else array


def tensor(b: Builder, array: Array) -> Tensor:
    """As the operations on whole arrays take it."""
    type = strong(array.element)
    if isinstance(array.memory, SSAValue) and not array.held:
        return Tensor(shape=array.shape, steps=array.steps, element=type.stored, source=array.memory)

    def reader(e: Emitter, at: Indices) -> SSAValue:
        with b.inside(e.point.block):
            return to_stored(b, convert(b, element(b, array, at), type))

    return Tensor(shape=array.shape, element=type.stored, source=reader)


def snapshot(b: Builder, source: Array) -> Array:
    """A copy that gets a memory only if it needs one."""
    made = b.findings.program.snapshot(b.emitter, tensor(b, source))
    return Array(strong(source.element), made.memory, shape=source.shape)


def copy(b: Builder, source: Array) -> Array:
    """A copy with a memory of its own."""
    target = allocate(b, strong(source.element), source.shape)
    b.findings.program.assign(b.emitter, tensor(b, target), tensor(b, source))
    return target
