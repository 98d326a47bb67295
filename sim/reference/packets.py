"""The FIFO arguments of a run. Each carries a packet: its elements, and then an end token."""

from __future__ import annotations

from collections import deque

import numpy as np
from xdsl.ir import Operation

from ...ir.errors import TepalError
from ...ir.types import bit_width
from ..data.arrays import Field, from_bits, to_bits


def to_queue(array: np.ndarray, field: Field) -> deque[int]:
    """The token has only its highest bit set, so it is the one negative item."""
    return deque([*to_bits(array, field.type), -1 << bit_width(field.scalar)] if field.stream == "in" else ())


def from_queue(items: deque[int], field: Field, function: Operation) -> np.ndarray:
    if [at for at, item in enumerate(items, 1) if item < 0] != [len(items)]:
        raise TepalError(f"a run must push one end token into {field}, as its last item", function)
    return from_bits(list(items)[:-1], field.type, (-1,))
