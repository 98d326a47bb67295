"""All that the compiler knows of an FPGA family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum, auto

from .flows import Project, Router, Script


@dataclass(frozen=True)
class Area:
    lut: int
    ff: int
    dsp: int
    bram: int  # in the family's smallest blocks: of 18 Kb, or of 4 Kb on an iCE40

    def beyond(self, part: Area) -> list[str]:
        """The resources that `part` has too little of."""
        return [name for name, most in asdict(part).items() if getattr(self, name) > most]


@dataclass(frozen=True, kw_only=True)
class Delays:
    """In nanoseconds, routing included."""

    register: float  # clock to output plus set-up: the part of every cycle that logic cannot use
    gate: float  # of two inputs; a LUT and its wire hold several levels of them
    mask: float  # a choice between a word and a constant
    select: float  # a multiplexer of two inputs
    select_more: float  # each doubling of its inputs
    fanout: float  # each bit of a word that one signal steers
    carry: float  # into a carry chain and out again
    carry_bit: float
    comparison: float  # from the last carry to logic
    dsp: float
    registered_dsp: float | None = None  # with a cycle to itself, if synthesis takes its registers inside
    dsp_pair: float  # a wider product, which synthesis makes from two blocks and an adder
    bank_input: float  # the multiplexer between a port's users, the route to the RAM and its set-up
    bank_output: float  # block RAM and the route from it
    far_bank_output: float  # from the registers of a bank that is spread over the chip
    unit_input: float  # the multiplexer between a unit's users
    far_unit_input: float  # the same, with its users all over the chip
    register_input: float  # the multiplexer between a register's writers


@dataclass(frozen=True)
class Ports:
    """The accesses that a bank can take in one cycle: in all, and of each kind."""

    total: int
    reads: int
    writes: int

    def interval(self, reads: int, writes: int, total: int | None = None) -> int:
        """The cycles that so many accesses need. `total` is given if they do not all meet in one bank."""
        total = reads + writes if total is None else total
        return max(-(-total // self.total), -(-reads // self.reads), -(-writes // self.writes), 1)


@dataclass(frozen=True)
class RamCell:
    """A memory primitive. Each of its `widths` has half the depth of the one before."""

    depth: int
    widths: tuple[int, ...]
    cost: int
    shared: int = 0  # ports that read and write
    writing: int = 0
    reading: int = 0
    blocks: int = 0  # as `Area` counts them; none for a memory made of LUTs
    luts: int = 0
    scaling: int = 0  # the part of the cost that is only paid for the bits in use
    byte: int = 9  # the bits of a block that share a write enable


@dataclass(frozen=True, kw_only=True)
class Rams:
    ports: Ports
    cells: tuple[RamCell, ...]
    rom_cost: float  # of a bit of a table in logic, beside the cells' costs
    block: int  # the words of a block at a common width
    deepest: int  # and at one bit a word

    def pieces(self, depth: int) -> list[int]:
        """The depths of the memories that a bank is made of, largest first.

        Blocks join up with no multiplexer only to a power of two. Past two blocks, that multiplexer needs
        a register before it.
        """
        if depth <= 2 * self.block:
            return [depth]
        whole, rest = divmod(-(-depth // self.block) * self.block, self.deepest)
        powers = [1 << bit for bit in reversed(range(rest.bit_length())) if rest >> bit & 1]
        return [self.deepest] * whole + powers

    def read_latency(self, depth: int) -> int:
        return 1 if len(self.pieces(depth)) == 1 else 2


class LogicKind(Enum):
    """The kinds of logic that have a price. Each is counted in bits."""

    ADDER = auto()  # with two operands that vary
    INCREMENT = auto()  # with one
    COMPARISON = auto()
    EQUALITY = auto()
    GATE = auto()
    SELECT = auto()  # between two values that vary
    MASK = auto()  # between a value and a constant
    SHIFTER = auto()  # for each bit of the amount
    TABLE = auto()  # for each 16 entries
    SHARING = auto()  # for each user but the first of a port, a unit or a register
    BANK_SELECT = auto()  # for each block but the first that a word may come from
    REGISTER = auto()
    DELAY = auto()  # a register in a line of three or more, which could be a shift register
    DELAY_LINE = auto()  # such a line, for each 32 registers
    PRODUCT = auto()  # going in and out of a DSP block, which may take registers and adders in with it
    CONTROL = auto()  # a pipeline or a host port


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Family:
    name: str  # as `--device` takes it
    clock: int  # the default, in MHz
    fastest: int  # at a faster clock a loop could not count in one cycle, so no schedule aims at one
    delays: Delays
    lut_inputs: int = 4
    rams: Rams
    dsp: tuple[int, int]  # the widths of a block's signed operands, the wider first
    isolates_products: bool = False  # whether synthesis must be kept from taking more into a block
    least_product: int  # a narrower one is made of logic
    prices: Mapping[
        LogicKind, tuple[float, float]
    ]  # LUTs and flip-flops; from `benchmarks/estimates.py --fit`
    parts: Mapping[str, Area]  # the largest last
    script: Script
    project: Project
    router: Router | None = None  # without one, a clock rate is only an estimate

    @property
    def limb(self) -> int:
        """The bits of an unsigned number that either operand of a DSP block takes."""
        return self.dsp[1] - 1

    def parts_for(self, area: Area) -> list[str]:
        """The parts that have room for `area`."""
        return [name for name, part in self.parts.items() if not area.beyond(part)]


@dataclass(frozen=True)
class Fabric:
    """A family at a clock rate: all that a schedule depends on."""

    family: Family
    clock: float  # in MHz

    @property
    def budget(self) -> float:
        """The nanoseconds of a cycle that logic can use."""
        return 1000 / min(self.clock, self.family.fastest) - self.family.delays.register
