"""Float tensors that are held as integers, for as long as that gives the same values.

A quantised tensor is integers times a power of two. So is a sum or a product of such tensors, and the float
format holds it exactly if its integers are small enough, in whatever order it is worked out. Each rule here
checks that bound first. Where it fails, or there is no rule, the tensor is converted and floats take over.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import frexp, ldexp
from operator import mul
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...ir.spans import Span, hull, monotone, signed_width
from ..python.builder import Builder
from ..python.types import Type, integer_for, signed
from .traced import Tensor, Traced, Varying, cast, subscripted, substituted

_LEAST_WIDTH = 8  # that arithmetic is done in, so that the type holds any shift count


class _InexactError(Exception):
    """Integers would not give what floats do."""


class Fixed(Varying):
    """`integers * 2 ** shift`. The integers lie in `span`; they are a NumPy array only within a rule."""

    def __init__(self, integers: Tensor, shift: int, span: Span, dtype: np.dtype[Any]) -> None:
        _check(span, shift, dtype)
        self.integers = integers.astype(integer_for(*span)) if isinstance(integers, Traced) else integers
        self.shift, self.span, self.dtype, self.shape = shift, span, dtype, integers.shape
        # The tensor, `maximum` or `minimum`, and the bound that it was made of. Scaling and rounding go
        # first, so that the comparison has fewer bits.
        self.limited: tuple[Fixed, np.ufunc, float] | None = None

    @cached_property
    def floats(self) -> Traced:
        whole = self.integers.astype(self.dtype)
        return whole * ldexp(1, self.shift) if self.shift else whole

    def apply(self, function: Callable[..., Any], given: Sequence[Any], named: Mapping[str, Any]) -> Any:
        if rule := _RULES.get(function):
            with suppress(_InexactError):
                return rule(self, function, *given, **named)
        given, named = substituted((given, named), plain)
        return function(*given, **named)

    def like(self, value: Tensor) -> Fixed:
        """Another operand of the same operation."""
        if isinstance(value, Varying):
            if isinstance(value, Fixed) and value.dtype == self.dtype:
                return value
            raise _InexactError
        if np.result_type(self.dtype, value) != self.dtype:
            raise _InexactError
        data = np.asarray(value, self.dtype).astype(np.float64)
        if not (data.size and np.isfinite(data).all()):
            raise _InexactError
        fractions, exponents = np.frexp(data[data != 0])
        digits = np.ldexp(fractions, 53).astype(np.int64)
        shift = int(min(exponents - 54 + np.frexp(digits & -digits)[1], default=0))
        if frexp(np.abs(data).max())[1] - shift > 53:
            raise _InexactError
        integers = np.ldexp(data, -shift).astype(np.int64)
        return Fixed(integers, shift, Span(int(integers.min()), int(integers.max())), self.dtype)

    def span_at(self, shift: int) -> Span:
        return Span(*(end << self.shift - shift for end in self.span))

    def at(self, b: Builder, shift: int, to: Type) -> Tensor:
        """The integers for a `shift` that is no greater, in a type that holds them."""
        by = self.shift - shift if self.span != (0, 0) else 0
        if isinstance(self.integers, Traced):
            return self.integers.astype(to) << by if by else self.integers.astype(to)
        narrow = np.asarray(self.integers << by).astype(integer_for(*self.span_at(self.shift - by)).dtype)
        return Traced(b, narrow).astype(to) if narrow.ndim else int(narrow)


def _check(span: Span, shift: int, dtype: np.dtype[Any]) -> None:
    format, most = np.finfo(dtype), max(-span.low, span.high)
    if most > 2 << format.nmant or not format.minexp <= shift < format.maxexp - most.bit_length():
        raise _InexactError


def _working(*spans: Span) -> Type:
    return signed(max(signed_width(*hull(spans)), _LEAST_WIDTH))


def plain(x: Tensor) -> Tensor:
    return x.floats if isinstance(x, Fixed) else x


def as_floats(x: Tensor, dtype: np.dtype[Any], span: Span | None = None) -> Tensor:
    """Integers as floats. They lie in `span`, or else anywhere in their type."""
    if isinstance(x, Traced):
        with suppress(_InexactError):
            return Fixed(x, 0, span or x.array.element.ends, dtype)
    return x.astype(dtype)


def clamped(x: Tensor, low: int, high: int) -> Tensor:
    """Whole floats, brought within these bounds. From here on they are held as integers."""
    if isinstance(x, Traced):
        to = integer_for(low, high)
        x = as_floats(x.astype(to), x.dtype, to.ends)
    return np.minimum(np.maximum(x, low), high)


def _aligned(
    x: Fixed, given: Sequence[Tensor], result: Callable[..., Span]
) -> tuple[list[Tensor], int, Span]:
    """The operands' integers for one shift, that shift, and the span that `result` gives for theirs."""
    operands = [x.like(each) for each in given]
    shift = min((each.shift for each in operands if each.span != (0, 0)), default=x.shift)
    spans = [each.span if each.span == (0, 0) else each.span_at(shift) for each in operands]
    for span in (*spans, result(*spans)):
        _check(span, shift, x.dtype)
    to = _working(*spans, result(*spans))
    return [each.at(x.integers.b, shift, to) for each in operands], shift, result(*spans)


