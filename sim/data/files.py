"""Data files: a kernel's inputs from .npz, JSON, YAML or Calyx's JSON, and its outputs to them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ...ir.errors import TepalError, respelling
from ...ir.types import shape_of
from ..files import replacing
from .arrays import arguments, conform, empty_outputs, parts_of
from .calyx_data import CalyxWords, gather
from .formats import READERS, to_array


def _format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in READERS:
        raise TepalError(f"{path}: the name of a data file ends in one of {', '.join(READERS)}")
    return suffix


def load(path: Path, function: FuncOp) -> dict[str, np.ndarray]:
    """Every argument of `function`, in its own type, keyed "arg0", "arg1" and so on."""
    fields = arguments(function)
    by_key = {field.name: field for field in fields} | {field.key: field for field in fields}
    inputs: dict[str, np.ndarray] = {}
    for entry in gather(READERS[_format(path)](path)):
        if (field := by_key.get(entry.key)) is None:
            advice = respelling(entry.key, by_key) or f"it has {', '.join(map(str, fields)) or 'none'}"
            raise entry.error(f"@{function.sym_name.data} has no argument '{entry.key}'; {advice}")
        if field.key in inputs:
            raise entry.error(f"{field} is given twice")
        try:
            given = entry.value
            inputs[field.key] = (
                given.to_array(field)
                if isinstance(given, CalyxWords)
                else conform(to_array(given, field), field)
            )
        except ValueError as error:
            raise entry.error(f"{field} {error}") from None
    inputs |= empty_outputs(function)
    if missing := [str(field) for field in fields if field.key not in inputs]:
        raise TepalError(f"{path} has no data for {', '.join(missing)}", function)
    return {field.key: inputs[field.key] for field in fields}


def sizes_of(inputs: Mapping[str, np.ndarray], function: FuncOp) -> dict[str, tuple[int, ...]]:
    """The shape that `inputs` give to each argument that has a `?` size."""
    shapes = {field.key: shape_of(field.type) for field in arguments(function) if not field.stream}
    return {key: inputs[key].shape[: len(shape)] for key, shape in shapes.items() if None in shape}


def save(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write `arrays` in a form that `load` reads. A failure leaves any earlier file as it was."""
    suffix = _format(path)
    with replacing(path) as scratch:
        if suffix == ".npz":
            plain: dict[str, Any] = {
                key: x.astype(str) if x.dtype == object else x for key, x in arrays.items()
            }
            with scratch.open("wb") as file:
                np.savez(file, **plain)
        else:  # an entry a line, which is both JSON and YAML
            lines = [f" {json.dumps(key)}: {json.dumps(_listed(x))}" for key, x in arrays.items()]
            scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _listed(array: np.ndarray) -> Any:
    """Nested lists. JSON has no complex numbers, infinities or NaN: those become pairs and strings."""
    if array.dtype.kind == "c":
        array = parts_of(array).reshape(*array.shape, 2)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object))
    return array.tolist()
