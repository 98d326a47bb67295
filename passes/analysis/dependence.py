"""Which iterations touch the same element, and how far apart they run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial, reduce
from itertools import pairwise, takewhile
from math import ceil, gcd, inf, prod
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...hardware.schemes import Scheme
from ...ir.dialects import channel, memref, scf
from .claims import is_claimed
from .linear import Division, Linear
from .parting import Parting, claim_of
from .polyhedra import Polyhedra, Touch, extent, isl, least, sample
from .queries import (
    Access,
    Loop,
    accesses_in,
    ancestors,
    arms_of,
    by_memory,
    counters_of,
    dimensions_of,
    holds_loop,
    is_innermost,
)
from .tracing import bounds_of, is_counter, linear
from .visits import Visits

# How far along each loop a dependence is sampled. Rare ones gather at the middle and on the diagonals.
_FRACTIONS = (0.55, 0.3, 0.8)
_FEW_STORES = 16  # with more to one memory, their union is asked about before each pair
_FAR = 1024  # iterations


@lru_cache(maxsize=4096)
def meetings(first: Touch, second: Touch) -> Any:
    """The iterations of `first` to those of `second` that touch the same element."""
    return first.map.apply_range(second.map.reverse())


def rivals(accesses: Sequence[Access]) -> Iterator[tuple[Access, Access]]:
    """The ordered pairs on one memory with a store among them. A store is its own rival."""
    for group in by_memory(accesses).values():
        stores = [access for access in group if access.writes]
        yield from ((a, b) for a in group for b in (group if a.writes else stores))


def carried_at(pairs: Any, level: int) -> Any:
    """The pairs that agree on the dimensions before `level`, and go forward at it."""
    return agreeing(pairs, level).order_lt(isl.dim_type.in_, level, isl.dim_type.out, level)


def agreeing(pairs: Any, levels: int, first: int = 0) -> Any:
    for at in range(first, levels):
        pairs = pairs.equate(isl.dim_type.in_, at, isl.dim_type.out, at)
    return pairs


@dataclass(frozen=True)
class Conflict:
    first: Access
    second: Access  # in a later iteration
    certain: bool


def conflicts_in(loop: Operation, *, certain: bool = False) -> Iterator[Conflict]:
    """The pairs of accesses by which one iteration of `loop` may depend on another, or `certain`ly does."""
    polyhedra, counters, visits = Polyhedra(loop), counters_of(loop), Visits()
    touch = cache(lambda access: polyhedra.touch(access, counters))

    def is_carried(pairs: Any) -> bool:
        return any(not carried_at(pairs, level).is_empty() for level in range(len(counters)))

    def union(accesses: Iterable[Access]) -> Any:
        return reduce(lambda whole, each: whole.union(each).coalesce(), (touch(a).map for a in accesses))

    for op in channel.transfers_in(loop)[:1]:  # Items keep their order, as stores to one word do.
        yield Conflict(*[Access(op, op.channel, (), op.channel)] * 2, certain=True)
    open_ones = (a for a in accesses_in(loop) if not is_claimed(loop, a.memory))
    for group in by_memory(a for a in open_ones if not certain or touch(a).exact).values():
        if len(stores := [access for access in group if access.writes]) > _FEW_STORES:
            pairs = union(stores).apply_range(union(group).reverse())
            if not (is_carried(pairs) or is_carried(pairs.reverse())):
                continue
        for a, b in rivals(group):
            if is_carried(meetings(touch(a), touch(b))):
                exact = touch(a).exact and touch(b).exact
                if exact or visits.distance(a, b, [loop]) < inf:
                    yield Conflict(a, b, exact)


def typical_gap(pairs: Any, iterations: Any) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """From the last source to a typical one of `iterations`, and the trip counts there.

    None if typical iterations have no source among `pairs`.
    """
    gaps = []
    for fraction in _FRACTIONS:
        if (target := sample(iterations, fraction)) is None:
            return None
        sources = pairs.intersect_params(target.parameters)
        if pairs.dim(isl.dim_type.param) > iterations.dim(isl.dim_type.param):  # Some are the source's alone.
            rest = sample(isl.Set.from_params(sources.params()))
            sources = sources.intersect_params(rest.parameters) if rest else sources
        for at, value in enumerate(target.point):
            sources = sources.fix_val(isl.dim_type.out, at, isl.Val(str(value)))
        sources = sources.domain().project_out_all_params()
        if not sources.is_empty() and sources.is_bounded():
            gap = []
            for at, value in enumerate(target.point):  # isl's `lexmax` fails on some sets with remainders
                last = extent(sources, at)[1] or 0
                sources = sources.fix_val(isl.dim_type.set, at, isl.Val(str(last)))
                gap.append(value - last)
            gaps.append((tuple(gap), target.trips))
    return sorted(gaps)[1] if len(gaps) > 1 else None


def flatten(gap: Sequence[float], trips: Sequence[float]) -> float:
    """A difference of iteration vectors as a count of innermost iterations."""
    total = 0.0
    for step, count in zip(gap, trips, strict=True):
        total = total * count + step
    return max(total, 1)


@dataclass(frozen=True)
class Distance:
    """In iterations of a flattened nest."""

    least: int
    typical: Callable[[], float] = lambda: inf  # slow to find, and seldom needed

    def later(self, by: int) -> Distance:
        return Distance(self.least + by, lambda: self.typical() + by) if by else self

    def at_least(self, least: int) -> Distance:
        return Distance(least, lambda: max(self.typical(), least)) if least > self.least else self


@dataclass(frozen=True, eq=False)
class Site:
    """Stands for all the accesses of a nest that touch the same elements in the same iterations."""

    access: Access
    stretch: int
    loops: tuple[Operation, ...]  # around it, outermost first


class NestDependences:
    """Dependences among the accesses of a loop nest that runs as one flat sequence of iterations."""

    def __init__(self, root: Operation) -> None:
        self.root = root
        self._polyhedra, self._unbanked = cache(Polyhedra), cache(_whole_index)
        self.together, self._distances = cache(self._together), cache(self._by_loop)
        self._trips, self._is_innermost = cache(_constant_trips), cache(is_innermost)
        self._touch = cache(self._touch)
        self._visits, self._parting = Visits(), cache(Parting)
        self._claim = cache(partial(claim_of, self._visits.enumeration))
        self._stretches: dict[Operation, int] = {}
        self._sites: dict[Hashable, Site] = {}

    def site(self, access: Access) -> Site:
        if access.op not in self._sites:
            whole, stretch = self._whole(access), self._stretch(access.op)
            # Conditions on data say nothing of the iterations.
            outer = [whole.op, *takewhile(self._is_on_data, ancestors(whole.op))][-1]
            loops = [op for op in ancestors(outer) if isinstance(op, Loop) and self.root.is_ancestor(op)]
            key = (outer.parent, outer is whole.op, stretch, whole.memory, whole.indices)
            self._sites[access.op] = self._sites.setdefault(key, Site(whole, stretch, tuple(loops[::-1])))
        return self._sites[access.op]

    def _is_on_data(self, op: Operation) -> bool:
        if not isinstance(op, scf.IfOp):
            return False
        iterations = self._visits.enumeration.around(op)
        return all(iterations.may_be(op.cond, holds).all() for holds in (True, False))

    def _whole(self, access: Access) -> Access:
        """An access to a bank as one to its array, from outside the switches that choose the bank."""
        if not isinstance(view := access.memory.owner, memref.SubviewOp):
            return access
        op, indices = access.op, []
        banking = zip(
            access.indices, view.static_strides.get_values(), view.static_offsets.get_values(), strict=True
        )
        for index, factor, bank in reversed(list(banking)):
            switch, whole = op.parent_op(), None
            if isinstance(switch, scf.IndexSwitchOp) and arms_of(switch).get(int(bank)) is op.parent:
                whole = self._unbanked(index * int(factor), switch.arg)
                op = switch if whole else op
            indices.insert(0, whole or index * int(factor) + int(bank))
        return Access(op, view.source, tuple(indices), access.stored)

    def _together(self, first: Site, second: Site) -> bool:
        """Whether the two may touch one element in one iteration of the loops around both."""
        if not (shared := _shared(first, second)):
            return True
        touches = self._touch(first, shared[-1:]), self._touch(second, shared[-1:])
        if agreeing(meetings(*touches), len(counters_of(shared[-1]))).is_empty():
            return False
        if all(map(_is_settled, (first.access, second.access), touches)):
            return True
        return self._visits.together(first.access, second.access, shared[-1])

    def parted(self, first: Site, second: Site, scheme: Scheme, *, writes: bool) -> bool:
        """Whether two loads, or two stores, of the innermost loop can share a port of each bank."""
        if first.loops != second.loops or not self._is_innermost(first.loops[-1]):
            return False
        parting = self._parting(scheme, prod(dimensions_of(first.access.memory)))
        return parting.parts(self._claim(first.access, writes), self._claim(second.access, writes))

    def reached(self, site: Site, scheme: Scheme, *, writes: bool) -> Sequence[int]:
        """The banks of the scheme that a load or a store may meet."""
        parting = self._parting(scheme, prod(dimensions_of(site.access.memory)))
        return parting.reached(self._claim(site.access, writes))

    def staggered(self, first: Site, second: Site) -> bool:
        """Whether `second` may touch `first`'s element later in one iteration of the loops around both.

        An inner loop around or between them spreads that iteration over several flat ones.
        """
        return first.stretch < second.stretch and self.together(first, second)

    def _stretch(self, op: Operation) -> int:
        """Numbers the runs of ops between one start or end of a loop and the next."""
        if not self._stretches:
            count = 0
            for inner in self.root.walk():
                ended = inner.prev_op is not None and holds_loop(inner.prev_op)
                count += ended + isinstance(inner, Loop)
                self._stretches[inner] = count
        return self._stretches[op]

    def carried(self, first: Site, second: Site, idle: int) -> list[Distance]:
        """How soon after `first` a later iteration's `second` may touch the same element.

        Each run of the innermost loop is `idle` iterations apart from the next.
        """
        found = self._distances(first, second)
        return [distance.later(idle * apart) for distance, apart in found]

    def _by_loop(self, first: Site, second: Site) -> list[tuple[Distance, bool]]:
        """For each loop that carries a dependence, and whether that is from one innermost run to another."""
        if _never_meet(first.access, second.access):
            return []
        shared, distances = _shared(first, second), []
        for level in range(len(shared)):
            loops = shared[level:]
            if is_claimed(loops[0], first.access.memory):
                continue
            touches = (self._touch(first, loops), self._touch(second, loops))
            if isinstance(loops[0], scf.WhileOp):
                near = Distance(1, lambda: 1) if all(touch.affine for touch in touches) else Distance(1)
                found = None if meetings(*touches).is_empty() else near
            else:
                found = _distance(*touches, self._trips(loops))
            distances += [(found, len(loops) > 1 and self._is_innermost(loops[-1]))] if found else []
        if not distances or all(_is_settled(s.access, self._touch(s, shared)) for s in (first, second)):
            return distances
        if (listed := self._visits.distance(first.access, second.access, shared)) == inf:
            return []
        return [(each.at_least(int(listed)), apart) for each, apart in distances]

    def _touch(self, site: Site, loops: tuple[Operation, ...]) -> Touch:
        return self._polyhedra(loops[0]).touch(site.access, [c for loop in loops for c in counters_of(loop)])


def _never_meet(first: Access, second: Access) -> bool:
    """Whether some index has different remainders in the two, as those of lanes have. That spares isl."""
    pairs = zip(first.indices, second.indices, strict=True)
    return any((a.offset - b.offset) % (gcd(*a.terms.values(), *b.terms.values()) or 1) for a, b in pairs)


def _is_settled(access: Access, touch: Touch) -> bool:
    """Whether a list of its addresses would add nothing. isl does not know how parameters are related."""
    return touch.exact and all(is_counter(value) for index in access.indices for value in index.values())


def _shared(first: Site, second: Site) -> tuple[Operation, ...]:
    return tuple(loop for loop in first.loops if loop in second.loops)


def _whole_index(start: Linear, selector: SSAValue) -> Linear | None:
    """`start + selector`, if the selector is the remainder that goes with a quotient in `start`."""
    total = start + (rest := linear(selector))
    for atom, by in rest.terms.items():
        if not (isinstance(atom, Division) and atom.remainder):
            return None
        if total.terms.get(quotient := Division(atom.dividend, atom.divisor)) != by * atom.divisor:
            return None
        total += (atom.dividend - Linear.of(atom) - Linear.of(quotient) * atom.divisor) * by
    return total


def _constant_trips(loops: Sequence[Operation]) -> tuple[int, ...] | None:
    """The trip counts of the loops inside the first, as far as they always run the same range in full."""
    if bounds_of(counters_of(loops[0])[0]).step.constant != 1:
        return None
    trips = []
    for outer, loop in pairwise(loops):
        bounds = bounds_of(counters_of(loop)[0]) if counters_of(loop) else None
        if not bounds or loop.parent_op() is not outer or bounds.step.constant != 1 or not bounds.trips:
            break
        if any(lower.constant is None for lower in bounds.lowers):
            break
        trips.append(bounds.trips)
    return tuple(trips)


def _sweep_length(iterations: Any) -> int:
    """At least this many iterations make one of the outermost loop, if each of those is alike."""
    if iterations.dim(isl.dim_type.param):
        return 1
    count = iterations.dim(isl.dim_type.set) - 1
    sweep, outermost = (
        iterations.project_out(isl.dim_type.set, 0, 1),
        iterations.project_out(isl.dim_type.set, 1, count),
    )
    if not outermost.flat_product(sweep).is_subset(iterations):
        return 1
    for at in range(count):  # Counting takes time, and no pipeline is so deep as to need more.
        start = extent(sweep, at)[0] or 0
        sweep = sweep.upper_bound_val(isl.dim_type.set, at, isl.Val(str(start + ceil(_FAR ** (1 / count)))))
    return sweep.count_val().to_python() if sweep.is_bounded() else 1


@lru_cache(maxsize=4096)
def _distance(first: Touch, second: Touch, trips: tuple[int, ...] | None) -> Distance | None:
    pairs = carried_at(meetings(first, second), 0)
    if pairs.is_empty():
        return None
    weights = [1]
    for count in reversed(trips or ()):
        weights.insert(0, weights[0] * count)
    gaps = pairs.deltas().project_out_all_params()
    nearest = 1 if trips is None else max(least(gaps, weights) or 1, 1)
    inner = range(1, gaps.dim(isl.dim_type.set))
    if len(weights) <= len(inner) and first.exact and all(extent(gaps, at) == (0, 0) for at in inner):
        nearest = max(nearest, _sweep_length(first.map.domain()))

    def typical() -> float:
        gap = typical_gap(pairs, second.map.domain()) if first.affine and second.affine else None
        return max(flatten(*gap), nearest) if gap else inf

    return Distance(nearest, cache(typical))
