"""Complex arithmetic as scalar float ops, each rounded on its own, in the order that MLIR's lowering uses.

The recipes work on any kind of value: numbers in the reference run, SSA values when the ops are split.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from math import inf
from typing import Any, Generic, Protocol, TypeVar

V = TypeVar("V")
Pair = tuple[V, V]


class Parts(Protocol, Generic[V]):
    """Scalar arithmetic in the type of a complex number's parts."""

    def __call__(self, name: str, *operands: V) -> V:
        """The op `name`, such as "arith.addf"."""
        ...

    def constant(self, value: float) -> V: ...

    def compare(self, predicate: str, a: V, b: V) -> V: ...


def multiply(do: Parts[V], a: Pair[V], b: Pair[V]) -> Pair[V]:
    real = do("arith.subf", do("arith.mulf", a[0], b[0]), do("arith.mulf", a[1], b[1]))
    return real, do("arith.addf", do("arith.mulf", a[1], b[0]), do("arith.mulf", a[0], b[1]))


def divide(do: Parts[V], a: Pair[V], b: Pair[V]) -> Pair[V]:
    """Smith's algorithm (CACM 5(8), 1962), which squares nothing and so does not overflow early."""
    steep = do.compare("olt", do("math.absf", b[0]), do("math.absf", b[1]))

    def swapped(pair: Pair[V]) -> Pair[V]:
        return do("arith.select", steep, pair[1], pair[0]), do("arith.select", steep, pair[0], pair[1])

    (p, q), (large, small) = swapped(a), swapped(b)
    ratio = do("arith.divf", small, large)
    scale = do("arith.addf", large, do("arith.mulf", ratio, small))
    real = do("arith.addf", p, do("arith.mulf", q, ratio))
    imaginary = do("arith.subf", *swapped((q, do("arith.mulf", p, ratio))))
    return do("arith.divf", real, scale), do("arith.divf", imaginary, scale)


def magnitude(do: Parts[V], a: Pair[V]) -> V:
    sizes = [do("math.absf", part) for part in a]
    large, small = do("arith.maximumf", *sizes), do("arith.minimumf", *sizes)
    ratio = do("arith.divf", small, large)
    square = do("arith.addf", do("arith.mulf", ratio, ratio), do.constant(1.0))
    result = do("arith.mulf", large, do("math.sqrt", square))
    return do("arith.select", do.compare("uno", result, result), small, result)


def exponential(do: Parts[V], a: Pair[V]) -> Pair[V]:
    size = do("math.exp", a[0])
    return do("arith.mulf", size, do("math.cos", a[1])), do("arith.mulf", size, do("math.sin", a[1]))


def equal(do: Parts[V], a: Pair[V], b: Pair[V]) -> V:
    return do("arith.andi", do.compare("oeq", a[0], b[0]), do.compare("oeq", a[1], b[1]))


def unequal(do: Parts[V], a: Pair[V], b: Pair[V]) -> V:
    return do("arith.ori", do.compare("une", a[0], b[0]), do.compare("une", a[1], b[1]))


RECIPES: dict[str, Callable[..., Any]] = {
    "complex.create": lambda do, real, imaginary: (real, imaginary),
    "complex.re": lambda do, a: a[0],
    "complex.im": lambda do, a: a[1],
    "complex.neg": lambda do, a: (do("arith.negf", a[0]), do("arith.negf", a[1])),
    "complex.conj": lambda do, a: (a[0], do("arith.negf", a[1])),
    "complex.add": lambda do, a, b: (do("arith.addf", a[0], b[0]), do("arith.addf", a[1], b[1])),
    "complex.sub": lambda do, a, b: (do("arith.subf", a[0], b[0]), do("arith.subf", a[1], b[1])),
    "complex.mul": multiply,
    "complex.div": divide,
    "complex.abs": magnitude,
    "complex.exp": exponential,
    "complex.eq": equal,
    "complex.neq": unequal,
}
"""Each takes a `Parts`, then the op's operands, a complex one as a pair."""


def by_squaring(base: V, exponent: int, multiply: Callable[[V, V], V]) -> V:
    """A positive power, by repeated squaring from the lowest bit."""
    squares = [base]
    while len(squares) < exponent.bit_length():
        squares.append(multiply(squares[-1], squares[-1]))
    return reduce(multiply, (square for bit, square in enumerate(squares) if exponent >> bit & 1))


def power(do: Parts[V], base: Pair[V], exponent: int) -> Pair[V]:
    """`complex.powi`."""
    if exponent < 0:
        return reciprocal_power(do, base, lambda each: power(do, each, -exponent))
    if exponent == 0:
        return do.constant(1.0), do.constant(0.0)
    return by_squaring(base, exponent, partial(multiply, do))


def reciprocal_power(do: Parts[V], base: Pair[V], raised: Callable[[Pair[V]], Pair[V]]) -> Pair[V]:
    """1 over the `raised` base; or, where that has left the normal numbers, 1 over the base, raised."""

    def size(a: Pair[V]) -> V:
        return do("arith.addf", do("math.absf", a[0]), do("math.absf", a[1]))

    one, product = (do.constant(1.0), do.constant(0.0)), raised(base)
    direct, inverted = divide(do, one, product), raised(divide(do, one, base))
    sizes = do("arith.addf", size(product), do("arith.mulf", size(direct), do.constant(8.0)))
    normal = do.compare("olt", sizes, do.constant(inf))
    real, imaginary = (do("arith.select", normal, *parts) for parts in zip(direct, inverted, strict=True))
    return real, imaginary
