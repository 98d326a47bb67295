"""The cells that a bank becomes. The choice follows the costs of Yosys's `memory_libmap`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from operator import and_, or_

from ...targets.family import LogicKind, RamCell, Rams
from ..storage import RamKind, RamShape
from .logic import Tally

_MUX_COST, _PORT_COST = 0.5, 2  # of a multiplexer's bit, and of a read port that is not also a write port


@dataclass(frozen=True)
class Mapped:
    cost: float
    blocks: int
    luts: int
    logic: Tally


def mapped(ram: RamShape, rams: Rams) -> Iterator[Mapped]:
    """Each of the memories that `ram` is made of."""
    depths, reads = rams.pieces(max(ram.depth, 2)), len(ram.reading)
    for start, depth in zip(accumulate(depths, initial=0), depths, strict=False):
        words = [*ram.contents[start : start + depth], *[0] * (len(ram.contents) < start + depth)]
        width = ram.width if ram.writing else (reduce(or_, words) ^ reduce(and_, words)).bit_count()
        if reads and width:
            options = [option for cell in rams.cells for option in _options(ram, depth, width, cell)]
            if ram.kind is None or not options:
                options.insert(0, _in_logic(ram, depth, width, rams.rom_cost))
            yield min(options, key=lambda option: option.cost)
    late = (rams.read_latency(ram.depth) - 1) * len(depths)
    joining = {LogicKind.REGISTER: late, LogicKind.BANK_SELECT: len(depths) - 1}
    yield Mapped(0, 0, 0, Counter({kind: count * reads * ram.width for kind, count in joining.items()}))


def write_ports(kind: RamKind, rams: Rams) -> int:
    """The most that a RAM of this kind can have."""
    return max((cell.shared + cell.writing for cell in rams.cells if _kind_of(cell) is kind), default=0)


def _kind_of(cell: RamCell) -> RamKind:
    return RamKind.BLOCK if cell.blocks else RamKind.LUT


def _in_logic(ram: RamShape, depth: int, width: int, rom_cost: float) -> Mapped:
    bits, reads = depth * width, len(ram.reading)
    if not ram.writing:
        table = {LogicKind.TABLE: reads * width * -(-depth // 16), LogicKind.REGISTER: reads * width}
        return Mapped(bits * rom_cost, 0, 0, Counter(table))
    registers = {
        LogicKind.REGISTER: bits + reads * width,
        LogicKind.BANK_SELECT: reads * (bits - width) + (len(ram.writing) - 1) * bits,
    }
    return Mapped(bits, 0, 0, Counter(registers))


def _options(ram: RamShape, depth: int, width: int, cell: RamCell) -> Iterator[Mapped]:
    """The cell in each of its widths; copies of it give more read ports."""
    if ram.kind not in (None, _kind_of(cell)):
        return
    reads, writes = len(ram.reading), len(ram.writing)
    apart = len({*ram.reading} - {*ram.writing}) if cell.shared else reads
    free = cell.reading + max(cell.shared - writes, 0)
    if writes > cell.shared + cell.writing or (apart and not free) or not (writes or cell.blocks):
        return
    copies = -(-apart // free) if apart else 1
    for halvings, unit in enumerate(cell.widths):
        rows = -(-depth // (cell.depth >> halvings))
        byte = 1 if not writes else min(cell.byte, unit) if cell.blocks else unit
        count = -(-rows * -(-width // byte) * byte // unit) * copies
        choices = (rows - 1) * width * reads
        cost = (cell.cost - cell.scaling) * count + cell.scaling * rows * width / unit * copies
        cost += _MUX_COST * (choices + rows * writes * (rows > 1)) + _PORT_COST * apart
        logic = {LogicKind.BANK_SELECT: choices, LogicKind.REGISTER: 0 if cell.blocks else reads * width}
        yield Mapped(cost, count * cell.blocks, count * cell.luts, Counter(logic))
