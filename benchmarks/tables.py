"""Markdown tables, printed row by row as they are measured."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import click


def show_row(cells: Sequence[object]) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, words: int = 1) -> None:
    """The first `words` columns hold text, and the rest numbers."""
    click.echo()
    show_row(headings)
    show_row(["---"] * words + ["--:"] * (len(headings) - words))
    for cells in rows:
        show_row(cells)
