"""Arrays and their subscripts."""

from __future__ import annotations

import ast
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from xdsl.ir import Block, Region, SSAValue

from ...ir.dialects import arith, memref, scf
from ...ir.limits import MAX_MEMORY_WORDS
from ...ir.spans import Span
from . import tables
from .builder import Builder, give_name
from .constants import fold, look_into
from .control.branches import choose
from .kept import State
from .scalars import integers, ranges
from .scalars.conversions import from_stored, require_within, to_index, to_stored
from .scalars.mixed import as_index, convert, truth
from .scalars.operators import binary, compare
from .types import INT, ArrayType, Type, strong
from .values import Array, Cut, Number, Table, Value, describe, is_constant, scalar_type


class TableWrittenError(Exception):
    """An array that was taken for a constant is changed. The lessons say so, for the next attempt."""


def argument(b: Builder, memory: SSAValue, type: ArrayType) -> Array:
    def size(axis: int) -> Number:
        value = b.op(memref.DimOp, memory, b.literal(axis, INT.ir), to=INT.ir)
        return b.number(INT, value, ranges.between(0, MAX_MEMORY_WORDS))

    shape = tuple(size(at) if n is None else n for at, n in enumerate(type.shape))
    return Array(strong(type.element), memory, shape)


def as_array(b: Builder, value: Value) -> Array:
    if isinstance(value, State):
        return tables.of_state(b, value)
    if array := value if isinstance(value, Array) else tables.of(b, value):
        return array
    raise b.error(f"expected an array or a table of constant numbers, got {describe(value)}")


def allocate(b: Builder, element: Type, shape: Sequence[Value]) -> Array:
    sizes = tuple(as_index(b, size) for size in shape)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise b.error("the size of an array cannot be negative")
    type = ArrayType(element, tuple(size if isinstance(size, int) else None for size in sizes))
    varying = [size.value for size in sizes if isinstance(size, Number)]
    op = b.insert(memref.AllocOp.build(operands=[varying, []], result_types=[type.stored]))
    b.findings.odd_locals |= {element} if element.is_odd else set()
    return Array(element, op.memref, sizes)


@contextmanager
def each_element(b: Builder, shape: Sequence[int | Number]) -> Iterator[tuple[Number, ...]]:
    """Loops over every index of `shape`."""
    if not shape:
        yield ()
        return
    body, size = Block(arg_types=[INT.ir]), to_index(b, shape[0])
    give_name(body.args[0], "element")
    b.insert(scf.ForOp(b.literal(0, INT.ir), size.value, b.literal(1, INT.ir), [], Region(body)))
    with b.inside(body):
        with each_element(b, shape[1:]) as inner:
            yield b.number(INT, body.args[0], ranges.between(0, MAX_MEMORY_WORDS)), *inner
        b.insert(scf.YieldOp())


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
        position = b.number(INT, _position(b, subscript, len(base)))
        require_within(
            b, position, Span(0, len(base) - 1), f"the index is out of bounds for {len(base)} items"
        )
        return _pick(b, base, position, range(max(len(base), 1)))
    return read(b, part(b, base, subscript))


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
    if isinstance(array.memory, Table) and len(array.prefix) < array.memory.lists:
        raise b.error(
            "a list or a tuple takes one subscript at a time; write [i][j], or make it a NumPy array"
        )
    return select(b, array, subscript)


def select(b: Builder, array: Array, subscripts: Sequence[Value]) -> Array:
    if any(each is Ellipsis for each in subscripts):
        at = next(at for at, each in enumerate(subscripts) if each is Ellipsis)
        skipped = [slice(None)] * (len(array.shape) - len(subscripts) + 1)
        subscripts = [*subscripts[:at], *skipped, *subscripts[at + 1 :]]
    if len(subscripts) > len(array.shape):
        raise b.error(f"there are {len(subscripts)} subscripts, but this is {describe(array)}")
    axes, sizes = list(array.axes), []
    opens = [(at, axis) for at, axis in enumerate(axes) if isinstance(axis, Cut)]
    for subscript, size, (at, cut) in zip(subscripts, array.shape, opens, strict=False):
        if isinstance(subscript, slice):
            if not array.is_numpy:
                raise b.error("a list or a tuple takes only a constant slice; make it a NumPy array")
            axes[at], size = _slice(b, cut, subscript, size)
            sizes.append(size)
        else:
            position = _position(b, subscript, size)
            axes[at] = _within(b, cut, position, subscript, size) if at < len(array.prefix) else position
    picked = max([len(array.prefix), *(at + 1 for at, _ in opens[: len(subscripts)])])
    return replace(array, shape=(*sizes, *array.shape[len(subscripts) :]), prefix=tuple(axes[:picked]))


