"""Calls: those that Python works out, those that become ops, and those that are translated in place."""

from __future__ import annotations

import ast
import inspect
from collections import abc
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from types import FunctionType, MethodType

import numpy as np
from xdsl.ir import SSAValue

from . import arrays, directives, kept, streams
from .builder import Builder
from .constants import MADE_HERE, WorldlyError, fold, purely
from .control import iteration
from .control.layouts import MAX_ITEMS
from .ndarrays import rules
from .ndarrays.elements import define, in_order_of, mapped, operand, read_at, stretched
from .scalars import bits, functions, mixed
from .scalars.bits import Method
from .scalars.functions import Function
from .scalars.operators import binary
from .source import Source
from .stream_type import Stream
from .types import FLOAT, Type, f64, named_by, strong
from .values import Array, Iteration, Mixed, Value, Variables, describe, is_constant, scalar_type

Inline = Callable[[Source, Variables], Value]  # translates a call, and gives what it returns


def call(
    b: Builder, callee: Value, name: str, given: Sequence[Value], named: Variables, inline: Inline
) -> Value:
    """`name` is the callee as the source has it."""
    if type(callee) is partial:
        return call(b, callee.func, name, [*callee.args, *given], callee.keywords | named, inline)
    if isinstance(callee, MethodType) and isinstance(callee.__func__, FunctionType | Source):
        return call(b, callee.__func__, name, [callee.__self__, *given], named, inline)

    def bound(function: Callable[..., Value], *first: Value) -> inspect.BoundArguments:
        try:
            return inspect.signature(function, follow_wrapped=False).bind(*first, *given, **named)
        except TypeError as error:
            raise b.error(f"in a kernel, {name}() cannot be called like this: {error}") from None

    if callee is len and len(given) == 1 and not named and type(given[0]) in (tuple, list):
        return len(given[0])  # with no look at its items, which may be many
    is_helper = isinstance(callee, FunctionType) and not (callee.__module__ or "").startswith("numpy")
    is_known = all(
        is_constant(x) or (isinstance(x, Iteration) and x.is_known) for x in (*given, *named.values())
    )
    rule = _rule_for(callee)
    is_ours = isinstance(callee, Source | Method) or any(callee is each for each in _MAKERS)
    if is_known and not is_ours and not (is_helper and b.site in b.lessons.written):
        lists = [
            iteration.items_of(b, x) if isinstance(x, Iteration) else x for x in (*given, *named.values())
        ]
        with suppress(WorldlyError):
            return by_python(b, f"{name}()", partial(_apply, callee, given, named, lists), callee, lists)
    if isinstance(callee, FunctionType) and callee.__code__.co_filename == MADE_HERE:
        raise b.error("a lambda in a kernel takes only constants; define it outside the kernel")
    if any(callee is each for each in (sum, min, max)) and given and _is_short(given[0]):
        given = [iteration.items_of(b, given[0]), *given[1:]]
    if rule:
        bound(rule, b)
        return rule(b, *given, **named)
    source = Source(callee) if isinstance(callee, FunctionType) and is_helper else callee
    if not isinstance(source, Source):
        reason = ", which may give another answer each time" if is_known else " on values that vary"
        raise b.error(f"a kernel cannot call {name}(){reason}{rules.advice_on(callee)}")
    arguments = bound(source.function)
    arguments.apply_defaults()
    return inline(source, dict(arguments.arguments))


def _is_short(items: Value) -> bool:
    """Whether it is a row that is worth an operator for each of its items."""
    return isinstance(items, Array) and len(items.shape) == 1 and items.shape[0] in range(MAX_ITEMS + 1)


def _apply(callee: Value, given: Sequence[Value], named: Variables, lists: Sequence[Value]) -> Value:
    originals = zip((*given, *named.values()), lists, strict=True)
    values = [
        iter(items) if isinstance(each, Iteration) and each.iterator else items for each, items in originals
    ]
    return callee(*values[: len(given)], **dict(zip(named, values[len(given) :], strict=True)))


def by_python(b: Builder, what: str, compute: Callable[[], Value], *roots: object) -> Value:
    """The value of a call or an expression on constants, which are all among `roots`."""

    def drained() -> tuple[Value, bool]:
        value = compute()
        return (iteration.listed(b, value), True) if isinstance(value, abc.Iterator) else (value, False)

    result, is_iterator = purely(b, what, drained, *roots)
    if is_iterator:
        return iteration.as_iterator(b, iteration.as_iteration(b, result))
    for each in result if isinstance(result, tuple) else [result]:
        if isinstance(each, np.ndarray):
            owner = arrays.owner_of(each)
            b.findings.makers.setdefault(id(owner), (owner, b.site))
    is_written = b.site in b.lessons.written and isinstance(result, np.ndarray)
    if is_written and not np.may_share_memory(result, fold(b, compute)):  # so each call makes a new one
        return arrays.copy(b, arrays.as_array(b, result))
    return result


