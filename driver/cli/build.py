from __future__ import annotations

from pathlib import Path

import click

from ..design import FORMATS, Design
from ..kernel import Kernel
from . import options, output


@click.command("build")
@options.hardware_options
@options.folder
@click.option(
    "--emit",
    default="verilog",
    callback=options.list_of(click.Choice(FORMATS, case_sensitive=False)),
    show_default=True,
    help=f"Any of {','.join(FORMATS)}.",
)
@click.option("--testbench", is_flag=True, help="Also write a cocotb bench, with --data as its inputs.")
def command(
    kernel: Kernel,
    data: Path | None,
    as_json: bool,
    folder: Path,
    emit: tuple[str, ...],
    testbench: bool,
) -> None:
    """Compile FILE, and write the hardware and report.json."""
    design = Design.of(kernel, data)
    written = [str(path) for path in design.write(folder, emit, testbench=testbench)]
    text = f"{design.report}\n\nwrote {', '.join(written)}"
    output.answer(as_json, design.report.as_dict() | {"files": written}, text)
