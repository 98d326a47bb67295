"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ...sim.data.formats import READERS
from ...targets import DEFAULT, FAMILIES
from ..inputs import check_output
from ..kernel import load
from ..settings import BUS_WIDTHS, FRAMINGS, INTERFACES, MAX_BEAT, Settings

Command = Callable[..., None]

# Whether a file exists is not checked here: a missing one is bad input, not bad usage.
FILE = click.Path(path_type=Path, readable=False)


def _data_file(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """A name that cannot be written is refused before the run, not after it."""
    if path and path.suffix.lower() not in READERS:
        raise click.BadParameter(f"expected a name that ends in one of {', '.join(READERS)}")
    return path


save = click.option(
    "--save", type=FILE, callback=_data_file, help="Write the outputs, as .npz, JSON or YAML."
)
folder = click.option(
    "-o", "--output", "folder", type=FILE, metavar="DIR", required=True, help="Where to write."
)


def list_of(kind: click.ParamType) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """The callback of an option that takes values with commas between them."""
    return lambda context, parameter, text: (
        None
        if text is None
        else tuple(kind.convert(item.strip(), parameter, context) for item in text.split(","))
    )


def kernel_options(command: Command) -> Command:
    """Give a command the arguments `kernel` (with its settings), `data` and `as_json`."""

    @click.argument("file", type=FILE)
    @click.option(
        "--top",
        metavar="NAME",
        help="The function to take, or the tensor of a model.  [default: the one nobody calls]",
    )
    @click.option("-I", "include", multiple=True, metavar="DIR", help="For C: a folder of headers.")
    @click.option("-D", "define", multiple=True, metavar="NAME[=VALUE]", help="For C: a macro.")
    @click.option("--config", type=FILE, help="A YAML file of settings; flags override it.")
    @click.option(
        "--data", type=FILE, help="Inputs, as .npz, JSON or YAML; they give `?` dimensions their sizes."
    )
    @click.option(
        "--flush-subnormals",
        is_flag=True,
        help="Float arithmetic takes subnormals for zeros, in smaller units.",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
    @wraps(command)
    def with_kernel(file: Path, config: Path | None, **options: Any) -> None:
        flags = {name: options.pop(name, None) for name in ("top", "factor", "cycles", "clock", "device")}
        flags |= {
            name: options.pop(name, None)
            for name in ("interface", "framing", "beat", "bus_bits", "tile_bytes")
        }
        flags |= {name: options.pop(name) or None for name in ("include", "define", "flush_subnormals")}
        settings = Settings.of(config).override(**flags)
        kernel = load(
            file,
            settings,
            bench=(*options.get("bench", ()), *options.get("sources", ())),
            data=options["data"],
        )
        for name in ("save", "vcd", "bitstream"):
            if output := options.get(name):
                check_output(output, kernel, config, options["data"])
        command(kernel, **options)

    return with_kernel


def interface_options(command: Command) -> Command:
    """The flags that shape the ports. `kernel_options` takes them into the settings."""
    interface = click.option(
        "--interface", type=click.Choice(INTERFACES, False), help="The top module's ports.  [default: native]"
    )
    framing = click.option(
        "--framing",
        type=click.Choice(FRAMINGS, False),
        help="What marks the ends of a frame on a stream.  [default: packet]",
    )
    beat = click.option(
        "--beat", type=click.IntRange(1, MAX_BEAT), metavar="N", help="Elements in a beat.  [default: 1]"
    )
    bus = click.option(
        "--bus-bits", type=click.Choice(BUS_WIDTHS), help="An AXI4 master's width.  [default: 64]"
    )
    tiles = click.option(
        "--tile-bytes",
        type=click.IntRange(min=1),
        metavar="N",
        help="RAM for a nest's tiles.  [default: 65536]",
    )
    return interface(framing(beat(bus(tiles(command)))))


def hardware_options(command: Command) -> Command:
    """`kernel_options`, and the flags that shape the hardware."""
    factor = click.option(
        "--factor", type=click.IntRange(min=1), metavar="N", help="Loop iterations a cycle.  [default: 1]"
    )
    cycles = click.option(
        "--cycles", type=click.IntRange(min=1), metavar="N", help="Build the smallest design this fast."
    )
    clock = click.option(
        "--clock", type=float, metavar="MHZ", help="The clock rate to aim at.  [default: the family's]"
    )
    device = click.option(
        "--device", type=click.Choice(FAMILIES, False), help=f"The FPGA family.  [default: {DEFAULT.name}]"
    )
    return kernel_options(factor(cycles(clock(device(interface_options(command))))))
