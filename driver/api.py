"""The functions that take a source straight to a design or an answer."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike

from ..sim.reference import Execution
from .design import Design
from .kernel import Data, Source, load
from .settings import Settings

Config = Settings | str | PathLike[str] | None  # settings, or the path of their YAML file


def compile(
    source: Source,
    *,
    top: str | None = None,
    factor: int | None = None,
    clock: float | None = None,
    sizes: Mapping[str, tuple[int, ...]] | None = None,
    config: Config = None,
) -> Design:
    """Compile a Python kernel, a file or MLIR text to hardware. The keywords override `config`."""
    return Design.of(
        load(source, Settings.of(config).override(top=top, factor=factor, clock=clock, sizes=sizes))
    )


def run(source: Source, data: Data = None, *, top: str | None = None, config: Config = None) -> Execution:
    """Execute a source in software. The inputs stay as they are."""
    return load(source, Settings.of(config).override(top=top)).run(data)
