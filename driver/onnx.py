"""An ONNX model as a kernel."""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ..ir.errors import TepalError
from .kernel import Data, Kernel
from .settings import Settings


def read(path: Path, settings: Settings, data: Data) -> Kernel:
    """Sizes that the model leaves open are fixed here, by the data or the settings."""
    if find_spec("onnx") is None:
        raise TepalError(f"reading {path} needs the onnx package; install it with: pip install 'tepal[onnx]'")
    from ..frontend.onnx.files import read_model
    from ..frontend.onnx.graph import Graph

    graph = Graph(read_model(path), path, settings.top)
    graph.list_nodes()
    graph.needed()
    bare = replace(Settings(), top=settings.top, sizes=settings.sizes, places=settings.places)
    signature = Kernel.of(str(path), graph.signature(), bare)
    return Kernel.of(str(path), graph.translate(signature.sizes(data)), settings)
