"""Placing and routing a netlist with nextpnr."""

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
from ..targets.family import Router

# Placement is random, and its result varies by about a tenth. A miss within that is placed again.
_SEEDS, _NEAR_MISS = 3, 0.9


@dataclass(frozen=True)
class Routed:
    lut: int
    fmax_mhz: float | None  # None if no path runs from one register to another
    critical_path: tuple[str, ...]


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
) -> Routed:
    """The best placement of Yosys's `netlist`, whose ports this changes."""
    _register_ports(netlist["modules"][top], router)
    (folder / "wrapped.json").write_text(json.dumps(netlist))
    command = [*nextpnr, "--json", "wrapped.json", "--freq", str(clock), "--timing-allow-fail"]
    tries: list[Routed] = []
    for seed in range(1, _SEEDS + 1):
        tries.append(_route([*command, "--seed", str(seed)], router, part, folder))
        if not clock * _NEAR_MISS < (tries[-1].fmax_mhz or 0) < clock:
            break
    return max(tries, key=lambda each: each.fmax_mhz or 0)


def _register_ports(module: dict[str, Any], router: Router) -> None:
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
    cell, clock_pin, input_pin, output_pin = router.flip_flop
    for number, (source, sink) in enumerate([*pairwise(chain), *ends]):
        module["cells"][f"$wrapper${number}"] = {
            "type": cell,
            "parameters": dict(router.flip_flop_parameters),
            "port_directions": {clock_pin: "input", input_pin: "input", output_pin: "output"},
            "connections": {clock_pin: clock["bits"], input_pin: [source], output_pin: [sink]},
        }
    module["ports"] = {"clk": clock, "wrapper$in": {"direction": "input", "bits": chain[:1]}}


def _route(command: Sequence[str], router: Router, part: str, folder: Path) -> Routed:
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
        lut=report["utilization"][router.lut]["used"],
        fmax_mhz=min((round(rate["achieved"], 2) for rate in report["fmax"].values()), default=None),
        critical_path=tuple(net for net in nets if not net.startswith("$")),
    )
