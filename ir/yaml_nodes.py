"""YAML as a tree of nodes, which keeps positions and leaves `n`, `no` and `010` as they were written."""

from __future__ import annotations

import yaml
from yaml.reader import ReaderError

from .errors import Place, TepalError
from .text import place_in


def place_at(file: str, mark: yaml.Mark | None) -> Place:
    return Place(file, mark.line + 1, mark.column + 1) if mark else Place(file, 1, 1)


def compose(
    file: str, source: str | bytes, loader: type[yaml.BaseLoader | yaml.SafeLoader]
) -> yaml.Node | None:
    try:
        return yaml.compose(source, loader)
    except RecursionError:
        raise TepalError("this file is nested too deeply", Place(file, 1, 1)) from None
    except (ReaderError, yaml.MarkedYAMLError) as error:
        raise _located(
            error, file, source if isinstance(source, str) else source.decode(errors="replace")
        ) from None


def _located(error: ReaderError | yaml.MarkedYAMLError, file: str, text: str) -> TepalError:
    if isinstance(error, ReaderError):
        return TepalError(
            f"expected UTF-8 text: {str(error).splitlines()[0]}", place_in(file, text, error.position)
        )
    message = ", ".join(filter(None, [error.context, error.problem]))
    message = message.removesuffix("; first occurrence, second occurrence")
    if "\t" in text or "\N{NO-BREAK SPACE}" in text:
        message += "; the file has tabs or no-break spaces, and YAML takes only plain spaces"
    in_key = "simple key" in message  # the problem shows only on the next line
    return TepalError(
        f"invalid YAML: {message}", place_at(file, error.context_mark if in_key else error.problem_mark)
    )