def _slice(b: Builder, cut: Cut, part: slice, size: int | Number) -> tuple[Cut, int | Number]:
    """A part of an open dimension, and its length. One that moves must keep its length, and lie inside."""
    ends = [None if each is None else as_index(b, each) for each in (part.start, part.stop, part.step)]
    start, stop, step = ends
    if ends == [None] * 3:
        return cut, size
    if not isinstance(size, int):
        raise b.error("a kernel can slice only a dimension of constant size; loop over the elements")
    if is_constant(ends):
        items = fold(b, operator.getitem, range(size), slice(*ends))
        start, step, length = items.start, items.step, len(items)
    else:
        step = 1 if step is None else step
        spans = (
            b.facts.bounds(stop.form - start.form)
            if isinstance(start, Number) and isinstance(stop, Number)
            else None
        )
        if not (spans and spans.low == spans.high and isinstance(step, int) and step > 0):
            raise b.error(
                "a slice must have a constant length, as a[i : i + 4] has for an int i; or write a loop"
            )
        length = len(range(0, spans.low, step))
        message = f"a slice that moves must lie within its dimension, of size {size}"
        require_within(b, start, Span(0, size - spans.low), message)
    return Cut(
        as_index(b, binary(b, ast.Add, cut.start, binary(b, ast.Mult, start, cut.step))), cut.step * step
    ), length


def _within(b: Builder, cut: Cut, position: SSAValue, subscript: Value, size: int | Number) -> SSAValue:
    """The memory's index for a position in a slice. The memory's own bounds are too wide to check it."""
    if isinstance(size, int):
        message = f"the index is out of bounds for a dimension of size {size}"
        require_within(b, as_index(b, subscript), Span(-size, size - 1), message)
    scaled = position if cut.step == 1 else b.op(arith.MuliOp, position, cut.step)
    return scaled if cut.start == 0 else b.op(arith.AddiOp, scaled, to_index(b, cut.start).value)


def _position(b: Builder, subscript: Value, size: int | Number) -> SSAValue:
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


def _indices(word: Array) -> list[SSAValue]:
    return [each for each in word.prefix if isinstance(each, SSAValue)]


def read(b: Builder, part: Array) -> Value:
    """An element; a row stays a view."""
    if part.shape:
        return part
    if isinstance(part.memory, Table):
        return part.memory.read(_indices(part))
    loaded = b.insert(memref.LoadOp.get(part.memory, _indices(part))).res
    return b.number(part.element, from_stored(b, loaded, part.element))


def write(b: Builder, part: Array, value: Value) -> None:
    if isinstance(part.memory, Table):
        _, site = b.findings.makers.get(id(owner_of(part.memory.source)), (None, None))
        if site is not None and site not in b.lessons.written:
            b.lessons.written.add(site)
            raise TableWrittenError
        kind = "change a .copy() of it" if part.is_numpy and not part.memory.lists else "use numpy.zeros(...)"
        raise b.error(
            f"a table is constant; pass the array as an argument, make it tepal.state(...), or {kind}"
        )
    assert not part.shape
    b.insert(memref.StoreOp.get(to_stored(b, convert(b, value, part.element)), part.memory, _indices(part)))


def owner_of(array: object) -> object:
    """The array that a NumPy view is of."""
    return owner_of(array.base) if isinstance(array, np.ndarray) and array.base is not None else array


def copy(b: Builder, source: Array) -> Array:
    target = allocate(b, strong(source.element), source.shape)
    with each_element(b, source.shape) as indices:
        write(b, select(b, target, indices), read(b, select(b, source, indices)))
    return target
