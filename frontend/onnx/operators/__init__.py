"""The operators, by their names in ONNX.

Each is a function of its inputs, with None for one that is left out, and of its attributes as keywords. Those
that ask also get `opset`, the model's version, and `outputs`, how many the node has.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import arithmetic, layers, quantised, resizing, shapes, windows

Operator = Callable[..., Any]

STANDARD: dict[str, Operator] = {
    name: operator
    for module in (arithmetic, layers, quantised, resizing, shapes, windows)
    for name, operator in module.OPERATORS.items()
}
QONNX: dict[str, Operator] = quantised.QONNX
