"""Whether a load gives the same word later on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation, SSAValue

from ...ir.dialects import scf
from ...passes.analysis.linear import Linear
from ...passes.analysis.queries import Access, Counted, Loop, access_of, ancestors, defined_in
from ...passes.analysis.tracing import bounds_of
from .views import Indices

Repeating = Loop | scf.ParallelOp | scf.ForallOp


def loops_between(outer: Operation, inner: Operation) -> Sequence[Operation]:
    """The loops around `inner` that are not around `outer`, from the outermost."""
    shared = set(ancestors(outer))
    return [op for op in ancestors(inner) if isinstance(op, Repeating) and op not in shared][::-1]


def stores_to(memory: SSAValue) -> Iterator[Access]:
    users = (use.operation for use in memory.uses if not use.operation.results)
    return (access for op in users if (access := access_of(op)))


class Order:
    """The positions of ops in the text of a function."""

    def __init__(self, function: Operation) -> None:
        self._positions = {op: at for at, op in enumerate(function.walk())}

    def __getitem__(self, op: Operation) -> int:
        return self._positions[op]

    def __contains__(self, op: Operation) -> bool:
        return op in self._positions

    def place(self, new: Operation, instead_of: Operation) -> None:
        self._positions |= dict.fromkeys(new.walk(), self[instead_of])

    def may_follow(self, later: Operation, earlier: Operation, memory: SSAValue) -> bool:
        """Whether `later` may run after `earlier`, before `memory` is allocated anew."""
        made = memory.owner if isinstance(memory.owner, Operation) else memory.owner.parent_op()
        loops = loops_between(made, earlier) if made else []
        return self[later] > self[earlier] or any(loop.is_ancestor(later) for loop in loops[:1])

    def is_unchanged(self, memory: SSAValue, indices: Indices, since: Operation, until: Operation) -> bool:
        """Whether a load at `until` gives what it would have given at `since`."""
        loops = loops_between(since, until)
        for store in stores_to(memory):
            if loops and loops[0].is_ancestor(store.op):
                if not (
                    _are_disjoint(indices, store.indices) or self._is_ahead(indices, store, since, until)
                ):
                    return False
            elif self[since] < self[store.op] < self[until] and not _are_disjoint(indices, store.indices):
                return False
        return True

    def _is_ahead(self, indices: Indices, store: Access, since: Operation, until: Operation) -> bool:
        """Whether the loops around both reach each word with the load before they do with the store."""
        loops = loops_between(since, store.op)
        gaps = [(ours - theirs).constant for ours, theirs in zip(indices, store.indices, strict=True)]

        def varying(form: Linear) -> list[SSAValue]:
            return [value for value in form.values() if defined_in(value, loops[0])]

        pairs = list(zip(store.indices, gaps, strict=True))
        if any(gap and not varying(index) for index, gap in pairs):
            return True
        for loop in loops:
            if not isinstance(loop, Counted) or not loop.is_ancestor(until):
                return False
            counter = loop.body.block.args[0]
            if bounds_of(counter).trips == 1:
                continue
            # An index that only this counter moves tells in which of its iterations the store gets there.
            leads = [
                gap * index.terms[counter]
                for index, gap in pairs
                if gap is not None and counter in index.terms and varying(index) == [counter]
            ]
            if not leads or leads[0]:
                return bool(leads) and leads[0] > 0
        return self[until] < self[store.op]


def _are_disjoint(first: Indices, second: Indices) -> bool:
    shared = (a.span() & b.span() for a, b in zip(first, second, strict=True))
    return any(span.low > span.high for span in shared)
