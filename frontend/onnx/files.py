"""A model's file, and the tensors that it stores."""

from __future__ import annotations

from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, inliner, numpy_helper

from ...ir.errors import Place, TepalError
from ...ir.limits import MAX_MEMORY_WORDS, MAX_MODEL_BYTES, MAX_RANK


def read_model(path: Path) -> onnx.ModelProto:
    """With its own functions written out. External data stays where it is, until `to_array`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise TepalError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_MODEL_BYTES:
        raise TepalError(f"{path} is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
    try:
        model = onnx.load_model_from_string(data)
        model = inliner.inline_local_functions(model) if model.functions else model
    except Exception as error:  # each of protobuf's back ends has exceptions of its own
        is_pointer = data.startswith(b"version https://git-lfs")
        cause = "it only points into Git LFS; run `git lfs pull`" if is_pointer else str(error)
        raise TepalError(f"{path} is not an ONNX model: {cause}") from None
    if not model.graph.output:
        raise TepalError(f"{path} is not an ONNX model: it has no graph with an output")
    graph = model.graph
    names = [each.name for each in (*graph.input, *graph.output)]
    names += [
        x for node in graph.node for x in (node.name, node.op_type, node.domain, *node.input, *node.output)
    ]
    if not all(isinstance(name, str) for name in names):  # protobuf gives other text as bytes
        raise TepalError(f"{path} is not an ONNX model: one of its names is not UTF-8")
    return model


def to_array(tensor: onnx.TensorProto, folder: Path, place: Place) -> np.ndarray:
    """External data must lie in `folder`, or below it."""
    if prod(map(abs, tensor.dims)) > MAX_MEMORY_WORDS or len(tensor.dims) > MAX_RANK:
        limits = f"{MAX_MEMORY_WORDS:,} words and {MAX_RANK} dimensions"
        raise TepalError(f"the tensor {tensor.name!r} is past the limits of {limits}", place)
    try:
        if external_data_helper.uses_external_data(tensor):
            return numpy_helper.to_array(_with_data(tensor, folder, place))
        return numpy_helper.to_array(tensor)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise TepalError(f"cannot read the tensor {tensor.name!r}: {error}", place) from None


def _with_data(tensor: onnx.TensorProto, folder: Path, place: Place) -> onnx.TensorProto:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    path = folder / entries["location"]
    if not path.resolve().is_relative_to(folder.resolve()):
        message = f"the data of {tensor.name!r} is in {entries['location']!r}, outside the model's folder"
        raise TepalError(f"{message}; save the model again, with its data beside it", place)
    if not path.is_file():
        raise TepalError(f"the data of {tensor.name!r} should be in {path}, which is no file", place)
    with path.open("rb") as file:
        file.seek(int(entries.get("offset", 0)))
        data = file.read(min(abs(int(entries.get("length", MAX_MODEL_BYTES))), MAX_MODEL_BYTES))
    return onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