def _termwise(ends: Callable[..., int], x: Fixed, function: np.ufunc, *given: Tensor) -> Fixed:
    """For a function that scales with its operands, and is monotonic in each."""
    bound: Tensor = given[-1] if function in (np.maximum, np.minimum) and given[0] is x else x
    is_limit = isinstance(bound, int | float | np.ndarray | np.generic) and not np.ndim(bound)
    low, high = (ldexp(end, x.shift) for end in x.span)
    if is_limit and (float(bound) <= low if function is np.maximum else float(bound) >= high):
        return x
    integers, shift, span = _aligned(x, given, partial(monotone, ends))
    result = Fixed(function(*integers), shift, span, x.dtype)
    result.limited = (x, function, float(bound)) if is_limit else None
    return result


def _compare(x: Fixed, function: np.ufunc, *given: Tensor) -> Traced:
    return function(*_aligned(x, given, Span.__or__)[0])


def _multiply(x: Fixed, function: np.ufunc, left: Tensor, right: Tensor) -> Fixed:
    other = x.like(right if left is x else left)
    if function is np.divide:
        if isinstance(right, Varying) or (np.abs(np.frexp(right)[0]) != 0.5).any():
            raise _InexactError
        other = x.like(1 / right)
    span, shift = monotone(mul, x.span, other.span), x.shift + other.shift
    _check(span, shift, x.dtype)
    if other.span == (1, 1) and x.limited and not other.shape:
        (inner, limit, bound), factor = x.limited, ldexp(1, other.shift)
        return limit(inner * factor, bound * factor)
    if other.span == (1, 1):
        return Fixed(
            np.broadcast_to(x.integers, np.broadcast_shapes(x.shape, other.shape)), shift, span, x.dtype
        )
    factors = (each.at(x.integers.b, each.shift, _working(span, x.span, other.span)) for each in (x, other))
    return Fixed(np.multiply(*factors), shift, span, x.dtype)


def _contract(x: Fixed, function: Callable[..., Any], *given: Any, **named: Any) -> Fixed:
    """A sum, perhaps of products. The same sum of the greatest magnitudes bounds every partial sum."""
    text = [each for each in given[:1] if isinstance(each, str)]
    operands = [x.like(each) for each in given[len(text) :]]
    sizes = [
        np.full(each.shape, float(max(-each.span.low, each.span.high)))
        if isinstance(each.integers, Traced)
        else np.abs(each.integers).astype(float)
        for each in operands
    ]
    most = int(np.max(function(*text, *sizes, **named, **({"optimize": True} if text else {})), initial=0))
    span = Span(-most * any(each.span.signed for each in operands), most)
    shift = sum(each.shift for each in operands)
    _check(span, shift, x.dtype)
    to = _working(span, *(each.span for each in operands))
    integers = (each.at(x.integers.b, each.shift, to) for each in operands)
    return Fixed(function(*text, *integers, **named), shift, span, x.dtype)