def _rule_for(callee: Value) -> Function | None:
    if isinstance(callee, Method):
        return callee.rule
    if isinstance(callee, Type):
        return lambda b, x, /: _cast(b, mixed.cast, x, callee)
    if isinstance(callee, type) and (to := named_by(callee)):
        return lambda b, x, /: _cast(b, mixed.convert, x, to)
    return next((rule for function, rule in _RULES.items() if function is callee), None) or rules.rule_for(
        callee
    )


def _cast(b: Builder, change: Function, x: Value, to: Type) -> Value:
    if isinstance(x, Array) and not to.weak:
        return mapped(b, lambda each: change(b, each, to), x)
    return change(b, x, to)


def _length(b: Builder, items: Value, /) -> Value:
    if not (isinstance(items, Array) and items.shape):
        raise b.error(f"{describe(items)} has no length")
    return items.shape[0]


def _sum(b: Builder, items: Value, /, start: Value = 0) -> Value:
    if not isinstance(items, tuple | list):
        raise b.error("in a kernel, sum() takes a tuple of numbers; for an array, write numpy.sum(...)")
    if any(scalar_type(each) == FLOAT or isinstance(each, Mixed) for each in (start, *items)):
        raise b.error("versions of Python differ in how sum() rounds floats; add them with +")
    return reduce(partial(binary, b, ast.Add), items, start)


def _new_array(b: Builder, shape: Value, dtype: Value, fill: Value) -> Array:
    element = named_by(dtype) or (named_by(fold(b, np.dtype, dtype)) if is_constant(dtype) else None)
    if element is None:
        raise b.error(f"expected a type such as tepal.i32 or numpy.int32, got {describe(dtype)}")
    sizes, to = arrays.shape_of(b, shape), strong(element)
    if fill is None:
        b.findings.leaves_unset = True
        return arrays.allocate(b, to, sizes)
    fill = stretched(b, operand(b, fill), sizes)
    return define(b, sizes, lambda at: mixed.convert(b, read_at(b, fill, at), to))


def _filled(fill: int | None) -> Function:
    def filled(b: Builder, shape: Value, dtype: Value = None) -> Array:
        array = _new_array(b, shape, f64 if dtype is None else dtype, fill)
        if dtype is None and isinstance(array.memory, SSAValue):
            b.findings.untyped_locals.add(array.memory)
        return array

    return filled


def _filled_like(fill: Value) -> Function:
    def like(b: Builder, model: Value, dtype: Value = None) -> Array:
        array = arrays.as_array(b, fold(b, np.asarray, model) if is_constant(model) else model)
        if dtype is None and not array.is_numpy:
            raise b.error("the type of this table's items varies; give a dtype")
        made = _new_array(b, array.shape, array.element if dtype is None else dtype, fill)
        return in_order_of(b, made, model)

    return like


def _full(b: Builder, shape: Value, fill_value: Value, dtype: Value = None) -> Array:
    if dtype is None and is_constant(fill_value):
        dtype = fold(b, np.asarray, fill_value).dtype
    if dtype is None and (dtype := scalar_type(fill_value)) is None:
        raise b.error(f"expected a dtype, to fill an array with {describe(fill_value)}")
    return _new_array(b, shape, dtype, fill_value)


def _full_like(b: Builder, a: Value, fill_value: Value, dtype: Value = None) -> Array:
    return _filled_like(fill_value)(b, a, dtype)


def _new_state(b: Builder, *_: Value) -> Value:
    raise b.error("state outlasts a run, so it is made outside the kernel; move this line there")


_FILLS = {"empty": None, "zeros": 0, "ones": 1}

# What these make is the kernel's own even of constants: a loop's counter, or a memory.
_MAKERS: dict[object, Function] = {
    iteration.parallel: iteration.of_parallel,
    reversed: iteration.of_reversed,
    enumerate: streams.of_enumerate,
    zip: streams.of_zip,
    Stream: streams.of_stream,
    kept.state: _new_state,
    **directives.RULES,
    np.full: _full,
    np.full_like: _full_like,
    **{getattr(np, name): _filled(fill) for name, fill in _FILLS.items()},
    **{getattr(np, f"{name}_like"): _filled_like(fill) for name, fill in _FILLS.items()},
}
_RULES = {
    **functions.FUNCTIONS,
    **bits.FUNCTIONS,
    **rules.FUNCTIONS,
    **_MAKERS,
    range: iteration.of_range,
    len: _length,
    sum: _sum,
    tuple: lambda b, items, /: tuple(iteration.items_of(b, items)),
    list: lambda b, items, /: list(iteration.items_of(b, items)),
}
