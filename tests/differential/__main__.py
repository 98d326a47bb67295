"""The long run: `python -m tests.differential run 0 5000`."""

import gc
import os
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

from . import generator, networks, stencils, trial
from .campaign import Campaign, shrunk
from .case import Case
from .forms import rewritten

BATCH = 50
KERNELS = {"any": generator, "stencils": stencils, "networks": networks}


@click.group(help=__doc__)
@click.pass_context
def main(context):
    os.environ["TEPAL_CACHE"] = context.with_resource(TemporaryDirectory())
    gc.set_threshold(200_000)  # collecting as often as usual takes a good part of the time


@main.command()
@click.argument("first", type=int)
@click.argument("end", type=int)
@click.option("--kernels", type=click.Choice(KERNELS), default="any", help="What kind to make.")
@click.option("--each-pass", default=100, help="Seeds in each hundred that are checked after every pass.")
@click.option("--verilog", default=40, help="Seeds in each hundred that also run as Verilog.")
@click.option("--verilator", default=2, help="Seeds in each hundred that also run on Verilator.")
@click.option("--stalls", default=5, help="Seeds in each hundred that also run with random stalls.")
@click.option("--netlist", default=0, help="Seeds in each hundred that also run as Yosys's cells.")
@click.option("--calyx", default=5, help="Seeds in each hundred that also run through Calyx.")
@click.option("--rewritten", "forms", default=20, help="Seeds in each hundred that mlir-opt rewrites first.")
@click.option("--out", type=Path, default="build/differential", help="Where failing cases go.")
def run(first, end, kernels, out, forms, **shares):
    """Try the seeds from FIRST up to END. Each line of counts says where a later run can go on."""
    campaign = Campaign()

    def checks_of(case):
        return [name for name, share in shares.items() if case.seed * share % 100 < share]

    for start in range(first, end, BATCH):
        seeds, known = range(start, min(start + BATCH, end)), len(campaign.faults)
        written = [KERNELS[kernels].generate(seed) for seed in seeds]
        cases = [rewritten(case) if Random(case.seed).randrange(100) < forms else case for case in written]
        campaign.counts["rewritten"] += len(set(cases) - set(written))
        campaign.run(cases, checks_of)
        for case, fault in campaign.faults[known:]:
            out.mkdir(parents=True, exist_ok=True)
            (path := out / f"{case.seed}.mlir").write_text(str(case))
            click.echo(f"{path}: {fault}")
        done = ", ".join(f"{name} {campaign.counts[name]}" for name in ("kernels", *sorted(shares)))
        click.echo(f"up to seed {seeds.stop}: {done}, faults {len(campaign.faults)}")
    for name, count in campaign.counts.most_common():
        click.echo(f"{count:7} {name}")
    raise SystemExit(bool(campaign.faults))


@main.command()
@click.argument("files", type=click.Path(exists=True, path_type=Path), nargs=-1)
def shrink(files):
    """Replace each failing case by the smallest found that fails alike."""
    for path in files:
        campaign = Campaign()
        campaign.run([Case.read(path)], lambda _: [trial.EACH_PASS, *trial.BACKENDS])
        for case, fault in campaign.faults:
            path.write_text(str(shrunk(case, fault)))
            click.echo(f"{path}: {fault}\n{path.read_text()}")
        if not campaign.faults:
            click.echo(f"{path}: no fault")


main()
