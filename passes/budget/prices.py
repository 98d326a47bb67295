"""What ops, units and memories take of each of a chip's resources."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cache
from math import ceil, gcd, lcm, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import BlockArgument, Operation

from ...hardware.area.inventory import Inventory
from ...hardware.arithmetic.recurrences import Iterative
from ...hardware.channels import typical_ring
from ...hardware.cost import CostModel, cost_model
from ...hardware.graph import Unit
from ...hardware.scheduling.iterative import iterative_for
from ...hardware.storage import RamShape, bank_shape
from ...ir.dialects import channel
from ...ir.limits import MAX_BANKS
from ...ir.types import bit_width, element_type
from ...targets import RESOURCES
from ...targets.family import Area, Fabric, LogicKind
from ..analysis.evaluation import table_of
from ..analysis.queries import Loop, dimensions_of, settings_of
from ..analysis.widths import spans
from ..parallelise.lane_costs import Pattern
from ..rewriting.bundles import Branch

Vector = NDArray[np.float64]  # an amount of each of `RESOURCES`

_IMPOSSIBLE = 1e12  # LUTs, for a memory that cannot be built
_ODD_BANKS = 8  # LUTs for each address bit, to divide by a number of banks that is no power of two


class Uses(NamedTuple):
    """What one pipeline asks of one memory."""

    accesses: frozenset[tuple[Pattern, int]]  # how many follow each pattern
    interval: int


def vector(area: Area) -> Vector:
    return np.array(astuple(area), float)


def amount(**given: float) -> Vector:
    return np.array([given.get(name, 0) for name in RESOURCES], float)


def weights(model: CostModel) -> Vector:
    """Of each resource, in LUTs. A DSP block is worth no more than the logic of its multiplier."""
    own = {name: model.weigh(Area(**dict.fromkeys(RESOURCES, 0) | {name: 1})) for name in RESOURCES}
    return amount(**own | {"dsp": min(own["dsp"], prod(model.fabric.family.dsp))})


@dataclass(frozen=True, eq=False)
class Logic:
    own: Vector  # with a multiplexer input for each call
    calls: Counter[Unit]


class Prices:
    """For the ops of functions that do not change meanwhile."""

    def __init__(self, fabric: Fabric) -> None:
        self.model, self._family, self._span = cost_model(fabric), fabric.family, spans()
        self._op, self.unit, self.memory = cache(self._price), cache(self._unit), cache(self._memory)
        self._ram = cache(self._bank)

    def iterative(self, unit: Unit) -> Iterative | None:
        return iterative_for(unit, self.model.fabric)

    def logic(self, copies: Mapping[Operation, int]) -> Logic:
        priced = [(price, count) for op, count in copies.items() if (price := self._op(op))]
        calls = Counter[Unit]()
        for price, count in priced:
            for unit, each in price.calls.items():
                calls[unit] += each * count
        return Logic(sum((price.own * count for price, count in priced), amount()), calls)

    def _price(self, op: Operation) -> Logic | None:
        if isinstance(op, Branch | Loop) and op.results:
            bits = sum(bit_width(type) for type in op.result_types)
            inputs = max(len(op.regions) - 2, 1) * bits
            return Logic(self._luts(LogicKind.SELECT, inputs) + amount(ff=bits), Counter())
        if not op.name.startswith(("arith.", "math.")) or not op.operands:
            return None
        parts = self.model.parts(op, tuple(map(self._span, op.operands)), self._span(op.results[0]).width)
        inputs = (count * self._input(unit) for unit, count in parts.calls.items())
        return Logic(sum(inputs, vector(parts.own)), parts.calls)

    def _luts(self, kind: LogicKind, bits: int) -> Vector:
        return amount(lut=self._family.prices[kind][0] * bits)

    def _input(self, unit: Unit) -> Vector:
        return self._luts(LogicKind.SHARING, sum(span.width for span in unit.spans))

    def _unit(self, unit: Unit) -> Vector:
        """Less one multiplexer input, as its first user needs none."""
        return vector(self.model.unit(unit)) - self._input(unit)

    def _memory(self, uses: frozenset[Uses]) -> Vector:
        """Of one memory, given what each pipeline asks of it."""
        accesses = [each for own in uses for each in own.accesses]
        memory = accesses[0][0].memory
        shape, width = dimensions_of(memory), bit_width(element_type(memory.type))
        needed = map(lcm, *(pattern.banks for pattern, _ in accesses))
        factors = tuple(min(count, max(size, 1)) for count, size in zip(needed, shape, strict=True))
        banks, depth = prod(factors), prod(bank_shape(shape, factors))
        if banks > MAX_BANKS:
            return amount(lut=_IMPOSSIBLE)
        if channel.SHARED in settings_of(memory):  # It becomes a FIFO, or else a ring.
            depth = typical_ring(shape, banks) if sum(count for _, count in accesses) > 1 else 0
        has_host = isinstance(memory, BlockArgument)
        selected, written = (banks - 1) * width * has_host, banks * has_host
        for pattern, count in accesses:
            reach = prod(f // gcd(f, stride) for f, stride in zip(factors, pattern.strides, strict=True))
            written += count * reach * pattern.writes
            selected += count * (reach - 1) * width * (not pattern.writes)
            selected += (count - 1) * (reach - 1) * depth.bit_length()
        for own in uses:
            # Neighbours that the lanes' banks do not part need further ones, which each of them goes round.
            count = sum(count for _, count in own.accesses)
            if count > banks * own.interval * self._family.rams.ports.total:
                selected += count * (ceil(count / own.interval) - 1) * (width + depth.bit_length())
        shared = max(written - banks, 0) * width + banks * len(uses)
        odd = _ODD_BANKS * prod(shape).bit_length() * (banks.bit_count() > 1)
        logic = self._luts(LogicKind.SELECT, selected) + self._luts(LogicKind.SHARING, shared)
        return banks * self._ram(depth, width, bool(table_of(memory))) + logic + amount(lut=odd)

    def _bank(self, depth: int, width: int, is_constant: bool) -> Vector:
        if depth <= 1:
            return amount(ff=width * (not is_constant))
        last = self._family.rams.ports.total - 1
        ram = RamShape(depth, width, (0,), (last,))
        if is_constant:  # Any contents will do in which every bit varies.
            ram = RamShape(depth, width, (0,), (), contents=((1 << width) - 1, 0) * (depth // 2))
        return vector(Inventory(Counter(), Counter(), Counter([ram])).area(self._family))
