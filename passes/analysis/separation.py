"""An index as a constant plus a part for each loop of a nest, each listed along its own loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from xdsl.ir import OpResult

from ...ir.constants import integer_of
from ...ir.dialects import arith
from ...ir.semantics.columns import Column
from ...ir.spans import Span
from ...ir.types import bit_width
from .enumeration import Iterations, Unknown
from .linear import Atom, Division, Linear
from .tracing import REACH, linear

_WIDEST = 32  # bits of a value that is taken apart, and of a factor: their products do not overflow


@dataclass(frozen=True)
class Separated:
    offset: int
    parts: Mapping[int, Column]  # by the level of the loop

    def __add__(self, other: Separated) -> Separated:
        parts = dict(self.parts) | {at: part + self.parts.get(at, 0) for at, part in other.parts.items()}
        return Separated(self.offset + other.offset, parts)

    def __mul__(self, factor: int) -> Separated:
        if not Span.bits(_WIDEST - 1, signed=True).holds(self.span | Span(factor, factor)):
            raise Unknown
        return Separated(self.offset * factor, {at: part * factor for at, part in self.parts.items()})

    @property
    def span(self) -> Span:
        parts = self.parts.values()
        return Span(*(self.offset + sum(int(end(part)) for part in parts) for end in (np.min, np.max)))

    def digits(self, size: int) -> Iterator[tuple[int, int, int, Column]]:
        """Each loop's level, pitch, size and positions, in a dimension of this size.

        With several, rows lie one after another. In the middle of the loops, it is inside its row.
        """
        middles = {level: int(part[len(part) // 2]) for level, part in self.parts.items()}
        rest = self.offset + sum(middles.values())
        for level in sorted(self.parts):
            moved = self.parts[level] - middles[level]
            pitch = 1 if level == max(self.parts) else median(np.diff(moved))
            if pitch < 1 or size < 1 or (moved % pitch).any():
                raise Unknown
            yield level, pitch, -(-size // pitch), rest // pitch + moved // pitch
            rest, size = rest % pitch, pitch


def separated(form: Linear, along: Sequence[Iterations], reach: int = REACH) -> Separated:
    """Each of `along` lists one loop alone. Raises `Unknown` if the form is no such sum."""
    terms = (_atom(atom, along, reach) * by for atom, by in form.terms.items())
    return sum(terms, Separated(form.offset, {}))


def _atom(atom: Atom, along: Sequence[Iterations], reach: int) -> Separated:
    for level, iterations in enumerate(along):
        with suppress(Unknown):
            return Separated(0, {level: iterations.form(Linear.of(atom))})
    if isinstance(atom, Division) and atom.remainder:
        whole = separated(atom.dividend, along, reach)
        if (quotient := whole.span.low // atom.divisor) == whole.span.high // atom.divisor:
            return whole + Separated(-quotient * atom.divisor, {})
    if not reach or not isinstance(atom, OpResult):
        raise Unknown
    op = atom.op
    operands = (separated(linear(value), along, reach - 1) for value in op.operands)
    if isinstance(op, arith.AddiOp | arith.SubiOp):
        total = next(operands) + next(operands) * (1 if isinstance(op, arith.AddiOp) else -1)
    elif isinstance(op, arith.MuliOp) and (factor := integer_of(op.rhs)) is not None:
        total = next(operands) * factor
    elif isinstance(op, arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp):
        total = next(operands)
    else:
        raise Unknown
    if not Span.bits(bit_width(atom.type), signed=True).holds(total.span):
        raise Unknown
    return total


def median(numbers: Column) -> int:
    """0 if there are none."""
    return int(np.partition(numbers, len(numbers) // 2)[len(numbers) // 2]) if len(numbers) else 0
