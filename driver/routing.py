"""Placing and routing a netlist on an ECP5, with nextpnr."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from ..ir.errors import TepalError
from ..sim import tools

# Placement is random, and its result varies by about a tenth. A miss within that is placed again.
_SEEDS, _NEAR_MISS = 3, 0.9


@dataclass(frozen=True)
class Routed:
    lut: int
    fmax_mhz: float | None  # None if no path runs from one register to another
    critical_path: tuple[str, ...]


def too_large(part: str, needs: Sequence[str]) -> TepalError:
    advice = "choose a larger --part, a smaller factor or smaller arrays"
    return TepalError(f"the design does not fit an ECP5-{part}: it needs {', '.join(needs)}; {advice}")


def place_and_route(
    nextpnr: str, netlist: dict[str, Any], top: str, folder: Path, *, part: str, speed: int, clock: float
) -> Routed:
    """The best placement of Yosys's `netlist`, whose ports this changes."""
    _register_ports(netlist["modules"][top])
    (folder / "wrapped.json").write_text(json.dumps(netlist))
    command = [nextpnr, f"--{part}", "--speed", str(speed), "--package", "CABGA381"]
    command += ["--json", "wrapped.json", "--freq", str(clock), "--timing-allow-fail"]
    tries: list[Routed] = []
    for seed in range(1, _SEEDS + 1):
        tries.append(_route([*command, "--seed", str(seed)], part, folder))
        if not clock * _NEAR_MISS < (tries[-1].fmax_mhz or 0) < clock:
            break
    return max(tries, key=lambda each: each.fmax_mhz or 0)


def _register_ports(module: dict[str, Any]) -> None:
    """Leave the netlist two pins: the clock, and the input of a shift register that feeds the other inputs.

    Each output ends in a register, so that paths to the ports are timed. No LUT is added.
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
    for number, (source, sink) in enumerate([*pairwise(chain), *ends]):
        module["cells"][f"$wrapper${number}"] = {
            "type": "TRELLIS_FF",
            "parameters": {"CEMUX": "1 ", "CLKMUX": "CLK", "GSR": "DISABLED", "LSRMUX": "LSR"},
            "port_directions": {"CLK": "input", "DI": "input", "Q": "output"},
            "connections": {"CLK": clock["bits"], "DI": [source], "Q": [sink]},
        }
    module["ports"] = {"clk": clock, "wrapper$in": {"direction": "input", "bits": chain[:1]}}


def _route(command: Sequence[str], part: str, folder: Path) -> Routed:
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
    report = json.loads((folder / "report.json").read_text())
    paths = [path["path"] for path in report["critical_paths"] if path["from"] == path["to"]]
    nets = [step["net"] for path in paths for step in path if "net" in step]
    return Routed(
        lut=report["utilization"]["TRELLIS_COMB"]["used"],
        fmax_mhz=min((round(rate["achieved"], 2) for rate in report["fmax"].values()), default=None),
        critical_path=tuple(net for net in nets if not net.startswith("$")),
    )
