from __future__ import annotations

from pathlib import Path

import click

from ...ir.errors import TepalError
from ...ir.limits import MAX_RUNS
from ...sim.benches.host import MAX_STALLS
from ...sim.data import files as data_files
from ...sim.files import is_among
from ...sim.simulators.choice import SIMULATORS
from ..design import BACKENDS, Design
from ..kernel import Kernel
from . import options, output


@click.command("sim")
@options.hardware_options
@options.save
@click.option(
    "--runs",
    type=click.IntRange(1, MAX_RUNS),
    default=1,
    show_default=True,
    metavar="N",
    help="Run this many times on the same inputs, with no reset between.",
)
@click.option(
    "--backend",
    type=click.Choice(BACKENDS, False),
    default="amaranth",
    show_default=True,
    help="Whose Verilog to simulate.",
)
@click.option("--simulator", type=click.Choice(SIMULATORS, False), help="[default: the quickest for the job]")
@click.option("--vcd", type=options.FILE, help="Write the waves to this file.")
@click.option(
    "--max-cycles",
    type=click.IntRange(min=1),
    metavar="N",
    help="Give up after this long in one run.  [default: from the run]",
)
@click.option(
    "--stalls",
    type=click.FloatRange(0, MAX_STALLS),
    default=0,
    metavar="SHARE",
    help="Hold up each channel of the bus at random, in this share of the cycles.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Which cycles those are.")
def command(
    kernel: Kernel,
    data: Path | None,
    as_json: bool,
    save: Path | None,
    runs: int,
    backend: str,
    simulator: str | None,
    vcd: Path | None,
    max_cycles: int | None,
    stalls: float,
    seed: int,
) -> None:
    """Compile FILE, simulate the hardware and compare it with the reference run."""
    if save and vcd and is_among(save, [vcd]):
        raise click.UsageError("--save and --vcd name the same file")
    with output.progress_bar() as progress:
        inputs = data and kernel.inputs(data)
        design = Design.of(kernel, inputs)
        result = design.simulate(
            inputs,
            runs=runs,
            backend=backend,
            simulator=simulator,
            vcd=vcd,
            max_cycles=max_cycles,
            stalls=stalls,
            seed=seed,
            progress=progress,
        )
    output.warn(result.reference.warnings)
    if result.simulator == "amaranth" and simulator is None:
        output.note(
            "tepal: note: Icarus and Verilator are not installed, so this used Amaranth's own simulator"
        )
    if save and result.match:
        data_files.save(save, result.outputs)
    facts = {
        name: getattr(result, name)
        for name in ("cycles", "period", "match", "standards", "simulator", "mismatch", "ulp")
    }
    output.answer(as_json, facts | {"steps": result.reference.steps}, f"{design.report}\n\n{result}")
    if result.mismatch:
        raise TepalError(result.mismatch)
