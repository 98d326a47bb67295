"""Ways to spread an array over banks other than cyclically, by the row-major position of each element."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from typing import Any

from ..ir.limits import MAX_BANKS
from .trees import tree


class SchemeKind(StrEnum):
    """What a scheme's `numbers` are, and where they put the element at position `p`."""

    # Masks. Bit `k` of the bank is the parity of `p` under mask `k`. The address is `p` without one bit for
    # each mask: the lowest that is in no other.
    XOR = "xor"
    # A size. The bank is `p div size`, and the address `p mod size`.
    BLOCK = "block"
    # A count. The bank is the sum of the digits of `p` in that base, modulo the count, and the address is
    # `p div count`.
    DIGITS = "digits"
    # A count, and the length of a row. The bank is `(row + column) mod count`, and the address is
    # `row * ceil(length / count) + column div count`.
    DIAGONAL = "diagonal"


Divide = Callable[[Any, int], tuple[Any, Any]]  # as `divmod`


@dataclass(frozen=True)
class Scheme:
    kind: SchemeKind
    numbers: tuple[int, ...]

    def fault(self, words: int) -> str | None:
        """What was expected, if these numbers do not give each of so many elements a place of its own."""
        numbers = self.numbers
        if not numbers or min(numbers) < 1 or max(numbers) >= 2 * words:
            return f"numbers from 1 to {2 * words - 1}"
        if self.kind is SchemeKind.XOR and not (all(self._own_bits) and max(self._own_bits) < words):
            return f"masks that each have a bit below {words} that no other has"
        if self.kind is SchemeKind.BLOCK and (len(numbers) != 1 or numbers[0] >= words):
            return f"one size, below {words}"
        if self.kind is SchemeKind.DIGITS and (len(numbers) != 1 or numbers[0] < 2):
            return "one count, of at least 2"
        if self.kind is SchemeKind.DIAGONAL and (
            len(numbers) != 2 or not 2 <= numbers[0] <= numbers[1] <= words
        ):
            return f"a count of at least 2, and the length of a row, from that to {words}"
        return None if self.count(words) <= MAX_BANKS else f"at most {MAX_BANKS} banks"

    def count(self, words: int) -> int:
        """Of banks."""
        if self.kind is SchemeKind.XOR:
            return 1 << len(self.numbers)
        return -(-words // self.numbers[0]) if self.kind is SchemeKind.BLOCK else self.numbers[0]

    def depth(self, words: int) -> int:
        """Of each bank."""
        if self.kind is SchemeKind.DIAGONAL:
            count, length = self.numbers
            return -(-words // length) * -(-length // count)
        if self.kind is not SchemeKind.XOR:
            return self.numbers[0] if self.kind is SchemeKind.BLOCK else -(-words // self.numbers[0])
        # The greatest address is that of the last position, or of the last before one of its bits was set.
        lasts = [words - 1, *((words - 1 >> at << at) - 1 for at in range((words - 1).bit_length()))]
        return 1 + max(self.locate(last, words)[1] for last in lasts)

    @property
    def divisors(self) -> tuple[int, ...]:
        """What `locate` divides by."""
        return self.numbers if self.kind in (SchemeKind.DIGITS, SchemeKind.DIAGONAL) else ()

    def locate(self, position: Any, words: int, divide: Divide = divmod) -> tuple[Any, Any]:
        """The bank and the address, of a number, a NumPy array or a node alike."""
        if self.kind is SchemeKind.BLOCK:
            (size,) = self.numbers
            bank = tree(operator.add, [(position >= start) * 1 for start in range(size, words, size)])
            return bank, position - bank * size
        if self.kind is SchemeKind.DIAGONAL:
            return self.on_diagonal(*divide(position, self.numbers[1]), divide)
        if self.kind is SchemeKind.DIGITS:
            (count,) = self.numbers
            address, total = divide(position, count)
            position = address
            while (words := -(-words // count)) > 1:
                position, digit = divide(position, count)
                total = total + digit
            return divide(total, count)[1], address
        bank, places = 0, range((words - 1).bit_length())
        for mask in reversed(self.numbers):
            bank = (bank << 1) + tree(operator.xor, [position >> at & 1 for at in places if mask >> at & 1])
        for bit in sorted(self._own_bits, reverse=True):
            position = (position >> bit.bit_length() << bit.bit_length() - 1) + (position & bit - 1)
        return bank, position

    def on_diagonal(self, row: Any, column: Any, divide: Divide) -> tuple[Any, Any]:
        count, length = self.numbers
        return divide(row + column, count)[1], row * -(-length // count) + divide(column, count)[0]

    @property
    def _own_bits(self) -> list[int]:
        masks = self.numbers
        own = (mask & ~reduce(operator.or_, masks[:at] + masks[at + 1 :], 0) for at, mask in enumerate(masks))
        return [bits & -bits for bits in own]

    def __str__(self) -> str:
        if self.kind is SchemeKind.XOR:
            return f"the parity of the position under {', '.join(map(hex, self.numbers))}"
        if self.kind is SchemeKind.BLOCK:
            return f"blocks of {self.numbers[0]}"
        if self.kind is SchemeKind.DIAGONAL:
            return f"{self.numbers[0]} diagonals, in rows of {self.numbers[1]}"
        return f"the sum of the position's digits in base {self.numbers[0]}"
