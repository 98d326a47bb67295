"""What `for` loops can walk."""

from __future__ import annotations

import ast
from collections import abc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice

from ....ir.limits import MAX_COPIES, MAX_LANES, MAX_MEMORY_WORDS
from .. import arrays, tables
from ..builder import Builder
from ..constants import fold, purely
from ..kept import State
from ..scalars import integers
from ..scalars.conversions import to_index
from ..scalars.mixed import as_index
from ..scalars.operators import binary, condition_of, unary
from ..values import Array, Iteration, Iterator, Table, Value, describe, is_constant


def parallel(*bounds: int, factor: int | None = None) -> range:
    """`range`, for a loop whose iterations are independent. `factor` of them run in each cycle."""
    return range(*bounds)


def as_iteration(b: Builder, value: Value) -> Iteration:
    """This uses an iterator up."""
    if isinstance(value, Iteration):
        if (iterator := value.iterator) is not None:
            if iterator.made_in is not b.block:
                raise b.error(
                    "an iterator gives its items only once; make it where it is used, or make a tuple of it"
                )
            iterator.made_in = None
        return replace(value, iterator=None)
    if isinstance(value, range):
        return of_range(b, value.start, value.stop, value.step)
    if isinstance(value, Array | State):
        value = arrays.as_array(b, value)
        if not value.shape:
            raise b.error("an array with no dimensions cannot be looped over")
        return Iteration(0, value.shape[0], 1, partial(arrays.item, b, value))
    if not tables.is_plain(value):
        if not (is_constant(value) and isinstance(value, Iterable)) or isinstance(value, abc.Iterator):
            raise b.error(f"a kernel cannot loop over {describe(value)}; use a range, an array or a tuple")
        value = purely(b, "this loop", partial(listed, b, value), value)
    table = tables.of(b, value)
    # A loop needs a body for each item, unless they are numbers of one type.
    is_even = (
        table
        and isinstance(table.memory, Table)
        and len(table.memory.types) == 1
        and not table.element.subclass
    )
    item = partial(arrays.item, b, value)
    return Iteration(0, fold(b, len, value), 1, item, is_unrolled=not is_even, is_known=is_constant(value))


def listed(b: Builder, items: Iterable[Value]) -> tuple[Value, ...]:
    found = fold(b, lambda: tuple(islice(items, MAX_MEMORY_WORDS + 1)))
    if len(found) > MAX_MEMORY_WORDS:
        raise b.error(f"this gives more items than the limit of {MAX_MEMORY_WORDS:,}")
    return found


def as_iterator(b: Builder, walk: Iteration) -> Iteration:
    return replace(walk, iterator=Iterator(b.block))


def positions(b: Builder, walk: Iteration, most: int = MAX_COPIES) -> range:
    """Each k at which to take an item, where that is done one by one."""
    if not (isinstance(walk.start, int) and isinstance(walk.stop, int)):
        raise b.error("the number of items must be a constant here; put them in an array")
    if (every := range(walk.start, walk.stop, walk.step))[most:]:
        raise b.error(
            f"each item is hardware of its own here, and the limit is {most:,}; put them in an array"
        )
    return every


def items_of(b: Builder, value: Value) -> Sequence[Value]:
    """For unpacking."""
    if type(value) in (tuple, list):
        return value
    walk = as_iteration(b, value)
    return [walk.item(at) for at in positions(b, walk, MAX_MEMORY_WORDS if walk.is_known else MAX_COPIES)]


def unpack(b: Builder, value: Value, count: int) -> Sequence[Value]:
    if len(items := items_of(b, value)) != count:
        raise b.error(f"expected {count} values to unpack, got {len(items)}")
    return items


def of_range(b: Builder, first: Value, stop: Value = None, step: Value = 1, /) -> Iteration:
    bounds = [as_index(b, each) for each in ((0, first, 1) if stop is None else (first, stop, step))]
    start, stop, step = bounds
    if step == 0:
        raise b.error("the step of a range cannot be 0")
    if isinstance(step, int) and step > 0:
        return Iteration(start, stop, step, lambda counter: counter, is_known=is_constant(bounds))
    count, item = _by_position(b, start, stop, step)
    return Iteration(0, count, 1, item, is_known=is_constant(bounds))


def of_parallel(
    b: Builder, first: Value, stop: Value = None, step: Value = 1, /, *, factor: Value = None
) -> Iteration:
    if factor is not None and (factor := as_index(b, factor)) not in range(1, MAX_LANES + 1):
        raise b.error(f"the factor must be a constant from 1 to {MAX_LANES:,}")
    return replace(of_range(b, first, stop, step), is_parallel=True, factor=factor)


def _by_position(
    b: Builder, start: Value, stop: Value, step: Value
) -> tuple[Value, Callable[[Value], Value]]:
    """The length of a range, or less than 1 if it is empty, and its item at each position."""
    if isinstance(step, int):
        span = binary(b, ast.Sub, *((stop, start) if step > 0 else (start, stop)))
        count = (
            span
            if abs(step) == 1
            else binary(b, ast.FloorDiv, binary(b, ast.Add, span, abs(step) - 1), abs(step))
        )
    else:
        count = unary(b, ast.USub, binary(b, ast.FloorDiv, binary(b, ast.Sub, start, stop), step))

    def item(at: Value) -> Value:
        """It lies between the bounds, so its low bits are all of it."""
        counter = binary(b, ast.Add, start, binary(b, ast.Mult, at, step))
        return counter if is_constant(counter) else to_index(b, counter)

    return as_index(b, count), item


def by_one(b: Builder, value: Value) -> Iteration:
    """The same items, counted from 0 by 1."""
    walk = as_iteration(b, value)
    if (walk.start, walk.step) == (0, 1):
        return walk
    count, counter = _by_position(b, walk.start, walk.stop, walk.step)
    return replace(walk, start=0, stop=count, step=1, item=lambda at: walk.item(counter(at)))


def of_reversed(b: Builder, items: Value, /) -> Iteration:
    walk = by_one(b, items)
    last = binary(b, ast.Sub, walk.stop, 1)
    return as_iterator(b, replace(walk, item=lambda at: walk.item(binary(b, ast.Sub, last, at))))


def of_enumerate(b: Builder, items: Value, start: Value = 0) -> Iteration:
    walk, start = by_one(b, items), as_index(b, start)

    def item(at: Value) -> Value:
        return binary(b, ast.Add, at, start), walk.item(at)

    return as_iterator(b, replace(walk, item=item, is_known=walk.is_known and is_constant(start)))


def of_zip(b: Builder, first: Value, /, *others: Value, strict: Value = False) -> Iteration:
    given = first, *others
    walks = [by_one(b, each) for each in given]
    stops: list[Value] = [walk.stop for walk in walks]
    counts = [to_index(b, stop) for stop in stops]
    for count in counts[1:] if condition_of(b, strict) is not False else ():
        b.require(b.test("eq", count.value, counts[0].value), "the arguments of zip() differ in length")
    shortest = min(stops) if is_constant(stops) else reduce(partial(integers.minimum, b), counts)
    is_unrolled, is_known = any(x.is_unrolled for x in walks), all(x.is_known for x in walks)
    requests = {name: number for walk in walks for name, number in walk.requests.items()}
    together = Iteration(0, shortest, 1, lambda at: tuple(x.item(at) for x in walks), is_unrolled, is_known)
    return as_iterator(b, replace(together, requests=requests))
