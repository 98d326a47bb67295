"""Measures cycles, clock and area of benchmarks/kernels, beside CIRCT, and the tool's own times.

Prints the tables of docs/performance.md, and draws its plot. CIRCT needs the `peer` extra.
"""

from __future__ import annotations

import re
import resource
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import circt
import click
import pygal
from pygal.style import Style
from tables import show_table

import tepal

KERNELS = Path(__file__).with_name("kernels")
FACTORS = (1, 8)
PEER_KERNELS = ("gemm", "atax", "conv2d", "dot")  # what CIRCT's flows can compile
LONG_KERNELS = ("gemm_medium",)  # measured at one factor of its own
LONG_FACTOR = 88
PARTS = ("cycles", "peer", "long", "times")


@dataclass(frozen=True)
class Point:
    kernel: str
    factor: int
    steps: int
    cycles: int
    synthesis: tepal.Synthesis | None

    @property
    def efficiency(self) -> float:
        return min(self.steps / (self.factor * self.cycles), 1)


def measure(kernel: str, factor: int, target: tepal.Target | None) -> Point:
    design = tepal.compile(KERNELS / f"{kernel}.mlir", factor=factor, device=target and target.device)
    result = design.simulate()
    if result.mismatch:
        raise click.ClickException(f"{kernel} at factor {factor}: {result.mismatch}")
    return Point(kernel, factor, result.reference.steps, result.cycles, target and design.synthesise(target))


def area(synthesis: tepal.Synthesis | None) -> list[str]:
    if synthesis is None:
        return [""] * 4
    clock = f"{synthesis.fmax_mhz:.0f}" if synthesis.fmax_mhz else ""
    return [clock, f"{synthesis.lut:,}", str(synthesis.dsp), str(synthesis.bram)]


def kernel_table(points: Iterable[Point]) -> None:
    show_table(
        ("Kernel", "Factor", "Cycles", "Efficiency", "MHz", "LUT", "DSP", "BRAM"),
        ([p.kernel, p.factor, f"{p.cycles:,}", f"{p.efficiency:.2f}", *area(p.synthesis)] for p in points),
    )


def peer_rows(kernel: str) -> Iterable[list[object]]:
    file = KERNELS / f"{kernel}.mlir"
    handshake = circt.handshake(file)
    rows = [
        (
            "CIRCT Handshake",
            handshake.cycles,
            tepal.synthesise(re.sub(r"\bclock\b", "clk", handshake.verilog), handshake.top),
        ),
        ("CIRCT to Calyx", circt.scf_to_calyx(file).cycles, None),
    ]
    for point in (measure(kernel, factor, tepal.Target()) for factor in FACTORS):
        rows.append((f"tepal, factor {point.factor}", point.cycles, point.synthesis))
    for flow, cycles, synthesis in rows:
        microseconds = f"{cycles / synthesis.fmax_mhz:.1f}" if synthesis and synthesis.fmax_mhz else ""
        yield [kernel, flow, f"{cycles:,}", microseconds, *area(synthesis)]


def cpu_seconds(*arguments: object) -> float:
    """Of one `tepal` command, with the programs that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "tepal", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def scaled_gemm(folder: Path, name: str, size: int, copies: int) -> Path:
    """gemm32 with other sizes, or with its nest several times over."""
    head, _, rest = (KERNELS / "gemm32.mlir").read_text().partition("    affine.for")
    nest, _, tail = f"    affine.for{rest}".partition("    return")
    text = f"{head}{nest * copies}    return{tail}"
    (file := folder / f"{name}.mlir").write_text(
        text.replace("32x32", f"{size}x{size}").replace("to 32", f"to {size}")
    )
    return file


def time_rows(folder: Path) -> Iterable[list[object]]:
    for size, copies, factor in (
        (32, 1, 1),
        (32, 1, 8),
        (32, 1, 64),
        (32, 1, 640),
        (320, 1, 8),
        (32, 10, 8),
        (32, 100, 8),
    ):
        file = scaled_gemm(folder, "scaled", size, copies)
        seconds = cpu_seconds("build", file, "--factor", factor, "-o", folder)
        yield ["build", f"{size} x {size}", copies, factor, f"{seconds:.1f}"]
    for command, options in (("run", ()), ("sim", ("--factor", 8))):
        seconds = cpu_seconds(command, KERNELS / "gemm32.mlir", *options)
        yield [command, "32 x 32", 1, 8 if options else "", f"{seconds:.1f}"]


def plot(points: list[Point], path: Path) -> None:
    kernels = list(dict.fromkeys(point.kernel for point in points))[::-1]
    style = Style(
        background="white", colors=("#2563eb", "#94a3b8"), font_family="sans-serif", label_font_size=13
    )
    chart = pygal.HorizontalBar(style=style, js=[], height=36 * len(kernels) + 90, range=(0, max(FACTORS)))
    chart.x_labels, chart.x_title = kernels, "loop iterations a cycle"
    speeds = {(point.kernel, point.factor): point.steps / point.cycles for point in points}
    for factor in reversed(FACTORS):
        chart.add(f"factor {factor}", [round(speeds[kernel, factor], 2) for kernel in kernels])
    chart.render_to_file(path)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option(
    "--route",
    multiple=True,
    default=["*:1", "gemm32:8"],
    show_default=True,
    help="KERNEL:FACTOR patterns to place and route.",
)
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="An SVG file to draw the speeds in.")
def main(parts: tuple[str, ...], route: tuple[str, ...], picture: Path | None) -> None:
    parts = parts or PARTS
    if "cycles" in parts:
        names = sorted({file.stem for file in KERNELS.glob("*.mlir")} - {*PEER_KERNELS, *LONG_KERNELS})
        points = [
            measure(
                name, factor, tepal.Target() if any(fnmatch(f"{name}:{factor}", p) for p in route) else None
            )
            for name in names
            for factor in FACTORS
        ]
        kernel_table(points)
        if picture:
            plot(points, picture)
    if "peer" in parts and not find_spec("pycde"):
        click.echo('CIRCT is left out; it needs `pip install ".[peer]"`.\n', err=True)
    elif "peer" in parts:
        headings = ("Kernel", "Flow", "Cycles", "Microseconds", "MHz", "LUT", "DSP", "BRAM")
        show_table(headings, (row for kernel in PEER_KERNELS for row in peer_rows(kernel)), words=2)
    if "long" in parts:
        kernel_table(
            measure(name, LONG_FACTOR, tepal.Target("xilinx", flatten=False)) for name in LONG_KERNELS
        )
    if "times" in parts:
        with TemporaryDirectory() as folder:
            show_table(
                ("Command", "Matrices", "Nests", "Factor", "CPU seconds"), time_rows(Path(folder)), words=2
            )


if __name__ == "__main__":
    main()
