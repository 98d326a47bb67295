"""Xilinx 7-series. No open tool routes it, so its delays, and any clock rate, are estimates.

They are the cell delays of Yosys's library and of its `sta` (0.3 ns from a flip-flop, up to 0.65 through a
LUT, 2.45 from a block RAM, 2.8 through a DSP block; 3.0 for a 64-bit sum, 5.4 for a 32-bit product and 1.6
for a shift), with about 0.5 ns for each route and 1 ns for one to or from a block.
"""

from .family import Area, Delays, Family, LogicKind, Ports, RamCell, Rams
from .flows import Project, Script

_WIDTHS = (1, 2, 4, 9, 18)

XILINX = Family(
    name="xilinx",
    clock=100,
    fastest=250,
    delays=Delays(
        register=0.7,
        gate=0.35,
        mask=0.5,
        select=0.85,
        select_more=0.45,
        fanout=0.008,
        carry=1.6,
        carry_bit=0.03,
        comparison=0.3,
        dsp=4.8,
        registered_dsp=3.2,
        dsp_pair=7.4,
        bank_input=4.5,
        bank_output=4.0,
        far_bank_output=1.5,
        unit_input=2.6,
        far_unit_input=4.5,
        register_input=0.8,
    ),
    lut_inputs=6,
    rams=Rams(
        ports=Ports(total=2, reads=2, writes=2),
        cells=(
            *(RamCell(32 << n, (8 >> n,), 8, shared=1, luts=4, scaling=8) for n in range(4)),
            *(RamCell(32 << n, (4 >> n,), 8, shared=1, reading=1, luts=4, scaling=8) for n in range(3)),
            *(RamCell(32 << n, (2 >> n,), 7, shared=1, reading=3, luts=4, scaling=7) for n in range(2)),
            *(RamCell(32 << n, (6 >> n,), 8, writing=1, reading=1, luts=4, scaling=7) for n in range(2)),
            RamCell(1 << 14, _WIDTHS, 129, shared=2, blocks=1),
            RamCell(1 << 15, (*_WIDTHS, 36), 257, shared=2, blocks=2),
            RamCell(1 << 14, (*_WIDTHS, 36), 129, writing=1, reading=1, blocks=1),
            RamCell(1 << 15, (*_WIDTHS, 36, 72), 257, writing=1, reading=1, blocks=2),
        ),
        rom_cost=1 / 64,
        block=1 << 10,
        deepest=1 << 14,
    ),
    dsp=(25, 18),
    least_product=9,
    prices={
        LogicKind.ADDER: (1.17, 0.0),
        LogicKind.INCREMENT: (0.47, 0.0),
        LogicKind.COMPARISON: (1.07, 0.0),
        LogicKind.EQUALITY: (0.36, 0.0),
        LogicKind.GATE: (0.63, 0.0),
        LogicKind.SELECT: (0.4, 0.0),
        LogicKind.MASK: (0.33, 0.0),
        LogicKind.SHIFTER: (0.53, 0.0),
        LogicKind.TABLE: (0.3, 0.0),
        LogicKind.SHARING: (0.61, 0.0),
        LogicKind.BANK_SELECT: (0.4, 0.0),
        LogicKind.REGISTER: (0.0, 0.83),
        LogicKind.DELAY: (0.0, 0.0),
        LogicKind.DELAY_LINE: (0.49, 0.0),
        LogicKind.PRODUCT: (-0.16, -0.57),
        LogicKind.CONTROL: (6.65, 4.26),
    },
    parts={
        "xc7a15t": Area(10_400, 20_800, 45, 50),
        "xc7z010": Area(17_600, 35_200, 80, 120),
        "xc7a35t": Area(20_800, 41_600, 90, 100),
        "xc7a50t": Area(32_600, 65_200, 120, 150),
        "xc7z020": Area(53_200, 106_400, 220, 280),
        "xc7a100t": Area(63_400, 126_800, 240, 270),
        "xc7a200t": Area(134_600, 269_200, 740, 730),
        "xc7k325t": Area(203_800, 407_600, 840, 890),
    },
    script=Script(
        command="synth_xilinx -family xc7 -noiopad -noclkbuf",
        flags=("", "-flatten"),
        lut={f"LUT{inputs}": 1 for inputs in range(1, 7)}
        | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1}
        | {"RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1S": 2}
        | {"RAM32M": 4, "RAM64M": 4, "RAM128X1D": 4, "RAM256X1S": 4},
        ff={"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1},
        dsp={"DSP48E1": 1},
        bram={"RAMB18E1": 1, "RAMB36E1": 2},
    ),
    project=Project("vivado", "xdc", {"pnr": "none", "part": "xc7a200tsbg484-1"}),
)
