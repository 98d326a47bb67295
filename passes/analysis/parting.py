"""Which accesses of one iteration a scheme always sends to different banks, and the schemes worth a try."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain, combinations, product
from math import inf, prod
from operator import or_
from typing import TypeVar

import numpy as np
from xdsl.ir import Operation, OpResult, SSAValue

from ...hardware.components import closure
from ...hardware.schemes import Scheme, SchemeKind
from ...ir.semantics.columns import Column
from ...targets.family import Ports
from .effects import is_speculatable
from .enumeration import Enumeration, Lane, Mask, Unknown
from .linear import Division
from .memories import has_own_banks
from .queries import Access, Loop, ancestors, counters_of, defined_in, derives, dimensions_of
from .tracing import bounds_of, is_counter

T = TypeVar("T")

MAX_CLAIMS = 64  # of one iteration on one array, as they are compared pair by pair
_MAX_BITS = 6  # of a bank's number: a crossbar grows with their count
_SPARE = 4  # a scheme has fewer than this many banks for each access that it parts
_SAMPLE = 16  # iterations
_SMALL = (2, 3, 4, 5, 7, 8)  # counts of banks that are tried for schemes other than parity


@dataclass(frozen=True, eq=False)
class Claim:
    """The element that an access asks for, in each iteration of the loop around it."""

    positions: Column
    taken: Mask
    writes: bool

    def rivalry(self, other: Claim) -> Mask:
        """The iterations in which the two could not share a port. Loads of one element can."""
        return self.taken & other.taken & (self.writes | (self.positions != other.positions))


def claim_of(enumeration: Enumeration, access: Access, writes: bool) -> Claim | None:
    """A load claims its port whatever its conditions say, so that the port need not wait for them."""
    iterations = enumeration.around(access.op)
    try:
        positions, inside = iterations.address(access)
        taken = inside & iterations.reach(access.op)[0] if writes else np.ones(len(inside), np.bool_)
    except Unknown:
        return None
    if iterations.loop is None or not (writes or _is_speculated(access, iterations.loop)):
        return None
    bits = max((prod(dimensions_of(access.memory)) - 1).bit_length(), 1)
    return Claim(positions & (1 << bits) - 1, taken, writes)


def _is_speculated(access: Access, loop: Operation) -> bool:
    """Whether its address is also right in the iterations that skip its branch."""

    def is_conditional(value: SSAValue) -> bool:
        return defined_in(value, loop) and value.owner.parent_op() is not loop

    def sources(value: SSAValue) -> Sequence[SSAValue]:
        return value.op.operands if isinstance(value, OpResult) and is_conditional(value) else ()

    cone = closure([value for index in access.indices for value in index.values()], sources)
    return all(is_speculatable(v.op) for v in cone if isinstance(v, OpResult) and is_conditional(v))


class Parting:
    """Under one scheme."""

    def __init__(self, scheme: Scheme, words: int) -> None:
        self._scheme, self._words = scheme, words
        self._banks: dict[Claim, Column] = {}

    def parts(self, first: Claim | None, second: Claim | None) -> bool:
        """Whether two loads, or two stores, of one loop never need one port of a bank for different work."""
        if first is None or second is None or len(first.taken) != len(second.taken):
            return False
        return not (first.rivalry(second) & (self._bank(first) == self._bank(second))).any()

    def reached(self, claim: Claim | None) -> Sequence[int]:
        """The banks that an access may meet."""
        count = self._scheme.count(self._words)
        if claim is None:
            return range(count)
        return np.flatnonzero(np.bincount(self._bank(claim)[claim.taken])[:count]).tolist() or [0]

    def _bank(self, claim: Claim) -> Column:
        if claim not in self._banks:
            self._banks[claim] = self._scheme.locate(claim.positions, self._words)[0].astype(np.int16)
        return self._banks[claim]


def gathered(items: Sequence[T], parts: Callable[[T, T], bool]) -> list[list[T]]:
    """Each in the first group whose members it is parted from. A group takes one port of each bank."""
    groups: list[list[T]] = []
    for item in items:
        if group := next((each for each in groups if all(parts(other, item) for other in each)), None):
            group.append(item)
        else:
            groups.append([item])
    return groups


def listed_interval(accesses: Sequence[Access], lanes: Mapping[Operation, int], ports: Ports) -> float:
    """The interval that the best scheme would allow these accesses of one loop to one array, with `lanes`.

    It is infinite where cyclic banks, or a window, are the better means.
    """
    loops = {next((op for op in ancestors(each.op) if isinstance(op, Loop)), None) for each in accesses}
    if len(loops) > 1 or has_own_banks(accesses[0].memory) or not are_irregular(accesses):
        return inf
    counts = {counters_of(loop)[0]: count for loop, count in lanes.items()}
    # Lanes of a loop whose length changes may be idle for most of the time, beside a large crossbar.
    if any(bounds_of(counter).trips is None for counter in counts):
        return inf
    listing = cache(
        lambda numbers: Enumeration(dict(zip(counts, map(Lane, numbers, counts.values()), strict=True)))
    )
    wanted: list[tuple[Access, tuple[int, ...]]] = []
    for access in {(each.indices, each.writes): each for each in accesses}.values():
        values = [value for index in access.indices for value in index.values()]
        own = (range(n if any(derives(v, counter) for v in values) else 1) for counter, n in counts.items())
        wanted += [(access, numbers) for numbers in product(*own)]
    claims: list[list[Claim]] = [[], []]
    for access, numbers in wanted:
        if len(wanted) > MAX_CLAIMS or not (claim := claim_of(listing(numbers), access, access.writes)):
            return inf
        claims[access.writes].append(claim)
    if not claims[1] and _slide(claims[0]):
        return inf
    best, shape = inf, dimensions_of(accesses[0].memory)
    for scheme in candidates(claims, shape):
        parts = Parting(scheme, prod(shape)).parts
        if (best := min(best, ports.interval(*(len(gathered(kind, parts)) for kind in claims)))) == 1:
            break
    return best


def are_irregular(accesses: Sequence[Access]) -> bool:
    """Whether some index is no sum of counters, or two of one dimension run against each other."""
    terms = {
        (at, *term) for each in accesses for at, i in enumerate(each.indices) for term in i.terms.items()
    }
    return any(
        isinstance(atom, Division) or not is_counter(atom) or (at, atom, -by) in terms
        for at, atom, by in terms
    )


def _slide(loads: Sequence[Claim]) -> bool:
    """Whether a few iterations load the same elements again and again."""
    positions = np.concatenate([each.positions[:_SAMPLE] for each in loads])
    return len(positions) >= 2 * len(np.unique(positions))


def candidates(together: Sequence[Sequence[Claim]], shape: Sequence[int]) -> Iterator[Scheme]:
    """For sets of claims that each want to share one port."""
    words, most = prod(shape), max(map(len, together), default=1)
    pairs = [list(combinations(claims, 2)) for claims in together]
    schemes = list[Scheme]()
    # What parts the pairs of all the loops may take many banks, so each loop's own masks are tried too.
    for masks in dict.fromkeys(_masks(own, words) for own in ([*chain(*pairs)], *pairs)):
        schemes += [Scheme(SchemeKind.XOR, masks[:count]) for count in range(1, len(masks) + 1)]
        schemes += [Scheme(SchemeKind.XOR, (mask,)) for mask in masks[1:]]
    for count in (count for count in _SMALL if count <= most):
        schemes += [
            Scheme(SchemeKind.BLOCK, (-(-words // count),)),
            Scheme(SchemeKind.DIAGONAL, (count, shape[-1])),
        ]
        schemes += [Scheme(SchemeKind.DIGITS, (count,))] * (count % 2)
    return (
        each for each in dict.fromkeys(schemes) if not each.fault(words) and each.count(words) < _SPARE * most
    )


def _masks(pairs: Sequence[tuple[Claim, Claim]], words: int) -> tuple[int, ...]:
    """Parity checks that part all the pairs, built greedily as a lexicographic code is.

    Each bit of the position, from the lowest up, flips the least set of the bank's bits by which all the
    differences that end in it come out other than 0.
    """
    bits = (words - 1).bit_length()
    occurs = np.zeros(1 << max(bits, 1), np.bool_)
    for first, second in pairs:
        if len(first.taken) == len(second.taken):
            occurs[(first.positions ^ second.positions)[first.taken & second.taken]] = True
    differences, flips = np.flatnonzero(occurs), list[int]()
    banks = np.zeros(len(differences), np.int64)
    for bit in range(bits):
        barred = set(np.unique(banks[differences >> bit == 1]).tolist())
        flips.append(next((flip for flip in range(1 << _MAX_BITS) if flip not in barred), 0))
        banks ^= (differences >> bit & 1) * flips[-1]
    count = reduce(or_, flips, 0).bit_length()
    return tuple(sum((flip >> at & 1) << bit for bit, flip in enumerate(flips)) for at in range(count))
