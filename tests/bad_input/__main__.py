"""The long run: `python -m tests.bad_input 0 5000`."""

import gc
import shutil
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from .mutants import KINDS, generate, kind_of
from .trial import judge


@click.command()
@click.argument("first", type=int)
@click.argument("end", type=int)
@click.option(
    "--kind", "kinds", type=click.Choice(KINDS), multiple=True, help="Skip the other kinds of file."
)
@click.option("--kernels", type=Path, multiple=True, help="A folder of MLIR files to start from.")
@click.option("--sim", default=10, help="Seeds in each hundred that are also simulated, if they run.")
@click.option("--out", type=Path, default="build/bad_input", help="Where failing mutants go.")
@click.option("--messages", is_flag=True, help="Also show each refusal.")
def main(first, end, kinds, kernels, sim, out, messages):
    """Try the seeds from FIRST up to END."""
    gc.set_threshold(200_000)  # a collection in a forked process copies all its pages
    counts = Counter(faults=0)
    for seed in (seed for seed in range(first, end) if kind_of(seed) in (kinds or KINDS)):
        mutant = generate(seed, kernels)
        with TemporaryDirectory() as folder:
            verdict = judge(mutant, Path(folder), simulate=seed // 20 * sim % 100 < sim)
            if verdict.fault:
                shutil.copytree(folder, out / str(seed), dirs_exist_ok=True)
                click.echo(f"{out / str(seed)} ({mutant.kind}, {mutant.change}): {verdict.fault}")
        if messages and verdict.refusal:
            click.echo(f"{seed} ({mutant.kind}, {mutant.change}): {verdict.refusal.splitlines()[0][:200]}")
        counts.update(["mutants", mutant.kind, *(f"through {command}" for command in verdict.reached)])
        counts.update(faults=bool(verdict.fault), refused=bool(verdict.refusal))
    for name, count in counts.most_common():
        click.echo(f"{count:7} {name}")
    raise SystemExit(bool(counts["faults"]))


main()
