from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ...backend.interface import LATENCY
from ...ir.errors import TepalError
from ...ir.limits import MAX_RUNS
from ...sim.benches.host import MAX_LATENCY, MAX_STALLS
from ...sim.data import files as data_files
from ...sim.files import is_among
from ...sim.simulators.choice import SIMULATORS
from ..design import BACKENDS, Design
from ..inputs import check_output
from ..kernel import Kernel
from . import options, output


class _Command(click.Command):
    """What follows `--` is the test bench's command line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args and any(each.startswith("--bench") for each in args[: args.index("--")]):
            args, ctx.meta["bench"] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)


@click.command("sim", cls=_Command)
@options.hardware_options
@click.argument("sources", nargs=-1, type=options.FILE, metavar="[--bench FILE... [-- ARGS]]")
@click.option(
    "--bench",
    multiple=True,
    type=options.FILE,
    help="For C: the sources of a program whose calls of the kernel are to run in the hardware.",
)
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
@click.option(
    "--memory-latency",
    type=click.IntRange(1, MAX_LATENCY),
    default=LATENCY,
    show_default=True,
    metavar="N",
    help="The cycles after which an AXI4 master's memory answers.",
)
def command(
    kernel: Kernel,
    data: Path | None,
    as_json: bool,
    sources: tuple[Path, ...],
    bench: tuple[Path, ...],
    save: Path | None,
    runs: int,
    backend: str,
    simulator: str | None,
    vcd: Path | None,
    max_cycles: int | None,
    stalls: float,
    seed: int,
    memory_latency: int,
) -> None:
    """Compile FILE, simulate the hardware and compare it with the reference run."""
    if sources and not bench:
        raise click.UsageError(f"Got unexpected extra argument ({sources[0]})")
    if bench:
        if data or save or runs > 1:
            raise click.UsageError("with --bench, the bench gives the inputs; drop --data, --save and --runs")
        how = {"simulator": simulator, "vcd": vcd, "max_cycles": max_cycles, "stalls": stalls, "seed": seed}
        return _with_bench(kernel, (*bench, *sources), backend, how, as_json)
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
            memory_latency=memory_latency,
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


def _with_bench(
    kernel: Kernel, sources: Sequence[Path], backend: str, how: dict[str, Any], as_json: bool
) -> None:
    """The bench has the terminal, so there is no progress bar. With --json, it prints to standard error."""
    from ..cosimulation import Simulating, cosimulate  # with the C front end, which is an extra

    if how["vcd"]:
        check_output(how["vcd"], kernel, *sources)
    command_line, stdout = click.get_current_context().meta.get("bench", ()), 2 if as_json else None
    result = cosimulate(kernel, sources, command_line, backend=backend, how=Simulating(**how), stdout=stdout)
    output.warn(result.warnings)
    facts = {
        "cycles": next(iter(result.cycles), None),
        "calls": len(result.cycles),
        "total_cycles": sum(result.cycles),
    }
    facts |= {"status": result.status, "match": not result.status, "simulator": result.simulator}
    ending = f"the test bench ended with status {result.status} before it called the kernel"
    output.answer(as_json, facts, f"{result.design.report}\n\n{result}" if result.design else ending)
    sys.exit(result.status)
