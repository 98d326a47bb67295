from __future__ import annotations

import inspect
import re
from collections.abc import Sequence
from dataclasses import MISSING, fields
from pathlib import Path

import click
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ...ir.functions import clone
from ...ir.printing import to_text
from ...passes import pipeline
from .. import flow
from ..annotate import ApplySettings
from ..kernel import Kernel
from ..settings import unknown
from . import options, output

FLOWS = {
    "default": "Every pass on the way to hardware: front, then back.",
    "front": "The passes that normalise and simplify, and the settings for loops and arrays.",
    "back": "The passes that shape loops and make lanes and banks, for --factor, --clock and --device.",
}


def _options(kind: type[ModulePass]) -> str:
    """In braces, with their defaults; nothing if there are none."""
    defaults = {f.name.replace("_", "-"): f.default for f in fields(kind)}
    settable = " ".join(key + f"={x}" * (x not in (MISSING, None, ())) for key, x in defaults.items())
    return f"{{{settable}}}" * bool(settable)


def _list_passes(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if not wanted:
        return
    rows = list(FLOWS.items())
    for name, kind in sorted(pipeline.PASSES.items()):
        rows.append((name + _options(kind), (inspect.getdoc(kind) or "").split("\n\n")[0]))
    formatter = context.make_formatter()
    formatter.write_dl(rows, col_max=36)
    click.echo(formatter.getvalue(), nl=False)
    context.exit()


def _parse(
    context: click.Context, parameter: click.Parameter, texts: Sequence[str]
) -> list[ModulePass | str]:
    """Passes, and the names of flows."""
    try:
        return [
            _instantiate(spec)
            for text in texts
            for spec in parse_pipeline(re.sub(r"\s*,\s*", ",", text.strip()))
        ]
    except ArgSpecParseError as error:
        raise click.BadParameter(
            "expected a pass pipeline in the form NAME{KEY=VALUE KEY=VALUE},NAME"
        ) from error


def _instantiate(spec: ArgSpec) -> ModulePass | str:
    if spec.name in pipeline.PASSES:
        kind = pipeline.PASSES[spec.name]
        try:
            return kind.from_spec(spec)
        except ValueError as error:
            takes = f"its options are {_options(kind)}" if fields(kind) else "it has none"
            raise click.BadParameter(f"{spec.name} cannot take these options; {takes}") from error
    if spec.name not in FLOWS:
        raise click.BadParameter(unknown("pass", spec.name, [*FLOWS, *pipeline.PASSES]))
    if spec.parameters:
        raise click.BadParameter(
            f"{spec.name} has no options; it follows --factor, --clock, --device and --config"
        )
    return spec.name


def _expand(step: ModulePass | str, kernel: Kernel, data: Path | None) -> list[ModulePass]:
    if isinstance(step, ModulePass):
        return [step]
    front, back = flow.front(kernel, data) if step != "back" else [], flow.back(kernel)
    return front if step == "front" else front + back


def _dump(done: ModulePass, module: ModuleOp) -> None:
    output.note(f"// -----// IR Dump After {done.name} //----- //\n{to_text(module)}")


@click.command("opt")
@options.hardware_options
@click.option(
    "-p",
    "--passes",
    "steps",
    multiple=True,
    callback=_parse,
    metavar="PASS[{KEY=VALUE}],...",
    help="What to run.",
)
@click.option("--print-after-all", is_flag=True, help="Show the IR after each pass, on standard error.")
@click.option(
    "--list-passes",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_passes,
    help="Show what -p takes.",
)
def command(
    kernel: Kernel, data: Path | None, as_json: bool, steps: list[ModulePass | str], print_after_all: bool
) -> None:
    """Run passes on FILE and print the MLIR."""
    passes = [each for step in steps for each in _expand(step, kernel, data)]
    module = clone(kernel.module)
    if not any(isinstance(each, ApplySettings) for each in passes):
        pipeline.run(module, [ApplySettings(kernel.settings)])
    pipeline.run(module, passes, _dump if print_after_all else None)
    text = to_text(module)
    output.answer(as_json, {"mlir": text}, text.rstrip("\n"))
