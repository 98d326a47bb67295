"""Placing and routing a netlist with nextpnr, and making a bitstream of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from ..ir.errors import TepalError
from ..ir.text import read_text
from ..sim import tools
from ..sim.files import replacing, spare
from ..targets.flows import Router

# Placement is random, and its result varies by about a tenth. A miss within that is placed again.
_SEEDS, _NEAR_MISS = 3, 0.9


@dataclass(frozen=True)
class Routed:
    lut: int
    fmax_mhz: float | None  # None if no path runs from one register to another
    critical_path: tuple[str, ...]
    layout: str  # the file that a packer reads, if there is a board


@dataclass(frozen=True)
class Board:
    """The pins that a design's ports have, and where its bitstream goes, if one is wanted."""

    pins: str  # the text of their file
    bitstream: Path | None
    packer: str | None

    @staticmethod
    def of(router: Router, pins: str | PathLike[str], bitstream: str | PathLike[str] | None) -> Board:
        """Whatever is missing is found before the long steps."""
        _, text = read_text(Path(pins))
        tools.best(router.programs)
        if not bitstream:
            return Board(text, None, None)
        spare(Path(bitstream), [Path(pins)])
        packer = tools.require(*router.packers, advice="install it, or tepal's `synth` extra")
        return Board(text, Path(bitstream), packer)

    def pack(self, routed: Routed, clock: float, folder: Path) -> None:
        if not (self.bitstream and self.packer):
            return
        if (reached := routed.fmax_mhz or clock) < clock:
            raise TepalError(
                f"no bitstream was written: the design reaches {reached:.1f} MHz, not {clock:g}; "
                "give it a slower clock or a smaller factor"
            )
        tools.run([self.packer, routed.layout, "bitstream"], folder)
        with replacing(self.bitstream) as scratch:
            scratch.write_bytes((folder / "bitstream").read_bytes())


def too_large(part: str, needs: Sequence[str]) -> TepalError:
    advice = "choose a larger --part, a smaller factor or smaller arrays"
    return TepalError(f"the design does not fit the {part}: it needs {', '.join(needs)}; {advice}")


def place_and_route(
    nextpnr: Sequence[str],
    router: Router,
    netlist: dict[str, Any],
    top: str,
    folder: Path,
    part: str,
    clock: float,
    board: Board | None = None,
) -> Routed:
    """The best placement of Yosys's `netlist`. With no `board` to give them pins, this changes its ports."""
    added = 0 if board else _register_ports(netlist["modules"][top], router)
    (folder / "wrapped.json").write_text(json.dumps(netlist))
    command = [*nextpnr, "--json", "wrapped.json", "--freq", str(clock), "--timing-allow-fail"]
    if board:
        (folder / f"pins.{router.pins}").write_text(board.pins)
        command += [f"--{router.pins}", f"pins.{router.pins}"]
    tries: list[Routed] = []
    for seed in range(1, _SEEDS + 1):
        layout = f"layout{seed}"
        options = ["--seed", str(seed), *[f"--{router.layout}", layout] * bool(board)]
        report = _route([*command, *options], part, folder)
        lut = report["utilization"][router.lut]["used"] - added * router.flip_flop_luts
        tries.append(Routed(lut, *_timing(report), layout))
        if not clock * _NEAR_MISS < (tries[-1].fmax_mhz or 0) < clock:
            break
    return max(tries, key=lambda each: each.fmax_mhz or 0)


def _register_ports(module: dict[str, Any], router: Router) -> int:
    """Leave the netlist two pins: the clock, and the input of a shift register that feeds the other inputs.

    Each output ends in a register, so that paths to the ports are timed. Gives the number of registers.
    """
    ports = module["ports"]
    if "clk" not in ports:
        raise TepalError("place and route needs a clock port named clk")
    clock = ports.pop("clk")
    used = (bit for net in module["netnames"].values() for bit in net["bits"] if isinstance(bit, int))
    fresh = count(max(used) + 1)

    def bits(direction: str) -> Iterator[int | str]:
        return (bit for port in ports.values() if port["direction"] == direction for bit in port["bits"])

    chain = [next(fresh), *bits("input")]
    ends = [(bit, next(fresh)) for bit in dict.fromkeys(bits("output")) if isinstance(bit, int)]
    cell, clock_pin, input_pin, output_pin = router.flip_flop
    for number, (source, sink) in enumerate([*pairwise(chain), *ends]):
        module["cells"][f"$wrapper${number}"] = {
            "type": cell,
            "parameters": dict(router.flip_flop_parameters),
            "port_directions": {clock_pin: "input", input_pin: "input", output_pin: "output"},
            "connections": {clock_pin: clock["bits"], input_pin: [source], output_pin: [sink]},
        }
    module["ports"] = {"clk": clock, "wrapper$in": {"direction": "input", "bits": chain[:1]}}
    return len(chain) - 1 + len(ends)


def _route(command: Sequence[str], part: str, folder: Path) -> dict[str, Any]:
    overfull: list[str] = []

    def follow(line: str) -> None:
        if (use := re.search(r"(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", line)) and int(use[2]) > int(use[3]):
            overfull.append(f"{use[2]} {use[1]} of {use[3]}")

    try:
        tools.run([*command, "--report", "report.json"], folder, on_line=follow)
    except TepalError as error:
        if overfull:
            raise too_large(part, overfull) from error
        raise
    return json.loads((folder / "report.json").read_text())


def _timing(report: dict[str, Any]) -> tuple[float | None, tuple[str, ...]]:
    """The clock rate, and the named nets of the critical path."""
    paths = [path["path"] for path in report["critical_paths"] if path["from"] == path["to"]]
    nets = [step["net"] for path in paths for step in path if "net" in step]
    fmax_mhz = min((round(rate["achieved"], 2) for rate in report["fmax"].values()), default=None)
    return fmax_mhz, tuple(net for net in nets if not net.startswith("$"))
