"""What each FPGA family has to build with, and what a piece of logic costs in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .logic import Piece
from .memories import Cell

# LUTs and flip-flops on an ECP5, then on a Xilinx 7-series. `benchmarks/estimates.py --fit` prints this.
_PRICES = {
    Piece.ADDER: (1.21, 0.0, 1.17, 0.0),
    Piece.INCREMENT: (1.31, 0.0, 0.47, 0.0),
    Piece.COMPARISON: (1.24, 0.0, 1.07, 0.0),
    Piece.EQUALITY: (0.67, 0.0, 0.36, 0.0),
    Piece.GATE: (0.54, 0.0, 0.63, 0.0),
    Piece.SELECT: (0.97, 0.0, 0.4, 0.0),
    Piece.MASK: (0.18, 0.0, 0.33, 0.0),
    Piece.SHIFTER: (0.5, 0.0, 0.53, 0.0),
    Piece.TABLE: (0.9, 0.0, 0.3, 0.0),
    Piece.SHARING: (0.59, 0.0, 0.61, 0.0),
    Piece.BANK_SELECT: (1.23, 0.0, 0.4, 0.0),
    Piece.REGISTER: (0.0, 0.83, 0.0, 0.83),
    Piece.DELAY: (0.0, 1.11, 0.0, 0.0),
    Piece.DELAY_LINE: (0.0, 0.0, 0.49, 0.0),
    Piece.PRODUCT: (0.0, 0.0, -0.16, -0.57),
    Piece.CONTROL: (6.19, 3.53, 6.65, 4.26),
}


@dataclass(frozen=True)
class Family:
    lut: Mapping[Piece, float]
    ff: Mapping[Piece, float]
    memories: tuple[Cell, ...]
    rom_cost: float  # of a bit of a table in logic, beside the cells' costs
    dsp: tuple[int, int]  # the widths of a block's operands
    least_product: int  # a narrower one is made of logic


def _column(at: int) -> dict[Piece, float]:
    return {piece: prices[at] for piece, prices in _PRICES.items()}


_NARROW = (1, 2, 4, 9, 18)
ECP5_RAM_LUTS = 6  # of a 16 x 4 LUT RAM: four hold the words, and two are its write port

FAMILIES = {
    "ecp5": Family(
        _column(0),
        _column(1),
        (
            Cell(16, (4,), 4, writing=1, reading=1, luts=ECP5_RAM_LUTS),
            Cell(1 << 14, _NARROW, 128, shared=2, blocks=1),
            Cell(1 << 14, (*_NARROW, 36), 128, writing=1, reading=1, blocks=1),
        ),
        rom_cost=1 / 16,
        dsp=(18, 18),
        least_product=2,
    ),
    "xilinx": Family(
        _column(2),
        _column(3),
        (
            *(Cell(32 << n, (8 >> n,), 8, shared=1, luts=4, scaling=8) for n in range(4)),
            *(Cell(32 << n, (4 >> n,), 8, shared=1, reading=1, luts=4, scaling=8) for n in range(3)),
            *(Cell(32 << n, (2 >> n,), 7, shared=1, reading=3, luts=4, scaling=7) for n in range(2)),
            *(Cell(32 << n, (6 >> n,), 8, writing=1, reading=1, luts=4, scaling=7) for n in range(2)),
            Cell(1 << 14, _NARROW, 129, shared=2, blocks=1),
            Cell(1 << 15, (*_NARROW, 36), 257, shared=2, blocks=2),
            Cell(1 << 14, (*_NARROW, 36), 129, writing=1, reading=1, blocks=1),
            Cell(1 << 15, (*_NARROW, 36, 72), 257, writing=1, reading=1, blocks=2),
        ),
        rom_cost=1 / 64,
        dsp=(25, 18),
        least_product=9,
    ),
}
