"""One self-contained HTML page for one design or for many. It has no scripts, and fetches nothing."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from ..kernel import Kernel
from . import breakdown, pictures
from .network import Network
from .point import FIGURES, Point


@cache
def _template() -> Template:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html")


def page(kernel: Kernel, points: Sequence[Point], verdict: str = "") -> str:
    """The plots come with several points. The details of one are shown at a time, at first the best's."""
    charts = []
    if len(points) > 1:
        from .plots import plots  # the plotting library takes a while to import

        charts = plots(points)
    return _template().render(
        top=kernel.function.sym_name.data,
        file=kernel.file,
        source=[line.rstrip() for line in linecache.getlines(kernel.file)],
        verdict=verdict,
        points=points,
        headings=FIGURES,
        charts=charts,
        pictures=pictures,
        draw=Network.of,
        breakdown=breakdown,
    )
