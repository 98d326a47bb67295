"""Area from Yosys and, where nextpnr routes the family, the clock rate."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..ir.errors import TepalError
from ..sim import tools
from ..sim.benches.host import Progress, quiet
from ..targets import DEFAULT, FAMILIES, family_named
from ..targets.family import Family
from ..targets.flows import Cells, Router, Script
from .routing import Board, place_and_route, too_large


def _sizes(family: Family) -> list[str]:
    return [name.removeprefix(f"{family.name}-") for name in family.parts]


ROUTED_PARTS = [size for family in FAMILIES.values() if family.router for size in _sizes(family)]
SPEEDS = sorted({speed for family in FAMILIES.values() if family.router for speed in family.router.speeds})


@dataclass(frozen=True)
class Target:
    """How to synthesise. All but `device` and `flatten` apply to a family that nextpnr routes.

    A design must fit a part that is named. With none, it is placed on the largest.
    """

    device: str | None = None  # by default, the design's
    part: str | None = None
    speed: int | None = None  # by default, the slowest
    route: bool = True
    flatten: bool = True  # if not, each distinct unit is mapped once: much quicker, and a little larger
    package: str | None = None  # as nextpnr names it
    pins: str | PathLike[str] | None = None  # a file that gives each port its pin
    bitstream: str | PathLike[str] | None = None  # where to write one

    def __post_init__(self) -> None:
        family = None if self.device is None else family_named(self.device)
        parts, speeds = (
            (_sizes(family), family.router.speeds) if family and family.router else (ROUTED_PARTS, SPEEDS)
        )
        if self.speed is not None and not speeds:
            raise TepalError(f"{self.device} has only one speed grade; name none")
        for name, value, choices in (("part", self.part, parts), ("speed", self.speed, speeds)):
            if value is not None and value not in choices:
                raise TepalError(f"expected a {name} among {', '.join(map(str, choices))}, got {value!r}")
        if self.package is not None and not re.fullmatch(r"\w+", self.package):
            raise TepalError(f"expected a package such as sg48 or CABGA381, got {self.package!r}")
        if self.bitstream and not self.pins:
            raise TepalError("a bitstream needs --pins: a file that gives each port its pin on your board")
        if self.pins and family and not family.router:
            raise TepalError(f"no open tool places and routes {self.device}; use `build --emit fusesoc`")
        if self.pins and not (self.part and self.route):
            raise TepalError("pins are for place and route on one chip; name its --part, without --no-route")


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
    verilog: str,
    top: str,
    target: Target | None = None,
    *,
    clock: float | None = None,
    progress: Progress = quiet,
) -> Synthesis:
    """Synthesise any Verilog whose clock is the port `clk`, aiming at `clock` MHz or the family's default.

    It is also placed and routed, if the target asks for that and the family's nextpnr is installed.
    """
    asked = target or Target()
    family = family_named(asked.device or DEFAULT.name)
    router, target, clock = family.router, _completed(asked, family), clock or family.clock
    if not re.fullmatch(r"[\w$]+", top):
        raise TepalError(f"expected a plain Verilog name for the top module, got {top!r}")
    board = Board.of(router, target.pins, target.bitstream) if router and target.pins else None
    with tools.scratch() as name:
        folder = Path(name)
        progress("synthesising", 0, 0)
        netlist = _netlist(verilog, top, family.script, folder, target.flatten)
        result = _counted(netlist["modules"][top]["cells"].values(), family.script, target)
        if router is None:
            return result
        nextpnrs = tools.copies(router.programs) if target.route else []
        if asked.part or nextpnrs:
            _check_fit(result, family, router)
        if not nextpnrs:
            return result
        progress("placing and routing", 0, 0)
        command = [nextpnrs[0], *router.options.format(**asdict(target)).split()]
        routed = place_and_route(command, router, netlist, top, folder, _chip(target), clock, board)
        if result.dsp and (routed.fmax_mhz or 0) > router.dsp_mhz:
            routed = replace(routed, fmax_mhz=router.dsp_mhz, critical_path=())
        result = replace(result, lut=routed.lut, fmax_mhz=routed.fmax_mhz, critical_path=routed.critical_path)
        _check_fit(result, family, router)
        if board:
            board.pack(routed, clock, folder)
        return result


def _completed(asked: Target, family: Family) -> Target:
    """With the family's defaults."""
    if not (router := family.router):
        return replace(asked, device=family.name)
    part = replace(asked, device=family.name).part or _sizes(family)[-1]
    speed, package = asked.speed or next(iter(router.speeds), None), asked.package or router.packages[part]
    return replace(asked, device=family.name, part=part, speed=speed, package=package)


def _counted(cells: Cells, script: Script, target: Target) -> Synthesis:
    counts = Counter(cell["type"] for cell in cells if cell["type"] != "$scopeinfo")
    lut, ff, dsp, bram = (
        sum(counts[kind] * share for kind, share in resource.items())
        for resource in (script.lut, script.ff, script.dsp, script.bram)
    )
    lut += script.further_luts(cells) if script.further_luts else 0
    return Synthesis(target, lut, ff, dsp, bram, dict(sorted(counts.items())))


def _chip(target: Target) -> str:
    return f"{target.device}-{target.part}"


def _check_fit(design: Synthesis, family: Family, router: Router) -> None:
    """nextpnr alone would not do: it gives a part all of the die that it shares with a larger one."""
    chip = family.parts[_chip(design.target)]
    needs = {name.upper(): (getattr(design, name), limit) for name, limit in asdict(chip).items()}
    for cell, luts in router.lut_rams.items():
        needs["LUT RAM"] = design.cells.get(cell, 0), chip.lut // luts
    if short := [f"{used} {name} of {limit}" for name, (used, limit) in needs.items() if used > limit]:
        raise too_large(_chip(design.target), short)


def _netlist(verilog: str, top: str, script: Script, folder: Path, flatten: bool) -> dict[str, Any]:
    # The script's last step is left out: it renames every net, slowly, after some distant cell.
    steps = f"read_verilog -sv design.v; {script.command} {script.flags[flatten]} -top {top} -run :check; "
    steps += "setattr -mod -unset keep_hierarchy; flatten; "
    steps += "hierarchy -purge_lib; blackbox =A:whitebox; write_json netlist.json"
    (folder / "design.v").write_text(verilog)
    tools.run([tools.yosys(), "-q", "-p", steps], folder)
    return json.loads((folder / "netlist.json").read_text())
