from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ...ir.errors import TepalError
from ...targets import DEFAULT, FAMILIES
from ..explore.sweep import Plan, sweep
from ..kernel import Kernel
from . import options, output


@click.command("explore")
@options.kernel_options
@options.interface_options
@options.folder
@click.option(
    "--factors",
    "--factor",
    metavar="N,...",
    callback=options.list_of(click.IntRange(min=1)),
    help="The factors to try.  [default: 1,2,4,8,16; with a budget, a search]",
)
@click.option(
    "--clocks",
    "--clock",
    metavar="MHZ,...",
    callback=options.list_of(click.FLOAT),
    help="The clock rates to try.",
)
@click.option(
    "--fit", metavar="BUDGET", help="A part, as ecp5-25k or xc7a35t, or limits, as dsp=48,lut=20000."
)
@click.option(
    "--cycles", type=click.IntRange(min=1), metavar="N", help="Pick the smallest design that is this fast."
)
@click.option(
    "--device",
    "family",
    type=click.Choice(FAMILIES, False),
    help=f"The FPGA family.  [default: the part's, or {DEFAULT.name}]",
)
@click.option(
    "--sim/--no-sim",
    "simulate",
    default=None,
    help="Simulate and check the front.  [default: where that is quick]",
)
@click.option("--synth", is_flag=True, help="Measure the front's area with Yosys.")
@click.option("--route", is_flag=True, help="Also place and route it, for the clock rate.")
@click.option(
    "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes.  [default: all cores]"
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 1_000_000),
    default=Plan.timeout,
    show_default=True,
    metavar="SECONDS",
    help="The CPU time that a point may take to compile.",
)
@click.option("--cluster", metavar="ADDRESS", help="Do the work on this Dask scheduler.")
def command(kernel: Kernel, data: Path | None, as_json: bool, folder: Path, **flags: Any) -> None:
    """Compare designs for FILE, and pick the fastest that fits."""
    space = {name: flags.pop(name) for name in ("factors", "clocks", "fit")}
    kernel = replace(kernel, settings=kernel.settings.exploring(**space, device=flags.pop("family")))
    with output.progress_bar("done") as progress:
        found = sweep(kernel, data, folder, Plan(**flags), progress)
    if found.reused:
        output.note(f"tepal: note: {found.reused} of the results came from {folder}")
    if flags["simulate"] is None and any(point.best and not point.simulated for point in found.points):
        output.note("tepal: note: the best design would take minutes to simulate; --sim does that")
    if not as_json:
        click.echo(f"{found}\n")
    written = [str(path) for path in found.write(folder)]
    output.answer(
        as_json, found.as_dict() | {"files": written}, f"{found.verdict}\nwrote {', '.join(written)}"
    )
    for point in found.points:
        if point.simulated and point.simulated.mismatch:
            raise TepalError(f"{point.label}: {point.simulated.mismatch}")
