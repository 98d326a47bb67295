"""Choosing how many banks each dimension of a memory gets, from the accesses that share a cycle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, product
from math import gcd, inf, prod

from xdsl.ir import Operation, SSAValue

from ...hardware.channels import SHARED_PORTS
from ...hardware.cost import CostModel
from ...hardware.schemes import Scheme, SchemeKind
from ...hardware.storage import bank_shape
from ...ir.dialects import channel
from ...ir.limits import MAX_BANKS
from ...ir.types import bit_width, element_type
from ...targets.family import Ports
from .enumeration import Enumeration, Lane
from .linear import Atom, Linear
from .parting import MAX_CLAIMS, Claim, Parting, are_irregular, candidates, claim_of, gathered
from .queries import (
    Access,
    Loop,
    ancestors,
    chain,
    counters_of,
    derives,
    dimensions_of,
    is_innermost,
    is_lane_loop,
    settings_of,
)
from .tracing import bounds_of, is_counter

_ODD_MODULUS = 2  # the area of a remainder that is not a slice of bits, in crossbar inputs
_MAX_CANDIDATES = 3000  # keeps the search quick on memories of many dimensions
# The multiplexer inputs between a loop and one memory, at most.
# They would grow with the square of the loop's accesses.
_MAX_INPUTS = 4096
_MAX_INPUTS_IN_PLACE = 1024  # if the loop also writes it, where a recurrence is likely to be the limit
_INPUTS_PER_LANE_PAIR = 128  # but lanes that all move over the banks may have more


@dataclass(frozen=True)
class _Stream:
    """Accesses whose indices differ only by constants."""

    base: tuple[Linear, ...]
    lanes: tuple[int, ...]  # the numbers of those lanes that each compute a value in `base` for themselves
    offsets: Counter[tuple[tuple[int, ...], bool]]  # how many accesses have each, with whether they write


# The offsets of each base and lanes, as they are gathered.
_Streams = dict[tuple[tuple[Linear, ...], tuple[int, ...]], Counter[tuple[tuple[int, ...], bool]]]


_Lanes = tuple[tuple[SSAValue, int], ...]  # a number for the counter of each lane loop


@dataclass(frozen=True, eq=False)
class _Stretch:
    """The accesses in a loop's body between one inner loop and the next."""

    loop: Operation
    streams: _Streams = field(default_factory=_Streams)
    accesses: dict[object, tuple[Access, _Lanes]] = field(
        default_factory=dict
    )  # one for each element and kind

    def claims(self, listing: Callable[[_Lanes], Enumeration]) -> list[list[Claim | None]]:
        """Of its loads, and of its stores."""
        listed = is_innermost(self.loop) and 2 <= len(self.accesses) <= MAX_CLAIMS
        found: list[list[Claim | None]] = [[], []]
        for access, lanes in self.accesses.values():
            if not listed or listing(lanes).may_run(access.op):
                found[access.writes].append(
                    claim_of(listing(lanes), access, access.writes) if listed else None
                )
        return found


@dataclass(frozen=True)
class _Cycle:
    """The accesses of one iteration of a loop, over all lanes."""

    parts: tuple[_Stretch, ...]
    weight: int

    @cached_property
    def streams(self) -> list[_Stream]:
        return [_Stream(*key, offsets) for part in self.parts for key, offsets in part.streams.items()]

    @cached_property
    def in_place(self) -> bool:
        return len({writes for stream in self.streams for _, writes in stream.offsets}) > 1


@dataclass(frozen=True)
class Banking:
    layout: tuple[int, ...] | Scheme  # cyclic factors, or a scheme
    interval: float  # that the ports allow, as a mean over the loops
    area: float


