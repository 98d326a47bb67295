"""Explores the kernels in benchmarks/medium for 220 DSP blocks, and sets the designs beside Stream-HLS's.

Prints a table of docs/performance.md.
"""

from __future__ import annotations

import os
from pathlib import Path

import click
from tables import show_table

import tepal

KERNELS = Path(__file__).with_name("medium")
# Cycles, DSP blocks and LUTs, from FPGA2025_Artificats/polybench/compare.csv in UCLA-VAST/Stream-HLS.
PUBLISHED = {
    "two_mm": (378_254, 222, 15_949),
    "three_mm": (601_511, 227, 17_477),
    "atax": (15_855, 202, 17_037),
    "bicg": (8_033, 201, 12_977),
    "mvt": (8_041, 202, 17_188),
    "gesummv": (3_177, 218, 14_714),
}
HEADINGS = (
    "Kernel",
    "Cycles",
    "Times fewer",
    "DSP",
    "LUT",
    "CPU seconds",
    "Their cycles",
    "Their DSP",
    "Their LUT",
)


def row(kernel: str, simulate: bool, flush: bool) -> list[object]:
    source, start = KERNELS / f"{kernel}.py", sum(os.times()[:4])
    settings = tepal.Settings(flush_subnormals=flush)
    best = tepal.explore(source, fit="dsp=220", device="xilinx", config=settings, simulate=False).best
    seconds, cycles, area = sum(os.times()[:4]) - start, best.cycles, best.area
    assert cycles and area
    if simulate:
        run = tepal.compile(source, config=best.settings).simulate()
        if run.mismatch or run.cycles != cycles:
            raise click.ClickException(f"{kernel}: {run.mismatch or f'{run.cycles} cycles, not {cycles}'}")
    theirs = PUBLISHED[kernel]
    ours = [f"{cycles:,}", f"{theirs[0] / cycles:.2f}", area.dsp, f"{area.lut:,}", f"{seconds:.0f}"]
    return [kernel + ", simulated" * simulate, *ours, *(f"{figure:,}" for figure in theirs)]


@click.command(help=__doc__)
@click.argument("kernels", nargs=-1, type=click.Choice(PUBLISHED))
@click.option("--simulate", multiple=True, type=click.Choice(PUBLISHED), help="Also simulate this one.")
@click.option("--flush-subnormals", "flush", is_flag=True, help="Use float units that flush, as theirs do.")
def main(kernels: tuple[str, ...], simulate: tuple[str, ...], flush: bool) -> None:
    show_table(HEADINGS, (row(kernel, kernel in simulate, flush) for kernel in kernels or PUBLISHED))


if __name__ == "__main__":
    main()
