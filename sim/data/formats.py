"""Reads the entries of a data file, in each format, before they are matched with a kernel's arguments."""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import yaml
from numpy.lib import format as npy
from yaml.constructor import BaseConstructor, ConstructorError

from ...ir.constants import part_type
from ...ir.errors import Place, TepalError
from ...ir.limits import MAX_LITERAL_LENGTH, MAX_MEMORY_WORDS, MAX_RANK
from ...ir.text import place_in, read_text
from ...ir.types import is_float
from ...ir.yaml_nodes import compose, place_at
from .arrays import Field, check_shape, position

_MAX_ARRAY_BYTES = 16 * MAX_MEMORY_WORDS  # the largest memory of complex<f64>
_EXPECTED = "expected a mapping from each argument's name to its value"
_WORDS = {"true": 1, "false": 0, ".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}


@dataclass(frozen=True)
class Entry:
    key: str
    value: Any  # an array, or nested lists of numbers and their spellings
    at: Place | Path

    def error(self, message: str) -> TepalError:
        if isinstance(self.at, Place):
            return TepalError(message, self.at)
        return TepalError(f"{self.at}: {message}")


def _read_npz(path: Path) -> Iterator[Entry]:
    """An array at a time, so that the first wrong one ends the reading."""
    try:
        with ZipFile(path) as archive:
            for member in archive.infolist():
                key = member.filename.removesuffix(".npy")
                with archive.open(member) as file:
                    yield Entry(key, _read_npy(file, f"{path}: '{key}'"), path)
    except OSError as error:
        raise TepalError(f"{path} cannot be read: {error.strerror or error}") from None
    except (BadZipFile, EOFError, RuntimeError, UnicodeDecodeError, zlib.error):
        raise TepalError(f"{path} is truncated, or is not a file from numpy.savez") from None


def _read_npy(file: IO[bytes], name: str) -> np.ndarray:
    """The header is checked first, since NumPy allocates whatever that declares."""
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise TepalError(f"{name} holds pickled objects; save it as an array of numbers")
        words = math.prod(size or 1 for size in shape)
        if words > MAX_MEMORY_WORDS or words * dtype.itemsize > _MAX_ARRAY_BYTES:
            raise TepalError(f"{name} is larger than the limit of {MAX_MEMORY_WORDS:,} words")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
    except (ValueError, OverflowError, SyntaxError, TokenError, TypeError):
        raise TepalError(f"{name} is damaged; save it again with numpy.savez") from None


def _read_json(path: Path) -> list[Entry]:
    _, text = read_text(path)
    try:
        document = json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        message = f"invalid JSON: {error.msg.removesuffix(' at')}"
        if text.startswith(tuple(",]}/#"), error.pos) and "delimiter" not in message:
            message += "; JSON has no comments, and no comma after the last item"
        raise TepalError(message, place_in(str(path), text, error.pos)) from None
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
    for match in re.finditer(r'"(?:[^"\\]++|\\.)*+"(\s*:)?|[{}]', text):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 1 and match[1]:
            yield match


def _read_yaml(path: Path) -> list[Entry]:
    """Scalars stay text, since YAML 1.1 would read 1e3 as a string and 010 as 8."""
    name, text = read_text(path)
    root = compose(name, text, yaml.BaseLoader)
    if not isinstance(root, yaml.MappingNode) or any(
        not isinstance(key, yaml.ScalarNode) for key, _ in root.value
    ):
        raise TepalError(_EXPECTED, place_at(name, root and root.start_mark))
    entries, constructor = list[Entry](), BaseConstructor()
    for key, value in root.value:
        place = place_at(name, key.start_mark)
        try:
            entries.append(Entry(key.value, constructor.construct_object(value), place))
        except ConstructorError as error:
            raise TepalError(f"invalid YAML: {error.problem}", place) from None
        except RecursionError:
            raise TepalError("the lists are nested too deeply", place) from None
    return entries


READERS: dict[str, Callable[[Path], Iterable[Entry]]] = {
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
            what = {list: "a list", dict: "a mapping", tuple: "a mapping"}.get(type(item)) or json.dumps(
                item
            )[:40]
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
    if not isinstance(item, str) or len(item) > MAX_LITERAL_LENGTH:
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
