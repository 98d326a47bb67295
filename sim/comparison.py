"""Comparing outputs by their bit patterns, in which any NaN matches any NaN."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from ..ir.constants import part_type
from ..ir.floats import FloatFormat
from ..ir.types import FLOAT_FORMATS
from .benches.host import Word
from .data.arrays import Field, from_bits, position

Observed = Mapping[str, Sequence[Word]]  # flat and row-major, keyed "arg0" or "result0"


@dataclass(frozen=True)
class Output:
    """An array argument or a result, as the source has it."""

    field: Field
    shape: tuple[int, ...]

    def differences(self, got: Observed, want: Observed) -> Iterator[tuple[int, Word, Word]]:
        format, ours, theirs = self.format, got[self.field.key], want[self.field.key]
        for at, (a, b) in enumerate(zip(ours, theirs, strict=True) if ours != theirs else ()):
            if a != b and not (format and distance(a, b, format) == 0):
                yield at, a, b

    @property
    def format(self) -> FloatFormat | None:
        return FLOAT_FORMATS.get(part_type(self.field.scalar))

    def element(self, at: int) -> str:
        if part_type(self.field.scalar) == self.field.scalar:
            return f"{self.field}{position(at, self.shape)}"
        return f"the {('real', 'imaginary')[at % 2]} part of {self.field}{position(at // 2, self.shape)}"

    def show(self, word: Word) -> str:
        if word is None:
            return "X (unknown bits)"
        return f"{from_bits([word], part_type(self.field.scalar), ())!s} ({word:#x})"


def mismatch(
    outputs: Sequence[Output], got: Observed, want: Observed, origin: str, subject: str = "the hardware"
) -> str | None:
    """What is first wrong with the outputs that `subject` gave, if anything. `want` is from `origin`."""
    for output in outputs:
        count, wanted = len(got[output.field.key]), len(want[output.field.key])
        if count != wanted:
            return f"{subject} gave {count} words of {output.field}, not {wanted}"
        if differences := list(output.differences(got, want)):
            at, a, b = differences[0]
            values = f"{output.show(a)} in {subject}, but {output.show(b)} in {origin}"
            return f"{output.element(at)} is {values}; {len(differences)} of its {count} words differ"
    return None


def largest_ulp(outputs: Sequence[Output], got: Observed, want: Observed) -> int | None:
    """The most floats that lie from an output to its counterpart; None if a NaN or an integer differs."""
    largest = 0
    for output in outputs:
        for _, a, b in output.differences(got, want):
            if output.format is None or (apart := distance(a, b, output.format)) is None:
                return None
            largest = max(largest, apart)
    return largest


def distance(a: Word, b: Word, format: FloatFormat) -> int | None:
    """In ulp; None if either is unknown, or just one is a NaN."""
    if a is None or b is None:
        return None
    nans = [isnan(format.from_bits(word)) for word in (a, b)]
    return 0 if all(nans) else None if any(nans) else abs(_rank(a, format) - _rank(b, format))


def _rank(word: int, format: FloatFormat) -> int:
    """A float as an integer, such that neighbouring floats differ by one."""
    negative, size = divmod(word, 1 << format.width - 1)
    return -size - 1 if negative else size
