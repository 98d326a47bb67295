"""Prints the table of docs/explore.md: the area model against Yosys, on kernels that it was not fitted to.

A DESIGN is FILE:FACTOR. With --fit, prints new prices for each family's file in targets/ instead.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import click
import numpy as np
from tables import show_table

import tepal
from tepal.backend.estimate.area import inventory
from tepal.hardware.area.inventory import Inventory
from tepal.sim import tools
from tepal.sim.files import replacing
from tepal.sim.simulators.cache import folder
from tepal.targets import FAMILIES
from tepal.targets.family import Area, LogicKind

ROOT = Path(__file__).resolve().parent.parent
FITTED = (
    *("gemm.mlir:1", "gemm.mlir:3", "gemm.mlir:8", "atax_f32.mlir:1", "atax_f32.mlir:3", "histogram.mlir:1"),
    *("jacobi_2d_i32.mlir:1", "jacobi_2d_i32.mlir:4", "edit_distance.mlir:1", "max_pool.mlir:4"),
    *("lu_f32.mlir:1", "transpose.mlir:4", "conv2d.mlir:3", "dot.mlir:2"),
)
HELD_OUT = (
    *("atax.mlir:1", "atax.mlir:4", "conv_layer.mlir:2", "flat_gemm.mlir:2", "syrk_f32.mlir:2"),
    *("three_mm_i32.mlir:2", "fir.py:4", "sobel.py:1", "network.py:1", "remainder.mlir:1"),
)
HEADINGS = (
    "Family",
    "Designs",
    "LUT, median",
    "LUT, worst",
    "FF, median",
    "FF, worst",
    "DSP exact",
    "BRAM exact",
)
STIFFNESS = 0.08  # how strongly a fit keeps to the present prices, which the designs alone do not all settle


@dataclass(frozen=True)
class Sample:
    name: str
    inventory: Inventory
    measured: Area


def compiled(name: str, device: str, clock: float | None = None) -> tepal.Design:
    """`name` is FILE:FACTOR. The file may be one of the benchmarks' or an example."""
    file, _, factor = name.rpartition(":")
    folders = (Path(), ROOT / "benchmarks" / "kernels", ROOT / "benchmarks" / "circuits", ROOT / "examples")
    path = next((each / file for each in folders if (each / file).exists()), file)
    return tepal.compile(path, factor=int(factor), device=device, clock=clock)


def samples(designs: Sequence[str], device: str) -> Iterator[Sample]:
    """Yosys's results are kept in tepal's cache folder."""
    for name in designs:
        design = compiled(name, device)
        key = hashlib.sha256(f"{device} {tools.fingerprint(tools.yosys())} {design.verilog}".encode())
        kept = folder().with_name("areas") / key.hexdigest()
        if not kept.exists():
            found = design.synthesise(tepal.Target(route=False))
            with replacing(kept) as scratch:
                scratch.write_text(json.dumps([found.lut, found.ff, found.dsp, found.bram]))
        sample = Sample(name, inventory(design.schedule), Area(*json.loads(kept.read_text())))
        click.echo(f"{name}: {sample.inventory.area(FAMILIES[device])}, measured {sample.measured}", err=True)
        yield sample


def errors(found: Sequence[Sample], device: str, resource: str) -> list[float]:
    pairs = ((asdict(s.inventory.area(FAMILIES[device])), asdict(s.measured)) for s in found)
    return [abs(model[resource] - real[resource]) / max(real[resource], 1) for model, real in pairs]


def row(found: Sequence[Sample], device: str) -> list[object]:
    fitted = [f"{pick(errors(found, device, name)):.0%}" for name in ("lut", "ff") for pick in (median, max)]
    return [device, len(found), *fitted, *(errors(found, device, name).count(0) for name in ("dsp", "bram"))]


def fit(found: Sequence[Sample], device: str, resource: str) -> np.ndarray:
    """Least squares on the relative error. A price of 0 stays 0."""
    prices = np.array([FAMILIES[device].prices[kind][resource == "ff"] for kind in LogicKind])
    rows, wanted = [], []
    for sample in found:
        logic, fixed = sample.inventory.priced(FAMILIES[device])
        real = getattr(sample.measured, resource)
        rows.append([logic[kind] / real for kind in LogicKind] * prices)
        wanted.append(1 - getattr(fixed, resource) / real)
    matrix = np.vstack([rows, STIFFNESS * np.eye(len(LogicKind))])
    return prices * np.linalg.lstsq(matrix, [*wanted, *[STIFFNESS] * len(LogicKind)])[0]


@click.command(help=__doc__)
@click.argument("designs", nargs=-1)
@click.option("--device", "devices", type=click.Choice([*FAMILIES]), multiple=True, default=[*FAMILIES])
@click.option("--fit", "fitting", is_flag=True)
def main(designs: Sequence[str], devices: Sequence[str], fitting: bool) -> None:
    found = {
        device: list(samples(designs or (FITTED if fitting else HELD_OUT), device)) for device in devices
    }
    if fitting:
        for device in devices:
            click.echo(device)
            for kind, *prices in zip(
                LogicKind, *(fit(found[device], device, x) for x in ("lut", "ff")), strict=True
            ):
                click.echo(f"    {kind}: ({', '.join(str(round(price, 2) + 0) for price in prices)}),")
        return
    show_table(HEADINGS, (row(each, device) for device, each in found.items()))


if __name__ == "__main__":
    main()