def choose_banks(memory: SSAValue, accesses: Sequence[Access], model: CostModel) -> Banking:
    """The cheapest banking among those that need the fewest cycles. A scheme must beat all cyclic ones."""
    shape, width = dimensions_of(memory), bit_width(element_type(memory.type))
    cycles, ports = _cycles(accesses), _ports_of(memory, model)
    options = [_options(cycles, dimension, size, ports) for dimension, size in enumerate(shape)]
    while prod(map(len, options)) > _MAX_CANDIDATES:
        longest = max(options, key=len)
        del longest[len(longest) // 2]
    remainder = cache(_residue)
    lanes = max(
        (prod(len(_numbers(lane)) for lane in _lanes_around(access.op)) for access in accesses), default=1
    )
    limits = (_MAX_INPUTS_IN_PLACE if cycle.in_place else _MAX_INPUTS for cycle in cycles)
    allowed = [max(limit, _INPUTS_PER_LANE_PAIR * lanes**2) for limit in limits]

    def cost(factors: tuple[int, ...]) -> tuple[float, float]:
        time, extra, reads, writes = 0, 0, 1, 1
        for cycle, most in zip(cycles, allowed, strict=True):
            inputs = 0
            loads: dict[object, Counter[tuple[int, ...]]] = {}
            alike: dict[tuple[object, object, bool], Counter[tuple[int, ...]]] = {}
            for stream in cycle.streams:
                residues = [
                    remainder(base, factor) for base, factor in zip(stream.base, factors, strict=True)
                ]
                moving = tuple(residue.varying for residue in residues)
                reach = [f // gcd(f, *m.terms.values()) for m, f in zip(moving, factors, strict=True)]
                if (inputs := inputs + (prod(reach) - 1) * stream.offsets.total()) > most:
                    return inf, inf
                # In place, forwarding needs the same crossbar again.
                extra += (prod(reach) - 1) * len(stream.offsets) * (1 + cycle.in_place)
                extra += _ODD_MODULUS * sum(count & (count - 1) > 0 for count in reach)
                for offsets, stores in stream.offsets:
                    bank = tuple(
                        (r.offset + o) % f for r, o, f in zip(residues, offsets, factors, strict=True)
                    )
                    # Accesses that move over the banks share a port only with their own kind.
                    loads.setdefault((moving, stream.lanes, stores and prod(reach) > 1), Counter())[bank] += 1
                    alike.setdefault((moving, stream.lanes, stores), Counter())[bank] += 1
            # Streams whose banks move independently may all meet in one.
            kinds = [sum(max(banks.values()) for key, banks in alike.items() if key[2] == w) for w in (0, 1)]
            interval = ports.interval(*kinds, total=sum(max(load.values()) for load in loads.values()))
            time += cycle.weight * interval
            reads, writes = max(reads, -(-kinds[0] // interval)), max(writes, -(-kinds[1] // interval))
        depth, count = prod(bank_shape(shape, factors)), prod(factors)
        rams = model.memory(depth, width, count, reads, writes) + count * model.joints(depth, width)
        return time, rams + extra * model.crossbar(width)

    cost = cache(cost)
    cyclic = min((factors for factors in product(*options) if prod(factors) <= MAX_BANKS), key=cost)
    ideal, (time, area) = sum(cycle.weight for cycle in cycles), cost(cyclic)
    schemes = _schemes(memory, cycles, allowed, model) if time > ideal and are_irregular(accesses) else {}
    if (best := min(schemes, key=schemes.__getitem__, default=None)) and schemes[best][0] < time:
        return Banking(best, schemes[best][0] / ideal, schemes[best][1])
    return Banking(cyclic, time / ideal if ideal else 1, area)


def _ports_of(memory: SSAValue, model: CostModel) -> Ports:
    return SHARED_PORTS if channel.SHARED in settings_of(memory) else model.ports


def _schemes(
    memory: SSAValue, cycles: Sequence[_Cycle], allowed: Sequence[int], model: CostModel
) -> dict[Scheme, tuple[float, float]]:
    """The time and the area of each that is worth a try, and whose crossbars are within what is `allowed`."""
    shape, width = dimensions_of(memory), bit_width(element_type(memory.type))
    words, ports = prod(shape), _ports_of(memory, model)
    listing = cache(
        lambda lanes: Enumeration(
            {lane: Lane(n // _numbers(lane).step, len(_numbers(lane))) for lane, n in lanes}
        )
    )
    claims = {part: part.claims(listing) for cycle in cycles for part in cycle.parts}
    together = [known for own in claims.values() for kind in own if len(known := [*filter(None, kind)]) > 1]

    def demands(uses: Mapping[_Stretch, Sequence[int]]) -> list[list[int]]:
        """The ports that each cycle reads, and writes."""
        return [[sum(uses[part][kind] for part in cycle.parts) for kind in (0, 1)] for cycle in cycles]

    def time_of(needs: Sequence[Sequence[int]]) -> int:
        return sum(c.weight * ports.interval(*kinds) for c, kinds in zip(cycles, needs, strict=True))

    unbanked = time_of(demands({part: [*map(len, own)] for part, own in claims.items()}))
    costs: dict[Scheme, tuple[float, float]] = {}
    for scheme in candidates(together, shape) if together else ():
        parting, count, depth = Parting(scheme, words), scheme.count(words), scheme.depth(words)
        needs = demands(
            {p: [len(gathered(kind, parting.parts)) for kind in own] for p, own in claims.items()}
        )
        inputs = {
            p: sum(len(parting.reached(c)) - 1 for kind in own for c in kind) for p, own in claims.items()
        }
        totals = (sum(inputs[part] for part in cycle.parts) for cycle in cycles)
        if time_of(needs) < unbanked and all(map(int.__le__, totals, allowed)):
            reads, writes = (max(1, *(-(-n[kind] // ports.interval(*n)) for n in needs)) for kind in (0, 1))
            rams = model.memory(depth, width, count, reads, writes) + count * model.joints(depth, width)
            extra = sum(inputs.values()) + _ODD_MODULUS * (scheme.kind is not SchemeKind.XOR) * sum(
                len(p.accesses) for p in claims
            )
            costs[scheme] = time_of(needs), rams + extra * model.crossbar(width)
    return costs


def _residue(base: Linear, factor: int) -> Linear:
    """Up to multiples of `factor`, with any constant outside the remainder."""
    plain = base.unwrapped(factor)
    return plain.varying % factor + plain.offset


def _cycles(accesses: Iterable[Access]) -> list[_Cycle]:
    groups: dict[tuple[Operation, int], _Stretch] = {}
    stretches = cache(_stretches)
    for access in accesses:
        loop = next(
            (op for op in ancestors(access.op) if isinstance(op, Loop) and not is_lane_loop(op)), None
        )
        if loop is None:
            continue
        lanes = _lanes_around(access.op)
        atoms = {value for index in access.indices for value in index.values()}
        hidden = [lane for lane in lanes if any(derives(atom, lane) for atom in atoms - {lane})]
        used = [lane for lane in lanes if lane in atoms or lane in hidden]
        part = groups.setdefault((loop, stretches(loop)[access.op]), _Stretch(loop))
        for numbers in product(*map(_numbers, used)):
            fixed = dict(zip(used, map(Linear, numbers), strict=True))
            indices = [index.given(fixed) for index in access.indices]
            base = tuple(index.varying for index in indices)
            key = (base, tuple(fixed[lane].offset for lane in hidden))
            word = (tuple(index.offset for index in indices), access.writes)
            part.streams.setdefault(key, Counter())[word] += 1
            part.accesses.setdefault(
                (key, word), (access, tuple((lane, fixed.get(lane, Linear()).offset) for lane in lanes))
            )
    cycles = [_Cycle((part,), 8 if is_innermost(part.loop) else 1) for part in groups.values()]
    # In one pipeline, what stands around a loop runs with that loop's first and last iterations.
    pipelines: dict[Operation, list[_Stretch]] = {}
    for part in groups.values():
        if loops := chain(part.loop):
            pipelines.setdefault(loops[-1], []).append(part)
    return cycles + [_Cycle(tuple(parts), 1) for parts in pipelines.values() if len(parts) > 1]


def _lanes_around(op: Operation) -> list[SSAValue]:
    return [counter for parent in ancestors(op) if is_lane_loop(parent) for counter in counters_of(parent)]


def _numbers(lane: SSAValue) -> range:
    bounds = bounds_of(lane)
    return range(0, bounds.uppers[0].offset, bounds.step.offset)


def _stretches(loop: Operation) -> dict[Operation, int]:
    """Tells the stretches of a loop's body apart that inner loops separate."""
    ops = list(loop.walk())
    return dict(
        zip(ops, accumulate(isinstance(op, Loop) and not is_lane_loop(op) for op in ops), strict=True)
    )


def _spreads(cycle: _Cycle, dimension: int) -> Iterator[tuple[Linear, set[int]]]:
    """Indices of one dimension that differ by constants, or would if they did not wrap round."""
    joined: dict[Linear, set[int]] = {}
    for stream in cycle.streams:
        offsets, base = {each[dimension] for each, _ in stream.offsets}, stream.base[dimension].unwrapped(1)
        joined.setdefault(base.varying, set()).update(offset + base.offset for offset in offsets)
        yield stream.base[dimension], offsets
    yield from joined.items()


def _options(cycles: Iterable[_Cycle], dimension: int, size: int, ports: Ports) -> list[int]:
    counts = {1}
    for base, offsets in (spread for cycle in cycles for spread in _spreads(cycle, dimension)):
        if (count := len(offsets)) == 1:
            continue
        period = gcd(*(by * _step(atom) for atom, by in base.terms.items()))
        distinct = next(
            n for n in range(count, 2 + max(offsets) - min(offsets)) if len({o % n for o in offsets}) == count
        )
        counts |= {2, 3, 4, -(-count // ports.reads), distinct, 1 << (distinct - 1).bit_length(), 2 * period}
        counts |= {n for n in range(1, min(period, MAX_BANKS) + 1) if period % n == 0}
    return sorted({min(count, size) or 1 for count in counts})


def _step(atom: Atom) -> int:
    return (bounds_of(atom).step.constant or 1) if isinstance(atom, SSAValue) and is_counter(atom) else 1