def _round(x: Fixed, function: np.ufunc, _: Fixed) -> Fixed:
    if (places := -x.shift) <= 0:
        return x
    if x.limited:
        inner, limit, bound = x.limited
        return limit(function(inner), float(function(bound)))
    if places > np.finfo(x.dtype).nmant:
        raise _InexactError
    unit = 1 << places
    whole = x.at(x.integers.b, x.shift, _working(Span(x.span.low, x.span.high + unit), Span(0, unit)))
    raised = whole if function is np.floor else whole + (unit - 1 if function is np.ceil else unit // 2)
    rounded = raised >> places
    if function is np.rint:  # a half has gone up, and comes back down if that made it odd
        rounded = np.where(raised & (unit - 1) == 0, rounded & -2, rounded)
    return Fixed(rounded, 0, Span(*(int(function(ldexp(end, x.shift))) for end in x.span)), x.dtype)


def _move(x: Fixed, function: Callable[..., Any], first: Tensor, *rest: Any, **named: Any) -> Any:
    """For a function whose elements are some of its first operand's."""
    if first is not x:
        raise _InexactError
    result = function(x.integers, *rest, **named)
    moved = [
        Fixed(each, x.shift, x.span, x.dtype) for each in (result if isinstance(result, list) else [result])
    ]
    return moved if isinstance(result, list) else moved[0]


def _pad(
    x: Fixed, _: object, array: Tensor, widths: Any, mode: str = "constant", constant_values: Any = 0
) -> Fixed:
    if mode != "constant":
        return _move(x, np.pad, array, widths, mode)
    (integers, fill), shift, span = _aligned(x, (array, constant_values), Span.__or__)
    return Fixed(
        np.pad(integers.astype(integer_for(*span)), widths, constant_values=fill), shift, span, x.dtype
    )


def _join(x: Fixed, _: object, parts: Sequence[Tensor], axis: int) -> Fixed:
    integers, shift, span = _aligned(x, parts, lambda *spans: hull(spans))
    return Fixed(np.concatenate(integers, axis), shift, span, x.dtype)


def _cast(x: Fixed, _: object, source: Fixed, dtype: Any) -> Tensor:
    if (to := np.dtype(dtype)).kind == "f":
        return Fixed(x.integers, x.shift, x.span, to)
    if to.kind == "b" or x.shift < 0 or not Span(np.iinfo(to).min, np.iinfo(to).max).holds(x.span_at(0)):
        raise _InexactError
    return x.at(x.integers.b, 0, _working(x.span_at(0))).astype(to)


def lowest(x: Tensor) -> Any:
    """A value that no element of `x` is below."""
    if isinstance(x, Fixed):
        return ldexp(x.span.low, x.shift)
    return -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


_ENDS = {
    np.add: int.__add__,
    np.subtract: int.__sub__,
    np.negative: int.__neg__,
    np.maximum: max,
    np.minimum: min,
}
_MOVES = (
    np.reshape,
    np.transpose,
    np.moveaxis,
    np.expand_dims,
    np.squeeze,
    np.broadcast_to,
    np.split,
    np.tile,
)
_RULES: dict[object, Callable[..., Any]] = {
    **{function: partial(_termwise, ends) for function, ends in _ENDS.items()},
    **dict.fromkeys((np.equal, np.less, np.less_equal, np.greater, np.greater_equal), _compare),
    **dict.fromkeys((np.multiply, np.divide), _multiply),
    **dict.fromkeys((np.matmul, np.einsum, np.sum), _contract),
    **dict.fromkeys((np.rint, np.floor, np.ceil), _round),
    **dict.fromkeys((*_MOVES, np.take, np.flip, np.max, np.min, sliding_window_view, subscripted), _move),
    **dict.fromkeys((np.argmax, np.argmin), lambda x, function, _, **named: function(x.integers, **named)),
    np.pad: _pad,
    np.concatenate: _join,
    cast: _cast,
}
