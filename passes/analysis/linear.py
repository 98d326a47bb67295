"""Index values as quasi-affine forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import gcd

from xdsl.ir import SSAValue

from ...ir.spans import Span, linear_span


@dataclass(frozen=True)
class Division:
    """The floor quotient, or the non-negative remainder, of a form by a constant above 1."""

    dividend: Linear
    divisor: int
    remainder: bool = False


Atom = SSAValue | Division


class Linear:
    """A constant plus multiples of atoms, over exact integers. Immutable."""

    __slots__ = ("_hash", "offset", "terms")

    def __init__(self, offset: int = 0, terms: Mapping[Atom, int] | None = None) -> None:
        self.offset = offset
        self._hash: int | None = None
        self.terms: Mapping[Atom, int] = {atom: by for atom, by in terms.items() if by} if terms else {}

    @staticmethod
    def of(atom: Atom) -> Linear:
        return Linear(0, {atom: 1})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self.offset == other.offset and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.offset, frozenset(self.terms.items())))
        return self._hash

    @property
    def constant(self) -> int | None:
        return None if self.terms else self.offset

    @property
    def varying(self) -> Linear:
        """The form without its constant."""
        return Linear(0, self.terms)

    def values(self) -> Iterator[SSAValue]:
        for atom in self.terms:
            yield from atom.dividend.values() if isinstance(atom, Division) else (atom,)

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.offset + other, self.terms)
        if not (self.terms or self.offset):
            return other
        terms = dict(self.terms)
        for atom, by in other.terms.items():
            terms[atom] = terms.get(atom, 0) + by
        return Linear(self.offset + other.offset, terms)

    def __mul__(self, factor: int) -> Linear:
        if factor == 1:
            return self
        return Linear(self.offset * factor, {atom: by * factor for atom, by in self.terms.items()})

    def times(self, other: Linear) -> Linear | None:
        """The product, if either is a constant."""
        if other.constant is not None:
            return self * other.offset
        return None if self.terms else other * self.offset

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    def __floordiv__(self, divisor: int) -> Linear:
        return self._divide(divisor)[0]

    def __mod__(self, divisor: int) -> Linear:
        return self.unwrapped(divisor)._divide(divisor)[1]

    def unwrapped(self, divisor: int) -> Linear:
        """With dividends in place of remainders, wherever that is the same modulo `divisor`."""
        total = self
        for atom, by in self.terms.items():
            if isinstance(atom, Division) and atom.remainder and by * atom.divisor % divisor == 0:
                total += (atom.dividend - Linear.of(atom)) * by
        return total

    def ceildiv(self, divisor: int) -> Linear:
        return (self + (divisor - 1)) // divisor

    def substitute(self, form_of: Callable[[SSAValue], Linear]) -> Linear:
        total = Linear(self.offset)
        for atom, by in self.terms.items():
            if isinstance(atom, Division):
                total += atom.dividend.substitute(form_of)._divide(atom.divisor)[atom.remainder] * by
            else:
                total += form_of(atom) * by
        return total

    def given(self, forms: Mapping[SSAValue, Linear]) -> Linear:
        """With `forms` in place of some values."""
        return self.substitute(lambda value: forms.get(value) or Linear.of(value))

    def span(self, reach: int | None = None) -> Span:
        """What the ranges of its values allow. Those are traced `reach` ops back."""
        reach = tracing.REACH if reach is None else reach
        return linear_span(self.offset, [(_span_of(atom, reach), by) for atom, by in self.terms.items()])

    def _divide(self, divisor: int) -> tuple[Linear, Linear]:
        """Quotient and remainder, with all that divides evenly taken out of the division.

        An induction variable that steps by m counts as m * (iv floordiv m) + r. That is what resolves
        `(iv + lane) mod m` to the lane.
        """
        if divisor == 1:
            return self, Linear()
        if not self.terms:
            return Linear(self.offset // divisor), Linear(self.offset % divisor)
        spread = self
        for atom, by in self.terms.items():
            if not isinstance(atom, Division) and tracing.is_counter(atom):
                step, residue = tracing.stride_of(atom)
                if gcd(by * step, divisor) > gcd(by, divisor):
                    spread += Linear(residue, {Division(Linear.of(atom), step): step, atom: -1}) * by
        whole = spread._multiples_of(divisor)
        rest = spread - whole * divisor
        low, high = (end // divisor for end in rest.span())
        if low == high:
            return whole + low, rest - low * divisor
        # Terms that stay below a factor of the divisor, as a column does in `row * 4 + column`, never carry.
        factors = {gcd(divisor, by) for by in rest.terms.values()} | {gcd(divisor, *rest.terms.values())}
        factor = max(f for f in factors if _is_digit(rest - rest._multiples_of(f) * f, f))
        small = rest - (large := rest._multiples_of(factor)) * factor
        quotient, remainder = (Linear.of(Division(large, divisor // factor, r)) for r in (False, True))
        return whole + quotient, remainder * factor + small

    def _multiples_of(self, factor: int) -> Linear:
        """The terms that `factor` divides, and the constant rounded down, over that factor."""
        even = {atom: by // factor for atom, by in self.terms.items() if by % factor == 0}
        return Linear(self.offset // factor, even)


def _span_of(atom: Atom, reach: int) -> Span:
    if not isinstance(atom, Division):
        return tracing.range_of(atom, reach)
    if atom.remainder:
        return Span(0, atom.divisor - 1)
    low, high = atom.dividend.span(reach)
    return Span(low // atom.divisor, high // atom.divisor)


def _is_digit(form: Linear, base: int) -> bool:
    low, high = form.span()
    return low >= 0 and high < base


@dataclass(frozen=True)
class Bounds:
    """From the greatest of `lowers`, by `step`, while below all of `uppers`."""

    lowers: tuple[Linear, ...]
    uppers: tuple[Linear, ...]
    step: Linear

    @staticmethod
    def counting(count: int, step: int = 1) -> Bounds:
        return Bounds((Linear(0),), (Linear(count * step),), Linear(step))

    def forms(self) -> tuple[Linear, ...]:
        return (*self.lowers, *self.uppers, self.step)

    def mapped(self, change: Callable[[Linear], Linear]) -> Bounds:
        return Bounds(tuple(map(change, self.lowers)), tuple(map(change, self.uppers)), change(self.step))

    @property
    def trips(self) -> int | None:
        """The trip count, if it is always the same."""
        spans = [(upper - lower).constant for upper in self.uppers for lower in self.lowers]
        if None in spans or not self.step.constant:
            return None
        return max(-(-min(span or 0 for span in spans) // self.step.constant), 0)

    @property
    def is_regular(self) -> bool:
        """Whether the step is constant, and one form says which values it leads to."""
        return (self.step.constant or 0) > 0 and (self.residue is not None or len(self.lowers) == 1)

    @property
    def residue(self) -> int | None:
        """The induction variable modulo a constant step, if it is always the same."""
        if (step := self.step.constant) is None or step < 1:
            return None
        residues = {(lower % step).constant for lower in self.lowers}
        return residues.pop() if len(residues) == 1 else None


# Last, as each module needs the other: ranges simplify a division, and forms lead to ranges.
from . import tracing  # noqa: E402
