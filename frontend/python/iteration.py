"""What `for` loops can walk."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from ...ir.limits import MAX_LANES
from . import arrays, integers
from .builder import Builder
from .conversions import as_index, cast
from .operators import binary, unary
from .types import INT
from .values import Iteration, Value


def parallel(*bounds: int, factor: int | None = None) -> range:
    """`range`, for a loop whose iterations are independent. `factor` of them run in each cycle."""
    return range(*bounds)


def as_iteration(b: Builder, value: Value) -> Iteration:
    if isinstance(value, Iteration):
        return value
    array = arrays.as_array(b, value)
    if not array.shape:
        raise b.error("an array with no dimensions cannot be looped over")
    return Iteration(0, array.shape[0], 1, lambda at: arrays.read(b, arrays.select(b, array, [at])))


def of_range(b: Builder, first: Value, stop: Value = None, step: Value = 1, /) -> Iteration:
    start, stop, step = (
        as_index(b, each) for each in ((0, first, 1) if stop is None else (first, stop, step))
    )
    if step == 0:
        raise b.error("the step of a range cannot be 0")
    if isinstance(step, int) and step > 0:
        return Iteration(start, stop, step, lambda counter: counter)
    count, item = _by_position(b, start, stop, step)
    return Iteration(0, count, 1, item)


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
    return count, lambda at: binary(b, ast.Add, start, binary(b, ast.Mult, at, step))


def _positions(b: Builder, value: Value) -> Iteration:
    """The same items, counted from 0 by 1."""
    walk = as_iteration(b, value)
    if (walk.start, walk.step) == (0, 1):
        return walk
    count, counter = _by_position(b, walk.start, walk.stop, walk.step)
    return replace(walk, start=0, stop=count, step=1, item=lambda at: walk.item(counter(at)))


def of_reversed(b: Builder, items: Value, /) -> Iteration:
    walk = _positions(b, items)
    last = binary(b, ast.Sub, walk.stop, 1)
    return replace(walk, item=lambda at: walk.item(binary(b, ast.Sub, last, at)))


def of_enumerate(b: Builder, items: Value, start: Value = 0) -> Iteration:
    walk, start = _positions(b, items), as_index(b, start)
    return replace(walk, item=lambda at: (binary(b, ast.Add, at, start), walk.item(at)))


def of_zip(b: Builder, first: Value, /, *others: Value, strict: Value = False) -> Iteration:
    walks = [_positions(b, each) for each in (first, *others)]
    counts = [cast(b, walk.stop, INT) for walk in walks]
    for count in counts[1:] if strict is not False else ():
        b.require(b.test("eq", count.value, counts[0].value), "the arguments of zip() differ in length")
    shortest = reduce(lambda x, y: integers.minimum(b, x, y), counts)
    return Iteration(0, shortest, 1, lambda at: tuple(walk.item(at) for walk in walks))
