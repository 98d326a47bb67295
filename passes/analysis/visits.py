"""Dependences between accesses whose addresses can be listed, affine or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import inf

import numpy as np
from xdsl.ir import Operation

from ...ir.semantics.columns import Column
from .enumeration import Enumeration, Unknown
from .queries import Access


@dataclass(frozen=True)
class _Visits:
    """The elements that an access may touch, each in which iteration of a loop around it."""

    rows: Column
    addresses: Column
    count: int  # of iterations

    @property
    def codes(self) -> Column:
        """They sort by element, and then by iteration."""
        return self.addresses * self.count + self.rows


class Visits:
    """Every answer is the worst one where the iterations or the addresses cannot be listed."""

    def __init__(self) -> None:
        self.enumeration = Enumeration()
        self._visits = cache(self._visits)

    def together(self, first: Access, second: Access, loop: Operation) -> bool:
        """Whether the two may touch one element in one iteration of `loop`."""
        try:
            return bool(np.isin(self._visits(first, loop).codes, self._visits(second, loop).codes).any())
        except Unknown:
            return True

    def distance(self, first: Access, second: Access, loops: Sequence[Operation]) -> float:
        """The fewest iterations of the last of `loops` until `second` touches what `first` did.

        Both are in one run of the outermost. It is infinite if that never happens.
        """
        try:
            before, after = self._visits(first, loops[-1]), self._visits(second, loops[-1])
            nest = [*map(self.enumeration.of, loops)]
            if not all(each.listed for each in nest):
                return 1
            runs, sure = np.arange(len(nest[-1])), True
            for each, outer in reversed(list(zip(nest, [None, *nest], strict=False))):
                runs = each.parents[runs]
                sure &= outer is None or each.loop is None or outer.reach(each.loop)[1]
        except Unknown:
            return 1
        codes = np.sort(before.codes)
        places = np.searchsorted(codes, after.codes)
        addresses, rows = np.divmod(codes[places[places > 0] - 1], before.count)
        later = after.rows[places > 0]
        gaps = (later - rows)[(addresses == after.addresses[places > 0]) & (runs[rows] == runs[later])]
        # Iterations that the data may skip put no distance between the others.
        return inf if not len(gaps) else int(gaps.min()) if sure else 1

    def _visits(self, access: Access, loop: Operation) -> _Visits:
        iterations = self.enumeration.around(access.op)
        addresses, inside = iterations.address(access)
        rows = taken = np.flatnonzero(inside & iterations.reach(access.op)[0])
        while iterations.loop is not loop:
            assert iterations.outer is not None
            rows, iterations = iterations.parents[rows], iterations.outer
        return _Visits(rows, addresses[taken], max(len(iterations), 1))
