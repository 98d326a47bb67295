"""Comparing outputs by their bit patterns, in which any NaN matches any NaN."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isnan

from ..ir.constants import part_type
from ..ir.floats import FloatFormat
from ..ir.types import FLOAT_FORMATS
from .arrays import Field, from_bits, position
from .host import Word

Bits = Mapping[str, Sequence[Word]]  # flat and row-major, keyed "arg0" or "result0"


@dataclass(frozen=True)
class Output:
    """An array argument or a result, as the source has it."""

    field: Field
    shape: tuple[int, ...]

    def differences(self, got: Bits, want: Bits) -> Iterator[tuple[int, Word, Word]]:
        format = self.format
        for at, (a, b) in enumerate(zip(got[self.field.key], want[self.field.key], strict=True)):
            if a != b and not (format and _is_nan(a, format) and _is_nan(b, format)):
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


def mismatch(outputs: Sequence[Output], got: Bits, want: Bits, standard: str) -> str | None:
    """What is first wrong with the hardware's outputs, if anything. `standard` is where `want` is from."""
    for output in outputs:
        count, wanted = len(got[output.field.key]), len(want[output.field.key])
        if count != wanted:
            return f"the hardware gave {count} words of {output.field}, not {wanted}"
        if differences := list(output.differences(got, want)):
            at, a, b = differences[0]
            values = f"{output.show(a)} in the hardware, but {output.show(b)} in {standard}"
            return f"{output.element(at)} is {values}; {len(differences)} of its {count} words differ"
    return None


def largest_ulp(outputs: Sequence[Output], got: Bits, want: Bits) -> int | None:
    """The most floats that lie from an output to its counterpart; None if a NaN or an integer differs."""
    largest = 0
    for output in outputs:
        for _, a, b in output.differences(got, want):
            format = output.format
            if format is None or a is None or b is None or _is_nan(a, format) or _is_nan(b, format):
                return None
            largest = max(largest, abs(_rank(a, format) - _rank(b, format)))
    return largest


def _is_nan(word: Word, format: FloatFormat) -> bool:
    return word is not None and isnan(format.from_bits(word))


def _rank(word: int, format: FloatFormat) -> int:
    """A float as an integer, such that neighbouring floats differ by one."""
    negative, size = divmod(word, 1 << format.width - 1)
    return -size - 1 if negative else size
