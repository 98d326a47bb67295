from __future__ import annotations

from pathlib import Path

import click

from ..design import FORMATS, Design
from ..kernel import Kernel
from . import options, output


def _formats(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    choice = click.Choice(FORMATS, case_sensitive=False)
    return [choice.convert(name.strip(), parameter, context) for name in text.split(",")]


@click.command("build")
@options.hardware_options
@click.option(
    "-o", "--output", "folder", type=options.FILE, metavar="DIR", required=True, help="Where to write."
)
@click.option(
    "--emit", default="verilog", callback=_formats, show_default=True, help=f"Any of {','.join(FORMATS)}."
)
def command(kernel: Kernel, data: Path | None, as_json: bool, folder: Path, emit: list[str]) -> None:
    """Compile FILE, and write the hardware and report.json."""
    design = Design.of(kernel, data)
    written = [str(path) for path in design.write(folder, emit)]
    text = f"{design.report}\n\nwrote {', '.join(written)}"
    output.answer(as_json, design.report.as_dict() | {"files": written}, text)
