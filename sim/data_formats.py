"""Reads the entries of a data file, in each format, before they are matched with a kernel's arguments."""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..ir.constants import part_type
from ..ir.errors import Place, TepalError
from ..ir.limits import MAX_MEMORY_WORDS, MAX_RANK, MAX_SOURCE_BYTES
from ..ir.types import is_float
from .arrays import Field, check_shape, position

_MAX_ARRAY_BYTES = 16 * MAX_MEMORY_WORDS + (1 << 16)  # the largest memory of complex<f64>, and a header
_EXPECTED = "expected a mapping from each argument's name to its value"
_WORDS = {"true": 1, "false": 0, ".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any  # an array, or nested lists of numbers and their spellings
    at: Place | Path

    def error(self, message: str) -> TepalError:
        return (
            TepalError(message, self.at)
            if isinstance(self.at, Place)
            else TepalError(f"{self.at}: {message}")
        )


def _read_npz(path: Path) -> list[Entry]:
    entries: list[Entry] = []
    try:
        with ZipFile(path) as archive:
            for member in archive.infolist():
                key = member.filename.removesuffix(".npy")
                if member.file_size > _MAX_ARRAY_BYTES:
                    raise TepalError(
                        f"{path}: '{key}' is larger than the limit of {MAX_MEMORY_WORDS:,} words"
                    )
                with archive.open(member) as file:
                    try:
                        entries.append(Entry(key, np.lib.format.read_array(file, allow_pickle=False), path))
                    except (ValueError, MemoryError, OverflowError) as error:
                        pickled = "pickle" in str(error)
                        why = (
                            "holds pickled objects; save it as an array of numbers"
                            if pickled
                            else f"is damaged: {error}"
                        )
                        raise TepalError(f"{path}: '{key}' {why}") from None
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise TepalError(f"{path} is truncated, or is not a file from numpy.savez: {error}") from None
    return entries


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise TepalError(
            f"{path} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB for text; use .npz"
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TepalError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _read_json(path: Path) -> list[Entry]:
    text = _read_text(path)
    try:
        document = json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise TepalError(f"invalid JSON: {error.msg}", Place(str(path), error.lineno, error.colno)) from None
    except RecursionError:
        raise TepalError("the lists are nested too deeply", Place(str(path), 1, 1)) from None
    if not isinstance(document, tuple):
        raise TepalError(_EXPECTED, Place(str(path), 1, 1))
    entries, start, line = list[Entry](), 0, 1
    for (key, value), match in zip(document, _outer_keys(text), strict=True):
        line, start = line + text.count("\n", start, match.start()), match.start()
        entries.append(Entry(key, value, Place(str(path), line, start - text.rfind("\n", 0, start))))
    return entries


def _outer_keys(text: str) -> Iterator[re.Match[str]]:
    depth = 0
    for match in re.finditer(r'"(?:[^"\\]|\\.)*"(\s*:)?|[{}]', text):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 1 and match[1]:
            yield match


def _read_yaml(path: Path) -> list[Entry]:
    """Scalars stay text, since YAML 1.1 would read 1e3 as a string and 010 as 8."""
    import yaml

    def place(mark: Any) -> Place:
        return Place(str(path), mark.line + 1, mark.column + 1) if mark else Place(str(path), 1, 1)

    try:
        loader = yaml.BaseLoader(_read_text(path))
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode) or any(
            not isinstance(key, yaml.ScalarNode) for key, _ in root.value
        ):
            raise TepalError(_EXPECTED, place(root and root.start_mark))
        return [
            Entry(key.value, loader.construct_object(value), place(key.start_mark))
            for key, value in root.value
        ]
    except yaml.YAMLError as error:
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise TepalError(f"invalid YAML: {problem}", place(getattr(error, "problem_mark", None))) from None
    except RecursionError:
        raise TepalError("the lists are nested too deeply", place(None)) from None


READERS: dict[str, Callable[[Path], list[Entry]]] = {
    ".npz": _read_npz,
    ".json": _read_json,
    ".data": _read_json,  # as Calyx's users name theirs
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
}


def to_array(value: Any, field: Field) -> np.ndarray:
    """An entry's value as an array of numbers. Raises ValueError, saying why, if it is not one."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "U":
            return value
        value = value.tolist()
    shape, part = _shape(value), part_type(field.scalar)
    paired = part != field.scalar
    if paired and shape[-1:] != [2]:
        raise ValueError("is complex: write each element as [real, imaginary]")
    check_shape(shape[: len(shape) - paired], field)
    items = [value]
    for size in shape:
        if any(not isinstance(row, list) or len(row) != size for row in items):
            raise ValueError("has rows of different lengths")
        items = [item for row in items for item in row]
    numbers: list[Any] = []
    for at, item in enumerate(items):
        try:
            numbers.append(_number(item, is_float(part)))
        except ValueError:
            what = (
                "a list"
                if isinstance(item, list)
                else "a mapping"
                if isinstance(item, dict | tuple)
                else json.dumps(item)[:40]
            )
            raise ValueError(
                f"holds {what}{position(at, shape)}, which is not a number of type {part}"
            ) from None
    if paired:
        numbers = [complex(*numbers[at : at + 2]) for at in range(0, len(numbers), 2)]
    return np.array(numbers, object).reshape(shape[: len(shape) - paired])


def _shape(value: Any) -> list[int]:
    """As the first element of each list has it."""
    shape: list[int] = []
    while isinstance(value, list) and len(shape) <= MAX_RANK + 1:
        shape.append(len(value))
        value = value[0] if value else None
    return shape


def _number(item: Any, as_float: bool) -> int | float:
    if isinstance(item, int | float):  # JSON's true, false, NaN and Infinity
        return item
    if not isinstance(item, str):
        raise ValueError(item)
    text = item.strip().lower()
    if text in _WORDS:
        return _WORDS[text]
    if as_float:
        if math.isinf(value := float(text)) and "inf" not in text:
            raise ValueError(item)
        return value
    if re.fullmatch(r"[-+]?0[xb].*", text):
        return int(text, 0)
    whole = re.fullmatch(r"([-+]?\d+)(\.0*)?", text)
    if whole is None and abs(float(text)) > 2**53:  # a double would lose its last digits
        raise ValueError(item)
    return int(whole[1]) if whole else float(text)
