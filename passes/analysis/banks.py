"""Choosing the banks of a memory, from the accesses that share a cycle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import gcd, prod
from typing import NamedTuple

from xdsl.ir import BlockArgument, SSAValue

from ...hardware.channels import SHARED_PORTS
from ...hardware.cost import CostModel
from ...hardware.schemes import Scheme, SchemeKind
from ...hardware.storage import bank_shape, merged_dimensions
from ...ir.dialects import channel
from ...ir.limits import MAX_BANKS
from ...ir.types import bit_width, element_type
from ...targets.family import Ports
from .concurrency import Cycle, cycles_of, lanes_of, listing_of
from .diagonals import rotator_inputs, row_and_column, turn_of
from .linear import Atom, Division, Linear
from .parting import Parting, are_irregular, candidates, gathered
from .queries import Access, dimensions_of, settings_of
from .tracing import bounds_of, is_counter

_ODD_MODULUS = 2  # the area of a remainder that is not a slice of bits, in crossbar inputs
_MAX_CANDIDATES = 3000  # keeps the search quick on memories of many dimensions
# The multiplexer inputs between a loop and one memory, at most.
# They would grow with the square of the loop's accesses.
_MAX_INPUTS = 4096
_MAX_INPUTS_IN_PLACE = 1024  # if the loop also writes it, where a recurrence is likely to be the limit
_INPUTS_PER_LANE_PAIR = 128  # but lanes that all move over the banks may have more
_HOST_DIVISION = 4  # its area, in crossbar inputs as wide as the address
_ROTATORS_SAVE = 1.1  # of area, at least: they may make a pipeline a stage deeper
_ROTATORS_GAIN = 1.25  # in time, at least, where they lengthen a recurrence


@dataclass(frozen=True)
class Banking:
    layout: tuple[int, ...] | Scheme  # cyclic factors, or a scheme
    interval: float  # that the ports allow over that which the loops would else have, as a mean
    area: float


def choose_banks(memory: SSAValue, accesses: Sequence[Access], model: CostModel) -> Banking:
    """The smallest banking among those that need the fewest cycles.

    A scheme that takes lists of addresses to find must beat all the others in time.
    """
    search = _Search(memory, accesses, model)
    best = min(search.cyclic(), key=lambda each: (each.interval, each.area))
    if best.interval > (_ROTATORS_GAIN if search.revisits else 1) or search.may_shrink(best):
        rivals = [(best, best.area / _ROTATORS_SAVE), *((each, each.area) for each in search.diagonal())]
        best, _ = min(rivals, key=lambda pair: (pair[0].interval, pair[1]))
    if best.interval > 1 and are_irregular(accesses):
        quicker = (each for each in search.listed() if each.interval < best.interval)
        best = min(quicker, key=lambda each: (each.interval, each.area), default=best)
    return best


class _Need(NamedTuple):
    """The most ports that a cycle takes of one bank."""

    reads: int
    writes: int
    total: int | None = None


class _Group(NamedTuple):
    """Accesses of one kind whose banks stay a constant apart."""

    movement: object
    writes: bool
    moves: bool


def _need(groups: dict[_Group, Counter[object]]) -> _Need:
    """Each group comes with how many of its accesses meet in each bank. Any two groups may meet in one."""
    reads, writes = (sum(max(n.values()) for g, n in groups.items() if g.writes == w) for w in (False, True))
    # Accesses that move over the banks share a port only with their own kind.
    ports: dict[object, Counter[object]] = {}
    for group, own in groups.items():
        ports.setdefault((group.movement, group.writes and group.moves), Counter()).update(own)
    return _Need(reads, writes, sum(max(own.values()) for own in ports.values()))


class _Search:
    def __init__(self, memory: SSAValue, accesses: Sequence[Access], model: CostModel) -> None:
        self._shape, self._width = dimensions_of(memory), bit_width(element_type(memory.type))
        self._is_shared, self._model = channel.SHARED in settings_of(memory), model
        self._ports, self._cycles = SHARED_PORTS if self._is_shared else model.ports, cycles_of(accesses)
        self._has_host, self._residue = isinstance(memory, BlockArgument), cache(_residue)
        self._inputs: dict[object, float] = {}  # of each layout's multiplexers
        lanes = max(map(lanes_of, accesses), default=1)
        limits = (_MAX_INPUTS_IN_PLACE if cycle.in_place else _MAX_INPUTS for cycle in self._cycles)
        self._allowed = [max(limit, _INPUTS_PER_LANE_PAIR * lanes**2) for limit in limits]

    @property
    def revisits(self) -> bool:
        return any(cycle.revisits for cycle in self._cycles)

    def may_shrink(self, banking: Banking) -> bool:
        """Whether rotators could save area, and no more.

        They would lengthen a recurrence. Between tasks, only cyclic banks can be folded into rings.
        """
        return not (self._is_shared or self.revisits) and self._inputs[banking.layout] > 0

    def _priced(self, layout: tuple[int, ...] | Scheme, needs: Sequence[_Need], inputs: float) -> Banking:
        model, words, width = self._model, prod(self._shape), self._width
        if isinstance(layout, Scheme):
            depth, count, divisors = layout.depth(words), layout.count(words), layout.divisors
        else:
            depth, count = prod(bank_shape(self._shape, layout)), prod(layout)
            divisors = [size for size, _ in merged_dimensions(self._shape, layout)[1:]]
        time, reads, writes = 0, 1, 1
        for cycle, need in zip(self._cycles, needs, strict=True):
            time += cycle.weight * (interval := max(cycle.least, self._ports.interval(*need)))
            reads, writes = max(reads, -(-need.reads // interval)), max(writes, -(-need.writes // interval))
        area = model.memory(depth, width, count, reads, writes) + count * model.joints(depth, width)
        divisions = sum(divisor.bit_count() > 1 for divisor in divisors) * self._has_host
        area += inputs * model.crossbar(width) + divisions * _HOST_DIVISION * model.crossbar(
            words.bit_length()
        )
        self._inputs[layout] = inputs
        ideal = sum(cycle.weight * cycle.least for cycle in self._cycles)
        return Banking(layout, time / ideal if ideal else 1, area)

    def cyclic(self) -> Iterator[Banking]:
        options = [_options(self._cycles, at, size, self._ports) for at, size in enumerate(self._shape)]
        while prod(map(len, options)) > _MAX_CANDIDATES:
            longest = max(options, key=len)
            del longest[len(longest) // 2]
        return filter(None, (self._cyclic(each) for each in product(*options) if prod(each) <= MAX_BANKS))

    def _cyclic(self, factors: tuple[int, ...]) -> Banking | None:
        needs, extra = list[_Need](), 0
        for cycle, most in zip(self._cycles, self._allowed, strict=True):
            inputs, groups = 0, dict[_Group, Counter[object]]()
            for stream in cycle.streams:
                residues = list(map(self._residue, stream.base, factors))
                moving = tuple(residue.varying for residue in residues)
                reach = [f // gcd(f, *m.terms.values()) for m, f in zip(moving, factors, strict=True)]
                if (inputs := inputs + (prod(reach) - 1) * stream.offsets.total()) > most:
                    return None
                # In place, forwarding needs the same crossbar again.
                extra += (prod(reach) - 1) * len(stream.offsets) * (1 + cycle.in_place)
                extra += _ODD_MODULUS * sum(count.bit_count() > 1 for count in reach)
                for offsets, stores in stream.offsets:
                    bank = tuple(
                        (r.offset + o) % f for r, o, f in zip(residues, offsets, factors, strict=True)
                    )
                    groups.setdefault(_Group((moving, stream.lanes), stores, prod(reach) > 1), Counter())[
                        bank
                    ] += 1
            needs.append(_need(groups))
        return self._priced(factors, needs, extra)

    def diagonal(self) -> Iterator[Banking]:
        """With a bank, or a port, for each access of some stream."""
        streams, shape = [stream for cycle in self._cycles for stream in cycle.streams], self._shape
        sizes = {len({offsets for offsets, _ in stream.offsets}) for stream in streams}
        shares = {n * cycle.least for cycle in self._cycles for n in (1, self._ports.reads)}
        counts = {-(-size // share) for size in sizes for share in shares}
        lengths = set(shape[-1:])
        if len(shape) == 1:  # Rows may lie one after another in it.
            lengths |= {abs(by) for stream in streams for by in stream.base[0].terms.values()}
        for count, length in product(sorted(counts), sorted(lengths)):
            scheme = Scheme(SchemeKind.DIAGONAL, (count, length))
            if not scheme.fault(prod(shape)) and (banking := self._diagonal(scheme)):
                yield banking

    def _diagonal(self, scheme: Scheme) -> Banking | None:
        needs, inputs, (count, length) = list[_Need](), 0, scheme.numbers
        for cycle in self._cycles:
            groups: dict[_Group, Counter[object]] = {}
            for stream, (offsets, stores) in ((s, word) for s in cycle.streams for word in s.offsets):
                indices = [base + offset for base, offset in zip(stream.base, offsets, strict=True)]
                parts = row_and_column(indices, self._shape, length)
                if any(isinstance(atom, Division) for part in parts for atom in part.terms):
                    return None
                rotation, bank = turn_of(indices, self._shape, scheme)
                group = _Group((rotation, stream.lanes), stores, bool(rotation.terms))
                groups.setdefault(group, Counter())[bank] += 1
            needs.append(_need(groups))
            for own in (own for group, own in groups.items() if group.moves):
                ports = (sum(uses > port for uses in own.values()) for port in range(max(own.values())))
                inputs += sum(rotator_inputs(n, count) for n in ports) + _ODD_MODULUS * (
                    count.bit_count() > 1
                )
        return self._priced(scheme, needs, inputs)

    def listed(self) -> Iterator[Banking]:
        """The schemes that the addresses suggest, but for those whose crossbars would be too large."""
        listing, words = cache(listing_of), prod(self._shape)
        claims = {part: part.claims(listing) for cycle in self._cycles for part in cycle.parts}
        together = [
            known for own in claims.values() for kind in own if len(known := [*filter(None, kind)]) > 1
        ]
        for scheme in candidates(together, self._shape) if together else ():
            parting, needs, inputs = Parting(scheme, words), list[_Need](), list[int]()
            for cycle in self._cycles:
                kinds = list(zip(*(claims[part] for part in cycle.parts), strict=True))
                needs.append(
                    _Need(*(sum(len(gathered(own, parting.parts)) for own in kind) for kind in kinds))
                )
                inputs.append(sum(len(parting.reached(c)) - 1 for kind in kinds for own in kind for c in own))
            if all(map(int.__le__, inputs, self._allowed)):
                odd = (
                    _ODD_MODULUS * (scheme.kind is not SchemeKind.XOR) * sum(len(p.accesses) for p in claims)
                )
                yield self._priced(scheme, needs, sum(inputs) + odd)


def _residue(base: Linear, factor: int) -> Linear:
    """Up to multiples of `factor`, with any constant outside the remainder."""
    plain = base.unwrapped(factor)
    return plain.varying % factor + plain.offset


def _spreads(cycle: Cycle, dimension: int) -> Iterator[tuple[Linear, set[int]]]:
    """Indices of one dimension that differ by constants, or would if they did not wrap round."""
    joined: dict[Linear, set[int]] = {}
    for stream in cycle.streams:
        offsets, base = {each[dimension] for each, _ in stream.offsets}, stream.base[dimension].unwrapped(1)
        joined.setdefault(base.varying, set()).update(offset + base.offset for offset in offsets)
        yield stream.base[dimension], offsets
    yield from joined.items()


def _options(cycles: Iterable[Cycle], dimension: int, size: int, ports: Ports) -> list[int]:
    counts = {1}
    for cycle, (base, offsets) in ((each, spread) for each in cycles for spread in _spreads(each, dimension)):
        if (count := len(offsets)) == 1:
            continue
        period = gcd(*(by * _step(atom) for atom, by in base.terms.items()))
        distinct = next(
            n for n in range(count, 2 + max(offsets) - min(offsets)) if len({o % n for o in offsets}) == count
        )
        counts |= {2, 3, 4, distinct, 1 << (distinct - 1).bit_length(), 2 * period}
        counts |= {-(-count // (cycle.least * ports.reads)), *[-(-count // cycle.least)] * (cycle.least > 1)}
        counts |= {n for n in range(1, min(period, MAX_BANKS) + 1) if period % n == 0}
    return sorted({min(count, size) or 1 for count in counts})


def _step(atom: Atom) -> int:
    return (bounds_of(atom).step.constant or 1) if isinstance(atom, SSAValue) and is_counter(atom) else 1
