"""Measures benchmarks/circuits beside what direct RTL would take, as docs/performance.md has it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import click
from tables import show_table

import tepal

KERNELS = Path(__file__).with_name("circuits")
EDGES = 4  # cycles of any design: to read a block RAM, register its data, write a result and finish


@dataclass(frozen=True)
class Direct:
    """RTL at 100 MHz on an ECP5, worked out on paper."""

    factor: int  # the most copies that it has of any loop's body
    items: int  # that it takes, one a cycle
    stages: int  # of its arithmetic

    @property
    def cycles(self) -> int:
        return self.items + self.stages + EDGES


DIRECT = {
    "bitonic_sort": Direct(24, 512, 6),  # a stage for each rank of comparators
    "convolutional_encoder": Direct(8, 1024, 1),
    "correlator": Direct(32, 2048, 2),
    "down_converter": Direct(6, 2048, 8),  # the table, the mixer, three integrators and three combs
    "keccak": Direct(25, 32 * 18, 1),
    "median_filter": Direct(10, 1024, 7),
    "murmur3": Direct(4, 512, 13),  # four multipliers of two stages in a row, and five mixing steps
    "reed_solomon": Direct(128, 4 * 239, 1),
    "scrambler": Direct(64, 512, 1),
    "viterbi": Direct(16, 1024, 2),
}


def row(name: str, route: bool) -> list[object]:
    direct = DIRECT[name]
    design = tepal.compile(KERNELS / f"{name}.py", factor=direct.factor)
    if (result := design.simulate()).mismatch:
        raise click.ClickException(f"{name}: {result.mismatch}")
    cells = [
        name,
        direct.factor,
        f"{direct.cycles:,}",
        f"{result.cycles:,}",
        f"{result.cycles / direct.cycles:.2f}",
    ]
    if not route:
        return cells
    area = design.synthesise(tepal.Target())
    return [*cells, f"{area.fmax_mhz:.0f}", f"{area.lut:,}", f"{area.ff:,}", area.dsp, area.bram]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(DIRECT)))
@click.option("--route/--no-route", default=True, help="Also place and route each design.")
def main(names: tuple[str, ...], route: bool) -> None:
    headings = [
        "Kernel",
        "Factor",
        "Direct RTL",
        "Cycles",
        "Ratio",
        *["MHz", "LUT", "FF", "DSP", "BRAM"] * route,
    ]
    show_table(headings, (row(name, route) for name in names or DIRECT))


if __name__ == "__main__":
    main()
