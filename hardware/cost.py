"""The one model of time and area that every choice of the compiler consults.

Time is in cycles. Area is in LUTs; a DSP block or a block RAM counts as the LUTs that a part has for each,
and a flip-flop, which often lies beside a LUT in use, as half of them. Both figures come from the
hardware that an op or a memory would really get, by the family's delays and prices.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import ceil

from xdsl.ir import Operation

from ..ir.dialects import arith
from ..ir.marks import flushes_subnormals
from ..ir.types import is_array
from ..targets.family import Area, Fabric, LogicKind
from . import arithmetic
from .area.bits import ALL, LiveBits
from .area.inventory import Inventory, inside
from .area.logic import Product, Tally, products, tally
from .graph import Graph, Kind, Node, Span, Unit, reachable
from .scheduling.schedule import pose, straight, timing_of
from .storage import RamShape

# What a doubling of area must gain in speed. The area of lanes is cheaper, since the user asked for them.
_DOUBLING, _DOUBLING_IN_LANES = 0.2, 0.025  # as exponents: 15% and 2%

RESOLUTION = 1.03  # predictions that are closer than this count as equal, and the plainer design wins
FORWARDING = 1.04  # what the comparators and multiplexers of store-to-load forwarding must gain
THREAD = 1.002  # and each C-slow thread, with its copy of the counters and carried values

DRAIN = 8  # cycles to start, fill and empty a pipeline, beside those of its loads and arithmetic
MULTIPLEXER = 0.15  # cycles; every recurrence passes one, as does the result of a branch
ROUND_TRIP = 4  # cycles that a recurrence takes longer through memory than through forwarding
_LOAD = 2  # cycles

_CROSSBAR = 4  # multiplexer inputs: for the data, the address, the selects and the stage that they add
_ADDERS_FOR_A_WEIGHT_BIT = 0.07  # beside the one that sums the product; as in a random 16 x 16 matrix
_BUFFER_SHARE = 16  # a memory that the compiler adds has at most this fraction of a part's block RAM


@dataclass(frozen=True)
class Cost:
    cycles: float
    area: float

    def score(self, *, lanes: bool = False) -> float:
        """The lower is the better. `lanes` is for comparing designs that differ in their lanes."""
        return self.cycles * max(self.area, 1) ** (_DOUBLING_IN_LANES if lanes else _DOUBLING)


def run_cycles(iterations: float, interval: float, depth: float) -> float:
    """The length of one run of a pipeline."""
    return max(iterations - 1, 0) * interval + depth


def recurrence_cycles(path: float) -> int:
    """The latency of a recurrence whose ops take `path` cycles."""
    return ceil(path + MULTIPLEXER)


# The area of some hardware, by the shareable unit that it is in. None stands for all other logic.
Areas = Mapping[Unit | None, float]


@dataclass(frozen=True)
class Parts:
    """What an op is built of."""

    own: Area  # all but its units
    calls: Counter[Unit]


class CostModel:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric, self._family, self.ports = fabric, fabric.family, fabric.family.rams.ports
        self._part = [*self._family.parts.values()][-1]
        self._cycles: dict[object, float] = {}
        self._logic: dict[object, Areas] = {}
        self._parts: dict[object, Parts] = {}
        self.memory, self.unit = cache(self._memory), cache(self._unit)

    def cycles(self, op: Operation) -> float:
        """The cycles, or the part of one, from an op's operands to its results."""
        if (key := _key(op)) is None:
            return _LOAD if any(is_array(value.type) for value in op.operands) else 0
        if key not in self._cycles:
            ready: dict[Node, float] = {}
            for node in reachable(results := self._built(op)):
                own = timing_of(node, self.fabric)
                took = (own.delay + own.arrival) / self.fabric.budget + max(own.latency - 1, 0)
                ready[node] = max((ready[x] for x in node.operands), default=0) + max(took, own.latency)
            self._cycles[key] = max(ready[result] for result in results)
        return self._cycles[key]

    def logic(self, op: Operation) -> Areas:
        """The area of an arithmetic op."""
        if (key := _key(op)) is None:
            return {}
        if key not in self._logic:
            parts = self.parts(op)
            calls = {unit: count * self.weigh(self.unit(unit)) for unit, count in parts.calls.items()}
            self._logic[key] = {None: self.weigh(parts.own), **calls}
        return self._logic[key]

    def parts(self, op: Operation, spans: tuple[Span, ...] = (), width: int | None = None) -> Parts:
        """Of an arithmetic op. `spans` narrow its operands, and `width` is how much of its result is read."""
        if (key := (_key(op), spans, width)) not in self._parts:
            results = self._built(op, spans, width)
            for at, result in enumerate(results):
                result.graph.effect(Kind.OUTPUT, (result,), f"result{at}")
            bits = LiveBits(straight(pose(results[0].graph, (), self.fabric)))
            calls = Counter(node.parameter for node in bits.schedule.slots)
            self._parts[key] = Parts(self._inventoried(tally(bits), products(bits)), calls)
        return self._parts[key]

    def _unit(self, unit: Unit) -> Area:
        inputs = range(len(unit.inputs))
        return self._inventoried(*inside(unit, self.fabric, (ALL,) * len(inputs), tuple(inputs), ALL))

    def weighting(self, operand_bits: int, weight_bits: int) -> Area:
        """Of one product with a constant among many, which share their adders."""
        bits = round(_ADDERS_FOR_A_WEIGHT_BIT * weight_bits * (operand_bits + weight_bits / 2))
        return self._inventoried(Counter({LogicKind.ADDER: bits, LogicKind.REGISTER: bits // 2}), [])

    def crossbar(self, width: int) -> float:
        """The area of each further bank that an access can meet."""
        return _CROSSBAR * width * self._family.prices[LogicKind.SELECT][0]

    def joints(self, depth: int, width: int) -> float:
        """The area of the registers and the multiplexer that join a deep bank's pieces, a stage later."""
        pieces = len(self._family.rams.pieces(depth))
        return pieces * self.crossbar(width) if pieces > 1 else 0

    def _memory(self, depth: int, width: int, banks: int = 1, reads: int = 1, writes: int = 1) -> float:
        """The area of banks of `depth` words, each of which takes so many reads and writes a cycle."""
        reading = tuple(range(min(reads, self.ports.reads)))
        writing = tuple(range(self.ports.total - min(writes, self.ports.writes), self.ports.total))
        piece = RamShape(min(max(depth, 1), self._family.rams.deepest), width, reading, writing)
        host = (banks - 1) * self.crossbar(width)
        return host + banks * self.weigh(self._inventoried(Counter(), [], piece)) * depth / piece.depth

    @property
    def buffer_area(self) -> float:
        """The most that a memory may take if it is not in the source."""
        return self._part.lut / _BUFFER_SHARE

    def _built(
        self, op: Operation, spans: tuple[Span, ...] = (), width: int | None = None
    ) -> tuple[Node, ...]:
        graph = Graph.on(self._family)
        operands = [
            arithmetic.lower(source, (), graph)[0]
            if isinstance(source := value.owner, arith.ConstantOp)
            else graph.input(f"operand{at}", spans[at] if spans else arithmetic.span_of(value.type))
            for at, value in enumerate(op.operands)
        ]
        return arithmetic.lower(op, operands, graph, width)

    def _inventoried(self, logic: Tally, multiplied: list[Product], *rams: RamShape) -> Area:
        return Inventory(logic, Counter(multiplied), Counter(rams)).area(self._family)

    def weigh(self, area: Area) -> float:
        part = self._part
        return area.lut + part.lut * (area.ff / part.ff / 2 + area.dsp / part.dsp + area.bram / part.bram)


def _key(op: Operation) -> tuple[object, ...] | None:
    """The same for ops that get the same hardware; None for those that are not arithmetic."""
    if not op.name.startswith(("arith.", "math.")):
        return None
    operands = (v.owner.value if isinstance(v.owner, arith.ConstantOp) else v.type for v in op.operands)
    return (op.name, flushes_subnormals(op), *op.properties.values(), *op.result_types, *operands)


cost_model = cache(CostModel)
