from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ...ir.errors import Place
from ..design import Design
from ..kernel import Kernel
from ..report.summary import table
from ..synthesis import ROUTED_PARTS, SPEEDS, Synthesis, Target
from . import options, output


@click.command("synth", context_settings={"show_default": True})
@options.hardware_options
@click.option("--part", type=click.Choice(ROUTED_PARTS, False), help="The size of the chip that it must fit.")
@click.option("--speed", type=click.Choice(SPEEDS), help="The speed grade.  [default: the slowest]")
@click.option("--route/--no-route", default=Target.route, help="Place and route, to find the clock rate.")
@click.option("--package", metavar="NAME", help="The chip's package, as nextpnr names it.")
@click.option("--pins", type=options.FILE, help="A .pcf or .lpf file that gives each port its pin.")
@click.option("--bitstream", type=options.FILE, help="Write a bitstream; it needs --part and --pins.")
def command(kernel: Kernel, data: Path | None, as_json: bool, **choices: Any) -> None:
    """Compile FILE, and measure its area and clock rate with Yosys and nextpnr."""
    files: dict[str, Any] = {name: str(path) for name in ("pins", "bitstream") if (path := choices[name])}
    target = Target(kernel.settings.device, **choices | files)
    with output.progress_bar() as progress:
        result = Design.of(kernel, data).synthesise(target, progress=progress)
    if (router := kernel.settings.fabric.family.router) and target.route and result.fmax_mhz is None:
        output.note(
            f"tepal: note: no clock rate without {router.programs[0]}; install it, or tepal's `synth` extra"
        )
    if router is None:
        output.note(f"tepal: note: no open tool times {target.device}, so its clock rate is only an estimate")
    facts = asdict(result) | {"critical_line": result.critical_line}
    output.answer(as_json, facts, "\n".join([_area(result), *_timing(result, kernel)]))


def _area(result: Synthesis) -> str:
    target = result.target
    device = f"{target.device}-{target.part}" if target.part else str(target.device)
    device += f", grade {target.speed}" if target.speed else ""
    return table(
        ("device", "LUT", "FF", "DSP", "BRAM"), [(device, result.lut, result.ff, result.dsp, result.bram)]
    )


def _timing(result: Synthesis, kernel: Kernel) -> list[str]:
    if result.fmax_mhz is None:
        return []
    clock = kernel.settings.clock
    lines = [
        "",
        f"{result.fmax_mhz:.1f} MHz, which {'meets' if result.fmax_mhz >= clock else 'misses'} {clock:g} MHz",
    ]
    if result.critical_path:
        lines.append(f"critical path: {' -> '.join(dict.fromkeys(result.critical_path))}")
    if result.critical_line:
        source = output.excerpt(Place(kernel.file, result.critical_line, 1))[:1]
        lines += [f"{kernel.file}:{result.critical_line}: note: the critical path comes from here", *source]
    return lines + [f"wrote {result.target.bitstream}"] * bool(result.target.bitstream)
