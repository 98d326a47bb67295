"""The functions that take a source straight to a design or an answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..sim.reference import Execution
from .design import Design
from .kernel import Data, Source, load
from .settings import Settings

if TYPE_CHECKING:
    from .explore.exploration import Exploration

Config = Settings | str | PathLike[str] | None  # settings, or the path of their YAML file


def compile(
    source: Source,
    *,
    top: str | None = None,
    include: Sequence[str] | None = None,
    define: Sequence[str] | None = None,
    factor: int | None = None,
    cycles: int | None = None,
    limits: Mapping[str, int] | None = None,
    clock: float | None = None,
    device: str | None = None,
    interface: str | None = None,
    framing: str | None = None,
    beat: int | Mapping[str, int] | None = None,
    bus_bits: int | None = None,
    tile_bytes: int | None = None,
    sizes: Mapping[str, tuple[int, ...]] | None = None,
    unroll: Mapping[str, bool] | None = None,
    pipeline: Mapping[str, int] | None = None,
    storage: Mapping[str, str] | None = None,
    reassociate: bool | Sequence[str] | None = None,
    flush_subnormals: bool | None = None,
    config: Config = None,
    data: Data = None,
) -> Design:
    """Compile a Python kernel, a file or MLIR text to hardware. The keywords override `config`.

    `data` gives `?` dimensions their sizes, and is what `cycles` holds for if the inputs decide them.
    """
    settings = Settings.of(config).override(top=top, factor=factor, clock=clock, device=device, sizes=sizes)
    settings = settings.override(include=include, define=define)
    settings = settings.override(unroll=unroll, pipeline=pipeline, storage=storage, reassociate=reassociate)
    settings = settings.override(
        interface=interface,
        framing=framing,
        beat=beat,
        bus_bits=bus_bits,
        tile_bytes=tile_bytes,
        cycles=cycles,
        limits=limits,
        flush_subnormals=flush_subnormals,
    )
    return Design.of(load(source, settings, data=data), data)


def connect(design: Design, interface: str = "native") -> Design:
    """The design of the same kernel and settings, with another interface."""
    settings = design.kernel.settings.override(interface=interface)
    return Design.of(replace(design.kernel, settings=settings), design.data)


def explore(
    source: Source,
    folder: str | PathLike[str] | None = None,
    *,
    data: Data = None,
    top: str | None = None,
    factors: Sequence[int] | None = None,
    clocks: Sequence[float] | None = None,
    fit: str | None = None,
    cycles: int | None = None,
    device: str | None = None,
    interface: str | None = None,
    config: Config = None,
    **plan: Any,
) -> Exploration:
    """Compare designs. With a `folder`, results are kept there as they finish, and the outputs are written.

    `plan` takes `simulate`, `synth`, `route`, `timeout`, `jobs` and `cluster`.
    """
    from .explore.sweep import Plan, sweep  # the process pool and the store take a while to import

    lists = {"factors": factors and tuple(factors), "clocks": clocks and tuple(clocks)}
    settings = Settings.of(config).override(top=top, interface=interface, cycles=cycles)
    settings = settings.exploring(**lists, fit=fit, device=device)
    found = sweep(
        load(source, settings, data=data), data, None if folder is None else Path(folder), Plan(**plan)
    )
    if folder is not None:
        found.write(folder)
    return found


def run(
    source: Source,
    data: Data = None,
    *,
    top: str | None = None,
    flush_subnormals: bool | None = None,
    config: Config = None,
) -> Execution:
    """Execute a source in software. The inputs stay as they are."""
    settings = Settings.of(config).override(top=top, flush_subnormals=flush_subnormals)
    return load(source, settings, data=data).run(data)
