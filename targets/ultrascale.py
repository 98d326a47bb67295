"""Xilinx UltraScale+, speed grade 1. No open tool routes it: its delays, and any clock rate, are estimates.

The cells' delays are those in published Vivado timing reports: 0.1 ns from a flip-flop, up to 0.2
through a LUT, 0.4 into a carry chain and out, 0.05 for each 8 bits of it, and 1.95 through a DSP block. A
block RAM is allowed 1.2. Each route adds about 0.35 ns, and one to or from a block 0.7.
"""

from dataclasses import replace

from .family import Area, Delays, Family, LogicKind, RamCell
from .flows import Project
from .xilinx import XILINX

ULTRASCALE = Family(
    name="ultrascale",
    clock=250,
    fastest=550,
    delays=Delays(
        register=0.25,
        gate=0.17,
        mask=0.25,
        select=0.42,
        select_more=0.1,  # a LUT holds a multiplexer of four inputs
        fanout=0.004,
        carry=0.75,
        carry_bit=0.0065,
        comparison=0.15,
        dsp=2.6,
        registered_dsp=1.85,
        dsp_pair=3.5,
        bank_input=2.0,
        bank_output=1.9,
        far_bank_output=0.8,
        unit_input=1.2,
        far_unit_input=2.0,
        register_input=0.42,
    ),
    lut_inputs=6,
    rams=replace(
        XILINX.rams,
        cells=(
            *(RamCell(32 << n, (16 >> n,), 16, shared=1, luts=8, scaling=16) for n in range(4)),
            *(RamCell(32 << n, (8 >> n,), 16, shared=1, reading=1, luts=8, scaling=16) for n in range(4)),
            *(RamCell(32 << n, (4 >> n,), 16, shared=1, reading=3, luts=8, scaling=16) for n in range(2)),
            *(RamCell(32 << n, (14 >> n,), 16, writing=1, reading=1, luts=8, scaling=16) for n in range(2)),
            *(cell for cell in XILINX.rams.cells if cell.blocks),
        ),
    ),
    dsp=(27, 18),
    least_product=9,
    prices={**XILINX.prices, LogicKind.PRODUCT: (0.0, 0.0)},
    parts={
        "xcau10p": Area(44_000, 88_000, 400, 200),
        "xczu3eg": Area(70_560, 141_120, 360, 432),
        "xck26": Area(117_120, 234_240, 1_248, 288),
        "xcau25p": Area(141_000, 282_000, 1_200, 600),
        "xcku5p": Area(216_960, 433_920, 1_824, 960),
        "xczu7ev": Area(230_400, 460_800, 1_728, 624),
        "xczu9eg": Area(274_080, 548_160, 2_520, 1_824),
        "xcvu9p": Area(1_182_240, 2_364_480, 6_840, 4_320),
        "xcu280": Area(1_303_680, 2_607_360, 9_024, 4_032),
    },
    script=replace(
        XILINX.script,
        command="synth_xilinx -family xcup -noiopad -noclkbuf",
        lut={
            **XILINX.script.lut,
            **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW", "RAM256X1D", "RAM512X1S"), 8),
        },
        dsp={"DSP48E2": 1},
        bram={"RAMB18E2": 1, "RAMB36E2": 2},
    ),
    project=Project("vivado", "xdc", {"pnr": "none", "part": "xczu7ev-ffvc1156-1-e"}),
)
