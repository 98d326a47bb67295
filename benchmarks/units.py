"""Prints the table of docs/arithmetic.md: each float unit's latency, area, clock rate and largest error.

The error is that of the unit's Verilog. The exit status is 1 if any is more than the unit promises.
"""

from __future__ import annotations

from fnmatch import fnmatch

import click
from tables import show_row, show_table
from unit_bench import COMMANDS, simulate
from unit_trials import Trial, trials

from tepal.backend.rtl import unit_verilog
from tepal.driver.synthesis import Target, synthesise
from tepal.hardware.graph import Graph, Unit
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.targets import ECP5, XILINX
from tepal.targets.family import Fabric

ROUTED = ("add_f32", "mul_f32", "div_f32", "sqrt_f32", "exp_f32")
HEADINGS = ("Unit", "Cycles", "LUT4", "FF", "DSP", "MHz", "LUT6", "DSP48", "Operands", "Largest error")


def area(trial: Trial, unit: Unit, clock: float, route: bool) -> list[object]:
    verilog = unit_verilog(unit, Fabric(ECP5, clock))
    ecp5 = synthesise(verilog, unit.name, Target(route=route), clock=clock)
    if trial.follows_family:
        verilog = unit_verilog(trial.make(*Graph.on(XILINX).shapes), Fabric(XILINX, clock))
    xilinx = synthesise(verilog, unit.name, Target("xilinx"))
    return [
        ecp5.lut,
        ecp5.ff,
        ecp5.dsp,
        f"{ecp5.fmax_mhz:.0f}" if ecp5.fmax_mhz else "",
        xilinx.lut,
        xilinx.dsp,
    ]


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--count", default=1_000_000, show_default=True, help="Random operands for each unit.")
@click.option("--clock", default=100.0, show_default=True, help="The target, in MHz.")
@click.option("--simulator", type=click.Choice([*COMMANDS]), default="verilator", show_default=True)
@click.option("--route", multiple=True, default=ROUTED, show_default=True, help="Units to place and route.")
def main(patterns: tuple[str, ...], count: int, clock: float, simulator: str, route: tuple[str, ...]) -> None:
    show_table(HEADINGS, ())
    kept = True
    for trial in trials():
        if not any(fnmatch(trial.name, pattern) for pattern in patterns or "*"):
            continue
        unit, rows = trial.make(), trial.operands(count)
        worst = max(trial.errors(rows, simulate(unit, rows, simulator, clock)))
        kept &= worst < 1
        cycles = schedule_unit(unit, Fabric(ECP5, clock)).latency + unit.wait + 1
        sizes = area(trial, unit, clock, any(fnmatch(unit.name, pattern) for pattern in route))
        show_row([f"`{unit.name}`", cycles, *sizes, f"{len(rows):,}", f"{worst:.2f}" if worst else "rounded"])
    raise SystemExit(not kept)


if __name__ == "__main__":
    main()
