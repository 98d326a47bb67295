"""What the commands show: answers on standard output; errors, notes and progress on standard error."""

from __future__ import annotations

import json
import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import click

from ...ir.errors import Place, TepalError
from ...sim.benches.host import Progress, quiet

EXCERPT_COLUMNS = 160


def answer(as_json: bool, facts: Mapping[str, object], text: str) -> None:
    click.echo(json.dumps(facts) if as_json else text)


def note(text: str) -> None:
    click.echo(text, err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(warning)


def explain(error: Exception) -> str:
    """The message that stands in for a traceback."""
    if isinstance(error, TepalError):
        first, *rest = str(error).splitlines()
        return "\n".join([first, *(excerpt(error.place) if error.place else []), *rest])
    if isinstance(error, OSError):
        return f"tepal: error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"
    if isinstance(error, MemoryError):
        return "tepal: error: out of memory"
    summary = f"{type(error).__name__}: {error}".splitlines()[0][:300]
    return f"tepal: internal error: {summary}\nThis is a fault in tepal. Set TEPAL_TRACEBACK=1 to see where."


def excerpt(place: Place) -> list[str]:
    """The source line, or the part of a long one around the place, with a caret under it."""
    line = linecache.getline(place.file, place.line).rstrip()
    start = max(place.column - 1 - EXCERPT_COLUMNS // 2, 0) if len(line) > EXCERPT_COLUMNS else 0
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + EXCERPT_COLUMNS])
    return [shown, " " * (place.column - 1 - start) + "^"] if line else []


@contextmanager
def progress_bar(unit: str = "cycles") -> Iterator[Progress]:
    """A bar that clears itself, on a terminal; elsewhere nothing."""
    if not sys.stderr.isatty():
        yield quiet
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("compiling", total=None, count="")

        def show(stage: str, done: int, total: int) -> None:
            bar.tasks[0].total = total or None
            bar.update(task, description=stage, completed=done, count=f"{done:,} {unit}" if total else "")

        yield show
