from __future__ import annotations

from pathlib import Path

import click
import numpy as np

from ...sim.data import files as data_files
from ...sim.reference import MAX_STEPS
from ..kernel import Kernel
from . import options, output

SHOWN_ELEMENTS = 64  # a larger array is shown by its corners


@click.command("run")
@options.kernel_options
@options.save
@click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=MAX_STEPS,
    show_default=True,
    metavar="N",
    help="Give up after this many iterations, of all loops together.",
)
def command(kernel: Kernel, data: Path | None, as_json: bool, save: Path | None, max_steps: int) -> None:
    """Execute FILE in software: the reference that the hardware must match."""
    execution = kernel.run(data, max_steps=max_steps)
    output.warn(execution.warnings)
    if save:
        data_files.save(save, execution.outputs)
    values = [
        f"{key} = {np.array2string(value, threshold=SHOWN_ELEMENTS, prefix=f'{key} = ')}"
        for key, value in execution.outputs.items()
        if not save
    ]
    facts = {"steps": execution.steps, "warnings": execution.warnings}
    output.answer(as_json, facts, "\n".join([*values, f"{execution.steps:,} steps"]))
