"""Area from Yosys and, on an ECP5, the clock rate from nextpnr."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ..backend.estimate.families import ECP5_RAM_LUTS
from ..ir.errors import TepalError
from ..sim import tools
from ..sim.benches.host import Progress, quiet
from .chips import PARTS
from .routing import place_and_route, too_large

ECP5_PARTS = tuple(name.removeprefix("ecp5-") for name in PARTS if name.startswith("ecp5-"))
ECP5_SPEEDS = (6, 7, 8)
_TILE = 8  # the LUTs of an ECP5's logic tile, which holds at most one LUT RAM


@dataclass(frozen=True)
class Family:
    """Yosys's command for a family, and how much of each resource its cells take."""

    command: str
    flags: tuple[str, str]  # to keep the hierarchy, and to flatten it
    lut: Mapping[str, int]
    ff: Mapping[str, int]
    dsp: Mapping[str, int]
    bram: Mapping[str, int]  # in blocks of 18 Kb


FAMILIES = {
    "ecp5": Family(
        "synth_ecp5",
        ("-noflatten", ""),
        lut={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": ECP5_RAM_LUTS},
        ff={"TRELLIS_FF": 1},
        dsp={"MULT18X18D": 1},
        bram={"DP16KD": 1, "PDPW16KD": 1},
    ),
    "xilinx": Family(
        "synth_xilinx -family xc7 -noiopad -noclkbuf",
        ("", "-flatten"),
        lut={f"LUT{inputs}": 1 for inputs in range(1, 7)}
        | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1}
        | {"RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1S": 2}
        | {"RAM32M": 4, "RAM64M": 4, "RAM128X1D": 4, "RAM256X1S": 4},
        ff={"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1},
        dsp={"DSP48E1": 1},
        bram={"RAMB18E1": 1, "RAMB36E1": 2},
    ),
}


@dataclass(frozen=True)
class Target:
    """What to synthesise for. The part, the speed grade and place and route apply to the ECP5 only.

    A design must fit a part that is named. With none, it is placed on the largest.
    """

    device: str = "ecp5"
    part: str | None = None
    speed: int = 6
    route: bool = True
    flatten: bool = True  # if not, each distinct unit is mapped once: much quicker, and a little larger

    def __post_init__(self) -> None:
        for name, choices in (("device", FAMILIES), ("part", ECP5_PARTS), ("speed", ECP5_SPEEDS)):
            if (value := getattr(self, name)) not in choices and (name, value) != ("part", None):
                raise TepalError(f"expected a {name} among {', '.join(map(str, choices))}, got {value!r}")


@dataclass(frozen=True)
class Synthesis:
    """What a design takes. `cells` are Yosys's; after place and route, `lut` is nextpnr's count."""

    target: Target
    lut: int
    ff: int
    dsp: int
    bram: int
    cells: Mapping[str, int]
    fmax_mhz: float | None = None
    critical_path: tuple[str, ...] = ()  # its named nets, from start to end

    @property
    def critical_line(self) -> int | None:
        """The source line in the name of the last net on the critical path that has one."""
        lines = re.findall(r"_l(\d+)_", " ".join(self.critical_path))
        return int(lines[-1]) if lines else None


def synthesise(
    verilog: str, top: str, target: Target | None = None, *, clock: float = 100, progress: Progress = quiet
) -> Synthesis:
    """Synthesise any Verilog whose clock is the port `clk`, aiming at `clock` MHz.

    An ECP5 design is also placed and routed, if the target asks for that and nextpnr is installed.
    """
    target = target or Target()
    family, part = FAMILIES[target.device], target.part or ECP5_PARTS[-1]
    if not re.fullmatch(r"[\w$]+", top):
        raise TepalError(f"expected a plain Verilog name for the top module, got {top!r}")
    with tools.scratch() as name:
        folder = Path(name)
        progress("synthesising", 0, 0)
        netlist = _netlist(verilog, top, family, folder, target.flatten)
        cells = Counter(cell["type"] for cell in netlist["modules"][top]["cells"].values())
        del cells["$scopeinfo"]
        lut, ff, dsp, bram = (
            sum(cells[kind] * share for kind, share in resource.items())
            for resource in (family.lut, family.ff, family.dsp, family.bram)
        )
        result = Synthesis(replace(target, part=part), lut, ff, dsp, bram, dict(sorted(cells.items())))
        if target.device != "ecp5":
            return result
        nextpnrs = tools.copies(tools.NEXTPNR) if target.route else []
        if target.part or nextpnrs:
            _check_fit(result, part)
        if not nextpnrs:
            return result
        progress("placing and routing", 0, 0)
        routed = place_and_route(
            nextpnrs[0], netlist, top, folder, part=part, speed=target.speed, clock=clock
        )
        result = replace(result, lut=routed.lut, fmax_mhz=routed.fmax_mhz, critical_path=routed.critical_path)
        _check_fit(result, part)
        return result


def _check_fit(design: Synthesis, part: str) -> None:
    """nextpnr alone would not do: it gives the 12k all of the 25k, whose die it is."""
    chip = PARTS[f"ecp5-{part}"]
    needs = {name.upper(): (getattr(design, name), limit) for name, limit in asdict(chip).items()}
    needs["LUT RAM"] = design.cells.get("TRELLIS_DPR16X4", 0), chip.lut // _TILE
    if short := [f"{used} {name} of {limit}" for name, (used, limit) in needs.items() if used > limit]:
        raise too_large(part, short)


def _netlist(verilog: str, top: str, family: Family, folder: Path, flatten: bool) -> dict[str, Any]:
    # The script's last step is left out: it renames every net, slowly, after some distant cell.
    script = f"read_verilog -sv design.v; {family.command} {family.flags[flatten]} -top {top} -run :check; "
    script += (
        f"{'' if flatten else 'flatten; '}hierarchy -purge_lib; blackbox =A:whitebox; write_json netlist.json"
    )
    (folder / "design.v").write_text(verilog)
    tools.run([tools.yosys(), "-q", "-p", script], folder)
    return json.loads((folder / "netlist.json").read_text())
