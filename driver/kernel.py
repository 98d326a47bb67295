"""A kernel as its source has it: read, given inputs, and run in software."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..frontend.mlir.reader import parse
from ..frontend.python.source import TypedSource
from ..ir.errors import Place, TepalError
from ..ir.functions import functions, top_function
from ..ir.limits import MAX_MEMORY_WORDS
from ..ir.text import read_text
from ..ir.types import shape_of
from ..sim.data import files as data_files
from ..sim.data.arrays import Field, arguments, conform, empty_outputs
from ..sim.data.stimuli import random_inputs
from ..sim.reference import MAX_STEPS, Execution, check_length, execute
from .requests import with_requests
from .settings import Settings, unknown

if TYPE_CHECKING:
    from ..frontend.c.module import Translation as CTranslation
    from ..frontend.python.module import Translation

# A Python kernel, MLIR text (a string with a brace in it), or a path; "-" is standard input.
Source = TypedSource | str | PathLike[str]
# Values by argument name or as "arg0", a data file, or None for seeded random values.
Data = Mapping[str, ArrayLike] | str | PathLike[str] | None


@dataclass(frozen=True)
class Kernel:
    """The unoptimised IR, which nothing changes, and the settings that go with it."""

    file: str
    module: ModuleOp
    function: FuncOp
    settings: Settings
    python: Translation | None = None
    c: CTranslation | None = None

    @staticmethod
    def of(file: str, source: ModuleOp, settings: Settings, python: Translation | None = None) -> Kernel:
        """With the source's attributes and the settings' sizes checked."""
        module = with_requests(source, settings)
        kernel = Kernel(file, module, top_function(module, settings.top), settings, python)
        kernel.sizes()
        return kernel

    def inputs(self, data: Data = None) -> dict[str, np.ndarray]:
        """Every argument in its own type, keyed "arg0", "arg1" and so on."""
        if data is None:
            return random_inputs(self.module, top=self.settings.top, sizes=self.sizes())
        if not isinstance(data, Mapping):
            return data_files.load(Path(data), self.function)
        inputs: dict[str, np.ndarray] = {}
        for name, value in data.items():
            field = self._argument(name)
            if field.key in inputs:
                raise TepalError(f"{field} is given twice", self.function)
            try:
                inputs[field.key] = conform(np.asarray(value), field)
            except ValueError as error:
                raise TepalError(f"the input {field} {error}", self.function) from None
        inputs |= empty_outputs(self.function)
        if missing := [str(field) for field in arguments(self.function) if field.key not in inputs]:
            raise TepalError(f"there is no input for {', '.join(missing)}", self.function)
        return inputs

    def sizes(self, data: Data = None) -> dict[str, tuple[int, ...]]:
        """The shapes of the arguments with a `?`: from the data if there is any, else from the settings."""
        if data is not None:
            return data_files.sizes_of(self.inputs(data), self.function)
        sizes = {}
        for name, given in self.settings.sizes.items():
            field = self._argument(name, self.settings.places.get(("sizes", name)))
            shape = shape_of(field.type)
            if field.stream:
                raise self.settings.error(f"{field} is a stream, which has no size", "sizes", name)
            if len(given) != len(shape) or any(a not in (None, b) for a, b in zip(shape, given, strict=True)):
                raise self.settings.error(f"{list(given)} is not a shape for {field.type}", "sizes", name)
            if prod(size or 1 for size in given) > MAX_MEMORY_WORDS:
                message = f"{list(given)} has more words than the limit of {MAX_MEMORY_WORDS:,}"
                raise self.settings.error(message, "sizes", name)
            if None in shape:
                sizes[field.key] = tuple(given)
        return sizes

    def run(self, data: Data = None, *, max_steps: int = MAX_STEPS) -> Execution:
        """The reference run. It is given up after `max_steps` iterations, of all its loops together."""
        check_length(self.module, self.function, max_steps)
        return execute(self.module, self.inputs(data), top=self.settings.top, max_steps=max_steps)

    def _argument(self, name: str, place: Place | None = None) -> Field:
        fields = arguments(self.function)
        known = {field.name: field for field in fields} | {field.key: field for field in fields}
        if name not in known:
            raise TepalError(unknown("argument", name, known), place or self.function)
        return known[name]


def load(
    source: Source, settings: Settings | None = None, *, bench: Sequence[Path] = (), data: Data = None
) -> Kernel:
    """Read a kernel. One in C is fitted to the sources of its test `bench`, if it is to have one.

    A model that leaves sizes open takes them from the `data`.
    """
    settings = settings or Settings()
    is_text = isinstance(source, str) and "{" in source
    python = None
    if isinstance(source, TypedSource):
        file, python = source.file, _translate({source.function.__name__: source}, source.file, settings)
        module = python.module
    elif not is_text and Path(source).suffix.lower() == ".py":
        from ..frontend.python.files import kernels_in

        file, python = str(source), _translate(kernels_in(Path(source)), str(source), settings)
        module = python.module
    elif not is_text and Path(source).suffix.lower() == ".c":
        from .c import read  # libclang is an extra

        return read(Path(source), settings, bench)
    elif not is_text and Path(source).suffix.lower() == ".onnx":
        from . import onnx

        return onnx.read(Path(source), settings, data)
    else:
        file, text = ("<text>", str(source)) if is_text else read_text(Path(source))
        module = _parse(text, file, settings)
    return Kernel.of(file, module, settings, python)


def _translate(kernels: Mapping[str, TypedSource], file: str, settings: Settings) -> Translation:
    from ..frontend.python.module import only_root, translate  # which a run of MLIR does not need

    name = settings.top.removeprefix("@") if settings.top else only_root(kernels, file)
    if name not in kernels:
        raise settings.error(unknown("kernel", name, kernels), "top")
    return translate(kernels[name], name)


def _parse(text: str, file: str, settings: Settings) -> ModuleOp:
    module = parse(text, file)
    if settings.top and (place := settings.places.get(("top",))) and settings.top not in functions(module):
        raise TepalError(unknown("function", settings.top, functions(module)), place)
    return module
