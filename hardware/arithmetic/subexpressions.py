"""Common subexpressions in sums of shifted values, after Hartley (IEEE TCAS II, 1996).

Each weight is written in signed digits. The pair of terms that saves the most adder bits is then given a name
of its own, again and again, until no pair occurs twice.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

from ..digits import signed_digits

_BLOCK = 200  # terms of a sum that are paired with each other; the time goes with the square of this


class Term(NamedTuple):
    value: int  # the number of an input, or after those of a pair
    shift: int
    negative: bool


class Pair(NamedTuple):
    """`low` plus or minus `high << shift`."""

    low: int
    high: int
    shift: int
    negative: bool


Weights = tuple[tuple[int, int], ...]  # of one sum: each input that it has, with its weight


class Network(NamedTuple):
    pairs: Sequence[Pair]
    sums: Sequence[Sequence[Term]]


@lru_cache(maxsize=16)  # a nest is built several times over
def shared(widths: tuple[int, ...], sums: tuple[Weights, ...]) -> Network:
    """Of inputs that have so many bits."""
    digits: list[list[tuple[int, Term]]] = [[] for _ in widths]
    for row, weights in enumerate(sums):
        for value, weight in weights:
            digits[value] += [(row, Term(value, at, sign < 0)) for at, sign in signed_digits(weight)]
    reach = 1 + max((term.shift for own in digits for _, term in own), default=0)
    sizes = list(widths)
    pairs, rows = list[Pair](), [list[Term]() for _ in sums]
    for block in _blocks(digits):
        search = _Search(sizes, reach, block)
        pairs += search.pairs()
        for row, term in search.terms():
            rows[row].append(term)
    return Network(pairs, rows)


def _blocks(digits: Sequence[list[tuple[int, Term]]]) -> Iterator[list[tuple[int, Term]]]:
    block, lengths = list[tuple[int, Term]](), Counter[int]()
    for own in digits:
        block += own
        lengths.update(row for row, _ in own)
        if len(block) >= _BLOCK * len(lengths) > 0:
            yield block
            block, lengths = [], Counter[int]()
    yield block


class _Search:
    """A term is coded as a number, so that subtracting a shift from it gives its place beside another term.

    The places of a value's positive and negative terms are also bits of two masks, for counting pairs.
    """

    def __init__(self, widths: list[int], reach: int, terms: Sequence[tuple[int, Term]]) -> None:
        self._widths, self._reach, self._stride = widths, reach, 2 * reach
        self._rows: dict[int, set[int]] = {}
        self._masks: dict[int, list[int]] = {}
        self._heap: list[tuple[int, Pair]] = []
        places: dict[int, list[tuple[int, Term]]] = {}
        for row, term in terms:
            places.setdefault(term.value, []).append((row, term))
        for own in places.values():
            self._enter(own)

    def pairs(self) -> Iterator[Pair]:
        """A pair only gets rarer, so one whose saving is still as it was noted is the best."""
        while self._heap:
            noted, pair = heappop(self._heap)
            places = self._places(pair)
            if (count := sum(mask.bit_count() for mask in places)) < 2:
                continue
            if (saving := self._saving(pair, count)) < -noted:
                heappush(self._heap, (-saving, pair))
                continue
            self._replace(pair, places)
            yield pair

    def terms(self) -> Iterator[tuple[int, Term]]:
        for row, codes in self._rows.items():
            for code in sorted(codes):
                value, shift = divmod(code >> 1, self._stride)
                yield row, Term(value, shift - self._reach, bool(code & 1))

    def _saving(self, pair: Pair, count: int) -> int:
        """The bits of the adders that it spares. Of equals, the one with the least shift stays narrowest."""
        bits = max(self._widths[pair.low] - pair.shift, self._widths[pair.high])
        return (count - 1) * bits * 4 - pair.shift

    def _toggle(self, row: int, term: Term) -> None:
        code = (term.value * self._stride + self._reach + term.shift) << 1 | term.negative
        self._rows.setdefault(row, set()).symmetric_difference_update((code,))
        self._masks.setdefault(term.value, [0, 0])[term.negative] ^= 1 << row * self._stride + term.shift

    def _enter(self, own: Sequence[tuple[int, Term]]) -> None:
        """Adds all terms of one value, and notes the pairs that they make."""
        beside = Counter[int]()
        for row, term in own:
            self._toggle(row, term)
        for row, (_, shift, negative) in own:
            beside.update([(code - 2 * shift) ^ negative for code in self._rows[row]])
        value = own[0][1].value
        for code, count in beside.items():
            if count > 1:
                other, shift = divmod(code >> 1, self._stride)
                if (shift := shift - self._reach) > 0 or other != value:
                    low, high = (value, other) if shift >= 0 else (other, value)
                    pair = Pair(low, high, abs(shift), bool(code & 1))
                    heappush(self._heap, (-self._saving(pair, count), pair))

    def _places(self, pair: Pair) -> list[int]:
        """Where its low term is positive, and where negative. No term is in two of the pairs."""
        lows, highs = self._masks[pair.low], self._masks[pair.high]
        places = [lows[sign] & highs[sign ^ pair.negative] >> pair.shift for sign in (0, 1)]
        if pair.low != pair.high:
            return places
        left, kept = places[0] | places[1], 0
        while left:
            kept |= (first := left & -left)
            left &= ~(first | first << pair.shift)
        return [mask & kept for mask in places]

    def _replace(self, pair: Pair, places: Sequence[int]) -> None:
        widths, own = self._widths, []
        widths.append(max(widths[pair.low], widths[pair.high] + pair.shift) + 1)
        for negative, mask in zip((False, True), places, strict=True):
            while mask:
                row, shift = divmod(at := mask.bit_length() - 1, self._stride)
                mask ^= 1 << at
                self._toggle(row, Term(pair.low, shift, negative))
                self._toggle(row, Term(pair.high, shift + pair.shift, negative != pair.negative))
                own.append((row, Term(len(widths) - 1, shift, negative)))
        self._enter(own)
