"""Prints the table of docs/devices.md: kernels of different kinds, placed and routed on an iCE40 UP5K.

A DESIGN is FILE:FACTOR.
"""

from __future__ import annotations

from collections.abc import Sequence

import click
from estimates import compiled
from tables import show_table

DESIGNS = (
    *("gemm.mlir:2", "fir.py:4", "sobel.py:1", "histogram.py:1", "edit_distance.mlir:1"),
    *("reed_solomon.py:1", "median_filter.py:1", "dot_f32.mlir:1"),
)
HEADINGS = ("Kernel", "Factor", "Cycles", "Logic cells", "Estimated", "DSP", "BRAM", "MHz")


def row(name: str, device: str, clock: float | None) -> list[object]:
    design = compiled(name, device, clock)
    found, estimate = design.synthesise(), design.estimate
    click.echo(f"{name}: {' -> '.join(found.critical_path)}", err=True)
    cycles = f"{estimate.cycles.total:,}" if estimate.cycles else "-"
    areas = (f"{n:,}" for n in (found.lut, estimate.area[device].lut, found.dsp, found.bram))
    return [f"`{design.interface.name}`", design.report.factor, cycles, *areas, f"{found.fmax_mhz:.0f}"]


@click.command(help=__doc__)
@click.argument("designs", nargs=-1)
@click.option("--device", default="ice40")
@click.option("--clock", type=float)
def main(designs: Sequence[str], device: str, clock: float | None) -> None:
    show_table(HEADINGS, (row(name, device, clock) for name in designs or DESIGNS))


if __name__ == "__main__":
    main()
